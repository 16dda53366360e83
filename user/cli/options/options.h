/* Reads options from the command line and from files, and describes them. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"
#include "cli/command.h"

/* Reads a command's arguments. */

/* `argv` starts with the command's name and ends with NULL. Reading stops at --help. */
int arguments_parse(struct invocation *invocation, int argc, char **argv, struct error *err);

/* Options from a JSON object whose keys are a command's long options. */

/* An option that was given on the command line keeps that value. */
int config_file_apply(struct invocation *invocation, const char *path, struct error *err);

/* The text of --help. The man pages are made from the same descriptions. */

/* cgtally itself, described like one of its commands. It has no options and no `run`. */
extern const struct command program_description;

void help_for_program(struct buffer *out);
void help_for_command(struct buffer *out, const struct command *command);

/* The options of perf stat that cgtally does not have, so that each can be refused by name. */

struct perf_flag {
    const char *name;
    char letter;
    const char *instead; /* what to do instead, or NULL */
};

/* Each returns NULL for what is no such flag. */
const struct perf_flag *perf_flag_by_name(const char *name, size_t length);
const struct perf_flag *perf_flag_by_letter(char letter);
