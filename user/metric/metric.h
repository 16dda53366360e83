/* A metric compiled for one machine: a formula over a list of events. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "metric/formula.h"
#include "tables/tables.h"

/* Two spellings of one event are two inputs. */
struct metric_input {
    const char *event;   /* as -e takes it, with the modifiers of -M; never a list or a group */
    bool own;            /* named in the metric's own formula, not only through a reference */
    bool threshold_only; /* the value does not need it; these come last */
};

/* What a vendor's metric means for a cgroup or a command. */
enum cgroup_fit {
    FIT_UNTRIED, /* it is no vendor's, or only whole cores are counted */
    FIT_SHARE,   /* the same as for a machine, at any load: a share, a ratio or a latency */
    FIT_RATE,    /* it follows the load */
    FIT_HOST_ONLY,
    FIT_NEEDS_CORES,
    FIT_NEEDS_MACHINE,
};

/* A word for programs: "share", "host-only". */
const char *cgroup_fit_name(enum cgroup_fit fit);

/* What a cgroup's value is: "valid, and follows the load". NULL if it has none, or is untried. */
const char *cgroup_fit_meaning(enum cgroup_fit fit);

/* Why a cgroup has no value: "it reads uncore counters...". NULL if it has one. */
const char *cgroup_fit_refusal(enum cgroup_fit fit);

/* Whether it is a percentage, and `value`, as it is shown, lies below 0 or above 100. */
bool metric_is_out_of_range(const struct metric_definition *definition, double value);

struct metric {
    const char *name; /* as shown: "ipc", "ipc:u", "cpm_cs_32mhz_cyc_0" */
    /* Has its `scale` and `unit`, for display only, and its descriptions. */
    const struct metric_definition *definition;
    /*
     * The core PMU that it is for on a hybrid machine, where names repeat, or else NULL. An input
     * that exists on several core PMUs then means the one on this PMU.
     */
    const char *pmu;
    struct formula formula;
    struct formula threshold; /* over the same inputs: not 0 is bad, 0 good, NaN no verdict */
    const struct metric_input *inputs;
    uint32_t input_count;
    bool grouped; /* its events should be one weak group; constraints are taken into account */
    /* Asked for by its own name. One that came with a group may be left out, with a note. */
    bool named;
    bool has_instances;   /* its formula has a ?, and this is one of its instances */
    bool assumes_machine; /* it asks about the machine, so another may give another formula */
    enum cgroup_fit fit;
    /* Bits of enum row_cover: the rows for which the formula, or the threshold, would be wrong. */
    uint8_t wrong_for, threshold_wrong_for;
    bool tells_siblings_apart; /* it has other events for whole cores than for parts of them */
    struct metric *fallback;   /* the same with such other events, for recordings; or NULL */
};
