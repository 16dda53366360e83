/* What a snapshot knows of waiting beyond its counters: how long the waits were, and for whom. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

/* A culprit beside the OWNER_ values of a cell: the victim's own quota. Recordings store it. */
#define OWNER_THROTTLED (UINT64_MAX - 3)

/* `culprit` held the CPU for `ns` of the waits of the victim's own tasks. */
struct wait_cause {
    uint64_t victim, culprit, ns;
};

/* Waits of a cgroup's own tasks that are all in one bucket of the histogram. */
struct wait_bucket {
    uint64_t owner, count, longest_ns;
};

/*
 * These are not kept by CPU, and may repeat. What a victim's causes lack of its wait_time could not
 * be traced. A zeroed trace is empty.
 */
struct wait_trace {
    ARRAY(struct wait_cause) causes;
    ARRAY(struct wait_bucket) buckets;
};

/* Bucket 0 is below 1,024 ns. Then each doubling has four, and the last takes all from 60 s on. */
enum {
    WAIT_BUCKETS = 105,
};

uint32_t wait_bucket_of(uint64_t ns);

/* The shortest wait of a bucket. WAIT_BUCKETS is allowed. */
uint64_t wait_bucket_start(uint32_t bucket);

/* Appends one trace to another. False when out of memory. */
bool wait_trace_add(struct wait_trace *sum, const struct wait_trace *part);

/* Adds up the items that repeat, and sorts them. */
void wait_trace_merge(struct wait_trace *trace);

/* Keeps the memory. */
static inline void wait_trace_clear(struct wait_trace *trace)
{
    trace->causes.count = trace->buckets.count = 0;
}

void wait_trace_free(struct wait_trace *trace);
