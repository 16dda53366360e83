#include <sys/stat.h>

#include "base/clock.h"
#include "base/date.h"
#include "cli/run/run.h"

#define DAY_NS (86400 * NS_PER_SECOND)

static bool needs_end(const struct time_spec *spec)
{
    return spec->kind == TIME_BEFORE_END || spec->kind == TIME_OF_DAY;
}

static int resolve(struct range *range, struct error *err)
{
    return time_range_resolve(&range->from, &range->to, range->first_ns, range->last_ns,
                              &range->from_ns, &range->to_ns, err);
}

/* In a pipe, a time of day is one of its first day. */
static int place_in_file(struct range *range, const struct feed *feed, struct error *err)
{
    const struct snapshot *first = recording_snapshot(feed->recording);

    if (!first->end_wall_ns &&
        (time_spec_needs_dates(&range->from) || time_spec_needs_dates(&range->to)))
        return error_input(err, "%s holds no dates; give --from and --to as times since its start",
                           feed->name);
    if (!range->last_ns &&
        (range->from.kind == TIME_BEFORE_END || range->to.kind == TIME_BEFORE_END))
        return error_input(err, "the end of a pipe is not known; give --from and --to as dates or "
                                "as times since its start");
    range->first_ns = recording_start_date(first);

    struct range guess = *range;

    guess.last_ns = range->last_ns ? range->last_ns : range->first_ns + DAY_NS;

    const int result = resolve(&guess, err);

    range->from_ns = guess.from_ns;
    range->to_ns = guess.to_ns;
    return result;
}

int range_open_feed(struct range *range, struct feed *feed, struct session_options *options,
                    struct error *err)
{
    struct stat status;
    const bool is_folder = stat(options->input, &status) == 0 && S_ISDIR(status.st_mode);
    int result = 0;

    if (!range->last_ns && (is_folder || needs_end(&range->from) || needs_end(&range->to)))
        result = feed_input_span(options->input, &range->first_ns, &range->last_ns, err);
    if (result == 0 && is_folder)
        result = resolve(range, err);
    options->input_date_ns = range->to_ns;
    if (result == 0)
        result = feed_open(feed, options, err);
    if (result == 0 && !feed->is_folder)
        result = place_in_file(range, feed, err);
    return result == 0 && range->from.given ? feed_seek(feed, range->from_ns, err) : result;
}

int range_refuse_empty(const struct range *range, const struct feed *feed, struct error *err)
{
    const bool has_dates = recording_snapshot(feed->recording)->end_wall_ns != 0;
    uint64_t first_ns, last_ns;

    if (feed_input_span(feed->session.options.input, &first_ns, &last_ns, err) < 0)
        last_ns = 0;
    error_set(err, ERROR_INPUT, 0, "%s has no interval in that range", feed->name);
    if (has_dates)
        error_hint(err, "it starts at %s%s%s", date_text(range->first_ns, DATE_WITH_OFFSET).text,
                   last_ns ? " and ends at " : "",
                   last_ns ? date_text(last_ns, DATE_WITH_OFFSET).text : "");
    if (last_ns)
        error_hint(err, "it lasts %.3f s", (double)(last_ns - first_ns) / NS_PER_SECOND);
    if (feed->is_folder && range->from_ns > first_ns && range->to_ns < last_ns)
        error_hint(err, "it may have a gap there, which a wider range will name");
    error_hint(err, "an interval is in the range if its middle is");
    return -EINVAL;
}
