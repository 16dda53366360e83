/* Usage as a table, or with the fields and keys that `stat` has. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/date.h"
#include "base/file.h"
#include "output/json_writer.h"
#include "output/number.h"
#include "output/text.h"
#include "usage/internal.h"

enum {
    CELL_SIZE = 2 * NUMBER_TEXT_LIMIT,
    LEAST_NAME_WIDTH = 30,
    FLUSH_SIZE = 1 << 16,
};

struct value {
    long double count;
    bool has_count;
    uint32_t marks;
};

static bool is_gap_column(const struct column *column)
{
    return strcmp(column->event, USAGE_GAP_EVENT) == 0;
}

/* A ledger has no units, only the promise that times are in ns. */
static bool is_clock(const struct column *column)
{
    return strncmp(column->event, "cpu-clock", 9) == 0 ||
           strncmp(column->event, "task-clock", 10) == 0;
}

static bool is_time(const struct column *column)
{
    const char *suffix = strrchr(column->event, '_');

    return is_clock(column) || (suffix && strcmp(suffix, "_time") == 0);
}

static struct value value_of(const struct row *row, const struct column *column)
{
    const struct usage_cell cell =
        column->index < row->cells.count ? row->cells.items[column->index] : (struct usage_cell){0};
    /* A holder's estimate may be a little below the sum of the estimates within it. */
    struct value value = {roundl(MAX(cell.sum, 0)) + 0, cell.lines > 0 || is_gap_column(column),
                          cell.marks};

    if (cell.lines < row->lines && !is_gap_column(column))
        value.marks |= MARK_INCOMPLETE;
    return value;
}

static const char *status_of(const struct value *value)
{
    if (!value->has_count)
        return value->marks & MARK_UNSUPPORTED ? "not-supported" : "not-counted";
    return value->marks & (MARK_SCALED | MARK_APPORTIONED) ? "scaled" : "ok";
}

/* In stat's unit, and as its "counter-value". */
static void format_value(char out[CELL_SIZE], const struct column *column,
                         const struct value *value)
{
    if (!value->has_count)
        snprintf(out, CELL_SIZE,
                 value->marks & MARK_UNSUPPORTED ? "<not supported>" : "<not counted>");
    else if (is_clock(column))
        snprintf(out, CELL_SIZE, "%.6Lf", value->count / NS_PER_MS);
    else
        snprintf(out, CELL_SIZE, "%.0Lf", value->count);
}

static const char *unit_of(const struct column *column)
{
    return is_clock(column) ? "msec" : is_time(column) ? "ns" : "";
}

static void add_csv(struct buffer *out, const char *const *fields, size_t count,
                    const char *separator)
{
    for (size_t i = 0; i < count; i++) {
        csv_add_text(out, fields[i], separator);
        buffer_add_text(out, i + 1 < count ? separator : "\n");
    }
}

static void add_json(struct buffer *out, const struct usage *usage, const struct row *row,
                     const struct column *column, const struct value *value, const char *text)
{
    struct json_writer json = {.out = out, .spaced = true};

    json_open_object(&json, NULL);
    json_put_stringf(&json, "counter-value", "%s%s", text,
                     value->has_count && !is_clock(column) ? ".000000" : "");
    json_put_string(&json, "unit", unit_of(column));
    json_put_string(&json, "event", column->event);
    if (usage_grouping(usage))
        json_put_string(&json, "by", usage_grouping(usage));
    json_put_string(&json, usage_grouping(usage) ? "group" : "cgroup", row->name);
    json_put_identity(&json, row->identity);
    if (value->has_count)
        json_put_raw(&json, "value", text, strlen(text));
    else
        json_put_null(&json, "value");
    json_put_string(&json, "status", status_of(value));
    if (!value->has_count)
        json_put_string(&json, "reason",
                        value->marks & MARK_UNSUPPORTED ? "unsupported" : "not-measured");
    if (value->has_count && (value->marks & MARK_INCOMPLETE))
        json_put_bool(&json, "incomplete", true);
    if (value->has_count && (value->marks & MARK_SHARED))
        json_put_bool(&json, "shared", true);
    if (value->has_count && (value->marks & MARK_APPORTIONED))
        json_put_bool(&json, "apportioned", true);
    json_close(&json);
}

static int flush(struct buffer *out, const struct writer_options *options, struct error *err)
{
    const int result = out->failed ? 0 : file_write_all(options->fd, out->bytes, out->length);

    if (out->failed)
        return error_no_memory(err);
    buffer_truncate(out, 0);
    return result < 0 ? error_system(err, -result, "cannot write to %s", options->destination) : 0;
}

static void add_lines(struct buffer *out, const struct usage *usage, const struct row *row,
                      const struct writer_options *options)
{
    ARRAY_FOR_EACH(column, &usage->columns) {
        const struct value value = value_of(row, *column);
        char text[CELL_SIZE];
        const char *spare = value.marks & MARK_SHARED ? "shared" : "";
        const char *const fields[] = {
            text, unit_of(*column), (*column)->event, row->name, "", "", "", spare};

        format_value(text, *column, &value);
        if (options->format == FORMAT_JSON)
            add_json(out, usage, row, *column, &value, text);
        else
            add_csv(out, fields, LENGTH_OF(fields), options->separator);
    }
}

static size_t format_cell(char out[CELL_SIZE], const struct row *row, const struct column *column)
{
    const struct value value = value_of(row, column);
    char plain[NUMBER_TEXT_LIMIT], *at = out;

    if (!value.has_count)
        return (size_t)(stpcpy(out, value.marks & MARK_UNSUPPORTED ? "n/s" : "n/c") - out);
    at = stpcpy(at, value.marks & MARK_INCOMPLETE ? "!" : "");
    at = stpcpy(at, value.marks & MARK_SHARED ? "?" : "");
    at = stpcpy(at, value.marks & (MARK_SCALED | MARK_APPORTIONED) ? "~" : "");
    snprintf(plain, sizeof(plain), "%.*Lf", is_time(column) ? 3 : 0,
             value.count / (is_time(column) ? NS_PER_SECOND : 1));
    return (size_t)(number_put_grouped(at, plain) - out);
}

static bool has_other(const struct usage *usage)
{
    bool any = false;

    for (size_t i = 0; usage_is_partition(usage) && i < usage->other.cells.count; i++)
        any |= usage->other.cells.items[i].sum >= 1;
    return any;
}

/* The rows, then what is in none of them, then the total. NULL after the last. */
static const struct row *table_row(const struct usage *usage, size_t index)
{
    if (index < usage->rows.count)
        return usage->rows.items[index];

    const size_t total_at = usage->rows.count + has_other(usage);

    return index < total_at ? &usage->other : index == total_at ? &usage->total : NULL;
}

static void format_heading(struct buffer *out, const struct column *column)
{
    buffer_truncate(out, 0);
    buffer_printf(out, "%s%s", column->event, is_time(column) ? " (s)" : "");
}

/* Adds as many columns as fit, from `first` on, and returns the next. Names come last, uncut. */
static size_t add_block(struct buffer *out, const struct usage *usage, size_t first, size_t room)
{
    struct columns table = {.count = 1};
    struct buffer heading = {0};
    int widths[COLUMNS_LIMIT];
    char text[CELL_SIZE];
    const struct row *row;
    struct column *const *columns = usage->columns.items + first;
    size_t count = 0;

    for (size_t used = LEAST_NAME_WIDTH;
         count < MIN(usage->columns.count - first, COLUMNS_LIMIT - 1); count++) {
        format_heading(&heading, columns[count]);

        size_t width = heading.length;

        for (size_t i = 0; (row = table_row(usage, i)); i++) {
            const size_t length = format_cell(text, row, columns[count]);

            width = MAX(width, length);
        }
        used += width + 2;
        if (count > 0 && room && used > room)
            break;
        widths[count] = (int)width;
    }
    table.count += count;
    for (size_t i = 0; i < count; i++) {
        format_heading(&heading, columns[i]);
        columns_add(&table, "%*s", widths[i], buffer_text(&heading));
    }
    columns_add(&table, "%s", usage_grouping(usage) ? usage_grouping(usage) : "cgroup");
    for (size_t r = 0; (row = table_row(usage, r)); r++) {
        const char *given = row->identity && row->identity->kind != IDENTITY_UNIT
                                ? row->identity->fields[FIELD_NAME]
                                : NULL;

        for (size_t i = 0; i < count; i++) {
            format_cell(text, row, columns[i]);
            columns_add(&table, "%*s", widths[i], text);
        }
        columns_add(&table, "%s%s%s", given ? given : "", given ? "  " : "", row->name);
    }
    buffer_add_char(out, '\n');
    columns_end(&table, "", out);
    buffer_free_scratch(&heading, out);
    return first + count;
}

static void add_gap_notes(struct buffer *out, const struct usage *usage)
{
    ARRAY_FOR_EACH(gap, &usage->gaps) {
        buffer_printf(out, "%" PRIu64 " gap%s (", gap->gaps, gap->gaps == 1 ? "" : "s");
        buffer_add_escaped(out, gap->reason, ESCAPE_FOR_TERMINAL);
        buffer_printf(out, ") over %.3f s", (double)gap->time_ns / NS_PER_SECOND);
        if (gap->count > 0)
            buffer_printf(out, ", %" PRIu64 " lost", gap->count);
        buffer_add_text(out, ": counts may be missing; --gaps lists them\n");
    }
}

static void add_doubts(struct buffer *out, const struct usage *usage)
{
    if (usage->misses_brief_cgroups)
        buffer_add_text(out, "a ledger was written without BPF, so it has no lines for cgroups "
                             "that came and went between two scans\n");
    if (usage->overlaps > 0)
        buffer_printf(out,
                      "%" PRIu64 " run%s of serve counted beside another on the same host: what "
                      "both selected is in the sums twice\n",
                      usage->overlaps, usage->overlaps == 1 ? "" : "s");
    if (usage->open_runs > 0)
        buffer_printf(out,
                      "on %" PRIu64
                      " host%s serve still runs, or died: living cgroups count up to their last "
                      "checkpoint, and the ledger that ends first ends at %s\n",
                      usage->open_runs, usage->open_runs == 1 ? "" : "s",
                      date_text(usage->open_since_ns, DATE_WITH_ZONE).text);
}

/* Lines that are fit for a terminal. */
static void add_notes(struct buffer *out, const struct usage *usage, bool table)
{
    uint32_t marks = 0;

    ARRAY_FOR_EACH(column, &usage->columns) {
        const struct value value = value_of(&usage->total, *column);

        marks |= value.has_count ? value.marks : 0;
        if (is_gap_column(*column))
            buffer_add_text(out, USAGE_GAP_EVENT
                            " is what cpu.stat knew of the gaps; it is in no other column\n");
    }
    if (usage->rows.count == 0 && !has_other(usage))
        buffer_add_text(out, "no selected cgroup has a line in that time\n");
    if (!table && has_other(usage))
        buffer_add_text(out, "what is in no row is left out; the table shows it as (other)\n");
    if (marks & MARK_APPORTIONED)
        buffer_printf(out,
                      "%sa count that spans an edge of the time was divided in proportion to time, "
                      "between the two lines of its cgroup around that edge\n",
                      table ? "~ " : "");
    if (marks & MARK_SCALED)
        buffer_printf(out, "%ssome counts are estimates, from multiplexing or a budget\n",
                      table ? "~ " : "");
    if (marks & MARK_INCOMPLETE)
        buffer_printf(out,
                      "%ssome sums are lower bounds: a line lacks the event, or says that its "
                      "count is incomplete\n",
                      table ? "! " : "");
    if (marks & MARK_SHARED)
        buffer_printf(out, "%ssome counts hold a slice that was shared with another cgroup\n",
                      table ? "? " : "");
    add_gap_notes(out, usage);
    add_doubts(out, usage);
    if (usage->idle_lines > 0)
        buffer_add_text(
            out,
            "lines of / that hold idle time are left out, and with them the tasks of / itself\n");
    if (usage->has_self)
        buffer_add_text(out, "a ledger was written with --self: a cgroup's counts are in no row or "
                             "group of the cgroups above it\n");
    if (usage->rowless > 0)
        buffer_printf(out,
                      "there is room for %d rows; %" PRIu64
                      " more lines are in none, but in the total; use --by, --depth or -G\n",
                      USAGE_ROW_LIMIT, usage->rowless);
    if (usage->repeated > 0)
        buffer_printf(out, "%" PRIu64 " repeated line%s counted once\n", usage->repeated,
                      usage->repeated == 1 ? " was" : "s were");
    if (usage->damaged > 0)
        buffer_printf(out, "%" PRIu64 " damaged line%s left out\n", usage->damaged,
                      usage->damaged == 1 ? " was" : "s were");
}

static int add_table(struct buffer *out, const struct usage *usage, size_t width, struct error *err)
{
    locale_t previous;

    if (usage->total.lines == 0 && usage->rows.count == 0)
        return 0;

    const int result = text_locale_enter(&previous, err);

    if (result < 0)
        return result;
    buffer_printf(out, "From %s to %s, without idle time:\n",
                  date_text(usage->first_ns, DATE_WITH_ZONE).text,
                  date_text(usage->last_ns, DATE_WITH_ZONE).text);
    for (size_t next = 0; next < usage->columns.count;)
        next = add_block(out, usage, next, width);
    text_locale_leave(previous);
    return 0;
}

static void log_notes(struct buffer *notes, const struct log *log)
{
    for (char *rest = notes->bytes, *note; (note = strsep(&rest, "\n")) && *note;)
        log_printf(log, LOG_LEVEL_WARNING, "%s", escape_undo(note));
}

void usage_log_doubts(const struct usage *usage)
{
    struct buffer notes = {0};

    add_doubts(&notes, usage);
    log_notes(&notes, usage->options.log);
    buffer_free(&notes);
}

int usage_write(const struct usage *usage, const struct writer_options *options, struct error *err)
{
    const bool table = options->format == FORMAT_TABLE;
    struct buffer out = {0}, notes = {0};
    int result = table ? add_table(&out, usage, options->columns, err) : 0;

    for (size_t i = 0; !table && result == 0 && i < usage->rows.count; i++) {
        add_lines(&out, usage, usage->rows.items[i], options);
        result = out.length >= FLUSH_SIZE ? flush(&out, options, err) : 0;
    }
    add_notes(&notes, usage, table);
    if (table && out.length > 0 && notes.length > 0)
        buffer_add_char(&out, '\n');
    if (!table)
        log_notes(&notes, options->log);
    for (char *rest = notes.bytes, *note; table && (note = strsep(&rest, "\n")) && *note;)
        text_add_wrapped(&out, note, options->columns, 0, 2);
    buffer_free_scratch(&notes, &out);
    if (result == 0)
        result = flush(&out, options, err);
    buffer_free(&out);
    return result;
}

void usage_add_gap_line(struct buffer *out, const struct usage_gap *gap,
                        const struct writer_options *options)
{
    const bool table = options->format == FORMAT_TABLE;
    const double seconds = (double)(gap->end_ns - gap->start_ns) / NS_PER_SECOND;
    const struct date_text start = date_text(gap->start_ns, table ? DATE_WITH_ZONE : DATE_UTC);
    const struct date_text end = date_text(gap->end_ns, table ? DATE_WITH_ZONE : DATE_UTC);
    char length[CELL_SIZE], count[CELL_SIZE];
    struct json_writer json = {.out = out, .spaced = true};

    snprintf(length, sizeof(length), "%.6f", seconds);
    snprintf(count, sizeof(count), "%" PRIu64, gap->count);
    if (table) {
        buffer_printf(out, "%s  %12.3f s  ", start.text, seconds);
        buffer_add_escaped(out, gap->host, ESCAPE_FOR_TERMINAL);
        buffer_add_text(out, "  ");
        buffer_add_escaped(out, gap->reason, ESCAPE_FOR_TERMINAL);
        buffer_printf(out, gap->count ? ", %s lost\n" : "\n", count);
    } else if (options->format == FORMAT_CSV) {
        const char *const fields[] = {gap->host, gap->reason, start.text, end.text, length, count};

        add_csv(out, fields, LENGTH_OF(fields), options->separator);
    } else {
        json_open_object(&json, NULL);
        json_put_string(&json, "host", gap->host);
        json_put_string(&json, "reason", gap->reason);
        json_put_string(&json, "start", start.text);
        json_put_string(&json, "end", end.text);
        json_put_raw(&json, "seconds", length, strlen(length));
        json_put_unsigned(&json, "count", gap->count);
        json_close(&json);
    }
}
