/* -x: perf's columns in perf's order. Every line of one run has the same number of them. */
#include <math.h>

#include "output/display.h"
#include "output/internal.h"
#include "output/number.h"
#include "output/text.h"

enum {
    LINE_FIELD_LIMIT = 8, /* those that add_line() writes itself */
};

static void end_field(struct buffer *out, const struct page *page)
{
    buffer_add_text(out, page->options->separator);
}

static bool is_plain(const char *text)
{
    while (*text >= ' ' && *text < 0x7f && *text != '\\')
        text++;
    return !*text;
}

static void add_quoted(struct buffer *out, const char *text, const char *separator)
{
    if (!strpbrk(text, separator) && !strchr(text, '"')) {
        buffer_add_text(out, text);
        return;
    }
    buffer_add_char(out, '"');
    for (; *text; text++) {
        if (*text == '"')
            buffer_add_char(out, '"');
        buffer_add_char(out, *text);
    }
    buffer_add_char(out, '"');
}

void csv_add_text(struct buffer *out, const char *raw, const char *separator)
{
    struct buffer escaped = {0};

    if (!is_plain(raw)) {
        buffer_add_escaped(&escaped, raw, ESCAPE_FOR_TERMINAL);
        raw = buffer_text(&escaped);
    }
    add_quoted(out, raw, separator);
    buffer_free_scratch(&escaped, out);
}

static void add_field(struct buffer *out, const struct page *page, const char *raw)
{
    csv_add_text(out, raw, page->options->separator);
    end_field(out, page);
}

static void add_time(struct buffer *out, const struct page *page)
{
    if (page->summary) {
        if (!page->options->style.no_csv_summary)
            add_field(out, page, "summary");
    } else if (page->options->intervals && page->options->dates) {
        add_field(out, page, date_text(page->period->end_wall_ns, DATE_UTC_MS).text);
    } else if (page->options->intervals) {
        char text[NUMBER_TEXT_LIMIT];

        buffer_add(out, text, (size_t)(page_put_seconds(text, page) - text));
        end_field(out, page);
    }
}

static void add_task(struct buffer *out, const struct page *page, const struct view_row *row)
{
    if (page_splits_rows(page))
        add_field(out, page, row->kind == ROW_TASK ? row->name : "");
}

static void add_aggr_id(struct buffer *out, const struct page *page, const struct aggr_id *aggr)
{
    add_field(out, page, aggr->name);
    if (page->shape->aggregation != AGGREGATE_CPU) {
        buffer_printf(out, "%u", aggr->cpu_count);
        end_field(out, page);
    }
}

/* An event's unit and name, each with its separator; a metric's last field, without one. */
static void add_name(struct buffer *out, const struct page *page, const struct view_column *column,
                     bool user_only)
{
    struct buffer name = {0};

    if (column->metric) {
        column_add_title(&name, column, user_only);
        csv_add_text(out, buffer_text(&name), page->options->separator);
    } else {
        column_add_name(&name, column, user_only);
        add_field(out, page, column->unit);
        add_field(out, page, buffer_text(&name));
    }
    buffer_free_scratch(&name, out);
}

static void add_row(struct buffer *out, const struct page *page, const struct view_row *row)
{
    if (page->shape->by_cgroup)
        add_field(out, page, row_or_holder(row)->name);
}

static char *put_buffer(char *at, const struct buffer *text)
{
    return mempcpy(at, buffer_text(text), text->length);
}

static char *put_separator(char *at, const char *separator)
{
    while (*separator)
        *at++ = *separator++;
    return at;
}

static char *put_word(char *at, const char *text, const char *separator)
{
    if (!strpbrk(text, separator))
        return stpcpy(at, text);
    *at++ = '"';
    at = stpcpy(at, text);
    *at++ = '"';
    return at;
}

static const char *mark_of(bool shared, bool out_of_range)
{
    return out_of_range ? "out_of_range" : shared ? "shared" : "";
}

/* perf's fields have none for it, so it takes one that the line leaves empty. */
static char *put_mark(char *at, const struct view_value *value, const char *separator)
{
    return put_word(at, mark_of(value->shared, value->out_of_range), separator);
}

static char *put_count(char *at, const struct view_column *column, const struct view_value *value)
{
    if (column->scale == 1)
        return number_put_unsigned(at, value->count);
    return number_put_fixed(at, value->number, floor(column->scale) == column->scale ? 0 : 2);
}

static char *put_event(char *at, const struct line_parts *parts, const char *separator)
{
    const struct view_value *value = parts->value;

    if (value_has_number(value))
        at = put_count(at, parts->column, value);
    else if (value->reason != REASON_UNDEFINED)
        at = put_word(at, value_placeholder(value), separator);
    at = put_buffer(put_buffer(put_separator(at, separator), parts->name), parts->row);
    if (parts->page->period->runs > 1 && parts->column->additive)
        at = stpcpy(number_put_fixed(at, value->deviation, 2), "%");
    if (parts->page->period->runs > 1)
        at = put_separator(at, separator);
    at = put_separator(number_put_unsigned(at, value->running), separator);
    at = put_separator(number_put_percent(at, value->running, value->enabled), separator);
    return put_mark(put_separator(at, separator), value, separator);
}

/* perf leaves all but the last two fields empty. The cgroup, and any doubt, are filled in here. */
static char *put_metric(char *at, const struct line_parts *parts, const char *separator)
{
    const struct view_value *value = parts->value;

    if (value->status > VALUE_SCALED)
        at = put_word(at, value_placeholder(value), separator);
    at = put_mark(put_separator(at, separator), value, separator);
    at = put_buffer(put_separator(put_separator(at, separator), separator), parts->row);
    if (parts->page->period->runs > 1)
        at = put_separator(at, separator);
    at = put_separator(at, separator);
    if (value->status == VALUE_SCALED)
        at = number_put_percent(at, value->running, value->enabled);
    at = put_separator(at, separator);
    if (value_has_number(value))
        at = number_put_fixed(at, value->number, 6);
    return put_buffer(put_separator(at, separator), parts->name);
}

static void add_line(struct buffer *out, const struct line_parts *parts)
{
    const char *separator = parts->page->options->separator;
    /* Room for the longest line. What is left over is given back. */
    char *at =
        buffer_extend(out, parts->time->length + parts->task->length + parts->aggr->length +
                               parts->name->length + parts->row->length +
                               LINE_FIELD_LIMIT * (NUMBER_TEXT_LIMIT + strlen(separator)) + 1);

    if (!at)
        return;
    at = put_buffer(put_buffer(put_buffer(at, parts->time), parts->task), parts->aggr);
    at = parts->column->metric ? put_metric(at, parts, separator) : put_event(at, parts, separator);
    *at++ = '\n';
    buffer_truncate(out, (size_t)(at - out->bytes));
}

const struct line_format csv_format = {add_time, add_task, add_aggr_id,
                                       add_name, add_row,  add_line};

static void add_leading_names(struct buffer *out, const struct page *page)
{
    const struct view_shape *shape = page->shape;

    if (page->options->intervals)
        add_field(out, page, "time");
    if (page_splits_rows(page))
        add_field(out, page, task_split_name(shape->tasks.split));
    if (shape->aggregation != AGGREGATE_ALL)
        add_field(out, page, aggregation_name(shape->aggregation));
    if (shape->aggregation > AGGREGATE_CPU)
        add_field(out, page, "cpus");
}

void csv_write_header(struct stream *stream, const struct page *page)
{
    struct buffer *out = &stream->text;

    add_leading_names(out, page);
    add_field(out, page, "value");
    add_field(out, page, "unit");
    add_field(out, page, "event");
    if (page->shape->by_cgroup)
        add_field(out, page, rows_name(page->shape));
    if (page->period->runs > 1)
        add_field(out, page, "variance");
    add_field(out, page, "runtime");
    add_field(out, page, "pcnt_running");
    add_field(out, page, "metric_value");
    csv_add_text(out, "metric_unit", page->options->separator);
    buffer_add_char(out, '\n');
}

static void add_metrics_header(struct buffer *out, const struct page *page,
                               const struct view_value *values)
{
    const struct view_shape *shape = page->shape;

    add_leading_names(out, page);
    if (shape->by_cgroup)
        add_field(out, page, rows_name(shape));
    for (uint32_t i = shape->event_count; i < shape->column_count; i++) {
        add_name(out, page, &shape->columns[i], values[i].user_only);
        end_field(out, page);
    }
    buffer_add_char(out, '\n');
}

static void add_metrics(struct buffer *out, const struct page *page,
                        const struct view_value *values)
{
    const char *separator = page->options->separator;
    bool shared = false, out_of_range = false;

    for (uint32_t i = page->shape->event_count; i < page->shape->column_count; i++) {
        char text[NUMBER_TEXT_LIMIT];
        const char *end = text;

        shared |= values[i].shared;
        out_of_range |= values[i].out_of_range;
        if (value_has_number(&values[i]))
            end = number_put_fixed(text, values[i].number, 6);
        else if (values[i].status == VALUE_NOT_COUNTED || values[i].status == VALUE_NOT_SUPPORTED)
            end = put_word(text, value_placeholder(&values[i]), separator);
        buffer_add(out, text, (size_t)(end - text));
        end_field(out, page);
    }
    csv_add_text(out, mark_of(shared, out_of_range), separator);
    buffer_add_char(out, '\n');
}

void csv_write_metrics(struct stream *stream, const struct page *page)
{
    const struct view_shape *shape = page->shape;
    struct view_value *values = calloc((size_t)shape->column_count + 1, sizeof(*values));
    struct buffer *out = &stream->text;

    if (!values) {
        out->failed = true;
        return;
    }
    if (page->first) {
        if (page->rows.count > 0 && shape->aggr_count > 0)
            view_read(page->view, page->rows.items[0], 0, values);
        add_metrics_header(out, page, values);
    }
    for (size_t i = 0; i < page->rows.count && stream->result == 0; i++) {
        const struct view_row *row = page->order[i];

        for (uint32_t aggr = 0; aggr < shape->aggr_count && page_has_row(page, row); aggr++) {
            view_read(page->view, row, aggr, values);
            add_time(out, page);
            add_task(out, page, row);
            if (shape->aggregation != AGGREGATE_ALL)
                add_aggr_id(out, page, &shape->aggr_ids[aggr]);
            add_row(out, page, row);
            add_metrics(out, page, values);
            stream_pace(stream);
        }
    }
    free(values);
}
