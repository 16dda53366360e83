/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The accounting that every hook shares: read the counters, and charge the difference to the
 * cgroup whose slice ends.
 *
 * Nothing here locks. The hooks run with interrupts off, and `control` either in an interrupt or
 * with preemption off, so on one CPU they never overlap. Under PREEMPT_RT a move does neither,
 * and sets cpu_state.busy instead.
 */
#pragma once

#include "maps.h"
#include "tasks.h"

#ifndef likely
#define likely(condition)   __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

struct this_cpu {
    struct cpu_state *state;
    uint32_t number;
};

static __always_inline struct this_cpu find_this_cpu(void)
{
    const uint32_t number = bpf_get_smp_processor_id();

    return (struct this_cpu){bpf_map_lookup_elem(&states, &number), number};
}

static __always_inline uint64_t *state_entry(struct cpu_state *state, uint64_t entry)
{
    if (__builtin_constant_p(entry))
        return state->words + entry * config.entry_words;
    /* Older verifiers keep the bounds of a product only if its constant is the second operand. */
    __asm__("%0 *= %1" : "+r"(entry) : "r"((uint64_t)config.entry_words));
    return state->words + entry;
}

static __always_inline uint64_t perf_events_index(uint32_t cpu, uint64_t index)
{
    return (uint64_t)cpu * (config.direct_events + config.helper_events + config.timed_events) +
           index;
}

#ifdef NO_KFUNCS
#define has_rdonly_cast()                false
#define bpf_rdonly_cast(address, btf_id) (address)
#else
/* Since Linux 6.2. The verifier turns the call into a register move. */
extern void *bpf_rdonly_cast(const void *address, uint32_t btf_id) __ksym __weak;
#define has_rdonly_cast() bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_rdonly_cast)
#endif

/* A 64-bit field of a kernel structure whose address is only a number. A bad address yields 0. */
#define LOAD_FIELD(type, address, field)                                                           \
    ({                                                                                             \
        const type *object = (const type *)(address);                                              \
        uint64_t loaded = 0;                                                                       \
        if (has_rdonly_cast()) {                                                                   \
            object = bpf_rdonly_cast(object, bpf_core_type_id_kernel(type));                       \
            loaded = *(const volatile uint64_t *)&object->field;                                   \
        } else {                                                                                   \
            bpf_core_read(&loaded, sizeof(loaded), &object->field);                                \
        }                                                                                          \
        loaded;                                                                                    \
    })

static __always_inline void advance(uint64_t *entry, uint64_t *last, uint64_t word, uint64_t value)
{
    entry[word] += value - last[word];
    last[word] = value;
}

/* The last value stays, so the count reaches a later slice instead of being lost. */
static __always_inline void note_failed_read(struct cpu_state *state, uint64_t word)
{
    state_entry(state, STATE_FAILED + (state->buffer & 1))[word] = 1;
    state->statistics.failed_reads++;
}

/* The events that only their own CPU can read. */
static __always_inline void add_read_differences(struct this_cpu cpu, uint64_t *entry,
                                                 uint64_t *last)
{
    const uint64_t *event = state_entry(cpu.state, STATE_EVENTS);
    const uint64_t direct_end = ENTRY_FIRST_EVENT + config.direct_events;
    const uint64_t helper_end = direct_end + config.helper_events;

    for (uint64_t word = direct_end; word < helper_end; word++) {
        const uint64_t index = word - ENTRY_FIRST_EVENT;

        if (!event[word])
            continue;

        const uint64_t count =
            bpf_perf_event_read(&perf_events, perf_events_index(cpu.number, index));

        if (count >= (uint64_t)-MAX_ERRNO)
            note_failed_read(cpu.state, word);
        else
            advance(entry, last, word, count);
    }

    for (uint64_t i = 0; i < config.timed_events; i++) {
        const uint64_t word = helper_end + i * WORDS_WITH_TIMES;
        const uint64_t index = helper_end - ENTRY_FIRST_EVENT + i;
        struct bpf_perf_event_value value;

        if (!event[word])
            continue;
        if (bpf_perf_event_read_value(&perf_events, perf_events_index(cpu.number, index), &value,
                                      sizeof(value))) {
            note_failed_read(cpu.state, word);
            continue;
        }
        advance(entry, last, word, value.counter);
        advance(entry, last, word + 1, value.enabled);
        advance(entry, last, word + 2, value.running);
    }
}

static __always_inline void add_wait_differences(const struct cpu_state *state, uint64_t *entry,
                                                 uint64_t *last)
{
    for (uint64_t i = 0; config.wait_word && i < WAIT_WORDS; i++)
        advance(entry, last, config.wait_word + i, state->waits.totals[i]);
}

/* The counts that are plain memory. */
static __always_inline void add_loaded_differences(struct this_cpu cpu, uint64_t *entry,
                                                   uint64_t *last, uint64_t now)
{
    const uint64_t *event = state_entry(cpu.state, STATE_EVENTS);
    const uint64_t direct_end = ENTRY_FIRST_EVENT + config.direct_events;

    advance(entry, last, ENTRY_NS, now);
    /* The scheduler counts them anyway, even those that the hook is not run for. */
    if (config.switches_word)
        advance(entry, last, config.switches_word,
                LOAD_FIELD(struct rq, cpu.state->run_queue, nr_switches));
    add_wait_differences(cpu.state, entry, last);

    /* An absent event is the rare case: its load yields 0, and a branch would cost the rest. */
    for (uint64_t word = ENTRY_FIRST_EVENT; word < direct_end; word++)
        advance(entry, last, word, LOAD_FIELD(struct perf_event, event[word], count));
}

static __always_inline void add_differences(struct this_cpu cpu, uint64_t *entry, uint64_t now)
{
    uint64_t *last = state_entry(cpu.state, STATE_LAST);

    /* In this order, since reading `slots` is what updates the top-down events' counts. */
    add_read_differences(cpu, entry, last);
    add_loaded_differences(cpu, entry, last, now);
}

static __always_inline uint64_t *find_entry(uint64_t buffer, const struct entry_key *key)
{
    /* One call for each map lets the kernel inline the look-up; the barrier keeps them apart. */
    if (buffer == 0)
        return bpf_map_lookup_elem(&entries_0, key);

    uint64_t *entry = bpf_map_lookup_elem(&entries_1, key);

    barrier_var(entry);
    return entry;
}

/* Where the open slice's owner may have an entry in the CPU's state. */
static __always_inline uint64_t direct_mapped_index(const struct cpu_state *state, uint64_t buffer)
{
    _Static_assert(DIRECT_MAPPED_LIMIT == 1 << (64 - 58), "the product's highest bits are best");
    /* Ids come in even steps, which multiplying by the golden ratio spreads out. */
    uint64_t index = 2 * (state->owner_id * UINT64_C(0x9e3779b97f4a7c15) >> 58) + buffer;

    /* The mask must come last, for older verifiers to see the bounds. */
    barrier_var(index);
    return index & (2 * config.direct_mapped - 1);
}

static __always_inline void count_new_element(uint64_t *count, uint32_t wake_at)
{
    __sync_fetch_and_add(count, 1);
    if (*count >= wake_at && !signals.filling) {
        signals.filling = 1;
        wake_user_space();
    }
}

/*
 * Gives the open slice's owner an entry, if there is room. This and the other slow paths are not
 * static, since the verifier would then read them again for every path that leads there, and that
 * is most of start-up.
 */
__noinline int32_t make_entry(void)
{
    const struct this_cpu cpu = find_this_cpu();

    if (!cpu.state)
        return 0;

    const uint64_t buffer = cpu.state->buffer & 1;
    const struct entry_key key = {cpu.state->owner_id, cpu.number};
    uint64_t *blank = state_entry(cpu.state, STATE_BLANK);

    /* With the parent's id, a cgroup whose name was lost still counts in the right place. */
    blank[ENTRY_PARENT_ID] = parent_id_of((const struct cgroup *)cpu.state->owner_address);
    if (config.direct_mapped) {
        const uint64_t index = direct_mapped_index(cpu.state, buffer);
        uint64_t *id = &cpu.state->direct_mapped_ids[index];

        if (*id == 0) {
            *id = key.cgroup_id;
            state_entry(cpu.state, STATE_DIRECT_MAPPED + index)[ENTRY_PARENT_ID] =
                blank[ENTRY_PARENT_ID];
            return 0;
        }
    }
    if (config.task_word) {
        blank[config.task_word] = bpf_ktime_get_ns();
        if (signals.entries[buffer] >= config.task_entries)
            forget_task(&cpu.state->key);
    }
    if (bpf_map_update_elem(buffer ? (void *)&entries_1 : (void *)&entries_0,
                            full_key(cpu.state, &key), blank, BPF_NOEXIST))
        return 0;
    count_new_element(&signals.entries[buffer], config.wake_at_entries);
    return 0;
}

/* NULL if the cgroup that owns the open slice has no entry yet. */
static __always_inline uint64_t *cgroups_entry(struct this_cpu cpu, uint64_t buffer)
{
    struct cpu_state *state = cpu.state;

    if (config.direct_mapped) {
        const uint64_t index = direct_mapped_index(state, buffer);

        if (likely(state->direct_mapped_ids[index] == state->owner_id))
            return state_entry(state, STATE_DIRECT_MAPPED + index);
    }

    const struct entry_key key = {state->owner_id, cpu.number};

    return find_entry(buffer, full_key(state, &key));
}

/* The entry of the open slice's owner. It names no task unless the one that runs is the owner's. */
static __always_inline uint64_t *find_owners_entry(struct this_cpu cpu, bool owner_runs)
{
    struct cpu_state *state = cpu.state;
    const uint64_t buffer = state->buffer & 1;

    if (state->owner_id == TALLY_IDLE_ID)
        return state_entry(state, STATE_IDLE + buffer);
    if (config.task_word)
        make_task_key();
    if (config.task_word && !owner_runs)
        forget_task(&state->key);

    uint64_t *entry = cgroups_entry(cpu, buffer);

    if (likely(entry))
        return entry;
    make_entry();
    entry = cgroups_entry(cpu, buffer);
    if (entry)
        return entry;
    state->statistics.overflow_slices++;
    return state_entry(state, STATE_OVERFLOW + buffer);
}

static __always_inline uint64_t *owners_entry(struct this_cpu cpu)
{
    return find_owners_entry(cpu, true);
}

static __always_inline const struct cgroup *v1_cgroup(const struct task_struct *task,
                                                      uint32_t subsystem)
{
    const struct css_set *set = BPF_CORE_READ(task, cgroups);
    const struct cgroup_subsys_state *css = NULL;

    bpf_probe_read_kernel(&css, sizeof(css),
                          (const char *)set + bpf_core_field_offset(set->subsys) +
                              subsystem * sizeof(css));
    return BPF_CORE_READ(css, cgroup);
}

struct owner {
    uint64_t id;
    const struct cgroup *cgroup;
};

/* `typed` says that the verifier knows `task`, which allows plain loads. */
static __always_inline struct owner owner_of(const struct cpu_state *state,
                                             const struct task_struct *task, bool typed)
{
    const struct cgroup *cgroup;

    if (config.sees_every_switch && (typed ? task->pid : BPF_CORE_READ(task, pid)) == 0)
        return (struct owner){TALLY_IDLE_ID, NULL};
    if (config.hierarchy_id == 0 && typed) {
        cgroup = task->cgroups->dfl_cgrp;
        return (struct owner){cgroup->kn->id, cgroup};
    }
    cgroup = config.hierarchy_id == 0 ? BPF_CORE_READ(task, cgroups, dfl_cgrp)
                                      : v1_cgroup(task, state->subsystem);
    return (struct owner){BPF_CORE_READ(cgroup, kn, id), cgroup};
}

static __always_inline void open_slice(struct cpu_state *state, struct owner owner)
{
    state->owner_id = owner.id;
    state->owner_address = (uint64_t)owner.cgroup;
}

static __always_inline const struct task_struct *current_task(void)
{
    return (const struct task_struct *)bpf_get_current_task();
}

/*
 * Closes the open slice, or with `discard` only takes the values to start from, and opens one for
 * the task that runs.
 */
__noinline int32_t begin_slice(bool discard)
{
    const struct this_cpu cpu = find_this_cpu();
    const struct task_struct *task = current_task();

    if (!cpu.state)
        return 0;
    add_differences(cpu, discard ? state_entry(cpu.state, STATE_DISCARDED) : owners_entry(cpu),
                    bpf_ktime_get_ns());
    open_slice(cpu.state, owner_of(cpu.state, task, false));
    cpu.state->task = (uint64_t)task;
    return 0;
}

/* From now on this CPU works for `task`. */
static __always_inline void hand_over(struct this_cpu cpu, const struct task_struct *task,
                                      bool typed)
{
    struct cpu_state *state = cpu.state;
    const struct owner owner = owner_of(state, task, typed);

    state->task = (uint64_t)task;
    if (owner.id == state->owner_id && !config.task_word)
        return;

    const uint64_t now = bpf_ktime_get_ns();

    add_differences(cpu, owners_entry(cpu), now);
    open_slice(state, owner);
    state->statistics.charges++;
    if (config.times_charges && unlikely(state->until_sample-- == 0)) {
        state->until_sample = CHARGE_SAMPLE_PERIOD - 1;
        state->statistics.sampled_ns += bpf_ktime_get_ns() - now;
        state->statistics.sampled_charges++;
        if (config.generation && now > signals.read_by_ns) {
            state->counting = 0;
            signals.expired_ns = signals.read_by_ns;
        }
    }
}
