/* Processes that compete for a CPU, and what the kernel itself says of their waiting. */
#pragma once

#include "support/json_rows.h"

/*
 * Starts a workload in the test's cgroup `name`, on one CPU, and returns once it has joined. Its
 * nice value keeps the machine's other work small beside it.
 */
#define start_pinned(name, cpu, nice, ...) start_pinned_with(name, cpu, nice, ARGV(__VA_ARGS__))
struct process *start_pinned_with(const char *name, uint32_t cpu, int nice,
                                  const char *const *steps);

#define start_hog(name, cpu, nice) start_pinned(name, cpu, nice, "repeat", "0", "spin-user", "100")

/* From /proc/PID/schedstat and status. */
struct scheduling {
    double ran_ns, wait_ns, waits, preemptions;
};

struct scheduling scheduling_of(const struct process *process);

void pin_process(const struct process *process, uint32_t cpu);

/*
 * The directory that can limit the test's cgroup `name`, in whichever hierarchy has the cpu
 * controller. It gets such a weight that little but a quota holds it back. Call it before the
 * cgroup has processes.
 */
const char *make_cpu_cgroup(const char *name);

/* The cgroup at the path of the test's `name`, in the cpu controller's own hierarchy, or a skip. */
const char *make_cpu_namesake(const char *name);

/* So many ms in each 100; 0 for no limit. */
void set_cpu_quota(const char *directory, uint32_t quota_ms);

/* The time for which the kernel says that this directory's cgroup was throttled. */
double throttled_ns(const char *directory);

/* Of the lines of `blame -j`, in ns. `victim` and a `culprit` without brackets are test cgroups. */
double blamed_on(struct json_rows rows, const char *victim, const char *culprit);
double blamed_in_all(struct json_rows rows, const char *victim);
