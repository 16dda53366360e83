/* What the table and `top` share: cells, headings, the order of rows, and footnotes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"
#include "view/view.h"

/* Values and column headings as people read them, for the table and for `top`. */

enum {
    CELL_TEXT_SIZE = 64,
    HEADING_LINE_LIMIT = 4,
};

enum cell_tone {
    TONE_PLAIN,
    TONE_FAINT, /* zero, or no number */
    TONE_BAD,   /* over its threshold */
    TONE_GOOD,
};

/* ASCII, so that its length is its width. */
struct cell_text {
    char text[CELL_TEXT_SIZE];
    uint32_t length;
    enum cell_tone tone;
};

/* Three significant digits, with a suffix from k up, behind its marks: "~1.23M", "12.5%", "n/c". */
struct cell_text cell_brief(const struct view_column *column, const struct view_value *value);

/* Every digit of a count, without marks: "1,234,567" if `grouped`, "<not counted>". */
struct cell_text cell_full(const struct view_column *column, const struct view_value *value,
                           bool grouped);

/* The name, raw, with the modifier that says that the kernel's share was left out. */
void column_add_name(struct buffer *out, const struct view_column *column, bool user_only);

/* Whether a table of rows has this column, unless it is unsupported or finds no room. */
bool column_is_tabled(const struct view_shape *shape, uint32_t column, bool metric_only);

/* A column's name and unit, broken into short lines and fit for a terminal. */
struct heading {
    struct buffer lines[HEADING_LINE_LIMIT];
    uint32_t line_count;
    uint32_t width;
};

/* False when out of memory. Free it either way. */
bool heading_init(struct heading *heading, const struct view_column *column, bool user_only,
                  bool narrow);

/* One of `line_count` lines, of which the heading takes the last. */
const char *heading_line(const struct heading *heading, uint32_t line, uint32_t line_count);

void heading_free(struct heading *heading);

/* "<not counted>" or "<not supported>". */
const char *value_placeholder(const struct view_value *value);

/* A view's rows in the order in which people see them: a tree, with the busiest first. */

struct outline_entry {
    const struct view_row *row;
    const struct view_row *parent; /* NULL at the top */
    uint32_t level;
    uint64_t guides; /* bit n: its ancestor n levels up, or itself for 0, has a later sibling */
    bool has_children, folded;
};

/* A zeroed outline is empty; array_free() ends it. */
struct outline {
    struct outline_entry *items;
    size_t count, capacity;
};

/* What to do with one row. */
struct outline_choice {
    double key;  /* the greatest comes first; rows with equal keys keep the view's order */
    bool hidden; /* its children take its place */
    bool folded; /* its descendants are left out */
};

/* `choices` has one for each row. False when out of memory. */
bool outline_build(struct outline *outline, struct view_rows rows,
                   const struct outline_choice *choices, bool flat);

#define SORT_NAME_COLUMN "name"
#define SORT_BY_NAME     UINT32_MAX
#define SORT_BY_WORK     (UINT32_MAX - 1) /* view_work_ns() */

/* The column that --sort names, or SORT_BY_NAME. */
int sort_column_find(const struct view_shape *shape, const char *name, uint32_t *out,
                     struct error *err);

/*
 * Sets the keys of the rows that are not hidden. Rows without a value come last in either
 * direction, and so does "/" under --self, which is mostly idle time. False when out of memory.
 */
bool sort_keys_set(const struct view *view, struct view_rows rows, uint32_t column, bool reversed,
                   struct outline_choice *choices);

/* How an entry is called, fit for a terminal. A zeroed label is empty. */
struct label {
    struct buffer guides; /* the tree's lines */
    struct buffer name;   /* a container's name, or the path from its parent */
    struct buffer
        detail;   /* a container's image or runtime, or that "/" holds idle, if there is room */
    size_t width; /* of all three */
};

/* Replaces the label's texts with those that fit in `width`. False when out of memory. */
bool label_set(struct label *label, const struct outline_entry *entry, size_t width);
void label_free(struct label *label);

/* The name of a container or a pod, raw; else NULL. */
const char *row_given_name(const struct view_row *row);

/* Idle time is worth a line only beside "/". */
bool rows_have_root(struct view_rows rows);

/* The footnotes that explain a table's marks and gaps, and what went less than perfectly. */

/* What the values that were shown need to have explained. A zeroed one has nothing. */
struct notes {
    bool scaled, rough, incomplete, shared, bad, out_of_range, user_only;
    bool no_waits;        /* a percentile is undefined */
    double least_running; /* the smallest share of its time that a scaled value was counted for */
    /* For each reason, the first name that it held for, and whether there were others. */
    const char *lacking[REASON_UNDEFINED + 1];
    bool several[REASON_UNDEFINED + 1];
};

void notes_take(struct notes *notes, const struct view_column *column,
                const struct view_value *value);

/* Each of these adds lines that are fit for a terminal, each with its newline. */
void notes_add_marks(struct buffer *out, const struct notes *notes);
void notes_add_health(struct buffer *out, const struct view_period *period);

/* That some tasks found no room, if so. */
void notes_add_task_overflow(struct buffer *out, const struct view *view, struct view_rows rows);

/* Whether a note is not in `told` yet, whatever its numbers. It is added. */
bool notes_is_news(struct buffer *told, const char *line);

/* Why there is no IPC, or what else the plan has to say. */
void notes_add_plan(struct buffer *out, const struct view_shape *shape);

/* "cycles was never scheduled on a counter", without a newline. */
void notes_add_reason(struct buffer *out, const char *name, enum value_reason reason);
