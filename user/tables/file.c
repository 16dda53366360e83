#include "tables/file.h"

#include <json.h>
#include <string.h>

#include "base/json_file.h"
#include "base/suggest.h"

/* The file being read. Its texts are in the contents' arena. */
struct table_file {
    const struct table_reader *reader;
    const char *path, *topic;
};

static const char *entry_name(const struct table_entry *entry)
{
    const char *const *values = entry->values;

    if (values[TABLE_METRIC_NAME])
        return values[TABLE_METRIC_NAME];
    return values[TABLE_EVENT_NAME] ? values[TABLE_EVENT_NAME] : values[TABLE_ARCH_STD_EVENT];
}

static void warn_of_key(const struct table_file *file, const char *key)
{
    struct suggestion suggestion = {.typed = key};

    for (enum table_key known = TABLE_FIRST_INHERITED; known < TABLE_KEY_COUNT; known++)
        suggestion_offer(&suggestion, table_key_name(known));
    if (suggestion.best[0])
        log_printf(file->reader->log, LOG_LEVEL_WARNING,
                   "%s: the key '%s' is ignored; did you mean '%s'?", file->path, key,
                   suggestion.best);
}

/* The entry borrows the object's texts. It goes on after a fault, so that it has its name. */
static int read_values(const struct table_file *file, struct json_object *object,
                       struct table_entry *entry, struct error *err)
{
    int result = 0;

    if (!json_object_is_type(object, json_type_object))
        return error_input(err, "it is no JSON object");
    json_object_object_foreach(object, name, value) {
        const enum table_key key = table_key_find(name);

        if (key == TABLE_KEY_COUNT && file->reader->kind == TABLE_FILE_METRICS)
            warn_of_key(file, name);
        if (key == TABLE_KEY_COUNT || !value)
            continue;

        const char *text = json_object_get_string(value);

        if (!text)
            return error_no_memory(err);
        if (json_object_is_type(value, json_type_array) ||
            json_object_is_type(value, json_type_object) ||
            strlen(text) < (size_t)json_object_get_string_len(value))
            result = error_input(err, "%s must be one plain string", table_key_name(key));
        else if (text[strspn(text, " \t")])
            entry->values[key] = text;
    }
    return result;
}

static int add_to_pool(struct table_contents *contents, const struct table_entry *entry,
                       struct error *err)
{
    char folded[TABLE_NAME_LIMIT + 1];

    if (!entry_name(entry) || !table_fold_name(folded, entry_name(entry)))
        return 0;

    struct table_entry *copy = arena_alloc(&contents->arena, 1, sizeof(*copy));
    const char *name = arena_strdup(&contents->arena, folded);
    bool copied = copy && name;

    for (enum table_key key = 0; copied && key < TABLE_KEY_COUNT; key++) {
        if (entry->values[key]) {
            copy->values[key] = arena_strdup(&contents->arena, entry->values[key]);
            copied = copy->values[key] != NULL;
        }
    }
    return copied && hash_map_put_text(&contents->pool, name, copy) ? 0 : error_no_memory(err);
}

const struct table_entry *table_contents_standard(const struct table_contents *contents,
                                                  const char *name)
{
    char folded[TABLE_NAME_LIMIT + 1];

    return table_fold_name(folded, name) ? hash_map_get_text(&contents->pool, folded) : NULL;
}

static int inherit(const struct table_reader *reader, struct table_entry *entry, struct error *err)
{
    const char *name = entry->values[TABLE_ARCH_STD_EVENT];

    if (!name)
        return 0;

    const struct table_entry *standard = table_contents_standard(reader->contents, name);
    const int result =
        reader->tables ? tables_find_standard(reader->tables, name, &standard, err) : 0;

    if (result < 0)
        return result;
    if (standard)
        table_entry_inherit(entry, standard);
    else if (reader->kind != TABLE_FILE_METRICS || !entry->values[TABLE_METRIC_EXPR])
        return error_input(err, "its ArchStdEvent is not among the architecture's events");
    else if (!entry->values[TABLE_METRIC_NAME])
        entry->values[TABLE_METRIC_NAME] = name; /* with a formula of its own it lacks no more */
    return 0;
}

static int add_event(const struct table_file *file, const struct table_entry *entry,
                     struct error *err)
{
    struct table_contents *contents = file->reader->contents;
    struct table_event event;
    const int result = table_entry_to_event(entry, &event, &contents->arena, err);

    if (result < 0)
        return result;
    if (table_entry_lacks_msr_value(entry))
        log_printf(file->reader->log, LOG_LEVEL_DEBUG,
                   "%s: '%s' has an MSRIndex and no MSRValue; 0 is taken", file->path,
                   entry_name(entry));
    event.topic = file->topic;
    return array_push(&contents->events, event) ? 0 : error_no_memory(err);
}

static int add_metric(const struct table_file *file, const struct table_entry *entry,
                      struct error *err)
{
    struct table_contents *contents = file->reader->contents;
    struct metric_definition metric;
    const int result = table_entry_to_metric(entry, &metric, &contents->arena, err);

    if (result < 0)
        return result;
    metric.file = file->path;
    return array_push(&contents->metrics, metric) ? 0 : error_no_memory(err);
}

static int add_counters(struct table_contents *contents, const struct table_entry *entry,
                        struct error *err)
{
    struct table_counters counters;
    const int result = table_entry_to_counters(entry, &counters, &contents->arena, err);

    return result < 0 || array_push(&contents->counters, counters) ? result : error_no_memory(err);
}

static int add_entry(const struct table_file *file, struct table_entry *entry, struct error *err)
{
    if (file->reader->kind == TABLE_FILE_POOL)
        return add_to_pool(file->reader->contents, entry, err);

    int result = inherit(file->reader, entry, err);

    if (result == 0 && file->reader->kind == TABLE_FILE_METRICS)
        return add_metric(file, entry, err);
    if (result == 0 && entry->values[TABLE_COUNTERS_NUM_GENERIC])
        return add_counters(file->reader->contents, entry, err);
    if (result == 0 && entry->values[TABLE_EVENT_NAME])
        result = add_event(file, entry, err);
    if (result == 0 && entry->values[TABLE_METRIC_NAME])
        result = add_metric(file, entry, err);
    return result;
}

static int read_entry(const struct table_file *file, struct json_object *object, size_t index,
                      struct error *err)
{
    struct table_entry entry = {0};
    int result = read_values(file, object, &entry, err);

    if (result == 0)
        result = add_entry(file, &entry, err);
    if (result != -EINVAL)
        return result;
    if (entry_name(&entry))
        error_prefix(err, "%s: '%.*s' is left out", file->path, TABLE_NAME_LIMIT,
                     entry_name(&entry));
    else
        error_prefix(err, "%s: entry %zu is left out", file->path, index + 1);
    log_error(file->reader->log, LOG_LEVEL_WARNING, err);
    return 0;
}

static int read_group_descriptions(struct table_contents *contents, struct json_object *object,
                                   struct error *err)
{
    json_object_object_foreach(object, name, value) {
        if (!json_object_is_type(value, json_type_string))
            continue;

        const struct metric_group_description group = {
            arena_strdup(&contents->arena, name),
            arena_strdup(&contents->arena, json_object_get_string(value)),
        };

        if (!group.name || !group.description || !array_push(&contents->groups, group))
            return error_no_memory(err);
    }
    return 0;
}

/* "uncore-memory.json" is about "uncore memory", and "skx-metrics.json" about "metrics". */
static const char *topic_of(const char *path, struct arena *arena)
{
    const char *name = basename(path);

    if (strstr(name, "metrics.json"))
        return "metrics";

    const char *suffix = strrchr(name, '.');
    char *topic = arena_strndup(arena, name, suffix ? (size_t)(suffix - name) : strlen(name));

    for (char *at = topic; at && (at = strchr(at, '-'));)
        *at = ' ';
    return topic;
}

static int read_document(const struct table_reader *reader, const char *path,
                         struct json_object *document, struct error *err)
{
    struct arena *arena = &reader->contents->arena;
    const struct table_file file = {reader, arena_strdup(arena, path), topic_of(path, arena)};
    int result = 0;

    if (!file.path || !file.topic)
        return error_no_memory(err);
    if (json_object_is_type(document, json_type_object) &&
        strcmp(basename(path), "metricgroups.json") == 0)
        return read_group_descriptions(reader->contents, document, err);
    if (!json_object_is_type(document, json_type_array)) {
        result = error_input(err, "%s: expected a JSON array", path);
        error_hint(err, "the format is [{\"MetricName\": \"...\", \"MetricExpr\": \"...\"}, ...]");
        return result;
    }
    for (size_t i = 0; result == 0 && i < json_object_array_length(document); i++)
        result = read_entry(&file, json_object_array_get_idx(document, i), i, err);
    return result;
}

int table_read_text(const struct table_reader *reader, const char *path, const char *text,
                    size_t length, struct error *err)
{
    struct json_object *document;
    int result = json_file_parse(&document, path, text, length, err);

    if (result == 0)
        result = read_document(reader, path, document, err);
    json_object_put(document);
    return result;
}

int table_read_file(const struct table_reader *reader, const char *path, struct error *err)
{
    struct json_object *document;
    int result = json_file_read(&document, path, TABLE_FILE_LIMIT, err);

    if (result == 0)
        result = read_document(reader, path, document, err);
    json_object_put(document);
    return result;
}

int table_contents_index(struct table_contents *contents, struct hash_map *by_name,
                         struct error *err)
{
    for (size_t i = contents->events.count; i-- > 0;) {
        struct table_event *event = &contents->events.items[i];

        event->same_name = hash_map_get_text(by_name, event->name);
        if (!hash_map_put_text(by_name, event->name, event))
            return error_no_memory(err);
    }
    return 0;
}

void table_contents_free(struct table_contents *contents)
{
    array_free(&contents->events);
    array_free(&contents->metrics);
    array_free(&contents->groups);
    array_free(&contents->counters);
    hash_map_free(&contents->pool);
    arena_free(&contents->arena);
}
