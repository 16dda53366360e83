/* Leads each line to its run and its sums, and keeps the rows and columns. */
#include <inttypes.h>
#include <string.h>

#include "usage/internal.h"

enum {
    DAMAGE_NAMED_LIMIT = 100,
};

static int add_column(struct usage *usage, const char *event, size_t length, struct column **out,
                      struct error *err)
{
    struct column *column = arena_alloc(&usage->arena, 1, sizeof(*column));

    if (usage->columns.count == USAGE_EVENT_LIMIT)
        return error_input(err, "the ledgers have more than %d events; choose some with -e",
                           USAGE_EVENT_LIMIT);
    if (!column || !(column->event = arena_strndup(&usage->arena, event, length)))
        return error_no_memory(err);
    *out = hash_map_get_text(&usage->columns_by_event, column->event);
    if (*out)
        return 0;
    column->index = (uint32_t)usage->columns.count;
    *out = column;
    return array_push(&usage->columns, column) &&
                   hash_map_put_text(&usage->columns_by_event, column->event, column)
               ? 0
               : error_no_memory(err);
}

/* A comma between two slashes is part of a name, as in cpu/event=1,umask=2/. */
static int add_asked_columns(struct usage *usage, const char *list, struct error *err)
{
    int result = 0;

    while (result == 0 && *list) {
        struct column *column;
        bool in_terms = false;
        size_t length = 0;

        for (; list[length] && (in_terms || list[length] != ','); length++)
            in_terms ^= list[length] == '/';
        if (length > 0)
            result = add_column(usage, list, length, &column, err);
        list += length + (list[length] == ',');
    }
    return result;
}

int usage_find_column(struct usage *usage, const char *event, struct column **out,
                      struct error *err)
{
    int result = 0;

    *out = hash_map_get_text(&usage->columns_by_event, event);
    if (!*out && (usage->options.event_list_count == 0 || strcmp(event, USAGE_GAP_EVENT) == 0))
        result = add_column(usage, event, strlen(event), out, err);
    if (result == 0 && *out)
        (*out)->seen = true;
    return result;
}

int usage_new(struct usage **out, const struct usage_options *options, struct error *err)
{
    struct usage *usage = *out = calloc(1, sizeof(*usage));
    int result = 0;

    if (!usage || !(usage->sums = sums_new()))
        return error_no_memory(err);
    usage->options = *options;
    usage->other.name = "(other)";
    usage->total.name = "(total)";
    usage->first_ns = UINT64_MAX;
    for (size_t i = 0; result == 0 && i < options->event_list_count; i++)
        result = add_asked_columns(usage, options->events[i], err);
    return result;
}

const char *usage_grouping(const struct usage *usage)
{
    const struct grouping *grouping = &selection_rules(usage->options.selection)->grouping;

    if (usage->options.by_host)
        return "host";
    return grouping->by == GROUP_BY_NOTHING ? NULL : grouping_name(grouping);
}

bool usage_is_partition(const struct usage *usage)
{
    return usage_grouping(usage) || selection_rules(usage->options.selection)->self;
}

/* A selection asks about a cgroup and those above it, of which a line tells only the paths. */
static struct cgroup *make_lineage(struct usage *usage, const char *path)
{
    struct arena *scratch = &usage->parser.arena;
    uint32_t depth = 0;

    usage->lineage.count = 0;
    for (size_t length = 1;; length += 1 + strcspn(path + length + 1, "/")) {
        char *part = arena_strndup(scratch, path, length);

        if (!part || !array_push(&usage->lineage, (struct cgroup){.depth = depth++,
                                                                  .path = part,
                                                                  .name = strrchr(part, '/') + 1}))
            return NULL;
        if (!path[length])
            break;
    }
    for (size_t i = 1; i < usage->lineage.count; i++)
        usage->lineage.items[i].parent = &usage->lineage.items[i - 1];
    return &usage->lineage.items[usage->lineage.count - 1];
}

static struct row *add_row(struct usage *usage, const char *name,
                           const struct cgroup_identity *identity)
{
    struct row *row = arena_alloc(&usage->arena, 1, sizeof(*row));

    if (!row || !(row->name = arena_strdup(&usage->arena, name)) ||
        !array_push(&usage->rows, row) ||
        (identity && !(row->identity = cgroup_identity_copy(identity))))
        return NULL;
    return hash_map_put_text(&usage->rows_by_name, row->name, row) ? row : NULL;
}

static bool is_top_of_named(const struct usage *usage, const struct line *line,
                            const struct cgroup *cgroup)
{
    const struct selection *selection = usage->options.selection;
    const struct cgroup *holder = line->within ? cgroup->parent : NULL;

    while (holder && strcmp(holder->path, line->within) != 0)
        holder = holder->parent;
    return selection_rules(selection)->named && selection_covers(selection, cgroup) &&
           !(holder && selection_covers(selection, holder));
}

int usage_find_row(struct usage *usage, const struct line *line, bool in_window, struct row **out,
                   struct error *err)
{
    const struct selection *selection = usage->options.selection;
    const struct grouping *grouping = &selection_rules(selection)->grouping;
    struct cgroup_identity identity = line->identity;
    struct cgroup *cgroup = make_lineage(usage, line->path);
    const char *name = usage->options.by_host ? line->host : line->path;

    *out = NULL;
    if (!cgroup)
        return error_no_memory(err);
    cgroup->identity = identity.kind ? &identity : NULL;
    if (!selection_has(selection, cgroup)) {
        *out = is_top_of_named(usage, line, cgroup) ? &usage->other : NULL;
        return 0;
    }
    buffer_truncate(&usage->key, 0);
    if (grouping_key(grouping, cgroup->identity, &usage->key))
        name = buffer_text(&usage->key);
    *out = in_window ? hash_map_get_text(&usage->rows_by_name, name) : &usage->other;
    if (!*out && usage->rows.count == USAGE_ROW_LIMIT) {
        usage->rowless++;
        *out = &usage->other;
    }
    if (!*out)
        *out = add_row(usage, name, usage_grouping(usage) ? NULL : cgroup->identity);
    return *out && !usage->key.failed ? 0 : error_no_memory(err);
}

void usage_report_damage(struct usage *usage, const char *path, uint64_t number, const char *cause)
{
    if (++usage->damaged <= DAMAGE_NAMED_LIMIT)
        log_printf(usage->options.log, LOG_LEVEL_WARNING, "%s:%" PRIu64 " is left out: %s", path,
                   number, cause);
}

uint64_t usage_damage(const struct usage *usage)
{
    return usage->damaged;
}

/*
 * Whole sums take lines in any order, once a later round has superseded the late checkpoints. A
 * window needs each line's neighbours.
 */
static int check_late_line(const struct usage *usage, const struct run *run,
                           const struct line *line, uint64_t number, struct error *err)
{
    const bool has_window = usage->options.from_ns || usage->options.to_ns != UINT64_MAX;

    if (line->type < LINE_CHECKPOINT || line->type >= LINE_GAP ||
        (!has_window && (line->type != LINE_CHECKPOINT || line->end_ns < run->round_ns)))
        return 0;
    error_set(err, ERROR_INPUT, 0, "%s:%" PRIu64 " is older than the lines before it", run->path,
              number);
    error_hint(err, "name the files one by one, or join them oldest first");
    return -EINVAL;
}

int usage_add_line(struct usage *usage, const char *text, size_t length, const char *path,
                   uint64_t number, struct error *err)
{
    const struct line *line = &usage->parser.line;
    enum line_order order = ORDER_NEXT;
    struct run *run = NULL;
    int result = line_parse(&usage->parser, text, length, err);

    if (result == -EINVAL) {
        usage_report_damage(usage, path, number, escape_undo(err->text));
        return 0;
    }
    if (result == 0)
        result = runs_add_line(usage, line, &run, &order, err);
    /* From another file it only fills a hole, as in a damaged copy. */
    if (result == 0 && order == ORDER_LATE && run->path == path)
        result = check_late_line(usage, run, line, number, err);
    if (result != 0)
        return result;
    if (order == ORDER_NEXT)
        run->path = path;
    usage->lines++;
    usage->repeated += order == ORDER_REPEATED;
    usage->has_self |= line->self;
    usage->misses_brief_cgroups |= line->misses_brief_cgroups;
    /* A later line of the same cgroup has brought a late checkpoint's counts already. */
    if (order == ORDER_REPEATED || line->type < LINE_CHECKPOINT ||
        (order == ORDER_LATE && line->type == LINE_CHECKPOINT))
        return 0;
    if (line->type == LINE_GAP)
        return runs_report_gap(
            usage,
            (struct usage_gap){line->host, line->reason, line->start_ns, line->end_ns, line->lost},
            err);
    usage->idle_lines += line->holds_idle;
    return line->holds_idle ? 0 : sums_add_line(usage, run, line, err);
}

static long double key_of(const struct row *row, const uint32_t *column)
{
    return *column < row->cells.count ? row->cells.items[*column].sum : 0;
}

static int compare_rows(const void *left, const void *right, void *column)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    const int order =
        (key_of(a, column) < key_of(b, column)) - (key_of(a, column) > key_of(b, column));

    return order ? order : strcmp(a->name, b->name);
}

int usage_finish(struct usage *usage, struct error *err)
{
    const struct column *clock = hash_map_get_text(&usage->columns_by_event, "cpu-clock");
    uint32_t sort_column = clock && usage->options.event_list_count == 0 ? clock->index : 0;
    int result = sums_finish(usage, err);

    if (result == 0)
        result = runs_finish(usage, err);
    if (result == 0 && usage->lines == 0 && usage->damaged > 0) {
        result = error_input(err, "no line is a ledger's");
        error_hint(err, "a ledger is lines of JSON in UTF-8, plain or gzipped");
    }
    ARRAY_FOR_EACH(column, &usage->columns) {
        if (result == 0 && !(*column)->seen && usage->first_ns != UINT64_MAX) {
            result = error_input(err, "no line has the event '%s'", (*column)->event);
            error_hint(
                err, "without -e, every event is shown under the name that the ledger has for it");
        }
    }
    if (usage->rows.count > 0)
        qsort_r(usage->rows.items, usage->rows.count, sizeof(struct row *), compare_rows,
                &sort_column);
    return result;
}

void usage_free(struct usage *usage)
{
    if (!usage)
        return;
    ARRAY_FOR_EACH(run, &usage->runs)
        array_free(&(*run)->ranges);
    ARRAY_FOR_EACH(row, &usage->rows) {
        array_free(&(*row)->cells);
        free((*row)->identity);
    }
    array_free(&usage->other.cells);
    array_free(&usage->total.cells);
    array_free(&usage->runs);
    array_free(&usage->rows);
    array_free(&usage->columns);
    array_free(&usage->gaps);
    array_free(&usage->lineage);
    hash_map_free(&usage->runs_by_key);
    hash_map_free(&usage->rows_by_name);
    hash_map_free(&usage->columns_by_event);
    sums_free(usage->sums);
    line_parser_free(&usage->parser);
    buffer_free(&usage->key);
    arena_free(&usage->arena);
    free(usage);
}
