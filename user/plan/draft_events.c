/* Places the events of -e: braces become one group for each PMU, and equal counters are shared. */
#include <string.h>

#include "plan/internal.h"

/* Whether a counter does all that the event asks for. */
static bool serves(const struct draft *draft, uint32_t index, const struct want *want)
{
    const struct draft_counter *drafted = &draft->counters.items[index];
    const struct counter *counter = &drafted->counter;
    const struct event *event = want->event;

    /* Someone who names two table events that encode alike wants to compare their counters. */
    if (drafted->table_name && event->table_name &&
        strcmp(drafted->table_name, event->table_name) != 0)
        return false;
    return counter->key.exclude == want->key->exclude && counter->precise == event->precise &&
           counter->pinned == event->pinned && counter->exclusive == event->exclusive &&
           counter->traits.kind == want->instance->traits.kind &&
           cpu_set_equal(&counter->cpus, &want->instance->cpus);
}

/* No counter before this one can be in the group. */
static uint32_t oldest_in(const struct draft *draft, uint32_t group)
{
    if (group == NO_GROUP)
        return 0;
    return draft->groups.items[group].members.count ? draft->groups.items[group].members.items[0]
                                                    : (uint32_t)draft->counters.count;
}

/* In the user's braces `group`, or with NO_GROUP outside all braces. */
static int place(struct draft *draft, const struct want *want, uint32_t group, uint32_t *index,
                 struct error *err)
{
    const uint32_t oldest = oldest_in(draft, group);

    MATCH_POOL_FOR_EACH(other, &draft->pool, want->key) {
        uint32_t braces = draft->counters.items[other].group;

        if (other < oldest)
            break;
        if (braces != NO_GROUP && !draft->groups.items[braces].braced)
            braces = NO_GROUP;
        if (braces == group && serves(draft, other, want)) {
            *index = other;
            return 0;
        }
    }

    const int result = draft_add(draft, want, index, err);

    return result < 0 || group == NO_GROUP ? result : draft_join(draft, group, *index, err);
}

/*
 * The kernel keeps a group on one hardware PMU and one set of CPUs. Software events may join the
 * core PMU's, unless there is one of those for each kind of core.
 */
static bool can_join(const struct counter *leader, const struct event_instance *instance)
{
    if (!cpu_set_equal(&leader->cpus, &instance->cpus) ||
        leader->traits.scope != instance->traits.scope)
        return false;
    if (counter_is_uncore(leader) || leader->hybrid || instance->hybrid)
        return strcmp(leader->key.pmu, instance->key.pmu) == 0;
    return true;
}

/* The groups from `first_group` on are those of the present braces. */
static int find_group(struct draft *draft, size_t first_group, const struct want *want,
                      uint32_t *group, struct error *err)
{
    for (size_t i = first_group; i < draft->groups.count; i++) {
        const uint32_t first = draft->groups.items[i].members.items[0];

        if (can_join(&draft->counters.items[first].counter, want->instance)) {
            *group = (uint32_t)i;
            return 0;
        }
    }
    return draft_add_group(draft, true, want->event->weak, group, err);
}

static bool has_slots(const struct draft *draft, uint32_t group)
{
    ARRAY_FOR_EACH(member, &draft->groups.items[group].members) {
        if (draft->counters.items[*member].slots)
            return true;
    }
    return false;
}

/* Gives slots to each group of the braces that has a topdown fraction without it. */
static int add_missing_slots(struct draft *draft, const struct resolved_event *events, size_t count,
                             const uint32_t *placed, struct error *err)
{
    int result = 0;

    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < events[i].event.instance_count && result == 0; j++) {
            const struct want want = want_of(&events[i], j);
            const uint32_t group = draft->counters.items[*placed++].group;
            struct want slots;
            uint32_t index;

            if (!want.instance->needs_slots || has_slots(draft, group))
                continue;
            result = draft_want_slots(draft, &want, &slots, err);
            if (result == 0)
                result = place(draft, &slots, group, &index, err);
        }
    }
    return result;
}

static int place_instance(struct draft *draft, const struct want *want, size_t first_group,
                          uint32_t *index, struct error *err)
{
    uint32_t group = NO_GROUP;

    if (!want->event->group && want->instance->needs_slots)
        return draft_place_fraction(draft, want, index, err);
    if (want->event->group && want->key->type != COUNTER_TYPE_TOOL) {
        const int result = find_group(draft, first_group, want, &group, err);

        if (result < 0)
            return result;
    }
    return place(draft, want, group, index, err);
}

int draft_place_events(struct draft *draft, const struct resolved_event *events, size_t count,
                       uint32_t *placed, struct error *err)
{
    int result = 0;

    for (size_t first = 0, end = 0; first < count && result == 0; first = end) {
        const size_t first_group = draft->groups.count;
        const uint32_t *first_placed = placed;

        for (; end < count && events[end].event.group == events[first].event.group; end++) {
            for (size_t i = 0; i < events[end].event.instance_count && result == 0; i++) {
                const struct want want = want_of(&events[end], i);

                result = place_instance(draft, &want, first_group, placed++, err);
            }
        }
        if (result == 0)
            result = add_missing_slots(draft, events + first, end - first, first_placed, err);
    }
    return result;
}
