/* What -M selects, and what the names in a formula refer to. */
#include <stdio.h>
#include <string.h>

#include "event/event.h"
#include "metric/internal.h"
#include "tables/match.h"

enum {
    INSTANCE_LIMIT = 4096,
    MODIFIER_LIMIT = 16,
    /* A formula with no Unit refers to a metric that each core PMU defines in its own way. */
    NEEDS_CORE_PMU = -EXDEV,
};

struct selector {
    struct catalog *catalog;
    const struct metric_scope *scope;
    struct metric_list *list;
    struct hash_map listed; /* by name and PMU */
    struct arena arena;
    struct error *err;
    /* The item of -M that is being selected. */
    const char *name, *modifiers;
};

static bool is_one_of_several_cores(const struct machine *machine, const char *name)
{
    const struct pmu *pmu = name ? machine_find_pmu(machine, name) : NULL;

    if (!pmu)
        return table_is_hybrid_core(name);
    return pmu->kind == PMU_CORE && machine_core_pmu_count(machine) > 1;
}

static int refer_to_any(const struct compile_request *request, const char *name, bool exact_case,
                        struct metric_entry **out)
{
    const struct event_context *events = &request->events;

    for (*out = metric_index_find(request->index, name); *out; *out = (*out)->same_name) {
        const struct metric_definition *definition = (*out)->definition;

        if ((*out)->absent || (exact_case && strcmp(definition->name, name) != 0))
            continue;
        if (!is_one_of_several_cores(events->machine, definition->pmu))
            break;
        if (!events->core_pmu)
            return NEEDS_CORE_PMU;
        if (strcmp(definition->pmu, events->core_pmu) == 0)
            break;
    }
    return 0;
}

/* An event comes before the vendor's metrics, so that a formula of plain events needs no tables. */
static int refer_for_user(const struct compile_request *request, const char *name,
                          struct metric_entry **out, struct error *err)
{
    int result = refer_to_any(request, name, true, out);

    if (*out && (*out)->source != METRIC_FROM_VENDOR)
        return result;
    *out = NULL;
    result = strchr(name, '/') ? 1 : metric_event_exists(&request->events, name, err);
    if (result != 0)
        return result < 0 ? result : 0;
    result = catalog_load_vendor(request->context, err);
    if (result == 0)
        result = refer_to_any(request, name, true, out);
    return result < 0 || *out ? result : refer_to_any(request, name, false, out);
}

static int refer(const struct compile_request *request, const struct metric_entry *from,
                 const char *name, struct metric_entry **out, struct error *err)
{
    if (from->source == METRIC_FROM_USER)
        return refer_for_user(request, name, out, err);
    *out = metric_index_refer(request->index, name, from->source, from->definition->pmu);
    return 0;
}

/* Gives a metric's place in `listed`; NULL when out of memory. */
static char *listing_key(struct selector *selector, const struct metric *metric)
{
    return arena_printf(&selector->arena, "%s\n%s", metric->name, metric->pmu ? metric->pmu : "");
}

static int add_to_list(struct selector *selector, const struct metric *metric)
{
    struct metric_list *list = selector->list;
    const char *key = listing_key(selector, metric);
    size_t *place = key ? hash_map_get_text(&selector->listed, key) : NULL;

    if (place) {
        if (metric->named)
            list->items[*place] = metric;
        return 0;
    }
    place = arena_copy(&selector->arena, &list->count, 1, sizeof(*place));
    if (!key || !place || !hash_map_put_text(&selector->listed, key, place) ||
        !array_push(list, metric))
        return error_no_memory(selector->err);
    return 0;
}

static bool is_grouped(const struct selector *selector, const struct metric_definition *definition)
{
    const struct machine_constants *constants = &selector->catalog->options.machine->constants;

    if (catalog_list_has(definition->loose_groups, selector->name))
        return false;
    switch (definition->constraint) {
    case CONSTRAINT_NO_GROUP:
        return false;
    case CONSTRAINT_NO_GROUP_WITH_WATCHDOG:
        return !constants->nmi_watchdog;
    case CONSTRAINT_NO_GROUP_WITH_SMT:
        return !constants->smt_on;
    case CONSTRAINT_NO_THRESHOLD_WITH_WATCHDOG:
        return !constants->nmi_watchdog || selector->scope->no_thresholds;
    default:
        return true;
    }
}

static int add_instance(struct selector *selector, const struct compile_request *request,
                        bool named, bool *has_instances)
{
    const struct metric_definition *definition = request->entry->definition;
    struct arena *arena = &selector->catalog->arena;
    struct metric *metric = arena_alloc(arena, 1, sizeof(*metric));
    char number[16] = "";

    if (!metric)
        return error_no_memory(selector->err);

    metric->definition = definition;
    metric->pmu = request->events.core_pmu;
    metric->grouped = is_grouped(selector, definition);
    metric->named = named;

    const int result = metric_compile_for_rows(request, metric, arena, selector->err);

    if (result < 0)
        return result;
    *has_instances = metric->has_instances;
    if (metric->has_instances)
        snprintf(number, sizeof(number), "_%u", request->instance);
    metric->name = arena_printf(arena, "%s%s%s%s", definition->name, number,
                                *selector->modifiers ? ":" : "", selector->modifiers);
    for (struct metric *other = metric->fallback; other; other = other->fallback)
        other->name = metric->name;
    return metric->name ? add_to_list(selector, metric) : error_no_memory(selector->err);
}

static int add_for_pmu(struct selector *selector, struct metric_entry *entry, const char *core_pmu,
                       bool named)
{
    struct catalog *catalog = selector->catalog;
    const struct machine *machine = catalog->options.machine;
    const struct metric_scope *scope = selector->scope;
    const struct cpu_set *cpus = scope->cpus ? scope->cpus : &machine->online;
    const uint64_t instances = entry->definition->per_core ? machine->constants.hv_cores_per_chip
                                                           : machine->constants.hv_sockets;
    struct compile_request request = {
        .index = &catalog->index,
        .entry = entry,
        .events = {machine, catalog->options.tables, core_pmu, entry->definition, {0}, NULL},
        .cpus = scope->tasks ? NULL : cpus,
        .modifiers = selector->modifiers,
        .with_threshold = !scope->no_thresholds,
        .table = tables_events_by_name(catalog->options.tables),
        .parts_of_cores =
            scope->tasks || scope->parts_of_cores || !machine_covers_whole_cores(machine, cpus),
        .latency = scope->latency,
        .refer = refer,
        .context = catalog,
    };
    bool has_instances = false;
    int result;

    do {
        result = add_instance(selector, &request, named, &has_instances);
    } while (result == 0 && has_instances && ++request.instance < instances &&
             request.instance < INSTANCE_LIMIT);
    return result;
}

static int add_entry(struct selector *selector, struct metric_entry *entry, bool named)
{
    const struct catalog_options *options = &selector->catalog->options;
    const struct machine *machine = options->machine;
    const char *pmu = entry->definition->pmu;
    int result =
        add_for_pmu(selector, entry, is_one_of_several_cores(machine, pmu) ? pmu : NULL, named);

    if (result == NEEDS_CORE_PMU) {
        result = 0;
        for (size_t i = 0; result == 0 && i < machine_core_pmu_count(machine); i++)
            result = add_for_pmu(selector, entry, machine->pmus.items[i]->name, false);
    }
    if (result != -EINVAL || named)
        return result;
    log_error(options->log, selector->scope->unasked ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARNING,
              selector->err);
    return 0;
}

/* The entry that the name means best: spelt as typed if any is, and of the first source. */
static const struct metric_entry *best_named(const struct catalog *catalog, const char *name)
{
    const struct metric_entry *best = NULL;

    for (const struct metric_entry *at = metric_index_find(&catalog->index, name); at;
         at = at->same_name) {
        if (!at->absent && strcmp(at->definition->name, name) == 0)
            return at;
        if (!at->absent && !best)
            best = at;
    }
    return best;
}

/* A hybrid machine has one for each core PMU. */
static int add_namesakes(struct selector *selector, const struct metric_entry *best, bool named)
{
    const char *name = best->definition->name;
    int result = 0;

    for (struct metric_entry *at = metric_index_find(&selector->catalog->index, name);
         at && result == 0; at = at->same_name) {
        if (at->source == best->source && !at->absent && (named || !at->broken) &&
            strcmp(at->definition->name, name) == 0)
            result = add_entry(selector, at, named);
    }
    return result;
}

static bool is_member(const struct metric_entry *entry, const char *group)
{
    const char *groups = entry->definition->groups;

    if (entry->absent || entry->broken)
        return false;
    if (strcasecmp(group, "all") == 0)
        return true;
    if (strcasecmp(group, "No_group") == 0 && !groups[strspn(groups, "; ")])
        return true;
    return catalog_list_has(groups, group);
}

/* A user's metric takes the place of another of its name, in that one's groups too. */
static int add_members(struct selector *selector, bool *found)
{
    const struct metric_index *index = &selector->catalog->index;
    const bool named = strcmp(selector->name, METRIC_GROUP_FORMULAS) == 0;
    const size_t count = index->entries.count; /* a formula may bring in the vendor's meanwhile */
    int result = 0;

    for (size_t i = 0; result == 0 && i < count; i++) {
        struct metric_entry *entry = index->entries.items[i];

        if (!is_member(entry, selector->name) ||
            (selector->scope->unasked && entry->definition->common))
            continue;

        const struct metric_entry *best = best_named(selector->catalog, entry->definition->name);

        *found = true;
        if (entry->source != METRIC_FROM_USER && best && best->source == METRIC_FROM_USER)
            result = add_namesakes(selector, best, false);
        else
            result = add_entry(selector, entry, named);
    }
    return result;
}

static bool needs_vendor(const struct catalog *catalog, const char *name)
{
    const struct metric_entry *best = best_named(catalog, name);

    for (size_t i = 0; i < catalog->builtin.metrics.count; i++) {
        if (metric_in_group(&catalog->builtin.metrics.items[i], name))
            return false;
    }
    return strcmp(name, METRIC_GROUP_FORMULAS) != 0 &&
           (!best || strcmp(best->definition->name, name) != 0);
}

static const struct metric_definition *find_absent(const struct catalog *catalog, const char *name)
{
    for (size_t i = 0; i < catalog->index.entries.count; i++) {
        const struct metric_entry *entry = catalog->index.entries.items[i];

        if (entry->absent && (strcasecmp(entry->definition->name, name) == 0 ||
                              metric_in_group(entry->definition, name)))
            return entry->definition;
    }
    return NULL;
}

/* Vendors name things differently, so say whose table was searched. */
static void hint_at_tables(const struct catalog *catalog, struct error *err)
{
    struct table_choice choice;
    struct error ignored;

    tables_hint(catalog->options.tables, err);
    if (tables_choice(catalog->options.tables, catalog->options.machine->cpuid, &choice,
                      &ignored) == 0 &&
        choice.model)
        error_hint(err, "the vendor's table for this CPU is %s", choice.model);
}

static int unknown_name(const struct catalog *catalog, const char *name, struct error *err)
{
    const struct metric_definition *absent = find_absent(catalog, name);

    if (absent)
        return error_input(err, "'%s' is for the PMU %s%s%s, which this machine lacks", name,
                           absent->pmu ? absent->pmu : "of any name",
                           absent->compat ? " in revision " : "",
                           absent->compat ? absent->compat : "");

    const int result = error_input(err, "unknown metric or group '%s'", name);

    catalog_hint_nearest(catalog, name, true, err);
    if (catalog->options.tables)
        hint_at_tables(catalog, err);
    error_hint(err, "'cgtally list metrics' shows what there is");
    return result;
}

/* AMD's tables have the top-down method under names of their own. */
static int add_members_by_synonym(struct selector *selector, bool *found)
{
    static const struct {
        const char *usual, *synonym;
    } groups[] = {{"TopdownL1", "PipelineL1"}, {"TopdownL2", "PipelineL2"}};

    for (size_t i = 0; i < LENGTH_OF(groups); i++) {
        if (strcasecmp(selector->name, groups[i].usual) == 0) {
            selector->name = groups[i].synonym;
            return add_members(selector, found);
        }
    }
    return 0;
}

static int select_name(struct selector *selector)
{
    struct catalog *catalog = selector->catalog;
    const char *name = selector->name;
    int result = needs_vendor(catalog, name) ? catalog_load_vendor(catalog, selector->err) : 0;
    const struct metric_entry *best = best_named(catalog, name);
    bool found = best || strcmp(name, METRIC_GROUP_FORMULAS) == 0;

    if (result == 0 && best)
        result = add_namesakes(selector, best, true);
    /* Whether the vendor's groups count must not depend on what was selected before. */
    if (result == 0 &&
        (!best || best->source != METRIC_FROM_BUILTIN || needs_vendor(catalog, name)))
        result = add_members(selector, &found);
    if (result == 0 && !found)
        result = add_members_by_synonym(selector, &found);
    return result < 0 || found ? result : unknown_name(catalog, name, selector->err);
}

static int select_item(struct selector *selector, char *item, const char *text)
{
    char *end = item + strlen(item);

    item += strspn(item, " \t");
    while (end > item && strchr(" \t\r\n", end[-1]))
        *--end = '\0';
    selector->name = strsep(&item, ":");
    selector->modifiers = item ? item : "";
    if (!*selector->name)
        return error_input(selector->err, "a metric's name is missing in '%s'", text);
    if (item &&
        (!*item || !modifiers_are_known(item, strlen(item)) || strlen(item) > MODIFIER_LIMIT)) {
        const int result = error_input(selector->err, "'%s' after '%s:' is no list of modifiers",
                                       item, selector->name);

        error_hint(selector->err, "they are letters such as u for user level and k for the kernel");
        return result;
    }
    return select_name(selector);
}

int catalog_select(struct catalog *catalog, const char *text, const struct metric_scope *scope,
                   struct metric_list *list, struct error *err)
{
    struct selector selector = {.catalog = catalog, .scope = scope, .list = list, .err = err};
    const size_t earlier = list->count;
    char *rest = arena_strdup(&selector.arena, text);
    int result = rest ? 0 : error_no_memory(err);

    /* Listing the earlier ones again, each in its old place, makes them known. */
    list->count = 0;
    for (size_t i = 0; result == 0 && i < earlier; i++)
        result = add_to_list(&selector, list->items[i]);
    while (result == 0 && rest)
        result = select_item(&selector, strsep(&rest, ","), text);
    hash_map_free(&selector.listed);
    arena_free(&selector.arena);
    return result;
}

int catalog_fit(struct catalog *catalog, const struct metric_definition *definition,
                enum cgroup_fit *out, struct error *err)
{
    struct metric_list list = {0};
    struct selector selector = {
        .catalog = catalog,
        .scope = &(struct metric_scope){.parts_of_cores = true, .no_thresholds = true},
        .list = &list,
        .err = err,
        .name = definition->name,
        .modifiers = "",
    };
    struct metric_entry *entry = metric_index_find(&catalog->index, definition->name);

    while (entry && entry->definition != definition)
        entry = entry->same_name;

    const int result = entry ? add_entry(&selector, entry, true) : 0;

    *out = result == 0 && list.count > 0 ? list.items[0]->fit : FIT_UNTRIED;
    array_free(&list);
    hash_map_free(&selector.listed);
    arena_free(&selector.arena);
    return result == -EINVAL ? 0 : result;
}
