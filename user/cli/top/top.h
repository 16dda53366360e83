/* The parts of `top`: a short history, the UI state, and the terminal. */
#pragma once

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/hash_map.h"
#include "output/display.h"
#include "view/view.h"

/* The latest values of the rows that have run lately, by name. */

enum {
    HISTORY_LENGTH = 60, /* intervals */
};

/* A zeroed history is empty. */
struct history {
    struct hash_map tracks;
    uint64_t intervals;
};

/*
 * Adds one interval. Past a bound on memory, only the row called `selected` gets a new track.
 * `values` is room for one row. False when out of memory.
 */
bool history_add(struct history *history, const struct view *view, struct view_rows rows,
                 struct view_value *values, const char *selected);

/* The value of `age` intervals ago, or NaN. */
double history_value(const struct history *history, const char *name, uint32_t column,
                     uint32_t age);

/* Whether the row ran in the last few intervals. */
bool history_ran_lately(const struct history *history, const char *name);

void history_free(struct history *history);

/* What `top` shows, and how the user has arranged it. It knows nothing of the terminal. */

/* One interval's counts, whole and by CPU. Each interval has views of its own. */
struct interval_views {
    struct view *whole, *by_cpu;
};

void interval_views_free(struct interval_views *views);

struct ui_column {
    uint32_t index; /* in the view */
    struct heading heading;
};

enum ui_page {
    PAGE_ROWS,
    PAGE_CPUS, /* the selected row, CPU by CPU */
    PAGE_HELP,
};

/* Start from zeroes, with the choices set. A bool result is false when out of memory. */
struct ui_state {
    /* The user's choices. Call ui_arrange() after changing one. */
    const char *sort_name; /* the column to start with, or NULL for the first */
    size_t sort;           /* 0 for the name, else 1 + an index into `columns` */
    bool reversed, flat, containers_only;
    bool keeps_quiet_rows;
    struct buffer filter;
    struct hash_map folded; /* names, which it owns */
    struct buffer selected; /* the name of the row under the cursor */

    enum ui_page page;
    bool paused, typing;
    size_t cursor;
    size_t page_lines;                          /* as last drawn */
    size_t first_line, first_cpu, first_column; /* how far it is scrolled */
    char message[256];                          /* the latest from the log */

    struct interval_views views; /* NULLs until the first interval has ended */
    struct view_rows rows, cpu_rows;
    struct view_value *values; /* room for one row */
    ARRAY(struct ui_column) columns;
    struct outline outline;
    struct history history;
};

/* Takes the views over and leaves `views` empty. */
int ui_show(struct ui_state *ui, struct interval_views *views, struct error *err);

bool ui_arrange(struct ui_state *ui);

/* Moves the cursor, as far as there are rows. */
bool ui_move(struct ui_state *ui, int64_t lines);

bool ui_toggle_fold(struct ui_state *ui);

/* NULL when there are no rows. */
const struct outline_entry *ui_selected(const struct ui_state *ui);

/* The selected row in `views.by_cpu`, or NULL. */
const struct view_row *ui_selected_by_cpu(const struct ui_state *ui);

void ui_free(struct ui_state *ui);

/* The terminal under `top`, through ncurses: its modes, its keys and its drawing. */

struct terminal {
    SCREEN *screen;
    bool colour;
};

/* Bad input unless standard input and output are a terminal. */
int terminal_check(struct error *err);

int terminal_open(struct terminal *terminal, bool colour, struct error *err);
void terminal_resize(void);
attr_t terminal_tone(const struct terminal *terminal, enum cell_tone tone);

/* A zeroed terminal is allowed. */
void terminal_close(struct terminal *terminal);

/* keys.c: acts on the keys that have come. Returns 1 to quit, 0, or a negative errno. */
int keys_read(struct ui_state *ui, struct error *err);

/* keys.c: for the help page; the last has NULLs. */
struct key_help {
    const char *keys, *action;
};

extern const struct key_help key_helps[];

/* draw.c */
int ui_draw(const struct terminal *terminal, struct ui_state *ui, struct error *err);
