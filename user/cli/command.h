/* A command is a description and a function. Each has a file of its own in commands/. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/log.h"
#include "cli/options/options.h"

enum exit_status {
    EXIT_SYSTEM_FAILURE = 1,
    EXIT_BAD_INPUT = 2,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

enum operands {
    OPERANDS_NONE,
    OPERANDS_WORDS,   /* anywhere among the options */
    OPERANDS_COMMAND, /* a command to run: the first word that is no option ends the options */
};

struct example {
    const char *purpose; /* a sentence without a full stop; NULL ends the list */
    const char *line;    /* "cgtally stat -I 1000" */
};

struct given_option {
    const struct option_spec *spec;
    bool by_letter, on_command_line;
};

/* One use of an option on the command line. */
struct typed_option {
    const struct option_spec *spec;
    const char *text;
    bool negated; /* a flag with --no- put in front, or taken away */
};

/* One use of a command. All of it lives until the command returns. */
struct invocation {
    const struct command *command;
    struct settings settings;
    void *own;       /* the command's own options: a copy of `own_defaults`, or zeroes */
    char **operands; /* ended by NULL */
    size_t operand_count;
    /* Writes "cgtally: ..." to standard error; debug lines only under -v. It may be replaced. */
    struct log log;
    bool hide_notes; /* they would land among results that a program reads */
    const struct inheritance *inheritance;
    struct arena arena;
    ARRAY(struct given_option) given; /* each once */
    ARRAY(struct typed_option) typed; /* in their order */
};

struct command {
    const char *name;
    const char *summary;     /* a lower-case phrase for the list of commands */
    const char *usage;       /* what follows "cgtally NAME [OPTIONS]"; may be NULL */
    const char *description; /* plain paragraphs with "\n\n" between; they are wrapped to fit */
    const struct example *examples;

    const struct option_group *const *groups; /* shared ones, ended by NULL; may be NULL */
    /* Its own; may be NULL. One with the name or letter of a shared option takes its place. */
    const struct option_spec *options;
    size_t own_size;
    const void *own_defaults;

    enum operands operands;
    const char *const *operand_choices; /* offered for the first operand; may be NULL */
    enum completion operand_completes;  /* offered for the others */

    /* Returns the exit status, or a negative errno with `err` set, which main() prints. */
    int (*run)(struct invocation *invocation, struct error *err);
};

extern const struct command stat_command, top_command, blame_command, record_command,
    report_command, serve_command, ledger_command, rules_command, list_command, explain_command,
    probe_command, tables_command;

/* In the order of the manual, ended by NULL. */
extern const struct command *const commands[];

/* A command's options with those that it shares, in the order of its help. */
struct option_entry {
    const struct option_spec *spec;
    const char *title;
    bool own;
};

enum {
    OPTION_LIMIT = 128,
};

struct option_set {
    struct option_entry entries[OPTION_LIMIT];
    size_t count;
};

void command_options(const struct command *command, struct option_set *out);

/* The entry whose long name is the `length` bytes at `name`, or NULL. */
const struct option_entry *option_set_find(const struct option_set *set, const char *name,
                                           size_t length);

/* If there is none, NULL, and `err` suggests one. */
const struct command *command_find(const char *name, struct error *err);

/* The command's option with this long name. If there is none, NULL, and `err` suggests one. */
const struct option_spec *invocation_find_option(const struct invocation *invocation,
                                                 const char *name, struct error *err);

/*
 * Sets an option as if it had been typed, from a copy of `text`; NULL sets a flag. An option that
 * was on the command line keeps that value. Call invocation_check() after the last.
 */
int invocation_set(struct invocation *invocation, const char *name, const char *text,
                   struct error *err);

/* Refuses options that conflict or lack another. The command line is checked before `run`. */
int invocation_check(const struct invocation *invocation, struct error *err);

bool invocation_has(const struct invocation *invocation, const char *name);

/* Makes and ends an invocation. What a command may do with one is in cli/command.h. */

/* Whatever this returns, invocation_end() releases everything. An invocation must not move. */
int invocation_start(struct invocation *invocation, const struct command *command,
                     const struct inheritance *inheritance, struct error *err);

/* Takes an option from the command line. `text` must outlive the invocation. */
int invocation_take(struct invocation *invocation, const struct option_entry *entry, bool by_letter,
                    const char *text, struct error *err);

/* Takes a flag back. */
int invocation_negate(struct invocation *invocation, const struct option_entry *entry,
                      struct error *err);

void invocation_end(struct invocation *invocation);
