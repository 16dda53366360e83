#include <inttypes.h>
#include <json.h>
#include <stdio.h>
#include <string.h>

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
    past->seq = json_object_get_uint64(json_object_object_get(line, "seq"));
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
    past->newest_id = json_object_get_uint64(json_object_object_get(reading, "newest_id"));
    past->usage_ns = json_object_get(json_object_object_get(reading, "usage_ns"));
}

void past_run_read(struct past_run *past, const char *text, size_t length)
{
    static const char key[] = ",\"cpu_stat\":{";
    bool done = false;

    *past = (struct past_run){0};
    for (size_t at = length; at > 0 && !done;) {
        const size_t line_length = step_back(text, &at);
        const bool has_cpu_stat = memmem(text + at, line_length, key, strlen(key)) != NULL;
        struct json_object *line =
            !past->id || has_cpu_stat ? parse_line(text + at, line_length) : NULL;

        if (line && !past->id)
            read_last_line(past, line);
        done = line && has_cpu_stat;
        if (done)
            read_cpu_stat(past, line);
        json_object_put(line);
    }
}

bool past_run_cpu_time(const struct past_run *past, uint64_t cgroup_id, uint64_t *ns)
{
    char key[24];

    snprintf(key, sizeof(key), "%" PRIu64, cgroup_id);

    const struct json_object *usage = json_object_object_get(past->usage_ns, key);

    *ns = json_object_get_uint64(usage);
    /* The kernel hands out the ids in rising order. */
    return past->cpu_stat_wall_ns && (usage || cgroup_id > past->newest_id);
}

void past_run_free(struct past_run *past)
{
    json_object_put(past->usage_ns);
    *past = (struct past_run){0};
}
