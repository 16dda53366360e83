#include "output/prometheus.h"

#include <string.h>

#include "output/number.h"

const char *prometheus_content_type(enum exposition format)
{
    return format == EXPOSITION_OPENMETRICS
               ? "application/openmetrics-text; version=1.0.0; charset=utf-8"
               : "text/plain; version=0.0.4; charset=utf-8";
}

void prometheus_add_family(struct buffer *out, enum exposition format,
                           const struct prometheus_family *family)
{
    const char *suffix = strrchr(family->name, '_');
    const bool counter = suffix && strcmp(suffix, "_total") == 0;
    /* In OpenMetrics the suffix belongs to the samples only. */
    const int length = counter && format == EXPOSITION_OPENMETRICS ? (int)(suffix - family->name)
                                                                   : (int)strlen(family->name);

    buffer_printf(out, "# HELP %.*s %s\n# TYPE %.*s %s\n", length, family->name, family->help,
                  length, family->name, counter ? "counter" : "gauge");
}

void prometheus_add_histogram(struct buffer *out, const struct prometheus_family *family)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s histogram\n", family->name, family->help,
                  family->name);
}

/* Puts a backslash before each quote and backslash from `start` on. */
static void quote_in_place(struct buffer *text, size_t start)
{
    size_t extra = 0;

    for (const char *at = text->bytes + start; (at = strpbrk(at, "\"\\")); at++)
        extra++;
    if (extra == 0 || !buffer_extend(text, extra))
        return;
    for (char *from = text->bytes + text->length - extra - 1; extra > 0; from--) {
        from[extra] = *from;
        if (*from == '"' || *from == '\\')
            from[--extra] = '\\';
    }
}

void prometheus_add_label(struct buffer *labels, const char *name, const char *value)
{
    if (labels->length > 0)
        buffer_add_char(labels, ',');
    buffer_add_text(labels, name);
    buffer_add_text(labels, "=\"");

    const size_t start = labels->length;

    /* Neither format can escape a control character other than a line feed. */
    buffer_add_escaped(labels, value, ESCAPE_FOR_TERMINAL);
    if (!labels->failed)
        quote_in_place(labels, start);
    buffer_add_char(labels, '"');
}

void prometheus_add_key(struct buffer *out, const char *key)
{
    for (const char *at = key; *at; at++) {
        const bool is_letter = (*at >= 'a' && *at <= 'z') || (*at >= 'A' && *at <= 'Z');

        if (is_letter || (*at >= '0' && *at <= '9'))
            buffer_add_char(out, *at);
        else if ((*at & 0xc0) != 0x80) /* once for a character of several bytes */
            buffer_add_char(out, '_');
    }
}

void prometheus_end_count(struct buffer *out, uint64_t count)
{
    char text[NUMBER_TEXT_LIMIT + 2] = " ";
    char *end = number_put_unsigned(text + 1, count);

    *end++ = '\n';
    buffer_add(out, text, (size_t)(end - text));
}

void prometheus_end_number(struct buffer *out, double number)
{
    char text[NUMBER_TEXT_LIMIT + 2] = " ";
    /* Nearly all of a page's ratios and gauges are one of these two. */
    char *end = number == 0 || number == 1 ? number_put_unsigned(text + 1, number == 1)
                                           : number_put_short(text + 1, number);

    *end++ = '\n';
    buffer_add(out, text, (size_t)(end - text));
}

void prometheus_end_page(struct buffer *out, enum exposition format)
{
    if (format == EXPOSITION_OPENMETRICS)
        buffer_add_text(out, "# EOF\n");
}
