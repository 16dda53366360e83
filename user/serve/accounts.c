#include "serve/accounts.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"

#define PATIENCE_NS (30 * NS_PER_SECOND)

int accounts_open(struct accounts *accounts, const struct exporter_options *options,
                  struct store *store, struct error *err)
{
    int result = 0;

    *accounts = (struct accounts){options, .store = store};
    gethostname(accounts->host, sizeof(accounts->host) - 1);
    if (options->state)
        result = state_folder_open(&accounts->folder, options->state, err);
    if (result == 0 && options->ledger)
        result =
            outbox_open(&accounts->outbox, options->ledger, LEDGER_LINE_START, options->log, err);
    return result < 0 ? result : recovery_prepare(accounts, err);
}

void accounts_report_gap(struct accounts *accounts, const struct gap *gap)
{
    gap_report(accounts->gaps, gap, accounts->options->log);
    if (accounts->ledger)
        ledger_add_gap(accounts->ledger, gap);
}

static void report_losses(struct accounts *accounts, const struct snapshot *snapshot)
{
    const uint64_t counts[GAP_REASON_COUNT] = {
        [GAP_LOST_NAMES] = snapshot->health.lost_names,
        [GAP_OVERFLOW] = snapshot->health.overflow_slices,
        [GAP_FAILED_READS] = snapshot->health.failed_reads,
    };

    for (enum gap_reason reason = 0; reason < GAP_REASON_COUNT; reason++) {
        const struct gap gap = {reason, store_wall_ns(accounts->store, snapshot->start_ns),
                                snapshot->end_wall_ns, .count = counts[reason]};

        if (gap.count > 0)
            accounts_report_gap(accounts, &gap);
    }
}

/* The line that tells of lost lines has to wait until there is room for it. */
static void report_lost_lines(struct accounts *accounts, const struct snapshot *snapshot)
{
    const struct outbox *outbox = accounts->outbox;
    struct gap gap = {GAP_LOST_LINES, accounts->losing_since_wall_ns,
                      view_period(accounts->store->cgroups)->end_wall_ns,
                      .count = outbox->lost_lines - accounts->stated_lost_lines};

    if (gap.count == 0)
        return;
    if (!gap.start_wall_ns) {
        gap.start_wall_ns = accounts->losing_since_wall_ns =
            snapshot ? store_wall_ns(accounts->store, snapshot->start_ns) : gap.end_wall_ns;
        log_printf(accounts->options->log, LOG_LEVEL_WARNING,
                   "there is no room for more of the ledger's lines to wait in: they are lost");
    }
    if (outbox_waiting_bytes(outbox) > outbox->limit / 2 || !ledger_add_gap(accounts->ledger, &gap))
        return;
    gap_report(accounts->gaps, &gap, accounts->options->log);
    accounts->stated_lost_lines = outbox->lost_lines;
    accounts->losing_since_wall_ns = 0;
}

int accounts_add(struct accounts *accounts, const struct snapshot *snapshot, struct error *err)
{
    const int result = accounts->started ? store_add(accounts->store, snapshot, err)
                                         : recovery_complete(accounts, snapshot, err);

    if (result < 0)
        return result;
    accounts->started = true;
    accounts->saves.tree_changed |= snapshot->tree->changes.count > 0;
    report_losses(accounts, snapshot);
    if (accounts->ledger) {
        ledger_add(accounts->ledger, snapshot);
        report_lost_lines(accounts, snapshot);
    }
    return 0;
}

void accounts_work(struct accounts *accounts)
{
    if (accounts->folder)
        saver_finish(accounts, 0);
    if (accounts->outbox)
        outbox_work(accounts->outbox);
}

uint64_t accounts_deadline(const struct accounts *accounts)
{
    const uint64_t outbox_ns = accounts->outbox ? outbox_deadline(accounts->outbox) : TIME_NEVER;

    return MIN(outbox_ns, saver_deadline(accounts));
}

static int save_last_state(struct accounts *accounts, struct error *err)
{
    saver_finish(accounts, clock_now_ns() + PATIENCE_NS);
    if (!accounts->folder->job.running)
        saver_begin(accounts, true);

    const int result =
        saver_finish(accounts, MAX(accounts->saves.begun_ns + PATIENCE_NS, clock_now_ns()));

    if (result == 0)
        return 0;
    /* With pins the next run has all that is missing. Without, the lines matter more. */
    if (accounts->outbox && !pins_hold(accounts->pins))
        accounts->outbox->cleared = OUTBOX_ALL;
    saver_explain(accounts, result, err);
    return result;
}

static int write_last_lines(struct accounts *accounts, struct error *err)
{
    struct outbox *outbox = accounts->outbox;
    const bool saved = outbox->cleared != OUTBOX_ALL;
    int result = outbox_drain(outbox, err);
    const uint64_t lost = outbox->lost_lines + (saved ? 0 : outbox->waiting_lines);

    if (result == 0 && lost > 0)
        result = error_system(err, ENOBUFS, "%s is incomplete", accounts->options->ledger);
    if (result < 0 && lost > 0)
        error_hint(err, "%" PRIu64 " of the ledger's lines are lost", lost);
    if (result < 0 && saved && outbox->waiting_lines > 0)
        error_hint(err, "the next run with this --state writes the %" PRIu64 " lines that wait",
                   outbox->waiting_lines);
    return result;
}

int accounts_shut_down(struct accounts *accounts, bool whole, struct error *err)
{
    struct error later;
    int result = 0;

    /* After a failure the pins have more than we have, so it is best taken for a crash. */
    if (!accounts->started || (!whole && pins_hold(accounts->pins)))
        return 0;
    if (accounts->ledger) {
        /* No more lines will come, so the limit has done its work. */
        accounts->outbox->limit = SIZE_MAX;
        report_lost_lines(accounts, NULL);
        result = ledger_shut_down(accounts->ledger, err);
    }
    if (result == 0 && accounts->folder)
        result = save_last_state(accounts, err);

    const int written = accounts->outbox ? write_last_lines(accounts, result ? &later : err) : 0;

    return result < 0 ? result : written;
}

void accounts_close(struct accounts *accounts)
{
    ledger_close(accounts->ledger);
    outbox_close(accounts->outbox);
    state_folder_close(accounts->folder);
    pins_close(accounts->pins);
    saved_state_free(&accounts->saved);
    past_run_free(&accounts->past);
    buffer_free(&accounts->boot);
    buffer_free(&accounts->selection);
    buffer_free(&accounts->events);
}
