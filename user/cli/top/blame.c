/* The page that tells who kept the selected row waiting. */
#include <string.h>

#include "cli/top/canvas.h"
#include "output/blame.h"

enum {
    CAUSES_SHOWN = 100,
};

static void write_page(const struct canvas *canvas, const struct view_row *row, struct buffer *out)
{
    struct blame_sheet sheet = {canvas->ui->views.whole, canvas->width,
                                .cause_limit = CAUSES_SHOWN};

    if (view_shape(sheet.view)->tasks.by_comm) {
        buffer_add_text(out, "Blame goes by cgroup, not by command name: leave out --by comm.\n");
        return;
    }
    if (!view_has_waits(sheet.view)) {
        buffer_add_text(out, "This needs the event wait_time: add it to -e.\n");
        return;
    }
    blame_sheet_measure(&sheet, row);
    blame_sheet_add_heading(&sheet, out);
    blame_sheet_add_victim(&sheet, row, out);
    buffer_add_char(out, '\n');
    notes_add_marks(out, &sheet.notes);
    blame_sheet_add_legend(&sheet, out);
    blame_sheet_end(&sheet, out);
}

static void draw_blame(struct canvas *canvas, size_t top, size_t end)
{
    struct ui_state *ui = canvas->ui;
    const struct outline_entry *selected = ui_selected(ui);
    struct buffer text = {0};
    size_t count = 0;

    /* Blame is not kept for processes, so one stands for its cgroup. */
    if (selected)
        write_page(canvas,
                   selected->row->kind == ROW_TASK && selected->row->parent ? selected->row->parent
                                                                            : selected->row,
                   &text);
    for (const char *at = buffer_text(&text); (at = strchr(at, '\n')); at++)
        count++;
    ui->page_lines = end > top ? end - top : 1;
    ui->first_page_line = clamp_scroll(ui->first_page_line, count, ui->page_lines);

    char *rest = text.bytes;

    for (size_t i = 0; i < count && i < ui->first_page_line + ui->page_lines; i++) {
        const char *line = strsep(&rest, "\n");

        if (i >= ui->first_page_line)
            canvas_put(canvas, top + i - ui->first_page_line, 0, i < 2 ? A_BOLD : A_NORMAL, line);
    }
    canvas->failed |= text.failed;
    buffer_free(&text);
}

const struct ui_page blame_page = {'b', "blame", "who kept the selected row waiting", draw_blame};
