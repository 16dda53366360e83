/* Turns terms, and the events named among them, into one PMU's instance. */
#include "event/internal.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "base/hash_map.h"
#include "tables/tables.h"

enum {
    /* Intel's fixed pseudo-events: event 0 with these unit masks. */
    SLOTS_CONFIG = 0x0400,
    TOPDOWN_CONFIG = 0x8000,
    TOPDOWN_MASK = 0xf8ff,
};

/* An event as sysfs and the tables together describe it. */
struct definition {
    struct pmu_event event; /* `terms` is NULL if neither has it */
    const char *table_name;
    uint32_t counter_mask;
};

struct draft {
    const struct pmu *pmu;
    struct encoding *out;
    ARRAY(struct term) terms; /* with each named event replaced by its own */
    bool per_package;
};

bool encode_parse_raw(const char *word, uint64_t *config)
{
    if (word[0] != 'r')
        return false;

    const char *digits = word + (strncmp(word, "r0x", 3) == 0 ? 3 : 1);
    const size_t length = strspn(digits, "0123456789abcdefABCDEF");

    *config = strtoull(digits, NULL, 16);
    return length > 0 && length <= 16 && !digits[length];
}

static int find_definition(struct event_resolver *resolver, const struct pmu *pmu, const char *name,
                           bool ask_tables, struct definition *found)
{
    struct tables *tables = resolver->context->tables;
    const struct table_event *entry = NULL;
    const struct pmu_event *listed;
    int result = pmu_find_event(pmu, name, &listed, resolver->err);

    *found =
        (struct definition){listed ? *listed : (struct pmu_event){.unit = "", .scale = 1}, NULL, 0};
    /* Tables refine the events of cores and uncore units; msr/tsc/ is not worth reading them. */
    if (result == 0 && tables && ask_tables && !(listed && pmu->kind == PMU_OTHER))
        result = tables_find_event(tables, name, &entry, resolver->err);
    while (result == 0 && entry && (result = table_event_fits(entry, pmu, resolver->err)) == 0)
        entry = entry->same_name;
    if (result < 0 || !entry)
        return result;
    found->table_name = entry->name;
    found->counter_mask = entry->counter_mask;
    found->event.terms = entry->terms;
    found->event.per_package = entry->per_package;
    if (entry->scale != 0) {
        found->event.scale = entry->scale;
        found->event.unit = entry->unit;
    }
    return 0;
}

int encode_knows_event(struct event_resolver *resolver, const struct pmu *pmu, const char *name,
                       bool ask_tables)
{
    struct definition found;
    const int result = find_definition(resolver, pmu, name, ask_tables, &found);

    return result < 0 ? result : found.event.terms != NULL;
}

static int add_term(struct event_resolver *resolver, struct draft *draft, struct term term)
{
    return array_push(&draft->terms, term) ? 0 : error_no_memory(resolver->err);
}

static int add_definition(struct event_resolver *resolver, struct draft *draft,
                          const struct term *named, const struct definition *found)
{
    struct event_instance *instance = &draft->out->instance;
    const char *text = found->event.terms;
    struct term_list terms;
    int result = terms_parse(&terms, &text, &resolver->scratch, resolver->err);

    if (result == -EINVAL)
        error_prefix(resolver->err, "%s defines this event as '%.200s'", draft->pmu->name,
                     found->event.terms);
    for (size_t i = 0; result == 0 && i < terms.count; i++) {
        terms.items[i].key_at = terms.items[i].value_at = named->key_at;
        result = add_term(resolver, draft, terms.items[i]);
    }
    draft->out->origin = found->table_name ? EVENT_FROM_TABLE : EVENT_FROM_SYSFS;
    draft->out->table_name = found->table_name;
    instance->counter_mask = found->counter_mask;
    draft->per_package |= found->event.per_package;
    if (found->event.gauge)
        instance->traits.kind = KIND_GAUGE;
    if (found->event.scale != 1 || found->event.unit[0]) {
        instance->scale = found->event.scale;
        instance->unit = found->event.unit;
    }
    return result;
}

static bool serves_legacy(const struct pmu *pmu, uint32_t type)
{
    return type == PERF_TYPE_SOFTWARE ? pmu->type == type : pmu->kind == PMU_CORE;
}

static int add_event(struct event_resolver *resolver, struct draft *draft, const struct term *term,
                     const char *name)
{
    struct counter_key *key = &draft->out->instance.key;
    struct definition found;
    uint64_t config, raw;
    uint32_t type;
    const bool legacy = legacy_event_find(name, &type, &config) && serves_legacy(draft->pmu, type);
    const bool is_raw = encode_parse_raw(name, &raw);
    const int result = find_definition(resolver, draft->pmu, name, !legacy && !is_raw, &found);

    if (result < 0)
        return result;
    if (found.event.terms)
        return add_definition(resolver, draft, term, &found);
    if (!legacy && !is_raw)
        return unknown_on_pmu(resolver, draft->pmu, term);
    key->type = legacy ? type : key->type;
    key->config[0] = legacy ? config : raw;
    draft->out->origin = legacy ? EVENT_FROM_LEGACY : EVENT_FROM_RAW;
    return 0;
}

static int add_user_term(struct event_resolver *resolver, struct draft *draft,
                         const struct term *term)
{
    const struct pmu_format *format = NULL;

    resolver->fault = term->key_at;
    if (!term_is_field(term))
        return add_term(resolver, draft, *term);
    if (!draft->pmu)
        return error_input(resolver->err, "this event has no term '%s'", term->key);
    if (strcmp(term->key, "event") == 0 && term->value && !term->is_number &&
        strcmp(term->value, "?") != 0 && strncasecmp(term->value, "0x", 2) != 0)
        return add_event(resolver, draft, term, term->value);

    const int result = pmu_find_format(draft->pmu, term->key, &format, resolver->err);

    if (result < 0 || format)
        return result < 0 ? result : add_term(resolver, draft, *term);
    if (!term->value || (term->is_number && term->number == 1))
        return add_event(resolver, draft, term, term->key);
    return unknown_on_pmu(resolver, draft->pmu, term);
}

/* A generic event has no fields to set, so with such terms it takes the PMU's own encoding. */
static int make_room_for_fields(struct event_resolver *resolver, struct draft *draft)
{
    struct counter_key *key = &draft->out->instance.key;

    for (size_t i = 0; i < draft->terms.count; i++) {
        const struct term *term = &draft->terms.items[i];

        if ((key->type != PERF_TYPE_HARDWARE && key->type != PERF_TYPE_HW_CACHE) ||
            !term_is_field(term))
            continue;

        const int result =
            counter_key_canonical(key, resolver->context->machine, key, resolver->err);

        resolver->fault = term->key_at;
        if (result == 0 && (key->type == PERF_TYPE_HARDWARE || key->type == PERF_TYPE_HW_CACHE))
            return error_input(resolver->err,
                               "'%s' cannot be added to this generic event; name "
                               "one of the PMU's own",
                               term->key);
        return result;
    }
    return 0;
}

static int keep_first_of_each_die(struct cpu_set *cpus, const struct machine *machine,
                                  struct error *err)
{
    struct hash_map seen = {0};
    struct cpu_set kept = {0};
    bool stored = true;

    cpu_set_intersect(cpus, &machine->online);
    CPU_SET_FOR_EACH(cpu, cpus) {
        const struct cpu_place place = machine_place(machine, cpu);
        const uint64_t die = (uint64_t)(uint32_t)place.socket << 32 | (uint32_t)place.die;

        if (!hash_map_get(&seen, die))
            cpu_set_add(&kept, cpu);
        stored = stored && hash_map_put(&seen, die, cpus);
    }
    hash_map_free(&seen);
    *cpus = kept;
    return stored ? 0 : error_no_memory(err);
}

static int mark_topdown(struct event_instance *instance, const struct pmu *pmu, struct error *err)
{
    const uint64_t config = instance->key.config[0];
    const struct pmu_event *slots;

    if (!pmu || pmu->kind != PMU_CORE || instance->key.type != PERF_TYPE_RAW || (config & 0xff))
        return 0;

    const int result = pmu_find_event(pmu, "slots", &slots, err);

    instance->slots = slots && config == SLOTS_CONFIG;
    instance->needs_slots = slots && (config & TOPDOWN_MASK) == TOPDOWN_CONFIG;
    return result;
}

static int describe_instance(struct event_resolver *resolver, const struct draft *draft)
{
    const struct machine *machine = resolver->context->machine;
    const struct pmu *pmu = draft->pmu;
    struct event_instance *instance = &draft->out->instance;
    struct counter_key *key = &instance->key;

    instance->cpus = pmu ? pmu->cpus : machine->possible;
    /* A gauge, such as a temperature, has no differences that could be charged to anyone. */
    if (draft->per_package || (pmu && pmu->kind == PMU_UNCORE) ||
        instance->traits.kind == KIND_GAUGE)
        instance->traits.scope = SCOPE_HOST;
    instance->hybrid = pmu && pmu->kind == PMU_CORE && machine_core_pmu_count(machine) > 1;
    if (instance->hybrid && draft->out->origin == EVENT_FROM_LEGACY && key->type != pmu->type)
        key->config[0] |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
    if (legacy_is_clock(key->type, key->config[0])) {
        instance->scale = LEGACY_CLOCK_SCALE;
        instance->unit = LEGACY_CLOCK_UNIT;
    }

    const int result = mark_topdown(instance, pmu, resolver->err);

    if (result < 0 || !draft->per_package)
        return result;
    return keep_first_of_each_die(&instance->cpus, machine, resolver->err);
}

static int complete(struct event_resolver *resolver, struct draft *draft, const struct term *event,
                    const struct term_list *terms)
{
    const char *const whole_event = resolver->fault;
    int result = event ? add_event(resolver, draft, event, event->key) : 0;

    for (size_t i = 0; result == 0 && i < terms->count; i++)
        result = add_user_term(resolver, draft, &terms->items[i]);
    if (result == 0)
        result = make_room_for_fields(resolver, draft);
    if (result == 0)
        result =
            terms_encode(draft->pmu, &(struct term_list){draft->terms.items, draft->terms.count},
                         draft->out->instance.key.config, &resolver->fault, resolver->err);
    if (result == 0) {
        resolver->fault = whole_event;
        result = describe_instance(resolver, draft);
    }
    array_free(&draft->terms);
    return result;
}

static void begin(struct encoding *out, const char *pmu_name, uint32_t type, uint64_t config)
{
    out->instance =
        (struct event_instance){.key = {.type = type, .config = {config}}, .unit = "", .scale = 1};
    out->table_name = NULL;
    snprintf(out->instance.key.pmu, sizeof(out->instance.key.pmu), "%s", pmu_name);
}

int encode_on_pmu(struct event_resolver *resolver, const struct pmu *pmu, const struct term *event,
                  const struct term_list *terms, struct encoding *out)
{
    begin(out, pmu->name, pmu->type, 0);
    out->origin = EVENT_FROM_RAW;
    return complete(resolver, &(struct draft){.pmu = pmu, .out = out}, event, terms);
}

int encode_numbers(struct event_resolver *resolver, const struct pmu *pmu, uint32_t type,
                   uint64_t config, const struct term_list *terms, struct encoding *out)
{
    const struct machine *machine = resolver->context->machine;
    const char *name = pmu ? pmu->name : counter_key_pmu_name(machine, type, config);
    struct draft draft = {.pmu = pmu ? pmu : machine_find_pmu(machine, name), .out = out};

    begin(out, name, type, config);
    return complete(resolver, &draft, NULL, terms);
}
