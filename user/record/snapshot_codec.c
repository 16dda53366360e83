#include "record/internal.h"

#include <string.h>

#include "base/cpu_set.h"

/* Two bits for each reading of a cell. */
enum shape {
    SHAPE_ABSENT,
    SHAPE_SAME_TIMES, /* only a count: the times are those of the reading before it in the cell */
    SHAPE_WHOLE,
    SHAPE_FAILED,
    SHAPES_PER_BYTE = 4,
};

/* So that idle, overflow, outside and CPU_ANY, which count down from the top, take one byte. */
enum {
    OWNER_BIAS = 3,
    CPU_BIAS = 1,
};

/* In the file's order. A new one goes at the end, where older readers pass over it. */
#define SNAPSHOT_NUMBERS(snapshot)                                                                 \
    {                                                                                              \
        &(snapshot)->start_ns, &(snapshot)->end_ns, &(snapshot)->end_wall_ns,                      \
            &(snapshot)->active_ns, &(snapshot)->covered_ns, &(snapshot)->health.switches,         \
            &(snapshot)->health.charges, &(snapshot)->health.overflow_slices,                      \
            &(snapshot)->health.lost_names, &(snapshot)->health.failed_reads,                      \
            &(snapshot)->health.overhead_ns, &(snapshot)->health.missed_switches                   \
    }

static size_t shapes_size(uint32_t counter_count)
{
    return ((size_t)counter_count + SHAPES_PER_BYTE - 1) / SHAPES_PER_BYTE;
}

static enum shape shape_of(const struct reading *reading, const struct reading *before)
{
    if (reading->state != READING_OK)
        return reading->state == READING_FAILED ? SHAPE_FAILED : SHAPE_ABSENT;
    return reading->enabled == before->enabled && reading->running == before->running
               ? SHAPE_SAME_TIMES
               : SHAPE_WHOLE;
}

static void put_readings(struct buffer *out, const struct reading *readings, uint32_t count)
{
    const size_t shapes_at = out->length;
    char *shapes = buffer_extend(out, shapes_size(count));
    struct reading before = {0};

    if (!shapes)
        return;
    memset(shapes, 0, shapes_size(count));
    for (uint32_t i = 0; i < count; i++) {
        const enum shape shape = shape_of(&readings[i], &before);
        uint8_t *byte = (uint8_t *)out->bytes + shapes_at + i / SHAPES_PER_BYTE;

        if (shape == SHAPE_ABSENT)
            continue;
        *byte |= (uint8_t)(shape << i % SHAPES_PER_BYTE * 2);
        put_number(out, readings[i].count);
        if (shape != SHAPE_SAME_TIMES) {
            put_number(out, readings[i].enabled);
            put_number(out, readings[i].enabled - readings[i].running);
        }
        before = readings[i];
    }
}

static void take_readings(struct cursor *in, struct reading *readings, uint32_t count)
{
    const struct cursor shapes = take_part(in, shapes_size(count));
    struct reading reading = {0};

    for (uint32_t i = 0; i < count && !in->failed; i++) {
        const uint8_t byte = (uint8_t)shapes.at[i / SHAPES_PER_BYTE];
        const enum shape shape = byte >> i % SHAPES_PER_BYTE * 2 & 3;

        if (shape == SHAPE_ABSENT)
            continue;
        reading.state = shape == SHAPE_FAILED ? READING_FAILED : READING_OK;
        reading.count = take_number(in);
        if (shape != SHAPE_SAME_TIMES) {
            reading.enabled = take_number(in);
            reading.running = reading.enabled - take_number(in);
        }
        readings[i] = reading;
    }
}

/* Their number and indices follow the cells, if there are any. Older readers stop before that. */
static void put_shared_cells(struct buffer *out, const struct snapshot *snapshot)
{
    size_t count = 0;

    ARRAY_FOR_EACH(cell, &snapshot->cells)
        count += cell->shared;
    if (count == 0)
        return;
    put_number(out, count);
    for (size_t i = 0; i < snapshot->cells.count; i++) {
        if (snapshot->cells.items[i].shared)
            put_number(out, i);
    }
}

static void take_shared_cells(struct cursor *in, const struct snapshot *snapshot)
{
    for (uint64_t left = in->left ? take_number(in) : 0; left > 0 && !in->failed; left--) {
        const uint64_t index = take_number(in);

        if (cursor_require(in, index < snapshot->cells.count))
            snapshot->cells.items[index].shared = true;
    }
}

void snapshot_encode(struct buffer *out, const struct snapshot *snapshot, bool first)
{
    const uint64_t *const numbers[] = SNAPSHOT_NUMBERS(snapshot);

    put_number(out, LENGTH_OF(numbers));
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        put_number(out, *numbers[i]);
    for (uint32_t i = 0; i < snapshot->counter_count; i++) {
        const struct counter_state *state = &snapshot->counters[i];

        put_number(out, state->status | state->split << 2 | (uint32_t)state->user_only << 4);
        if (state->split == SPLIT_EVERYWHERE)
            put_number(out, state->value);
    }
    if (snapshot->tree)
        tree_encode(out, snapshot->tree, first);
    put_number(out, snapshot->cells.count);
    for (size_t i = 0; i < snapshot->cells.count; i++) {
        put_number(out, snapshot->cells.items[i].owner + OWNER_BIAS);
        put_number(out, (uint32_t)(snapshot->cells.items[i].cpu + CPU_BIAS));
        put_readings(out, snapshot_readings(snapshot, i), snapshot->counter_count);
    }
    put_shared_cells(out, snapshot);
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

static void take_states(struct cursor *in, struct snapshot *snapshot)
{
    for (uint32_t i = 0; i < snapshot->counter_count; i++) {
        struct counter_state *state = &snapshot->counters[i];
        const uint64_t bits = take_number(in);

        cursor_require(in, (bits & 3) <= COUNTER_UNSUPPORTED);
        state->status = bits & 3;
        state->split = bits >> 2 & 3;
        state->user_only = bits >> 4 & 1;
        state->value = state->split == SPLIT_EVERYWHERE ? take_number(in) : 0;
    }
}

static bool is_known_owner(const struct cgroup_tree *tree, uint64_t owner)
{
    return owner == OWNER_HOST ||
           (tree && (owner >= OWNER_OUTSIDE || cgroup_tree_find(tree, owner)));
}

static int take_cells(struct cursor *in, struct snapshot *snapshot, struct error *err)
{
    const uint32_t count = take_at_most(in, (uint32_t)in->left);

    if ((uint64_t)count * snapshot->counter_count > READING_LIMIT)
        return error_input(err, "a snapshot has more than %d readings", READING_LIMIT);
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t owner = take_number(in) - OWNER_BIAS;
        const uint32_t cpu = take_at_most(in, CPU_LIMIT) - CPU_BIAS;

        if (!cursor_require(in, is_known_owner(snapshot->tree, owner)))
            break;

        struct reading *readings = snapshot_add_cell(snapshot, owner, cpu);

        if (!readings)
            return error_no_memory(err);
        take_readings(in, readings, snapshot->counter_count);
    }
    take_shared_cells(in, snapshot);
    return 0;
}

int snapshot_decode(struct snapshot *snapshot, struct tree_copy *tree, const struct buffer *payload,
                    struct error *err)
{
    const uint64_t earliest_ns = snapshot->end_ns;
    struct cursor in = cursor_over(payload);

    snapshot_clear(snapshot);
    snapshot->tree = tree ? &tree->tree : NULL;
    take_times(&in, snapshot, earliest_ns);
    take_states(&in, snapshot);

    int result = tree ? tree_decode(tree, &in, err) : 0;

    if (result == 0)
        result = take_cells(&in, snapshot, err);
    if (result == 0 && in.failed)
        return error_input(err, "the file is damaged: a snapshot makes no sense");
    return result;
}
