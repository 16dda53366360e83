/*
 * A formula while it is compiled. Each distinct operation is one node however often it is written,
 * so references cannot blow it up. What is constant is folded as nodes are added.
 */
#pragma once

#include "base/array.h"
#include "base/hash_map.h"
#include "event/key.h"
#include "metric/metric.h"

/* What a value depends on. An operation has the highest of its operands. */
enum dependence {
    DEPENDS_ON_NOTHING,
    DEPENDS_ON_EXTENT,  /* on how much of the machine a row covers */
    DEPENDS_ON_UNKNOWN, /* on a constant that reads 0 here: good for conditions only */
    DEPENDS_ON_COUNTS,
};

struct graph_input;

struct graph_node {
    enum expr_op op;
    enum dependence dependence;
    double value;     /* for the whole machine, unless it depends on counts */
    uint16_t literal; /* enum tool_event */
    struct graph_input *input;
    struct graph_node *operands[3];
    uint16_t place; /* among the steps that are being written */
    bool used;
};

/* A zeroed graph is empty. After a failure, which `result` keeps, each function returns NULL. */
struct graph {
    ARRAY(struct graph_node *) nodes; /* operands come first */
    struct hash_map by_hash, inputs;
    struct arena arena;
    struct error *err;
    int result;
};

struct graph_node *graph_number(struct graph *graph, double number);
struct graph_node *graph_literal(struct graph *graph, enum tool_event literal, double value,
                                 enum dependence dependence);

/* `op` is EXPR_NAME, EXPR_SOURCE_COUNT or EXPR_AGGR_NR. */
struct graph_node *graph_event(struct graph *graph, enum expr_op op, const char *event, bool own);

/* `nominal` is for rows in which the clock's counter never ran. */
struct graph_node *graph_tick_rate(struct graph *graph, const char *event, double nominal);
struct graph_node *graph_operation(struct graph *graph, enum expr_op op,
                                   struct graph_node *const operands[3]);

/* Whether one side alone decides an & or an |. */
bool graph_decides(enum expr_op op, const struct graph_node *side);

/* Fills in the metric's formula, threshold and inputs, in `arena`. `threshold` may be NULL. */
int graph_finish(struct graph *graph, struct graph_node *value, struct graph_node *threshold,
                 struct metric *metric, struct arena *arena);
void graph_free(struct graph *graph);
