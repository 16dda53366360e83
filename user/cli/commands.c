#include <string.h>

#include "base/suggest.h"
#include "cli/command.h"

const struct command *const commands[] = {
    &stat_command,  &top_command,    &blame_command, &record_command, &report_command,
    &serve_command, &ledger_command, &rules_command, &list_command,   &explain_command,
    &probe_command, &tables_command, NULL,
};

const struct command *command_find(const char *name, struct error *err)
{
    struct suggestion suggestion = {.typed = name};

    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        suggestion_offer(&suggestion, (*command)->name);
    }
    error_set(err, ERROR_INPUT, 0, "unknown command '%s'", name);
    suggestion_hint(&suggestion, err);
    error_hint(err, "'cgtally --help' lists the commands");
    return NULL;
}

static bool is_replaced(const struct option_spec *shared, const struct command *command)
{
    for (const struct option_spec *own = command->options; own && own->name; own++) {
        if (strcmp(own->name, shared->name) == 0 || (own->letter && own->letter == shared->letter))
            return true;
    }
    return false;
}

static void add_table(struct option_set *set, const struct command *command,
                      const struct option_spec *table, const char *title)
{
    const bool own = table == command->options;

    for (const struct option_spec *spec = table; spec && spec->name; spec++) {
        if ((own || !is_replaced(spec, command)) && set->count < OPTION_LIMIT)
            set->entries[set->count++] = (struct option_entry){spec, title, own};
    }
}

static bool has_title(const struct option_set *set, const char *title)
{
    for (size_t i = 0; i < set->count; i++) {
        if (strcmp(set->entries[i].title, title) == 0)
            return true;
    }
    return false;
}

void command_options(const struct command *command, struct option_set *out)
{
    out->count = 0;
    add_table(out, command, command->options, "Options");
    for (const struct option_group *const *first = command->groups; first && *first; first++) {
        if (has_title(out, (*first)->title))
            continue;
        for (const struct option_group *const *group = first; *group; group++) {
            if (strcmp((*group)->title, (*first)->title) == 0)
                add_table(out, command, (*group)->options, (*first)->title);
        }
    }
    add_table(out, command, general_options.options, general_options.title);
}

const struct option_entry *option_set_find(const struct option_set *set, const char *name,
                                           size_t length)
{
    for (size_t i = 0; i < set->count; i++) {
        const char *known = set->entries[i].spec->name;

        if (strncmp(known, name, length) == 0 && known[length] == '\0')
            return &set->entries[i];
    }
    return NULL;
}
