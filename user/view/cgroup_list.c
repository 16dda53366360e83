#include "view/cgroup_list.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "base/buffer.h"
#include "base/escape.h"
#include "base/suggest.h"

/* One of these makes perf read every item of a list as a basic regular expression. */
#define PATTERN_CHARACTERS "{}[]()|*+?^$"

/* In a basic regular expression these need a backslash to mean what they do in an extended one. */
#define EXTENDED_CHARACTERS "{}()|+?"

/* regcomp() copies what is repeated, so nested counts multiply its time and memory. */
enum {
    REPEAT_LIMIT = 1024,
};

struct listed_path {
    const char *path;
    size_t rank;
    bool required; /* it is no pattern and no list */
    bool exists, matched;
    const struct listed_path *whole; /* the list that it came from, read as one name; or NULL */
};

struct listed_pattern {
    const char *text;
    const struct listed_path *literal, *whole; /* it and its list, read as one name; or NULL */
    const char *fault;                         /* why it is no pattern, or NULL */
    const char *respelt; /* what its writer meant, if that was an extended expression; or NULL */
    regex_t regex, respelt_regex;
    bool tried, matched, respelt_matched, warned;
    /* As in perf, a plain word beside a pattern matches wherever it is part of a path. */
    bool is_plain, beside_pattern;
};

static bool exists(const struct listed_path *listed)
{
    return listed && listed->exists;
}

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

/* NULL when out of memory. */
static struct listed_path *add_path(struct cgroup_list *list, const char *text,
                                    const struct listed_path *whole)
{
    const char *path = clean_path(&list->arena, text);
    struct listed_path *listed = path ? hash_map_get_text(&list->by_path, path) : NULL;

    if (listed && listed->whole != whole)
        listed->whole = NULL;
    if (listed || !path)
        return listed;
    listed = arena_alloc(&list->arena, 1, sizeof(*listed));
    if (!listed || !hash_map_put_text(&list->by_path, path, listed) ||
        !array_push(&list->paths, listed))
        return NULL;
    *listed = (struct listed_path){.path = path, .rank = list->paths.count, .whole = whole};
    list->has_escapes |= strstr(path, "\\x") != NULL;
    return listed;
}

static int require_path(struct cgroup_list *list, const char *text, const struct listed_path *whole,
                        uint32_t depth, struct error *err)
{
    struct listed_path *listed = add_path(list, text, whole);

    if (!listed)
        return error_no_memory(err);
    if (path_depth(listed->path) > depth)
        return error_input(err, "cgroup %s is at depth %u, below --depth %u", listed->path,
                           path_depth(listed->path), depth);
    listed->required = true;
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

    if (strlen(text) > CGROUP_PATTERN_LENGTH_LIMIT)
        return "it is longer than 1024 bytes";
    for (const char *at = strchr(text, '\\'); at && at[1]; at = strchr(at + 2, '\\')) {
        if (isdigit((uint8_t)at[1]))
            return "it has a back-reference";
        if (at[1] != '{' && at[1] != '+')
            continue;

        const uint64_t count = at[1] == '+' ? 2 : repeat_count(at + 2);

        if (at > text && strchr(")}+?*", at[-1]))
            nested *= count;
        else if (count > widest)
            widest = count;
        if (widest * nested > REPEAT_LIMIT)
            return "it repeats a part more than 1024 times";
    }
    return NULL;
}

/* The length of the next character of a pattern, or of the escape or [set] that starts there. */
static size_t atom_length(const char *at)
{
    const char *end = at[0] == '[' ? strchr(at, ']') : NULL;

    if (end)
        return (size_t)(end - at) + 1;
    return at[0] == '\\' && at[1] ? 2 : 1;
}

/* Compiles the pattern as an extended expression too, if that makes another of it. */
static bool respell(struct listed_pattern *pattern, struct arena *arena)
{
    char *const text = arena_alloc(arena, 2 * strlen(pattern->text) + 1, 1);
    char *end = text;

    if (!text)
        return false;
    for (const char *at = pattern->text; *at; at += atom_length(at)) {
        if (strchr(EXTENDED_CHARACTERS, *at))
            *end++ = '\\';
        end = mempcpy(end, at, atom_length(at));
    }
    if (strcmp(text, pattern->text) != 0 && !pattern_excess(text) &&
        regcomp(&pattern->respelt_regex, text, REG_NOSUB) == 0)
        pattern->respelt = text;
    return true;
}

/* A fault is kept for later, as the text may yet turn out to be a name. */
static bool compile(struct listed_pattern *pattern, struct arena *arena)
{
    char cause[128];

    pattern->fault = pattern_excess(pattern->text);
    if (pattern->fault)
        return true;

    const int code = regcomp(&pattern->regex, pattern->text, REG_NOSUB);

    if (code == 0)
        return respell(pattern, arena);
    regerror(code, &pattern->regex, cause, sizeof(cause));
    pattern->fault = code == REG_ESPACE ? NULL : arena_strdup(arena, cause);
    if (pattern->fault)
        return true;
    pattern->fault = "";
    return false;
}

static int add_pattern(struct cgroup_list *list, const char *text, const struct listed_path *whole,
                       struct error *err)
{
    if (list->patterns.count == CGROUP_PATTERN_LIMIT)
        return error_input(err, "more than %d cgroup patterns", CGROUP_PATTERN_LIMIT);

    struct listed_pattern *pattern = arena_alloc(&list->arena, 1, sizeof(*pattern));

    if (!pattern || !array_push(&list->patterns, pattern))
        return error_no_memory(err);
    pattern->text = text;
    pattern->whole = whole;
    pattern->is_plain = text[0] != '/' && !strpbrk(text, PATTERN_CHARACTERS "\\");
    pattern->literal = add_path(list, text, whole);
    return compile(pattern, &list->arena) && pattern->literal ? 0 : error_no_memory(err);
}

/* Up to the next comma. In a pattern, one inside \{ \} or [ ] does not count. */
static size_t item_length(const char *text, bool pattern)
{
    const char *at = text;

    while (*at && *at != ',') {
        const char *bounds_end = pattern && strncmp(at, "\\{", 2) == 0 ? strstr(at, "\\}") : NULL;

        at = bounds_end ? bounds_end : at + (pattern ? atom_length(at) : 1);
    }
    return (size_t)(at - text);
}

int cgroup_list_add(struct cgroup_list *list, const char *text, uint32_t depth, struct error *err)
{
    const bool patterns = strpbrk(text, PATTERN_CHARACTERS) != NULL;
    const bool has_items = text[item_length(text, patterns)] != '\0';
    int result = 0;

    if (!text[strspn(text, ",")])
        return error_input(err, "the list of cgroups is empty; the root is /");

    const struct listed_path *whole = has_items ? add_path(list, text, NULL) : NULL;

    if (has_items && !whole)
        return error_no_memory(err);
    for (text += strspn(text, ","); *text && result == 0; text += strspn(text, ",")) {
        const size_t length = item_length(text, patterns);
        const char *item = arena_strndup(&list->arena, text, length);

        if (!item)
            return error_no_memory(err);
        result = patterns ? add_pattern(list, item, whole, err)
                          : require_path(list, item, whole, depth, err);
        text += length;
    }
    return result;
}

static struct listed_path *find_path(const struct cgroup_list *list, const char *path)
{
    static const enum escape_mode modes[] = {ESCAPE_FOR_TERMINAL, ESCAPE_INVALID_UTF8};
    struct listed_path *listed = hash_map_get_text(&list->by_path, path);

    for (size_t i = 0; !listed && list->has_escapes && i < LENGTH_OF(modes); i++) {
        char printed[PATH_MAX];

        if (escape_into(printed, sizeof(printed), path, modes[i]) < sizeof(printed))
            listed = hash_map_get_text(&list->by_path, printed);
    }
    return listed;
}

static bool is_in_force(const struct listed_pattern *pattern)
{
    return (!exists(pattern->literal) || pattern->beside_pattern) && !exists(pattern->whole);
}

/* perf's paths have no slash in front, and ours do. */
static bool regex_matches(const regex_t *regex, const char *text, const char *path)
{
    return regexec(regex, path + 1, 0, NULL, 0) == 0 ||
           (text[text[0] == '^'] == '/' && regexec(regex, path, 0, NULL, 0) == 0);
}

static bool try_pattern(struct listed_pattern *pattern, const char *path)
{
    const bool matches = regex_matches(&pattern->regex, pattern->text, path);

    pattern->tried = true;
    pattern->matched |= matches;
    if (pattern->respelt && !pattern->matched && !pattern->respelt_matched)
        pattern->respelt_matched = regex_matches(&pattern->respelt_regex, pattern->text, path);
    return matches;
}

bool cgroup_list_has(const struct cgroup_list *list, const char *path)
{
    struct listed_path *listed = find_path(list, path);
    bool has = listed ? !exists(listed->whole) : list->paths.count + list->patterns.count == 0;

    if (listed)
        listed->matched = true;
    ARRAY_FOR_EACH(item, &list->patterns) {
        struct listed_pattern *pattern = *item;

        pattern->matched |= listed && (listed == pattern->literal || listed == pattern->whole);
        if (is_in_force(pattern) && !pattern->fault && (!has || !pattern->matched))
            has |= try_pattern(pattern, path);
    }
    return has;
}

size_t cgroup_list_rank(const struct cgroup_list *list, const char *path)
{
    const struct listed_path *listed = find_path(list, path);

    return listed ? listed->rank : SIZE_MAX;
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
    if (namesake)
        error_hint(err, "did you mean '%s'?", namesake->path);
    else
        suggestion_hint(&suggestion, err);
    error_hint(err,
               "paths start at the cgroup mount; the pattern '%s$' matches at any depth, and "
               "also takes a cgroup that is made later",
               namesake ? name - 1 : path);
    return result;
}

static int report_fault(const struct listed_pattern *pattern, struct error *err)
{
    const int result =
        error_input(err, "bad cgroup pattern '%.80s': %s", pattern->text, pattern->fault);

    error_hint(err, "a list with any of %s holds POSIX basic regular expressions",
               PATTERN_CHARACTERS);
    return result;
}

static bool is_beside_pattern(const struct cgroup_list *list, const struct listed_pattern *word)
{
    ARRAY_FOR_EACH(other, &list->patterns) {
        if ((*other)->whole == word->whole && !(*other)->is_plain && !exists((*other)->literal))
            return true;
    }
    return false;
}

int cgroup_list_resolve(const struct cgroup_list *list, const struct cgroup_tree *tree,
                        struct error *err)
{
    const struct cgroup *root = list->paths.count + list->patterns.count > 0 ? tree->root : NULL;

    for (const struct cgroup *at = root; at; at = cgroup_next(root, at)) {
        struct listed_path *listed = find_path(list, at->path);

        if (listed)
            listed->exists = true;
    }
    ARRAY_FOR_EACH(pattern, &list->patterns) {
        (*pattern)->beside_pattern = (*pattern)->is_plain && is_beside_pattern(list, *pattern);
        if (is_in_force(*pattern) && (*pattern)->fault)
            return report_fault(*pattern, err);
    }
    ARRAY_FOR_EACH(listed, &list->paths) {
        if ((*listed)->required && !exists(*listed) && !exists((*listed)->whole))
            return report_missing((*listed)->path, tree, err);
    }
    for (const struct cgroup *at = root; at && list->patterns.count > 0; at = cgroup_next(root, at))
        cgroup_list_has(list, at->path);
    return 0;
}

bool cgroup_list_warn(const struct cgroup_list *list, const struct log *log)
{
    bool warned = false;

    ARRAY_FOR_EACH(item, &list->patterns) {
        struct listed_pattern *pattern = *item;

        warned |= pattern->warned;
        if (!is_in_force(pattern) || !pattern->tried || pattern->matched || pattern->warned)
            continue;
        warned = pattern->warned = true;
        if (pattern->respelt_matched)
            log_printf(log, LOG_LEVEL_WARNING,
                       "no cgroup has matched '%s', which is a basic regular expression as in "
                       "perf; did you mean '%s'?",
                       pattern->text, pattern->respelt);
        else
            log_printf(log, LOG_LEVEL_WARNING, "no cgroup has matched '%s'", pattern->text);
    }
    return warned;
}

bool cgroup_list_warn_of_paths(const struct cgroup_list *list, const struct log *log)
{
    bool warned = false;

    ARRAY_FOR_EACH(item, &list->paths) {
        const struct listed_path *listed = *item;

        if (!listed->required || listed->matched || (listed->whole && listed->whole->matched))
            continue;
        warned = true;
        log_printf(log, LOG_LEVEL_WARNING, "no cgroup has matched '%s'", listed->path);
    }
    return warned;
}

void cgroup_list_free(struct cgroup_list *list)
{
    ARRAY_FOR_EACH(pattern, &list->patterns) {
        if (!(*pattern)->fault)
            regfree(&(*pattern)->regex);
        if ((*pattern)->respelt)
            regfree(&(*pattern)->respelt_regex);
    }
    array_free(&list->patterns);
    array_free(&list->paths);
    hash_map_free(&list->by_path);
    arena_free(&list->arena);
}
