#include <stdlib.h>

#include "base/clock.h"
#include "base/date.h"
#include "cli/options/options.h"
#include "support/harness.h"

/* The data of these tests runs from 2026-03-27 12:00 to 2026-03-30 03:05, in Berlin's time. */
#define FIRST "2026-03-27T12:00:00+0100"
#define LAST  "2026-03-30T03:05:00+0200"

static struct time_spec spec_of(const char *text)
{
    struct time_spec spec = {0};
    struct error err;

    cr_assert(!text || time_spec_parse(&spec, text, &err) == 0, "%s", err.text);
    return spec;
}

static void expect_date(uint64_t ns, const char *expected)
{
    const struct date_text date = date_text(ns, DATE_WITH_OFFSET);

    cr_expect(!expected || strcmp(date.text, expected) == 0, "%s, not %s", date.text, expected);
}

Test(time_spec, ranges_are_placed_in_the_data)
{
    static const char *const cases[][4] = {
        {"90s", "2h", "2026-03-27T12:01:30+0100", "2026-03-27T14:00:00+0100"},
        {"-1h", "now", "2026-03-30T02:05:00+0200", LAST},
        {"1d ago", "10m AGO", "2026-03-29T03:05:00+0200", "2026-03-30T02:55:00+0200"},
        {"03:00", "03:10", "2026-03-30T03:00:00+0200", "2026-03-30T03:10:00+0200"},
        {"23:50", "0:10:30", "2026-03-29T23:50:00+0200", "2026-03-30T00:10:30+0200"},
        {NULL, "04:00", NULL, "2026-03-29T04:00:00+0200"},
        /* The clocks go forward in that night. */
        {"2026-03-28 22:00", "06:00", "2026-03-28T22:00:00+0100", "2026-03-29T06:00:00+0200"},
        {"2026-03", "2026-04", "2026-03-01T00:00:00+0100", "2026-04-01T00:00:00+0200"},
        {"@1772375400", "2026-03-02T00:00Z", "2026-03-01T15:30:00+0100",
         "2026-03-02T01:00:00+0100"},
    };

    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        const struct time_spec from = spec_of(cases[i][0]), to = spec_of(cases[i][1]);
        uint64_t from_ns, to_ns;
        struct error err;

        cr_assert_eq(time_range_resolve(&from, &to, spec_of(FIRST).ns, spec_of(LAST).ns, &from_ns,
                                        &to_ns, &err),
                     0);
        expect_date(from_ns, cases[i][2]);
        expect_date(to_ns, cases[i][3]);
    }
}

Test(time_spec, the_dates_that_cgtally_prints_are_taken_back)
{
    const uint64_t date_ns = UINT64_C(1772375400419750000);

    cr_assert_eq(spec_of(date_text(date_ns, DATE_UTC_US).text).ns, date_ns);
    cr_assert_eq(spec_of(date_text(date_ns, DATE_UTC_MS).text).ns, date_ns - 750 * NS_PER_US);
}

Test(time_spec, named_days_go_by_the_calendar)
{
    setenv("TZ", "UTC0", 1);
    tzset();

    const uint64_t day_ns = 86400 * NS_PER_SECOND;
    const uint64_t before_ns = clock_read_ns(CLOCK_REALTIME_COARSE) / day_ns * day_ns;
    const uint64_t today_ns = spec_of("Yesterday 03:00").ns + day_ns - day_ns / 8;

    cr_expect(today_ns == before_ns || today_ns == spec_of("today").ns);
}

Test(time_spec, nonsense_is_refused)
{
    static const char *const texts[] = {"",           "soon",    "25:00",    "2026-02-30", "-",
                                        "2026-03-32", "-1h ago", "todayish", "@",          " ago"};
    const struct time_spec early = spec_of("-2h"), late = spec_of("-1h");
    struct time_spec spec;
    struct error err;
    uint64_t from_ns, to_ns;

    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        cr_expect_lt(time_spec_parse(&spec, texts[i], &err), 0, "%s", texts[i]);
    cr_expect_lt(time_range_resolve(&late, &early, 0, spec_of(LAST).ns, &from_ns, &to_ns, &err), 0);
}
