#include "base/json_file.h"

#include <ctype.h>
#include <json.h>
#include <string.h>

#include "base/file.h"
#include "base/hash_map.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int syntax_error(const char *path, const char *text, size_t offset, const char *cause,
                        struct error *err)
{
    const char *line = text;
    size_t number = 1;

    for (const char *at = text; at < text + offset; at++) {
        if (*at == '\n') {
            line = at + 1;
            number++;
        }
    }

    char *shown = strndup(line, strcspn(line, "\r\n"));
    const int result = error_input(err, "%s:%zu: this is not JSON: %s", path, number, cause);

    if (shown && *shown)
        error_mark(err, shown, (size_t)(text + offset - line));
    if (offset > 0 && text[offset - 1] == '\\')
        error_hint(err, "JSON needs each backslash doubled, as in page\\\\-faults");
    free(shown);
    return result;
}

static int parse(struct json_object **out, const char *path, const char *text, size_t length,
                 struct error *err)
{
    struct json_tokener *tokener = json_tokener_new();

    if (!tokener)
        return error_no_memory(err);
    errno = 0;
    *out = json_tokener_parse_ex(tokener, text, (int)length + 1);

    /* json-c has no status for this: it reports bad syntax, or drops a key. */
    const bool starved = errno == ENOMEM;
    const enum json_tokener_error status = json_tokener_get_error(tokener);
    const size_t parsed = json_tokener_get_parse_end(tokener);
    const size_t end = parsed < length ? parsed : length;

    json_tokener_free(tokener);
    if (starved)
        return error_no_memory(err);
    if (status != json_tokener_success)
        return syntax_error(path, text, end, json_tokener_error_desc(status), err);
    return end < length ? syntax_error(path, text, end, "more follows the first value", err) : 0;
}

int json_file_parse(struct json_object **out, const char *path, const char *text, size_t length,
                    struct error *err)
{
    const size_t skipped = strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;

    *out = NULL;
    if (strlen(text) < length)
        return error_input(err, "%s holds NUL bytes: save it as UTF-8, not UTF-16", path);
    if (!text[skipped + strspn(text + skipped, " \t\r\n")])
        return error_input(err, "%s is empty: expected JSON", path);
    return parse(out, path, text + skipped, length - skipped, err);
}

/*
 * json-c keeps only the last value of a repeated key. So parse a copy in which every string that
 * starts a word has a serial number in front, which keeps all keys apart.
 */
static int refuse_repeats(const char *path, const char *text, struct error *err)
{
    struct buffer copy = {0};
    struct hash_map seen = {0};
    struct json_object *object = NULL;

    for (const char *at = text; *at; at++) {
        buffer_add_char(&copy, *at);
        if (strchr("\"'", *at) && (isalpha((uint8_t)at[1]) || at[1] == '\\'))
            buffer_printf(&copy, "%td", at - text);
    }

    int result = copy.failed ? error_no_memory(err)
                             : json_file_parse(&object, path, buffer_text(&copy), copy.length, err);

    if (result == 0) {
        json_object_object_foreach(object, key, value) {
            const char *name = key + strspn(key, "0123456789");

            (void)value;
            if (result == 0 && hash_map_get_text(&seen, name)) {
                result = error_input(err, "%s: '%s' is given twice", path, name);
                error_hint(err, "keep one; several values go in a list");
            } else if (!hash_map_put_text(&seen, name, key)) {
                result = error_no_memory(err);
            }
        }
    }
    hash_map_free(&seen);
    json_object_put(object);
    buffer_free(&copy);
    return result;
}

static int read_into(struct json_object **out, struct buffer *text, const char *path, size_t limit,
                     struct error *err)
{
    int result = file_read(text, limit, "%s", path);

    *out = NULL;
    if (result == 0) {
        result = json_file_parse(out, path, buffer_text(text), text->length, err);
    } else if (result == -EFBIG) {
        result = error_input(err, "%s is larger than %zu MB", path, limit >> 20);
    } else {
        result = error_system(err, -result, "cannot read %s", path);
        err->kind = result == -ENOENT || result == -EISDIR ? ERROR_INPUT : ERROR_SYSTEM;
    }
    return result;
}

int json_file_read(struct json_object **out, const char *path, size_t limit, struct error *err)
{
    struct buffer text = {0};
    const int result = read_into(out, &text, path, limit, err);

    buffer_free(&text);
    return result;
}

int json_file_read_settings(struct json_object **out, const char *path, size_t limit,
                            struct error *err)
{
    struct buffer text = {0};
    int result = read_into(out, &text, path, limit, err);

    if (result == 0 && json_object_is_type(*out, json_type_object))
        result = refuse_repeats(path, text.bytes, err);
    buffer_free(&text);
    return result;
}
