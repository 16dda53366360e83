#include "base/date.h"

#include <stdio.h>

#include "base/clock.h"

struct date_text date_text(uint64_t wall_ns, enum date_style style)
{
    static const char *const formats[] = {
        [DATE_UTC] = "%FT%TZ",  [DATE_UTC_MS] = "%FT%T",       [DATE_UTC_US] = "%FT%T",
        [DATE_LOCAL] = "%F %T", [DATE_WITH_ZONE] = "%F %T %Z", [DATE_WITH_OFFSET] = "%FT%T%z",
        [DATE_DAY] = "%F",      [DATE_TIME_OF_DAY] = "%T",
    };
    const struct timespec time = clock_timespec(wall_ns);
    struct date_text out = {""};
    struct tm date = {0};

    (style < DATE_LOCAL ? gmtime_r : localtime_r)(&time.tv_sec, &date);

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    const size_t length = strftime(out.text, sizeof(out.text), formats[style], &date);
#pragma GCC diagnostic pop
    const uint32_t us = (uint32_t)(wall_ns % NS_PER_SECOND / NS_PER_US);

    if (style == DATE_UTC_MS)
        snprintf(out.text + length, sizeof(out.text) - length, ".%03uZ", us / 1000);
    if (style == DATE_UTC_US)
        snprintf(out.text + length, sizeof(out.text) - length, ".%06uZ", us);
    return out;
}

bool date_parse(const char *text, uint64_t *wall_ns)
{
    struct tm date = {0};
    uint64_t fraction_ns = 0, digit_ns = NS_PER_SECOND;

    text = text ? strptime(text, "%Y-%m-%d", &date) : NULL;
    text = text && (*text == 'T' || *text == ' ') ? strptime(text + 1, "%H:%M:%S", &date) : NULL;
    if (!text || date.tm_year < 70 || date.tm_year > 500)
        return false;
    for (text += *text == '.'; *text >= '0' && *text <= '9'; text++)
        fraction_ns += (uint64_t)(*text - '0') * (digit_ns /= 10);
    text = strptime(text, "%z", &date);

    const int64_t offset = date.tm_gmtoff, seconds = timegm(&date) - offset;

    *wall_ns = (uint64_t)seconds * NS_PER_SECOND + fraction_ns;
    return text && !*text && seconds >= 0;
}
