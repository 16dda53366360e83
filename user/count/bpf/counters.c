#include "count/bpf/counters.h"

#include <sched.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "count/bpf/waits.h"
#include "count/counter_open.h"
#include "count/pins/generation.h"

enum {
    /* A quarter of it wakes the reader, so it need only outlast the reader's delay. */
    DEFAULT_ENTRIES_PER_CPU = 1 << 13,
    DEFAULT_ENTRIES_AT_LEAST = 1 << 16,
    DEFAULT_ENTRIES_AT_MOST = 1 << 20,
    DEFAULT_NAME_BUFFER = 1 << 20,
    DIRECT_MAPPED_WORDS = 2048, /* for each CPU and buffer */
};

/* The short cuts that one attempt at loading takes. */
struct attempt {
    bool rdonly_cast, run_queue, direct_loads;
};

/* All give the same counts. The first that the kernel takes, and that passes its trial, is used. */
static const struct attempt attempts[] = {
    {true, true, true},
    {false, true, true},
    {false, false, true},
    {false, false, false},
};

static int open_cpu(struct bpf_counters *counters, uint32_t cpu, struct error *err)
{
    const uint32_t count = counters->context->options->counter_count;
    struct counted_cpu *counted = &counters->by_cpu[cpu];

    if (!counted->fds)
        counted->fds = calloc(count, sizeof(*counted->fds));
    if (!counted->totals)
        counted->totals = calloc(count, 2 * sizeof(*counted->totals));
    if (!counted->fds || !counted->totals)
        return error_no_memory(err);
    counted->times = counted->totals + count;

    const int result =
        counters_open(counters->context, SOURCE_BPF, cpu_target(cpu), counted->fds, err);

    if (result == 0)
        cpu_set_add(&counters->open, cpu);
    return result == -ESRCH ? 0 : result;
}

static int open_all_cpus(struct bpf_counters *counters, struct error *err)
{
    const struct source_context *context = counters->context;
    struct cpu_set cpus;
    size_t descriptors = 0;

    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        if (context->setups[i].source == SOURCE_BPF)
            cpu_set_unite(&counters->planned, &context->options->counters[i].cpus);
    }
    CPU_SET_FOR_EACH(cpu, &counters->planned)
        counters->cpu_limit = cpu + 1;
    cpus = counters->planned;
    cpu_set_intersect(&cpus, &context->online);
    if (cpu_set_count(&cpus) == 0 || counters->cpu_limit == 0)
        return error_input(err, "none of the CPUs to count is online");
    counters->by_cpu = calloc(counters->cpu_limit, sizeof(*counters->by_cpu));
    counters->layouts = calloc(context->options->counter_count + 1, sizeof(*counters->layouts));
    if (!counters->by_cpu || !counters->layouts)
        return error_no_memory(err);
    CPU_SET_FOR_EACH(cpu, &cpus)
        descriptors += counters_at(context, SOURCE_BPF, cpu_target(cpu));

    int result = descriptors_reserve(context, descriptors, err);

    CPU_SET_FOR_EACH(cpu, &cpus)
        result = result < 0 ? result : open_cpu(counters, cpu, err);
    return result;
}

/* The map keeps it open. */
static int add_group_clock(const struct bpf_counters *counters, uint32_t cpu, uint32_t leader)
{
    const struct perf_event_attr attr = {
        .size = sizeof(attr), .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK};
    int fd = perf_open(&attr, cpu_target(cpu), counters->by_cpu[cpu].fds[leader]);

    if (fd < 0)
        return fd == -ENODEV ? 0 : fd;

    const int result =
        program_set_event(counters->program, cpu, counters->layouts[leader].clock_index, fd);

    file_close(&fd);
    return result;
}

static int hand_to_bpf(const struct bpf_counters *counters, uint32_t cpu, struct error *err)
{
    const struct collector_options *options = counters->context->options;

    for (uint32_t i = 0; i < options->counter_count; i++) {
        const int fd = counters->by_cpu[cpu].fds[i];

        if (fd < 0 || counters->layouts[i].method < METHOD_DIRECT)
            continue;

        int result = program_set_event(counters->program, cpu, counters->layouts[i].index, fd);

        if (result == 0 && counters->layouts[i].clock_word)
            result = add_group_clock(counters, cpu, i);
        if (result < 0)
            return error_system(err, -result, "BPF cannot read %s", options->counters[i].name);
    }
    return 0;
}

static int enable_cpu(const struct bpf_counters *counters, uint32_t cpu, struct error *err)
{
    const int result = counters_switch(counters->context, counters->by_cpu[cpu].fds, true);

    return result < 0 ? error_system(err, -result, "cannot enable the counters of CPU %u", cpu) : 0;
}

static int start_cpu(const struct bpf_counters *counters, uint32_t cpu, struct error *err)
{
    const int64_t result = generation_start_cpu(counters->pins, counters->program, cpu);

    if (result == CONTROL_NO_RUN_QUEUE)
        return error_system(err, ENOTSUP, "BPF cannot find the run queue of CPU %u", cpu);
    if (result < 0 && result != -ENXIO)
        return error_system(err, (int)-result, "cannot start counting on CPU %u", cpu);
    return 0;
}

static void stop_cpu(const struct bpf_counters *counters, uint32_t cpu)
{
    /* It fails on an offline CPU, where nothing runs that could race with the store. */
    if (program_control(counters->program, cpu, CONTROL_STOP, 0) < 0)
        program_cpu_state(counters->program, cpu)->counting = 0;
}

/* The kernel's own event for switches would cost each one more than all the rest of the hook. */
static bool choose_switch_counting(const struct source_context *context, bool from_run_queue)
{
    bool changed = false;

    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        const bool without_event = from_run_queue && counter_is_plain_switches(context, i);

        changed |= context->setups[i].without_event != without_event;
        context->setups[i].without_event = without_event;
    }
    return changed;
}

/* Everything is opened again, since such an event may lead a group. */
static int open_switch_events(struct bpf_counters *counters, struct error *err)
{
    int result = 0;

    if (!choose_switch_counting(counters->context, false))
        return 0;
    CPU_SET_FOR_EACH(cpu, &counters->open) {
        counters_close(counters->context, counters->by_cpu[cpu].fds);
        result = result < 0 ? result : open_cpu(counters, cpu, err);
    }
    return result;
}

static uint32_t max_entries(const struct bpf_counters *counters)
{
    const uint32_t wanted = counters->context->options->max_rows;
    const uint32_t usual = MAX(cpu_set_count(&counters->open) * DEFAULT_ENTRIES_PER_CPU,
                               (uint32_t)DEFAULT_ENTRIES_AT_LEAST);

    return wanted ? wanted : MIN(usual, (uint32_t)DEFAULT_ENTRIES_AT_MOST);
}

/* They come on top of --max-rows, and so are kept to a small part of it. */
static uint32_t direct_mapped_entries(const struct bpf_counters *counters)
{
    uint32_t count = counters->config.task_word ? 0 : DIRECT_MAPPED_LIMIT;

    while (count * counters->config.entry_words > DIRECT_MAPPED_WORDS ||
           count * cpu_set_count(&counters->open) > max_entries(counters) / DIRECT_MAPPED_LIMIT)
        count /= 2;
    return count;
}

static int load_program(struct bpf_counters *counters, struct attempt attempt, struct error *err)
{
    const struct source_context *context = counters->context;
    const struct collector_options *options = context->options;
    struct read_abilities abilities = {.short_cuts = attempt.direct_loads, .read_value = true};
    const uint32_t here = (uint32_t)sched_getcpu();
    const uint32_t cpu =
        cpu_set_has(&counters->open, here) ? here : cpu_set_next(&counters->open, 0);

    counters->config = (struct tally_config){
        .hierarchy_id = context->watch ? context->watch->mount.hierarchy_id : 0,
        .times_charges = options->estimate_overhead || options->budget_percent > 0,
    };
    if (!attempt.run_queue)
        waits_give_up(context);
    /* Probing takes a millisecond, so only if the helper would be used. */
    read_methods_assign(context, abilities, counters->layouts, &counters->config);
    if (counters->config.timed_events > 0 && !kernel_has_read_value()) {
        abilities.read_value = false;
        read_methods_assign(context, abilities, counters->layouts, &counters->config);
    }
    if (options->task_split)
        counters->config.task_word = counters->config.entry_words++;
    counters->config.direct_mapped = direct_mapped_entries(counters);
    counters->config.names_threads = options->task_split == TASK_SPLIT_THREAD;
    counters->config.flushes_remotely = options->hook != HOOK_PERF_EVENT && !options->task_split;
    generation_configure(options->resumption ? options->resumption->pins : NULL, &counters->config);
    program_close(counters->program);
    counters->program = NULL;

    const struct program_options wanted = {
        .config = counters->config,
        .hook = options->hook == HOOK_AUTO ? HOOK_SCHED_SWITCH : options->hook,
        .cpu_limit = counters->cpu_limit,
        .max_entries = max_entries(counters),
        .name_buffer_size =
            options->name_buffer_size ? options->name_buffer_size : DEFAULT_NAME_BUFFER,
        /* sched_switch on cgroup2 is always right, and the question takes a tenth of start-up. */
        .with_probe = options->hook == HOOK_PERF_EVENT || counters->config.hierarchy_id != 0,
        .with_rdonly_cast = attempt.rdonly_cast,
        .roots = options->roots,
        .log = options->log,
    };
    int result = program_load(&counters->program, &wanted, err);

    CPU_SET_FOR_EACH(each, &counters->open)
        result = result < 0 ? result : hand_to_bpf(counters, each, err);
    if (result == 0 && wanted.with_probe) {
        const int32_t features = program_check_hook(counters->program, cpu, err);

        result = MIN(features, 0);
    }
    return result < 0 ? result : bpf_counters_try(counters, cpu, err);
}

/* The verifier's refusals and a failed check are worth another try, in a plainer way. */
static bool plainer_may_work(int result, bool used_kfunc)
{
    return result == -EINVAL || result == -EACCES || result == -EPROTO ||
           (used_kfunc && result == -EPERM);
}

int bpf_counters_open(struct bpf_counters *counters, struct source_context *context,
                      struct error *err)
{
    const struct collector_options *options = context->options;
    const struct attempt *const plainest = &attempts[LENGTH_OF(attempts) - 1];
    const struct attempt *attempt = options->without_short_cuts ? plainest : attempts;

    *counters = (struct bpf_counters){
        .context = context, .clock_offset_ns = clock_namespace_offset_ns(options->roots.procfs)};
    choose_switch_counting(context, attempt->run_queue);

    int result = open_all_cpus(counters, err);

    if (result < 0)
        return result;
    counters->opened = true;
    result = load_program(counters, *attempt, err);
    while (attempt < plainest && plainer_may_work(result, attempt->rdonly_cast)) {
        error_hint(err, "trying a slower way to read the counters");
        log_error(options->log, LOG_LEVEL_DEBUG, err);
        attempt++;
        result = attempt->run_queue ? 0 : open_switch_events(counters, err);
        result = result < 0 ? result : load_program(counters, *attempt, err);
    }
    if (result == 0) {
        log_printf(options->log, LOG_LEVEL_DEBUG,
                   "BPF reads %u counters by a load, %u by a helper and %u with their times",
                   counters->config.direct_events + (counters->config.switches_word != 0),
                   counters->config.helper_events, counters->config.timed_events);
    }
    return result;
}

void bpf_counters_release(struct bpf_counters *counters)
{
    if (counters->config.direct_events == 0)
        return;
    counters->released = true;
    CPU_SET_FOR_EACH(cpu, &counters->open) {
        /* That takes whole groups, since their members have their times in common. */
        for (uint32_t i = counters->context->options->counter_count; i-- > 0;) {
            const struct counter_layout *layout = &counters->layouts[i];

            if (layout->times != TIMES_OF_SLICE)
                continue;
            if (layout->method >= METHOD_DIRECT)
                program_set_event(counters->program, cpu, layout->index, -1);
            file_close(&counters->by_cpu[cpu].fds[i]);
        }
    }
}

static int reopen_cpu(const struct bpf_counters *counters, uint32_t cpu, struct error *err)
{
    const int result = counters_reopen(counters->context, SOURCE_BPF, cpu_target(cpu),
                                       counters->by_cpu[cpu].fds, err);

    return result == 0 ? hand_to_bpf(counters, cpu, err) : result == -ESRCH ? 0 : result;
}

int bpf_counters_resume(struct bpf_counters *counters, struct error *err)
{
    int result = 0;

    CPU_SET_FOR_EACH(cpu, &counters->open)
        result = result < 0 || !counters->released ? result : reopen_cpu(counters, cpu, err);
    if (result == 0)
        result = program_attach_hook(counters->program, &counters->open, err);
    counters->released = false;
    counters->running = true;
    /* In two passes, so that the CPUs start as nearly together as they are flushed. */
    CPU_SET_FOR_EACH(cpu, &counters->open)
        result = result < 0 ? result : enable_cpu(counters, cpu, err);
    CPU_SET_FOR_EACH(cpu, &counters->open)
        result = result < 0 ? result : start_cpu(counters, cpu, err);
    if (result == 0)
        generation_end_predecessors(counters->pins, counters->program);
    return result;
}

void bpf_counters_pause(struct bpf_counters *counters)
{
    if (!counters->running)
        return;
    counters->running = false;
    CPU_SET_FOR_EACH(cpu, &counters->open)
        stop_cpu(counters, cpu);
    CPU_SET_FOR_EACH(cpu, &counters->open)
        counters_switch(counters->context, counters->by_cpu[cpu].fds, false);
    program_detach_hook(counters->program);
}

void bpf_counters_drop_cpu(struct bpf_counters *counters, uint32_t cpu)
{
    const size_t entry_size = counters->config.entry_words * sizeof(uint64_t);

    if (!cpu_set_has(&counters->open, cpu))
        return;
    stop_cpu(counters, cpu);
    program_forget_cpu(counters->program, cpu);
    counters_close(counters->context, counters->by_cpu[cpu].fds);
    /* The CPU has stopped, and CONTROL_STOP has ordered its last stores before this one. */
    memset(program_state_entry(counters->program, cpu, STATE_LAST), 0, entry_size);
    memset(counters->by_cpu[cpu].totals, 0,
           counters->context->options->counter_count * sizeof(struct reading));
    cpu_set_remove(&counters->open, cpu);
}

int bpf_counters_add_cpu(struct bpf_counters *counters, uint32_t cpu, struct error *err)
{
    int result = cpu_set_has(&counters->planned, cpu) ? open_cpu(counters, cpu, err) : 0;

    if (result < 0 || !cpu_set_has(&counters->open, cpu))
        return result;
    /* It is not counting yet; CONTROL_START orders this before the hook's loads. */
    program_cpu_state(counters->program, cpu)->buffer = counters->buffer;
    result = hand_to_bpf(counters, cpu, err);
    if (result < 0 || !counters->running)
        return result;
    result = program_attach_hook(counters->program, &counters->open, err);
    if (result == 0)
        result = enable_cpu(counters, cpu, err);
    return result < 0 ? result : start_cpu(counters, cpu, err);
}

void bpf_counters_close(struct bpf_counters *counters)
{
    program_close(counters->program);
    for (uint32_t cpu = 0; counters->by_cpu && cpu < counters->cpu_limit; cpu++) {
        if (cpu_set_has(&counters->open, cpu))
            counters_close(counters->context, counters->by_cpu[cpu].fds);
        free(counters->by_cpu[cpu].fds);
        free(counters->by_cpu[cpu].totals);
    }
    free(counters->by_cpu);
    free(counters->layouts);
    array_free(&counters->ran);
}
