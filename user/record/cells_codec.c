/* A snapshot's cells, sorted and in columns, so that like bytes lie together for zstd. */
#include <string.h>

#include "record/internal.h"

/* Whether a cell has a reading of a counter, and where its times are found. */
enum shape {
    SHAPE_ABSENT,
    SHAPE_SAME_TIMES, /* those of the reading before it in the cell, or 0 */
    SHAPE_WHOLE,
    SHAPE_FAILED,
    SHAPE_CLOCK,  /* both are the count */
    SHAPE_ACTIVE, /* both are the snapshot's `active_ns` */
};

enum {
    COARSE_UNIT = 1000, /* the kernel's files give times in microseconds */
};

static int compare_cells(const void *left, const void *right, void *context)
{
    const uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
    const struct cell *a = (const struct cell *)context + i, *b = (const struct cell *)context + j;

    if (a->owner != b->owner)
        return a->owner + OWNER_BIAS < b->owner + OWNER_BIAS ? -1 : 1;
    if (a->cpu != b->cpu)
        return a->cpu < b->cpu ? -1 : 1;
    return i < j ? -1 : 1;
}

static enum shape shape_of(const struct reading *reading, const struct reading *before,
                           uint64_t active_ns)
{
    if (reading->state != READING_OK)
        return reading->state == READING_FAILED ? SHAPE_FAILED : SHAPE_ABSENT;
    if (reading->enabled == before->enabled && reading->running == before->running)
        return SHAPE_SAME_TIMES;
    if (reading->enabled != reading->running)
        return SHAPE_WHOLE;
    if (reading->enabled == reading->count)
        return SHAPE_CLOCK;
    return reading->enabled == active_ns ? SHAPE_ACTIVE : SHAPE_WHOLE;
}

static void put_shapes(struct buffer *out, struct buffer *times, const struct snapshot *snapshot,
                       size_t cell)
{
    const struct reading *readings = snapshot_readings(snapshot, cell);
    const struct reading *before = &(const struct reading){0};
    char *shapes = buffer_extend(out, snapshot->counter_count);

    for (uint32_t i = 0; shapes && i < snapshot->counter_count; i++) {
        const enum shape shape = shape_of(&readings[i], before, snapshot->active_ns);

        shapes[i] = (char)shape;
        if (shape == SHAPE_WHOLE || shape == SHAPE_FAILED) {
            put_number(times, readings[i].enabled);
            put_number(times, readings[i].enabled - readings[i].running);
        }
        before = shape == SHAPE_ABSENT ? before : &readings[i];
    }
}

static void put_column(struct buffer *out, const struct snapshot *snapshot, const uint32_t *order,
                       uint32_t counter)
{
    bool any = false, coarse = true;

    for (size_t i = 0; i < snapshot->cells.count && coarse; i++) {
        const struct reading *reading = &snapshot_readings(snapshot, i)[counter];

        if (reading->state != READING_ABSENT && reading->count != 0) {
            any = true;
            coarse = reading->count % COARSE_UNIT == 0;
        }
    }
    put_number(out, !any ? 0 : coarse ? COARSE_UNIT : 1);
    for (size_t i = 0; any && i < snapshot->cells.count; i++) {
        const struct reading *reading = &snapshot_readings(snapshot, order[i])[counter];

        if (reading->state != READING_ABSENT)
            put_number(out, coarse ? reading->count / COARSE_UNIT : reading->count);
    }
}

void cells_encode(struct buffer *out, const struct snapshot *snapshot)
{
    const struct cell *cells = snapshot->cells.items;
    const size_t count = snapshot->cells.count;
    uint32_t *order = calloc(count + 1, sizeof(*order));
    struct buffer times = {0};
    uint64_t owner = -(uint64_t)OWNER_BIAS;

    if (!order) {
        out->failed = true;
        return;
    }
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof(*order), compare_cells, snapshot->cells.items);
    put_number(out, count);
    for (size_t i = 0; i < count; owner = cells[order[i++]].owner)
        put_number(out, cells[order[i]].owner - owner);
    for (size_t i = 0; i < count; i++) {
        put_number(out, (uint32_t)(cells[order[i]].cpu + CPU_BIAS));
        put_shapes(out, &times, snapshot, order[i]);
    }
    for (uint32_t i = 0; i < snapshot->counter_count; i++)
        put_column(out, snapshot, order, i);
    buffer_add(out, buffer_text(&times), times.length);
    buffer_free_scratch(&times, out);
    parts_encode(out, snapshot, order);
    free(order);
}

int cells_take_count(struct cursor *in, const struct snapshot *snapshot, uint32_t *count,
                     struct error *err)
{
    *count = take_at_most(in, (uint32_t)in->left);
    if ((uint64_t)*count * (snapshot->counter_count + 1) > READING_LIMIT)
        return error_input(err, "a snapshot has more than %d readings", READING_LIMIT);
    return 0;
}

bool cells_know_owner(const struct snapshot *snapshot, uint64_t owner)
{
    return owner == OWNER_HOST ||
           (snapshot->tree && (owner >= OWNER_OUTSIDE || cgroup_tree_find(snapshot->tree, owner)));
}

/* Until the times are read, each reading's `enabled` holds its shape. False when out of memory. */
static bool take_layout(struct cursor *in, struct snapshot *snapshot, uint32_t count)
{
    struct cursor owners = *in;
    uint64_t owner = -(uint64_t)OWNER_BIAS;

    for (uint32_t i = 0; i < count; i++)
        take_number(in);
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t step = take_number(&owners);
        const uint32_t cpu = take_at_most(in, CPU_LIMIT) - CPU_BIAS;
        const struct cursor shapes = take_part(in, snapshot->counter_count);

        owner += step;
        if (!cursor_require(in, (i > 0 && step == 0) || cells_know_owner(snapshot, owner)))
            break;

        struct reading *readings = snapshot_add_cell(snapshot, owner, cpu);

        if (!readings)
            return false;
        for (uint32_t j = 0; j < snapshot->counter_count; j++)
            readings[j].enabled = (uint8_t)shapes.at[j];
    }
    return true;
}

static void take_column(struct cursor *in, const struct snapshot *snapshot, uint32_t counter)
{
    const uint64_t unit = take_number(in);

    for (size_t i = counter; unit && i < snapshot->readings.count; i += snapshot->counter_count) {
        if (snapshot->readings.items[i].enabled != SHAPE_ABSENT)
            snapshot->readings.items[i].count = take_number(in) * unit;
    }
}

static void take_times(struct cursor *in, const struct snapshot *snapshot, struct reading *readings)
{
    uint64_t enabled = 0, running = 0;

    for (uint32_t i = 0; i < snapshot->counter_count; i++) {
        const uint64_t shape = readings[i].enabled;

        if (shape == SHAPE_ABSENT)
            continue;
        if (shape == SHAPE_CLOCK || shape == SHAPE_ACTIVE) {
            enabled = running = shape == SHAPE_CLOCK ? readings[i].count : snapshot->active_ns;
        } else if (shape != SHAPE_SAME_TIMES) {
            cursor_require(in, shape <= SHAPE_FAILED);
            enabled = take_number(in);
            running = enabled - take_number(in);
        }
        readings[i].enabled = enabled;
        readings[i].running = running;
        readings[i].state = shape == SHAPE_FAILED ? READING_FAILED : READING_OK;
    }
}

int cells_decode(struct snapshot *snapshot, struct cursor *in, struct error *err)
{
    uint32_t count;
    const int result = cells_take_count(in, snapshot, &count, err);

    if (result < 0)
        return result;
    if (!take_layout(in, snapshot, count))
        return error_no_memory(err);
    for (uint32_t i = 0; i < snapshot->counter_count; i++)
        take_column(in, snapshot, i);
    for (size_t i = 0; i < snapshot->readings.count; i += snapshot->counter_count)
        take_times(in, snapshot, &snapshot->readings.items[i]);
    return parts_decode(in, snapshot) ? 0 : error_no_memory(err);
}
