#include <inttypes.h>
#include <math.h>

#include "cli/command.h"
#include "cli/console.h"
#include "output/json_writer.h"
#include "output/text.h"

/* One input of one metric. */
struct reader {
    const struct plan_metric *metric;
    uint32_t input;
};

/* A counter with all that points at it. */
struct entry {
    const char *event; /* the name of the row that shows it, or NULL */
    ARRAY(struct reader) readers;
    uint32_t number, group; /* as printed, from 1; a number of 0 is not printed */
    bool grouped;
};

struct explanation {
    const struct plan *plan;
    const struct machine *machine;
    struct entry *entries;
    struct buffer scratch;
    struct buffer *out;
};

static const char *const source_names[] = {
    [SOURCE_BPF] = "bpf", [SOURCE_READ] = "read", [SOURCE_TOOL] = "tool"};
static const char *const exclude_names[] = {"user", "kernel", "hypervisor",
                                            "idle", "host",   "guest"};

static bool note_readers(struct entry *entries, const struct plan_metric *metric)
{
    for (uint32_t i = 0; i < metric->metric->input_count; i++) {
        for (uint32_t j = 0; j < metric->bindings[i].counter_count; j++) {
            struct entry *entry = &entries[metric->bindings[i].counters[j]];

            if (!array_push(&entry->readers, (struct reader){metric, i}))
                return false;
        }
    }
    return true;
}

/* Implied metrics are a table's ornament, and the duration_time that only they read is left out. */
static bool index_counters(const struct plan *plan, struct entry *entries)
{
    uint32_t numbers = 0, groups = 0;

    for (uint32_t i = plan->event_count; i > 0; i--) {
        for (uint32_t j = 0; j < plan->events[i - 1].counter_count; j++)
            entries[plan->events[i - 1].counters[j]].event = plan->events[i - 1].name;
    }
    for (uint32_t i = 0; i < plan->metric_count; i++) {
        if (plan->metrics[i].origin != ORIGIN_IMPLIED && !note_readers(entries, &plan->metrics[i]))
            return false;
    }
    for (uint32_t i = 0; i < plan->counter_count; i++) {
        const struct counter *counter = &plan->counters[i];
        struct entry *entry = &entries[i], *leader = &entries[counter->leader];

        if (counter->source == SOURCE_TOOL && !entry->event && entry->readers.count == 0)
            continue;
        entry->number = ++numbers;
        entry->group = entry == leader ? ++groups : leader->group;
        if (entry != leader)
            entry->grouped = leader->grouped = true;
        if (!entry->event)
            entry->event = counter->name;
    }
    return true;
}

static struct buffer *fresh_scratch(struct explanation *explanation)
{
    buffer_truncate(&explanation->scratch, 0);
    return &explanation->scratch;
}

static const char *online_cpus(struct explanation *explanation, const struct counter *counter)
{
    struct cpu_set cpus = counter->cpus;

    cpu_set_intersect(&cpus, &explanation->machine->online);
    cpu_set_format(&cpus, fresh_scratch(explanation));
    return buffer_text(&explanation->scratch);
}

static void add_item(struct buffer *list, bool applies, const char *text)
{
    if (applies)
        buffer_printf(list, "%s%s", list->length ? ", " : "", text);
}

static const char *reasons(struct explanation *explanation, struct reader reader)
{
    const struct match_binding *binding = &reader.metric->bindings[reader.input];
    struct buffer *list = fresh_scratch(explanation);

    if (binding->counter_count == 0)
        return "cannot be counted, so the threshold gives no verdict";
    add_item(list, true,
             binding->reasons & MATCH_SAME_NAME ? "same key and name"
                                                : "same key under another name");
    add_item(list, binding->reasons & MATCH_LEGACY, "the PMU's encoding of a generic event");
    add_item(list, binding->reasons & MATCH_SAME_GROUP, "in the metric's group");
    add_item(list, binding->reasons & MATCH_SHARED, "shared with another spelling");
    add_item(list, reader.metric->metric->inputs[reader.input].threshold_only, "for the threshold");
    return buffer_text(list);
}

static void write_json_counter(struct explanation *explanation, uint32_t index)
{
    const struct counter *counter = &explanation->plan->counters[index];
    const struct counter_key *key = &counter->key;
    const struct entry *entry = &explanation->entries[index];
    const double share = explanation->plan->expected_running[index];
    struct json_writer json = {.out = explanation->out, .spaced = true};

    json_open_object(&json, NULL);
    json_put_string(&json, "event", entry->event);
    json_put_string(&json, "pmu", key->pmu);
    json_put_unsigned(&json, "type", key->type);
    json_put_stringf(&json, "config", "0x%" PRIx64, key->config[0]);
    json_put_stringf(&json, "config1", "0x%" PRIx64, key->config[1]);
    json_put_stringf(&json, "config2", "0x%" PRIx64, key->config[2]);
    json_put_string(&json, "cpus", online_cpus(explanation, counter));
    json_put_unsigned(&json, "group", entry->group);
    json_put_string(&json, "source", source_names[counter->source]);
    json_put_stringf(&json, "config3", "0x%" PRIx64, key->config[3]);
    json_open_array(&json, "exclude");
    for (uint32_t bit = 0; bit < LENGTH_OF(exclude_names); bit++) {
        if (key->exclude & 1U << bit)
            json_put_string(&json, NULL, exclude_names[bit]);
    }
    json_close(&json);
    json_put_double(&json, "expected-running", "%.2f", 100 * share);
    json_open_array(&json, "metrics");
    ARRAY_FOR_EACH(reader, &entry->readers) {
        json_open_object(&json, NULL);
        json_put_string(&json, "metric", reader->metric->name);
        json_put_string(&json, "input", reader->metric->metric->inputs[reader->input].event);
        json_put_string(&json, "why", reasons(explanation, *reader));
        if (reader->metric->metric->fit != FIT_UNTRIED)
            json_put_string(&json, "per-cgroup", cgroup_fit_name(reader->metric->metric->fit));
        json_close(&json);
    }
    json_close(&json);
    json_close(&json);
}

static const char *encoding(struct explanation *explanation, const struct counter_key *key)
{
    struct buffer *text = fresh_scratch(explanation);

    if (key->type == COUNTER_TYPE_TOOL)
        return "-";
    buffer_printf(text, "%" PRIu32 ":0x%" PRIx64, key->type, key->config[0]);
    for (uint32_t word = 1; word < LENGTH_OF(key->config); word++) {
        if (key->config[word])
            buffer_printf(text, ",config%" PRIu32 "=0x%" PRIx64, word, key->config[word]);
    }
    return buffer_text(text);
}

static const char *remarks(struct explanation *explanation, uint32_t index)
{
    static const char *const precise_names[] = {"", "precise 1", "precise 2",
                                                "precise 3", [PRECISE_HIGHEST] = "most precise"};
    const struct counter *counter = &explanation->plan->counters[index];
    const struct counter_key *key = &counter->key;
    struct buffer *list = fresh_scratch(explanation);
    const char *separator = "excludes ";

    for (uint32_t bit = 0; bit < LENGTH_OF(exclude_names); bit++) {
        if (key->exclude & 1U << bit) {
            buffer_printf(list, "%s%s", separator, exclude_names[bit]);
            separator = "+";
        }
    }
    add_item(list, key->pmu[0] == '\0', "no PMU here counts it");
    add_item(list, counter->leader == index && explanation->entries[index].grouped,
             counter->weak ? "leads a weak group" : "leads a group");
    add_item(list, counter->pinned, "pinned");
    add_item(list, counter->exclusive, "exclusive");
    add_item(list, counter->precise > 0, precise_names[counter->precise]);
    add_item(list, counter_is_uncore(counter), "host only");
    add_item(list, counter->traits.kind == KIND_GAUGE, "a gauge");
    return buffer_text(list);
}

static void add_counter_line(struct explanation *explanation, uint32_t index, struct columns *lines)
{
    const struct counter *counter = &explanation->plan->counters[index];
    const struct entry *entry = &explanation->entries[index];
    const double share = explanation->plan->expected_running[index];

    columns_add(lines, "%" PRIu32, entry->number);
    columns_add(lines, "%s", entry->event);
    columns_add(lines, "%s", counter->key.pmu[0] ? counter->key.pmu : "-");
    columns_add(lines, "%s", encoding(explanation, &counter->key));
    columns_add(lines, "%s", online_cpus(explanation, counter));
    columns_add(lines, "%" PRIu32, entry->group);
    columns_add(lines, "%s", source_names[counter->source]);
    if (isnan(share) || !counter->key.pmu[0])
        columns_add(lines, "?");
    else
        columns_add(lines, "%.0f%%", 100 * share);
    columns_add(lines, "%s", remarks(explanation, index));
}

static void write_multiplexing(const struct plan *plan, struct buffer *out)
{
    uint32_t sharing = 0, starved = 0;

    for (uint32_t i = 0; i < plan->counter_count; i++) {
        starved += plan->expected_running[i] == 0;
        sharing += plan->expected_running[i] > 0 && plan->expected_running[i] < 1;
    }
    if (plan->findings[0]) {
        buffer_add_char(out, '\n');
        buffer_add_text(out, plan->findings);
    }
    if (sharing > 0)
        buffer_printf(out,
                      "\nMultiplexing: %" PRIu32 " counters take turns on their PMU, so their "
                      "counts will be scaled.\n",
                      sharing);
    if (starved > 0)
        buffer_printf(out,
                      "\nNo room: %" PRIu32 " of the counters cannot run as planned; use "
                      "smaller groups, fewer pinned events, or :W.\n",
                      starved);
}

static void write_counters(struct explanation *explanation)
{
    static const char *const targets[] = {[TARGET_CPUS] = "on whole CPUs",
                                          [TARGET_CGROUPS] = "on whole CPUs, split by cgroup",
                                          [TARGET_TASKS] = "that follow the tasks"};
    static const char *const headings[] = {"#",      "EVENT", "PMU", "TYPE:CONFIG", "CPUS", "GROUP",
                                           "SOURCE", "RUNS",  ""};
    const struct plan *plan = explanation->plan;
    struct columns lines = {.count = LENGTH_OF(headings)};

    buffer_printf(explanation->out, "Counters %s:\n", targets[plan->target]);
    columns_add_line(&lines, headings);
    for (uint32_t i = 0; i < plan->counter_count; i++) {
        if (explanation->entries[i].number)
            add_counter_line(explanation, i, &lines);
    }
    columns_end(&lines, "  ", explanation->out);
    write_multiplexing(plan, explanation->out);
}

static void add_binding_line(struct explanation *explanation, struct reader reader,
                             struct columns *lines)
{
    const struct match_binding *binding = &reader.metric->bindings[reader.input];
    struct buffer *numbers = fresh_scratch(explanation);

    for (uint32_t i = 0; i < binding->counter_count; i++)
        buffer_printf(numbers, "%s#%" PRIu32, i ? "+" : "",
                      explanation->entries[binding->counters[i]].number);
    columns_add(lines, "%s", reader.metric->metric->inputs[reader.input].event);
    columns_add(lines, "%s", numbers->length ? buffer_text(numbers) : "-");
    columns_add(lines, "%s", reasons(explanation, reader));
}

static void write_metric(struct explanation *explanation, const struct plan_metric *metric)
{
    const enum cgroup_fit fit = metric->metric->fit;
    struct columns lines = {.count = 3};
    struct buffer *out = explanation->out;

    buffer_add_char(out, '\n');
    buffer_add_escaped(out, metric->name, ESCAPE_FOR_TERMINAL);
    buffer_add_text(out, " = ");
    buffer_add_escaped(out, metric->metric->definition->formula, ESCAPE_FOR_TERMINAL);
    buffer_add_char(out, '\n');
    for (uint32_t i = 0; i < metric->metric->input_count; i++)
        add_binding_line(explanation, (struct reader){metric, i}, &lines);
    columns_end(&lines, "  ", out);
    if (metric->host_level)
        buffer_add_text(out, "  It reads uncore counters, so it is the host's and no cgroup's.\n");
    else if (cgroup_fit_refusal(fit))
        buffer_printf(out, "  Per cgroup: refused, as %s.\n", cgroup_fit_refusal(fit));
    else if (cgroup_fit_meaning(fit))
        buffer_printf(out, "  Per cgroup: %s.\n", cgroup_fit_meaning(fit));
}

static void write_omissions(const struct plan *plan, struct buffer *out)
{
    struct columns lines = {.count = 2};

    if (plan->lack_count > 0)
        buffer_add_text(out, "\nLeft out:\n");
    for (uint32_t i = 0; i < plan->lack_count; i++)
        columns_add_line(&lines, (const char *[]){plan->lacks[i].metric, plan->lacks[i].reason});
    columns_end(&lines, "  ", out);
}

static void write_text(struct explanation *explanation)
{
    const struct plan *plan = explanation->plan;

    write_counters(explanation);
    for (uint32_t i = 0; i < plan->metric_count; i++) {
        if (plan->metrics[i].origin != ORIGIN_IMPLIED)
            write_metric(explanation, &plan->metrics[i]);
    }
    write_omissions(plan, explanation->out);
}

static void write_json(struct explanation *explanation)
{
    for (uint32_t i = 0; i < explanation->plan->counter_count; i++) {
        if (explanation->entries[i].number)
            write_json_counter(explanation, i);
    }
}

static void explanation_write(const struct plan *plan, const struct machine *machine, bool json,
                              struct buffer *out)
{
    struct entry *entries = calloc(plan->counter_count, sizeof(*entries));
    struct explanation explanation = {plan, machine, entries, {0}, out};

    if (!entries || !index_counters(plan, entries))
        out->failed = true;
    else if (json)
        write_json(&explanation);
    else
        write_text(&explanation);
    out->failed |= explanation.scratch.failed;
    for (uint32_t i = 0; entries && i < plan->counter_count; i++)
        array_free(&entries[i].readers);
    free(entries);
    buffer_free(&explanation.scratch);
}

static int run_explain(struct invocation *invocation, struct error *err)
{
    struct session_options options = invocation->settings.session;
    struct session session = {0};
    struct buffer text = {0};

    options.runs_command = invocation->operand_count > 0;

    int result = session_prepare(&session, &options, err);

    if (result == 0) {
        explanation_write(session.plan, session.machine, invocation->settings.output.json, &text);
        result = console_print(&text, err);
    }
    buffer_free(&text);
    session_end(&session);
    return result;
}

const struct command explain_command = {
    .name = "explain",
    .summary = "show what stat would open, without counting",
    .usage = "[-- COMMAND]",
    .description =
        "Takes the options of stat, except those for output and -r, and prints the plan: each "
        "counter's encoding, CPUs, group and source, how much of the time it can expect to run, "
        "and which counter each event of each metric reads, and why.\n\n"
        "No command is run, and it needs no privileges. Where it may, it tries hardware groups "
        "for an instant, to see how many counters are free. With --sysfs and --cpuid it plans "
        "for another machine.",
    .examples =
        (const struct example[]){
            {"See what stat counts by default", "cgtally explain"},
            {"See how two metrics share counters", "cgtally explain -M ipc,branch_miss"},
            {"Get the encodings for a script", "cgtally explain -j -e cycles:u,page-faults"},
            {NULL, NULL},
        },
    .groups = (const struct option_group *const[]){&event_options,
                                                   &metric_options,
                                                   &grouping_options,
                                                   &cpu_options,
                                                   &task_options,
                                                   &cgroup_options,
                                                   &by_options,
                                                   &per_task_options,
                                                   &idle_options,
                                                   &per_cpu_options,
                                                   &topology_options,
                                                   &merge_options,
                                                   &interval_options,
                                                   &timing_options,
                                                   &json_options,
                                                   &source_options,
                                                   &machine_options,
                                                   &mount_options,
                                                   &perf_counting_options,
                                                   NULL},
    .operands = OPERANDS_COMMAND,
    .operand_completes = COMPLETE_COMMAND,
    .run = run_explain,
};
