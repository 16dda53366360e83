/* Reads JSON files in perf's format: the vendors', our own and the user's. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/hash_map.h"
#include "tables/entry.h"

enum {
    TABLE_FILE_LIMIT = 16 << 20, /* bytes; the largest in Linux 6.12 has under 2 MB */
};

/* What files held. Zeroed contents are empty. */
struct table_contents {
    ARRAY(struct table_event) events;
    ARRAY(struct metric_definition) metrics;
    ARRAY(struct metric_group_description) groups;
    ARRAY(struct table_counters) counters;
    struct hash_map pool; /* what ArchStdEvent can name, by its name in lower case */
    struct arena arena;
};

enum table_file_kind {
    TABLE_FILE_MODEL,
    TABLE_FILE_POOL,
    TABLE_FILE_METRICS, /* written by hand: what would be ignored is worth a warning */
};

/*
 * An entry that is wrong is left out, with a warning in the log. One that is flawed but usable
 * gets a debug line.
 */
struct table_reader {
    struct table_contents *contents;
    enum table_file_kind kind;
    const struct log *log;
    struct tables *tables; /* for ArchStdEvent in a file of metrics; may be NULL */
};

int table_read_file(const struct table_reader *reader, const char *path, struct error *err);

/* `text` has a NUL after its `length` bytes. `path` is what messages call it. */
int table_read_text(const struct table_reader *reader, const char *path, const char *text,
                    size_t length, struct error *err);

/* The entry of the pool with this name in any letter case, or NULL. */
const struct table_entry *table_contents_standard(const struct table_contents *contents,
                                                  const char *name);

/* Once all is read: maps each name to its first event, and links the others through `same_name`. */
int table_contents_index(struct table_contents *contents, struct hash_map *by_name,
                         struct error *err);
void table_contents_free(struct table_contents *contents);
