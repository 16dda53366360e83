/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Keeps the time in which a cgroup was over its CPU quota from being blamed on its neighbours.
 *
 * The scheduler has no tracepoint for throttling, but each group's cfs_rq has a total of throttled
 * time, which grows when a throttle ends. We see the start when a task leaves a throttled cfs_rq,
 * and the length when the next arrives. That holds whether the kernel leaves throttled tasks queued
 * (Linux 6.12) or moves them to throttled_limbo_list (7.3).
 */
#pragma once

#include "wait_trace.h"

enum {
    REMEMBERED_THROTTLES = 8,
};

struct throttle_key {
    uint64_t task_group, cpu;
};

/* Only its own CPU writes it. */
struct throttles {
    uint64_t known_since; /* nothing is known of throttles before this */
    uint64_t total;       /* the kernel's, as last seen */
    uint64_t open_since;  /* the start of a throttle whose end was not seen yet, or 0 */
    uint64_t newest;
    struct throttle {
        uint64_t start, end;
    } past[REMEMBERED_THROTTLES];
};

/* Only groups that have ever been throttled come here. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(key_size, sizeof(struct throttle_key));
    __uint(value_size, sizeof(struct throttles));
} throttles SEC(".maps");

/* Linux 6.1 lacks it. It runs only while a task is held up, and on the run queue's clock. */
#define has_self_clock() bpf_core_field_exists(((struct cfs_rq *)0)->throttled_clock_self_time)
/* It runs for the whole throttle, and more slowly than real time on a CPU below full speed. */
#define has_pelt_clock() bpf_core_field_exists(((struct cfs_rq *)0)->throttled_clock_pelt_time)

/*
 * Takes the kernel's `total`. If that has grown, a throttle has ended, which began at `guess`
 * unless its start was seen. `open_since` is the start of one that goes on, or 0.
 */
__noinline int32_t note_throttles(uint32_t cpu, uint64_t task_group, uint64_t total, uint64_t guess,
                                  uint64_t open_since)
{
    static const struct throttles none;
    const struct throttle_key key = {task_group, cpu};
    const struct cpu_state *state = state_of(cpu);
    struct throttles *known = bpf_map_lookup_elem(&throttles, &key);

    if (!known) {
        bpf_map_update_elem(&throttles, &key, &none, BPF_NOEXIST);
        known = bpf_map_lookup_elem(&throttles, &key);
    }
    if (!state || !known)
        return 0;
    /* It is new, or from before counting last started. */
    if (known->known_since < state->waits.since) {
        known->known_since = total ? state->waits.now : state->waits.since;
        known->open_since = 0;
    } else if (total > known->total) {
        const uint64_t length = total - known->total;
        const uint64_t start = known->open_since ? known->open_since : guess;
        const uint64_t end =
            earlier_of((has_self_clock() ? start : guess) + length, state->waits.now);

        known->past[++known->newest % REMEMBERED_THROTTLES] =
            (struct throttle){earlier_of(start, end - length), end};
        known->open_since = 0;
    }
    known->total = total;
    if (!known->open_since)
        known->open_since = open_since;
    return 0;
}

/* On cgroup v1, or without the cpu controller, this is another cgroup than the task's own. */
static __always_inline uint64_t group_of(const struct cfs_rq *queue)
{
    return queue->tg->css.cgroup->kn->id;
}

static __always_inline uint64_t throttled_total(const struct cfs_rq *queue)
{
    if (has_self_clock())
        return queue->throttled_clock_self_time;
    return has_pelt_clock() ? queue->throttled_clock_pelt_time : 0;
}

/* The start of the last throttle that held up a task which has been queued since `queued`. */
static __always_inline uint64_t guess_throttle_start(const struct cfs_rq *queue, uint64_t queued)
{
    if (!has_pelt_clock() || !bpf_core_field_exists(struct rq, clock_pelt))
        return queued;

    const struct rq *run_queue = queue->rq;
    const uint64_t age =
        run_queue->clock_pelt - run_queue->lost_idle_time - queue->throttled_clock_pelt;
    const uint64_t start = run_queue->clock - earlier_of(age, run_queue->clock);

    return has_self_clock() ? later_of(start, queued) : start;
}

static __always_inline void see_throttle_start(uint32_t cpu, const struct cfs_rq *queue,
                                               uint64_t now)
{
    if ((has_self_clock() || has_pelt_clock()) && unlikely(queue->throttle_count))
        note_throttles(cpu, group_of(queue), throttled_total(queue), now,
                       has_self_clock() ? queue->throttled_clock_self : now);
}

/* Divides a wait on the CPU `queue` between the group's throttles there and the CPU's holders. */
__noinline int32_t blame_throttles(uint32_t cpu, uint32_t queue, uint64_t task_group, uint64_t from,
                                   uint64_t until)
{
    const struct throttle_key key = {task_group, queue};
    const struct cpu_state *past = state_of(queue);
    const struct throttles *known = bpf_map_lookup_elem(&throttles, &key);

    if (!known || !past || known->known_since < past->waits.since)
        return blame_holders(cpu, queue, from, until);
    from = later_of(from, known->known_since);

    /* A task that was taken from there as the throttle ended has not let that CPU see the end. */
    const uint64_t open_since = known->open_since;

    if (queue != cpu && open_since && later_of(open_since, from) < until) {
        add_cause(cpu, TALLY_THROTTLED_ID, until - later_of(open_since, from));
        until = open_since;
    }
    for (uint64_t age = 0; age < REMEMBERED_THROTTLES && from < until; age++) {
        const struct throttle throttle = known->past[(known->newest - age) % REMEMBERED_THROTTLES];
        const uint64_t start = later_of(throttle.start, from);
        const uint64_t end = earlier_of(throttle.end, until);

        if (end < until)
            blame_holders(cpu, queue, later_of(end, from), until);
        if (start < end)
            add_cause(cpu, TALLY_THROTTLED_ID, end - start);
        until = earlier_of(start, end);
    }
    return 0;
}
