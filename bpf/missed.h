/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Switches that the hook was not run for. The kernel skips perf_event programs during a map system
 * call, and some kernels run no tracing program in certain tasks. The open slice then holds two
 * cgroups' work and still names the first, which is usually a short visitor. It shows when another
 * task is found on the CPU than was let onto it, and the slice is given to that one's cgroup.
 */
#pragma once

#include "charge.h"

enum {
    REMEMBERED_MOVES = 64,
};

/* Where tasks were last moved to. The kernel makes one move at a time. */
static struct last_move {
    uint64_t task;
    int64_t pid;
    uint64_t cgroup_id, cgroup;
    uint64_t era;
} last_moves[REMEMBERED_MOVES];

/* Threads that move with their process are not named, so such a move outdates every record. */
static uint64_t era;

static __always_inline void reassign_slice(struct cpu_state *state, struct owner owner)
{
    if (owner.id != state->owner_id) {
        open_slice(state, owner);
        state->statistics.missed_switches++;
    }
}

/* Then its cgroup differs from the slice's for a good reason. */
static __always_inline bool may_be_moving(const struct task_struct *task)
{
    const struct css_set *set = BPF_CORE_READ(task, cgroups);

    if (signals.moved || !bpf_core_field_exists(set->mg_dst_preload_node))
        return true;
    return BPF_CORE_READ(set, mg_dst_preload_node.next) != &set->mg_dst_preload_node;
}

/* `moved_to` is the cgroup that tasks have just been moved to, or 0. */
__noinline int32_t meet_other_task(uint64_t moved_to)
{
    struct cpu_state *state = find_this_cpu().state;
    const struct task_struct *task = current_task();

    if (!state)
        return 0;

    const struct owner owner = owner_of(state, task, false);

    if (owner.id == state->owner_id || (moved_to && (uint64_t)owner.cgroup == moved_to))
        return 0;
    /* A hook that passes over switches within a cgroup often finds another task, by right. */
    if (config.sees_every_switch || !may_be_moving(task))
        reassign_slice(state, owner);
    return 0;
}

/* `task` is the one that runs. */
static __always_inline void detect_missed_switch(const struct cpu_state *state,
                                                 const struct task_struct *task,
                                                 const struct cgroup *moved_to)
{
    if (unlikely((uint64_t)task != state->task))
        meet_other_task((uint64_t)moved_to);
}

static __always_inline struct last_move *last_move_of(int64_t pid)
{
    return &last_moves[(uint64_t)pid % REMEMBERED_MOVES];
}

/* The same for a task that has just moved itself: only its move before tells where it was. */
static __always_inline void detect_missed_switch_before_move(struct cpu_state *state,
                                                             const struct task_struct *task)
{
    const int64_t pid = BPF_CORE_READ(task, pid);
    const struct last_move *last = last_move_of(pid);

    if ((uint64_t)task != state->task && last->task == (uint64_t)task && last->pid == pid &&
        last->era == era)
        reassign_slice(state, (struct owner){last->cgroup_id, (const struct cgroup *)last->cgroup});
}

static __always_inline void remember_move(const struct task_struct *task,
                                          const struct cgroup *destination, bool with_threads)
{
    const int64_t pid = BPF_CORE_READ(task, pid);

    era += with_threads;
    *last_move_of(pid) = (struct last_move){(uint64_t)task, pid, BPF_CORE_READ(destination, kn, id),
                                            (uint64_t)destination, era};
}
