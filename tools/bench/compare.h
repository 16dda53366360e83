/*
 * Sets ways of counting against each other on one workload. The machine's speed wanders by more
 * than what is to be measured, so each short sample with a tool lies between two without it.
 */
#pragma once

#include "bench.h"

enum way {
    NOTHING, /* shows the method's own error */
    EMPTY_HOOK,
    CGTALLY,
    CGTALLY_PERF_EVENT,
    CGTALLY_PER_PROCESS,
    CGTALLY_BLAME,
    /* Even when disabled these cost something, so they are started anew for each sample. */
    PERF_BPF,
    PERF_CGROUP_EVENTS,
    RUNQLAT,
    WAYS,
};

#define WAY(way) (1U << (way))

const char *way_name(enum way way);

struct workload {
    /* Runs for about that long, and returns the cost of a unit of work, on any scale. */
    double (*sample)(void *context, uint64_t length_ns);
    void *context;
    uint64_t sample_ns;
    uint32_t samples;   /* for each way, in each round */
    const char *cgroup; /* a folder in which it runs */
};

struct comparison {
    const char *title;
    const char *events; /* NULL for cgtally's defaults */
    const char *subtree;
    uint32_t ways;
    uint32_t visited;    /* of cgroup_make_many()'s, which then have entries in the kernel */
    uint32_t rounds;     /* so far */
    double *bare;        /* the cost without a tool, by round */
    double *added[WAYS]; /* and what each way added to it; NULL if it takes no part */
};

/* Every round starts the tools afresh, so that the luck of where their memory lies averages out. */
void comparison_run_round(struct bench *bench, struct comparison *comparison,
                          const struct workload *workload);

struct estimate {
    double value, standard_error;
};

/* Of the rounds' figures, which it sorts: a mean that leaves out a fifth at either end. */
struct estimate estimate_of(double *figures, uint32_t count);

/*
 * A Markdown table of what each way added, in `unit`s for each 1 of the workload's scale; or with a
 * unit of 0, as a percentage of the bare cost.
 */
void comparisons_print(struct comparison *comparisons, size_t count, double unit);
