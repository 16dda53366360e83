#include <stddef.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/date.h"
#include "cli/commands/report.h"
#include "cli/run/run.h"

struct report_job {
    struct invocation *invocation;
    const struct report_options *options;
    struct feed feed;
    struct printer printer;
    bool by_interval;
    struct range range;
    uint64_t end_ns, end_date_ns; /* of the last snapshot that was read */
    uint64_t print_at;            /* for -I; 0 before the range */
    uint32_t printed;
    bool unprinted, finished;
};

static void describe(const struct report_job *job)
{
    const struct log *log = &job->invocation->log;
    const struct recording_setup *setup = recording_setup(job->feed.recording);
    const struct machine *machine = job->feed.session.machine;
    const struct plan *plan = job->feed.session.plan;
    struct date_text date = {"an unknown date"};

    if (recording_snapshot(job->feed.recording)->end_wall_ns)
        date = date_text(job->range.first_ns, DATE_WITH_OFFSET);
    log_printf(log, LOG_LEVEL_DEBUG, "recorded at %s on %s (%s, %u CPUs), with %u counters",
               date.text, setup->host, machine->cpuid, cpu_set_count(&machine->online),
               setup->counter_count);
    for (uint32_t i = 0; i < plan->lack_count; i++)
        log_printf(log, LOG_LEVEL_DEBUG, "%s is left out: %s", plan->lacks[i].metric,
                   plan->lacks[i].reason);
}

static int open_job(struct report_job *job, struct error *err)
{
    struct settings *settings = &job->invocation->settings;

    settings->session.tables = job->options->tables;
    settings->session.input = job->options->path;

    job->range = (struct range){.from = job->options->from, .to = job->options->to};

    int result = range_open_feed(&job->range, &job->feed, &settings->session, err);

    if (result < 0)
        return result;

    const struct recording_setup *setup = recording_setup(job->feed.recording);
    const struct snapshot *first = recording_snapshot(job->feed.recording);
    const struct printer_options printer = {
        .default_fd = STDOUT_FILENO,
        .intervals = job->options->intervals || settings->timing.interval_ns > 0,
        .origin_ns = job->feed.is_folder ? 0 : first->start_ns,
        .dates = job->options->dates || job->feed.is_folder,
        .subject = setup->subject[0] ? setup->subject : NULL,
    };

    job->by_interval = printer.intervals;
    describe(job);
    if (printer.dates && !first->end_wall_ns)
        return error_input(err, "%s holds no dates", job->feed.name);
    result = console_protect(&settings->output, job->options->path, "recording", err);
    return result < 0
               ? result
               : printer_open(&job->printer, job->invocation, &job->feed.session, &printer, err);
}

static void tell_of_gap(const struct report_job *job, uint64_t from_ns, uint64_t to_ns)
{
    log_printf(&job->invocation->log, LOG_LEVEL_WARNING,
               "%s has no counts for %.3f s, from %s to %s", job->feed.name,
               (double)(to_ns - from_ns) / NS_PER_SECOND, date_text(from_ns, DATE_WITH_OFFSET).text,
               date_text(to_ns, DATE_WITH_OFFSET).text);
}

/* The range's edges fall within intervals, so only more than one is a gap there. */
static void tell_of_gap_at_edge(const struct report_job *job, uint64_t from_ns, uint64_t to_ns)
{
    if (job->feed.is_folder && to_ns > from_ns + recording_setup(job->feed.recording)->interval_ns)
        tell_of_gap(job, from_ns, to_ns);
}

static int add_snapshot(void *context, const struct snapshot *snapshot, struct error *err)
{
    struct report_job *job = context;
    const int in_range = job->finished ? 0 : feed_is_before(&job->feed, job->range.to_ns, err);
    const bool follows_gap = snapshot->new_tree && snapshot->start_ns > job->end_ns;

    if (in_range == 0 && !job->finished && follows_gap && job->end_date_ns)
        tell_of_gap_at_edge(job, job->end_date_ns,
                            MIN(job->range.to_ns, recording_start_date(snapshot)));
    job->finished = in_range == 0;
    if (in_range <= 0)
        return in_range;
    if (follows_gap && job->end_date_ns)
        tell_of_gap(job, job->end_date_ns, job->end_date_ns + snapshot->start_ns - job->end_ns);
    else if (follows_gap && job->range.from.given)
        tell_of_gap_at_edge(job, job->range.from_ns, recording_start_date(snapshot));
    job->end_ns = snapshot->end_ns;
    job->end_date_ns = snapshot->end_wall_ns;
    if (!job->print_at)
        job->print_at = snapshot->start_ns + job->invocation->settings.timing.interval_ns + 1;
    job->unprinted = true;
    return printer_add(&job->printer, snapshot, err);
}

/* -I joins recorded intervals, whose ends are never quite on time. */
static bool interval_is_due(struct report_job *job)
{
    const uint64_t period = job->invocation->settings.timing.interval_ns;
    const uint64_t recorded = recording_setup(job->feed.recording)->interval_ns;
    const uint64_t reach = job->end_ns + recorded / 2;

    if (period <= recorded)
        return true;
    if (reach < job->print_at)
        return false;
    job->print_at += ((reach - job->print_at) / period + 1) * period;
    return true;
}

static int end_interval(struct report_job *job, struct error *err)
{
    if (!job->by_interval || !job->unprinted || !interval_is_due(job))
        return 0;
    job->unprinted = false;
    job->finished = ++job->printed == job->invocation->settings.timing.interval_count;
    return printer_print(&job->printer, false, err);
}

static int print_rest(struct report_job *job, struct error *err)
{
    struct printer *printer = &job->printer;

    if (job->unprinted)
        return printer_print(printer, true, err);
    if (job->printed == 0)
        return range_refuse_empty(&job->range, &job->feed, err);
    return printer->totals ? writer_write_summary(printer->writer, printer->totals, err) : 0;
}

static int report(struct report_job *job, struct error *err)
{
    job->feed.sink = (struct feed_sink){add_snapshot, job};
    while (!job->finished) {
        int result = feed_next(&job->feed, err);
        struct error later;

        if (result == 0)
            break;
        /* What came before the damage is good. */
        if (result < 0 && result != -ENOMEM && print_rest(job, &later) < 0)
            log_error(&job->invocation->log, LOG_LEVEL_WARNING, &later);
        if (result > 0 && !job->finished)
            result = end_interval(job, err);
        if (result < 0)
            return result;
    }
    if (!job->finished && job->end_date_ns && job->range.to.given)
        tell_of_gap_at_edge(job, job->end_date_ns, job->range.to_ns);

    const int result = feed_check_paths(&job->feed, err);

    return result < 0 ? result : print_rest(job, err);
}

static int run_report(struct invocation *invocation, struct error *err)
{
    struct report_job job = {.invocation = invocation, .options = invocation->own};
    int result = open_job(&job, err);

    if (result == 0)
        result = report(&job, err);
    result = printer_close(&job.printer, result, err);
    feed_close(&job.feed);
    return result;
}

const struct command report_command = {
    .name = "report",
    .summary = "print the counts and metrics of a recording",
    .description =
        "Reads a file of 'cgtally record', the history of 'cgtally serve --state' or the perf.data "
        "of 'perf stat record', and prints its totals as stat would have. It needs no privileges, "
        "and nothing of the machine that made "
        "the file.\n\n"
        "Without -M it shows every metric that the recorded events satisfy; -v says what each of "
        "the others lacks. Without a cgroup option it shows the cgroups that record was asked for. "
        "-e picks among the recorded events, and -a sums the cgroups into the whole machine.\n\n"
        "A TIME is a time of day such as 03:00, a date such as '2026-03-01 14:30', the time since "
        "the start, such as 90s, or the time before the end, such as -10m. An interval is in the "
        "range if its middle is.",
    .examples =
        (const struct example[]){
            {"The totals of " RECORDING_DEFAULT_PATH, "cgtally report"},
            {"Each container's IPC, minute by minute, during one hour",
             "cgtally report -i night.rec --containers -M ipc -I 1m --from 2h --to 3h"},
            {"What happened last night, from serve's history",
             "cgtally report -i /var/lib/cgtally --from 03:00 --to 03:10 -I 1m"},
            {"A question that nobody had when it was recorded",
             "cgtally report --metric 'faults_per_switch=faults / cs'"},
            {"A file of perf's, each interval as JSON",
             "cgtally report -i perf.data --intervals -j"},
            {0},
        },
    .groups =
        (const struct option_group *const[]){
            &event_options, &metric_options, &cpu_options, &cgroup_options, &by_options,
            &per_task_options, &idle_options, &per_cpu_options, &topology_options, &merge_options,
            &interval_options, &json_options, &format_options, &listing_options,
            &destination_options, &perf_output_options, NULL},
    .options =
        (const struct option_spec[]){
            {"input", 'i', "FILE",
             "read FILE, or a folder of history, instead of " RECORDING_DEFAULT_PATH
             "; - is standard input",
             OPTION_TEXT, offsetof(struct report_options, path), .completes = COMPLETE_FILE},
            {"intervals", 0, NULL, "give results for each interval as it was recorded", OPTION_FLAG,
             offsetof(struct report_options, intervals), .conflicts = "interval-print"},
            {"dates", 0, NULL, "show clock times instead of seconds, as is done for a folder",
             OPTION_FLAG, .offset = offsetof(struct report_options, dates)},
            {"from", 0, "TIME", "leave out what came before TIME", OPTION_CUSTOM,
             offsetof(struct report_options, from), .parse = time_spec_parse},
            {"to", 0, "TIME", "leave out what came after TIME", OPTION_CUSTOM,
             offsetof(struct report_options, to), .parse = time_spec_parse},
            {"tables", 0, "DIR", "read vendor tables from this pmu-events/arch folder", OPTION_TEXT,
             offsetof(struct report_options, tables), .completes = COMPLETE_FOLDER},
            {0},
        },
    .own_size = sizeof(struct report_options),
    .own_defaults = &(const struct report_options){.path = RECORDING_DEFAULT_PATH},
    .run = run_report,
};
