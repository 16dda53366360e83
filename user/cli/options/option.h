/*
 * Options as data. The parser, --help, the man pages, completion and the keys of a configuration
 * file all come from these tables, so they cannot drift apart.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/* Each kind names the type of the field that it fills. */
enum option_kind {
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_LIST,     /* struct text_list: one item for each time that the option is given */
    OPTION_PIDS,     /* struct pid_list */
    OPTION_NUMBER,   /* uint32_t, from `min` to `max` */
    OPTION_SIZE,     /* uint32_t bytes, from `min` to `max`; takes K, M and G */
    OPTION_PERCENT,  /* double, above 0 and up to 100 */
    OPTION_DURATION, /* uint64_t ns, at least `min`; takes ms, s, m, h and d, else `unit_ns` */
    OPTION_CHOICE,   /* an enum or a uint32_t: the index in `choices` */
    OPTION_CUSTOM,   /* whatever `parse` fills; a flag when there is no `argument` */
};

/* What a shell offers for a value. Choices are offered without being asked for. */
enum completion {
    COMPLETE_NOTHING,
    COMPLETE_FILE,
    COMPLETE_FOLDER,
    COMPLETE_EVENT,
    COMPLETE_METRIC,
    COMPLETE_CGROUP,
    COMPLETE_PROCESS,
    COMPLETE_COMMAND,
};

struct option_spec {
    const char *name;     /* the long name, without dashes; NULL ends a table */
    char letter;          /* or 0 */
    const char *argument; /* "FILE"; NULL for a flag */
    const char *help;     /* a lower-case phrase without a full stop; it is wrapped to fit */
    enum option_kind kind;
    size_t offset;     /* of the field: in struct settings, or in the command's own structure */
    uint64_t min, max; /* a `max` of 0 means as much as fits */
    uint64_t unit_ns;
    const char *const *choices; /* ended by NULL */
    /* `text` lives as long as the command; NULL for a flag. The caller names the option. */
    int (*parse)(void *field, const char *text, struct error *err);
    enum completion completes;
    const char *conflicts; /* the long names that it cannot go with, separated by spaces */
    const char *needs;     /* long names of which one must be given too */
};

/* Options that several commands share. They fill struct settings. */
struct option_group {
    const char *title; /* groups with the same title are listed as one */
    const struct option_spec *options;
};

/* Reads `text` into the option's field of `base`. `text` must outlive the field. */
int option_store(const struct option_spec *option, void *base, const char *text,
                 struct arena *arena, struct error *err);

/* The strict readers behind the kinds, for OPTION_CUSTOM. */
int option_parse_number(uint64_t *out, const char *text, uint64_t min, uint64_t max,
                        struct error *err);
int option_parse_duration(uint64_t *out_ns, const char *text, uint64_t unit_ns, struct error *err);
