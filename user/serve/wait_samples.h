/* The series about waiting for a CPU: by cause, by culprit, and the histogram. */
#pragma once

#include "output/prometheus.h"
#include "view/blame.h"

enum {
    WAIT_CAUSES_SHOWN = 5,
    WAIT_CULPRITS_SHOWN = 3,
    WAIT_BOUNDS_SHOWN = 8,
    /* The culprits also have (other), and a histogram has +Inf, a sum and a count. */
    WAIT_SERIES_PER_ROW = WAIT_CAUSES_SHOWN + WAIT_CULPRITS_SHOWN + 1 + WAIT_BOUNDS_SHOWN + 3,
};

/* A zeroed one is empty. */
struct wait_samples {
    struct buffer causes, culprits, histogram;
    struct buffer labels;
    struct blame blame;
    uint64_t count;
};

/* A row that has never waited gets none. `labels` are the row's own. */
void wait_samples_add(struct wait_samples *samples, const struct view_row *row,
                      const struct buffer *labels);

/* Moves all that was added to `page`, family by family. Returns the number of series. */
uint64_t wait_samples_finish(struct wait_samples *samples, enum exposition format,
                             struct buffer *page);
void wait_samples_free(struct wait_samples *samples);
