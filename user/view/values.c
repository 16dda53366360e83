/* Turns a node's tallies into the values of events and metrics. */
#include <sys/param.h>

#include "base/clock.h"
#include "view/internal.h"

static struct view_value no_value(enum value_reason reason)
{
    return (struct view_value){
        .status = value_reason_is_unsupported(reason) ? VALUE_NOT_SUPPORTED : VALUE_NOT_COUNTED,
        .reason = reason,
        .incomplete = reason == REASON_READ_FAILED,
    };
}

/* The later of the node's start and its baseline. */
static struct instant start_of(const struct view_query *query)
{
    const struct node *node = node_of(query->row);

    if (query->since != NO_BASELINE && node->baselines[query->since].ns > node->first.ns)
        return node->baselines[query->since];
    return node->first;
}

/* The time that a query covers: its `active_ns` and `covered_ns`. */
static struct instant length_of(const struct view_period *period, const struct view_query *query)
{
    const struct instant first = start_of(query);
    const struct instant last =
        query->row->retired ? node_of(query->row)->last : period_end(period);

    return (struct instant){.active_ns = subtract_saturating(last.active_ns, first.active_ns),
                            .covered_ns = subtract_saturating(last.covered_ns, first.covered_ns)};
}

double view_coverage_since(const struct view *view, const struct view_row *row, uint32_t baseline)
{
    const struct instant length =
        length_of(&view->table.period, &(struct view_query){row, .since = baseline});

    return length.covered_ns < length.active_ns
               ? (double)length.covered_ns / (double)length.active_ns
               : 1;
}

/* These fill in a value that starts as zeroes: returning one costs more than all else they do. */
static void measure_everywhere(const struct evaluator *evaluator, const struct view_query *query,
                               uint32_t counter, struct view_value *value)
{
    const struct counter_table *table = evaluator->table;
    const struct view_row *row = query->row;
    const struct instant base = query->since == NO_BASELINE ? (struct instant){0} : start_of(query);
    uint64_t count = table->totals[counter].value;
    uint64_t time_ns = table->period.active_ns - base.active_ns;

    if (counter_is_wall_clock(&table->plan->counters[counter])) {
        const uint64_t from = MAX(row->born_ns, MAX(table->period.start_ns, base.ns));
        const uint64_t until = row->died_ns ? row->died_ns : table->period.end_ns;

        count = subtract_saturating(count, base.active_ns);
        if (evaluator->nodes->incarnations && (row->born_ns || row->died_ns))
            count = MIN(count, subtract_saturating(until, from));
        time_ns = count;
    }
    value->count = value->raw = count;
    value->enabled = value->running = time_ns;
}

static void measure_tally(const struct tally *tally, struct view_value *value)
{
    if (tally->running == 0 && tally->raw == 0 && !(tally->flags & TALLY_OWN_RATE) &&
        (tally->enabled || tally->flags & TALLY_SILENT))
        *value = no_value(REASON_NEVER_SCHEDULED);
    else if (tally->running < tally->enabled)
        value->status = VALUE_SCALED;
    value->count = tally_estimate(tally);
    value->raw = tally->raw;
    value->enabled = tally->enabled;
    value->running = tally->running;
    value->incomplete = tally->flags & TALLY_FAILED;
    value->shared = tally->flags & TALLY_SHARED;
}

static void measure_leaves(const struct evaluator *evaluator, const struct view_query *query,
                           uint32_t counter, struct view_value *value)
{
    const struct instant length = length_of(&evaluator->table->period, query);
    const bool has_gaps = length.covered_ns < length.active_ns;
    struct tally tally =
        totals_since(&node_of(query->row)->totals, query->aggr, counter, query->since);

    if (query->row->kind == ROW_TASK)
        tally.flags |= TALLY_FAILED & totals_since(&node_of(query->row)->above->totals, query->aggr,
                                                   counter, query->since)
                                          .flags;
    if (query->without) {
        const struct tally part =
            totals_since(&node_of(query->without)->totals, query->aggr, counter, query->since);

        tally_subtract(&tally, &part);
    }
    if ((tally.flags & (TALLY_FAILED | TALLY_READ)) == TALLY_FAILED) {
        *value = no_value(REASON_READ_FAILED);
    } else if (has_gaps && tally.raw == 0 && tally.enabled == 0) {
        *value = no_value(REASON_OUTSIDE_WINDOWS);
        value->enabled = length.active_ns;
    } else {
        value->status = has_gaps ? VALUE_SCALED : VALUE_OK;
        measure_tally(&tally, value);
    }
}

/* Only a cgroup that ran and never had a reading was not measured. */
static void fill_sparse(const struct evaluator *evaluator, const struct view_query *query,
                        uint32_t counter, struct tally *tally)
{
    const struct totals *totals = &node_of(query->row)->totals;

    if (!tally->flags &&
        (!query->row->active || totals_since(totals, query->aggr, counter, NO_BASELINE).flags))
        tally->flags = TALLY_READ;
    tally->enabled = tally->running = length_of(&evaluator->table->period, query).active_ns;
}

/* For a counter that is read for each cgroup, or only for the host. */
static void measure_subtree(const struct evaluator *evaluator, const struct view_query *query,
                            uint32_t counter, struct view_value *value)
{
    const struct counter_table *table = evaluator->table;
    const struct counter *declared = &table->plan->counters[counter];
    const struct view_row *row = query->row;
    const bool is_root = row->kind == ROW_CGROUP && !row->name[1];
    const bool is_machine =
        row->kind == ROW_HOST || (is_root && !table->period.partial && !evaluator->shape->self);
    const bool of_host = is_machine && table->totals[counter].split == SPLIT_NONE;
    const struct node *node = of_host ? &evaluator->nodes->fixed[NODE_HOST] : node_of(row);
    struct tally tally =
        totals_since(&node->totals, query->aggr, counter,
                     declared->traits.kind == KIND_TOTAL ? query->since : NO_BASELINE);

    if (table->totals[counter].sparse && !is_machine &&
        (row->kind == ROW_CGROUP || row->kind == ROW_GROUP))
        fill_sparse(evaluator, query, counter, &tally);
    if (row->kind >= ROW_REMAINDER)
        value->status = VALUE_ABSENT;
    else if (row->kind == ROW_TASK)
        *value = no_value(REASON_NOT_BY_TASK);
    else if (table->aggrs.facts.items[query->aggr].aggregation != AGGREGATE_ALL &&
             !(is_machine && declared->traits.unit == UNIT_CPU_TIME) &&
             !counter_is_per_cpu(declared))
        *value = no_value(REASON_NOT_BY_CPU);
    else if (!(tally.flags & TALLY_READ))
        *value = no_value(tally.flags & TALLY_FAILED ? REASON_READ_FAILED : REASON_NOT_MEASURED);
    else if (tally.flags & TALLY_NO_FILE && tally.enabled == 0)
        *value = no_value(REASON_NO_FILE);
    else if (tally.flags & TALLY_OVERLAPS)
        *value = no_value(REASON_OVERLAPS);
    else
        measure_tally(&tally, value);
    value->incomplete |= value_has_number(value) && tally.flags & TALLY_NO_FILE;
}

static void measure_quantile(const struct evaluator *evaluator, const struct view_query *query,
                             double share, struct view_value *value)
{
    if (evaluator->table->aggrs.facts.items[query->aggr].aggregation != AGGREGATE_ALL)
        *value = no_value(REASON_NOT_BY_CPU);
    else if (query->row->kind == ROW_TASK)
        *value = no_value(REASON_NOT_BY_TASK);
    else
        blame_measure_quantile(evaluator, query, share, value);
}

static void measure(const struct evaluator *evaluator, const struct view_query *query,
                    uint32_t counter, struct view_value *value)
{
    const struct counter_table *table = evaluator->table;
    const struct counter_total *total = &table->totals[counter];
    const double quantile = counter_key_wait_quantile(&table->plan->counters[counter].key);

    *value = (struct view_value){0};
    if (table->aggrs.facts.items[query->aggr].counter_cpus[counter] == 0 ||
        (query->row->kind != ROW_HOST && table->plan->counters[counter].traits.scope == SCOPE_HOST))
        value->status = VALUE_ABSENT;
    else if (total->unsupported && !evaluator->shape->by_cgroup &&
             table->plan->counters[counter].traits.scope == SCOPE_CGROUP &&
             table->plan->counters[counter].traits.unit != UNIT_CPU_TIME)
        *value = no_value(REASON_NEEDS_CGROUPS);
    else if (!total->counted && total->lacking)
        *value = no_value(REASON_NOT_MEASURED);
    else if (!total->counted)
        *value = no_value(total->unsupported ? REASON_UNSUPPORTED : REASON_DISABLED);
    else if (quantile > 0)
        measure_quantile(evaluator, query, quantile, value);
    else if (total->split == SPLIT_EVERYWHERE)
        measure_everywhere(evaluator, query, counter, value);
    else if (total->split == SPLIT_LEAVES)
        measure_leaves(evaluator, query, counter, value);
    else
        measure_subtree(evaluator, query, counter, value);
    value->incomplete |= total->lacking && value_has_number(value);
    value->user_only = total->user_only;
    if (evaluator->unscaled && value->status == VALUE_SCALED) {
        /* An estimate may rest on earlier counts alone, but then nothing was read. */
        const bool ran = value->running > 0 || value->raw > 0;

        value->status = ran ? VALUE_OK : VALUE_NOT_COUNTED;
        value->reason = ran ? value->reason : REASON_NEVER_SCHEDULED;
        value->count = value->raw;
    }
}

/* Adds one PMU instance, or one thread of a core, to an event. */
static void merge(struct view_value *sum, const struct view_value *part)
{
    if (part->status == VALUE_ABSENT)
        return;
    if (value_has_number(sum) != value_has_number(part)) {
        const enum value_reason lack = sum->reason ? sum->reason : part->reason;
        const bool estimate = lack == REASON_NEVER_SCHEDULED || lack == REASON_OUTSIDE_WINDOWS;

        sum->status = estimate ? VALUE_SCALED : sum->reason ? part->status : sum->status;
        sum->reason = REASON_NONE;
        sum->incomplete |= !estimate;
    } else if (part->status == VALUE_SCALED) {
        sum->status = VALUE_SCALED;
    }
    sum->count = add_saturating(sum->count, part->count);
    sum->raw = add_saturating(sum->raw, part->raw);
    sum->enabled = add_saturating(sum->enabled, part->enabled);
    sum->running = add_saturating(sum->running, part->running);
    sum->incomplete |= part->incomplete;
    sum->shared |= part->shared;
    sum->user_only |= part->user_only;
}

void values_sum_event(const struct evaluator *evaluator, const struct view_query *query,
                      const struct plan_event *event, struct view_value *sum)
{
    struct view_query thread = *query;

    sum->status = VALUE_ABSENT;
    do {
        for (uint32_t i = 0; i < event->counter_count; i++) {
            struct view_value part;
            struct view_value *into = sum->status == VALUE_ABSENT ? sum : &part;

            measure(evaluator, &thread, event->counters[i], into);
            if (into != sum)
                merge(sum, &part);
        }
        if (event->per_core)
            thread.aggr = evaluator->table->aggrs.facts.items[thread.aggr].next_thread;
    } while (thread.aggr != query->aggr);
}

static void read_event(const struct evaluator *evaluator, const struct view_query *query,
                       uint32_t index, struct view_value *value)
{
    const struct plan_event *event = &evaluator->table->plan->events[index];
    const uint32_t runs = evaluator->table->period.runs;

    values_sum_event(evaluator, query, event, value);
    value->number = (double)value->count * event->scale;
    if (runs > 1 && evaluator->shape->columns[index].additive)
        runs_average(value, totals_find(&node_of(query->row)->totals, query->aggr), index, runs);
}

/* A formula's inputs must stand for the same time, also if one was disabled for a part of it. */
static void cover_disabled_time(const struct counter_table *table, uint32_t counter,
                                struct view_value *value)
{
    const uint64_t active_ns = table->totals[counter].active_ns;

    if (active_ns == 0 || active_ns >= table->period.active_ns || !value_has_number(value) ||
        table->plan->counters[counter].traits.kind != KIND_TOTAL)
        return;

    const double factor = (double)table->period.active_ns / (double)active_ns;

    value->status = VALUE_SCALED;
    value->count = round_saturating((double)value->count * factor);
    value->enabled = round_saturating((double)value->enabled * factor);
}

static void gather_inputs(const struct evaluator *evaluator, const struct view_query *query)
{
    const struct plan *plan = evaluator->table->plan;

    for (uint32_t i = 0; i < plan->counter_count; i++) {
        struct view_value *value = &evaluator->measures[i];
        struct counter_value *input = &evaluator->inputs[i];

        measure(evaluator, query, i, value);
        cover_disabled_time(evaluator->table, i, value);
        *input = (struct counter_value){
            .presence = PRESENCE_MISSING,
            .value = (double)value->count,
            .cpus = evaluator->table->aggrs.facts.items[query->aggr].counter_cpus[i],
            .per_second =
                value->running ? (double)value->raw * NS_PER_SECOND / (double)value->running : 0,
        };
        if (value->status == VALUE_ABSENT)
            input->presence = PRESENCE_ELSEWHERE;
        else if (value_has_number(value) && !value->incomplete)
            input->presence = PRESENCE_MEASURED;
        if (evaluator->table->period.runs > 1 && plan->counters[i].traits.kind == KIND_TOTAL)
            input->value /= evaluator->table->period.runs;
    }
}

static double running_share(const struct view_value *value)
{
    return value->enabled > 0 ? (double)value->running / (double)value->enabled : 1;
}

/* Gives a metric the marks of its inputs. Returns whether any of them counts tasks. */
static bool inherit_marks(const struct evaluator *evaluator, const struct plan_metric *metric,
                          struct view_value *value)
{
    bool counts_tasks = false;

    for (uint32_t i = 0; i < metric->metric->input_count; i++) {
        const struct match_binding *binding = &metric->bindings[i];

        if (metric->metric->inputs[i].threshold_only)
            break;
        for (uint32_t j = 0; j < binding->counter_count; j++) {
            const uint32_t counter = binding->counters[j];
            const struct view_value *input = &evaluator->measures[counter];

            if (input->status == VALUE_SCALED)
                value->status = VALUE_SCALED;
            if (value->enabled == 0 || running_share(input) < running_share(value)) {
                value->enabled = input->enabled;
                value->running = input->running;
            }
            value->shared |= input->shared;
            value->user_only |= input->user_only;
            counts_tasks |= evaluator->table->totals[counter].split != SPLIT_EVERYWHERE &&
                            evaluator->table->plan->counters[counter].traits.scope != SCOPE_HOST;
        }
    }
    return counts_tasks;
}

static struct formula_extent extent_of(const struct evaluator *evaluator,
                                       const struct view_query *query,
                                       const struct plan_metric *metric)
{
    const struct aggr_facts *facts = &evaluator->table->aggrs.facts.items[query->aggr];
    const struct view_row *row = query->row;
    struct formula_extent extent = metric->host_level ? facts->package_extent : facts->extent;

    if (row->kind != ROW_HOST && (!row->holds_idle || query->without))
        extent.cover = COVER_TASKS;
    return extent;
}

static struct view_value read_metric(const struct evaluator *evaluator,
                                     const struct view_query *query,
                                     const struct plan_metric *metric)
{
    const struct plan *plan = evaluator->table->plan;
    const struct aggr_facts *facts = &evaluator->table->aggrs.facts.items[query->aggr];
    const struct formula_extent extent = extent_of(evaluator, query, metric);
    const struct metric_result result = plan_evaluate(plan, metric, evaluator->inputs, &extent);
    const enum aggregation aggregation = facts->aggregation;
    struct view_value value = {.user_only = metric->user_only};

    if (result.outcome == METRIC_ELSEWHERE)
        return (struct view_value){.status = VALUE_ABSENT};
    if (result.outcome == METRIC_REFUSED)
        return no_value(metric->metric->fit == FIT_NEEDS_MACHINE && extent.cover == COVER_TASKS
                            ? REASON_NOT_PER_CGROUP
                            : REASON_NEEDS_CORE);
    if (result.outcome == METRIC_UNMEASURED) {
        const struct view_value *input = &evaluator->measures[result.counter];

        value = no_value(input->reason ? input->reason : REASON_READ_FAILED);
        if (input->reason == REASON_UNDEFINED)
            value.status = input->status;
        value.culprit = plan->counters[result.counter].name;
        value.enabled = input->enabled;
        value.running = input->running;
        return value;
    }
    /* A socket's uncore counts cannot be set against the work of one of its CPUs. */
    if (inherit_marks(evaluator, metric, &value) && metric->host_level &&
        (aggregation == AGGREGATE_CPU || aggregation == AGGREGATE_CORE ||
         (aggregation >= AGGREGATE_CLUSTER && facts->extent.cpus_online < extent.cpus_online)))
        return no_value(REASON_NEEDS_SOCKET);
    if (result.outcome == METRIC_UNDEFINED) {
        value.reason = REASON_UNDEFINED;
        return value;
    }
    value.number = result.value;
    value.verdict = result.verdict;
    value.out_of_range = result.out_of_range;
    return value;
}

void view_query(const struct view *view, struct view_query query, uint32_t count,
                struct view_value *values)
{
    const struct evaluator *evaluator = &view->evaluator;
    const struct view_shape *shape = &view->shape;
    bool gathered = false;

    query.aggr = query.aggr == AGGR_WHOLE ? 0 : query.aggr + view->table.aggrs.first_shown;
    for (uint32_t i = 0; i < count; i++) {
        if (shape->by_cgroup && shape->columns[i].host_level != (query.row->kind == ROW_HOST)) {
            values[i] = (struct view_value){.status = VALUE_ABSENT};
        } else if (i < shape->event_count) {
            read_event(evaluator, &query, i, &values[i]);
        } else {
            if (!gathered)
                gather_inputs(evaluator, &query);
            gathered = true;
            values[i] =
                read_metric(evaluator, &query, &view->table.plan->metrics[i - shape->event_count]);
        }
        if (values[i].reason == REASON_NOT_BY_TASK && shape->columns[i].origin != ORIGIN_ASKED)
            values[i] = (struct view_value){.status = VALUE_ABSENT};
    }
}

/* A cgroup's counters are enabled for just as long as it runs. */
static uint64_t work_in(const struct plan *plan, const struct sums *sums)
{
    uint64_t enabled = 0;
    uint64_t tool_time = 0;

    for (uint32_t i = 0; sums && i < plan->counter_count; i++) {
        const struct tally *tally = &sums->tallies[i];

        if (plan->counters[i].traits.unit == UNIT_CPU_TIME &&
            !counter_is_per_cpu(&plan->counters[i]))
            tool_time = add_saturating(tool_time, tally->raw);
        else if (counter_is_per_cpu(&plan->counters[i]) && tally->enabled > enabled)
            enabled = tally->enabled;
    }
    return enabled > 0 ? enabled : tool_time;
}

uint64_t node_work_ns(const struct node_set *nodes, const struct node *node)
{
    const struct node *idle = &nodes->fixed[NODE_IDLE];
    const struct plan *plan = nodes->table->plan;
    uint64_t work = 0;

    for (uint32_t aggr = nodes->table->aggrs.first_shown;
         aggr < node->totals.aggr_count && node != idle; aggr++) {
        const uint64_t idle_ns =
            node == idle->above ? work_in(plan, totals_find(&idle->totals, aggr)) : 0;

        work = add_saturating(
            work, subtract_saturating(work_in(plan, node->totals.by_aggr[aggr]), idle_ns));
    }
    return work;
}

uint64_t view_work_ns(const struct view *view, const struct view_row *row)
{
    return node_work_ns(&view->nodes, node_of(row));
}
