/*
 * A plan is plain data: the distinct counters, the events and metrics to show, and which counters
 * each of them reads. Making one opens nothing itself.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/log.h"
#include "metric/catalog.h"
#include "metric/match.h"
#include "model/counter.h"

enum {
    PLAN_BPF_COUNTER_LIMIT = 2048, /* the verifier follows every turn of the hook's loops */
    PLAN_COUNTER_LIMIT = 16384,
};

enum plan_origin {
    ORIGIN_ASKED,   /* by -e or -M */
    ORIGIN_DEFAULT, /* nothing was asked for; a table leaves it out if it is unsupported */
    /*
     * An event that is there for a metric of -M: a row of -x and -j, as in perf. Or a built-in
     * metric that the events of -e happen to satisfy: for a table only, and only if supported.
     */
    ORIGIN_IMPLIED,
};

/* One row's worth of counts: the sum of its counters, times `scale`. */
struct plan_event {
    const char *name; /* "cycles", "cpu_atom/cycles/", "uncore_imc[0-1]/cas_count_read/" */
    const char *unit; /* never NULL */
    double scale;
    const uint32_t *counters; /* indexes: one for each PMU instance; never empty */
    uint32_t counter_count;
    enum plan_origin origin;
    bool host_only; /* uncore: never shown for a cgroup */
    bool per_core;  /* the percore term: a CPU's row shows the sum of its core's threads */
};

struct plan_metric {
    const char *name; /* distinct within the plan: "ipc", "ipc:u", "tma_retiring [cpu_atom]" */
    const char *unit; /* never NULL */
    const char *description;
    const struct metric *metric;          /* the formula, its inputs and its definition */
    const struct match_binding *bindings; /* by input; a threshold's may have no counters */
    enum plan_origin origin;
    bool has_threshold;
    bool host_level; /* it reads uncore counts, so a cgroup has no value of its own */
    bool user_only;  /* a :u counter stands in for a plain event */
};

/* A metric that was left out. */
struct plan_lack {
    const char *metric;
    const char *reason; /* "needs instructions" */
};

/* It points into the catalogue that it was made from, which must outlive it. */
struct plan {
    enum count_target target;
    const struct counter *counters;
    uint32_t counter_count;
    /* By counter: the share of the time that it should run, or NaN. NULL if recorded. */
    const double *expected_running;
    const char *findings; /* lines on how the PMUs differed from their models; NULL if recorded */
    const struct plan_event *events;
    uint32_t event_count;
    const struct plan_metric *metrics;
    uint32_t metric_count;
    const struct plan_lack *lacks;
    uint32_t lack_count;
    const char *note; /* one line on why the defaults have no IPC, or NULL */
    struct arena arena;
};

/* What becomes of a group on the worst of its CPUs. */
enum group_fate {
    FATE_UNKNOWN, /* it could not be tried */
    FATE_REFUSED,
    FATE_NEVER_RUNS,
    FATE_TAKES_TURNS, /* with the groups of other programs */
    FATE_RUNS,
};

/* Opens a group for a moment. Unless it `waits` for a turn, one that must wait never runs. */
typedef enum group_fate group_trial(void *context, const struct counter_key *keys, uint32_t count,
                                    const struct cpu_set *cpus, bool waits);

/* What both ways of making a plan take. Each text may be a list with commas. */
struct plan_request {
    const struct machine *machine;
    struct tables *tables;
    struct catalog *catalog;
    const struct log *log;

    const char *const *events; /* -e */
    size_t event_count;
    const char *const *metrics; /* -M; add METRIC_GROUP_FORMULAS if there is a --metric */
    size_t metric_count;
    const char *more_defaults; /* metrics that follow the default ones, or NULL */

    enum count_target target;
    const struct cpu_set *cpus; /* -C, or NULL for every possible CPU */
    bool no_merge, hybrid_merge;
    bool per_cpu; /* rows will be of single CPUs */
    bool no_thresholds;
    enum latency_statistic latency;
    struct event_limits limits;

    /* Only for live plans. With neither wish, cgroups are counted by BPF and the rest by read(). */
    bool wants_bpf, wants_read;
    bool metric_no_group;
    uint32_t detail;            /* how often -d was given */
    const char *const *filters; /* for the tracepoints of each of `events`, or NULL; may be NULL */
    group_trial *try_group;     /* NULL to go by the model of each PMU alone */
    void *try_context;
};

/* Plans what to open. With no events and no metrics, the defaults of this machine. */
int plan_live(struct plan **out, const struct plan_request *request, struct error *err);

/* What was counted earlier. The plan keeps these counters, in this order, and adds none. */
struct plan_recording {
    const struct counter *counters; /* must outlive the plan, as must `events` */
    uint32_t counter_count;
    const bool *counted;             /* which of them really counted; NULL for all */
    const struct plan_event *events; /* NULL to make them from the counters' names */
    uint32_t event_count;
};

/*
 * Matches metrics to recorded counters; the request's machine is the one that recorded them. With
 * no -M it takes every metric that they satisfy, and lists the others in `lacks`; a metric that was
 * asked for by name and is not satisfied is an error. -e picks among the recorded events.
 */
int plan_recorded(struct plan **out, const struct plan_request *request,
                  const struct plan_recording *recording, struct error *err);

/* NULL is allowed. */
void plan_free(struct plan *plan);

enum counter_presence {
    PRESENCE_ELSEWHERE, /* on none of the row's CPUs, as the other kind of core's counter is */
    PRESENCE_MEASURED,
    PRESENCE_MISSING, /* unsupported, never scheduled, incomplete, or not known for this row */
};

/* What one row holds of one counter. */
struct counter_value {
    enum counter_presence presence;
    double value;      /* corrected for multiplexing, without `scale`; tool times in ns */
    uint32_t cpus;     /* how many per-CPU counters were summed */
    double per_second; /* as in struct formula_input */
};

enum metric_outcome {
    METRIC_VALUE,
    METRIC_UNDEFINED,  /* all was measured, but the formula has no finite value, as for 0 / 0 */
    METRIC_UNMEASURED, /* `counter` is missing */
    METRIC_ELSEWHERE,  /* all of an input's counters are elsewhere; `counter` is one of them */
    METRIC_REFUSED,    /* its formula does not hold for this kind of row */
};

enum metric_verdict {
    VERDICT_NONE,
    VERDICT_GOOD,
    VERDICT_BAD,
};

struct metric_result {
    enum metric_outcome outcome;
    double value; /* as shown, with the metric's scale applied; NaN unless METRIC_VALUE */
    enum metric_verdict verdict;
    uint32_t counter;
    bool out_of_range; /* a percentage below 0 or above 100 */
};

/*
 * `values` has one entry for each of the plan's counters; only those of the metric's bindings are
 * read. A NULL `extent` is the whole machine. Allocates nothing.
 */
struct metric_result plan_evaluate(const struct plan *plan, const struct plan_metric *metric,
                                   const struct counter_value *values,
                                   const struct formula_extent *extent);
