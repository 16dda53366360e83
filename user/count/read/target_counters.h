/* The read source's descriptors at one target, and how far each has been read. */
#pragma once

#include "count/counter_open.h"

struct target_counters {
    uint64_t owner;
    uint32_t cpu;
    int *fds;             /* by counter */
    struct reading *last; /* by counter */
};

typedef ARRAY(struct target_counters) target_list;

/* Opens the counters, disabled, at the list's end. Returns -ESRCH if the target is gone. */
int targets_add(target_list *targets, struct source_context *context, uint64_t owner,
                struct perf_target target, struct error *err);

/* Enables them unless an exec will, and forgets what they have counted so far. */
int targets_start(target_list *targets, size_t from, const struct source_context *context,
                  bool enable, struct error *err);
void targets_stop(const target_list *targets, const struct source_context *context);

/* Adds a cell with the differences for each target. */
int targets_read(target_list *targets, const struct source_context *context, struct error *err);

/* Closes those for which `unwanted` holds. */
void targets_drop(target_list *targets, const struct source_context *context,
                  bool (*unwanted)(const struct target_counters *target, const void *argument),
                  const void *argument);
void targets_drop_cpu(target_list *targets, const struct source_context *context, uint32_t cpu);
void targets_free(target_list *targets, const struct source_context *context);
