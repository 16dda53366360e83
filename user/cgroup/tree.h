/* The cgroups that are known, living or lately dead, by their 64-bit id. It touches no file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"
#include "base/hash_map.h"

/* What is known of a container, a pod or a unit; see cgroup/identity.h. One free() releases it. */
struct cgroup_identity;

struct cgroup {
    uint64_t id;           /* the kernel's; never used twice */
    struct cgroup *parent; /* NULL for the root */
    struct cgroup *first_child, *next_sibling, *previous_sibling;
    uint32_t depth;   /* 0 for the root */
    const char *name; /* the end of `path`; empty for the root */
    char *path;       /* from the mount, with a leading slash; raw bytes */
    /* On the snapshots' clock. 0 when it was there before counting began; 0 while it lives. */
    uint64_t born_ns, died_ns;
    struct cgroup_identity *identity; /* or NULL */
    /* No more counts will come. It leaves the tree at the next cgroup_tree_settle(). */
    bool retired;
    bool by_scan;        /* only a scan told of its birth or death, so that time is just a bound */
    bool held_container; /* one is below it, or was */
    bool changed;        /* it is in the tree's `changes` */
};

/* A zeroed tree is empty. */
struct cgroup_tree {
    struct cgroup *root;
    struct hash_map by_id;
    /* The root is not the hierarchy's: there are cgroups out of sight, and "/" is not the host. */
    bool partial;
    /*
     * Those that were added, renamed, identified, removed or retired since the last
     * cgroup_tree_settle(), each once; a new cgroup comes after its parent.
     */
    ARRAY(struct cgroup *) changes;
};

enum {
    CGROUP_DEPTH_LIMIT = 1024,
};

struct cgroup *cgroup_tree_find(const struct cgroup_tree *tree, uint64_t id);

/* The living cgroup at `path`, whose leading slash is optional, or NULL. */
struct cgroup *cgroup_tree_find_path(const struct cgroup_tree *tree, const char *path);

/*
 * Adds a cgroup with an id that the tree lacks; a NULL `parent` makes it the root. The parent must
 * be above CGROUP_DEPTH_LIMIT and not retired. Returns NULL when out of memory.
 */
struct cgroup *cgroup_tree_add(struct cgroup_tree *tree, struct cgroup *parent, uint64_t id,
                               const char *name, uint64_t born_ns);

/* Gives it a new name and its descendants new paths. False when out of memory. */
bool cgroup_tree_rename(struct cgroup_tree *tree, struct cgroup *cgroup, const char *name);

/* Takes `identity` over, and frees the one before it. */
void cgroup_tree_identify(struct cgroup_tree *tree, struct cgroup *cgroup,
                          struct cgroup_identity *identity);

/* Each of these two also holds for the descendants. */
void cgroup_tree_mark_dead(struct cgroup_tree *tree, struct cgroup *cgroup, uint64_t died_ns);
void cgroup_tree_retire(struct cgroup_tree *tree, struct cgroup *cgroup);

/* Empties `changes` and frees the retired cgroups. */
void cgroup_tree_settle(struct cgroup_tree *tree);

/* Walks `top` and its descendants, parents first: the one after `at`, or NULL at the end. */
struct cgroup *cgroup_next(const struct cgroup *top, const struct cgroup *at);

void cgroup_tree_free(struct cgroup_tree *tree);
