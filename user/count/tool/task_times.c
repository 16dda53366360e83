/*
 * user_time and system_time of a command or processes. The counters follow every child, while the
 * kernel adds a child's times to its parent's only when it is reaped: so living ones are summed.
 */
#include <dirent.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "count/task_stat.h"
#include "count/tool/times.h"

enum {
    ANCESTOR_LIMIT = 4096,
};

struct task_times_source {
    struct source source;
    uint64_t opened_ns;             /* since boot; older children have no counters */
    struct cpu_times reaped_before; /* our own children's, at that time */
    struct cpu_times last;
    size_t last_living;
    ARRAY(struct task_stat) processes;
};

static struct cpu_times times_of(const struct rusage *usage)
{
    return (struct cpu_times){
        (uint64_t)usage->ru_utime.tv_sec * NS_PER_SECOND +
            (uint64_t)usage->ru_utime.tv_usec * NS_PER_US,
        (uint64_t)usage->ru_stime.tv_sec * NS_PER_SECOND +
            (uint64_t)usage->ru_stime.tv_usec * NS_PER_US,
    };
}

static struct cpu_times times_of_reaped_children(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_CHILDREN, &usage);
    return times_of(&usage);
}

/* A command that has ended has its times to the microsecond, not to the tick. */
static bool read_ended_command(const struct task_times_source *tasks, struct cpu_times *out)
{
    const struct collector_options *options = tasks->source.context->options;
    struct rusage usage = {0};
    siginfo_t status = {0};

    if (!options->start_at_exec || options->pid_count != 1)
        return false;
    /* The C library's waitid() hides the last argument. */
    if (syscall(SYS_waitid, P_PID, options->pids[0], &status, WEXITED | WNOHANG | WNOWAIT,
                &usage) == 0) {
        *out = times_of(&usage);
        return status.si_pid != 0;
    }
    *out = times_of_reaped_children();
    out->user_ns -= tasks->reaped_before.user_ns;
    out->system_ns -= tasks->reaped_before.system_ns;
    return true;
}

static bool is_target(const struct collector_options *options, pid_t pid)
{
    for (size_t i = 0; i < options->pid_count; i++) {
        if (options->pids[i] == pid)
            return true;
    }
    return false;
}

static int compare_processes(const void *a, const void *b)
{
    return ((const struct task_stat *)a)->pid - ((const struct task_stat *)b)->pid;
}

static int list_threads(struct task_times_source *tasks, struct error *err)
{
    const struct collector_options *options = tasks->source.context->options;
    struct task_stat thread;

    tasks->processes.count = 0;
    for (size_t i = 0; i < options->pid_count; i++) {
        if (task_stat_read(options->roots.procfs, options->pids[i], true, &thread) &&
            !array_push(&tasks->processes, thread))
            return error_no_memory(err);
    }
    return 0;
}

/* The targets, and every process young enough to have inherited their counters. */
static int list_candidates(struct task_times_source *tasks, struct error *err)
{
    const struct collector_options *options = tasks->source.context->options;
    DIR *folder = opendir(options->roots.procfs);
    int result = 0;

    if (!folder)
        return error_system(err, errno, "cannot list %s", options->roots.procfs);
    tasks->processes.count = 0;
    for (const struct dirent *entry; result == 0 && (entry = readdir(folder));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct task_stat process;

        if (pid > 0 && task_stat_read(options->roots.procfs, pid, false, &process) &&
            (process.start_ns + ticks_to_ns(1) > tasks->opened_ns || is_target(options, pid)) &&
            !array_push(&tasks->processes, process))
            result = error_no_memory(err);
    }
    closedir(folder);
    if (tasks->processes.count > 0)
        qsort(tasks->processes.items, tasks->processes.count, sizeof(struct task_stat),
              compare_processes);
    return result;
}

static bool is_counted(const struct task_times_source *tasks, const struct task_stat *process)
{
    for (size_t steps = 0; process && steps < ANCESTOR_LIMIT; steps++) {
        const struct task_stat parent = {.pid = process->parent};

        if (is_target(tasks->source.context->options, process->pid))
            return true;
        process = bsearch(&parent, tasks->processes.items, tasks->processes.count, sizeof(parent),
                          compare_processes);
    }
    return false;
}

static int read_total(struct task_times_source *tasks, struct cpu_times *total, size_t *living,
                      struct error *err)
{
    *living = 1;
    if (read_ended_command(tasks, total))
        return 0;

    const bool of_threads = tasks->source.context->options->pids_are_threads;
    const int result = (of_threads ? list_threads : list_candidates)(tasks, err);

    *total = (struct cpu_times){0};
    *living = 0;
    ARRAY_FOR_EACH(process, &tasks->processes) {
        if (is_counted(tasks, process)) {
            total->user_ns += process->times.user_ns;
            total->system_ns += process->times.system_ns;
            *living += is_target(tasks->source.context->options, process->pid);
        }
    }
    return result;
}

static int start(struct source *source, struct error *err)
{
    struct task_times_source *tasks = (struct task_times_source *)source;

    return read_total(tasks, &tasks->last, &tasks->last_living, err);
}

static bool is_less(struct cpu_times a, struct cpu_times b)
{
    return a.user_ns + a.system_ns < b.user_ns + b.system_ns;
}

static int collect(struct source *source, struct span *span, struct error *err)
{
    struct task_times_source *tasks = (struct task_times_source *)source;
    struct cpu_times total;
    size_t living;
    int result = read_total(tasks, &total, &living, err);

    /* A child that was reaped during the scan was seen neither in its parent nor by itself. */
    if (result == 0 && is_less(total, tasks->last))
        result = read_total(tasks, &total, &living, err);
    if (result < 0)
        return result;

    /* A process that someone else reaped, or an orphan, takes its last times with it. */
    const bool lost = living < tasks->last_living || is_less(total, tasks->last);

    result = tool_times_add(source->context, span, OWNER_HOST, CPU_ANY, &tasks->last,
                            lost ? NULL : &total, err);
    if (lost)
        tasks->last = total;
    tasks->last_living = living;
    return result;
}

static void close_source(struct source *source)
{
    array_free(&((struct task_times_source *)source)->processes);
    free(source);
}

int task_times_open(struct source **out, struct source_context *context, struct error *err)
{
    static const struct source_operations operations = {
        .start = start,
        .collect = collect,
        .close = close_source,
    };
    struct cpu_set cpus;

    if (!tool_times_wanted(context, &cpus))
        return 0;

    struct task_times_source *tasks = source_new(out, sizeof(*tasks), &operations, context);

    if (!tasks)
        return error_no_memory(err);
    tasks->opened_ns = clock_read_ns(CLOCK_BOOTTIME);
    tasks->reaped_before = times_of_reaped_children();
    return 0;
}
