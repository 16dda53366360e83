#include "model/snapshot.h"

#include <string.h>

void count_health_add(struct count_health *sum, const struct count_health *part)
{
    sum->switches += part->switches;
    sum->charges += part->charges;
    sum->overflow_slices += part->overflow_slices;
    sum->lost_names += part->lost_names;
    sum->failed_reads += part->failed_reads;
    sum->missed_switches += part->missed_switches;
    sum->overhead_ns += part->overhead_ns;
}

bool snapshot_init(struct snapshot *snapshot, uint32_t counter_count)
{
    *snapshot = (struct snapshot){.counter_count = counter_count};
    snapshot->counters = calloc((size_t)counter_count + 1, sizeof(*snapshot->counters));
    return snapshot->counters != NULL;
}

void snapshot_clear(struct snapshot *snapshot)
{
    snapshot->start_ns = snapshot->end_ns = snapshot->end_wall_ns = 0;
    snapshot->active_ns = snapshot->covered_ns = 0;
    snapshot->cells.count = snapshot->readings.count = snapshot->tasks.count = 0;
    snapshot->new_tree = false;
    snapshot->health = (struct count_health){0};
    wait_trace_clear(&snapshot->waits);
}

struct reading *snapshot_add_cell(struct snapshot *snapshot, uint64_t owner, uint32_t cpu)
{
    const size_t first = snapshot->readings.count;

    /* One spare, so that a plan without counters still gets a pointer. */
    if (!array_reserve(&snapshot->readings, first + snapshot->counter_count + 1) ||
        !array_push(&snapshot->cells, (struct cell){.owner = owner, .cpu = cpu}))
        return NULL;
    snapshot->readings.count += snapshot->counter_count;
    return memset(&snapshot->readings.items[first], 0,
                  snapshot->counter_count * sizeof(struct reading));
}

void snapshot_free(struct snapshot *snapshot)
{
    free(snapshot->counters);
    array_free(&snapshot->cells);
    array_free(&snapshot->readings);
    wait_trace_free(&snapshot->waits);
    array_free(&snapshot->tasks);
    *snapshot = (struct snapshot){0};
}
