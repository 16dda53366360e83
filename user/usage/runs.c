/* Tells repeated lines by their numbers, and finds the gaps that no line states. */
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/date.h"
#include "usage/internal.h"

enum {
    REASON_LIMIT = 32,
};

static struct run *find_run(struct usage *usage, const struct line *line)
{
    buffer_truncate(&usage->key, 0);
    buffer_printf(&usage->key, "%zu %s%s", strlen(line->run), line->run, line->host);
    if (usage->key.failed)
        return NULL;

    struct run *run = hash_map_get_text(&usage->runs_by_key, usage->key.bytes);

    if (run)
        return run;

    const char *key = arena_strdup(&usage->arena, usage->key.bytes);

    run = arena_alloc(&usage->arena, 1, sizeof(*run));
    if (!key || !run || !array_push(&usage->runs, run) ||
        !hash_map_put_text(&usage->runs_by_key, key, run))
        return NULL;
    run->host = key + strlen(key) - strlen(line->host);
    run->number = (uint32_t)usage->runs.count;
    run->first_ns = UINT64_MAX;
    return run;
}

/* The number of ranges that begin at or before `seq`. */
static size_t ranges_up_to(const struct run *run, uint64_t seq)
{
    size_t low = 0, high = run->ranges.count;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;

        if (run->ranges.items[middle].first <= seq)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int add_seq(struct run *run, const struct line *line, enum line_order *order,
                   struct error *err)
{
    const size_t at = ranges_up_to(run, line->seq), later = run->ranges.count - at;
    struct seq_range *before = at > 0 ? &run->ranges.items[at - 1] : NULL;

    *order = later > 0 ? ORDER_LATE : ORDER_NEXT;
    if (before && line->seq <= before->last) {
        *order = ORDER_REPEATED;
    } else if (before && line->seq == before->last + 1) {
        before->last = line->seq;
        before->last_ns = MAX(before->last_ns, line->end_ns);
    } else if (array_reserve(&run->ranges, run->ranges.count + 1) && run->ranges.items) {
        struct seq_range *range = &run->ranges.items[at];

        memmove(range + 1, range, later * sizeof(*range));
        *range = (struct seq_range){line->seq, line->seq, line->end_ns, line->end_ns};
        run->ranges.count++;
    } else {
        return error_no_memory(err);
    }
    return 0;
}

int runs_add_line(struct usage *usage, const struct line *line, struct run **out,
                  enum line_order *order, struct error *err)
{
    struct run *run = *out = find_run(usage, line);

    *order = ORDER_NEXT;
    if (!run)
        return error_no_memory(err);
    run->stopped |= line->type == LINE_STOP || line->type == LINE_SHUTDOWN;
    if (line->follows_run && (!run->stated_gap_ns || line->start_ns < run->stated_gap_ns))
        run->stated_gap_ns = line->start_ns;
    /* Without numbers, only this tells: nothing that is written before a checkpoint ends later. */
    if (!line->seq && line->type == LINE_CHECKPOINT && line->end_ns < run->last_ns)
        *order = ORDER_LATE;
    if (line->type == LINE_CHECKPOINT || line->type == LINE_SHUTDOWN)
        run->round_ns = MAX(run->round_ns, line->end_ns);
    if (line->end_ns && line->type < LINE_GAP) {
        run->first_ns = MIN(run->first_ns, line->start_ns);
        run->last_ns = MAX(run->last_ns, line->end_ns);
    }
    return line->seq ? add_seq(run, line, order, err) : 0;
}

int runs_report_gap(struct usage *usage, struct usage_gap gap, struct error *err)
{
    const struct usage_options *options = &usage->options;
    struct gap_total *total = NULL;

    if (gap.end_ns < options->from_ns || gap.start_ns >= options->to_ns)
        return 0;
    gap.start_ns = MAX(gap.start_ns, options->from_ns);
    gap.end_ns = MAX(gap.start_ns, MIN(gap.end_ns, options->to_ns));
    ARRAY_FOR_EACH(known, &usage->gaps) {
        if (strcmp(known->reason, gap.reason) == 0 || known == &usage->gaps.items[REASON_LIMIT])
            total = total ? total : known;
    }
    if (!total) {
        const char *reason =
            usage->gaps.count < REASON_LIMIT ? arena_strdup(&usage->arena, gap.reason) : "other";

        if (!reason || !array_push(&usage->gaps, (struct gap_total){.reason = reason}))
            return error_no_memory(err);
        total = &usage->gaps.items[usage->gaps.count - 1];
    }
    total->gaps++;
    total->time_ns += gap.end_ns - gap.start_ns;
    total->count += gap.count;
    return options->on_gap ? options->on_gap(options->context, &gap, err) : 0;
}

/* Lines that were lost, damaged, or are in a file that was not named. */
static int report_holes(struct usage *usage, const struct run *run, struct error *err)
{
    struct seq_range before = {.last_ns = run->first_ns};
    int result = 0;

    for (size_t i = 0; result == 0 && i < run->ranges.count; i++) {
        const struct seq_range *range = &run->ranges.items[i];
        const uint64_t end_ns = range->first_ns ? range->first_ns : range->last_ns;

        if (range->first > before.last + 1)
            result = runs_report_gap(usage,
                                     (struct usage_gap){run->host, "missing-lines",
                                                        MIN(before.last_ns, end_ns), end_ns,
                                                        range->first - before.last - 1},
                                     err);
        before = *range;
    }
    return result;
}

static int compare_runs(const void *left, const void *right)
{
    const struct run *a = *(struct run *const *)left, *b = *(struct run *const *)right;
    const int order = strcmp(a->host, b->host);

    return order ? order : (a->first_ns > b->first_ns) - (a->first_ns < b->first_ns);
}

static int report_time(struct usage *usage, const struct run *run, const char *reason,
                       uint64_t start_ns, uint64_t end_ns, struct error *err)
{
    if (start_ns >= end_ns)
        return 0;
    return runs_report_gap(usage, (struct usage_gap){run->host, reason, start_ns, end_ns, 0}, err);
}

/* `latest` is the run of the same host that reaches furthest so far, or NULL. */
static int report_time_before(struct usage *usage, const struct run *run, const struct run *latest,
                              struct error *err)
{
    const struct usage_options *options = &usage->options;
    const uint64_t known_ns = MIN(run->first_ns, run->stated_gap_ns ?: TIME_NEVER);

    if (!latest)
        return options->from_ns
                   ? report_time(usage, run, "no-lines", options->from_ns, known_ns, err)
                   : 0;
    /* Without its start line, a run may have begun long before its first cgroup did. */
    if (run->ranges.count > 0 && run->ranges.items[0].first > 1)
        return 0;
    usage->overlaps += MAX(run->first_ns, options->from_ns) + DATE_SLACK_NS <
                       MIN(MIN(run->last_ns, latest->last_ns), options->to_ns);
    if (!run->stated_gap_ns)
        return report_time(usage, run, latest->stopped ? "stopped" : "crash", latest->last_ns,
                           known_ns, err);
    return known_ns > latest->last_ns + DATE_SLACK_NS
               ? report_time(usage, run, "missing-lines", latest->last_ns, known_ns, err)
               : 0;
}

static int report_time_after(struct usage *usage, const struct run *last, struct error *err)
{
    const struct usage_options *options = &usage->options;

    if (!last->stopped && last->last_ns < options->to_ns) {
        usage->open_runs++;
        usage->open_since_ns = MIN(usage->open_since_ns, last->last_ns);
    }
    /* With no end given, it is as it should be that a living ledger lags. */
    if (options->to_ns == TIME_NEVER && !(options->from_ns && last->stopped))
        return 0;
    return report_time(usage, last, "no-lines", last->last_ns, MIN(options->to_ns, options->now_ns),
                       err);
}

int runs_finish(struct usage *usage, struct error *err)
{
    const struct run *latest = NULL;
    int result = 0;

    if (usage->runs.count > 0)
        qsort(usage->runs.items, usage->runs.count, sizeof(struct run *), compare_runs);
    usage->open_since_ns = UINT64_MAX;
    for (size_t i = 0; result == 0 && i < usage->runs.count; i++) {
        const struct run *run = usage->runs.items[i];
        const bool is_last =
            i + 1 == usage->runs.count || strcmp(usage->runs.items[i + 1]->host, run->host) != 0;

        result = report_holes(usage, run, err);
        if (result == 0 && run->last_ns)
            result = report_time_before(usage, run, latest, err);
        if (run->last_ns && (!latest || run->last_ns >= latest->last_ns))
            latest = run;
        if (result == 0 && is_last && latest)
            result = report_time_after(usage, latest, err);
        latest = is_last ? NULL : latest;
    }
    return result;
}
