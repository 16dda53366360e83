/* Means and deviations over the runs of -r. */
#include <math.h>

#include "view/internal.h"

static void spread_add(struct spread *spread, double total, uint32_t runs)
{
    const double latest = total - spread->total;
    const double distance = latest - spread->mean;

    spread->total = total;
    spread->mean += distance / runs;
    spread->squares += distance * (latest - spread->mean);
}

/* The standard error of the mean, as a percentage of it: what perf prints. */
static double spread_deviation(const struct spread *spread, uint32_t runs)
{
    if (runs < 2 || spread->mean <= 0 || spread->squares <= 0)
        return 0;
    return 100 * sqrt(spread->squares / (runs - 1) / runs) / spread->mean;
}

static uint64_t mean_of(uint64_t total, uint32_t runs)
{
    return total / runs + (total % runs >= runs - runs / 2);
}

void runs_average(struct view_value *value, const struct sums *sums, uint32_t event, uint32_t runs)
{
    if (sums && sums->spreads)
        value->deviation = spread_deviation(&sums->spreads[event], runs);
    value->number /= runs;
    value->count = mean_of(value->count, runs);
    value->raw = mean_of(value->raw, runs);
    value->enabled = mean_of(value->enabled, runs);
    value->running = mean_of(value->running, runs);
}

static bool spread_node(const void *context, struct node *node)
{
    const struct view *view = context;
    const struct plan *plan = view->table.plan;

    for (uint32_t aggr = 0; aggr < view->table.aggrs.ids.count; aggr++) {
        const struct view_query query = {&node->row, aggr, .since = NO_BASELINE};
        struct sums *sums = totals_get(&node->totals, aggr);

        if (sums && !sums->spreads)
            sums->spreads = calloc((size_t)plan->event_count + 1, sizeof(*sums->spreads));
        if (!sums || !sums->spreads)
            return false;
        for (uint32_t i = 0; i < plan->event_count; i++) {
            struct view_value value = {0};

            values_sum_event(&view->evaluator, &query, &plan->events[i], &value);
            spread_add(&sums->spreads[i], (double)value.count, view->table.period.runs);
        }
    }
    return true;
}

int view_end_run(struct view *view, struct error *err)
{
    struct view_period *period = &view->table.period;
    struct node *node;

    period->runs++;
    spread_add(&view->active_spread, (double)period->active_ns, period->runs);
    period->deviation = spread_deviation(&view->active_spread, period->runs);
    for (size_t i = 0; (node = nodes_at(&view->nodes, i)); i++) {
        if ((i < FIXED_NODE_COUNT || node_is_listed(&view->nodes, node)) &&
            !spread_node(view, node))
            return error_no_memory(err);
    }
    view->nodes.new_tree = true;
    return tasks_visit(&view->nodes, spread_node, view) ? 0 : error_no_memory(err);
}
