#include "support/json_rows.h"

#include <string.h>

#include "base/array.h"

static struct json_object *parse_with(int flags, const char *line, size_t length)
{
    struct json_tokener *tokener = json_tokener_new();

    if (!tokener)
        cr_assert_fail("no memory");
    json_tokener_set_flags(tokener, flags);

    struct json_object *row = json_tokener_parse_ex(tokener, line, (int)length);

    json_tokener_free(tokener);
    if (!json_object_is_type(row, json_type_object))
        cr_assert_fail("not a JSON object: %.*s", (int)length, line);
    return row;
}

/* In its strict mode json-c 0.18 refuses every character beyond ASCII, so that gets a copy. */
static struct json_object *parse_line(const char *line, size_t length)
{
    char *ascii = NULL;

    for (size_t i = 0; i < length; i++) {
        if ((uint8_t)line[i] < 0x80)
            continue;
        ascii = ascii ? ascii : keep(strndup(line, length));
        ascii[i] = '?';
    }
    if (ascii)
        json_object_put(parse_with(JSON_TOKENER_STRICT, ascii, length));
    return parse_with(ascii ? JSON_TOKENER_VALIDATE_UTF8 : JSON_TOKENER_STRICT, line, length);
}

struct json_rows json_rows_parse(const char *text)
{
    ARRAY(struct json_object *) rows = {0};

    /* A ledger says it in a line's status. */
    if (strstr(text, ":\"shared\""))
        note_shared_slice();
    for (const char *line = text; *line;) {
        const char *end = strchrnul(line, '\n');

        if (!array_push(&rows, parse_line(line, end - line)))
            abort();
        line = *end ? end + 1 : end;
    }
    return (struct json_rows){rows.items ? keep(rows.items) : NULL, rows.count, text};
}

static bool matches(struct json_object *row, const char *const *pairs)
{
    for (; *pairs; pairs += 2)
        if (!json_has(row, pairs[0]) || strcmp(json_text(row, pairs[0]), pairs[1]) != 0)
            return false;
    return true;
}

struct json_rows json_rows_filter(struct json_rows rows, const char *const *pairs)
{
    ARRAY(struct json_object *) found = {0};

    for (size_t i = 0; i < rows.count; i++)
        if (matches(rows.items[i], pairs) && !array_push(&found, rows.items[i]))
            abort();
    return (struct json_rows){found.items ? keep(found.items) : NULL, found.count, rows.text};
}

struct json_object *json_rows_single(struct json_rows rows, const char *const *pairs)
{
    const struct json_rows found = json_rows_filter(rows, pairs);
    const char *wanted = "";

    if (found.count == 1)
        return found.items[0];
    for (; *pairs; pairs += 2)
        wanted = textf("%s %s=%s", wanted, pairs[0], pairs[1]);
    cr_assert_fail("%zu rows with%s in:\n%.4000s", found.count, wanted, rows.text);
    abort();
}

bool json_has(struct json_object *row, const char *key)
{
    return json_object_object_get(row, key) != NULL;
}

static struct json_object *member(struct json_object *row, const char *key)
{
    if (!json_has(row, key))
        cr_assert_fail("no \"%s\" in %s", key, json_object_to_json_string(row));
    return json_object_object_get(row, key);
}

const char *json_text(struct json_object *row, const char *key)
{
    return json_object_get_string(member(row, key));
}

double json_number(struct json_object *row, const char *key)
{
    if (json_has(row, "shared"))
        note_shared_slice();
    return json_object_get_double(member(row, key));
}

double json_rows_sum(struct json_rows rows, const char *key)
{
    double sum = 0;

    for (size_t i = 0; i < rows.count; i++)
        sum += json_has(rows.items[i], key) ? json_number(rows.items[i], key) : 0;
    return sum;
}

double json_count(struct json_rows rows, const char *event, const char *cgroup)
{
    return json_number(json_row(rows, "event", event, "cgroup", cgroup), "value");
}
