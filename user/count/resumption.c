#include "count/resumption.h"

static int compare_readings(const void *left, const void *right)
{
    const struct last_reading *a = left, *b = right;

    if (a->owner != b->owner)
        return a->owner < b->owner ? -1 : 1;
    if (a->cpu != b->cpu)
        return a->cpu < b->cpu ? -1 : 1;
    return (a->tool > b->tool) - (a->tool < b->tool);
}

void last_readings_sort(last_readings *readings)
{
    if (readings->count > 0)
        qsort(readings->items, readings->count, sizeof(*readings->items), compare_readings);
}

uint64_t resumption_start_ns(const struct resumption *resumption)
{
    return resumption ? pins_outage(resumption->pins).start_ns : 0;
}

bool resumption_find_reading(const struct resumption *resumption, struct last_reading *reading)
{
    const last_readings *readings = resumption->readings;
    const struct last_reading *found =
        readings && readings->count > 0
            ? bsearch(reading, readings->items, readings->count, sizeof(*reading), compare_readings)
            : NULL;

    reading->value = found ? found->value : 0;
    return found != NULL;
}
