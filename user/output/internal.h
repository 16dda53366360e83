/* The formats behind writer.h. Private to output/. */
#pragma once

#include <string.h>

#include "base/buffer.h"
#include "base/date.h"
#include "output/display.h"
#include "output/writer.h"

/* Text on its way to a descriptor, in bounded memory. */

struct stream {
    int fd;
    struct buffer text;
    int result; /* 0, or the first failure; after one, text is thrown away */
};

/* Writes what has gathered, and returns `result`. */
int stream_flush(struct stream *stream);

/* To be called after each row. */
static inline void stream_pace(struct stream *stream)
{
    if (stream->text.length >= 65536)
        stream_flush(stream);
}

/* One call of a writer: a view's period, and how to print it. */

struct page {
    const struct writer_options *options;
    const struct view *view;
    const struct view_shape *shape;
    const struct view_period *period;
    struct view_rows rows;
    /* From page_arrange(), for free(). */
    struct outline_choice *choices; /* for each row: its key, and whether --limit hides it */
    const struct view_row **order;  /* the rows, for CSV and JSON */
    size_t left_out;                /* by --limit */
    bool summary;
    bool first; /* nothing has been written yet */
};

/* Applies --sort and --limit to a page that has its rows. */
int page_arrange(struct page *page, struct error *err);

/* Whether there are rows to tell apart, beside those of the CPUs. */
static inline bool page_names_rows(const struct page *page)
{
    return page->shape->by_cgroup || page->shape->tasks.split;
}

/* Whether rows are divided into processes or threads, which then need a field of their own. */
static inline bool page_splits_rows(const struct page *page)
{
    return page->shape->tasks.split && !page->shape->tasks.by_comm;
}

/* The row whose name goes in the cgroup's field. */
static inline const struct view_row *row_or_holder(const struct view_row *row)
{
    return row->kind == ROW_TASK && row->parent ? row->parent : row;
}

/*
 * What CSV and JSON share: one line for each value, put together from texts that are made once for
 * each period, aggregation id, column and row.
 */

struct line_parts {
    const struct page *page;
    const struct view_column *column;
    const struct view_value *value;
    const struct buffer *time, *task, *aggr, *name, *row;
};

struct line_format {
    void (*add_time)(struct buffer *out, const struct page *page);
    void (*add_task)(struct buffer *out, const struct page *page, const struct view_row *row);
    void (*add_aggr_id)(struct buffer *out, const struct page *page, const struct aggr_id *aggr);
    void (*add_name)(struct buffer *out, const struct page *page, const struct view_column *column,
                     bool user_only);
    void (*add_row)(struct buffer *out, const struct page *page, const struct view_row *row);
    void (*add_line)(struct buffer *out, const struct line_parts *parts);
};

extern const struct line_format csv_format, json_format;

/* A lack of memory shows in the stream. */
void lines_write(struct stream *stream, const struct page *page, const struct line_format *format);

void csv_write_header(struct stream *stream, const struct page *page);

/* -x with --metric-only: a header, then all of a row's metrics on one line. */
void csv_write_metrics(struct stream *stream, const struct page *page);

bool page_has_row(const struct page *page, const struct view_row *row);

/* For --hide-zero-events. */
bool page_hides(const struct page *page, const struct view_column *column,
                const struct view_value *value);

/* Seconds since counting began, with nine decimals, in the manner of output/number.h. */
char *page_put_seconds(char *out, const struct page *page);

/* perf's "metric unit" field, raw: the unit, two spaces and the name, or the name alone. */
void column_add_title(struct buffer *out, const struct view_column *column, bool user_only);

/* The output for people: a grid of rows and columns, or a list of one row's values. */

/* What one interval leaves for the next, so that they read as one table. Zeroed at first. */
struct table_memory {
    struct buffer told;    /* the footnotes so far, without their numbers */
    struct buffer heading; /* the latest of a table with one line for each interval */
    uint32_t lines_since_heading;
};

/* One page on its way out. A lack of memory shows in the stream. */
struct table {
    const struct page *page;
    struct table_memory *memory;
    struct stream *stream;
    struct view_value *values; /* room for one row for one aggregation id */
    struct notes notes;
    struct buffer remarks; /* further footnotes, each with its newline */
    bool explained;        /* the remarks say why default metrics are missing */
    bool running;          /* each interval adds its lines below the last, behind the time */
};

void table_write(struct stream *stream, const struct page *page, struct table_memory *memory);

/* For grid.c and list.c. */
enum style {
    STYLE_PLAIN = TONE_PLAIN,
    STYLE_FAINT = TONE_FAINT,
    STYLE_BAD = TONE_BAD,
    STYLE_GOOD = TONE_GOOD,
    STYLE_BOLD,
};

void table_add_styled(const struct table *table, struct buffer *out, enum style style,
                      const char *text);
void table_add_cell(const struct table *table, const struct cell_text *cell, size_t width);

/* Whether a column that nobody asked for is left out as unsupported. The first is remarked on. */
bool table_omits(struct table *table, const struct view_column *column,
                 const struct view_value *value);

/* Every row that has the columns of this level: the host's, or the cgroups'. */
void grid_write(struct table *table, bool host);

/* The host's row, one value to a line. */
void list_write(struct table *table);

/* blame.c, for writer_options.blames. */
int blame_check(const struct view *view, struct error *err);
void blame_write_table(struct table *table);

/* Returns how many victims --limit has left out. */
size_t blame_write_lines(struct stream *stream, const struct page *page);
