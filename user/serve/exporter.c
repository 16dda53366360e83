#include <malloc.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "serve/accounts.h"
#include "serve/http/http.h"

#define FIRST_SAVE_PATIENCE_NS (10 * NS_PER_SECOND)
#define PAGE_PATIENCE_NS       (500 * NS_PER_MS)

enum {
    RESERVE_SIZE = 8 << 20,
};

struct exporter {
    struct exporter_options options;
    int poll_fd;
    struct http_server *http;
    struct store store;
    struct series series;
    struct accounts accounts;
    void *reserve; /* never touched: room for the last lines when memory has run out */
    struct buffer page;
    uint64_t pages;
    uint64_t window_due_ns, checkpoint_due_ns;
    uint64_t rested_ns; /* no page is made before this */
    uint64_t asked_ns;  /* since when a page has waited for the state to be saved, or 0 */
};

static int add_snapshot(void *context, const struct snapshot *snapshot, struct error *err)
{
    struct exporter *exporter = context;
    const int result = accounts_add(&exporter->accounts, snapshot, err);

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

/* A series is known by its name alone, so only the first event of each name has one. */
static void tell_of_namesakes(const struct exporter_options *options)
{
    const struct plan *plan = options->view.plan;

    for (const struct plan_event *event = plan->events; event < plan->events + plan->event_count;
         event++) {
        const struct plan_event *first = plan->events;

        while (strcmp(first->name, event->name) != 0)
            first++;
        if (!counter_key_equal(&plan->counters[first->counters[0]].key,
                               &plan->counters[event->counters[0]].key))
            log_printf(options->log, LOG_LEVEL_WARNING,
                       "two different events are named %s, and only the first has series and a "
                       "place in the ledger; give the other a name= of its own",
                       event->name);
    }
}

int exporter_open(struct exporter **out, const struct exporter_options *options, struct error *err)
{
    struct exporter *exporter = *out = calloc(1, sizeof(*exporter));

    if (!exporter)
        return error_no_memory(err);
    exporter->options = *options;
    exporter->poll_fd = -1;
    exporter->series = (struct series){&exporter->store, .options = &exporter->options};
    exporter->reserve = options->ledger ? malloc(RESERVE_SIZE) : NULL;
    return accounts_open(&exporter->accounts, &exporter->options, &exporter->store, err);
}

static bool wait_on(const struct exporter *exporter, int fd)
{
    return epoll_ctl(exporter->poll_fd, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){.events = EPOLLIN}) == 0;
}

static int open_waiting(struct exporter *exporter, struct error *err)
{
    const struct accounts *accounts = &exporter->accounts;

    exporter->poll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (exporter->poll_fd >= 0 && wait_on(exporter, http_fd(exporter->http)) &&
        (!accounts->outbox || wait_on(exporter, accounts->outbox->job.fd)) &&
        (!accounts->folder || wait_on(exporter, accounts->folder->job.fd)))
        return 0;
    return error_system(err, errno, "cannot set up waiting");
}

/* A disk that is full or slow may come right, but these will not. */
static int refuse_lasting_failure(const struct state_folder *folder, int result, struct error *err)
{
    if (result == -EACCES || result == -EPERM || result == -EROFS)
        return error_system(err, -result, "cannot write in %s", folder->path);
    return 0;
}

static int try_writing(const void *folder)
{
    return state_folder_try_writing(folder);
}

static int check_writable(const struct state_folder *folder, struct error *err)
{
    const int result = folder ? capabilities_try_without_override(try_writing, folder) : 0;

    return refuse_lasting_failure(folder, result, err);
}

int exporter_start(struct exporter *exporter, struct listener *listener, struct error *err)
{
    const struct exporter_options *options = &exporter->options;
    int result = check_writable(exporter->accounts.folder, err);

    if (result == 0)
        result = http_open(&exporter->http, listener, err);
    if (result == 0)
        result = open_waiting(exporter, err);
    if (result == 0)
        result = store_open(&exporter->store, &options->view, err);
    options->feed->sink = (struct feed_sink){add_snapshot, exporter};
    if (result == 0)
        result = feed_enable(options->feed, NULL, true, err);
    if (result == 0)
        result = take_snapshot(exporter, err);
    if (result < 0)
        return result;
    exporter->window_due_ns = clock_now_ns() + options->window_ns;
    exporter->checkpoint_due_ns = options->ledger && options->checkpoint_ns
                                      ? clock_now_ns() + options->checkpoint_ns
                                      : TIME_NEVER;
    tell_of_unsupported(options);
    tell_of_namesakes(options);
    http_warn_of_dates(exporter->http, options->log);
    return 0;
}

int exporter_settle(struct exporter *exporter, struct error *err)
{
    struct accounts *accounts = &exporter->accounts;
    const uint64_t deadline_ns = clock_now_ns() + FIRST_SAVE_PATIENCE_NS;

    if (accounts->folder) {
        saver_begin(accounts, false);

        const int result = saver_finish(accounts, deadline_ns);

        if (refuse_lasting_failure(accounts->folder, result, err) < 0)
            return result;
    }
    accounts_work(accounts);
    return 0;
}

int exporter_fd(const struct exporter *exporter)
{
    return exporter->poll_fd;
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
        accounts_deadline(&exporter->accounts),
        exporter->asked_ns         ? exporter->asked_ns + PAGE_PATIENCE_NS
        : is_page_wanted(exporter) ? exporter->rested_ns
                                   : TIME_NEVER,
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
        .history_failures = *exporter->options.history_failures,
        .accounts = &exporter->accounts,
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

/*
 * Without pins, totals go back to the saved state after a crash. Had Prometheus seen higher ones,
 * it would take that for a reset and count them all again. So a page waits for a save, but briefly.
 */
static void ask_for_page(struct exporter *exporter, uint64_t now_ns)
{
    struct accounts *accounts = &exporter->accounts;

    exporter->asked_ns = now_ns;
    if (accounts->folder && !pins_hold(accounts->pins) && !accounts->saves.failing)
        accounts->saves.needed = accounts->saves.begun + 1;
}

static bool may_answer(const struct exporter *exporter)
{
    return exporter->asked_ns &&
           (exporter->accounts.saves.ended >= exporter->accounts.saves.needed ||
            clock_now_ns() >= exporter->asked_ns + PAGE_PATIENCE_NS);
}

int exporter_work(struct exporter *exporter, struct error *err)
{
    const struct exporter_options *options = &exporter->options;
    struct accounts *accounts = &exporter->accounts;

    http_serve(exporter->http);
    accounts_work(accounts);

    const uint64_t now_ns = clock_now_ns();
    const bool scrape =
        !exporter->asked_ns && now_ns >= exporter->rested_ns && is_page_wanted(exporter);

    if (scrape)
        ask_for_page(exporter, now_ns);

    const bool window = has_run_out(&exporter->window_due_ns, options->window_ns, now_ns);
    const bool checkpoint =
        has_run_out(&exporter->checkpoint_due_ns, options->checkpoint_ns, now_ns);
    const bool save = saver_is_due(accounts);
    int result = scrape || window || checkpoint || save ? take_snapshot(exporter, err) : 0;

    if (result == 0 && checkpoint)
        result = ledger_checkpoint(accounts->ledger, err);
    if (result == 0 && window) {
        result = series_end_window(&exporter->series, err);
        /* The C library would keep what a burst of cgroups has left behind. */
        malloc_trim(0);
    }
    if (result == 0 && save)
        saver_begin(accounts, false);
    if (result == 0 && may_answer(exporter)) {
        answer_scrapes(exporter, exporter->asked_ns);
        exporter->asked_ns = 0;
    }
    return result;
}

void exporter_reload(struct exporter *exporter)
{
    const struct exporter_options *options = &exporter->options;
    struct error err;

    if (exporter->accounts.outbox)
        exporter->accounts.outbox->wants_reopen = true;
    if (!options->web_config)
        return;
    if (http_reload(exporter->http, options->web_config, &err) == 0)
        log_printf(options->log, LOG_LEVEL_NOTE, "%s was read again", options->web_config);
    else
        log_printf(options->log, LOG_LEVEL_WARNING, "the old web configuration stays: %s",
                   err.text);
    http_warn_of_dates(exporter->http, options->log);
}

static int close_accounts(struct exporter *exporter, int result, struct error *err)
{
    struct accounts *accounts = &exporter->accounts;
    struct error later;

    if (!accounts->started || (!accounts->outbox && !accounts->folder))
        return result;
    free(exporter->reserve);
    exporter->reserve = NULL;
    if (result == 0)
        result = take_snapshot(exporter, err);
    if (result == 0)
        return accounts_shut_down(accounts, true, err);
    if (accounts_shut_down(accounts, false, &later) < 0)
        log_error(exporter->options.log, LOG_LEVEL_WARNING, &later);
    return result;
}

int exporter_shut_down(struct exporter *exporter, int result, struct error *err)
{
    if (!exporter)
        return result;
    result = close_accounts(exporter, result, err);
    if (result < 0 && pins_hold(exporter->accounts.pins))
        error_hint(err, "the hook stays pinned; 'cgtally serve --unpin --pin %s' removes it",
                   exporter->options.pin);
    return result;
}

void exporter_close(struct exporter *exporter)
{
    if (!exporter)
        return;
    http_close(exporter->http);
    file_close(&exporter->poll_fd);
    accounts_close(&exporter->accounts);
    free(exporter->reserve);
    series_free(&exporter->series);
    store_close(&exporter->store);
    buffer_free(&exporter->page);
    free(exporter);
}
