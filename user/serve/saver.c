/* When the state is saved, and what may happen once it is. */
#include <sys/param.h>

#include "base/clock.h"
#include "serve/accounts.h"

#define SAVE_PERIOD_NS    (15 * NS_PER_SECOND)
#define LOOK_PERIOD_NS    (2 * NS_PER_SECOND) /* for new cgroups, whose names may not last */
#define SHORTEST_PAUSE_NS (200 * NS_PER_MS)
#define RETRY_NS          NS_PER_SECOND
#define STALL_NS          (5 * NS_PER_SECOND)

enum {
    /* What saving may take on average, as far as SAVE_PERIOD_NS allows. */
    BYTES_PER_SECOND = 128 << 10,
    PAUSE_PER_CPU_TIME = 30,
    JOURNAL_SIZE = 8 << 20, /* that calls for a save, to give the kernel its memory back */
};

static uint64_t due_ns(const struct accounts *accounts)
{
    const bool lines_wait =
        accounts->outbox && outbox_end(accounts->outbox) > accounts->saves.offset;

    if (accounts->saves.failing || lines_wait || pins_unsaved_size(accounts->pins) > JOURNAL_SIZE)
        return accounts->saves.rested_ns;
    return accounts->saves.begun_ns + SAVE_PERIOD_NS;
}

static bool is_needed_now(const struct accounts *accounts)
{
    return accounts->saves.needed > accounts->saves.begun && !accounts->saves.failing;
}

uint64_t saver_deadline(const struct accounts *accounts)
{
    if (!accounts->folder)
        return TIME_NEVER;
    if (accounts->folder->job.running)
        return accounts->saves.failing ? TIME_NEVER : accounts->saves.begun_ns + STALL_NS;
    return is_needed_now(accounts) ? 0 : MIN(due_ns(accounts), accounts->saves.look_ns);
}

void saver_explain(const struct accounts *accounts, int result, struct error *err)
{
    const bool hangs = result == -ETIMEDOUT;

    error_set(err, ERROR_SYSTEM, hangs ? 0 : -result, "cannot save the state in %s%s",
              accounts->folder->path, hangs ? ": the write hangs" : "");
}

static void note_failure(struct accounts *accounts, int result)
{
    struct error err;

    saver_explain(accounts, result, &err);
    if (accounts->outbox)
        error_hint(&err, "until it is saved, the ledger's lines wait in memory");
    if (!accounts->saves.failing)
        log_error(accounts->options->log, LOG_LEVEL_WARNING, &err);
    accounts->saves.failing = true;
    accounts->saves.failures++;
}

bool saver_is_due(struct accounts *accounts)
{
    const uint64_t now_ns = clock_now_ns();

    if (now_ns < saver_deadline(accounts))
        return false;
    if (accounts->folder->job.running) {
        note_failure(accounts, -ETIMEDOUT);
        return false;
    }
    accounts->saves.look_ns = MAX(now_ns + LOOK_PERIOD_NS, accounts->saves.rested_ns);
    return is_needed_now(accounts) || now_ns >= due_ns(accounts) || accounts->saves.tree_changed ||
           collector_tree(accounts->options->feed->collector)->changes.count > 0;
}

static void end_save(struct accounts *accounts, int result)
{
    accounts->folder->result = result;
    accounts->saves.ended = accounts->saves.begun;
    if (result < 0) {
        note_failure(accounts, result);
        accounts->saves.rested_ns = MAX(accounts->saves.rested_ns, clock_now_ns() + RETRY_NS);
        return;
    }
    if (accounts->saves.failing)
        log_printf(accounts->options->log, LOG_LEVEL_NOTE, "the state in %s is saved again",
                   accounts->folder->path);
    accounts->saves.failing = false;
    accounts->saves.saved_ns = accounts->saves.mark.time_ns;
    pins_release(accounts->pins, &accounts->saves.mark);
    if (accounts->outbox)
        accounts->outbox->cleared = accounts->saves.offset;
}

static void encode(struct accounts *accounts, bool stopped)
{
    const struct view_period *period = view_period(accounts->store->cgroups);
    const struct outbox *outbox = accounts->outbox;
    const struct collector *collector = accounts->options->feed->collector;
    struct buffer *bytes = &accounts->folder->bytes;
    struct buffer closing = {0};
    struct error err;

    if (accounts->ledger && ledger_draft_shutdown(accounts->ledger, &closing, &err) < 0)
        closing.failed = true;

    struct state_head head = {
        .boot = buffer_text(&accounts->boot),
        .selection = buffer_text(&accounts->selection),
        .events = buffer_text(&accounts->events),
        .stopped = stopped,
        .end_ns = period->end_ns,
        .end_wall_ns = period->end_wall_ns,
        .active_ns = period->active_ns,
        .covered_ns = period->covered_ns,
        .mark = pins_mark(accounts->pins, period->end_ns),
        .run = accounts->ledger ? ledger_run(accounts->ledger) : (struct ledger_run){0},
        .offset = outbox ? outbox->offset : 0,
        .waiting = outbox ? buffer_text(&outbox->queue) + outbox->head : "",
        .closing = buffer_text(&closing),
    };

    if (pins_hold(accounts->pins) && !collector_list_readings(collector, &head.readings))
        bytes->failed = true;
    state_encode(bytes, &head, accounts->store, collector_tree(collector));
    array_free(&head.readings);
    buffer_free_scratch(&closing, bytes);
    accounts->saves.mark = head.mark;
    accounts->saves.offset = outbox ? outbox_end(outbox) : 0;
}

void saver_begin(struct accounts *accounts, bool stopped)
{
    const uint64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

    encode(accounts, stopped);

    const uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    const uint64_t pause_ns = MAX(cpu_ns * PAUSE_PER_CPU_TIME,
                                  accounts->folder->file_size * (NS_PER_SECOND / BYTES_PER_SECOND));

    accounts->saves.begun++;
    accounts->saves.begun_ns = clock_now_ns();
    accounts->saves.rested_ns =
        accounts->saves.begun_ns + MIN(MAX(pause_ns, SHORTEST_PAUSE_NS), SAVE_PERIOD_NS);
    accounts->saves.look_ns =
        MAX(accounts->saves.begun_ns + LOOK_PERIOD_NS, accounts->saves.rested_ns);
    accounts->saves.tree_changed = false;

    const int result = state_folder_start_saving(accounts->folder);

    if (result < 0)
        end_save(accounts, result);
}

int saver_finish(struct accounts *accounts, uint64_t deadline_ns)
{
    struct state_folder *folder = accounts->folder;

    if (job_finish(&folder->job, deadline_ns))
        end_save(accounts, folder->result);
    return folder->job.running ? -ETIMEDOUT : folder->result;
}
