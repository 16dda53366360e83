/* The cgroups that --for-each-cgroup and -G name: paths, and perf's patterns. */
#pragma once

#include <regex.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/hash_map.h"
#include "base/log.h"
#include "cgroup/tree.h"

enum {
    CGROUP_PATTERN_LIMIT = 256,         /* regular expressions; paths have no limit */
    CGROUP_PATTERN_LENGTH_LIMIT = 1024, /* bytes of one regular expression */
};

struct listed_path;
struct listed_pattern;

/* A zeroed list is empty, and has every cgroup. */
struct cgroup_list {
    ARRAY(struct listed_path *) paths;
    ARRAY(struct listed_pattern *) patterns;
    struct hash_map by_path;
    bool has_escapes; /* a path may be spelt as the writers print it */
    struct arena arena;
};

/* Adds one option's text. A path below `depth` is refused. */
int cgroup_list_add(struct cgroup_list *list, const char *text, uint32_t depth, struct error *err);

/*
 * A text that is the name of a cgroup in `tree` stands for that one from now on, even if it has
 * commas or would make a pattern. Bad input if another path is missing, or a pattern is faulty.
 */
int cgroup_list_resolve(const struct cgroup_list *list, const struct cgroup_tree *tree,
                        struct error *err);

/* It notes which paths and patterns have matched. */
bool cgroup_list_has(const struct cgroup_list *list, const char *path);

/* Where a path stands among those that were typed, or SIZE_MAX. */
size_t cgroup_list_rank(const struct cgroup_list *list, const char *path);

/* Warns, once, of each pattern that has been tried and has matched nothing. True if any was. */
bool cgroup_list_warn(const struct cgroup_list *list, const struct log *log);

/* The same for paths, where there is no tree to resolve them in. */
bool cgroup_list_warn_of_paths(const struct cgroup_list *list, const struct log *log);

void cgroup_list_free(struct cgroup_list *list);
