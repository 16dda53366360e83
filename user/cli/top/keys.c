/* What each key does. Each bool result is false when out of memory. */
#include <limits.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#include "cli/top/top.h"

enum {
    CONTROL_L = 12,
    ESCAPE = 27,
    DELETE = 127,
    FILTER_LENGTH_LIMIT = 256,
};

const struct key_help key_helps[] = {
    {"↑ ↓  k j", "select a row; also PgUp, PgDn, Home and End"},
    {"← →  < >", "sort by the column to the left or right"},
    {"r", "reverse the order"},
    {"/", "filter by path, name, image or pod; Enter keeps it, Esc clears it"},
    {"Enter", "list the processes in and below the selected row; Esc goes back"},
    {"H", "in that list, threads or processes"},
    {"Space", "fold or unfold the selected row"},
    {"t", "tree or flat list"},
    {"o", "only containers, or everything"},
    {"p", "pause, or go on"},
    {"? h", "this help"},
    {"q", "quit"},
    {NULL, NULL},
};

static bool scroll_by(struct ui_state *ui, int64_t lines)
{
    if (!ui->page && !ui->helping)
        return ui_move(ui, lines);

    const int64_t first = (int64_t)ui->first_page_line + lines;

    ui->first_page_line = first < 0 ? 0 : (size_t)first;
    return true;
}

static bool step_sort(struct ui_state *ui, bool right)
{
    const size_t count = ui->columns.count;
    size_t place = 0; /* the names' */

    for (size_t i = 0; i < count; i++)
        place = ui->columns.items[i].index == ui_sort_column(ui) ? i + 1 : place;
    place = (place + (right ? 1 : count)) % (count + 1);
    ui->sort = place ? ui->columns.items[place - 1].index : SORT_BY_NAME;
    return ui_arrange(ui);
}

static bool toggle(struct ui_state *ui, bool *choice)
{
    *choice = !*choice;
    return ui_arrange(ui);
}

static bool clear_filter(struct ui_state *ui)
{
    ui->typing = false;
    buffer_truncate(&ui->filter, 0);
    return ui_arrange(ui);
}

static bool erase_last_character(struct ui_state *ui)
{
    size_t length = ui->filter.length;

    while (length > 0 && (ui->filter.bytes[--length] & 0xc0) == 0x80)
        continue;
    buffer_truncate(&ui->filter, length);
    return ui_arrange(ui);
}

static bool type_into_filter(struct ui_state *ui, wint_t character)
{
    char bytes[MB_LEN_MAX];
    mbstate_t state = {0};

    if (character == ESCAPE)
        return clear_filter(ui);
    if (character == DELETE || character == '\b')
        return erase_last_character(ui);
    if (character == '\n')
        ui->typing = false;
    if (!iswprint(character) || ui->filter.length >= FILTER_LENGTH_LIMIT)
        return true;

    const size_t length = wcrtomb(bytes, (wchar_t)character, &state);

    if (length <= sizeof(bytes))
        buffer_add(&ui->filter, bytes, length);
    return !ui->filter.failed && ui_arrange(ui);
}

static bool turn_to(struct ui_state *ui, const struct ui_page *page)
{
    ui->page = ui->page == page ? NULL : page;
    ui->first_page_line = 0;
    return true;
}

static bool press_other_key(struct ui_state *ui, wint_t key)
{
    for (const struct ui_page *const *page = ui_pages; *page; page++) {
        if ((*page)->key == key)
            return turn_to(ui, *page);
    }
    if (ui->other_key)
        ui->other_key(ui->context, key);
    return true;
}

static bool go_back(struct ui_state *ui)
{
    if (ui->page)
        return turn_to(ui, NULL);
    return ui->filter.length == 0 && ui_lists_tasks(ui) ? ui_toggle_tasks(ui) : clear_filter(ui);
}

static bool toggle_help(struct ui_state *ui)
{
    ui->first_page_line = 0;
    return toggle(ui, &ui->helping);
}

static bool press_function_key(struct ui_state *ui, wint_t key)
{
    switch (key) {
    case KEY_UP:
    case KEY_DOWN:
        return scroll_by(ui, key == KEY_UP ? -1 : 1);
    case KEY_PPAGE:
    case KEY_NPAGE:
        return scroll_by(ui, (key == KEY_PPAGE ? -1 : 1) * (int64_t)ui->page_lines);
    case KEY_HOME:
    case KEY_END:
        return scroll_by(ui, key == KEY_HOME ? INT32_MIN : INT32_MAX);
    case KEY_LEFT:
    case KEY_RIGHT:
        return step_sort(ui, key == KEY_RIGHT);
    case KEY_BACKSPACE:
        return !ui->typing || erase_last_character(ui);
    default:
        return press_other_key(ui, key);
    }
}

static bool press_character(struct ui_state *ui, wint_t character)
{
    switch (character) {
    case 'k':
    case 'j':
        return scroll_by(ui, character == 'k' ? -1 : 1);
    case '<':
    case '>':
        return step_sort(ui, character == '>');
    case 'r':
        return toggle(ui, &ui->reversed);
    case 't':
        return toggle(ui, &ui->flat);
    case 'o':
        return toggle(ui, &ui->containers_only);
    case 'p':
        return toggle(ui, &ui->paused);
    case '/':
        ui->page = NULL;
        return toggle(ui, &ui->typing);
    case '\n':
        return ui->page || ui_toggle_tasks(ui);
    case ' ':
        return ui->page || ui_toggle_fold(ui);
    case 'H':
        return !ui_lists_tasks(ui) || toggle(ui, &ui->threads);
    case '?':
    case 'h':
        return toggle_help(ui);
    case ESCAPE:
        return go_back(ui);
    case CONTROL_L:
        terminal_resize();
        return true;
    default:
        return press_other_key(ui, character);
    }
}

int keys_read(struct ui_state *ui, struct error *err)
{
    wint_t key;

    for (int kind; (kind = get_wch(&key)) != ERR;) {
        bool ok;

        if (ui->helping && (kind != KEY_CODE_YES || key == KEY_LEFT || key == KEY_RIGHT))
            ok = toggle_help(ui);
        else if (kind == KEY_CODE_YES)
            ok = press_function_key(ui, key);
        else if (ui->typing)
            ok = type_into_filter(ui, key);
        else if (key == 'q')
            return 1;
        else
            ok = press_character(ui, key);
        if (!ok)
            return error_no_memory(err);
    }
    /* A terminal that has hung up stays readable for ever. */
    return isatty(STDIN_FILENO) ? 0 : 1;
}
