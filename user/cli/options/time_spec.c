#include "cli/options/options.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"

#define AGO " ago"

/* Returns what follows it. */
static const char *take_fraction(const char *text, uint64_t *ns)
{
    if (text[0] != '.' || !isdigit((uint8_t)text[1]))
        return text;
    for (uint64_t unit_ns = NS_PER_SECOND / 10; isdigit((uint8_t) * ++text); unit_ns /= 10)
        *ns += (uint64_t)(*text - '0') * unit_ns;
    return text;
}

/* Seconds since the epoch, or -1. */
static time_t parse_date(const char *text, uint64_t *fraction_ns)
{
    static const char *const forms[] = {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M",
                                        "%Y-%m-%d %H:%M",    "%Y-%m-%d",          "%Y-%m"};

    for (size_t i = 0; i < LENGTH_OF(forms); i++) {
        struct tm date = {.tm_mday = 1, .tm_isdst = -1};
        const char *zone = strptime(text, forms[i], &date);

        if (zone && strchr(forms[i], 'S'))
            zone = take_fraction(zone, fraction_ns);

        /* Or the day of 2026-03-32 would be read as an offset. */
        const bool takes_zone = zone && zone[0] && strchr(forms[i], 'd');
        const char *end = takes_zone ? strptime(zone, "%z", &date) : zone;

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

/* Seconds since midnight, or -1. */
static time_t parse_time_of_day(const char *text)
{
    static const char *const forms[] = {"%H:%M:%S", "%H:%M"};

    for (size_t i = 0; i < LENGTH_OF(forms); i++) {
        struct tm clock = {0};
        const char *end = strptime(text, forms[i], &clock);

        if (end && !end[0])
            return (clock.tm_hour * 60 + clock.tm_min) * 60 + clock.tm_sec;
    }
    return -1;
}

/* When the local clock shows `time_of_day`, `days` after the day of `moment`. */
static time_t on_day(time_t moment, int32_t days, time_t time_of_day)
{
    struct tm date = {0};

    localtime_r(&moment, &date);
    date.tm_mday += days;
    date.tm_hour = (int32_t)(time_of_day / 3600);
    date.tm_min = (int32_t)(time_of_day / 60 % 60);
    date.tm_sec = (int32_t)(time_of_day % 60);
    date.tm_isdst = -1;
    return mktime(&date);
}

/* "today" or "yesterday", with or without a time of day: seconds since the epoch, or -1. */
static time_t parse_named_day(const char *text)
{
    static const char *const days_back[] = {"today", "yesterday"};

    for (size_t i = 0; i < LENGTH_OF(days_back); i++) {
        const size_t length = strlen(days_back[i]);

        if (strncasecmp(text, days_back[i], length) != 0)
            continue;

        const time_t time_of_day = text[length] ? parse_time_of_day(text + length) : 0;

        return time_of_day < 0 ? -1 : on_day(time(NULL), -(int32_t)i, time_of_day);
    }
    return -1;
}

static time_t parse_epoch(const char *text)
{
    struct error unused;
    uint64_t seconds;

    return option_parse_number(&seconds, text, 0, INT64_MAX, &unused) == 0 ? (time_t)seconds : -1;
}

static bool parse_calendar(struct time_spec *out, const char *text)
{
    time_t seconds = parse_time_of_day(text);
    uint64_t fraction_ns = 0;

    out->kind = seconds < 0 ? TIME_DATE : TIME_OF_DAY;
    if (seconds < 0)
        seconds = parse_named_day(text);
    if (seconds < 0)
        seconds = text[0] == '@' ? parse_epoch(text + 1) : parse_date(text, &fraction_ns);
    return seconds >= 0 && !__builtin_mul_overflow(seconds, NS_PER_SECOND, &out->ns) &&
           !__builtin_add_overflow(out->ns, fraction_ns, &out->ns);
}

static bool parse_relative(struct time_spec *out, const char *text, struct error *err)
{
    const size_t length = strlen(text);
    const bool ago = length > strlen(AGO) && strcasecmp(text + length - strlen(AGO), AGO) == 0;
    const bool minus = !ago && text[0] == '-';
    char duration[64];

    if (strcasecmp(text, "now") == 0) {
        out->kind = TIME_BEFORE_END;
        return true;
    }
    if (length >= sizeof(duration))
        return false;
    out->kind = ago || minus ? TIME_BEFORE_END : TIME_SINCE_START;
    snprintf(duration, ago ? length - strlen(AGO) + 1 : sizeof(duration), "%s", text + minus);
    return option_parse_duration(&out->ns, duration, NS_PER_SECOND, err) == 0;
}

int time_spec_parse(void *spec, const char *text, struct error *err)
{
    struct time_spec *out = spec;

    *out = (struct time_spec){.given = true};
    if (parse_relative(out, text, err) || parse_calendar(out, text))
        return 0;
    error_set(err, ERROR_INPUT, 0,
              "'%s' is neither a time such as 90s nor a date such as '2026-03-01 14:30'", text);
    error_hint(err, "03:00, 'yesterday 03:00', and -10m for ten minutes before the end work too");
    return -EINVAL;
}

static uint64_t place_on_day(const struct time_spec *spec, uint64_t moment_ns, int32_t days)
{
    const time_t seconds =
        on_day((time_t)(moment_ns / NS_PER_SECOND), days, (time_t)(spec->ns / NS_PER_SECOND));

    return (uint64_t)MAX(seconds, 0) * NS_PER_SECOND;
}

static uint64_t place(const struct time_spec *spec, uint64_t first_ns, uint64_t last_ns)
{
    if (spec->kind == TIME_SINCE_START)
        return first_ns + MIN(spec->ns, TIME_NEVER - first_ns);
    if (spec->kind == TIME_BEFORE_END)
        return last_ns - MIN(spec->ns, last_ns);
    if (spec->kind == TIME_DATE)
        return spec->ns;

    const uint64_t same_day_ns = place_on_day(spec, last_ns, 0);

    return same_day_ns < last_ns ? same_day_ns : place_on_day(spec, last_ns, -1);
}

static uint64_t first_after(const struct time_spec *spec, uint64_t moment_ns)
{
    const uint64_t same_day_ns = place_on_day(spec, moment_ns, 0);

    return same_day_ns > moment_ns ? same_day_ns : place_on_day(spec, moment_ns, 1);
}

int time_range_resolve(const struct time_spec *from, const struct time_spec *to, uint64_t first_ns,
                       uint64_t last_ns, uint64_t *from_ns, uint64_t *to_ns, struct error *err)
{
    *from_ns = from->given ? place(from, first_ns, last_ns) : 0;
    *to_ns = to->given ? place(to, first_ns, last_ns) : TIME_NEVER;
    if (to->kind == TIME_OF_DAY && (from->given || *to_ns <= first_ns))
        *to_ns = first_after(to, from->given ? *from_ns : first_ns);
    if (from->given && *from_ns >= *to_ns)
        return error_input(err, "--from must be earlier than --to");
    return 0;
}
