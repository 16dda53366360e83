/* What the files of plan/ share. */
#pragma once

#include "machine/machine.h"
#include "metric/match.h"
#include "model/counter.h"
#include "plan/plan.h"
#include "tables/tables.h"

/* capacity.c: how many events a PMU can count at once, and what follows for groups and
 * multiplexing. */

enum fixed_counters {
    FIXED_NONE,
    FIXED_INTEL, /* instructions, cycles, reference cycles and slots */
    FIXED_ARM,   /* cycles */
};

enum fixed_counter {
    FIXED_INSTRUCTIONS = 1 << 0,
    FIXED_CYCLES = 1 << 1,
    FIXED_REFERENCE = 1 << 2,
    FIXED_SLOTS = 1 << 3,
};

enum {
    MASKED_COUNTERS = 32,
    EXTRA_REGISTER_LIMIT = 4, /* of one kind */
};

/* Intel's registers that hold an event's config1. Events with the same value share one. */
enum extra_register {
    EXTRA_OFFCORE,
    EXTRA_LOAD_LATENCY,
    EXTRA_FRONTEND,
    EXTRA_KINDS,
};

/* What some events occupy. Start with a capacity's `idle`. */
struct load {
    uint32_t generic;
    /* By generic counter: the mask of the constrained event that has it, or 0. */
    uint32_t holders[MASKED_COUNTERS];
    uint64_t extra_values[EXTRA_KINDS][EXTRA_REGISTER_LIMIT]; /* 0 in a free register */
    uint32_t fixed;                                           /* enum fixed_counter */
    bool impossible; /* too many of them need the same counters or registers */
    bool exclusive;  /* a group that admits no other is on */
};

struct capacity {
    const char *pmu;
    bool unlimited;   /* software, or counters that always run: nothing competes */
    uint32_t generic; /* counters that take any event; 0 if unknown */
    enum fixed_counters fixed;
    uint32_t offcore_registers; /* 0 if it has no extra registers of any kind */
    bool has_low_counters;      /* many events can use only the first four */
    bool has_pairs;             /* AMD's event 0x003 takes two counters */
    struct load idle;           /* what is taken without us, as by the NMI watchdog */
    bool reduced;               /* a trial found fewer free counters than the model has */
    bool contended;             /* a trial met other users whose load is not known */
    bool by_cgroup;             /* without BPF, each selected cgroup takes counters of its own */
};

/* Set the request and zero the rest; array_free() on `known` ends it. */
struct capacities {
    const struct plan_request *request;
    ARRAY(struct capacity) known;
};

int capacities_find(struct capacities *capacities, const char *name, struct capacity *out,
                    struct error *err);

/* `mask` is as in struct counter. A topdown fraction comes with slots, and takes no counter. */
void load_add(struct load *load, const struct capacity *capacity, const struct counter_key *key,
              uint32_t mask);

/* Anything fits a PMU whose size is unknown. */
bool load_fits(const struct load *load, const struct capacity *capacity);

/* Whether these counters fit beside the idle load. */
bool capacity_holds(const struct capacity *capacity, const struct counter *counters,
                    uint32_t count);

/* Fills in the share of the time that each counter should run, or NaN where that is not known. */
int capacities_expect(struct capacities *capacities, const struct counter *counters, uint32_t count,
                      double *shares, struct error *err);

/* trial.c: holds the model against the real PMU, if the request has `try_group`. */

/* Corrects the model by what really runs. */
void capacity_measure(struct capacity *capacity, const struct plan_request *request,
                      const struct pmu *pmu);

/*
 * Splits each weak group that does not run, and warns of the others. Then it fills in the plan's
 * `expected_running` and `findings`, and each counter's `takes_turns`.
 */
int capacities_fit(struct capacities *capacities, struct plan *plan, struct counter *counters,
                   uint32_t count, struct error *err);

/* draft.c: A live plan's counters while they can still be shared, moved between groups and
 * reordered. */

#define NO_GROUP UINT32_MAX

struct draft_counter {
    struct counter counter; /* without `leader`, `source` and `weak` */
    const char *table_name; /* as in struct event */
    uint32_t group;
    bool slots;
    bool movable; /* it was given with nothing that a group would change */
};

struct draft_group {
    ARRAY(uint32_t) members;
    bool braced; /* the user's own, which stays as it is; the planner's may grow */
    bool weak;
};

/* Set the resolver and zero the rest, but for what `capacities` needs. */
struct draft {
    struct resolver *resolver;
    struct capacities capacities;
    ARRAY(struct draft_counter) counters;
    struct match_pool pool; /* the same counters, by canonical key */
    ARRAY(struct draft_group) groups;
};

/* One instance of an event that is to be counted. */
struct want {
    const struct event *event;
    const struct event_instance *instance;
    const struct counter_key *key; /* canonical */
};

static inline struct want want_of(const struct resolved_event *resolved, size_t instance)
{
    return (struct want){&resolved->event, &resolved->event.instances[instance],
                         &resolved->keys[instance]};
}

/* Adds a counter that stands alone. Its strings are borrowed. */
int draft_add(struct draft *draft, const struct want *want, uint32_t *index, struct error *err);

int draft_add_group(struct draft *draft, bool braced, bool weak, uint32_t *group,
                    struct error *err);
int draft_join(struct draft *draft, uint32_t group, uint32_t counter, struct error *err);

/* The slots event that has to lead a topdown fraction: on its PMU, and at its privilege levels. */
int draft_want_slots(struct draft *draft, const struct want *fraction, struct want *out,
                     struct error *err);

/*
 * Puts the counters in the order of opening: each group in one run, with its leader first.
 * `places` gets each one's new index. The counters and their strings live in `arena`.
 */
int draft_freeze(const struct draft *draft, struct arena *arena, struct counter **counters,
                 uint32_t *places, struct error *err);

void draft_free(struct draft *draft);

/* Places the events of one -e. `placed` gets the counter of each instance of each, in turn. */
int draft_place_events(struct draft *draft, const struct resolved_event *events, size_t count,
                       uint32_t *placed, struct error *err);

/*
 * Has a metric's hardware events run together, in one group for each PMU that they fit. It shares
 * or extends a group where it can. With `grouped` false it groups only what cannot count alone.
 */
int draft_group_inputs(struct draft *draft, const struct match_input *inputs, uint32_t count,
                       bool grouped, struct error *err);

/* Adds, outside any group, whatever counters the inputs still lack. */
int draft_complete_inputs(struct draft *draft, const struct match_input *inputs, uint32_t count,
                          struct error *err);

/* Finds or adds a topdown fraction, in a group of the planner's under slots. */
int draft_place_fraction(struct draft *draft, const struct want *fraction, uint32_t *index,
                         struct error *err);

/* builder.c: what live and recorded plans have in common: choosing metrics, binding them, and the
 * rows. */

/* A metric that may become part of the plan. */
struct candidate {
    const struct metric *metric;
    enum plan_origin origin;
    const struct match_input *inputs;
    const char *lack;           /* why it is left out, once that is known */
    const char *preferred_lack; /* why `metric` is a fallback, or NULL */
};

struct builder {
    const struct plan_request *request;
    struct plan *plan; /* with its counters from builder_set_counters() on */
    struct resolver resolver;
    struct match_pool pool;
    bool *shown; /* by counter: some row has it */
    ARRAY(struct candidate) candidates;
    ARRAY(struct plan_event) events;
    struct hash_map event_names, metric_names;
    ARRAY(struct plan_metric) metrics;
    ARRAY(struct plan_lack) lacks;
    struct arena scratch;
};

/* Instances of events are narrowed to `cpus`, unless that is NULL. */
int builder_start(struct builder *builder, const struct plan_request *request,
                  const struct cpu_set *cpus, struct error *err);

/* Makes candidates of what these texts of -M select. */
int builder_select(struct builder *builder, const char *const *texts, size_t count,
                   enum plan_origin origin, struct error *err);

/* `counted` may be NULL for all. */
int builder_set_counters(struct builder *builder, const struct counter *counters, uint32_t count,
                         const bool *counted, struct error *err);

/* Adds a copy of a row. */
int builder_add_row(struct builder *builder, const struct plan_event *row, struct error *err);

/* Adds a row, or one for each of its counters if the merging options keep them apart. */
int builder_show_event(struct builder *builder, const struct event *event, const uint32_t *counters,
                       enum plan_origin origin, struct error *err);

/* With `exact`, metrics that were not merely implied take only counters with their exclude bits. */
int builder_bind_metrics(struct builder *builder, bool exact, struct error *err);

/* Adds rows for the counters that metrics read and no row shows. */
int builder_show_inputs(struct builder *builder, struct error *err);

/* Hands over the plan if `result` is 0, and frees all else. Returns the final result. */
int builder_end(struct builder *builder, int result, struct plan **out, struct error *err);
