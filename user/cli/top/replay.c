/* `top -i`: moves through a recording or a history. */
#include "cli/top/replay.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/date.h"

#define MINUTE_NS (60 * NS_PER_SECOND)
#define HOUR_NS   (60 * MINUTE_NS)

static const struct key_help replay_keys[] = {
    {"p", "play or pause"},
    {", .", "one step back or on"},
    {"[ ]", "one minute back or on"},
    {"{ }", "ten minutes back or on"},
    {"( )", "one hour back or on"},
    {"^ $", "to the start or the end"},
    {"0300", "to that time of day"},
    {"- +", "halve or double the step"},
    {0},
};

static void jump(struct replay *replay, uint64_t date_ns)
{
    replay->move = MOVE_TO;
    replay->target_ns = date_ns;
}

/* Keys may come faster than the screen follows. */
static void jump_by(struct replay *replay, bool back, uint64_t distance_ns)
{
    const uint64_t from_ns = replay->move == MOVE_TO ? replay->target_ns : replay->start_ns;

    jump(replay, back ? from_ns - MIN(from_ns, distance_ns) : from_ns + distance_ns);
}

/* The one that is nearest to what is shown, as far as the history has it. */
static void jump_to_typed(struct replay *replay)
{
    struct time_spec spec;
    struct error err;
    uint64_t date_ns, first_ns, last_ns, unused;

    /* serve goes on writing. */
    if (feed_input_span(replay->feed->session.options.input, &first_ns, &last_ns, &err) == 0)
        replay->range.last_ns = MAX(replay->range.last_ns, last_ns);
    if (time_spec_parse(&spec, replay->typed, &err) < 0 ||
        time_range_resolve(&spec, &(struct time_spec){0}, replay->range.first_ns,
                           MIN(replay->start_ns + 12 * HOUR_NS, replay->range.last_ns), &date_ns,
                           &unused, &err) < 0 ||
        !recording_snapshot(replay->feed->recording)->end_wall_ns)
        date_ns = TIME_NEVER;
    else if (date_ns + MINUTE_NS <= replay->range.first_ns)
        date_ns += 24 * HOUR_NS;
    if (date_ns < replay->range.last_ns)
        jump(replay, date_ns);
    else
        notices_post(&replay->ui->notices, "there is no such time of day here");
}

static void type_digit(struct replay *replay, char digit)
{
    size_t length = strlen(replay->typed);

    if (length == strlen("03"))
        replay->typed[length++] = ':';
    replay->typed[length++] = digit;
    replay->typed[length] = '\0';
    if (length == strlen("03:00")) {
        jump_to_typed(replay);
        replay->typed[0] = '\0';
    }
}

static void press(void *context, wint_t key)
{
    static const char pairs[] = "[]{}()";
    static const uint64_t distances_ns[] = {MINUTE_NS, 10 * MINUTE_NS, HOUR_NS};
    struct replay *replay = context;
    const char *pair = key > 0 && key < 0x80 ? strchr(pairs, (char)key) : NULL;

    if (key >= '0' && key <= '9') {
        type_digit(replay, (char)key);
        return;
    }
    if (key != ':')
        replay->typed[0] = '\0';
    if (pair) {
        jump_by(replay, (pair - pairs) % 2 == 0, distances_ns[(pair - pairs) / 2]);
    } else if (key == '^' || key == '$') {
        jump(replay, key == '^' ? 0 : TIME_NEVER / 2);
    } else if (key == ',' || key == '.') {
        replay->ui->paused = true;
        replay->steps += key == '.' ? 1 : -1;
    } else if (key == '+' || key == '-') {
        replay->step_ns = MAX(MIN(key == '+' ? replay->step_ns * 2 : replay->step_ns / 2, HOUR_NS),
                              replay->interval_ns);
        replay_show_again(replay);
    }
}

int replay_open(struct replay *replay, struct session_options *options, struct error *err)
{
    struct range *range = &replay->range;
    int result = feed_input_span(options->input, &range->first_ns, &range->last_ns, err);

    if (result == 0)
        result = range_open_feed(range, replay->feed, options, err);
    if (result < 0)
        return result;
    if (!range->last_ns)
        return error_input(err, "top cannot go back in a pipe; save it to a file first");
    if (range->from_ns >= range->last_ns || range->to_ns <= range->first_ns)
        return range_refuse_empty(range, replay->feed, err);

    const uint64_t interval_ns = recording_setup(replay->feed->recording)->interval_ns;

    replay->interval_ns = interval_ns ? interval_ns : NS_PER_SECOND;
    replay->step_ns = MAX(replay->step_ns, replay->interval_ns);
    replay->ui->paused = true;
    replay->ui->other_key = press;
    replay->ui->context = replay;
    replay->ui->more_keys = replay_keys;
    replay->ui->more_hints = ", . earlier or later  ";
    jump(replay, range->from_ns);
    return 0;
}

void replay_show_again(struct replay *replay)
{
    jump_by(replay, false, 0);
}

uint64_t replay_deadline(const struct replay *replay)
{
    if (replay->move != MOVE_ON || replay->steps != 0)
        return 0;
    return replay->ui->paused ? TIME_NEVER
                              : replay->shown_at_ns + MIN(replay->step_ns, NS_PER_SECOND);
}

/* The dates of what a sink was given. */
struct stretch {
    struct feed_sink sink; /* without `add`, it is only looked at */
    const struct feed *feed;
    uint64_t limit_ns;
    uint64_t start_ns, end_ns;
};

static int add_to_stretch(void *context, const struct snapshot *snapshot, struct error *err)
{
    struct stretch *stretch = context;
    const int in_range = feed_is_before(stretch->feed, stretch->limit_ns, err);

    if (in_range <= 0)
        return in_range;
    stretch->start_ns = stretch->end_ns ? stretch->start_ns : recording_start_date(snapshot);
    stretch->end_ns = recording_end_date(snapshot);
    return stretch->sink.add ? stretch->sink.add(stretch->sink.context, snapshot, err) : 0;
}

/* Reads intervals until they cover about `length_ns`. Returns whether there was any. */
static int read_stretch(const struct replay *replay, struct stretch *stretch, uint64_t length_ns,
                        struct error *err)
{
    const struct feed_sink sink = replay->feed->sink;
    uint64_t before_ns;
    int result;

    stretch->feed = replay->feed;
    replay->feed->sink = (struct feed_sink){add_to_stretch, stretch};
    do {
        before_ns = stretch->end_ns;
        result = feed_next(replay->feed, err);
    } while (result > 0 && stretch->end_ns != before_ns &&
             stretch->end_ns - stretch->start_ns + replay->interval_ns / 2 < length_ns);
    replay->feed->sink = sink;
    return result < 0 ? result : stretch->end_ns != 0;
}

/* Whether anything lies between the two dates. */
static int has_counts(const struct replay *replay, uint64_t from_ns, uint64_t to_ns,
                      struct error *err)
{
    const int result = feed_seek(replay->feed, from_ns, err);

    return result < 0 ? result : read_stretch(replay, &(struct stretch){.limit_ns = to_ns}, 0, err);
}

/* Where the last step before `end_ns` starts. A gap may lie between, which bisection crosses. */
static int find_step_before(const struct replay *replay, uint64_t end_ns, uint64_t *out_ns,
                            struct error *err)
{
    uint64_t early_ns = replay->range.first_ns;
    uint64_t late_ns = MAX(end_ns - MIN(end_ns, replay->step_ns), early_ns);
    int found = has_counts(replay, late_ns, end_ns, err);

    early_ns = found > 0 ? late_ns : early_ns;
    while (found >= 0 && late_ns - early_ns > replay->interval_ns / 4) {
        const uint64_t middle_ns = early_ns + (late_ns - early_ns) / 2;

        found = has_counts(replay, middle_ns, end_ns, err);
        *(found > 0 ? &early_ns : &late_ns) = middle_ns;
    }
    *out_ns = early_ns;
    return found < 0 ? found : 0;
}

static int seek_target(struct replay *replay, struct error *err)
{
    struct range *range = &replay->range;
    int result = 0;

    /* serve goes on writing. */
    if (replay->target_ns + replay->step_ns > range->last_ns)
        result = feed_input_span(replay->feed->session.options.input, &range->first_ns,
                                 &range->last_ns, err);

    const uint64_t end_ns = MIN(range->last_ns, range->to_ns);

    if (result == 0 && replay->target_ns + replay->interval_ns > end_ns)
        result = find_step_before(replay, end_ns, &replay->target_ns, err);
    history_free(&replay->ui->history);
    return result < 0 ? result : feed_seek(replay->feed, replay->target_ns, err);
}

static void tell_of_gap(const struct replay *replay, uint64_t from_ns, uint64_t to_ns)
{
    char notice[128];

    if (from_ns < replay->range.first_ns || to_ns <= from_ns + replay->interval_ns)
        return;
    snprintf(notice, sizeof(notice), "there are no counts from %s to %s",
             date_text(from_ns, DATE_WITH_OFFSET).text, date_text(to_ns, DATE_WITH_OFFSET).text);
    notices_post(&replay->ui->notices, notice);
}

static int read_next(struct replay *replay, struct error *err)
{
    struct stretch stretch = {.sink = replay->feed->sink, .limit_ns = replay->range.to_ns};
    int result = 0;

    if (replay->move == MOVE_ON && replay->steps < 0) {
        replay->move = MOVE_TO;
        replay->steps++;
        result = find_step_before(replay, replay->start_ns, &replay->target_ns, err);
    } else if (replay->move == MOVE_ON && replay->steps > 0) {
        replay->steps--;
    }
    if (result == 0 && replay->move == MOVE_TO)
        result = seek_target(replay, err);
    else if (result == 0 && replay->at_end)
        result = feed_seek(replay->feed, replay->end_ns, err);

    const uint64_t wanted_ns = replay->move == MOVE_TO ? replay->target_ns : replay->end_ns;

    replay->move = MOVE_ON;
    if (result == 0)
        result = read_stretch(replay, &stretch, replay->step_ns, err);
    if (result > 0) {
        tell_of_gap(replay, wanted_ns, stretch.start_ns);
        replay->start_ns = stretch.start_ns;
        replay->end_ns = stretch.end_ns;
    }
    return result;
}

int replay_read(struct replay *replay, struct error *err)
{
    int result = read_next(replay, err);

    /* What came before the damage can still be looked at. */
    if (result < 0 && result != -ENOMEM && replay->end_ns) {
        notices_post(&replay->ui->notices, err->text);
        result = 0;
    }
    replay->shown_at_ns = clock_now_ns();
    replay->at_end = result == 0;
    if (replay->at_end) {
        replay->ui->paused = true;
        replay->steps = 0;
    }
    return result == 0 && !replay->end_ns ? range_refuse_empty(&replay->range, replay->feed, err)
                                          : result;
}

void replay_describe(const struct replay *replay)
{
    const bool dated = recording_snapshot(replay->feed->recording)->end_wall_ns != 0;
    char *status = replay->ui->status;
    const size_t size = sizeof(replay->ui->status);

    if (replay->typed[0])
        snprintf(status, size, "go to %s", replay->typed);
    else
        snprintf(status, size, "%.10s%s%s", dated ? date_text(replay->end_ns, DATE_DAY).text : "",
                 dated ? " replay" : "replay", replay->at_end ? ", at the end" : "");
}
