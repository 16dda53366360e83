/* Shows another party's snapshots as those of a plan's own counters. */
#include <string.h>

#include "api/internal.h"

/* A percentile has no readings, and is counted whenever wait_time is. */
static bool comes_with(const struct counter_key *ours, const struct counter_key *theirs)
{
    return counter_key_wait_quantile(ours) > 0 && counter_key_is_tool(theirs, TOOL_WAIT_TIME);
}

static uint32_t own_source(const struct plan *plan, uint32_t ours)
{
    for (uint32_t i = 0; i < ours; i++) {
        if (comes_with(&plan->counters[ours].key, &plan->counters[i].key))
            return i;
    }
    return ours;
}

bool projection_init(struct projection *projection, const struct plan *plan)
{
    const size_t count = plan->counter_count;

    projection->plan = plan;
    projection->sources = calloc(count + 1, sizeof(*projection->sources));
    projection->disabled = calloc(count + 1, sizeof(*projection->disabled));
    for (uint32_t i = 0; projection->sources && i < count; i++)
        projection->sources[i] = own_source(plan, i);
    return projection->sources && projection->disabled &&
           snapshot_init(&projection->room, plan->counter_count);
}

static struct counter_key *canonical_keys(const struct counter *counters, uint32_t count,
                                          const struct machine *machine)
{
    struct counter_key *keys = calloc((size_t)count + 1, sizeof(*keys));
    struct error unused;

    for (uint32_t i = 0; keys && i < count; i++) {
        if (counter_key_canonical(&counters[i].key, machine, &keys[i], &unused) < 0)
            keys[i] = counters[i].key;
    }
    return keys;
}

/* The histogram of waits is of all CPUs, and by cgroup. */
static bool keeps_histogram(const struct projection *projection)
{
    return !projection->cpus && !projection->drops_tree;
}

struct binder {
    const struct plan *plan;
    const struct recording_setup *setup;
    const struct cpu_set *online;
    struct counter_key *ours, *theirs;
    bool keeps_histogram;
};

static bool stands_for(const struct binder *binder, uint32_t theirs, uint32_t ours)
{
    if (!counter_key_equal(&binder->theirs[theirs], &binder->ours[ours]) &&
        !(binder->keeps_histogram && comes_with(&binder->ours[ours], &binder->theirs[theirs])))
        return false;

    struct cpu_set wanted = binder->plan->counters[ours].cpus, there;

    cpu_set_intersect(&wanted, binder->online);
    there = wanted;
    cpu_set_intersect(&there, &binder->setup->counters[theirs].cpus);
    return cpu_set_equal(&there, &wanted);
}

/* Among the members of the group that `leader` leads, or among all for NO_SOURCE. */
static uint32_t find_source(const struct binder *binder, uint32_t ours, uint32_t leader)
{
    for (uint32_t i = 0; i < binder->setup->counter_count; i++) {
        if ((leader == NO_SOURCE || binder->setup->counters[i].leader == leader) &&
            stands_for(binder, i, ours))
            return i;
    }
    return NO_SOURCE;
}

/* A group that has all of ours, so that a ratio is of counts that were taken together. */
static uint32_t find_group(const struct binder *binder, uint32_t leader)
{
    for (uint32_t i = 0; i < binder->setup->counter_count; i++) {
        const uint32_t group = binder->setup->counters[i].leader;
        bool has_all = stands_for(binder, i, leader);

        for (uint32_t j = leader + 1; has_all && j < binder->plan->counter_count; j++)
            has_all = binder->plan->counters[j].leader != leader ||
                      find_source(binder, j, group) != NO_SOURCE;
        if (has_all)
            return group;
    }
    return NO_SOURCE;
}

static void bind_group(const struct binder *binder, uint32_t leader, uint32_t *sources)
{
    const uint32_t group = find_group(binder, leader);

    for (uint32_t i = leader; i < binder->plan->counter_count; i++) {
        const struct counter *counter = &binder->plan->counters[i];

        if (counter->leader == leader)
            sources[i] =
                counter->traits.scope == SCOPE_GLOBAL ? NO_SOURCE : find_source(binder, i, group);
    }
}

static const struct counter *first_unbound(const struct projection *projection,
                                           const uint32_t *counters, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct counter *counter = &projection->plan->counters[counters[i]];

        if (projection->sources[counters[i]] == NO_SOURCE && counter->traits.scope != SCOPE_GLOBAL)
            return counter;
    }
    return NULL;
}

static const struct counter *find_lack(const struct projection *projection)
{
    const struct plan *plan = projection->plan;
    const struct counter *lack = NULL;

    for (uint32_t i = 0; i < plan->event_count && !lack; i++)
        lack = first_unbound(projection, plan->events[i].counters, plan->events[i].counter_count);
    for (uint32_t i = 0; i < plan->metric_count; i++) {
        const struct plan_metric *metric = &plan->metrics[i];

        for (uint32_t j = 0; j < metric->metric->input_count && !lack; j++)
            lack = first_unbound(projection, metric->bindings[j].counters,
                                 metric->bindings[j].counter_count);
    }
    return lack;
}

/* Says what differs, if the other party has something like it. */
static int refuse_lack(const struct binder *binder, const struct counter *lack, struct error *err)
{
    const struct counter_key *key = &binder->ours[lack - binder->plan->counters];

    error_set(err, ERROR_INPUT, 0, "it does not count %s", lack->name);
    for (uint32_t i = 0; i < binder->setup->counter_count; i++) {
        const struct counter *theirs = &binder->setup->counters[i];

        if (counter_key_equal(&binder->theirs[i], key)) {
            struct buffer cpus = {0};

            cpu_set_format(&theirs->cpus, &cpus);
            error_set(err, ERROR_INPUT, 0, "it counts %s only with -C %s", lack->name,
                      buffer_text(&cpus));
            buffer_free(&cpus);
            break;
        }
        if (counter_key_same_event(&binder->theirs[i], key))
            error_set(err, ERROR_INPUT, 0, "its %s differs in its modifiers, such as :u and :k",
                      theirs->name);
        else if (strcmp(theirs->name, lack->name) == 0)
            error_set(err, ERROR_INPUT, 0, "its %s differs in its encoding or filter", lack->name);
    }
    return -EINVAL;
}

int projection_bind(struct projection *projection, const struct recording_setup *setup,
                    const struct machine *machine, struct error *err)
{
    const struct plan *plan = projection->plan;
    const struct binder binder = {
        .plan = plan,
        .setup = setup,
        .online = &machine->online,
        .ours = canonical_keys(plan->counters, plan->counter_count, machine),
        .theirs = canonical_keys(setup->counters, setup->counter_count, machine),
        .keeps_histogram = keeps_histogram(projection),
    };
    const bool has_keys = binder.ours && binder.theirs;

    for (uint32_t i = 0; has_keys && i < plan->counter_count; i++) {
        if (plan->counters[i].leader == i)
            bind_group(&binder, i, projection->sources);
    }

    const struct counter *lack = has_keys ? find_lack(projection) : NULL;
    const int result = lack ? refuse_lack(&binder, lack, err) : 0;

    free(binder.ours);
    free(binder.theirs);
    return has_keys ? result : error_no_memory(err);
}

static const struct counter *first_unsupported(const struct projection *projection,
                                               const struct snapshot *whole,
                                               const uint32_t *counters, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct counter *counter = &projection->plan->counters[counters[i]];
        const uint32_t source = projection->sources[counters[i]];

        if (source != NO_SOURCE && whole->counters[source].status == COUNTER_UNSUPPORTED &&
            counter->key.type == COUNTER_TYPE_TOOL)
            return counter;
    }
    return NULL;
}

const struct counter *projection_find_unsupported(const struct projection *projection,
                                                  const struct snapshot *whole)
{
    const struct plan *plan = projection->plan;
    const struct counter *found = NULL;

    for (uint32_t i = 0; i < plan->event_count && !found; i++) {
        const struct plan_event *event = &plan->events[i];

        /* Those that a metric of -M implies are rows too. */
        if (event->origin != ORIGIN_DEFAULT)
            found = first_unsupported(projection, whole, event->counters, event->counter_count);
    }
    return found;
}

static struct counter_state project_state(const struct projection *projection,
                                          const struct snapshot *whole, uint32_t index)
{
    const struct counter *counter = &projection->plan->counters[index];
    struct counter_state state = {.status = COUNTER_LACKING};

    if (projection->sources[index] != NO_SOURCE)
        state = whole->counters[projection->sources[index]];
    else if (counter->traits.scope == SCOPE_GLOBAL)
        state = (struct counter_state){
            .split = SPLIT_EVERYWHERE,
            .value = counter_is_wall_clock(counter) ? whole->active_ns : counter->constant,
        };
    if (!keeps_histogram(projection) && counter_key_wait_quantile(&counter->key) > 0)
        state.status = COUNTER_LACKING;
    if (projection->disabled[index] && state.status == COUNTER_COUNTED) {
        state.status = COUNTER_DISABLED;
        state.value = 0;
    }
    return state;
}

/* Uncore counts belong to no CPU in particular, so they stay. */
static bool keeps_reading(const struct projection *projection, const struct cell *cell,
                          uint32_t index, bool on_our_cpus)
{
    if (projection->sources[index] == NO_SOURCE || projection->disabled[index] ||
        counter_key_wait_quantile(&projection->plan->counters[index].key) > 0)
        return false;
    if (projection->drops_tree && cell->owner != OWNER_HOST &&
        projection->room.counters[index].split != SPLIT_LEAVES)
        return false;
    return on_our_cpus || counter_is_uncore(&projection->plan->counters[index]);
}

static struct reading *copy_cell(struct projection *projection, const struct cell *cell)
{
    struct reading *readings = snapshot_add_cell(&projection->room, OWNER_HOST, cell->cpu);

    if (readings && !projection->drops_tree)
        *snapshot_last_cell(&projection->room) = *cell;
    return readings;
}

/* False when out of memory. */
static bool project_cell(struct projection *projection, const struct snapshot *whole, size_t index)
{
    const struct cell *cell = &whole->cells.items[index];
    const struct reading *readings = snapshot_readings(whole, index);
    const bool on_our_cpus =
        !projection->cpus || (cell->cpu != CPU_ANY && cpu_set_has(projection->cpus, cell->cpu));
    struct reading *copy = NULL;

    for (uint32_t i = 0; i < projection->room.counter_count; i++) {
        if (!keeps_reading(projection, cell, i, on_our_cpus) ||
            readings[projection->sources[i]].state == READING_ABSENT)
            continue;
        copy = copy ? copy : copy_cell(projection, cell);
        if (!copy)
            return false;
        copy[i] = readings[projection->sources[i]];
    }
    return copy || !cell->shared || !on_our_cpus || copy_cell(projection, cell);
}

static bool keeps_cells(const struct projection *projection, const struct snapshot *whole)
{
    bool same = !projection->cpus && !projection->drops_tree &&
                whole->counter_count == projection->room.counter_count;

    for (uint32_t i = 0; same && i < whole->counter_count; i++)
        same = !projection->disabled[i] &&
               (projection->sources[i] == i || (projection->sources[i] == NO_SOURCE &&
                                                whole->counters[i].split == SPLIT_EVERYWHERE));
    return same;
}

bool projection_apply(struct projection *projection, const struct snapshot *whole,
                      struct snapshot *out)
{
    struct snapshot *room = &projection->room;

    snapshot_clear(room);
    for (uint32_t i = 0; i < room->counter_count; i++)
        room->counters[i] = project_state(projection, whole, i);
    *out = *whole;
    out->counters = room->counters;
    if (keeps_cells(projection, whole))
        return true;
    for (size_t i = 0; i < whole->cells.count; i++) {
        if (!project_cell(projection, whole, i))
            return false;
    }
    out->counter_count = room->counter_count;
    out->cells = room->cells;
    out->readings = room->readings;
    /* The trace is not kept by CPU. */
    if (projection->cpus || projection->drops_tree)
        out->waits = (struct wait_trace){0};
    if (projection->drops_tree)
        out->tree = NULL;
    return true;
}

void projection_free(struct projection *projection)
{
    free(projection->sources);
    free(projection->disabled);
    snapshot_free(&projection->room);
    *projection = (struct projection){0};
}
