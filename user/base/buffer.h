/*
 * Bytes that grow. A zeroed buffer is empty. Running out of memory sets `failed` and drops what
 * follows, so that a writer checks once, at its end.
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/escape.h"

struct buffer {
    char *bytes; /* NULL until the first write, then always ended by a NUL */
    size_t length, capacity;
    bool failed;
};

/* Lengthens the buffer and returns the new bytes for the caller to fill, or NULL. */
char *buffer_extend(struct buffer *buffer, size_t length);
void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char character);
void buffer_add_escaped(struct buffer *buffer, const char *text, enum escape_mode mode);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* The contents as a string; never NULL. */
const char *buffer_text(const struct buffer *buffer);
void buffer_truncate(struct buffer *buffer, size_t length);
void buffer_free(struct buffer *buffer);

/* Frees a scratch buffer that helped to fill `out`, and passes its failure on. */
void buffer_free_scratch(struct buffer *scratch, struct buffer *out);
