/* Draws values in columns: of the rows, or of the selected row CPU by CPU. */
#include <string.h>
#include <sys/param.h>

#include "cli/top/canvas.h"
#include "output/text.h"

enum {
    CELL_WIDTH = 7,
    LABEL_WIDTH_KEPT = 22, /* names are not shortened below this, or a quarter of the screen */
    PADDING_LIMIT = 4,
};

static size_t column_width(const struct canvas *canvas, size_t column)
{
    const size_t heading = canvas->ui->columns.items[column].heading.width;

    return GAP + canvas->padding + MAX(heading, CELL_WIDTH);
}

/* Sets `end_column`, and returns the width that the columns take. */
static size_t fit_columns(struct canvas *canvas)
{
    const struct ui_state *ui = canvas->ui;
    const size_t kept = MAX(LABEL_WIDTH_KEPT, MIN(ui->widest_label, canvas->width / 4));
    size_t used = 0;

    for (canvas->end_column = ui->first_column; canvas->end_column < ui->columns.count;
         canvas->end_column++) {
        const size_t more = column_width(canvas, canvas->end_column);

        if (used > 0 && kept + used + more > canvas->width)
            break;
        used += more;
    }
    return used;
}

static void scroll_to_cursor(struct ui_state *ui)
{
    ui->first_line =
        MIN(clamp_scroll(ui->first_line, ui->outline.count, ui->page_lines), ui->cursor);
    if (ui->first_line + ui->page_lines <= ui->cursor)
        ui->first_line = ui->cursor + 1 - ui->page_lines;
}

/* It scrolls sideways until the sorted column is in sight. */
void rows_lay_out(struct canvas *canvas)
{
    struct ui_state *ui = canvas->ui;
    const size_t end_line = MIN(ui->first_line + canvas->height, ui->outline.count);
    size_t sorted = 0;
    size_t used;

    for (size_t i = ui->first_line; i < end_line; i++) {
        canvas->failed |= !label_set(&canvas->label, &ui->outline.items[i], SIZE_MAX);
        ui->widest_label = MAX(ui->widest_label, canvas->label.width);
    }
    for (size_t i = 0; i < ui->columns.count; i++)
        sorted = ui->columns.items[i].index == ui_sort_column(ui) ? i + 1 : sorted;
    for (ui->first_column = 0; used = fit_columns(canvas), sorted > canvas->end_column;)
        ui->first_column++;

    const size_t shown = canvas->end_column - ui->first_column;
    const size_t needed = used + MAX(ui->widest_label, LABEL_WIDTH_KEPT);

    if (shown > 0 && canvas->width > needed)
        canvas->padding = MIN((canvas->width - needed) / shown, PADDING_LIMIT);
    used += shown * canvas->padding;
    canvas->label_width = canvas->width > used ? canvas->width - used : 0;
}

/* Returns the line after them. */
static size_t draw_headings(struct canvas *canvas, size_t top, const char *label)
{
    const struct ui_state *ui = canvas->ui;
    const uint32_t sort = ui_sort_column(ui);
    const char *arrow = ui->reversed == (sort != SORT_BY_NAME) ? "▲" : "▼";
    uint32_t lines = 1;
    size_t x = canvas->label_width;

    for (size_t i = ui->first_column; i < canvas->end_column; i++)
        lines = MAX(lines, ui->columns.items[i].heading.line_count);
    canvas_put(canvas, top + lines - 1, 0, A_BOLD, label);
    if (sort == SORT_BY_NAME)
        canvas_put(canvas, top + lines - 1, text_width(label), A_BOLD, arrow);
    for (size_t i = ui->first_column; i < canvas->end_column; i++) {
        const struct heading *heading = &ui->columns.items[i].heading;
        const bool sorted = ui->columns.items[i].index == sort;

        x += column_width(canvas, i);
        for (uint32_t line = 0; line < lines; line++) {
            const char *text = heading_line(heading, line, lines);

            canvas_put(canvas, top + line, x - text_width(text),
                       A_BOLD | (sorted ? A_UNDERLINE : A_NORMAL), text);
            if (sorted && line == lines - heading->line_count)
                canvas_put(canvas, top + line, x - text_width(text) - 1, A_BOLD, arrow);
        }
    }
    return top + lines;
}

static void draw_values(struct canvas *canvas, size_t y, attr_t look, const struct view *view,
                        const struct view_row *row, uint32_t aggr)
{
    const struct ui_state *ui = canvas->ui;
    size_t x = canvas->label_width;

    view_read(view, row, aggr, ui->values);
    for (size_t i = ui->first_column; i < canvas->end_column; i++) {
        const uint32_t index = ui->columns.items[i].index;
        const struct view_column *column = &view_shape(view)->columns[index];
        const struct cell_text cell = cell_brief(column, &ui->values[index]);
        const attr_t tone = terminal_tone(canvas->terminal, cell.tone);

        x += column_width(canvas, i);
        canvas_put(canvas, y, x > cell.length ? x - cell.length : 0,
                   look ? look | (tone & ~A_DIM) : tone, cell.text);
        notes_take(&canvas->notes, column, &ui->values[index]);
    }
}

static void draw_entry(struct canvas *canvas, size_t y, const struct outline_entry *entry)
{
    const struct label *label = &canvas->label;
    const attr_t look = entry == ui_selected(canvas->ui) ? A_REVERSE : A_NORMAL;
    const attr_t faint = look ? look : A_DIM;

    canvas->failed |= !label_set(&canvas->label, entry, canvas->label_width);

    const size_t name_x = text_width(buffer_text(&label->guides));

    canvas_fill_line(canvas, y, look);
    canvas_put(canvas, y, 0, faint, buffer_text(&label->guides));
    canvas_put(canvas, y, name_x, entry->row->kind >= ROW_IDLE ? faint : look,
               buffer_text(&label->name));
    canvas_put(canvas, y, name_x + text_width(buffer_text(&label->name)), faint,
               buffer_text(&label->detail));
    draw_values(canvas, y, look, canvas->ui->views.whole, entry->row, 0);
}

void rows_draw(struct canvas *canvas, size_t top, size_t end)
{
    struct ui_state *ui = canvas->ui;
    const struct view_shape *shape = view_shape(ui->views.whole);

    top = draw_headings(canvas, top,
                        ui_lists_tasks(ui) ? task_split_name(ui_task_split(ui)) : rows_name(shape));
    ui->page_lines = end > top ? end - top : 1;
    scroll_to_cursor(ui);
    for (size_t i = 0; i < ui->page_lines && ui->first_line + i < ui->outline.count; i++)
        draw_entry(canvas, top + i, &ui->outline.items[ui->first_line + i]);
    if (ui->outline.count == 0)
        canvas_put(canvas, top, 0, A_DIM,
                   ui_awaits_tasks(ui)                            ? "Counting…"
                   : ui_lists_tasks(ui) && ui->filter.length == 0 ? "None of them ran."
                                                                  : "Nothing matches.");
}

static const struct view_row *selected_by_cpu(const struct ui_state *ui)
{
    for (size_t i = 0; i < ui->cpu_rows.count && ui->outline.count > 0; i++) {
        if (strcmp(ui->cpu_rows.items[i]->name, buffer_text(&ui->selected)) == 0)
            return ui->cpu_rows.items[i];
    }
    return NULL;
}

static void draw_cpus(struct canvas *canvas, size_t top, size_t end)
{
    struct ui_state *ui = canvas->ui;
    const struct view_shape *shape = view_shape(ui->views.by_cpu);
    const struct view_row *row = selected_by_cpu(ui);

    top = draw_headings(canvas, top, "cpu");
    ui->page_lines = end > top ? end - top : 1;
    ui->first_page_line = clamp_scroll(ui->first_page_line, shape->aggr_count, ui->page_lines);
    for (size_t i = 0; row && i < ui->page_lines && ui->first_page_line + i < shape->aggr_count;
         i++) {
        const uint32_t aggr = (uint32_t)(ui->first_page_line + i);

        canvas_put(canvas, top + i, 0, A_NORMAL, shape->aggr_ids[aggr].name);
        draw_values(canvas, top + i, A_NORMAL, ui->views.by_cpu, row, aggr);
    }
}

const struct ui_page cpu_page = {'c', "CPUs", "the selected row, CPU by CPU", draw_cpus};
