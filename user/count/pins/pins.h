/*
 * A folder in a bpffs that keeps the hook counting while no process runs.
 *
 * Each start loads a program of its own, a *generation*, which takes over each CPU from the one
 * before in one step. So a restart, an upgrade and a change of events are all the same thing.
 * Whatever is taken out of a generation's maps first goes into its *journal*, which is kernel
 * memory too, and stays there until the owner says that it is saved. The next start reads what the
 * earlier generations hold past that point and changes none of it, so it may be killed as well.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/log.h"

/* A point in all that the generations have counted. A zeroed one is none. */
struct pin_mark {
    uint64_t lineage;    /* the same for generations that took over from each other */
    uint64_t generation; /* counted from 1 */
    uint64_t position;   /* in its journal */
    uint64_t time_ns;    /* the end of the snapshot that reached it */
};

/* What the earlier generations counted after the mark that the pins were opened with. */
struct pin_outage {
    uint64_t start_ns;   /* 0 if nothing is taken over */
    uint64_t expired_ns; /* when the hook stopped for lack of a reader, or 0 */
    bool lacks_counters; /* they did not count all that is counted now */
};

struct pins;

/*
 * Makes the folder if need be, and locks it: -EBUSY if another process has. `saved` is the mark up
 * to which the caller has the counts; generations that do not go on from there are removed. With
 * NULL they go on from the last mark that was released. A hook that is not read for `timeout_ns`
 * stops charging.
 */
int pins_open(struct pins **out, const char *path, const struct pin_mark *saved,
              uint64_t timeout_ns, const struct log *log, struct error *err);

/* Whether the running hook is pinned. NULL is allowed, here and below. */
bool pins_hold(const struct pins *pins);

/* Valid from the first snapshot of the collector that was given the pins. */
struct pin_outage pins_outage(const struct pins *pins);

/* The bytes of the journal that have not been released. */
uint64_t pins_unsaved_size(const struct pins *pins);

/* Right after a snapshot that ended at `end_ns`: where it has reached. */
struct pin_mark pins_mark(const struct pins *pins, uint64_t end_ns);

/* All up to the mark is saved, and need not be kept any more. */
void pins_release(struct pins *pins, const struct pin_mark *mark);

/* Gives up pinning, with a warning, and removes all that is pinned. `why` completes a sentence. */
void pins_abandon(struct pins *pins, const char *why);

/* What is pinned stays. */
void pins_close(struct pins *pins);

/* Removes all that is pinned in a folder, which need not exist. Returns how many generations. */
int pins_remove(const char *path, struct error *err);
