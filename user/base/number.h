/* What libc lacks for numbers. */
#pragma once

#include <stddef.h>

/* Numbers in text, whatever locale a program that links us has chosen. */

/* strtod() in the C locale, whichever locale the program has chosen. `end` may be NULL. */
double number_parse_double(const char *text, const char **end);

/* Sorts the values, of which there must be at least one. */
double median(double *values, size_t count);
