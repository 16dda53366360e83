#include "plan/internal.h"

int draft_add(struct draft *draft, const struct want *want, uint32_t *index, struct error *err)
{
    const struct event *event = want->event;
    const struct event_instance *instance = want->instance;
    const struct draft_counter added = {
        .counter = {.key = instance->key,
                    .name = instance->name,
                    .unit = instance->unit,
                    .scale = instance->scale,
                    .cpus = instance->cpus,
                    .counter_mask = instance->counter_mask,
                    .precise = event->precise,
                    .pinned = event->pinned,
                    .exclusive = event->exclusive,
                    .needs_group = instance->needs_slots,
                    .hybrid = instance->hybrid,
                    .traits = instance->traits,
                    .filter = event->filter},
        .table_name = event->table_name,
        .group = NO_GROUP,
        .slots = instance->slots,
        .movable = !event->precise && !event->pinned && !event->exclusive && !event->no_regroup,
    };

    if (draft->counters.count == PLAN_COUNTER_LIMIT)
        return error_input(err, "the events and metrics need more than %d counters",
                           PLAN_COUNTER_LIMIT);
    *index = (uint32_t)draft->counters.count;
    if (!array_push(&draft->counters, added) ||
        !match_pool_add(&draft->pool, &(struct match_counter){.key = *want->key}))
        return error_no_memory(err);
    return 0;
}

int draft_add_group(struct draft *draft, bool braced, bool weak, uint32_t *group, struct error *err)
{
    const struct draft_group added = {.braced = braced, .weak = weak};

    *group = (uint32_t)draft->groups.count;
    return array_push(&draft->groups, added) ? 0 : error_no_memory(err);
}

int draft_join(struct draft *draft, uint32_t group, uint32_t counter, struct error *err)
{
    if (!array_push(&draft->groups.items[group].members, counter))
        return error_no_memory(err);
    draft->counters.items[counter].group = group;
    return 0;
}

int draft_want_slots(struct draft *draft, const struct want *fraction, struct want *out,
                     struct error *err)
{
    struct arena *arena = &draft->resolver->arena;
    const uint32_t exclude = fraction->key->exclude;
    const uint32_t levels = exclude & (EXCLUDE_USER | EXCLUDE_KERNEL);
    const char *text = arena_printf(arena, "%s/slots/%s", fraction->key->pmu,
                                    levels == EXCLUDE_KERNEL ? "u"
                                    : levels == EXCLUDE_USER ? "k"
                                                             : "");
    struct event_instance *instance = arena_alloc(arena, 1, sizeof(*instance));
    const struct resolved_event *slots;

    if (!text || !instance)
        return error_no_memory(err);

    const int result = resolver_find(draft->resolver, text, NULL, NULL, &slots, err);

    if (result < 0)
        return result;
    if (slots->problem)
        return error_input(err, "%s counts only under slots, but %s", fraction->instance->name,
                           slots->problem);
    *instance = slots->event.instances[0];
    instance->key.exclude = exclude;
    *out = (struct want){&slots->event, instance, &instance->key};
    return 0;
}

struct freezer {
    const struct draft *draft;
    struct counter *counters;
    uint32_t *places;
    uint32_t count;
};

static void emit(struct freezer *freezer, uint32_t index, uint32_t leader)
{
    struct counter *counter = &freezer->counters[freezer->count];

    *counter = freezer->draft->counters.items[index].counter;
    counter->leader = leader;
    freezer->places[index] = freezer->count++;
}

/* The first member leads, unless there are topdown fractions: then slots does. */
static uint32_t leader_of(const struct draft *draft, const struct draft_group *group)
{
    uint32_t slots = NO_GROUP;
    bool has_fraction = false;

    ARRAY_FOR_EACH(member, &group->members) {
        has_fraction |= draft->counters.items[*member].counter.needs_group;
        if (slots == NO_GROUP && draft->counters.items[*member].slots)
            slots = *member;
    }
    return slots != NO_GROUP && (has_fraction || !group->braced) ? slots : group->members.items[0];
}

static void emit_group(struct freezer *freezer, const struct draft_group *group)
{
    const uint32_t leading = leader_of(freezer->draft, group);
    const uint32_t place = freezer->count;
    struct counter *leader = &freezer->counters[place];

    emit(freezer, leading, place);
    leader->weak = group->weak && group->members.count > 1;
    ARRAY_FOR_EACH(member, &group->members) {
        if (*member == leading)
            continue;

        struct counter *counter = &freezer->counters[freezer->count];

        /* The kernel takes these two from the leader, and refuses them on a member. */
        emit(freezer, *member, place);
        leader->pinned |= counter->pinned;
        leader->exclusive |= counter->exclusive;
        counter->pinned = counter->exclusive = false;
    }
}

int draft_freeze(const struct draft *draft, struct arena *arena, struct counter **counters,
                 uint32_t *places, struct error *err)
{
    const uint32_t count = (uint32_t)draft->counters.count;
    struct freezer freezer = {draft, arena_alloc(arena, count, sizeof(struct counter)), places, 0};

    if (!freezer.counters)
        return error_no_memory(err);
    for (uint32_t i = 0; i < count; i++)
        places[i] = MATCH_NONE;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t group = draft->counters.items[i].group;

        if (group == NO_GROUP)
            emit(&freezer, i, freezer.count);
        else if (places[i] == MATCH_NONE)
            emit_group(&freezer, &draft->groups.items[group]);
    }
    for (struct counter *counter = freezer.counters; counter < freezer.counters + count;
         counter++) {
        counter->name = arena_strdup(arena, counter->name);
        counter->unit = arena_strdup(arena, counter->unit);
        if (!counter->name || !counter->unit)
            return error_no_memory(err);
    }
    *counters = freezer.counters;
    return 0;
}

void draft_free(struct draft *draft)
{
    ARRAY_FOR_EACH(group, &draft->groups)
        array_free(&group->members);
    array_free(&draft->groups);
    array_free(&draft->counters);
    array_free(&draft->capacities.known);
    match_pool_free(&draft->pool);
}
