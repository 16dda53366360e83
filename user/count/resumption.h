/* How a collector goes on from one that ran in an earlier process. */
#pragma once

#include "count/pins/pins.h"
#include "model/counter.h"
#include "model/snapshot.h"

/* Where a total that the kernel keeps anyway, as in cpu.stat, stood at the last snapshot. */
struct last_reading {
    uint64_t owner; /* as in struct cell */
    uint32_t cpu;
    uint32_t tool; /* enum tool_event */
    uint64_t value;
};

typedef ARRAY(struct last_reading) last_readings;

struct collector;

/* Right after a snapshot. Returns false when out of memory. */
bool collector_list_readings(const struct collector *collector, last_readings *out);

void last_readings_sort(last_readings *readings);

/* What these point to is needed until the first snapshot. */
struct resumption {
    /*
     * As the earlier one last knew it, or NULL. What has been removed since then dies in the first
     * snapshot, under the names that it had.
     */
    const struct cgroup_tree *tree;
    /* Or NULL. With these the first snapshot starts where the saved counts end. */
    struct pins *pins;
    const last_readings *readings; /* sorted; or NULL */
};

/* Where the earlier one's counts end, if pinned programs have counted since; else 0. Takes NULL. */
uint64_t resumption_start_ns(const struct resumption *resumption);

/* Fills in the value. */
bool resumption_find_reading(const struct resumption *resumption, struct last_reading *reading);

/* Tells a counter from the others across processes. Saved states and pins store it. */
static inline uint64_t counter_fingerprint(const struct counter *counter)
{
    return counter_key_hash(&counter->key) ^ counter->key.exclude ^
           (uint64_t)counter->key.breakpoint << 8;
}
