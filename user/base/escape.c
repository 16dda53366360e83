#include "base/escape.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Returns the length of the character at `text`, or 0 if it is not well-formed UTF-8. */
static size_t decode(const uint8_t *text, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;

    *code = text[0];
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] > 0xf4)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3fU);
    }
    if (*code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
        return 0;
    return length;
}

static bool steers_terminal(uint32_t code)
{
    const bool control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
    const bool layout = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

    return control || layout;
}

/* The byte that `text` would read as, if it begins like one of our escapes; otherwise -1. */
static int escaped_byte(const uint8_t *text)
{
    if (text[0] != '\\' || text[1] != 'x' || !isxdigit(text[2]) || !isxdigit(text[3]))
        return -1;

    const char digits[] = {(char)text[2], (char)text[3], '\0'};
    const int byte = (int)strtol(digits, NULL, 16);

    return byte < 0x20 || byte >= 0x7f || byte == '\\' ? byte : -1;
}

size_t escape_into(char *out, size_t size, const char *text, enum escape_mode mode)
{
    static const char hex[] = "0123456789abcdef";
    size_t total = 0;
    size_t written = 0;

    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        uint32_t code;
        const size_t length = decode(at, &code);
        const bool passes = length > 0 && escaped_byte(at) < 0 &&
                            !(mode == ESCAPE_FOR_TERMINAL && steers_terminal(code));
        const char escaped[] = {'\\', 'x', hex[*at >> 4], hex[*at & 15]};
        const size_t piece = passes ? length : sizeof(escaped);

        total += piece;
        if (total < size) {
            memcpy(out + written, passes ? (const char *)at : escaped, piece);
            written = total;
        }
        at += passes ? length : 1;
    }
    if (size > 0)
        out[written] = '\0';
    return total;
}

char *escape_undo(char *text)
{
    char *out = text;

    for (const char *at = text; *at;) {
        const int byte = escaped_byte((const uint8_t *)at);

        *out++ = (char)(byte > 0 ? byte : *at);
        at += byte > 0 ? 4 : 1;
    }
    *out = '\0';
    return text;
}
