/* Adds a snapshot's trace of waits to the nodes. blame.c reads them. */
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "view/internal.h"

static void release_name(struct culprit_name *name)
{
    if (--name->references > 0)
        return;
    hash_map_remove_text(name->all, name->text);
    free(name);
}

void waits_forget_name(struct node *node)
{
    if (!node->culprit_name)
        return;
    if (node->culprit_name->row == &node->row)
        node->culprit_name->row = NULL;
    release_name(node->culprit_name);
    node->culprit_name = NULL;
}

static struct culprit_name *name_as_culprit(struct node_set *nodes, struct node *node)
{
    if (node->culprit_name)
        return node->culprit_name;

    struct culprit_name *name = hash_map_get_text(&nodes->culprit_names, node->row.name);

    if (!name) {
        const size_t size = strlen(node->row.name) + 1;

        name = calloc(1, sizeof(*name) + size);
        if (!name)
            return NULL;
        name->all = &nodes->culprit_names;
        if (!hash_map_put_text(name->all, memcpy(name->text, node->row.name, size), name)) {
            free(name);
            return NULL;
        }
    }
    name->references++;
    name->row = &node->row;
    return node->culprit_name = name;
}

void waits_forget_neighbour(struct neighbour *neighbour)
{
    release_name(neighbour->name);
    free(neighbour);
}

void waits_clear(struct node *node)
{
    struct node_waits *waits = node->waits;

    if (!waits)
        return;
    HASH_MAP_FOR_EACH(entry, &waits->neighbours)
        waits_forget_neighbour(entry->value);
    hash_map_free(&waits->neighbours);
    for (uint32_t i = 0; i < VIEW_BASELINE_LIMIT; i++)
        free(waits->since[i]);
    free(waits);
    node->waits = NULL;
}

static struct node_waits *get_waits(struct node *node)
{
    if (!node->waits && (node->waits = calloc(1, sizeof(*node->waits))))
        node->waits->since[NO_BASELINE] = &node->waits->all;
    return node->waits;
}

#define FOR_EACH_SUMS(sums, waits)                                                                 \
    for (struct wait_sums * *(sums) = (waits)->since; (sums) <= &(waits)->since[NO_BASELINE];      \
         (sums)++)                                                                                 \
        if (*(sums))

static struct wait_sums *get_baseline(struct node *node, uint32_t baseline)
{
    struct node_waits *waits = get_waits(node);

    if (waits && !waits->since[baseline] && (waits->since[baseline] = malloc(sizeof(waits->all))))
        *waits->since[baseline] = waits->all;
    return waits ? waits->since[baseline] : NULL;
}

bool waits_set_baseline(struct node *node, uint32_t baseline, struct node *heir)
{
    if (!node->waits)
        return true;

    struct wait_sums *own = get_baseline(node, baseline);
    struct wait_sums *heirs = heir ? get_baseline(heir, baseline) : NULL;

    if (!own || (heir && !heirs))
        return false;
    if (heirs) {
        heirs->ns += own->ns;
        heirs->waits += own->waits;
        heirs->longest_ns = MAX(heirs->longest_ns, own->longest_ns);
        for (size_t i = 0; i < LENGTH_OF(own->by_cause); i++)
            heirs->by_cause[i] += own->by_cause[i];
        for (size_t i = 0; i < WAIT_BUCKETS; i++)
            heirs->histogram[i] += own->histogram[i];
    }
    *own = (struct wait_sums){0};
    return true;
}

/* The first node from here up that keeps waits. A group keeps those of its members. */
static struct node *keeper(struct node *node)
{
    return node && node->group ? node->group : node;
}

static struct node *first_keeper(struct rollup *rollup, uint64_t owner)
{
    if (rollup->table->plan->target != TARGET_CGROUPS)
        return &rollup->nodes->fixed[NODE_HOST];
    return keeper(rollup_leaf_node(rollup, owner));
}

#define FOR_EACH_KEEPER(node, rollup, owner)                                                       \
    for (struct node * (node) = first_keeper(rollup, owner); (node);                               \
         (node) = keeper(node_sink((rollup)->nodes, node)))

/* Under a budget a whole is rounded up and its parts down, so that what is unknown never falls. */
static uint64_t stretch(const struct rollup *rollup, uint64_t amount, double (*rounded)(double))
{
    return rollup->budget_factor > 1
               ? round_saturating(rounded((double)amount * rollup->budget_factor))
               : amount;
}

static bool add_cell(struct rollup *rollup, uint64_t owner, const struct reading *readings)
{
    const struct counter_table *table = rollup->table;
    const uint64_t ns = table->wait_time == NO_COUNTER ? 0 : readings[table->wait_time].count;
    const uint64_t count = table->waits == NO_COUNTER ? 0 : readings[table->waits].count;

    if (ns == 0 && count == 0)
        return true;
    FOR_EACH_KEEPER(node, rollup, owner)
    {
        if (!get_waits(node))
            return false;
        FOR_EACH_SUMS(sums, node->waits)
        {
            (*sums)->ns += stretch(rollup, ns, ceil);
            (*sums)->waits += stretch(rollup, count, round);
        }
    }
    return true;
}

static bool add_bucket(struct rollup *rollup, const struct wait_bucket *bucket)
{
    const uint32_t index = wait_bucket_of(bucket->longest_ns);

    FOR_EACH_KEEPER(node, rollup, bucket->owner)
    {
        if (!get_waits(node))
            return false;
        /* A wait ends when its task runs, and the percentiles may be all that is counted. */
        node->row.active |= rollup->table->has_quantiles;
        FOR_EACH_SUMS(sums, node->waits)
        {
            (*sums)->histogram[index] += stretch(rollup, bucket->count, round);
            (*sums)->longest_ns = MAX((*sums)->longest_ns, bucket->longest_ns);
        }
    }
    return true;
}

/* The nearest row that holds a node's counts and has a name to blame, or NULL. */
static struct node *culprit_row(struct node_set *nodes, struct node *node)
{
    if (node == &nodes->fixed[NODE_REMAINDER])
        return is_grouping(nodes) ? NULL : node;
    if (node == &nodes->fixed[NODE_OUTSIDE] || node == &nodes->fixed[NODE_OVERFLOW])
        return NULL;
    while (node && (!node->selected || node->group))
        node = node_sink(nodes, node);
    return node;
}

static bool add_neighbour(struct node_set *nodes, struct node_waits *waits, struct node *row,
                          uint64_t ns, uint64_t recent_ns)
{
    struct culprit_name *name = name_as_culprit(nodes, row);

    if (!name)
        return false;

    struct neighbour *neighbour = hash_map_get(&waits->neighbours, (uintptr_t)name);

    if (!neighbour) {
        neighbour = calloc(1, sizeof(*neighbour));
        if (!neighbour || !hash_map_put(&waits->neighbours, (uintptr_t)name, neighbour)) {
            free(neighbour);
            return false;
        }
        neighbour->name = name;
        name->references++;
    }
    neighbour->ns += ns;
    neighbour->recent_ns += recent_ns;
    return true;
}

static bool add_cause(struct rollup *rollup, const struct wait_cause *item)
{
    struct node_set *nodes = rollup->nodes;
    const uint64_t ns = stretch(rollup, item->ns, floor);
    const bool is_cgroup = item->culprit != OWNER_IDLE && item->culprit != OWNER_THROTTLED;
    struct node *holder = is_cgroup ? rollup_leaf_node(rollup, item->culprit) : NULL;
    struct node *row = culprit_row(nodes, holder);
    enum cause cause = row                           ? CAUSE_NEIGHBOUR
                       : is_cgroup                   ? CAUSE_OTHER
                       : item->culprit == OWNER_IDLE ? CAUSE_IDLE
                                                     : CAUSE_THROTTLED;

    FOR_EACH_KEEPER(node, rollup, item->victim)
    {
        /* All that hold this node hold the culprit too. */
        if (cause != CAUSE_SELF && node_leads_to(nodes, holder, node))
            cause = CAUSE_SELF;
        if (!get_waits(node) ||
            (cause == CAUSE_NEIGHBOUR && !add_neighbour(nodes, node->waits, row, ns, ns)))
            return false;
        FOR_EACH_SUMS(sums, node->waits)
        (*sums)->by_cause[cause] += ns;
    }
    return true;
}

bool waits_add(struct rollup *rollup, const struct snapshot *snapshot)
{
    if (!rollup->nodes->blames && !rollup->table->has_quantiles)
        return true;
    for (size_t i = 0; i < snapshot->cells.count; i++) {
        if (!add_cell(rollup, snapshot->cells.items[i].owner, snapshot_readings(snapshot, i)))
            return false;
    }
    ARRAY_FOR_EACH(bucket, &snapshot->waits.buckets) {
        if (!add_bucket(rollup, bucket))
            return false;
    }
    ARRAY_FOR_EACH(cause, &snapshot->waits.causes) {
        if (rollup->nodes->blames && !add_cause(rollup, cause))
            return false;
    }
    return true;
}

struct view_row *view_any_row(const struct view *view, size_t index)
{
    return index < view->nodes.all.count ? &view->nodes.all.items[index]->row : NULL;
}

bool view_restore_waits(struct view *view, const struct view_row *row, const struct wait_sums *sums)
{
    struct node_waits *waits = get_waits(view->nodes.all.items[node_of(row)->position]);

    if (waits)
        waits->all = *sums;
    return waits != NULL;
}

bool view_restore_culprit(struct view *view, const struct view_row *row,
                          const struct culprit *culprit)
{
    struct node *const *all = view->nodes.all.items;
    struct node_waits *waits = get_waits(all[node_of(row)->position]);

    return waits && add_neighbour(&view->nodes, waits, all[node_of(culprit->row)->position],
                                  culprit->ns, culprit->recent_ns);
}

void waits_find_counters(struct counter_table *table)
{
    table->wait_time = table->waits = NO_COUNTER;
    for (uint32_t i = 0; i < table->plan->counter_count; i++) {
        const struct counter_key *key = &table->plan->counters[i].key;

        if (counter_key_is_tool(key, TOOL_WAIT_TIME))
            table->wait_time = i;
        if (counter_key_is_tool(key, TOOL_WAITS))
            table->waits = i;
        table->has_quantiles |= counter_key_wait_quantile(key) > 0;
    }
}
