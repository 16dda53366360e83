/* One drawing of the screen, and what its parts share. */
#pragma once

#include "cli/top/top.h"

enum {
    GAP = 2,
    GRAPH_LINES = 3, /* with its title */
};

struct canvas {
    const struct terminal *terminal;
    struct ui_state *ui;
    size_t width, height;
    size_t label_width;
    size_t padding;    /* what each column gets of the room that is left over */
    size_t end_column; /* after the last that fits */
    struct label label;
    struct notes notes;
    struct buffer text;
    bool failed; /* out of memory */
};

/* Writes text that is fit for a terminal, as far as the screen goes. */
void canvas_put(const struct canvas *canvas, size_t y, size_t x, attr_t look, const char *text);

/* Empties `text`, and returns it. */
struct buffer *canvas_text(struct canvas *canvas);

/* Writes `text` at the start of a line, shortened in the middle to `width`. */
void canvas_put_text(struct canvas *canvas, size_t y, size_t width, attr_t look);

void canvas_fill_line(const struct canvas *canvas, size_t y, attr_t look);

/* How far `count` lines can be scrolled towards `first` and still fill `lines`. */
size_t clamp_scroll(size_t first, size_t count, size_t lines);

/* rows.c: shares the width out among the names and the columns. */
void rows_lay_out(struct canvas *canvas);
void rows_draw(struct canvas *canvas, size_t top, size_t end);

/* graph.c */
void graph_draw(struct canvas *canvas, size_t top);
