#include "cli/command.h"

#include <string.h>

#include "output/text.h"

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

/* A line that starts with a space is an item of a list, and keeps its layout. */
static void add_description(struct buffer *out, const char *text)
{
    struct buffer lines = {0};

    buffer_add_char(out, '\n');
    buffer_add_text(&lines, text);
    for (char *rest = lines.bytes; rest && *rest;) {
        const char *line = strsep(&rest, "\n");

        text_add_wrapped(out, line, *line == ' ' ? 0 : PAGE_WIDTH, 0, 0);
    }
    buffer_free_scratch(&lines, out);
}

static void add_options(struct buffer *out, const struct command *command)
{
    struct option_set set;

    command_options(command, &set);
    for (size_t i = 0; i < set.count; i++) {
        const struct option_spec *spec = set.entries[i].spec;

        if (i == 0 || set.entries[i].title != set.entries[i - 1].title)
            buffer_printf(out, "\n%s:\n", set.entries[i].title);
        if (spec->letter)
            buffer_printf(out, "  -%c, --%s", spec->letter, spec->name);
        else
            buffer_printf(out, "      --%s", spec->name);
        if (spec->argument)
            buffer_printf(out, " %s", spec->argument);
        text_add_hanging(out, spec->help, PAGE_WIDTH, OPTION_HELP_COLUMN);
    }
}

static void add_examples(struct buffer *out, const struct example *examples)
{
    buffer_add_text(out, "\nExamples:\n");
    for (const struct example *example = examples; example && example->purpose; example++) {
        text_add_hanging(out, example->purpose, PAGE_WIDTH, 2);
        buffer_printf(out, "    $ %s\n", example->line);
    }
}

void help_for_program(struct buffer *out)
{
    buffer_add_text(out, "Usage: cgtally COMMAND [OPTIONS]\n");
    add_description(out, program_description.description);
    buffer_add_text(out, "\nCommands:\n");
    for (const struct command *const *command = commands; *command; command++) {
        buffer_printf(out, "  %s", (*command)->name);
        text_add_hanging(out, (*command)->summary, PAGE_WIDTH, COMMAND_HELP_COLUMN);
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
        text_add_hanging(out, usage, PAGE_WIDTH, indent);
    else
        buffer_printf(out, "%s%s\n", *usage ? " " : "", usage);
    add_description(out, command->description);
    add_options(out, command);
    add_examples(out, command->examples);
}
