/*
 * Opens a plan's counters on their sources and turns them into snapshots.
 *
 * One thread at a time may use a collector. Between snapshots its owner waits on collector_fd()
 * and calls collector_service(), so that names, hotplug and a budget's windows are kept up with.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/log.h"
#include "cgroup/namer.h"
#include "machine/roots.h"
#include "model/counter.h"
#include "model/snapshot.h"

enum count_hook {
    HOOK_AUTO,
    HOOK_SCHED_SWITCH,
    HOOK_PERF_EVENT,
};

struct collector_options {
    const struct counter *counters; /* must outlive the collector, as must all that is pointed to */
    uint32_t counter_count;
    enum count_target target;
    struct machine_roots roots;
    const struct log *log;

    enum task_split task_split; /* except for TARGET_TASKS, it takes the sched_switch hook */

    /* TARGET_TASKS: the processes, with their threads and all that they start. */
    const pid_t *pids;
    size_t pid_count;
    bool pids_are_threads; /* they stand for themselves, not for their processes */
    /* They are children that wait to exec: if enabled before that, counting begins at the exec. */
    bool no_inherit; /* what the tasks start is not counted */
    bool start_at_exec;

    /* TARGET_CGROUPS */
    const char *cgroup_root; /* NULL to find the mount */
    struct naming_options naming;
    /*
     * Which cgroups need what is read cgroup by cgroup: cpu.stat, and the kernel's cgroup events.
     * NULL means all. BPF counts every cgroup regardless.
     */
    bool (*wants_cgroup)(const void *context, const struct cgroup *cgroup);
    const void *wants_context;
    bool wants_all_with_bpf; /* where it is known which cgroups ran, and the others cost nothing */
    const struct resumption *resumption; /* see count/resumption.h; or NULL */
    /* If not 0, the files of a cgroup that has not run for this long are left unread. */
    uint64_t unread_after_ns;

    /* SOURCE_BPF counters */
    bool may_fall_back; /* use read() where BPF is unavailable, and say so in the log */
    enum count_hook hook;
    uint32_t max_rows;         /* (cgroup, CPU) pairs between two snapshots; 0 for the default */
    uint32_t name_buffer_size; /* bytes; 0 for the default */
    double budget_percent;     /* of the counted CPUs' time; 0 for no budget */
    bool traces_waits;         /* with wait_time, fill in the snapshots' `waits` */
    bool estimate_overhead;    /* fill in health.overhead_ns even without a budget */
    bool without_short_cuts;   /* read every counter through the helpers, as the fallback does */
};

struct collector;

/* Opens everything, disabled. An event that the machine lacks is no failure. */
int collector_open(struct collector **out, const struct collector_options *options,
                   struct error *err);

#define ALL_COUNTERS UINT32_MAX

/*
 * Switches one counter, or ALL_COUNTERS, on or off. Tool events follow like any other. What was
 * counted so far is kept for the next snapshot. The first snapshot starts at collector_open().
 */
int collector_enable(struct collector *collector, uint32_t counter, bool enabled,
                     struct error *err);

/* Readable when collector_service() has work. Its timers are behind this descriptor too. */
int collector_fd(const struct collector *collector);

/*
 * Never blocks. Returns 1 when a snapshot should be taken soon, because the kernel's map is filling
 * or dead cgroups are ready to retire; else 0 or a negative errno.
 */
int collector_service(struct collector *collector, struct error *err);

/*
 * Takes all that was counted since the last one. The snapshot and its tree are valid until the next
 * call of any function here that takes a non-const collector.
 *
 * For a command, take the last snapshot before reaping it (waitid with WNOWAIT) or after: both
 * hold its user and system time.
 */
int collector_take(struct collector *collector, const struct snapshot **out, struct error *err);

/* NULL unless the target is TARGET_CGROUPS. */
const struct cgroup_tree *collector_tree(const struct collector *collector);

/* What cpu.stat says of a living cgroup and its descendants. False if that cannot be read. */
bool collector_cpu_time(const struct collector *collector, uint64_t cgroup_id, uint64_t *ns);

/* "bpf" or "read". */
const char *collector_source_name(const struct collector *collector);

/* "sched-switch", "perf-event" or "none". */
const char *collector_hook_name(const struct collector *collector);

/* Why a counter is COUNTER_UNSUPPORTED, in a few words; NULL if it is not. */
const char *collector_unsupported_reason(const struct collector *collector, uint32_t counter);

/* Detaches and closes everything. NULL is allowed. */
void collector_close(struct collector *collector);
