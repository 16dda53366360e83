#include "output/text.h"

#include <string.h>
#include <sys/param.h>

enum {
    GAP = 2,
    WIDEST_ALIGNED = 48, /* a longer cell pushes the rest of its own line aside, and no other */
};

void columns_add(struct columns *columns, const char *format, ...)
{
    struct buffer raw = {0};
    va_list args;

    va_start(args, format);
    buffer_vprintf(&raw, format, args);
    va_end(args);
    buffer_add_escaped(&columns->cells, buffer_text(&raw), ESCAPE_FOR_TERMINAL);
    buffer_add_char(&columns->cells, '\0');
    buffer_free_scratch(&raw, &columns->cells);
}

void columns_add_line(struct columns *columns, const char *const *texts)
{
    for (size_t i = 0; i < columns->count; i++)
        columns_add(columns, "%s", texts[i]);
}

void columns_end(struct columns *columns, const char *indent, struct buffer *out)
{
    const char *const first = buffer_text(&columns->cells);
    const char *const end = first + (columns->cells.failed ? 0 : columns->cells.length);
    size_t widths[COLUMNS_LIMIT] = {0};
    size_t i = 0;

    for (const char *cell = first; cell < end; cell += strlen(cell) + 1) {
        if (text_width(cell) <= WIDEST_ALIGNED)
            widths[i] = MAX(widths[i], text_width(cell));
        i = (i + 1) % columns->count;
    }
    for (const char *cell = first; cell < end; cell += strlen(cell) + 1) {
        buffer_printf(out, "%s%s", i == 0 ? indent : "", cell);
        text_add_spaces(out, GAP + widths[i] - MIN(widths[i], text_width(cell)));
        i = (i + 1) % columns->count;
        if (i == 0)
            text_end_line(out);
    }
    buffer_free_scratch(&columns->cells, out);
}
