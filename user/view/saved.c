#include "view/saved.h"

#include "view/internal.h"

static const uint64_t fixed_ids[FIXED_NODE_COUNT] = {
    [NODE_HOST] = OWNER_HOST,       [NODE_REMAINDER] = OWNER_OUTSIDE - 1,
    [NODE_IDLE] = OWNER_IDLE,       [NODE_OVERFLOW] = OWNER_OVERFLOW,
    [NODE_OUTSIDE] = OWNER_OUTSIDE,
};

static uint32_t id_of_aggr(const struct aggr_map *aggrs, uint32_t aggr)
{
    return aggr < aggrs->first_shown ? AGGR_WHOLE : aggrs->ids.items[aggr].id;
}

static bool list_tallies(const struct view *view, const struct node *node, struct saved_row *saved)
{
    const struct plan *plan = view->table.plan;

    saved->tallies.count = 0;
    for (uint32_t aggr = 0; aggr < node->totals.aggr_count; aggr++) {
        const struct sums *sums = node->totals.by_aggr[aggr];

        for (uint32_t i = 0; sums && i < plan->counter_count; i++) {
            struct saved_tally tally = {id_of_aggr(&view->table.aggrs, aggr), .counter = i};

            if (plan->counters[i].traits.kind != KIND_TOTAL)
                continue;
            for (uint32_t baseline = 0; baseline < VIEW_BASELINE_LIMIT; baseline++)
                tally.since[baseline] = totals_since(&node->totals, aggr, i, baseline);
            if (!array_push(&saved->tallies, tally))
                return false;
        }
    }
    return true;
}

bool view_save_rows(const struct view *view, saved_row_visitor *visit, void *context)
{
    const struct node_set *nodes = &view->nodes;
    struct saved_row saved = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < FIXED_NODE_COUNT + nodes->all.count; i++) {
        const bool fixed = i < FIXED_NODE_COUNT;
        const struct node *node = fixed ? &nodes->fixed[i] : nodes->all.items[i - FIXED_NODE_COUNT];
        const struct view_row *holder = view_holder(&node->row);

        if (node->row.retired && !node_is_listed(nodes, node))
            continue;
        while (holder && holder->retired)
            holder = view_holder(holder);
        saved.row = node->row;
        saved.row.id = fixed ? fixed_ids[i] : node->row.id;
        saved.holder_id = holder ? holder->id : 0;
        ok = list_tallies(view, node, &saved) && visit(context, &saved);
    }
    array_free(&saved.tallies);
    return ok;
}

/* It has left the tree, and is only waiting to be dropped. */
static struct node *add_retired(struct node_set *nodes, const struct saved_row *saved)
{
    struct node *node = node_new(nodes, ROW_CGROUP);

    if (!node || !node_set_name(nodes, node, saved->row.name) ||
        !node_set_identity(node, saved->row.identity) ||
        !node_attach(nodes, node, hash_map_get(&nodes->own, saved->holder_id), NULL, true))
        return NULL;
    node->row.id = saved->row.id;
    node->row.born_ns = saved->row.born_ns;
    node->row.died_ns = saved->row.died_ns;
    node->row.retired = true;
    node->last = node->first;
    return node;
}

static bool restore_tally(const struct view *view, struct node *node, uint32_t aggr,
                          const struct saved_tally *saved)
{
    if (!node_add(&view->nodes, node, aggr, saved->counter, &saved->since[0]))
        return false;

    const struct tally *total = &node->totals.by_aggr[aggr]->tallies[saved->counter];

    for (uint32_t baseline = 1; baseline < VIEW_BASELINE_LIMIT; baseline++) {
        struct tally *base = totals_get_baseline(&node->totals, aggr, baseline);

        if (!base)
            return false;
        base[saved->counter] = tally_difference(total, &saved->since[baseline]);
    }
    return true;
}

bool view_restore_row(struct view *view, const struct saved_row *saved)
{
    const struct aggr_map *aggrs = &view->table.aggrs;
    struct node *node = hash_map_get(&view->nodes.own, saved->row.id);

    for (size_t i = 0; i < FIXED_NODE_COUNT; i++)
        node = saved->row.id == fixed_ids[i] ? &view->nodes.fixed[i] : node;
    if (!node && !saved->row.retired)
        return true;
    node = node ? node : add_retired(&view->nodes, saved);
    if (!node)
        return false;
    node->row.whole_life = saved->row.whole_life;

    uint32_t aggr = 0;

    ARRAY_FOR_EACH(tally, &saved->tallies) {
        /* They come in the order of the ids, so the search goes on where it left off. */
        for (size_t left = aggrs->ids.count; left > 0 && id_of_aggr(aggrs, aggr) != tally->aggr_id;
             left--)
            aggr = aggr + 1 < aggrs->ids.count ? aggr + 1 : 0;
        if (id_of_aggr(aggrs, aggr) == tally->aggr_id && !restore_tally(view, node, aggr, tally))
            return false;
    }
    return true;
}

static uint64_t work_since(const struct view *view, const struct node *node, uint32_t baseline)
{
    const struct plan *plan = view->table.plan;
    uint64_t longest_ns = 0;

    for (uint32_t i = 0; i < plan->counter_count; i++) {
        const uint64_t enabled_ns = totals_since(&node->totals, 0, i, baseline).enabled;

        if (plan->counters[i].traits.scope == SCOPE_CPU && enabled_ns > longest_ns)
            longest_ns = enabled_ns;
    }
    return longest_ns;
}

uint64_t view_work_since_ns(const struct view *view, const struct view_row *row, uint32_t baseline)
{
    const struct node *idle = &view->nodes.fixed[NODE_IDLE];

    return subtract_saturating(work_since(view, node_of(row), baseline),
                               row->holds_idle ? work_since(view, idle, baseline) : 0);
}
