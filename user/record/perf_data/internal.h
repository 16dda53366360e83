/* The parts of the perf.data reader. */
#pragma once

#include <linux/perf_event.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/cpu_set.h"
#include "base/hash_map.h"
#include "machine/machine.h"
#include "record/frame.h"

/* The sections of a perf.data, and the records of its data section. */

/* The numbers of the feature sections that are read. */
enum perf_feature {
    FEATURE_HOSTNAME = 3,
    FEATURE_ARCH = 6,
    FEATURE_CPU_COUNTS = 7,
    FEATURE_CPUID = 9,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENTS = 12,
    FEATURE_CPU_TOPOLOGY = 13,
    FEATURE_NUMA_TOPOLOGY = 14,
    FEATURE_PMU_MAPPINGS = 16,
    FEATURE_GROUPS = 17,
    FEATURE_STAT = 19,
    FEATURE_HYBRID_TOPOLOGY = 30,
    FEATURE_LIMIT,
};

enum perf_record {
    RECORD_NONE, /* the data section has ended */
    RECORD_CPU_MAP = 74,
    RECORD_STAT_CONFIG = 75,
    RECORD_STAT = 76,
    RECORD_STAT_ROUND = 77,
    RECORD_EVENT_UPDATE = 78,
};

/* A zeroed one may be closed. */
struct perf_file {
    FILE *file;
    struct buffer features[FEATURE_LIMIT]; /* empty where the file has none */
    uint64_t data_left;
    uint32_t record_type; /* of the record that was read last */
    struct buffer record; /* without its header */
};

/* `file` is just past the magic. Refuses all but a whole file of `perf stat record`. */
int perf_file_open(struct perf_file *perf, FILE *file, struct error *err);
int perf_file_next_record(struct perf_file *perf, struct error *err);
void perf_file_close(struct perf_file *perf);

static inline struct cursor perf_feature(const struct perf_file *perf, enum perf_feature feature)
{
    return cursor_over(&perf->features[feature]);
}

/* A length, then a text padded with NULs. */
const char *take_perf_text(struct cursor *in);

/* A count of things that take at least four bytes each; 0 if nothing is left to read. */
uint32_t take_perf_count(struct cursor *in);

#define error_perf_damaged(err, part) error_input(err, "this perf.data is damaged in its %s", part)

/* The events of a perf.data, and what its first records say of the run. */

struct perf_event {
    struct perf_event_attr attr;
    const char *name, *unit;
    double scale;
    uint32_t leader;
    bool opened;
    bool has_cpus;
    struct cpu_set cpus; /* its PMU's, if that has some of its own */
};

/* One open descriptor: an event on one CPU or thread, and the totals that it last had. */
struct perf_descriptor {
    uint32_t event;
    uint64_t count, enabled, running;
};

struct perf_run {
    struct perf_event *events;
    uint32_t event_count;
    struct hash_map descriptors; /* by id */
    bool on_cpus;                /* else on tasks */
    struct cpu_set cpus;
    uint64_t interval_ns;
};

/*
 * Leaves `perf` at the first record of counts. What `run` points to is in `arena` and in `perf`,
 * apart from the table of descriptors, which the caller frees whatever this returns.
 */
int perf_run_read(struct perf_run *run, struct perf_file *perf, struct arena *arena,
                  struct error *err);

/* As much of a machine as a perf.data tells. */

/* The caller frees `*out` whatever this returns. */
int perf_machine_read(struct machine **out, const struct perf_file *perf,
                      const struct perf_run *run, struct error *err);
