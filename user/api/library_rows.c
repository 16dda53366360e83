/* The public interface: reading a snapshot. A public row is a view's row for one aggregation id. */
#include <math.h>
#include <string.h>

#include "api/internal.h"
#include "cgroup/identity.h"

int cgtally_get_column(const struct cgtally *tally, size_t index, struct cgtally_column *column)
{
    const struct view_shape *shape = view_shape(tally->view);

    if (index >= shape->column_count)
        return -ERANGE;

    const struct cgtally_column ours = {
        .name = shape->columns[index].name,
        .unit = shape->columns[index].unit,
        .kind = index < shape->event_count ? CGTALLY_EVENT : CGTALLY_METRIC,
    };

    return sized_copy_out(column, &ours, sizeof(ours), SIZE_THROUGH(struct cgtally_column, kind));
}

static const struct view_row *find_row(const struct cgtally *tally, size_t index, uint32_t *aggr)
{
    const uint32_t aggrs = view_shape(tally->view)->aggr_count;

    if (index >= tally->rows.count * aggrs)
        return NULL;
    *aggr = (uint32_t)(index % aggrs);
    return tally->rows.items[index / aggrs];
}

int cgtally_get_row(const struct cgtally *tally, size_t index, struct cgtally_row *row)
{
    static const enum cgtally_row_kind kinds[] = {
        [ROW_HOST] = CGTALLY_ROW_HOST,       [ROW_CGROUP] = CGTALLY_ROW_CGROUP,
        [ROW_GROUP] = CGTALLY_ROW_GROUP,     [ROW_TASK] = CGTALLY_ROW_GROUP,
        [ROW_IDLE] = CGTALLY_ROW_IDLE,       [ROW_OVERFLOW] = CGTALLY_ROW_OVERFLOW,
        [ROW_OUTSIDE] = CGTALLY_ROW_OUTSIDE,
    };
    const struct view_shape *shape = view_shape(tally->view);
    uint32_t aggr;
    const struct view_row *found = find_row(tally, index, &aggr);

    if (!found)
        return -ERANGE;

    const struct cgtally_row ours = {
        .name = found->name,
        .cgroup_id = found->kind == ROW_CGROUP ? found->id : 0,
        .born_ns = found->born_ns,
        .died_ns = found->died_ns,
        .kind = kinds[found->kind],
        .cpu = shape->aggregation == AGGREGATE_CPU ? (int32_t)shape->aggr_ids[aggr].id : -1,
    };

    return sized_copy_out(row, &ours, sizeof(ours), SIZE_THROUGH(struct cgtally_row, cpu));
}

const char *cgtally_get_label(const struct cgtally *tally, size_t row, const char *key)
{
    uint32_t aggr;
    const struct view_row *found = find_row(tally, row, &aggr);

    for (uint32_t i = 0; found && found->identity && i < FIELD_LABELS; i++) {
        if (strcmp(identity_field_name(i), key) == 0)
            return found->identity->fields[i];
    }
    return NULL;
}

static enum cgtally_status status_of(const struct view_value *value)
{
    if (value_has_number(value))
        return value->status == VALUE_SCALED ? CGTALLY_SCALED : CGTALLY_OK;
    if (value->status == VALUE_ABSENT)
        return CGTALLY_NOT_APPLICABLE;
    if (value->status == VALUE_NOT_SUPPORTED)
        return CGTALLY_NOT_SUPPORTED;
    return value->reason == REASON_UNDEFINED ? CGTALLY_UNDEFINED : CGTALLY_NOT_COUNTED;
}

int cgtally_get_value(struct cgtally *tally, size_t row, size_t column, struct cgtally_value *value)
{
    uint32_t aggr;
    const struct view_row *found = find_row(tally, row, &aggr);

    if (!found || column >= view_shape(tally->view)->column_count)
        return -ERANGE;
    if (tally->values_row != row)
        view_read(tally->view, found, aggr, tally->values);
    tally->values_row = row;

    const struct view_value *read = &tally->values[column];
    const struct cgtally_value ours = {
        .value = value_has_number(read) ? read->number : (double)NAN,
        .count = read->count,
        .raw = read->raw,
        .enabled_ns = read->enabled,
        .running_ns = read->running,
        .status = status_of(read),
        .flags = (read->incomplete ? CGTALLY_INCOMPLETE : 0U) |
                 (read->out_of_range ? CGTALLY_OUT_OF_RANGE : 0U) |
                 (value_is_rough(read) ? CGTALLY_ROUGH : 0U) |
                 (read->shared ? CGTALLY_SHARED : 0U) | (read->user_only ? CGTALLY_USER_ONLY : 0U),
    };

    return sized_copy_out(value, &ours, sizeof(ours), SIZE_THROUGH(struct cgtally_value, flags));
}
