/*
 * The BPF skeleton: loading it (load.c), and attaching, running and draining it (program.c).
 *
 * To add a load-time feature, give it a field in struct tally_config and test that field in BPF;
 * the verifier drops the dead code. Size its maps in load.c, and turn them and its programs off
 * there when it is unused. A program whose section names a tracepoint is attached with the rest.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/cpu_set.h"
#include "count/collector.h"
#include "layout.h"

#ifdef __clang_analyzer__
/* The analyser assumes that nothing in a system header frees, and finds the skeleton leaking. */
void destroy_skeleton_unseen(struct bpf_object_skeleton *skeleton);
#define bpf_object__destroy_skeleton destroy_skeleton_unseen
#endif
#include "tally.skel.h"

struct program_options {
    struct tally_config config;
    enum count_hook hook; /* not HOOK_AUTO */
    uint32_t cpu_limit;   /* above the highest CPU that may be counted */
    uint32_t max_entries, name_buffer_size;
    bool with_rdonly_cast; /* direct loads use that kfunc, where the kernel has it */
    bool with_probe;       /* for program_check_hook() */
    struct machine_roots roots;
    const struct log *log;
};

/* Each returns 0 or a negative errno. */
typedef int entry_visitor(void *context, const struct task_entry_key *key, const uint64_t *entry);
typedef int cgroup_event_visitor(void *context, const struct cgroup_event *event);

struct tally_program {
    struct program_options options;
    struct tally_bpf *skeleton; /* owns the maps, the programs and one link for each */
    struct bpf_link *transfer_link;
    struct bpf_link **event_links; /* by CPU, for HOOK_PERF_EVENT */
    char *states;                  /* the map of that name, mapped */
    struct listed_trace *trace_lists;
    size_t state_size; /* of one CPU's element of it */
    struct ring_buffer *cgroup_events;
    char *batch_keys;
    uint64_t *batch_entries;
    uint32_t batch_size;
    /* During program_poll_cgroup_events(). */
    cgroup_event_visitor *visit;
    void *visit_context;
    uint32_t events_left;
};

/*
 * libbpf has one print callback for the whole process, which a host program may have set. So it is
 * ours only during a call that may print, and what it says goes to `log` at the debug level.
 */
#define WITH_LIBBPF_LOG(log, call)                                                                 \
    __extension__({                                                                                \
        const libbpf_print_fn_t printer = libbpf_log_begin(log);                                   \
        const __auto_type call_result = (call);                                                    \
        libbpf_log_end(printer);                                                                   \
        call_result;                                                                               \
    })
libbpf_print_fn_t libbpf_log_begin(const struct log *log);
void libbpf_log_end(libbpf_print_fn_t printer);

bool kernel_has_btf(void);

/* Whether programs may call bpf_perf_event_read(), and its _value(), which some kernels refuse. */
bool kernel_has_read(void);
bool kernel_has_read_value(void);

/* A perf event array of one element, to probe with. Returns its descriptor or a negative errno. */
int event_map_create(void);

static inline uint32_t config_event_count(const struct tally_config *config)
{
    return config->direct_events + config->helper_events + config->timed_events;
}

static inline uint32_t config_key_size(const struct tally_config *config)
{
    const uint32_t tasks = config->task_word ? 1U + config->names_threads : 0;

    return (uint32_t)(sizeof(struct entry_key) + tasks * sizeof(struct task_key));
}

/* Opens, sizes and loads the skeleton of a program that has its options. */
int program_load_skeleton(struct tally_program *program, struct error *err);

/* Loads, and attaches nothing. */
int program_load(struct tally_program **out, const struct program_options *options,
                 struct error *err);

/*
 * Finds the hierarchy from `cpu`, which must be online, and returns enum kernel_feature; or fails
 * with the reason why the hook would not follow it. It needs `with_probe`.
 */
int32_t program_check_hook(const struct tally_program *program, uint32_t cpu, struct error *err);

/* Gives an event its descriptor on a CPU, or with -1 takes it away. 0 or a negative errno. */
int program_set_event(const struct tally_program *program, uint32_t cpu, uint32_t index, int fd);

/* Attaches, for good, every program but the hook: those that follow cgroups and moved tasks. */
int program_watch_cgroups(struct tally_program *program, struct error *err);

/* Attaches the hook where it is not attached yet. */
int program_attach_hook(struct tally_program *program, const struct cpu_set *cpus,
                        struct error *err);
void program_forget_cpu(struct tally_program *program, uint32_t cpu);
void program_detach_hook(struct tally_program *program);

/*
 * Runs a command on a CPU, by an interrupt unless that is ours or CPU_ANY. Returns its answer or a
 * negative errno: -ENXIO if the CPU is offline.
 */
int64_t program_control(const struct tally_program *program, uint32_t cpu,
                        enum control_command command, uint64_t argument);

/* The same for a descriptor of any generation's `control`. */
int64_t program_run(int control, uint32_t cpu, enum control_command command, uint64_t argument);

/* The kernel's own memory, mapped. layout.h says what orders access to each part. */
struct cpu_state *program_cpu_state(const struct tally_program *program, uint32_t cpu);
uint64_t *program_state_entry(const struct tally_program *program, uint32_t cpu, uint32_t entry);
const struct listed_trace *program_trace_list(const struct tally_program *program, uint32_t cpu,
                                              uint32_t buffer);
struct tally_signals *program_signals(const struct tally_program *program);
struct cpu_statistics program_statistics(const struct tally_program *program, uint32_t cpu);

/* Each of these empties a map through `visit`, and returns 0 or a negative errno. */
int program_drain_entries(struct tally_program *program, uint32_t buffer, entry_visitor *visit,
                          void *context);
int program_poll_cgroup_events(struct tally_program *program, cgroup_event_visitor *visit,
                               void *context);

/* Readable when there are cgroup events. */
int program_cgroup_events_fd(const struct tally_program *program);

void program_close(struct tally_program *program);
