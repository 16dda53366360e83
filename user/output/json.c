/* -j: one object for each value, with perf's keys in perf's order and ours after them. */
#include "cgroup/identity.h"
#include "output/display.h"
#include "output/internal.h"
#include "output/json_writer.h"
#include "output/number.h"

/* A writer of members that add_line() puts into many lines. */
static struct json_writer members(struct buffer *out)
{
    return (struct json_writer){.out = out, .spaced = true};
}

static void put_members(struct json_writer *json, const struct buffer *text)
{
    json_put_raw(json, NULL, text->bytes, text->length);
}

/* A number that one of the number_put functions wrote from `text` to `end`. */
static void put_number(struct json_writer *json, const char *key, const char *text, const char *end)
{
    json_put_raw(json, key, text, (size_t)(end - text));
}

static void add_time(struct buffer *out, const struct page *page)
{
    struct json_writer json = members(out);
    char text[NUMBER_TEXT_LIMIT];

    if (page->summary)
        json_put_bool(&json, "summary", true);
    else if (page->options->intervals)
        put_number(&json, "interval", text, page_put_seconds(text, page));
    if (page->options->dates)
        json_put_string(&json, "time", date_text(page->period->end_wall_ns, DATE_UTC_MS).text);
}

static void add_task(struct buffer *out, const struct page *page, const struct view_row *row)
{
    struct json_writer json = members(out);

    if (row->kind == ROW_TASK && page_splits_rows(page) &&
        page->shape->tasks.split == TASK_SPLIT_THREAD)
        json_put_string(&json, "thread", row->name);
}

static void add_aggr_id(struct buffer *out, const struct page *page, const struct aggr_id *aggr)
{
    struct json_writer json = members(out);

    if (page->shape->aggregation == AGGREGATE_CPU) {
        json_put_stringf(&json, "cpu", "%u", aggr->id);
        return;
    }
    json_put_string(&json, aggregation_name(page->shape->aggregation), aggr->name);
    json_put_unsigned(&json, "aggregate-number", aggr->cpu_count);
    json_put_unsigned(&json, "counters", aggr->cpu_count); /* perf 7.3's name for it */
}

static void add_name(struct buffer *out, const struct page *page, const struct view_column *column,
                     bool user_only)
{
    struct json_writer json = members(out);
    struct buffer name = {0};

    (void)page;
    if (column->metric) {
        column_add_title(&name, column, user_only);
        json_put_string(&json, "metric-unit", buffer_text(&name));
        json_put_string(&json, "metric", column->name);
        json_put_string(&json, "unit", column->unit);
    } else {
        column_add_name(&name, column, user_only);
        json_put_string(&json, "unit", column->unit);
        json_put_string(&json, "event", buffer_text(&name));
    }
    buffer_free_scratch(&name, out);
}

static void put_identity_field(struct json_writer *json, const struct cgroup_identity *identity,
                               enum identity_field field)
{
    if (identity->fields[field])
        json_put_string(json, identity_field_name(field), identity->fields[field]);
}

void json_put_labels(struct json_writer *json, const struct cgroup_identity *identity)
{
    const char *cursor = identity->fields[FIELD_LABELS];
    struct identity_label label;

    if (!cursor)
        return;
    json_open_object(json, "labels");
    while (identity_next_label(&cursor, &label))
        json_put_string(json, label.key, label.value);
    json_close(json);
}

void json_put_identity(struct json_writer *json, const struct cgroup_identity *identity)
{
    if (!identity || identity->kind == IDENTITY_UNIT)
        return;
    put_identity_field(json, identity, FIELD_RUNTIME);
    for (enum identity_field field = FIELD_NAME; field <= FIELD_NAMESPACE; field++)
        put_identity_field(json, identity, field);
    json_put_labels(json, identity);
}

/* Their overflow row has the id 0, which no task has. */
static void put_task(struct json_writer *json, const struct page *page, const struct view_row *row)
{
    const struct task *task = row->task ?: &(const struct task){0};
    const bool by_thread = page->shape->tasks.split == TASK_SPLIT_THREAD;

    if (page->shape->tasks.by_comm) {
        json_put_string(json, "by", rows_name(page->shape));
        json_put_string(json, "group", row->name);
    } else {
        json_put_unsigned(json, "pid", task->process.id);
        if (by_thread)
            json_put_unsigned(json, "tid", task->thread.id);
    }
    json_put_string(json, "comm",
                    !row->task  ? row->name
                    : by_thread ? task->thread.comm
                                : task->process.comm);
    if (row->task && !page->shape->tasks.by_comm)
        json_put_unsigned(json, "started",
                          by_thread ? task->thread.start_ns : task->process.start_ns);
}

static void add_row(struct buffer *out, const struct page *page, const struct view_row *own)
{
    const struct view_row *row = row_or_holder(own);
    const double coverage = view_coverage(page->view, own);
    struct json_writer json = members(out);
    char text[NUMBER_TEXT_LIMIT];

    if (row->kind == ROW_GROUP) {
        json_put_string(&json, "by", grouping_name(&page->shape->grouping));
        json_put_string(&json, "group", row->name);
    } else if (row->kind != ROW_HOST && row->kind != ROW_TASK) {
        json_put_string(&json, "cgroup", row->name);
    }
    if (row->kind == ROW_CGROUP)
        json_put_identity(&json, row->identity);
    if (own->kind == ROW_TASK)
        put_task(&json, page, own);
    if (coverage < 1)
        put_number(&json, "coverage", text, number_put_short(text, coverage));
}

/* Only such a number can be written without passing through a double. */
static bool is_whole(const struct line_parts *parts)
{
    return !parts->column->metric && parts->column->scale == 1 && parts->page->period->runs < 2;
}

static void put_event(struct json_writer *json, const struct line_parts *parts)
{
    const struct view_value *value = parts->value;
    char text[NUMBER_TEXT_LIMIT + 1];

    if (!value_has_number(value))
        stpcpy(text, value->reason == REASON_UNDEFINED ? "nan" : value_placeholder(value));
    else if (is_whole(parts))
        stpcpy(number_put_unsigned(text, value->count), ".000000");
    else
        *number_put_fixed(text, value->number, 6) = '\0';
    json_put_string(json, "counter-value", text);
    put_members(json, parts->name);
    put_members(json, parts->row);
    if (parts->page->period->runs > 1 && parts->column->additive)
        put_number(json, "variance", text, number_put_fixed(text, value->deviation, 2));
    else if (parts->page->period->runs > 1)
        json_put_null(json, "variance");
    json_put_unsigned(json, "event-runtime", value->running);
    put_number(json, "pcnt-running", text,
               number_put_percent(text, value->running, value->enabled));
    json_put_unsigned(json, "raw", value->raw);
    json_put_unsigned(json, "enabled", value->enabled);
}

static void put_metric(struct json_writer *json, const struct line_parts *parts)
{
    const struct view_value *value = parts->value;
    char text[NUMBER_TEXT_LIMIT + 1];

    put_members(json, parts->row);
    if (value->status == VALUE_SCALED)
        put_number(json, "pcnt-running", text,
                   number_put_percent(text, value->running, value->enabled));
    if (value_has_number(value))
        *number_put_fixed(text, value->number, 6) = '\0';
    json_put_string(json, "metric-value", value_has_number(value) ? text : "nan");
    put_members(json, parts->name);
    if (value->verdict == VERDICT_GOOD || value->verdict == VERDICT_BAD)
        json_put_string(json, "metric-threshold", value->verdict == VERDICT_GOOD ? "good" : "bad");
}

static void put_outcome(struct json_writer *json, const struct line_parts *parts)
{
    const struct view_value *value = parts->value;
    char text[NUMBER_TEXT_LIMIT];

    if (!value_has_number(value))
        json_put_null(json, "value");
    else if (is_whole(parts))
        json_put_unsigned(json, "value", value->count);
    else
        put_number(json, "value", text, number_put_short(text, value->number));
    json_put_string(json, "status", value_status_name(value->status));
    if (value_is_rough(value))
        json_put_bool(json, "rough", true);
    if (value->incomplete)
        json_put_bool(json, "incomplete", true);
    if (value->shared)
        json_put_bool(json, "shared", true);
    if (value->out_of_range)
        json_put_bool(json, "out-of-range", true);
    if (value->user_only)
        json_put_bool(json, "user-only", true);
    if (parts->column->host_level)
        json_put_bool(json, "host-level", true);
    if (value->reason != REASON_NONE)
        json_put_string(json, "reason", value_reason_name(value->reason));
    if (value->culprit)
        json_put_string(json, "lacks", value->culprit);
}

static void add_line(struct buffer *out, const struct line_parts *parts)
{
    struct json_writer json = members(out);

    json_open_object(&json, NULL);
    put_members(&json, parts->time);
    put_members(&json, parts->task);
    put_members(&json, parts->aggr);
    (parts->column->metric ? put_metric : put_event)(&json, parts);
    put_outcome(&json, parts);
    json_close(&json);
}

const struct line_format json_format = {add_time, add_task, add_aggr_id,
                                        add_name, add_row,  add_line};
