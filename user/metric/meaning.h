/*
 * The vendors write their formulas for a whole machine. This says what their events measure, and
 * checks whether a compiled formula keeps its meaning for a part of the machine.
 */
#pragma once

#include "base/hash_map.h"
#include "metric/metric.h"
#include "tables/entry.h"

/* No PMU has it: record/siblings.c gives this key to the counter that it infers. */
#define EVENT_CYCLES_ALONE "CPU_CLK_UNHALTED.THREAD_ANY/config2=1/"

enum event_reach {
    REACH_THREAD, /* what its own CPU does */
    REACH_CORE,   /* what both SMT siblings do, so that a sum over CPUs has it twice */
    REACH_HOST,   /* uncore */
    REACH_TSC,    /* ticks of the wall clock, while it is counted */
    REACH_WALL_CLOCK,
    REACH_CONSTANT,
};

/* An event's text, and what a model's table says of it. */
struct event_meaning {
    char pmu[TABLE_NAME_LIMIT + 1];  /* in lower case; empty if the text names none */
    char name[TABLE_NAME_LIMIT + 1]; /* in lower case, without terms and modifiers */
    const struct table_event *entry; /* or NULL */
    enum event_reach reach;
    bool is_latency; /* it has the modifier R */
};

/* `table` has events by name, as table_contents_index() leaves them. */
struct event_meaning event_meaning_of(const char *text, const struct hash_map *table);

/*
 * Gives one made-up workload the whole machine, a tenth of it, and one sibling of each core, and
 * compares `metric` for its cgroup with `for_cores`, the same metric compiled for whole cores.
 */
enum cgroup_fit metric_try_on_cgroup(const struct metric *metric, const struct metric *for_cores,
                                     const struct hash_map *table, bool smt_on);

/*
 * Whether `metric` has for a whole machine the value of `as_written`, its formula without our
 * adaptations, or is one of the few that are meant to differ.
 */
bool metric_keeps_vendors_value(const struct metric *metric, const struct metric *as_written,
                                const struct hash_map *table);
