/* Keeps a tree in step with a mounted hierarchy, from notices of births and deaths or by a scan. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "cgroup/mount.h"
#include "cgroup/namer.h"
#include "cgroup/tree.h"

/* A task that has left its cgroup by exiting still runs for a moment, even after the rmdir. */
#define CGROUP_GRACE_NS (500 * NS_PER_MS)

struct cgroup_death {
    uint64_t id, time_ns;
};

struct cgroup_watch {
    struct cgroup_tree tree;
    struct cgroup_mount mount;
    int root_fd;
    struct cgroup_namer *namer;
    ARRAY(struct cgroup_death) deaths; /* not yet retired, oldest first */
    uint64_t last_retirement_ns;
    /* Set before a run of changes, so that the runtimes' lists are read once for all of it. */
    uint64_t batch_ns;
};

/* The tree starts with its root alone. */
int cgroup_watch_open(struct cgroup_watch **out, const struct cgroup_mount *mount,
                      const struct naming_options *naming, struct error *err);

/*
 * Adds what the tree lacks, as born at `now_ns`, and marks as dead what is gone. The first scan
 * passes 0.
 */
int cgroup_watch_scan(struct cgroup_watch *watch, uint64_t now_ns, struct error *err);

/* A scan after cgroup events were lost. What it finds has been counted since `born_ns` at most. */
int cgroup_watch_rescan(struct cgroup_watch *watch, uint64_t born_ns, struct error *err);

/* Instead of the first scan: takes over a tree that has the same root. */
int cgroup_watch_adopt(struct cgroup_watch *watch, const struct cgroup_tree *tree,
                       struct error *err);

/*
 * Finds or adds a cgroup. `*out` is NULL if it has no place: its parent is unknown, or too deep.
 * These three return 0 or -ENOMEM.
 */
int cgroup_watch_add(struct cgroup_watch *watch, uint64_t id, uint64_t parent_id, const char *name,
                     uint64_t born_ns, struct cgroup **out);
int cgroup_watch_remove(struct cgroup_watch *watch, struct cgroup *cgroup, uint64_t died_ns);
int cgroup_watch_rename(struct cgroup_watch *watch, struct cgroup *cgroup, const char *name);

/* Retires those whose last counts had come by `read_ns`. */
void cgroup_watch_retire(struct cgroup_watch *watch, uint64_t read_ns);

/* When a snapshot would retire some, or TIME_NEVER. */
uint64_t cgroup_watch_retirement_due(const struct cgroup_watch *watch);

/*
 * Opens a cgroup's folder, however long its path. Returns the descriptor or a negative errno, which
 * is -ENOENT also when another cgroup has taken the path.
 */
int cgroup_watch_open_folder(const struct cgroup_watch *watch, const struct cgroup *cgroup);

void cgroup_watch_close(struct cgroup_watch *watch);
