/* perf_event_open() for a plan's counters, with the retries that real PMUs call for. */
#pragma once

#include "count/source.h"

enum perf_target_kind {
    PERF_TARGET_CPU,
    PERF_TARGET_UNCORE, /* opened on a CPU, for counters that are not that CPU's own */
    PERF_TARGET_CGROUP, /* on one CPU */
    PERF_TARGET_THREAD,
};

/* Where one set of descriptors counts. */
struct perf_target {
    enum perf_target_kind kind;
    uint32_t cpu; /* CPU_ANY for a thread */
    int32_t pid;  /* as for perf_event_open(): a cgroup's descriptor, or a thread's id */
};

static inline struct perf_target cpu_target(uint32_t cpu)
{
    return (struct perf_target){.kind = PERF_TARGET_CPU, .cpu = cpu};
}

/* Whether it takes one of a PMU's few counters. */
bool counter_can_multiplex(const struct counter_key *key);
bool group_can_multiplex(const struct source_context *context, enum counter_source source,
                         uint32_t leader);

bool counter_belongs_at(const struct source_context *context, enum counter_source source,
                        uint32_t counter, struct perf_target target);

/* How many descriptors counters_open() would take there. */
size_t counters_at(const struct source_context *context, enum counter_source source,
                   struct perf_target target);

/* Fails, naming the number, if the limit on descriptors leaves no room for `more`. */
int descriptors_reserve(const struct source_context *context, size_t more, struct error *err);

/*
 * Opens a source's counters at a target, disabled; `fds` gets a descriptor or -1 for every counter
 * of the plan. A counter's first target decides whether it is supported. Returns -ESRCH, without a
 * message, if the target is gone: an offline CPU, an ended thread, a removed cgroup.
 */
int counters_open(struct source_context *context, enum counter_source source,
                  struct perf_target target, int *fds, struct error *err);

/* The same for those that were closed since. */
int counters_reopen(struct source_context *context, enum counter_source source,
                    struct perf_target target, int *fds, struct error *err);

/* Returns 0 or a negative errno. */
int counters_switch(const struct source_context *context, const int *fds, bool enabled);
void counters_close(const struct source_context *context, int *fds);

/* Totals since the opening. False if the kernel gives none, as for a pinned event without room. */
bool counter_read(int fd, struct reading *out);

/* The bare call. Returns the descriptor or a negative errno. */
int perf_open(const struct perf_event_attr *attr, struct perf_target target, int group_fd);
