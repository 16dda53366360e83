#include <stddef.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/commands/report.h"
#include "cli/run/run.h"

enum {
    REPEAT_FOREVER = 0,
    REPEAT_LIMIT = 1000000,
};

struct stat_options {
    uint32_t repeat;
    const char *pre, *post;
    bool sync;
};

struct stat_job {
    struct invocation *invocation;
    uint32_t repeat;
    struct feed feed;
    struct printer printer;
    struct buffer subject;
    struct buffer run_table; /* of --table */
    uint64_t tabled_ns;
};

static bool averages_runs(const struct stat_job *job)
{
    return job->repeat > 1 && !job->invocation->settings.timing.interval_ns;
}

static int end_run(struct stat_job *job, struct error *err)
{
    const struct view_period *period = view_period(job->printer.view);
    const int result = view_end_run(job->printer.view, err);

    if (result == 0 && invocation_has(job->invocation, "table"))
        buffer_printf(&job->run_table, "%s%7u %12.6f\n",
                      period->runs == 1 ? "\n    RUN      SECONDS\n" : "", period->runs,
                      (double)(period->active_ns - job->tabled_ns) / NS_PER_SECOND);
    job->tabled_ns = period->active_ns;
    return result;
}

static int end_interval(void *context, bool last, struct error *err)
{
    struct stat_job *job = context;

    if (averages_runs(job))
        return end_run(job, err);
    return printer_print(&job->printer, last, err);
}

/* perf's ways to name a target keep perf's meaning, which is to count until told to stop. */
static bool takes_one_second(const struct invocation *invocation)
{
    const struct session_options *options = &invocation->settings.session;
    const struct timing_settings *timing = &invocation->settings.timing;

    return !options->runs_command && !options->all_cpus && !options->cpu_list &&
           options->pids.count == 0 && options->cgroups.count == 0 && !timing->interval_ns &&
           !timing->timeout_ns && !timing->control;
}

static int settle_settings(struct stat_job *job, struct error *err)
{
    struct invocation *invocation = job->invocation;
    struct settings *settings = &invocation->settings;
    const struct output_settings *output = &settings->output;
    const bool runs_command = invocation->operand_count > 0;
    const bool to_stderr =
        output->log_fd ? output->log_fd == STDERR_FILENO : runs_command && !output->path;

    settings->session.runs_command = runs_command;
    invocation->hide_notes = to_stderr && (output->json || output->separator);
    if (takes_one_second(invocation))
        settings->timing.timeout_ns = NS_PER_SECOND;
    if (job->repeat != 1 && !runs_command && !settings->timing.timeout_ns)
        return error_input(err, "-r needs a command or --timeout, so that a run has an end");
    return 0;
}

/* perf begins a file with these two lines, and scripts skip them by number. */
static int write_start_date(const struct console *console, struct error *err)
{
    const time_t now = time(NULL);
    struct buffer text = {0};
    char date[32];

    buffer_printf(&text, "# started on %s\n", ctime_r(&now, date) ? date : "\n");
    const int result = console_write(console, &text, err);

    buffer_free(&text);
    return result;
}

static int open_printer(struct stat_job *job, struct error *err)
{
    const struct settings *settings = &job->invocation->settings;

    run_subject(job->invocation, &job->feed.session, &job->subject);
    if (job->subject.failed)
        return error_no_memory(err);
    const struct printer_options options = {
        .default_fd = settings->session.runs_command ? STDERR_FILENO : STDOUT_FILENO,
        .intervals = settings->timing.interval_ns > 0,
        .subject = job->subject.bytes,
    };
    const int result =
        printer_open(&job->printer, job->invocation, &job->feed.session, &options, err);

    if (result == 0 && job->printer.console.owned && !settings->output.json &&
        !settings->output.header)
        return write_start_date(&job->printer.console, err);
    return result;
}

/* Returns the exit status of the shell command of --pre or --post, which may be NULL. */
static int run_aside(const struct stat_job *job, const char *option, const char *command,
                     struct error *err)
{
    const int status = command ? child_run_shell(command, job->invocation->inheritance, err) : 0;

    if (status > 0)
        log_printf(&job->invocation->log, LOG_LEVEL_WARNING,
                   "the command of %s ended with status %d, so no more is run", option, status);
    return status;
}

/* Returns a failure, the status of a --pre or --post that failed, or 0. */
static int count_run(struct stat_job *job, struct run_outcome *outcome, struct error *err)
{
    const struct stat_options *options = job->invocation->own;
    const struct run_hooks hooks = {.interval = end_interval, .context = job};
    int result = run_aside(job, "--pre", options->pre, err);

    *outcome = (struct run_outcome){0};
    if (result == 0 && options->sync)
        sync();
    if (result == 0)
        result = run_feed(job->invocation, &job->feed, &hooks, outcome, err);
    return result == 0 && outcome->counted ? run_aside(job, "--post", options->post, err) : result;
}

/* Returns the status of the last run that failed, so that no failure hides in a mean. */
static int count_runs(struct stat_job *job, struct error *err)
{
    const struct output_settings *output = &job->invocation->settings.output;
    struct run_outcome outcome;
    uint32_t runs = 0;
    int status = 0, result;

    job->feed.sink = (struct feed_sink){printer_add, &job->printer};
    do {
        result = count_run(job, &outcome, err);
        if (result < 0)
            return result;
        runs += outcome.counted;
        status = result ? result : outcome.exit_status ? outcome.exit_status : status;
    } while (result == 0 && outcome.counted && !outcome.interrupted &&
             (job->repeat == REPEAT_FOREVER || runs < job->repeat));

    if (!averages_runs(job) || runs == 0)
        return status;
    if (outcome.interrupted)
        log_printf(&job->invocation->log, LOG_LEVEL_WARNING,
                   "run %u of %u was cut short, and is part of the means", runs, job->repeat);
    result = printer_print(&job->printer, true, err);
    if (result == 0 && !output->json && !output->separator)
        result = console_write(&job->printer.console, &job->run_table, err);
    return result < 0 ? result : status;
}

static int run_stat(struct invocation *invocation, struct error *err)
{
    const struct stat_options *options = invocation->own;
    struct stat_job job = {.invocation = invocation, .repeat = options->repeat};
    int result = settle_settings(&job, err);

    if (result == 0)
        result = feed_open(&job.feed, &invocation->settings.session, err);
    if (result == 0)
        result = open_printer(&job, err);
    if (result == 0)
        result = count_runs(&job, err);

    result = printer_close(&job.printer, result, err);
    buffer_free(&job.subject);
    buffer_free(&job.run_table);
    feed_close(&job.feed);
    return result;
}

int stat_count_once(struct invocation *invocation, struct error *err)
{
    struct stat_options once = {.repeat = 1};
    void *own = invocation->own;

    invocation->own = &once;

    const int result = run_stat(invocation, err);

    invocation->own = own;
    return result;
}

const struct command stat_command = {
    .name = "stat",
    .summary = "count, and print the counts and metrics",
    .usage = "[[--] COMMAND [ARGUMENT...]]",
    .description =
        "Counts events and prints them with the metrics that follow from them. With no arguments "
        "it counts for one second and shows every active cgroup as a tree. A cgroup's count "
        "includes its descendants, dead ones too.\n\n"
        "A command or -p alone counts just those tasks, and needs no root. -a or -C alone counts "
        "whole CPUs. With a cgroup option, the counts are split by cgroup.\n\n"
        "Counting lasts as long as the command. Without one, -a, -C, -p, -G, --for-each-cgroup, "
        "-I and --control count until Ctrl-C or --timeout, as they do in perf.\n\n"
        "Results go to standard output, or to standard error when a command is run.",
    .examples =
        (const struct example[]){
            {"Every active cgroup, for one second", "sudo cgtally stat"},
            {"Each container's CPU use and IPC, every two seconds",
             "sudo cgtally stat --containers -M cpus_used,ipc -I 2s"},
            {"Two events in every service, for five seconds, as JSON",
             "sudo cgtally stat -e cs,faults -G '[.]service$' --timeout 5s -j"},
            {"One command: the mean and deviation of five runs", "cgtally stat -r 5 -- ls /"},
            {"A formula of your own, on each CPU",
             "sudo cgtally stat -A --metric 'rate=cs / duration_time'"},
            {0},
        },
    .groups =
        (const struct option_group *const[]){
            &event_options,    &metric_options,        &grouping_options,    &cpu_options,
            &task_options,     &cgroup_options,        &by_options,          &per_task_options,
            &idle_options,     &per_cpu_options,       &topology_options,    &merge_options,
            &interval_options, &timing_options,        &json_options,        &format_options,
            &listing_options,  &destination_options,   &source_options,      &machine_options,
            &mount_options,    &perf_counting_options, &perf_output_options, NULL},
    .options =
        (const struct option_spec[]){
            {"repeat", 'r', "N",
             "run N times and show the means with their deviation; 0 prints run after run",
             OPTION_NUMBER, offsetof(struct stat_options, repeat), .max = REPEAT_LIMIT},
            {"table", 0, NULL, "with -r, end a table with each run's elapsed time",
             .kind = OPTION_NOTED, .needs = "repeat"},
            {"pre", 0, "COMMAND", "run this in a shell before each run, uncounted", OPTION_TEXT,
             .offset = offsetof(struct stat_options, pre), .when_empty = ""},
            {"post", 0, "COMMAND", "run this in a shell after each run, uncounted", OPTION_TEXT,
             .offset = offsetof(struct stat_options, post), .when_empty = ""},
            {"sync", 'S', NULL, "write dirty pages to disk before each run", OPTION_FLAG,
             .offset = offsetof(struct stat_options, sync)},
            {0},
        },
    .own_size = sizeof(struct stat_options),
    .own_defaults = &(const struct stat_options){.repeat = 1},
    .operands = OPERANDS_COMMAND,
    .operand_completes = COMPLETE_COMMAND,
    .run = run_stat,
};
