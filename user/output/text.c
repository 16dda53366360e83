#include "output/text.h"

#include <string.h>
#include <wchar.h>

int text_locale_enter(locale_t *previous, struct error *err)
{
    const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);

    *previous = utf8 ? uselocale(utf8) : (locale_t)0;
    if (!utf8 && errno == ENOMEM)
        return error_no_memory(err);
    return 0;
}

void text_locale_leave(locale_t previous)
{
    if (previous)
        freelocale(uselocale(previous));
}

/* The width of the character at `text`. Sets its length. */
static size_t character_width(const char *text, size_t *length)
{
    mbstate_t state = {0};
    wchar_t character;

    *length = 1;
    if ((uint8_t)*text < 0x80)
        return 1;

    while (((uint8_t)text[*length] & 0xc0) == 0x80)
        ++*length;
    if (mbrtowc(&character, text, *length, &state) != *length)
        return 1;

    const int width = wcwidth(character);

    return width < 0 ? 1 : (size_t)width;
}

size_t text_width(const char *text)
{
    size_t width = 0;

    for (size_t length; *text; text += length)
        width += character_width(text, &length);
    return width;
}

size_t text_fitting(const char *text, size_t width)
{
    const char *end = text;

    for (size_t length, taken = 0; *end; end += length) {
        taken += character_width(end, &length);
        if (taken > width)
            break;
    }
    return (size_t)(end - text);
}

size_t text_add_shortened(struct buffer *out, const char *text, size_t width)
{
    size_t left = text_width(text);
    size_t taken = 0;
    size_t length;

    if (left <= width) {
        buffer_add_text(out, text);
        return left;
    }
    if (width == 0)
        return 0;
    for (const char *end = text + text_fitting(text, (width - 1) / 2); text < end; text += length) {
        taken += character_width(text, &length);
        buffer_add(out, text, length);
    }
    buffer_add_text(out, "…");
    for (left -= taken++; taken + left > width; text += length)
        left -= character_width(text, &length);
    buffer_add_text(out, text);
    return taken + left;
}

void text_add_wrapped(struct buffer *out, const char *text, size_t width, size_t column,
                      size_t indent)
{
    for (size_t room = width - column; width > indent + 2 && text[text_fitting(text, room)];
         room = width - indent) {
        const size_t fitting = text_fitting(text, room);
        const char *space = memrchr(text, ' ', fitting + 1);
        const size_t length = space && space > text ? (size_t)(space - text) : fitting;

        buffer_add(out, text, length);
        buffer_add_char(out, '\n');
        text_add_spaces(out, indent);
        text += length + strspn(text + length, " ");
    }
    buffer_add_text(out, text);
    buffer_add_char(out, '\n');
}

void text_add_hanging(struct buffer *out, const char *text, size_t width, size_t indent)
{
    const char *newline = memrchr(buffer_text(out), '\n', out->length);
    size_t taken = text_width(newline ? newline + 1 : buffer_text(out));

    if (taken > 0 && taken + 2 > indent) {
        buffer_add_char(out, '\n');
        taken = 0;
    }
    text_add_spaces(out, indent - taken);
    text_add_wrapped(out, text, width, indent, indent);
}

void text_add_spaces(struct buffer *out, size_t count)
{
    char *room = buffer_extend(out, count);

    if (room)
        memset(room, ' ', count);
}

void text_end_line(struct buffer *out)
{
    size_t length = out->length;

    while (length > 0 && out->bytes[length - 1] == ' ')
        length--;
    buffer_truncate(out, length);
    buffer_add_char(out, '\n');
}
