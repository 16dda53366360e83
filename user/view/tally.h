/* What one row holds of one counter for one aggregation id. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/snapshot.h"

enum tally_flag {
    TALLY_READ = 1 << 0,     /* there was a reading */
    TALLY_FAILED = 1 << 1,   /* a part is missing */
    TALLY_SILENT = 1 << 2,   /* its clock stood still while those of other counters ran */
    TALLY_SHARED = 1 << 3,   /* it gained or lost a slice of two cgroups: see struct cell */
    TALLY_OWN_RATE = 1 << 4, /* `extra` rests on its owner's counts, if only on earlier ones */
    TALLY_NO_FILE = 1 << 8,  /* a cgroup lacks the file that it is read from */
    TALLY_OVERLAPS = 1 << 9, /* NESTING_OVERLAP, in a row that is not one whole subtree */
};

/* The estimate is `raw` + `extra`, so that a count which was never scaled stays an exact integer.
 */
struct tally {
    uint64_t raw;
    double extra;
    uint64_t enabled, running;
    uint32_t flags;
};

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

static inline uint64_t subtract_saturating(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* The nearest whole number to one that is not negative. */
static inline uint64_t round_saturating(double number)
{
    return number < 0x1p64 ? (uint64_t)(number + 0.5) : UINT64_MAX;
}

static inline uint64_t tally_estimate(const struct tally *tally)
{
    return tally->extra > 0 ? add_saturating(tally->raw, round_saturating(tally->extra))
                            : tally->raw;
}

/* As it was read, with no estimate. */
static inline struct tally tally_of(const struct reading *reading)
{
    if (reading->state != READING_OK)
        return (struct tally){.flags = reading->state == READING_FAILED ? TALLY_FAILED : 0};

    struct tally tally = {reading->count, 0, reading->enabled, reading->running, TALLY_READ};

    if (tally.running > tally.enabled)
        tally.running = tally.enabled;
    return tally;
}

static inline void tally_add(struct tally *sum, const struct tally *part)
{
    sum->raw = add_saturating(sum->raw, part->raw);
    sum->extra += part->extra;
    sum->enabled = add_saturating(sum->enabled, part->enabled);
    sum->running = add_saturating(sum->running, part->running);
    sum->flags |= part->flags;
}

static inline void tally_subtract(struct tally *sum, const struct tally *part)
{
    sum->raw = subtract_saturating(sum->raw, part->raw);
    sum->extra = sum->extra > part->extra ? sum->extra - part->extra : 0;
    sum->enabled = subtract_saturating(sum->enabled, part->enabled);
    sum->running = subtract_saturating(sum->running, part->running);
}

/* It wraps around, so a baseline may lie below zero. The flags are those of `base`. */
static inline struct tally tally_difference(const struct tally *tally, const struct tally *base)
{
    return (struct tally){
        .raw = tally->raw - base->raw,
        .extra = tally->extra - base->extra,
        .enabled = tally->enabled - base->enabled,
        .running = tally->running - base->running,
        .flags = base->flags,
    };
}

/* Takes the counts to stand for `factor` times the time in which they were taken. */
static inline void tally_stretch(struct tally *tally, double factor)
{
    tally->extra = tally->extra * factor + (double)tally->raw * (factor - 1);
}
