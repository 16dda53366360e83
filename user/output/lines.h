/*
 * What CSV and JSON share: one line for each value, put together from texts that are made once for
 * each window, place, column and row.
 */
#pragma once

#include <string.h>

#include "output/page.h"
#include "output/stream.h"

struct line_parts {
    const struct page *page;
    const struct view_column *column;
    const struct view_value *value;
    const struct buffer *time, *place, *name, *row;
};

struct line_format {
    void (*add_time)(struct buffer *out, const struct page *page);
    void (*add_place)(struct buffer *out, const struct page *page, const struct view_place *place);
    void (*add_name)(struct buffer *out, const struct page *page, const struct view_column *column,
                     bool user_only);
    void (*add_row)(struct buffer *out, const struct page *page, const struct view_row *row);
    void (*add_line)(struct buffer *out, const struct line_parts *parts);
};

extern const struct line_format csv_format, json_format;

/* A lack of memory shows in the stream. */
void lines_write(struct stream *stream, const struct page *page, const struct line_format *format);

/* -x with --metric-only: a header, then all of a row's metrics on one line. */
void csv_write_metrics(struct stream *stream, const struct page *page);

bool page_has_row(const struct page *page, const struct view_row *row);

/* Seconds since counting began, with nine decimals, in the manner of output/number.h. */
char *page_put_seconds(char *out, const struct page *page);

/* perf's "metric unit" field, raw: the unit, two spaces and the name, or the name alone. */
void column_add_title(struct buffer *out, const struct view_column *column, bool user_only);
