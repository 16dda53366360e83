/*
 * Writes JSON into a buffer, with all its punctuation. Start as {.out = &buffer}.
 *
 * `key` is the member's name inside an object, and NULL anywhere else. Keys and strings are raw
 * bytes: what is not UTF-8 is escaped as base/escape.h says. A lack of memory shows in the buffer.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct json_writer {
    struct buffer *out;
    bool spaced;      /* as perf prints it: {"a" : 1, "b" : 2} */
    bool needs_comma; /* a value has been written at this depth */
    uint32_t depth;   /* at most 64 */
    uint64_t arrays;  /* bit n: what was opened n levels up is an array */
};

void json_open_object(struct json_writer *json, const char *key);
void json_open_array(struct json_writer *json, const char *key);

/* Closes the innermost object or array. Closing the outermost also ends the line. */
void json_close(struct json_writer *json);

/* NULL is written as null. */
void json_put_string(struct json_writer *json, const char *key, const char *text);
void json_put_unsigned(struct json_writer *json, const char *key, uint64_t number);
void json_put_bool(struct json_writer *json, const char *key, bool value);
void json_put_null(struct json_writer *json, const char *key);

/* `format` is printf's for one double, such as "%.6f". NaN and infinity are written as null. */
#define json_put_double(json, key, format, number)                                                 \
    (__builtin_isfinite(number) ? json_put_numberf(json, key, format, number)                      \
                                : json_put_null(json, key))
void json_put_numberf(struct json_writer *json, const char *key, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* A string from a format: a date, or a number in hexadecimal. */
void json_put_stringf(struct json_writer *json, const char *key, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Text that is JSON already: a number, or with `key` NULL, members from another writer. */
void json_put_raw(struct json_writer *json, const char *key, const char *text, size_t length);

struct cgroup_identity;

/* The member "labels", if it has any. */
void json_put_labels(struct json_writer *json, const struct cgroup_identity *identity);

/* The members that -j has for a cgroup with this identity, which may be NULL. */
void json_put_identity(struct json_writer *json, const struct cgroup_identity *identity);
