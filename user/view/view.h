/*
 * Sums snapshots up the cgroup tree and across CPUs, and evaluates the metrics. The result is a
 * grid of rows (cgroups, groups or the host), aggregation ids (CPUs, cores...) and columns (events,
 * then metrics).
 *
 * A view follows the tree by its changes, so after its first snapshot it must be given every one.
 * It copies what it needs. Between two resets a row's count falls only when a cgroup that it held
 * gets another row, and takes its early counts along.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "model/snapshot.h"
#include "plan/plan.h"
#include "view/selection.h"

enum aggregation {
    AGGREGATE_ALL,
    AGGREGATE_CPU,
    AGGREGATE_CORE,
    AGGREGATE_DIE,
    AGGREGATE_SOCKET,
    AGGREGATE_NODE,
    AGGREGATE_CLUSTER,
    AGGREGATE_CACHE_L1, /* and so on, to CACHE_LEVEL_LIMIT */
    AGGREGATE_CACHE_L4 = AGGREGATE_CACHE_L1 + 3,
};

enum {
    DEFAULT_TASK_LIMIT = 32768,
};

/* Rows for tasks, below those of their cgroups. The snapshots must be split at least as finely. */
struct task_options {
    enum task_split split;
    bool by_comm;   /* instead, one row for each name in all selected cgroups, and none for those */
    uint32_t limit; /* of such rows; 0 for the default */
};

/* What these point to must outlive the view. */
struct view_options {
    const struct plan *plan;
    const struct machine *machine;
    const struct selection *selection; /* unused, and may be NULL, unless cgroups are counted */
    enum aggregation aggregation;
    uint64_t origin_ns; /* where times count from; 0 for the start of the first snapshot */
    struct task_options tasks;
    /*
     * A path that is removed and made again gets a new row, and a row's duration_time is its own
     * life. No row's count ever falls: early counts stay in the row that has them. Otherwise there
     * is one row for each path.
     */
    bool incarnations;
    bool whole;     /* also keep the sum over the aggregation ids, as AGGR_WHOLE */
    bool blames;    /* keep what view/blame.h reads */
    bool remainder; /* list a ROW_REMAINDER, so that people can see where all the work went */
    bool unscaled;  /* a multiplexed count is given as it was read */
};

struct view_column {
    const char *name;
    const char *unit;            /* never NULL */
    double scale;                /* for display */
    const struct metric *metric; /* NULL for an event */
    enum plan_origin origin;
    bool host_level; /* it has uncore counts, so it is no cgroup's */
    bool additive;   /* an event's total, as opposed to a gauge or a constant */
};

/* The CPUs that are summed together: one CPU, a core, a die, a socket, a node or all. */
struct aggr_id {
    char name[48]; /* "CPU3", "S0-D0-C1", "S0-D0", "S0", "N0"; empty for AGGREGATE_ALL */
    uint32_t id;   /* the number of the CPU, core, die, socket or node */
    uint32_t cpu_count;
};

enum row_kind {
    ROW_HOST, /* all that was counted or, beside cgroups, only the host-level columns */
    ROW_CGROUP,
    ROW_GROUP,
    ROW_TASK,      /* a process, a thread or a command name; without a `task`, their overflow */
    ROW_REMAINDER, /* the tasks of "/" itself; beside groups, all tasks that are in none */
    /* These three are there once they have counts. "/" holds them too, unless it is partial. */
    ROW_IDLE,
    ROW_OVERFLOW,
    ROW_OUTSIDE,
};

struct view_row {
    enum row_kind kind;
    /* Raw bytes: a path, a group's name, or a word in brackets such as "(idle)"; "" for the host.
     */
    const char *name;
    const struct cgroup_identity *identity; /* or NULL; for a group, that of one member */
    const struct task *task;                /* or NULL; for a command name, one that had it */
    const struct view_row *parent; /* set by view_rows(): the nearest listed row above, or NULL */
    size_t index;                  /* set by view_rows() */
    /* As in struct cgroup, of the latest cgroup that had this row. */
    uint64_t id, born_ns, died_ns;
    bool retired;    /* no more counts will come */
    bool whole_life; /* it has been counted since it was made */
    bool active;     /* it ran */
    bool holds_idle; /* it is "/", and stands for the whole machine */
};

enum value_status {
    VALUE_OK,
    VALUE_SCALED,
    VALUE_NOT_COUNTED,
    VALUE_NOT_SUPPORTED,
    VALUE_ABSENT, /* the column does not apply to this row or these CPUs: show nothing */
};

/* Why there is no number. */
enum value_reason {
    REASON_NONE,
    REASON_UNSUPPORTED,
    REASON_DISABLED,
    REASON_NEVER_SCHEDULED,
    REASON_OUTSIDE_WINDOWS, /* under a budget */
    REASON_READ_FAILED,
    REASON_NOT_MEASURED,
    REASON_NOT_BY_CPU,
    REASON_NEEDS_SOCKET,
    REASON_NEEDS_CORE,
    REASON_NOT_PER_CGROUP,
    REASON_NEEDS_CGROUPS,
    REASON_NO_FILE,
    REASON_OVERLAPS,
    REASON_NOT_BY_TASK,
    REASON_UNDEFINED, /* a division by zero, or a percentile of nothing; the status is the inputs'
                       */
};

struct view_value {
    enum value_status status;
    enum value_reason reason; /* there is a number when this is REASON_NONE */
    const char *culprit;      /* of a metric without a number: the input that had none, or NULL */
    double number;            /* as shown: with the column's scale */
    uint64_t count;           /* of an event: corrected for multiplexing, without the scale */
    uint64_t raw;             /* of an event */
    /* ns; `enabled` takes in a budget's gaps. A metric has those of its least counted input. */
    uint64_t enabled, running;
    double deviation; /* of an event's mean over runs, as a percentage of it */
    enum metric_verdict verdict;
    bool out_of_range; /* a percentage below 0 or above 100: the formula does not fit the counts */
    bool incomplete;   /* a read failed, so a part is missing */
    bool shared;       /* it gained or lost a slice of two cgroups: see struct cell */
    bool user_only;    /* the kernel's share is left out, although it was asked for */
};

/* The time since the last reset. */
struct view_period {
    uint64_t origin_ns; /* the start of the first snapshot ever */
    uint64_t start_ns, end_ns, end_wall_ns;
    uint64_t active_ns, covered_ns;
    struct count_health health;
    uint32_t runs;    /* ended by view_end_run() */
    double deviation; /* of the mean of their `active_ns`, as a percentage of it */
    bool partial;     /* as in struct cgroup_tree */
};

/* It stays the same, except that a CPU which comes online later may add an id at the end. */
struct view_shape {
    const struct view_column *columns;
    uint32_t column_count, event_count; /* the plan's events, then its metrics, in its order */
    const struct aggr_id *aggr_ids;
    uint32_t aggr_count;
    enum aggregation aggregation;
    struct grouping grouping;
    struct task_options tasks;
    bool by_cgroup, self;
    const char *note; /* the plan's */
};

struct view_rows {
    const struct view_row *const *items;
    size_t count;
};

struct view;

int view_new(struct view **out, const struct view_options *options, struct error *err);
void view_free(struct view *view);

/* After a failure the view can only be freed. */
int view_add(struct view *view, const struct snapshot *snapshot, struct error *err);

/* Begins the next interval: every count is 0 again, and retired rows are gone. */
void view_reset(struct view *view);

/*
 * Ends one of several runs. From then on values are means over the runs, with a deviation. The next
 * snapshot may come from another collector.
 */
int view_end_run(struct view *view, struct error *err);

const struct view_shape *view_shape(const struct view *view);
const struct view_period *view_period(const struct view *view);

/*
 * The host first if it has anything to show; then cgroups as they were listed, or else by path,
 * parents first; then remainder, idle, overflow and outside. Each is followed by its tasks. Valid
 * until the view is next changed or listed.
 */
int view_rows(struct view *view, struct view_rows *out, struct error *err);

/* The host's row, or one from ROW_REMAINDER on, whether or not it is listed. */
const struct view_row *view_fixed_row(const struct view *view, enum row_kind kind);

/* The row of the nearest selected cgroup above, or NULL. It needs no listing. */
const struct view_row *view_holder(const struct view_row *row);

/* The rows that the last view_add() retired. view_drop() leaves the others of this list valid. */
struct view_rows view_retired(const struct view *view);

/* Forgets a retired row. Its counts stay in its ancestors. A list that is being walked stays. */
void view_drop(struct view *view, const struct view_row *row);

/*
 * A baseline is a saved point in each row's totals. Values can be read as differences from it, so
 * that one view serves several periods. Baselines are numbered from 0; one that was never set lies
 * at the last reset.
 */
enum {
    VIEW_BASELINE_LIMIT = 3,
    NO_BASELINE = VIEW_BASELINE_LIMIT,
};

/* Moves a baseline of every row to the end of the last snapshot. */
int view_set_baseline(struct view *view, uint32_t baseline, struct error *err);

/* The same for one cgroup's row. What it had since the baseline counts for `heir`, if there is one.
 */
int view_hand_over(struct view *view, const struct view_row *row, const struct view_row *heir,
                   uint32_t baseline, struct error *err);

#define AGGR_WHOLE UINT32_MAX

struct view_query {
    const struct view_row *row;
    uint32_t aggr;                  /* an index of the shape's `aggr_ids`, or AGGR_WHOLE */
    uint32_t since;                 /* a baseline, or NO_BASELINE */
    const struct view_row *without; /* a row that it holds and that is to be left out, or NULL */
};

/* Fills a value for each of the first `count` columns. It allocates nothing. */
void view_query(const struct view *view, struct view_query query, uint32_t count,
                struct view_value *values);

static inline void view_read_first(const struct view *view, const struct view_row *row,
                                   uint32_t aggr, uint32_t count, struct view_value *values)
{
    view_query(view, (struct view_query){row, aggr, .since = NO_BASELINE}, count, values);
}

/* Fills one value for each column. */
static inline void view_read(const struct view *view, const struct view_row *row, uint32_t aggr,
                             struct view_value *values)
{
    view_read_first(view, row, aggr, view_shape(view)->column_count, values);
}

/* The CPU time of a row on all CPUs, idle left out, as well as the counters tell: for sorting. */
uint64_t view_work_ns(const struct view *view, const struct view_row *row);

/* The share of the row's time in which counts were taken: 1 unless a budget was in force. */
double view_coverage_since(const struct view *view, const struct view_row *row, uint32_t baseline);

static inline double view_coverage(const struct view *view, const struct view_row *row)
{
    return view_coverage_since(view, row, NO_BASELINE);
}

static inline bool value_has_number(const struct view_value *value)
{
    return value->status <= VALUE_SCALED && value->reason == REASON_NONE;
}

/* Whether the reason makes a value VALUE_NOT_SUPPORTED, as opposed to VALUE_NOT_COUNTED. */
bool value_reason_is_unsupported(enum value_reason reason);

/* "process" or "thread". */
const char *task_split_name(enum task_split split);

/* What heads the rows' names: "cgroup", "pod", "comm", "thread"... */
const char *rows_name(const struct view_shape *shape);

/* An estimate that rests on under a hundredth of its time, or on under half and under 1 ms. */
static inline bool value_is_rough(const struct view_value *value)
{
    return value->status == VALUE_SCALED && value_has_number(value) &&
           value->running < value->enabled / (value->running < 1000000 ? 2 : 100);
}

/* "ok", "scaled", "not-counted" or "not-supported". */
const char *value_status_name(enum value_status status);

/* A word for programs: "never-scheduled". */
const char *value_reason_name(enum value_reason reason);

/* A phrase that follows the name of an event: "was never scheduled". */
const char *value_reason_text(enum value_reason reason);

/* "cpu", "core", "cluster", "cache", "die", "socket" or "node"; "" for AGGREGATE_ALL. */
const char *aggregation_name(enum aggregation aggregation);
