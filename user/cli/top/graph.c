/* The sorted column of the selected row, over as many intervals as the screen is wide. */
#include <math.h>
#include <sys/param.h>

#include "cli/top/canvas.h"

enum {
    BAR_LINES = GRAPH_LINES - 1,
    BAR_STEPS = 8,
    FIGURE_WIDTH = 13,
};

/* Bars from 0 to `peak`, with the latest on the right. */
static void draw_bars(const struct canvas *canvas, size_t top, size_t length, uint32_t column,
                      double peak)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const struct ui_state *ui = canvas->ui;

    for (uint32_t age = 0; age < length; age++) {
        const double value = history_value(&ui->history, buffer_text(&ui->selected), column, age);
        const double share = peak > 0 && value > 0 ? value / peak : 0;
        const size_t x = length - 1 - age;

        if (!isfinite(value) || !isfinite(share)) {
            canvas_put(canvas, top + BAR_LINES - 1, x, A_DIM, "·");
            continue;
        }

        size_t steps = 1 + (size_t)(share * (BAR_LINES * BAR_STEPS - 1) + 0.5);

        for (size_t line = BAR_LINES; line-- > 0;) {
            const size_t here = MIN(steps, BAR_STEPS);

            canvas_put(canvas, top + line, x, value > 0 ? A_NORMAL : A_DIM, bars[here]);
            steps -= here;
        }
    }
}

static void draw_figure(struct canvas *canvas, size_t y, size_t x, const char *word,
                        const struct view_column *column, double number)
{
    const struct view_value value = {
        .number = number,
        .reason = isfinite(number) ? REASON_NONE : REASON_UNDEFINED,
    };

    buffer_printf(canvas_text(canvas), "%-4s %s", word, cell_brief(column, &value).text);
    canvas_put(canvas, y, x, A_NORMAL, buffer_text(&canvas->text));
}

void graph_draw(struct canvas *canvas, size_t top)
{
    const struct ui_state *ui = canvas->ui;
    const struct outline_entry *entry = ui_selected(ui);

    if (!entry || ui->columns.count == 0 || canvas->width <= FIGURE_WIDTH + GAP)
        return;

    const uint32_t sort = ui_sort_column(ui);
    const uint32_t index = sort == SORT_BY_NAME ? ui->columns.items[0].index : sort;
    const struct view_column *column = &view_shape(ui->views.whole)->columns[index];
    const size_t length = MIN(canvas->width - FIGURE_WIDTH - GAP, HISTORY_LENGTH);
    const char *name = entry->row->name;
    struct buffer *text = canvas_text(canvas);
    double peak = NAN;

    buffer_add_escaped(text, column->name, ESCAPE_FOR_TERMINAL);
    buffer_add_text(text, " of ");
    buffer_add_escaped(text, *name ? name : "the host", ESCAPE_FOR_TERMINAL);
    canvas_put_text(canvas, top, canvas->width, A_BOLD);
    for (uint32_t age = 0; age < length; age++)
        peak = fmax(peak, history_value(&ui->history, name, index, age));
    draw_bars(canvas, top + 1, length, index, peak);
    draw_figure(canvas, top + 1, length + GAP, "peak", column, peak);
    draw_figure(canvas, top + 2, length + GAP, "now", column,
                history_value(&ui->history, name, index, 0));
}
