/*
 * The parts of the exporter. Snapshots go into one store of totals. Series, gauges and the ledger's
 * lines are differences between those totals and a baseline each, so they cannot disagree.
 */
#pragma once

#include "base/buffer.h"
#include "output/prometheus.h"
#include "serve/exporter.h"

/* store.c */

enum baseline {
    BASELINE_SERIES, /* moves only for a cgroup that --max-series folds, and for its heir */
    BASELINE_WINDOW, /* the start of the gauges' window */
    BASELINE_LEDGER, /* the start of this run */
};

/* A zeroed store may be closed. */
struct store {
    const struct plan *plan;
    struct view *cgroups; /* a row for each incarnation of each selected cgroup */
    struct view *sockets; /* the uncore events, which are no cgroup's; NULL if there are none */
    struct selection *root_only;
};

int store_open(struct store *store, const struct view_options *options, struct error *err);
int store_add(struct store *store, const struct snapshot *snapshot, struct error *err);
void store_close(struct store *store);

/* A time's date by the clock as it is now: setting that moves a start and its end alike. */
uint64_t store_wall_ns(const struct store *store, uint64_t ns);

/*
 * Whether the page and the ledger show a column. An event that is named twice is shown once. Those
 * that only serve a metric and say nothing of a cgroup, such as duration_time, are left out.
 */
bool column_is_exported(const struct plan *plan, uint32_t column);

/* gauges.c: metrics over fixed windows. Scrapes only read them, so none disturbs another. */

/* The id under which the host-level metrics are kept. */
#define GAUGES_OF_HOST OWNER_HOST

/* Zeroed, it has no numbers. */
struct gauges {
    uint32_t metric_count, aggr_count;
    struct hash_map numbers; /* by cgroup id: `metric_count` for each aggregation id */
    struct arena arena;
};

/* Replaces the numbers with the metrics of `rows` and of the host since BASELINE_WINDOW. */
int gauges_evaluate(struct gauges *gauges, const struct view *view, struct view_rows rows,
                    struct error *err);

/* One number for each of the plan's metrics, NaN where there is none; or NULL if it has none. */
const double *gauges_find(const struct gauges *gauges, uint64_t id, uint32_t aggr);
void gauges_free(struct gauges *gauges);

/* samples.c: rows as cAdvisor's series. */

struct samples;

/* The plan must outlive it. NULL when out of memory. */
/* `as_cadvisor` gives uncore series its labels: id="/", and the event's name without the PMU. */
struct samples *samples_new(const struct plan *plan, bool as_cadvisor);

/* Its events come from `view`, and its metrics from `gauges`. */
void samples_add_cgroup(struct samples *samples, const struct view *view,
                        const struct view_row *row, const struct gauges *gauges);

/* The host's row of a view by socket. */
void samples_add_uncore(struct samples *samples, const struct view *view);

/* The metrics that read uncore counts, as those of "/". `shape` is that of the cgroups' view. */
void samples_add_host_metrics(struct samples *samples, const struct view_shape *shape,
                              const struct gauges *gauges);

/* Moves all that was added to `page`, family by family. Returns the number of series. */
uint64_t samples_finish(struct samples *samples, enum exposition format, struct buffer *page);
void samples_free(struct samples *samples);

/* Empties a buffer. It keeps its memory, unless it has failed or has come to need far less. */
static inline void buffer_recycle(struct buffer *buffer)
{
    if (buffer->failed || buffer->length < buffer->capacity / 4)
        buffer_free(buffer);
    else
        buffer_truncate(buffer, 0);
}

/* series.c: which of the store's rows have series, and for how long. */

struct series_report {
    uint64_t gauge_window_ns;
    uint64_t series, living, dead, folded; /* on the last page */
};

/* Start as {.store, .options}. */
struct series {
    struct store *store;
    const struct exporter_options *options;
    size_t row_limit;
    struct hash_map shown; /* the ids of the rows that have series */
    ARRAY(const struct view_row *) rows;
    size_t unlisted_deaths;
    struct gauges gauges;
    struct samples *samples;
    uint64_t window_start_ns;
    bool has_whole_window, told_of_folding;
    struct series_report report;
};

/* Follows each store_add(), once the ledger has had the retired rows: it drops them in time. */
int series_add(struct series *series, const struct snapshot *snapshot, struct error *err);

/* The snapshots so far complete a window of the gauges. */
int series_end_window(struct series *series, struct error *err);

/* Adds the container_perf_ families to `page`. Until a window has ended, it stands for one. */
int series_write(struct series *series, enum exposition format, struct buffer *page,
                 struct error *err);
void series_free(struct series *series);

/* health.c: the exporter's series about itself. */

struct health {
    const char *source, *hook;
    const struct view_period *period; /* since the start */
    struct series_report series;
    uint32_t max_series;
    double budget_percent;   /* 0 for none */
    uint64_t pages, page_ns; /* made so far; the time that the one at hand has taken */
    uint64_t evictions, history_failures;
    const struct accounts *accounts;
};

void health_write(const struct health *health, enum exposition format, struct buffer *page);
