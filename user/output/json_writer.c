#include "output/json_writer.h"

#include <stdarg.h>

#include "output/number.h"

/* The code of a character that would steer a terminal or end a line, or 0. Sets its length. */
static uint32_t control_at(const uint8_t *text, size_t *length)
{
    *length = 1;
    if (text[0] < 0x20 || text[0] == 0x7f)
        return text[0];
    if (text[0] == 0xc2 && text[1] < 0xa0) {
        *length = 2;
        return text[1];
    }
    if (text[0] != 0xe2)
        return 0;
    *length = 3;

    const uint32_t code = 0x2000U | (text[1] & 0x3fU) << 6 | (text[2] & 0x3fU);

    return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ? code : 0;
}

static void add_escaped(struct buffer *out, const char *raw)
{
    struct buffer valid = {0};
    size_t length;

    buffer_add_escaped(&valid, raw, ESCAPE_INVALID_UTF8);
    for (const char *text = buffer_text(&valid); *text; text += length) {
        const uint32_t control = control_at((const uint8_t *)text, &length);

        if (*text == '"' || *text == '\\')
            buffer_add_char(out, '\\');
        if (control)
            buffer_printf(out, "\\u%04x", control);
        else
            buffer_add(out, text, length);
    }
    buffer_free_scratch(&valid, out);
}

static void add_string(struct buffer *out, const char *raw)
{
    size_t plain = 0;

    while (raw[plain] >= ' ' && raw[plain] < 0x7f && raw[plain] != '"' && raw[plain] != '\\')
        plain++;
    buffer_add_char(out, '"');
    buffer_add(out, raw, plain);
    if (raw[plain])
        add_escaped(out, raw + plain);
    buffer_add_char(out, '"');
}

/* Writes what goes before a value: the comma and the key. */
static void begin_value(struct json_writer *json, const char *key)
{
    if (json->needs_comma)
        buffer_add_text(json->out, json->spaced ? ", " : ",");
    json->needs_comma = true;
    if (key) {
        add_string(json->out, key);
        buffer_add_text(json->out, json->spaced ? " : " : ":");
    }
}

static void open_level(struct json_writer *json, const char *key, bool array)
{
    begin_value(json, key);
    buffer_add_char(json->out, array ? '[' : '{');
    json->arrays = json->arrays << 1 | array;
    json->depth++;
    json->needs_comma = false;
}

void json_open_object(struct json_writer *json, const char *key)
{
    open_level(json, key, false);
}

void json_open_array(struct json_writer *json, const char *key)
{
    open_level(json, key, true);
}

void json_close(struct json_writer *json)
{
    buffer_add_char(json->out, json->arrays & 1 ? ']' : '}');
    json->arrays >>= 1;
    json->needs_comma = --json->depth > 0;
    if (json->depth == 0)
        buffer_add_char(json->out, '\n');
}

void json_put_raw(struct json_writer *json, const char *key, const char *text, size_t length)
{
    if (length == 0)
        return;
    begin_value(json, key);
    buffer_add(json->out, text, length);
}

void json_put_null(struct json_writer *json, const char *key)
{
    json_put_raw(json, key, "null", 4);
}

void json_put_bool(struct json_writer *json, const char *key, bool value)
{
    json_put_raw(json, key, value ? "true" : "false", value ? 4 : 5);
}

void json_put_string(struct json_writer *json, const char *key, const char *text)
{
    if (!text) {
        json_put_null(json, key);
        return;
    }
    begin_value(json, key);
    add_string(json->out, text);
}

void json_put_unsigned(struct json_writer *json, const char *key, uint64_t number)
{
    char text[NUMBER_TEXT_LIMIT];

    json_put_raw(json, key, text, (size_t)(number_put_unsigned(text, number) - text));
}

void json_put_numberf(struct json_writer *json, const char *key, const char *format, ...)
{
    va_list args;

    begin_value(json, key);
    va_start(args, format);
    buffer_vprintf(json->out, format, args);
    va_end(args);
}

void json_put_stringf(struct json_writer *json, const char *key, const char *format, ...)
{
    struct buffer text = {0};
    va_list args;

    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    json_put_string(json, key, buffer_text(&text));
    buffer_free_scratch(&text, json->out);
}
