#include "output/display.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "output/number.h"
#include "output/text.h"

enum {
    HEADING_WIDTH_NARROW = 7, /* a longer name is broken */
    HEADING_WIDTH_WIDE = 20,
    HEADING_WIDTH_LIMIT = 28, /* and a line that cannot be broken is shortened */
};

static bool is_percentage(const struct view_column *column)
{
    return strcmp(column->unit, "%") == 0;
}

static bool is_count(const struct view_column *column)
{
    return !column->metric && floor(column->scale) == column->scale;
}

static char *put_three_digits(char *at, double number)
{
    const double size = fabs(number);

    return number_put_fixed(at, number, size < 9.995 ? 2 : size < 99.95 ? 1 : 0);
}

static char *put_brief(char *at, double number, bool whole)
{
    static const char suffixes[] = "kMGTPE";
    const double size = fabs(number);

    if (size == 0 || (whole && size < 9999.5))
        return number_put_fixed(at, number, 0);
    if (size < 0.0005 || size >= 999.5e18)
        return at + snprintf(at, NUMBER_TEXT_LIMIT, "%.0e", number);
    if (size < 0.0995)
        return number_put_fixed(at, number, 3);
    if (size < 9999.5)
        return put_three_digits(at, number);

    const char *suffix = suffixes;

    for (number /= 1000; fabs(number) >= 999.5 && suffix[1]; number /= 1000)
        suffix++;
    at = put_three_digits(at, number);
    *at++ = *suffix;
    return at;
}

static struct cell_text finish(struct cell_text *cell, char *end, const struct view_value *value)
{
    *end = '\0';
    cell->length = (uint32_t)(end - cell->text);
    if (value->verdict == VERDICT_BAD)
        cell->tone = TONE_BAD;
    else if (!value_has_number(value) || value->number == 0)
        cell->tone = TONE_FAINT;
    else
        cell->tone = value->verdict == VERDICT_GOOD ? TONE_GOOD : TONE_PLAIN;
    return *cell;
}

struct cell_text cell_brief(const struct view_column *column, const struct view_value *value)
{
    static const char *const lacks[] = {
        [VALUE_OK] = "-",
        [VALUE_SCALED] = "-",
        [VALUE_NOT_COUNTED] = "n/c",
        [VALUE_NOT_SUPPORTED] = "n/s",
        [VALUE_ABSENT] = "",
    };
    struct cell_text cell;
    char *at = cell.text;

    if (!value_has_number(value))
        return finish(&cell, stpcpy(at, lacks[value->status]), value);
    if (value->verdict == VERDICT_BAD)
        *at++ = '*';
    if (value->out_of_range)
        *at++ = '^';
    if (value->incomplete)
        *at++ = '!';
    if (value->shared)
        *at++ = '?';
    if (value->status == VALUE_SCALED)
        at = stpcpy(at, value_is_rough(value) ? "~~" : "~");
    if (is_percentage(column) && fabs(value->number) < 999.95)
        at = number_put_fixed(at, value->number, 1);
    else
        at = put_brief(at, value->number, is_count(column));
    if (is_percentage(column))
        *at++ = '%';
    return finish(&cell, at, value);
}

struct cell_text cell_full(const struct view_column *column, const struct view_value *value,
                           bool grouped)
{
    const double size = fabs(value->number);
    struct cell_text cell;
    char plain[NUMBER_TEXT_LIMIT + 1];
    char *end;

    if (!value_has_number(value)) {
        const char *lack = value->reason == REASON_UNDEFINED ? "-" : value_placeholder(value);

        return finish(&cell, stpcpy(cell.text, lack), value);
    }
    if (!column->metric && column->scale == 1)
        end = number_put_unsigned(plain, value->count);
    else if (is_count(column))
        end = number_put_fixed(plain, value->number, 0);
    else if (size < 0.0995 && size > 0)
        end = put_brief(plain, value->number, false);
    else
        end = number_put_fixed(plain, value->number, 2);
    *end = '\0';
    return finish(&cell, grouped ? number_put_grouped(cell.text, plain) : stpcpy(cell.text, plain),
                  value);
}

const char *value_placeholder(const struct view_value *value)
{
    return value->status == VALUE_NOT_SUPPORTED ? "<not supported>" : "<not counted>";
}

void column_add_name(struct buffer *out, const struct view_column *column, bool user_only)
{
    const char *slash = strrchr(column->name, '/');

    buffer_add_text(out, column->name);
    if (user_only)
        buffer_add_text(out, slash && !slash[1] ? "u" : ":u");
}

bool column_is_tabled(const struct view_shape *shape, uint32_t column, bool metric_only)
{
    const struct view_column *described = &shape->columns[column];

    if (described->metric)
        return true;
    /* The events that are there for the metrics would only say the same again. */
    return !metric_only &&
           (described->origin == ORIGIN_ASKED || shape->column_count == shape->event_count);
}

static bool breaks_after(const char *at)
{
    return strchr("_-./:, ", *at) && strlen(at) > 2;
}

/* Up to the last punctuation that fits, or else the first that there is. */
static size_t line_length(const char *text, size_t width)
{
    const size_t fitting = text_fitting(text, width);
    size_t length = fitting;

    if (!text[fitting])
        return fitting;
    while (length > 0 && !breaks_after(text + length - 1))
        length--;
    if (length > 0)
        return length;
    length = fitting;
    while (text[length] && !breaks_after(text + length))
        length++;
    return length + (text[length] != '\0');
}

static size_t count_lines(const char *text, size_t width)
{
    size_t count = 0;

    for (; *text; text += line_length(text, width))
        count++;
    return count;
}

static void add_line(struct heading *heading, const char *text, size_t length)
{
    struct buffer *line = &heading->lines[heading->line_count++];
    struct buffer whole = {0};

    buffer_add(&whole, text, length);

    const size_t width = text_add_shortened(line, buffer_text(&whole), HEADING_WIDTH_LIMIT);

    if (width > heading->width)
        heading->width = (uint32_t)width;
    buffer_free_scratch(&whole, line);
}

static void add_name_lines(struct heading *heading, const char *name, size_t width)
{
    const uint32_t limit = HEADING_LINE_LIMIT - 1;

    while (width < HEADING_WIDTH_LIMIT && count_lines(name, width) > limit)
        width++;
    for (size_t length; *name; name += length) {
        length = heading->line_count + 1 < limit ? line_length(name, width) : strlen(name);
        add_line(heading, name, length - (name[length] && name[length - 1] == '_'));
    }
}

bool heading_init(struct heading *heading, const struct view_column *column, bool user_only,
                  bool narrow)
{
    const bool is_rate = strcmp(column->unit, "/s") == 0;
    struct buffer raw = {0};
    struct buffer text = {0};

    *heading = (struct heading){0};
    column_add_name(&raw, column, user_only);
    buffer_add_escaped(&text, buffer_text(&raw), ESCAPE_FOR_TERMINAL);
    if (is_rate)
        buffer_add_text(&text, column->unit);
    add_name_lines(heading, buffer_text(&text), narrow ? HEADING_WIDTH_NARROW : HEADING_WIDTH_WIDE);
    if (*column->unit && !is_percentage(column) && !is_rate) {
        buffer_truncate(&text, 0);
        buffer_add_char(&text, '(');
        buffer_add_escaped(&text, column->unit, ESCAPE_FOR_TERMINAL);
        buffer_add_char(&text, ')');
        add_line(heading, buffer_text(&text), text.length);
    }

    bool failed = raw.failed || text.failed;

    for (uint32_t i = 0; i < heading->line_count; i++)
        failed |= heading->lines[i].failed;
    buffer_free(&raw);
    buffer_free(&text);
    return !failed;
}

const char *heading_line(const struct heading *heading, uint32_t line, uint32_t line_count)
{
    const uint32_t blank = line_count - heading->line_count;

    return line < blank ? "" : buffer_text(&heading->lines[line - blank]);
}

void heading_free(struct heading *heading)
{
    for (uint32_t i = 0; i < HEADING_LINE_LIMIT; i++)
        buffer_free(&heading->lines[i]);
}
