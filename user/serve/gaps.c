#include <inttypes.h>

#include "base/clock.h"
#include "serve/ledger.h"
#include "view/tally.h"

#define WARNING_PAUSE_NS (60 * NS_PER_SECOND)

/* The text follows the gap's count or, if it has none, its length. */
static const struct {
    const char *name, *text;
} reasons[GAP_REASON_COUNT] = {
    [GAP_STOPPED] = {"stopped", "were not counted while serve was stopped; --pin would cover that"},
    [GAP_CRASH] = {"crash", "of counts are missing, since the last run did not end properly"},
    [GAP_REBOOT] = {"reboot", "were not counted around a reboot; totals start again from 0"},
    [GAP_DAMAGED_STATE] = {"damaged-state", "of counts may be missing with the saved state"},
    [GAP_PIN_TIMEOUT] = {"pin-timeout",
                         "were not counted, since nobody read the hook within --pin-timeout"},
    [GAP_EVENTS_CHANGED] = {"events-changed",
                            "lack the events that only this run or only the last one counts"},
    [GAP_LOST_NAMES] = {"lost-names", "births and deaths of cgroups were not heard of, so some "
                                      "counts are only in an ancestor's; raise --name-buffer"},
    [GAP_OVERFLOW] = {"overflow", "slices of time found no room in the kernel, and are only in "
                                  "the root's counts; raise --max-rows"},
    [GAP_FAILED_READS] = {"failed-reads", "reads of counters failed, so totals are incomplete"},
    [GAP_LOST_LINES] = {"lost-lines", "of the ledger's lines found no room to wait in"},
};

const char *gap_reason_name(enum gap_reason reason)
{
    return reasons[reason].name;
}

void gap_report(struct gap_totals *totals, const struct gap *gap, const struct log *log)
{
    struct gap_totals *own = &totals[gap->reason];
    const uint64_t length_ns = subtract_saturating(gap->end_wall_ns, gap->start_wall_ns);
    const char *text = reasons[gap->reason].text;

    own->count++;
    own->time_ns += length_ns;
    if (clock_now_ns() < own->quiet_until_ns)
        return;
    own->quiet_until_ns = clock_now_ns() + WARNING_PAUSE_NS;
    if (gap->count)
        log_printf(log, LOG_LEVEL_WARNING, "%" PRIu64 " %s", gap->count, text);
    else
        log_printf(log, LOG_LEVEL_WARNING, "%.3f s %s", (double)length_ns / (double)NS_PER_SECOND,
                   text);
}
