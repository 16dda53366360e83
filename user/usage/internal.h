/* The parts behind usage.h. Private to usage/. */
#pragma once

#include "base/arena.h"
#include "base/hash_map.h"
#include "cgroup/identity.h"
#include "usage/usage.h"

struct json_object;
struct json_tokener;

/* One line, checked. Its texts last until the next line is parsed. */

enum line_type {
    LINE_OTHER, /* a type that has nothing to add up, of this release or a later one */
    LINE_START,
    LINE_STOP,
    LINE_CHECKPOINT,
    LINE_END,
    LINE_SHUTDOWN,
    LINE_GAP,
    LINE_GAP_CGROUP,
};

enum mark {
    MARK_SCALED = 1 << 0,
    MARK_INCOMPLETE = 1 << 1,
    MARK_SHARED = 1 << 2,
    MARK_UNSUPPORTED = 1 << 3,
    MARK_APPORTIONED = 1 << 4,
};

struct line_count {
    const char *event;
    uint64_t count;
    bool has_count;
    uint32_t marks;
};

struct line {
    enum line_type type;
    const char *host, *run;
    uint64_t seq; /* 0 if it has none */
    uint64_t start_ns, end_ns;
    /* A cgroup's: */
    uint64_t cgroup_id;
    const char *path, *within;
    struct cgroup_identity identity; /* of kind 0 for none */
    bool holds_idle;
    ARRAY(struct line_count) counts;
    /* A gap's: */
    const char *reason;
    uint64_t lost;
    bool follows_run; /* it is the time since the run before */
    /* A start's: */
    bool self, misses_brief_cgroups;
};

/* A zeroed parser is ready. */
struct line_parser {
    struct line line;
    struct json_tokener *tokener;
    struct json_object *object;
    struct buffer labels;
    struct arena arena;
};

/* -EINVAL for a damaged line. */
int line_parse(struct line_parser *parser, const char *text, size_t length, struct error *err);
void line_parser_free(struct line_parser *parser);

/* Runs of `serve`: which of their lines have come, and what lies between them. */

/* Lines without a hole between them. */
struct seq_range {
    uint64_t first, last;
    uint64_t first_ns, last_ns;
};

struct run {
    const char *host;
    uint32_t number;            /* in the order of reading */
    uint64_t first_ns, last_ns; /* the time that its lines cover */
    ARRAY(struct seq_range) ranges;
    bool stopped;
    uint64_t stated_gap_ns; /* the start of the gap that it says came before it, or 0 */
    uint64_t round_ns;      /* the end of its latest checkpoint or shutdown line */
    const char *path;       /* of the file that had its latest line */
};

enum line_order {
    ORDER_NEXT,
    ORDER_LATE, /* lines that were written after it have come before it */
    ORDER_REPEATED,
};

struct gap_total {
    const char *reason;
    uint64_t gaps, time_ns, count;
};

/* Sums. A long double holds any count exactly, and a fleet's month without overflow. */

struct usage_cell {
    long double sum;
    uint64_t lines; /* that had a count for it */
    uint32_t marks;
};

struct row {
    const char *name;
    struct cgroup_identity *identity; /* of a cgroup's row; may be NULL */
    uint64_t lines;
    ARRAY(struct usage_cell) cells;
};

struct column {
    const char *event;
    uint32_t index;
    bool seen;
};

struct usage {
    struct usage_options options;
    struct line_parser parser;
    struct arena arena;
    struct buffer key;
    ARRAY(struct cgroup) lineage; /* of the line at hand, for the selection */

    struct hash_map runs_by_key;
    ARRAY(struct run *) runs;
    ARRAY(struct gap_total) gaps;
    uint64_t open_runs, open_since_ns; /* hosts' last runs that had not stopped; the earliest end */
    uint64_t overlaps;                 /* runs that counted beside another of their host */

    struct hash_map columns_by_event;
    ARRAY(struct column *) columns;
    struct hash_map rows_by_name;
    ARRAY(struct row *) rows;
    struct row other, total;
    struct sums *sums;

    uint64_t first_ns, last_ns; /* of the counts that were added */
    uint64_t lines, damaged, repeated, rowless, idle_lines;
    bool has_self, misses_brief_cgroups;
};

/* Warns of the first few, and counts all. */
void usage_report_damage(struct usage *usage, const char *path, uint64_t number, const char *cause);

int runs_add_line(struct usage *usage, const struct line *line, struct run **out,
                  enum line_order *order, struct error *err);
int runs_report_gap(struct usage *usage, struct usage_gap gap, struct error *err);

/* Reports the gaps that no line states. */
int runs_finish(struct usage *usage, struct error *err);

struct sums *sums_new(void);
int sums_add_line(struct usage *usage, const struct run *run, const struct line *line,
                  struct error *err);
int sums_finish(struct usage *usage, struct error *err);
void sums_free(struct sums *sums);

/* The event's column, made if need be. NULL in `*out` if it was not asked for. */
int usage_find_column(struct usage *usage, const char *event, struct column **out,
                      struct error *err);

/*
 * The row that the line's cgroup counts for, or NULL in `*out` if it is not selected. It is `other`
 * if there is no room, and for a line outside the window, which adds nothing; and for the top of
 * what was named, if that is in no group.
 */
int usage_find_row(struct usage *usage, const struct line *line, bool in_window, struct row **out,
                   struct error *err);

/* Whether rows leave each other out, as under --by and --self. */
bool usage_is_partition(const struct usage *usage);

/* "image", "host"; NULL when the rows are cgroups. */
const char *usage_grouping(const struct usage *usage);
