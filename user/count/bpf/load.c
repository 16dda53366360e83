#include "count/bpf/load.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <bpf/skel_internal.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "count/privilege.h"

#ifdef __clang_analyzer__
/* The analyser assumes that nothing in a system header frees, and finds the skeleton leaking. */
void destroy_skeleton_unseen(struct bpf_object_skeleton *skeleton);
#define bpf_object__destroy_skeleton destroy_skeleton_unseen
#endif
#include "tally.skel.h"

enum {
    PREALLOCATED_ROW_LIMIT = 32768,
    VERIFIER_LOG_SIZE = 1 << 16,
    VERIFIER_LOG_SHOWN = 1500,
    MAP_COUNT = sizeof(((struct tally_bpf *)NULL)->maps) / sizeof(struct bpf_map *),
    PROGRAM_COUNT = sizeof(((struct tally_bpf *)NULL)->progs) / sizeof(struct bpf_program *),
};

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

uint32_t config_slot_count(const struct tally_config *config)
{
    return config->loaded_slots + config->counted_slots + config->timed_slots;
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

/* These setters fail only once the object is loaded. */
static void configure(struct tally_bpf *skeleton, const struct program_options *options,
                      size_t state_size)
{
    struct bpf_map *const banks[] = {skeleton->maps.rows_0, skeleton->maps.rows_1};
    const bool on_demand = can_allocate_in_hook();
    const uint32_t rows =
        on_demand ? options->max_rows : MIN(options->max_rows, (uint32_t)PREALLOCATED_ROW_LIMIT);

    skeleton->rodata->config = options->config;
    skeleton->rodata->config.wake_at_rows = rows / 4 + 1;
    skeleton->rodata->config.sees_every_switch = options->hook == HOOK_SCHED_SWITCH;
    for (size_t i = 0; i < LENGTH_OF(banks); i++) {
        bpf_map__set_max_entries(banks[i], rows);
        bpf_map__set_value_size(banks[i], options->config.row_words * (uint32_t)sizeof(uint64_t));
        bpf_map__set_map_flags(banks[i], on_demand ? BPF_F_NO_PREALLOC : 0);
    }
    bpf_map__set_value_size(skeleton->maps.states, (uint32_t)state_size);
    bpf_map__set_max_entries(skeleton->maps.states, options->cpu_limit);
    bpf_map__set_max_entries(skeleton->maps.events,
                             options->cpu_limit * config_slot_count(&options->config) + 1);
    bpf_map__set_max_entries(skeleton->maps.notices, ring_size(options->name_buffer_size));
    bpf_program__set_autoload(skeleton->progs.cgtally_switch, options->hook == HOOK_SCHED_SWITCH);
    bpf_program__set_autoload(skeleton->progs.cgtally_event, options->hook == HOOK_PERF_EVENT);
    bpf_program__set_autoload(skeleton->progs.cgtally_facts, options->wants_facts);
    bpf_program__set_autoload(skeleton->progs.cgtally_rename, options->config.hierarchy_id != 0);
}

/* Keeps a copy of the descriptor if it is one that we use. 0 or a negative errno. */
static int keep_part(struct loaded_object *object, const struct tally_bpf *skeleton,
                     const void *map_or_program, int fd)
{
    const void *const parts[LOADED_PARTS] = {
        [MAP_EVENTS] = skeleton->maps.events,
        [MAP_STATES] = skeleton->maps.states,
        [MAP_ROWS_0] = skeleton->maps.rows_0,
        [MAP_ROWS_1] = skeleton->maps.rows_1,
        [MAP_NOTICES] = skeleton->maps.notices,
        [MAP_GLOBALS] = skeleton->maps.bss,
        [PROGRAM_HOOK] = bpf_program__autoload(skeleton->progs.cgtally_switch)
                             ? skeleton->progs.cgtally_switch
                             : skeleton->progs.cgtally_event,
        [PROGRAM_MKDIR] = skeleton->progs.cgtally_mkdir,
        [PROGRAM_RMDIR] = skeleton->progs.cgtally_rmdir,
        [PROGRAM_RENAME] = skeleton->progs.cgtally_rename,
        [PROGRAM_FACTS] = skeleton->progs.cgtally_facts,
        [PROGRAM_CONTROL] = skeleton->progs.cgtally_control,
    };

    for (size_t i = 0; i < LOADED_PARTS; i++) {
        if (parts[i] == map_or_program && (object->fds[i] = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
            return -errno;
    }
    return 0;
}

/* What a generated loader leaves behind: every map, then the programs that it loaded, in order. */
struct loader_context {
    struct bpf_loader_ctx header;
    struct bpf_map_desc maps[MAP_COUNT];
    struct bpf_prog_desc programs[PROGRAM_COUNT];
};

static int keep_loaders_parts(struct loaded_object *object, const struct tally_bpf *skeleton,
                              struct loader_context *context)
{
    struct bpf_map_desc *made_map = context->maps;
    struct bpf_prog_desc *made_program = context->programs;
    struct bpf_program *program;
    struct bpf_map *map;
    int result = 0;

    bpf_object__for_each_map(map, skeleton->obj) {
        result = result < 0 ? result : keep_part(object, skeleton, map, made_map->map_fd);
        close(made_map++->map_fd);
    }
    bpf_object__for_each_program(program, skeleton->obj) {
        if (!bpf_program__autoload(program))
            continue;
        result = result < 0 ? result : keep_part(object, skeleton, program, made_program->prog_fd);
        close(made_program++->prog_fd);
    }
    return result;
}

/*
 * libbpf writes a BPF program that does the loading, and the kernel relocates against its own BTF.
 * That spares reading and searching megabytes of BTF here, which is more than half of start-up.
 */
static int load_in_kernel(struct loaded_object *object, struct tally_bpf *skeleton)
{
    struct loader_context context = {.header.sz = sizeof(context)};
    LIBBPF_OPTS(gen_loader_opts, loader);
    int result = bpf_object__gen_loader(skeleton->obj, &loader);

    if (result == 0)
        result = bpf_object__load(skeleton->obj);
    if (result < 0)
        return result;

    struct bpf_load_and_run_opts run = {
        .ctx = &context.header,
        .data = loader.data,
        .data_sz = loader.data_sz,
        .insns = loader.insns,
        .insns_sz = loader.insns_sz,
    };

    return bpf_load_and_run(&run) < 0 ? -EINVAL : keep_loaders_parts(object, skeleton, &context);
}

/* The way for kernels before 5.17, and the one that can say what went wrong. */
static int load_in_libbpf(struct loaded_object *object, struct tally_bpf *skeleton)
{
    struct bpf_program *program;
    struct bpf_map *map;
    int result = bpf_object__load(skeleton->obj);

    bpf_object__for_each_map(map, skeleton->obj)
        result = result < 0 ? result : keep_part(object, skeleton, map, bpf_map__fd(map));
    bpf_object__for_each_program(program, skeleton->obj) {
        if (result == 0 && bpf_program__autoload(program))
            result = keep_part(object, skeleton, program, bpf_program__fd(program));
    }
    return result;
}

static int load_with(int (*load)(struct loaded_object *, struct tally_bpf *),
                     struct loaded_object *object, const struct program_options *options,
                     const struct bpf_object_open_opts *open_options)
{
    struct tally_bpf *skeleton = tally_bpf__open_opts(open_options);

    if (!skeleton)
        return errno ? -errno : -ENOMEM;
    configure(skeleton, options, object->state_size);

    const int result = load(object, skeleton);

    tally_bpf__destroy(skeleton);
    if (result < 0)
        loaded_object_close(object);
    return result;
}

static int explain_failure(const struct program_options *options, int result, char *verifier_log,
                           struct error *err)
{
    const size_t length = strlen(verifier_log);

    for (char *rest = verifier_log + length - MIN(length, (size_t)VERIFIER_LOG_SHOWN);
         rest && *rest;)
        log_printf(options->log, LOG_LEVEL_DEBUG, "verifier: %s", strsep(&rest, "\n"));
    if (result != -EPERM && !kernel_has_btf()) {
        error_set(err, ERROR_SYSTEM, 0, "cannot load the BPF programs: the kernel has no BTF");
        error_hint(err, "/sys/kernel/btf/vmlinux needs a kernel with CONFIG_DEBUG_INFO_BTF");
        return -ENOTSUP;
    }
    result = error_system(err, -result, "cannot load the BPF programs");
    if (result == -EPERM || (result == -EACCES && !privileges_read(&options->roots).perfmon))
        privileges_explain_bpf(&options->roots, err);
    else if (length > 0)
        error_hint(err, "the kernel's verifier refused them; -v shows why");
    return result;
}

int loaded_object_open(struct loaded_object *object, const struct program_options *options,
                       struct error *err)
{
    const size_t rows_size = (size_t)STATE_ROWS * options->config.row_words * sizeof(uint64_t);

    for (size_t i = 0; i < LOADED_PARTS; i++)
        object->fds[i] = -1;
    /* Whole cache lines, so that no two CPUs write to one. */
    object->state_size = roundup(sizeof(struct cpu_state) + rows_size, (size_t)128);
    object->signals_offset = offsetof(struct tally_bpf__bss, signals);
    if (kernel_has_btf() && QUIETLY(load_with(load_in_kernel, object, options, NULL)) == 0)
        return 0;
    log_printf(options->log, LOG_LEVEL_DEBUG, "trying a slower way to load the BPF programs");

    char *verifier_log = calloc(1, VERIFIER_LOG_SIZE);
    LIBBPF_OPTS(bpf_object_open_opts, open_options, .kernel_log_buf = verifier_log,
                .kernel_log_size = VERIFIER_LOG_SIZE);

    if (!verifier_log)
        return error_no_memory(err);

    int result = QUIETLY(load_with(load_in_libbpf, object, options, &open_options));

    if (result < 0)
        result = explain_failure(options, result, verifier_log, err);
    free(verifier_log);
    return result;
}

void loaded_object_close(struct loaded_object *object)
{
    for (size_t i = 0; i < LOADED_PARTS; i++)
        file_close(&object->fds[i]);
}
