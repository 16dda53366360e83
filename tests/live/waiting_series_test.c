/* serve's series about waiting. */
#include <signal.h>

#include "base/array.h"
#include "support/accounts.h"
#include "support/contention.h"
#include "support/exporter.h"

#define CAUSES   "container_perf_wait_seconds_total"
#define CULPRITS "container_perf_wait_culprit_seconds_total"
#define SUM      "container_perf_wait_duration_seconds_sum"
#define COUNT    "container_perf_wait_duration_seconds_count"
#define BUCKET   "container_perf_wait_duration_seconds_bucket"

TestSuite(waiting_series, .init = require_root);

static void assert_adds_up(const char *page, const char *id)
{
    const double seconds = page_total(page, "wait_time", id) / 1e9;
    const double waits = page_total(page, "waits", id);

    assert_between(page_sum(page, CAUSES, "id", id), seconds - 1e-6, seconds + 1e-6);
    assert_between(page_value(page, SUM, "id", id), seconds - 1e-6, seconds + 1e-6);
    assert_between(page_value(page, COUNT, "id", id), waits, waits);
    assert_between(page_value(page, BUCKET, "id", id, "le", "+Inf"), waits, waits);
}

static bool names(struct served served, const char *culprit)
{
    return page_count(scrape(served), CULPRITS, "id", test_cgroup_path("victim"), "culprit",
                      test_cgroup_path(culprit)) == 1;
}

static size_t count_named(const char *page, const char *id)
{
    return page_count(page, CULPRITS, "id", id) -
           page_count(page, CULPRITS, "id", id, "culprit", "(other)");
}

Test(waiting_series, they_add_up_never_fall_and_name_the_latest_culprits)
{
    static const char *const causes[] = {"neighbours", "self", "throttled", "idle", "unknown"};
    const char *id = test_cgroup_path("victim");
    const struct served served = serve_begin("-G", test_cgroup_pattern(), "--window", "1s");
    double before[LENGTH_OF(causes)] = {0};
    struct process *early[4];

    start_hog("victim", 0, -10);
    for (size_t i = 0; i < LENGTH_OF(early); i++)
        early[i] = start_hog(textf("early%zu", i), 0, -10);
    for (uint32_t round = 0; round < 5; round++) {
        sleep_ms(100);

        const char *page = scrape(served);

        assert_adds_up(page, id);
        for (size_t i = 0; i < LENGTH_OF(causes); i++) {
            const double now = page_value(page, CAUSES, "id", id, "cause", causes[i]);

            cr_assert_geq(now, before[i]);
            before[i] = now;
        }
    }
    cr_assert(eventually(10, count_named(scrape(served), id) == 3));
    for (size_t i = 0; i < LENGTH_OF(early); i++)
        process_stop(early[i], SIGKILL);
    start_hog("late", 0, -10);
    cr_assert(eventually(20, names(served, "late")));

    const char *page = scrape(served);

    cr_assert_eq(count_named(page, id), 3);
    require_program("promtool");
    assert_status(
        process_run(&(struct launch){.argv = ARGV("promtool", "check", "metrics"), .input = page}),
        0);
    serve_end(served);
}

/* The victim has ended before the last scrape, so nothing is to be added after it. */
static void assert_series_outlast_a_kill(const char *const *options)
{
    const char *id = test_cgroup_path("victim");
    const struct launch serve = {.argv = argv_join(ARGV("-G", test_cgroup_pattern()), options)};
    struct served served = serve_begin_with(&serve);
    struct process *victim = start_hog("victim", 0, -10);

    start_hog("hog", 0, -10);
    cr_assert(eventually(20, names(served, "hog")));
    sleep_ms(200);
    process_stop(victim, SIGKILL);

    const char *before = scrape(served);

    serve_kill(served);
    served = serve_begin_with(&serve);

    const char *after = scrape(served);

    assert_adds_up(after, id);
    cr_assert_eq(page_value(after, CAUSES, "id", id, "cause", "neighbours"),
                 page_value(before, CAUSES, "id", id, "cause", "neighbours"));
    cr_assert_eq(page_sum(after, CULPRITS, "id", id), page_sum(before, CULPRITS, "id", id));
    cr_assert_eq(page_sum(after, BUCKET, "id", id), page_sum(before, BUCKET, "id", id));
    serve_end(served);
}

Test(waiting_series, they_go_on_from_the_state_after_a_kill)
{
    assert_series_outlast_a_kill(ARGV("--state", STATE));
}

Test(waiting_series, they_go_on_from_the_pins_after_a_kill)
{
    accounts_set_up();
    assert_series_outlast_a_kill(ARGV("--state", STATE, "--pin", PINS));
}

static double blamed_on_other(const char *page)
{
    return page_sum(page, CULPRITS, "id", test_cgroup_path("victim"), "culprit", "(other)");
}

Test(waiting_series, a_hog_that_is_not_selected_is_the_culprit_other_also_after_a_kill)
{
    const char *id = test_cgroup_path("victim");
    const struct launch serve = {.argv = ARGV("-G", id, "--state", STATE)};

    test_cgroup_make("victim");

    struct served served = serve_begin_with(&serve);

    start_hog("hog", 0, -10);

    struct process *victim = start_hog("victim", 0, -10);

    cr_assert(eventually(20, blamed_on_other(scrape(served)) > 0.1));
    process_stop(victim, SIGKILL);

    const char *before = scrape(served);

    cr_assert_eq(blamed_on_other(before),
                 page_value(before, CAUSES, "id", id, "cause", "neighbours"));
    serve_kill(served);
    served = serve_begin_with(&serve);
    cr_assert_eq(blamed_on_other(scrape(served)), blamed_on_other(before));
    serve_end(served);
}

static double blamed_on_hog(const struct process *blame)
{
    return blame->status == 0 ? blamed_on(json_rows_parse(blame->out), "victim", "hog") : 0;
}

Test(waiting_series, blame_reads_the_daemons_socket_and_its_history)
{
    const char *socket = scratch_path("socket");
    const struct served served =
        serve_begin("--socket", socket, "--state", STATE, "--history-interval", "100ms");

    start_hog("victim", 0, 0);
    start_hog("hog", 0, 0);
    cr_assert_gt(blamed_on_hog(assert_status(
                     run_cgtally("blame", "-j", "--source", "daemon", "--socket", socket), 0)),
                 0);
    serve_end(served);
    cr_assert_gt(blamed_on_hog(assert_status(run_cgtally("blame", "-j", "-i", STATE), 0)), 0);
}

static double victims_p99(struct process *run)
{
    return json_count(json_rows_parse(assert_status(run, 0)->out), "wait_p99",
                      test_cgroup_path("victim"));
}

Test(waiting_series, the_daemons_socket_and_its_history_have_the_percentiles)
{
    const char *socket = scratch_path("socket");
    const struct served served =
        serve_begin("--socket", socket, "--state", STATE, "--history-interval", "100ms");

    start_hog("victim", 0, 0);
    start_hog("hog", 0, 0);
    cr_assert_gt(victims_p99(run_cgtally("stat", "-j", "-e", "wait_p99", "--source", "daemon",
                                         "--socket", socket)),
                 0);
    serve_end(served);
    cr_assert_gt(victims_p99(run_cgtally("report", "-j", "-e", "wait_p99", "-i", STATE)), 0);
}
