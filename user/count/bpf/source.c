/* The BPF source. */
#include <sys/param.h>

#include "count/bpf/windows.h"
#include "count/pins/generation.h"

/* A resync interrupts every counted CPU, so a flood of moves gets one for each of these. */
#define RESYNC_PAUSE_NS (10 * NS_PER_MS)

struct bpf_source {
    struct source source;
    struct bpf_counters counters;
    struct bpf_windows windows;
    bool started, has_budget;
    uint32_t marked_buffer;
    uint64_t next_resync_ns;
};

/*
 * Relaxed is enough for the flags: they publish nothing. The wake-up orders a flag's setting before
 * our load, and the system call that acts on it orders our clearing before the CPUs' next look.
 */
static bool flag_is_set(const uint32_t *flag)
{
    return __atomic_load_n(flag, __ATOMIC_RELAXED);
}

static int poll_events(struct source *source, struct error *err)
{
    struct bpf_source *bpf = (struct bpf_source *)source;
    const int result = bpf_poll_cgroup_events(&bpf->counters, err);

    /* The wake-up that told of it may have been among the cgroup events. */
    if (flag_is_set(&program_signals(bpf->counters.program)->moved))
        source->deadline_ns = MIN(source->deadline_ns, MAX(bpf->next_resync_ns, 1));
    return result;
}

static int service(struct source *source, struct error *err)
{
    struct bpf_source *bpf = (struct bpf_source *)source;
    struct tally_signals *signals = program_signals(bpf->counters.program);
    int result = 0;

    source->deadline_ns = TIME_NEVER;
    if (bpf->started && bpf->has_budget)
        result = bpf_windows_follow(&bpf->windows, &source->deadline_ns, err);
    else
        source->deadline_ns = generation_renew(bpf->counters.pins, &bpf->counters);
    if (flag_is_set(&signals->moved) && clock_now_ns() >= bpf->next_resync_ns) {
        __atomic_store_n(&signals->moved, 0, __ATOMIC_RELAXED);
        if (bpf->counters.running)
            bpf_counters_resync(&bpf->counters);
        bpf->next_resync_ns = clock_now_ns() + RESYNC_PAUSE_NS;
    } else if (flag_is_set(&signals->moved)) {
        source->deadline_ns = MIN(source->deadline_ns, bpf->next_resync_ns);
    }
    if (flag_is_set(&signals->filling) || bpf->windows.duty_changed)
        source->wants_snapshot = true;
    bpf->windows.duty_changed = false;
    return result;
}

static int start(struct source *source, struct error *err)
{
    struct bpf_source *bpf = (struct bpf_source *)source;

    bpf->started = true;
    if (bpf->has_budget || bpf->counters.pins)
        source->deadline_ns = clock_now_ns();
    if (bpf->counters.pins) {
        const int result = program_attach_hook(bpf->counters.program, &bpf->counters.open, err);

        if (result < 0)
            return result;
        generation_pin(bpf->counters.pins, &bpf->counters, bpf->windows.dispatch_ns);
    }
    return bpf_windows_start(&bpf->windows, err);
}

static int mark(struct source *source, struct error *err)
{
    struct bpf_source *bpf = (struct bpf_source *)source;
    const int result = bpf->has_budget ? bpf_windows_finish(&bpf->windows, err) : 0;

    if (bpf->has_budget)
        source->deadline_ns = clock_now_ns();
    generation_renew(bpf->counters.pins, &bpf->counters);
    bpf->marked_buffer = bpf_counters_flush(&bpf->counters);
    return result;
}

static int collect(struct source *source, struct span *span, struct error *err)
{
    struct bpf_source *bpf = (struct bpf_source *)source;
    struct source_context *context = source->context;
    struct count_health *health = &context->snapshot->health;

    if (bpf->counters.config.times_charges)
        health->overhead_ns += bpf_windows_overhead(&bpf->windows);
    __atomic_store_n(&program_signals(bpf->counters.program)->filling, 0, __ATOMIC_RELAXED);

    const int result = bpf_drain_buffer(&bpf->counters, bpf->marked_buffer, err);

    if (bpf_windows_account(&bpf->windows, span) &&
        cpu_set_equal(&bpf->counters.open, &context->online) && !health->overflow_slices &&
        !health->lost_names)
        span->ran = &bpf->counters.ran;
    return result;
}

/* Empties the buffer of what was counted outside any span. */
static int discard(struct bpf_source *bpf, struct error *err)
{
    struct snapshot *snapshot = bpf->source.context->snapshot;
    const struct snapshot before = *snapshot;

    snapshot->waits = (struct wait_trace){0};

    const int result = bpf_drain_buffer(&bpf->counters, bpf_counters_flush(&bpf->counters), err);

    snapshot->cells.count = before.cells.count;
    snapshot->readings.count = before.readings.count;
    snapshot->health = before.health;
    wait_trace_free(&snapshot->waits);
    snapshot->waits = before.waits;
    return result;
}

static int stop(struct source *source, struct error *err)
{
    struct bpf_source *bpf = (struct bpf_source *)source;

    bpf->started = false;
    bpf_counters_pause(&bpf->counters);
    return discard(bpf, err);
}

static void drop_cpu(struct source *source, uint32_t cpu)
{
    bpf_counters_drop_cpu(&((struct bpf_source *)source)->counters, cpu);
}

static int add_cpu(struct source *source, uint32_t cpu, struct error *err)
{
    struct bpf_counters *counters = &((struct bpf_source *)source)->counters;

    generation_note_cpu(counters->pins, counters, cpu);
    return bpf_counters_add_cpu(counters, cpu, err);
}

static void close_source(struct source *source)
{
    struct bpf_source *bpf = (struct bpf_source *)source;

    bpf_counters_close(&bpf->counters);
    free(bpf->windows.period_start);
    free(bpf);
}

static int calibrate(struct bpf_source *bpf, const struct pins *pins, struct error *err)
{
    /* Measuring would take a pinned hook's hardware counters away from it. */
    int result = generation_inherit_cost(pins, &bpf->windows.dispatch_ns)
                     ? 0
                     : hook_cost_measure(&bpf->counters, &bpf->windows.dispatch_ns, err);

    if (result == 0)
        result = discard(bpf, err);
    bpf->windows.period_start = calloc(bpf->counters.cpu_limit, sizeof(*bpf->windows.period_start));
    if (!bpf->windows.period_start)
        return error_no_memory(err);
    for (uint32_t cpu = 0; cpu < bpf->counters.cpu_limit; cpu++)
        bpf->windows.period_start[cpu] = bpf->counters.by_cpu[cpu].reported;
    return result;
}

int bpf_source_open(struct source **out, struct source_context *context, struct error *err)
{
    static const struct source_operations operations = {
        .start = start,
        .mark = mark,
        .collect = collect,
        .stop = stop,
        .drop_cpu = drop_cpu,
        .add_cpu = add_cpu,
        .poll_events = poll_events,
        .service = service,
        .close = close_source,
    };
    struct bpf_source *bpf = source_new(out, sizeof(*bpf), &operations, context);

    if (!bpf)
        return error_no_memory(err);
    bpf->windows.counters = &bpf->counters;
    bpf->has_budget = context->options->budget_percent > 0;

    /* Its cost arises only between cgroups, where the calibration cannot go. */
    if (bpf->has_budget && context->options->hook == HOOK_PERF_EVENT)
        return error_input(err, "--budget works with --hook sched-switch only");

    struct pins *pins = context->options->resumption ? context->options->resumption->pins : NULL;

    if (bpf->has_budget || context->options->hook == HOOK_PERF_EVENT)
        pins_abandon(pins, "--budget and --hook perf-event need a running process");

    int result = bpf_counters_open(&bpf->counters, context, err);

    bpf->source.events_opened = bpf->counters.opened;
    if (result < 0)
        return result;
    bpf->source.fd = program_cgroup_events_fd(bpf->counters.program);
    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        if (context->setups[i].source == SOURCE_BPF)
            context->setups[i].split =
                context->watch || context->options->task_split ? SPLIT_LEAVES : SPLIT_NONE;
    }
    if (bpf->counters.config.times_charges)
        result = calibrate(bpf, pins, err);
    bpf->counters.pins = bpf->counters.config.generation ? pins : NULL;
    return result == 0 && context->watch ? program_watch_cgroups(bpf->counters.program, err)
                                         : result;
}
