/*
 * Sets ways of counting against each other on one workload. The machine's speed wanders by far more
 * than what is to be measured. So short samples with and without each tool take turns, the
 * yardstick takes out the clock's speed, and only the fastest batches count: those that shared
 * their core with nothing.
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
    void (*sample)(void *context, uint64_t length_ns, batches *out);
    void *context;
    const char *cgroup; /* a folder in which it runs */
};

struct comparison {
    const char *title;
    const char *events; /* NULL for cgtally's defaults */
    const char *subtree;
    uint32_t ways;
    uint32_t visited;    /* of cgroup_make_many()'s, which then have entries in the kernel */
    uint32_t rounds;     /* so far */
    double *yardstick;   /* by round */
    double *bare;        /* the cost without a tool, in yardsticks */
    double *added[WAYS]; /* and what each way added to it; NULL if it takes no part */
};

/* Every round starts the tools afresh, so that the luck of where their memory lies averages out. */
void comparison_run_round(struct bench *bench, struct comparison *comparison,
                          const struct workload *workload);

struct estimate {
    double value, standard_error;
};

/* The median cost of the fastest batches, in yardsticks. It frees the batches. */
double undisturbed_cost(struct bench *bench, batches *all, double *yardstick);

/* Of the rounds' figures, which it sorts: a mean that leaves out a quarter at either end. */
struct estimate estimate_of(double *figures, uint32_t count);

/* What a way added, in ns. */
struct estimate comparison_added_ns(const struct comparison *comparison, enum way way);

/* A Markdown table of what each way added, in ns or as a percentage of the bare cost. */
void comparisons_print(struct comparison *comparisons, size_t count, bool as_percentage);
