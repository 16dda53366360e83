#include "view/selection.h"

#include "view/cgroup_list.h"

struct selection {
    struct selection_rules rules;
    bool containers;
    uint32_t depth;
    struct cgroup_list list;
    const struct log *log;
    bool awaits_cgroups;
};

int selection_new(struct selection **out, const struct selection_options *options,
                  struct error *err)
{
    struct selection *selection = calloc(1, sizeof(*selection));
    const bool named = options->list_count > 0 || options->containers;
    int result = 0;

    if (!selection)
        return error_no_memory(err);
    selection->containers = options->containers;
    selection->log = options->log;
    selection->awaits_cgroups = options->awaits_cgroups;
    selection->depth = options->has_depth ? options->depth : UINT32_MAX;
    selection->rules = (struct selection_rules){
        .active_only = !options->all && (!named || options->by),
        .self = options->self,
        .by_identity = options->containers || options->by,
    };
    if (options->by)
        result = grouping_parse(&selection->rules.grouping, options->by, err);
    for (size_t i = 0; i < options->list_count && result == 0; i++)
        result = cgroup_list_add(&selection->list, options->lists[i], selection->depth, err);
    if (result < 0)
        selection_free(selection);
    else
        *out = selection;
    return result;
}

void selection_free(struct selection *selection)
{
    if (!selection)
        return;
    cgroup_list_warn(&selection->list, selection->log);
    cgroup_list_free(&selection->list);
    free(selection);
}

int selection_check(const struct selection *selection, const struct cgroup_tree *tree,
                    struct error *err)
{
    const int result = cgroup_list_resolve(&selection->list, tree, err);

    if (result == 0 && !selection->awaits_cgroups)
        cgroup_list_warn(&selection->list, selection->log);
    return result;
}

bool selection_has(const struct selection *selection, const struct cgroup *cgroup)
{
    const struct grouping *grouping = &selection->rules.grouping;

    if (cgroup->depth > selection->depth)
        return false;
    if (!selection->rules.by_identity)
        return cgroup_list_has(&selection->list, cgroup->path);
    if (selection->containers && !cgroup_is_container(cgroup))
        return false;
    if (grouping->by != GROUP_BY_NOTHING && !grouping_key(grouping, cgroup->identity, NULL))
        return false;
    while (cgroup && !cgroup_list_has(&selection->list, cgroup->path))
        cgroup = cgroup->parent;
    return cgroup != NULL;
}

bool selection_wants_cgroup(const void *selection, const struct cgroup *cgroup)
{
    return selection_has(selection, cgroup);
}

size_t selection_rank(const struct selection *selection, const char *path)
{
    return cgroup_list_rank(&selection->list, path);
}

const struct selection_rules *selection_rules(const struct selection *selection)
{
    return &selection->rules;
}
