#include "rules/rules.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <math.h>
#include <string.h>

#include "base/hash_map.h"
#include "event/event.h"
#include "rules/internal.h"
#include "tables/match.h"

#define EXPORTED "container_perf_events_total"
#define NESTED   "cgtally_nested_cgroup"
#define POD      "cluster, namespace, pod"
#define NEW_LINE "\n            "
/* What the rules record, between the labels and the window. */
#define SUMS   "container_perf_events:increase"
#define PARTS  "container_perf_metric_part:window"
#define VALUES "container_perf_metric:window"

struct rule_file {
    const struct rules_options *options;
    struct rule_labels labels;
    const char *window; /* "5m" */
    struct buffer rules;
    struct buffer events; /* what the exporters have to count, as -e takes it */
    struct hash_map events_listed;
    bool assumes_machine;
    struct arena arena;
    struct error *err;
};

/* One metric's rules. */
struct rule_set {
    struct rule_file *file;
    const struct metric *metric;
    const char *name;                        /* in quotes */
    const char *events[FORMULA_INPUT_LIMIT]; /* by input: its `event` label; NULL for the window */
    uint32_t event_count, part_count;
};

static const char *format_window(uint64_t seconds, struct arena *arena)
{
    if (seconds % 3600 == 0)
        return arena_printf(arena, "%" PRIu64 "h", seconds / 3600);
    if (seconds % 60 == 0)
        return arena_printf(arena, "%" PRIu64 "m", seconds / 60);
    return arena_printf(arena, "%" PRIu64 "s", seconds);
}

/* The table's entry for NAME, NAME:MODIFIERS, NAME/TERMS/ or PMU/NAME,TERMS/, or NULL. */
static int find_in_tables(struct rule_file *file, const char *text, const struct table_event **out)
{
    char *rest = arena_strdup(&file->arena, text);
    int result = rest ? 0 : error_no_memory(file->err);

    *out = NULL;
    while (result == 0 && rest && !*out && file->options->events.tables)
        result =
            tables_find_event(file->options->events.tables, strsep(&rest, ":/,"), out, file->err);
    return result;
}

static bool names_uncore_pmu(const char *text)
{
    static const char *const prefixes[] = {"uncore_", "cstate_",  "power/",
                                           "amd_",    "hv_24x7/", "nest_"};

    for (size_t i = 0; i < LENGTH_OF(prefixes); i++) {
        if (strncmp(text, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

static bool counts_on_core(const struct event *event)
{
    const uint32_t type = event->instances[0].key.type;

    return event->instances[0].hybrid || type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE ||
           type == PERF_TYPE_RAW;
}

/* This machine may lack the fleet's PMUs, so what it cannot resolve is judged by its name. */
static int check_event(const struct rule_set *set, const char *text, bool *on_core)
{
    struct rule_file *file = set->file;
    struct event_list list = {0};
    const struct table_event *known = NULL;
    int result = event_list_resolve(&list, &file->options->events, text, file->err);
    const struct event *event = result == 0 ? list.events.items : NULL;
    bool uncore = event ? event->instances[0].traits.scope == SCOPE_HOST : names_uncore_pmu(text);

    *on_core = event ? counts_on_core(event) : strncmp(text, "topdown-", 8) == 0;
    event_list_free(&list);
    if (!event && result != -ENOMEM)
        result = find_in_tables(file, text, &known);
    *on_core |= known != NULL;
    uncore |= known && known->pmu && !table_is_hybrid_core(known->pmu);
    if (result == 0 && uncore)
        return error_input(file->err, "%s is counted for whole sockets, not for cgroups", text);
    if (result == 0 && !event && !known && !hash_map_get_text(&file->events_listed, text))
        log_printf(file->options->log, LOG_LEVEL_NOTE,
                   "this machine has no event '%s'; the rules take it that the fleet has", text);
    return result;
}

/* On a hybrid CPU the exporter names a core's events PMU/NAME/MODIFIERS. */
static const char *name_on_pmu(const char *pmu, const char *text, struct arena *arena)
{
    const size_t length = strcspn(text, ":");

    if (strchr(text, '/'))
        return text;
    return arena_printf(arena, "%s/%.*s/%s", pmu, (int)length, text,
                        text + length + (text[length] == ':'));
}

static int read_input(struct rule_set *set, uint32_t index)
{
    struct rule_file *file = set->file;
    const char *text = set->metric->inputs[index].event;
    const enum tool_event tool = tool_event_find(text);
    bool on_core = false;

    if (tool == TOOL_DURATION_TIME)
        return 0;
    if (tool_event_is_constant(tool))
        return error_input(file->err, "%s differs from host to host", text);
    if (tool_event_traits(tool).kind == KIND_GAUGE)
        return error_input(file->err, "%s is a gauge, which has no increase to sum", text);
    if (tool_event_nesting(tool) == NESTING_OVERLAP)
        return error_input(file->err, "%s cannot be summed over cgroups", text);

    const int result = tool ? 0 : check_event(set, text, &on_core);

    if (result < 0)
        return result;
    set->events[index] =
        set->metric->pmu && on_core ? name_on_pmu(set->metric->pmu, text, &file->arena) : text;
    set->event_count++;
    return set->events[index] ? 0 : error_no_memory(file->err);
}

static int check_expressible(struct rule_set *set)
{
    const struct metric *metric = set->metric;
    struct error *err = set->file->err;
    int result = 0;

    if (metric->fit >= FIT_NEEDS_CORES)
        return error_input(err, "%s", cgroup_fit_refusal(metric->fit));
    for (uint32_t i = 0; result == 0 && i < metric->input_count; i++)
        result = read_input(set, i);
    for (uint32_t i = 0; result == 0 && i < metric->formula.step_count; i++) {
        const struct formula_step *step = &metric->formula.steps[i];

        if (step->op == EXPR_TICK_RATE && isnan(step->number))
            return error_input(err, "the TSC's rate is not known on this machine");
        if (step->op == EXPR_LITERAL && step->subject != TOOL_CORE_WIDE)
            return error_input(err, "#%s differs from host to host",
                               tool_event_name(step->subject));
        if (step->op == EXPR_SOURCE_COUNT || step->op == EXPR_AGGR_NR)
            return error_input(err, "no series tells %s()",
                               step->op == EXPR_AGGR_NR ? "aggr_nr" : "source_count");
    }
    return result == 0 && set->event_count == 0 ? error_input(err, "it counts no event") : result;
}

static void begin_rule(struct rule_set *set, const char *kind, uint32_t part)
{
    struct rule_file *file = set->file;

    buffer_printf(&file->rules, "      - record: %s:%s%s\n        labels: {metric: %s",
                  buffer_text(&file->labels.level), kind, file->window, set->name);
    if (part > 0)
        buffer_printf(&file->rules, ", part: \"%u\"", part);
    buffer_add_text(&file->rules, "}\n        expr: |\n          ");
}

/* The vector of one recorded series for each row, without the labels that tell them apart. */
static const char *read_back(struct rule_set *set, const char *kind, const char *label,
                             const char *value)
{
    struct rule_file *file = set->file;

    return arena_printf(&file->arena, "sum by (%s) (%s:%s%s{metric=%s, %s=\"%s\"})",
                        buffer_text(&file->labels.by), buffer_text(&file->labels.level), kind,
                        file->window, set->name, label, value);
}

static const char *record_part(void *context, const char *expression)
{
    struct rule_set *set = context;
    const char *number = arena_printf(&set->file->arena, "%u", ++set->part_count);

    begin_rule(set, PARTS, set->part_count);
    buffer_printf(&set->file->rules, "%s\n", expression);
    return number ? read_back(set, PARTS, "part", number) : NULL;
}

static void add_increase(struct rule_set *set, const char *matcher)
{
    struct rule_file *file = set->file;
    const char *separator = "";

    buffer_add_text(&file->rules, "increase(" EXPORTED "{event=~\"");
    for (uint32_t i = 0; i < set->metric->input_count; i++) {
        if (!set->events[i])
            continue;
        buffer_add_text(&file->rules, separator);
        separator = "|";
        /* Of what a formula lets into a name, only the dot means something in a pattern. */
        for (const char *at = set->events[i]; *at; at++)
            buffer_printf(&file->rules, *at == '.' ? "[%c]" : "%c", *at);
    }
    buffer_printf(&file->rules, "\"%s%s}[%s])", buffer_text(&file->labels.matchers), matcher,
                  file->window);
}

/* A host is its root cgroup or, where that is not served, the outermost of those that are. */
static void add_increases(struct rule_set *set)
{
    struct rule_file *file = set->file;

    if (!file->labels.whole_hosts) {
        add_increase(set, "");
        return;
    }
    buffer_add_char(&file->rules, '(');
    add_increase(set, ", id=\"/\"");
    buffer_add_text(&file->rules, NEW_LINE "  or ");
    add_increase(set, ", id!=\"/\"");
    buffer_printf(&file->rules,
                  NEW_LINE "  unless on (job, instance) last_over_time(" EXPORTED
                           "{id=\"/\"}[%s])" NEW_LINE
                           "  unless on (job, instance, id) last_over_time(" NESTED "[%s]))",
                  file->window, file->window);
}

/* topk leaves one series for a pod whose label has changed, or that two replicas report. */
static void add_pod_join(struct rule_file *file)
{
    const char *labels = buffer_text(&file->labels.pod_labels);

    buffer_printf(&file->rules,
                  ")" NEW_LINE "* on (" POD ") group_left (%s) topk by (" POD ") (1," NEW_LINE
                  "  group by (" POD "%s) (last_over_time(kube_pod_labels{%s}[%s])))",
                  labels + strlen(", "), labels,
                  buffer_text(&file->labels.pod_matchers) + strlen(", "), file->window);
}

/* A cgroup counts only if it has all the events, or a host without a PMU would skew a ratio. */
static void write_sums(struct rule_set *set)
{
    struct rule_file *file = set->file;

    begin_rule(set, SUMS, 0);
    buffer_printf(&file->rules, "sum by (%s%sevent) (\n            ", buffer_text(&file->labels.by),
                  file->labels.by.length ? ", " : "");
    if (file->labels.pod_labels.length > 0)
        buffer_add_char(&file->rules, '(');
    add_increases(set);
    if (set->event_count > 1) {
        buffer_add_text(&file->rules,
                        "\n            and ignoring (event, cpu) count without (event) "
                        "(sum without (cpu) (\n              ");
        add_increases(set);
        buffer_printf(&file->rules, "\n            )) == %u", set->event_count);
    }
    if (file->labels.pod_labels.length > 0)
        add_pod_join(file);
    buffer_add_text(&file->rules, "\n          )\n");
}

static bool list_event(struct rule_file *file, const char *event)
{
    if (hash_map_get_text(&file->events_listed, event))
        return true;
    buffer_printf(&file->events, "%s%s", file->events.length ? "," : "", event);
    return hash_map_put_text(&file->events_listed, event, file);
}

static bool write_value(struct rule_set *set)
{
    struct rule_file *file = set->file;
    struct promql_term inputs[FORMULA_INPUT_LIMIT];
    struct promql_request request = {
        .formula = &set->metric->formula,
        .inputs = inputs,
        .scale = set->metric->definition->scale,
        .record_part = record_part,
        .context = set,
        .arena = &file->arena,
    };

    for (uint32_t i = 0; i < set->metric->input_count; i++) {
        inputs[i] = (struct promql_term){.number = (double)file->options->window_seconds};
        if (!set->events[i])
            continue;
        request.rows = inputs[i].vector = read_back(set, SUMS, "event", set->events[i]);
        /* Tool times are exported in nanoseconds, and are seconds in a formula. */
        if (request.rows && unit_is_time(tool_event_traits(tool_event_find(set->events[i])).unit))
            inputs[i].vector = arena_printf(&file->arena, "(%s / 1e9)", request.rows);
        if (!inputs[i].vector || !list_event(file, set->events[i]))
            return false;
    }

    const char *expression = promql_translate(&request);

    begin_rule(set, VALUES, 0);
    buffer_printf(&file->rules, "%s\n", expression ? expression : "");
    return expression != NULL;
}

static const char *quoted_name(const struct metric *metric, struct arena *arena)
{
    const char *name =
        metric->pmu ? arena_printf(arena, "%s [%s]", metric->name, metric->pmu) : metric->name;
    struct buffer text = {0};

    if (name)
        rule_add_quoted(&text, name);
    name = name && !text.failed ? arena_strdup(arena, buffer_text(&text)) : NULL;
    buffer_free(&text);
    return name;
}

static int write_metric(struct rule_file *file, const struct metric *metric)
{
    struct rule_set set = {file, metric, .name = quoted_name(metric, &file->arena)};
    const int result = set.name ? check_expressible(&set) : error_no_memory(file->err);

    if (result == -EINVAL) {
        error_prefix(file->err, "PromQL cannot express the metric '%s'", metric->name);
        if (!metric->named)
            log_error(file->options->log, LOG_LEVEL_WARNING, file->err);
        return metric->named ? result : 0;
    }
    if (result < 0)
        return result;
    file->assumes_machine |= metric->assumes_machine;
    buffer_add_text(&file->rules, "\n      # ");
    buffer_add_escaped(&file->rules, metric->name, ESCAPE_FOR_TERMINAL);
    buffer_add_text(&file->rules, " = ");
    buffer_add_escaped(&file->rules, metric->definition->formula, ESCAPE_FOR_TERMINAL);
    buffer_add_char(&file->rules, '\n');
    write_sums(&set);
    return write_value(&set) ? 0 : error_no_memory(file->err);
}

static int write_file(struct rule_file *file, struct buffer *out)
{
    if (file->rules.failed || file->events.failed)
        return error_no_memory(file->err);
    if (file->rules.length == 0)
        return error_input(file->err, "no metric is left to make a rule of");
    buffer_printf(out,
                  "# Made by 'cgtally rules'. Each host has to export these events:\n"
                  "#   cgtally serve --hybrid-merge -e %s\n",
                  buffer_text(&file->events));
    if (file->assumes_machine) {
        buffer_add_text(out,
                        "# Constants such as #smt_on are those of the machine that made this.\n");
        log_printf(file->options->log, LOG_LEVEL_NOTE,
                   "the rules hold this machine's constants, such as #smt_on; if the fleet's "
                   "differ, make them on one of its hosts or give --sysfs");
    }
    buffer_printf(out, "groups:\n  - name: cgtally_%s_%s\n    rules:%s",
                  buffer_text(&file->labels.level), file->window, buffer_text(&file->rules));
    return 0;
}

int rules_write(struct buffer *out, const struct metric_list *metrics,
                const struct rules_options *options, struct error *err)
{
    struct rule_file file = {.options = options, .err = err};

    file.window = format_window(options->window_seconds, &file.arena);

    int result = file.window ? rule_labels_read(&file.labels, options, err) : error_no_memory(err);

    for (size_t i = 0; result == 0 && i < metrics->count; i++)
        result = write_metric(&file, metrics->items[i]);
    if (result == 0)
        result = write_file(&file, out);
    rule_labels_free(&file.labels);
    buffer_free(&file.rules);
    buffer_free(&file.events);
    hash_map_free(&file.events_listed);
    arena_free(&file.arena);
    return result;
}
