/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Waiting for a CPU, from the scheduler's own stamps, so that it needs no hook on wake-ups and no
 * clock read. At sched_switch, sched_info.last_queued of the next task is still set, and the kernel
 * is about to add the time since then to run_delay. A wait counts when and where it ends.
 */
#pragma once

#include "wait_throttle.h"

enum {
    TASK_RUNNING = 0,
};

/*
 * What a task's sched_info held after its last arrival on a CPU. A migration resets last_queued, so
 * the wait before it shows only as run_delay having grown since.
 */
struct arrival {
    int32_t pid;
    uint32_t count;
    uint64_t run_delay, time;
    uint32_t migrations, cpu;
};

/*
 * A cache by pid, of one cache line for each element: being mappable aligns it. Two CPUs may write
 * to one place at once, so what is read from here is checked against the task itself.
 */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, 2 * sizeof(struct arrival));
} arrivals SEC(".maps");

/* The kernel has CONFIG_SCHED_INFO and CONFIG_FAIR_GROUP_SCHED. */
#define can_count_waits()                                                                          \
    (bpf_core_field_exists(((struct task_struct *)0)->sched_info.last_queued) &&                   \
     bpf_core_field_exists(((struct task_struct *)0)->se.cfs_rq))

#define counts_waits() (config.wait_word && can_count_waits())

static __always_inline bool start_waits(struct cpu_state *state)
{
    if (!can_count_waits() || !state->run_queue)
        return false;
    state->waits.since = LOAD_FIELD(struct rq, state->run_queue, clock);
    state->waits.holder = TALLY_UNKNOWN_ID;
    return true;
}

static __always_inline bool is_runnable(const struct task_struct *task)
{
    if (bpf_core_field_exists(task->__state))
        return task->__state == TASK_RUNNING;
    return task->state == TASK_RUNNING;
}

/* Comes before the hand-over, so that the slice that ends is charged. */
static __always_inline void count_departure(struct this_cpu cpu, const struct task_struct *task,
                                            bool preempted)
{
    struct cpu_waits *waits = &cpu.state->waits;
    const bool idle = cpu.state->owner_id == TALLY_IDLE_ID;

    /* As the kernel counts nonvoluntary_ctxt_switches. */
    waits->totals[WAIT_WORD_PREEMPTIONS] += !idle && (preempted || is_runnable(task));
    if (!config.traces_waits)
        return;

    const struct cfs_rq *queue = task->se.cfs_rq;

    waits->now = queue->rq->clock;
    see_throttle_start(cpu.number, queue, waits->now);
    if (likely(waits->holder == cpu.state->owner_id))
        return;

    /* Counting has just started, the task was moved, or the hook was not run when it came. */
    uint64_t arrived = task->sched_info.last_arrival;

    /* The verifier refuses one load for both the task's field and ours. */
    barrier_var(arrived);
    /* The idle task has no stamps. */
    change_holder(cpu.number, idle && waits->holder == TALLY_UNKNOWN_ID ? waits->now : arrived);
}

static __always_inline struct arrival *find_arrival(int32_t pid)
{
    const uint32_t index = (uint32_t)pid & config.arrival_mask;
    struct arrival *pair = bpf_map_lookup_elem(&arrivals, &index);

    if (!pair || pair[0].pid == pid)
        return pair;
    return pair[1].pid == pid || pair[1].time < pair[0].time ? &pair[1] : pair;
}

/* What run_delay has gained since the task was last seen to arrive. */
struct hidden_wait {
    uint64_t ns;
    uint32_t arrivals; /* that the hook was not run for; if 0, `ns` belong to the wait at hand */
    uint32_t cpu;      /* on which they were spent, or NO_CPU */
};

#define NO_CPU UINT32_MAX

static __always_inline struct hidden_wait
find_hidden_wait(struct this_cpu cpu, const struct arrival *last, const struct task_struct *task)
{
    const struct hidden_wait none = {0};
    const uint64_t run_delay = task->sched_info.run_delay;

    if (task->sched_info.pcount == 0)
        return (struct hidden_wait){run_delay, 0, NO_CPU};
    if (likely(run_delay == last->run_delay) || last->pid != task->pid)
        return none;

    const uint32_t missed = (uint32_t)task->sched_info.pcount - last->count;
    const uint32_t migrations = (uint32_t)task->se.nr_migrations - last->migrations;
    const uint64_t ns = run_delay - last->run_delay;

    if (ns > task->sched_info.last_queued - last->time || (int32_t)missed < 0)
        return none;
    if (missed == 0)
        return (struct hidden_wait){ns, 0, migrations <= 1 ? last->cpu : NO_CPU};
    /* Otherwise they may have been on a CPU, or at a time, that is not counted. */
    if (migrations == 0 && last->time >= cpu.state->waits.since)
        return (struct hidden_wait){ns, missed, NO_CPU};
    return none;
}

static __always_inline void blame_wait(struct this_cpu cpu, const struct cfs_rq *queue,
                                       uint64_t queued, uint64_t now)
{
    const uint64_t throttled = throttled_total(queue);

    if (likely(throttled == 0)) {
        blame_holders_here(cpu, queued, now);
        return;
    }
    note_throttles(cpu.number, group_of(queue), throttled, guess_throttle_start(queue, queued), 0);
    blame_throttles(cpu.number, cpu.number, group_of(queue), queued, now);
}

/* Comes after the hand-over, so that the slice that begins is charged. */
static __always_inline void count_arrival(struct this_cpu cpu, const struct task_struct *task)
{
    struct cpu_waits *waits = &cpu.state->waits;
    const struct cfs_rq *queue = task->se.cfs_rq;
    const uint64_t now = queue->rq->clock;
    const uint64_t queued = task->sched_info.last_queued;

    if (config.traces_waits && waits->holder != cpu.state->owner_id)
        change_holder(cpu.number, now);
    /* The kernel counts no wait for a task that was preempted on its way to sleep. */
    if (cpu.state->owner_id == TALLY_IDLE_ID || queued == 0 || queued > now)
        return;

    struct arrival *last = find_arrival(task->pid);

    if (!last)
        return;

    const struct hidden_wait hidden = find_hidden_wait(cpu, last, task);

    *last = (struct arrival){
        task->pid, task->sched_info.pcount + 1, task->sched_info.run_delay + now - queued,
        now,       task->se.nr_migrations,      cpu.number};
    waits->totals[WAIT_WORD_NS] += now - queued + hidden.ns;
    waits->totals[WAIT_WORD_WAITS] += 1 + hidden.arrivals;
    if (!config.traces_waits)
        return;
    blame_wait(cpu, queue, queued, now);
    add_to_histogram(cpu.number, now - queued + (hidden.arrivals ? 0 : hidden.ns), 1);
    if (unlikely(hidden.arrivals))
        add_to_histogram(cpu.number, hidden.ns / hidden.arrivals, hidden.arrivals);
    else if (unlikely(hidden.ns) && hidden.cpu != NO_CPU)
        blame_throttles(cpu.number, hidden.cpu, group_of(queue), queued - hidden.ns, queued);
}
