/* Lists and groups of events. */
#include "event/event.h"

#include <ctype.h>
#include <string.h>

#include "event/internal.h"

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
