#include "view/view.h"

#include <sys/param.h>

#include "view/internal.h"

static void describe_columns(struct view *view)
{
    const struct plan *plan = view->table.plan;
    struct view_column *column = view->columns;

    for (const struct plan_event *event = plan->events; column < view->columns + plan->event_count;
         event++) {
        *column++ = (struct view_column){
            .name = event->name,
            .unit = event->unit,
            .scale = event->scale,
            .origin = event->origin,
            .host_level = event->host_only,
            .additive = plan->counters[event->counters[0]].traits.kind == KIND_TOTAL,
        };
        view->nodes.lists_host |= event->host_only;
    }
    for (uint32_t i = 0; i < plan->metric_count; i++) {
        const struct plan_metric *metric = &plan->metrics[i];

        *column++ = (struct view_column){
            .name = metric->name,
            .unit = metric->unit,
            .scale = metric->metric->definition->scale,
            .metric = metric->metric,
            .origin = metric->origin,
            .host_level = metric->host_level,
        };
        view->nodes.lists_host |= metric->host_level;
    }
}

static void describe_shape(struct view *view)
{
    const struct plan *plan = view->table.plan;
    const struct aggr_map *aggrs = &view->table.aggrs;

    view->shape = (struct view_shape){
        .columns = view->columns,
        .column_count = plan->event_count + plan->metric_count,
        .event_count = plan->event_count,
        .aggr_ids = aggrs->ids.items ? aggrs->ids.items + aggrs->first_shown : NULL,
        .aggr_count = (uint32_t)aggrs->ids.count - aggrs->first_shown,
        .aggregation = aggrs->aggregation,
        .grouping = view->nodes.rules.grouping,
        .tasks = view->nodes.task_options,
        .by_cgroup = plan->target == TARGET_CGROUPS,
        .self = view->nodes.rules.self,
        .note = plan->note,
    };
}

int view_new(struct view **out, const struct view_options *options, struct error *err)
{
    const struct plan *plan = options->plan;
    const size_t counters = (size_t)plan->counter_count + 1;
    struct view *view = calloc(1, sizeof(*view));

    if (!view)
        return error_no_memory(err);
    view->table.plan = plan;
    view->table.period.origin_ns = options->origin_ns;
    view->table.totals = calloc(counters, sizeof(*view->table.totals));
    waits_find_counters(&view->table);
    nodes_init(&view->nodes, &view->table, options);
    view->rollup = (struct rollup){
        .table = &view->table,
        .nodes = &view->nodes,
        .estimator = {.counters = plan->counters, .bounded = options->incarnations},
    };
    view->evaluator = (struct evaluator){
        .table = &view->table,
        .nodes = &view->nodes,
        .shape = &view->shape,
        .unscaled = options->unscaled,
        .measures = calloc(counters, sizeof(*view->evaluator.measures)),
        .inputs = calloc(counters, sizeof(*view->evaluator.inputs)),
    };
    view->columns =
        calloc((size_t)plan->event_count + plan->metric_count + 1, sizeof(*view->columns));
    if (!view->columns || !view->table.totals || !view->evaluator.measures ||
        !view->evaluator.inputs || !aggr_map_init(&view->table.aggrs, options)) {
        view_free(view);
        return error_no_memory(err);
    }
    describe_columns(view);
    describe_shape(view);
    *out = view;
    return 0;
}

void view_free(struct view *view)
{
    if (!view)
        return;
    nodes_free(&view->nodes);
    rollup_free(&view->rollup);
    aggr_map_free(&view->table.aggrs);
    free(view->table.totals);
    free(view->evaluator.measures);
    free(view->evaluator.inputs);
    free(view->columns);
    free(view);
}

static void extend_period(struct view *view, const struct snapshot *snapshot)
{
    struct view_period *period = &view->table.period;
    const uint64_t covered_ns = MIN(snapshot->covered_ns, snapshot->active_ns);

    if (!view->started)
        period->origin_ns = period->origin_ns ? period->origin_ns : snapshot->start_ns;
    /* A history may have a gap between two periods. */
    if (period->start_ns == period->end_ns)
        period->start_ns = snapshot->start_ns;
    view->started = true;
    period->end_ns = snapshot->end_ns;
    period->end_wall_ns = snapshot->end_wall_ns;
    period->active_ns += snapshot->active_ns;
    period->covered_ns += covered_ns;
    count_health_add(&period->health, &snapshot->health);
}

int view_add(struct view *view, const struct snapshot *snapshot, struct error *err)
{
    const struct cgroup_tree *tree = view->shape.by_cgroup ? snapshot->tree : NULL;

    if (snapshot->counter_count != view->table.plan->counter_count)
        return error_input(err, "a snapshot of %u counters does not fit a plan of %u",
                           snapshot->counter_count, view->table.plan->counter_count);
    if (snapshot->task_split < view->shape.tasks.split) {
        const char *name = task_split_name(view->shape.tasks.split);

        return error_input(err, "these counts were not taken by %s; that needs record --per-%s",
                           name, name);
    }
    view->nodes.retired.count = 0;
    view->nodes.new_tree |= snapshot->new_tree;
    view->table.period.partial = tree && tree->partial;
    if (tree && !follow_tree(&view->nodes, tree))
        return error_no_memory(err);
    extend_period(view, snapshot);

    const bool added = rollup_add(&view->rollup, snapshot) && tasks_trim(&view->nodes) &&
                       waits_add(&view->rollup, snapshot) &&
                       (!tree || follow_retirements(&view->nodes, tree));

    describe_shape(view);
    return added ? 0 : error_no_memory(err);
}

void view_reset(struct view *view)
{
    const struct view_period before = view->table.period;

    nodes_reset(&view->nodes);
    for (uint32_t i = 0; i < view->table.plan->counter_count; i++) {
        view->table.totals[i].counted = view->table.totals[i].lacking = false;
        view->table.totals[i].value = view->table.totals[i].active_ns = 0;
    }
    estimator_reset(&view->rollup.estimator);
    view->rollup.unestimated_ns = 0;
    view->active_spread = (struct spread){0};
    view->table.period = (struct view_period){
        .origin_ns = before.origin_ns,
        .start_ns = before.end_ns,
        .end_ns = before.end_ns,
        .end_wall_ns = before.end_wall_ns,
        .partial = before.partial,
    };
}

const struct view_shape *view_shape(const struct view *view)
{
    return &view->shape;
}

const struct view_period *view_period(const struct view *view)
{
    return &view->table.period;
}

int view_rows(struct view *view, struct view_rows *out, struct error *err)
{
    if (!nodes_list(&view->nodes))
        return error_no_memory(err);
    *out = (struct view_rows){view->nodes.listed.items, view->nodes.listed.count};
    return 0;
}

const struct view_row *view_fixed_row(const struct view *view, enum row_kind kind)
{
    return &view->nodes.fixed[kind == ROW_HOST ? NODE_HOST : kind - ROW_REMAINDER + NODE_REMAINDER]
                .row;
}

const struct view_row *view_holder(const struct view_row *row)
{
    const struct node *above = node_of(row)->above;

    while (above && !above->selected)
        above = above->above;
    return above ? &above->row : NULL;
}

struct view_rows view_retired(const struct view *view)
{
    return (struct view_rows){view->nodes.retired.items, view->nodes.retired.count};
}

/* Only for the row of a cgroup or a group. */
static struct node *own_node(const struct view *view, const struct view_row *row)
{
    return view->nodes.all.items[node_of(row)->position];
}

void view_drop(struct view *view, const struct view_row *row)
{
    if (row->retired)
        node_drop(&view->nodes, own_node(view, row));
}

static bool set_baseline(const struct view *view, struct node *node, uint32_t baseline,
                         struct node *heir)
{
    node->baselines[baseline] = period_end(&view->table.period);
    return totals_set_baseline(&node->totals, baseline, heir ? &heir->totals : NULL) &&
           waits_set_baseline(node, baseline, heir);
}

int view_set_baseline(struct view *view, uint32_t baseline, struct error *err)
{
    struct node *node;

    for (size_t i = 0; (node = nodes_at(&view->nodes, i)); i++) {
        if (!set_baseline(view, node, baseline, NULL))
            return error_no_memory(err);
    }
    return 0;
}

int view_hand_over(struct view *view, const struct view_row *row, const struct view_row *heir,
                   uint32_t baseline, struct error *err)
{
    return set_baseline(view, own_node(view, row), baseline, heir ? own_node(view, heir) : NULL)
               ? 0
               : error_no_memory(err);
}
