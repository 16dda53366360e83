/*
 * Turns other people's bytes into valid UTF-8, keeping different names different.
 *
 * A byte that may not pass becomes \xNN. A backslash stays as it is, so systemd's \x2d is
 * untouched, unless it would read as one of our escapes: then it becomes \x5c.
 */
#pragma once

#include <stddef.h>

enum escape_mode {
    ESCAPE_INVALID_UTF8, /* for formats that can carry control characters themselves */
    ESCAPE_FOR_TERMINAL, /* also control characters and those that reorder text */
};

/* Like snprintf: cuts to `size` at a character's end, and returns the length of the whole. */
size_t escape_into(char *out, size_t size, const char *text, enum escape_mode mode);

/* Gives back the bytes that were escaped, in place, and returns `text`. */
char *escape_undo(char *text);
