/*
 * Estimates what multiplexed counters missed while they were off the PMU.
 *
 * A reading that ran for a fair part of its time is scaled by its own times, as
 * perf does. But a cgroup that runs briefly is wholly on or wholly off in most readings, and
 * dropping those that were off would leave it far too low. Their time is covered at the rate that
 * the same cgroup had in readings of about the same length, on any CPU and in this or earlier
 * snapshots.
 *
 * Until a cgroup has been measured it borrows the rate of other newcomers under its nearest
 * ancestor, so that parents are right too. The loan is settled at its first measurement. No
 * estimate is negative, so totals never fall.
 */
#pragma once

#include "base/hash_map.h"
#include "model/counter.h"
#include "view/tally.h"

struct estimate {
    double extra;
    uint32_t flags; /* enum tally_flag */
};

/* Set the first two and zero the rest. */
struct estimator {
    const struct counter *counters;
    /* For totals that never end: a counter that has stopped taking turns leaves a marked hole. */
    bool bounded;

    ARRAY(uint32_t) rotating; /* the counters that can be multiplexed; a column is an index here */
    uint32_t *columns;        /* by counter: 1 + its column, or 0 */
    struct hash_map owners;   /* rates by cgroup id or OWNER_... */
    struct hash_map tasks;    /* the same for the cells of a process or thread */
    struct hash_map families; /* by cgroup id: the first rates of its descendants */
    struct hash_map cpus;     /* by CPU: the host's rates, and how long each counter has been off */
    uint64_t snapshots, periods;
    const struct snapshot *latest;
    ARRAY(struct estimate) estimates; /* by its cells and the columns */
};

/* Must be given every snapshot, in order. False when out of memory. */
bool estimator_add(struct estimator *estimator, const struct snapshot *snapshot);

/* A reading with its estimate. `cell` points into the snapshot that was added last. */
struct tally estimator_tally(const struct estimator *estimator, const struct cell *cell,
                             uint32_t counter);

/* The totals start again from 0: rates are kept, but nothing more is settled for earlier time. */
void estimator_reset(struct estimator *estimator);

void estimator_free(struct estimator *estimator);
