#include "cli/run/run.h"

#include "output/display.h"

/* Before anything is counted. */
static int check_order(const struct output_settings *output, const struct view_shape *shape,
                       struct error *err)
{
    if ((output->sort || output->limit) && !shape->by_cgroup && !shape->tasks.split)
        return error_input(err, "--%s needs rows of cgroups, processes or threads",
                           output->sort ? "sort" : "limit");
    return output->sort ? sort_column_find(shape, output->sort, &(uint32_t){0}, err) : 0;
}

int printer_open(struct printer *printer, const struct invocation *invocation,
                 const struct session *session, const struct printer_options *options,
                 struct error *err)
{
    const struct output_settings *output = &invocation->settings.output;
    struct view_options view = session_view_options(session);

    view.remainder = !output->json && !output->separator;
    view.whole = output->sort != NULL;
    view.origin_ns = options->origin_ns;
    *printer = (struct printer){0};
    if (output->metric_only && session->plan->metric_count == 0)
        return error_input(err, "--metric-only leaves nothing to show; choose metrics with -M");
    int result = view_new(&printer->view, &view, err);

    if (result == 0)
        result = check_order(output, view_shape(printer->view), err);
    if (result == 0 && output->summary && options->intervals)
        result = view_new(&printer->totals, &view, err);
    if (result == 0)
        result = console_open(&printer->console, output, options->default_fd, err);
    if (result < 0)
        return result;

    struct writer_options writer = console_writer_options(&printer->console, invocation);

    writer.header = output->header;
    writer.sort = output->sort;
    writer.reversed = output->reversed;
    writer.limit = output->limit;
    writer.intervals = options->intervals;
    writer.dates = options->dates;
    writer.idle = session->options.idle;
    writer.subject = options->subject;
    return writer_new(&printer->writer, &writer, err);
}

int printer_add(void *context, const struct snapshot *snapshot, struct error *err)
{
    struct printer *printer = context;
    const int result = view_add(printer->view, snapshot, err);

    return result == 0 && printer->totals ? view_add(printer->totals, snapshot, err) : result;
}

int printer_print(struct printer *printer, bool last, struct error *err)
{
    const int result = writer_write(printer->writer, printer->view, err);

    view_reset(printer->view);
    if (result == 0 && last && printer->totals)
        return writer_write_summary(printer->writer, printer->totals, err);
    return result;
}

int printer_close(struct printer *printer, int result, struct error *err)
{
    if (printer->writer)
        writer_free(printer->writer);
    if (printer->view)
        view_free(printer->view);
    if (printer->totals)
        view_free(printer->totals);
    return console_close(&printer->console, result, err);
}
