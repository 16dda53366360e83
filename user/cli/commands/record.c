#include <fcntl.h>
#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/run/run.h"
#include "record/folder.h"

struct record_options {
    const char *path;
    bool overwrite, print;
    struct rotation rotation;
};

struct record_job {
    struct invocation *invocation;
    const struct record_options *options;
    bool prints, prints_intervals, to_stdout;
    struct feed feed;
    struct printer printer;
    struct recorder recorder;
    struct buffer subject;
    int folder_lock; /* under --rotate, as are these: */
    uint64_t file_start_ns, end_ns;
    uint64_t bytes_before; /* in the earlier files */
};

static int refuse_existing(const char *path, struct error *err)
{
    error_set(err, ERROR_INPUT, 0, "%s already exists", path);
    error_hint(err, "name another file with -o, or replace it with --overwrite");
    return -EEXIST;
}

static int settle_settings(struct record_job *job, struct error *err)
{
    struct invocation *invocation = job->invocation;
    struct settings *settings = &invocation->settings;
    const struct output_settings *output = &settings->output;
    const bool for_programs = output->json || output->separator;

    settings->session.runs_command = invocation->operand_count > 0;
    job->prints = job->options->print || for_programs || output->metric_only || output->summary;
    job->prints_intervals = settings->timing.interval_ns > 0;
    job->to_stdout = strcmp(job->options->path, "-") == 0;
    invocation->hide_notes = for_programs && settings->session.runs_command;
    if (!settings->timing.interval_ns)
        settings->timing.interval_ns = NS_PER_SECOND;
    if (job->options->rotation.every_ns)
        return job->to_stdout ? error_input(err, "--rotate needs a folder for -o") : 0;
    if (!job->to_stdout) {
        /* Only to say so early: O_EXCL decides. */
        const bool in_the_way = !job->options->overwrite && access(job->options->path, F_OK) == 0;

        return in_the_way ? refuse_existing(job->options->path, err) : 0;
    }
    if (isatty(STDOUT_FILENO))
        return error_input(err, "-o - writes binary data, and standard output is a terminal");
    if (settings->session.runs_command || job->prints)
        return error_input(err, "-o - cannot share standard output with a command or with --print");
    return 0;
}

static int open_printer(struct record_job *job, struct error *err)
{
    const struct printer_options options = {
        .default_fd = job->feed.session.options.runs_command ? STDERR_FILENO : STDOUT_FILENO,
        .intervals = job->prints_intervals,
        .subject = job->subject.bytes,
    };

    return printer_open(&job->printer, job->invocation, &job->feed.session, &options, err);
}

static int create_file(struct record_job *job, struct error *err)
{
    const char *path = job->options->path;
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;

    job->recorder.name = job->to_stdout ? "standard output" : path;
    job->recorder.fd = job->to_stdout
                           ? STDOUT_FILENO
                           : open(path, flags | (job->options->overwrite ? O_TRUNC : O_EXCL), 0666);
    if (job->recorder.fd >= 0)
        return 0;
    return errno == EEXIST ? refuse_existing(path, err)
                           : error_system(err, errno, "cannot create %s", path);
}

static int write_header(struct record_job *job, struct error *err)
{
    struct utsname system;
    struct recording_setup setup = feed_recording_setup(&job->feed, &system);

    setup.interval_ns = job->invocation->settings.timing.interval_ns;
    setup.subject = job->subject.bytes;
    return recorder_begin(&job->recorder, job->feed.session.machine, &setup, err);
}

/* Two writers' files would be read as one series, and counted twice. */
static int take_folder(struct record_job *job, struct error *err)
{
    const char *path = job->options->path;
    const int result = folder_make(path, 0666, err);

    if (result < 0)
        return result;
    job->folder_lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(job->folder_lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_input(err, "another process is recording into %s", path);
    return 0;
}

/* The file is made only now, so that a run that cannot count leaves an older one alone. */
static int begin(void *context, struct error *err)
{
    struct record_job *job = context;

    job->recorder.name = job->options->path;
    if (job->options->rotation.every_ns)
        return take_folder(job, err);

    const int result = create_file(job, err);

    return result < 0 ? result : write_header(job, err);
}

static int begin_segment(struct record_job *job, const struct snapshot *first, struct error *err)
{
    const char *folder = job->options->path;
    int result = folder_prune(folder, &job->options->rotation, err);

    if (result == 0)
        result = job->recorder.fd = folder_create(folder, recording_start_date(first), 0666, err);
    job->file_start_ns = first->start_ns;
    job->bytes_before = job->recorder.bytes;
    return result < 0 ? result : write_header(job, err);
}

static int add_snapshot(void *context, const struct snapshot *snapshot, struct error *err)
{
    struct record_job *job = context;
    int result = job->recorder.fd < 0 ? begin_segment(job, snapshot, err) : 0;

    job->end_ns = snapshot->end_ns;
    if (result == 0)
        result = recorder_add(&job->recorder, snapshot, err);
    return result == 0 && job->prints ? printer_add(&job->printer, snapshot, err) : result;
}

static int end_interval(void *context, bool last, struct error *err)
{
    struct record_job *job = context;
    struct recorder *recorder = &job->recorder;
    /* Intervals never end quite on time. */
    const uint64_t length_ns =
        job->end_ns - job->file_start_ns + job->invocation->settings.timing.interval_ns / 2;
    const bool rotates = !last && rotation_is_due(&job->options->rotation, length_ns,
                                                  recorder->bytes - job->bytes_before);
    int result = recorder_end_interval(recorder, last || rotates, err);

    if (result == 0 && rotates) {
        if (close(recorder->fd) < 0)
            result = error_system(err, errno, "cannot write to %s", recorder->name);
        recorder->fd = -1;
    }
    if (result == 0 && job->prints && (last || job->prints_intervals))
        return printer_print(&job->printer, last, err);
    return result;
}

static int close_file(struct record_job *job, int result, struct error *err)
{
    const struct recorder *recorder = &job->recorder;

    if (recorder->fd < 0 || job->to_stdout)
        return result;
    if (close(recorder->fd) < 0 && result >= 0)
        return error_system(err, errno, "cannot write to %s", recorder->name);
    /* An empty file of our own making would only be in the way of the next try. */
    if (recorder->snapshots == 0 && !job->options->overwrite)
        unlink(recorder->name);
    if (recorder->snapshots > 0 && result >= 0 && !job->prints)
        log_printf(&job->invocation->log, LOG_LEVEL_NOTE,
                   "wrote %" PRIu64 " interval%s (%" PRIu64 " KiB) to %s", recorder->intervals,
                   recorder->intervals == 1 ? "" : "s", (recorder->bytes + 1023) / 1024,
                   recorder->name);
    return result;
}

static int count(struct record_job *job, struct error *err)
{
    const struct run_hooks hooks = {.begin = begin, .interval = end_interval, .context = job};
    struct run_outcome outcome = {0};

    job->feed.sink = (struct feed_sink){add_snapshot, job};
    run_subject(job->invocation, &job->feed.session, &job->subject);
    if (job->subject.failed)
        return error_no_memory(err);

    int result = job->prints ? open_printer(job, err) : 0;

    if (result == 0)
        result = run_feed(job->invocation, &job->feed, &hooks, &outcome, err);
    return result < 0 ? result : outcome.exit_status;
}

static int run_record(struct invocation *invocation, struct error *err)
{
    struct record_job job = {
        .invocation = invocation, .options = invocation->own, .recorder.fd = -1, .folder_lock = -1};
    int result = settle_settings(&job, err);

    invocation->settings.session.blames = true;
    if (result == 0)
        result = feed_open(&job.feed, &invocation->settings.session, err);
    if (result == 0)
        result = count(&job, err);

    result = close_file(&job, result, err);
    result = printer_close(&job.printer, result, err);
    file_close(&job.folder_lock);
    recorder_free(&job.recorder);
    buffer_free(&job.subject);
    feed_close(&job.feed);
    return result;
}

const struct command record_command = {
    .name = "record",
    .summary = "keep raw counts in a file, for report",
    .usage = "[[--] COMMAND [ARGUMENT...]]",
    .description =
        "Counts as stat does, and appends the raw counts of every cgroup and CPU to a file once a "
        "second, or as -I says. It goes on until Ctrl-C, --timeout or the command's end. 'cgtally "
        "report' then applies any metric that the recorded events satisfy, on any machine.\n\n"
        "A command or -p alone records just those tasks, and -a or -C alone whole CPUs. A cgroup "
        "option chooses what report shows unasked; the file still holds the other cgroups.\n\n"
        "If cgtally is killed or the disk fills, every whole interval can still be read.",
    .examples =
        (const struct example[]){
            {"Every cgroup, until Ctrl-C", "sudo cgtally record"},
            {"An hour of the events behind two metrics, every ten seconds",
             "sudo cgtally record -M cpus_used,ipc -I 10s --timeout 1h -o night.rec"},
            {"A file for each hour, of which the last two days are kept",
             "sudo cgtally record -o counts --rotate 1h --keep-age 2d"},
            {"Every cgroup while a command runs, showing the totals too",
             "sudo cgtally record --all-cgroups --print -o build.rec -- make"},
            {0},
        },
    .groups = (const struct option_group *const[]){&event_options,       &metric_options,
                                                   &grouping_options,    &cpu_options,
                                                   &task_options,        &cgroup_options,
                                                   &by_options,          &per_task_options,
                                                   &idle_options,        &per_cpu_options,
                                                   &topology_options,    &merge_options,
                                                   &interval_options,    &timing_options,
                                                   &json_options,        &format_options,
                                                   &source_options,      &machine_options,
                                                   &mount_options,       &perf_counting_options,
                                                   &perf_output_options, NULL},
    .options =
        (const struct option_spec[]){
            {"output", 'o', "FILE",
             "record to FILE instead of " RECORDING_DEFAULT_PATH "; - is standard output",
             OPTION_TEXT, offsetof(struct record_options, path), .completes = COMPLETE_FILE},
            {"overwrite", 0, NULL, "replace the file if it exists", OPTION_FLAG,
             .offset = offsetof(struct record_options, overwrite)},
            {"rotate", 0, "TIME", "make -o a folder, and begin a new file in it this often",
             OPTION_DURATION, offsetof(struct record_options, rotation.every_ns), .min = NS_PER_MS,
             .unit_ns = NS_PER_SECOND, .conflicts = "overwrite", .needs = "output"},
            {"keep-age", 0, "TIME", "remove the folder's files when they are older than this",
             OPTION_DURATION, offsetof(struct record_options, rotation.keep_ns),
             .unit_ns = NS_PER_SECOND, .needs = "rotate"},
            {"keep-size", 0, "SIZE", "remove the folder's oldest files beyond this, such as 10G",
             OPTION_CUSTOM, offsetof(struct record_options, rotation.keep_bytes),
             .parse = option_parse_size, .needs = "rotate"},
            {"print", 0, NULL, "also print what stat would; -j and -x imply it", OPTION_FLAG,
             .offset = offsetof(struct record_options, print)},
            {0},
        },
    .own_size = sizeof(struct record_options),
    .own_defaults = &(const struct record_options){.path = RECORDING_DEFAULT_PATH},
    .operands = OPERANDS_COMMAND,
    .operand_completes = COMPLETE_COMMAND,
    .run = run_record,
};
