/*
 * The first formats of the state and of the pins. Both fixtures are of one `serve -e
 * faults,cpu-clock`, which was killed after /web had made 2,000 faults, and /batch 500 and gone.
 */
#include <string.h>

#include "api/session.h"
#include "base/file.h"
#include "count/pins/format.h"
#include "serve/ledger.h"
#include "serve/state.h"
#include "support/exporter.h"
#include "support/scratch.h"

#define MUST(call) cr_assert_geq(call, 0, "%s", err.text)

enum {
    /* The fixture has this room for the description, and then the journal. */
    DESCRIPTION_SIZE = 600,
};

static struct session session;
static struct state_folder *folder;
static struct saved_state saved;
static struct error err;

static void load(const char *fixture, const char **events)
{
    const struct session_options options = {
        .events = {events, 1}, .all_cgroups = true, .blames = true};

    MUST(session_prepare(&session, &options, &err));
    assert_status(run_program("cp", "-r", source_path(fixture), scratch_path("state")), 0);
    MUST(state_folder_open(&folder, scratch_path("state"), &err));
    cr_assert_eq(state_folder_load(folder, &saved, &err), 1, "%s", err.text);
}

static void set_up(void)
{
    /* Another order than the fixtures'. */
    static const char *events = "cs,cpu-clock,faults";

    load("tests/fixtures/state-v1", &events);
}

static void tear_down(void)
{
    saved_state_free(&saved);
    state_folder_close(folder);
    session_end(&session);
}

TestSuite(stored_state, .init = set_up, .fini = tear_down);

static const char *restored_page(void)
{
    const struct exporter_options options = {
        .view = session_view_options(&session), .max_series = 1000, .linger_ns = UINT32_MAX};
    struct store store;
    struct series series = {&store, .options = &options};
    struct snapshot first;
    struct buffer page = {0};

    cr_assert(snapshot_init(&first, session.plan->counter_count));
    for (uint32_t i = 0; i < first.counter_count; i++)
        first.counters[i].split = SPLIT_LEAVES;
    MUST(store_open(&store, &options.view, &err));
    MUST(state_restore(&saved, &store, &first, true, &err));
    MUST(series_add(&series, &first, &err));
    MUST(series_write(&series, EXPOSITION_TEXT, &page, &err));
    series_free(&series);
    store_close(&store);
    snapshot_free(&first);
    return keep(page.bytes);
}

Test(stored_state, totals_of_the_first_format_go_on)
{
    const char *page = restored_page();

    cr_assert_eq(page_total(page, "faults", "/web"), 2000);
    cr_assert_eq(page_total(page, "faults", "/batch"), 500);
    cr_assert_eq(page_total(page, "faults", "/"), 2500);
    cr_assert_eq(page_total(page, "cs", "/"), 0);
}

/* /web had shared a CPU with /batch. The figures are those of the last scrape before the stop. */
Test(stored_waits, those_of_the_first_format_go_on, .fini = tear_down)
{
    static const char *events = "waits,wait_time";

    load("tests/fixtures/state-v1-waits", &events);

    const char *page = restored_page();

    cr_assert_eq(page_total(page, "wait_time", "/web"), 199080306);
    cr_assert_eq(
        page_value(page, "container_perf_wait_seconds_total", "id", "/web", "cause", "neighbours"),
        0.199080306);
    cr_assert_eq(page_value(page, "container_perf_wait_culprit_seconds_total", "id", "/web",
                            "culprit", "/batch"),
                 0.199013761);
    cr_assert_eq(page_value(page, "container_perf_wait_duration_seconds_bucket", "id", "/web", "le",
                            "0.001048576"),
                 0);
    cr_assert_eq(page_value(page, "container_perf_wait_duration_seconds_bucket", "id", "/web", "le",
                            "0.004194304"),
                 138);
}

Test(stored_state, every_cut_is_refused)
{
    for (size_t length = 0; length < saved.bytes.length; length++) {
        struct saved_state cut = {0};

        buffer_add(&cut.bytes, saved.bytes.bytes, length);
        cr_assert_eq(state_decode(&cut, &err), -EINVAL, "%zu bytes", length);
        saved_state_free(&cut);
    }
}

Test(stored_state, a_later_format_is_named)
{
    struct saved_state later = {0};

    buffer_add(&later.bytes, "cgtally state\0\2", 15);
    cr_assert_eq(state_decode(&later, &err), -EINVAL);
    assert_contains(err.text, "format version 2");
    saved_state_free(&later);
}

struct journal_sums {
    uint64_t faults, removals;
};

static int add_event(void *context, const struct cgroup_event *event)
{
    ((struct journal_sums *)context)->removals +=
        event->kind == CGROUP_EVENT_RMDIR && strcmp(event->name, "batch") == 0;
    return 0;
}

static int add_cell(void *context, const struct journal_cell *cell)
{
    ((struct journal_sums *)context)->faults +=
        cell->owner < OWNER_OUTSIDE ? cell->readings[0].count : 0;
    return 0;
}

Test(stored_state, pins_of_the_first_format_are_understood)
{
    struct buffer bytes = {0};
    struct journal_sums sums = {0};

    cr_assert_eq(file_read(&bytes, 1 << 20, "%s", source_path("tests/fixtures/pins-v1")), 0);

    const struct description *description = keep(bytes.bytes);
    const struct buffer journal = {bytes.bytes + DESCRIPTION_SIZE,
                                   .length = bytes.length - DESCRIPTION_SIZE};
    const struct plan *plan = session.plan;

    cr_assert(description_is_sound(description, DESCRIPTION_SIZE, 1 << 16, 1 << 12));
    cr_assert(!description_is_sound(description, DESCRIPTION_SIZE, 64, 1 << 12));
    cr_assert_eq(description->lineage, saved.head.mark.lineage);
    cr_assert_eq(description->committed / 4, journal.length);
    cr_assert_eq(description->counters[0].fingerprint,
                 counter_fingerprint(&plan->counters[plan->events[2].counters[0]]));
    cr_assert_eq(records_visit(&journal, description->counter_count,
                               &(struct record_visitor){add_event, add_cell, .context = &sums}),
                 0);
    cr_assert_eq(sums.faults, 2500);
    cr_assert_eq(sums.removals, 1);
}

static const char *cgroup_line(const char *type, uint32_t id, const char *path, uint32_t within_id,
                               uint32_t ns)
{
    return textf(LEDGER_LINE_START
                 "\"type\":\"%s\",\"run\":\"1\",\"cgroup_id\":%u,\"cgroup\":\"%s\","
                 "\"within_id\":%u,\"%s\":{\"cpu-clock\":%u}}\n",
                 type, id, path, within_id, strcmp(type, "end") ? "so_far" : "totals", ns);
}

Test(stored_state, what_was_written_after_the_last_checkpoints_is_known_once)
{
    const char *text = textf(
        "%s%s" LEDGER_LINE_START "\"type\":\"sync\",\"run\":\"1\",\"cpu_stat\":{\"time\":"
        "\"2026-03-01T14:30:00Z\",\"newest_id\":4,\"usage_ns\":{\"1\":90000,\"2\":5000}}}\n%s%s%s",
        cgroup_line("checkpoint", 3, "/a/b", 2, 100), cgroup_line("checkpoint", 4, "/a/b/c", 3, 40),
        cgroup_line("end", 4, "/a/b/c", 3, 50), cgroup_line("end", 3, "/a/b", 2, 130),
        cgroup_line("end", 5, "/d", 1, 400));
    struct past_run past;
    uint64_t ns;

    past_run_read(&past, text, strlen(text));
    cr_assert(past_run_cpu_time(&past, 2, "/a", &ns) && ns == 5000 + 30);
    cr_assert(past_run_cpu_time(&past, 1, "/", &ns) && ns == 90000 + 30 + 400);
    cr_assert(past_run_cpu_time(&past, 6, "/d", &ns) && ns == 0, "a namesake has no part in it");
    past_run_free(&past);
}
