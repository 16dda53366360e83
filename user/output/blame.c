/* The results of `blame`: a table of the worst victims, or a line for each victim and culprit. */
#include "output/blame.h"

#include <sys/param.h>

#include "output/internal.h"
#include "output/json_writer.h"
#include "output/number.h"
#include "output/text.h"

enum {
    VICTIMS_SHOWN = 10,
    CAUSES_SHOWN = 4,
    /* The rows below a parent speak for it, unless this part of its wait is in none of them. */
    OWN_PART = 20,
};

int blame_check(const struct view *view, struct error *err)
{
    if (!view_shape(view)->by_cgroup || !view_has_waits(view)) {
        error_set(err, ERROR_INPUT, 0, "cannot blame anyone: the recording has no %s",
                  view_shape(view)->by_cgroup ? "wait_time" : "cgroups");
        error_hint(err, "'cgtally record --all-cgroups' keeps what blame needs, with the default "
                        "events or with -e wait_time");
        return -EINVAL;
    }
    if (view_wait_time(view, view_fixed_row(view, ROW_HOST)).reason != REASON_UNSUPPORTED)
        return 0;
    error_set(err, ERROR_SYSTEM, 0, "cannot blame anyone where wait_time is not supported");
    return -ENOTSUP;
}

struct victim {
    const struct view_row *row;
    uint64_t ns, below_ns;
    uint64_t harm_ns; /* without (self): a parallel build is no victim for waiting on itself */
};

static int compare_victims(const void *left, const void *right)
{
    const struct victim *a = left, *b = right;

    if (a->harm_ns != b->harm_ns)
        return a->harm_ns < b->harm_ns ? 1 : -1;
    if (a->ns != b->ns)
        return a->ns < b->ns ? 1 : -1;
    return (a->row->index > b->row->index) - (a->row->index < b->row->index);
}

/* One for each row, the worst first; or NULL. */
static struct victim *rank_victims(const struct page *page)
{
    struct victim *victims = calloc(page->rows.count + 1, sizeof(*victims));

    for (size_t i = 0; victims && i < page->rows.count; i++) {
        const struct view_row *row = page->rows.items[i];

        victims[i].row = row;
        /* Under --self, "/" is the victim that has these tasks. */
        if (page->shape->self && row->kind == ROW_REMAINDER && row->parent)
            continue;
        victims[i].ns = view_wait_time(page->view, row).count;
        victims[i].harm_ns =
            victims[i].ns - MIN(view_waits(row, NO_BASELINE)->by_cause[CAUSE_SELF], victims[i].ns);
        if (row->parent && !page->shape->self)
            victims[row->parent->index].below_ns += victims[i].ns;
    }
    if (victims)
        qsort(victims, page->rows.count, sizeof(*victims), compare_victims);
    return victims;
}

void blame_write_table(struct table *table)
{
    const struct page *page = table->page;
    struct buffer *out = &table->stream->text;
    struct blame_sheet sheet = {page->view, page->options->columns, page->options->colour,
                                .cause_limit = CAUSES_SHOWN};
    struct victim *victims = rank_victims(page);
    size_t count = 0, parents = 0;

    sheet.failed = !victims;
    for (size_t i = 0; victims && i < page->rows.count && victims[i].ns > 0; i++) {
        if (victims[i].below_ns > victims[i].ns - victims[i].ns / OWN_PART - 1)
            parents++;
        else
            victims[count++] = victims[i];
    }

    const size_t shown = MIN(count, page->options->limit ? page->options->limit : VICTIMS_SHOWN);

    for (size_t i = 0; i < shown; i++)
        blame_sheet_measure(&sheet, victims[i].row);
    if (shown > 0)
        blame_sheet_add_heading(&sheet, out);
    else
        buffer_add_text(out, "No wait was seen.\n");
    for (size_t i = 0; i < shown; i++)
        blame_sheet_add_victim(&sheet, victims[i].row, out);
    if (shown < count)
        buffer_printf(out, "and %zu more that fared better; --limit shows more\n", count - shown);
    table->notes = sheet.notes;
    blame_sheet_add_legend(&sheet, &table->remarks);
    if (shown > 1 && sheet.shown[CAUSE_SELF])
        buffer_add_text(&table->remarks, "victims are in the order of their waiting for others\n");
    if (parents > 0)
        buffer_add_text(
            &table->remarks,
            "parents whose children have all their waiting are left out; try --depth\n");
    blame_sheet_end(&sheet, out);
    free(victims);
}

/* One victim and one culprit. */
struct pair {
    const struct page *page;
    const struct buffer *time, *victim; /* as the format writes them */
    const struct view_value *wait;
    const struct culprit *culprit;
};

static void add_json_line(struct buffer *out, const struct pair *pair)
{
    struct json_writer json = {.out = out, .spaced = true};

    json_open_object(&json, NULL);
    json_put_raw(&json, NULL, buffer_text(pair->time), pair->time->length);
    json_put_raw(&json, NULL, pair->victim->bytes, pair->victim->length);
    json_put_string(&json, "culprit", pair->culprit->name);
    if (pair->culprit->row && row_given_name(pair->culprit->row))
        json_put_string(&json, "culprit-name", row_given_name(pair->culprit->row));
    if (value_has_number(pair->wait))
        json_put_unsigned(&json, "value", pair->culprit->ns);
    else
        json_put_null(&json, "value");
    json_put_string(&json, "unit", "ns");
    json_put_string(&json, "status", value_status_name(pair->wait->status));
    if (pair->wait->incomplete)
        json_put_bool(&json, "incomplete", true);
    if (pair->wait->shared)
        json_put_bool(&json, "shared", true);
    if (pair->wait->reason != REASON_NONE)
        json_put_string(&json, "reason", value_reason_name(pair->wait->reason));
    json_close(&json);
}

static void add_csv_line(struct buffer *out, const struct pair *pair)
{
    const char *separator = pair->page->options->separator;
    char number[NUMBER_TEXT_LIMIT + 1];

    *number_put_unsigned(number, pair->culprit->ns) = '\0';
    buffer_add(out, buffer_text(pair->time), pair->time->length);
    csv_add_text(out, value_has_number(pair->wait) ? number : value_placeholder(pair->wait),
                 separator);
    buffer_add_text(out, separator);
    csv_add_text(out, "ns", separator);
    buffer_add_text(out, separator);
    buffer_add(out, pair->victim->bytes, pair->victim->length);
    csv_add_text(out, pair->culprit->name, separator);
    buffer_add_text(out, separator);
    buffer_add(
        out, number,
        (size_t)(number_put_percent(number, pair->wait->running, pair->wait->enabled) - number));
    buffer_add_char(out, '\n');
}

static void add_csv_header(struct buffer *out, const struct page *page)
{
    static const char *const fields[] = {"interval", "value",   "unit",
                                         "cgroup",   "culprit", "pcnt-running"};

    for (size_t i = page->options->intervals ? 0 : 1; i < LENGTH_OF(fields); i++) {
        csv_add_text(out, fields[i], page->options->separator);
        buffer_add_text(out, i + 1 < LENGTH_OF(fields) ? page->options->separator : "\n");
    }
}

static bool has_lines(const struct page *page, const struct view_row *row)
{
    if (row->kind == ROW_IDLE || (row->kind > ROW_IDLE && !page->options->idle))
        return false;

    const struct view_value wait = view_wait_time(page->view, row);

    return wait.count > 0 || !value_has_number(&wait);
}

size_t blame_write_lines(struct stream *stream, const struct page *page)
{
    const bool is_json = page->options->format == FORMAT_JSON;
    const struct line_format *format = is_json ? &json_format : &csv_format;
    const struct culprit unknown = {CAUSE_UNKNOWN, .name = cause_name(CAUSE_UNKNOWN)};
    struct blame blame = {0};
    struct victim *victims = rank_victims(page);
    const size_t limit = page->options->limit ? page->options->limit : SIZE_MAX;
    size_t count = 0;
    bool fits = victims != NULL;
    struct buffer time = {0}, victim = {0};
    struct pair pair = {page, &time, &victim, .wait = &blame.wait};

    if (page->options->header && page->first)
        add_csv_header(&stream->text, page);
    format->add_time(&time, page);
    for (size_t i = 0; i < page->rows.count && fits && stream->result == 0; i++) {
        const struct view_row *row = victims[i].row;

        if (!has_lines(page, row) || count++ >= limit)
            continue;
        buffer_truncate(&victim, 0);
        format->add_row(&victim, page, row);
        /* A row without a number says so in one line. */
        fits = view_blame(page->view, row, &blame) &&
               (value_has_number(&blame.wait) || array_push(&blame.culprits, unknown));
        ARRAY_FOR_EACH(culprit, &blame.culprits) {
            pair.culprit = culprit;
            (is_json ? add_json_line : add_csv_line)(&stream->text, &pair);
            stream_pace(stream);
        }
    }
    buffer_free_scratch(&time, &stream->text);
    buffer_free_scratch(&victim, &stream->text);
    stream->text.failed |= !fits;
    array_free(&blame.culprits);
    free(victims);
    return count - MIN(count, limit);
}
