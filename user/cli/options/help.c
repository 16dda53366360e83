#include "cli/command.h"

#include <string.h>

enum {
    PAGE_WIDTH = 80,
    OPTION_HELP_COLUMN = 30,
    COMMAND_HELP_COLUMN = 11,
};

const struct command program_description = {
    .name = "cgtally",
    .summary = "count perf events for every cgroup",
    .description = "cgtally counts perf events for every cgroup and container on a machine, with "
                   "one set of counters per CPU, and turns the counts into metrics.",
    .examples =
        (const struct example[]){
            {"See what every active cgroup did in one second", "sudo cgtally stat"},
            {"Watch the containers live", "sudo cgtally top --containers"},
            {"Count one command, which needs no root", "cgtally stat -- make"},
            {"Find out what this machine can do", "sudo cgtally probe"},
            {0},
        },
};

/* Adds one paragraph and its line end. The line so far is `indent` columns wide. */
static void add_wrapped(struct buffer *out, const char *text, size_t length, size_t indent)
{
    const char *const end = text + length;
    size_t column = indent;

    while (text < end) {
        const size_t word = strcspn(text, " \n");

        if (column > indent && column + 1 + word > PAGE_WIDTH) {
            buffer_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (column > indent) {
            buffer_add_char(out, ' ');
            column++;
        }
        buffer_add(out, text, word);
        column += word;
        text += word + strspn(text + word, " \n");
    }
    buffer_add_char(out, '\n');
}

/* A line that starts with a space is an item of a list, and keeps its layout. */
static void add_description(struct buffer *out, const char *text)
{
    buffer_add_char(out, '\n');
    while (*text) {
        const size_t length = strcspn(text, "\n");

        if (*text == ' ')
            buffer_printf(out, "%.*s\n", (int)length, text);
        else
            add_wrapped(out, text, length, 0);
        text += length + (text[length] == '\n');
    }
}

/* Ends the line that began at `line_start` with a text in a column of its own. */
static void add_in_column(struct buffer *out, size_t line_start, size_t column, const char *text)
{
    size_t used = out->length - line_start;

    if (used + 2 > column) {
        buffer_add_char(out, '\n');
        used = 0;
    }
    buffer_printf(out, "%*s", (int)(column - used), "");
    add_wrapped(out, text, strlen(text), column);
}

static void add_options(struct buffer *out, const struct command *command)
{
    struct option_set set;

    command_options(command, &set);
    for (size_t i = 0; i < set.count; i++) {
        const struct option_spec *spec = set.entries[i].spec;

        if (i == 0 || set.entries[i].title != set.entries[i - 1].title)
            buffer_printf(out, "\n%s:\n", set.entries[i].title);
        const size_t line_start = out->length;

        if (spec->letter)
            buffer_printf(out, "  -%c, --%s", spec->letter, spec->name);
        else
            buffer_printf(out, "      --%s", spec->name);
        if (spec->argument)
            buffer_printf(out, " %s", spec->argument);
        add_in_column(out, line_start, OPTION_HELP_COLUMN, spec->help);
    }
}

static void add_examples(struct buffer *out, const struct example *examples)
{
    buffer_add_text(out, "\nExamples:\n");
    for (const struct example *example = examples; example && example->purpose; example++) {
        buffer_add_text(out, "  ");
        add_wrapped(out, example->purpose, strlen(example->purpose), 2);
        buffer_printf(out, "    $ %s\n", example->line);
    }
}

void help_for_program(struct buffer *out)
{
    buffer_add_text(out, "Usage: cgtally COMMAND [OPTIONS]\n");
    add_description(out, program_description.description);
    buffer_add_text(out, "\nCommands:\n");
    for (const struct command *const *command = commands; *command; command++) {
        const size_t line_start = out->length;

        buffer_printf(out, "  %s", (*command)->name);
        add_in_column(out, line_start, COMMAND_HELP_COLUMN, (*command)->summary);
    }
    add_examples(out, program_description.examples);
    buffer_add_text(out, "\n'cgtally COMMAND --help' has each command's options and examples.\n"
                         "'cgtally --version' shows the version.\n");
}

void help_for_command(struct buffer *out, const struct command *command)
{
    const char *usage = command->usage ? command->usage : "";
    const size_t line_start = out->length;

    buffer_printf(out, "Usage: cgtally %s ", command->name);
    const size_t indent = out->length - line_start;

    buffer_add_text(out, "[OPTIONS]");
    if (out->length - line_start + 1 + strlen(usage) > PAGE_WIDTH)
        buffer_printf(out, "\n%*s", (int)indent, "");
    else if (*usage)
        buffer_add_char(out, ' ');
    add_wrapped(out, usage, strlen(usage), indent);
    add_description(out, command->description);
    add_options(out, command);
    add_examples(out, command->examples);
}
