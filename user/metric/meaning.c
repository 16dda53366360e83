#include "metric/meaning.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "event/event.h"

enum {
    WORKLOADS = 6, /* min() and max() hide a part of a formula from any single one */
};

static const char *const task_pmus[] = {"cpu*", "armv*", "msr", "software", "tool", "pai_*", NULL};

/* Intel's events that count for the whole core without having the AnyThread bit. */
static const char *const core_events[] = {"uops_executed.core*", "uops_dispatched.core",
                                          "offcore_requests_buffer.sq_full", NULL};

/* As written, with the TSC summed over all CPUs, these are too low by the number of CPUs. */
static const char *const corrected_metrics[] = {"tma_info_system_cpus_utilized",
                                                "tma_info_system_cpu_utilization", NULL};

static bool is_any_of(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

static void copy_word(char word[TABLE_NAME_LIMIT + 1], const char *text)
{
    const size_t length = strcspn(text, "/,:");
    size_t i = 0;

    for (; i < length && i < TABLE_NAME_LIMIT; i++)
        word[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    word[i] = '\0';
}

static bool is_host_pmu(const char *pmu)
{
    return pmu && *pmu && !is_any_of(pmu, task_pmus);
}

static enum event_reach reach_of(const struct event_meaning *event, const char *text,
                                 const struct hash_map *table)
{
    const enum tool_event tool = tool_event_find(event->name);

    if (strcmp(event->name, "tsc") == 0)
        return REACH_TSC;
    if (tool == TOOL_DURATION_TIME)
        return REACH_WALL_CLOCK;
    if (tool && tool != TOOL_SLOTS && tool_event_is_constant(tool))
        return REACH_CONSTANT;
    if (is_host_pmu(event->pmu) || (event->entry && is_host_pmu(event->entry->pmu)))
        return REACH_HOST;
    if ((event->entry && strstr(event->entry->terms, ",any=")) || strstr(text, ",any=1") ||
        is_any_of(event->name, core_events))
        return REACH_CORE;
    /* Since Ice Lake, which has no AnyThread, the siblings share these between them. */
    if (fnmatch("core_power.lvl*", event->name, 0) == 0 &&
        hash_map_get_text(table, "cpu_clk_unhalted.thread_any"))
        return REACH_CORE;
    return REACH_THREAD;
}

struct event_meaning event_meaning_of(const char *text, const struct hash_map *table)
{
    const char *slash = strchr(text, '/');
    const char *modifiers = strrchr(text, slash ? '/' : ':');
    struct event_meaning event = {.is_latency = modifiers && strcmp(modifiers + 1, "R") == 0};

    copy_word(event.name, text);
    event.entry = hash_map_get_text(table, event.name);
    if (slash && !event.entry) {
        copy_word(event.pmu, text);
        copy_word(event.name, slash + 1);
        event.entry = hash_map_get_text(table, event.name);
    }
    for (const struct table_event *at = event.entry; at; at = at->same_name) {
        if (at->pmu && strcmp(at->pmu, event.pmu) == 0)
            event.entry = at;
    }
    event.reach = reach_of(&event, text, table);
    return event;
}

/* The workload is all that runs, so its cgroup has all the counts that the machine has. */
struct trial {
    const struct hash_map *table;
    uint64_t workload;
    double load;     /* the share of the machine's CPU time that it takes */
    bool alone;      /* on its cores: each sibling is idle */
    bool on_machine; /* the row is the machine's, with the idle CPUs */
};

#define TRIAL_SECONDS 3.0
#define TRIAL_CPUS    32.0
#define TRIAL_HZ      2e9

/* An event and its AnyThread twin have the same share. */
static double share_of_cycles(const struct trial *trial, const char *name, const char *text)
{
    const char *twin = strstr(name, "_any");
    const char *terms = strchr(text, ',');
    const size_t length = twin && !twin[4] ? (size_t)(twin - name) : strlen(name);
    uint64_t hash = trial->workload + 1;

    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)name[i]) * 0x100000001b3 + (hash >> 41);
    for (; terms && *terms; terms++)
        hash = (hash ^ (uint8_t)*terms) * 0x100000001b3 + (hash >> 41);
    hash ^= hash >> 29;
    return (double)(1024 + (hash & 1023)) / 2048 /
           (double)(1U << (hash >> 10) % (2 + 2 * trial->workload));
}

static double made_count(const struct trial *trial, const char *text)
{
    const struct event_meaning event = event_meaning_of(text, trial->table);
    const double cycles = trial->load * TRIAL_CPUS * TRIAL_SECONDS * TRIAL_HZ;
    const double crystal = cycles * share_of_cycles(trial, "cpu_clk_unhalted.ref_xclk", "");
    const double count = cycles * share_of_cycles(trial, event.name, text);

    if (event.reach == REACH_WALL_CLOCK || event.reach == REACH_CONSTANT)
        return TRIAL_SECONDS;
    if (strcmp(text, EVENT_CYCLES_ALONE) == 0)
        return trial->alone ? cycles * share_of_cycles(trial, event.name, "") : 0;
    if (event.is_latency)
        return 100 * count / cycles;
    if (event.reach == REACH_TSC)
        return trial->on_machine ? cycles / trial->load : cycles;
    if (strcmp(event.name, "cpu_clk_unhalted.one_thread_active") == 0)
        return trial->alone ? crystal : 0;
    if (strcmp(event.name, "cpu_clk_unhalted.ref_distributed") == 0)
        return trial->alone ? crystal : crystal / 2;
    if (event.reach != REACH_CORE)
        return count;
    /* An idle CPU counts what its sibling does. Busy siblings' cycles are the same cycles. */
    if (trial->alone)
        return trial->on_machine ? 2 * count : count;
    return strncmp(event.name, "cpu_clk_", 8) == 0 ? count : 2 * count;
}

static double value_in(const struct metric *metric, struct trial trial)
{
    const struct formula_extent extent = {.whole_machine = true,
                                          .cover = trial.on_machine ? COVER_CORES : COVER_TASKS};
    struct formula_input inputs[FORMULA_INPUT_LIMIT];

    for (uint32_t i = 0; i < metric->input_count && !metric->inputs[i].threshold_only; i++)
        inputs[i] = (struct formula_input){made_count(&trial, metric->inputs[i].event), 1,
                                           TRIAL_CPUS, TRIAL_HZ};
    return formula_evaluate(&metric->formula, inputs, &extent);
}

/* By its unit: "%", "%slots", "percent of cycles". */
static bool is_percentage(const struct metric_definition *definition)
{
    return definition->unit[0] == '%' || strncasecmp(definition->unit, "percent", 7) == 0;
}

static bool agree(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b || fabs(a - b) <= 1e-6 * fmax(fabs(a), fabs(b)) + 1e-12;
}

static bool reads(const struct metric *metric, enum event_reach reach, const struct hash_map *table)
{
    for (uint32_t i = 0; i < metric->input_count && !metric->inputs[i].threshold_only; i++) {
        if (event_meaning_of(metric->inputs[i].event, table).reach == reach)
            return true;
    }
    return false;
}

enum cgroup_fit metric_try_on_cgroup(const struct metric *metric, const struct metric *for_cores,
                                     const struct hash_map *table, bool smt_on)
{
    const struct metric_definition *definition = metric->definition;
    /* A percentage may follow the load only as a share of the time that passed. */
    bool follows = !is_percentage(definition) || reads(metric, REACH_WALL_CLOCK, table);
    bool stays = true, alike = true;

    if (reads(metric, REACH_HOST, table) || is_host_pmu(definition->pmu) || definition->compat)
        return FIT_HOST_ONLY;
    for (uint64_t workload = 0; workload < WORKLOADS; workload++) {
        const double machine = value_in(for_cores, (struct trial){table, workload, 1, false, true});
        const double whole = value_in(metric, (struct trial){table, workload, 1, false, false});
        const double tenth = value_in(metric, (struct trial){table, workload, 0.1, false, false});

        stays &= agree(tenth, machine);
        follows &= agree(tenth * 10, machine);
        alike &= agree(whole, machine);
        if (smt_on)
            alike &= agree(value_in(metric, (struct trial){table, workload, 0.5, true, false}),
                           value_in(for_cores, (struct trial){table, workload, 0.5, true, true}));
    }
    if (!alike)
        return FIT_NEEDS_CORES;
    return stays ? FIT_SHARE : follows ? FIT_RATE : FIT_NEEDS_MACHINE;
}

bool metric_keeps_vendors_value(const struct metric *metric, const struct metric *as_written,
                                const struct hash_map *table)
{
    bool alike = true;

    for (uint64_t workload = 0; workload < WORKLOADS; workload++) {
        const struct trial trial = {table, workload, workload % 2 ? 1 : 0.1, false, true};

        alike &= agree(value_in(metric, trial), value_in(as_written, trial));
    }
    return alike || is_any_of(metric->definition->name, corrected_metrics);
}

const char *cgroup_fit_name(enum cgroup_fit fit)
{
    static const char *const names[] = {
        [FIT_UNTRIED] = "untried",
        [FIT_SHARE] = "share",
        [FIT_RATE] = "rate",
        [FIT_HOST_ONLY] = "host-only",
        [FIT_NEEDS_CORES] = "needs-whole-cores",
        [FIT_NEEDS_MACHINE] = "depends-on-load",
    };

    return names[fit];
}

const char *cgroup_fit_meaning(enum cgroup_fit fit)
{
    if (fit == FIT_SHARE)
        return "valid, and the same at any load";
    return fit == FIT_RATE ? "valid, and follows the load" : NULL;
}

const char *cgroup_fit_refusal(enum cgroup_fit fit)
{
    switch (fit) {
    case FIT_HOST_ONLY:
        return "it reads uncore counters, which count for a whole socket";
    case FIT_NEEDS_CORES:
        return "it holds only when summed over both SMT siblings of a core";
    case FIT_NEEDS_MACHINE:
        return "its formula changes with the load, and is no rate";
    default:
        return NULL;
    }
}

bool metric_is_out_of_range(const struct metric_definition *definition, double value)
{
    const double slack = 0.05; /* what a table rounds away is not worth a mark */

    return is_percentage(definition) && (value < -slack || value > 100 + slack);
}
