/*
 * The parts of a view. Each depends only on those before it:
 *
 *   aggr_map.c   which CPUs are summed together
 *   totals.c     the tallies of one row, and their baselines
 *   nodes.c      the rows, and which of them holds which; follow.c keeps them in step with the tree
 *   tasks.c      the rows of processes and threads, which those hold
 *   rollup.c     adds a snapshot to them, with what estimator.c adds for multiplexing
 *   waits.c      adds its trace of waits to them; blame.c reads that
 *   values.c     turns tallies into the values of events and metrics; runs.c adds those of -r
 *
 * A function that returns a bool returns false when out of memory.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/hash_map.h"
#include "machine/machine.h"
#include "view/blame.h"
#include "view/estimator.h"
#include "view/view.h"

/* aggr_map.c */

#define NO_AGGR UINT32_MAX

/* What follows from the CPUs of one aggregation id. */
struct aggr_facts {
    enum aggregation aggregation;
    struct cpu_set cpus;
    struct cpu_place where;       /* only the ids that tell it from the others; the rest are 0 */
    uint32_t *counter_cpus;       /* for each counter, on how many of these CPUs it is */
    struct formula_extent extent; /* of the CPUs on which tasks are counted */
    struct formula_extent package_extent; /* of all the packages that it touches */
    uint32_t next_thread;                 /* AGGREGATE_CPU: a ring of those that share a core */
};

/* `ids` and `facts` are parallel. Inside view/, an `aggr` is an index into them. */
struct aggr_map {
    const struct machine *machine;
    const struct plan *plan;
    enum aggregation aggregation;
    struct cpu_set task_cpus;
    ARRAY(struct aggr_id) ids;
    ARRAY(struct aggr_facts) facts;
    uint32_t first_shown; /* 1 if index 0 is the sum of the others, for AGGR_WHOLE; else 0 */
    uint32_t of_cpu[CPU_LIMIT];
    struct arena arena;
};

/* Makes the ids of the online CPUs that are counted. */
bool aggr_map_init(struct aggr_map *map, const struct view_options *options);

/* Makes sure that a CPU which has counts has an id. */
bool aggr_map_admit(struct aggr_map *map, uint32_t cpu);

/* NO_AGGR for CPU_ANY, unless all CPUs are summed. */
static inline uint32_t aggr_map_find(const struct aggr_map *map, uint32_t cpu)
{
    if (map->aggregation == AGGREGATE_ALL)
        return 0;
    return cpu < CPU_LIMIT ? map->of_cpu[cpu] : NO_AGGR;
}

void aggr_map_free(struct aggr_map *map);

/* totals.c */

/* How a total has grown from run to run, by Welford's method. Runs that it missed count as 0. */
struct spread {
    double total, mean, squares;
};

/* What the rows below have counted of a SPLIT_SUBTREES counter, and this row has yet to give up. */
struct debt {
    uint64_t count, enabled;
};

/* One row's counts for one aggregation id. A pointer that is NULL stands for zeroes. */
struct sums {
    struct spread *spreads; /* for each event */
    struct debt *debts;     /* for each counter */
    /* For each counter, its tally at the baseline, but with the flags that have come since. */
    struct tally *baselines[VIEW_BASELINE_LIMIT];
    struct tally tallies[];
};

struct totals {
    struct sums **by_aggr; /* NULL where nothing was added */
    uint32_t aggr_count, counter_count;
};

static inline struct sums *totals_find(const struct totals *totals, uint32_t aggr)
{
    return aggr < totals->aggr_count ? totals->by_aggr[aggr] : NULL;
}

/* Makes the sums if need be. NULL when out of memory. */
struct sums *totals_get(struct totals *totals, uint32_t aggr);
bool totals_add(struct totals *totals, uint32_t aggr, uint32_t counter, const struct tally *part);

/* What was added since the baseline; all of it for NO_BASELINE. */
struct tally totals_since(const struct totals *totals, uint32_t aggr, uint32_t counter,
                          uint32_t baseline);

/* The baseline's tally for each counter, made if need be. NULL when out of memory. */
struct tally *totals_get_baseline(struct totals *totals, uint32_t aggr, uint32_t baseline);

/* Sets the baseline to now. What lay beyond it counts for `heir`, unless that is NULL. */
bool totals_set_baseline(struct totals *totals, uint32_t baseline, struct totals *heir);
void totals_clear(struct totals *totals);

/* What the snapshots since the last reset have said of a counter as a whole. */
struct counter_total {
    enum counter_split split;
    bool counted, unsupported, user_only, sparse;
    bool lacking;       /* in some snapshot since the last reset */
    uint64_t value;     /* SPLIT_EVERYWHERE */
    uint64_t active_ns; /* of the snapshots in which it was not disabled */
};

#define NO_COUNTER UINT32_MAX

/* What all rows have in common. */
struct counter_table {
    const struct plan *plan;
    struct counter_total *totals;
    bool has_leaf_counters;
    struct aggr_map aggrs;
    uint32_t wait_time, waits; /* those counters, or NO_COUNTER */
    bool has_quantiles;
    struct view_period period;
};

/* nodes.c */

/* A point on the three clocks of struct view_period. */
struct instant {
    uint64_t ns, active_ns, covered_ns;
};

/*
 * Holds counts. Most nodes are rows. When rows depend on identities, which may come late, every
 * living cgroup has a node, so that its early counts can follow it to its row.
 */
struct node {
    struct view_row row; /* first, so that a row leads to its node */
    char *name;
    struct cgroup_identity *identity;
    struct node *above;      /* the nearest node above it in the tree */
    struct node *group;      /* the one that it is a member of */
    struct task_rows *tasks; /* or NULL */
    struct totals totals;
    struct node_waits *waits;          /* NULL while it has none */
    struct culprit_name *culprit_name; /* NULL until it is blamed */
    uint32_t living;     /* its cgroups that are not retired, or a group's members that are not */
    uint32_t references; /* from other nodes */
    uint32_t touched;    /* during a roll-up: 1 + its index among the touched nodes; else 0 */
    size_t position;     /* in `all` */
    size_t rank;
    uint64_t top_id; /* of a group: the first member that had counts and no member above it */
    struct instant first, last, baselines[VIEW_BASELINE_LIMIT];
    bool selected;
    bool dropped;
};

/* The rows that are there whatever the tree holds. */
enum fixed_node {
    NODE_HOST,
    NODE_REMAINDER,
    NODE_IDLE,
    NODE_OVERFLOW,
    NODE_OUTSIDE,
    FIXED_NODE_COUNT,
};

struct node_set {
    const struct counter_table *table;
    const struct selection *selection;
    struct selection_rules rules;
    bool incarnations, has_remainder, blames; /* as in struct view_options */
    bool lists_host;
    struct task_options task_options;

    struct node fixed[FIXED_NODE_COUNT];
    ARRAY(struct node *) all; /* the others */
    struct node *root;
    struct hash_map own;     /* a cgroup's id to its node */
    struct hash_map nearest; /* the id of a cgroup without one to the nearest above it */
    struct hash_map by_name, culprit_names;
    bool following; /* it knows the tree, so its changes are enough */
    bool new_tree;  /* the next snapshot is of another run */
    bool sorted;
    ARRAY(const struct view_row *) listed, retired;
    struct buffer key;
};

static inline const struct node *node_of(const struct view_row *row)
{
    return (const struct node *)row;
}

static inline struct instant period_end(const struct view_period *period)
{
    return (struct instant){period->end_ns, period->active_ns, period->covered_ns};
}

static inline bool is_grouping(const struct node_set *nodes)
{
    return nodes->rules.grouping.by != GROUP_BY_NOTHING;
}

/* Whether a cgroup that is made at the path of an earlier one goes on with its row. */
static inline bool shares_rows(const struct node_set *nodes)
{
    return !nodes->incarnations && !is_grouping(nodes);
}

void nodes_init(struct node_set *nodes, const struct counter_table *table,
                const struct view_options *options);
void nodes_reset(struct node_set *nodes);
void nodes_free(struct node_set *nodes);

/* The fixed nodes, then the others; NULL past the last. */
static inline struct node *nodes_at(struct node_set *nodes, size_t index)
{
    if (index < FIXED_NODE_COUNT)
        return &nodes->fixed[index];
    index -= FIXED_NODE_COUNT;
    return index < nodes->all.count ? nodes->all.items[index] : NULL;
}

/* Fills `listed`, in the order of view_rows(). */
bool nodes_list(struct node_set *nodes);
bool node_is_listed(const struct node_set *nodes, const struct node *node);

/* A group is selected from the start. NULL when out of memory. */
struct node *node_new(struct node_set *nodes, enum row_kind kind);
bool node_set_name(struct node_set *nodes, struct node *node, const char *name);
bool node_set_identity(struct node *node, const struct cgroup_identity *identity);
void node_set_group(struct node_set *nodes, struct node *node, struct node *group);

/* Puts a node among the others. What it has counted so far moves with it. */
bool node_attach(struct node_set *nodes, struct node *node, struct node *above, struct node *group,
                 bool selected);

/* One of its cgroups or members has ended. */
void node_end_life(const struct node_set *nodes, struct node *node);

/* Frees a node if nothing needs it any more, and those above it that only it needed. */
void node_collect(struct node_set *nodes, struct node *node);

/* Takes a retired node's row away. */
void node_drop(struct node_set *nodes, struct node *node);

/* The node that holds this one's counts too, or NULL. */
struct node *node_sink(const struct node_set *nodes, const struct node *node);

/* Whether `to` is `from`, or holds its counts. */
bool node_leads_to(const struct node_set *nodes, const struct node *from, const struct node *to);

/* Adds to a tally, and notes that the node ran if that is what `part` shows. */
bool node_add(const struct node_set *nodes, struct node *node, uint32_t aggr, uint32_t counter,
              const struct tally *part);

/* The CPU time that a node holds, as well as the counters tell. */
uint64_t node_work_ns(const struct node_set *nodes, const struct node *node);

/* follow.c: the first comes before a snapshot's counts are added, the second after. */
bool follow_tree(struct node_set *nodes, const struct cgroup_tree *tree);
bool follow_retirements(struct node_set *nodes, const struct cgroup_tree *tree);

/* tasks.c */

/* Comes after a snapshot's counts are added. */
bool tasks_trim(struct node_set *nodes);

/* Replaces `*node`, which a cell counts for, with the node of the cell's task below it, if any. */
bool tasks_place(struct node_set *nodes, const struct snapshot *snapshot, const struct cell *cell,
                 struct node **node);

/* Moves a node's tasks to the row that holds its counts. */
bool tasks_hand_up(struct node_set *nodes, struct node *node);
bool tasks_hand_all_up(struct node_set *nodes);
bool tasks_visit(struct node_set *nodes, bool (*visit)(const void *context, struct node *node),
                 const void *context);

/* Adds a node's tasks to `listed`. */
bool tasks_list(struct node_set *nodes, const struct node *holder);
void tasks_clear(struct node *holder);

/* rollup.c */

struct rollup {
    struct counter_table *table;
    struct node_set *nodes;
    struct estimator estimator;
    uint64_t unestimated_ns; /* since the last snapshot that had a budget's window in it */
    /* Of the snapshot at hand. The arrays keep their memory from one to the next. */
    double budget_factor;
    bool into_whole; /* this pass is for AGGR_WHOLE */
    ARRAY(uint32_t) leaf_counters, other_counters, cell_order, cpu_starts;
    ARRAY(struct node *) touched;
    ARRAY(struct tally) subtotals; /* by touched node and leaf counter, for one CPU */
};

bool rollup_add(struct rollup *rollup, const struct snapshot *snapshot);
void rollup_free(struct rollup *rollup);

/* The first node that takes an owner's SPLIT_LEAVES counts, or NULL. */
struct node *rollup_leaf_node(struct rollup *rollup, uint64_t owner);

/* waits.c */

/* Victims share it, and it outlasts its row. A row that comes back at that path goes on with it. */
struct culprit_name {
    struct hash_map *all;       /* that it is in */
    const struct view_row *row; /* the latest of that name, or NULL */
    uint32_t references;
    char text[];
};

struct neighbour {
    struct culprit_name *name;
    uint64_t ns, recent_ns;
};

struct node_waits {
    struct wait_sums all;
    struct wait_sums *since[NO_BASELINE + 1]; /* NULL for a baseline that was never set */
    struct hash_map neighbours;               /* by the address of their name */
};

void waits_find_counters(struct counter_table *table);

/* Follows rollup_add(). */
bool waits_add(struct rollup *rollup, const struct snapshot *snapshot);

/* As totals_set_baseline() and totals_clear(). */
bool waits_set_baseline(struct node *node, uint32_t baseline, struct node *heir);
void waits_clear(struct node *node);
void waits_forget_neighbour(struct neighbour *neighbour);

/* For a node that is renamed or freed. */
void waits_forget_name(struct node *node);

/* values.c */

struct evaluator {
    const struct counter_table *table;
    const struct node_set *nodes;
    const struct view_shape *shape;
    bool unscaled; /* as in struct view_options */
    /* Room for each counter, so that reading allocates nothing. */
    struct view_value *measures;
    struct counter_value *inputs;
};

/* An event's total over all runs. Here, `query->aggr` is an index of the aggr_map. */
void values_sum_event(const struct evaluator *evaluator, const struct view_query *query,
                      const struct plan_event *event, struct view_value *sum);

/* blame.c: fills in a value that starts as zeroes. */
void blame_measure_quantile(const struct evaluator *evaluator, const struct view_query *query,
                            double share, struct view_value *value);

/* runs.c */
/* Turns an event's total over two or more runs into their mean. */
void runs_average(struct view_value *value, const struct sums *sums, uint32_t event, uint32_t runs);

struct view {
    struct view_shape shape;
    struct view_column *columns;
    struct counter_table table;
    struct node_set nodes;
    struct rollup rollup;
    struct evaluator evaluator;
    struct spread active_spread; /* of the runs */
    bool started;                /* it has had a snapshot */
};
