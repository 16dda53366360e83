/* Adds a snapshot's cells to the nodes that hold them. */
#include <string.h>

#include "view/internal.h"

/*
 * A counter that lost its place on the PMU for good reads (0, 0, 0), like one of a cgroup that did
 * not run. The clocks of the cell's other counters tell the two apart.
 */
static bool is_silent(const struct rollup *rollup, const struct cell *cell,
                      const struct reading *readings, uint32_t index)
{
    const struct plan *plan = rollup->table->plan;
    const struct counter *counter = &plan->counters[index];

    if (counter->traits.scope != SCOPE_CPU ||
        (cell->cpu == CPU_ANY ? counter->hybrid : !cpu_set_has(&counter->cpus, cell->cpu)))
        return false;
    for (uint32_t i = 0; i < plan->counter_count; i++) {
        if (readings[i].state == READING_OK && readings[i].enabled > 0 &&
            plan->counters[i].traits.scope == SCOPE_CPU)
            return true;
    }
    return false;
}

static struct tally read_tally(const struct rollup *rollup, const struct cell *cell,
                               const struct reading *readings, uint32_t counter)
{
    struct tally tally = estimator_tally(&rollup->estimator, cell, counter);

    if (tally.flags == TALLY_READ && tally.enabled == 0 && tally.raw == 0 &&
        is_silent(rollup, cell, readings, counter))
        tally.flags |= TALLY_SILENT;
    if (cell->shared && tally.flags & TALLY_READ)
        tally.flags |= TALLY_SHARED;
    return tally;
}

/* The node of "/", if it stands for the whole machine. */
static struct node *machine_root(const struct rollup *rollup)
{
    return rollup->table->period.partial ? NULL : rollup->nodes->root;
}

/* Such a node is right whichever cgroup a shared slice went to. */
static bool holds_all_cgroups(const struct rollup *rollup, const struct node *node)
{
    return node == &rollup->nodes->fixed[NODE_HOST] ||
           (node == machine_root(rollup) && !rollup->nodes->rules.self);
}

struct node *rollup_leaf_node(struct rollup *rollup, uint64_t owner)
{
    switch (owner) {
    case OWNER_HOST:
        return machine_root(rollup);
    case OWNER_IDLE:
        return &rollup->nodes->fixed[NODE_IDLE];
    case OWNER_OVERFLOW:
        return &rollup->nodes->fixed[NODE_OVERFLOW];
    case OWNER_OUTSIDE:
        return &rollup->nodes->fixed[NODE_OUTSIDE];
    default: {
        struct node *own = hash_map_get(&rollup->nodes->own, owner);

        if (own && own == rollup->nodes->root && rollup->nodes->has_remainder && own->selected &&
            !is_grouping(rollup->nodes))
            return &rollup->nodes->fixed[NODE_REMAINDER];
        return own ? own : hash_map_get(&rollup->nodes->nearest, owner);
    }
    }
}

static struct tally *subtotals_of(const struct rollup *rollup, const struct node *node)
{
    return &rollup->subtotals.items[(node->touched - 1) * rollup->leaf_counters.count];
}

/* Gives subtotals to a node and to those that hold its counts, each after the one that it feeds. */
static bool touch(struct rollup *rollup, struct node *node)
{
    const size_t width = rollup->leaf_counters.count;
    const size_t first = rollup->touched.count;
    size_t end = first;

    for (const struct node *at = node; at && !at->touched; at = node_sink(rollup->nodes, at))
        end++;
    if (!array_reserve(&rollup->touched, end) || !array_reserve(&rollup->subtotals, end * width))
        return false;
    memset(&rollup->subtotals.items[first * width], 0,
           (end - first) * width * sizeof(struct tally));
    rollup->touched.count = end;
    for (struct node *at = node; end > first; at = node_sink(rollup->nodes, at)) {
        at->touched = (uint32_t)end;
        rollup->touched.items[--end] = at;
    }
    return true;
}

static bool add_to_subtotals(struct rollup *rollup, struct node *node, const struct cell *cell,
                             const struct reading *readings)
{
    if (!touch(rollup, node))
        return false;

    struct tally *subtotals = subtotals_of(rollup, node);

    for (size_t i = 0; i < rollup->leaf_counters.count; i++) {
        const struct tally tally =
            read_tally(rollup, cell, readings, rollup->leaf_counters.items[i]);

        tally_add(&subtotals[i], &tally);
    }
    return true;
}

static bool settle_node(struct rollup *rollup, struct node *node, uint32_t aggr)
{
    const struct node *sink = node_sink(rollup->nodes, node);
    const struct tally *subtotals = subtotals_of(rollup, node);
    struct tally *sums = sink ? subtotals_of(rollup, sink) : NULL;

    for (size_t i = 0; i < rollup->leaf_counters.count; i++) {
        struct tally tally = subtotals[i];

        if (sums)
            tally_add(&sums[i], &tally);
        if (holds_all_cgroups(rollup, node))
            tally.flags &= ~(uint32_t)TALLY_SHARED;
        if (rollup->budget_factor > 1) {
            tally_stretch(&tally, rollup->budget_factor);
            tally.enabled = round_saturating((double)tally.enabled * rollup->budget_factor);
        }
        if (!node_add(rollup->nodes, node, aggr, rollup->leaf_counters.items[i], &tally))
            return false;
    }
    node->touched = 0;
    return true;
}

/* Nobody knows whose counts a CPU's failed read held, or who had a part in its shared slice. */
static bool mark_all_rows(struct rollup *rollup, uint32_t aggr, const struct cell *cell,
                          const struct reading *readings)
{
    struct node_set *nodes = rollup->nodes;

    ARRAY_FOR_EACH(counter, &rollup->leaf_counters) {
        const struct tally hole = {
            .flags = readings[*counter].state == READING_FAILED ? TALLY_FAILED : 0};
        const struct tally marks = {.flags = hole.flags | (cell->shared ? TALLY_SHARED : 0)};

        if (!marks.flags)
            continue;
        if (!node_add(nodes, &nodes->fixed[NODE_IDLE], aggr, *counter, &marks) ||
            !node_add(nodes, &nodes->fixed[NODE_REMAINDER], aggr, *counter, &marks))
            return false;
        ARRAY_FOR_EACH(node, &nodes->all) {
            if ((*node)->living > 0 && !node_add(nodes, *node, aggr, *counter,
                                                 holds_all_cgroups(rollup, *node) ? &hole : &marks))
                return false;
        }
    }
    return true;
}

static bool has_leaf_reading(const struct rollup *rollup, const struct reading *readings)
{
    ARRAY_FOR_EACH(counter, &rollup->leaf_counters) {
        if (readings[*counter].state != READING_ABSENT)
            return true;
    }
    return false;
}

static uint32_t aggr_of(const struct rollup *rollup, uint32_t cpu)
{
    return rollup->into_whole ? 0 : aggr_map_find(&rollup->table->aggrs, cpu);
}

/* Rolls up the cells of one CPU. Each node is visited once, however deep the tree. */
static bool add_leaves(struct rollup *rollup, const struct snapshot *snapshot,
                       const uint32_t *cells, size_t count)
{
    const uint32_t aggr = aggr_of(rollup, snapshot->cells.items[*cells].cpu);
    const bool by_cgroup = rollup->table->plan->target == TARGET_CGROUPS;

    for (size_t i = 0; i < count && aggr != NO_AGGR; i++) {
        const struct cell *cell = &snapshot->cells.items[cells[i]];
        const struct reading *readings = snapshot_readings(snapshot, cells[i]);

        if (cell->owner == OWNER_HOST && !mark_all_rows(rollup, aggr, cell, readings))
            return false;
        if (!has_leaf_reading(rollup, readings))
            continue;

        struct node *node = rollup_leaf_node(rollup, cell->owner);
        struct node *host = rollup->nodes->lists_host ? &rollup->nodes->fixed[NODE_HOST] : NULL;

        if (!tasks_place(rollup->nodes, snapshot, cell, by_cgroup ? &node : &host))
            return false;
        if ((node && !add_to_subtotals(rollup, node, cell, readings)) ||
            (host && !add_to_subtotals(rollup, host, cell, readings)))
            return false;
    }
    while (rollup->touched.count > 0) {
        if (!settle_node(rollup, rollup->touched.items[--rollup->touched.count], aggr))
            return false;
    }
    return true;
}

static uint32_t bucket_of(const struct cell *cell)
{
    return cell->cpu < CPU_LIMIT ? cell->cpu + 1 : 0;
}

/* A counting sort into `cell_order`, after which `cpu_starts` holds the end of each CPU's cells. */
static bool order_by_cpu(struct rollup *rollup, const struct snapshot *snapshot)
{
    uint32_t buckets = 1;

    ARRAY_FOR_EACH(cell, &snapshot->cells) {
        if (bucket_of(cell) >= buckets)
            buckets = bucket_of(cell) + 1;
    }
    if (!array_reserve(&rollup->cpu_starts, (size_t)buckets + 1) ||
        !array_reserve(&rollup->cell_order, snapshot->cells.count))
        return false;

    uint32_t *starts = memset(rollup->cpu_starts.items, 0, (buckets + 1) * sizeof(*starts));

    ARRAY_FOR_EACH(cell, &snapshot->cells)
        starts[bucket_of(cell) + 1]++;
    for (uint32_t i = 1; i <= buckets; i++)
        starts[i] += starts[i - 1];
    for (uint32_t i = 0; i < snapshot->cells.count; i++)
        rollup->cell_order.items[starts[bucket_of(&snapshot->cells.items[i])]++] = i;
    rollup->cpu_starts.count = buckets;
    return true;
}

/* A snapshot without a budget's window has no estimate; the next one that has stands for both. */
static double take_budget_factor(struct rollup *rollup, const struct snapshot *snapshot)
{
    const uint64_t active_ns = add_saturating(rollup->unestimated_ns, snapshot->active_ns);

    rollup->unestimated_ns = snapshot->covered_ns == 0 ? active_ns : 0;
    if (snapshot->covered_ns == 0 || snapshot->covered_ns >= active_ns)
        return 1;
    return (double)active_ns / (double)snapshot->covered_ns;
}

static bool add_all_leaves(struct rollup *rollup, const struct snapshot *snapshot)
{
    uint32_t start = 0;

    if (!order_by_cpu(rollup, snapshot))
        return false;
    ARRAY_FOR_EACH(end, &rollup->cpu_starts) {
        if (*end > start &&
            !add_leaves(rollup, snapshot, &rollup->cell_order.items[start], *end - start))
            return false;
        start = *end;
    }
    return true;
}

/* The selected node whose own subtree a cell describes, or NULL. */
static struct node *subtree_node(const struct rollup *rollup, uint64_t owner)
{
    struct node *node =
        owner == OWNER_HOST ? machine_root(rollup) : hash_map_get(&rollup->nodes->own, owner);

    if (owner != OWNER_HOST && node == machine_root(rollup))
        return NULL;
    return node && node->selected ? node : NULL;
}

static struct node *selected_above(const struct node *node)
{
    struct node *above = node ? node->above : NULL;

    while (above && !above->selected)
        above = above->above;
    return above;
}

static enum counter_nesting nesting_of(const struct rollup *rollup, uint32_t counter)
{
    return counter_key_nesting(&rollup->table->plan->counters[counter].key);
}

/*
 * A parent and its children are not read at one instant, so the children may seem to have more
 * than it has. What cannot be taken from it now is taken later, and its total never falls.
 */
static bool charge_debts(struct rollup *rollup, const struct cell *cell,
                         const struct reading *readings, uint32_t aggr)
{
    const struct node *node = subtree_node(rollup, cell->owner);
    struct node *debtor = selected_above(node);

    ARRAY_FOR_EACH(counter, &rollup->other_counters) {
        const struct tally tally = read_tally(rollup, cell, readings, *counter);

        if (!debtor || !tally.flags || rollup->table->totals[*counter].split != SPLIT_SUBTREES ||
            nesting_of(rollup, *counter) == NESTING_APART)
            continue;

        struct sums *sums = totals_get(&debtor->totals, aggr);

        if (sums && nesting_of(rollup, *counter) == NESTING_OVERLAP) {
            if (!node->group || node->group != debtor->group)
                sums->tallies[*counter].flags |= TALLY_OVERLAPS;
            continue;
        }
        if (sums && !sums->debts)
            sums->debts = calloc(rollup->table->plan->counter_count, sizeof(*sums->debts));
        if (!sums || !sums->debts)
            return false;

        struct debt *debt = &sums->debts[*counter];

        debt->count = add_saturating(debt->count, tally_estimate(&tally));
        if (counter_is_per_cpu(&rollup->table->plan->counters[*counter]))
            debt->enabled = add_saturating(debt->enabled, tally.enabled);
        sums->tallies[*counter].flags |= tally.flags & TALLY_FAILED;
    }
    return true;
}

static uint64_t pay(uint64_t *debt, uint64_t income)
{
    const uint64_t left = subtract_saturating(income, *debt);

    *debt -= income - left;
    return left;
}

static void pay_debt(struct debt *debt, struct tally *tally)
{
    const uint64_t count = pay(&debt->count, tally_estimate(tally));
    const uint64_t enabled = pay(&debt->enabled, tally->enabled);

    if (tally->running == tally->enabled) {
        *tally = (struct tally){count, 0, enabled, enabled, tally->flags};
        return;
    }

    const double share = (double)tally->running / (double)tally->enabled;

    tally->raw = round_saturating((double)count * share);
    tally->extra = (double)subtract_saturating(count, tally->raw);
    tally->enabled = enabled;
    tally->running = round_saturating((double)enabled * share);
}

/* A member below another is in that one's file already, whether or not it has the file itself. */
static bool add_to_group(struct rollup *rollup, const struct node *member, uint32_t aggr,
                         uint32_t counter, struct tally tally)
{
    const struct node *above = selected_above(member);
    const bool is_top = !above || above->group != member->group;
    struct node *group = member->group;

    if (!is_top && (tally.flags & TALLY_NO_FILE || nesting_of(rollup, counter) == NESTING_OVERLAP))
        return true;
    if (nesting_of(rollup, counter) == NESTING_OVERLAP) {
        group->top_id = group->top_id ?: member->row.id;
        tally.flags |= totals_since(&member->totals, aggr, counter, NO_BASELINE).flags;
        tally.flags |= group->top_id != member->row.id ? TALLY_OVERLAPS : 0;
    }
    return node_add(rollup->nodes, group, aggr, counter, &tally);
}

static bool add_subtree(struct rollup *rollup, struct node *node, uint32_t aggr, uint32_t counter,
                        struct tally tally)
{
    const struct sums *sums = totals_find(&node->totals, aggr);
    const struct counter_traits *traits = &rollup->table->plan->counters[counter].traits;

    if (traits->scope == SCOPE_CGROUP && traits->unit != UNIT_CPU_TIME &&
        tally.flags & TALLY_READ && tally.enabled == 0)
        tally.flags |= TALLY_NO_FILE;
    if (sums && sums->debts)
        pay_debt(&sums->debts[counter], &tally);
    return node_add(rollup->nodes, node, aggr, counter, &tally) &&
           (!node->group || add_to_group(rollup, node, aggr, counter, tally));
}

static bool add_subtrees(struct rollup *rollup, const struct cell *cell,
                         const struct reading *readings, uint32_t aggr)
{
    struct node *node = subtree_node(rollup, cell->owner);

    ARRAY_FOR_EACH(counter, &rollup->other_counters) {
        if (readings[*counter].state == READING_ABSENT)
            continue;

        const struct tally tally = read_tally(rollup, cell, readings, *counter);
        const bool split = rollup->table->totals[*counter].split == SPLIT_SUBTREES;

        if (cell->owner == OWNER_HOST &&
            !node_add(rollup->nodes, &rollup->nodes->fixed[NODE_HOST], aggr, *counter, &tally))
            return false;
        if (split && node && !add_subtree(rollup, node, aggr, *counter, tally))
            return false;
    }
    return true;
}

typedef bool cell_step(struct rollup *rollup, const struct cell *cell,
                       const struct reading *readings, uint32_t aggr);

static bool for_each_cell(struct rollup *rollup, const struct snapshot *snapshot, cell_step *step)
{
    for (size_t i = 0; i < snapshot->cells.count; i++) {
        const struct cell *cell = &snapshot->cells.items[i];
        const uint32_t aggr = aggr_of(rollup, cell->cpu);

        if (aggr != NO_AGGR && !step(rollup, cell, snapshot_readings(snapshot, i), aggr))
            return false;
    }
    return true;
}

/* A gauge is what the latest snapshot says, not a sum. */
static void forget_gauge(struct rollup *rollup, uint32_t counter)
{
    const struct node *node;

    for (size_t i = 0; (node = nodes_at(rollup->nodes, i)); i++) {
        for (uint32_t aggr = 0; aggr < node->totals.aggr_count; aggr++) {
            struct sums *sums = node->totals.by_aggr[aggr];

            if (sums)
                sums->tallies[counter] = (struct tally){0};
            if (sums && sums->debts)
                sums->debts[counter] = (struct debt){0};
        }
    }
}

/* Notes each counter's state, and lists those that have cells by the way in which they add up. */
static bool sort_counters(struct rollup *rollup, const struct snapshot *snapshot)
{
    rollup->leaf_counters.count = rollup->other_counters.count = 0;
    for (uint32_t i = 0; i < snapshot->counter_count; i++) {
        const struct counter *counter = &rollup->table->plan->counters[i];
        const struct counter_state *state = &snapshot->counters[i];
        struct counter_total *total = &rollup->table->totals[i];

        if (state->status == COUNTER_LACKING) {
            total->lacking = true;
            continue;
        }
        total->split = state->split;
        rollup->table->has_leaf_counters |= state->split == SPLIT_LEAVES;
        total->unsupported = state->status == COUNTER_UNSUPPORTED;
        total->user_only = state->user_only;
        if (state->status != COUNTER_COUNTED)
            continue;
        total->counted = true;
        total->sparse = state->sparse;
        total->active_ns += snapshot->active_ns;
        if (counter->traits.kind == KIND_GAUGE)
            forget_gauge(rollup, i);
        if (state->split == SPLIT_EVERYWHERE)
            total->value =
                add_saturating(counter_is_wall_clock(counter) ? total->value : 0, state->value);
        else if (!(state->split == SPLIT_LEAVES ? array_push(&rollup->leaf_counters, i)
                                                : array_push(&rollup->other_counters, i)))
            return false;
    }
    return true;
}

static bool add_cells(struct rollup *rollup, const struct snapshot *snapshot)
{
    const bool exclusive = rollup->nodes->rules.self || is_grouping(rollup->nodes);

    if (rollup->leaf_counters.count > 0 && !add_all_leaves(rollup, snapshot))
        return false;
    if (rollup->other_counters.count == 0)
        return true;
    return (!exclusive || for_each_cell(rollup, snapshot, charge_debts)) &&
           for_each_cell(rollup, snapshot, add_subtrees);
}

bool rollup_add(struct rollup *rollup, const struct snapshot *snapshot)
{
    struct aggr_map *aggrs = &rollup->table->aggrs;

    if (!sort_counters(rollup, snapshot) || !estimator_add(&rollup->estimator, snapshot))
        return false;
    ARRAY_FOR_EACH(cell, &snapshot->cells) {
        if (!aggr_map_admit(aggrs, cell->cpu))
            return false;
    }
    if (rollup->leaf_counters.count > 0)
        rollup->budget_factor = take_budget_factor(rollup, snapshot);
    rollup->into_whole = false;
    if (!add_cells(rollup, snapshot))
        return false;
    rollup->into_whole = true;
    return !aggrs->first_shown || add_cells(rollup, snapshot);
}

void rollup_free(struct rollup *rollup)
{
    estimator_free(&rollup->estimator);
    array_free(&rollup->leaf_counters);
    array_free(&rollup->other_counters);
    array_free(&rollup->cell_order);
    array_free(&rollup->cpu_starts);
    array_free(&rollup->touched);
    array_free(&rollup->subtotals);
}
