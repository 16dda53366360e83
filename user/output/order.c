/* --sort and --limit: which rows are printed, and in what order. */
#include <math.h>
#include <strings.h>

#include "base/suggest.h"
#include "output/internal.h"

int sort_column_find(const struct view_shape *shape, const char *name, uint32_t *out,
                     struct error *err)
{
    struct suggestion suggestion = {.typed = name};

    *out = SORT_BY_NAME;
    for (uint32_t i = 0; i < shape->column_count; i++) {
        if (strcasecmp(name, shape->columns[i].name) == 0)
            *out = i;
        suggestion_offer(&suggestion, shape->columns[i].name);
    }
    if (*out != SORT_BY_NAME || strcasecmp(name, SORT_NAME_COLUMN) == 0)
        return 0;

    const int result = error_input(err, "--sort: there is no column '%s'", name);

    suggestion_hint(&suggestion, err);
    error_hint(err, "it takes '" SORT_NAME_COLUMN "', or an event or metric that is being counted");
    return result;
}

static int compare_names(const void *left, const void *right)
{
    const struct view_row *a = *(const struct view_row *const *)left;
    const struct view_row *b = *(const struct view_row *const *)right;

    return strverscmp(row_given_name(a) ?: a->name, row_given_name(b) ?: b->name);
}

static bool rank_by_name(struct view_rows rows, bool reversed, struct outline_choice *choices)
{
    const struct view_row **sorted = calloc(rows.count + 1, sizeof(*sorted));

    if (!sorted)
        return false;
    for (size_t i = 0; i < rows.count; i++)
        sorted[i] = rows.items[i];
    qsort(sorted, rows.count, sizeof(*sorted), compare_names);
    for (size_t i = 0; i < rows.count; i++)
        choices[sorted[i]->index].key = reversed ? (double)i : -(double)i;
    free(sorted);
    return true;
}

bool sort_keys_set(const struct view *view, struct view_rows rows, uint32_t column, bool reversed,
                   struct outline_choice *choices)
{
    if (column == SORT_BY_NAME)
        return rank_by_name(rows, reversed, choices);

    struct view_value *values = calloc((size_t)view_shape(view)->column_count + 1, sizeof(*values));

    for (size_t i = 0; values && i < rows.count; i++) {
        const struct view_row *row = rows.items[i];
        double number = NAN;

        if (choices[i].hidden)
            continue;
        if (column == SORT_BY_WORK) {
            number = (double)view_work_ns(view, row);
        } else if (!row->holds_idle || !view_shape(view)->self) {
            view_read_first(view, row, AGGR_WHOLE, column + 1, values);
            number = value_has_number(&values[column]) ? values[column].number : number;
        }
        choices[i].key = isnan(number) ? -INFINITY : reversed ? -number : number;
    }
    free(values);
    return values != NULL;
}

/* With processes, it is they that are ranked; their cgroups only say where they are. */
static bool is_ranked(const struct page *page, const struct view_row *row)
{
    if (page->shape->tasks.split)
        return row->kind == ROW_TASK;
    return row->kind != ROW_HOST && row->kind < ROW_IDLE;
}

/* The host, the cgroups that hold ranked rows, the ranked rows, and then idle and its like. */
static int32_t section_of(const struct page *page, const struct view_row *row)
{
    if (row->kind == ROW_HOST)
        return 0;
    return row->kind >= ROW_IDLE ? 3 : 1 + is_ranked(page, row);
}

static int compare_ranks(const void *left, const void *right, void *context)
{
    const struct page *page = context;
    const struct view_row *a = *(const struct view_row *const *)left;
    const struct view_row *b = *(const struct view_row *const *)right;
    const double a_key = page->choices[a->index].key, b_key = page->choices[b->index].key;

    if (section_of(page, a) != section_of(page, b))
        return section_of(page, a) - section_of(page, b);
    if (a_key != b_key)
        return a_key > b_key ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

static void apply_limit(struct page *page)
{
    size_t ranked = 0;

    for (size_t i = 0; i < page->rows.count; i++) {
        const struct view_row *row = page->order[i];

        if (is_ranked(page, row) && ranked++ < page->options->limit) {
            for (const struct view_row *at = row->parent; at && row->kind == ROW_TASK;
                 at = at->parent)
                page->choices[at->index].hidden = false;
        } else if (row->kind != ROW_HOST && row->kind < ROW_IDLE) {
            page->choices[row->index].hidden = true;
            page->left_out += is_ranked(page, row);
        }
    }
}

int page_arrange(struct page *page, struct error *err)
{
    const struct writer_options *options = page->options;
    const bool ranks = options->sort || options->limit || options->reversed;
    uint32_t column = SORT_BY_WORK;

    if (options->sort && sort_column_find(page->shape, options->sort, &column, err) < 0)
        return -EINVAL;
    page->choices = calloc(page->rows.count + 1, sizeof(*page->choices));
    page->order = calloc(page->rows.count + 1, sizeof(*page->order));
    if (!page->choices || !page->order ||
        ((ranks || options->format == FORMAT_TABLE) &&
         !sort_keys_set(page->view, page->rows, column, options->reversed, page->choices)))
        return error_no_memory(err);
    for (size_t i = 0; i < page->rows.count; i++)
        page->order[i] = page->rows.items[i];
    if (ranks)
        qsort_r(page->order, page->rows.count, sizeof(*page->order), compare_ranks, page);
    if (options->limit)
        apply_limit(page);
    return 0;
}
