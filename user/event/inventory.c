#include "event/event.h"

#include <linux/perf_event.h>
#include <string.h>

#include "event/internal.h"
#include "machine/machine.h"
#include "tables/tables.h"

struct survey {
    struct inventory *inventory;
    const struct machine *machine;
    struct pmu_list pmus; /* of the event at hand */
    struct error *err;
};

/* Only `name` and `pmus` can be NULL for lack of memory. */
static int add(struct survey *survey, struct inventory_event event)
{
    const char **optional[] = {&event.alias, &event.terms, &event.unit,
                               &event.topic, &event.brief, &event.description};

    for (size_t i = 0; i < LENGTH_OF(optional); i++)
        *optional[i] = *optional[i] ? *optional[i] : "";
    event.scale = event.scale != 0 ? event.scale : 1;
    if (!event.name || !event.pmus || !array_push(&survey->inventory->events, event))
        return error_no_memory(survey->err);
    return 0;
}

static const char *describe(struct survey *survey, const struct pmu *const *pmus, size_t count)
{
    struct buffer text = {0};

    pmu_pattern_describe(&text, pmus, count, "+");

    const char *copy =
        text.failed ? NULL : arena_strdup(&survey->inventory->arena, buffer_text(&text));

    buffer_free(&text);
    return copy;
}

static const struct pmu *const *all_pmus(const struct survey *survey)
{
    return (const struct pmu *const *)survey->machine->pmus.items;
}

static int add_legacy(struct survey *survey, uint32_t type, const char *pmus)
{
    const struct legacy_event *legacy;
    int result = 0;

    for (size_t i = 0; result == 0 && (legacy = legacy_event_at(i)); i++) {
        const bool clock = legacy_is_clock(legacy->type, legacy->config);

        if (legacy->type == type)
            result = add(survey, (struct inventory_event){
                                     .name = legacy->name,
                                     .kind = type == PERF_TYPE_SOFTWARE ? "software" : "hardware",
                                     .alias = legacy->alias,
                                     .pmus = pmus,
                                     .unit = clock ? LEGACY_CLOCK_UNIT : "",
                                     .scale = clock ? LEGACY_CLOCK_SCALE : 1,
                                     .brief = legacy->description,
                                 });
    }
    return result;
}

static int add_hardware(struct survey *survey)
{
    const size_t core_count = machine_core_pmu_count(survey->machine);
    char name[LEGACY_CACHE_NAME_SIZE];

    if (core_count == 0)
        return 0;

    const char *pmus = describe(survey, all_pmus(survey), core_count);
    int result = add_legacy(survey, PERF_TYPE_HARDWARE, pmus);

    for (size_t i = 0; result == 0 && legacy_cache_name_at(i, name); i++)
        result = add(survey, (struct inventory_event){
                                 .name = arena_strdup(&survey->inventory->arena, name),
                                 .kind = "cache",
                                 .pmus = pmus,
                             });
    return result;
}

static int add_tools(struct survey *survey)
{
    int result = 0;

    for (enum tool_event tool = TOOL_DURATION_TIME; result == 0 && tool_event_name(tool); tool++)
        if (tool_event_exists(tool, survey->machine))
            result = add(survey, (struct inventory_event){
                                     .name = tool_event_name(tool),
                                     .kind = "tool",
                                     .pmus = "tool",
                                     .unit = unit_name(tool_event_traits(tool).unit),
                                     .brief = tool_event_description(tool),
                                 });
    return result;
}

/* Adds an event of a family's member `owner`, unless an earlier member has it too. */
static int add_listed(struct survey *survey, const struct pmu *const *family, size_t size,
                      size_t owner, const struct pmu_event *event)
{
    survey->pmus.count = 0;
    for (size_t i = 0; i < size; i++) {
        const struct pmu_event *same;
        const int result = pmu_find_event(family[i], event->name, &same, survey->err);

        if (result < 0 || (same && i < owner))
            return result;
        if (same && !array_push(&survey->pmus, family[i]))
            return error_no_memory(survey->err);
    }

    const char *pmu = family[owner]->name;
    const size_t shown = survey->pmus.count > 1 ? pmu_stem_length(pmu) : strlen(pmu);

    return add(survey, (struct inventory_event){
                           .name = arena_printf(&survey->inventory->arena, "%.*s/%s/", (int)shown,
                                                pmu, event->name),
                           .kind = "sysfs",
                           .pmus = describe(survey, survey->pmus.items, survey->pmus.count),
                           .terms = event->terms,
                           .unit = event->unit,
                           .scale = event->scale,
                       });
}

static int add_family(struct survey *survey, const struct pmu *const *family, size_t size)
{
    int result = 0;

    for (size_t owner = 0; result == 0 && owner < size; owner++) {
        const struct pmu_event *events;
        size_t count;

        result = pmu_events(family[owner], &events, &count, survey->err);
        for (size_t i = 0; result == 0 && i < count; i++)
            result = add_listed(survey, family, size, owner, &events[i]);
    }
    return result;
}

static int add_sysfs(struct survey *survey)
{
    const size_t count = survey->machine->pmus.count;
    int result = 0;

    for (size_t first = 0, size; result == 0 && first < count; first += size) {
        size = pmu_pattern_family_size(all_pmus(survey) + first, count - first);
        result = add_family(survey, all_pmus(survey) + first, size);
    }
    return result;
}

static int add_table_event(struct survey *survey, const struct table_event *event)
{
    survey->pmus.count = 0;
    for (size_t i = 0; i < survey->machine->pmus.count; i++) {
        const int fits = table_event_fits(event, all_pmus(survey)[i], survey->err);

        if (fits < 0)
            return fits;
        if (fits && !array_push(&survey->pmus, all_pmus(survey)[i]))
            return error_no_memory(survey->err);
    }
    if (survey->pmus.count == 0)
        return 0;
    return add(survey, (struct inventory_event){
                           .name = event->name,
                           .kind = "vendor",
                           .pmus = describe(survey, survey->pmus.items, survey->pmus.count),
                           .terms = event->terms,
                           .unit = event->unit,
                           .scale = event->scale,
                           .topic = event->topic,
                           .brief = event->brief,
                           .description = event->description,
                           .deprecated = event->deprecated,
                       });
}

static int compare_by_topic(const void *left, const void *right)
{
    const struct inventory_event *a = left, *b = right;
    const int by_topic = strcmp(a->topic, b->topic), by_name = strcmp(a->name, b->name);

    return by_topic ? by_topic : by_name ? by_name : strcmp(a->pmus, b->pmus);
}

static int add_vendor(struct survey *survey, struct tables *tables)
{
    struct inventory *inventory = survey->inventory;
    const size_t first = inventory->events.count;
    const struct table_event *events;
    size_t count;
    int result = tables_events(tables, &events, &count, survey->err);

    for (size_t i = 0; result == 0 && i < count; i++)
        result = add_table_event(survey, &events[i]);
    qsort(inventory->events.items + first, inventory->events.count - first,
          sizeof(*inventory->events.items), compare_by_topic);
    return result;
}

int inventory_add_events(struct inventory *inventory, const struct event_context *context,
                         struct error *err)
{
    struct survey survey = {.inventory = inventory, .machine = context->machine, .err = err};
    int result = add_hardware(&survey);

    if (result == 0)
        result = add_legacy(&survey, PERF_TYPE_SOFTWARE, "software");
    if (result == 0)
        result = add_tools(&survey);
    if (result == 0)
        result = add_sysfs(&survey);
    if (result == 0 && context->tables)
        result = add_vendor(&survey, context->tables);
    array_free(&survey.pmus);
    return result;
}

int inventory_add_tracepoints(struct inventory *inventory, const struct machine *machine,
                              struct error *err)
{
    struct survey survey = {.inventory = inventory, .machine = machine, .err = err};
    struct tracepoint_list all = {0};
    int result = machine_find_tracepoints(machine, "*", "*", &all, err);

    for (size_t i = 0; result == 0 && i < all.found.count; i++)
        result = add(&survey, (struct inventory_event){.name = all.found.items[i]->name,
                                                       .kind = "tracepoint",
                                                       .pmus = "tracepoint"});
    array_free(&all.found);
    return result;
}

void inventory_free(struct inventory *inventory)
{
    array_free(&inventory->events);
    arena_free(&inventory->arena);
}
