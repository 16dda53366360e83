/* Fitting text to a terminal's cells. All text here is valid UTF-8 without control characters. */
#pragma once

#include <locale.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/*
 * Makes this thread know how wide characters are. On a system without the C.UTF-8 locale, such as a
 * minimal image, each is taken to be one cell wide.
 */
int text_locale_enter(locale_t *previous, struct error *err);
void text_locale_leave(locale_t previous);

size_t text_width(const char *text);

/* The length in bytes of the longest start of `text` that is at most `width` wide. */
size_t text_fitting(const char *text, size_t width);

/* Adds the text, with an ellipsis for its middle if it is too wide. Returns the width taken. */
size_t text_add_shortened(struct buffer *out, const char *text, size_t width);

/*
 * Adds a paragraph and a newline, to a line that is `column` cells wide so far. Later lines start
 * at `indent`. A `width` of 0 is no limit.
 */
void text_add_wrapped(struct buffer *out, const char *text, size_t width, size_t column,
                      size_t indent);

/* Adds a paragraph at `indent`: beside the text of the last line if there is room, else below. */
void text_add_hanging(struct buffer *out, const char *text, size_t width, size_t indent);

void text_add_spaces(struct buffer *out, size_t count);

/* Drops the spaces at the end of the line, and adds a newline. */
void text_end_line(struct buffer *out);

/* One field of CSV. Control characters are escaped, so that a record is always one line. */
void csv_add_text(struct buffer *out, const char *raw, const char *separator);

/* A small listing whose columns are as wide as their widest cell. */

enum {
    COLUMNS_LIMIT = 12,
};

/* Start as {.count = N}. Running out of memory shows in the buffer at columns_end(). */
struct columns {
    size_t count;
    struct buffer cells; /* each ended by a NUL */
};

/* Adds the next cell, escaped for a terminal. After every `count` cells a new line begins. */
void columns_add(struct columns *columns, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds `count` cells. */
void columns_add_line(struct columns *columns, const char *const *texts);

/* Writes the lines, each after `indent`, and frees them. */
void columns_end(struct columns *columns, const char *indent, struct buffer *out);
