#include "api/contention.h"

#include <math.h>

#include "base/clock.h"

/* Counters that take turns are judged over several rotations; the slowest kernel turns every 10 ms.
 */
#define JUDGED_NS_PER_COUNTER (40 * NS_PER_MS)

/* So that a program which comes and goes does not fill the log. */
#define CALM_NS (10 * NS_PER_SECOND)

static enum shortage judge(const struct counter_times *times, double expected, uint64_t judged_ns)
{
    const double share = (double)times->running / (double)times->enabled;

    if (expected == 0 || times->enabled < (expected == 1 ? NS_PER_MS : judged_ns))
        return SHORTAGE_NONE;
    if (times->running == 0 && times->enabled >= judged_ns)
        return SHORTAGE_TOTAL;
    return share < (expected == 1 ? 0.99 : expected / 2) ? SHORTAGE_PARTIAL : SHORTAGE_NONE;
}

static void report(const struct counter *counter, const struct counter_times *times,
                   double expected, const struct log *log)
{
    if (times->running == 0)
        log_printf(log, LOG_LEVEL_WARNING,
                   "%s does not get to run: other programs hold the counters of %s that it needs; "
                   "`cgtally probe` shows how many are free",
                   counter->name, counter->key.pmu);
    else
        log_printf(log, LOG_LEVEL_WARNING,
                   "%s ran %.0f%% of the time, not %.0f%% as planned: another program seems to use "
                   "counters of %s, so counts are estimates",
                   counter->name, floor(100 * (double)times->running / (double)times->enabled),
                   100 * expected, counter->key.pmu);
}

static void add_times(struct counter_times *times, const struct snapshot *snapshot)
{
    for (size_t cell = 0; cell < snapshot->cells.count; cell++) {
        const struct reading *readings = snapshot_readings(snapshot, cell);

        for (uint32_t i = 0; i < snapshot->counter_count; i++) {
            times[i].enabled += readings[i].enabled;
            times[i].running += readings[i].running;
        }
    }
}

bool contention_init(struct contention *contention, const struct plan *plan)
{
    *contention = (struct contention){0};
    for (uint32_t i = 0; i < plan->counter_count; i++)
        contention->judged_ns +=
            counter_is_hardware(&plan->counters[i]) ? JUDGED_NS_PER_COUNTER : 0;
    if (contention->judged_ns > 0 && plan->counter_count > 0)
        contention->times = calloc(plan->counter_count, sizeof(*contention->times));
    return contention->judged_ns == 0 || contention->times;
}

void contention_watch(struct contention *contention, const struct plan *plan,
                      const struct snapshot *snapshot, const struct log *log)
{
    enum shortage worst = SHORTAGE_NONE;

    if (!contention->times)
        return;
    add_times(contention->times, snapshot);
    contention->gathered_ns += snapshot->covered_ns;

    const bool is_long = contention->gathered_ns >= contention->judged_ns;

    for (uint32_t i = 0; i < plan->counter_count; i++) {
        /* Without BPF, as after a fallback, our own cgroups' events compete with each other. */
        const double expected =
            snapshot->counters[i].split == SPLIT_SUBTREES ? (double)NAN : plan->expected_running[i];
        const struct counter *counter = &plan->counters[i];
        struct counter_times *times = &contention->times[i];

        if (!counter_is_hardware(counter) || !(is_long || expected == 1))
            continue;

        const enum shortage shortage = judge(times, expected, contention->judged_ns);

        if (shortage > contention->said) {
            report(counter, times, expected, log);
            contention->said = shortage;
        }
        worst = shortage > worst ? shortage : worst;
        if (is_long)
            *times = (struct counter_times){0};
    }
    if (is_long)
        contention->gathered_ns = 0;
    if (worst != SHORTAGE_NONE)
        contention->last_short_ns = snapshot->end_ns;
    if (contention->said && snapshot->end_ns - contention->last_short_ns >= CALM_NS) {
        log_printf(log, LOG_LEVEL_NOTE, "the counters run as planned again");
        contention->said = SHORTAGE_NONE;
    }
}

void contention_free(struct contention *contention)
{
    free(contention->times);
    contention->times = NULL;
}
