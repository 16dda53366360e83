/* What `top` shows, and how the user has arranged it. It knows nothing of the terminal. */
#pragma once

#include "cli/top/history.h"
#include "output/display.h"

/* One interval's counts, whole and by CPU. Each interval has views of its own. */
struct frame {
    struct view *whole, *by_cpu;
};

void frame_free(struct frame *frame);

struct board_column {
    uint32_t index; /* in the view */
    struct heading heading;
};

enum board_page {
    PAGE_ROWS,
    PAGE_CPUS, /* the selected row, CPU by CPU */
    PAGE_HELP,
};

/* Start from zeroes, with the choices set. A bool result is false when out of memory. */
struct board {
    /* The user's choices. Call board_arrange() after changing one. */
    const char *sort_name; /* the column to start with, or NULL for the first */
    size_t sort;           /* 0 for the name, else 1 + an index into `columns` */
    bool reversed, flat, containers_only;
    bool keeps_quiet_rows;
    struct buffer filter;
    struct hash_map folded; /* names, which it owns */
    struct buffer selected; /* the name of the row under the cursor */

    enum board_page page;
    bool paused, typing;
    size_t cursor;
    size_t page_lines;                          /* as last drawn */
    size_t first_line, first_cpu, first_column; /* how far it is scrolled */
    char message[256];                          /* the latest from the log */

    struct frame frame; /* NULLs until the first interval has ended */
    struct view_rows rows, cpu_rows;
    struct view_value *values; /* room for one row */
    ARRAY(struct board_column) columns;
    struct outline outline;
    struct history history;
};

/* Takes the frame over and leaves it empty. */
int board_show(struct board *board, struct frame *frame, struct error *err);

bool board_arrange(struct board *board);

/* Moves the cursor, as far as there are rows. */
bool board_move(struct board *board, int64_t lines);

bool board_toggle_fold(struct board *board);

/* NULL when there are no rows. */
const struct outline_entry *board_selected(const struct board *board);

/* The selected row in `frame.by_cpu`, or NULL. */
const struct view_row *board_selected_by_cpu(const struct board *board);

void board_free(struct board *board);
