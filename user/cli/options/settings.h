/* The options that commands share, and the groups in which they take them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "api/session.h"
#include "cli/options/option.h"

#define DELAY_UNTIL_ENABLED UINT64_MAX /* -D -1 */

/* 0 and NULL mean that an option was not given. */
struct timing_settings {
    uint64_t interval_ns;
    uint32_t interval_count;
    uint64_t timeout_ns;
    uint64_t delay_ns;
    const char *control;
};

struct output_settings {
    const char *separator; /* -x, with \t made a tab */
    bool json;
    bool metric_only;
    bool summary;
    const char *path; /* -o */
    bool append;
    uint32_t log_fd; /* 0 if not given */
};

struct settings {
    struct session_options session; /* with its `log` set */
    struct timing_settings timing;
    struct output_settings output;
    bool verbose, help;
};

/* -e */
extern const struct option_group event_options;
/* -M, --metric, --metrics-file */
extern const struct option_group metric_options;
/* --metric-no-group */
extern const struct option_group grouping_options;
/* -a, -C */
extern const struct option_group cpu_options;
/* -p */
extern const struct option_group task_options;
/* --for-each-cgroup, -G, --all-cgroups, --containers, --depth, --self */
extern const struct option_group cgroup_options;
/* --by */
extern const struct option_group by_options;
/* --idle */
extern const struct option_group idle_options;
/* -A */
extern const struct option_group per_cpu_options;
/* --per-core, --per-die, --per-socket, --per-node */
extern const struct option_group topology_options;
/* --no-merge, --hybrid-merge */
extern const struct option_group merge_options;
/* -I, --interval-count */
extern const struct option_group interval_options;
/* --timeout, -D, --control */
extern const struct option_group timing_options;
/* -j */
extern const struct option_group json_options;
/* -x, --metric-only, --summary */
extern const struct option_group format_options;
/* -o, --append, --log-fd */
extern const struct option_group destination_options;
/* --source, --bpf-counters, --hook, --budget, --max-rows, --name-buffer */
extern const struct option_group source_options;
/* --sysfs, --cpuid, --tables */
extern const struct option_group machine_options;
/* --cgroup-root, --host-root */
extern const struct option_group mount_options;
/* -v, -h: every command has them without asking. */
extern const struct option_group general_options;
