/* cgtally ledger: sums of the ledgers that `serve` wrote. */
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/run/run.h"
#include "usage/usage.h"

struct ledger_settings {
    struct time_spec from, to;
    struct text_list events;
    const char *by;
    bool gaps;
};

struct gap_printer {
    const struct console *console;
    const struct writer_options *options;
};

static int print_gap(void *context, const struct usage_gap *gap, struct error *err)
{
    const struct gap_printer *printer = context;
    struct buffer line = {0};

    usage_add_gap_line(&line, gap, printer->options);

    const int result = console_write(printer->console, &line, err);

    buffer_free(&line);
    return result;
}

static int check_time(const struct time_spec *spec, const char *option, struct error *err)
{
    if (spec->kind != TIME_SINCE_START || spec->ns == 0)
        return 0;
    error_set(err, ERROR_INPUT, 0, "%s: ledgers have no start to count a time from", option);
    error_hint(err, "write -1h for an hour ago, or a date such as 2026-11-01");
    return -EINVAL;
}

static int read_settings(const struct invocation *invocation, struct selection **selection,
                         struct usage_options *options, struct error *err)
{
    const struct ledger_settings *own = invocation->own;
    struct selection_options wanted = session_selection_options(&invocation->settings.session);

    *options = (struct usage_options){
        .by_host = own->by && strcasecmp(own->by, "host") == 0,
        .now_ns = clock_read_ns(CLOCK_REALTIME),
        .events = own->events.items,
        .event_list_count = own->events.count,
        .log = &invocation->log,
    };
    if (invocation->operand_count == 0)
        return error_input(err, "name one or more ledgers, or - for standard input");
    wanted.by = options->by_host ? NULL : own->by;
    wanted.has_no_tree = true;

    int result = check_time(&own->from, "--from", err);

    if (result == 0)
        result = check_time(&own->to, "--to", err);
    if (result == 0)
        result = time_range_resolve(&own->from, &own->to, 0, options->now_ns, &options->from_ns,
                                    &options->to_ns, err);
    for (size_t i = 0; result == 0 && i < invocation->operand_count; i++)
        result =
            console_protect(&invocation->settings.output, invocation->operands[i], "ledger", err);
    if (result == 0)
        result = selection_new(selection, &wanted, err);
    options->selection = *selection;
    return result;
}

static int run_ledger(struct invocation *invocation, struct error *err)
{
    const struct ledger_settings *own = invocation->own;
    struct selection *selection = NULL;
    struct usage *usage = NULL;
    struct usage_options options;
    struct console console = {.fd = -1};
    int result = read_settings(invocation, &selection, &options, err);

    if (result == 0)
        result = console_open(&console, &invocation->settings.output, STDOUT_FILENO, err);

    const struct writer_options output = console_writer_options(&console, invocation);
    struct gap_printer printer = {&console, &output};

    options.on_gap = own->gaps ? print_gap : NULL;
    options.context = &printer;
    if (result == 0)
        result = usage_new(&usage, &options, err);
    if (result == 0)
        result = usage_read_files(usage, (const char *const *)invocation->operands,
                                  invocation->operand_count, err);
    if (result == 0)
        result = usage_finish(usage, err);
    if (result == 0 && own->gaps)
        usage_log_doubts(usage);
    else if (result == 0)
        result = usage_write(usage, &output, err);
    result = console_close(&console, result, err);
    if (result == 0 && usage_damage(usage) > 0)
        result = EXIT_SYSTEM_FAILURE;
    usage_free(usage);
    if (selection)
        selection_free(selection);
    return result;
}

#define OWN(field) offsetof(struct ledger_settings, field)

/* clang-format off */
static const struct option_spec ledger_options[] = {
    {"event", 'e', "NAMES", "only these events, as the ledger names them; the first sorts the rows",
     OPTION_LIST, .offset = OWN(events)},
    {"from", 0, "TIME", "count from this date, time of day, or time ago such as -1h",
     OPTION_CUSTOM, OWN(from), .parse = time_spec_parse},
    {"to", 0, "TIME", "count up to this time",
     OPTION_CUSTOM, OWN(to), .parse = time_spec_parse},
    {"by", 0, "LABEL", "sum by host, pod, namespace, image, unit, job, machine or label:KEY",
     OPTION_TEXT, OWN(by),
     .choices = (const char *const[]){"host", "pod", "namespace", "image", "unit", "job", "machine",
                                      NULL}},
    {"gaps", 0, NULL, "list the gaps and losses instead of the sums",
     OPTION_FLAG, .offset = OWN(gaps)},
    {0},
};
/* clang-format on */

const struct command ledger_command = {
    .name = "ledger",
    .summary = "add up the ledgers of one host or many, for an hour or a month",
    .usage = "FILE...",
    .description =
        "Sums what `serve --ledger` wrote, by cgroup or by group. The files may be of many hosts, "
        "rotated, gzipped and in any order. Nothing is counted twice, and idle time is left out. A "
        "count that spans an edge of the time is divided in proportion, and marked.\n\n"
        "Gaps and losses are reported with the sums. A damaged line is named and the rest are "
        "read; the exit status is then 1.",
    .examples =
        (const struct example[]){
            {"CPU seconds and instructions by image, for the last hour",
             "cgtally ledger --by image --from -1h /var/log/cgtally/ledger.jsonl*"},
            {"A month's bill for each team, over many hosts, as JSON",
             "cgtally ledger -j --by label:team --from 2026-11-01 --to 2026-12-01 */ledger.jsonl*"},
            {"What is missing", "cgtally ledger --gaps */ledger.jsonl*"},
            {0},
        },
    .groups = (const struct option_group *const[]){&cgroup_options, &json_options, &csv_options,
                                                   &destination_options, NULL},
    .options = ledger_options,
    .own_size = sizeof(struct ledger_settings),
    .operands = OPERANDS_WORDS,
    .operand_completes = COMPLETE_FILE,
    .run = run_ledger,
};
