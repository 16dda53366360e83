/*
 * What `serve` answers for beyond its own life: the ledger, the saved state and the pins.
 *
 * One order makes every count appear exactly once, wherever the process is killed:
 *
 *   1. A count goes into the pins' journal before it is deleted from the kernel's map.
 *   2. A state is saved. It has the totals, the lines that wait, and its place in the journal.
 *   3. Only then is the journal released, and are those lines written.
 *
 * So the ledger is never ahead of the state, and the kernel has all that the state lacks.
 */
#pragma once

#include "serve/state.h"

/* recovery.c reads what the last run left, saver.c saves this one's, and accounts.c the rest. */
struct accounts {
    const struct exporter_options *options;
    struct store *store;
    struct outbox *outbox;       /* NULL without --ledger */
    struct ledger *ledger;       /* from the first snapshot on */
    struct state_folder *folder; /* NULL without --state */
    struct pins *pins;           /* or NULL */
    struct resumption resumption;
    struct buffer boot, selection, events; /* as in struct state_head */
    char host[72];

    /* Until the first snapshot. */
    struct saved_state saved;
    struct past_run past;
    bool has_saved, lost_saved, started;

    struct gap_totals gaps[GAP_REASON_COUNT];
    uint64_t stated_lost_lines, losing_since_wall_ns;

    struct {
        uint64_t begun, ended, failures;
        uint64_t begun_ns, rested_ns, look_ns;
        uint64_t saved_ns;    /* the end of the snapshot that is on the disk */
        uint64_t needed;      /* a page waits for the save with this number */
        struct pin_mark mark; /* of the last that was begun */
        uint64_t offset;      /* the outbox's end, likewise */
        bool tree_changed, failing;
    } saves;
};

/*
 * Before the feed is attached: opens the ledger, the state and the pins, and tells the feed what
 * to go on from. It must not move. Close it whatever this returns.
 */
int accounts_open(struct accounts *accounts, const struct exporter_options *options,
                  struct store *store, struct error *err);

/* Adds a snapshot to the store, and writes the lines that follow from it. */
int accounts_add(struct accounts *accounts, const struct snapshot *snapshot, struct error *err);

void accounts_report_gap(struct accounts *accounts, const struct gap *gap);

/* Takes the results of the threads, and starts the next write. */
void accounts_work(struct accounts *accounts);
uint64_t accounts_deadline(const struct accounts *accounts);

/* Writes the last lines and the last state. `whole` is false if counting has failed. */
int accounts_shut_down(struct accounts *accounts, bool whole, struct error *err);
void accounts_close(struct accounts *accounts);

/* recovery.c */

/* The part of accounts_open() that follows the opening of the files. */
int recovery_prepare(struct accounts *accounts, struct error *err);

/* In place of store_add() for the first snapshot: opens the ledger, and states the gap. */
int recovery_complete(struct accounts *accounts, const struct snapshot *first, struct error *err);

/* saver.c */

/* Whether a save is due. It needs a snapshot first. */
bool saver_is_due(struct accounts *accounts);
uint64_t saver_deadline(const struct accounts *accounts);

/* Right after a snapshot. A failure is logged, and tried again. */
void saver_begin(struct accounts *accounts, bool stopped);

/* Takes the result of a save that ends by the deadline. Returns it, or -ETIMEDOUT. */
int saver_finish(struct accounts *accounts, uint64_t deadline_ns);

/* Puts a failed result into words. */
void saver_explain(const struct accounts *accounts, int result, struct error *err);
