/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Switches that the hook was not run for. The kernel skips perf_event programs during a map system
 * call, and some kernels run no tracing program in certain tasks. It shows when another task is
 * found on the CPU than was let onto it. The open slice then holds two cgroups' work, and nothing
 * tells how to divide it. It goes to the later cgroup, since the earlier is usually a short
 * visitor, and both entries are marked as shared. Only the waits in it are surely the earlier's:
 * the hook has counted them as its tasks arrived.
 */
#pragma once

#include "charge.h"

enum {
    REMEMBERED_MOVES = 64,
};

/* Where tasks were last moved to. The kernel makes one move at a time, under cgroup_mutex. */
static struct last_move {
    uint64_t task;
    int64_t pid;
    uint64_t cgroup_id, cgroup;
    uint64_t era;
} last_moves[REMEMBERED_MOVES];

/* Threads that move with their process are not named, so such a move outdates every record. */
static uint64_t era;

/* Also charges the waits that have been counted so far. */
__noinline int32_t mark_owner_shared(bool owner_runs)
{
    const struct this_cpu cpu = find_this_cpu();

    if (!cpu.state)
        return 0;

    uint64_t *entry = find_owners_entry(cpu, owner_runs);

    entry[ENTRY_SHARED] = 1;
    add_wait_differences(cpu.state, entry, state_entry(cpu.state, STATE_LAST));
    return 0;
}

static __always_inline void share_slice(struct cpu_state *state, struct owner later)
{
    if (later.id == state->owner_id && !config.task_word)
        return;
    mark_owner_shared(false);
    open_slice(state, later);
    mark_owner_shared(true);
    state->statistics.missed_switches++;
}

/*
 * The task that was found has just been moved, and its cgroup until then is not known. Under a hook
 * that passes over switches within a cgroup, finding another task proves nothing by itself.
 */
static __always_inline void share_slice_with_unknown(struct cpu_state *state)
{
    if (!config.sees_every_switch)
        return;
    state->shared_with_unknown[state->buffer & 1] = 1;
    state->statistics.missed_switches++;
}

/* `moved_to` is the cgroup that tasks have just been moved to, or 0. */
__noinline int32_t meet_other_task(uint64_t moved_to)
{
    struct cpu_state *state = find_this_cpu().state;

    if (!state)
        return 0;

    const struct owner owner = owner_of(state, current_task(), false);

    if (moved_to && (uint64_t)owner.cgroup == moved_to)
        share_slice_with_unknown(state);
    else
        share_slice(state, owner);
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

    if ((uint64_t)task == state->task)
        return;
    if (last->task == (uint64_t)task && last->pid == pid && last->era == era)
        share_slice(state, (struct owner){last->cgroup_id, (const struct cgroup *)last->cgroup});
    else
        share_slice_with_unknown(state);
}

static __always_inline void remember_move(const struct task_struct *task,
                                          const struct cgroup *destination, bool with_threads)
{
    const int64_t pid = BPF_CORE_READ(task, pid);

    era += with_threads;
    *last_move_of(pid) = (struct last_move){(uint64_t)task, pid, BPF_CORE_READ(destination, kn, id),
                                            (uint64_t)destination, era};
}
