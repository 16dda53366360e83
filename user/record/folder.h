/*
 * A folder of recordings that follow each other: serve's history, or what `record --rotate` writes.
 * Each is whole by itself, and is named by its start, as in 20260301T143000.000Z.rec.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"

/* Where a history is, in serve's state folder. */
#define HISTORY_FOLDER "history"

struct segment {
    char name[32];
    uint64_t date_ns; /* of its start, to the millisecond */
};

typedef ARRAY(struct segment) segment_list;

/* Replaces `out` with the folder's recordings, oldest first. Other files are left out. */
int folder_list(segment_list *out, const char *path, struct error *err);

/* 0 means no limit. */
struct rotation {
    uint64_t every_ns;
    uint64_t keep_ns, keep_bytes;
};

/* A recording stays well below the limits, since only whole ones can be removed. */
bool rotation_is_due(const struct rotation *rotation, uint64_t length_ns, uint64_t bytes);

/* Removes the recordings that are too old, and the oldest until one more has room. */
int folder_prune(const char *path, const struct rotation *rotation, struct error *err);

/* Makes the folder unless it is there, for files of this mode. */
int folder_make(const char *path, uint32_t mode, struct error *err);

/* Makes a recording's file, and the folder if need be. Returns the descriptor. */
int folder_create(const char *path, uint64_t date_ns, uint32_t mode, struct error *err);

/* Removes the file that was made for this date. */
void folder_remove(const char *path, uint64_t date_ns);
