#include <string.h>

#include "record/encoder.h"
#include "record/internal.h"

static bool has_failure(const struct reading *readings, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        if (readings[i].state == READING_FAILED)
            return true;
    }
    return false;
}

/* Failed readings stay in cells of their own, since they would spoil those that they joined. */
static struct reading *find_cell(struct snapshot_sum *sum, const struct cell *cell, bool failed)
{
    struct snapshot *total = &sum->total;
    const uint32_t first = (uint32_t)(uintptr_t)hash_map_get(&sum->first_cells, cell->owner);

    for (uint32_t at = first; at; at = sum->next_cells.items[at - 1]) {
        struct cell *known = &total->cells.items[at - 1];
        struct reading *readings = &total->readings.items[(size_t)(at - 1) * total->counter_count];

        if (known->cpu == cell->cpu && has_failure(readings, total->counter_count) == failed) {
            known->shared |= cell->shared;
            return readings;
        }
    }

    struct reading *readings = snapshot_add_cell(total, cell->owner, cell->cpu);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): cells move, so the map holds their numbers */
    void *number = (void *)(uintptr_t)total->cells.count;

    if (!readings || !array_push(&sum->next_cells, first) ||
        !hash_map_put(&sum->first_cells, cell->owner, number))
        return NULL;
    snapshot_last_cell(total)->shared = cell->shared;
    return readings;
}

static bool add_readings(struct snapshot_sum *sum, const struct cell *cell,
                         const struct reading *readings, enum reading_state state)
{
    struct reading *totals = find_cell(sum, cell, state == READING_FAILED);

    for (uint32_t i = 0; totals && i < sum->total.counter_count; i++) {
        if (readings[i].state != state)
            continue;
        totals[i].state = state;
        totals[i].count += readings[i].count;
        totals[i].enabled += readings[i].enabled;
        totals[i].running += readings[i].running;
    }
    return totals != NULL;
}

static void add_state(struct snapshot_sum *sum, uint32_t index, const struct counter_state *state)
{
    struct snapshot *total = &sum->total;
    const struct counter_state before = total->counters[index];

    if (sum->count > 0 && state->status != COUNTER_COUNTED)
        return;
    total->counters[index] = *state;
    if (sum->count > 0 && counter_is_wall_clock(&sum->counters[index]))
        total->counters[index].value += before.value;
    for (size_t i = 0; sum->counters[index].traits.kind == KIND_GAUGE && i < total->cells.count;
         i++)
        total->readings.items[i * total->counter_count + index] = (struct reading){0};
}

int snapshot_sum_add(struct snapshot_sum *sum, const struct snapshot *snapshot, struct error *err)
{
    struct snapshot *total = &sum->total;

    if (!total->counters && !snapshot_init(total, snapshot->counter_count))
        return error_no_memory(err);
    if (sum->count == 0)
        total->start_ns = snapshot->start_ns;
    total->end_ns = snapshot->end_ns;
    total->end_wall_ns = snapshot->end_wall_ns;
    total->active_ns += snapshot->active_ns;
    total->covered_ns += snapshot->covered_ns;
    count_health_add(&total->health, &snapshot->health);
    for (uint32_t i = 0; i < snapshot->counter_count; i++)
        add_state(sum, i, &snapshot->counters[i]);
    if (snapshot->tree)
        tree_delta_add(&sum->tree, snapshot->tree, !sum->follows_tree);
    sum->follows_tree = true;
    sum->count++;

    bool added = !sum->tree.entries.failed && wait_trace_add(&total->waits, &snapshot->waits);

    if (sum->count > 1)
        wait_trace_merge(&total->waits);
    for (size_t i = 0; i < snapshot->cells.count && added; i++) {
        const struct cell *cell = &snapshot->cells.items[i];
        const struct reading *readings = snapshot_readings(snapshot, i);

        added = add_readings(sum, cell, readings, READING_OK) &&
                (!has_failure(readings, snapshot->counter_count) ||
                 add_readings(sum, cell, readings, READING_FAILED));
    }
    return added ? 0 : error_no_memory(err);
}

size_t snapshot_sum_size(const struct snapshot_sum *sum)
{
    return sum->tree.entries.length + sum->total.readings.count * sizeof(struct reading) +
           sum->total.waits.causes.count * sizeof(struct wait_cause);
}

/* They are enabled all the time, and to say so takes no room. */
static void fill_sparse_times(const struct snapshot *total, uint32_t counter)
{
    for (size_t i = counter; i < total->readings.count; i += total->counter_count) {
        struct reading *reading = &total->readings.items[i];

        if (reading->enabled > 0)
            reading->enabled = reading->running = total->active_ns;
    }
}

int snapshot_sum_flush(struct snapshot_sum *sum, struct encoder *encoder, struct buffer *out,
                       struct error *err)
{
    for (uint32_t i = 0; i < sum->total.counter_count; i++) {
        if (sum->total.counters[i].sparse)
            fill_sparse_times(&sum->total, i);
    }

    const int result = encode_with_delta(encoder, out, &sum->total, &sum->tree, err);

    snapshot_clear(&sum->total);
    hash_map_free(&sum->first_cells);
    sum->next_cells.count = 0;
    sum->count = 0;
    return result;
}

void snapshot_sum_free(struct snapshot_sum *sum)
{
    snapshot_free(&sum->total);
    buffer_free(&sum->tree.entries);
    hash_map_free(&sum->first_cells);
    array_free(&sum->next_cells);
    *sum = (struct snapshot_sum){.counters = sum->counters};
}
