/*
 * Numbers as text, in the C locale and without printf. Each function writes at most
 * NUMBER_TEXT_LIMIT bytes, with no NUL, and returns their end.
 */
#pragma once

#include <stdint.h>

enum {
    NUMBER_TEXT_LIMIT = 48,
};

char *number_put_unsigned(char *out, uint64_t number);

/* `units` of 10 to the power of -`decimals`: 1234 with 2 decimals is "12.34". */
char *number_put_units(char *out, uint64_t units, uint32_t decimals);

/* A finite number, rounded to at most 18 decimals. From 2^64 up it takes an exponent. */
char *number_put_fixed(char *out, double number, uint32_t decimals);

/* A finite number to 15 significant digits, without zeros at the end. */
char *number_put_short(char *out, double number);

/* `part` of `whole` in percent with two decimals: "100.00" only for all of it, or for 0 of 0. */
char *number_put_percent(char *out, uint64_t part, uint64_t whole);

/* A number's text with a comma between its thousands. This one adds a NUL, and may be longer. */
char *number_put_grouped(char *at, const char *number);
