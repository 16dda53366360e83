/*
 * Reads a recording, or the perf.data of `perf stat record`, as the snapshots that a collector
 * would have yielded. The file is not trusted. Memory does not grow with its length.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/log.h"
#include "machine/machine.h"
#include "model/snapshot.h"
#include "plan/plan.h"
#include "view/selection.h"

#define RECORDING_DEFAULT_PATH "cgtally.rec"

/* All that is settled before counting begins, apart from the machine. */
struct recording_setup {
    enum count_target target;
    uint64_t interval_ns; /* 0 if there is only one interval */
    const char *host;     /* "" if unknown */
    const char *subject;  /* the command line or the processes; "" for the host */
    const struct counter *counters;
    uint32_t counter_count;
    const struct plan_event *events;
    uint32_t event_count;
    struct selection_options selection;
    bool inexact; /* cgroups were counted under a budget, or without BPF */
};

enum recording_step {
    RECORDING_END,
    RECORDING_SNAPSHOT,
    RECORDING_INTERVAL, /* the snapshots so far complete an interval */
};

struct recording;

/*
 * Takes `file` over, whatever it returns; only a perf.data has to be seekable. `name` is for
 * messages and, like `log`, must outlive the recording. The caller frees `*machine`.
 * A file without one whole snapshot is an error.
 */
int recording_open(struct recording **out, struct machine **machine, FILE *file, const char *name,
                   const struct log *log, struct error *err);

const struct recording_setup *recording_setup(const struct recording *recording);

/* Valid until the next step. Before the first step, it is the one that that step will yield. */
const struct snapshot *recording_snapshot(const struct recording *recording);

/*
 * Returns an enum recording_step, or a negative errno at a damaged place; after that, and after the
 * end, only RECORDING_END. The last snapshot before the end is always followed by an interval. A
 * recording that was cut off ends, with a warning in the log, after its last whole snapshot.
 */
int recording_next(struct recording *recording, struct error *err);

/*
 * Whether the middle of the current snapshot's interval is before a date: 1, 0 or a negative errno.
 * It looks ahead to the interval's end, and holds that much of a pipe in memory.
 */
int recording_is_before(struct recording *recording, uint64_t date_ns, struct error *err);

/*
 * From now on, a snapshot that recording_is_before() this date may come without its cells, which
 * is far quicker.
 */
void recording_skip(struct recording *recording, uint64_t date_ns);

/* The date of a snapshot's start. Without dates, as in a perf.data, its time. */
static inline uint64_t recording_start_date(const struct snapshot *snapshot)
{
    return snapshot->end_wall_ns ? snapshot->end_wall_ns - (snapshot->end_ns - snapshot->start_ns)
                                 : snapshot->start_ns;
}

static inline uint64_t recording_end_date(const struct snapshot *snapshot)
{
    return snapshot->end_wall_ns ? snapshot->end_wall_ns : snapshot->end_ns;
}

/* NULL is allowed. */
void recording_close(struct recording *recording);

/*
 * Writes a recording. Each call appends whole frames with one write and holds nothing back, so the
 * file is good up to its last whole snapshot however the process ends. After a failure, only
 * recorder_free() may follow.
 */

/* A zeroed one is ready. See record/encoder.h. */
struct encoder {
    bool plain; /* do not compress */
    struct ZSTD_CCtx_s *zstd;
    struct buffer payload;
};

/* Start as {.fd = fd, .name = name}. The descriptor stays the caller's. */
struct recorder {
    int fd;
    const char *name; /* for messages */
    uint64_t snapshots, intervals, bytes;
    bool has_tree;
    struct encoder encoder;
    struct buffer frames;
};

int recorder_begin(struct recorder *recorder, const struct machine *machine,
                   const struct recording_setup *setup, struct error *err);

/* It must be given every snapshot, since it stores the tree by its changes. */
int recorder_add(struct recorder *recorder, const struct snapshot *snapshot, struct error *err);

/* After the `last`, the recording is complete. */
int recorder_end_interval(struct recorder *recorder, bool last, struct error *err);

void recorder_free(struct recorder *recorder);
