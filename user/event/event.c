/* Lists and groups of events. */
#include "event/event.h"

#include <ctype.h>
#include <linux/perf_event.h>
#include <string.h>

#include "event/internal.h"
#include "tables/match.h"

struct parser {
    struct event_resolver resolver;
    const char *at;
    ARRAY(struct event_syntax) members; /* of the group being read, or the one event outside any */
};

static char peek(struct parser *parser)
{
    while (isspace((unsigned char)*parser->at))
        parser->at++;
    return *parser->at;
}

static int read_member(struct parser *parser)
{
    struct event_resolver *resolver = &parser->resolver;
    struct event_syntax syntax;

    if (peek(parser) == '{')
        return error_input(resolver->err, "a group cannot hold another group");
    if (parser->members.count >= EVENT_INSTANCE_LIMIT)
        return error_input(resolver->err, "a group has more than %d events", EVENT_INSTANCE_LIMIT);

    const int result = syntax_read_event(&syntax, &parser->at, &resolver->scratch, resolver->err);

    if (result < 0)
        return result;
    return array_push(&parser->members, syntax) ? 0 : error_no_memory(resolver->err);
}

static int read_group(struct parser *parser, struct modifiers *modifiers)
{
    struct error *err = parser->resolver.err;

    do {
        parser->at++;

        const int result = read_member(parser);

        if (result < 0)
            return result;
    } while (peek(parser) == ',');
    if (peek(parser) != '}')
        return error_input(err, "expected a comma or the group's closing brace");
    parser->at++;
    if (isalpha((unsigned char)*parser->at))
        return error_input(err, "a group's modifiers need a colon before them");
    if (*parser->at != ':')
        return 0;
    parser->at++;
    return modifiers_read(modifiers, &parser->at, true, err);
}

bool event_limits_admit(const struct event_limits *limits, const char *core_pmu)
{
    return !core_pmu || !limits->core_pmu || strcmp(core_pmu, limits->core_pmu) == 0 ||
           (table_is_hybrid_core(core_pmu) &&
            strcmp(core_pmu + strlen("cpu_"), limits->core_pmu) == 0);
}

int event_limits_check(const struct event_limits *limits, const struct machine *machine,
                       struct error *err)
{
    struct pmu_list filtered = {0};
    bool has_kind = !limits->core_pmu;
    int result = limits->pmu ? pmu_pattern_match(&filtered, machine, limits->pmu, err) : 0;

    ARRAY_FOR_EACH(pmu, &machine->pmus)
        has_kind |= (*pmu)->kind == PMU_CORE && event_limits_admit(limits, (*pmu)->name);
    if (result == 0 && !has_kind)
        result = error_input(err, "--cputype: this machine has no cores of the kind '%s'",
                             limits->core_pmu);
    if (result == 0 && limits->pmu && filtered.count == 0)
        result = error_input(err, "--pmu-filter: this machine has no PMU '%s'", limits->pmu);
    array_free(&filtered);
    return result;
}

/* What the context does to an event, beyond its own text. */
static int apply_options(struct event_resolver *resolver, struct event *event)
{
    const struct event_context *context = resolver->context;
    const uint32_t counted = context->limits.all_user     ? EXCLUDE_USER
                             : context->limits.all_kernel ? EXCLUDE_KERNEL
                                                          : 0;

    if (context->filter && event->instances[0].key.type != PERF_TYPE_TRACEPOINT)
        return error_input(resolver->err, "--filter is for tracepoints, and %s is none",
                           event->name);
    event->filter = context->filter;
    for (size_t i = 0; i < event->instance_count; i++) {
        struct event_instance *instance = &event->instances[i];
        struct counter_key *key = &instance->key;

        if (context->filter)
            counter_key_narrow(key, context->filter);
        /* These PMUs know no privilege levels. */
        if (counted && event->origin != EVENT_FROM_TOOL && instance->traits.scope != SCOPE_HOST &&
            strcmp(key->pmu, "msr") != 0)
            key->exclude = (key->exclude | EXCLUDE_USER | EXCLUDE_KERNEL) & ~counted;
    }
    return 0;
}

static int resolve_members(struct parser *parser, uint32_t group, const struct modifiers *modifiers)
{
    struct event_resolver *resolver = &parser->resolver;
    struct event_list *list = resolver->list;
    int result = 0;

    for (size_t i = 0; result == 0 && i < parser->members.count; i++) {
        const struct event_syntax *member = &parser->members.items[i];
        size_t next = list->events.count;

        result = resolve_event(resolver, member);
        for (; result == 0 && next < list->events.count; next++) {
            resolver->fault = member->end - 1;
            list->events.items[next].group = group;
            result = modifiers_apply(&list->events.items[next], &member->modifiers, modifiers,
                                     resolver->err);
            if (result == 0)
                result = apply_options(resolver, &list->events.items[next]);
        }
    }
    if (result < 0)
        parser->at = resolver->fault;
    return result;
}

/* One event, or a group with or without a label. */
static int parse_item(struct parser *parser)
{
    struct event_list *list = parser->resolver.list;
    struct modifiers modifiers = {0};

    peek(parser);

    const char *after_label = parser->at + syntax_word_length(parser->at);
    const bool is_group = *after_label == '{';

    parser->members.count = 0;
    parser->at = is_group ? after_label : parser->at;

    const int result = is_group ? read_group(parser, &modifiers) : read_member(parser);

    if (result < 0)
        return result;
    if (peek(parser) != ',' && peek(parser) != '\0')
        return error_input(parser->resolver.err, "expected a comma between events");
    return resolve_members(parser, is_group ? ++list->group_count : 0, &modifiers);
}

/* The marked text belongs right under the error's first line, above the advice. */
static void mark_fault(struct error *err, const char *text, const char *fault)
{
    const struct error whole = *err;
    const size_t first_line = strcspn(whole.text, "\n");

    err->text[first_line] = '\0';
    error_mark(err, text, (size_t)(fault - text));
    strncat(err->text, whole.text + first_line, sizeof(err->text) - strlen(err->text) - 1);
}

static int parse(struct event_list *list, const struct event_context *context, const char *text,
                 bool just_one, struct error *err)
{
    const struct event_list before = *list;
    struct parser parser = {.resolver = {.list = list,
                                         .context = context,
                                         .quiet = just_one,
                                         .fault = text,
                                         .err = err},
                            .at = text};

    if (strnlen(text, EVENT_TEXT_LIMIT + 1) > EVENT_TEXT_LIMIT)
        return error_input(err, "a list of events may have at most %d bytes", EVENT_TEXT_LIMIT);

    if (!just_one)
        parser.at = parser.resolver.fault = text =
            syntax_drop_strays(text, &parser.resolver.scratch);
    if (!text)
        return error_no_memory(err);

    int result = parse_item(&parser);

    while (result == 0 && *parser.at++ == ',')
        result = parse_item(&parser);
    if (result == 0 && just_one && list->events.count != before.events.count + 1)
        result = error_input(err, "'%.200s' is more than one event", text);
    else if (result < 0 && err->kind == ERROR_INPUT && !(just_one && result == -ENOENT))
        mark_fault(err, text, parser.at);
    if (result < 0) {
        list->events.count = before.events.count;
        list->group_count = before.group_count;
        list->instance_count = before.instance_count;
    }
    array_free(&parser.members);
    arena_free(&parser.resolver.scratch);
    return result;
}

int event_list_parse(struct event_list *list, const struct event_context *context, const char *text,
                     struct error *err)
{
    const int result = parse(list, context, text, false, err);

    return result == -ENOENT ? -EINVAL : result;
}

int event_list_resolve(struct event_list *list, const struct event_context *context,
                       const char *text, struct error *err)
{
    return parse(list, context, text, true, err);
}

void event_list_free(struct event_list *list)
{
    array_free(&list->events);
    arena_free(&list->arena);
    *list = (struct event_list){0};
}
