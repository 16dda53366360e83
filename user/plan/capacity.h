/* How many events a PMU can count at once, and what follows for groups and multiplexing. */
#pragma once

#include "machine/machine.h"
#include "model/counter.h"
#include "tables/tables.h"

enum fixed_counters {
    FIXED_NONE,
    FIXED_INTEL, /* instructions, cycles, reference cycles and slots */
    FIXED_ARM,   /* cycles */
};

struct capacity {
    const char *pmu;
    bool unlimited;   /* software, or counters that always run: nothing competes */
    uint32_t generic; /* counters that take any event; 0 if unknown */
    enum fixed_counters fixed;
    bool watchdog;         /* the NMI watchdog counts cycles here */
    bool has_low_counters; /* many events can use only the first four */
};

/* What some events occupy. Start with load_of_idle(). */
struct load {
    uint32_t generic;
    uint32_t low;    /* of those, how many have to be among the first four */
    uint32_t fixed;  /* one bit for each */
    bool impossible; /* two of them need the same fixed counter */
};

/* Set the first two and zero the rest; array_free() on `known` ends it. */
struct capacities {
    const struct machine *machine;
    struct tables *tables;
    ARRAY(struct capacity) known;
};

int capacities_find(struct capacities *capacities, const char *name, struct capacity *out,
                    struct error *err);

struct load load_of_idle(const struct capacity *capacity);

/* `key` is canonical. A topdown fraction comes with slots, and takes no counter itself. */
void load_add(struct load *load, const struct capacity *capacity, const struct counter_key *key);

/* Anything fits a PMU whose size is unknown. */
bool load_fits(const struct load *load, const struct capacity *capacity);

/*
 * Fills in the share of the time that each counter should run if nothing else uses its PMU, or NaN
 * where the PMU's size is unknown.
 */
int capacities_expect(struct capacities *capacities, const struct counter *counters, uint32_t count,
                      double *shares, struct error *err);
