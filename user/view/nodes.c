/* A view's nodes: their counts, their names, and which of them holds which. */
#include <string.h>

#include "cgroup/identity.h"
#include "view/internal.h"

bool node_is_listed(const struct node_set *nodes, const struct node *node)
{
    if (!node->selected || node->dropped || (node->row.kind != ROW_GROUP && is_grouping(nodes)))
        return false;
    if (node->row.active || node == nodes->root)
        return true;
    return !nodes->rules.active_only && (node->row.kind == ROW_CGROUP || node->living > 0);
}

struct node *node_sink(const struct node_set *nodes, const struct node *node)
{
    if (node->group)
        return node->group;
    return node->selected && nodes->rules.self ? NULL : node->above;
}

/* The times of a counter that no CPU has are those of the snapshot, whether or not anything ran. */
static bool shows_work(const struct node_set *nodes, uint32_t counter, const struct tally *tally)
{
    const struct counter *declared = &nodes->table->plan->counters[counter];

    /* A cgroup at rest still has memory. That makes it active only if nothing else can tell. */
    if (declared->traits.kind == KIND_GAUGE && declared->traits.scope == SCOPE_CGROUP)
        return tally->raw > 0 && !nodes->table->has_leaf_counters;
    return tally->raw > 0 || (tally->enabled > 0 && counter_is_per_cpu(declared));
}

bool node_add(const struct node_set *nodes, struct node *node, uint32_t aggr, uint32_t counter,
              const struct tally *part)
{
    node->row.active = node->row.active || shows_work(nodes, counter, part);
    return totals_add(&node->totals, aggr, counter, part);
}

static void clear_counts(struct node *node)
{
    totals_clear(&node->totals);
    waits_clear(node);
    tasks_clear(node);
    node->row.active = false;
    node->top_id = 0;
    node->first = (struct instant){0};
}

static void free_node(struct node *node)
{
    waits_forget_name(node);
    clear_counts(node);
    free(node->identity);
    free(node->name);
    free(node);
}

static void forget_name(struct node_set *nodes, const struct node *node)
{
    if (node->name && hash_map_get_text(&nodes->by_name, node->name) == node)
        hash_map_remove_text(&nodes->by_name, node->name);
}

/* It is no row any more, though it stays while other nodes point to it. */
static void drop(struct node_set *nodes, struct node *node)
{
    node->dropped = true;
    forget_name(nodes, node);
}

void node_collect(struct node_set *nodes, struct node *node)
{
    while (node && node->living == 0 && node->references == 0 && !node_is_listed(nodes, node)) {
        struct node *above = node->above;
        struct node *last = nodes->all.items[--nodes->all.count];

        drop(nodes, node);
        nodes->all.items[node->position] = last;
        last->position = node->position;
        nodes->sorted = false;
        free_node(node);
        if (above)
            above->references--;
        node = above;
    }
}

struct node *node_new(struct node_set *nodes, enum row_kind kind)
{
    struct node *node = calloc(1, sizeof(*node));

    if (!node || !array_push(&nodes->all, node)) {
        free(node);
        return NULL;
    }
    node->row.kind = kind;
    node->row.name = ""; /* it can be listed even if memory runs out before it is named */
    node->position = nodes->all.count - 1;
    node->first = period_end(&nodes->table->period);
    node->selected = kind == ROW_GROUP;
    node->totals.counter_count = nodes->table->plan->counter_count;
    return node;
}

bool node_set_name(struct node_set *nodes, struct node *node, const char *name)
{
    if (node->name && strcmp(node->name, name) == 0)
        return true;

    char *copy = strdup(name);

    if (!copy)
        return false;
    forget_name(nodes, node);
    waits_forget_name(node);
    free(node->name);
    node->row.name = node->name = copy;
    node->rank = selection_rank(nodes->selection, name);
    nodes->sorted = false;
    if (node->row.kind == ROW_GROUP || shares_rows(nodes))
        return hash_map_put_text(&nodes->by_name, copy, node);
    return true;
}

bool node_set_identity(struct node *node, const struct cgroup_identity *identity)
{
    if (!identity || cgroup_identity_equal(node->identity, identity))
        return true;

    struct cgroup_identity *copy = cgroup_identity_copy(identity);

    if (!copy)
        return false;
    free(node->identity);
    node->row.identity = node->identity = copy;
    return true;
}

/* Only leaves' counts travel up the tree; a group holds all those of its members. */
static bool travels(const struct node_set *nodes, uint32_t counter, const struct node *from,
                    const struct node *to)
{
    return nodes->table->totals[counter].split == SPLIT_LEAVES || to == from->group;
}

static void withdraw(const struct node_set *nodes, const struct node *node, struct node *holder)
{
    holder->row.active = false;
    for (uint32_t aggr = 0; aggr < holder->totals.aggr_count; aggr++) {
        const struct sums *part = totals_find(&node->totals, aggr);
        struct sums *sums = holder->totals.by_aggr[aggr];

        for (uint32_t i = 0; sums && i < nodes->table->plan->counter_count; i++) {
            if (part && travels(nodes, i, node, holder))
                tally_subtract(&sums->tallies[i], &part->tallies[i]);
            holder->row.active |= shows_work(nodes, i, &sums->tallies[i]);
        }
    }
}

static bool deposit(const struct node_set *nodes, const struct node *node, struct node *holder)
{
    for (uint32_t aggr = 0; aggr < node->totals.aggr_count; aggr++) {
        const struct sums *part = node->totals.by_aggr[aggr];

        for (uint32_t i = 0; part && i < nodes->table->plan->counter_count; i++) {
            if (travels(nodes, i, node, holder) &&
                !node_add(nodes, holder, aggr, i, &part->tallies[i]))
                return false;
        }
    }
    return true;
}

void node_end_life(const struct node_set *nodes, struct node *node)
{
    if (--node->living == 0) {
        node->row.retired = true;
        node->last = period_end(&nodes->table->period);
    }
}

void node_set_group(struct node_set *nodes, struct node *node, struct node *group)
{
    struct node *former = node->group;

    node->group = group;
    if (group) {
        group->living++;
        group->row.retired = false;
    }
    if (former) {
        node_end_life(nodes, former);
        node_collect(nodes, former);
    }
}

bool node_leads_to(const struct node_set *nodes, const struct node *from, const struct node *to)
{
    while (from && from != to)
        from = node_sink(nodes, from);
    return from == to;
}

static bool leads_to_row(const struct node_set *nodes, const struct node *from)
{
    while (from && !from->selected)
        from = node_sink(nodes, from);
    return from != NULL;
}

/* Takes a node's counts from all that hold them or, since no incarnation's may fall, leaves them.
 */
static void detach(const struct node_set *nodes, struct node *node)
{
    if (nodes->incarnations && leads_to_row(nodes, node_sink(nodes, node))) {
        clear_counts(node);
        node->first = period_end(&nodes->table->period);
        node->row.whole_life = false;
    }
    for (struct node *at = node_sink(nodes, node); at && node->totals.by_aggr;
         at = node_sink(nodes, at))
        withdraw(nodes, node, at);
}

bool node_attach(struct node_set *nodes, struct node *node, struct node *above, struct node *group,
                 bool selected)
{
    struct node *former = node->above;

    if (former == above && node->group == group && node->selected == selected)
        return true;

    const struct node moved = {.above = above, .group = group, .selected = selected};
    /* Those that go on holding its counts are left alone: rounding could lower an estimate. */
    const struct node *kept = node_sink(nodes, node);

    if (!node_leads_to(nodes, node_sink(nodes, &moved), kept)) {
        detach(nodes, node);
        kept = NULL;
    }
    node->selected = selected;
    node_set_group(nodes, node, group);
    node->above = above;
    if (above)
        above->references++;
    if (former) {
        former->references--;
        node_collect(nodes, former);
    }
    for (struct node *at = node_sink(nodes, node); at != kept && node->totals.by_aggr;
         at = node_sink(nodes, at)) {
        if (!deposit(nodes, node, at))
            return false;
    }
    return true;
}

void node_drop(struct node_set *nodes, struct node *node)
{
    drop(nodes, node);
    clear_counts(node);
    node_collect(nodes, node);
}

void nodes_reset(struct node_set *nodes)
{
    for (size_t i = 0; i < FIXED_NODE_COUNT; i++)
        clear_counts(&nodes->fixed[i]);
    ARRAY_FOR_EACH(node, &nodes->all) {
        clear_counts(*node);
        if ((*node)->living == 0)
            drop(nodes, *node);
    }
    /* Backwards, since collecting fills each hole from the end. */
    for (size_t i = nodes->all.count; i-- > 0;) {
        if (i < nodes->all.count)
            node_collect(nodes, nodes->all.items[i]);
    }
    nodes->retired.count = 0;
}

/* A slash sorts before every other byte, so that a subtree stays together. */
static int compare_paths(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;

    const int32_t left = *a == '/' ? 1 : 2 * (uint8_t)*a;
    const int32_t right = *b == '/' ? 1 : 2 * (uint8_t)*b;

    return left - right;
}

static int compare_nodes(const void *left, const void *right)
{
    const struct node *a = *(struct node *const *)left;
    const struct node *b = *(struct node *const *)right;

    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;

    const int order = compare_paths(a->row.name, b->row.name);

    return order ? order : (a->row.id > b->row.id) - (a->row.id < b->row.id);
}

static void sort_nodes(struct node_set *nodes)
{
    if (nodes->sorted || nodes->all.count == 0)
        return;
    qsort(nodes->all.items, nodes->all.count, sizeof(*nodes->all.items), compare_nodes);
    for (size_t i = 0; i < nodes->all.count; i++)
        nodes->all.items[i]->position = i;
    nodes->sorted = true;
}

/* By command name, the cgroups have no rows, and the host holds all tasks. */
static bool list_node(struct node_set *nodes, struct node *node)
{
    const bool by_comm = nodes->task_options.by_comm;
    const struct node *above = by_comm ? NULL : node->above;

    if (by_comm && node->row.kind != ROW_HOST && node->row.kind < ROW_IDLE)
        return true;
    while (above && !node_is_listed(nodes, above))
        above = above->above;
    node->row.parent = above ? &above->row : NULL;
    node->row.index = nodes->listed.count;
    return array_push(&nodes->listed, &node->row) && (by_comm || tasks_list(nodes, node));
}

bool nodes_list(struct node_set *nodes)
{
    struct node *host = &nodes->fixed[NODE_HOST];

    nodes->listed.count = 0;
    sort_nodes(nodes);

    bool ok = tasks_hand_all_up(nodes) && (!nodes->lists_host || list_node(nodes, host));

    ARRAY_FOR_EACH(node, &nodes->all)
        ok = ok && (!node_is_listed(nodes, *node) || list_node(nodes, *node));
    ok = ok && (!nodes->task_options.by_comm || tasks_list(nodes, host));
    for (size_t i = NODE_REMAINDER; i < FIXED_NODE_COUNT; i++) {
        if (nodes->fixed[i].row.active && nodes->table->plan->target == TARGET_CGROUPS)
            ok = ok && list_node(nodes, &nodes->fixed[i]);
    }
    return ok;
}

void nodes_init(struct node_set *nodes, const struct counter_table *table,
                const struct view_options *options)
{
    static const struct view_row rows[FIXED_NODE_COUNT] = {
        {ROW_HOST, .name = ""},
        {ROW_REMAINDER, .name = "(tasks in /)"},
        {ROW_IDLE, .name = "(idle)"},
        {ROW_OVERFLOW, .name = "(overflow)"},
        {ROW_OUTSIDE, .name = "(outside)"},
    };

    *nodes = (struct node_set){
        .table = table,
        .selection = options->selection,
        .incarnations = options->incarnations,
        .has_remainder = options->remainder,
        .blames = options->blames,
        .lists_host = table->plan->target != TARGET_CGROUPS,
        .task_options = options->tasks,
    };
    nodes->task_options.limit = options->tasks.limit ?: DEFAULT_TASK_LIMIT;
    if (table->plan->target == TARGET_CGROUPS)
        nodes->rules = *selection_rules(options->selection);
    for (size_t i = 0; i < FIXED_NODE_COUNT; i++) {
        /* Living, since one can be above a node, and must not be collected with it. */
        nodes->fixed[i] = (struct node){
            .row = rows[i], .totals.counter_count = table->plan->counter_count, .living = 1};
    }
    if (is_grouping(nodes))
        nodes->fixed[NODE_REMAINDER].row.name = "(other)";
}

void nodes_free(struct node_set *nodes)
{
    ARRAY_FOR_EACH(node, &nodes->all)
        free_node(*node);
    array_free(&nodes->all);
    nodes_reset(nodes);
    hash_map_free(&nodes->own);
    hash_map_free(&nodes->nearest);
    hash_map_free(&nodes->by_name);
    waits_forget_name(&nodes->fixed[NODE_REMAINDER]);
    hash_map_free(&nodes->culprit_names);
    array_free(&nodes->listed);
    array_free(&nodes->retired);
    buffer_free(&nodes->key);
}
