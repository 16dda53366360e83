/* Which cgroups get a row, and how their counts are combined. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/log.h"
#include "cgroup/identity.h"

/* All zero selects every cgroup that ran. The selection keeps no pointer but `log`. */
struct selection_options {
    const char *const *lists; /* each text of --for-each-cgroup or -G: a list with commas */
    size_t list_count;
    bool all;        /* those that did not run too; lists and `containers` imply it */
    bool containers; /* with lists: the containers in or below what they name */
    bool has_depth;
    uint32_t depth; /* deeper cgroups get no row; "/" is at 0 */
    bool self;      /* a row leaves out what the rows below it hold */
    const char *by; /* for grouping_parse(), or NULL */
    /* Told when a pattern, or the whole, matches nothing: by selection_check(), or else by
     * selection_free(). */
    const struct log *log;
    bool awaits_cgroups; /* a command or a recording may bring them, so the check is too early */
    bool has_no_tree;    /* there will be no check, so a path that never came is warned of too */
};

struct selection;

int selection_new(struct selection **out, const struct selection_options *options,
                  struct error *err);
void selection_free(struct selection *selection);

/*
 * Bad input unless each cgroup that was named by its path is in `tree`, living or dead. A pattern
 * that is the name of one in `tree` stands for that one alone from then on.
 */
int selection_check(const struct selection *selection, const struct cgroup_tree *tree,
                    struct error *err);

/* Whether the cgroup has a row or, when grouping, is summed into one. */
bool selection_has(const struct selection *selection, const struct cgroup *cgroup);

/* The same, but for whether it is in a group. */
bool selection_covers(const struct selection *selection, const struct cgroup *cgroup);

/* For collector_options.wants_cgroup, with the selection as its context. */
bool selection_wants_cgroup(const void *selection, const struct cgroup *cgroup);

/* Where a path stands in the lists as they were typed; the same for all that were not listed. */
size_t selection_rank(const struct selection *selection, const char *path);

/* How the rows are made of the selected cgroups. */
struct selection_rules {
    struct grouping grouping;
    bool active_only;
    bool self;
    bool named;       /* by lists, or as containers */
    bool by_identity; /* a cgroup may come to be selected when more is learnt of it */
};

const struct selection_rules *selection_rules(const struct selection *selection);
