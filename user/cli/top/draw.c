/* Draws the UI: a title, the headings, the rows, a graph, a note and the keys. */
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "cli/top/top.h"
#include "output/display.h"
#include "output/text.h"

enum {
    GAP = 2,
    CELL_WIDTH = 7,
    LABEL_WIDTH_KEPT = 22,
    LABEL_WIDTH_LIMIT = 60,
    GRAPH_LINES = 2,
    GRAPH_NEEDS_LINES = 16, /* a smaller terminal is all rows */
    BAR_STEPS = 8,
};

struct canvas {
    const struct terminal *terminal;
    struct ui_state *ui;
    size_t width, height;
    size_t label_width;
    size_t end_column; /* after the last that fits */
    struct label label;
    struct notes notes;
    struct buffer text;
    bool failed;
};

/* Cut at the right edge, since ncurses would go on in the next line. */
static void put(const struct canvas *canvas, size_t y, size_t x, attr_t look, const char *text)
{
    if (y >= canvas->height || x >= canvas->width)
        return;
    (void)attrset((int)look);
    mvaddnstr((int)y, (int)x, text, (int)text_fitting(text, canvas->width - x));
}

static void fill_line(const struct canvas *canvas, size_t y, attr_t look)
{
    (void)attrset((int)look);
    mvhline((int)y, 0, ' ' | look, (int)canvas->width);
}

static struct buffer *fresh_text(struct canvas *canvas)
{
    buffer_truncate(&canvas->text, 0);
    return &canvas->text;
}

/* The text so far, shortened in the middle to fit the line. */
static void put_line(struct canvas *canvas, size_t y, attr_t look)
{
    struct buffer line = {0};

    text_add_shortened(&line, buffer_text(&canvas->text), canvas->width);
    put(canvas, y, 0, look, buffer_text(&line));
    canvas->failed |= line.failed;
    buffer_free(&line);
}

static size_t column_width(const struct ui_state *ui, size_t column)
{
    const size_t heading = ui->columns.items[column].heading.width;

    return GAP + MAX(heading, CELL_WIDTH);
}

/* Sets `end_column`, and returns the width that the columns take. */
static size_t fit_columns(struct canvas *canvas)
{
    const struct ui_state *ui = canvas->ui;
    size_t used = 0;

    for (canvas->end_column = ui->first_column; canvas->end_column < ui->columns.count;
         canvas->end_column++) {
        const size_t more = column_width(ui, canvas->end_column);

        if (used > 0 && LABEL_WIDTH_KEPT + used + more > canvas->width)
            break;
        used += more;
    }
    return used;
}

/* Scrolls sideways until the sorted column is in sight. */
static void lay_out(struct canvas *canvas)
{
    struct ui_state *ui = canvas->ui;
    size_t used;

    for (ui->first_column = 0; used = fit_columns(canvas), ui->sort > canvas->end_column;)
        ui->first_column++;
    canvas->label_width = canvas->width > used ? canvas->width - used : 0;
    if (canvas->label_width > LABEL_WIDTH_LIMIT)
        canvas->label_width = LABEL_WIDTH_LIMIT;
}

static void draw_title(struct canvas *canvas)
{
    const struct ui_state *ui = canvas->ui;
    const struct view_period *period = view_period(ui->views.whole);
    const uint32_t cpus = view_shape(ui->views.whole)->aggr_ids[0].cpu_count;
    const size_t unseen = ui->columns.count - (canvas->end_column - ui->first_column);
    struct buffer *text = fresh_text(canvas);

    buffer_printf(text, "cgtally top  %.1f s of %u CPU%s, %zu row%s",
                  (double)period->active_ns / NS_PER_SECOND, cpus, cpus == 1 ? "" : "s",
                  ui->outline.count, ui->outline.count == 1 ? "" : "s");
    if (period->covered_ns < period->active_ns)
        buffer_printf(text, ", %.3g%% covered",
                      100 * (double)period->covered_ns / (double)period->active_ns);
    if (ui->containers_only)
        buffer_add_text(text, ", only containers");
    if (ui->filter.length > 0) {
        buffer_add_text(text, ", filter: ");
        buffer_add_escaped(text, ui->filter.bytes, ESCAPE_FOR_TERMINAL);
    }
    if (unseen > 0)
        buffer_printf(text, ", %zu more column%s ←→", unseen, unseen == 1 ? "" : "s");
    if (ui->paused)
        buffer_add_text(text, "  PAUSED");
    put_line(canvas, 0, A_BOLD);
}

/* Returns the line after them. */
static size_t draw_headings(struct canvas *canvas, size_t top, const char *label)
{
    const struct ui_state *ui = canvas->ui;
    const char *arrow = ui->reversed == (ui->sort > 0) ? "▲" : "▼";
    uint32_t lines = 1;
    size_t x = canvas->label_width;

    for (size_t i = ui->first_column; i < canvas->end_column; i++) {
        if (ui->columns.items[i].heading.line_count > lines)
            lines = ui->columns.items[i].heading.line_count;
    }
    put(canvas, top + lines - 1, 0, A_BOLD, label);
    if (ui->sort == 0)
        put(canvas, top + lines - 1, strlen(label), A_BOLD, arrow);
    for (size_t i = ui->first_column; i < canvas->end_column; i++) {
        const struct heading *heading = &ui->columns.items[i].heading;
        const attr_t look = A_BOLD | (ui->sort == i + 1 ? A_UNDERLINE : A_NORMAL);

        x += column_width(ui, i);
        for (uint32_t line = 0; line < lines; line++) {
            const char *text = heading_line(heading, line, lines);

            put(canvas, top + line, x - text_width(text), look, text);
            if (ui->sort == i + 1 && line == lines - heading->line_count)
                put(canvas, top + line, x - text_width(text) - 1, A_BOLD, arrow);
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

        x += column_width(ui, i);
        put(canvas, y, x > cell.length ? x - cell.length : 0, look ? look | (tone & ~A_DIM) : tone,
            cell.text);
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

    fill_line(canvas, y, look);
    put(canvas, y, 0, faint, buffer_text(&label->guides));
    put(canvas, y, name_x, entry->row->kind >= ROW_IDLE ? faint : look, buffer_text(&label->name));
    put(canvas, y, name_x + text_width(buffer_text(&label->name)), faint,
        buffer_text(&label->detail));
    draw_values(canvas, y, look, canvas->ui->views.whole, entry->row, 0);
}

static size_t clamp_scroll(size_t first, size_t count, size_t lines)
{
    const size_t most = count > lines ? count - lines : 0;

    return MIN(first, most);
}

static void draw_rows(struct canvas *canvas, size_t top)
{
    struct ui_state *ui = canvas->ui;
    const size_t lines = ui->page_lines;

    ui->first_line = clamp_scroll(ui->first_line, ui->outline.count, lines);
    if (ui->first_line > ui->cursor)
        ui->first_line = ui->cursor;
    if (ui->first_line + lines <= ui->cursor)
        ui->first_line = ui->cursor + 1 - lines;
    for (size_t i = 0; i < lines && ui->first_line + i < ui->outline.count; i++)
        draw_entry(canvas, top + i, &ui->outline.items[ui->first_line + i]);
    if (ui->outline.count == 0)
        put(canvas, top, 0, A_DIM, "Nothing matches.");
}

static void draw_cpus(struct canvas *canvas, size_t top)
{
    struct ui_state *ui = canvas->ui;
    const struct view_shape *shape = view_shape(ui->views.by_cpu);
    const struct view_row *row = ui_selected_by_cpu(ui);

    ui->first_cpu = clamp_scroll(ui->first_cpu, shape->aggr_count, ui->page_lines);
    for (size_t i = 0; row && i < ui->page_lines; i++) {
        const uint32_t aggr = (uint32_t)(ui->first_cpu + i);

        if (aggr == shape->aggr_count)
            break;
        put(canvas, top + i, 0, A_NORMAL, shape->aggr_ids[aggr].name);
        draw_values(canvas, top + i, A_NORMAL, ui->views.by_cpu, row, aggr);
    }
}

/* Bars from 0 to `peak`, with the latest on the right. */
static void draw_bars(const struct canvas *canvas, size_t top, uint32_t column, double peak)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const struct ui_state *ui = canvas->ui;
    const size_t length = MIN(canvas->width, HISTORY_LENGTH);

    for (uint32_t age = 0; age < length; age++) {
        const double value = history_value(&ui->history, buffer_text(&ui->selected), column, age);
        const double share = peak > 0 && value > 0 ? value / peak : 0;

        if (!isfinite(value) || !isfinite(share)) {
            put(canvas, top + GRAPH_LINES - 1, length - 1 - age, A_DIM, "·");
            continue;
        }

        size_t steps = 1 + (size_t)(share * (GRAPH_LINES * BAR_STEPS - 1) + 0.5);

        for (size_t line = GRAPH_LINES; line-- > 0;) {
            const size_t here = MIN(steps, BAR_STEPS);

            put(canvas, top + line, length - 1 - age, value > 0 ? A_NORMAL : A_DIM, bars[here]);
            steps -= here;
        }
    }
}

static void draw_figure(struct canvas *canvas, size_t y, const char *word,
                        const struct view_column *column, double number)
{
    const struct view_value value = {
        .number = number,
        .reason = isfinite(number) ? REASON_NONE : REASON_UNDEFINED,
    };

    buffer_printf(fresh_text(canvas), "%-4s %s", word, cell_brief(column, &value).text);
    put(canvas, y, HISTORY_LENGTH + GAP, A_NORMAL, buffer_text(&canvas->text));
}

static void draw_graph(struct canvas *canvas, size_t top)
{
    const struct ui_state *ui = canvas->ui;
    const struct outline_entry *entry = ui_selected(ui);

    if (!entry || ui->columns.count == 0)
        return;

    const uint32_t index = ui->columns.items[ui->sort ? ui->sort - 1 : 0].index;
    const struct view_column *column = &view_shape(ui->views.whole)->columns[index];
    const char *name = entry->row->name;
    struct buffer *text = fresh_text(canvas);
    double peak = NAN;

    buffer_add_escaped(text, column->name, ESCAPE_FOR_TERMINAL);
    buffer_add_text(text, " of ");
    buffer_add_escaped(text, *name ? name : "the host", ESCAPE_FOR_TERMINAL);
    put_line(canvas, top, A_BOLD);
    for (uint32_t age = 0; age < HISTORY_LENGTH; age++)
        peak = fmax(peak, history_value(&ui->history, name, index, age));
    draw_bars(canvas, top + 1, index, peak);
    draw_figure(canvas, top + 1, "peak", column, peak);
    draw_figure(canvas, top + 2, "now", column, history_value(&ui->history, name, index, 0));
}

/* There is one line for notes, so the gravest comes first. */
static void draw_note(struct canvas *canvas, size_t y)
{
    const struct ui_state *ui = canvas->ui;
    struct buffer *text = fresh_text(canvas);

    notes_add_health(text, view_period(ui->views.whole));
    if (ui->message[0])
        buffer_printf(text, "%s\n", ui->message);

    const attr_t look = text->length > 0 ? A_BOLD : A_DIM;

    canvas->notes.lacking[REASON_UNDEFINED] = NULL;
    notes_add_marks(text, &canvas->notes);
    notes_add_plan(text, view_shape(ui->views.whole));
    buffer_truncate(text, strcspn(buffer_text(text), "\n"));
    if (text_width(buffer_text(text)) > canvas->width) {
        buffer_truncate(text, text_fitting(text->bytes, canvas->width - 1));
        buffer_add_text(text, "…");
    }
    put_line(canvas, y, look);
}

static void draw_keys(struct canvas *canvas)
{
    const struct ui_state *ui = canvas->ui;
    struct buffer *text = fresh_text(canvas);

    if (ui->typing) {
        buffer_add_text(text, "Filter: ");
        buffer_add_escaped(text, buffer_text(&ui->filter), ESCAPE_FOR_TERMINAL);
        buffer_add_text(text, "_");
    } else if (ui->page == PAGE_HELP) {
        buffer_add_text(text, "Press any key to go back");
    } else if (ui->page == PAGE_CPUS) {
        buffer_add_text(text, "q quit  ? help  ←→ column  ↑↓ scroll  c back  p pause");
    } else {
        buffer_add_text(text,
                        "q quit  ? help  ←→ sort  / filter  Enter fold  t tree  c CPUs  p pause");
    }
    fill_line(canvas, canvas->height - 1, A_REVERSE);
    put(canvas, canvas->height - 1, 0, A_REVERSE, buffer_text(text));
}

static void draw_help(const struct canvas *canvas)
{
    static const struct key_help marks[] = {
        {"~", "estimated: counted for only part of the time"},
        {"!", "incomplete: a part could not be read"},
        {"?", "shared: one time slice may be another cgroup's"},
        {"*", "past the metric's threshold"},
        {"-", "no value: the formula divides by zero"},
        {"n/c, n/s", "not counted; not supported"},
        {NULL, NULL},
    };
    const struct key_help *const lists[] = {key_helps, marks};
    size_t y = 0;

    for (size_t i = 0; i < LENGTH_OF(lists); i++, y++) {
        put(canvas, y++, 0, A_BOLD, i == 0 ? "Keys" : "Marks");
        for (const struct key_help *help = lists[i]; help->keys; help++, y++) {
            put(canvas, y, 1, A_BOLD, help->keys);
            put(canvas, y, 15, A_NORMAL, help->action);
        }
    }
}

static void draw_counts(struct canvas *canvas)
{
    struct ui_state *ui = canvas->ui;
    const bool by_cpu = ui->page == PAGE_CPUS;
    const bool has_graph = canvas->height >= GRAPH_NEEDS_LINES;
    const size_t footer = has_graph ? GRAPH_LINES + 4 : 2;

    lay_out(canvas);
    draw_title(canvas);

    const size_t top = draw_headings(
        canvas, 1, by_cpu ? "cpu" : grouping_name(&view_shape(ui->views.whole)->grouping));

    ui->page_lines = canvas->height > top + footer ? canvas->height - top - footer : 1;
    (by_cpu ? draw_cpus : draw_rows)(canvas, top);
    if (has_graph)
        draw_graph(canvas, canvas->height - footer + 1);
    if (canvas->height > top + 2)
        draw_note(canvas, canvas->height - 2);
}

int ui_draw(const struct terminal *terminal, struct ui_state *ui, struct error *err)
{
    struct canvas canvas = {
        .terminal = terminal,
        .ui = ui,
        .width = (size_t)getmaxx(stdscr),
        .height = (size_t)getmaxy(stdscr),
    };

    erase();
    if (ui->page == PAGE_HELP)
        draw_help(&canvas);
    else if (ui->views.whole)
        draw_counts(&canvas);
    else
        put(&canvas, 0, 0, A_BOLD, "cgtally top  counting…");
    draw_keys(&canvas);
    refresh();
    canvas.failed |= canvas.text.failed;
    label_free(&canvas.label);
    buffer_free(&canvas.text);
    return canvas.failed ? error_no_memory(err) : 0;
}
