#include <inttypes.h>
#include <string.h>

#include "serve/internal.h"
#include "serve/wait_samples.h"

enum {
    /* Rows are listed, and dead ones dropped, for each page and window, and after this many deaths.
     */
    DEATHS_PER_LISTING = 4096,
};

/* The most series that one aggregation id of one row can have. */
struct series_cost {
    uint64_t cgroup, host, socket;
    uint64_t waiting; /* of the whole row */
};

static bool is_supported(const struct snapshot *snapshot, const uint32_t *counters, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        if (snapshot->counters[counters[i]].status != COUNTER_UNSUPPORTED)
            return true;
    }
    return false;
}

static struct series_cost cost_of(const struct plan *plan, const struct snapshot *snapshot)
{
    struct series_cost cost = {0};

    for (uint32_t i = 0; i < plan->event_count; i++) {
        const struct plan_event *event = &plan->events[i];

        if (counter_key_is_tool(&plan->counters[event->counters[0]].key, TOOL_WAIT_TIME) &&
            is_supported(snapshot, event->counters, 1))
            cost.waiting = WAIT_SERIES_PER_ROW;
        /* A total and its scaling ratio. */
        if (column_is_exported(plan, i) &&
            is_supported(snapshot, event->counters, event->counter_count))
            *(event->host_only ? &cost.socket : &cost.cgroup) += 2;
    }
    for (uint32_t i = 0; i < plan->metric_count; i++)
        *(plan->metrics[i].host_level ? &cost.host : &cost.cgroup) +=
            column_is_exported(plan, plan->event_count + i);
    return cost;
}

/* CPUs that are offline now may come, so each that the plan has is allowed for. */
static uint64_t most_aggr_ids(const struct view_options *options)
{
    struct cpu_set cpus = {0};

    for (uint32_t i = 0; i < options->plan->counter_count; i++)
        cpu_set_unite(&cpus, &options->plan->counters[i].cpus);
    return options->aggregation == AGGREGATE_CPU ? cpu_set_count(&cpus) : 1;
}

/* `first` is the first snapshot, which tells what is supported. */
static int begin(struct series *series, const struct snapshot *first, struct error *err)
{
    const struct store *store = series->store;
    const struct series_cost cost = cost_of(store->plan, first);
    const uint32_t max_series = series->options->max_series;
    const uint64_t aggrs = most_aggr_ids(&series->options->view);
    const uint64_t sockets = store->sockets ? view_shape(store->sockets)->aggr_count : 0;
    const uint64_t fixed = cost.host * aggrs + cost.socket * sockets;
    const uint64_t each = cost.cgroup * aggrs + cost.waiting;

    if (max_series < fixed + each) {
        error_set(err, ERROR_INPUT, 0, "--max-series %u leaves no room for a single cgroup",
                  max_series);
        error_hint(err, "the least is %" PRIu64 ", and each further cgroup takes %" PRIu64,
                   fixed + each, each);
        return -EINVAL;
    }
    series->row_limit = each ? (max_series - fixed) / each : SIZE_MAX;
    series->window_start_ns = first->start_ns;
    series->samples = samples_new(store->plan, series->options->as_cadvisor);
    return series->samples ? 0 : error_no_memory(err);
}

static bool is_shown(const struct series *series, const struct view_row *row)
{
    return hash_map_get(&series->shown, row->id) != NULL;
}

/* The cgroups that have had one path are listed together, the newest last. */
static bool is_superseded(struct view_rows rows, size_t index)
{
    return index + 1 < rows.count &&
           strcmp(rows.items[index]->name, rows.items[index + 1]->name) == 0;
}

static bool has_expired(const struct series *series, struct view_rows rows, size_t index)
{
    const struct view_row *row = rows.items[index];
    const uint64_t now_ns = view_period(series->store->cgroups)->end_ns;

    return row->retired &&
           (row->died_ns + series->options->linger_ns <= now_ns || is_superseded(rows, index));
}

static size_t depth_of(const struct view_row *row)
{
    size_t depth = 0;

    for (const char *at = row->name; *at && at[1]; at++)
        depth += *at == '/';
    return depth;
}

static int compare_depths(const void *left, const void *right)
{
    const struct view_row *a = *(const struct view_row *const *)left;
    const struct view_row *b = *(const struct view_row *const *)right;
    const size_t a_depth = depth_of(a), b_depth = depth_of(b);

    if (a_depth != b_depth)
        return a_depth < b_depth ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

/*
 * A row without room starts again from 0. Its ancestors hold its counts anyway, except under
 * --self: there they go to the nearest one that has series, in its totals and its gauges alike.
 */
static int fold(struct series *series, const struct view_row *row, struct error *err)
{
    struct view *view = series->store->cgroups;
    const struct view_row *heir = view_shape(view)->self ? view_holder(row) : NULL;

    while (heir && !is_shown(series, heir))
        heir = view_holder(heir);
    series->report.folded += !row->retired;
    if (!series->told_of_folding)
        log_printf(series->options->log, LOG_LEVEL_WARNING,
                   "--max-series %u is reached: further cgroups stay in their ancestors' counts, "
                   "and cgtally_folded_cgroups says how many",
                   series->options->max_series);
    series->told_of_folding = true;

    const int result = view_hand_over(view, row, heir, BASELINE_SERIES, err);

    return result < 0 ? result : view_hand_over(view, row, heir, BASELINE_WINDOW, err);
}

/* Gives the room that there is to the rows without series, shallow ones first. */
static int admit_rows(struct series *series, struct view_rows rows, struct error *err)
{
    int result = 0;

    series->rows.count = series->report.folded = 0;
    for (size_t i = 0; i < rows.count; i++) {
        if (rows.items[i]->kind == ROW_CGROUP && !is_shown(series, rows.items[i]))
            series->rows.items[series->rows.count++] = rows.items[i];
        else if (has_expired(series, rows, i))
            hash_map_remove(&series->shown, rows.items[i]->id);
    }
    if (series->shown.count + series->rows.count > series->row_limit)
        qsort(series->rows.items, series->rows.count, sizeof(*series->rows.items), compare_depths);
    for (size_t i = 0; result == 0 && i < series->rows.count; i++) {
        const struct view_row *row = series->rows.items[i];

        if (series->shown.count >= series->row_limit)
            result = fold(series, row, err);
        else if (!has_expired(series, rows, row->index) &&
                 !hash_map_put(&series->shown, row->id, series))
            result = error_no_memory(err);
    }
    return result;
}

/* Lists the rows that have series, and drops the dead ones that have none. */
static int list_rows(struct series *series, struct view_rows *out, struct error *err)
{
    struct view *view = series->store->cgroups;
    struct view_rows rows;
    int result = view_rows(view, &rows, err);
    bool dropped = false;

    if (result == 0)
        result = array_reserve(&series->rows, rows.count + 1) ? admit_rows(series, rows, err)
                                                              : error_no_memory(err);
    for (size_t i = 0; result == 0 && i < rows.count; i++) {
        if (rows.items[i]->retired && !is_shown(series, rows.items[i])) {
            view_drop(view, rows.items[i]);
            dropped = true;
        }
    }
    /* Each row's `parent` must be one that is still there. */
    if (dropped)
        result = view_rows(view, &rows, err);
    series->rows.count = series->unlisted_deaths = 0;
    for (size_t i = 0; result == 0 && i < rows.count; i++) {
        if (is_shown(series, rows.items[i]) && !is_superseded(rows, i))
            series->rows.items[series->rows.count++] = rows.items[i];
    }
    *out = (struct view_rows){series->rows.items, series->rows.count};
    return result;
}

int series_add(struct series *series, const struct snapshot *snapshot, struct error *err)
{
    const bool first = !series->samples;
    const int result = first ? begin(series, snapshot, err) : 0;

    series->unlisted_deaths += view_retired(series->store->cgroups).count;
    if (result < 0 || (!first && series->unlisted_deaths < DEATHS_PER_LISTING))
        return result;
    return list_rows(series, &(struct view_rows){0}, err);
}

static int evaluate_gauges(struct series *series, struct view_rows rows, struct error *err)
{
    const struct view *view = series->store->cgroups;

    series->report.gauge_window_ns = view_period(view)->end_ns - series->window_start_ns;
    return gauges_evaluate(&series->gauges, view, rows, err);
}

int series_end_window(struct series *series, struct error *err)
{
    struct view *view = series->store->cgroups;
    struct view_rows rows;
    int result = list_rows(series, &rows, err);

    if (result == 0)
        result = evaluate_gauges(series, rows, err);
    series->window_start_ns = view_period(view)->end_ns;
    series->has_whole_window = true;
    if (result == 0 && !view_age_blame(view))
        return error_no_memory(err);
    return result < 0 ? result : view_set_baseline(view, BASELINE_WINDOW, err);
}

int series_write(struct series *series, enum exposition format, struct buffer *page,
                 struct error *err)
{
    const struct store *store = series->store;
    struct series_report *report = &series->report;
    struct view_rows rows;
    int result = list_rows(series, &rows, err);

    if (result == 0 && !series->has_whole_window)
        result = evaluate_gauges(series, rows, err);
    if (result < 0)
        return result;
    report->living = report->dead = 0;
    for (size_t i = 0; i < rows.count; i++) {
        *(rows.items[i]->died_ns ? &report->dead : &report->living) += 1;
        samples_add_cgroup(series->samples, store->cgroups, rows.items[i], &series->gauges);
    }
    samples_add_host_metrics(series->samples, view_shape(store->cgroups), &series->gauges);
    if (store->sockets)
        samples_add_uncore(series->samples, store->sockets);
    report->series = samples_finish(series->samples, format, page);
    return 0;
}

void series_free(struct series *series)
{
    samples_free(series->samples);
    gauges_free(&series->gauges);
    hash_map_free(&series->shown);
    array_free(&series->rows);
}
