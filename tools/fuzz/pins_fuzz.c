/* A generation's description, with room for four counters, and then its journal. */
#include <string.h>

#include "count/pins/format.h"

enum {
    DESCRIPTION_SIZE = sizeof(struct description) + 4 * sizeof(struct described_counter),
};

struct reading_sum {
    uint32_t counter_count;
    uint64_t sum;
};

static int add_event(void *context, const struct cgroup_event *event)
{
    ((struct reading_sum *)context)->sum += event->id + strlen(event->name);
    return 0;
}

static int add_cell(void *context, const struct journal_cell *cell)
{
    struct reading_sum *readings = context;

    for (uint32_t i = 0; i < readings->counter_count; i++)
        readings->sum += cell->readings[i].running;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer head = {0}, journal = {0};

    if (size < DESCRIPTION_SIZE)
        return 0;
    buffer_add(&head, data, DESCRIPTION_SIZE);
    buffer_add(&journal, data + DESCRIPTION_SIZE, size - DESCRIPTION_SIZE);

    const struct description *description = (const struct description *)head.bytes;
    struct reading_sum sum = {description->counter_count, 0};

    if (description_is_sound(description, head.length, 1 << 16, 1 << 12))
        records_visit(&journal, sum.counter_count,
                      &(struct record_visitor){add_event, add_cell, .context = &sum});
    buffer_free(&journal);
    buffer_free(&head);
    return 0;
}
