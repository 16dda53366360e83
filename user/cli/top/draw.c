/* Draws the screen: a title, the rows or a page, a graph, at times a notice, and the keys. */
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "base/clock.h"
#include "base/date.h"
#include "cli/top/canvas.h"
#include "output/text.h"

enum {
    GRAPH_NEEDS_LINES = 16, /* a smaller terminal is all rows */
    METER_WIDTH_LEAST = 8,
    METER_WIDTH_LIMIT = 40,
    HELP_INDENT = 15,
};

const struct ui_page *const ui_pages[] = {&blame_page, &cpu_page, NULL};

/* Cut at the right edge, since ncurses would go on in the next line. */
void canvas_put(const struct canvas *canvas, size_t y, size_t x, attr_t look, const char *text)
{
    if (y >= canvas->height || x >= canvas->width)
        return;
    (void)attrset((int)look);
    mvaddnstr((int)y, (int)x, text, (int)text_fitting(text, canvas->width - x));
}

void canvas_fill_line(const struct canvas *canvas, size_t y, attr_t look)
{
    (void)attrset((int)look);
    mvhline((int)y, 0, ' ' | look, (int)canvas->width);
}

struct buffer *canvas_text(struct canvas *canvas)
{
    buffer_truncate(&canvas->text, 0);
    return &canvas->text;
}

void canvas_put_text(struct canvas *canvas, size_t y, size_t width, attr_t look)
{
    struct buffer line = {0};

    text_add_shortened(&line, buffer_text(&canvas->text), width);
    canvas_put(canvas, y, 0, look, buffer_text(&line));
    canvas->failed |= line.failed;
    buffer_free(&line);
}

size_t clamp_scroll(size_t first, size_t count, size_t lines)
{
    const size_t most = count > lines ? count - lines : 0;

    return MIN(first, most);
}

static void add_count(struct buffer *text, const char *before, size_t count, const char *noun)
{
    buffer_printf(text, "%s%zu %s%s", before, count, noun, count == 1 ? "" : "s");
}

static void add_title(struct buffer *text, const struct canvas *canvas)
{
    const struct ui_state *ui = canvas->ui;
    const struct view_period *period = view_period(ui->views.whole);
    const size_t unseen = ui->columns.count - (canvas->end_column - ui->first_column);

    if (ui_lists_tasks(ui))
        buffer_add_escaped(text, ui->opened.bytes, ESCAPE_FOR_TERMINAL);
    else
        buffer_add_text(text, "cgtally top");
    buffer_printf(text, "  %.1f s", (double)period->active_ns / NS_PER_SECOND);
    add_count(text, " of ", view_shape(ui->views.whole)->aggr_ids[0].cpu_count, "CPU");
    add_count(text, ", ", ui->outline.count, "row");
    if (period->covered_ns < period->active_ns)
        buffer_printf(text, ", %.3g%% covered",
                      100 * (double)period->covered_ns / (double)period->active_ns);
    if (ui->containers_only)
        buffer_add_text(text, ", only containers");
    if (ui->filter.length > 0) {
        buffer_add_text(text, ", filter: ");
        buffer_add_escaped(text, ui->filter.bytes, ESCAPE_FOR_TERMINAL);
    }
    if (unseen > 0) {
        add_count(text, ", ", unseen, "more column");
        buffer_add_text(text, " ←→");
    }
    if (ui->notices.warnings > 0) {
        add_count(text, ", ", ui->notices.warnings, "warning");
        buffer_add_text(text, " (?)");
    }
    if (ui->status[0])
        buffer_printf(text, "  %s", ui->status);
    if (ui->paused)
        buffer_add_text(text, "  PAUSED");
}

/* How busy the counted CPUs were, which takes a row that holds all their work and idle time. */
static void draw_meter(struct canvas *canvas, size_t x, size_t end)
{
    const struct ui_state *ui = canvas->ui;
    const struct view *view = ui->views.whole;
    const size_t frame = strlen("[] 100% busy") + GAP;
    const double all_ns =
        (double)view_period(view)->active_ns * view_shape(view)->aggr_ids[0].cpu_count;

    if (ui->rows.count == 0 || !ui->rows.items[0]->holds_idle || view_shape(view)->self ||
        !ui->tells_idle || view_period(view)->health.switches == 0 || all_ns <= 0 ||
        x + frame + METER_WIDTH_LEAST > end)
        return;

    const size_t width = MIN(end - x - frame, METER_WIDTH_LIMIT);
    const double share = MIN((double)view_work_ns(view, ui->rows.items[0]) / all_ns, 1);
    struct buffer *text = canvas_text(canvas);

    buffer_add_char(text, '[');
    for (size_t i = 0; i < width; i++)
        buffer_add_char(text, (double)i + 0.5 < share * (double)width ? '|' : ' ');
    buffer_printf(text, "] %3.0f%% busy", 100 * share);
    canvas_put(canvas, 0, end - frame - width, A_NORMAL, buffer_text(text));
}

/* The clock tells when the interval ended, so it stands still in a pause. */
static void draw_title(struct canvas *canvas)
{
    const uint64_t end_ns = view_period(canvas->ui->views.whole)->end_wall_ns;
    const struct date_text end = date_text(end_ns, DATE_TIME_OF_DAY);
    const char *clock = end_ns ? end.text : "";
    const size_t clock_x = canvas->width - MIN(canvas->width, strlen(clock));

    add_title(canvas_text(canvas), canvas);
    canvas_put_text(canvas, 0, clock_x - MIN(clock_x, 1), A_BOLD);
    canvas_put(canvas, 0, clock_x, A_BOLD, clock);
    draw_meter(canvas, text_width(buffer_text(&canvas->text)) + GAP, clock_x);
}

static void draw_notice(struct canvas *canvas, size_t y)
{
    struct buffer *text = canvas_text(canvas);

    buffer_add_text(text, buffer_text(&canvas->ui->notices.shown));
    if (text->length == 0 || canvas->width == 0)
        return;
    if (text_width(text->bytes) > canvas->width) {
        buffer_truncate(text, text_fitting(text->bytes, canvas->width - 1));
        buffer_add_text(text, "…");
    }
    canvas_fill_line(canvas, y, A_NORMAL);
    canvas_put(canvas, y, 0, A_BOLD, buffer_text(text));
}

static void add_key_hints(struct buffer *text, const struct ui_state *ui)
{
    const char *pause = ui->more_hints ? "" : "  p pause";

    buffer_add_text(text, "q quit  ? help  ");
    if (ui->more_hints)
        buffer_printf(text, "p %s  %s", ui->paused ? "play" : "pause", ui->more_hints);
    if (ui->page) {
        buffer_printf(text, "↑↓ scroll  %c back%s", (char)ui->page->key, pause);
        return;
    }
    if (ui_lists_tasks(ui))
        buffer_printf(text, "Esc back  H %s", ui->threads ? "processes" : "threads");
    else
        buffer_add_text(text, "Enter processes");
    for (const struct ui_page *const *page = ui_pages; *page; page++)
        buffer_printf(text, "  %c %s", (char)(*page)->key, (*page)->hint);
    buffer_printf(text, "  ←→ sort  / filter%s", pause);
    if (!ui_lists_tasks(ui))
        buffer_add_text(text, "  Space fold  t tree  o containers  r reverse");
}

static void draw_keys(struct canvas *canvas)
{
    const struct ui_state *ui = canvas->ui;
    struct buffer *text = canvas_text(canvas);

    if (ui->typing) {
        buffer_add_text(text, "Filter: ");
        buffer_add_escaped(text, buffer_text(&ui->filter), ESCAPE_FOR_TERMINAL);
        buffer_add_text(text, "_");
    } else if (ui->helping) {
        buffer_add_text(text, "↑↓ scroll; any other key goes back");
    } else {
        add_key_hints(text, ui);
        /* Whole hints only. */
        for (size_t end = text->length; end > 1 && text_width(text->bytes) > canvas->width; end--) {
            if (strncmp(text->bytes + end - 2, "  ", 2) == 0)
                buffer_truncate(text, end - 2);
        }
    }
    canvas_fill_line(canvas, canvas->height - 1, A_REVERSE);
    canvas_put(canvas, canvas->height - 1, 0, A_REVERSE, buffer_text(text));
}

static void add_helps(struct buffer *text, const struct key_help *helps, size_t width)
{
    for (; helps && helps->keys; helps++) {
        buffer_printf(text, " %s", helps->keys);
        text_add_hanging(text, helps->action, width, HELP_INDENT);
    }
}

static void add_help(struct buffer *text, const struct ui_state *ui, size_t width)
{
    static const struct key_help marks[] = {
        {"~", "estimated: counted for only part of the time"},
        {"~~", "a rough estimate, which rests on very little"},
        {"!", "incomplete: a part could not be read"},
        {"?", "shared a time slice with another row"},
        {"*", "past the metric's threshold"},
        {"^", "outside 0 to 100%: the formula does not fit the counts"},
        {"-", "no value: the formula divides by zero"},
        {"n/c, n/s", "not counted; not supported"},
        {NULL, NULL},
    };
    struct buffer notices = {0};

    buffer_add_text(&notices, buffer_text(&ui->notices.current));
    if (notices.length > 0)
        buffer_add_text(text, "Notices\n");
    for (char *rest = notices.bytes, *line; (line = strsep(&rest, "\n")) && *line;) {
        buffer_add_char(text, ' ');
        text_add_wrapped(text, line, width, 1, 3);
    }
    buffer_free_scratch(&notices, text);
    buffer_add_text(text, "Keys\n");
    add_helps(text, key_helps, width);
    for (const struct ui_page *const *page = ui_pages; *page; page++)
        add_helps(text, (struct key_help[]){{(char[]){(char)(*page)->key, 0}, (*page)->help}, {0}},
                  width);
    add_helps(text, ui->more_keys, width);
    buffer_add_text(text, "Marks\n");
    add_helps(text, marks, width);
}

static void draw_help(struct canvas *canvas)
{
    struct ui_state *ui = canvas->ui;
    struct buffer *text = canvas_text(canvas);
    size_t count = 0;

    add_help(text, ui, MAX(canvas->width, (size_t)2 * HELP_INDENT));
    for (const char *at = buffer_text(text); *at; at++)
        count += *at == '\n';
    ui->page_lines = MAX(canvas->height, 2) - 1;
    ui->first_page_line = clamp_scroll(ui->first_page_line, count, ui->page_lines);
    count = 0;
    for (char *rest = text->bytes, *line; (line = strsep(&rest, "\n")); count++) {
        if (count >= ui->first_page_line)
            canvas_put(canvas, count - ui->first_page_line, 0, *line == ' ' ? A_NORMAL : A_BOLD,
                       line);
    }
}

static void draw_counts(struct canvas *canvas)
{
    struct ui_state *ui = canvas->ui;
    const bool has_graph = canvas->height >= GRAPH_NEEDS_LINES;
    const size_t end = canvas->height - MIN(canvas->height, has_graph ? GRAPH_LINES + 1 : 1);

    rows_lay_out(canvas);
    (ui->page ? ui->page->draw : rows_draw)(canvas, 1, end);
    if (has_graph)
        graph_draw(canvas, end);
    canvas->failed |= !notices_update(&ui->notices, ui->views.whole, ui->rows, &canvas->notes);
    draw_title(canvas);
    /* It borrows the last line of the rows, or the one above if the cursor is there. */
    if (end > 4)
        draw_notice(canvas,
                    end - 1 - (!ui->page && ui->cursor + 1 == ui->first_line + ui->page_lines));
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
    if (ui->helping)
        draw_help(&canvas);
    else if (ui->views.whole)
        draw_counts(&canvas);
    else
        canvas_put(&canvas, 0, 0, A_BOLD, "cgtally top  counting…");
    draw_keys(&canvas);
    refresh();
    canvas.failed |= canvas.text.failed;
    label_free(&canvas.label);
    buffer_free(&canvas.text);
    return canvas.failed ? error_no_memory(err) : 0;
}
