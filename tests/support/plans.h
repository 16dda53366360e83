/* Plans on mock machines, and short texts of them that a test can compare. */
#pragma once

#include "plan/plan.h"
#include "support/process.h"

struct plan_case {
    const char *machine;          /* a mock's name */
    const char *events, *metrics; /* -e and -M, or NULL */
    const char *const *formulas;  /* --metric; ended by NULL */
    const char *metrics_json;     /* the text of a --metrics-file */
    const char *cpus;
    enum count_target target;
    bool watchdog, no_merge, hybrid_merge, wants_bpf, wants_read, no_group;
    group_trial *try_group; /* stands in for the machine's PMUs */
    /* Makes it a recorded plan. */
    const struct plan *recorded;
    const bool *counted;
};

/*
 * The vendor table of every Intel mock has clk.thread and clk.thread_p, which both encode as cycles
 * does; inst.any; and first, second and either, which need counters 0, 1 and one of the two. Plans
 * last until the test ends.
 */
#define plan_for(...)     plan_case_make(&(struct plan_case){.machine = __VA_ARGS__})
#define plan_refusal(...) plan_case_refuse(&(struct plan_case){.machine = __VA_ARGS__})
const struct plan *plan_case_make(const struct plan_case *request);

/* The message of what must be bad input. */
const char *plan_case_refuse(const struct plan_case *request);

/* The counters but duration_time, in order, with groups in braces: "{cycles,instructions} cs". */
const char *plan_layout(const struct plan *plan);
const char *plan_event_names(const struct plan *plan);

/* NULL if there is none. */
const struct plan_metric *plan_metric_named(const struct plan *plan, const char *name);
const char *plan_lack_of(const struct plan *plan, const char *metric);

/* The counters of each input, as "0 3+4". The metric must be there. */
const char *plan_bound(const struct plan *plan, const char *name);
const char *plan_cpus(const struct plan *plan, uint32_t counter);

/* Evaluates with the first counters measured at these values, each on one CPU. */
#define plan_value(plan, metric, ...)                                                              \
    plan_value_of(plan, metric, (const double[]){__VA_ARGS__},                                     \
                  LENGTH_OF(((const double[]){__VA_ARGS__})))
struct metric_result plan_value_of(const struct plan *plan, const char *metric,
                                   const double *counts, size_t count);
