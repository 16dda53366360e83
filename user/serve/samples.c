#include <math.h>
#include <string.h>

#include "cgroup/identity.h"
#include "serve/internal.h"
#include "serve/wait_samples.h"

enum family {
    FAMILY_TOTAL,
    FAMILY_RATIO,
    FAMILY_UNCORE_TOTAL,
    FAMILY_UNCORE_RATIO,
    FAMILY_GAUGE,
    FAMILY_METRIC,
    FAMILY_NESTED,
    FAMILY_SHARED,
    FAMILY_OUT_OF_RANGE,
    FAMILY_COUNT,
};

static const struct prometheus_family families[FAMILY_COUNT] = {
    [FAMILY_TOTAL] = {"container_perf_events_total",
                      "Events counted in a cgroup, corrected for multiplexing; times are in ns."},
    [FAMILY_RATIO] = {"container_perf_events_scaling_ratio",
                      "The share of the time in which the event was really counted."},
    [FAMILY_UNCORE_TOTAL] = {"container_perf_uncore_events_total",
                             "Events counted by one uncore PMU, corrected for multiplexing."},
    [FAMILY_UNCORE_RATIO] = {"container_perf_uncore_events_scaling_ratio",
                             "The share of the time in which the uncore event was really counted."},
    [FAMILY_GAUGE] = {"container_perf_level",
                      "The latest value of an event that is a level or a constant, not a total."},
    [FAMILY_METRIC] = {"container_perf_metric", "A metric over the last whole window."},
    [FAMILY_SHARED] = {"cgtally_shared_slice",
                       "1 if the totals gained or lost a time slice when the kernel hid a switch."},
    [FAMILY_OUT_OF_RANGE] = {"cgtally_metric_out_of_range",
                             "1 if this metric is a percentage, and is below 0 or above 100."},
    [FAMILY_NESTED] =
        {"cgtally_nested_cgroup",
         "1 if the root is not served, and this cgroup is counted in another that is."},
};

struct samples {
    const struct plan *plan;
    /* For each event, then each metric: its labels and the closing brace; empty if not shown. */
    struct buffer *column_labels;
    struct view_value *values;
    struct buffer row_labels; /* of the row and aggregation id at hand */
    struct buffer lines[FAMILY_COUNT];
    struct wait_samples waits;
    uint64_t count;
    bool as_cadvisor;
    bool failed;
};

/* "uncore_imc_0/cas_count_read/" is the event "cas_count_read" of that PMU. */
static void label_uncore_event(struct buffer *labels, const char *name, const char *pmu,
                               bool as_cadvisor)
{
    /* An event with a name of its own is shown as "NAME [PMU]". */
    const char *suffix = as_cadvisor ? strrchr(name, '[') : NULL;
    const size_t length = strlen(name), pmu_length = strlen(pmu);
    struct buffer bare = {0};

    if (length > pmu_length + 2 && strncmp(name, pmu, pmu_length) == 0 && name[pmu_length] == '/' &&
        name[length - 1] == '/')
        buffer_add(&bare, name + pmu_length + 1, length - pmu_length - 2);
    else if (suffix && suffix > name && strncmp(suffix + 1, pmu, pmu_length) == 0)
        buffer_add(&bare, name, (size_t)(suffix - name) - 1);
    else
        buffer_add_text(&bare, name);
    prometheus_add_label(labels, "event", buffer_text(&bare));
    prometheus_add_label(labels, "pmu", pmu);
    labels->failed |= bare.failed;
    buffer_free(&bare);
}

static void label_column(struct buffer *labels, const struct plan *plan, uint32_t column,
                         bool as_cadvisor)
{
    if (!column_is_exported(plan, column))
        return;
    if (column >= plan->event_count) {
        prometheus_add_label(labels, "metric", plan->metrics[column - plan->event_count].name);
    } else if (plan->events[column].host_only) {
        label_uncore_event(labels, plan->events[column].name,
                           plan->counters[plan->events[column].counters[0]].key.pmu, as_cadvisor);
    } else {
        prometheus_add_label(labels, "event", plan->events[column].name);
    }
    buffer_add_char(labels, '}');
}

struct samples *samples_new(const struct plan *plan, bool as_cadvisor)
{
    const uint32_t columns = plan->event_count + plan->metric_count;
    struct samples *samples = calloc(1, sizeof(*samples));

    if (!samples)
        return NULL;
    samples->plan = plan;
    samples->as_cadvisor = as_cadvisor;
    samples->column_labels = calloc(columns, sizeof(*samples->column_labels));
    samples->values = calloc(columns, sizeof(*samples->values));
    samples->failed = !samples->column_labels || !samples->values;
    for (uint32_t i = 0; i < columns && !samples->failed; i++) {
        label_column(&samples->column_labels[i], plan, i, as_cadvisor);
        samples->failed = samples->column_labels[i].failed;
    }
    if (!samples->failed)
        return samples;
    samples_free(samples);
    return NULL;
}

/* Writes a sample up to its value, and returns where that goes. */
static struct buffer *begin_sample(struct samples *samples, enum family family, uint32_t column)
{
    const struct buffer *row = &samples->row_labels, *own = &samples->column_labels[column];
    const size_t name_length = strlen(families[family].name);
    struct buffer *out = &samples->lines[family];
    char *at = buffer_extend(out, name_length + row->length + own->length + 2);

    samples->count++;
    if (at) {
        at = mempcpy(at, families[family].name, name_length);
        *at++ = '{';
        at = mempcpy(at, buffer_text(row), row->length);
        *at++ = ',';
        memcpy(at, own->bytes, own->length);
    }
    return out;
}

static double scaling_ratio(const struct view_value *value)
{
    if (!value_has_number(value))
        return 0;
    return value->running < value->enabled ? (double)value->running / (double)value->enabled : 1;
}

static void add_shared_mark(struct samples *samples)
{
    struct buffer *out = &samples->lines[FAMILY_SHARED];

    buffer_printf(out, "%s{%s} 1\n", families[FAMILY_SHARED].name,
                  buffer_text(&samples->row_labels));
}

static void add_events(struct samples *samples, const struct view *view, const struct view_row *row,
                       uint32_t aggr)
{
    const struct view_column *columns = view_shape(view)->columns;
    const bool uncore = row->kind == ROW_HOST;
    bool shared = false;

    view_query(view, (struct view_query){row, aggr, .since = BASELINE_SERIES},
               samples->plan->event_count, samples->values);
    for (uint32_t i = 0; i < samples->plan->event_count; i++) {
        const struct view_value *value = &samples->values[i];
        const bool counted = value_has_number(value);
        /* It has no count, and a ratio of 0 says why. */
        const bool missed =
            value->reason == REASON_NEVER_SCHEDULED || value->reason == REASON_OUTSIDE_WINDOWS;

        if (samples->column_labels[i].length == 0)
            continue;
        shared |= value->shared;
        if (counted && !columns[i].additive)
            prometheus_end_count(begin_sample(samples, FAMILY_GAUGE, i), value->count);
        if (counted && columns[i].additive)
            prometheus_end_count(
                begin_sample(samples, uncore ? FAMILY_UNCORE_TOTAL : FAMILY_TOTAL, i),
                value->count);
        if ((counted || missed) && columns[i].additive)
            prometheus_end_number(
                begin_sample(samples, uncore ? FAMILY_UNCORE_RATIO : FAMILY_RATIO, i),
                scaling_ratio(value));
    }
    if (shared)
        add_shared_mark(samples);
}

static void add_metrics(struct samples *samples, const double *numbers)
{
    for (uint32_t i = 0; numbers && i < samples->plan->metric_count; i++) {
        const uint32_t column = samples->plan->event_count + i;

        if (samples->column_labels[column].length == 0 || !isfinite(numbers[i]))
            continue;
        prometheus_end_number(begin_sample(samples, FAMILY_METRIC, column), numbers[i]);
        if (metric_is_out_of_range(samples->plan->metrics[i].metric->definition, numbers[i]))
            prometheus_end_count(begin_sample(samples, FAMILY_OUT_OF_RANGE, column), 1);
    }
}

/* A pod's counts are those of its containers, so it is known only by its path. */
static const char *own_label(const struct view_row *row, enum identity_field field)
{
    const struct cgroup_identity *identity = row->identity;

    if (!identity || identity->kind == IDENTITY_POD ||
        (identity->kind == IDENTITY_UNIT && field != FIELD_UNIT))
        return NULL;
    return identity->fields[field];
}

/*
 * The sum of a label's value must count its work once. So a row does not repeat a value of a row
 * that holds it; and when rows leave each other out, it takes the value of the nearest one above.
 */
static const char *label_of(const struct view_row *row, enum identity_field field, bool self)
{
    const char *own = own_label(row, field);

    for (row = row->parent; row && (self ? !own : own != NULL); row = row->parent) {
        const char *above = own_label(row, field);

        if (self)
            own = above;
        else if (above && strcmp(above, own) == 0)
            own = NULL;
    }
    return own;
}

/* Two keys may differ only where a name cannot, and a name twice would spoil the whole scrape. */
static void add_container_label(struct buffer *labels, const struct identity_label *label)
{
    struct buffer name = {0};

    buffer_add_text(&name, "," CONTAINER_LABEL_PREFIX);
    prometheus_add_key(&name, label->key);

    const size_t length = name.length;

    buffer_add_text(&name, "=\"");
    for (uint32_t i = 2; !name.failed && strstr(buffer_text(labels), name.bytes); i++) {
        buffer_truncate(&name, length);
        buffer_printf(&name, "_%u=\"", i);
    }
    if (!name.failed) {
        buffer_truncate(&name, name.length - strlen("=\""));
        prometheus_add_label(labels, name.bytes + 1, label->value);
    }
    buffer_free_scratch(&name, labels);
}

/* Whether a row above has this label with this value. */
static bool is_labelled_above(const struct view_row *row, const struct identity_label *label)
{
    struct identity_label above;

    for (row = row->parent; row; row = row->parent) {
        if (identity_find_label(row->identity, label->key, &above) &&
            strcmp(above.value, label->value) == 0)
            return true;
    }
    return false;
}

/* Whether a row from this one up to `top`, which is left out, has this key. */
static bool is_labelled_below(const struct view_row *row, const struct view_row *top,
                              const char *key)
{
    struct identity_label label;

    while (row != top && !identity_find_label(row->identity, key, &label))
        row = row->parent;
    return row != top;
}

/* By the rule of label_of(). */
static void add_container_labels(struct buffer *labels, const struct view_row *row, bool self)
{
    struct identity_label label;

    for (const struct view_row *at = row; at; at = self ? at->parent : NULL) {
        for (const char *cursor = at->identity ? at->identity->fields[FIELD_LABELS] : NULL;
             identity_next_label(&cursor, &label);) {
            if (self ? !is_labelled_below(row, at, label.key) : !is_labelled_above(row, &label))
                add_container_label(labels, &label);
        }
    }
}

/* A sum over a host takes its root; without that, it has to know which cgroups to leave out. */
static bool is_nested(const struct view_row *row)
{
    const struct view_row *top = row;

    while (top->parent)
        top = top->parent;
    return top != row && strcmp(top->name, "/") != 0;
}

/* Replaces the labels after the first `kept` bytes. */
static void label_aggr(struct samples *samples, size_t kept, const struct view_shape *shape,
                       uint32_t aggr)
{
    buffer_truncate(&samples->row_labels, kept);
    if (shape->aggregation != AGGREGATE_ALL)
        buffer_printf(&samples->row_labels, "%s%s=\"%u\"", kept ? "," : "",
                      shape->aggregation == AGGREGATE_CPU ? "cpu" : "socket",
                      shape->aggr_ids[aggr].id);
}

static void label_path(struct samples *samples, const char *path)
{
    buffer_truncate(&samples->row_labels, 0);
    prometheus_add_label(&samples->row_labels, "id", path);
}

void samples_add_cgroup(struct samples *samples, const struct view *view,
                        const struct view_row *row, const struct gauges *gauges)
{
    const struct view_shape *shape = view_shape(view);

    label_path(samples, row->name);
    if (!shape->self && is_nested(row))
        buffer_printf(&samples->lines[FAMILY_NESTED], "%s{%s} 1\n", families[FAMILY_NESTED].name,
                      buffer_text(&samples->row_labels));
    for (enum identity_field field = FIELD_NAME; field < FIELD_LABELS; field++) {
        const char *value = label_of(row, field, shape->self);

        if (value)
            prometheus_add_label(&samples->row_labels, identity_field_name(field), value);
    }
    add_container_labels(&samples->row_labels, row, shape->self);
    wait_samples_add(&samples->waits, row, &samples->row_labels);

    const size_t shared = samples->row_labels.length;

    for (uint32_t aggr = 0; aggr < shape->aggr_count; aggr++) {
        label_aggr(samples, shared, shape, aggr);
        add_events(samples, view, row, aggr);
        add_metrics(samples, gauges_find(gauges, row->id, aggr));
    }
}

void samples_add_uncore(struct samples *samples, const struct view *view)
{
    label_path(samples, "/");

    const size_t shared = samples->as_cadvisor ? samples->row_labels.length : 0;

    for (uint32_t aggr = 0; aggr < view_shape(view)->aggr_count; aggr++) {
        label_aggr(samples, shared, view_shape(view), aggr);
        add_events(samples, view, view_fixed_row(view, ROW_HOST), aggr);
    }
}

void samples_add_host_metrics(struct samples *samples, const struct view_shape *shape,
                              const struct gauges *gauges)
{
    label_path(samples, "/");

    const size_t shared = samples->row_labels.length;

    for (uint32_t aggr = 0; aggr < shape->aggr_count; aggr++) {
        label_aggr(samples, shared, shape, aggr);
        add_metrics(samples, gauges_find(gauges, GAUGES_OF_HOST, aggr));
    }
}

uint64_t samples_finish(struct samples *samples, enum exposition format, struct buffer *page)
{
    const uint64_t count = samples->count;

    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        struct buffer *lines = &samples->lines[i];

        if (lines->length > 0) {
            prometheus_add_family(page, format, &families[i]);
            buffer_add(page, lines->bytes, lines->length);
        }
        page->failed |= lines->failed;
        buffer_recycle(lines);
    }
    page->failed |= samples->row_labels.failed;
    buffer_recycle(&samples->row_labels);
    samples->count = 0;
    return count + wait_samples_finish(&samples->waits, format, page);
}

void samples_free(struct samples *samples)
{
    if (!samples)
        return;
    for (uint32_t i = 0;
         samples->column_labels && i < samples->plan->event_count + samples->plan->metric_count;
         i++)
        buffer_free(&samples->column_labels[i]);
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        buffer_free(&samples->lines[i]);
    buffer_free(&samples->row_labels);
    wait_samples_free(&samples->waits);
    free(samples->column_labels);
    free(samples->values);
    free(samples);
}
