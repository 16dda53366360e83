#include <stdio.h>

#include "base/clock.h"
#include "output/internal.h"

#include "output/display.h"
#include "output/number.h"

struct line_writer {
    const struct page *page;
    const struct line_format *format;
    struct stream *stream;
    struct buffer time, task, row;
    struct buffer *aggrs;
    struct buffer *names;      /* two for each column: plain, and user-only */
    struct view_value *values; /* of one row: by aggregation id, then by column */
    uint32_t *columns;         /* those that are printed */
    uint32_t column_count;
};

static bool page_has_column(const struct page *page, const struct view_column *column)
{
    if (page->options->metric_only)
        return column->metric != NULL;
    return !column->metric || column->origin != ORIGIN_IMPLIED;
}

static bool has_host_level_column(const struct view_shape *shape)
{
    for (uint32_t i = 0; i < shape->column_count; i++) {
        if (shape->columns[i].host_level)
            return true;
    }
    return false;
}

bool page_has_row(const struct page *page, const struct view_row *row)
{
    if (page->choices[row->index].hidden)
        return false;
    /* As in perf, a list of threads has no total, except of what no thread has: uncore counts. */
    if (page->shape->tasks.split && !page->shape->by_cgroup && row->kind == ROW_HOST)
        return has_host_level_column(page->shape);
    return row->kind < ROW_IDLE || page->options->idle;
}

bool page_hides(const struct page *page, const struct view_column *column,
                const struct view_value *value)
{
    return page->options->style.hide_zero_events && !column->metric && value_has_number(value) &&
           value->number == 0;
}

char *page_put_seconds(char *out, const struct page *page)
{
    return number_put_units(out, page->period->end_ns - page->period->origin_ns, 9);
}

void column_add_title(struct buffer *out, const struct view_column *column, bool user_only)
{
    if (*column->unit) {
        buffer_add_text(out, column->unit);
        buffer_add_text(out, "  ");
    }
    column_add_name(out, column, user_only);
}

static bool prepare(struct line_writer *writer)
{
    const struct page *page = writer->page;
    const struct view_shape *shape = page->shape;
    const size_t aggrs = (size_t)shape->aggr_count + 1;
    const size_t columns = (size_t)shape->column_count + 1;

    writer->aggrs = calloc(aggrs, sizeof(*writer->aggrs));
    writer->names = calloc(columns * 2, sizeof(*writer->names));
    writer->values = calloc(aggrs * columns, sizeof(*writer->values));
    writer->columns = calloc(columns, sizeof(*writer->columns));
    if (!writer->aggrs || !writer->names || !writer->values || !writer->columns)
        return false;
    writer->format->add_time(&writer->time, page);

    bool failed = writer->time.failed;

    for (uint32_t i = 0; i < shape->aggr_count && shape->aggregation != AGGREGATE_ALL; i++) {
        writer->format->add_aggr_id(&writer->aggrs[i], page, &shape->aggr_ids[i]);
        failed |= writer->aggrs[i].failed;
    }
    for (uint32_t i = 0; i < shape->column_count; i++) {
        struct buffer *names = &writer->names[(size_t)i * 2];

        if (!page_has_column(page, &shape->columns[i]))
            continue;
        writer->columns[writer->column_count++] = i;
        writer->format->add_name(&names[0], page, &shape->columns[i], false);
        writer->format->add_name(&names[1], page, &shape->columns[i], true);
        failed |= names[0].failed || names[1].failed;
    }
    return !failed;
}

static void free_buffers(struct buffer *buffers, size_t count)
{
    for (size_t i = 0; buffers && i < count; i++)
        buffer_free(&buffers[i]);
    free(buffers);
}

static void write_line(struct line_writer *writer, size_t aggr, size_t column)
{
    const struct view_shape *shape = writer->page->shape;
    const struct view_value *value = &writer->values[aggr * shape->column_count + column];
    const struct line_parts parts = {
        .page = writer->page,
        .column = &shape->columns[column],
        .value = value,
        .time = &writer->time,
        .task = &writer->task,
        .aggr = &writer->aggrs[aggr],
        .name = &writer->names[column * 2 + value->user_only],
        .row = &writer->row,
    };

    if (value->status == VALUE_ABSENT || page_hides(writer->page, parts.column, value))
        return;
    writer->format->add_line(&writer->stream->text, &parts);
    stream_pace(writer->stream);
}

static void write_row(struct line_writer *writer, const struct view_row *row)
{
    const struct view_shape *shape = writer->page->shape;
    const uint32_t needed = writer->columns[writer->column_count - 1] + 1;

    buffer_truncate(&writer->row, 0);
    writer->format->add_row(&writer->row, writer->page, row);
    buffer_truncate(&writer->task, 0);
    writer->format->add_task(&writer->task, writer->page, row);
    writer->stream->text.failed |= writer->row.failed || writer->task.failed;
    for (uint32_t aggr = 0; aggr < shape->aggr_count; aggr++)
        view_read_first(writer->page->view, row, aggr, needed,
                        &writer->values[(size_t)aggr * shape->column_count]);
    /* perf's order: CPUs within an event, but events within any larger aggregation. */
    if (shape->aggregation == AGGREGATE_CPU) {
        for (uint32_t i = 0; i < writer->column_count; i++) {
            for (uint32_t aggr = 0; aggr < shape->aggr_count; aggr++)
                write_line(writer, aggr, writer->columns[i]);
        }
        return;
    }
    for (uint32_t aggr = 0; aggr < shape->aggr_count; aggr++) {
        for (uint32_t i = 0; i < writer->column_count; i++)
            write_line(writer, aggr, writer->columns[i]);
    }
}

void lines_write(struct stream *stream, const struct page *page, const struct line_format *format)
{
    struct line_writer writer = {.page = page, .format = format, .stream = stream};
    const bool ready = prepare(&writer);

    stream->text.failed |= !ready;
    for (size_t i = 0; i < page->rows.count && ready && writer.column_count > 0; i++) {
        if (stream->result == 0 && page_has_row(page, page->order[i]))
            write_row(&writer, page->order[i]);
    }
    buffer_free(&writer.time);
    buffer_free(&writer.task);
    buffer_free(&writer.row);
    free_buffers(writer.aggrs, page->shape->aggr_count);
    free_buffers(writer.names, (size_t)page->shape->column_count * 2);
    free(writer.values);
    free(writer.columns);
}
