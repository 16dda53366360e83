#include "count/bpf/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "count/counter_open.h"

enum {
    ROWS_PER_BATCH = 1024,
    /* Bounds one drain, so that a storm of mkdir cannot hold the reader for ever. */
    NOTICES_PER_DRAIN = 1 << 20,
};

static const struct watch {
    const char *tracepoint;
    enum loaded_part program;
    bool v1_only;
} watches[] = {
    {"cgroup_mkdir", PROGRAM_MKDIR, false},
    {"cgroup_rmdir", PROGRAM_RMDIR, false},
    {"cgroup_attach_task", PROGRAM_CONTROL, false},
    {"cgroup_transfer_tasks", PROGRAM_CONTROL, true},
    {"cgroup_rename", PROGRAM_RENAME, true},
};

struct mapping {
    char *bytes;
    size_t size;
};

/* A program stays attached for as long as its descriptor here is open. */
struct tally_program {
    struct program_options options;
    struct loaded_object object;
    struct ring_buffer *notices;
    struct mapping states, globals;
    int watch_fds[LENGTH_OF(watches)];
    struct row_key *batch_keys;
    uint64_t *batch_rows;
    /* During program_drain_notices(). */
    notice_visitor *visit_notice;
    void *visit_context;
    uint32_t notices_left;
    int hook_fds[]; /* by CPU; sched_switch needs only the first */
};

static int pass_notice(void *context, void *data, size_t size)
{
    struct tally_program *program = context;
    const struct notice *notice = data;
    const int result = notice->kind == NOTICE_WAKE || size <= offsetof(struct notice, name)
                           ? 0
                           : program->visit_notice(program->visit_context, notice);

    return result == 0 && --program->notices_left == 0 ? -EAGAIN : result;
}

static bool map_shared(struct mapping *mapping, int fd, size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (bytes != MAP_FAILED)
        *mapping = (struct mapping){bytes, size};
    return bytes != MAP_FAILED;
}

static void unmap(const struct mapping *mapping)
{
    if (mapping->bytes)
        munmap(mapping->bytes, mapping->size);
}

static int map_memory(struct tally_program *program, struct error *err)
{
    const struct program_options *options = &program->options;
    const struct loaded_object *object = &program->object;

    if (!map_shared(&program->states, object->fds[MAP_STATES],
                    object->state_size * options->cpu_limit) ||
        !map_shared(&program->globals, object->fds[MAP_GLOBALS],
                    object->signals_offset + sizeof(struct tally_signals)))
        return error_system(err, errno, "cannot map the BPF programs' state");
    program->notices = ring_buffer__new(program_notice_fd(program), pass_notice, program, NULL);
    if (!program->notices)
        return error_system(err, errno, "cannot map the buffer for cgroups' names");
    program->batch_keys = calloc(ROWS_PER_BATCH, sizeof(*program->batch_keys));
    program->batch_rows = calloc(ROWS_PER_BATCH, options->config.row_words * sizeof(uint64_t));
    return program->batch_keys && program->batch_rows ? 0 : error_no_memory(err);
}

int program_load(struct tally_program **out, const struct program_options *options,
                 struct error *err)
{
    struct tally_program *program =
        calloc(1, sizeof(*program) + options->cpu_limit * sizeof(program->hook_fds[0]));

    if (!program)
        return error_no_memory(err);
    program->options = *options;
    for (size_t i = 0; i < LENGTH_OF(watches); i++)
        program->watch_fds[i] = -1;
    for (uint32_t cpu = 0; cpu < options->cpu_limit; cpu++)
        program->hook_fds[cpu] = -1;

    int result = loaded_object_open(&program->object, options, err);

    if (result == 0)
        result = QUIETLY(map_memory(program, err));
    if (result < 0)
        program_close(program);
    else
        *out = program;
    return result;
}

static int64_t run_on_cpu(int program, uint32_t cpu, uint64_t request, uint64_t argument)
{
    /* As many as the tracepoint has that shares the program. */
    const uint64_t arguments[] = {0, request, argument, 0};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments),
                .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

    if (bpf_prog_test_run_opts(program, &run) < 0)
        return -errno;
    return run.retval;
}

int32_t program_check_hook(const struct tally_program *program, uint32_t cpu, struct error *err)
{
    const int64_t facts = run_on_cpu(program->object.fds[PROGRAM_FACTS], cpu, 0, 0);

    if (facts < 0)
        return error_system(err, (int)-facts, "cannot run a BPF program on CPU %u", cpu);
    if (!(facts & FACT_HIERARCHY_FOUND)) {
        error_set(err, ERROR_SYSTEM, 0, "BPF cannot find this cgroup v1 hierarchy from a task");
        return -ENOTSUP;
    }
    for (uint32_t other = 0; other < program->options.cpu_limit; other++)
        program_cpu_state(program, other)->subsystem = program_cpu_state(program, cpu)->subsystem;
    if (program->options.hook == HOOK_SCHED_SWITCH)
        return (int32_t)facts;
    if (!(facts & FACT_CGROUP_SWITCHES_FIRE)) {
        error_set(err, ERROR_SYSTEM, 0, "the perf-event hook would never fire here");
        error_hint(err,
                   "it follows the perf_event controller, which is on another hierarchy, or on "
                   "a cgroup2 mount where no controller was ever enabled");
    } else if (!(facts & FACT_NEXT_TASK_KNOWN)) {
        error_set(err, ERROR_SYSTEM, 0, "the perf-event hook cannot tell which task comes next");
        error_hint(err, "it needs a kernel with CONFIG_FAIR_GROUP_SCHED");
    } else {
        return (int32_t)facts;
    }
    error_hint(err, "use --hook sched-switch");
    return -ENOTSUP;
}

int program_set_event(const struct tally_program *program, uint32_t cpu, uint32_t slot, int fd)
{
    const int map = program->object.fds[MAP_EVENTS];
    const uint32_t index = cpu * config_slot_count(&program->options.config) + slot;
    const int result =
        fd < 0 ? bpf_map_delete_elem(map, &index) : bpf_map_update_elem(map, &index, &fd, 0);

    return result < 0 ? -errno : 0;
}

int program_watch_cgroups(struct tally_program *program, struct error *err)
{
    for (size_t i = 0; i < LENGTH_OF(watches); i++) {
        if (watches[i].v1_only && program->options.config.hierarchy_id == 0)
            continue;
        program->watch_fds[i] =
            bpf_raw_tracepoint_open(watches[i].tracepoint, program->object.fds[watches[i].program]);
        if (program->watch_fds[i] < 0)
            return error_system(err, errno, "cannot attach to %s", watches[i].tracepoint);
    }
    return 0;
}

static int attach_to_cgroup_switches(struct tally_program *program, uint32_t cpu)
{
    const struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CGROUP_SWITCHES,
        .sample_period = 1,
    };
    const int fd = perf_open(&attr, site_on(cpu), -1);

    /* A CPU that has just gone offline is dropped as soon as that is heard of. */
    if (fd < 0)
        return fd == -ENODEV ? 0 : fd;
    program->hook_fds[cpu] = fd;
    return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program->object.fds[PROGRAM_HOOK]) < 0 ? -errno : 0;
}

int program_attach_hook(struct tally_program *program, const struct cpu_set *cpus,
                        struct error *err)
{
    if (program->options.hook == HOOK_SCHED_SWITCH) {
        int *fd = &program->hook_fds[0];

        if (*fd < 0)
            *fd = bpf_raw_tracepoint_open(NULL, program->object.fds[PROGRAM_HOOK]);
        return *fd < 0 ? error_system(err, errno, "cannot attach to sched_switch") : 0;
    }
    CPU_SET_FOR_EACH(cpu, cpus) {
        const int result = program->hook_fds[cpu] < 0 ? attach_to_cgroup_switches(program, cpu) : 0;

        if (result < 0)
            return error_system(err, -result, "cannot attach to cgroup-switches on CPU %u", cpu);
    }
    return 0;
}

void program_forget_cpu(struct tally_program *program, uint32_t cpu)
{
    if (program->options.hook == HOOK_PERF_EVENT)
        file_close(&program->hook_fds[cpu]);
    for (uint32_t slot = 0; slot < config_slot_count(&program->options.config); slot++)
        program_set_event(program, cpu, slot, -1);
}

void program_detach_hook(struct tally_program *program)
{
    for (uint32_t cpu = 0; cpu < program->options.cpu_limit; cpu++)
        file_close(&program->hook_fds[cpu]);
}

int64_t program_control(const struct tally_program *program, uint32_t cpu,
                        enum control_request request, uint64_t argument)
{
    return run_on_cpu(program->object.fds[PROGRAM_CONTROL], cpu, request, argument);
}

struct cpu_state *program_cpu_state(const struct tally_program *program, uint32_t cpu)
{
    return (struct cpu_state *)(program->states.bytes + cpu * program->object.state_size);
}

uint64_t *program_state_row(const struct tally_program *program, uint32_t cpu, uint32_t row)
{
    return program_cpu_state(program, cpu)->words + (size_t)row * program->options.config.row_words;
}

volatile struct tally_signals *program_signals(const struct tally_program *program)
{
    return (volatile struct tally_signals *)(program->globals.bytes +
                                             program->object.signals_offset);
}

int program_drain_rows(struct tally_program *program, uint32_t bank, row_visitor *visit,
                       void *context)
{
    const int map = program->object.fds[bank ? MAP_ROWS_1 : MAP_ROWS_0];
    const size_t row_words = program->options.config.row_words;
    uint32_t position = 0;
    /* Passing over the empty buckets is most of the cost, so an empty bank is worth knowing. */
    bool more = program_signals(program)->rows[bank] > 0;
    int result = 0;

    program_signals(program)->rows[bank] = 0;
    for (bool first = true; more && result == 0; first = false) {
        uint32_t count = ROWS_PER_BATCH;

        more = bpf_map_lookup_and_delete_batch(map, first ? NULL : &position, &position,
                                               program->batch_keys, program->batch_rows, &count,
                                               NULL) == 0;
        if (!more && errno != ENOENT)
            return -errno;
        for (uint32_t i = 0; i < count && result == 0; i++)
            result = visit(context, program->batch_keys[i], program->batch_rows + i * row_words);
    }
    return result;
}

int program_drain_notices(struct tally_program *program, notice_visitor *visit, void *context)
{
    program->visit_notice = visit;
    program->visit_context = context;
    program->notices_left = NOTICES_PER_DRAIN;

    const int result = ring_buffer__consume(program->notices);

    return result < 0 && result != -EAGAIN ? result : 0;
}

int program_notice_fd(const struct tally_program *program)
{
    return program->object.fds[MAP_NOTICES];
}

void program_close(struct tally_program *program)
{
    if (!program)
        return;
    program_detach_hook(program);
    for (size_t i = 0; i < LENGTH_OF(watches); i++)
        file_close(&program->watch_fds[i]);
    ring_buffer__free(program->notices);
    unmap(&program->states);
    unmap(&program->globals);
    loaded_object_close(&program->object);
    free(program->batch_keys);
    free(program->batch_rows);
    free(program);
}
