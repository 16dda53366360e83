#include "plan/crowding.h"

#include "plan/internal.h"

bool plan_uses_hardware(const struct plan *plan)
{
    for (uint32_t i = 0; i < plan->counter_count; i++) {
        const uint32_t type = plan->counters[i].key.type;

        if (type != COUNTER_TYPE_TOOL && !counts_in_software(type))
            return true;
    }
    return false;
}

const struct counter *plan_crowds_out(const struct plan *plan, const struct counter *others,
                                      uint32_t count, const struct machine *machine,
                                      struct tables *tables)
{
    const uint32_t total = count + plan->counter_count;
    const struct plan_request request = {.machine = machine, .tables = tables};
    struct capacities capacities = {.request = &request};
    struct counter *all = calloc((size_t)total + 1, sizeof(*all));
    double *alone = calloc((size_t)total + count + 1, sizeof(*alone));
    const struct counter *victim = NULL;
    struct error unused;

    for (uint32_t i = 0; all && i < total; i++) {
        all[i] = i < count ? others[i] : plan->counters[i - count];
        all[i].leader += i < count ? 0 : count;
    }
    if (all && alone && capacities_expect(&capacities, all, count, alone, &unused) == 0 &&
        capacities_expect(&capacities, all, total, alone + count, &unused) == 0) {
        for (uint32_t i = 0; i < count && !victim; i++)
            victim = alone[count + i] < alone[i] ? &others[i] : NULL;
    }
    array_free(&capacities.known);
    free(alone);
    free(all);
    return victim;
}
