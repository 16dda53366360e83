#include "count/bpf/support.h"

#include <bpf/bpf.h>
#include <sched.h>
#include <unistd.h>

#include "count/bpf/program.h"

/* Loads and attaches a hook with no counters. Returns its kernel's features, or a negative errno.
 */
static int32_t try_hook(enum count_hook hook, const struct machine_roots *roots,
                        const struct cgroup_mount *mount, struct error *err)
{
    const int32_t here = sched_getcpu();
    const uint32_t cpu = here < 0 ? 0 : (uint32_t)here;
    struct program_options options = {
        .config = {.entry_words = ENTRY_FIRST_EVENT,
                   .hierarchy_id = mount ? mount->hierarchy_id : 0},
        .with_rdonly_cast = true,
        .hook = hook,
        .cpu_limit = cpu + 1,
        .max_entries = 1,
        .with_probe = true,
        .roots = *roots,
    };
    struct tally_program *program = NULL;
    struct cpu_set cpus = {0};
    int result = program_load(&program, &options, err);

    if (result < 0) {
        options.with_rdonly_cast = false;
        result = program_load(&program, &options, err);
    }

    const int32_t features = result < 0 ? result : program_check_hook(program, cpu, err);

    cpu_set_add(&cpus, cpu);
    result = features < 0 ? features : program_attach_hook(program, &cpus, err);
    program_close(program);
    return result < 0 ? result : features;
}

void bpf_support_probe(struct bpf_support *out, const struct machine_roots *roots,
                       const struct cgroup_mount *mount)
{
    *out = (struct bpf_support){.btf = kernel_has_btf()};

    const int32_t features = try_hook(HOOK_SCHED_SWITCH, roots, mount, &out->sched_switch_lack);

    out->sched_switch_hook = features >= 0;
    out->direct_loads = features >= 0 && (features & FEATURE_RDONLY_CAST);
    out->perf_event_hook = try_hook(HOOK_PERF_EVENT, roots, mount, &out->perf_event_lack) >= 0;
    out->permitted = features != -EPERM && features != -ENOSYS;
    out->read_helper = kernel_has_read();
    out->read_value_helper = kernel_has_read_value();
}

int bpf_support_can_read(int perf_fd)
{
    const uint32_t index = 0;
    const int map = event_map_create();

    if (map < 0)
        return map;

    /* The kernel tries a read before it takes an event into the map. */
    const int result = bpf_map_update_elem(map, &index, &perf_fd, 0) < 0 ? -errno : 0;

    close(map);
    return result;
}
