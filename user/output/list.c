/* One row as a list, in the manner of `perf stat`: value, unit, name and remarks. */
#include "output/internal.h"
#include "output/number.h"
#include "output/text.h"

#include <sys/param.h>

enum {
    UNIT_WIDTH_LIMIT = 16,
    NAME_WIDTH_LIMIT = 40, /* a longer name pushes its remark aside */
    NAME_WIDTH_LEAST = 12,
};

struct list {
    struct table *table;
    size_t value_width, unit_width, name_width;
    struct buffer raw, unit, name, remark;
};

static bool is_listed(struct table *table, uint32_t index)
{
    const struct view_column *column = &table->page->shape->columns[index];
    const struct view_value *value = &table->values[index];

    if (value->status == VALUE_ABSENT || (table->page->options->metric_only && !column->metric))
        return false;
    if (page_hides(table->page, column, value))
        return false;
    /* The events of a metric that was asked for show why it has no value. */
    return (!column->metric && column->origin == ORIGIN_IMPLIED) ||
           !table_omits(table, column, value);
}

static struct buffer *next_remark(struct buffer *remark)
{
    if (remark->length > 0)
        buffer_add_text(remark, "; ");
    return remark;
}

static void set_remark(struct list *list, const struct view_column *column,
                       const struct view_value *value)
{
    struct buffer *remark = &list->remark;

    buffer_truncate(remark, 0);
    if (value->reason == REASON_UNDEFINED && (!column->metric || value->culprit))
        buffer_add_text(remark, "there were no waits");
    else if (value->culprit)
        notes_add_reason(remark, value->culprit, value->reason);
    else if (value->reason > REASON_UNSUPPORTED)
        buffer_add_text(remark, value_reason_text(value->reason));
    if (!value_has_number(value))
        return;
    if (list->table->page->period->runs > 1 && column->additive)
        buffer_printf(remark, "± %.2f%%", value->deviation);
    if (value->status == VALUE_SCALED) {
        char share[NUMBER_TEXT_LIMIT + 1];

        *number_put_percent(share, value->running, value->enabled) = '\0';
        buffer_printf(next_remark(remark), "estimated from %s%% of the time", share);
    }
    if (value->incomplete)
        buffer_add_text(next_remark(remark), "incomplete");
    if (value_is_rough(value))
        buffer_add_text(next_remark(remark), "a rough estimate");
    if (value->shared)
        buffer_add_text(next_remark(remark), "shared a time slice");
    if (value->out_of_range)
        buffer_add_text(next_remark(remark), "outside 0 to 100%, so the formula does not fit");
    if (value->verdict == VERDICT_BAD)
        buffer_add_text(next_remark(remark), "past its threshold");
}

static void set_texts(struct list *list, uint32_t index)
{
    const struct view_column *column = &list->table->page->shape->columns[index];
    const struct view_value *value = &list->table->values[index];

    buffer_truncate(&list->raw, 0);
    buffer_truncate(&list->name, 0);
    buffer_truncate(&list->unit, 0);
    column_add_name(&list->raw, column, value->user_only);
    buffer_add_escaped(&list->name, buffer_text(&list->raw), ESCAPE_FOR_TERMINAL);
    buffer_add_escaped(&list->unit, column->unit, ESCAPE_FOR_TERMINAL);
    set_remark(list, column, value);
}

static void measure(struct list *list, uint32_t index)
{
    const struct table *table = list->table;
    const struct cell_text cell =
        cell_full(&table->page->shape->columns[index], &table->values[index],
                  !table->page->options->style.no_big_num);

    set_texts(list, index);
    list->value_width = MAX(list->value_width, cell.length + 2);
    list->unit_width =
        MAX(list->unit_width, MIN(text_width(buffer_text(&list->unit)), UNIT_WIDTH_LIMIT));
    list->name_width =
        MAX(list->name_width, MIN(text_width(buffer_text(&list->name)), NAME_WIDTH_LIMIT));
}

/* Beside the name, which has taken `taken` cells from `indent` on, or else below it. */
static void write_remark(struct list *list, size_t indent, size_t taken)
{
    struct buffer *out = &list->table->stream->text;
    const size_t columns = list->table->page->options->columns;
    const char *remark = buffer_text(&list->remark);
    const size_t start = MAX(taken, list->name_width) + 2;

    if (columns == 0 || indent + start + text_width(remark) <= columns) {
        text_add_spaces(out, start - taken);
        table_add_styled(list->table, out, STYLE_FAINT, remark);
        text_end_line(out);
    } else if (*remark) {
        buffer_add_char(out, '\n');
        text_add_hanging(out, remark, MAX(columns, indent + NAME_WIDTH_LEAST), indent + 2);
    } else {
        text_end_line(out);
    }
}

static void write_entry(struct list *list, uint32_t index)
{
    struct table *table = list->table;
    struct buffer *out = &table->stream->text;
    const struct cell_text cell =
        cell_full(&table->page->shape->columns[index], &table->values[index],
                  !table->page->options->style.no_big_num);
    const size_t indent = list->value_width + 1 + list->unit_width + 1;
    const size_t columns = table->page->options->columns;
    const size_t room = columns ? MAX(columns, indent + NAME_WIDTH_LEAST) - indent : SIZE_MAX;

    set_texts(list, index);
    table->notes.user_only |= table->values[index].user_only;
    table_add_cell(table, &cell, list->value_width);
    buffer_add_char(out, ' ');

    const size_t unit = text_add_shortened(out, buffer_text(&list->unit), list->unit_width);

    text_add_spaces(out, list->unit_width - unit + 1);
    write_remark(list, indent, text_add_shortened(out, buffer_text(&list->name), room));
    stream_pace(table->stream);
}

void list_write(struct table *table)
{
    const struct view_shape *shape = table->page->shape;
    struct list list = {.table = table};
    bool after_event = false;

    view_read(table->page->view, table->page->rows.items[0], 0, table->values);
    for (uint32_t i = 0; i < shape->column_count; i++) {
        if (is_listed(table, i))
            measure(&list, i);
    }
    for (uint32_t i = 0; i < shape->column_count; i++) {
        if (!is_listed(table, i))
            continue;
        if (after_event && i >= shape->event_count)
            buffer_add_char(&table->stream->text, '\n');
        after_event = i < shape->event_count;
        write_entry(&list, i);
    }

    struct buffer *const texts[] = {&list.raw, &list.unit, &list.name, &list.remark};

    for (size_t i = 0; i < LENGTH_OF(texts); i++) {
        table->stream->text.failed |= texts[i]->failed;
        buffer_free(texts[i]);
    }
}
