/* The errors about names that the machine does not have, each with what may have been meant. */
#include "event/internal.h"

#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/suggest.h"
#include "event/event.h"
#include "machine/machine.h"
#include "tables/tables.h"

enum {
    TYPO_DISTANCE = 2, /* a name further than this from all that we know may be a vendor's */
};

/* Suggestions are a courtesy: what cannot be read is simply not offered. */
static void offer_listed(struct suggestion *suggestion, const struct pmu *pmu)
{
    const struct pmu_event *events;
    struct error ignored;
    size_t count;

    if (pmu_events(pmu, &events, &count, &ignored) < 0)
        return;
    for (size_t i = 0; i < count; i++)
        suggestion_offer(suggestion, events[i].name);
}

static void offer_generic(struct suggestion *suggestion)
{
    const struct legacy_event *legacy;
    char cache[LEGACY_CACHE_NAME_SIZE];

    for (size_t i = 0; (legacy = legacy_event_at(i)); i++) {
        suggestion_offer(suggestion, legacy->name);
        if (legacy->alias)
            suggestion_offer(suggestion, legacy->alias);
    }
    for (size_t i = 0; legacy_cache_name_at(i, cache); i++)
        suggestion_offer(suggestion, cache);
    for (uint64_t tool = TOOL_DURATION_TIME; tool_event_name(tool); tool++)
        if (tool != TOOL_SLOTS)
            suggestion_offer(suggestion, tool_event_name(tool));
}

/* Ends the hints with the nearest name, unless the tables have this one for a PMU that is absent.
 */
static void hint_from_tables(struct suggestion *suggestion, const struct event_resolver *resolver,
                             const struct pmu *pmu)
{
    struct tables *tables = resolver->context->tables;
    const struct table_event *events = NULL;
    struct error ignored;
    size_t count = 0;

    if (tables && tables_events(tables, &events, &count, &ignored) < 0)
        count = 0;
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(events[i].name, suggestion->typed) == 0) {
            error_hint(resolver->err, "the vendor's table has it for the PMU %s%s",
                       events[i].pmu ? events[i].pmu : "cpu",
                       pmu ? "" : ", which this machine lacks (virtual machines often do)");
            return;
        }
        if (!pmu || table_event_fits(&events[i], pmu, &ignored) > 0)
            suggestion_offer(suggestion, events[i].name);
    }
    suggestion_hint(suggestion, resolver->err);

    const bool is_typo = suggestion->best[0] && suggestion->distance <= TYPO_DISTANCE;

    if (tables && !is_typo && !(pmu && pmu->kind == PMU_OTHER))
        tables_hint(tables, resolver->err);
}

int unknown_event(struct event_resolver *resolver, const char *name)
{
    const struct machine *machine = resolver->context->machine;
    struct suggestion suggestion = {.typed = name};

    error_set(resolver->err, ERROR_INPUT, 0, "unknown event '%s'", name);
    if (resolver->quiet)
        return -ENOENT;
    offer_generic(&suggestion);
    for (size_t i = 0; i < machine->pmus.count; i++)
        offer_listed(&suggestion, machine->pmus.items[i]);
    hint_from_tables(&suggestion, resolver, NULL);
    error_hint(resolver->err, "'cgtally list events' shows what can be counted here");
    return -ENOENT;
}

/* What would select a core PMU if there were one: cp, cpu, cpu_core, armv8_pmuv3_0. */
static bool may_mean_core(const char *name)
{
    const size_t length = strlen(name);

    return strncmp(name, "cpu_core", length) == 0 || strncmp(name, "cpu_atom", length) == 0 ||
           strncmp(name, "armv", strlen("armv")) == 0 || strcmp(name, PMU_ANY_CORE) == 0;
}

int unknown_pmu(struct event_resolver *resolver, const char *name)
{
    const struct machine *machine = resolver->context->machine;
    struct suggestion suggestion = {.typed = name};

    error_set(resolver->err, ERROR_INPUT, 0, "no PMU or event is called '%s'", name);
    if (resolver->quiet)
        return -ENOENT;
    if (may_mean_core(name) && machine_core_pmu_count(machine) == 0) {
        error_hint(resolver->err, "this machine has no hardware counters, as is usual in a "
                                  "virtual machine");
        return -ENOENT;
    }
    for (size_t i = 0; i < machine->pmus.count; i++) {
        const char *pmu = machine->pmus.items[i]->name;
        char stem[PMU_NAME_SIZE];

        snprintf(stem, sizeof(stem), "%.*s", (int)pmu_stem_length(pmu), pmu);
        suggestion_offer(&suggestion, stem);
        suggestion_offer(&suggestion, pmu);
    }
    offer_generic(&suggestion);
    suggestion_hint(&suggestion, resolver->err);
    error_hint(resolver->err, "'cgtally list pmus' shows this machine's");
    return -ENOENT;
}

static void hint_terms(struct suggestion *suggestion, const struct pmu *pmu, struct error *err)
{
    const struct pmu_format *formats;
    struct buffer names = {0};
    struct error ignored;
    size_t count;

    if (pmu_formats(pmu, &formats, &count, &ignored) < 0)
        return;
    for (size_t i = 0; i < count; i++) {
        suggestion_offer(suggestion, formats[i].name);
        buffer_printf(&names, "%s, ", formats[i].name);
    }
    error_hint(err, "its terms are %.800sconfig, config1, config2, name", buffer_text(&names));
    buffer_free(&names);
}

int unknown_on_pmu(struct event_resolver *resolver, const struct pmu *pmu, const struct term *term)
{
    const bool names_event = term->value && !term->is_number && strcmp(term->key, "event") == 0;
    const bool may_be_event = names_event || !term->value;
    struct suggestion suggestion = {.typed = names_event ? term->value : term->key};

    resolver->fault = names_event ? term->value_at : term->key_at;
    error_set(resolver->err, ERROR_INPUT, 0, "the PMU %s has no %s '%.200s'", pmu->name,
              may_be_event ? "event or term" : "term", suggestion.typed);
    if (resolver->quiet)
        return -ENOENT;
    hint_terms(&suggestion, pmu, resolver->err);
    if (may_be_event) {
        offer_listed(&suggestion, pmu);
        hint_from_tables(&suggestion, resolver, pmu);
    } else {
        suggestion_hint(&suggestion, resolver->err);
    }
    return -ENOENT;
}

int unknown_tracepoint(struct event_resolver *resolver, const char *system, const char *event)
{
    const struct machine *machine = resolver->context->machine;
    char name[2 * EVENT_WORD_LIMIT + 2];
    struct suggestion suggestion = {.typed = name};
    struct tracepoint_list near = {0};
    struct error ignored;

    snprintf(name, sizeof(name), "%s:%s", system, event);
    error_set(resolver->err, ERROR_INPUT, 0, "no tracepoint matches '%s'", name);
    if (resolver->quiet)
        return -ENOENT;
    if (machine_find_tracepoints(machine, system, "*", &near, &ignored) == 0 &&
        machine_find_tracepoints(machine, "*", event, &near, &ignored) == 0)
        for (size_t i = 0; i < near.found.count; i++)
            suggestion_offer(&suggestion, near.found.items[i]->name);
    array_free(&near.found);
    suggestion_hint(&suggestion, resolver->err);
    error_hint(resolver->err, "'cgtally list tracepoints' shows this kernel's");
    return -ENOENT;
}
