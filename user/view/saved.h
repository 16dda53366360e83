/* A view's totals as plain data, so that they can be put into the view of another process. */
#pragma once

#include "view/tally.h"
#include "view/view.h"

struct saved_tally {
    uint32_t aggr_id; /* as in struct aggr_id, or AGGR_WHOLE */
    uint32_t counter;
    struct tally since[VIEW_BASELINE_LIMIT];
};

struct saved_row {
    /* Its id is a cgroup's or an OWNER_. Only a retired row needs its name, identity and times. */
    struct view_row row;
    uint64_t holder_id; /* of the nearest selected cgroup above that is not retired, or 0 */
    ARRAY(struct saved_tally) tallies;
};

/* Returns false when out of memory. */
typedef bool saved_row_visitor(void *context, const struct saved_row *saved);

/* Visits each row, and each cgroup that keeps counts for a row that it may yet get. */
bool view_save_rows(const struct view *view, saved_row_visitor *visit, void *context);

/*
 * For a view of incarnations that has been given the saved tree and no counts. A row that is
 * neither retired nor in the tree is passed over, as are the tallies of CPUs that are not there.
 * Returns false when out of memory.
 */
bool view_restore_row(struct view *view, const struct saved_row *saved);

/* The time that a row has spent on a CPU since a baseline, as its perf events tell. */
uint64_t view_work_since_ns(const struct view *view, const struct view_row *row, uint32_t baseline);
