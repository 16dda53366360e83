#include "cli/top/top.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "cgroup/identity.h"

void interval_views_free(struct interval_views *views)
{
    view_free(views->whole);
    view_free(views->by_cpu);
    *views = (struct interval_views){0};
}

/* What is unsupported is known only once there are counts. */
static bool choose_columns(struct ui_state *ui)
{
    const struct view_shape *shape = view_shape(ui->views.whole);
    const char *wanted = ui->sort_name;

    for (size_t i = 0; i < ui->rows.count; i++) {
        view_read(ui->views.whole, ui->rows.items[i], 0, ui->values);
        if (ui->rows.items[i]->kind != ROW_HOST)
            break;
    }
    for (uint32_t i = 0; i < shape->column_count; i++) {
        const struct view_column *column = &shape->columns[i];
        const bool sorts = wanted && strcasecmp(wanted, column->name) == 0;
        const bool useless =
            column->origin != ORIGIN_ASKED && ui->values[i].status == VALUE_NOT_SUPPORTED;

        if (!sorts && (useless || !column_is_tabled(shape, i, false)))
            continue;
        if (!array_push(&ui->columns, (struct ui_column){.index = i}) ||
            !heading_init(&ui->columns.items[ui->columns.count - 1].heading, column,
                          ui->values[i].user_only, true))
            return false;
        if (sorts || (!wanted && ui->columns.count == 1))
            ui->sort = ui->columns.count;
    }
    return true;
}

int ui_show(struct ui_state *ui, struct interval_views *views, struct error *err)
{
    interval_views_free(&ui->views);
    ui->views = *views;
    *views = (struct interval_views){0};

    struct view *whole = ui->views.whole;
    int result = view_rows(whole, &ui->rows, err);

    if (result == 0)
        result = view_rows(ui->views.by_cpu, &ui->cpu_rows, err);
    if (result < 0)
        return result;
    if (!ui->values)
        ui->values = calloc((size_t)view_shape(whole)->column_count + 1, sizeof(*ui->values));
    if (!ui->values || (ui->columns.count == 0 && ui->rows.count > 0 && !choose_columns(ui)) ||
        !history_add(&ui->history, whole, ui->rows, ui->values, buffer_text(&ui->selected)) ||
        !ui_arrange(ui))
        return error_no_memory(err);
    return 0;
}

static bool passes_filter(const struct ui_state *ui, const struct view_row *row)
{
    const char *filter = buffer_text(&ui->filter);

    if (strcasestr(row->name, filter))
        return true;
    for (size_t i = FIELD_NAME; row->kind == ROW_CGROUP && row->identity && i < FIELD_UNIT; i++) {
        if (row->identity->fields[i] && strcasestr(row->identity->fields[i], filter))
            return true;
    }
    return false;
}

static bool is_hidden(const struct ui_state *ui, const struct view_row *row, bool has_root)
{
    if (!passes_filter(ui, row))
        return true;
    if (ui->containers_only)
        return !row->identity || row->identity->kind != IDENTITY_CONTAINER;
    if (row->kind == ROW_IDLE || row->kind == ROW_OUTSIDE)
        return !has_root;
    /* A row stays for a while after it ran, or the lines would jump about. */
    return !row->active && !ui->keeps_quiet_rows && !history_ran_lately(&ui->history, row->name) &&
           strcmp(row->name, buffer_text(&ui->selected)) != 0;
}

static const char *shown_name(const struct view_row *row)
{
    return row_given_name(row) ? row_given_name(row) : row->name;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(shown_name(*(const struct view_row *const *)a),
                      shown_name(*(const struct view_row *const *)b));
}

static bool rank_by_name(const struct ui_state *ui, struct outline_choice *choices)
{
    const struct view_row **sorted = calloc(ui->rows.count + 1, sizeof(*sorted));

    if (!sorted)
        return false;
    memcpy(sorted, ui->rows.items, ui->rows.count * sizeof(*sorted));
    qsort(sorted, ui->rows.count, sizeof(*sorted), compare_names);
    for (size_t i = 0; i < ui->rows.count; i++)
        choices[sorted[i]->index].key = ui->reversed ? (double)i : -(double)i;
    free(sorted);
    return true;
}

/* Rows without a value come last in either direction, and so does the root under --self. */
static double sort_key(const struct ui_state *ui, const struct view_row *row)
{
    const uint32_t column = ui->columns.items[ui->sort - 1].index;
    const struct view_value *value = &ui->values[column];

    view_read_first(ui->views.whole, row, 0, column + 1, ui->values);
    if (!value_has_number(value) || (row->holds_idle && view_shape(ui->views.whole)->self))
        return -INFINITY;
    return ui->reversed ? -value->number : value->number;
}

/* The cursor stays with its row, or else with its line. */
static bool find_cursor(struct ui_state *ui)
{
    for (size_t i = 0; i < ui->outline.count && ui->selected.bytes; i++) {
        if (strcmp(ui->outline.items[i].row->name, ui->selected.bytes) == 0)
            ui->cursor = i;
    }
    return ui_move(ui, 0);
}

bool ui_arrange(struct ui_state *ui)
{
    if (!ui->views.whole)
        return true;

    const bool has_root = rows_have_root(ui->rows);
    struct outline_choice *choices = calloc(ui->rows.count + 1, sizeof(*choices));

    if (!choices)
        return false;
    for (size_t i = 0; i < ui->rows.count; i++) {
        const struct view_row *row = ui->rows.items[i];

        choices[i].hidden = is_hidden(ui, row, has_root);
        choices[i].folded = hash_map_get_text(&ui->folded, row->name) != NULL;
        if (!choices[i].hidden && ui->sort > 0)
            choices[i].key = sort_key(ui, row);
    }

    const bool built = (ui->sort > 0 || rank_by_name(ui, choices)) &&
                       outline_build(&ui->outline, ui->rows, choices, ui->flat);

    free(choices);
    return built && find_cursor(ui);
}

bool ui_move(struct ui_state *ui, int64_t lines)
{
    const int64_t last = (int64_t)ui->outline.count - 1;
    const int64_t wanted = (int64_t)ui->cursor + lines;

    if (last < 0)
        return true;
    ui->cursor = (size_t)(wanted < 0 ? 0 : wanted > last ? last : wanted);
    buffer_truncate(&ui->selected, 0);
    buffer_add_text(&ui->selected, ui->outline.items[ui->cursor].row->name);
    return !ui->selected.failed;
}

const struct outline_entry *ui_selected(const struct ui_state *ui)
{
    return ui->outline.count > 0 ? &ui->outline.items[ui->cursor] : NULL;
}

const struct view_row *ui_selected_by_cpu(const struct ui_state *ui)
{
    for (size_t i = 0; i < ui->cpu_rows.count && ui->outline.count > 0; i++) {
        if (strcmp(ui->cpu_rows.items[i]->name, buffer_text(&ui->selected)) == 0)
            return ui->cpu_rows.items[i];
    }
    return NULL;
}

bool ui_toggle_fold(struct ui_state *ui)
{
    const struct outline_entry *entry = ui_selected(ui);

    if (!entry || !entry->has_children)
        return true;

    char *name = hash_map_get_text(&ui->folded, entry->row->name);

    if (name) {
        hash_map_remove_text(&ui->folded, name);
        free(name);
        return ui_arrange(ui);
    }
    name = strdup(entry->row->name);
    if (!name || !hash_map_put_text(&ui->folded, name, name)) {
        free(name);
        return false;
    }
    return ui_arrange(ui);
}

void ui_free(struct ui_state *ui)
{
    HASH_MAP_FOR_EACH(entry, &ui->folded)
        free(entry->value);
    ARRAY_FOR_EACH(column, &ui->columns)
        heading_free(&column->heading);
    hash_map_free(&ui->folded);
    array_free(&ui->columns);
    array_free(&ui->outline);
    buffer_free(&ui->filter);
    buffer_free(&ui->selected);
    history_free(&ui->history);
    interval_views_free(&ui->views);
    free(ui->values);
}
