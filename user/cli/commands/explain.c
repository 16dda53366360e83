#include "cli/command.h"
#include "cli/console.h"
#include "cli/explanation.h"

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
    .summary = "show what stat would open, without opening it",
    .usage = "[-- COMMAND]",
    .description =
        "Takes the options of stat, except those for output and -r, and prints the plan: each "
        "counter's encoding, CPUs, group and source, how much of the time it can expect to run, "
        "and which counter each event of each metric reads, and why.\n\n"
        "Nothing is opened and no command is run, so it needs no privileges. With --sysfs and "
        "--cpuid it plans for another machine.",
    .examples =
        (const struct example[]){
            {"See what stat counts by default", "cgtally explain"},
            {"See how two metrics share counters", "cgtally explain -M ipc,branch_miss"},
            {"Get the encodings for a script", "cgtally explain -j -e cycles:u,page-faults"},
            {NULL, NULL},
        },
    .groups =
        (const struct option_group *const[]){
            &event_options, &metric_options, &grouping_options, &cpu_options, &task_options,
            &cgroup_options, &by_options, &idle_options, &per_cpu_options, &topology_options,
            &merge_options, &interval_options, &timing_options, &json_options, &source_options,
            &machine_options, &mount_options, NULL},
    .operands = OPERANDS_COMMAND,
    .operand_completes = COMPLETE_COMMAND,
    .run = run_explain,
};
