/* Checks one line of a ledger, and takes from it what sums need. */
#include <json.h>
#include <string.h>

#include "base/date.h"
#include "usage/internal.h"

enum {
    LEDGER_VERSION = 1,
    NESTING_LIMIT = 8,
    PATH_LIMIT = 1 << 16,
};

static struct json_object *member(struct json_object *object, const char *key, enum json_type type)
{
    struct json_object *value = NULL;

    json_object_object_get_ex(object, key, &value);
    return value && json_object_is_type(value, type) ? value : NULL;
}

/* Names were escaped on their way into the ledger, and are again on their way out. */
static const char *raw_text(struct line_parser *parser, const char *text)
{
    char *copy = text && strchr(text, '\\') ? arena_strdup(&parser->arena, text) : NULL;

    return copy ? escape_undo(copy) : text;
}

static const char *text_of(struct line_parser *parser, const char *key)
{
    const char *text = json_object_get_string(member(parser->object, key, json_type_string));

    return text && *text ? raw_text(parser, text) : NULL;
}

static bool read_count(struct json_object *value, uint64_t *out)
{
    *out = json_object_get_uint64(value);
    return json_object_is_type(value, json_type_int) && json_object_get_int64(value) >= 0;
}

static bool number_of(const struct line_parser *parser, const char *key, uint64_t *out)
{
    return read_count(member(parser->object, key, json_type_int), out);
}

static void read_identity(struct line_parser *parser)
{
    struct cgroup_identity *identity = &parser->line.identity;
    struct json_object *labels = member(parser->object, "labels", json_type_object);
    const char *kind = text_of(parser, "kind");

    for (enum identity_kind known = IDENTITY_CONTAINER; kind && known <= IDENTITY_LAST; known++) {
        if (strcmp(kind, identity_kind_name(known)) == 0)
            identity->kind = known;
    }
    for (enum identity_field field = 0; identity->kind && field < FIELD_COUNT; field++)
        identity->fields[field] = text_of(parser, identity_field_name(field));
    buffer_truncate(&parser->labels, 0);
    if (labels) {
        json_object_object_foreach(labels, key, value) {
            if (json_object_is_type(value, json_type_string))
                identity_add_label(&parser->labels, raw_text(parser, key),
                                   raw_text(parser, json_object_get_string(value)));
        }
    }
    identity->fields[FIELD_LABELS] = parser->labels.length ? parser->labels.bytes : NULL;
}

static uint32_t marks_of(struct json_object *statuses, const char *event)
{
    const char *status = json_object_get_string(member(statuses, event, json_type_string));

    if (!status || strcmp(status, "not-counted") == 0)
        return 0;
    if (strcmp(status, "scaled") == 0)
        return MARK_SCALED;
    if (strcmp(status, "shared") == 0)
        return MARK_SHARED;
    /* A status of a later release also says that the count is not exact. */
    return strcmp(status, "not-supported") == 0 ? MARK_UNSUPPORTED : MARK_INCOMPLETE;
}

static int read_counts(struct line_parser *parser, const char *key, struct error *err)
{
    struct json_object *counts = member(parser->object, key, json_type_object);
    struct json_object *statuses = member(parser->object, "status", json_type_object);
    const bool overflow =
        json_object_get_boolean(member(parser->object, "overflow", json_type_boolean));

    if (!counts)
        return error_input(err, "it has no '%s'", key);
    json_object_object_foreach(counts, event, value) {
        struct line_count count = {raw_text(parser, event), .has_count = value != NULL,
                                   .marks = marks_of(statuses, event) |
                                            (overflow ? MARK_INCOMPLETE : 0)};

        if (value && !read_count(value, &count.count))
            return error_input(err, "the count of '%s' is no whole number", event);
        if (!array_push(&parser->line.counts, count))
            return error_no_memory(err);
    }
    return 0;
}

static int read_cgroup(struct line_parser *parser, struct error *err)
{
    struct line *line = &parser->line;
    struct line_count gap = {USAGE_GAP_EVENT, .has_count = true};

    line->path = text_of(parser, "cgroup");
    line->within = text_of(parser, "within");
    if (!line->path || line->path[0] != '/' || strlen(line->path) > PATH_LIMIT)
        return error_input(err, "its 'cgroup' is no path");
    /* Being shorter is all that keeps a chain of holders from being a ring. */
    if (line->within && strlen(line->within) >= strlen(line->path))
        return error_input(err, "its 'within' is not above its 'cgroup'");
    read_identity(parser);
    if (parser->labels.failed)
        return error_no_memory(err);
    if (line->type == LINE_GAP_CGROUP) {
        if (!number_of(parser, "cpu_ns", &gap.count))
            return error_input(err, "it has no 'cpu_ns'");
        return array_push(&line->counts, gap) ? 0 : error_no_memory(err);
    }
    if (!number_of(parser, "cgroup_id", &line->cgroup_id))
        return error_input(err, "it has no 'cgroup_id'");
    line->holds_idle = !line->path[1] && !member(parser->object, "idle", json_type_object);
    return read_counts(parser, line->type == LINE_CHECKPOINT ? "so_far" : "totals", err);
}

static enum line_type type_of(struct line_parser *parser, const char *name)
{
    static const char *const names[] = {
        [LINE_START] = "start", [LINE_STOP] = "stop",         [LINE_CHECKPOINT] = "checkpoint",
        [LINE_END] = "end",     [LINE_SHUTDOWN] = "shutdown", [LINE_GAP] = "gap",
    };

    for (enum line_type type = LINE_START; type <= LINE_GAP; type++) {
        if (strcmp(name, names[type]) == 0)
            return type == LINE_GAP && text_of(parser, "cgroup") ? LINE_GAP_CGROUP : type;
    }
    return LINE_OTHER;
}

static int read_line(struct line_parser *parser, struct error *err)
{
    struct line *line = &parser->line;
    const char *type = text_of(parser, "type");
    uint64_t version;

    line->host = text_of(parser, "host");
    line->run = text_of(parser, "run");
    if (!number_of(parser, "version", &version) || !type || !line->run)
        return error_input(err, "it lacks a ledger's 'version', 'type' or 'run'");
    if (version != LEDGER_VERSION)
        return error_input(err, "it is of version %ju, and this release reads version %d",
                           (uintmax_t)version, LEDGER_VERSION);
    line->host = line->host ? line->host : "";
    line->type = type_of(parser, type);
    if (!number_of(parser, "seq", &line->seq) || line->seq == UINT64_MAX)
        line->seq = 0;
    if (line->type < LINE_CHECKPOINT) {
        const bool has_time = date_parse(text_of(parser, "time"), &line->end_ns);
        struct json_object *sees_brief =
            member(parser->object, "sees_brief_cgroups", json_type_boolean);

        line->start_ns = line->end_ns = has_time ? line->end_ns : 0;
        line->self = json_object_get_boolean(member(parser->object, "self", json_type_boolean));
        line->misses_brief_cgroups = sees_brief && !json_object_get_boolean(sees_brief);
        return has_time || line->type == LINE_OTHER ? 0 : error_input(err, "its 'time' is no date");
    }
    if (!date_parse(text_of(parser, "start"), &line->start_ns) ||
        !date_parse(text_of(parser, "end"), &line->end_ns))
        return error_input(err, "its 'start' or 'end' is no date");
    if (line->start_ns > line->end_ns) /* the clock was set back */
        line->start_ns = line->end_ns;
    if (line->type != LINE_GAP)
        return read_cgroup(parser, err);
    line->reason = text_of(parser, "reason");
    line->follows_run = text_of(parser, "previous_run") != NULL;
    number_of(parser, "count", &line->lost);
    return line->reason ? 0 : error_input(err, "it has no 'reason'");
}

int line_parse(struct line_parser *parser, const char *text, size_t length, struct error *err)
{
    parser->line = (struct line){.counts = parser->line.counts};
    parser->line.counts.count = 0;
    arena_free(&parser->arena);
    json_object_put(parser->object);
    parser->object = NULL;
    if (!parser->tokener && !(parser->tokener = json_tokener_new_ex(NESTING_LIMIT)))
        return error_no_memory(err);
    if (length > USAGE_LINE_LIMIT)
        return error_input(err, "it is longer than 1 MB");
    json_tokener_reset(parser->tokener);
    /* Not in its strict mode, in which json-c 0.18 refuses every character beyond ASCII. */
    parser->object = json_tokener_parse_ex(parser->tokener, text, (int)length);

    const enum json_tokener_error status = json_tokener_get_error(parser->tokener);

    if (status == json_tokener_continue)
        return error_input(err, "it is cut short");
    if (status != json_tokener_success)
        return error_input(err, "it is not JSON: %s", json_tokener_error_desc(status));
    if (!json_object_is_type(parser->object, json_type_object) ||
        json_tokener_get_parse_end(parser->tokener) < length)
        return error_input(err, "it is not one JSON object");
    return read_line(parser, err);
}

void line_parser_free(struct line_parser *parser)
{
    if (parser->tokener)
        json_tokener_free(parser->tokener);
    json_object_put(parser->object);
    array_free(&parser->line.counts);
    buffer_free(&parser->labels);
    arena_free(&parser->arena);
}
