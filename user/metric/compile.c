#include "metric/internal.h"

#include <math.h>
#include <string.h>

#include "base/suggest.h"
#include "event/event.h"
#include "metric/graph.h"
#include "metric/meaning.h"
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
    const struct expr *dividend; /* of the division whose divisor is being compiled, or NULL */
    uint8_t wrong_for;           /* as in struct metric, for all that is compiled so far */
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

static struct graph_node *compile_expr(struct compiler *compiler, const struct expr *expr);

static struct graph_node *compile_input(struct compiler *compiler, enum expr_op op,
                                        const char *name)
{
    const char *event = spell_event(compiler, name, compiler->request->modifiers);
    const bool own = compiler->path_length == 1 && !compiler->in_threshold;

    return event ? graph_event(&compiler->graph, op, event, own) : NULL;
}

static struct graph_node *apply(struct compiler *compiler, enum expr_op op,
                                struct graph_node *first, struct graph_node *second)
{
    return graph_operation(&compiler->graph, op, (struct graph_node *const[3]){first, second});
}

/* Intel also publishes its top-down formulas as files, for --metrics-file. */
static bool is_vendors(const struct metric_entry *entry)
{
    return entry->source == METRIC_FROM_VENDOR ||
           (*entry->definition->file && strncmp(entry->definition->name, "tma_", 4) == 0);
}

static bool is_frequency(const struct metric_entry *entry)
{
    return strcasestr(entry->definition->name, "frequency") != NULL;
}

static bool counts_cpus(const struct metric_entry *entry)
{
    return strcasestr(entry->definition->name, "cpus_utilized") &&
           strcasestr(entry->definition->formula, "tsc");
}

static bool is_adapted(const struct compiler *compiler, const struct metric_entry *entry)
{
    return is_vendors(entry) && (!compiler->request->as_written || is_frequency(entry));
}

static struct graph_node *compile_online_cpus(struct compiler *compiler)
{
    return compile_expr(compiler, &(struct expr){EXPR_LITERAL, .name = "num_cpus_online"});
}

/* The CPUs whose time a dividend is a share of. A C-state has a counter for each core or socket. */
static struct graph_node *compile_sharers(struct compiler *compiler)
{
    const struct compile_request *request = compiler->request;
    const struct expr *dividend = compiler->dividend;

    if (dividend && dividend->op == EXPR_NAME) {
        const struct event_meaning event = event_meaning_of(dividend->name, request->table);

        if (event.reach == REACH_HOST || (request->cpus && table_is_hybrid_core(event.pmu)))
            return compile_input(compiler, EXPR_AGGR_NR, dividend->name);
    }
    return compile_online_cpus(compiler);
}

/*
 * To a vendor the TSC is the wall clock, but its counter has only the time for which a row was on
 * a CPU, summed over CPUs. So only the counter's rate is taken. A frequency and a number of CPUs
 * are about one CPU's ticks, and anything else about those of all CPUs.
 */
static struct graph_node *compile_tsc(struct compiler *compiler, const char *event)
{
    const struct metric_entry *entry = current_entry(compiler);
    const uint64_t nominal = compiler->request->events.machine->constants.tsc_hz;
    /* It ticks alike on every kind of core, and at every privilege level. */
    struct graph_node *rate =
        graph_tick_rate(&compiler->graph, strstr(event, "cpu=") ? "msr/tsc/" : event,
                        nominal ? (double)nominal : NAN);

    compiler->metric->assumes_machine = true;
    if (is_frequency(entry) && !strstr(entry->definition->formula, "_time"))
        return rate;

    struct graph_node *ticks =
        apply(compiler, EXPR_MULTIPLY, rate,
              graph_event(&compiler->graph, EXPR_NAME, "duration_time", false));

    if (is_frequency(entry) || counts_cpus(entry))
        return ticks;
    return apply(compiler, EXPR_MULTIPLY, ticks, compile_sharers(compiler));
}

/* The share of its unhalted time for which a CPU's sibling was halted. */
static struct graph_node *compile_time_alone(struct compiler *compiler)
{
    if (compiler->request->siblings == SIBLINGS_INFERRED)
        return apply(compiler, EXPR_DIVIDE, compile_input(compiler, EXPR_NAME, EVENT_CYCLES_ALONE),
                     compile_input(compiler, EXPR_NAME, "CPU_CLK_UNHALTED.THREAD_ANY"));

    struct graph_node *alone =
        compile_input(compiler, EXPR_NAME, "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE");

    if (!hash_map_get_text(compiler->request->table, "cpu_clk_unhalted.ref_distributed"))
        return apply(compiler, EXPR_DIVIDE, alone,
                     compile_input(compiler, EXPR_NAME, "CPU_CLK_UNHALTED.REF_XCLK"));

    /* This has the time alone, and half of the rest. */
    struct graph_node *shared =
        compile_input(compiler, EXPR_NAME, "CPU_CLK_UNHALTED.REF_DISTRIBUTED");

    return apply(compiler, EXPR_DIVIDE, alone,
                 apply(compiler, EXPR_SUBTRACT, apply(compiler, EXPR_ADD, shared, shared), alone));
}

/*
 * A formula expects a core's event twice, once from each sibling. A task that has the core to
 * itself sees it once, as the other count goes to the idle task.
 */
static struct graph_node *compile_core_event(struct compiler *compiler, const char *text,
                                             const struct event_meaning *event)
{
    const struct compile_request *request = compiler->request;
    struct graph *graph = &compiler->graph;

    compiler->metric->tells_siblings_apart = true;
    if (request->siblings == SIBLINGS_SUMMED) {
        compiler->wrong_for |= 1 << COVER_TASKS | 1 << COVER_THREADS;
        return compile_input(compiler, EXPR_NAME, text);
    }
    if (request->siblings == SIBLINGS_OWN_EVENTS &&
        strcmp(event->name, "int_misc.recovery_cycles_any") == 0)
        return apply(compiler, EXPR_MULTIPLY, graph_number(graph, 2),
                     compile_input(compiler, EXPR_NAME, "INT_MISC.RECOVERY_CYCLES"));
    compiler->wrong_for |= 1 << COVER_THREADS;

    struct graph_node *count = compile_input(compiler, EXPR_NAME, text);
    struct graph_node *unseen = apply(compiler, EXPR_MULTIPLY, count, compile_time_alone(compiler));
    struct graph_node *const choice[3] = {
        graph_literal(graph, TOOL_CORE_WIDE, 0, DEPENDS_ON_COUNTS), count,
        apply(compiler, EXPR_ADD, count, unseen)};

    return graph_operation(graph, EXPR_IF, choice);
}

static struct graph_node *compile_event(struct compiler *compiler, const struct expr *expr)
{
    const struct compile_request *request = compiler->request;
    const struct machine *machine = request->events.machine;

    if (!machine || expr->op != EXPR_NAME)
        return compile_input(compiler, expr->op, expr->name);

    const struct event_meaning event = event_meaning_of(expr->name, request->table);

    if (event.is_latency && event.entry && !isnan(event.entry->latency[request->latency]))
        return graph_number(&compiler->graph, event.entry->latency[request->latency]);
    if (is_adapted(compiler, current_entry(compiler)) && event.reach == REACH_TSC)
        return compile_tsc(compiler, expr->name);
    if (is_adapted(compiler, current_entry(compiler)) && event.reach == REACH_CORE &&
        machine->constants.smt_on)
        return compile_core_event(compiler, expr->name, &event);
    return compile_input(compiler, EXPR_NAME, expr->name);
}

/* A vendor's formula for parts of cores holds for whole ones too, so it needs only one branch. */
static struct graph_node *compile_core_wide(struct compiler *compiler, double value)
{
    const struct compile_request *request = compiler->request;

    if (!is_adapted(compiler, current_entry(compiler)))
        return request->parts_of_cores && request->cpus
                   ? graph_literal(&compiler->graph, TOOL_CORE_WIDE, value, DEPENDS_ON_COUNTS)
                   : graph_number(&compiler->graph, value);
    compiler->metric->tells_siblings_apart = true;
    if (request->siblings == SIBLINGS_SUMMED)
        compiler->wrong_for |= 1 << COVER_TASKS | 1 << COVER_THREADS;
    return graph_number(&compiler->graph, request->siblings == SIBLINGS_SUMMED ||
                                              request->siblings == SIBLINGS_INFERRED);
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
    if (tool == TOOL_CORE_WIDE && request->events.machine->constants.smt_on)
        return compile_core_wide(compiler, value);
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

    if (compiler->request->has_every_event)
        return 1;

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

/*
 * As it is written, the number of busy CPUs comes out as their share of all CPUs. A vendor's
 * formula that does not bring in the number of all CPUs itself means that share.
 */
static struct graph_node *compile_reference(struct compiler *compiler, struct metric_entry *entry)
{
    const struct metric_entry *from = current_entry(compiler);
    const bool means_share = compiler->request->events.machine && counts_cpus(entry) &&
                             is_adapted(compiler, entry) && is_vendors(from) &&
                             !strcasestr(from->definition->formula, "#num_cpus");
    struct graph_node *node = expand(compiler, entry);

    return node && means_share ? apply(compiler, EXPR_DIVIDE, node, compile_online_cpus(compiler))
                               : node;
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
    return entry ? compile_reference(compiler, entry) : compile_event(compiler, expr);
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
    for (uint32_t i = 1; i < expr_operand_count(expr->op) && operands[i - 1]; i++) {
        const bool divides = expr->op == EXPR_DIVIDE || expr->op == EXPR_RATIO;

        compiler->dividend =
            divides && expr->operands[1]->op == EXPR_NAME ? expr->operands[0] : NULL;
        operands[i] = compile_expr(compiler, expr->operands[i]);
        compiler->dividend = NULL;
    }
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

    metric->wrong_for = compiler.wrong_for;
    if (value && request->with_threshold && request->entry->threshold) {
        compiler.path[compiler.path_length++] = request->entry;
        compiler.in_threshold = true;
        threshold = compile_expr(&compiler, request->entry->threshold);
        compiler.in_threshold = !threshold;
    }

    int result = compiler.graph.result;

    metric->threshold_wrong_for = compiler.wrong_for;
    if (result == 0)
        result = graph_finish(&compiler.graph, value, threshold, metric, arena);
    if (result == -EINVAL)
        blame(&compiler, err);
    buffer_free(&compiler.spelling);
    hash_map_free(&compiler.expanded);
    graph_free(&compiler.graph);
    return result;
}

int metric_compile_for_rows(const struct compile_request *request, struct metric *metric,
                            struct arena *arena, struct error *err)
{
    static const enum sibling_method orders[2][4] = {
        {SIBLINGS_SUMMED, SIBLINGS_OWN_EVENTS, SIBLINGS_WEIGHTED, SIBLINGS_INFERRED},
        {SIBLINGS_OWN_EVENTS, SIBLINGS_WEIGHTED, SIBLINGS_INFERRED, SIBLINGS_SUMMED},
    };
    const enum sibling_method *order = orders[request->parts_of_cores];
    const struct metric blank = *metric;
    struct compile_request attempt = *request;
    struct metric *made[LENGTH_OF(orders[0])] = {metric};
    const struct metric *for_cores = metric;
    size_t count = 0;

    do {
        if (count > 0)
            made[count - 1]->fallback = made[count] = arena_copy(arena, &blank, 1, sizeof(blank));
        if (!made[count])
            return error_no_memory(err);
        attempt.siblings = order[count];

        const int result = metric_compile(&attempt, made[count], arena, err);

        if (result < 0)
            return result;
        if (attempt.siblings == SIBLINGS_SUMMED)
            for_cores = made[count];
    } while (++count < LENGTH_OF(made) && metric->tells_siblings_apart);
    for (size_t i = 0; i < count && request->parts_of_cores && is_vendors(request->entry); i++) {
        made[i]->fit = metric_try_on_cgroup(made[i], for_cores, request->table,
                                            request->events.machine->constants.smt_on);
        if (made[i]->fit == FIT_NEEDS_CORES)
            made[i]->wrong_for |= 1 << COVER_TASKS | 1 << COVER_THREADS;
        if (made[i]->fit == FIT_NEEDS_MACHINE)
            made[i]->wrong_for |= 1 << COVER_TASKS;
        /* The made-up counts may not have shown it. */
        if (made[i]->wrong_for & 1 << COVER_TASKS && !cgroup_fit_refusal(made[i]->fit))
            made[i]->fit = FIT_NEEDS_CORES;
    }
    return 0;
}
