/* The parts that a rule is written from. Private to rules/. */
#pragma once

#include "base/arena.h"
#include "metric/formula.h"
#include "rules/rules.h"

/* Which series a rule sums, and by which labels. */

/* A zeroed one is empty. */
struct rule_labels {
    struct buffer by;       /* "namespace, pod" */
    struct buffer level;    /* "namespace_pod", which starts the names of the rules */
    struct buffer matchers; /* they pick series of which none holds another's counts */
    bool whole_hosts;       /* none is a cgroup's label, so the matchers pick no cgroups yet */
    /* Those that come from kube-state-metrics, each after a comma. */
    struct buffer pod_labels, pod_matchers;
};

int rule_labels_read(struct rule_labels *labels, const struct rules_options *options,
                     struct error *err);
void rule_labels_free(struct rule_labels *labels);

/* Adds a string in the quotes that PromQL and YAML read alike. */
void rule_add_quoted(struct buffer *out, const char *text);

/* A compiled formula as PromQL. */

/* A vector with one series for each row, or else a number that is the same for all. */
struct promql_term {
    const char *vector; /* NULL for a number */
    double number;
};

struct promql_request {
    const struct formula *formula; /* without extents, source_count and aggr_nr */
    const struct promql_term *inputs;
    const char *rows; /* any vector that has a finite value for each row */
    double scale;
    /* Makes a rule of its own for a part that is long, and gives the vector that reads it. */
    const char *(*record_part)(void *context, const char *expression);
    void *context;
    struct arena *arena;
};

/* The expression has no series where the formula has no value. NULL when out of memory. */
const char *promql_translate(const struct promql_request *request);
