#include "metric/internal.h"

#include <string.h>

#include "base/suggest.h"
#include "event/event.h"
#include "metric/graph.h"
#include "tables/match.h"

enum {
    /* These bound the stack and the time, also for text that folds away to nothing. */
    NESTING_LIMIT = 2 * EXPR_DEPTH_LIMIT,
    VISIT_LIMIT = 16 * FORMULA_STEP_LIMIT,
};

/* Each function that returns a node returns NULL after a failure, which is in the graph. */
struct compiler {
    const struct compile_request *request;
    struct metric *metric;
    struct graph graph;
    struct hash_map expanded; /* from an entry's address to its node */
    struct metric_entry *path[METRIC_REFERENCE_LIMIT + 1];
    uint32_t path_length, nesting, visits;
    bool in_threshold;
    struct buffer spelling;
};

static struct graph_node *fail(struct compiler *compiler, int result)
{
    compiler->graph.result = result;
    return NULL;
}

static const struct metric_entry *current_entry(const struct compiler *compiler)
{
    return compiler->path[compiler->path_length - 1];
}

static void mark(const struct compiler *compiler, const struct expr *at)
{
    const struct metric_definition *definition = current_entry(compiler)->definition;
    const bool threshold = compiler->in_threshold && compiler->path_length == 1;

    error_mark(compiler->graph.err, threshold ? definition->threshold : definition->formula,
               at->offset);
}

int metric_event_exists(const struct event_context *context, const char *text, struct error *err)
{
    struct event_list list = {0};
    const int result = event_list_resolve(&list, context, text, err);

    event_list_free(&list);
    if (result == -ENOENT || result == -EINVAL || result == -EACCES || result == -EPERM)
        return 0;
    return result < 0 ? result : 1;
}

static void add_modifiers(struct buffer *event, const char *modifiers)
{
    const char *text = buffer_text(event);
    const char *last = strrchr(text, strchr(text, '/') ? '/' : ':');
    const bool has_place = last && (!last[1] || modifiers_are_known(last + 1, strlen(last + 1)));
    const size_t first = has_place ? (size_t)(last + 1 - text) : event->length + 1;

    if (!*modifiers || tool_event_find(text))
        return;
    if (!has_place)
        buffer_add_char(event, ':');
    for (; *modifiers && !event->failed; modifiers++) {
        if (*modifiers == 'p' || !strchr(buffer_text(event) + first, *modifiers))
            buffer_add_char(event, *modifiers);
    }
}

/* The result lasts until the next call. */
static const char *spell_event(struct compiler *compiler, const char *name, const char *modifiers)
{
    struct buffer *event = &compiler->spelling;

    buffer_truncate(event, 0);
    for (; *name; name++) {
        if (*name == '?')
            buffer_printf(event, "%u", compiler->request->instance);
        else
            buffer_add_char(event, *name);
        compiler->metric->has_instances |= *name == '?';
    }
    add_modifiers(event, modifiers);
    if (!event->failed)
        return buffer_text(event);
    fail(compiler, error_no_memory(compiler->graph.err));
    return NULL;
}

static struct graph_node *compile_event(struct compiler *compiler, const struct expr *expr)
{
    const char *event = spell_event(compiler, expr->name, compiler->request->modifiers);
    const bool own = compiler->path_length == 1 && !compiler->in_threshold;

    return event ? graph_event(&compiler->graph, expr->op, event, own) : NULL;
}

static struct graph_node *unknown_literal(struct compiler *compiler, const struct expr *expr)
{
    struct error *err = compiler->graph.err;
    struct suggestion suggestion = {.typed = expr->name};
    const int result = error_input(err, "unknown constant '#%s'", expr->name);

    mark(compiler, expr);
    for (uint64_t tool = TOOL_HAS_PMEM; tool_event_is_constant(tool); tool++)
        suggestion_offer(&suggestion, tool_event_name(tool));
    if (strchr(expr->name, '-'))
        error_hint(err, "to subtract from a constant, put a space before the '-'");
    else if (suggestion.best[0])
        error_hint(err, "did you mean '#%s'?", suggestion.best);
    return fail(compiler, result);
}

static struct graph_node *compile_literal(struct compiler *compiler, const struct expr *expr)
{
    const struct compile_request *request = compiler->request;
    const enum tool_event tool = tool_event_find(expr->name);
    struct graph *graph = &compiler->graph;

    if (!tool_event_is_constant(tool))
        return unknown_literal(compiler, expr);
    if (!request->events.machine)
        return graph_literal(graph, tool, 0, DEPENDS_ON_COUNTS);

    const double value = (double)tool_event_constant(tool, request->events.machine, request->cpus);

    compiler->metric->assumes_machine |= tool != TOOL_TARGET_CPU;
    if (tool >= TOOL_NUM_CORES && tool <= TOOL_NUM_PACKAGES)
        return graph_literal(graph, tool, value, DEPENDS_ON_EXTENT);
    if (value == 0 && (tool == TOOL_SLOTS || tool == TOOL_SYSTEM_TSC_FREQ))
        return graph_literal(graph, tool, value, DEPENDS_ON_UNKNOWN);
    return graph_number(graph, value);
}

static int answer(struct compiler *compiler, const struct expr *expr)
{
    const struct event_context *events = &compiler->request->events;
    const struct machine *machine = events->machine;
    struct error *err = compiler->graph.err;

    if (expr->op == EXPR_CPUID_MATCHES) {
        const struct pmu *pmu =
            events->core_pmu ? machine_find_pmu(machine, events->core_pmu) : NULL;

        return table_cpuid_matches(machine->arch, expr->name, pmu ? pmu->cpuid : machine->cpuid,
                                   err);
    }

    const char *event = spell_event(compiler, expr->name, "");

    return event ? metric_event_exists(events, event, err) : compiler->graph.result;
}

static struct graph_node *compile_question(struct compiler *compiler, const struct expr *expr)
{
    if (!compiler->request->events.machine)
        return graph_literal(&compiler->graph, 0, 0, DEPENDS_ON_COUNTS);

    const int result = answer(compiler, expr);

    compiler->metric->assumes_machine = true;
    return result < 0 ? fail(compiler, result) : graph_number(&compiler->graph, result);
}

static struct graph_node *compile_expr(struct compiler *compiler, const struct expr *expr);

static int check_reference(struct compiler *compiler, const struct metric_entry *entry)
{
    struct error *err = compiler->graph.err;
    struct buffer cycle = {0};
    int result = 0;

    for (uint32_t i = 0; i < compiler->path_length; i++) {
        if (cycle.length > 0 || compiler->path[i] == entry)
            buffer_printf(&cycle, "%s -> ", compiler->path[i]->definition->name);
    }
    if (cycle.failed)
        result = error_no_memory(err);
    else if (cycle.length > 0)
        result = error_input(err, "its references form a cycle: %s%s", buffer_text(&cycle),
                             entry->definition->name);
    else if (compiler->path_length == LENGTH_OF(compiler->path))
        result = error_input(err, "its references nest more than %d deep", METRIC_REFERENCE_LIMIT);
    buffer_free(&cycle);
    return result;
}

/* After a failure the path stays, so that the message can say where it was. */
static struct graph_node *expand(struct compiler *compiler, struct metric_entry *entry)
{
    struct graph_node *node = hash_map_get(&compiler->expanded, (uintptr_t)entry);

    if (node)
        return node;

    int result = check_reference(compiler, entry);

    if (result < 0) {
        compiler->path_length = 1;
        return fail(compiler, result);
    }
    compiler->path[compiler->path_length++] = entry;
    result = metric_index_parse(compiler->request->index, entry, compiler->graph.err);
    node = result < 0 ? fail(compiler, result) : compile_expr(compiler, entry->formula);
    if (!node)
        return NULL;
    if (!hash_map_put(&compiler->expanded, (uintptr_t)entry, node))
        return fail(compiler, error_no_memory(compiler->graph.err));
    compiler->path_length--;
    return node;
}

static struct graph_node *compile_name(struct compiler *compiler, const struct expr *expr)
{
    const struct compile_request *request = compiler->request;
    struct metric_entry *entry = request->entry;

    if (compiler->in_threshold && compiler->path_length == 1 &&
        strcasecmp(expr->name, entry->definition->name) == 0)
        return expand(compiler, entry);

    const int result =
        request->refer(request, current_entry(compiler), expr->name, &entry, compiler->graph.err);

    if (result < 0)
        return fail(compiler, result);
    return entry ? expand(compiler, entry) : compile_event(compiler, expr);
}

/* What a constant first operand rules out is never looked at, so it need not exist here. */
static struct graph_node *compile_operation(struct compiler *compiler, const struct expr *expr)
{
    struct graph_node *operands[3] = {compile_expr(compiler, expr->operands[0])};

    if (!operands[0])
        return NULL;
    if (expr->op == EXPR_IF && operands[0]->dependence != DEPENDS_ON_COUNTS)
        return compile_expr(compiler, expr->operands[operands[0]->value == 0 ? 2 : 1]);
    if (graph_decides(expr->op, operands[0]))
        return graph_operation(&compiler->graph, expr->op, operands);
    for (uint32_t i = 1; i < expr_operand_count(expr->op) && operands[i - 1]; i++)
        operands[i] = compile_expr(compiler, expr->operands[i]);
    return compiler->graph.result < 0 ? NULL
                                      : graph_operation(&compiler->graph, expr->op, operands);
}

static struct graph_node *compile_by_kind(struct compiler *compiler, const struct expr *expr)
{
    switch (expr->op) {
    case EXPR_NUMBER:
        return graph_number(&compiler->graph, expr->number);
    case EXPR_NAME:
        return compile_name(compiler, expr);
    case EXPR_LITERAL:
        return compile_literal(compiler, expr);
    case EXPR_SOURCE_COUNT:
    case EXPR_AGGR_NR:
        return compile_event(compiler, expr);
    case EXPR_HAS_EVENT:
    case EXPR_CPUID_MATCHES:
        return compile_question(compiler, expr);
    default:
        return compile_operation(compiler, expr);
    }
}

static struct graph_node *compile_expr(struct compiler *compiler, const struct expr *expr)
{
    struct error *err = compiler->graph.err;

    if (++compiler->visits > VISIT_LIMIT)
        return fail(compiler,
                    error_input(err, "with its references it has more than %d terms", VISIT_LIMIT));
    if (++compiler->nesting > NESTING_LIMIT)
        return fail(compiler, error_input(err, "with its references it nests more than %d deep",
                                          NESTING_LIMIT));

    struct graph_node *node = compile_by_kind(compiler, expr);

    compiler->nesting--;
    return node;
}

static void blame(const struct compiler *compiler, struct error *err)
{
    if (compiler->path_length > 1)
        error_prefix(err, "in '%s'", current_entry(compiler)->definition->name);
    if (compiler->in_threshold)
        error_prefix(err, "in its threshold");
    metric_blame(compiler->request->entry->definition, err);
}

int metric_compile(const struct compile_request *request, struct metric *metric,
                   struct arena *arena, struct error *err)
{
    struct compiler compiler = {.request = request, .metric = metric, .graph = {.err = err}};
    struct graph_node *value = expand(&compiler, request->entry);
    struct graph_node *threshold = NULL;

    if (value && request->with_threshold && request->entry->threshold) {
        compiler.path[compiler.path_length++] = request->entry;
        compiler.in_threshold = true;
        threshold = compile_expr(&compiler, request->entry->threshold);
        compiler.in_threshold = !threshold;
    }

    int result = compiler.graph.result;

    if (result == 0)
        result = graph_finish(&compiler.graph, value, threshold, metric, arena);
    if (result == -EINVAL)
        blame(&compiler, err);
    buffer_free(&compiler.spelling);
    hash_map_free(&compiler.expanded);
    graph_free(&compiler.graph);
    return result;
}
