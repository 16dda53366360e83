#include "plan/internal.h"

#include <string.h>

int builder_start(struct builder *builder, const struct plan_request *request,
                  const struct cpu_set *cpus, struct error *err)
{
    *builder = (struct builder){
        .request = request,
        .plan = calloc(1, sizeof(struct plan)),
        .resolver = {.machine = request->machine,
                     .tables = request->tables,
                     .cpus = cpus,
                     .limits = request->limits,
                     .tasks = request->target == TARGET_TASKS},
    };
    if (!builder->plan)
        return error_no_memory(err);
    builder->plan->target = request->target;
    return 0;
}

int builder_set_counters(struct builder *builder, const struct counter *counters, uint32_t count,
                         const bool *counted, struct error *err)
{
    builder->plan->counters = counters;
    builder->plan->counter_count = count;
    builder->shown = arena_alloc(&builder->scratch, count, sizeof(bool));
    if (!builder->shown)
        return error_no_memory(err);
    for (uint32_t i = 0; i < count; i++) {
        struct match_counter counter = {
            .type = counters[i].key.type,
            .name = counters[i].name,
            .leader = counters[i].leader < i ? counters[i].leader : i,
            .counted = !counted || counted[i],
        };
        const int result =
            counter_key_canonical(&counters[i].key, builder->request->machine, &counter.key, err);

        if (result < 0)
            return result;
        if (!match_pool_add(&builder->pool, &counter))
            return error_no_memory(err);
        if (counter.leader != i) {
            builder->pool.counters.items[i].grouped = true;
            builder->pool.counters.items[counter.leader].grouped = true;
        }
    }
    return 0;
}

int builder_add_row(struct builder *builder, const struct plan_event *row, struct error *err)
{
    struct arena *arena = &builder->plan->arena;
    struct plan_event copy = *row;
    char *name = arena_strdup(arena, row->name);

    copy.name = name;
    copy.unit = arena_strdup(arena, row->unit);
    copy.counters = arena_copy(arena, row->counters, row->counter_count, sizeof(uint32_t));
    if (!name || !copy.unit || !copy.counters || !array_push(&builder->events, copy) ||
        !hash_map_put_text(&builder->event_names, name, name))
        return error_no_memory(err);
    for (uint32_t i = 0; i < row->counter_count; i++)
        builder->shown[row->counters[i]] = true;
    return 0;
}

/* A row that is only implied would repeat one with its name or its counter. */
static int show_unless_repeated(struct builder *builder, const struct plan_event *row,
                                struct error *err)
{
    if (row->origin == ORIGIN_IMPLIED &&
        (builder->shown[row->counters[0]] || hash_map_get_text(&builder->event_names, row->name)))
        return 0;
    return builder_add_row(builder, row, err);
}

int builder_show_event(struct builder *builder, const struct event *event, const uint32_t *counters,
                       enum plan_origin origin, struct error *err)
{
    const struct plan_request *request = builder->request;
    const bool apart = event->instances[0].hybrid ? !request->hybrid_merge
                                                  : request->no_merge && event->instance_count > 1;
    struct plan_event row = {
        .name = event->name,
        .unit = event->unit,
        .scale = event->scale,
        .counters = counters,
        .counter_count = (uint32_t)event->instance_count,
        .origin = origin,
        .per_core = event->per_core,
    };
    int result = 0;

    for (size_t i = 0; i < event->instance_count; i++)
        row.host_only |= event->instances[i].traits.scope == SCOPE_HOST;
    if (!apart)
        return show_unless_repeated(builder, &row, err);
    for (size_t i = 0; i < event->instance_count && result == 0; i++) {
        const struct event_instance *instance = &event->instances[i];

        row.name = instance->name;
        row.unit = instance->unit;
        row.scale = instance->scale;
        row.counters = &counters[i];
        row.counter_count = 1;
        row.host_only = instance->traits.scope == SCOPE_HOST;
        result = show_unless_repeated(builder, &row, err);
    }
    return result;
}

int builder_show_inputs(struct builder *builder, struct error *err)
{
    int result = 0;

    ARRAY_FOR_EACH(planned, &builder->metrics) {
        const struct metric *metric = planned->metric;

        for (uint32_t i = 0; i < metric->input_count && result == 0; i++) {
            const struct resolved_event *resolved;

            if (planned->origin == ORIGIN_IMPLIED || planned->bindings[i].counter_count == 0)
                continue;
            result = resolver_find(&builder->resolver, metric->inputs[i].event, metric->pmu,
                                   metric->definition, &resolved, err);
            if (result == 0)
                result = builder_show_event(builder, &resolved->event,
                                            planned->bindings[i].counters, ORIGIN_IMPLIED, err);
        }
    }
    return result;
}

static int copy_lists(struct builder *builder, struct error *err)
{
    struct plan *plan = builder->plan;

    plan->event_count = (uint32_t)builder->events.count;
    plan->metric_count = (uint32_t)builder->metrics.count;
    plan->lack_count = (uint32_t)builder->lacks.count;
    plan->events =
        arena_copy(&plan->arena, builder->events.items, plan->event_count, sizeof(*plan->events));
    plan->metrics = arena_copy(&plan->arena, builder->metrics.items, plan->metric_count,
                               sizeof(*plan->metrics));
    plan->lacks =
        arena_copy(&plan->arena, builder->lacks.items, plan->lack_count, sizeof(*plan->lacks));
    return plan->events && plan->metrics && plan->lacks ? 0 : error_no_memory(err);
}

int builder_end(struct builder *builder, int result, struct plan **out, struct error *err)
{
    if (result == 0)
        result = copy_lists(builder, err);
    if (result == 0)
        *out = builder->plan;
    else
        plan_free(builder->plan);
    resolver_free(&builder->resolver);
    match_pool_free(&builder->pool);
    array_free(&builder->candidates);
    array_free(&builder->events);
    array_free(&builder->metrics);
    array_free(&builder->lacks);
    hash_map_free(&builder->event_names);
    hash_map_free(&builder->metric_names);
    arena_free(&builder->scratch);
    return result;
}

void plan_free(struct plan *plan)
{
    if (plan)
        arena_free(&plan->arena);
    free(plan);
}
