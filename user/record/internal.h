/* Private to record/. */
#pragma once

#include "base/arena.h"
#include "record/frame.h"
#include "record/recording.h"

/* What the reader of each kind of file has to do. */

enum {
    MAGIC_SIZE = 8,
    /* Of one snapshot. Twice what 100,000 cgroups fill with 128 counters on two CPUs each. */
    READING_LIMIT = 1 << 26,
};

/* The reader fills in everything below `file`; its owner frees all of that. */
struct reader {
    FILE *file; /* just past the magic, at first */
    struct machine *machine;
    struct recording_setup setup;
    struct snapshot snapshot;
    struct arena arena;
    bool cut_off;
    void *state; /* the format's own, zeroed at first */
};

struct reader_format {
    char magic[MAGIC_SIZE + 1];
    size_t state_size;
    int (*open)(struct reader *reader, struct error *err);
    /* An enum recording_step or a negative errno. */
    int (*next)(struct reader *reader, struct error *err);
    void (*close)(struct reader *reader);
};

extern const struct reader_format native_format, perf_format;

/* The payloads of the machine's frame and of the set-up's. */

int machine_encode(struct buffer *out, const struct machine *machine, struct error *err);
int machine_decode(struct machine **out, const struct buffer *payload, struct error *err);

void setup_encode(struct buffer *out, const struct recording_setup *setup);

/* What the set-up points to is in `arena`. */
int setup_decode(struct recording_setup *setup, const struct buffer *payload, struct arena *arena,
                 struct error *err);

/* The part of a snapshot's frame that keeps a copy of the cgroup tree up to date. */

/* The tree's changes or, if `whole`, all of it. */
void tree_encode(struct buffer *out, const struct cgroup_tree *tree, bool whole);

/* A zeroed copy is empty. */
struct tree_copy {
    struct cgroup_tree tree;
    uint64_t path_bytes;
    ARRAY(struct cgroup *) retiring;
};

/* Settles the changes before, and makes the next ones. Nonsense fails the cursor. */
int tree_decode(struct tree_copy *copy, struct cursor *in, struct error *err);

void tree_copy_free(struct tree_copy *copy);

/* The payload of a snapshot's frame. */

/* The `first` of a file holds the whole tree. */
void snapshot_encode(struct buffer *out, const struct snapshot *snapshot, bool first);

/*
 * Replaces `snapshot`, which is the one before, with the next. `tree` is NULL unless cgroups were
 * counted.
 */
int snapshot_decode(struct snapshot *snapshot, struct tree_copy *tree, const struct buffer *payload,
                    struct error *err);
