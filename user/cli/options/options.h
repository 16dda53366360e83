/* The command line: its options, their values, and their descriptions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "api/session.h"
#include "base/arena.h"
#include "base/buffer.h"
#include "output/writer.h"

/*
 * Options as data. The parser, --help, the man pages, completion and the keys of a configuration
 * file all come from these tables, so they cannot drift apart.
 */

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
    OPTION_NOTED,    /* none: it is looked up in the invocation */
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
    bool may_take_value;    /* an OPTION_CUSTOM flag that can be written --name=VALUE too */
    bool zero_unsets;       /* an OPTION_NUMBER for which 0 is as if it had not been given */
    const char *when_empty; /* what an empty value stands for; NULL refuses one */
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

/* For OPTION_CUSTOM: like OPTION_SIZE, into a uint64_t. */
int option_parse_size(void *field, const char *text, struct error *err);

/* The options that commands share, and the groups in which they take them. */

#define DELAY_UNTIL_ENABLED UINT64_MAX /* -D -1 */

/* 0 and NULL mean that an option was not given. */
struct timing_settings {
    uint64_t interval_ns;
    uint32_t interval_count;
    uint64_t timeout_ns;
    uint64_t delay_ns;
    const char *control;
};

struct output_settings {
    const char *separator; /* -x, with \t made a tab */
    bool json;
    bool metric_only;
    bool blames; /* set by `blame` itself */
    bool summary, header;
    const char *sort;
    bool reversed;
    uint32_t limit;
    struct writer_style style;
    const char *path; /* -o */
    bool append;
    uint32_t log_fd; /* 0 if not given */
};

struct settings {
    struct session_options session; /* with its `log` set */
    struct timing_settings timing;
    struct output_settings output;
    struct pid_list tids; /* -t, until it becomes the session's `pids` */
    uint32_t topdown_level;
    bool verbose, quiet, help;
};

/* -e */
extern const struct option_group event_options;
/* -M, --metric, --metrics-file */
extern const struct option_group metric_options;
/* --metric-no-group */
extern const struct option_group grouping_options;
/* -a, -C */
extern const struct option_group cpu_options;
/* -p */
extern const struct option_group task_options;
/* --for-each-cgroup, -G, --all-cgroups, --containers, --depth, --self */
extern const struct option_group cgroup_options;
/* --by */
extern const struct option_group by_options;
/* --per-process, --per-thread, --max-tasks */
extern const struct option_group per_task_options;
/* --sort, --reverse, --limit, --header */
extern const struct option_group listing_options;
/* --idle */
extern const struct option_group idle_options;
/* -A */
extern const struct option_group per_cpu_options;
/* --per-core, --per-cluster, --per-cache, --per-die, --per-socket, --per-node */
extern const struct option_group topology_options;
/* --no-merge, --hybrid-merge */
extern const struct option_group merge_options;
/* -I, --interval-count */
extern const struct option_group interval_options;
/* --timeout, -D, --control */
extern const struct option_group timing_options;
/* -j */
extern const struct option_group json_options;
/* -x, --metric-only, --summary */
extern const struct option_group csv_options;
extern const struct option_group format_options;
/* -o, --append, --log-fd */
extern const struct option_group destination_options;
/* --source, --socket, --bpf-counters, --hook, --budget, --max-rows, --name-buffer */
extern const struct option_group source_options;
/* -d, --topdown, --filter, --all-user and more of perf stat's */
extern const struct option_group perf_counting_options;
/* --no-scale, --quiet and more of perf stat's */
extern const struct option_group perf_output_options;
/* --sysfs, --cpuid, --tables */
extern const struct option_group machine_options;
/* --cgroup-root, --host-root */
extern const struct option_group mount_options;
/* -v, -h: every command has them without asking. */
extern const struct option_group general_options;

/* A point in time, as the user types it for --from and --to. */

enum time_kind {
    TIME_SINCE_START, /* 90s */
    TIME_BEFORE_END,  /* -1h, '1h ago', now */
    TIME_OF_DAY,      /* 03:00 */
    TIME_DATE,        /* '2026-03-01 14:30', 2026-03, 'yesterday 03:00', @1772375400 */
};

/* A zeroed one was not given. */
struct time_spec {
    bool given;
    enum time_kind kind;
    uint64_t ns; /* since the start, before the end, since midnight or since the epoch */
};

/* For OPTION_CUSTOM. A date is local time, unless it ends in Z or an offset. */
int time_spec_parse(void *spec, const char *text, struct error *err);

static inline bool time_spec_needs_dates(const struct time_spec *spec)
{
    return spec->kind == TIME_OF_DAY || spec->kind == TIME_DATE;
}

/*
 * Places a range in data that runs from `first_ns` to `last_ns`, all since the epoch. An end that
 * was not given becomes 0 or TIME_NEVER. A time of day is the last such before `last_ns`; for `to`,
 * it is the first such after a `from` that was given. An empty range is bad input.
 */
int time_range_resolve(const struct time_spec *from, const struct time_spec *to, uint64_t first_ns,
                       uint64_t last_ns, uint64_t *from_ns, uint64_t *to_ns, struct error *err);

struct command;
struct invocation;

/* `argv` starts with the command's name and ends with NULL. Reading stops at --help. */
int arguments_parse(struct invocation *invocation, int argc, char **argv, struct error *err);

/*
 * The index of the word that starts the command to run; 0 if there is none or it follows "--".
 * It reads the options before it into `scratch`, and does not check them against each other.
 */
int arguments_find_command(struct invocation *scratch, int argc, char **argv, struct error *err);

/* Options from a JSON object whose keys are a command's long options. */

/* An option that was given on the command line keeps that value. */
int config_file_apply(struct invocation *invocation, const char *path, struct error *err);

/* The text of --help. The man pages are made from the same descriptions. */

/* cgtally itself, described like one of its commands. It has no options and no `run`. */
extern const struct command program_description;

void help_for_program(struct buffer *out);
void help_for_command(struct buffer *out, const struct command *command);

/* Gives the typed options the meaning that they have together in perf stat. */
int perf_line_settle(struct invocation *invocation, struct error *err);

/* For --per-cache. */
int option_parse_cache_level(void *level, const char *text, struct error *err);

/* The few options of perf stat that cgtally refuses. */

struct perf_flag {
    const char *name;
    char letter;
    const char *reason;
};

/* Each returns NULL for what is no such flag. */
const struct perf_flag *perf_flag_by_name(const char *name, size_t length);
const struct perf_flag *perf_flag_by_letter(char letter);
