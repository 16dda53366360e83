/*
 * What is pinned. A generation is a folder, "generation-NUMBER", of these:
 *
 *   description                  struct description; pinned last, and removed first
 *   journal-NUMBER               the journal, in segments
 *   entries-0, entries-1, states, signals, cgroup-events
 *   control, link-NUMBER         the programs; gone once another generation has taken over
 *
 * A later release reads them, so all of this is a stored format: struct description, the journal's
 * records, struct entry_key, struct cgroup_event, an entry's first words and CONTROL_HAND_OVER. To
 * change any of these, raise PIN_FORMAT. The rest of bpf/layout.h is free, since it is described.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "layout.h"
#include "model/waits.h"

enum {
    PIN_FORMAT = 1,
    SEGMENT_SIZE = 256 << 10,
    STATE_ENTRY_LIMIT = 16,
    ENTRY_WORDS_LIMIT = 1 << 16,
};

_Static_assert(sizeof(struct entry_key) == 12 && offsetof(struct cgroup_event, name) == 32 &&
                   ENTRY_PARENT_ID == 0 && ENTRY_SHARED == 1 && ENTRY_NS == 2 &&
                   sizeof(struct wait_cause) == 24 && sizeof(struct wait_bucket) == 24,
               "pinned generations have this layout");

/* An entry that lies in each CPU's state. Offsets are in bytes. */
struct described_entry {
    uint32_t offset;
    uint16_t buffer;
    uint16_t more;  /* entries like it follow, each two entries on, with its id two words on */
    uint64_t owner; /* OWNER_IDLE or OWNER_OVERFLOW, or 0 if the state says: */
    uint64_t owner_id_offset; /* of a cgroup's id or TALLY_IDLE_ID */
};

struct described_counter {
    uint64_t fingerprint;
    uint32_t word, enabled_word, running_word;
    uint32_t lacks_times; /* only the reader knew whether it was multiplexed */
};

struct description {
    uint64_t format, lineage;
    /*
     * The journal's end, times four; plus 1 or 2 while what buffer 0 or 1 holds is in the journal
     * too. One word, so that no kill can come between the two.
     */
    uint64_t committed;
    uint64_t released_position, released_ns; /* the last pins_release(); no time if none */
    uint64_t dispatch_ns;
    uint64_t newest_cpu_stamp; /* see cpu_online_stamp() */
    uint32_t entry_words, cpu_limit, state_size;
    uint32_t counting_offset, shared_offset, failed_reads_offset; /* in a CPU's state */
    uint32_t lost_events_offset, expired_offset;                  /* in "signals" */
    uint32_t entry_count, counter_count;
    struct described_entry entries[STATE_ENTRY_LIMIT];
    struct described_counter counters[];
};

enum record_kind {
    RECORD_EVENT = 1,    /* a struct cgroup_event, up to its name's NUL */
    RECORD_LOST_EVENTS,  /* their number */
    RECORD_CELL,         /* a struct journal_cell */
    RECORD_WAIT_CAUSES,  /* an array of struct wait_cause */
    RECORD_WAIT_BUCKETS, /* an array of struct wait_bucket */
};

struct record_header {
    uint32_t kind, size; /* of what follows; the next record is aligned to 8 bytes */
};

struct journal_reading {
    uint64_t count, enabled, running;
};

/* In place of `running`, for what is not READING_OK. */
#define JOURNAL_ABSENT UINT64_MAX
#define JOURNAL_FAILED (UINT64_MAX - 1)

struct journal_cell {
    uint64_t owner, parent_id;
    uint32_t cpu, shared;
    struct journal_reading readings[]; /* for each described counter */
};

/* Whether the description is of this format, and all its offsets lie within the sizes. */
bool description_is_sound(const struct description *description, size_t size, size_t states_size,
                          size_t signals_size);

struct record_visitor {
    int (*event)(void *context, const struct cgroup_event *event); /* each may be NULL */
    int (*cell)(void *context, const struct journal_cell *cell);
    void *context;
    struct wait_trace *waits; /* gets those that were passed; may be NULL */
    uint64_t lost_events;     /* the sum of those that were passed */
};

/* Returns what a visitor failed with, or -EBADMSG at a record that makes no sense. */
int records_visit(const struct buffer *journal, uint32_t counter_count,
                  struct record_visitor *visitor);
