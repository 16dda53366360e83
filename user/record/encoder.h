/* Makes the bytes of a recording, for a file, the history or a socket. It does no I/O. */
#pragma once

#include "record/recording.h"

/* Each of these adds whole frames to `out`. */

int encoder_header(struct encoder *encoder, struct buffer *out, const struct machine *machine,
                   const struct recording_setup *setup, struct error *err);

/* The first snapshot needs the `whole_tree`. Others store its changes, so none may be left out. */
int encoder_snapshot(struct encoder *encoder, struct buffer *out, const struct snapshot *snapshot,
                     bool whole_tree, struct error *err);

/* Ends an interval or, if `last`, the recording too. */
int encoder_mark(struct buffer *out, bool last, struct error *err);

void encoder_free(struct encoder *encoder);

/*
 * Successive snapshots as one, for a reader that wants fewer than are taken. It is what one read
 * at the end would have given, and keeps the cgroups that came and went meanwhile.
 */

/* The tree's changes, already encoded. */
struct tree_delta {
    bool present, partial;
    uint64_t count;
    struct buffer entries;
};

/* Start with the counters set and the rest zeroed. */
struct snapshot_sum {
    const struct counter *counters;
    bool follows_tree; /* if cleared while the sum is empty, the whole tree is stored again */
    uint64_t count;    /* of the snapshots in it */
    struct snapshot total;
    struct tree_delta tree;
    struct hash_map first_cells; /* by owner: 1 + the index of a cell */
    ARRAY(uint32_t) next_cells;  /* by cell: the same for the owner's next one, or 0 */
};

/* After a failure the sum can only be freed. */
int snapshot_sum_add(struct snapshot_sum *sum, const struct snapshot *snapshot, struct error *err);

/* About the memory that it takes. */
size_t snapshot_sum_size(const struct snapshot_sum *sum);

/* Adds the frames of a sum that is not empty to `out`, and empties it. */
int snapshot_sum_flush(struct snapshot_sum *sum, struct encoder *encoder, struct buffer *out,
                       struct error *err);

void snapshot_sum_free(struct snapshot_sum *sum);
