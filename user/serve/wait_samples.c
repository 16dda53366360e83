#include "serve/wait_samples.h"

#include <sys/param.h>

#include "output/display.h"
#include "output/number.h"
#include "serve/internal.h"

#define CAUSES    "container_perf_wait_seconds_total"
#define CULPRITS  "container_perf_wait_culprit_seconds_total"
#define HISTOGRAM "container_perf_wait_duration_seconds"

enum {
    /* The bounds are 16 us, 66 us, ... 268 ms: powers of two in ns, which are buckets' edges. */
    FIRST_BOUND_BIT = 14,
    BOUND_STEP_BITS = 2,
    NS_DIGITS = 9,
};

/* Writes a sample up to its closing brace. `label` may be NULL. */
static void begin_sample(struct wait_samples *samples, struct buffer *out, const char *name,
                         const char *label, const char *value)
{
    const size_t own = samples->labels.length;

    if (label)
        prometheus_add_label(&samples->labels, label, value);
    buffer_add_text(out, name);
    buffer_add_char(out, '{');
    buffer_add(out, samples->labels.bytes, samples->labels.length);
    buffer_add_char(out, '}');
    buffer_truncate(&samples->labels, own);
    samples->count++;
}

/* Every digit, since a rounded total could seem to fall. */
static void end_with_seconds(struct buffer *out, uint64_t ns)
{
    char text[NUMBER_TEXT_LIMIT + 2] = " ";
    char *end = number_put_units(text + 1, ns, NS_DIGITS);

    *end++ = '\n';
    buffer_add(out, text, (size_t)(end - text));
}

static void add_causes(struct wait_samples *samples, const struct wait_sums *sums)
{
    const struct {
        const char *name;
        uint64_t ns;
    } causes[WAIT_CAUSES_SHOWN] = {
        {"neighbours", sums->by_cause[CAUSE_NEIGHBOUR] + sums->by_cause[CAUSE_OTHER]},
        {"self", sums->by_cause[CAUSE_SELF]},
        {"throttled", sums->by_cause[CAUSE_THROTTLED]},
        {"idle", sums->by_cause[CAUSE_IDLE]},
        {"unknown", wait_sums_unknown(sums)},
    };

    for (size_t i = 0; i < LENGTH_OF(causes); i++) {
        begin_sample(samples, &samples->causes, CAUSES, "cause", causes[i].name);
        end_with_seconds(&samples->causes, causes[i].ns);
    }
}

/* A culprit is counted while it has no series too, so it comes back no lower than it left. */
static void add_culprits(struct wait_samples *samples, const struct view_row *row,
                         const struct wait_sums *sums)
{
    const size_t own = samples->labels.length;

    /* Without it, the worst of the named would seem to be the worst of all. */
    if (sums->by_cause[CAUSE_OTHER] > 0) {
        begin_sample(samples, &samples->culprits, CULPRITS, "culprit", cause_name(CAUSE_OTHER));
        end_with_seconds(&samples->culprits, sums->by_cause[CAUSE_OTHER]);
    }
    samples->culprits.failed |= !view_recent_culprits(row, &samples->blame);
    for (size_t i = 0; i < MIN(samples->blame.culprits.count, (size_t)WAIT_CULPRITS_SHOWN); i++) {
        const struct culprit *culprit = &samples->blame.culprits.items[i];
        const char *name = culprit->row ? row_given_name(culprit->row) : NULL;

        prometheus_add_label(&samples->labels, "culprit", culprit->name);
        begin_sample(samples, &samples->culprits, CULPRITS, name ? "culprit_name" : NULL, name);
        end_with_seconds(&samples->culprits, culprit->ns);
        buffer_truncate(&samples->labels, own);
    }
}

static void add_histogram(struct wait_samples *samples, const struct wait_sums *sums)
{
    struct buffer *out = &samples->histogram;
    const uint64_t count = wait_sums_count(sums, WAIT_BUCKETS);

    for (uint32_t i = 0; i < WAIT_BOUNDS_SHOWN; i++) {
        const uint64_t bound = UINT64_C(1) << (FIRST_BOUND_BIT + i * BOUND_STEP_BITS);
        char text[NUMBER_TEXT_LIMIT + 1];

        *number_put_units(text, bound, NS_DIGITS) = '\0';
        begin_sample(samples, out, HISTOGRAM "_bucket", "le", text);
        prometheus_end_count(out, wait_sums_count(sums, wait_bucket_of(bound)));
    }
    begin_sample(samples, out, HISTOGRAM "_bucket", "le", "+Inf");
    prometheus_end_count(out, count);
    begin_sample(samples, out, HISTOGRAM "_count", NULL, NULL);
    prometheus_end_count(out, count);
    begin_sample(samples, out, HISTOGRAM "_sum", NULL, NULL);
    end_with_seconds(out, sums->ns);
}

void wait_samples_add(struct wait_samples *samples, const struct view_row *row,
                      const struct buffer *labels)
{
    const struct wait_sums *sums = view_waits(row, BASELINE_SERIES);

    if (sums->ns == 0)
        return;
    buffer_truncate(&samples->labels, 0);
    buffer_add(&samples->labels, labels->bytes, labels->length);
    add_causes(samples, sums);
    add_culprits(samples, row, sums);
    add_histogram(samples, sums);
}

static void move_lines(struct buffer *page, struct buffer *lines)
{
    buffer_add(page, buffer_text(lines), lines->length);
    page->failed |= lines->failed;
    buffer_recycle(lines);
}

uint64_t wait_samples_finish(struct wait_samples *samples, enum exposition format,
                             struct buffer *page)
{
    static const struct prometheus_family causes = {CAUSES,
                                                    "Time spent waiting for a CPU, by cause."};
    static const struct prometheus_family culprits = {
        CULPRITS,
        "Time spent waiting for the worst neighbours of late, and for those not selected."};
    static const struct prometheus_family histogram = {HISTOGRAM,
                                                       "The lengths of the waits for a CPU."};
    const uint64_t count = samples->count;

    if (samples->causes.length > 0)
        prometheus_add_family(page, format, &causes);
    move_lines(page, &samples->causes);
    if (samples->culprits.length > 0)
        prometheus_add_family(page, format, &culprits);
    move_lines(page, &samples->culprits);
    if (samples->histogram.length > 0)
        prometheus_add_histogram(page, &histogram);
    move_lines(page, &samples->histogram);
    page->failed |= samples->labels.failed;
    buffer_recycle(&samples->labels);
    samples->count = 0;
    return count;
}

void wait_samples_free(struct wait_samples *samples)
{
    buffer_free(&samples->causes);
    buffer_free(&samples->culprits);
    buffer_free(&samples->histogram);
    buffer_free(&samples->labels);
    array_free(&samples->blame.culprits);
}
