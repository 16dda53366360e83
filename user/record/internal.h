/* Private to record/. */
#pragma once

#include "base/arena.h"
#include "base/log.h"
#include "record/encoder.h"
#include "record/frame.h"
#include "record/tree_codec.h"

/* What the reader of each kind of file has to do. */

enum {
    MAGIC_SIZE = 8,
    /* Of one snapshot. Twice what 100,000 cgroups fill with 128 counters on two CPUs each. */
    READING_LIMIT = 1 << 26,
};

/* The interval that the current snapshot is a part of. */
struct reader_interval {
    bool has_start, has_end;
    uint64_t start_date_ns, start_ns, end_ns;
};

/* The reader fills in everything below `file`; its owner frees all of that. */
struct reader {
    const struct reader_format *format;
    struct reader_interval interval;
    const struct log *log;
    FILE *file; /* just past the magic, at first */
    struct machine *machine;
    struct recording_setup setup;
    struct snapshot snapshot;
    struct arena arena;
    bool cut_off;
    uint64_t skip_before_ns; /* see recording_skip() */
    void *state;             /* the format's own, zeroed at first */
};

struct reader_format {
    char magic[MAGIC_SIZE + 1];
    size_t state_size;
    int (*open)(struct reader *reader, struct error *err);
    /* An enum recording_step or a negative errno. */
    int (*next)(struct reader *reader, struct error *err);
    /* Moves `*end_ns` on to the interval's end. NULL where an interval is one snapshot. */
    int (*find_end)(struct reader *reader, uint64_t *end_ns, struct error *err);
    void (*close)(struct reader *reader);
};

/* See recording_is_before(). The snapshot needs no more than its times. */
int reader_is_before(struct reader *reader, uint64_t date_ns, struct error *err);

extern const struct reader_format native_format, perf_format;

/* The payloads of the machine's frame and of the set-up's. */

int machine_encode(struct buffer *out, const struct machine *machine, struct error *err);
int machine_decode(struct machine **out, const struct buffer *payload, struct error *err);

void setup_encode(struct buffer *out, const struct recording_setup *setup);

/* What the set-up points to is in `arena`. */
int setup_decode(struct recording_setup *setup, const struct buffer *payload, struct arena *arena,
                 struct error *err);

/* The part of a snapshot's frame that keeps a copy of the cgroup tree up to date. */

/* Adds the tree's changes or, if `whole`, all of it. */
void tree_delta_add(struct tree_delta *delta, const struct cgroup_tree *tree, bool whole);

/* Writes the delta, unless no tree was added to it, and empties it. */
void tree_delta_flush(struct tree_delta *delta, struct buffer *out);

/* The payloads of a snapshot's two frames. In a decoder, nonsense fails the cursor. */

/* So that idle, overflow, outside and CPU_ANY, which count down from the top, take one byte. */
enum {
    OWNER_BIAS = 3,
    CPU_BIAS = 1,
};

/* All of the first frame but the tree. */
void head_encode(struct buffer *out, const struct snapshot *snapshot);

/*
 * Replaces `snapshot`, which is the one before, with the next, as yet without cells. `tree` is NULL
 * unless cgroups were counted.
 */
int head_decode(struct snapshot *snapshot, struct tree_copy *tree, struct cursor *in,
                struct error *err);

/* When that snapshot ends; `earliest_ns` if that makes no sense. */
uint64_t head_take_end(struct cursor *in, uint64_t earliest_ns);

void cells_encode(struct buffer *out, const struct snapshot *snapshot);
int cells_decode(struct snapshot *snapshot, struct cursor *in, struct error *err);
int cells_decode_v1(struct snapshot *snapshot, struct cursor *in, struct error *err);

int cells_take_count(struct cursor *in, const struct snapshot *snapshot, uint32_t *count,
                     struct error *err);
bool cells_know_owner(const struct snapshot *snapshot, uint64_t owner);

/* Both frames, with `tree`, which it empties, in place of the snapshot's own. */
int encode_with_delta(struct encoder *encoder, struct buffer *out, const struct snapshot *snapshot,
                      struct tree_delta *tree, struct error *err);

/* Something that only some snapshots have, and that a reader which does not know it passes over. */
struct snapshot_part {
    /* `order` has the index of each cell, as they are stored. Adding nothing leaves the part out.
     */
    void (*put)(struct buffer *out, const struct snapshot *snapshot, const uint32_t *order);
    /* The cells have been read, in the stored order. False when out of memory. */
    bool (*take)(struct cursor *in, struct snapshot *snapshot);
};

extern const struct snapshot_part tasks_part, waits_part;

void parts_encode(struct buffer *out, const struct snapshot *snapshot, const uint32_t *order);

/* False when out of memory. */
bool parts_decode(struct cursor *in, struct snapshot *snapshot);
