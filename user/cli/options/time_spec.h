/* A point in a recording, as the user types it: the time since its start, or a date. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* A zeroed one was not given. */
struct moment {
    bool given, is_date;
    uint64_t ns; /* since the start, or since the epoch */
};

/* For OPTION_CUSTOM. A date is local time, unless it ends in Z or an offset. */
int moment_parse(void *moment, const char *text, struct error *err);

/* Writes a date as moment_parse() reads it. */
#define DATE_SIZE 32
void moment_format_date(char out[DATE_SIZE], uint64_t wall_ns);
