/*
 * Rows and columns that fit the terminal. Names are shortened first. Then columns that nobody asked
 * for are left out, and the others go on in further blocks below.
 */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "output/display.h"
#include "output/internal.h"
#include "output/text.h"

enum {
    GAP = 2,
    LABEL_WIDTH_KEPT = 26, /* names are not shortened below this to make room for a column */
    LABEL_WIDTH_LEAST = 8,
    TIME_WIDTH = 9,
    RUNNING_CELL_WIDTH = 7, /* enough for most values, so that intervals stay in line */
    HEADING_PERIOD = 24,    /* lines */
};

struct grid_column {
    uint32_t index;
    size_t cell_width, width;
    bool applies, omitted, user_only;
    struct heading heading;
};

struct grid {
    struct table *table;
    const struct view_shape *shape;
    struct buffer *out;
    bool host;
    struct outline outline;
    struct label label;
    ARRAY(struct grid_column) columns;
    size_t label_width, aggr_width; /* 0 for none */
};

/* The columns from `first` up to `end`, side by side. */
struct block {
    const struct grid_column *first, *end;
    size_t label_width;
};

static bool arrange(struct grid *grid)
{
    const struct page *page = grid->table->page;
    const bool whole_tree = page->options->idle || rows_have_root(page->rows);
    /* Tasks stay below their cgroups, which is all that tells where they are. */
    const bool flat = page->options->sort && !page_splits_rows(page);
    struct outline_choice *choices = calloc(page->rows.count + 1, sizeof(*choices));

    for (size_t i = 0; choices && i < page->rows.count; i++) {
        const struct view_row *row = page->rows.items[i];

        choices[i] = page->choices[i];
        choices[i].hidden |= (page->shape->by_cgroup && (row->kind == ROW_HOST) != grid->host) ||
                             (!whole_tree && (row->kind == ROW_IDLE || row->kind == ROW_OUTSIDE));
    }

    const bool built = choices && outline_build(&grid->outline, page->rows, choices, flat);

    free(choices);
    return built;
}

static struct cell_text make_cell(const struct grid *grid, const struct grid_column *column)
{
    const struct view_column *described = &grid->shape->columns[column->index];
    const struct view_value *value = &grid->table->values[column->index];
    struct cell_text cell = cell_brief(described, value);

    if (grid->table->page->period->runs > 1 && described->additive && value_has_number(value))
        cell.length += (uint32_t)snprintf(cell.text + cell.length, sizeof(cell.text) - cell.length,
                                          " +-%4.1f%%", value->deviation);
    return cell;
}

static void measure_values(struct grid *grid)
{
    ARRAY_FOR_EACH(column, &grid->columns) {
        const struct view_value *value = &grid->table->values[column->index];
        const struct cell_text cell = make_cell(grid, column);

        if (cell.length > column->cell_width)
            column->cell_width = cell.length;
        column->applies |= value->status != VALUE_ABSENT;
        column->user_only |= value->user_only;
        column->omitted |= table_omits(grid->table, &grid->shape->columns[column->index], value);
    }
}

static bool measure_rows(struct grid *grid)
{
    ARRAY_FOR_EACH(entry, &grid->outline) {
        if (!grid->host && !label_set(&grid->label, entry, SIZE_MAX))
            return false;
        if (grid->label.width > grid->label_width)
            grid->label_width = grid->label.width;
        for (uint32_t aggr = 0; aggr < grid->shape->aggr_count; aggr++) {
            view_read(grid->table->page->view, entry->row, aggr, grid->table->values);
            measure_values(grid);
        }
    }
    return true;
}

static bool measure(struct grid *grid)
{
    const struct view_shape *shape = grid->shape;
    const size_t least = grid->table->running ? RUNNING_CELL_WIDTH : 0;
    size_t kept = 0;

    for (uint32_t i = 0; i < shape->column_count; i++) {
        const bool tabled = column_is_tabled(shape, i, grid->table->page->options->metric_only);

        if (tabled &&
            !array_push(&grid->columns, (struct grid_column){.index = i, .cell_width = least}))
            return false;
    }
    grid->label_width = grid->host ? 0 : strlen(rows_name(shape));
    grid->aggr_width = strlen(aggregation_name(shape->aggregation));
    for (uint32_t i = 0; i < shape->aggr_count; i++) {
        if (strlen(shape->aggr_ids[i].name) > grid->aggr_width)
            grid->aggr_width = strlen(shape->aggr_ids[i].name);
    }
    if (!measure_rows(grid))
        return false;
    ARRAY_FOR_EACH(column, &grid->columns) {
        if (column->applies && !column->omitted)
            grid->columns.items[kept++] = *column;
    }
    grid->columns.count = kept;
    return true;
}

static bool set_headings(struct grid *grid, bool narrow)
{
    ARRAY_FOR_EACH(column, &grid->columns) {
        struct heading *heading = &column->heading;

        heading_free(heading);
        if (!heading_init(heading, &grid->shape->columns[column->index], column->user_only, narrow))
            return false;
        column->width = MAX(heading->width, column->cell_width);
    }
    return true;
}

/* As many columns from `first` on as fit, and at least one. The names get what is left. */
static struct block fit_block(const struct grid *grid, const struct grid_column *first)
{
    const struct grid_column *last = grid->columns.items + grid->columns.count;
    const size_t limit = grid->table->page->options->columns;
    const size_t kept = MIN(grid->label_width, LABEL_WIDTH_KEPT);
    struct block block = {first, first, grid->label_width};
    size_t used = grid->table->running ? TIME_WIDTH : 0;

    if (limit == 0)
        return (struct block){first, last, grid->label_width};
    if (grid->aggr_width > 0)
        used += GAP + grid->aggr_width;
    do {
        used += GAP + block.end++->width;
    } while (block.end < last && kept + used + GAP + block.end->width <= limit);
    if (used + block.label_width > limit && block.label_width > LABEL_WIDTH_LEAST)
        block.label_width = limit > used + LABEL_WIDTH_LEAST ? limit - used : LABEL_WIDTH_LEAST;
    return block;
}

/* Headings are broken only if the table would not fit otherwise. */
static bool fit_headings(struct grid *grid)
{
    if (!set_headings(grid, false))
        return false;
    if (!grid->columns.items || grid->columns.count == 0)
        return true;

    const struct block block = fit_block(grid, grid->columns.items);
    const bool fits = block.end == grid->columns.items + grid->columns.count &&
                      block.label_width == grid->label_width;

    return fits || set_headings(grid, true);
}

/* Leaves out the columns past the first block that need not be shown. */
static void drop_columns(struct grid *grid)
{
    const struct view_column *columns = grid->shape->columns;
    struct buffer *remarks = &grid->table->remarks;
    size_t kept = (size_t)(fit_block(grid, grid->columns.items).end - grid->columns.items);
    bool any_asked = false;
    bool remarked = false;

    ARRAY_FOR_EACH(column, &grid->columns)
        any_asked |= columns[column->index].origin == ORIGIN_ASKED;
    for (size_t i = kept; i < grid->columns.count; i++) {
        struct grid_column *column = &grid->columns.items[i];
        const enum plan_origin origin = columns[column->index].origin;

        if (origin == ORIGIN_ASKED || (origin == ORIGIN_DEFAULT && any_asked)) {
            grid->columns.items[kept++] = *column;
            continue;
        }
        buffer_add_text(remarks, remarked ? ", " : "no room for ");
        buffer_add_escaped(remarks, columns[column->index].name, ESCAPE_FOR_TERMINAL);
        remarked = true;
        heading_free(&column->heading);
    }
    grid->columns.count = kept;
    if (remarked)
        buffer_add_text(remarks, "; widen the terminal, or pick with -M\n");
}

static void add_left(const struct grid *grid, struct buffer *out, enum style style,
                     const char *text, size_t width)
{
    table_add_styled(grid->table, out, style, text);
    text_add_spaces(out, width > strlen(text) ? width - strlen(text) : 0);
}

static void add_aggr_id(const struct grid *grid, struct buffer *out, enum style style,
                        const char *name)
{
    if (grid->aggr_width == 0)
        return;
    if (!grid->host || grid->table->running)
        text_add_spaces(out, GAP);
    add_left(grid, out, style, name, grid->aggr_width);
}

static const char *time_heading(const struct grid *grid)
{
    return grid->table->page->options->dates ? "     time" : " time (s)";
}

static void add_heading(const struct grid *grid, struct buffer *out, const struct block *block)
{
    uint32_t lines = 1;

    for (const struct grid_column *column = block->first; column < block->end; column++) {
        if (column->heading.line_count > lines)
            lines = column->heading.line_count;
    }
    for (uint32_t line = 0; line < lines; line++) {
        const bool last = line + 1 == lines;

        if (grid->table->running)
            add_left(grid, out, STYLE_BOLD, last ? time_heading(grid) : "", TIME_WIDTH);
        if (!grid->host)
            add_left(grid, out, STYLE_BOLD, last ? rows_name(grid->shape) : "", block->label_width);
        add_aggr_id(grid, out, STYLE_BOLD, last ? aggregation_name(grid->shape->aggregation) : "");
        for (const struct grid_column *column = block->first; column < block->end; column++) {
            const char *text = heading_line(&column->heading, line, lines);

            text_add_spaces(out, GAP + column->width - text_width(text));
            table_add_styled(grid->table, out, STYLE_BOLD, text);
        }
        text_end_line(out);
    }
}

/* A running table repeats its heading when that changes, or has scrolled out of sight. */
static void write_heading(struct grid *grid, const struct block *block)
{
    struct table_memory *memory = grid->table->memory;
    const bool scrolled =
        grid->table->page->options->columns > 0 && memory->lines_since_heading >= HEADING_PERIOD;
    struct buffer heading = {0};

    add_heading(grid, &heading, block);
    if (!grid->table->running || scrolled ||
        strcmp(buffer_text(&heading), buffer_text(&memory->heading)) != 0) {
        buffer_add_text(grid->out, buffer_text(&heading));
        memory->lines_since_heading = 0;
    }
    grid->out->failed |= heading.failed;
    buffer_free(&memory->heading);
    memory->heading = heading;
}

static void write_label(struct grid *grid, const struct outline_entry *entry, size_t width)
{
    const struct label *label = &grid->label;

    grid->out->failed |= !label_set(&grid->label, entry, width);
    table_add_styled(grid->table, grid->out, STYLE_FAINT, buffer_text(&label->guides));
    table_add_styled(grid->table, grid->out,
                     entry->row->kind >= ROW_IDLE ? STYLE_FAINT : STYLE_PLAIN,
                     buffer_text(&label->name));
    table_add_styled(grid->table, grid->out, STYLE_FAINT, buffer_text(&label->detail));
    text_add_spaces(grid->out, width > label->width ? width - label->width : 0);
}

static bool block_applies(const struct grid *grid, const struct block *block)
{
    for (const struct grid_column *column = block->first; column < block->end; column++) {
        if (grid->table->values[column->index].status != VALUE_ABSENT)
            return true;
    }
    return false;
}

static void write_entry(struct grid *grid, const struct block *block,
                        const struct outline_entry *entry)
{
    struct table *table = grid->table;
    const struct view_period *period = table->page->period;

    for (uint32_t aggr = 0; aggr < grid->shape->aggr_count; aggr++) {
        view_read_first(table->page->view, entry->row, aggr, block->end[-1].index + 1,
                        table->values);
        if (!block_applies(grid, block))
            continue;
        if (table->running && table->page->options->dates)
            buffer_printf(grid->out, "%*s", TIME_WIDTH,
                          date_text(period->end_wall_ns, DATE_TIME_OF_DAY).text);
        else if (table->running)
            buffer_printf(grid->out, "%*.3f", TIME_WIDTH,
                          (double)(period->end_ns - period->origin_ns) / NS_PER_SECOND);
        if (!grid->host)
            write_label(grid, entry, block->label_width);
        add_aggr_id(grid, grid->out, STYLE_PLAIN, grid->shape->aggr_ids[aggr].name);
        for (const struct grid_column *column = block->first; column < block->end; column++) {
            const struct cell_text cell = make_cell(grid, column);

            table_add_cell(table, &cell, GAP + column->width);
            notes_take(&table->notes, &grid->shape->columns[column->index],
                       &table->values[column->index]);
        }
        text_end_line(grid->out);
        table->memory->lines_since_heading++;
        stream_pace(table->stream);
    }
}

static void write_blocks(struct grid *grid)
{
    drop_columns(grid);

    const struct grid_column *last = grid->columns.items + grid->columns.count;

    for (const struct grid_column *first = grid->columns.items; first < last;) {
        const struct block block = fit_block(grid, first);

        if (first > grid->columns.items)
            buffer_add_char(grid->out, '\n');
        write_heading(grid, &block);
        ARRAY_FOR_EACH(entry, &grid->outline)
            write_entry(grid, &block, entry);
        first = block.end;
    }
}

static void write_nothing(const struct grid *grid)
{
    if (grid->outline.count > 0)
        buffer_add_text(grid->out, "No event or metric applies to these rows.\n");
    else if (grid->shape->tasks.by_comm)
        buffer_add_text(grid->out, "No task ran in the selected cgroups.\n");
    else if (grid->shape->grouping.by != GROUP_BY_NOTHING)
        buffer_printf(grid->out, "No cgroup with a known %s ran.\n",
                      grouping_name(&grid->shape->grouping));
    else
        buffer_add_text(grid->out, "No cgroup matches the selection.\n");
}

void grid_write(struct table *table, bool host)
{
    struct grid grid = {
        .table = table,
        .shape = table->page->shape,
        .out = &table->stream->text,
        .host = host,
    };

    if (!arrange(&grid) || !measure(&grid) || !fit_headings(&grid))
        grid.out->failed = true;
    else if (!grid.columns.items || grid.columns.count == 0)
        write_nothing(&grid);
    else
        write_blocks(&grid);
    ARRAY_FOR_EACH(column, &grid.columns)
        heading_free(&column->heading);
    array_free(&grid.columns);
    array_free(&grid.outline);
    label_free(&grid.label);
}
