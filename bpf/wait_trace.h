/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Divides a wait among those who held the CPU meanwhile.
 *
 * Each CPU keeps its last slices in rings. The first is exact. Each further one has a clock that
 * ticks more slowly, and keeps only the slices that saw a tick, which then stand for the whole time
 * since the tick before. So a long wait is sampled evenly, in bounded time, however many switches
 * it spans. The ticks are 33 us, 262 us, 2 ms, 17 ms and 134 ms apart.
 */
#pragma once

#include "charge.h"

enum {
    RING_TICK_BITS = 12, /* those of a level's tick: these, and RING_TICK_STEP for each level */
    RING_TICK_STEP = 3,
    BUCKET_FIRST_BIT = 10, /* waits below a microsecond share the first bucket */
    BUCKET_STEP_BITS = 2,  /* each doubling has four */
};

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

struct trace_buffer {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(key_size, sizeof(struct trace_key));
    __uint(value_size, sizeof(struct trace_value));
} traces_0 SEC(".maps"), traces_1 SEC(".maps");

/* By CPU, then by buffer. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct listed_trace));
} trace_lists SEC(".maps");

/*
 * By CPU and hash: the places of the last two traces that were listed with it. They are checked
 * against the list, and so need no clearing.
 */
struct trace_places {
    uint32_t newer, older;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct trace_places));
} trace_index SEC(".maps");

static __always_inline struct cpu_state *state_of(uint32_t cpu)
{
    return bpf_map_lookup_elem(&states, &cpu);
}

static __always_inline uint64_t earlier_of(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static __always_inline uint64_t later_of(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static __always_inline struct trace_value *find_trace(uint64_t buffer, const struct trace_key *key)
{
    /* As in find_entry(). */
    if (buffer == 0)
        return bpf_map_lookup_elem(&traces_0, key);

    struct trace_value *value = bpf_map_lookup_elem(&traces_1, key);

    barrier_var(value);
    return value;
}

static __always_inline void add_to_value(struct trace_value *value, uint64_t amount, uint64_t size)
{
    value->sum += amount;
    value->largest = later_of(value->largest, size);
}

/* What finds no room shows as unknown. */
__noinline int32_t add_unlisted_trace(uint32_t cpu, uint64_t subject, uint64_t amount,
                                      uint64_t size)
{
    const struct cpu_state *state = state_of(cpu);

    if (!state)
        return 0;

    const uint64_t buffer = state->buffer & 1;
    const struct trace_key key = {state->owner_id, subject, cpu};
    struct trace_value *value = find_trace(buffer, &key);

    if (likely(value)) {
        add_to_value(value, amount, size);
        return 0;
    }

    const struct trace_value first = {amount, size};

    if (bpf_map_update_elem(buffer ? (void *)&traces_1 : (void *)&traces_0, &key, &first,
                            BPF_NOEXIST) == 0)
        count_new_element(&signals.traces[buffer], config.wake_at_traces);
    return 0;
}

static __always_inline struct listed_trace *listed_at(struct this_cpu cpu, uint32_t place)
{
    const uint32_t key = (cpu.number * 2 + (cpu.state->buffer & 1)) * config.listed_traces + place;

    return bpf_map_lookup_elem(&trace_lists, &key);
}

static __always_inline struct listed_trace *find_listed(struct this_cpu cpu, uint32_t place,
                                                        uint64_t subject)
{
    struct listed_trace *trace =
        place < cpu.state->waits.listed[cpu.state->buffer & 1] ? listed_at(cpu, place) : NULL;

    return trace && trace->victim == cpu.state->owner_id && trace->subject == subject ? trace
                                                                                      : NULL;
}

/* The victim is the owner of the CPU's open slice. */
static __always_inline void add_trace(struct this_cpu cpu, uint64_t subject, uint64_t amount,
                                      uint64_t size)
{
    const uint64_t victim = cpu.state->owner_id;
    const uint32_t hash = (victim * GOLDEN_RATIO + subject) * GOLDEN_RATIO >> 48;
    const uint32_t key = cpu.number * config.listed_traces + (hash & (config.listed_traces - 1));
    struct trace_places *places = bpf_map_lookup_elem(&trace_index, &key);
    uint32_t *listed = &cpu.state->waits.listed[cpu.state->buffer & 1];

    if (!places)
        return;

    struct listed_trace *trace = find_listed(cpu, places->newer, subject);

    if (unlikely(!trace))
        trace = find_listed(cpu, places->older, subject);
    if (likely(trace)) {
        add_to_value(&trace->value, amount, size);
    } else if (*listed < config.listed_traces && (trace = listed_at(cpu, *listed))) {
        *trace = (struct listed_trace){victim, subject, {amount, size}};
        *places = (struct trace_places){(*listed)++, places->newer};
    } else {
        add_unlisted_trace(cpu.number, subject, amount, size);
    }
}

__noinline int32_t add_cause(uint32_t cpu, uint64_t holder, uint64_t ns)
{
    struct cpu_state *state = state_of(cpu);

    if (state && holder != TALLY_UNKNOWN_ID)
        add_trace((struct this_cpu){state, cpu}, holder, ns, 0);
    return 0;
}

/* A number's length and its three highest bits, which the waits of one bucket have in common. */
static __always_inline uint64_t top_bits(uint64_t number)
{
    uint64_t doublings = 0;

    /* Without branches, which would mispredict, and multiply the verifier's paths. */
#pragma unroll
    for (uint64_t shift = 32; shift > 0; shift /= 2) {
        uint64_t negated = -(number >> (shift + BUCKET_STEP_BITS));

        barrier_var(negated);

        const uint64_t step = (negated >> 63) * shift;

        number >>= step;
        doublings += step;
    }
    return (doublings << BUCKET_STEP_BITS) + number;
}

/* The buckets are those of user/model/waits.h, which knows each by its longest wait. */
__noinline int32_t add_to_histogram(uint32_t cpu, uint64_t ns, uint64_t count)
{
    struct cpu_state *state = state_of(cpu);

    if (state)
        add_trace((struct this_cpu){state, cpu},
                  TRACE_FIRST_BUCKET + (ns >> BUCKET_FIRST_BIT ? top_bits(ns) : 0), count, ns);
    return 0;
}

/* False if the slice saw none of this level's ticks, and so none of any later level's. */
static __always_inline bool push_slice(struct cpu_waits *waits, uint32_t level, uint64_t end)
{
    uint32_t at = waits->newest[level] % RING_SLICES;

    if (level > 0)
        end &= UINT64_MAX << (RING_TICK_BITS + level * RING_TICK_STEP);
    if (end <= waits->rings[level][at].end)
        return false;
    if (level == 0 || waits->rings[level][at].owner != waits->holder)
        waits->newest[level] = at = (at + 1) % RING_SLICES;
    waits->rings[level][at] = (struct past_slice){waits->holder, end};
    return true;
}

/* The CPU passed from the rings' holder to the owner of its open slice, at `end`. */
__noinline int32_t change_holder(uint32_t cpu, uint64_t end)
{
    struct cpu_state *state = state_of(cpu);

    if (!state)
        return 0;
#pragma unroll
    for (uint32_t level = 0; level < RING_LEVELS; level++) {
        if (!push_slice(&state->waits, level, end))
            break;
    }
    state->waits.holder = state->owner_id;
    return 0;
}

/* Takes the walk back through one ring of the CPU `queue`. Returns 1 when it has arrived. */
__noinline int32_t walk_ring(uint32_t cpu, uint32_t queue, uint32_t level)
{
    struct cpu_state *state = state_of(cpu);
    const struct cpu_state *past = state_of(queue);
    uint64_t ring = level;

    barrier_var(ring);
    if (!state || !past || ring >= RING_LEVELS)
        return 1;

    volatile __typeof__(state->waits.walk) *walk = &state->waits.walk;
    const uint32_t newest = past->waits.newest[ring];

    for (uint32_t age = 0; age < RING_SLICES; age++) {
        const struct past_slice slice = past->waits.rings[ring][(newest - age) % RING_SLICES];

        if (slice.end < walk->until) {
            add_cause(cpu, walk->holder, walk->until - later_of(slice.end, walk->from));
            if (slice.end <= walk->from)
                return 1;
            walk->until = slice.end;
        }
        walk->holder = slice.owner;
    }
    return 0;
}

/*
 * Blames whoever held the CPU `queue` in a span of time. If that is another CPU it may be writing
 * to its rings, which at worst gives one slice to the wrong holder.
 */
__noinline int32_t blame_holders(uint32_t cpu, uint32_t queue, uint64_t from, uint64_t until)
{
    struct cpu_state *state = state_of(cpu);
    const struct cpu_state *past = state_of(queue);

    if (!state || !past || !past->counting || from >= until)
        return 0;
    state->waits.walk.from = from;
    state->waits.walk.until = until;
    state->waits.walk.holder = past->waits.holder;
    for (uint32_t level = 0; level < RING_LEVELS; level++) {
        if (walk_ring(cpu, queue, level))
            break;
    }
    return 0;
}

/* The same for a wait that ends here and now. Most lie within one slice, and need no walk. */
static __always_inline void blame_holders_here(struct this_cpu cpu, uint64_t from, uint64_t now)
{
    const struct cpu_waits *waits = &cpu.state->waits;
    const uint32_t newest = waits->newest[0];
    const struct past_slice *last = &waits->rings[0][newest % RING_SLICES];

    if (last->end <= from)
        add_cause(cpu.number, waits->holder, now - from);
    else if (last->end == now && waits->rings[0][(newest - 1) % RING_SLICES].end <= from)
        add_cause(cpu.number, last->owner, now - from);
    else
        blame_holders(cpu.number, cpu.number, from, now);
}
