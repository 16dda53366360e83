/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What only the kernel's own structures can tell of the hierarchy and the hooks. */
#pragma once

#include "charge.h"

enum {
    SUBSYSTEM_LIMIT = 32,
};

/* Needs CONFIG_FAIR_GROUP_SCHED; NULL without it. */
static __always_inline const struct rq *run_queue_of(const struct task_struct *running)
{
    if (!bpf_core_field_exists(running->se.cfs_rq) || !bpf_core_field_exists(struct cfs_rq, rq))
        return NULL;

    const struct rq *queue = BPF_CORE_READ(running, se.cfs_rq, rq);

    return BPF_CORE_READ(queue, curr) == running ? queue : NULL;
}

static __always_inline bool find_hierarchy(struct cpu_state *state, const struct task_struct *task)
{
    const uint32_t count = bpf_core_enum_value(enum cgroup_subsys_id, CGROUP_SUBSYS_COUNT);

    if (config.hierarchy_id == 0)
        return true;
    for (uint32_t i = 0; i < count && i < SUBSYSTEM_LIMIT; i++) {
        const struct cgroup *cgroup = v1_cgroup(task, i);

        if (BPF_CORE_READ(cgroup, root, hierarchy_id) == config.hierarchy_id) {
            state->subsystem = i;
            return true;
        }
    }
    return false;
}

static __always_inline bool cgroup_switches_fire(const struct cpu_state *state,
                                                 const struct task_struct *task)
{
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id))
        return false;

    const uint64_t controller = bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id);
    const struct cgroup *cgroup = config.hierarchy_id == 0 ? BPF_CORE_READ(task, cgroups, dfl_cgrp)
                                                           : v1_cgroup(task, state->subsystem);
    const struct cgroup_root *root = BPF_CORE_READ(cgroup, root);
    uint64_t follows = BPF_CORE_READ(root, subsys_mask);

    /* On cgroup2 it reaches the children only once the root's controllers have been touched. */
    if (config.hierarchy_id == 0)
        follows &= BPF_CORE_READ_BITFIELD_PROBED(root, cgrp.subtree_ss_mask);
    return follows >> controller & 1;
}

static __always_inline uint32_t probe_features(const struct cpu_state *state,
                                               const struct task_struct *task)
{
    return FEATURE_HIERARCHY_FOUND | (has_rdonly_cast() ? FEATURE_RDONLY_CAST : 0) |
           (cgroup_switches_fire(state, task) ? FEATURE_CGROUP_SWITCHES : 0) |
           (run_queue_of(task) ? FEATURE_NEXT_TASK : 0);
}
