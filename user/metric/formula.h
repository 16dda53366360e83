/*
 * A compiled formula: self-contained, with references expanded and constant branches gone.
 * Evaluating it allocates nothing and changes nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "metric/expr.h"

enum {
    FORMULA_STEP_LIMIT = 4096, /* distinct operations, once references are expanded */
    FORMULA_INPUT_LIMIT = 256, /* distinct events of a metric and its threshold */
};

/* What one row measured of one input. */
struct formula_input {
    double value;        /* corrected for multiplexing, without .scale; tool times in seconds */
    double source_count; /* the PMU instances that were summed, such as 2 for uncore_imc_[0-1] */
    double aggr_nr;      /* the per-CPU counters of one instance that were summed */
    double per_second;   /* of the time for which it was counted on a CPU; 0 if there was none */
};

/* What a row's counts are of. Without SMT every CPU is a whole core. */
enum row_cover {
    COVER_CORES,   /* whole cores, with their idle time */
    COVER_TASKS,   /* CPUs while certain tasks ran on them: a cgroup, a command */
    COVER_THREADS, /* CPUs without their siblings, with their idle time */
};

/*
 * How much of the machine a row covers: what #num_cpus and its kin mean in that row. For a metric
 * with uncore inputs, give all of each package that the row has counts from.
 */
struct formula_extent {
    double cpus, cpus_online, cores, dies, packages;
    bool whole_machine; /* the numbers above are not looked at */
    enum row_cover cover;
};

struct formula_step {
    enum expr_op op;      /* never has_event or strcmp_cpuid_str, which are constants */
    uint16_t operands[3]; /* earlier steps */
    uint16_t subject;     /* an input; for EXPR_LITERAL, the enum tool_event of an extent */
    double number;        /* of EXPR_NUMBER; the whole machine's EXPR_LITERAL or EXPR_TICK_RATE */
};

/* The last step is the result. */
struct formula {
    const struct formula_step *steps;
    uint32_t step_count; /* 0 for a threshold that is absent */
};

/*
 * NaN where the formula has no value, as after a division by zero. A NULL `extent` is the whole
 * machine. Do not call it when an input was not measured: min, max, d_ratio and conditions can
 * turn a NaN into a number.
 */
double formula_evaluate(const struct formula *formula, const struct formula_input *inputs,
                        const struct formula_extent *extent);

/* The value of an operation that has operands. Those that it does not have are ignored. */
double formula_apply(enum expr_op op, double first, double second, double third);
