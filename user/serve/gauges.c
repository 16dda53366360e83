#include <math.h>

#include "serve/internal.h"

static bool evaluate_row(struct gauges *gauges, const struct view *view, const struct view_row *row,
                         struct view_value *values)
{
    const struct view_shape *shape = view_shape(view);
    double *number = arena_alloc(&gauges->arena, (size_t)gauges->aggr_count * gauges->metric_count,
                                 sizeof(*number));

    if (!number || !hash_map_put(&gauges->numbers, row->id, number))
        return false;
    for (uint32_t aggr = 0; aggr < gauges->aggr_count; aggr++) {
        view_query(view, (struct view_query){row, aggr, .since = BASELINE_WINDOW},
                   shape->column_count, values);
        for (uint32_t i = shape->event_count; i < shape->column_count; i++)
            *number++ = value_has_number(&values[i]) ? values[i].number : NAN;
    }
    return true;
}

int gauges_evaluate(struct gauges *gauges, const struct view *view, struct view_rows rows,
                    struct error *err)
{
    const struct view_shape *shape = view_shape(view);

    gauges_free(gauges);
    gauges->metric_count = shape->column_count - shape->event_count;
    gauges->aggr_count = shape->aggr_count;
    if (gauges->metric_count == 0)
        return 0;

    struct view_value *values = arena_alloc(&gauges->arena, shape->column_count, sizeof(*values));
    bool ok = values && evaluate_row(gauges, view, view_fixed_row(view, ROW_HOST), values);

    for (size_t i = 0; ok && i < rows.count; i++)
        ok = rows.items[i]->retired || evaluate_row(gauges, view, rows.items[i], values);
    return ok ? 0 : error_no_memory(err);
}

const double *gauges_find(const struct gauges *gauges, uint64_t id, uint32_t aggr)
{
    const double *numbers = hash_map_get(&gauges->numbers, id);

    return numbers && aggr < gauges->aggr_count ? numbers + (size_t)aggr * gauges->metric_count
                                                : NULL;
}

void gauges_free(struct gauges *gauges)
{
    hash_map_free(&gauges->numbers);
    arena_free(&gauges->arena);
}
