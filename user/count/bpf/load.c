#include "count/bpf/program.h"

#include <bpf/bpf.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "count/privilege.h"
#include "tally_no_kfunc.skel.h"

enum {
    PREALLOCATED_ENTRY_LIMIT = 32768,
    PREALLOCATED_WORD_LIMIT = 128 * PREALLOCATED_ENTRY_LIMIT,
    LEAST_TRACES = 1 << 17,
    /* For all CPUs, and the bounds of one CPU's share. */
    LISTED_TRACES = 1 << 15,
    LEAST_LISTED_TRACES = 256,
    MOST_LISTED_TRACES = 8192,
    /* Of two tasks each. */
    ARRIVALS_PER_CPU = 1024,
    LEAST_ARRIVALS = 4096,
    /* Groups that have been throttled on a CPU. */
    THROTTLES_PER_CPU = 256,
    LEAST_THROTTLES = 2048,
    /* A verifier's log can run to megabytes, and ends with the reason. */
    MESSAGE_TAIL_SHOWN = 4000,
};

/* libbpf's callback takes no context. This is set only within WITH_LIBBPF_LOG(). */
static _Thread_local const struct log *libbpf_log;

PRINTF_LIKE(2, 0)
static int print_to_log(enum libbpf_print_level level, const char *format, va_list arguments)
{
    char *message;
    /* Its debug level lists every section and relocation: over a thousand lines. */
    const int length = level == LIBBPF_DEBUG ? -1 : vasprintf(&message, format, arguments);

    if (length < 0)
        return 0;
    for (char *rest = message + length - MIN(length, MESSAGE_TAIL_SHOWN); rest && *rest;)
        log_printf(libbpf_log, LOG_LEVEL_DEBUG, "%s", strsep(&rest, "\n"));
    free(message);
    return 0;
}

libbpf_print_fn_t libbpf_log_begin(const struct log *log)
{
    libbpf_log = log;
    return libbpf_set_print(print_to_log);
}

void libbpf_log_end(libbpf_print_fn_t printer)
{
    libbpf_set_print(printer);
    libbpf_log = NULL;
}

/* Not below a replaceable root, because libbpf looks nowhere else. */
bool kernel_has_btf(void)
{
    return access("/sys/kernel/btf/vmlinux", R_OK) == 0;
}

int event_map_create(void)
{
    return bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, NULL, sizeof(uint32_t), sizeof(uint32_t),
                          1, NULL);
}

/*
 * libbpf's probe goes by the verifier's wording, which has changed. This loads a valid call, with
 * arguments that suit both helpers.
 */
static bool may_call(enum bpf_func_id helper)
{
    const int32_t size = sizeof(struct bpf_perf_event_value);
    const int map = event_map_create();
    const struct bpf_insn call[] = {
        {BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, map},
        {0},
        {BPF_ALU64 | BPF_MOV, BPF_REG_2, 0, 0, 0},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_3, BPF_REG_10, 0, 0},
        {BPF_ALU64 | BPF_ADD, BPF_REG_3, 0, 0, -size},
        {BPF_ALU64 | BPF_MOV, BPF_REG_4, 0, 0, size},
        {BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };

    if (map < 0)
        return false;

    const int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual MIT/GPL", call,
                                      LENGTH_OF(call), NULL);

    close(map);
    return program >= 0 && close(program) == 0;
}

bool kernel_has_read(void)
{
    return may_call(BPF_FUNC_perf_event_read);
}

bool kernel_has_read_value(void)
{
    return may_call(BPF_FUNC_perf_event_read_value);
}

/*
 * Allocating with the run queue locked is safe only with the BPF allocator, which has no probe of
 * its own but came in the same release as this map type.
 */
static bool can_allocate_in_hook(void)
{
    return libbpf_probe_bpf_map_type(BPF_MAP_TYPE_USER_RINGBUF, NULL) != 0;
}

static uint32_t ring_size(uint32_t wanted)
{
    uint32_t size = (uint32_t)sysconf(_SC_PAGESIZE);

    while (size < wanted && size < UINT32_C(1) << 30)
        size *= 2;
    return size;
}

/* Here and below, libbpf's setters fail only once the object is loaded. */
static void size_wait_maps(const struct tally_program *program, uint32_t entries, bool on_demand)
{
    const struct program_options *options = &program->options;
    struct tally_bpf *skeleton = program->skeleton;
    struct bpf_map *const buffers[] = {skeleton->maps.traces_0, skeleton->maps.traces_1};
    const bool traces_waits = options->config.traces_waits;
    const uint32_t traces = on_demand ? MAX(entries, (uint32_t)LEAST_TRACES) : entries;
    uint32_t listed = traces_waits ? MOST_LISTED_TRACES : 1;
    uint32_t arrivals = options->config.wait_word ? LEAST_ARRIVALS : 1;

    while (arrivals > 1 && arrivals < options->cpu_limit * ARRIVALS_PER_CPU)
        arrivals *= 2;
    skeleton->rodata->config.arrival_mask = arrivals - 1;
    bpf_map__set_max_entries(skeleton->maps.arrivals, arrivals);
    while (listed > LEAST_LISTED_TRACES && listed * options->cpu_limit > LISTED_TRACES)
        listed /= 2;
    skeleton->rodata->config.listed_traces = listed;
    bpf_map__set_max_entries(skeleton->maps.trace_lists, 2 * listed * options->cpu_limit);
    bpf_map__set_max_entries(skeleton->maps.trace_index, listed * options->cpu_limit);
    /* Late, since each early read costs, and a trace that finds no room loses no count. */
    skeleton->rodata->config.wake_at_traces = traces - traces / 4;
    for (size_t i = 0; i < LENGTH_OF(buffers); i++) {
        bpf_map__set_max_entries(buffers[i], traces_waits ? traces : 1);
        bpf_map__set_map_flags(buffers[i], on_demand && traces_waits ? BPF_F_NO_PREALLOC : 0);
    }
    bpf_map__set_max_entries(skeleton->maps.throttles,
                             traces_waits ? LEAST_THROTTLES + options->cpu_limit * THROTTLES_PER_CPU
                                          : 1);
}

static void size_maps(const struct tally_program *program)
{
    const struct program_options *options = &program->options;
    struct tally_bpf *skeleton = program->skeleton;
    struct bpf_map *const buffers[] = {skeleton->maps.entries_0, skeleton->maps.entries_1};
    const bool on_demand = can_allocate_in_hook();
    const uint32_t preallocated = MIN(PREALLOCATED_WORD_LIMIT / options->config.entry_words,
                                      (uint32_t)PREALLOCATED_ENTRY_LIMIT);
    const uint32_t entries =
        on_demand ? options->max_entries : MIN(options->max_entries, preallocated);

    skeleton->rodata->config.wake_at_entries = entries / 4 + 1;
    skeleton->rodata->config.task_entries = entries - entries / 4;
    for (size_t i = 0; i < LENGTH_OF(buffers); i++) {
        bpf_map__set_max_entries(buffers[i], entries);
        bpf_map__set_key_size(buffers[i], config_key_size(&options->config));
        bpf_map__set_value_size(buffers[i],
                                options->config.entry_words * (uint32_t)sizeof(uint64_t));
        bpf_map__set_map_flags(buffers[i], on_demand ? BPF_F_NO_PREALLOC : 0);
    }
    size_wait_maps(program, entries, on_demand);
    bpf_map__set_value_size(skeleton->maps.states, (uint32_t)program->state_size);
    bpf_map__set_max_entries(skeleton->maps.states, options->cpu_limit);
    bpf_map__set_max_entries(skeleton->maps.perf_events,
                             options->cpu_limit * config_event_count(&options->config) + 1);
    /* Or the events would be freed with our descriptor, under a hook that has their addresses. */
    if (options->config.generation)
        bpf_map__set_map_flags(skeleton->maps.perf_events, BPF_F_PRESERVE_ELEMS);
    bpf_map__set_max_entries(skeleton->maps.cgroup_events, ring_size(options->name_buffer_size));
}

static void choose_programs(struct tally_bpf *skeleton, const struct program_options *options)
{
    skeleton->rodata->config.sees_every_switch = options->hook == HOOK_SCHED_SWITCH;
    bpf_program__set_autoload(skeleton->progs.cgtally_switch, options->hook == HOOK_SCHED_SWITCH);
    bpf_program__set_autoload(skeleton->progs.cgtally_event, options->hook == HOOK_PERF_EVENT);
    bpf_program__set_autoload(skeleton->progs.cgtally_probe, options->with_probe);
    bpf_program__set_autoload(skeleton->progs.cgtally_rename, options->config.hierarchy_id != 0);
    /* The hook comes and goes with counting. */
    bpf_program__set_autoattach(skeleton->progs.cgtally_switch, false);
}

/*
 * The programs are built twice, with the same maps and variables. An object that merely names a
 * kfunc which the kernel lacks can fail to load: libbpf before 1.3 then searches the modules' BTF,
 * which takes CAP_SYS_ADMIN, and Linux 5.13 to 5.15 refuse the call even in dead code.
 */
static struct tally_bpf *open_skeleton(bool with_rdonly_cast)
{
    if (with_rdonly_cast)
        return tally_bpf__open();

    struct tally_bpf *skeleton = calloc(1, sizeof(*skeleton));
    int result = skeleton ? tally_bpf__create_skeleton(skeleton) : -ENOMEM;

    if (result == 0) {
        struct bpf_object_skeleton *parts = skeleton->skeleton;

        parts->data = tally_no_kfunc_bpf__elf_bytes(&parts->data_sz);
        result = bpf_object__open_skeleton(parts, NULL);
    }
    if (result == 0)
        return skeleton;
    tally_bpf__destroy(skeleton);
    errno = -result;
    return NULL;
}

static int open_and_load(struct tally_program *program)
{
    program->skeleton = open_skeleton(program->options.with_rdonly_cast);
    if (!program->skeleton)
        return errno ? -errno : -ENOMEM;
    program->skeleton->rodata->config = program->options.config;
    size_maps(program);
    choose_programs(program->skeleton, &program->options);

    const int result = tally_bpf__load(program->skeleton);

    /* If libbpf's own probe for maps that can be mapped fails, it loads the variables unmapped. */
    return result == 0 && !program->skeleton->bss ? -EOPNOTSUPP : result;
}

int program_load_skeleton(struct tally_program *program, struct error *err)
{
    const struct program_options *options = &program->options;
    int result = WITH_LIBBPF_LOG(options->log, open_and_load(program));

    if (result == 0)
        return 0;
    if (result != -EPERM && !kernel_has_btf()) {
        error_set(err, ERROR_SYSTEM, 0, "cannot load the BPF programs: the kernel has no BTF");
        error_hint(err, "/sys/kernel/btf/vmlinux needs a kernel with CONFIG_DEBUG_INFO_BTF");
        return -ENOTSUP;
    }
    result = error_system(err, -result, "cannot load the BPF programs");
    if (result == -EPERM || (result == -EACCES && !privileges_read(&options->roots).perfmon))
        privileges_explain_bpf(&options->roots, err);
    else if (result == -E2BIG)
        error_hint(err, "this kernel's verifier gives up on so many counters; count fewer");
    else
        error_hint(err, "-v shows what libbpf and the kernel's verifier said");
    return result;
}
