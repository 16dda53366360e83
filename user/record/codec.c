#include "record/frame.h"

#include <string.h>

enum {
    NUMBER_SIZE_LIMIT = 10,
    READ_CHUNK = 1 << 16,
};

void put_number(struct buffer *out, uint64_t number)
{
    uint8_t bytes[NUMBER_SIZE_LIMIT];
    size_t length = 0;

    for (; number >= 0x80; number >>= 7)
        bytes[length++] = (uint8_t)(number | 0x80);
    bytes[length++] = (uint8_t)number;
    buffer_add(out, bytes, length);
}

void put_text(struct buffer *out, const char *text)
{
    text = text ? text : "";
    buffer_add(out, text, strlen(text) + 1);
}

bool cursor_require(struct cursor *in, bool condition)
{
    if (!condition) {
        in->failed = true;
        in->left = 0;
    }
    return !in->failed;
}

struct cursor take_part(struct cursor *in, uint64_t length)
{
    const char *start = in->at;

    if (!cursor_require(in, length <= in->left))
        return *in;
    in->at += length;
    in->left -= length;
    return (struct cursor){.at = start, .left = length};
}

uint64_t take_number(struct cursor *in)
{
    uint64_t number = 0;

    for (uint32_t shift = 0; in->left > 0; shift += 7) {
        const uint8_t byte = (uint8_t)*in->at++;

        in->left--;
        if (shift == 63 && byte > 1)
            break;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    cursor_require(in, false);
    return 0;
}

uint32_t take_at_most(struct cursor *in, uint32_t limit)
{
    const uint64_t number = take_number(in);

    return cursor_require(in, number <= limit) ? (uint32_t)number : 0;
}

const char *take_text(struct cursor *in)
{
    const struct cursor text = take_part(in, strnlen(in->at, in->left) + 1);

    return text.failed ? "" : text.at;
}

void take_bytes(struct cursor *in, void *out, size_t length)
{
    const struct cursor part = take_part(in, length);

    if (part.failed)
        memset(out, 0, length);
    else
        memcpy(out, part.at, length);
}

uint16_t take_u16(struct cursor *in)
{
    uint16_t number;

    take_bytes(in, &number, sizeof(number));
    return number;
}

uint32_t take_u32(struct cursor *in)
{
    uint32_t number;

    take_bytes(in, &number, sizeof(number));
    return number;
}

uint64_t take_u64(struct cursor *in)
{
    uint64_t number;

    take_bytes(in, &number, sizeof(number));
    return number;
}

int read_more(struct buffer *out, FILE *file, uint64_t length, struct error *err)
{
    for (uint64_t left = length; left > 0;) {
        const size_t before = out->length, wanted = left < READ_CHUNK ? left : READ_CHUNK;
        char *room = buffer_extend(out, wanted);

        if (!room)
            return error_no_memory(err);

        const size_t got = fread(room, 1, wanted, file);

        if (got < wanted) {
            buffer_truncate(out, before + got);
            return ferror(file) ? error_system(err, errno, "cannot read it") : 0;
        }
        left -= got;
    }
    return 0;
}

int read_up_to(struct buffer *out, FILE *file, uint64_t length, struct error *err)
{
    buffer_truncate(out, 0);
    return read_more(out, file, length, err);
}
