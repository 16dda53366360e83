/* The read source on a command or processes: inherited events, which need no privilege. */
#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "count/read/target_counters.h"
#include "count/task_stat.h"

/*
 * A task's event is enabled wherever the task runs, but a hybrid PMU's runs only on its own kind of
 * core. Scaling by the kernel's times would take the other kind for multiplexing. So a dummy event
 * on each such CPU measures how long the task was really there.
 */
struct residence {
    size_t target; /* the thread's index */
    uint32_t cpu;
    int fd;
    uint64_t total_ns, new_ns;
};

struct task_source {
    struct source source;
    target_list targets;
    ARRAY(struct residence) residences;
    ARRAY(struct task) names; /* for each target, if counts are by task */
    bool awaits_exec;
};

typedef ARRAY(pid_t) thread_list;

static int list_threads(const char *procfs, pid_t pid, thread_list *threads, struct error *err)
{
    char path[PATH_MAX];
    int result = 0;

    snprintf(path, sizeof(path), "%s/%d/task", procfs, pid);

    DIR *folder = opendir(path);

    if (!folder) {
        return errno == ENOENT ? error_input(err, "there is no process %d", pid)
                               : error_system(err, errno, "cannot list the threads of %d", pid);
    }
    for (const struct dirent *entry; result == 0 && (entry = readdir(folder));) {
        const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

        if (thread > 0 && !array_push(threads, thread))
            result = error_no_memory(err);
    }
    closedir(folder);
    return result;
}

static int compare_threads(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

static struct cpu_set hybrid_cpus(const struct source_context *context)
{
    struct cpu_set cpus = {0};

    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        if (source_counts(context, SOURCE_READ, i) && context->options->counters[i].hybrid)
            cpu_set_unite(&cpus, &context->options->counters[i].cpus);
    }
    cpu_set_intersect(&cpus, &context->online);
    return cpus;
}

static int watch_residence(struct task_source *tasks, pid_t thread, struct error *err)
{
    const struct source_context *context = tasks->source.context;
    const struct cpu_set cpus = hybrid_cpus(context);
    const struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .inherit = 1,
        .exclude_kernel = 1,
        .disabled = context->options->start_at_exec,
        .enable_on_exec = context->options->start_at_exec,
    };

    CPU_SET_FOR_EACH(cpu, &cpus) {
        const int fd = perf_open(&attr, (struct perf_target){PERF_TARGET_THREAD, cpu, thread}, -1);

        if (fd == -ESRCH)
            break;
        if (fd < 0)
            return error_system(err, -fd, "cannot follow process %d on CPU %u", thread, cpu);
        if (!array_push(
                &tasks->residences,
                (struct residence){.target = tasks->targets.count - 1, .cpu = cpu, .fd = fd})) {
            close(fd);
            return error_no_memory(err);
        }
    }
    return 0;
}

/* A task that has ended keeps the name that it had. */
static void refresh_name(const char *procfs, struct task_name *name)
{
    struct task_stat stat;

    if (name->id == 0 || !task_stat_read(procfs, (pid_t)name->id, true, &stat) ||
        (name->start_ns && name->start_ns != stat.start_ns))
        return;
    name->start_ns = stat.start_ns;
    memcpy(name->comm, stat.comm, sizeof(name->comm));
}

static int name_thread(struct task_source *tasks, pid_t thread, struct error *err)
{
    const struct collector_options *options = tasks->source.context->options;
    struct task task = {0};

    if (!options->task_split)
        return 0;
    task.process.id = (uint32_t)task_process_of(options->roots.procfs, thread);
    task.thread.id = options->task_split == TASK_SPLIT_THREAD ? (uint32_t)thread : 0;
    refresh_name(options->roots.procfs, &task.process);
    refresh_name(options->roots.procfs, &task.thread);
    return array_push(&tasks->names, task) ? 0 : error_no_memory(err);
}

static int name_cells(const struct task_source *tasks, struct cell *cell, struct error *err)
{
    const struct source_context *context = tasks->source.context;

    ARRAY_FOR_EACH(task, &tasks->names) {
        refresh_name(context->options->roots.procfs, &task->process);
        refresh_name(context->options->roots.procfs, &task->thread);
        if (!array_push(&context->snapshot->tasks, *task))
            return error_no_memory(err);
        cell++->task = (uint32_t)context->snapshot->tasks.count;
    }
    return 0;
}

static int open_threads(struct task_source *tasks, const thread_list *threads, struct error *err)
{
    struct source_context *context = tasks->source.context;
    const struct cpu_set hybrid = hybrid_cpus(context);
    struct perf_target target = {PERF_TARGET_THREAD, CPU_ANY, 0};
    const size_t each = counters_at(context, SOURCE_READ, target) + cpu_set_count(&hybrid);
    int result = descriptors_reserve(context, threads->count * each, err);

    for (size_t i = 0; i < threads->count && result == 0; i++) {
        const size_t before = tasks->targets.count;

        /* Two ids of one process would count it twice. */
        if (threads->items[i] == target.pid)
            continue;
        target.pid = threads->items[i];
        result = targets_add(&tasks->targets, context, OWNER_HOST, target, err);
        if (result == -ESRCH)
            result = 0;
        else if (result == 0 && tasks->targets.count > before)
            result = watch_residence(tasks, target.pid, err) ?: name_thread(tasks, target.pid, err);
    }
    return result;
}

static void read_residences(const struct task_source *tasks)
{
    ARRAY_FOR_EACH(residence, &tasks->residences) {
        struct reading total = {.running = residence->total_ns};

        counter_read(residence->fd, &total);
        residence->new_ns = total.running - residence->total_ns;
        residence->total_ns = total.running;
    }
}

static void confine_hybrid_times(const struct task_source *tasks, size_t first_cell)
{
    const struct source_context *context = tasks->source.context;
    const struct snapshot *snapshot = context->snapshot;
    struct reading *readings = snapshot->readings.items + first_cell * snapshot->counter_count;

    for (uint32_t i = 0; i < snapshot->counter_count; i++) {
        const struct counter *counter = &context->options->counters[i];
        size_t next = 0;

        for (size_t target = 0; counter->hybrid && target < tasks->targets.count; target++) {
            struct reading *reading = &readings[target * snapshot->counter_count + i];
            uint64_t there_ns = 0;

            for (; next < tasks->residences.count && tasks->residences.items[next].target == target;
                 next++) {
                const struct residence *residence = &tasks->residences.items[next];

                there_ns += cpu_set_has(&counter->cpus, residence->cpu) ? residence->new_ns : 0;
            }
            /* The two are read a moment apart; multiplexing takes far more than a hundredth. */
            reading->enabled = there_ns > reading->running + reading->running / 100 + NS_PER_MS / 10
                                   ? MIN(there_ns, reading->enabled)
                                   : reading->running;
        }
    }
}

static int start(struct source *source, struct error *err)
{
    struct task_source *tasks = (struct task_source *)source;
    const int result = targets_start(&tasks->targets, 0, source->context, !tasks->awaits_exec, err);

    tasks->awaits_exec = false;
    read_residences(tasks);
    return result;
}

static int mark(struct source *source, struct error *err)
{
    struct task_source *tasks = (struct task_source *)source;
    const size_t first_cell = source->context->snapshot->cells.count;
    const int result = targets_read(&tasks->targets, source->context, err);

    if (result == 0 && tasks->residences.count > 0) {
        read_residences(tasks);
        confine_hybrid_times(tasks, first_cell);
    }
    if (result < 0 || tasks->names.count == 0)
        return result;
    return name_cells(tasks, &source->context->snapshot->cells.items[first_cell], err);
}

static int stop(struct source *source, struct error *err)
{
    (void)err;
    targets_stop(&((struct task_source *)source)->targets, source->context);
    return 0;
}

static void close_source(struct source *source)
{
    struct task_source *tasks = (struct task_source *)source;

    targets_free(&tasks->targets, source->context);
    ARRAY_FOR_EACH(residence, &tasks->residences)
        close(residence->fd);
    array_free(&tasks->residences);
    array_free(&tasks->names);
    free(tasks);
}

int read_tasks_open(struct source **out, struct source_context *context, struct error *err)
{
    static const struct source_operations operations = {
        .start = start,
        .mark = mark,
        .stop = stop,
        .close = close_source,
    };
    const struct collector_options *options = context->options;
    struct task_source *tasks = source_new(out, sizeof(*tasks), &operations, context);
    thread_list threads = {0};
    int result = 0;

    if (!tasks)
        return error_no_memory(err);
    tasks->awaits_exec = options->start_at_exec;
    for (size_t i = 0; i < options->pid_count && result == 0; i++) {
        if (!options->pids_are_threads)
            result = list_threads(options->roots.procfs, options->pids[i], &threads, err);
        else if (!array_push(&threads, options->pids[i]))
            result = error_no_memory(err);
    }
    for (uint32_t i = 0; options->task_split && i < options->counter_count; i++) {
        if (context->setups[i].source == SOURCE_READ && !counter_is_uncore(&options->counters[i]))
            context->setups[i].split = SPLIT_LEAVES;
    }
    if (result == 0 && threads.count > 0) {
        qsort(threads.items, threads.count, sizeof(*threads.items), compare_threads);
        result = open_threads(tasks, &threads, err);
    }
    array_free(&threads);
    return result;
}
