/*
 * Usage: the sums of ledgers over a time, by cgroup or by group, and the gaps in them.
 *
 * Lines stream through. What is kept is the rows, the cgroups that are alive at that point of the
 * ledgers, and a few words for each run of `serve`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/log.h"
#include "output/writer.h"
#include "view/selection.h"

enum {
    USAGE_LINE_LIMIT = 1 << 20, /* bytes */
    USAGE_EVENT_LIMIT = 4096,
    USAGE_ROW_LIMIT = 100000,
    USAGE_LIVING_LIMIT = 2000000,
};

/* The column of the CPU time that cpu.stat gave for the gaps. */
#define USAGE_GAP_EVENT "gap_cpu_time"

/* On the wall clock, in ns since the epoch. */
struct usage_gap {
    const char *host, *reason;
    uint64_t start_ns, end_ns;
    uint64_t count; /* of what was lost, such as lines; 0 if the gap is one of time */
};

/* What these point to must outlive the usage. */
struct usage_options {
    const struct selection *selection;
    bool by_host;
    uint64_t from_ns, to_ns;   /* on the wall clock; `to_ns` is not included */
    uint64_t now_ns;           /* no line can be missing after this */
    const char *const *events; /* lists with commas; none means every event */
    size_t event_list_count;
    /* Told of each gap that meets the time. May be NULL. */
    int (*on_gap)(void *context, const struct usage_gap *gap, struct error *err);
    void *context;
    const struct log *log;
};

struct usage;

int usage_new(struct usage **out, const struct usage_options *options, struct error *err);

/* Reads plain and gzipped files, in whatever order they are named; "-" is standard input. */
int usage_read_files(struct usage *usage, const char *const *paths, size_t count,
                     struct error *err);

/* One line without its end. What is wrong with it is a warning, and is counted as damage. */
int usage_add_line(struct usage *usage, const char *text, size_t length, const char *path,
                   uint64_t number, struct error *err);

/* After the last line. */
int usage_finish(struct usage *usage, struct error *err);

/* Lines and ends of files that could not be read. */
uint64_t usage_damage(const struct usage *usage);

/* Of `options`, this uses the format, the descriptor, the separator, the width and the log. */
int usage_write(const struct usage *usage, const struct writer_options *options, struct error *err);

/* Logs what a list of the gaps does not show. */
void usage_log_doubts(const struct usage *usage);

void usage_add_gap_line(struct buffer *out, const struct usage_gap *gap,
                        const struct writer_options *options);

/* NULL is allowed. */
void usage_free(struct usage *usage);
