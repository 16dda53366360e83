#include "cli/options/options.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"

/* Seconds since the epoch, or -1. */
static time_t parse_date(const char *text)
{
    static const char *const forms[] = {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M",
                                        "%Y-%m-%d %H:%M", "%Y-%m-%d"};

    for (size_t i = 0; i < LENGTH_OF(forms); i++) {
        struct tm date = {.tm_isdst = -1};
        const char *zone = strptime(text, forms[i], &date);
        const char *end = zone && zone[0] ? strptime(zone, "%z", &date) : zone;

        if (!end || end[0])
            continue;

        const int32_t day = date.tm_mday;
        const time_t offset = date.tm_gmtoff;
        const time_t seconds = zone[0] ? timegm(&date) - offset : mktime(&date);

        /* Both would take 30 February for a day in March. */
        return date.tm_mday == day ? seconds : -1;
    }
    return -1;
}

int time_spec_parse(void *spec, const char *text, struct error *err)
{
    struct time_spec *out = spec;

    *out = (struct time_spec){.given = true, .is_date = text[0] && strpbrk(text + 1, "-:")};
    if (!out->is_date)
        return option_parse_duration(&out->ns, text, NS_PER_SECOND, err);

    const time_t seconds = parse_date(text);

    if (seconds < 0 || __builtin_mul_overflow(seconds, NS_PER_SECOND, &out->ns))
        return error_input(err,
                           "'%s' is neither a time such as 90s nor a date such as "
                           "'2026-03-01 14:30'",
                           text);
    return 0;
}

void time_spec_format_date(char out[DATE_SIZE], uint64_t wall_ns)
{
    const time_t seconds = (time_t)(wall_ns / NS_PER_SECOND);
    struct tm date;

    if (!localtime_r(&seconds, &date) ||
        strftime(out, DATE_SIZE, "%Y-%m-%dT%H:%M:%S%z", &date) == 0)
        out[0] = '\0';
}
