/* What `serve --state` keeps from one run to the next. */
#pragma once

#include "count/resumption.h"
#include "record/tree_codec.h"
#include "serve/ledger.h"

/* state_codec.c: docs/stored-formats.md has the layout. */

/* All of a state but its tree and its totals. */
struct state_head {
    /* Texts that are only compared. Ids and times hold for one boot, and totals for one choice. */
    const char *boot, *selection, *events;
    bool stopped; /* the run has had its last lines */
    uint64_t end_ns, end_wall_ns, active_ns, covered_ns;
    struct pin_mark mark;
    last_readings readings;
    struct ledger_run run;
    /* The lines that may not be in the ledger yet, and the outbox's offset of the first. */
    uint64_t offset;
    const char *waiting;
    const char *closing; /* the lines that end the run at this point */
};

/* A zeroed one may be freed. */
struct saved_state {
    struct buffer bytes; /* the rest points into them */
    struct state_head head;
    struct tree_copy tree;
    ARRAY(uint64_t) counters; /* by counter_fingerprint() */
    struct cursor rows;
};

/* `tree` is that of the last snapshot that the store was given. */
void state_encode(struct buffer *out, const struct state_head *head, const struct store *store,
                  const struct cgroup_tree *tree);

/* Checks all of `saved->bytes`, which are not trusted, and fills in the rest. */
int state_decode(struct saved_state *saved, struct error *err);

/*
 * Puts the totals of the counters that are still counted into a new store, before its `first`
 * snapshot. Unless the ledger's run is `resumed`, BASELINE_LEDGER lies after them.
 */
int state_restore(const struct saved_state *saved, struct store *store,
                  const struct snapshot *first, bool resumed, struct error *err);

void saved_state_free(struct saved_state *saved);

/* state_waits.c: the last part of a state, which one without any waits does not have. */

void state_waits_encode(struct buffer *out, const struct view *view);

/* With a NULL `view` it only checks. False when out of memory. */
bool state_waits_decode(struct cursor *in, struct view *view);

/* state_folder.c: the files. A thread writes them; its owner waits on `job.fd`. */

struct state_folder {
    const char *path;
    int fd;
    struct job job;
    /* The thread's, while the job runs. */
    struct buffer bytes;
    uint64_t file_size;
    int result;
};

/* Makes the folder if need be, and locks it. */
int state_folder_open(struct state_folder **out, const char *path, struct error *err);

/* Returns 1, or 0 if nothing is saved. A file that cannot be used is bad input. */
int state_folder_load(const struct state_folder *folder, struct saved_state *out,
                      struct error *err);

/* Moves the saved state out of the way, where it can still be looked at. */
void state_folder_set_aside(const struct state_folder *folder);

/*
 * Opens the file for an outbox's receipts. `*offset` gets the last one or, if it is NULL, that is
 * wiped out. Returns the descriptor, or -1.
 */
int state_folder_open_receipts(const struct state_folder *folder, uint64_t *offset);

/* Makes and removes an empty file. Returns 0 or a negative errno. */
int state_folder_try_writing(const struct state_folder *folder);

/* Replaces the saved state with `bytes`, all or nothing. The job's end leaves a `result`. */
int state_folder_start_saving(struct state_folder *folder);

/* NULL is allowed. */
void state_folder_close(struct state_folder *folder);
