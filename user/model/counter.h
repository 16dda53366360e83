/* One distinct counter of a plan: all that is needed to open it, and to store it in a recording. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/cpu_set.h"
#include "event/key.h"

/* Takes the type of a key or of a PMU. */
static inline bool counts_in_software(uint32_t type)
{
    return type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT;
}

/* Who reads it. Only count/ acts on this; what the numbers mean is in struct counter_traits. */
enum counter_source {
    SOURCE_BPF,
    SOURCE_READ,
    SOURCE_TOOL,
    SOURCE_UNKNOWN, /* in a recording of a later release */
};

/* What a plan's counters watch. */
enum count_target {
    TARGET_CPUS,    /* whole CPUs, not split by cgroup */
    TARGET_CGROUPS, /* whole CPUs, split by cgroup */
    TARGET_TASKS,   /* a command or processes, wherever they run */
};

struct counter {
    struct counter_key key;
    const char *name; /* as shown when it stands alone */
    const char *unit; /* never NULL */
    double scale;     /* for display only */
    enum counter_source source;
    /* The CPUs to open it on. Those that are offline now are counted once they come online. */
    struct cpu_set cpus;
    /* The index of its kernel group's leader, which comes first; its own when it stands alone. */
    uint32_t leader;
    uint64_t constant; /* the value of a constant tool event */
    uint8_t precise;   /* precise_ip, or PRECISE_HIGHEST */
    bool pinned, exclusive;
    bool weak;        /* on a leader: a group that the kernel refuses may be split */
    bool needs_group; /* counts only under its leader, as topdown events do under slots */
    bool hybrid;      /* its PMU serves only one kind of core */
    struct counter_traits traits;
    const char *filter; /* of a tracepoint, or NULL; a recording has only its hash, in the key */
    /* These two serve planning and opening, and are not recorded. */
    uint32_t counter_mask; /* the generic counters that can count it; 0 if no table says */
    bool takes_turns;      /* it is not sure to run all the time */
};

/* Whether it is counted on each of its CPUs, and so has enabled and running times of its own. */
static inline bool counter_is_per_cpu(const struct counter *counter)
{
    return counter->traits.scope == SCOPE_CPU || counter->traits.scope == SCOPE_HOST;
}

/* Whether it may have to share a PMU's counters. */
static inline bool counter_is_hardware(const struct counter *counter)
{
    return counter_is_per_cpu(counter) && !counts_in_software(counter->key.type);
}

static inline bool counter_is_uncore(const struct counter *counter)
{
    return counter->traits.scope == SCOPE_HOST;
}

/* duration_time: the one total that is the same for every row. */
static inline bool counter_is_wall_clock(const struct counter *counter)
{
    return counter->traits.scope == SCOPE_GLOBAL && counter->traits.kind == KIND_TOTAL;
}
