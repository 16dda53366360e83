/*
 * What was counted between two reads: raw differences by (cgroup, CPU, counter), as plain data.
 * A collector and a recording both yield these, so live and recorded counts take one way from here.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "cgroup/tree.h"
#include "model/waits.h"

/* Owners of counts that are no cgroup. Recordings store these numbers. */
#define OWNER_HOST     UINT64_C(0)      /* not split by cgroup: a whole CPU, uncore, or the tasks */
#define OWNER_IDLE     UINT64_MAX       /* the idle task */
#define OWNER_OVERFLOW (UINT64_MAX - 1) /* found no room in the kernel's map */
#define OWNER_OUTSIDE  (UINT64_MAX - 2) /* cgroups outside a partial tree */

/* The `cpu` of a count that is not known by CPU: that of tasks, or a cgroup's cpu.stat. */
#define CPU_ANY UINT32_MAX

enum reading_state {
    READING_ABSENT, /* this cell says nothing of the counter */
    READING_OK,
    READING_FAILED, /* a part is missing: every total that would hold it is incomplete */
};

struct reading {
    uint64_t count;   /* unscaled; for a gauge or a constant, the value itself */
    uint64_t enabled; /* ns */
    uint64_t running; /* ns; less than `enabled` when the counter was multiplexed */
    enum reading_state state;
};

/* Of a SCOPE_CGROUP counter whose file this cgroup lacks: any real reading covers some time. */
#define READING_OF_MISSING_FILE ((struct reading){.state = READING_OK})

/* How finely counts are divided among tasks. Recordings store these numbers. */
enum task_split {
    TASK_SPLIT_NONE,
    TASK_SPLIT_PROCESS,
    TASK_SPLIT_THREAD,
};

enum {
    TASK_COMM_SIZE = 16,
};

/* A process or a thread. Its id is used again after it, but never with the same start. */
struct task_name {
    uint64_t start_ns;
    uint32_t id;
    bool ended;                /* it was seen to exit */
    char comm[TASK_COMM_SIZE]; /* the latest; raw bytes, ended by a NUL */
};

/* Ids have 22 bits, so two tasks share a key only if their starts agree in 42 bits as well. */
static inline uint64_t task_name_key(const struct task_name *name)
{
    return name->start_ns << 22 ^ name->id;
}

struct task {
    struct task_name process;
    struct task_name thread; /* zeroes, except under TASK_SPLIT_THREAD */
};

/* An (owner, cpu) pair may have several cells; they add up. */
struct cell {
    uint64_t owner; /* the id of a cgroup in the tree, or OWNER_... */
    uint32_t cpu;   /* or CPU_ANY */
    /* 1 + an index of the snapshot's `tasks`; 0 if that is not asked for, or there was no room. */
    uint32_t task;
    /*
     * The kernel skipped the hook for a switch, so one slice held this owner's work and another's,
     * and all of it went to one of them. On OWNER_HOST, any cgroup on that CPU may be concerned.
     */
    bool shared;
};

/* How one counter's cells relate to the tree. */
enum counter_split {
    /*
     * Each count is in exactly one cell, its leaf cgroup's, or idle's, overflow's or outside's. A
     * cgroup without a cell did not run. The host is the sum of all cells. A failed reading of
     * OWNER_HOST leaves every cgroup on that CPU incomplete.
     */
    SPLIT_LEAVES,
    /*
     * A cgroup's cells already hold its descendants, and a cgroup without a reading was not
     * measured. The host's counts are in OWNER_HOST cells; they stand for "/" too, unless the tree
     * is partial.
     */
    SPLIT_SUBTREES,
    /* Only OWNER_HOST cells. */
    SPLIT_NONE,
    /* No cells: duration_time and the constants have one `value` that holds for every row. */
    SPLIT_EVERYWHERE,
};

enum counter_status {
    COUNTER_COUNTED,
    COUNTER_DISABLED, /* switched off for the whole of this snapshot */
    COUNTER_UNSUPPORTED,
    COUNTER_LACKING, /* this part of a history has no such counter, so totals are incomplete */
};

struct counter_state {
    enum counter_status status;
    enum counter_split split;
    bool user_only; /* the kernel's share was refused, so it was opened as :u */
    /*
     * Of a SPLIT_SUBTREES total: a cgroup that did not run has no cell, and counts 0. The counter
     * is enabled all the time, whatever its readings' times say.
     */
    bool sparse;
    uint64_t value; /* for SPLIT_EVERYWHERE */
};

/* What went less than perfectly, and what counting cost, during one snapshot. */
struct count_health {
    uint64_t switches;        /* seen by the hook */
    uint64_t charges;         /* those of them that changed cgroup */
    uint64_t missed_switches; /* the hook was not run for; see struct cell's `shared` */
    uint64_t overflow_slices; /* charged to OWNER_OVERFLOW */
    uint64_t lost_names;      /* cgroup births and deaths that were not heard of */
    uint64_t failed_reads;
    uint64_t overhead_ns; /* estimated CPU time that the hook took */
};

struct snapshot {
    /* On CLOCK_MONOTONIC. Each snapshot starts where the one before it ended. */
    uint64_t start_ns, end_ns;
    uint64_t end_wall_ns; /* the date at `end_ns`, since the epoch */
    /*
     * The time that the counts stand for, and the part of it in which they were taken. `active_ns`
     * leaves out the time when counting was disabled. `covered_ns` is less only under a budget:
     * then SPLIT_LEAVES readings are to be scaled by active / covered, as if multiplexed, and a
     * cgroup without a cell has no estimate.
     */
    uint64_t active_ns, covered_ns;
    uint32_t counter_count;
    struct counter_state *counters;
    ARRAY(struct cell) cells;
    ARRAY(struct reading) readings; /* `counter_count` for each cell */
    enum task_split task_split;
    ARRAY(struct task) tasks; /* one may be there twice; the later has the later name */
    /* NULL unless split by cgroup. Its `changes` are those since the snapshot before. */
    const struct cgroup_tree *tree;
    /* The tree does not go on from the snapshot before, and its ids may now mean other cgroups. */
    bool new_tree;
    struct wait_trace waits;
    struct count_health health;
};

void count_health_add(struct count_health *sum, const struct count_health *part);

/* False when out of memory. */
bool snapshot_init(struct snapshot *snapshot, uint32_t counter_count);

/* Drops the cells, tasks, times and health; keeps the counters' states and the memory. */
void snapshot_clear(struct snapshot *snapshot);

/* Returns the new cell's readings, all absent and valid until the next cell is added, or NULL. */
struct reading *snapshot_add_cell(struct snapshot *snapshot, uint64_t owner, uint32_t cpu);

static inline struct cell *snapshot_last_cell(const struct snapshot *snapshot)
{
    return &snapshot->cells.items[snapshot->cells.count - 1];
}

static inline const struct reading *snapshot_readings(const struct snapshot *snapshot, size_t cell)
{
    return &snapshot->readings.items[cell * snapshot->counter_count];
}

void snapshot_free(struct snapshot *snapshot);
