#include <ctype.h>
#include <string.h>

#include "cli/command.h"
#include "manual.h"

/* Adds text so that roff takes none of it for a request, and options can be copied from a page. */
static void add_roff(struct buffer *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '-')
            buffer_add_text(out, "\\-");
        else if (text[i] == '\\')
            buffer_add_text(out, "\\e");
        else if (text[i] == '\'')
            buffer_add_text(out, "\\(aq");
        else if (text[i] == '^')
            buffer_add_text(out, "\\(ha");
        else if (text[i] == '~')
            buffer_add_text(out, "\\(ti");
        else if (text[i] == '.' && i == 0)
            buffer_add_text(out, "\\&.");
        else
            buffer_add_char(out, text[i]);
    }
}

static void add_text(struct buffer *out, const char *text)
{
    add_roff(out, text, strlen(text));
}

/* Makes a sentence of a phrase, unless it begins with a word that has to be typed as it is. */
static void add_sentence(struct buffer *out, const char *phrase, bool literal_start)
{
    const char first = (char)(literal_start ? phrase[0] : toupper((unsigned char)phrase[0]));

    add_roff(out, &first, 1);
    add_text(out, phrase + 1);
    buffer_add_text(out, ".\n");
}

static void add_heading(struct buffer *out, const char *page_suffix, const char *summary,
                        const char *date)
{
    const char *dash = *page_suffix ? "\\-" : "";

    buffer_printf(out, ".TH CGTALLY%s", dash);
    for (const char *at = page_suffix; *at; at++)
        buffer_add_char(out, (char)toupper((unsigned char)*at));
    buffer_printf(out, " 1 %s \"cgtally " CGTALLY_VERSION "\" \"cgtally manual\"\n", date);
    buffer_printf(out, ".nh\n.ad l\n.SH NAME\ncgtally%s%s \\- ", dash, page_suffix);
    add_text(out, summary);
    buffer_add_text(out, "\n.SH SYNOPSIS\n");
}

/* As in --help, a line that starts with a space keeps its layout. */
static void add_description(struct buffer *out, const char *text)
{
    buffer_add_text(out, ".SH DESCRIPTION\n");
    while (*text) {
        const size_t length = strcspn(text, "\n");

        buffer_add_text(out, length == 0 ? ".PP" : *text == ' ' ? ".nf\n" : "");
        add_roff(out, text, length);
        buffer_add_text(out, *text == ' ' ? "\n.fi\n" : "\n");
        text += length + (text[length] == '\n');
    }
}

static void add_option(struct buffer *out, const struct option_spec *spec)
{
    bool starts_with_choice = false;

    buffer_add_text(out, ".TP\n");
    if (spec->letter)
        buffer_printf(out, "\\fB\\-%c\\fR, ", spec->letter);
    buffer_add_text(out, "\\fB\\-\\-");
    add_text(out, spec->name);
    buffer_add_text(out, "\\fR");
    if (spec->argument) {
        buffer_add_text(out, " \\fI");
        add_text(out, spec->argument);
        buffer_add_text(out, "\\fR");
    }
    buffer_add_char(out, '\n');
    for (const char *const *choice = spec->choices; choice && *choice; choice++)
        starts_with_choice |= strncmp(spec->help, *choice, strlen(*choice)) == 0;
    add_sentence(out, spec->help, starts_with_choice);
}

static void add_options(struct buffer *out, const struct command *command)
{
    struct option_set set;

    command_options(command, &set);
    buffer_add_text(out, ".SH OPTIONS\n");
    for (size_t i = 0; i < set.count; i++) {
        const struct option_entry *entry = &set.entries[i];

        if (!entry->own && (i == 0 || entry->title != entry[-1].title))
            buffer_printf(out, ".SS %s\n", entry->title);
        add_option(out, entry->spec);
    }
}

static void add_exit_status(struct buffer *out, bool may_run_command)
{
    buffer_add_text(out, ".SH EXIT STATUS\n"
                         ".TP\n.B 0\nSuccess.\n"
                         ".TP\n.B 1\nA failure of the system, such as a missing privilege.\n"
                         ".TP\n.B 2\nBad input.\n"
                         ".TP\n.B 141\nThe reader of the output went away.\n");
    if (may_run_command)
        buffer_add_text(out, ".PP\nWhen a command is counted, the status is the command's: 128 "
                             "plus the number of a signal that ended it, 127 if it was not found, "
                             "and 126 if it could not be run.\n");
}

static void add_examples(struct buffer *out, const struct example *examples)
{
    buffer_add_text(out, ".SH EXAMPLES\n");
    for (const struct example *example = examples; example && example->purpose; example++) {
        buffer_add_text(out, example == examples ? "" : ".PP\n");
        add_text(out, example->purpose);
        buffer_add_text(out, ":\n.RS 4\n.EX\n");
        add_text(out, example->line);
        buffer_add_text(out, "\n.EE\n.RE\n");
    }
}

void man_page_for_program(struct buffer *out, const char *date)
{
    add_heading(out, "", program_description.summary, date);
    buffer_add_text(out, "\\fBcgtally\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n.br\n"
                         "\\fBcgtally \\-\\-help\\fR [\\fICOMMAND\\fR]\n.br\n"
                         "\\fBcgtally \\-\\-version\\fR\n");
    add_description(out, program_description.description);
    buffer_add_text(out, ".SH COMMANDS\n");
    for (const struct command *const *command = commands; *command; command++) {
        buffer_printf(out, ".TP\n.BR cgtally\\-%s (1)\n", (*command)->name);
        add_sentence(out, (*command)->summary, false);
    }
    add_exit_status(out, true);
    buffer_add_text(out, ".SH ENVIRONMENT\n"
                         ".TP\n.B NO_COLOR\nIf it is not empty, nothing is coloured.\n"
                         ".TP\n.BR LC_ALL \", \" LC_CTYPE \", \" LANG\nThe terminal's character "
                         "set. Numbers are always written as in the C locale.\n");
    add_examples(out, program_description.examples);
    buffer_add_text(out, ".SH SEE ALSO\n.BR perf\\-stat (1),\n.BR perf_event_open (2),\n"
                         ".BR cgroups (7)\n");
}

void man_page_for_command(struct buffer *out, const struct command *command, const char *date)
{
    add_heading(out, command->name, command->summary, date);
    buffer_printf(out, "\\fBcgtally %s\\fR [\\fIOPTIONS\\fR]", command->name);
    if (command->usage) {
        buffer_add_char(out, ' ');
        add_text(out, command->usage);
    }
    buffer_add_char(out, '\n');
    add_description(out, command->description);
    add_options(out, command);
    add_exit_status(out, command->operands == OPERANDS_COMMAND);
    add_examples(out, command->examples);
    buffer_add_text(out, ".SH SEE ALSO\n.BR cgtally (1)\n");
}
