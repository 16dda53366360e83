#include "cli/command.h"

#include <stdio.h>
#include <string.h>

#include "base/suggest.h"

struct spelling {
    char text[48];
};

static struct spelling spell(const struct given_option *given)
{
    struct spelling spelling;

    if (given->by_letter)
        snprintf(spelling.text, sizeof(spelling.text), "-%c", given->spec->letter);
    else
        snprintf(spelling.text, sizeof(spelling.text), "--%s", given->spec->name);
    return spelling;
}

static void write_log_line(void *context, enum log_level level, const char *text)
{
    const struct invocation *invocation = context;
    const bool minor =
        level == LOG_LEVEL_DEBUG || (level == LOG_LEVEL_NOTE && invocation->hide_notes);

    if (!invocation->settings.quiet && (!minor || invocation->settings.verbose))
        fprintf(stderr, "cgtally: %s%s\n", level == LOG_LEVEL_WARNING ? "warning: " : "", text);
}

int invocation_start(struct invocation *invocation, const struct command *command,
                     const struct inheritance *inheritance, struct error *err)
{
    *invocation = (struct invocation){
        .command = command,
        .settings.session.log = &invocation->log,
        .log = {write_log_line, invocation},
        .inheritance = inheritance,
    };
    if (command->own_size == 0)
        return 0;
    invocation->own = arena_alloc(&invocation->arena, 1, command->own_size);
    if (!invocation->own)
        return error_no_memory(err);
    if (command->own_defaults)
        memcpy(invocation->own, command->own_defaults, command->own_size);
    return 0;
}

static const struct given_option *find_given(const struct invocation *invocation, const char *name,
                                             size_t length)
{
    for (size_t i = 0; i < invocation->given.count; i++) {
        const struct given_option *given = &invocation->given.items[i];

        if (strncmp(given->spec->name, name, length) == 0 && given->spec->name[length] == '\0')
            return given;
    }
    return NULL;
}

bool invocation_has(const struct invocation *invocation, const char *name)
{
    return find_given(invocation, name, strlen(name)) != NULL;
}

static void forget_given(struct invocation *invocation, const struct option_spec *spec)
{
    size_t kept = 0;

    ARRAY_FOR_EACH(given, &invocation->given) {
        if (given->spec != spec)
            invocation->given.items[kept++] = *given;
    }
    invocation->given.count = kept;
}

static int store(struct invocation *invocation, const struct option_entry *entry,
                 struct given_option given, const char *text, struct error *err)
{
    char *base = entry->own ? invocation->own : &invocation->settings;
    const int result = option_store(entry->spec, base, text, &invocation->arena, err);

    if (result < 0) {
        error_prefix(err, "%s", spell(&given).text);
        return result;
    }
    if (entry->spec->zero_unsets && *(const uint32_t *)(base + entry->spec->offset) == 0)
        forget_given(invocation, entry->spec);
    else if (!invocation_has(invocation, entry->spec->name) &&
             !array_push(&invocation->given, given))
        return error_no_memory(err);
    return 0;
}

int invocation_take(struct invocation *invocation, const struct option_entry *entry, bool by_letter,
                    const char *text, struct error *err)
{
    const struct given_option given = {entry->spec, by_letter, .on_command_line = true};

    if (!array_push(&invocation->typed, ((struct typed_option){entry->spec, text, false})))
        return error_no_memory(err);
    return store(invocation, entry, given, text, err);
}

int invocation_negate(struct invocation *invocation, const struct option_entry *entry,
                      struct error *err)
{
    char *base = entry->own ? invocation->own : &invocation->settings;

    if (entry->spec->kind == OPTION_FLAG)
        *(bool *)(base + entry->spec->offset) = false;
    forget_given(invocation, entry->spec);
    return array_push(&invocation->typed, ((struct typed_option){entry->spec, NULL, true}))
               ? 0
               : error_no_memory(err);
}

static const struct option_entry *find_or_suggest(const struct option_set *set, const char *name,
                                                  struct error *err)
{
    const struct option_entry *entry = option_set_find(set, name, strlen(name));
    struct suggestion suggestion = {.typed = name};

    if (entry)
        return entry;
    for (size_t i = 0; i < set->count; i++)
        suggestion_offer(&suggestion, set->entries[i].spec->name);
    error_set(err, ERROR_INPUT, 0, "unknown option '%s'", name);
    suggestion_hint(&suggestion, err);
    return NULL;
}

const struct option_spec *invocation_find_option(const struct invocation *invocation,
                                                 const char *name, struct error *err)
{
    struct option_set set;

    command_options(invocation->command, &set);
    const struct option_entry *entry = find_or_suggest(&set, name, err);

    return entry ? entry->spec : NULL;
}

int invocation_set(struct invocation *invocation, const char *name, const char *text,
                   struct error *err)
{
    const struct given_option *earlier = find_given(invocation, name, strlen(name));
    struct option_set set;

    command_options(invocation->command, &set);
    const struct option_entry *entry = find_or_suggest(&set, name, err);

    if (!entry)
        return -EINVAL;
    if (earlier && earlier->on_command_line)
        return 0;
    if (text && !entry->spec->argument)
        return error_input(err, "--%s takes no value", name);
    const char *copy = text ? arena_strdup(&invocation->arena, text) : NULL;

    if (text && !copy)
        return error_no_memory(err);
    return store(invocation, entry, (struct given_option){.spec = entry->spec}, copy, err);
}

/* The first of the space-separated `names` that was given, other than `self`. */
static const struct given_option *find_any(const struct invocation *invocation, const char *names,
                                           const struct given_option *self)
{
    while (names && *names) {
        const size_t length = strcspn(names, " ");
        const struct given_option *given = find_given(invocation, names, length);

        if (given && given != self)
            return given;
        names += length + strspn(names + length, " ");
    }
    return NULL;
}

int invocation_check(const struct invocation *invocation, struct error *err)
{
    for (size_t i = 0; i < invocation->given.count; i++) {
        const struct given_option *given = &invocation->given.items[i];
        const struct given_option *rival = find_any(invocation, given->spec->conflicts, given);
        const char *needs = given->spec->needs;

        if (rival)
            return error_input(err, "%s cannot be used with %s", spell(given).text,
                               spell(rival).text);
        if (needs && !find_any(invocation, needs, given))
            return error_input(err, "%s needs --%.*s", spell(given).text, (int)strcspn(needs, " "),
                               needs);
    }
    return 0;
}

void invocation_end(struct invocation *invocation)
{
    array_free(&invocation->given);
    array_free(&invocation->typed);
    arena_free(&invocation->arena);
}
