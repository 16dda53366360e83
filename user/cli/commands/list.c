/* cgtally list: what can be counted on this machine. */
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/listing.h"
#include "output/text.h"
#include "tables/tables.h"

struct list_options {
    bool names, details;
    struct text_list metric_files;
};

/* In the order of `subjects`. */
enum subject {
    SUBJECT_EVENTS,
    SUBJECT_TRACEPOINTS,
    SUBJECT_METRICS,
    SUBJECT_GROUPS,
    SUBJECT_PMUS,
    SUBJECT_EVERYTHING,
};

static const char *const subjects[] = {"events", "tracepoints", "metrics", "groups", "pmus", NULL};

struct list_run {
    struct invocation *invocation;
    enum subject subject;
    struct session session;
    struct listing listing;
    struct error *err;
};

/* perf's words are in the singular, and it calls groups metricgroup. */
static enum subject subject_of(const char *word)
{
    static const char *const perf_words[] = {[SUBJECT_TRACEPOINTS] = "tracepoint",
                                             [SUBJECT_METRICS] = "metric",
                                             [SUBJECT_GROUPS] = "metricgroup",
                                             [SUBJECT_PMUS] = "pmu"};

    for (enum subject subject = 0; word && subject < SUBJECT_EVERYTHING; subject++) {
        if (strcmp(word, subjects[subject]) == 0 ||
            (perf_words[subject] && strcmp(word, perf_words[subject]) == 0))
            return subject;
    }
    return SUBJECT_EVERYTHING;
}

static bool wants(const struct list_run *run, enum subject subject)
{
    return run->subject == subject || run->subject == SUBJECT_EVERYTHING;
}

/* There are thousands, so a page that someone reads has them only on request or by a pattern. */
static bool wants_tracepoints(const struct list_run *run)
{
    return run->subject == SUBJECT_TRACEPOINTS ||
           (wants(run, SUBJECT_EVENTS) &&
            (run->listing.patterns[0] || run->listing.form != LISTING_TEXT));
}

static int list_events(struct list_run *run)
{
    const struct event_context context = {.machine = run->session.machine,
                                          .tables = run->session.tables};
    struct inventory inventory = {0};
    int result =
        wants(run, SUBJECT_EVENTS) ? inventory_add_events(&inventory, &context, run->err) : 0;

    if (result == 0 && wants_tracepoints(run)) {
        result = inventory_add_tracepoints(&inventory, context.machine, run->err);
        if (result < 0 && result != -ENOMEM && run->subject != SUBJECT_TRACEPOINTS) {
            log_error(&run->invocation->log, LOG_LEVEL_DEBUG, run->err);
            result = 0;
        }
    }
    ARRAY_FOR_EACH(event, &inventory.events)
        listing_add_event(&run->listing, event);
    inventory_free(&inventory);
    return result;
}

static int list_metrics(struct list_run *run)
{
    const struct metric_definition *const *metrics = NULL;
    const struct metric_group_description *groups = NULL;
    size_t metric_count = 0, group_count = 0;
    int result = 0;

    if (wants(run, SUBJECT_METRICS) || wants(run, SUBJECT_GROUPS))
        result = catalog_definitions(run->session.catalog, &metrics, &metric_count, run->err);
    if (result == 0 && wants(run, SUBJECT_GROUPS))
        result = catalog_groups(run->session.catalog, &groups, &group_count, run->err);
    for (size_t i = 0; result == 0 && wants(run, SUBJECT_METRICS) && i < metric_count; i++) {
        enum cgroup_fit fit = FIT_UNTRIED;

        if (run->listing.form != LISTING_NAMES)
            result = catalog_fit(run->session.catalog, metrics[i], &fit, run->err);
        listing_add_metric(&run->listing, metrics[i], fit);
    }
    for (size_t i = 0; result == 0 && i < group_count; i++)
        listing_add_group(&run->listing, &groups[i], metrics, metric_count);
    return result;
}

static void note_what_is_missing(struct list_run *run)
{
    const struct log *log = &run->invocation->log;
    const bool has_counters = machine_core_pmu_count(run->session.machine) > 0;
    const char *pattern = run->listing.patterns[0];
    struct error note;

    if (run->listing.form != LISTING_TEXT || (pattern && run->listing.entry_count > 0))
        return;
    if (pattern)
        log_printf(log, LOG_LEVEL_NOTE, "nothing matches '%s'", pattern);
    else if (wants(run, SUBJECT_EVENTS))
        log_printf(log, LOG_LEVEL_NOTE, "'cgtally list tracepoints' shows the tracepoints");
    if (run->subject == SUBJECT_TRACEPOINTS || run->subject == SUBJECT_PMUS)
        return;
    if (!has_counters) {
        log_printf(log, LOG_LEVEL_NOTE,
                   "this machine has no hardware counters, so it cannot "
                   "count cycles, instructions or cache events");
        return;
    }
    error_set(&note, ERROR_INPUT, 0, "the CPU vendor's events and metrics are not listed");
    tables_hint(run->session.tables, &note);
    if (strchr(note.text, '\n'))
        log_error(log, LOG_LEVEL_NOTE, &note);
}

static int fill_listing(struct list_run *run)
{
    locale_t previous;
    int result = text_locale_enter(&previous, run->err);

    if (result < 0)
        return result;
    result = list_events(run);
    if (result == 0)
        result = list_metrics(run);
    if (result == 0 && wants(run, SUBJECT_PMUS))
        result = listing_add_pmus(&run->listing, run->session.machine, run->err);
    text_locale_leave(previous);
    return result;
}

static int run_list(struct invocation *invocation, struct error *err)
{
    const struct list_options *options = invocation->own;
    struct settings *settings = &invocation->settings;
    struct list_run run = {
        .invocation = invocation, .subject = subject_of(invocation->operands[0]), .err = err};
    struct console console;
    int result = console_open(&console, &settings->output, STDOUT_FILENO, err);

    if (result < 0)
        return result;
    run.listing = (struct listing){
        .form = settings->output.json ? LISTING_JSON
                : options->names      ? LISTING_NAMES
                                      : LISTING_TEXT,
        .details = options->details,
        .columns = console.columns,
        .patterns = invocation->operands + (run.subject != SUBJECT_EVERYTHING),
    };
    settings->session.metric_files = options->metric_files;
    result = session_start(&run.session, &settings->session, err);
    if (result == 0)
        result = fill_listing(&run);
    if (result == 0)
        result = console_write(&console, &run.listing.out, err);
    if (result == 0)
        note_what_is_missing(&run);
    buffer_free(&run.listing.out);
    session_end(&run.session);
    return console_close(&console, result, err);
}

static const struct option_spec list_option_specs[] = {
    {.name = "metrics-file",
     .argument = "FILE",
     .help = "also list the metrics of this file",
     .kind = OPTION_LIST,
     .offset = offsetof(struct list_options, metric_files),
     .completes = COMPLETE_FILE},
    {.name = "details",
     .help = "add encodings, formulas, long descriptions and deprecated events",
     .kind = OPTION_FLAG,
     .offset = offsetof(struct list_options, details)},
    {.name = "names",
     .help = "print only the names, one a line",
     .kind = OPTION_FLAG,
     .offset = offsetof(struct list_options, names),
     .conflicts = "json-output"},
    {0},
};

const struct command list_command = {
    .name = "list",
    .summary = "show the events, metrics and PMUs of this machine",
    .usage = "[events|tracepoints|metrics|groups|pmus] [PATTERN...]",
    .description =
        "Shows the names that -e and -M take here: events, metrics and metric groups, and the PMUs "
        "with their terms. Nothing is opened, so a CPU may still refuse a generic hardware or "
        "cache event.\n\n"
        "A pattern is any part of a name, or a shell pattern for the whole of it, in any letter "
        "case. It also finds events by their kind, PMU or topic, and metrics by their group.",
    .examples =
        (const struct example[]){
            {"Everything but the tracepoints", "cgtally list"},
            {"Events about caches", "cgtally list events cache"},
            {"The scheduler's tracepoints", "cgtally list tracepoints 'sched:*'"},
            {"How a metric is worked out", "cgtally list metrics --details ipc"},
            {"The PMUs, for a program", "cgtally list pmus -j"},
            {0},
        },
    .groups = (const struct option_group *const[]){&json_options, &machine_options, NULL},
    .options = list_option_specs,
    .own_size = sizeof(struct list_options),
    .operands = OPERANDS_WORDS,
    .operand_choices = subjects,
    .run = run_list,
};
