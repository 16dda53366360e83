#include "base/buffer.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"

char *buffer_extend(struct buffer *buffer, size_t length)
{
    const size_t wanted = buffer->length + length + 1;

    if (wanted > buffer->capacity && !buffer->failed)
        buffer->bytes = array_grow(buffer->bytes, &buffer->capacity, wanted, 1);
    if (wanted > buffer->capacity || wanted <= length || buffer->failed) {
        buffer->failed = true;
        return NULL;
    }
    buffer->length += length;
    buffer->bytes[buffer->length] = '\0';
    return buffer->bytes + buffer->length - length;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    char *room = buffer_extend(buffer, length);

    if (room && length)
        memcpy(room, bytes, length);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char character)
{
    buffer_add(buffer, &character, 1);
}

void buffer_add_escaped(struct buffer *buffer, const char *text, enum escape_mode mode)
{
    const size_t length = escape_into(NULL, 0, text, mode);
    char *room = buffer_extend(buffer, length);

    if (room)
        escape_into(room, length + 1, text, mode);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
    va_list again;

    va_copy(again, args);

    const int length = vsnprintf(NULL, 0, format, args);
    char *room = length < 0 ? NULL : buffer_extend(buffer, (size_t)length);

    if (room)
        vsnprintf(room, (size_t)length + 1, format, again);
    else
        buffer->failed = true;
    va_end(again);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    buffer_vprintf(buffer, format, args);
    va_end(args);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->bytes ? buffer->bytes : "";
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
    if (length < buffer->length) {
        buffer->length = length;
        buffer->bytes[length] = '\0';
    }
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

void buffer_free_scratch(struct buffer *scratch, struct buffer *out)
{
    out->failed |= scratch->failed;
    buffer_free(scratch);
}
