#include "count/bpf/program.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "count/counter_open.h"

enum {
    WORDS_PER_BATCH = 8192,
    /* A batch must hold a whole bucket of the hash map. */
    SMALLEST_BATCH = 64,
    /* A busy CPU is done in microseconds, unless PREEMPT_RT has preempted it. */
    BUSY_TRIES = 1000,
    BUSY_PAUSE_US = 100,
    /* Bounds one poll, so that a storm of mkdir cannot hold the reader for ever. */
    CGROUP_EVENTS_PER_POLL = 1 << 20,
};

static int pass_cgroup_event(void *context, void *data, size_t size)
{
    struct tally_program *program = context;
    const struct cgroup_event *event = data;
    const bool is_wake_up = size <= offsetof(struct cgroup_event, name);
    const int result = is_wake_up ? 0 : program->visit(program->visit_context, event);

    return result == 0 && --program->events_left == 0 ? -EAGAIN : result;
}

static size_t array_size(const struct bpf_map *map)
{
    return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *map_array(const struct bpf_map *map)
{
    void *memory =
        mmap(NULL, array_size(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

    return memory == MAP_FAILED ? NULL : memory;
}

static int map_memory(struct tally_program *program, struct error *err)
{
    const struct program_options *options = &program->options;

    program->states = map_array(program->skeleton->maps.states);
    program->trace_lists = program->states ? map_array(program->skeleton->maps.trace_lists) : NULL;
    if (!program->trace_lists)
        return error_system(err, errno, "cannot map the BPF programs' state");
    program->cgroup_events =
        ring_buffer__new(program_cgroup_events_fd(program), pass_cgroup_event, program, NULL);
    if (!program->cgroup_events)
        return error_system(err, errno, "cannot map the buffer for cgroups' names");
    program->event_links = calloc(options->cpu_limit, sizeof(*program->event_links));
    program->batch_size =
        MAX(WORDS_PER_BATCH / options->config.entry_words, (uint32_t)SMALLEST_BATCH);
    program->batch_keys = calloc(program->batch_size, config_key_size(&options->config));
    program->batch_entries =
        calloc(program->batch_size, options->config.entry_words * sizeof(uint64_t));
    return program->event_links && program->batch_keys && program->batch_entries
               ? 0
               : error_no_memory(err);
}

int program_load(struct tally_program **out, const struct program_options *options,
                 struct error *err)
{
    struct tally_program *program = calloc(1, sizeof(*program));
    const size_t entries = STATE_DIRECT_MAPPED + 2 * (size_t)options->config.direct_mapped;
    const size_t entries_size = entries * options->config.entry_words * sizeof(uint64_t);

    if (!program)
        return error_no_memory(err);
    program->options = *options;
    /* Whole cache lines, so that no two CPUs write to one. */
    program->state_size = roundup(sizeof(struct cpu_state) + entries_size, (size_t)128);

    int result = program_load_skeleton(program, err);

    if (result == 0)
        result = WITH_LIBBPF_LOG(options->log, map_memory(program, err));
    if (result < 0)
        program_close(program);
    else
        *out = program;
    return result;
}

static int64_t run_on_cpu(int program, uint32_t cpu, uint64_t command, uint64_t argument)
{
    /* As many as the tracepoint has that shares the program. */
    const uint64_t arguments[] = {0, command, argument, 0};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments),
                .flags = cpu == CPU_ANY ? 0 : BPF_F_TEST_RUN_ON_CPU,
                .cpu = cpu == CPU_ANY ? 0 : cpu);

    if (bpf_prog_test_run_opts(program, &run) < 0)
        return -errno;
    return run.retval;
}

int32_t program_check_hook(const struct tally_program *program, uint32_t cpu, struct error *err)
{
    const int64_t features =
        run_on_cpu(bpf_program__fd(program->skeleton->progs.cgtally_probe), cpu, 0, 0);

    if (features < 0)
        return error_system(err, (int)-features, "cannot run a BPF program on CPU %u", cpu);
    if (!(features & FEATURE_HIERARCHY_FOUND)) {
        error_set(err, ERROR_SYSTEM, 0, "BPF cannot find this cgroup v1 hierarchy from a task");
        return -ENOTSUP;
    }
    /* No CPU counts yet; CONTROL_START orders these stores before the hook's loads. */
    for (uint32_t other = 0; other < program->options.cpu_limit; other++)
        program_cpu_state(program, other)->subsystem = program_cpu_state(program, cpu)->subsystem;
    if (program->options.hook == HOOK_SCHED_SWITCH)
        return (int32_t)features;
    if (!(features & FEATURE_CGROUP_SWITCHES)) {
        error_set(err, ERROR_SYSTEM, 0, "the perf-event hook would never fire here");
        error_hint(err,
                   "it follows the perf_event controller, which is on another hierarchy, or on "
                   "a cgroup2 mount where no controller was ever enabled");
    } else if (!(features & FEATURE_NEXT_TASK)) {
        error_set(err, ERROR_SYSTEM, 0, "the perf-event hook cannot tell which task comes next");
        error_hint(err, "it needs a kernel with CONFIG_FAIR_GROUP_SCHED");
    } else {
        return (int32_t)features;
    }
    error_hint(err, "use --hook sched-switch");
    return -ENOTSUP;
}

int program_set_event(const struct tally_program *program, uint32_t cpu, uint32_t index, int fd)
{
    const int map = bpf_map__fd(program->skeleton->maps.perf_events);
    const uint32_t key = cpu * config_event_count(&program->options.config) + index;
    const int result =
        fd < 0 ? bpf_map_delete_elem(map, &key) : bpf_map_update_elem(map, &key, &fd, 0);

    return result < 0 ? -errno : 0;
}

static int attach_watchers(struct tally_program *program)
{
    const int result = tally_bpf__attach(program->skeleton);

    if (result < 0 || program->options.config.hierarchy_id == 0)
        return result;
    program->transfer_link = bpf_program__attach_raw_tracepoint(
        program->skeleton->progs.cgtally_control, "cgroup_transfer_tasks");
    return program->transfer_link ? 0 : -errno;
}

int program_watch_cgroups(struct tally_program *program, struct error *err)
{
    const int result = WITH_LIBBPF_LOG(program->options.log, attach_watchers(program));

    return result < 0 ? error_system(err, -result, "cannot attach to the cgroup tracepoints") : 0;
}

static int attach_to_sched_switch(struct tally_bpf *skeleton)
{
    if (!skeleton->links.cgtally_switch)
        skeleton->links.cgtally_switch = bpf_program__attach(skeleton->progs.cgtally_switch);
    return skeleton->links.cgtally_switch ? 0 : -errno;
}

static int attach_to_cgroup_switches(struct tally_program *program, uint32_t cpu)
{
    const struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CGROUP_SWITCHES,
        .sample_period = 1,
    };

    if (program->event_links[cpu])
        return 0;

    const int fd = perf_open(&attr, cpu_target(cpu), -1);

    /* A CPU that has just gone offline is dropped as soon as its uevent arrives. */
    if (fd < 0)
        return fd == -ENODEV ? 0 : fd;
    /* The link takes over the descriptor. */
    program->event_links[cpu] =
        bpf_program__attach_perf_event(program->skeleton->progs.cgtally_event, fd);
    if (program->event_links[cpu])
        return 0;

    const int result = -errno;

    close(fd);
    return result;
}

int program_attach_hook(struct tally_program *program, const struct cpu_set *cpus,
                        struct error *err)
{
    const struct log *log = program->options.log;

    if (program->options.hook == HOOK_SCHED_SWITCH) {
        const int result = WITH_LIBBPF_LOG(log, attach_to_sched_switch(program->skeleton));

        return result < 0 ? error_system(err, -result, "cannot attach to sched_switch") : 0;
    }
    CPU_SET_FOR_EACH(cpu, cpus) {
        const int result = WITH_LIBBPF_LOG(log, attach_to_cgroup_switches(program, cpu));

        if (result < 0)
            return error_system(err, -result, "cannot attach to cgroup-switches on CPU %u", cpu);
    }
    return 0;
}

static void destroy_link(struct bpf_link **link)
{
    bpf_link__destroy(*link);
    *link = NULL;
}

void program_forget_cpu(struct tally_program *program, uint32_t cpu)
{
    destroy_link(&program->event_links[cpu]);
    for (uint32_t i = 0; i < config_event_count(&program->options.config); i++)
        program_set_event(program, cpu, i, -1);
}

void program_detach_hook(struct tally_program *program)
{
    destroy_link(&program->skeleton->links.cgtally_switch);
    for (uint32_t cpu = 0; cpu < program->options.cpu_limit; cpu++)
        destroy_link(&program->event_links[cpu]);
}

int64_t program_run(int control, uint32_t cpu, enum control_command command, uint64_t argument)
{
    for (uint32_t i = 0; i < BUSY_TRIES; i++) {
        const int64_t answer = run_on_cpu(control, cpu, command, argument);

        if (answer != CONTROL_BUSY)
            return answer;
        usleep(BUSY_PAUSE_US);
    }
    return -EBUSY;
}

int64_t program_control(const struct tally_program *program, uint32_t cpu,
                        enum control_command command, uint64_t argument)
{
    return program_run(bpf_program__fd(program->skeleton->progs.cgtally_control), cpu, command,
                       argument);
}

struct cpu_state *program_cpu_state(const struct tally_program *program, uint32_t cpu)
{
    return (struct cpu_state *)(program->states + cpu * program->state_size);
}

uint64_t *program_state_entry(const struct tally_program *program, uint32_t cpu, uint32_t entry)
{
    return program_cpu_state(program, cpu)->words +
           (size_t)entry * program->options.config.entry_words;
}

const struct listed_trace *program_trace_list(const struct tally_program *program, uint32_t cpu,
                                              uint32_t buffer)
{
    return program->trace_lists +
           ((size_t)cpu * 2 + buffer) * program->skeleton->rodata->config.listed_traces;
}

struct tally_signals *program_signals(const struct tally_program *program)
{
    return &program->skeleton->bss->signals;
}

/* The CPU may be adding to them, so each word is loaded whole. Nothing orders one after another. */
struct cpu_statistics program_statistics(const struct tally_program *program, uint32_t cpu)
{
    const uint64_t *shared = (const uint64_t *)&program_cpu_state(program, cpu)->statistics;
    union {
        struct cpu_statistics statistics;
        uint64_t words[sizeof(struct cpu_statistics) / sizeof(uint64_t)];
    } copy;

    for (size_t i = 0; i < LENGTH_OF(copy.words); i++)
        copy.words[i] = __atomic_load_n(&shared[i], __ATOMIC_RELAXED);
    return copy.statistics;
}

int program_drain_entries(struct tally_program *program, uint32_t buffer, entry_visitor *visit,
                          void *context)
{
    const struct tally_bpf *skeleton = program->skeleton;
    const int map = bpf_map__fd(buffer ? skeleton->maps.entries_1 : skeleton->maps.entries_0);
    const size_t entry_words = program->options.config.entry_words;
    const size_t key_size = config_key_size(&program->options.config);
    uint32_t position = 0;
    /*
     * Passing over the empty buckets is most of the cost, so an empty buffer is skipped. The flush
     * has ordered every CPU's additions to this count before us.
     */
    bool more =
        __atomic_exchange_n(&program_signals(program)->entries[buffer], 0, __ATOMIC_RELAXED) > 0;
    int result = 0;

    for (bool first = true; more && result == 0; first = false) {
        uint32_t count = program->batch_size;

        more = bpf_map_lookup_and_delete_batch(map, first ? NULL : &position, &position,
                                               program->batch_keys, program->batch_entries, &count,
                                               NULL) == 0;
        if (!more && errno != ENOENT)
            return -errno;
        for (uint32_t i = 0; i < count && result == 0; i++) {
            struct task_entry_key key = {0};

            memcpy(&key, program->batch_keys + i * key_size, key_size);
            result = visit(context, &key, program->batch_entries + i * entry_words);
        }
    }
    return result;
}

int program_poll_cgroup_events(struct tally_program *program, cgroup_event_visitor *visit,
                               void *context)
{
    program->visit = visit;
    program->visit_context = context;
    program->events_left = CGROUP_EVENTS_PER_POLL;

    const int result = ring_buffer__consume(program->cgroup_events);

    return result < 0 && result != -EAGAIN ? result : 0;
}

int program_cgroup_events_fd(const struct tally_program *program)
{
    return bpf_map__fd(program->skeleton->maps.cgroup_events);
}

void program_close(struct tally_program *program)
{
    if (!program)
        return;
    if (program->event_links)
        program_detach_hook(program);
    bpf_link__destroy(program->transfer_link);
    ring_buffer__free(program->cgroup_events);
    if (program->states)
        munmap(program->states, array_size(program->skeleton->maps.states));
    if (program->trace_lists)
        munmap(program->trace_lists, array_size(program->skeleton->maps.trace_lists));
    tally_bpf__destroy(program->skeleton);
    free(program->event_links);
    free(program->batch_keys);
    free(program->batch_entries);
    free(program);
}
