#include "count/collector.h"

#include <stddef.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/timerfd.h>

#include "base/file.h"
#include "cgroup/namer.h"
#include "cgroup/stat_files.h"
#include "count/hotplug.h"
#include "count/resumption.h"
#include "count/source_set.h"

/* Without BPF's cgroup events the mount is scanned, for at most a fiftieth of the time. */
#define SHORTEST_SCAN_PAUSE_NS (100 * NS_PER_MS)
#define SCAN_PAUSE_FACTOR      50

struct collector {
    struct collector_options options;
    struct source_context context;
    struct source_set set;
    struct hotplug hotplug;
    struct snapshot snapshot;
    bool handed_out; /* the snapshot is the caller's until the next call */

    bool *enabled; /* by counter */
    bool started;  /* some counter is */
    uint64_t span_start_ns;
    uint64_t uncovered_ns; /* of the snapshot's spans */

    int poll_fd, timer_fd;
    uint64_t timer_ns, next_scan_ns;
};

typedef int source_step(struct source *source, struct error *err);

#define for_all_sources(collector, operation, err)                                                 \
    run_step(collector, offsetof(struct source_operations, operation), err)

static int run_step(const struct collector *collector, size_t offset, struct error *err)
{
    int result = 0;

    for (size_t i = 0; i < collector->set.count && result == 0; i++) {
        struct source *source = collector->set.sources[i];
        source_step *step = *(source_step *const *)((const char *)source->operations + offset);

        result = step ? step(source, err) : 0;
    }
    return result;
}

static void begin_snapshot(struct collector *collector, uint64_t start_ns)
{
    snapshot_clear(&collector->snapshot);
    collector->snapshot.start_ns = start_ns;
    collector->snapshot.task_split = collector->options.task_split;
    collector->uncovered_ns = 0;
    for (uint32_t i = 0; i < collector->options.counter_count; i++) {
        const struct counter_setup *setup = &collector->context.setups[i];

        collector->snapshot.counters[i] = (struct counter_state){
            .status = setup->unsupported[0] ? COUNTER_UNSUPPORTED : COUNTER_DISABLED,
            .split = setup->split,
            .user_only = setup->user_only,
        };
    }
}

static void take_back_snapshot(struct collector *collector)
{
    if (!collector->handed_out)
        return;
    collector->handed_out = false;
    if (collector->context.watch)
        cgroup_tree_settle(&collector->context.watch->tree);
    begin_snapshot(collector, collector->snapshot.end_ns);
}

static void blank_readings(struct snapshot *snapshot, uint32_t counter, size_t from, size_t to)
{
    for (size_t cell = from; cell < to; cell++)
        snapshot->readings.items[cell * snapshot->counter_count + counter] = (struct reading){0};
}

/* A counter that is off while others are on keeps running; its differences are dropped here. */
static void account_span(struct collector *collector, const struct span *span, size_t first_cell)
{
    struct snapshot *snapshot = &collector->snapshot;

    snapshot->active_ns += span->length_ns;
    collector->uncovered_ns += span->uncovered_ns;
    for (uint32_t i = 0; i < snapshot->counter_count; i++) {
        const struct counter *counter = &collector->options.counters[i];
        struct counter_state *state = &snapshot->counters[i];

        if (!collector->enabled[i] || state->status == COUNTER_UNSUPPORTED) {
            blank_readings(snapshot, i, first_cell, snapshot->cells.count);
            continue;
        }
        state->status = COUNTER_COUNTED;
        if (counter->traits.kind == KIND_GAUGE)
            blank_readings(snapshot, i, 0, first_cell);
        if (state->split == SPLIT_EVERYWHERE) {
            state->value = counter->key.config[0] == TOOL_DURATION_TIME
                               ? state->value + span->length_ns
                               : counter->constant;
        }
    }
}

static int scan_cgroups(struct collector *collector, struct error *err)
{
    const uint64_t start = clock_now_ns();
    const int result = cgroup_watch_scan(collector->context.watch, start, err);
    const uint64_t end = clock_now_ns();

    collector->next_scan_ns = end + MAX(SHORTEST_SCAN_PAUSE_NS, (end - start) * SCAN_PAUSE_FACTOR);
    return result < 0 ? result : for_all_sources(collector, follow_tree, err);
}

/* Brings the tree, and the sources that go by it, up to date. */
static int refresh_tree(struct collector *collector, struct error *err)
{
    if (!collector->context.watch)
        return 0;
    if (!collector->set.uses_bpf)
        return scan_cgroups(collector, err);

    const int result = for_all_sources(collector, poll_events, err);

    return result < 0 ? result : for_all_sources(collector, follow_tree, err);
}

/* Adds to the snapshot all that was counted until now, which is returned through `end_ns`. */
static int gather(struct collector *collector, uint64_t *end_ns, struct error *err)
{
    const size_t first_cell = collector->snapshot.cells.count;
    int result = collector->started ? for_all_sources(collector, mark, err) : 0;

    *end_ns = clock_now_ns();

    struct span span = {.length_ns = *end_ns - collector->span_start_ns};

    collector->span_start_ns = *end_ns;
    /* After the mark, so that the tree has every cgroup that has a count. */
    if (result == 0)
        result = refresh_tree(collector, err);
    if (result < 0 || !collector->started)
        return result;
    for (size_t i = 0; i < collector->set.count && result == 0; i++) {
        struct source *source = collector->set.sources[i];

        result = source->operations->collect ? source->operations->collect(source, &span, err) : 0;
    }
    if (result == 0)
        account_span(collector, &span, first_cell);
    return result;
}

static int start_sources(struct collector *collector, struct error *err)
{
    int result = refresh_tree(collector, err);

    collector->started = true;
    collector->span_start_ns = clock_now_ns();
    for (size_t i = 0; i < collector->set.count && result == 0; i++) {
        struct source *source = collector->set.sources[i];

        result = source->operations->start(source, err);
        /* The span runs from the last counter's start to the last counter's mark. */
        if (source->operations->mark)
            collector->span_start_ns = clock_now_ns();
    }
    if (resumption_start_ns(collector->options.resumption))
        collector->snapshot.start_ns = collector->span_start_ns =
            resumption_start_ns(collector->options.resumption);
    return result;
}

static int set_timer(struct collector *collector, struct error *err)
{
    const struct cgroup_watch *watch = collector->context.watch;
    uint64_t due = MIN(collector->hotplug.next_look_ns, collector->next_scan_ns);

    for (size_t i = 0; i < collector->set.count; i++)
        due = MIN(due, collector->set.sources[i]->deadline_ns);
    if (watch)
        due =
            MIN(due, MIN(cgroup_namer_deadline(watch->namer), cgroup_watch_retirement_due(watch)));
    if (due == collector->timer_ns && due > clock_now_ns())
        return 0;

    /* Setting it also makes it unreadable again. All zeros would disarm it. */
    const struct itimerspec when = {.it_value = clock_timespec(due == TIME_NEVER ? 0 : due | 1)};

    collector->timer_ns = due;
    if (timerfd_settime(collector->timer_fd, TFD_TIMER_ABSTIME, &when, NULL) < 0)
        return error_system(err, errno, "cannot set a timer");
    return 0;
}

/* What a CPU did between its return and our noticing was not counted. Uncore went on elsewhere. */
static int mark_incomplete(struct collector *collector, uint32_t cpu, struct error *err)
{
    struct reading *readings = snapshot_add_cell(&collector->snapshot, OWNER_HOST, cpu);

    if (!readings)
        return error_no_memory(err);
    for (uint32_t i = 0; i < collector->options.counter_count; i++) {
        const struct counter *counter = &collector->options.counters[i];

        if (collector->enabled[i] && counter->source != SOURCE_TOOL &&
            !counter_is_uncore(counter) && cpu_set_has(&counter->cpus, cpu) &&
            !collector->context.setups[i].unsupported[0])
            readings[i].state = READING_FAILED;
    }
    return 0;
}

static int follow_hotplug(struct collector *collector, struct error *err)
{
    struct source_context *context = &collector->context;
    struct cpu_set gone, come;
    uint64_t now;
    int result = hotplug_changes(&collector->hotplug, &context->online, &gone, &come, err);

    if (result < 0 || cpu_set_count(&gone) + cpu_set_count(&come) == 0)
        return result;
    result = gather(collector, &now, err);
    CPU_SET_FOR_EACH(cpu, &gone) {
        log_printf(collector->options.log, LOG_LEVEL_NOTE, "CPU %u went offline", cpu);
        cpu_set_remove(&context->online, cpu);
        for (size_t i = 0; i < collector->set.count; i++) {
            if (collector->set.sources[i]->operations->drop_cpu)
                collector->set.sources[i]->operations->drop_cpu(collector->set.sources[i], cpu);
        }
    }
    CPU_SET_FOR_EACH(cpu, &come) {
        log_printf(collector->options.log, LOG_LEVEL_NOTE, "CPU %u came online", cpu);
        cpu_set_add(&context->online, cpu);
        for (size_t i = 0; i < collector->set.count && result == 0; i++) {
            struct source *source = collector->set.sources[i];

            result =
                source->operations->add_cpu ? source->operations->add_cpu(source, cpu, err) : 0;
        }
        if (result == 0 && collector->options.target != TARGET_TASKS)
            result = mark_incomplete(collector, cpu, err);
    }
    return result;
}

static bool wait_on(const struct collector *collector, int fd)
{
    struct epoll_event event = {.events = EPOLLIN};

    return fd < 0 || epoll_ctl(collector->poll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

static int open_waiting(struct collector *collector, struct error *err)
{
    collector->poll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (collector->poll_fd >= 0)
        collector->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

    bool ready = collector->timer_fd >= 0 && wait_on(collector, collector->timer_fd) &&
                 wait_on(collector, collector->hotplug.fd);

    for (size_t i = 0; i < collector->set.count; i++)
        ready = ready && wait_on(collector, collector->set.sources[i]->fd);
    return ready ? set_timer(collector, err) : error_system(err, errno, "cannot set up waiting");
}

static int open_parts(struct collector *collector, struct error *err)
{
    const struct collector_options *options = &collector->options;
    struct source_context *context = &collector->context;

    context->options = options;
    context->snapshot = &collector->snapshot;
    context->setups = calloc(options->counter_count + 1, sizeof(*context->setups));
    collector->enabled = calloc(options->counter_count + 1, sizeof(*collector->enabled));
    if (!snapshot_init(&collector->snapshot, options->counter_count) || !context->setups ||
        !collector->enabled)
        return error_no_memory(err);

    int result = hotplug_open(&collector->hotplug, options->roots.sysfs, &context->online, err);

    if (result == 0)
        result = source_set_open(&collector->set, context, err);
    if (result == 0 && context->watch) {
        collector->snapshot.tree = &context->watch->tree;
        if (!collector->set.uses_bpf)
            collector->next_scan_ns = clock_now_ns() + SHORTEST_SCAN_PAUSE_NS;
        result = for_all_sources(collector, follow_tree, err);
    }
    if (result < 0)
        return result;
    if (!resumption_start_ns(collector->options.resumption)) {
        begin_snapshot(collector, clock_now_ns());
        return open_waiting(collector, err);
    }
    begin_snapshot(collector, resumption_start_ns(collector->options.resumption));
    result = refresh_tree(collector, err);
    return result < 0 ? result : open_waiting(collector, err);
}

int collector_open(struct collector **out, const struct collector_options *options,
                   struct error *err)
{
    struct collector *collector = calloc(1, sizeof(*collector));

    if (!collector)
        return error_no_memory(err);
    collector->options = *options;
    collector->poll_fd = collector->timer_fd = collector->hotplug.fd = -1;
    collector->timer_ns = collector->next_scan_ns = TIME_NEVER;

    const int result = open_parts(collector, err);

    if (result < 0)
        collector_close(collector);
    else
        *out = collector;
    return result;
}

int collector_enable(struct collector *collector, uint32_t counter, bool enabled, struct error *err)
{
    bool any = false;
    uint64_t now;

    take_back_snapshot(collector);

    int result = collector->started ? gather(collector, &now, err) : 0;

    for (uint32_t i = 0; i < collector->options.counter_count; i++) {
        if (counter == ALL_COUNTERS || counter == i)
            collector->enabled[i] = enabled;
        any = any || collector->enabled[i];
    }
    if (result == 0 && any && !collector->started) {
        result = start_sources(collector, err);
    } else if (result == 0 && !any && collector->started) {
        collector->started = false;
        result = for_all_sources(collector, stop, err);
    }
    return result < 0 ? result : set_timer(collector, err);
}

int collector_fd(const struct collector *collector)
{
    return collector->poll_fd;
}

static int retry_names(const struct collector *collector, struct error *err)
{
    struct cgroup_watch *watch = collector->context.watch;

    if (watch && cgroup_namer_retry(watch->namer, &watch->tree, clock_now_ns()) < 0)
        return error_no_memory(err);
    return 0;
}

int collector_service(struct collector *collector, struct error *err)
{
    const struct cgroup_watch *watch = collector->context.watch;

    take_back_snapshot(collector);

    int result = for_all_sources(collector, poll_events, err);

    if (result == 0)
        result = for_all_sources(collector, service, err);
    if (result == 0)
        result = follow_hotplug(collector, err);
    if (result == 0 && clock_now_ns() >= collector->next_scan_ns)
        result = scan_cgroups(collector, err);
    if (result == 0)
        result = retry_names(collector, err);
    if (result == 0)
        result = set_timer(collector, err);
    if (result < 0)
        return result;
    for (size_t i = 0; i < collector->set.count; i++) {
        if (collector->set.sources[i]->wants_snapshot)
            return 1;
    }
    return watch && clock_now_ns() >= cgroup_watch_retirement_due(watch);
}

int collector_take(struct collector *collector, const struct snapshot **out, struct error *err)
{
    struct source_context *context = &collector->context;
    struct snapshot *snapshot = &collector->snapshot;

    take_back_snapshot(collector);

    int result = follow_hotplug(collector, err);

    if (result == 0)
        result = retry_names(collector, err);
    if (result == 0)
        result = gather(collector, &snapshot->end_ns, err);
    if (result == 0 && context->watch) {
        cgroup_watch_retire(context->watch, snapshot->end_ns);
        result = for_all_sources(collector, follow_tree, err);
    }
    if (result == 0)
        result = set_timer(collector, err);
    if (result < 0)
        return result;
    snapshot->end_wall_ns = clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - snapshot->end_ns);
    snapshot->covered_ns = snapshot->active_ns - MIN(collector->uncovered_ns, snapshot->active_ns);
    for (size_t i = 0; i < collector->set.count; i++)
        collector->set.sources[i]->wants_snapshot = false;
    collector->handed_out = true;
    *out = snapshot;
    return 0;
}

const struct cgroup_tree *collector_tree(const struct collector *collector)
{
    return collector->snapshot.tree;
}

bool collector_cpu_time(const struct collector *collector, uint64_t cgroup_id, uint64_t *ns)
{
    const struct cgroup_watch *watch = collector->context.watch;
    const struct cgroup *cgroup = cgroup_tree_find(&watch->tree, cgroup_id);
    struct cpu_times times;

    if (!cgroup || cgroup_cpu_times(watch, cgroup, &times) < 0)
        return false;
    *ns = times.user_ns + times.system_ns;
    return true;
}

const char *collector_source_name(const struct collector *collector)
{
    return collector->set.uses_bpf ? "bpf" : "read";
}

bool collector_list_readings(const struct collector *collector, last_readings *out)
{
    for (size_t i = 0; i < collector->set.count; i++) {
        const struct source *source = collector->set.sources[i];

        if (source->operations->list_readings && !source->operations->list_readings(source, out))
            return false;
    }
    return true;
}

const char *collector_hook_name(const struct collector *collector)
{
    if (!collector->set.uses_bpf)
        return "none";
    return collector->options.hook == HOOK_PERF_EVENT ? "perf-event" : "sched-switch";
}

const char *collector_unsupported_reason(const struct collector *collector, uint32_t counter)
{
    const char *reason = collector->context.setups[counter].unsupported;

    return reason[0] ? reason : NULL;
}

void collector_close(struct collector *collector)
{
    if (!collector)
        return;
    source_set_close(&collector->set, &collector->context);
    hotplug_close(&collector->hotplug);
    file_close(&collector->poll_fd);
    file_close(&collector->timer_fd);
    snapshot_free(&collector->snapshot);
    free(collector->context.setups);
    free(collector->enabled);
    free(collector);
}
