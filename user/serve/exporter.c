#include <malloc.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "serve/http/http.h"
#include "serve/internal.h"

struct exporter {
    struct exporter_options options;
    struct utsname host;
    struct http_server *http;
    struct store store;
    struct series series;
    struct ledger *ledger; /* or NULL */
    struct buffer page;
    uint64_t pages;
    uint64_t window_due_ns, checkpoint_due_ns;
    uint64_t rested_ns; /* no page is made before this */
};

static int add_snapshot(void *context, const struct snapshot *snapshot, struct error *err)
{
    struct exporter *exporter = context;
    const int result = store_add(&exporter->store, snapshot, err);

    if (result == 0 && exporter->ledger)
        ledger_add(exporter->ledger, snapshot);
    return result < 0 ? result : series_add(&exporter->series, snapshot, err);
}

static int take_snapshot(struct exporter *exporter, struct error *err)
{
    const int result = feed_next(exporter->options.feed, err);

    return result < 0 ? result : 0;
}

static void tell_of_unsupported(const struct exporter_options *options)
{
    const struct plan *plan = options->view.plan;

    for (const struct plan_event *event = plan->events; event < plan->events + plan->event_count;
         event++) {
        const char *reason =
            collector_unsupported_reason(options->feed->collector, event->counters[0]);

        if (reason)
            log_printf(options->log,
                       event->origin == ORIGIN_DEFAULT ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARNING,
                       "%s is not supported, and has no series: %s", event->name, reason);
    }
    if (plan->note)
        log_printf(options->log, LOG_LEVEL_NOTE, "%s", plan->note);
}

static int start(struct exporter *exporter, struct error *err)
{
    const struct exporter_options *options = &exporter->options;
    const struct ledger_options ledger = {&exporter->store, options->ledger,
                                          exporter->host.nodename, options->log};
    int result = store_open(&exporter->store, &options->view, err);

    exporter->series = (struct series){&exporter->store, .options = options};
    if (result == 0 && options->ledger)
        result = ledger_open(&exporter->ledger, &ledger, err);
    options->feed->sink = (struct feed_sink){add_snapshot, exporter};
    if (result == 0)
        result = feed_enable(options->feed, NULL, true, err);
    if (result == 0)
        result = take_snapshot(exporter, err);
    if (result < 0)
        return result;
    exporter->window_due_ns = clock_now_ns() + options->window_ns;
    exporter->checkpoint_due_ns = exporter->ledger && options->checkpoint_ns
                                      ? clock_now_ns() + options->checkpoint_ns
                                      : TIME_NEVER;
    tell_of_unsupported(options);
    return 0;
}

int exporter_open(struct exporter **out, const struct exporter_options *options,
                  struct listener *listener, struct error *err)
{
    struct exporter *exporter = calloc(1, sizeof(*exporter));

    if (!exporter)
        return error_no_memory(err);
    exporter->options = *options;
    uname(&exporter->host);

    int result = http_open(&exporter->http, listener, err);

    if (result == 0)
        result = start(exporter, err);
    if (result < 0)
        exporter_close(exporter);
    else
        *out = exporter;
    return result;
}

int exporter_fd(const struct exporter *exporter)
{
    return http_fd(exporter->http);
}

static bool is_page_wanted(const struct exporter *exporter)
{
    return http_wants_page(exporter->http, EXPOSITION_TEXT) ||
           http_wants_page(exporter->http, EXPOSITION_OPENMETRICS);
}

uint64_t exporter_deadline(const struct exporter *exporter)
{
    const uint64_t deadlines[] = {
        exporter->window_due_ns,
        exporter->checkpoint_due_ns,
        http_deadline(exporter->http),
        exporter->ledger ? ledger_deadline(exporter->ledger) : TIME_NEVER,
        is_page_wanted(exporter) ? exporter->rested_ns : TIME_NEVER,
    };
    uint64_t first = TIME_NEVER;

    for (size_t i = 0; i < LENGTH_OF(deadlines); i++)
        first = MIN(deadlines[i], first);
    return first;
}

/* A page that cannot be made fails its scrape, and counting goes on. */
static void answer(struct exporter *exporter, enum exposition format, uint64_t began_ns)
{
    struct buffer *page = &exporter->page;
    struct error err;

    page->failed |= series_write(&exporter->series, format, page, &err) < 0;

    const struct health health = {
        .source = collector_source_name(exporter->options.feed->collector),
        .hook = collector_hook_name(exporter->options.feed->collector),
        .period = view_period(exporter->store.cgroups),
        .series = exporter->series.report,
        .max_series = exporter->options.max_series,
        .budget_percent = exporter->options.budget_percent,
        .pages = ++exporter->pages,
        .page_ns = clock_now_ns() - began_ns,
        .evictions = http_evictions(exporter->http),
        .ledger = exporter->ledger ? ledger_file(exporter->ledger) : NULL,
    };

    health_write(&health, format, page);
    prometheus_end_page(page, format);
    if (page->failed)
        log_printf(exporter->options.log, LOG_LEVEL_WARNING, "a scrape failed: out of memory");
    http_answer(exporter->http, format, page);
    buffer_recycle(page);
}

static void answer_scrapes(struct exporter *exporter, uint64_t began_ns)
{
    const uint64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

    for (enum exposition format = 0; format < EXPOSITION_COUNT; format++) {
        if (http_wants_page(exporter->http, format))
            answer(exporter, format, began_ns);
    }
    http_serve(exporter->http);
    /* Resting for as long as that took holds a flood of scrapes to about half a CPU. */
    exporter->rested_ns = clock_now_ns() + clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
}

/* Whether a timer has run out. If so, it is set to its next beat after now. */
static bool has_run_out(uint64_t *due_ns, uint64_t period_ns, uint64_t now_ns)
{
    if (now_ns < *due_ns)
        return false;
    *due_ns += ((now_ns - *due_ns) / period_ns + 1) * period_ns;
    return true;
}

int exporter_work(struct exporter *exporter, struct error *err)
{
    const struct exporter_options *options = &exporter->options;

    http_serve(exporter->http);

    const uint64_t now_ns = clock_now_ns();
    const bool scrape = now_ns >= exporter->rested_ns && is_page_wanted(exporter);
    const bool window = has_run_out(&exporter->window_due_ns, options->window_ns, now_ns);
    const bool checkpoint =
        has_run_out(&exporter->checkpoint_due_ns, options->checkpoint_ns, now_ns);
    int result = scrape || window || checkpoint ? take_snapshot(exporter, err) : 0;

    if (exporter->ledger && now_ns >= ledger_deadline(exporter->ledger))
        ledger_retry(exporter->ledger);
    if (result == 0 && checkpoint)
        result = ledger_checkpoint(exporter->ledger, err);
    if (result == 0 && window) {
        result = series_end_window(&exporter->series, err);
        /* The C library would keep what a burst of cgroups has left behind. */
        malloc_trim(0);
    }
    if (result == 0 && scrape)
        answer_scrapes(exporter, now_ns);
    return result;
}

void exporter_reload(struct exporter *exporter)
{
    const struct exporter_options *options = &exporter->options;
    struct error err;

    if (exporter->ledger)
        ledger_retry(exporter->ledger);
    if (!options->web_config)
        return;
    if (http_reload(exporter->http, options->web_config, &err) == 0)
        log_printf(options->log, LOG_LEVEL_NOTE, "%s was read again", options->web_config);
    else
        log_printf(options->log, LOG_LEVEL_WARNING, "the old web configuration stays: %s",
                   err.text);
}

int exporter_shut_down(struct exporter *exporter, struct error *err)
{
    if (!exporter->ledger)
        return 0;

    const int result = take_snapshot(exporter, err);

    return result < 0 ? result : ledger_shut_down(exporter->ledger, err);
}

void exporter_close(struct exporter *exporter)
{
    if (!exporter)
        return;
    http_close(exporter->http);
    ledger_close(exporter->ledger);
    series_free(&exporter->series);
    store_close(&exporter->store);
    buffer_free(&exporter->page);
    free(exporter);
}
