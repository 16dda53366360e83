#include "event/cadvisor.h"

#include <inttypes.h>
#include <json.h>
#include <string.h>

#include "base/hash_map.h"
#include "base/json_file.h"
#include "event/internal.h"

enum {
    FILE_SIZE_LIMIT = 1 << 20,
    NAME_LIMIT = 255,
};

struct translation {
    const struct event_context *context;
    const struct log *log;
    struct error *err;
    struct libpfm libpfm;
    struct buffer *out;
    /* Of the section at hand: */
    bool uncore;
    struct hash_map custom; /* name to struct raw_event */
    struct arena arena;
};

/* Finds the members that `names` lists, in any letter case, as Go does. */
static int read_members(struct translation *translation, struct json_object *object,
                        const char *what, const char *const *names, struct json_object **values)
{
    if (object && !json_object_is_type(object, json_type_object))
        return error_input(translation->err, "%s must be a JSON object", what);
    if (!object)
        return 0;
    json_object_object_foreach(object, key, value) {
        size_t i = 0;

        while (names[i] && strcasecmp(names[i], key) != 0)
            i++;
        if (names[i] && values[i])
            return error_input(translation->err, "%s has '%s' twice", what, names[i]);
        if (names[i])
            values[i] = value;
        else
            log_printf(translation->log, LOG_LEVEL_WARNING,
                       "'%s' in %s means nothing to cAdvisor or to cgtally", key, what);
    }
    return 0;
}

static int check_list(struct translation *translation, struct json_object *list, const char *key)
{
    if (list && !json_object_is_type(list, json_type_array))
        return error_input(translation->err, "'%s' must be a list", key);
    return 0;
}

static size_t length_of(struct json_object *list)
{
    return list ? json_object_array_length(list) : 0;
}

static int read_name(struct translation *translation, struct json_object *value, const char **out)
{
    const size_t length = (size_t)json_object_get_string_len(value);

    *out = length > 0 ? json_object_get_string(value) : "";
    if (length == 0 || length > NAME_LIMIT || strcspn(*out, "'") != length)
        return error_input(translation->err,
                           "an event's name is a string of 1 to %d bytes without a single quote, "
                           "not %.100s",
                           NAME_LIMIT, json_object_to_json_string(value));
    return 0;
}

static int read_config(struct translation *translation, struct json_object *list, const char *name,
                       struct raw_event *event)
{
    const size_t count = json_object_is_type(list, json_type_array) ? length_of(list) : 0;
    bool good = count >= 1 && count <= LENGTH_OF(event->config);

    for (size_t i = 0; good && i < count; i++) {
        struct json_object *word = json_object_array_get_idx(list, i);
        const char *text = json_object_get_string_len(word) > 0 ? json_object_get_string(word) : "";
        char *end;

        errno = 0;
        event->config[i] = strtoull(text, &end, 0);
        good = text[0] >= '0' && text[0] <= '9' && !*end && errno == 0;
    }
    if (!good)
        return error_input(translation->err,
                           "the config of '%s' must be a list of 1 to 3 numbers in quotes, such as "
                           "[\"0x5300c0\"]",
                           name);
    return 0;
}

static int add_custom(struct translation *translation, struct json_object *object)
{
    enum {
        NAME,
        TYPE,
        CONFIG
    };
    struct json_object *members[3] = {0};
    struct raw_event *event = arena_alloc(&translation->arena, 1, sizeof(*event));
    const char *name = "";
    int result = read_members(translation, object, "a custom event",
                              (const char *const[]){"name", "type", "config", NULL}, members);

    if (!event)
        return error_no_memory(translation->err);
    if (result == 0)
        result = read_name(translation, members[NAME], &name);
    if (result == 0)
        result = read_config(translation, members[CONFIG], name, event);
    if (result < 0)
        return result;

    const int64_t type = json_object_get_int64(members[TYPE]);

    if ((members[TYPE] && !json_object_is_type(members[TYPE], json_type_int)) || type < 0 ||
        type > INT32_MAX)
        return error_input(translation->err, "the type of '%s' must be a PMU's number", name);
    if (hash_map_get_text(&translation->custom, name))
        return error_input(translation->err, "the custom event '%s' is there twice", name);
    event->type = (uint32_t)type;
    event->modifiers = "";
    return hash_map_put_text(&translation->custom, name, event) ? 0
                                                                : error_no_memory(translation->err);
}

/* An event as the file names it: "NAME", or for an uncore event "PMU/NAME". */
struct entry {
    const char *pmu; /* "" for none */
    const char *name;
    const char *label;
};

static const char *spell_raw(struct translation *translation, const struct entry *entry,
                             const struct raw_event *event)
{
    const char *start = *entry->pmu ? arena_printf(&translation->arena, "%s/config=%#" PRIx64 ",",
                                                   entry->pmu, event->config[0])
                                    : arena_printf(&translation->arena, "%" PRIu32 ":%#" PRIx64 "/",
                                                   event->type, event->config[0]);

    return start ? arena_printf(&translation->arena,
                                "%sconfig1=%#" PRIx64 ",config2=%#" PRIx64 ",name='%s'/%s", start,
                                event->config[1], event->config[2], entry->label,
                                translation->uncore ? "" : event->modifiers)
                 : NULL;
}

/* The vendors' tables write EVENT.UMASK for libpfm's EVENT:UMASK, and know newer CPUs. */
static const char *spell_by_name(struct translation *translation, const struct entry *entry)
{
    char *name = arena_strdup(&translation->arena, entry->name);

    if (!name)
        return NULL;
    for (char *at = name; (at = strchr(at, ':'));)
        *at = '.';
    return *entry->pmu ? arena_printf(&translation->arena, "%s/%s,name='%s'/", entry->pmu, name,
                                      entry->label)
                       : arena_printf(&translation->arena, "%s/name='%s'/", name, entry->label);
}

/* Sets `*text` to the event in perf's syntax, or to NULL after a warning. */
static int spell_event(struct translation *translation, const char *whole, const char **text)
{
    const struct raw_event *custom = hash_map_get_text(&translation->custom, whole);
    const char *slash = translation->uncore ? strchr(whole, '/') : NULL;
    struct entry entry = {.pmu = "", .name = slash ? slash + 1 : whole};
    struct error libpfm_says = {0}, we_say;
    struct event_list trial = {0};
    struct raw_event raw;

    entry.label = custom ? whole : entry.name;
    if (slash && !(custom && custom->type != 0))
        entry.pmu = arena_strndup(&translation->arena, whole, (size_t)(slash - whole));
    if (!entry.pmu)
        return error_no_memory(translation->err);
    /* A generic name keeps its spelling, which reaches both kinds of core of a hybrid CPU. */
    if (custom)
        *text = spell_raw(translation, &entry, custom);
    else if (!legacy_event_find(entry.name, &raw.type, &raw.config[0]) &&
             libpfm_encode(&translation->libpfm, entry.name, &raw, &libpfm_says) == 0)
        *text = spell_raw(translation, &entry, &raw);
    else
        *text = spell_by_name(translation, &entry);
    if (!*text)
        return error_no_memory(translation->err);

    const int result = event_list_resolve(&trial, translation->context, *text, &we_say);
    const char *fault = NULL;

    if (result < 0)
        fault = libpfm_says.text[0] ? libpfm_says.text : strtok_r(we_say.text, "\n", &(char *){0});
    else if (translation->uncore && trial.events.items[0].instances[0].traits.scope != SCOPE_HOST)
        fault = "no uncore PMU of this machine has that type";
    event_list_free(&trial);
    if (result == -ENOMEM)
        return error_no_memory(translation->err);
    if (fault) {
        log_printf(translation->log, LOG_LEVEL_WARNING, "the event '%s' is left out: %s", whole,
                   fault);
        *text = NULL;
    }
    return 0;
}

/* A list inside the list is a group. It is weak, since part of a count is better than none. */
static int add_group(struct translation *translation, struct json_object *group)
{
    const bool is_list = json_object_is_type(group, json_type_array);
    struct buffer *out = translation->out;
    size_t added = 0;

    for (size_t i = 0; i < (is_list ? length_of(group) : 1); i++) {
        const char *name, *text = NULL;
        int result =
            read_name(translation, is_list ? json_object_array_get_idx(group, i) : group, &name);

        if (result == 0)
            result = spell_event(translation, name, &text);
        if (result < 0)
            return result;
        if (text)
            buffer_printf(out, "%s%s%s", out->length ? "," : "", is_list && !added++ ? "{" : "",
                          text);
    }
    if (added > 0)
        buffer_add_text(out, "}:W");
    return 0;
}

static int add_section(struct translation *translation, struct json_object *section, bool uncore)
{
    enum {
        EVENTS,
        CUSTOM
    };
    struct json_object *members[2] = {0};
    int result = read_members(translation, section, uncore ? "'uncore'" : "'core'",
                              (const char *const[]){"events", "custom_events", NULL}, members);

    translation->uncore = uncore;
    if (result == 0)
        result = check_list(translation, members[EVENTS], "events");
    if (result == 0)
        result = check_list(translation, members[CUSTOM], "custom_events");
    for (size_t i = 0; result == 0 && i < length_of(members[CUSTOM]); i++)
        result = add_custom(translation, json_object_array_get_idx(members[CUSTOM], i));
    for (size_t i = 0; result == 0 && i < length_of(members[EVENTS]); i++)
        result = add_group(translation, json_object_array_get_idx(members[EVENTS], i));
    hash_map_free(&translation->custom);
    return result;
}

int cadvisor_translate(struct buffer *out, struct json_object *document,
                       const struct event_context *context, const struct log *log,
                       struct error *err)
{
    struct translation translation = {.context = context, .log = log, .err = err, .out = out};
    struct json_object *sections[2] = {0};
    int result = read_members(&translation, document, "the file",
                              (const char *const[]){"core", "uncore", NULL}, sections);

    for (size_t i = 0; result == 0 && i < LENGTH_OF(sections); i++)
        result = add_section(&translation, sections[i], i == 1);
    libpfm_close(&translation.libpfm);
    arena_free(&translation.arena);
    if (result == 0 && out->failed)
        return error_no_memory(err);
    if (result == 0 && out->length == 0)
        return error_input(err, "neither 'core' nor 'uncore' has an event that this machine knows");
    return result;
}

int cadvisor_read_events(struct buffer *out, const char *path, const struct event_context *context,
                         const struct log *log, struct error *err)
{
    struct json_object *document;
    int result = json_file_read_settings(&document, path, FILE_SIZE_LIMIT, err);

    if (result == 0 && (result = cadvisor_translate(out, document, context, log, err)) < 0)
        error_prefix(err, "%s", path);
    json_object_put(document);
    return result;
}
