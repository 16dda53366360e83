#include "metric/internal.h"

#include <string.h>

#include "tables/entry.h"

static bool same_or_both_absent(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool is_duplicate(const struct metric_definition *a, const struct metric_definition *b)
{
    return strcmp(a->name, b->name) == 0 && same_or_both_absent(a->pmu, b->pmu) &&
           same_or_both_absent(a->compat, b->compat);
}

static bool add_name(struct metric_index *index, struct metric_entry *entry)
{
    char folded[TABLE_NAME_LIMIT + 1] = "";

    table_fold_name(folded, entry->definition->name);

    const char *name = arena_strndup(&index->arena, folded, TABLE_NAME_LIMIT);

    return name && hash_map_put_text(&index->by_name, name, entry);
}

int metric_index_add(struct metric_index *index, const struct metric_definition *definition,
                     enum metric_source source, struct metric_entry **out, struct error *err)
{
    struct metric_entry *last = NULL;
    uint32_t namesakes = 0;

    for (*out = metric_index_find(index, definition->name); *out; *out = (*out)->same_name) {
        last = *out;
        if (last->source == source && is_duplicate(last->definition, definition))
            return -EEXIST;
        if (++namesakes == METRIC_NAMESAKE_LIMIT)
            return error_input(err, "more than %d metrics are called '%s'", METRIC_NAMESAKE_LIMIT,
                               definition->name);
    }

    struct metric_entry *entry = arena_alloc(&index->arena, 1, sizeof(*entry));

    if (!entry || !array_reserve(&index->entries, index->entries.count + 1))
        return error_no_memory(err);
    *entry = (struct metric_entry){.definition = definition, .source = source};
    if (last)
        last->same_name = entry;
    else if (!add_name(index, entry))
        return error_no_memory(err);
    *out = entry;
    return array_push(&index->entries, entry) ? 0 : error_no_memory(err);
}

struct metric_entry *metric_index_find(const struct metric_index *index, const char *name)
{
    char folded[TABLE_NAME_LIMIT + 1];

    return table_fold_name(folded, name) ? hash_map_get_text(&index->by_name, folded) : NULL;
}

struct metric_entry *metric_index_refer(const struct metric_index *index, const char *name,
                                        enum metric_source source, const char *pmu)
{
    struct metric_entry *for_any = NULL;

    for (struct metric_entry *at = metric_index_find(index, name); at; at = at->same_name) {
        if (at->source != source || at->absent || strcmp(at->definition->name, name) != 0)
            continue;
        if (same_or_both_absent(at->definition->pmu, pmu))
            return at;
        if (!at->definition->pmu && !for_any)
            for_any = at;
    }
    return for_any;
}

int metric_index_parse(struct metric_index *index, struct metric_entry *entry, struct error *err)
{
    const struct metric_definition *definition = entry->definition;
    int result = 0;

    if (!entry->formula)
        result = expr_parse(&entry->formula, definition->formula, &index->arena, err);
    if (result == 0 && definition->threshold && !entry->threshold) {
        result = expr_parse(&entry->threshold, definition->threshold, &index->arena, err);
        if (result == -EINVAL)
            error_prefix(err, "in its threshold");
    }
    return result;
}

void metric_index_free(struct metric_index *index)
{
    array_free(&index->entries);
    hash_map_free(&index->by_name);
    arena_free(&index->arena);
}

void metric_blame(const struct metric_definition *definition, struct error *err)
{
    if (*definition->file)
        error_prefix(err, "%s: metric '%s'", definition->file, definition->name);
    else
        error_prefix(err, "metric '%s'", definition->name);
}
