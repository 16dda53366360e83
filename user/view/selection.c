#include "view/selection.h"

#include <ctype.h>
#include <regex.h>
#include <string.h>
#include <sys/param.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/hash_map.h"
#include "base/suggest.h"

/* regcomp() copies what is repeated, so nested counts multiply its time and memory. */
enum {
    REPEAT_LIMIT = 1024,
};

struct listed_path {
    const char *path;
    size_t rank;
};

struct selection {
    struct selection_rules rules;
    bool containers;
    uint32_t depth;
    struct hash_map paths;
    ARRAY(const char *) paths_by_rank;
    ARRAY(regex_t *) patterns;
    struct arena arena;
};

/* Writes the path as the tree does: one slash before each name, and no ".". */
static char *clean_path(struct arena *arena, const char *text)
{
    char *path = arena_alloc(arena, strlen(text) + 2, 1);
    char *end = path;

    if (!path)
        return NULL;
    *path = '/';
    for (text += strspn(text, "/"); *text; text += strspn(text, "/")) {
        const size_t length = strcspn(text, "/");

        if (length > 1 || *text != '.') {
            *end++ = '/';
            end = mempcpy(end, text, length);
        }
        text += length;
    }
    return path;
}

static uint32_t path_depth(const char *path)
{
    uint32_t depth = 0;

    for (; *path; path++)
        depth += path[0] == '/' && path[1];
    return depth;
}

static int add_path(struct selection *selection, const char *text, struct error *err)
{
    struct listed_path *listed = arena_alloc(&selection->arena, 1, sizeof(*listed));
    const char *path = clean_path(&selection->arena, text);

    if (!listed || !path)
        return error_no_memory(err);
    if (path_depth(path) > selection->depth)
        return error_input(err, "cgroup %s is at depth %u, below --depth %u", path,
                           path_depth(path), selection->depth);
    if (hash_map_get_text(&selection->paths, path))
        return 0;
    *listed = (struct listed_path){path, selection->paths.count};
    if (!hash_map_put_text(&selection->paths, path, listed) ||
        !array_push(&selection->paths_by_rank, path))
        return error_no_memory(err);
    return 0;
}

/* The largest number in "\{m,n\}", given what follows the brace. */
static uint64_t repeat_count(const char *bounds)
{
    char *rest;
    const uint64_t least = strtoull(bounds, &rest, 10);
    const uint64_t most = *rest == ',' ? strtoull(rest + 1, NULL, 10) : 0;
    const uint64_t count = MAX(most, least);

    return count > REPEAT_LIMIT ? REPEAT_LIMIT + 1 : count + !count;
}

/* What would make a pattern take unbounded time or memory, or NULL. */
static const char *pattern_excess(const char *text)
{
    uint64_t widest = 1;
    uint64_t nested = 1;

    if (strlen(text) > SELECTION_PATTERN_LENGTH_LIMIT)
        return "is longer than 1024 bytes";
    for (const char *at = strchr(text, '\\'); at && at[1]; at = strchr(at + 2, '\\')) {
        if (isdigit((uint8_t)at[1]))
            return "has a back-reference";
        if (at[1] != '{' && at[1] != '+')
            continue;

        const uint64_t count = at[1] == '+' ? 2 : repeat_count(at + 2);

        if (at > text && strchr(")}+?*", at[-1]))
            nested *= count;
        else if (count > widest)
            widest = count;
        if (widest * nested > REPEAT_LIMIT)
            return "repeats a part more than 1024 times";
    }
    return NULL;
}

static int add_pattern(struct selection *selection, const char *text, struct error *err)
{
    const char *excess = pattern_excess(text);

    if (excess)
        return error_input(err, "the cgroup pattern '%.80s' %s", text, excess);
    if (selection->patterns.count == SELECTION_PATTERN_LIMIT)
        return error_input(err, "more than %d cgroup patterns", SELECTION_PATTERN_LIMIT);

    regex_t *pattern = arena_alloc(&selection->arena, 1, sizeof(*pattern));

    if (!pattern || !array_reserve(&selection->patterns, selection->patterns.count + 1))
        return error_no_memory(err);

    const int code = regcomp(pattern, text, REG_NOSUB);
    char cause[128];

    if (code == 0) {
        selection->patterns.items[selection->patterns.count++] = pattern;
        return 0;
    }
    if (code == REG_ESPACE)
        return error_no_memory(err);
    regerror(code, pattern, cause, sizeof(cause));

    const int result = error_input(err, "bad cgroup pattern '%s': %s", text, cause);

    error_hint(err, "a list with any of {}[]()|*+?^$ holds POSIX basic regular expressions");
    return result;
}

/* Up to the next comma. In a pattern, one inside \{ \} or [ ] does not count. */
static size_t item_length(const char *text, bool pattern)
{
    size_t length = 0;

    for (; text[length] && text[length] != ','; length++) {
        const char *at = text + length;
        const char *end = NULL;

        if (pattern && at[0] == '\\' && at[1])
            end = at[1] == '{' ? strstr(at, "\\}") : at + 1;
        else if (pattern && at[0] == '[')
            end = strchr(at, ']');
        if (end)
            length = (size_t)(end - text);
    }
    return length;
}

static int add_list(struct selection *selection, const char *list, struct error *err)
{
    const bool patterns = strpbrk(list, "{}[]()|*+?^$") != NULL;
    int result = 0;

    list += strspn(list, ",");
    if (!*list)
        return error_input(err, "the list of cgroups is empty; the root is /");
    while (*list && result == 0) {
        const size_t length = item_length(list, patterns);
        const char *item = arena_strndup(&selection->arena, list, length);

        if (!item)
            return error_no_memory(err);
        result = patterns ? add_pattern(selection, item, err) : add_path(selection, item, err);
        list += length + strspn(list + length, ",");
    }
    return result;
}

int selection_new(struct selection **out, const struct selection_options *options,
                  struct error *err)
{
    struct selection *selection = calloc(1, sizeof(*selection));
    const bool named = options->list_count > 0 || options->containers;
    int result = 0;

    if (!selection)
        return error_no_memory(err);
    selection->containers = options->containers;
    selection->depth = options->has_depth ? options->depth : UINT32_MAX;
    selection->rules = (struct selection_rules){
        .active_only = !options->all && (!named || options->by),
        .self = options->self,
        .by_identity = options->containers || options->by,
    };
    if (options->by)
        result = grouping_parse(&selection->rules.grouping, options->by, err);
    for (size_t i = 0; i < options->list_count && result == 0; i++)
        result = add_list(selection, options->lists[i], err);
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
    ARRAY_FOR_EACH(pattern, &selection->patterns)
        regfree(*pattern);
    array_free(&selection->patterns);
    array_free(&selection->paths_by_rank);
    hash_map_free(&selection->paths);
    arena_free(&selection->arena);
    free(selection);
}

static int report_missing(const char *path, const struct cgroup_tree *tree, struct error *err)
{
    const int result = error_input(err, "there is no cgroup %s", path);
    const char *name = strrchr(path, '/') + 1;
    const struct cgroup *namesake = NULL;
    struct suggestion suggestion = {.typed = path};

    for (const struct cgroup *at = tree->root; at; at = cgroup_next(tree->root, at)) {
        if (at->depth > 0)
            suggestion_offer(&suggestion, at->path);
        if (strcmp(at->name, name) == 0 && (!namesake || at->depth < namesake->depth))
            namesake = at;
    }
    if (namesake && !suggestion.best[0])
        error_hint(err, "did you mean '%s'?", namesake->path);
    suggestion_hint(&suggestion, err);
    error_hint(err,
               "paths start at the cgroup mount; a pattern such as '^%s$' also takes a cgroup "
               "that is made later",
               path + 1);
    return result;
}

int selection_check(const struct selection *selection, const struct cgroup_tree *tree,
                    struct error *err)
{
    if (selection->paths.count == 0)
        return 0;

    bool *found = calloc(selection->paths.count, sizeof(*found));
    int result = 0;

    if (!found)
        return error_no_memory(err);
    for (const struct cgroup *at = tree->root; at; at = cgroup_next(tree->root, at)) {
        const struct listed_path *listed = hash_map_get_text(&selection->paths, at->path);

        if (listed)
            found[listed->rank] = true;
    }
    for (size_t i = 0; i < selection->paths.count && result == 0; i++) {
        if (!found[i])
            result = report_missing(selection->paths_by_rank.items[i], tree, err);
    }
    free(found);
    return result;
}

static bool is_listed(const struct selection *selection, const struct cgroup *cgroup)
{
    if (selection->paths.count == 0 && selection->patterns.count == 0)
        return true;
    if (hash_map_get_text(&selection->paths, cgroup->path))
        return true;
    ARRAY_FOR_EACH(pattern, &selection->patterns) {
        if (regexec(*pattern, cgroup->path + 1, 0, NULL, 0) == 0)
            return true;
    }
    return false;
}

bool selection_has(const struct selection *selection, const struct cgroup *cgroup)
{
    const struct grouping *grouping = &selection->rules.grouping;

    if (cgroup->depth > selection->depth)
        return false;
    if (!selection->rules.by_identity)
        return is_listed(selection, cgroup);
    if (selection->containers && !cgroup_is_container(cgroup))
        return false;
    if (grouping->by != GROUP_BY_NOTHING && !grouping_key(grouping, cgroup->identity, NULL))
        return false;
    while (cgroup && !is_listed(selection, cgroup))
        cgroup = cgroup->parent;
    return cgroup != NULL;
}

bool selection_wants_cgroup(const void *selection, const struct cgroup *cgroup)
{
    return selection_has(selection, cgroup);
}

size_t selection_rank(const struct selection *selection, const char *path)
{
    const struct listed_path *listed = hash_map_get_text(&selection->paths, path);

    return listed ? listed->rank : SIZE_MAX;
}

const struct selection_rules *selection_rules(const struct selection *selection)
{
    return &selection->rules;
}
