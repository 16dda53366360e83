/* Infers, for older recordings, for how long a cgroup had a core to itself. */
#pragma once

#include "record/internal.h"

/* A recording with one more counter, inferred from the others. Zeroed, it is not in use. */
struct siblings {
    struct recording_setup setup;
    struct snapshot snapshot; /* only its counters and readings are its own */
    uint32_t core_cycles, cpu_count;
    struct cpu_cycles *cpus;
};

/* Leaves it zeroed unless the recording needs it. These two return false when out of memory. */
bool siblings_open(struct siblings *siblings, struct reader *reader);
bool siblings_extend(struct siblings *siblings, const struct snapshot *recorded);
void siblings_close(struct siblings *siblings);
