/* Who kept whom waiting, as people read it: for the table of `blame`, and for `top`. */
#pragma once

#include "output/display.h"
#include "view/blame.h"

/* Start as {.view, .width, .colour, .cause_limit}. */
struct blame_sheet {
    const struct view *view;
    size_t width; /* 0 for no limit */
    bool colour;
    size_t cause_limit; /* lines for one victim */
    size_t name_width;
    struct blame blame;
    struct notes notes;
    bool shown[CAUSE_COUNT];
    bool failed; /* for lack of memory */
};

/* Makes room for the names of a victim and its causes. It comes before anything is added. */
void blame_sheet_measure(struct blame_sheet *sheet, const struct view_row *victim);

/* Each of these adds whole lines. */
void blame_sheet_add_heading(const struct blame_sheet *sheet, struct buffer *out);
void blame_sheet_add_victim(struct blame_sheet *sheet, const struct view_row *victim,
                            struct buffer *out);

/* Explains the causes in brackets that were shown. */
void blame_sheet_add_legend(const struct blame_sheet *sheet, struct buffer *out);

/* A lack of memory shows in `out`. */
void blame_sheet_end(struct blame_sheet *sheet, struct buffer *out);
