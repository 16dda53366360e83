/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Flushing a CPU without interrupting it. A CPU is quiet from a flush until one of the programs
 * next runs on it: it is idle, or has one task to itself. If all its counters are plain memory, the
 * reader's CPU can close its slice instead:
 *
 * 1. CONTROL_PEEK writes the open slice's counts to STATE_QUIET, and the values that the next slice
 *    starts from to STATE_BASELINE. The quiet CPU uses neither.
 * 2. User space swaps the buffers by a compare-and-exchange, which fails unless the CPU is still
 *    quiet. After a failure it flushes the usual way, and that voids STATE_QUIET.
 * 3. The CPU takes over the baseline when it leaves the quiet.
 *
 * A PMU can be read only by its own CPU. So with such counters this is done only for an idle CPU
 * on which they stand still (see flush.c); any rest reaches idle's next slice.
 */
#pragma once

#include "charge.h"

static __always_inline void copy_entry(uint64_t *to, const uint64_t *from)
{
    bpf_probe_read_kernel(to, config.entry_words * sizeof(*to), from);
}

__noinline int32_t end_quiet(void)
{
    struct cpu_state *state = find_this_cpu().state;

    if (!state)
        return 0;
    /*
     * Pairs with the exchange in flush_remotely(): both are atomic on one word, so either that one
     * fails or the load below sees its result. The baseline's address depends on that load, which
     * orders our reading of it after the exchange's release.
     */
    __sync_fetch_and_add(&state->buffer, -BUFFER_QUIET);

    const uint32_t buffer = *(const volatile uint32_t *)&state->buffer;

    if (buffer & BUFFER_REBASED) {
        copy_entry(state_entry(state, STATE_LAST),
                   state_entry(state, STATE_BASELINE + (buffer & 1)));
        state->buffer = buffer & 1;
    }
    return 0;
}

/* Comes before anything else that a program does with its CPU's state. */
static __always_inline void leave_quiet(const struct cpu_state *state)
{
    if (unlikely(state->buffer & BUFFER_QUIET))
        end_quiet();
}

/* Whether another CPU surely runs a task of the cgroup that owns its slice. It only reads. */
static __always_inline bool is_in_sync(const struct cpu_state *state)
{
    const struct rq *queue = (const struct rq *)state->run_queue;
    const struct task_struct *task = BPF_CORE_READ(queue, curr);

    return task && (!config.sees_every_switch || (uint64_t)task == state->task) &&
           owner_of(state, task, false).id == state->owner_id;
}

/*
 * Step 1. Nothing orders these loads against the other CPU's stores: if it has made any, step 2
 * fails. Returns the word that step 2 is to expect, or 0.
 */
static __always_inline uint32_t peek(struct this_cpu other)
{
    struct cpu_state *state = other.state;
    const uint32_t buffer = *(const volatile uint32_t *)&state->buffer;
    const uint64_t old = buffer & 1;
    uint64_t *entry = state_entry(state, STATE_QUIET + old);
    uint64_t *baseline = state_entry(state, STATE_BASELINE + (old ^ 1));

    if (!config.flushes_remotely || !(buffer & BUFFER_QUIET) || !state->counting ||
        !is_in_sync(state))
        return 0;
    if (config.helper_events + config.timed_events > 0 && state->owner_id != TALLY_IDLE_ID)
        return 0;
    copy_entry(baseline,
               state_entry(state, buffer & BUFFER_REBASED ? STATE_BASELINE + old : STATE_LAST));
    copy_entry(entry, state_entry(state, STATE_BLANK));
    entry[ENTRY_PARENT_ID] = parent_id_of((const struct cgroup *)state->owner_address);
    state->quiet_owner_id[old] = state->owner_id;
    add_loaded_differences(other, entry, baseline, bpf_ktime_get_ns());
    return buffer;
}

/* The CPU has closed its slice itself, so what was peeked of it must not count again. */
static __always_inline void void_peek(struct cpu_state *state)
{
    state_entry(state, STATE_QUIET + (state->buffer & 1))[ENTRY_NS] = 0;
}
