#include "output/internal.h"

#include <string.h>

#include "base/clock.h"
#include "output/text.h"

void table_add_styled(const struct table *table, struct buffer *out, enum style style,
                      const char *text)
{
    static const char *const codes[] = {
        [STYLE_FAINT] = "\033[2m",
        [STYLE_BAD] = "\033[1;31m",
        [STYLE_GOOD] = "\033[32m",
        [STYLE_BOLD] = "\033[1m",
    };
    const bool styled = table->page->options->colour && style != STYLE_PLAIN && *text;

    if (styled)
        buffer_add_text(out, codes[style]);
    buffer_add_text(out, text);
    if (styled)
        buffer_add_text(out, "\033[0m");
}

void table_add_cell(const struct table *table, const struct cell_text *cell, size_t width)
{
    struct buffer *out = &table->stream->text;

    text_add_spaces(out, width - cell->length);
    table_add_styled(table, out, (enum style)cell->tone, cell->text);
}

bool table_omits(struct table *table, const struct view_column *column,
                 const struct view_value *value)
{
    if (column->origin == ORIGIN_ASKED || value->reason != REASON_UNSUPPORTED)
        return false;
    if (column->origin == ORIGIN_DEFAULT && column->metric && !table->page->shape->note &&
        !table->explained) {
        buffer_add_text(&table->remarks, strcmp(value->culprit, "wait_time") == 0
                                             ? "no waiting times: "
                                             : "no IPC or other metrics of unsupported events: ");
        notes_add_reason(&table->remarks, value->culprit, value->reason);
        buffer_add_char(&table->remarks, '\n');
        table->explained = true;
    }
    return true;
}

static void add_paragraph(const struct table *table, enum style style, const char *text)
{
    struct buffer wrapped = {0};

    text_add_wrapped(&wrapped, text, table->page->options->columns, 0, 2);
    if (!wrapped.failed)
        buffer_truncate(&wrapped, wrapped.length - 1);
    table_add_styled(table, &table->stream->text, style, buffer_text(&wrapped));
    buffer_add_char(&table->stream->text, '\n');
    buffer_free_scratch(&wrapped, &table->stream->text);
}

static void add_subject(struct buffer *out, const struct page *page)
{
    const struct view_shape *shape = page->shape;
    uint32_t cpus = 0;

    if (page->options->subject && !shape->by_cgroup) {
        buffer_add_escaped(out, page->options->subject, ESCAPE_FOR_TERMINAL);
        return;
    }
    for (uint32_t i = 0; i < shape->aggr_count; i++)
        cpus += shape->aggr_ids[i].cpu_count;
    buffer_printf(out, "%u CPU%s", cpus, cpus == 1 ? "" : "s");
    if (page_names_rows(page))
        buffer_printf(out, ", by %s", rows_name(shape));
    if (shape->by_cgroup && page_splits_rows(page))
        buffer_printf(out, " and %s", task_split_name(shape->tasks.split));
    if (shape->by_cgroup && shape->self)
        buffer_add_text(out, ", each without the cgroups below it");
}

static void write_title(const struct table *table)
{
    const struct page *page = table->page;
    const struct view_period *period = page->period;
    const double seconds =
        (double)period->active_ns / NS_PER_SECOND / (period->runs ? period->runs : 1);
    const int decimals = seconds < 0.1 ? 6 : 3;
    struct buffer title = {0};

    if (page->summary)
        buffer_printf(&title, "Summary of %.3f s: ", seconds);
    else if (page->options->dates && page->options->intervals)
        buffer_printf(&title, "At %s, for the last %.3f s: ",
                      date_text(period->end_wall_ns, DATE_LOCAL).text, seconds);
    else if (page->options->dates)
        buffer_printf(
            &title, "Counted for %.3f s, from %s to %s: ", seconds,
            date_text(period->end_wall_ns - (period->end_ns - period->start_ns), DATE_LOCAL).text,
            date_text(period->end_wall_ns, DATE_LOCAL).text);
    else if (page->options->intervals)
        buffer_printf(&title, "At %.3f s, for the last %.3f s: ",
                      (double)(period->end_ns - period->origin_ns) / NS_PER_SECOND, seconds);
    else if (period->runs > 1)
        buffer_printf(&title, "Mean of %u runs of %.*f s ± %.2f%%: ", period->runs, decimals,
                      seconds, period->deviation);
    else
        buffer_printf(&title, "Counted for %.*f s: ", decimals, seconds);
    add_subject(&title, page);
    if (!page->first || page->options->subject)
        buffer_add_char(&table->stream->text, '\n');
    add_paragraph(table, STYLE_BOLD, buffer_text(&title));
    buffer_add_char(&table->stream->text, '\n');
    buffer_free_scratch(&title, &table->stream->text);
}

static void write_note_lines(const struct table *table, struct buffer *lines, bool once,
                             bool *set_apart)
{
    for (char *line = lines->bytes, *end; line && (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        if (once && !notes_is_news(&table->memory->told, line))
            continue;
        if (*set_apart)
            buffer_add_char(&table->stream->text, '\n');
        *set_apart = false;
        add_paragraph(table, once ? STYLE_FAINT : STYLE_PLAIN, line);
    }
    table->stream->text.failed |= lines->failed || table->memory->told.failed;
    buffer_free(lines);
}

static void explain_grouping(struct buffer *out, const struct page *page)
{
    const char *label = grouping_name(&page->shape->grouping);

    for (size_t i = 0; i < page->rows.count; i++) {
        if (page->rows.items[i]->kind == ROW_REMAINDER) {
            buffer_printf(out,
                          "(other) is all other work, such as that of cgroups with no known %s\n",
                          label);
            return;
        }
    }
    buffer_printf(out, "cgroups with no known %s are left out\n", label);
}

static void write_explanations(const struct table *table, bool *set_apart)
{
    struct buffer lines = {.failed = table->remarks.failed};

    notes_add_marks(&lines, &table->notes);
    buffer_add_text(&lines, buffer_text(&table->remarks));
    if (table->page->shape->grouping.by != GROUP_BY_NOTHING)
        explain_grouping(&lines, table->page);
    if (table->page->period->partial)
        buffer_add_text(&lines, "only a part of the cgroup tree is in sight: / is not the host\n");
    notes_add_plan(&lines, table->page->shape);
    write_note_lines(table, &lines, true, set_apart);
}

static void write_health(const struct table *table, bool *set_apart)
{
    const struct view_period *period = table->page->period;
    struct buffer lines = {0};

    if (period->covered_ns < period->active_ns)
        buffer_printf(&lines, "to stay within the budget, counts were taken %.3g%% of the time\n",
                      100 * (double)period->covered_ns / (double)period->active_ns);
    if (table->page->left_out > 0)
        buffer_printf(&lines, "--limit leaves out %zu more row%s\n", table->page->left_out,
                      table->page->left_out == 1 ? "" : "s");
    notes_add_health(&lines, period);
    notes_add_task_overflow(&lines, table->page->view, table->page->rows);
    write_note_lines(table, &lines, false, set_apart);
}

static void write_host(struct table *table)
{
    if (table->page->shape->aggregation == AGGREGATE_ALL)
        list_write(table);
    else
        grid_write(table, true);
}

static void write_cgroups(struct table *table)
{
    const struct view_rows rows = table->page->rows;

    if (table->page->options->blames) {
        blame_write_table(table);
        return;
    }
    grid_write(table, false);
    if (table->page->shape->by_cgroup && rows.count > 0 && rows.items[0]->kind == ROW_HOST) {
        buffer_add_char(&table->stream->text, '\n');
        add_paragraph(table, STYLE_BOLD, "For the whole host, since no cgroup owns uncore counts");
        buffer_add_char(&table->stream->text, '\n');
        write_host(table);
    }
}

void table_write(struct stream *stream, const struct page *page, struct table_memory *memory)
{
    struct table table = {
        .page = page,
        .memory = memory,
        .stream = stream,
        .values = calloc((size_t)page->shape->column_count + 1, sizeof(*table.values)),
        .running = page->options->intervals && !page->summary && !page_names_rows(page),
    };

    if (!table.values) {
        stream->text.failed = true;
        return;
    }
    bool set_apart = !table.running;

    if (table.running) {
        /* What is known beforehand goes above the heading, not between the lines. */
        write_explanations(&table, &set_apart);
        grid_write(&table, true);
    } else {
        write_title(&table);
        (page_names_rows(page) ? write_cgroups : write_host)(&table);
    }
    write_explanations(&table, &set_apart);
    write_health(&table, &set_apart);
    buffer_free(&table.remarks);
    free(table.values);
}
