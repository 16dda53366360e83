/* What a snapshot holds beside its cells: times, health, the counters' states and the tree. */
#include "record/internal.h"

/* In the file's order. A new one goes at the end, where older readers pass over it. */
#define SNAPSHOT_NUMBERS(snapshot)                                                                 \
    {                                                                                              \
        &(snapshot)->start_ns, &(snapshot)->end_ns, &(snapshot)->end_wall_ns,                      \
            &(snapshot)->active_ns, &(snapshot)->covered_ns, &(snapshot)->health.switches,         \
            &(snapshot)->health.charges, &(snapshot)->health.overflow_slices,                      \
            &(snapshot)->health.lost_names, &(snapshot)->health.failed_reads,                      \
            &(snapshot)->health.overhead_ns, &(snapshot)->health.missed_switches                   \
    }

void head_encode(struct buffer *out, const struct snapshot *snapshot)
{
    const uint64_t *const numbers[] = SNAPSHOT_NUMBERS(snapshot);

    put_number(out, LENGTH_OF(numbers));
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        put_number(out, *numbers[i]);
    for (uint32_t i = 0; i < snapshot->counter_count; i++) {
        const struct counter_state *state = &snapshot->counters[i];

        put_number(out, state->status | state->split << 2 | (uint32_t)state->user_only << 4 |
                            (uint32_t)state->sparse << 5);
        if (state->split == SPLIT_EVERYWHERE)
            put_number(out, state->value);
    }
}

static void take_times(struct cursor *in, struct snapshot *snapshot, uint64_t earliest_ns)
{
    uint64_t *const numbers[] = SNAPSHOT_NUMBERS(snapshot);
    const uint64_t count = take_number(in);

    for (uint64_t i = 0; i < count && !in->failed; i++) {
        const uint64_t number = take_number(in);

        if (i < LENGTH_OF(numbers))
            *numbers[i] = number;
    }
    cursor_require(in, earliest_ns <= snapshot->start_ns && snapshot->start_ns <= snapshot->end_ns);
}

uint64_t head_take_end(struct cursor *in, uint64_t earliest_ns)
{
    struct snapshot times = {0};

    take_times(in, &times, earliest_ns);
    return in->failed ? earliest_ns : times.end_ns;
}

static void take_states(struct cursor *in, struct snapshot *snapshot)
{
    for (uint32_t i = 0; i < snapshot->counter_count; i++) {
        struct counter_state *state = &snapshot->counters[i];
        const uint64_t bits = take_number(in);

        cursor_require(in, (bits & 3) <= COUNTER_UNSUPPORTED);
        state->status = bits & 3;
        state->split = bits >> 2 & 3;
        state->user_only = bits >> 4 & 1;
        state->sparse = bits >> 5 & 1;
        state->value = state->split == SPLIT_EVERYWHERE ? take_number(in) : 0;
    }
}

int head_decode(struct snapshot *snapshot, struct tree_copy *tree, struct cursor *in,
                struct error *err)
{
    const uint64_t earliest_ns = snapshot->end_ns;

    snapshot_clear(snapshot);
    snapshot->tree = tree ? &tree->tree : NULL;
    take_times(in, snapshot, earliest_ns);
    take_states(in, snapshot);
    return tree ? tree_decode(tree, in, err) : 0;
}
