#include "metric/catalog.h"

#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "metric/internal.h"
#include "tables/entry.h"
#include "tables/match.h"

/* The files of metrics/, which the build turns into strings. */
struct builtin_file {
    const char *name, *text;
};

static const struct builtin_file builtin_files[] = {
#include "builtin_metrics.inc"
};

enum stand_in {
    STAND_IN_INTEL_TOPDOWN,
    STAND_IN_ARM_TOPDOWN,
    STAND_IN_PERF_NAMES,
    STAND_IN_COUNT,
};

static const struct builtin_file stand_in_files[STAND_IN_COUNT] = {
#include "stand_in_metrics.inc"
};

static int note_absence(const struct catalog *catalog, struct metric_entry *entry,
                        struct error *err)
{
    const struct metric_definition *definition = entry->definition;

    if (catalog->other_machines)
        return 0;

    const int result =
        table_selects_machine(definition->pmu, definition->compat, catalog->options.machine, err);

    entry->absent = result <= 0;
    return result < 0 ? result : 0;
}

static int add_definitions(struct catalog *catalog, const struct metric_definition *definitions,
                           size_t count, enum metric_source source, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        struct metric_entry *entry;
        int result = metric_index_add(&catalog->index, &definitions[i], source, &entry, err);

        if (result == 0)
            result = note_absence(catalog, entry, err);
        if (result < 0 && result != -EEXIST) /* some tables repeat a name: the first counts */
            return result;
    }
    return 0;
}

static int load_builtin(struct catalog *catalog, struct error *err)
{
    const struct table_reader reader = {&catalog->builtin, TABLE_FILE_METRICS, catalog->options.log,
                                        NULL};

    for (size_t i = 0; i < LENGTH_OF(builtin_files); i++) {
        const char *text = builtin_files[i].text;
        const int result = table_read_text(&reader, builtin_files[i].name, text, strlen(text), err);

        if (result < 0)
            return result;
    }
    ARRAY_FOR_EACH(definition, &catalog->builtin.metrics)
        definition->file = "";
    return add_definitions(catalog, catalog->builtin.metrics.items, catalog->builtin.metrics.count,
                           METRIC_FROM_BUILTIN, err);
}

/* 1 if the tables lack what this file has. A driver knows a CPU's top-down before the tables do. */
static int needs_stand_in(const struct catalog *catalog, enum stand_in file, struct error *err)
{
    const bool is_topdown = file != STAND_IN_PERF_NAMES;

    ARRAY_FOR_EACH(entry, &catalog->index.entries) {
        const struct metric_definition *definition = (*entry)->definition;

        if ((*entry)->source == METRIC_FROM_VENDOR &&
            (is_topdown ? metric_in_group(definition, "TopdownL1") ||
                              metric_in_group(definition, "PipelineL1")
                        : definition->common))
            return 0;
    }
    if (!is_topdown)
        return 1;
    return metric_event_exists(
        &(struct event_context){.machine = catalog->options.machine},
        file == STAND_IN_INTEL_TOPDOWN ? "topdown-be-bound" : "stall_slot_backend", err);
}

static int load_stand_ins(struct catalog *catalog, struct error *err)
{
    struct table_contents *contents = &catalog->stand_ins;
    const struct table_reader reader = {contents, TABLE_FILE_METRICS, catalog->options.log, NULL};

    for (enum stand_in i = 0; i < STAND_IN_COUNT; i++) {
        const struct builtin_file *file = &stand_in_files[i];
        const size_t first = contents->metrics.count;
        int result = needs_stand_in(catalog, i, err);

        if (result > 0)
            result = table_read_text(&reader, file->name, file->text, strlen(file->text), err);
        if (result < 0)
            return result;
        for (size_t j = first; j < contents->metrics.count; j++) {
            contents->metrics.items[j].file = "";
            contents->metrics.items[j].common = i == STAND_IN_PERF_NAMES;
        }
    }
    return add_definitions(catalog, contents->metrics.items, contents->metrics.count,
                           METRIC_FROM_VENDOR, err);
}

int catalog_load_vendor(struct catalog *catalog, struct error *err)
{
    const struct metric_definition *definitions;
    size_t count;

    if (catalog->has_vendor || !catalog->options.tables)
        return 0;

    int result = tables_metrics(catalog->options.tables, &definitions, &count, err);

    if (result == 0)
        result = add_definitions(catalog, definitions, count, METRIC_FROM_VENDOR, err);
    if (result == 0)
        result = load_stand_ins(catalog, err);
    catalog->has_vendor = result == 0;
    return result;
}

/* "ipc = instructions / cycles" */
static int read_formula(struct catalog *catalog, const char *text, struct error *err)
{
    static const char name_characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    const char *name = text + strspn(text, " \t");
    const size_t length = strspn(name, name_characters);
    const char *sign = name + length + strspn(name + length, " \t");

    if (length == 0 || length > TABLE_NAME_LIMIT || *sign != '=') {
        const int result = error_input(err, "--metric takes NAME=FORMULA");

        error_mark(err, text, (size_t)(sign - text));
        error_hint(err, "a name has up to %d letters, digits and _ . -", TABLE_NAME_LIMIT);
        error_hint(err, "for example: --metric 'faults_per_switch=faults / cs'");
        return result;
    }

    const struct metric_definition definition = {
        .name = arena_strndup(&catalog->arena, name, length),
        .formula = sign + 1 + strspn(sign + 1, " \t"),
        .groups = METRIC_GROUP_FORMULAS,
        .loose_groups = "",
        .scale = 1,
        .unit = "",
        .brief = "",
        .description = "",
        .file = "",
    };

    return definition.name && array_push(&catalog->user.metrics, definition) ? 0
                                                                             : error_no_memory(err);
}

static int add_user_metric(struct catalog *catalog, const struct metric_definition *definition,
                           struct error *err)
{
    struct metric_entry *entry;
    int result = metric_index_add(&catalog->index, definition, METRIC_FROM_USER, &entry, err);

    if (result == -EEXIST) {
        const char *first = entry->definition->file;

        result = error_input(err, "%s defines it already", *first ? first : "--metric");
    } else if (result == 0) {
        result = note_absence(catalog, entry, err);
        if (result == 0)
            result = metric_index_parse(&catalog->index, entry, err);
        entry->broken = result < 0;
    }
    if (result != -EINVAL)
        return result;
    if (!*definition->file) {
        metric_blame(definition, err);
        return result;
    }
    error_prefix(err, "%s: '%s' is left out", definition->file, definition->name);
    log_error(catalog->options.log, LOG_LEVEL_WARNING, err);
    return 0;
}

/* The first definition of a name counts, so the command line comes before the files. */
static int load_user(struct catalog *catalog, struct error *err)
{
    const struct catalog_options *options = &catalog->options;
    const struct table_reader reader = {&catalog->user, TABLE_FILE_METRICS, options->log,
                                        options->tables};
    int result = 0;

    for (size_t i = 0; result == 0 && i < options->formula_count; i++)
        result = read_formula(catalog, options->formulas[i], err);
    for (size_t i = 0; result == 0 && i < options->file_count; i++)
        result = table_read_file(&reader, options->files[i], err);
    for (size_t i = 0; result == 0 && i < catalog->user.metrics.count; i++)
        result = add_user_metric(catalog, &catalog->user.metrics.items[i], err);
    return result;
}

int catalog_new(struct catalog **out, const struct catalog_options *options, struct error *err)
{
    struct catalog *catalog = calloc(1, sizeof(*catalog));

    *out = NULL;
    if (!catalog)
        return error_no_memory(err);
    catalog->options = *options;

    int result = load_user(catalog, err);

    if (result == 0)
        result = load_builtin(catalog, err);
    if (result < 0)
        catalog_free(catalog);
    else
        *out = catalog;
    return result;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    metric_index_free(&catalog->index);
    table_contents_free(&catalog->user);
    table_contents_free(&catalog->builtin);
    table_contents_free(&catalog->stand_ins);
    arena_free(&catalog->arena);
    free(catalog);
}

void catalog_admit_other_machines(struct catalog *catalog)
{
    catalog->other_machines = true;
    ARRAY_FOR_EACH(entry, &catalog->index.entries)
        (*entry)->absent = false;
}

/* Moves on to a list's next item, without the spaces around it. False at the end. */
static bool next_item(const char **list, char item[TABLE_NAME_LIMIT + 1])
{
    const char *start = *list + strspn(*list, "; ");
    size_t length = strcspn(start, ";");

    *list = start + length;
    while (length > 0 && start[length - 1] == ' ')
        length--;
    length = length < TABLE_NAME_LIMIT ? length : TABLE_NAME_LIMIT;
    memcpy(item, start, length);
    item[length] = '\0';
    return length > 0;
}

bool catalog_list_has(const char *list, const char *name)
{
    char item[TABLE_NAME_LIMIT + 1];

    while (next_item(&list, item)) {
        if (strcasecmp(item, name) == 0)
            return true;
    }
    return false;
}

bool metric_in_group(const struct metric_definition *definition, const char *group)
{
    return catalog_list_has(definition->groups, group);
}

void catalog_hint_nearest(const struct catalog *catalog, const char *name, bool groups,
                          struct error *err)
{
    struct suggestion suggestion = {.typed = name};
    char group[TABLE_NAME_LIMIT + 1];

    for (size_t i = 0; i < catalog->index.entries.count; i++) {
        const struct metric_entry *entry = catalog->index.entries.items[i];

        if (entry->absent || entry->broken)
            continue;
        suggestion_offer(&suggestion, entry->definition->name);
        for (const char *list = entry->definition->groups; groups && next_item(&list, group);)
            suggestion_offer(&suggestion, group);
    }
    if (groups)
        suggestion_hint(&suggestion, err);
    else if (suggestion.best[0])
        error_hint(err, "did you mean the metric '%s'?", suggestion.best);
}

/* Whether a user wrote `name` as a side of a '-' with no spaces, as in page-faults. */
static bool is_cut_at_dash(const struct catalog *catalog, const char *name)
{
    const size_t length = strlen(name);

    for (size_t i = 0; length > 0 && i < catalog->user.metrics.count; i++) {
        const char *formula = catalog->user.metrics.items[i].formula;

        for (const char *at = formula; (at = strstr(at, name)); at += length) {
            if (at[length] == '-' || (at - formula >= 2 && at[-1] == '-' && !strchr(" \\", at[-2])))
                return true;
        }
    }
    return false;
}

void catalog_suggest(const struct catalog *catalog, const char *name, struct error *err)
{
    if (is_cut_at_dash(catalog, name))
        error_hint(err,
                   "in a formula '-' subtracts: write page\\-faults, or in JSON page\\\\-faults");
    else
        catalog_hint_nearest(catalog, name, false, err);
}

int catalog_definitions(struct catalog *catalog, const struct metric_definition *const **out,
                        size_t *count, struct error *err)
{
    const int result = catalog_load_vendor(catalog, err);

    if (result < 0)
        return result;

    const struct metric_definition **definitions =
        arena_alloc(&catalog->arena, catalog->index.entries.count, sizeof(*definitions));

    if (!definitions)
        return error_no_memory(err);
    *out = definitions;
    *count = 0;
    ARRAY_FOR_EACH(entry, &catalog->index.entries) {
        if (!(*entry)->absent && !(*entry)->broken)
            definitions[(*count)++] = (*entry)->definition;
    }
    return 0;
}

static const char *describe_group(const struct catalog *catalog, const char *group)
{
    for (size_t i = 0; i < catalog->builtin.groups.count; i++) {
        if (strcasecmp(catalog->builtin.groups.items[i].name, group) == 0)
            return catalog->builtin.groups.items[i].description;
    }
    return catalog->options.tables ? tables_describe_group(catalog->options.tables, group) : "";
}

/* `seen` goes from a group's name in lower case to its name as it was first written. */
static bool note_groups(struct catalog *catalog, const char *list, struct hash_map *seen)
{
    char group[TABLE_NAME_LIMIT + 1], folded[TABLE_NAME_LIMIT + 1];

    while (next_item(&list, group)) {
        table_fold_name(folded, group);
        if (hash_map_get_text(seen, folded))
            continue;

        const char *key = arena_strdup(&catalog->arena, folded);
        char *name = arena_strdup(&catalog->arena, group);

        if (!key || !name || !hash_map_put_text(seen, key, name))
            return false;
    }
    return true;
}

static int compare_groups(const void *a, const void *b)
{
    return strcasecmp(((const struct metric_group_description *)a)->name,
                      ((const struct metric_group_description *)b)->name);
}

static int list_groups(struct catalog *catalog, const struct hash_map *seen,
                       const struct metric_group_description **out, size_t *count,
                       struct error *err)
{
    struct metric_group_description *groups =
        arena_alloc(&catalog->arena, seen->count, sizeof(*groups));

    if (!groups)
        return error_no_memory(err);
    *out = groups;
    *count = 0;
    HASH_MAP_FOR_EACH(entry, seen) {
        groups[(*count)++] =
            (struct metric_group_description){entry->value, describe_group(catalog, entry->value)};
    }
    qsort(groups, *count, sizeof(*groups), compare_groups);
    return 0;
}

int catalog_groups(struct catalog *catalog, const struct metric_group_description **out,
                   size_t *count, struct error *err)
{
    const struct metric_definition *const *definitions;
    size_t definition_count = 0;
    struct hash_map seen = {0};
    int result = catalog_definitions(catalog, &definitions, &definition_count, err);

    for (size_t i = 0; result == 0 && i < definition_count; i++) {
        if (!note_groups(catalog, definitions[i]->groups, &seen))
            result = error_no_memory(err);
    }
    if (result == 0)
        result = list_groups(catalog, &seen, out, count, err);
    hash_map_free(&seen);
    return result;
}
