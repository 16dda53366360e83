/* Gives metrics their counters: shared where possible, and packed into groups that fit the PMU. */
#include <string.h>

#include "plan/internal.h"

/* One distinct counter that a metric needs. */
struct demand {
    struct want want;
    const char *identity; /* see match_input_identity() */
    uint32_t copy;        /* how many earlier demands have this key */
};

struct demands {
    struct demand *items;
    size_t count, capacity;
};

static bool add_demand(struct demands *demands, const struct want *want, const char *identity)
{
    uint32_t copy = 0;

    ARRAY_FOR_EACH(other, demands) {
        if (!counter_key_equal(other->want.key, want->key))
            continue;
        if (!identity || !other->identity || strcmp(identity, other->identity) == 0) {
            other->identity = other->identity ? other->identity : identity;
            return true;
        }
        copy++;
    }
    return array_push(demands, (struct demand){*want, identity, copy});
}

/* Comes after the demands themselves, so that a slots among them keeps its name. */
static int add_slots(struct draft *draft, struct demands *demands, struct error *err)
{
    for (size_t i = 0; i < demands->count; i++) {
        struct want slots;

        if (!demands->items[i].want.instance->needs_slots)
            continue;

        const int result = draft_want_slots(draft, &demands->items[i].want, &slots, err);

        if (result < 0)
            return result;
        if (!add_demand(demands, &slots, NULL))
            return error_no_memory(err);
    }
    return 0;
}

static int list_demands(struct draft *draft, const struct match_input *inputs, uint32_t count,
                        bool with_optional, struct demands *demands, struct error *err)
{
    for (const struct match_input *input = inputs; input < inputs + count; input++) {
        if (input->optional && !with_optional)
            continue;
        for (size_t i = 0; i < input->resolved->event.instance_count; i++) {
            const struct want want = want_of(input->resolved, i);

            if (!add_demand(demands, &want, match_input_identity(input)))
                return error_no_memory(err);
        }
    }
    return add_slots(draft, demands, err);
}

static bool is_equal(const struct draft *draft, uint32_t index, const struct demand *demand)
{
    return draft->pool.counters.items[index].key.exclude == demand->want.key->exclude;
}

/* Whether a group, or with NO_GROUP the whole draft, has the demand's counter. */
static bool is_met(const struct draft *draft, const struct demand *demand, uint32_t group)
{
    uint32_t copies = 0;

    MATCH_POOL_FOR_EACH(index, &draft->pool, demand->want.key) {
        if (group == NO_GROUP || draft->counters.items[index].group == group)
            copies += is_equal(draft, index, demand);
    }
    return copies > demand->copy;
}

/*
 * The matcher puts a name before a group. Copies of a counter therefore all take the first one's
 * name, so that each metric finds the copy that is grouped with its other events.
 */
static int add_counter(struct draft *draft, const struct demand *demand, uint32_t *index,
                       struct error *err)
{
    const char *name = demand->want.instance->name;

    MATCH_POOL_FOR_EACH(other, &draft->pool, demand->want.key) {
        if (demand->copy == 0 && is_equal(draft, other, demand) &&
            draft->counters.items[other].movable)
            name = draft->counters.items[other].counter.name;
    }

    const int result = draft_add(draft, &demand->want, index, err);

    if (result == 0)
        draft->counters.items[*index].counter.name = name;
    return result;
}

/* Moves a counter that stands alone into the group, or else adds one. */
static int enlist(struct draft *draft, const struct demand *demand, uint32_t group,
                  struct error *err)
{
    uint32_t chosen = MATCH_NONE;

    MATCH_POOL_FOR_EACH(index, &draft->pool, demand->want.key) {
        const struct draft_counter *counter = &draft->counters.items[index];

        if (counter->group == NO_GROUP && (counter->movable || counter->slots) &&
            is_equal(draft, index, demand))
            chosen = index;
    }

    const int result = chosen == MATCH_NONE ? add_counter(draft, demand, &chosen, err) : 0;

    return result < 0 ? result : draft_join(draft, group, chosen, err);
}

/* How many counters a group would have to gain, or UINT32_MAX if it cannot. */
static uint32_t cost_of_group(const struct draft *draft, const struct demands *demands,
                              const struct capacity *capacity, uint32_t index)
{
    const struct draft_group *group = &draft->groups.items[index];
    struct load load = capacity->idle;
    uint32_t missing = 0;

    ARRAY_FOR_EACH(member, &group->members)
        load_add(&load, capacity, &draft->pool.counters.items[*member].key,
                 draft->counters.items[*member].counter.counter_mask);

    const uint32_t generic_before = load.generic;

    ARRAY_FOR_EACH(demand, demands) {
        if (!is_met(draft, demand, index)) {
            load_add(&load, capacity, demand->want.key, demand->want.instance->counter_mask);
            missing++;
        }
    }
    if (missing == 0)
        return 0;
    if (group->braced || !load_fits(&load, capacity) ||
        (capacity->generic == 0 && load.generic > generic_before))
        return UINT32_MAX;
    return missing;
}

/* Only a group that has one of the counters already is worth extending. */
static int pack(struct draft *draft, const struct demands *demands, const struct capacity *capacity,
                struct error *err)
{
    uint32_t best = NO_GROUP, best_cost = UINT32_MAX;
    int result = 0;

    ARRAY_FOR_EACH(demand, demands) {
        MATCH_POOL_FOR_EACH(index, &draft->pool, demand->want.key) {
            const uint32_t group = draft->counters.items[index].group;

            if (group == NO_GROUP || group == best || !is_equal(draft, index, demand))
                continue;

            const uint32_t cost = cost_of_group(draft, demands, capacity, group);

            if (cost < best_cost) {
                best = group;
                best_cost = cost;
            }
        }
    }
    if (best == NO_GROUP)
        result = draft_add_group(draft, false, true, &best, err);
    ARRAY_FOR_EACH(demand, demands) {
        if (result == 0 && !is_met(draft, demand, best))
            result = enlist(draft, demand, best, err);
    }
    return result;
}

static bool fits_alone(const struct demands *demands, const struct capacity *capacity)
{
    struct load load = capacity->idle;

    ARRAY_FOR_EACH(demand, demands)
        load_add(&load, capacity, demand->want.key, demand->want.instance->counter_mask);
    return load_fits(&load, capacity);
}

static void keep_topdown(struct demands *demands)
{
    size_t kept = 0;

    ARRAY_FOR_EACH(demand, demands) {
        if (demand->want.instance->slots || demand->want.instance->needs_slots)
            demands->items[kept++] = *demand;
    }
    demands->count = kept;
}

/* `demands` are all on one PMU. */
static int group_on_pmu(struct draft *draft, struct demands *demands, bool grouped,
                        struct error *err)
{
    struct capacity capacity;
    const int result =
        capacities_find(&draft->capacities, demands->items[0].want.key->pmu, &capacity, err);

    if (result < 0 || capacity.unlimited)
        return result;
    if (!grouped || !fits_alone(demands, &capacity))
        keep_topdown(demands);
    if (demands->count < 2 || !fits_alone(demands, &capacity))
        return 0;
    return pack(draft, demands, &capacity, err);
}

/* Moves the demands that can share a group with the first from `rest` to `taken`. */
static bool take_first_pmu(struct demands *rest, struct demands *taken)
{
    const struct event_instance *first = rest->items[0].want.instance;
    size_t kept = 0;

    taken->count = 0;
    if (!array_reserve(taken, rest->count))
        return false;
    ARRAY_FOR_EACH(demand, rest) {
        const struct event_instance *instance = demand->want.instance;

        if (strcmp(instance->key.pmu, first->key.pmu) == 0 &&
            cpu_set_equal(&instance->cpus, &first->cpus))
            taken->items[taken->count++] = *demand;
        else
            rest->items[kept++] = *demand;
    }
    rest->count = kept;
    return taken->count > 0;
}

int draft_group_inputs(struct draft *draft, const struct match_input *inputs, uint32_t count,
                       bool grouped, struct error *err)
{
    struct demands rest = {0}, taken = {0};
    int result = list_demands(draft, inputs, count, false, &rest, err);

    while (result == 0 && rest.count > 0) {
        result = take_first_pmu(&rest, &taken) ? group_on_pmu(draft, &taken, grouped, err)
                                               : error_no_memory(err);
    }
    array_free(&rest);
    array_free(&taken);
    return result;
}

int draft_place_fraction(struct draft *draft, const struct want *fraction, uint32_t *index,
                         struct error *err)
{
    struct demands demands = {0};
    struct capacity capacity;
    int result = add_demand(&demands, fraction, NULL) ? add_slots(draft, &demands, err)
                                                      : error_no_memory(err);

    if (result == 0)
        result = capacities_find(&draft->capacities, fraction->key->pmu, &capacity, err);
    if (result == 0)
        result = pack(draft, &demands, &capacity, err);
    array_free(&demands);
    MATCH_POOL_FOR_EACH(other, &draft->pool, fraction->key) {
        if (draft->pool.counters.items[other].key.exclude == fraction->key->exclude)
            *index = other;
    }
    return result;
}

int draft_complete_inputs(struct draft *draft, const struct match_input *inputs, uint32_t count,
                          struct error *err)
{
    struct demands demands = {0};
    int result = list_demands(draft, inputs, count, true, &demands, err);

    ARRAY_FOR_EACH(demand, &demands) {
        uint32_t index;

        if (result < 0 || is_met(draft, demand, NO_GROUP))
            continue;
        result = demand->want.instance->needs_slots
                     ? draft_place_fraction(draft, &demand->want, &index, err)
                     : add_counter(draft, demand, &index, err);
    }
    array_free(&demands);
    return result;
}
