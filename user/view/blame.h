/*
 * How long a row's tasks waited for a CPU, and for whom. Both the victims and the culprits are the
 * view's rows, so its selection, grouping and roll-up hold for both. None of it is kept by CPU.
 */
#pragma once

#include "model/waits.h"
#include "view/view.h"

enum cause {
    CAUSE_NEIGHBOUR, /* another row */
    CAUSE_OTHER,     /* a cgroup that no row holds */
    CAUSE_SELF,      /* the row's own tasks, or those of a cgroup that it holds */
    CAUSE_THROTTLED,
    CAUSE_IDLE,
    CAUSE_UNKNOWN,
    CAUSE_COUNT,
};

/* "(self)" and so on; NULL for a neighbour. */
const char *cause_name(enum cause cause);

/* A row's waits since a baseline. */
struct wait_sums {
    uint64_t ns, waits;               /* its wait_time and waits, where those are counted */
    uint64_t by_cause[CAUSE_UNKNOWN]; /* the rest of `ns` is unknown */
    uint64_t longest_ns;
    uint64_t histogram[WAIT_BUCKETS];
};

/* `since` is a baseline or NO_BASELINE. Never NULL. */
const struct wait_sums *view_waits(const struct view_row *row, uint32_t since);

uint64_t wait_sums_unknown(const struct wait_sums *sums);

/* The number of waits in the histogram's buckets before `end`. */
uint64_t wait_sums_count(const struct wait_sums *sums, uint32_t end);

/* The length that this share of the waits stayed within, to a bucket's width. 0 for no waits. */
uint64_t wait_sums_quantile(const struct wait_sums *sums, double share);

struct culprit {
    enum cause cause;
    const char *name;           /* raw: a neighbour's row's name, or cause_name() */
    const struct view_row *row; /* of a neighbour, while the view has it; else NULL */
    uint64_t ns;
    uint64_t recent_ns; /* of a neighbour: as `ns`, but halved by each view_age_blame() */
};

/* A zeroed one is empty; array_free(&blame.culprits) ends it. Valid until the view changes. */
struct blame {
    struct view_value wait;         /* the row's wait_time */
    ARRAY(struct culprit) culprits; /* the greatest first; they add up to `wait.count` */
};

/* Whether the plan has wait_time. */
bool view_has_waits(const struct view *view);

/* Needs view_has_waits(), and a view that sums all CPUs or has AGGR_WHOLE. */
struct view_value view_wait_time(const struct view *view, const struct view_row *row);

/* Needs the same, and view_options.blames. False when out of memory. */
bool view_blame(const struct view *view, const struct view_row *row, struct blame *blame);

/* Only the neighbours, as they were counted, the recently greatest first. `wait` is not set. */
bool view_recent_culprits(const struct view_row *row, struct blame *blame);

/* For a view that is never reset: forgets the culprits whose rows are gone. */
bool view_age_blame(struct view *view);

/* To save and restore a view. Its cgroups' rows, listed or not, by index; NULL past the last. */
struct view_row *view_any_row(const struct view *view, size_t index);

/* These are for a row that has had no waits yet. False when out of memory. */
bool view_restore_waits(struct view *view, const struct view_row *row,
                        const struct wait_sums *sums);
bool view_restore_culprit(struct view *view, const struct view_row *row,
                          const struct culprit *culprit);
