/* Goes on from what the last run left in the state, the ledger and the pins. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "serve/accounts.h"

enum {
    LEDGER_END_SIZE = 16 << 20,
};

static bool describe_run(struct accounts *accounts)
{
    const struct session *session = &accounts->options->feed->session;
    const struct session_options *options = &session->options;
    const struct plan *plan = session->plan;
    char boot_id[64] = "";

    file_read_small(boot_id, sizeof(boot_id), "%s/sys/kernel/random/boot_id",
                    session->roots.procfs);
    buffer_printf(&accounts->boot, "%s %" PRId64 " %s", boot_id,
                  clock_namespace_offset_ns(session->roots.procfs),
                  options->cgroup_root ? options->cgroup_root : "");
    buffer_printf(&accounts->selection, "%d %d %d %d %" PRIu32 " %s", options->containers,
                  options->self, options->per_cpu, options->has_depth, options->depth,
                  options->cpu_list ? options->cpu_list : "");
    for (size_t i = 0; i < options->cgroups.count; i++)
        buffer_printf(&accounts->selection, "\n%s", options->cgroups.items[i]);
    for (uint32_t i = 0; i < plan->event_count; i++)
        buffer_printf(&accounts->events, "%s\n", plan->events[i].name);
    for (uint32_t i = 0; i < plan->counter_count; i++)
        buffer_printf(&accounts->events, "%" PRIx64 "\n", counter_fingerprint(&plan->counters[i]));
    return !accounts->boot.failed && !accounts->selection.failed && !accounts->events.failed;
}

static bool is_same(const char *saved, const struct buffer *now)
{
    return strcmp(saved, buffer_text(now)) == 0;
}

static bool is_of_this_boot(const struct accounts *accounts)
{
    return accounts->has_saved && is_same(accounts->saved.head.boot, &accounts->boot);
}

static void read_ledger(struct accounts *accounts)
{
    struct buffer end = {0};

    line_file_read_end(&accounts->outbox->batch.file, LEDGER_END_SIZE, &end);
    past_run_read(&accounts->past, buffer_text(&end), end.length);
    buffer_free(&end);
}

/* As after a run without --state, or from a backup. Going on from it would repeat counts. */
static bool is_behind_ledger(const struct state_head *head, const struct past_run *past)
{
    if (!past->id)
        return false;
    return past->id == head->run.id ? past->seq > head->run.seq
                                    : past->last_wall_ns > head->end_wall_ns;
}

/* Returns 1 if there is a state that is sound, though it may be too old to use. */
static int load_state(struct accounts *accounts, struct error *err)
{
    const int result = state_folder_load(accounts->folder, &accounts->saved, err);

    if (result == 0 || (result < 0 && err->kind != ERROR_INPUT))
        return result;
    accounts->has_saved = result > 0 && !is_behind_ledger(&accounts->saved.head, &accounts->past);
    if (accounts->has_saved)
        return result;
    if (result > 0)
        error_set(err, ERROR_INPUT, 0, "the state in %s is older than the ledger",
                  accounts->folder->path);
    error_hint(err, "it is set aside as totals.unused, and the series start again from 0");
    log_error(accounts->options->log, LOG_LEVEL_WARNING, err);
    state_folder_set_aside(accounts->folder);
    saved_state_free(&accounts->saved);
    accounts->lost_saved = result < 0;
    return result > 0;
}

/* How much of the lines that were waiting has reached the ledger since they were saved. */
static size_t delivered_part(const struct accounts *accounts, uint64_t receipt)
{
    const struct state_head *head = &accounts->saved.head;
    const size_t length = strlen(head->waiting);
    char key[64];

    snprintf(key, sizeof(key), "\"run\":\"%016" PRIx64 "\",\"seq\":%" PRIu64 ",", accounts->past.id,
             accounts->past.seq);

    const char *last = strstr(head->waiting, key);
    const size_t seen = last ? (size_t)(strchr(last, '\n') + 1 - head->waiting) : 0;
    size_t signed_for = receipt - head->offset <= length ? receipt - head->offset : 0;

    while (signed_for > 0 && head->waiting[signed_for - 1] != '\n')
        signed_for--;
    return MAX(seen, signed_for);
}

static bool queue_text(struct outbox *outbox, const char *text)
{
    const size_t limit = outbox->limit;
    struct buffer lines = {0};

    buffer_add_text(&lines, text);
    outbox->limit = SIZE_MAX;

    const bool queued = outbox_add(outbox, &lines);

    outbox->limit = limit;
    buffer_free(&lines);
    return queued;
}

static bool queue_undelivered(struct accounts *accounts)
{
    const struct state_head *head = &accounts->saved.head;
    struct outbox *outbox = accounts->outbox;
    const bool goes_on = accounts->has_saved && head->run.id;
    uint64_t receipt = 0;

    outbox->batch.receipt_fd =
        state_folder_open_receipts(accounts->folder, goes_on ? &receipt : NULL);
    outbox->cleared = 0;
    if (!goes_on)
        return true;

    const size_t delivered = delivered_part(accounts, receipt);

    outbox->offset = head->offset + delivered;
    return queue_text(outbox, head->waiting + delivered);
}

static int open_pins(struct accounts *accounts, bool found_state, struct error *err)
{
    const struct exporter_options *options = accounts->options;
    const struct pin_mark mark =
        is_of_this_boot(accounts) ? accounts->saved.head.mark : (struct pin_mark){0};
    const int result = pins_open(&accounts->pins, options->pin, found_state ? &mark : NULL,
                                 options->pin_timeout_ns, options->log, err);

    if (result == 0 || result == -EBUSY || result == -ENOMEM)
        return result;
    error_hint(err, "going on without --pin: nothing is counted while serve is down");
    log_error(options->log, LOG_LEVEL_WARNING, err);
    return 0;
}

int recovery_prepare(struct accounts *accounts, struct error *err)
{
    if (accounts->outbox)
        read_ledger(accounts);
    if (!accounts->folder)
        return 0;

    const int found = describe_run(accounts) ? load_state(accounts, err) : error_no_memory(err);

    if (found < 0)
        return found;
    if (accounts->outbox && !queue_undelivered(accounts))
        return error_no_memory(err);
    if (!accounts->outbox && accounts->has_saved && accounts->saved.head.run.id &&
        !accounts->saved.head.stopped)
        log_printf(accounts->options->log, LOG_LEVEL_WARNING,
                   "the last run's ledger lacks its last lines, and there is no --ledger for them");

    const int result = accounts->options->pin ? open_pins(accounts, found > 0, err) : 0;

    accounts->resumption =
        (struct resumption){is_of_this_boot(accounts) ? &accounts->saved.tree.tree : NULL,
                            accounts->pins, &accounts->saved.head.readings};
    accounts->options->feed->session.options.resumption = &accounts->resumption;
    return result;
}

static bool read_cpu_time(const void *collector, uint64_t cgroup_id, uint64_t *ns)
{
    return collector_cpu_time(collector, cgroup_id, ns);
}

static int open_ledger(struct accounts *accounts, const struct snapshot *first, bool resumed,
                       struct error *err)
{
    const struct collector *collector = accounts->options->feed->collector;
    const struct state_head *head = &accounts->saved.head;
    const struct ledger_options options = {
        .store = accounts->store,
        .outbox = accounts->outbox,
        .host = accounts->host,
        .source = collector_source_name(collector),
        .separates_idle = strcmp(collector_hook_name(collector), "sched-switch") == 0,
        .cpu_time = read_cpu_time,
        .cpu_time_context = collector,
    };

    if (strcmp(options.source, "bpf") != 0)
        log_printf(accounts->options->log, LOG_LEVEL_WARNING,
                   "without BPF the ledger has no line for a cgroup that comes and goes between "
                   "two scans, 100 ms or more apart, nor the counts from before one is found");
    if (accounts->has_saved) {
        past_run_free(&accounts->past);
        past_run_read(&accounts->past, head->closing, strlen(head->closing));
        if (!resumed && !head->stopped && !queue_text(accounts->outbox, head->closing))
            return error_no_memory(err);
    }
    return ledger_open(&accounts->ledger, &options, first, resumed ? &head->run : NULL, err);
}

/* From the last that is known of the run before, to where this one's counts begin. */
static struct gap gap_before(const struct accounts *accounts, const struct snapshot *first)
{
    const struct state_head *head = &accounts->saved.head;
    const struct past_run *past = &accounts->past;
    struct gap gap = {.end_wall_ns = first->end_wall_ns - first->active_ns,
                      .previous_run = past->id};

    if (accounts->has_saved) {
        gap.reason = !is_of_this_boot(accounts) ? GAP_REBOOT
                     : head->stopped            ? GAP_STOPPED
                                                : GAP_CRASH;
        gap.start_wall_ns = head->end_wall_ns;
        return gap;
    }
    gap.start_wall_ns = past->cpu_stat_wall_ns ? past->cpu_stat_wall_ns : past->last_wall_ns;
    if (past->last_wall_ns &&
        past->last_wall_ns < clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME))
        gap.reason = GAP_REBOOT;
    else
        gap.reason = past->stopped ? GAP_STOPPED : GAP_CRASH;
    if (accounts->lost_saved && gap.reason != GAP_REBOOT) {
        gap.reason = GAP_DAMAGED_STATE;
        gap.start_wall_ns = gap.start_wall_ns ? gap.start_wall_ns : gap.end_wall_ns;
    }
    return gap;
}

static int state_gap(struct accounts *accounts, struct gap gap, bool with_cpu_times,
                     struct error *err)
{
    /* The date may have been set back. */
    gap.start_wall_ns = MIN(gap.start_wall_ns, gap.end_wall_ns);
    accounts_report_gap(accounts, &gap);
    if (!accounts->ledger || !with_cpu_times)
        return 0;
    return ledger_add_gap_cpu_times(accounts->ledger, &gap, &accounts->past, err);
}

static int state_gaps(struct accounts *accounts, const struct snapshot *first, struct error *err)
{
    const struct store *store = accounts->store;
    const struct pin_outage outage = pins_outage(accounts->pins);
    const struct gap before = gap_before(accounts, first);
    const bool bridged = accounts->has_saved && outage.start_ns;
    /* cpu.stat is set against what was counted, and under --self that leaves descendants out. */
    bool comparable = !outage.start_ns || !view_shape(store->cgroups)->self;
    struct gap gap = {.end_wall_ns = first->end_wall_ns, .previous_run = before.previous_run};
    int result = 0;

    if (!bridged && before.start_wall_ns) {
        result = state_gap(accounts, before, comparable && before.reason != GAP_REBOOT, err);
        comparable = false;
    }
    if (result == 0 && outage.expired_ns) {
        gap.reason = GAP_PIN_TIMEOUT;
        gap.start_wall_ns = store_wall_ns(store, outage.expired_ns);
        result = state_gap(accounts, gap, comparable, err);
    }
    if (result == 0 && outage.start_ns && outage.lacks_counters) {
        gap.reason = GAP_EVENTS_CHANGED;
        gap.start_wall_ns = store_wall_ns(store, outage.start_ns);
        result = state_gap(accounts, gap, false, err);
    }
    return result;
}

static void tell_what_is_kept(const struct accounts *accounts, bool restored, bool same_events)
{
    const struct log *log = accounts->options->log;
    const struct pin_outage outage = pins_outage(accounts->pins);

    if (restored)
        log_printf(log, LOG_LEVEL_NOTE, "totals go on from the state in %s%s",
                   accounts->folder->path,
                   same_events ? "" : "; the events have changed, and new ones start from 0");
    else if (is_of_this_boot(accounts))
        log_printf(log, LOG_LEVEL_WARNING,
                   "other cgroups or CPUs are selected than before: the series start again from 0");
    if (outage.start_ns && !outage.expired_ns)
        log_printf(log, LOG_LEVEL_NOTE, "the kernel went on counting through the last %.3f s",
                   (double)(clock_now_ns() - outage.start_ns) / (double)NS_PER_SECOND);
}

int recovery_complete(struct accounts *accounts, const struct snapshot *first, struct error *err)
{
    const struct saved_state *saved = &accounts->saved;
    const struct state_head *head = &saved->head;
    const bool bridged = pins_outage(accounts->pins).start_ns != 0;
    const bool restores = is_of_this_boot(accounts) &&
                          is_same(head->selection, &accounts->selection) &&
                          saved->tree.tree.root->id == first->tree->root->id;
    const bool same_events = restores && is_same(head->events, &accounts->events);
    /* Lines of one run replace each other, so a run goes on only if nothing in them changes. */
    const bool resumed = same_events && bridged && !head->stopped && head->run.id;
    int result = restores ? state_restore(saved, accounts->store, first, resumed, err) : 0;

    if (result == 0)
        result = store_add(accounts->store, first, err);
    if (result == 0 && accounts->outbox)
        result = open_ledger(accounts, first, resumed, err);
    if (result == 0) {
        tell_what_is_kept(accounts, restores, same_events);
        result = state_gaps(accounts, first, err);
    }
    accounts->resumption.tree = NULL;
    saved_state_free(&accounts->saved);
    past_run_free(&accounts->past);
    return result;
}
