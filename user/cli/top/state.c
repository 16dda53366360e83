#include "cli/top/top.h"

#include <string.h>

#include "cgroup/identity.h"

enum {
    HAD_CGROUP_VALUE = 1 << 0,
    HAD_TASK_VALUE = 1 << 1,
};

void interval_views_free(struct interval_views *views)
{
    view_free(views->whole);
    view_free(views->by_cpu);
    *views = (struct interval_views){0};
}

enum task_split ui_task_split(const struct ui_state *ui)
{
    if (!ui_lists_tasks(ui))
        return TASK_SPLIT_NONE;
    return ui->threads ? TASK_SPLIT_THREAD : TASK_SPLIT_PROCESS;
}

bool ui_awaits_tasks(const struct ui_state *ui)
{
    return ui_lists_tasks(ui) && view_shape(ui->views.whole)->tasks.split != ui_task_split(ui);
}

/* What this machine and its cgroups have to show is known only from the counts. */
static void note_values(struct ui_state *ui)
{
    const uint32_t count = view_shape(ui->views.whole)->column_count;

    for (size_t row = 0; row < ui->rows.count; row++) {
        if (!ui->rows.items[row]->active)
            continue;
        view_read(ui->views.whole, ui->rows.items[row], 0, ui->values);
        for (uint32_t i = 0; i < count; i++) {
            const struct view_value *value = &ui->values[i];

            if (value_has_number(value) || value->reason == REASON_NEVER_SCHEDULED)
                ui->had_values[i] |=
                    ui->rows.items[row]->kind == ROW_TASK ? HAD_TASK_VALUE : HAD_CGROUP_VALUE;
        }
    }
}

static void drop_columns(struct ui_state *ui)
{
    ARRAY_FOR_EACH(column, &ui->columns)
        heading_free(&column->heading);
    ui->columns.count = 0;
}

/* A column that nobody asked for comes once it has had a value, and then stays. */
static bool choose_columns(struct ui_state *ui)
{
    const struct view_shape *shape = view_shape(ui->views.whole);
    const bool of_tasks = ui_lists_tasks(ui) || shape->tasks.by_comm;

    drop_columns(ui);
    if (ui->rows.count > 0)
        view_read(ui->views.whole, ui->rows.items[ui->rows.count - 1], 0, ui->values);
    for (uint32_t i = 0; i < shape->column_count; i++) {
        const struct view_column *column = &shape->columns[i];
        const bool has_use = column->origin == ORIGIN_ASKED ||
                             ui->had_values[i] & (of_tasks ? HAD_TASK_VALUE : HAD_CGROUP_VALUE);

        if (!(has_use && column_is_tabled(shape, i, false)) &&
            (ui->sort != i || (of_tasks && !has_use)))
            continue;
        if (!array_push(&ui->columns, (struct ui_column){.index = i}) ||
            !heading_init(&ui->columns.items[ui->columns.count - 1].heading, column,
                          ui->values[i].user_only, true))
            return false;
    }
    return true;
}

uint32_t ui_sort_column(const struct ui_state *ui)
{
    ARRAY_FOR_EACH(column, &ui->columns) {
        if (column->index == ui->sort)
            return ui->sort;
    }
    return ui->sort == SORT_BY_NAME || ui->columns.count == 0 ? SORT_BY_NAME
                                                              : ui->columns.items[0].index;
}

static bool set_name(struct buffer *buffer, const char *name)
{
    buffer_truncate(buffer, 0);
    buffer_add_text(buffer, name);
    return !buffer->failed;
}

/* The cgroup that did the most itself. "/" holds idle time, so its graph would be flat. */
static bool select_busiest(struct ui_state *ui)
{
    const struct view *view = ui->views.whole;
    double *own_ns = calloc(ui->rows.count + 1, sizeof(*own_ns));
    const struct view_row *busiest = NULL;

    if (!own_ns)
        return false;
    for (size_t i = 0; i < ui->rows.count; i++) {
        const struct view_row *row = ui->rows.items[i];
        const double work_ns = (double)view_work_ns(view, row);

        own_ns[i] += work_ns;
        if (row->parent && row->kind != ROW_TASK && !view_shape(view)->self)
            own_ns[row->parent->index] -= work_ns;
    }
    for (size_t i = 0; i < ui->outline.count; i++) {
        const struct view_row *row = ui->outline.items[i].row;

        if (row->kind == ROW_HOST || row->kind >= ROW_IDLE || row->holds_idle)
            continue;
        if (!busiest || own_ns[row->index] > own_ns[busiest->index]) {
            busiest = row;
            ui->cursor = i;
        }
    }
    free(own_ns);
    return ui_move(ui, 0);
}

int ui_show(struct ui_state *ui, struct interval_views *views, struct error *err)
{
    const bool first = ui->selected.length == 0 && !ui_lists_tasks(ui);

    interval_views_free(&ui->views);
    ui->views = *views;
    *views = (struct interval_views){0};

    struct view *whole = ui->views.whole;
    const size_t columns = (size_t)view_shape(whole)->column_count + 1;
    int result = view_rows(whole, &ui->rows, err);

    if (result == 0)
        result = view_rows(ui->views.by_cpu, &ui->cpu_rows, err);
    if (result < 0)
        return result;
    ui->values = ui->values ?: calloc(columns, sizeof(*ui->values));
    ui->had_values = ui->had_values ?: calloc(columns, sizeof(*ui->had_values));
    if (!ui->values || !ui->had_values)
        return error_no_memory(err);
    note_values(ui);
    if (!history_add(&ui->history, whole, ui->rows, ui->values, buffer_text(&ui->selected)) ||
        !ui_arrange(ui) || (first && !select_busiest(ui)))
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
    return row->kind == ROW_TASK && row->parent && passes_filter(ui, row->parent);
}

static bool is_below(const struct view_row *row, const char *name)
{
    while (row->parent && strcmp(row->parent->name, name) != 0)
        row = row->parent;
    return row->parent != NULL;
}

static bool is_hidden(const struct ui_state *ui, const struct view_row *row, bool has_root)
{
    if (!passes_filter(ui, row))
        return true;
    if (ui_lists_tasks(ui))
        return row->kind != ROW_TASK || !is_below(row, ui->opened.bytes) || ui_awaits_tasks(ui);
    if (row->kind == ROW_TASK && !ui->shows_tasks)
        return true;
    if (row->kind == ROW_TASK)
        return row->parent && is_hidden(ui, row->parent, has_root);
    if (ui->containers_only)
        return !row->identity || row->identity->kind != IDENTITY_CONTAINER;
    if (row->kind == ROW_IDLE || row->kind == ROW_OUTSIDE)
        return !has_root;
    /* A row stays for a while after it ran, or the lines would jump about. */
    return !row->active && !ui->keeps_quiet_rows && !history_ran_lately(&ui->history, row->name) &&
           strcmp(row->name, buffer_text(&ui->selected)) != 0;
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

    for (size_t i = 0; choices && i < ui->rows.count; i++) {
        choices[i].hidden = is_hidden(ui, ui->rows.items[i], has_root);
        choices[i].folded = hash_map_get_text(&ui->folded, ui->rows.items[i]->name) != NULL;
    }

    const bool built =
        choices && choose_columns(ui) &&
        sort_keys_set(ui->views.whole, ui->rows, ui_sort_column(ui), ui->reversed, choices) &&
        outline_build(&ui->outline, ui->rows, choices, ui->flat || ui_lists_tasks(ui));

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
    return set_name(&ui->selected, ui->outline.items[ui->cursor].row->name);
}

const struct outline_entry *ui_selected(const struct ui_state *ui)
{
    return ui->outline.count > 0 ? &ui->outline.items[ui->cursor] : NULL;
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

/* Each list has a filter of its own, and the other's waits in `other_filter`. */
bool ui_toggle_tasks(struct ui_state *ui)
{
    const struct outline_entry *entry = ui_selected(ui);
    const bool opens = !ui_lists_tasks(ui);
    const struct buffer filter = ui->filter;

    if (opens && (!entry || entry->row->kind == ROW_HOST || entry->row->kind == ROW_TASK ||
                  entry->row->kind >= ROW_IDLE))
        return true;
    ui->filter = ui->other_filter;
    ui->other_filter = filter;
    buffer_truncate(opens ? &ui->filter : &ui->other_filter, 0);
    ui->cursor = ui->first_line = ui->widest_label = 0;
    return set_name(&ui->selected, buffer_text(&ui->opened)) &&
           set_name(&ui->opened, opens ? entry->row->name : "") && ui_arrange(ui);
}

void ui_free(struct ui_state *ui)
{
    HASH_MAP_FOR_EACH(entry, &ui->folded)
        free(entry->value);
    drop_columns(ui);
    hash_map_free(&ui->folded);
    array_free(&ui->columns);
    array_free(&ui->outline);
    buffer_free(&ui->filter);
    buffer_free(&ui->other_filter);
    buffer_free(&ui->selected);
    buffer_free(&ui->opened);
    notices_free(&ui->notices);
    history_free(&ui->history);
    interval_views_free(&ui->views);
    free(ui->values);
    free(ui->had_values);
}
