/* Private to count/pins/. */
#pragma once

#include <limits.h>

#include "count/pins/format.h"
#include "count/pins/generation.h"

/* A pinned array, mapped. A zeroed one is none. */
struct shared_memory {
    char *bytes;
    size_t size;
};

/* An earlier generation. */
struct predecessor {
    uint64_t number;
    uint64_t position; /* where its journal has not been saved from */
    bool saved;        /* all of it has been; it was only not removed yet */
    struct shared_memory description, states, signals;
    int entries[2], ring; /* descriptors of maps, or negative */
    size_t ring_size;
    struct buffer journal; /* from `position` to the end */
};

struct pins {
    const char *path;
    const struct log *log;
    int lock_fd;
    uint64_t timeout_ns;
    ARRAY(struct predecessor) predecessors; /* oldest first; until their counts are taken */
    struct pin_outage outage;
    struct cpu_set taken_over;
    bool events_polled, succeeded;

    /* This process's own generation. */
    uint64_t lineage, number;
    bool abandoned, has_older;
    struct shared_memory description; /* none unless it is pinned */
    struct shared_memory segment;     /* the one that `position` is in, or has just filled */
    uint64_t position, first_segment;
    bool journal_failed;
    ARRAY(struct entry_key) peeked;
};

static inline struct description *description_of(const struct shared_memory *memory)
{
    return (struct description *)memory->bytes;
}

/* folder.c. A `name` is a printf format, within a generation. Each returns a negative errno. */

int pin_object(const struct pins *pins, int fd, const char *name, ...) PRINTF_LIKE(3, 4);
int pinned_open(const struct pins *pins, uint64_t generation, const char *name, ...)
    PRINTF_LIKE(3, 4);
int generation_make_folder(const struct pins *pins);

/* Removes the pins whose names start with `prefix`. For "" the folder goes too. */
int generation_unpin(const struct pins *pins, uint64_t generation, const char *prefix);
void generation_unpin_segment(const struct pins *pins, uint64_t segment);

/* Once the predecessors have been read: unpins them if they are too many to wait for a save. */
void generations_limit(const struct pins *pins);

/* Returns the descriptor, for the caller to pin and close. */
int shared_memory_create(struct shared_memory *out, size_t size);

/* Takes over what pinned_open() returned. */
int shared_memory_open(struct shared_memory *out, int fd);
void shared_memory_close(struct shared_memory *memory);

/* generation.c: a number that is higher after each time that a CPU has come online; or 0. */
uint64_t cpu_online_stamp(const struct bpf_counters *counters, uint32_t cpu);

/* journal.c */

/* Nothing counts until the commit. After a failure that gives up the pins. */
void journal_add(struct pins *pins, const void *bytes, size_t size);
void journal_commit(struct pins *pins, uint32_t doubled_buffer_plus_one);
void journal_release(struct pins *pins, uint64_t position);
int journal_read(const struct pins *pins, struct predecessor *predecessor);

/* Visits a hash map's entries, and leaves them there. */
int entries_peek(int map, uint32_t entry_words, entry_visitor *visit, void *context);

/* predecessors.c */

int predecessor_open(const struct pins *pins, struct predecessor *predecessor);
void predecessors_close(struct pins *pins);
