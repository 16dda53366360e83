/* Gives cgroups their identities, from their paths and the container runtimes' files. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/log.h"
#include "cgroup/tree.h"

struct cgroup_namer;

/* The namer keeps no pointer to any of this but the log. */
struct naming_options {
    const char *host_root;     /* the runtimes' files are below it; NULL means "/" */
    const char *const *labels; /* comma lists of the keys to keep, with the shell's wildcards */
    size_t label_count;
    const char *by; /* the text of --by, or NULL: a label that it names is kept too */
    const struct log *log;
};

/* NULL when out of memory. */
struct cgroup_namer *cgroup_namer_new(const struct naming_options *options);

/*
 * For a cgroup that has just appeared or been renamed, after its parent. If its runtime has not
 * written its name yet, it is remembered for cgroup_namer_retry(). Returns 0 or -ENOMEM.
 */
int cgroup_namer_visit(struct cgroup_namer *namer, struct cgroup_tree *tree, struct cgroup *cgroup,
                       uint64_t now_ns);

/*
 * For a cgroup that has just ended, after its parent. One with a container's id that nothing has
 * confirmed, and that no container holds, becomes a container with no runtime; if it has held
 * containers, it gets a warning instead. Returns 0 or -ENOMEM.
 */
int cgroup_namer_visit_dead(struct cgroup_namer *namer, struct cgroup_tree *tree,
                            struct cgroup *cgroup, uint64_t now_ns);

/* Looks again for the names that are due. Returns 0 or -ENOMEM. */
int cgroup_namer_retry(struct cgroup_namer *namer, struct cgroup_tree *tree, uint64_t now_ns);

/* When cgroup_namer_retry() next has work, or TIME_NEVER. */
uint64_t cgroup_namer_deadline(const struct cgroup_namer *namer);

/*
 * Returns 1 if the cgroup looks like a container and no runtime's files name it, else 0 or -ENOMEM.
 * `places`, unless NULL, gets a line "PATH: what was wrong" for each place that was tried.
 */
int cgroup_namer_explain(struct cgroup_namer *namer, const struct cgroup *cgroup,
                         struct buffer *places);

/* NULL is allowed. */
void cgroup_namer_free(struct cgroup_namer *namer);
