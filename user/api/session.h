/*
 * From plain options to a plan, in steps, so that a caller can stop early:
 *
 *   session_start      the machine and the metric catalogue
 *   session_plan       counters and metric bindings
 *   session_select     which cgroups are shown
 *
 * It keeps no counter open and never prints. Whatever a step returns, session_end() releases
 * everything.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/log.h"
#include "count/collector.h"
#include "plan/plan.h"
#include "view/view.h"

/* Texts as they were typed: each may itself be a list with commas. */
struct text_list {
    const char **items;
    size_t count;
};

enum {
    PID_LIST_LIMIT = 4096,
    LAST_CACHE_LEVEL = 255,
};

struct pid_list {
    pid_t *items;
    size_t count;
};

enum source_wish {
    SOURCE_WISH_AUTO,
    SOURCE_WISH_BPF,
    SOURCE_WISH_READ,
    SOURCE_WISH_DAEMON,
};

/* Zero is the default of every field. What they point to must outlive the session. */
struct session_options {
    /* With no events and no metrics, the default metrics of this machine. */
    const char *more_defaults;     /* metrics that follow those, if they can be counted; or NULL */
    struct text_list events;       /* -e */
    struct text_list metrics;      /* -M */
    struct text_list formulas;     /* --metric NAME=FORMULA; these are shown too */
    struct text_list metric_files; /* --metrics-file */
    const char *cadvisor_file;     /* --perf_events_config: more events */
    const char *const *filters;    /* --filter: for each of `events`, or NULL; may be NULL */
    struct event_limits limits;
    uint32_t detail; /* -d */
    enum latency_statistic latency;
    bool metric_no_group, metric_no_threshold, no_inherit, no_scale;

    /* See session_target(). */
    bool all_cpus;         /* -a */
    const char *cpu_list;  /* -C */
    struct pid_list pids;  /* -p */
    bool pids_are_threads; /* -t instead */
    bool runs_command;
    bool prefers_cgroups; /* counts as a cgroup option, and selects nothing */

    struct text_list cgroups; /* --for-each-cgroup, -G */
    bool all_cgroups, containers;
    bool has_depth;
    uint32_t depth;
    bool self, idle;
    const char *by; /* for grouping_parse() */
    struct text_list container_labels;

    bool per_cpu, per_core, per_die, per_socket, per_node, per_cluster;
    uint32_t per_cache; /* a level, or LAST_CACHE_LEVEL */
    bool no_merge, hybrid_merge;
    bool per_process, per_thread;
    uint32_t max_tasks;

    const char *input;      /* a recording to read instead of counting; "-" is standard input */
    uint64_t input_date_ns; /* of a folder: the counters are those of this date; 0 for the latest */
    enum source_wish source;
    const char *socket;  /* see socket_path() */
    bool serves;         /* it is the daemon, so it must have counters of its own */
    bool without_trials; /* planning tries no group on the PMU, which would disturb a daemon's */
    bool shares;         /* with readers that may select any cgroup */
    enum count_hook hook;
    double budget_percent;
    uint32_t max_rows, name_buffer_size;
    uint32_t usual_name_buffer_size; /* a command's own default for that */
    bool estimate_overhead;
    bool blames; /* with wait_time, keep its causes and its histogram too */
    const struct resumption *resumption;
    uint64_t unread_after_ns; /* as in struct collector_options */

    const char *sysfs, *cpuid, *tables, *cgroup_root, *host_root;
    const struct log *log;
};

/*
 * A cgroup option means TARGET_CGROUPS. Otherwise a CPU option (-a, -C, -A, --per-...) means
 * TARGET_CPUS, and a command or -p means TARGET_TASKS. With none of these it is every cgroup.
 */
enum count_target session_target(const struct session_options *options);

struct naming_options session_naming(const struct session_options *options);

/* The target that a cgroup or CPU option asks for, or else `other`. */
enum count_target session_target_or(const struct session_options *options, enum count_target other);

/* How finely --per-process, --per-thread or --by comm need the counts. */
enum task_split session_task_split(const struct session_options *options);

/* The first option that only means something to BPF, or NULL. */
const char *session_bpf_option(const struct session_options *options);

/* Each pointer is NULL before its step. A session must not move. */
struct session {
    struct session_options options;
    struct machine_roots roots;
    struct machine *machine;
    struct tables *tables;
    struct catalog *catalog;
    struct buffer cadvisor_events; /* that file, in the syntax of -e */
    struct plan *plan;
    struct selection *selection;
};

int session_start(struct session *session, const struct session_options *options,
                  struct error *err);

/* Instead of session_start(), for a machine that was recorded. The session takes it over. */
int session_start_on(struct session *session, const struct session_options *options,
                     struct machine *machine, struct error *err);

int session_plan(struct session *session, struct error *err);

/* Instead of session_plan(), for this target. With a `recording`, the plan is matched to it. */
int session_plan_for(struct session *session, enum count_target target,
                     const struct plan_recording *recording, struct error *err);

struct selection_options session_selection_options(const struct session_options *options);

/* Needs no plan. */
int session_select(struct session *session, struct error *err);

/* session_start(), session_plan() and session_select() in one. */
int session_prepare(struct session *session, const struct session_options *options,
                    struct error *err);

/* After the plan and the selection: a view of them, split by CPU or topology as was asked. */
struct view_options session_view_options(const struct session *session);

/* A zeroed session is allowed. */
void session_end(struct session *session);
