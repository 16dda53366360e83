/* user_time and system_time, which the scheduler keeps for CPUs, processes and cgroups. */
#pragma once

#include "cgroup/stat_files.h"
#include "count/source.h"

/* Each has a source of its own. `*out` stays NULL if the plan has neither event. */
int cpu_times_open(struct source **out, struct source_context *context, struct error *err);
int task_times_open(struct source **out, struct source_context *context, struct error *err);

/* These two and all else that is in cgroups' own files. `*out` stays NULL if there is none. */
int cgroup_files_open(struct source **out, struct source_context *context, struct error *err);

bool tool_counter_is_time(const struct counter *counter);

/* Whether the plan has either event, and the CPUs that they are asked for. */
bool tool_times_wanted(const struct source_context *context, struct cpu_set *cpus);

/*
 * Adds a cell with how far `now` is past `*last`, and moves `*last` up to it. A NULL `now` is a
 * failed read.
 */
int tool_times_add(const struct source_context *context, const struct span *span, uint64_t owner,
                   uint32_t cpu, struct cpu_times *last, const struct cpu_times *now,
                   struct error *err);

uint64_t ticks_to_ns(uint64_t ticks);
