/* The parts of `top`: a short history, the notices, the UI state, and the terminal. */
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
    HISTORY_LENGTH = 240,  /* intervals: enough for a wide terminal */
    LINGER_INTERVALS = 10, /* for which a row stays after it ran */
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

/* What there is to explain or warn of. Each is shown for a moment, and then waits in the help. */

/* Zeroed, there are none. All texts are fit for a terminal. */
struct notices {
    char message[256];     /* the latest from the log */
    struct buffer current; /* all that hold now, each with its newline */
    size_t warnings;       /* how many of them, from the first, tell of lost counts */
    struct buffer told;    /* for notes_is_news() */
    struct buffer shown;   /* the one on the screen, if any */
    uint64_t shown_at_ns;
};

/* Shows a message next, even if it was shown before. */
void notices_post(struct notices *notices, const char *raw);

/* After the values have been drawn. Its clock is the view's. False when out of memory. */
bool notices_update(struct notices *notices, const struct view *view, struct view_rows rows,
                    struct notes *notes);
void notices_free(struct notices *notices);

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

struct canvas;

/* Something about the selected row, in place of the rows. Its key opens and closes it. */
struct ui_page {
    wint_t key;
    const char *hint; /* a word for the bottom line */
    const char *help;
    /* Draws from line `top` until `end`, scrolled by `first_page_line`, which it keeps in range. */
    void (*draw)(struct canvas *canvas, size_t top, size_t end);
};

/* Ended by NULL. */
extern const struct ui_page *const ui_pages[];
extern const struct ui_page blame_page, cpu_page;

/* The last of a list has NULLs. */
struct key_help {
    const char *keys, *action;
};

/* Start from zeroes, with the choices set. A bool result is false when out of memory. */
struct ui_state {
    /* The user's choices. Call ui_arrange() after changing one. */
    uint32_t sort; /* a column of the view, SORT_BY_NAME, or SORT_BY_WORK for the first shown */
    bool reversed, flat, containers_only, threads;
    bool keeps_quiet_rows;
    bool tells_idle;  /* the hook, if there is one, tells idle time from the work of "/" */
    bool shows_tasks; /* among the cgroups, since an option asked for them */
    struct buffer filter, other_filter;
    struct hash_map folded; /* names, which it owns */
    struct buffer selected; /* the name of the row under the cursor; empty until there is one */
    struct buffer opened;   /* the name of the row whose processes are listed, or empty */

    const struct ui_page *page; /* NULL for the rows */
    bool paused, typing, helping;
    size_t cursor;
    size_t page_lines;                                /* as last drawn */
    size_t first_line, first_page_line, first_column; /* how far it is scrolled */
    size_t widest_label;                              /* so far, so that columns stay in place */
    struct notices notices;

    /* For a command that has keys of its own. Each may be NULL or empty. */
    void (*other_key)(void *context, wint_t key);
    void *context;
    const struct key_help *more_keys;
    const char *more_hints; /* for the last line */
    char status[64];        /* for the title */

    struct interval_views views; /* NULLs until the first interval has ended */
    struct view_rows rows, cpu_rows;
    struct view_value *values; /* room for one row */
    uint8_t *had_values;       /* for each column of the view: a bit for cgroups, one for tasks */
    ARRAY(struct ui_column) columns;
    struct outline outline;
    struct history history;
};

/* Takes the views over and leaves `views` empty. */
int ui_show(struct ui_state *ui, struct interval_views *views, struct error *err);

bool ui_arrange(struct ui_state *ui);

/* The column of the view that the rows are sorted by, or SORT_BY_NAME. */
uint32_t ui_sort_column(const struct ui_state *ui);

/* Moves the cursor, as far as there are rows. */
bool ui_move(struct ui_state *ui, int64_t lines);

bool ui_toggle_fold(struct ui_state *ui);

/* Goes from the selected row to a list of its processes, or back. */
bool ui_toggle_tasks(struct ui_state *ui);

static inline bool ui_lists_tasks(const struct ui_state *ui)
{
    return ui->opened.length > 0;
}

/* What that list needs of the counts: TASK_SPLIT_NONE while it is closed. */
enum task_split ui_task_split(const struct ui_state *ui);

/* Whether that list is open, and the counts at hand are not yet by its kind of task. */
bool ui_awaits_tasks(const struct ui_state *ui);

/* NULL when there are no rows. */
const struct outline_entry *ui_selected(const struct ui_state *ui);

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

extern const struct key_help key_helps[];

/* draw.c */
int ui_draw(const struct terminal *terminal, struct ui_state *ui, struct error *err);
