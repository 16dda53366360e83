#include <inttypes.h>
#include <json.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/date.h"
#include "serve/ledger.h"

enum {
    LINE_SIZE_LIMIT = 1 << 20,
    NESTING_LIMIT = 8,
};

/* Moves `*end` back to the start of the line that ends there, and returns the line's length. */
static size_t step_back(const char *text, size_t *end)
{
    const char *feed = memrchr(text, '\n', *end - 1);
    const size_t after = *end;

    *end = feed ? (size_t)(feed + 1 - text) : 0;
    return after - *end;
}

/* NULL unless it is a line of ours. */
static struct json_object *parse_line(const char *line, size_t length)
{
    const size_t start_length = strlen(LEDGER_LINE_START);

    if (length < start_length || length > LINE_SIZE_LIMIT ||
        memcmp(line, LEDGER_LINE_START, start_length) != 0)
        return NULL;

    struct json_tokener *tokener = json_tokener_new_ex(NESTING_LIMIT);
    struct json_object *object = tokener ? json_tokener_parse_ex(tokener, line, (int)length) : NULL;

    if (tokener)
        json_tokener_free(tokener);
    return object;
}

static const char *text_of(const struct json_object *object, const char *key)
{
    const char *text = json_object_get_string(json_object_object_get(object, key));

    return text ? text : "";
}

static uint64_t number_of(const struct json_object *object, const char *key)
{
    return json_object_get_uint64(json_object_object_get(object, key));
}

/* 0 if it is none. */
static uint64_t date_of(const struct json_object *object, const char *key)
{
    uint64_t wall_ns;

    return date_parse(text_of(object, key), &wall_ns) ? wall_ns : 0;
}

static void read_last_line(struct past_run *past, const struct json_object *line)
{
    const char *type = text_of(line, "type");

    past->id = strtoull(text_of(line, "run"), NULL, 16);
    past->seq = number_of(line, "seq");
    past->last_wall_ns = date_of(line, json_object_object_get(line, "time") ? "time" : "end");
    /* The first release had no stop line, and no numbers. */
    past->stopped = strcmp(type, "stop") == 0 || (past->seq == 0 && strcmp(type, "shutdown") == 0);
}

static void read_cpu_stat(struct past_run *past, const struct json_object *line)
{
    const struct json_object *reading = json_object_object_get(line, "cpu_stat");

    if (strtoull(text_of(line, "run"), NULL, 16) != past->id)
        return;
    past->cpu_stat_wall_ns = date_of(reading, "time");
    past->newest_id = number_of(reading, "newest_id");
    past->usage_ns = json_object_get(json_object_object_get(reading, "usage_ns"));
}

static uint64_t cpu_time_of(const struct json_object *line, const char *key)
{
    const struct json_object *counts = json_object_object_get(line, key);

    return number_of(counts, "cpu-clock") ?: number_of(counts, "task-clock");
}

/* A cgroup that ended after the last reading of cpu.stat. It has a line, so it is in no gap. */
struct ended {
    char *path;
    uint64_t within_id, ns;
};

static void note_ended(struct past_run *past, struct hash_map *by_id,
                       const struct json_object *line)
{
    struct ended *ended = arena_alloc(&past->arena, 1, sizeof(*ended));
    char *path = arena_strdup(&past->arena, text_of(line, "cgroup"));

    if (!ended || !path || !hash_map_put(by_id, number_of(line, "cgroup_id"), ended))
        return;
    *ended = (struct ended){path, number_of(line, "within_id"), cpu_time_of(line, "totals")};
}

/* `text` ends with the round of checkpoints before the reading, whose time cpu.stat had already. */
static void take_off_checkpoints(const struct past_run *past, const struct hash_map *by_id,
                                 const char *text, size_t length)
{
    for (bool in_round = by_id->count > 0; in_round && length > 0;) {
        const size_t line_length = step_back(text, &length);
        struct json_object *line = parse_line(text + length, line_length);
        struct ended *ended = hash_map_get(by_id, number_of(line, "cgroup_id"));

        in_round = strcmp(text_of(line, "type"), "checkpoint") == 0 &&
                   strtoull(text_of(line, "run"), NULL, 16) == past->id;
        if (in_round && ended)
            ended->ns -= MIN(cpu_time_of(line, "so_far"), ended->ns);
        json_object_put(line);
    }
}

static void add_to_ancestors(struct past_run *past, const struct ended *ended)
{
    for (char *slash;
         ended->path[0] == '/' && ended->path[1] && (slash = strrchr(ended->path, '/'));) {
        slash[slash == ended->path] = '\0';

        uint64_t *ns = hash_map_get_text(&past->written_ns, ended->path);
        const char *key = ns ? NULL : arena_strdup(&past->arena, ended->path);

        if (key && (ns = arena_alloc(&past->arena, 1, sizeof(*ns))))
            hash_map_put_text(&past->written_ns, key, ns);
        if (ns)
            *ns += ended->ns;
    }
}

void past_run_read(struct past_run *past, const char *text, size_t length)
{
    static const char key[] = ",\"cpu_stat\":{";
    const bool has_reading = memmem(text, length, key, strlen(key)) != NULL;
    struct hash_map ended_by_id = {0};

    *past = (struct past_run){0};
    for (bool done = false; length > 0 && !done;) {
        const size_t line_length = step_back(text, &length);
        struct json_object *line = parse_line(text + length, line_length);

        if (line && !past->id)
            read_last_line(past, line);
        done = has_reading ? json_object_object_get(line, "cpu_stat") != NULL : past->id != 0;
        if (done)
            read_cpu_stat(past, line);
        else if (strcmp(text_of(line, "type"), "end") == 0)
            note_ended(past, &ended_by_id, line);
        json_object_put(line);
    }
    take_off_checkpoints(past, &ended_by_id, text, length);
    HASH_MAP_FOR_EACH(entry, &ended_by_id) {
        const struct ended *ended = entry->value;

        if (!hash_map_get(&ended_by_id, ended->within_id))
            add_to_ancestors(past, ended);
    }
    hash_map_free(&ended_by_id);
}

bool past_run_cpu_time(const struct past_run *past, uint64_t cgroup_id, const char *path,
                       uint64_t *ns)
{
    char key[24];

    snprintf(key, sizeof(key), "%" PRIu64, cgroup_id);

    const struct json_object *usage = json_object_object_get(past->usage_ns, key);
    const uint64_t *written_ns = hash_map_get_text(&past->written_ns, path);

    *ns = json_object_get_uint64(usage) + (written_ns ? *written_ns : 0);
    /* The kernel hands out the ids in rising order. */
    return past->cpu_stat_wall_ns && (usage || cgroup_id > past->newest_id);
}

void past_run_free(struct past_run *past)
{
    json_object_put(past->usage_ns);
    hash_map_free(&past->written_ns);
    arena_free(&past->arena);
    *past = (struct past_run){0};
}
