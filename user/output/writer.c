#include "output/writer.h"

#include <inttypes.h>
#include <string.h>

#include "output/internal.h"
#include "output/text.h"

struct writer {
    struct writer_options options;
    struct stream stream;
    struct table_memory table;
    bool has_written, told_of_limit;
};

static int check_separator(const char *separator, struct error *err)
{
    if (*separator && !strpbrk(separator, "0123456789.+-%\"\r\n"))
        return 0;

    const int result = error_input(err, "cannot separate fields with '%s'", separator);

    error_hint(err, "a separator must not be empty, or hold a quote, a line end or a part of a "
                    "number; try -x,");
    return result;
}

int writer_new(struct writer **out, const struct writer_options *options, struct error *err)
{
    const int result = options->format == FORMAT_CSV ? check_separator(options->separator, err) : 0;

    if (result < 0)
        return result;
    *out = calloc(1, sizeof(**out));
    if (!*out)
        return error_no_memory(err);
    (*out)->options = *options;
    (*out)->stream.fd = options->fd;
    return 0;
}

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    buffer_free(&writer->stream.text);
    buffer_free(&writer->table.told);
    buffer_free(&writer->table.heading);
    free(writer);
}

static int write_table(struct writer *writer, const struct page *page, struct error *err)
{
    locale_t previous;
    const int result = text_locale_enter(&previous, err);

    if (result < 0)
        return result;
    if (writer->options.style.interval_clear && writer->options.intervals &&
        writer->options.columns > 0 && !page->summary) {
        buffer_add_text(&writer->stream.text, "\033[H\033[2J");
        buffer_truncate(&writer->table.heading, 0);
        buffer_truncate(&writer->table.told, 0);
    }
    table_write(&writer->stream, page, &writer->table);
    text_locale_leave(previous);
    return 0;
}

static void log_limit(struct writer *writer, size_t left_out, const char *noun)
{
    if (left_out == 0 || writer->told_of_limit)
        return;
    log_printf(writer->options.log, LOG_LEVEL_NOTE, "--limit leaves out %zu more %s%s", left_out,
               noun, left_out == 1 ? "" : "s");
    writer->told_of_limit = true;
}

static void log_health(struct writer *writer, const struct page *page)
{
    struct buffer lines = {0};

    log_limit(writer, page->left_out, "row");
    notes_add_health(&lines, page->period);
    notes_add_task_overflow(&lines, page->view, page->rows);
    for (char *rest = lines.bytes, *line; (line = strsep(&rest, "\n")) && *line;)
        log_printf(writer->options.log, LOG_LEVEL_WARNING, "%s", line);
    buffer_free_scratch(&lines, &writer->stream.text);
}

static void write_lines(struct writer *writer, const struct page *page)
{
    if (!page->summary)
        log_health(writer, page);
    if (writer->options.blames) {
        log_limit(writer, blame_write_lines(&writer->stream, page), "victim");
        return;
    }
    if (writer->options.header && page->first && !writer->options.metric_only)
        csv_write_header(&writer->stream, page);
    if (writer->options.format == FORMAT_JSON)
        lines_write(&writer->stream, page, &json_format);
    else if (writer->options.metric_only)
        csv_write_metrics(&writer->stream, page);
    else
        lines_write(&writer->stream, page, &csv_format);
}

static int write_page(struct writer *writer, struct view *view, bool summary, struct error *err)
{
    struct page page = {
        .options = &writer->options,
        .view = view,
        .shape = view_shape(view),
        .period = view_period(view),
        .summary = summary,
        .first = !writer->has_written,
    };
    int result = view_rows(view, &page.rows, err);

    if (result == 0)
        result = writer->options.blames ? blame_check(view, err) : page_arrange(&page, err);
    if (result == 0 && writer->options.format == FORMAT_TABLE)
        result = write_table(writer, &page, err);
    else if (result == 0)
        write_lines(writer, &page);
    free(page.choices);
    free(page.order);
    if (result < 0)
        return result;
    if (page.period->health.missed_switches > 0 && !summary)
        log_printf(writer->options.log, LOG_LEVEL_DEBUG,
                   "the kernel did not run the hook for %" PRIu64 " context switches",
                   page.period->health.missed_switches);
    writer->has_written = true;
    result = stream_flush(&writer->stream);
    if (result == -ENOMEM)
        return error_no_memory(err);
    return result < 0
               ? error_system(err, -result, "cannot write to %s", writer->options.destination)
               : 0;
}

int writer_write(struct writer *writer, struct view *view, struct error *err)
{
    return write_page(writer, view, false, err);
}

int writer_write_summary(struct writer *writer, struct view *view, struct error *err)
{
    return write_page(writer, view, true, err);
}
