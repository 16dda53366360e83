/* The benchmark's parts. It is a tool: whatever fails ends it with a message. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/number.h"

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

struct bench {
    const char *cgtally;
    const char *perf;   /* with BPF counters */
    const char *folder; /* for results and scratch files */
    const char *mount;
    const char *top; /* our own cgroup, as a path from the mount without the leading slash */
    uint32_t rounds;
    uint32_t tools_started;
    uint32_t work_cpu, tool_cpu;
    struct arena arena;
};

_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1, 2);
const char *text(struct bench *bench, const char *format, ...) PRINTF_LIKE(2, 3);
void *allocate(struct bench *bench, size_t count, size_t size);
void pin(uint32_t cpu);
/* For what is timed: whatever else wakes up on that CPU then waits. */
void take_work_cpu(const struct bench *bench);

/* Cgroups below our own, by relative name. */
const char *cgroup_make(struct bench *bench, const char *name);
void cgroup_make_many(struct bench *bench, const char *parent, uint32_t count);
void cgroup_join(const char *folder);
/* Runs for a moment in each of cgroup_make_many()'s, so that each has a row. */
void cgroup_visit_many(struct bench *bench, const char *parent, uint32_t count);
/* Kills what runs in the folder and removes it with all below. */
void cgroup_remove(const char *folder);
const char *cgroup_pattern(struct bench *bench, const char *name);

struct usage {
    double cpu_ms, wall_ms, peak_mb;
};

struct tool {
    pid_t pid;
    int input, output; /* its standard input; its standard output and error */
    uint64_t start_ns;
    const char *counts; /* its CSV file, or NULL */
};

struct tool tool_start(const struct bench *bench, const char *const *argv);
struct usage tool_finish(struct tool *tool);

/* Reads its output up to the end of `words`. */
void tool_await(const struct tool *tool, const char *words);

/*
 * `PROGRAM stat -x, -o FILE ... -- cat`, for perf and cgtally alike. It counts from when this
 * returns until tool_finish(). Without `events` it counts its defaults.
 */
struct tool tool_start_counting(struct bench *bench, const char *const *start, const char *events,
                                const char *pattern);

/* The same for cgtally alone, with no command: it counts between "enable" and "disable". */
struct tool tool_start_disabled(struct bench *bench, const char *const *start, const char *events,
                                const char *pattern);
void tool_command(const struct tool *tool, const char *command);

/* Once it has ended: the largest count, of `event` unless NULL, in a cgroup whose path ends so. */
double tool_count(struct bench *bench, const struct tool *tool, const char *event,
                  const char *cgroup_end);

/* Processes on one CPU that pass a byte around through pipes, each in a cgroup. */
struct ring {
    const char *const *cgroups;
    uint32_t size;
    size_t bytes_touched; /* by each, on each turn */
};

/* A fraction of a millisecond of some work. */
struct batch {
    double ns;        /* for each unit of it */
    double yardstick; /* ns for other work, timed right after, that no tool slows; or 1 */
};

typedef ARRAY(struct batch) batches;

/* The processes wait between samples, so all samples have the same memory and caches' luck. */
struct running_ring {
    pid_t leader;
    int socket;
};

struct running_ring ring_start(const struct bench *bench, const struct ring *ring);

/* The unit is a switch with its two system calls, and the yardstick is those two alone. */
void ring_sample(struct running_ring running, uint64_t length_ns, batches *out);
void ring_stop(struct running_ring running);

struct bar {
    const char *group, *label;
    double ns;
    bool ours;
};

void chart_write(const char *path, const struct bar *bars, size_t count);

/* Each prints a Markdown table. */
void bench_switches(struct bench *bench);
void bench_redis(struct bench *bench);
void bench_scale(struct bench *bench);
void bench_serve(struct bench *bench);
void bench_clients(struct bench *bench);
void bench_budget(struct bench *bench);

/* The end of bench_serve(): a day that is made of each of these two histories. */
void bench_day(struct bench *bench, const char *state, const char *waits_state);

/* Leaves an empty folder at `path`. */
void folder_empty(struct bench *bench, const char *path);
