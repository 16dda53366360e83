// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The programs: two hooks to choose from, cgroups' names, and `control`. */
#include "missed.h"
#include "perf_events.h"
#include "probe.h"
#include "quiet.h"
#include "wait.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static __always_inline void switch_tasks(struct this_cpu cpu, const struct task_struct *previous,
                                         const struct task_struct *next, bool preempted, bool typed)
{
    if (!cpu.state->counting)
        return;
    leave_quiet(cpu.state);
    if (unlikely(cpu.state->busy)) {
        share_slice_with_unknown(cpu.state);
        return;
    }
    cpu.state->statistics.switches++;
    detect_missed_switch(cpu.state, previous, NULL);
    if (typed && counts_waits())
        count_departure(cpu, previous, preempted);
    hand_over(cpu, next, typed);
    if (typed && counts_waits())
        count_arrival(cpu, next);
}

SEC("tp_btf/sched_switch")
int32_t cgtally_switch(const uint64_t *arguments)
{
    const struct this_cpu cpu = find_this_cpu();

    if (cpu.state)
        switch_tasks(cpu, (const struct task_struct *)arguments[1],
                     (const struct task_struct *)arguments[2], arguments[0], true);
    return 0;
}

/* cgroup-switches fires in the task that leaves, when the run queue already names the next. */
SEC("perf_event")
int32_t cgtally_event(const void *context)
{
    const struct this_cpu cpu = find_this_cpu();

    if (cpu.state)
        switch_tasks(cpu, current_task(),
                     (const struct task_struct *)LOAD_FIELD(struct rq, cpu.state->run_queue, curr),
                     false, false);
    return 0;
}

/* Only this CPU looks at the flag, so the compiler is all that could reorder it. */
static __always_inline void set_busy(struct cpu_state *state, bool busy)
{
    barrier();
    state->busy = busy;
    barrier();
}

/* A move causes no switch. */
static __always_inline uint32_t follow_move(const uint64_t *arguments)
{
    const struct cgroup *destination = (const struct cgroup *)arguments[0];
    const struct task_struct *task = (const struct task_struct *)arguments[2];
    const struct task_struct *mover = current_task();
    const bool whole_process = arguments[3];
    const struct this_cpu cpu = find_this_cpu();

    if (BPF_CORE_READ(destination, root, hierarchy_id) != config.hierarchy_id)
        return 0;
    if (cpu.state)
        set_busy(cpu.state, true);
    if (cpu.state && cpu.state->counting) {
        leave_quiet(cpu.state);
        if (task == mover)
            detect_missed_switch_before_move(cpu.state, mover);
        else
            detect_missed_switch(cpu.state, mover, destination);
        begin_slice(false);
    }
    if (cpu.state)
        set_busy(cpu.state, false);

    /* Another CPU's counters cannot be read from here; user space has it resynchronise. */
    const bool runs_elsewhere = task != mover && bpf_core_field_exists(task->on_cpu) &&
                                BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
    const bool has_threads = whole_process && BPF_CORE_READ(task, signal, nr_threads) > 1;

    remember_move(task, destination, has_threads);
    if ((runs_elsewhere || has_threads) && !signals.moved) {
        signals.moved = 1;
        wake_user_space();
    }
    return 0;
}

/* The tracepoint's own path is cut at 1,024 bytes; a parent's id and a name never are. */
static __always_inline int32_t emit_cgroup_event(enum cgroup_event_kind kind,
                                                 const uint64_t *arguments)
{
    const struct cgroup *cgroup = (const struct cgroup *)arguments[0];

    if (BPF_CORE_READ(cgroup, root, hierarchy_id) != config.hierarchy_id)
        return 0;

    struct cgroup_event event = {
        .kind = kind,
        .id = BPF_CORE_READ(cgroup, kn, id),
        .parent_id = parent_id_of(cgroup),
        .time_ns = bpf_ktime_get_ns(),
    };
    const int64_t name_size =
        bpf_probe_read_kernel_str(event.name, sizeof(event.name), BPF_CORE_READ(cgroup, kn, name));

    if (name_size <= 0 || name_size > TALLY_NAME_SIZE ||
        bpf_ringbuf_output(&cgroup_events, &event, offsetof(struct cgroup_event, name) + name_size,
                           0))
        __sync_fetch_and_add(&signals.lost_cgroup_events, 1);
    return 0;
}

SEC("raw_tp/cgroup_mkdir")
int32_t cgtally_mkdir(const uint64_t *arguments)
{
    return emit_cgroup_event(CGROUP_EVENT_MKDIR, arguments);
}

SEC("raw_tp/cgroup_rmdir")
int32_t cgtally_rmdir(const uint64_t *arguments)
{
    return emit_cgroup_event(CGROUP_EVENT_RMDIR, arguments);
}

/* Only cgroup v1 can rename. */
SEC("raw_tp/cgroup_rename")
int32_t cgtally_rename(const uint64_t *arguments)
{
    return emit_cgroup_event(CGROUP_EVENT_RENAME, arguments);
}

/* Never attached, and loaded only where there is doubt. Returns enum kernel_feature. */
SEC("raw_tp")
uint32_t cgtally_probe(const uint64_t *arguments)
{
    const struct task_struct *task = current_task();
    const struct this_cpu cpu = find_this_cpu();

    return cpu.state && find_hierarchy(cpu.state, task) ? probe_features(cpu.state, task) : 0;
}

static __always_inline uint32_t handle_remote_command(uint64_t command, uint32_t number)
{
    const struct this_cpu other = {bpf_map_lookup_elem(&states, &number), number};

    if (!other.state)
        return 0;
    return command == CONTROL_PEEK ? peek(other) : is_in_sync(other.state);
}

static __always_inline uint32_t handle_command(uint64_t command, uint64_t argument)
{
    const bool starts = command == CONTROL_START;
    const struct task_struct *task = current_task();
    const struct this_cpu cpu = find_this_cpu();

    if (command == CONTROL_PEEK || command == CONTROL_IS_IN_SYNC)
        return handle_remote_command(command, (uint32_t)argument);
    if (!cpu.state)
        return 0;
    if (command == CONTROL_EVENT_ID) {
        const struct perf_event *event = event_at(cpu.number, argument);

        return (uint32_t)BPF_CORE_READ(event, id);
    }
    if (cpu.state->busy)
        return CONTROL_BUSY;
    leave_quiet(cpu.state);
    if (command == CONTROL_REBASE) {
        const uint64_t before = bpf_ktime_get_ns();

        begin_slice(true);
        return (uint32_t)(bpf_ktime_get_ns() - before);
    }
    if (starts) {
        cpu.state->run_queue = (uint64_t)run_queue_of(task);
        if (!cpu.state->run_queue && (config.switches_word || !config.sees_every_switch))
            return CONTROL_NO_RUN_QUEUE;
        if (config.wait_word && !start_waits(cpu.state))
            return CONTROL_NO_RUN_QUEUE;
        find_events(cpu);
    } else if (cpu.state->counting && (command != CONTROL_RESYNC || config.sees_every_switch)) {
        detect_missed_switch(cpu.state, task, NULL);
    }
    if (starts || cpu.state->counting) {
        begin_slice(starts);
        cpu.state->counting = command != CONTROL_STOP;
    }
    void_peek(cpu.state);
    if (command == CONTROL_FLUSH)
        cpu.state->buffer = (argument & 1) | (config.flushes_remotely ? BUFFER_QUIET : 0);
    return 0;
}

/*
 * Attached to cgroup_attach_task and cgroup_transfer_tasks, whose first argument is a cgroup. User
 * space runs it on a CPU with NULL there, then an enum control_command and its argument. The two
 * jobs need the same slow paths, which one program has verified only once.
 */
SEC("raw_tp/cgroup_attach_task")
uint32_t cgtally_control(const uint64_t *arguments)
{
    if (arguments[0])
        return follow_move(arguments);

    const bool hands_over = config.generation && arguments[1] == CONTROL_HAND_OVER;
    const bool takes_over = hands_over && arguments[2] == config.generation;
    const uint64_t command = takes_over ? CONTROL_START : hands_over ? CONTROL_STOP : arguments[1];
    const uint32_t answer = handle_command(command, arguments[2]);

    /* No task can run between our start and the other's stop, and no kill can come between. */
    if (config.takes_over && takes_over && answer == 0)
        bpf_tail_call((void *)arguments, &predecessor, 0);
    return answer;
}
