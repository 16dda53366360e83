/* Decides what an event's words stand for, and on which PMUs. */
#include "event/internal.h"

#include <fnmatch.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "event/event.h"
#include "machine/machine.h"
#include "tables/match.h"

/* One event on its way into the list. */
struct build {
    struct event_resolver *resolver;
    const struct event_syntax *syntax;
    const struct machine *machine;
    struct term_list terms; /* without those that are about the event, not its encoding */
    const char *given_name;
    bool per_core;
    struct cpu_set cpus; /* of the cpu= terms; empty without any */
    bool lacks_cpus;     /* they ruled out a PMU */
    bool word_is_pmu;
    struct pmu_list pmus; /* those of the encodings, where the event chose among PMUs */
    ARRAY(struct encoding) encodings;
};

static bool is_for_sampling(const char *key)
{
    static const char *const keys[] = {
        "freq",       "time",         "call-graph", "branch_type",     "stack-size",
        "max-stack",  "nr",           "inherit",    "no-inherit",      "overwrite",
        "aux-output", "no-overwrite", "aux-action", "aux-sample-size", "ratio-to-prev",
        "config4",
    };

    for (size_t i = 0; i < LENGTH_OF(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

/* A number, a range, or the name of a PMU whose CPUs are meant. */
static int read_cpu_term(struct build *build, const struct term *term)
{
    const struct pmu *pmu = term->value ? machine_find_pmu(build->machine, term->value) : NULL;
    struct cpu_set cpus = {0};

    if (pmu)
        cpus = pmu->cpus;
    else if (term->is_number && term->number < CPU_LIMIT)
        cpu_set_add(&cpus, (uint32_t)term->number);
    else if (term->value && cpu_set_parse(&cpus, term->value) < 0)
        cpus = (struct cpu_set){0};
    cpu_set_intersect(&cpus, &build->machine->possible);
    cpu_set_unite(&build->cpus, &cpus);
    build->resolver->fault = term->value_at;
    if (cpu_set_count(&cpus) == 0)
        return error_input(build->resolver->err,
                           "the term 'cpu' takes CPUs or a PMU of this machine");
    return 0;
}

/* Terms that only perf's own bookkeeping and tracers' drivers look at. */
static bool is_idle_term(const struct term *term)
{
    return strcmp(term->key, "metric-id") == 0 || term->key[0] == '@' ||
           (strcmp(term->key, "config4") == 0 && term->is_number && term->number == 0);
}

static int sort_out_terms(struct build *build)
{
    struct event_resolver *resolver = build->resolver;
    const struct term_list *all = &build->syntax->terms;

    build->terms.items = arena_alloc(&resolver->scratch, all->count + 1, sizeof(*all->items));
    if (!build->terms.items)
        return error_no_memory(resolver->err);
    for (size_t i = 0; i < all->count; i++) {
        const struct term *term = &all->items[i];
        const bool is_name = strcmp(term->key, "name") == 0;

        resolver->fault = term->key_at;
        if (is_idle_term(term))
            continue;
        if (is_for_sampling(term->key))
            return error_input(resolver->err, "the term '%s' is for sampling, and cgtally counts",
                               term->key);
        if (is_name && !term->value)
            return error_input(resolver->err, "the term 'name' needs a value");
        if (is_name)
            build->given_name = term->value;
        else if (strcmp(term->key, "percore") == 0)
            build->per_core = !term->is_number || term->number != 0;
        else if (strcmp(term->key, "cpu") != 0)
            build->terms.items[build->terms.count++] = *term;
        else if (read_cpu_term(build, term) < 0)
            return -EINVAL;
    }
    resolver->fault = build->syntax->start;
    return 0;
}

/* False if none of the instance's CPUs is left. */
static bool confine(const struct build *build, struct event_instance *instance)
{
    const struct cpu_set all = instance->cpus;
    char number[16];

    if (cpu_set_count(&build->cpus) == 0 || instance->key.type == COUNTER_TYPE_TOOL)
        return true;
    cpu_set_intersect(&instance->cpus, &build->cpus);
    instance->confined = !cpu_set_equal(&instance->cpus, &all);
    CPU_SET_FOR_EACH(cpu, &instance->cpus) {
        snprintf(number, sizeof(number), "%u", cpu);
        if (instance->confined)
            counter_key_narrow(&instance->key, number);
    }
    return cpu_set_count(&instance->cpus) > 0;
}

static int keep_encoding(struct build *build, const struct pmu *pmu, struct encoding *encoding)
{
    struct event_resolver *resolver = build->resolver;

    if (!confine(build, &encoding->instance)) {
        build->lacks_cpus = true;
        return 0;
    }
    if (resolver->list->instance_count + build->encodings.count >= EVENT_INSTANCE_LIMIT)
        return error_input(resolver->err, "these events need more than %d counters",
                           EVENT_INSTANCE_LIMIT);
    if (!array_push(&build->encodings, *encoding) || (pmu && !array_push(&build->pmus, pmu)))
        return error_no_memory(resolver->err);
    return 0;
}

static int add_numbers(struct build *build, const struct pmu *pmu, enum event_origin origin,
                       uint32_t type, uint64_t config)
{
    struct encoding encoding = {.origin = origin};
    const int result = encode_numbers(build->resolver, pmu, type, config, &build->terms, &encoding);

    return result < 0 ? result : keep_encoding(build, NULL, &encoding);
}

static int add_tool(struct build *build, enum tool_event tool)
{
    for (const struct term *term = build->terms.items;
         term < build->terms.items + build->terms.count; term++) {
        build->resolver->fault = term->key_at;
        if (strcmp(term->key, "period") != 0)
            return error_input(build->resolver->err, "a tool event has no term '%s'", term->key);
    }

    const int result = add_numbers(build, NULL, EVENT_FROM_TOOL, COUNTER_TYPE_TOOL, tool);

    if (result < 0)
        return result;

    struct event_instance *instance = &build->encodings.items[0].instance;

    instance->traits = tool_event_traits(tool);
    instance->unit = unit_name(instance->traits.unit);
    return 0;
}

/* A formula for one kind of core keeps its events off the other kinds. */
static bool is_left_out(const struct build *build, const struct pmu *pmu)
{
    const char *wanted = build->resolver->context->core_pmu;

    if (pmu->kind != PMU_CORE || machine_core_pmu_count(build->machine) < 2)
        return false;
    return wanted ? strcmp(pmu->name, wanted) != 0
                  : !event_limits_admit(&build->resolver->context->limits, pmu->name);
}

static int add_legacy(struct build *build, uint32_t type, uint64_t config)
{
    const size_t core_count = machine_core_pmu_count(build->machine);
    int result = 0;

    if (type == PERF_TYPE_SOFTWARE || core_count < 2)
        return add_numbers(build, NULL, EVENT_FROM_LEGACY, type, config);
    for (size_t i = 0; result == 0 && i < core_count; i++)
        if (!is_left_out(build, build->machine->pmus.items[i]))
            result =
                add_numbers(build, build->machine->pmus.items[i], EVENT_FROM_LEGACY, type, config);
    return result;
}

static int drop_other_revisions(const struct build *build, struct pmu_list *pmus)
{
    const struct metric_definition *metric = build->resolver->context->metric;
    size_t kept = 0;

    if (!metric)
        return 0;
    for (size_t i = 0; i < pmus->count; i++) {
        const int other = table_rules_out_revision(metric, pmus->items[i], build->resolver->err);

        if (other < 0)
            return other;
        if (!other)
            pmus->items[kept++] = pmus->items[i];
    }
    pmus->count = kept;
    return 0;
}

/* An event that has none of the PMUs of --pmu-filter is not about them, and keeps its own. */
static int apply_pmu_filter(const struct build *build, struct pmu_list *pmus)
{
    const char *filter = build->resolver->context->limits.pmu;
    struct pmu_list wanted = {0};
    const int result =
        filter ? pmu_pattern_match(&wanted, build->machine, filter, build->resolver->err) : 0;
    size_t kept = 0;

    for (size_t i = 0; i < pmus->count; i++) {
        ARRAY_FOR_EACH(pmu, &wanted) {
            if (*pmu == pmus->items[i])
                pmus->items[kept++] = *pmu;
        }
    }
    pmus->count = kept > 0 ? kept : pmus->count;
    array_free(&wanted);
    return result;
}

/* A PMU that cannot take the terms is passed over; if none can, the first one says why. */
static int add_on_pmus(struct build *build, struct pmu_list *pmus, const struct term *event)
{
    struct event_resolver *resolver = build->resolver;
    struct event_resolver first_failure = *resolver;
    struct error later;
    int failure = 0, result = drop_other_revisions(build, pmus);

    if (result == 0)
        result = apply_pmu_filter(build, pmus);
    for (size_t i = 0; result == 0 && i < pmus->count; i++) {
        struct encoding encoding;

        resolver->fault = build->syntax->start;
        result = encode_on_pmu(resolver, pmus->items[i], event, &build->terms, &encoding);
        if (result == 0) {
            result = keep_encoding(build, pmus->items[i], &encoding);
        } else if (resolver->err->kind == ERROR_INPUT) {
            first_failure.fault = failure ? first_failure.fault : resolver->fault;
            failure = failure ? failure : result;
            resolver->err = &later;
            resolver->quiet = true;
            result = 0;
        }
    }
    if (result < 0 && failure)
        *first_failure.err = later;
    resolver->err = first_failure.err;
    resolver->quiet = first_failure.quiet;
    resolver->fault = first_failure.fault;
    return result < 0 || build->encodings.count > 0 ? result : failure;
}

static int find_pmus_with_event(struct build *build, struct pmu_list *pmus, bool ask_tables)
{
    for (size_t i = 0; i < build->machine->pmus.count; i++) {
        const struct pmu *pmu = build->machine->pmus.items[i];
        const int known =
            is_left_out(build, pmu)
                ? 0
                : encode_knows_event(build->resolver, pmu, build->syntax->word, ask_tables);

        if (known < 0)
            return known;
        if (known && !array_push(pmus, pmu))
            return error_no_memory(build->resolver->err);
    }
    return 0;
}

/* Adds nothing if no PMU has the event. */
static int add_listed(struct build *build)
{
    const char *start = build->syntax->start;
    const struct term event = {.key = build->syntax->word, .key_at = start, .value_at = start};
    struct pmu_list pmus = {0};
    int result = find_pmus_with_event(build, &pmus, false);

    if (result == 0 && (pmus.count == 0 || pmus.items[0]->kind != PMU_OTHER)) {
        pmus.count = 0;
        result = find_pmus_with_event(build, &pmus, true);
    }
    if (result == 0)
        result = add_on_pmus(build, &pmus, &event);
    array_free(&pmus);
    return result;
}

/* Adds nothing if the word is no event. */
static int add_named(struct build *build)
{
    const char *word = build->syntax->word;
    const enum tool_event tool = tool_event_find(word);
    uint64_t config;
    uint32_t type;

    if (legacy_event_find(word, &type, &config))
        return add_legacy(build, type, config);
    if (tool && tool_event_exists(tool, build->machine))
        return add_tool(build, tool);
    if (encode_parse_raw(word, &config))
        return add_numbers(build, NULL, EVENT_FROM_RAW, PERF_TYPE_RAW, config);
    return add_listed(build);
}

static int add_by_pattern(struct build *build, __typeof__(pmu_pattern_match) *match)
{
    struct pmu_list pmus = {0};
    int result = match(&pmus, build->machine, build->syntax->word, build->resolver->err);

    build->word_is_pmu = pmus.count > 0;
    if (result == 0)
        result = add_on_pmus(build, &pmus, NULL);
    array_free(&pmus);
    return result;
}

static int add_tool_term(struct build *build)
{
    const struct term *term = build->terms.items;
    /* Up to here the numbers are perf's too. */
    const bool by_number =
        strcmp(term->key, "config") == 0 && term->is_number && term->number <= TOOL_TARGET_CPU;
    const enum tool_event tool =
        by_number ? (enum tool_event)term->number : tool_event_find(term->key);

    build->resolver->fault = term->key_at;
    if (!tool)
        return unknown_event(build->resolver, term->key);
    build->terms.items++;
    build->terms.count--;
    return add_tool(build, tool);
}

/* perf 7.3 spells a generic event so in its listings. */
static int add_legacy_term(struct build *build, const struct pmu *pmu, uint32_t type)
{
    const uint64_t config = build->terms.items[0].number;

    build->terms.items++;
    build->terms.count--;
    return add_numbers(build, machine_core_pmu_count(build->machine) > 1 ? pmu : NULL,
                       EVENT_FROM_LEGACY, type, config);
}

/*
 * Without a core PMU, perf takes for "cpu" whatever needs no format from sysfs, and the kernel then
 * refuses it as it does `cycles`. Adds nothing for other terms.
 */
static int add_on_absent_core(struct build *build)
{
    uint32_t type = PERF_TYPE_RAW;
    uint64_t config = 0;
    const struct term *event = NULL;

    for (size_t i = 0; i < build->terms.count; i++) {
        const struct term *term = &build->terms.items[i];

        if (!term_is_field(term))
            continue;
        if (event || term->value)
            return 0;
        if (!encode_parse_raw(term->key, &config) &&
            (!legacy_event_find(term->key, &type, &config) || type == PERF_TYPE_SOFTWARE))
            return 0;
        event = term;
    }
    if (event)
        build->terms.items[event - build->terms.items] = build->terms.items[--build->terms.count];
    return add_numbers(build, NULL, type == PERF_TYPE_RAW ? EVENT_FROM_RAW : EVENT_FROM_LEGACY,
                       type, config);
}

static int add_word(struct build *build)
{
    const struct event_syntax *syntax = build->syntax;
    const struct pmu *pmu = machine_find_pmu(build->machine, syntax->word);
    const struct term *first = build->terms.count > 0 ? build->terms.items : NULL;
    const bool lacks_core =
        syntax->has_slashes && machine_core_pmu_count(build->machine) == 0 &&
        (strcmp(syntax->word, PMU_ANY_CORE) == 0 || fnmatch(syntax->word, "cpu", 0) == 0);

    if (strcmp(syntax->word, "tool") == 0 && first)
        return add_tool_term(build);
    if ((lacks_core || (pmu && pmu->kind == PMU_CORE)) && first && first->is_number) {
        if (strcmp(first->key, "legacy-hardware-config") == 0)
            return add_legacy_term(build, pmu, PERF_TYPE_HARDWARE);
        if (strcmp(first->key, "legacy-cache-config") == 0)
            return add_legacy_term(build, pmu, PERF_TYPE_HW_CACHE);
    }

    int result = syntax->has_slashes ? add_by_pattern(build, pmu_pattern_match) : 0;

    if (result == 0 && build->encodings.count == 0)
        result = lacks_core ? add_on_absent_core(build) : add_named(build);
    if (result == 0 && build->encodings.count == 0 && syntax->has_slashes)
        result = add_by_pattern(build, pmu_pattern_match_prefix);
    if (result < 0 || build->encodings.count > 0 || build->lacks_cpus)
        return result;
    return syntax->has_slashes ? unknown_pmu(build->resolver, syntax->word)
                               : unknown_event(build->resolver, syntax->word);
}

static int add_breakpoint(struct build *build)
{
    const struct event_syntax *syntax = build->syntax;
    const bool covers_a_long =
        syntax->access == HW_BREAKPOINT_X && strcmp(build->machine->arch, "arm64") != 0;
    const int result = add_numbers(build, NULL, EVENT_FROM_BREAKPOINT, PERF_TYPE_BREAKPOINT, 0);

    if (result < 0 || build->encodings.count == 0)
        return result;

    struct counter_key *key = &build->encodings.items[0].instance.key;

    key->breakpoint = syntax->access;
    key->config[1] = syntax->numbers[0];
    key->config[2] = syntax->numbers[1] ? syntax->numbers[1]
                     : covers_a_long    ? sizeof(void *)
                                        : HW_BREAKPOINT_LEN_4;
    return 0;
}

/* The event as if it had been typed for these PMUs: "PMUS/terms/modifiers". */
static const char *name_for_pmus(const struct build *build, const char *pmus)
{
    const struct event_syntax *syntax = build->syntax;
    const char *word = build->word_is_pmu ? "" : syntax->word;

    return arena_printf(&build->resolver->list->arena, "%s/%s%s%s/%.*s", pmus, word,
                        word[0] && syntax->terms_text[0] ? "," : "", syntax->terms_text,
                        (int)syntax->modifiers.length, syntax->modifiers.letters);
}

static const char *name_event(const struct build *build, const char *text)
{
    /* Core PMUs come first. The kinds of core add up to the CPU, which needs no saying. */
    const bool sums_units =
        build->pmus.count > 1 && build->pmus.items[build->pmus.count - 1]->kind != PMU_CORE;
    struct buffer pmus = {0};

    if (build->given_name)
        return arena_strdup(&build->resolver->list->arena, build->given_name);
    if (build->word_is_pmu ? strcmp(build->syntax->word, PMU_ANY_CORE) == 0 : !sums_units)
        return text;
    pmu_pattern_describe(&pmus, build->pmus.items, build->pmus.count, "+");

    const char *name = pmus.failed ? NULL : name_for_pmus(build, buffer_text(&pmus));

    buffer_free(&pmus);
    return name;
}

static const char *name_instance(const struct build *build, const struct event *event,
                                 const struct event_instance *instance)
{
    if (event->instance_count == 1 &&
        (!instance->hybrid || event->origin == EVENT_FROM_RAW || event->named))
        return event->name;
    if (event->named)
        return arena_printf(&build->resolver->list->arena, "%s [%s]", event->name,
                            instance->key.pmu);
    return name_for_pmus(build, instance->key.pmu);
}

/* Moves the encodings into the list, as one event. `text` is the list's own. */
static int emit(struct build *build, const char *text)
{
    if (build->encodings.count == 0)
        return error_input(build->resolver->err, "its PMU counts on none of the CPUs of 'cpu'");

    struct event_list *list = build->resolver->list;
    const struct encoding *first = build->encodings.items;
    struct event event = {
        .text = text,
        .name = text ? name_event(build, text) : NULL,
        .origin = first->origin,
        .table_name = first->table_name ? arena_strdup(&list->arena, first->table_name) : NULL,
        .instances = arena_alloc(&list->arena, build->encodings.count, sizeof(*event.instances)),
        .instance_count = build->encodings.count,
        .named = build->given_name != NULL,
        .per_core = build->per_core,
    };

    if (!event.name || !event.instances || (first->table_name && !event.table_name))
        return error_no_memory(build->resolver->err);
    for (size_t i = 0; i < event.instance_count; i++) {
        struct event_instance *instance = &event.instances[i];

        *instance = build->encodings.items[i].instance;
        instance->name = name_instance(build, &event, instance);
        instance->unit = arena_strdup(&list->arena, instance->unit);
        if (!instance->name || !instance->unit)
            return error_no_memory(build->resolver->err);
    }
    event.unit = event.instances[0].unit;
    event.scale = event.instances[0].scale;
    list->instance_count += event.instance_count;
    build->encodings.count = 0;
    return array_push(&list->events, event) ? 0 : error_no_memory(build->resolver->err);
}

/* After an event's name, letters that name no tracepoint were meant as its modifiers. */
static int blame_modifiers(struct build *build, int failure)
{
    struct event_resolver *resolver = build->resolver;
    const struct error cause = *resolver->err;
    struct modifiers ignored;

    if (add_named(build) < 0 || build->encodings.count == 0) {
        *resolver->err = cause;
        resolver->fault = build->syntax->start;
        return failure;
    }
    resolver->fault = build->syntax->start + strlen(build->syntax->word) + 1;

    const int result = modifiers_read(&ignored, &resolver->fault, false, resolver->err);

    return result < 0 ? result : error_input(resolver->err, "expected one run of modifiers");
}

static int emit_tracepoints(struct build *build)
{
    struct event_resolver *resolver = build->resolver;
    const struct event_syntax *syntax = build->syntax;
    const char *rest = syntax->start + strlen(syntax->word) + 1 + strlen(syntax->second);
    struct tracepoint_list matches = {0};
    int result = machine_find_tracepoints(build->machine, syntax->word, syntax->second, &matches,
                                          resolver->err);

    if (result == 0 && matches.found.count == 0)
        result = unknown_tracepoint(resolver, syntax->word, syntax->second);
    if (result < 0)
        result = blame_modifiers(build, result);
    for (size_t i = 0; result == 0 && i < matches.found.count; i++) {
        const struct tracepoint *match = matches.found.items[i];

        result = add_numbers(build, NULL, EVENT_FROM_TRACEPOINT, PERF_TYPE_TRACEPOINT, match->id);
        if (result == 0)
            result = emit(build, arena_printf(&resolver->list->arena, "%s%.*s", match->name,
                                              (int)(syntax->end - rest), rest));
    }
    array_free(&matches.found);
    return result;
}

static int emit_one(struct build *build)
{
    const struct event_syntax *syntax = build->syntax;
    int result;

    if (syntax->form == FORM_WORD)
        result = add_word(build);
    else if (syntax->form == FORM_BREAKPOINT)
        result = add_breakpoint(build);
    else if (syntax->numbers[0] > INT32_MAX)
        result = error_input(build->resolver->err, "no PMU has a type as high as %s", syntax->word);
    else
        result = add_numbers(build, NULL, EVENT_FROM_RAW, (uint32_t)syntax->numbers[0],
                             syntax->numbers[1]);
    if (result < 0)
        return result;
    return emit(build, arena_strndup(&build->resolver->list->arena, syntax->start,
                                     (size_t)(syntax->end - syntax->start)));
}

int resolve_event(struct event_resolver *resolver, const struct event_syntax *syntax)
{
    struct build build = {
        .resolver = resolver, .syntax = syntax, .machine = resolver->context->machine};
    int result = sort_out_terms(&build);

    if (result == 0)
        result = syntax->form == FORM_TRACEPOINT ? emit_tracepoints(&build) : emit_one(&build);
    array_free(&build.encodings);
    array_free(&build.pmus);
    return result;
}
