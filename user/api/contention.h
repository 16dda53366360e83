/* Notices when other programs take hardware counters that a plan counted on, and says so. */
#pragma once

#include "model/snapshot.h"
#include "plan/plan.h"

enum shortage {
    SHORTAGE_NONE,
    SHORTAGE_PARTIAL,
    SHORTAGE_TOTAL,
};

struct counter_times {
    uint64_t enabled, running;
};

struct contention {
    struct counter_times *times; /* by counter, over `gathered_ns`; NULL if none is hardware */
    uint64_t gathered_ns;
    uint64_t judged_ns; /* long enough for every counter to have had several turns */
    uint64_t last_short_ns;
    enum shortage said;
};

/* False when out of memory. */
bool contention_init(struct contention *contention, const struct plan *plan);

/* Must be given every snapshot. It warns when a shortage begins or grows worse. */
void contention_watch(struct contention *contention, const struct plan *plan,
                      const struct snapshot *snapshot, const struct log *log);

/* A zeroed one is allowed. */
void contention_free(struct contention *contention);
