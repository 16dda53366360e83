#include "view/selection.h"

#include <inttypes.h>
#include <string.h>

#include "view/cgroup_list.h"

/* What a selection notes while it is only being asked. */
struct outcome {
    bool asked, taken, warned;
};

struct selection {
    struct selection_rules rules;
    bool containers;
    uint32_t depth;
    struct cgroup_list list;
    const struct log *log;
    bool awaits_cgroups, has_no_tree;
    struct outcome *outcome, outcome_storage;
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
    selection->has_no_tree = options->has_no_tree;
    selection->outcome = &selection->outcome_storage;
    selection->depth = options->has_depth ? options->depth : UINT32_MAX;
    selection->rules = (struct selection_rules){
        .active_only = !options->all && (!named || options->by),
        .self = options->self,
        .named = named,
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

/* Each list may match, and the other options still leave nothing. */
static void warn_of_nothing(const struct selection *selection)
{
    const struct grouping *grouping = &selection->rules.grouping;
    struct outcome *outcome = selection->outcome;

    outcome->warned |= cgroup_list_warn(&selection->list, selection->log);
    if (!outcome->asked || outcome->taken || outcome->warned)
        return;
    outcome->warned = true;
    if (grouping->by == GROUP_BY_LABEL)
        log_printf(selection->log, LOG_LEVEL_WARNING,
                   "no selected cgroup has the label '%s'; serve and record keep only the labels "
                   "that --container-labels names",
                   grouping->label + strlen(GROUPING_LABEL_PREFIX));
    else if (grouping->by != GROUP_BY_NOTHING)
        log_printf(selection->log, LOG_LEVEL_WARNING, "no selected cgroup has a known %s",
                   grouping_name(grouping));
    else if (selection->containers)
        log_printf(selection->log, LOG_LEVEL_WARNING, "no selected cgroup is a container");
    else if (selection->depth != UINT32_MAX)
        log_printf(selection->log, LOG_LEVEL_WARNING,
                   "no cgroup has matched within --depth %" PRIu32, selection->depth);
}

void selection_free(struct selection *selection)
{
    if (!selection)
        return;
    if (selection->has_no_tree && selection->outcome->asked)
        selection->outcome->warned |= cgroup_list_warn_of_paths(&selection->list, selection->log);
    warn_of_nothing(selection);
    cgroup_list_free(&selection->list);
    free(selection);
}

int selection_check(const struct selection *selection, const struct cgroup_tree *tree,
                    struct error *err)
{
    const int result = cgroup_list_resolve(&selection->list, tree, err);

    if (result < 0 || selection->awaits_cgroups)
        return result;
    /* Names may still come, so whether any cgroup has one is known only at the end. */
    if (selection->rules.by_identity) {
        cgroup_list_warn(&selection->list, selection->log);
        return 0;
    }
    for (const struct cgroup *at = tree->root; at && !selection_has(selection, at);)
        at = cgroup_next(tree->root, at);
    warn_of_nothing(selection);
    return 0;
}

bool selection_covers(const struct selection *selection, const struct cgroup *cgroup)
{
    if (cgroup->depth > selection->depth)
        return false;
    if (!selection->rules.by_identity)
        return cgroup_list_has(&selection->list, cgroup->path);
    if (selection->containers && !cgroup_is_container(cgroup))
        return false;
    while (cgroup && !cgroup_list_has(&selection->list, cgroup->path))
        cgroup = cgroup->parent;
    return cgroup != NULL;
}

bool selection_has(const struct selection *selection, const struct cgroup *cgroup)
{
    const struct grouping *grouping = &selection->rules.grouping;
    const bool has =
        (grouping->by == GROUP_BY_NOTHING || grouping_key(grouping, cgroup->identity, NULL)) &&
        selection_covers(selection, cgroup);

    selection->outcome->asked = true;
    selection->outcome->taken |= has;
    /* Or a list would be blamed for what another option turned down. */
    if (!selection->outcome->taken)
        cgroup_list_has(&selection->list, cgroup->path);
    return has;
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
