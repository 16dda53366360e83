/* `blame` is `stat`, or with -i `report`, with one event and a writer of its own. */
#include <stddef.h>

#include "cli/commands/report.h"

struct blame_options {
    struct report_options report; /* first, since `report` takes these as its own */
    uint32_t limit;
    bool header;
};

static int run_blame(struct invocation *invocation, struct error *err)
{
    const struct blame_options *own = invocation->own;
    const struct report_options *options = &own->report;
    struct session_options *session = &invocation->settings.session;
    const char *events[] = {"wait_time"};

    session->blames = invocation->settings.output.blames = true;
    session->prefers_cgroups = true;
    invocation->settings.output.limit = own->limit;
    invocation->settings.output.header = own->header;
    if (session_task_split(session) != TASK_SPLIT_NONE) {
        error_set(err, ERROR_INPUT, 0, "blame goes by cgroup, not by command name");
        error_hint(err, "'cgtally stat -G CULPRIT --by comm' shows what a culprit runs");
        return -EINVAL;
    }
    if (invocation->settings.output.metric_only)
        return error_input(err, "blame has no metrics for --metric-only to show");
    if (options->path && invocation->operand_count > 0)
        return error_input(err, "-i reads what was counted earlier, so no command can be run");

    /* What a recording lacks is for the writer to say: the planner's advice is about -e. */
    if (!options->path)
        session->events = (struct text_list){events, LENGTH_OF(events)};

    const int result =
        options->path ? report_command.run(invocation, err) : stat_count_once(invocation, err);

    session->events = (struct text_list){0};
    return result;
}

#define OWN(field) offsetof(struct blame_options, field)

const struct command blame_command = {
    .name = "blame",
    .summary = "show who waits for a CPU, and who made it wait",
    .usage = "[[--] COMMAND [ARGUMENT...]]",
    .description =
        "Shows how long each cgroup's tasks were ready to run and had no CPU, and divides that "
        "time among those who held the CPU meanwhile. A culprit is another cgroup, (self), "
        "(throttled) by a CPU limit, (idle) for a CPU that was waking, (other) for cgroups that "
        "are not selected, or (unknown).\n\n"
        "The cgroup options choose and sum both the victims and the culprits. The table has the "
        "worst victims with their main causes. -j and -x have every pair, and a victim's lines add "
        "up to its wait_time.\n\n"
        "It counts for as long as stat would: with no options, one second. With -i it reads a "
        "recording, or the history of 'cgtally serve --state', as report does.",
    .examples =
        (const struct example[]){
            {"Who waits now, and for whom", "sudo cgtally blame"},
            {"Which pod starves which, every five seconds", "sudo cgtally blame --by pod -I 5s"},
            {"What happened at three in the night",
             "sudo cgtally blame -i /var/lib/cgtally --from 03:00 --to 03:10"},
            {"Every pair of containers, as JSON",
             "sudo cgtally blame --containers --timeout 5s -j"},
            {0},
        },
    .groups = (const struct option_group *const[]){&cpu_options, &cgroup_options, &by_options,
                                                   &idle_options, &interval_options,
                                                   &timing_options, &json_options, &format_options,
                                                   &destination_options, &source_options,
                                                   &machine_options, &mount_options, NULL},
    .options =
        (const struct option_spec[]){
            {"input", 'i', "FILE", "read a recording, or a folder of history, instead of counting",
             OPTION_TEXT, OWN(report.path), .completes = COMPLETE_FILE,
             .conflicts = "cpu timeout delay control source bpf-counters hook budget"},
            {"intervals", 0, NULL, "with -i, give results for each interval as it was recorded",
             OPTION_FLAG, OWN(report.intervals), .conflicts = "interval-print", .needs = "input"},
            {"from", 0, "TIME", "with -i, leave out what came before TIME", OPTION_CUSTOM,
             OWN(report.from), .parse = time_spec_parse, .needs = "input"},
            {"to", 0, "TIME", "with -i, leave out what came after TIME", OPTION_CUSTOM,
             OWN(report.to), .parse = time_spec_parse, .needs = "input"},
            {"limit", 0, "N", "only the N worst victims; a table has 10 unless this is given",
             OPTION_NUMBER, OWN(limit), .min = 1},
            {"header", 0, NULL, "with -x, begin with a line that names the fields", OPTION_FLAG,
             OWN(header), .needs = "field-separator"},
            {0},
        },
    .own_size = sizeof(struct blame_options),
    .operands = OPERANDS_COMMAND,
    .operand_completes = COMPLETE_COMMAND,
    .run = run_blame,
};
