/* Keeps a view's nodes in step with the cgroup tree. */
#include "cgroup/identity.h"
#include "view/internal.h"

/* Beside groups, what reaches the root is in none of them, and goes on to the remainder. */
static bool remainder_is_above_root(const struct node_set *nodes)
{
    return nodes->has_remainder && is_grouping(nodes);
}

/* NULL when out of memory. */
static const char *group_name(struct node_set *nodes, const struct cgroup_identity *identity)
{
    buffer_truncate(&nodes->key, 0);
    grouping_key(&nodes->rules.grouping, identity, &nodes->key);
    return nodes->key.failed ? NULL : nodes->key.bytes;
}

static bool find_group(struct node_set *nodes, const struct cgroup *cgroup, struct node **out)
{
    const char *name = group_name(nodes, cgroup->identity);

    if (!name)
        return false;
    *out = hash_map_get_text(&nodes->by_name, name);
    if (*out)
        return true;
    *out = node_new(nodes, ROW_GROUP);
    if (!*out)
        return false;
    return node_set_name(nodes, *out, name) && node_set_identity(*out, cgroup->identity);
}

static struct node *nearest_node(const struct node_set *nodes, const struct cgroup *cgroup)
{
    struct node *node = cgroup ? hash_map_get(&nodes->own, cgroup->id) : NULL;

    return node || !cgroup ? node : hash_map_get(&nodes->nearest, cgroup->id);
}

/* Makes `node`, or else a new one, the cgroup's own. NULL when out of memory. */
static struct node *adopt(struct node_set *nodes, struct node *node, const struct cgroup *cgroup)
{
    if (!node)
        node = node_new(nodes, ROW_CGROUP);
    if (!node || !hash_map_put(&nodes->own, cgroup->id, node))
        return NULL;
    hash_map_remove(&nodes->nearest, cgroup->id);
    node->living++;
    node->row.id = cgroup->id;
    node->row.retired = false;
    node->row.whole_life = cgroup->born_ns != 0 && cgroup->changed;
    return node;
}

static bool describe(struct node_set *nodes, struct node *node, const struct cgroup *cgroup)
{
    if (node->row.id != cgroup->id)
        return true;
    node->row.born_ns = cgroup->born_ns;
    node->row.died_ns = cgroup->died_ns;
    node->row.whole_life &= !cgroup->by_scan;
    if (!cgroup->parent)
        nodes->root = node;
    return node_set_name(nodes, node, cgroup->path) && node_set_identity(node, cgroup->identity);
}

/* Brings the view up to date with one cgroup, after its parent. */
static bool follow(struct node_set *nodes, const struct cgroup *cgroup)
{
    struct node *own = hash_map_get(&nodes->own, cgroup->id);
    struct node *above = !cgroup->parent && remainder_is_above_root(nodes)
                             ? &nodes->fixed[NODE_REMAINDER]
                             : nearest_node(nodes, cgroup->parent);
    struct node *node = own;
    struct node *group = NULL;
    const bool selected = selection_has(nodes->selection, cgroup);

    if (!node && shares_rows(nodes))
        node = hash_map_get_text(&nodes->by_name, cgroup->path);
    if (selected && is_grouping(nodes) && !find_group(nodes, cgroup, &group))
        return false;
    if (!own && !selected && !nodes->rules.by_identity)
        return !above || hash_map_put(&nodes->nearest, cgroup->id, above);
    if (!own)
        node = adopt(nodes, node, cgroup);
    return node && describe(nodes, node, cgroup) &&
           node_attach(nodes, node, above, group, selected);
}

static bool follow_subtree(struct node_set *nodes, const struct cgroup *top)
{
    for (const struct cgroup *at = top; at; at = cgroup_next(top, at)) {
        if (!follow(nodes, at))
            return false;
    }
    return true;
}

/* A renamed cgroup may have gained a node, which its descendants must then lead to. */
static bool follow_changes(struct node_set *nodes, const struct cgroup_tree *tree)
{
    ARRAY_FOR_EACH(change, &tree->changes) {
        const struct cgroup *cgroup = *change;
        const struct node *before = nearest_node(nodes, cgroup);

        if (!follow(nodes, cgroup) ||
            (before && before != nearest_node(nodes, cgroup) && !follow_subtree(nodes, cgroup)))
            return false;
    }
    return true;
}

/* Ends the lives of the last run's cgroups. The next run's go on with the rows at their paths. */
static void let_go_of_tree(struct node_set *nodes)
{
    HASH_MAP_FOR_EACH(entry, &nodes->own) {
        struct node *node = entry->value;

        node_end_life(nodes, node);
        node_set_group(nodes, node, NULL);
        node_collect(nodes, node);
    }
    hash_map_free(&nodes->own);
    hash_map_free(&nodes->nearest);
    nodes->root = NULL;
    nodes->following = nodes->new_tree = false;
}

/* Says which of the rows that are no cgroups the root holds. */
static void hang_on_root(struct node_set *nodes)
{
    struct node *root = remainder_is_above_root(nodes) ? NULL : nodes->root;

    nodes->fixed[NODE_REMAINDER].above = root;
    nodes->fixed[NODE_IDLE].above = nodes->fixed[NODE_OVERFLOW].above =
        nodes->fixed[NODE_OUTSIDE].above = nodes->table->period.partial ? NULL : root;
    if (root)
        root->row.holds_idle = !nodes->table->period.partial;
}

bool follow_tree(struct node_set *nodes, const struct cgroup_tree *tree)
{
    if (nodes->new_tree)
        let_go_of_tree(nodes);
    if (!(nodes->following ? follow_changes(nodes, tree) : follow_subtree(nodes, tree->root)))
        return false;
    nodes->following = true;
    hang_on_root(nodes);
    return true;
}

/* A member that ran, but was gone before it could be read, leaves a hole in its group. */
static bool note_unread(const struct node_set *nodes, const struct node *node)
{
    const struct tally hole = {.flags = TALLY_FAILED};

    for (uint32_t aggr = 0; node->row.active && aggr < node->totals.aggr_count; aggr++) {
        const struct sums *sums = node->totals.by_aggr[aggr];

        for (uint32_t i = 0; sums && i < nodes->table->plan->counter_count; i++) {
            const struct counter_total *total = &nodes->table->totals[i];

            if (total->counted && total->split == SPLIT_SUBTREES && !sums->tallies[i].flags &&
                nodes->table->plan->counters[i].traits.kind == KIND_TOTAL &&
                !node_add(nodes, node->group, aggr, i, &hole))
                return false;
        }
    }
    return true;
}

static bool retire(struct node_set *nodes, struct node *node)
{
    node_end_life(nodes, node);
    if (node->living > 0)
        return true;
    if (node == nodes->root) {
        nodes->root = NULL;
        hang_on_root(nodes);
    }
    if (!tasks_hand_up(nodes, node) || (node->group && !note_unread(nodes, node)))
        return false;

    const struct node *row = node->group ? node->group : node;
    const bool last = row == node || row->living == 1;

    /* A group that never ran goes with its last member. */
    if (last && node_is_listed(nodes, row) && (row == node || row->row.active) &&
        !array_push(&nodes->retired, &row->row))
        return false;
    node_set_group(nodes, node, NULL);
    node_collect(nodes, node);
    return true;
}

bool follow_retirements(struct node_set *nodes, const struct cgroup_tree *tree)
{
    ARRAY_FOR_EACH(change, &tree->changes) {
        const uint64_t id = (*change)->id;
        struct node *node = hash_map_get(&nodes->own, id);

        if (!(*change)->retired)
            continue;
        hash_map_remove(&nodes->own, id);
        hash_map_remove(&nodes->nearest, id);
        if (node && !retire(nodes, node))
            return false;
    }
    return true;
}
