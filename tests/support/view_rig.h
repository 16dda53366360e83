/*
 * A view on a mock machine, fed with snapshots that a test writes by hand. Each snapshot is one
 * second long. Cgroups are named by path, and are made with their ancestors when first named.
 */
#pragma once

#include "api/session.h"
#include "output/writer.h"
#include "support/harness.h"

#define TEXTS(...)                                                                                 \
    ((struct text_list){(const char *[]){__VA_ARGS__},                                             \
                        sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)})

struct rig_options {
    const char *machine; /* NULL for "skylake" */
    struct session_options session;
    bool incarnations, remainder;
};

struct rig {
    struct session session;
    struct cgroup_tree tree;
    struct snapshot snapshot;
    struct view *view;
    uint64_t next_id, now_ns;
};

/* There is one rig at a time; opening another, or the end of the test, frees it. */
#define rig_open(...) rig_open_with(&(struct rig_options){__VA_ARGS__})
struct rig *rig_open_with(const struct rig_options *options);

struct cgroup *rig_cgroup(struct rig *rig, const char *path);
void rig_remove(struct rig *rig, const char *path);

/* Gives the cgroup an identity of this kind, with fields such as [FIELD_NAME] = "web". */
#define rig_identify(rig, path, kind, ...)                                                         \
    cgroup_tree_identify(&(rig)->tree, rig_cgroup(rig, path),                                      \
                         cgroup_identity_copy(&(struct cgroup_identity){kind, {__VA_ARGS__}}))

/* The first counter of the event with this name. */
uint32_t rig_counter(const struct rig *rig, const char *event);

/* Adds to the last cell if it fits. `owner` is a path, "host", "idle", "overflow" or "outside". */
void rig_read(struct rig *rig, const char *owner, uint32_t cpu, uint32_t counter,
              struct reading reading);
void rig_scaled(struct rig *rig, const char *owner, uint32_t cpu, const char *event, uint64_t count,
                uint64_t enabled, uint64_t running);

/* A count that was not multiplexed, and took as many ns. */
void rig_count(struct rig *rig, const char *owner, uint32_t cpu, const char *event, uint64_t count);

/* Gives the snapshot to the view, and begins the next. */
void rig_commit(struct rig *rig);

/* Records the snapshot so far in the scratch folder, and returns the path. */
const char *rig_record(const struct rig *rig);

/* NULL if it is not listed. */
const struct view_row *rig_row(struct rig *rig, const char *name);

/* The listed rows' names, each followed by a space. */
const char *rig_row_names(struct rig *rig);

struct view_value rig_value_at(struct rig *rig, const char *row, const char *aggr,
                               const char *column);
#define rig_value(rig, row, column) rig_value_at(rig, row, "", column)

#define rig_print(rig, ...) rig_print_with(rig, (struct writer_options){__VA_ARGS__})
const char *rig_print_with(struct rig *rig, struct writer_options options);
