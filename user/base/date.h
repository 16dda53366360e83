/* Dates as text. A date is a time on the wall clock, in ns since the epoch. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Two processes put the same moment on the wall clock a little differently. */
#define DATE_SLACK_NS UINT64_C(10000000)

enum date_style {
    DATE_UTC,         /* 2026-03-01T14:30:00Z */
    DATE_UTC_MS,      /* 2026-03-01T14:30:00.000Z */
    DATE_UTC_US,      /* 2026-03-01T14:30:00.000000Z */
    DATE_LOCAL,       /* 2026-03-01 15:30:00 */
    DATE_WITH_ZONE,   /* 2026-03-01 15:30:00 CET */
    DATE_WITH_OFFSET, /* 2026-03-01T15:30:00+0100, which --from and --to take back */
    DATE_DAY,         /* 2026-03-01 */
    DATE_TIME_OF_DAY, /* 15:30:00 */
};

struct date_text {
    char text[48];
};

struct date_text date_text(uint64_t wall_ns, enum date_style style);

/* RFC 3339, from 1970 to 2400. NULL is no date. */
bool date_parse(const char *text, uint64_t *wall_ns);
