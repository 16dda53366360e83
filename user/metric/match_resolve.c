#include "metric/match.h"

#include <string.h>

static const char *describe_absence(struct resolver *resolver, const struct event *event)
{
    struct cpu_set cpus = {0};
    struct buffer list = {0};

    for (size_t i = 0; i < event->instance_count; i++)
        cpu_set_unite(&cpus, &event->instances[i].cpus);
    cpu_set_intersect(&cpus, &resolver->machine->online);
    cpu_set_format(&cpus, &list);

    const char *text = list.failed ? NULL
                                   : arena_printf(&resolver->arena,
                                                  "%s counts only on CPU %s, outside those of -C",
                                                  event->text, buffer_text(&list));

    buffer_free(&list);
    return text;
}

/* Keeps the instances that have a CPU to count on, and gives each its canonical key. */
static int adopt(struct resolver *resolver, const struct event *event, struct resolved_event *out,
                 struct error *err)
{
    struct arena *arena = &resolver->arena;
    struct event_instance *instances =
        arena_alloc(arena, event->instance_count, sizeof(*instances));
    struct counter_key *keys = arena_alloc(arena, event->instance_count, sizeof(*keys));
    size_t count = 0;

    if (!instances || !keys)
        return error_no_memory(err);
    for (size_t i = 0; i < event->instance_count && !event->retire_latency; i++) {
        struct event_instance *instance = &instances[count];

        *instance = event->instances[i];
        if (instance->key.type == COUNTER_TYPE_TOOL)
            instance->cpus = resolver->machine->possible;
        if (instance->confined && resolver->tasks && instance->traits.scope != SCOPE_HOST) {
            *out = (struct resolved_event){.event = *event};
            out->event.instance_count = 0;
            out->problem = arena_printf(
                arena,
                "%s: the term 'cpu' needs -a or cgroups, as tasks are counted wherever they run",
                event->text);
            return out->problem ? 0 : error_no_memory(err);
        }
        if (resolver->cpus) {
            cpu_set_intersect(&instance->cpus, resolver->cpus);
            if (cpu_set_count(&instance->cpus) == 0)
                continue;
        }

        const int result =
            counter_key_canonical(&instance->key, resolver->machine, &keys[count++], err);

        if (result < 0)
            return result;
    }
    *out = (struct resolved_event){.event = *event, .keys = keys};
    out->event.instances = instances;
    out->event.instance_count = count;
    if (count > 0)
        return 0;
    out->problem = event->retire_latency
                       ? arena_printf(arena, "%s is a sampled latency, not a count", event->text)
                       : describe_absence(resolver, event);
    return out->problem ? 0 : error_no_memory(err);
}

static int resolve(struct resolver *resolver, const struct event_context *context, const char *text,
                   struct resolved_event *out, struct error *err)
{
    struct event_list *list = &resolver->list;
    const int result = event_list_resolve(list, context, text, err);

    if (result == 0)
        return adopt(resolver, &list->events.items[list->events.count - 1], out, err);
    if (result == -ENOMEM)
        return result;
    out->unknown = true;
    if (result == -ENOENT)
        out->problem = arena_printf(&resolver->arena, "this machine has no event %s", text);
    else
        out->problem = arena_printf(&resolver->arena, "%s: %.*s", text,
                                    (int)strcspn(err->text, "\n"), err->text);
    return out->problem ? 0 : error_no_memory(err);
}

int resolver_find(struct resolver *resolver, const char *text, const char *core_pmu,
                  const struct metric_definition *metric, const struct resolved_event **out,
                  struct error *err)
{
    const struct event_context context = {
        resolver->machine, resolver->tables, core_pmu, metric, resolver->limits, NULL};
    const bool narrowed = metric && metric->pmu && metric->compat;
    const char *name =
        arena_printf(&resolver->arena, "%s\n%s\n%s\n%s", core_pmu ? core_pmu : "",
                     narrowed ? metric->pmu : "", narrowed ? metric->compat : "", text);

    if (!name)
        return error_no_memory(err);
    *out = hash_map_get_text(&resolver->known, name);
    if (*out)
        return 0;

    struct resolved_event *resolved = arena_alloc(&resolver->arena, 1, sizeof(*resolved));

    if (!resolved)
        return error_no_memory(err);

    const int result = resolve(resolver, &context, text, resolved, err);

    if (result < 0)
        return result;
    *out = resolved;
    return hash_map_put_text(&resolver->known, name, resolved) ? 0 : error_no_memory(err);
}

int resolver_parse(struct resolver *resolver, const char *text, const struct resolved_event **out,
                   size_t *count, struct error *err)
{
    const struct event_context context = {.machine = resolver->machine,
                                          .tables = resolver->tables,
                                          .limits = resolver->limits,
                                          .filter = resolver->filter};
    const size_t first = resolver->list.events.count;
    int result = event_list_parse(&resolver->list, &context, text, err);

    if (result < 0)
        return result;
    *count = resolver->list.events.count - first;

    struct resolved_event *events = arena_alloc(&resolver->arena, *count, sizeof(*events));

    if (!events)
        return error_no_memory(err);
    for (size_t i = 0; i < *count && result == 0; i++)
        result = adopt(resolver, &resolver->list.events.items[first + i], &events[i], err);
    *out = events;
    return result;
}

void resolver_free(struct resolver *resolver)
{
    event_list_free(&resolver->list);
    hash_map_free(&resolver->known);
    arena_free(&resolver->arena);
}
