#include "metric/graph.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "event/event.h"

struct graph_input {
    const char *event;
    bool own;
    bool listed;
    uint16_t place;
};

static struct graph_node *out_of_memory(struct graph *graph)
{
    graph->result = error_no_memory(graph->err);
    return NULL;
}

static uint64_t bits_of(double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

static uint64_t hash_node(const struct graph_node *node)
{
    const uint64_t words[] = {
        (uint64_t)node->op << 16 | node->literal,
        bits_of(node->value),
        (uintptr_t)node->input,
        (uintptr_t)node->operands[0],
        (uintptr_t)node->operands[1],
        (uintptr_t)node->operands[2],
    };
    uint64_t hash = 0;

    for (size_t i = 0; i < LENGTH_OF(words); i++) {
        hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 29;
    }
    return hash;
}

static bool same_node(const struct graph_node *a, const struct graph_node *b)
{
    return a->op == b->op && a->literal == b->literal && bits_of(a->value) == bits_of(b->value) &&
           a->input == b->input && memcmp(a->operands, b->operands, sizeof(a->operands)) == 0;
}

static struct graph_node *add_node(struct graph *graph, struct graph_node wanted)
{
    const uint64_t hash = hash_node(&wanted);
    struct graph_node *node = hash_map_get(&graph->by_hash, hash);

    if (graph->result < 0)
        return NULL;
    if (node && same_node(node, &wanted))
        return node;
    if (graph->nodes.count == FORMULA_STEP_LIMIT) {
        graph->result = error_input(
            graph->err, "with its references it has more than %d operations", FORMULA_STEP_LIMIT);
        return NULL;
    }
    node = arena_copy(&graph->arena, &wanted, 1, sizeof(wanted));
    if (!node || !array_push(&graph->nodes, node) || !hash_map_put(&graph->by_hash, hash, node))
        return out_of_memory(graph);
    return node;
}

struct graph_node *graph_number(struct graph *graph, double number)
{
    return add_node(graph, (struct graph_node){.op = EXPR_NUMBER, .value = number});
}

struct graph_node *graph_literal(struct graph *graph, enum tool_event literal, double value,
                                 enum dependence dependence)
{
    return add_node(
        graph, (struct graph_node){EXPR_LITERAL, dependence, value, .literal = (uint16_t)literal});
}

struct graph_node *graph_event(struct graph *graph, enum expr_op op, const char *event, bool own)
{
    struct graph_input *input = hash_map_get_text(&graph->inputs, event);

    if (!input) {
        input = arena_alloc(&graph->arena, 1, sizeof(*input));
        if (input)
            input->event = arena_strdup(&graph->arena, event);
        if (!input || !input->event || !hash_map_put_text(&graph->inputs, input->event, input))
            return out_of_memory(graph);
    }
    input->own |= own;
    return add_node(graph, (struct graph_node){op, DEPENDS_ON_COUNTS, .input = input});
}

struct graph_node *graph_tick_rate(struct graph *graph, const char *event, double nominal)
{
    const struct graph_node *count = graph_event(graph, EXPR_NAME, event, false);

    return count ? add_node(graph, (struct graph_node){EXPR_TICK_RATE, DEPENDS_ON_COUNTS, nominal,
                                                       .input = count->input})
                 : NULL;
}

bool graph_decides(enum expr_op op, const struct graph_node *side)
{
    if (side->dependence == DEPENDS_ON_COUNTS)
        return false;
    return (op == EXPR_AND && side->value == 0) ||
           (op == EXPR_OR && side->value != 0 && isfinite(side->value));
}

/*
 * A test on extents, such as #num_packages > 1, and a ratio of two, such as cores per package, are
 * facts of the machine: they must not change with the row.
 */
static bool folds(const struct graph_node *node, uint32_t extent_operands)
{
    if (node->op >= EXPR_OR && node->op <= EXPR_GREATER)
        return node->dependence != DEPENDS_ON_COUNTS;
    if ((node->op == EXPR_DIVIDE || node->op == EXPR_RATIO) && extent_operands == 2)
        return true;
    return node->dependence == DEPENDS_ON_NOTHING;
}

/* 0 * x stays: vendors write it to bring an event into the group. */
struct graph_node *graph_operation(struct graph *graph, enum expr_op op,
                                   struct graph_node *const operands[3])
{
    struct graph_node node = {.op = op};
    double values[3] = {0};
    uint32_t extent_operands = 0;

    for (uint32_t i = 0; i < expr_operand_count(op); i++) {
        if (!operands[i])
            return NULL;
        if (graph_decides(op, operands[i]))
            return graph_number(graph, op == EXPR_OR);
        node.operands[i] = operands[i];
        node.dependence = MAX(node.dependence, operands[i]->dependence);
        extent_operands += operands[i]->dependence == DEPENDS_ON_EXTENT;
        values[i] = operands[i]->value;
    }
    if (node.dependence != DEPENDS_ON_COUNTS)
        node.value = formula_apply(op, values[0], values[1], values[2]);
    return folds(&node, extent_operands) ? graph_number(graph, node.value) : add_node(graph, node);
}

/* Returns how many nodes the root needs. */
static uint32_t mark_used(struct graph *graph, const struct graph_node *root)
{
    uint32_t count = 0;

    ARRAY_FOR_EACH(node, &graph->nodes)
        (*node)->used = *node == root;
    for (size_t i = graph->nodes.count; i-- > 0;) {
        const struct graph_node *node = graph->nodes.items[i];

        count += node->used;
        for (size_t j = 0; node->used && j < LENGTH_OF(node->operands) && node->operands[j]; j++)
            node->operands[j]->used = true;
    }
    return count;
}

/* The metric's inputs, while they are being listed. */
struct input_list {
    struct metric_input *items;
    uint32_t count;
    bool for_threshold;
};

static int list_input(struct graph *graph, struct graph_input *input, struct input_list *list,
                      struct arena *arena)
{
    if (input->listed)
        return 0;
    if (list->count == FORMULA_INPUT_LIMIT)
        return error_input(graph->err, "it needs more than %d events", FORMULA_INPUT_LIMIT);

    const char *event = arena_strdup(arena, input->event);

    input->listed = true;
    input->place = (uint16_t)list->count;
    list->items[list->count++] = (struct metric_input){event, input->own, list->for_threshold};
    return event ? 0 : error_no_memory(graph->err);
}

static int write_steps(struct graph *graph, const struct graph_node *root, struct formula *formula,
                       struct input_list *inputs, struct arena *arena)
{
    struct formula_step *steps = arena_alloc(arena, mark_used(graph, root), sizeof(*steps));
    uint16_t count = 0;

    if (!steps)
        return error_no_memory(graph->err);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct graph_node *node = graph->nodes.items[i];

        if (!node->used)
            continue;
        if (node->op == EXPR_LITERAL && node->dependence == DEPENDS_ON_UNKNOWN)
            return error_input(graph->err, "#%s is not known on this machine",
                               tool_event_name(node->literal));

        const int result = node->input ? list_input(graph, node->input, inputs, arena) : 0;

        if (result < 0)
            return result;
        steps[count] = (struct formula_step){
            .op = node->op,
            .subject = node->input ? node->input->place : node->literal,
            .number = node->value,
        };
        for (size_t j = 0; j < LENGTH_OF(node->operands) && node->operands[j]; j++)
            steps[count].operands[j] = node->operands[j]->place;
        node->place = count++;
    }
    *formula = (struct formula){steps, count};
    return 0;
}

int graph_finish(struct graph *graph, struct graph_node *value, struct graph_node *threshold,
                 struct metric *metric, struct arena *arena)
{
    struct input_list inputs = {
        .items = arena_alloc(arena, graph->inputs.count, sizeof(*inputs.items)),
    };

    if (!inputs.items)
        return error_no_memory(graph->err);

    int result = write_steps(graph, value, &metric->formula, &inputs, arena);

    inputs.for_threshold = true;
    if (result == 0 && threshold)
        result = write_steps(graph, threshold, &metric->threshold, &inputs, arena);
    metric->inputs = inputs.items;
    metric->input_count = inputs.count;
    return result;
}

void graph_free(struct graph *graph)
{
    array_free(&graph->nodes);
    hash_map_free(&graph->by_hash);
    hash_map_free(&graph->inputs);
    arena_free(&graph->arena);
}
