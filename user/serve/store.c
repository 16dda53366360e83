/* The one store of totals. */
#include <string.h>

#include "serve/internal.h"

_Static_assert((int)BASELINE_LEDGER < (int)VIEW_BASELINE_LIMIT,
               "a view has room for the baselines");

bool column_is_exported(const struct plan *plan, uint32_t column)
{
    if (column >= plan->event_count)
        return plan->metrics[column - plan->event_count].origin != ORIGIN_IMPLIED;

    const struct plan_event *event = &plan->events[column];

    for (const struct plan_event *earlier = plan->events; earlier < event; earlier++) {
        if (strcmp(earlier->name, event->name) == 0)
            return false;
    }
    return event->origin == ORIGIN_ASKED ||
           plan->counters[event->counters[0]].traits.scope != SCOPE_GLOBAL;
}

static int open_sockets(struct store *store, struct view_options options, struct error *err)
{
    const int result =
        selection_new(&store->root_only, &(struct selection_options){.has_depth = true}, err);

    options.selection = store->root_only;
    options.aggregation = AGGREGATE_SOCKET;
    return result < 0 ? result : view_new(&store->sockets, &options, err);
}

int store_open(struct store *store, const struct view_options *options, struct error *err)
{
    struct view_options cgroups = *options;

    cgroups.incarnations = cgroups.whole = true;
    *store = (struct store){.plan = options->plan};

    int result = view_new(&store->cgroups, &cgroups, err);

    for (uint32_t i = 0; result == 0 && !store->sockets && i < store->plan->event_count; i++) {
        if (store->plan->events[i].host_only)
            result = open_sockets(store, *options, err);
    }
    return result;
}

int store_add(struct store *store, const struct snapshot *snapshot, struct error *err)
{
    const int result = view_add(store->cgroups, snapshot, err);

    return result == 0 && store->sockets ? view_add(store->sockets, snapshot, err) : result;
}

uint64_t store_wall_ns(const struct store *store, uint64_t ns)
{
    const struct view_period *period = view_period(store->cgroups);

    return period->end_wall_ns - (period->end_ns - ns);
}

void store_close(struct store *store)
{
    view_free(store->cgroups);
    view_free(store->sockets);
    if (store->root_only)
        selection_free(store->root_only);
    *store = (struct store){0};
}
