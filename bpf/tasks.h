/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Entries for each process or thread, under config.task_word. A slice then ends at every switch,
 * and whenever one ends, its task is the one that runs. So nothing is kept for a task, and one that
 * lives for a single slice is counted like any other.
 */
#pragma once

#include "maps.h"

enum {
    PF_EXITING = 1 << 2,
};

static __always_inline void name_task(struct task_key *key, const struct task_struct *task)
{
    key->id = BPF_CORE_READ(task, pid);
    key->start_ns = BPF_CORE_READ(task, start_time);
    /* It stops at the NUL, after which an earlier name may have left something. */
    BPF_CORE_READ_STR_INTO(&key->comm, task, comm);
}

static __always_inline void forget_task(struct task_entry_key *key)
{
    key->process = (struct task_key){0};
    key->thread = (struct task_key){0};
}

/* Makes cpu_state.key that of the open slice's cgroup and the task that runs. */
__noinline int32_t make_task_key(void)
{
    const uint32_t cpu = bpf_get_smp_processor_id();
    struct cpu_state *state = bpf_map_lookup_elem(&states, &cpu);
    const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();

    if (!state)
        return 0;

    struct task_entry_key *key = &state->key;

    key->cgroup = (struct entry_key){state->owner_id, cpu};
    forget_task(key);
    name_task(&key->process, BPF_CORE_READ(task, group_leader));
    /* A thread's last slice can outlast its leader, whose memory may by then be another's. */
    if (key->process.id != bpf_get_current_pid_tgid() >> 32) {
        forget_task(key);
        return 0;
    }
    key->process.ended = BPF_CORE_READ(task, signal, live.counter) == 0;
    if (config.names_threads) {
        name_task(&key->thread, task);
        key->thread.ended = (BPF_CORE_READ(task, flags) & PF_EXITING) != 0;
    }
    return 0;
}

/* The key for the maps. One that names a task comes from make_task_key(). */
static __always_inline const struct entry_key *full_key(const struct cpu_state *state,
                                                        const struct entry_key *plain)
{
    return config.task_word ? &state->key.cgroup : plain;
}
