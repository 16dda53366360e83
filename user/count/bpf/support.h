/* What BPF can do on this kernel, found by trying it: distributions differ within one version. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "cgroup/mount.h"
#include "machine/roots.h"

struct bpf_support {
    bool btf;
    bool permitted;         /* without it, all that follows is unknown and reads false */
    bool read_helper;       /* bpf_perf_event_read */
    bool read_value_helper; /* bpf_perf_event_read_value */
    bool direct_loads;      /* bpf_rdonly_cast */
    bool sched_switch_hook, perf_event_hook;
    struct error sched_switch_lack, perf_event_lack; /* why not, and what to do */
};

/* Loads the real programs, and leaves nothing behind. `mount` may be NULL if there is none. */
void bpf_support_probe(struct bpf_support *out, const struct machine_roots *roots,
                       const struct cgroup_mount *mount);

/* Whether BPF may read this open per-CPU perf event: 0, or the kernel's refusal as -errno. */
int bpf_support_can_read(int perf_fd);
