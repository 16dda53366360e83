/*
 * libcgtally: perf event counts and metrics for every cgroup, live or from a recording.
 *
 * Results. A function that can fail returns a negative errno and, if it takes an `error` that is
 * not NULL, a message. The library never prints, exits, starts a thread or touches a signal.
 *
 * Threads. A handle may be used by one thread at a time, and by any thread. Different handles may
 * be used at once. After fork(), the child must not use the parent's handles.
 *
 * Structures begin with their size, which the caller sets, so that later versions can add fields:
 *
 *     struct cgtally_row row = {.size = sizeof(row)};
 *
 * Later versions may also add values to the enumerations.
 */
#ifndef CGTALLY_H
#define CGTALLY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CGTALLY_API __attribute__((visibility("default")))

struct cgtally;

/* What failed, then indented lines on what to do. It is safe to show on a terminal. */
struct cgtally_error {
    char message[2048];
};

enum cgtally_log_level {
    CGTALLY_LOG_WARNING, /* a result is less than what was asked for */
    CGTALLY_LOG_NOTE,
    CGTALLY_LOG_DEBUG,
};

enum cgtally_flag {
    CGTALLY_ALL_CGROUPS = 1 << 0, /* --all-cgroups: also those that did not run */
    CGTALLY_CONTAINERS = 1 << 1,  /* --containers */
    CGTALLY_SELF = 1 << 2,        /* --self: a row leaves out its descendants */
    CGTALLY_PER_CPU = 1 << 3,     /* -A: each row once for each CPU */
};

/* Texts are as for the options of `cgtally stat`, and are copied. Zero is every field's default. */
struct cgtally_options {
    size_t size;
    uint64_t flags;           /* enum cgtally_flag */
    const char *events;       /* -e; with no `metrics` either, this machine's default metrics */
    const char *metrics;      /* -M */
    const char *metrics_file; /* --metrics-file */
    const char *cgroups;      /* --for-each-cgroup; NULL for every cgroup that ran */
    const char *cpus;         /* -C */
    const char *tables;       /* --tables */
    const char *cgroup_root;  /* --cgroup-root */
    const char *host_root;    /* --host-root */
    /* Called only from within the library's functions, which it must not call in turn. */
    void (*log)(void *context, enum cgtally_log_level level, const char *message);
    void *log_context;
};

/*
 * Starts to count, which takes root, or CAP_BPF and CAP_PERFMON. `options` may be NULL. An event
 * that the machine lacks is no failure: its values are CGTALLY_NOT_SUPPORTED.
 */
CGTALLY_API int cgtally_open(struct cgtally **tally, const struct cgtally_options *options,
                             struct cgtally_error *error);

/*
 * Opens a file of `cgtally record` or `perf stat record`. `events` picks among the recorded ones,
 * and without `metrics` there is a column for every metric that they satisfy.
 */
CGTALLY_API int cgtally_open_recording(struct cgtally **tally, const char *path,
                                       const struct cgtally_options *options,
                                       struct cgtally_error *error);

/* Detaches and frees everything. NULL is allowed. */
CGTALLY_API void cgtally_close(struct cgtally *tally);

/*
 * Spend the time between snapshots here: it keeps up with new cgroups and CPUs, and empties the
 * kernel's maps before they fill. Returns 0 after `milliseconds`, or -EINTR earlier if a signal was
 * handled. For a recording it returns 0 at once.
 */
CGTALLY_API int cgtally_wait(struct cgtally *tally, uint32_t milliseconds,
                             struct cgtally_error *error);

/*
 * For an event loop instead: when this descriptor is readable, call cgtally_wait() for 0 ms.
 * It stays the handle's. A recording has none: -EINVAL.
 */
CGTALLY_API int cgtally_fd(const struct cgtally *tally);

struct cgtally_snapshot {
    size_t size;
    size_t row_count, column_count;
    uint64_t start_ns, end_ns; /* CLOCK_MONOTONIC of the machine that counted */
    uint64_t end_wall_ns;      /* since the epoch; 0 if unknown */
    /* All 0 when every count found its cgroup and its name. */
    uint64_t overflow_slices, lost_names, failed_reads;
};

/*
 * Takes what was counted since the last snapshot, or a recording's next interval. Returns 1, or 0
 * at the end of a recording. Its rows, with their texts, last until the next cgtally_take() or
 * cgtally_wait(). After a failure here, or one there other than -EINTR, close the handle.
 */
CGTALLY_API int cgtally_take(struct cgtally *tally, struct cgtally_snapshot *snapshot,
                             struct cgtally_error *error);

enum cgtally_column_kind {
    CGTALLY_EVENT,
    CGTALLY_METRIC,
};

struct cgtally_column {
    size_t size;
    const char *name;
    const char *unit; /* "" for none */
    uint64_t kind;    /* enum cgtally_column_kind */
};

/* Events, then metrics. They are fixed from the opening on. Past the last one: -ERANGE. */
CGTALLY_API int cgtally_get_column(const struct cgtally *tally, size_t index,
                                   struct cgtally_column *column);

enum cgtally_row_kind {
    CGTALLY_ROW_CGROUP,
    CGTALLY_ROW_GROUP,    /* a sum of cgroups, in a recording that was made with --by */
    CGTALLY_ROW_HOST,     /* what is not split by cgroup, such as uncore counts */
    CGTALLY_ROW_IDLE,     /* "/" holds these two as well */
    CGTALLY_ROW_OVERFLOW, /* what found no room in the kernel's map */
    CGTALLY_ROW_OUTSIDE,  /* the cgroups that this process cannot see */
};

struct cgtally_row {
    size_t size;
    /* A cgroup's path from the mount, with a leading slash. Raw bytes, chosen by other people. */
    const char *name;
    uint64_t cgroup_id;
    /* On the snapshot's clock. 0 if it is older than the counting; 0 while it lives. */
    uint64_t born_ns, died_ns;
    uint32_t kind; /* enum cgtally_row_kind */
    int32_t cpu;   /* -1 without CGTALLY_PER_CPU */
};

/* A cgroup's row holds its descendants, and one that has ended still has its last counts. */
CGTALLY_API int cgtally_get_row(const struct cgtally *tally, size_t index, struct cgtally_row *row);

/*
 * What is known of a row's container, pod or unit, or NULL. `key` is "runtime", "id", "name",
 * "image", "container", "pod", "namespace" or "unit". Raw bytes too.
 */
CGTALLY_API const char *cgtally_get_label(const struct cgtally *tally, size_t row, const char *key);

enum cgtally_status {
    CGTALLY_OK,
    CGTALLY_SCALED, /* an estimate: the counter was multiplexed */
    CGTALLY_NOT_COUNTED,
    CGTALLY_NOT_SUPPORTED,
    CGTALLY_UNDEFINED,      /* all was measured, but the formula has no value, as for 0 / 0 */
    CGTALLY_NOT_APPLICABLE, /* as an uncore event is for a cgroup */
};

enum cgtally_value_flag {
    CGTALLY_INCOMPLETE = 1 << 0, /* a read failed, so a part is missing */
    CGTALLY_USER_ONLY = 1 << 1,  /* the kernel's share is left out */
    CGTALLY_SHARED = 1 << 2,     /* the kernel hid a switch: a time slice may be another cgroup's */
    CGTALLY_ROUGH = 1 << 3,      /* an estimate that rests on very little */
    CGTALLY_OUT_OF_RANGE = 1 << 4, /* a percentage below 0 or above 100 */
};

struct cgtally_value {
    size_t size;
    double value;        /* in the column's unit; NaN unless CGTALLY_OK or CGTALLY_SCALED */
    uint64_t count, raw; /* of an event: with and without the correction for multiplexing */
    uint64_t enabled_ns, running_ns;
    uint32_t status; /* enum cgtally_status */
    uint32_t flags;  /* enum cgtally_value_flag */
};

/* It is quickest to read all the columns of a row before the next row. */
CGTALLY_API int cgtally_get_value(struct cgtally *tally, size_t row, size_t column,
                                  struct cgtally_value *value);

#ifdef __cplusplus
}
#endif

#endif
