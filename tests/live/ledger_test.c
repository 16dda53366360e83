#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/accounts.h"

#define OURS "-e", "faults", "--for-each-cgroup", test_cgroup_pattern(), "--ledger", LEDGER

static void set_up(void)
{
    require_root();
    test_cgroup_make("");
}

TestSuite(ledger, .init = set_up);

static struct json_rows lines_of(const char *path)
{
    return json_rows_parse(read_text(path));
}

static double faults_in(struct json_rows lines, const char *key)
{
    return ledger_sum(lines, key, "faults");
}

static struct json_rows lines_for(const char *name)
{
    return json_rows_where(lines_of(LEDGER), "cgroup", test_cgroup_path(name));
}

static void await_value(struct served served, const char *name, double value)
{
    for (const uint64_t deadline = deadline_in(60); page_value(scrape(served), name) != value;) {
        cr_assert(pause_before(deadline), "%s is %g, not %g", name,
                  page_value(scrape(served), name), value);
        sleep_ms(50);
    }
}

Test(ledger, a_brief_life_is_written_whole_without_any_scrape)
{
    const struct served served = serve_begin(OURS);

    run_workload("join", test_cgroup_make("a"), "faults", "1000");
    test_cgroup_remove("a");
    await_end_lines(1);

    struct json_object *line = json_row(lines_for("a"), "type", "end", "whole_life", "true");

    assert_between(faults_in(lines_for("a"), "totals"), 1000, 1020);
    cr_assert_str_eq(json_text(line, "within"), test_cgroup_path(""));
    cr_assert_lt(strcmp(json_text(line, "start"), json_text(line, "end")), 0);
    serve_end(served);
    json_row(lines_for(""), "type", "shutdown", "whole_life", "false");
}

Test(ledger, totals_add_up_across_checkpoints_and_restarts)
{
    const char *directory = test_cgroup_make("a");

    for (int run = 1; run <= 2; run++) {
        const struct served served = serve_begin(OURS, "--ledger-interval", "50ms");

        run_workload("join", directory, "faults", "1000", "pause", "300");
        scrape(served);
        if (run == 2)
            test_cgroup_remove("a");
        serve_end(served);
    }
    cr_assert_geq(faults_in(lines_for("a"), "so_far"), 1000);
    assert_between(faults_in(lines_for("a"), "totals"), 2000, 2040);
    json_row(lines_for("a"), "type", "end", "whole_life", "false");
}

Test(ledger, it_survives_a_kill)
{
    struct served served = serve_begin(OURS, "--ledger-interval", "1ms");

    run_jobs(50, 20);
    cr_assert(eventually(20, strstr(read_text(LEDGER), "\"type\":\"end\"")));
    process_stop(served.process, SIGKILL);
    assert_status(run_shell("printf '{\"version\":1,\"type\":\"en' >>%s", LEDGER), 0);
    serve_end(serve_begin(OURS));

    const struct json_rows parent = json_rows_where(lines_for("jobs"), "type", "checkpoint");

    assert_between(
        json_number(json_object_object_get(parent.items[parent.count - 1], "so_far"), "faults"),
        1000, 1100);
    json_row(lines_for("jobs"), "type", "shutdown");
}

Test(ledger, rotation_loses_no_line)
{
    const struct served served = serve_begin(OURS);

    run_jobs(10, 20);
    await_value(served, "cgtally_ledger_lines_total", 11);
    cr_assert_eq(rename(LEDGER, scratch_path("ledger.1")), 0);
    run_jobs(5, 20);
    await_value(served, "cgtally_ledger_lines_total", 16);
    cr_assert_eq(rename(LEDGER, scratch_path("ledger.2")), 0);
    kill(served.process->pid, SIGHUP);
    cr_assert(eventually(20, access(LEDGER, F_OK) == 0));
    serve_end(served);
    cr_assert_eq(lines_of(scratch_path("ledger.1")).count, 11);
    cr_assert_eq(lines_of(scratch_path("ledger.2")).count, 5);
    cr_assert_eq(lines_of(LEDGER).count, 4);
}

static void limit_file_size(struct served served, rlim_t bytes)
{
    cr_assert_eq(
        prlimit(served.process->pid, RLIMIT_FSIZE, &(struct rlimit){bytes, RLIM_INFINITY}, NULL),
        0);
}

Test(ledger, a_full_disk_is_reported_and_retried)
{
    const struct served served = serve_begin(OURS);

    limit_file_size(served, 4096);
    run_jobs(50, 20);
    process_await(served.process, "tried again every second");
    cr_assert_gt(page_value(scrape(served), "cgtally_ledger_waiting_lines"), 0);
    limit_file_size(served, RLIM_INFINITY);
    await_value(served, "cgtally_ledger_lines_total", 51);
    assert_between(faults_in(lines_of(LEDGER), "totals"), 1000, 1100);
    assert_contains(process_err(served.process), "can be written again; 0 lines");

    limit_file_size(served, 4096);
    assert_status(process_stop(served.process, SIGTERM), 1);
    assert_contains(process_err(served.process), "4 of the ledger's lines are lost");
    cr_assert_eq(lines_of(LEDGER).count, 51);
}

static double heap_kb(struct served served)
{
    const char *status = read_text(textf("/proc/%d/status", served.process->pid));

    return strtod(strstr(status, "RssAnon:") + strlen("RssAnon:"), NULL);
}

/* Returns the exporter's memory once the series of the jobs are gone. */
static double churn(struct served served, int jobs, double series_before)
{
    struct process *workload = start_workload("join", test_cgroup_make("home"), "jobs",
                                              test_cgroup_make("jobs"), textf("%d", jobs), "20");

    for (double before = 0; process_is_running(workload); sleep_ms(200)) {
        const double now = page_total(scrape(served), "faults", test_cgroup_path("jobs"));

        cr_assert_geq(now, before);
        before = now;
    }
    assert_status(process_wait(workload), 0);
    await_value(served, "cgtally_series", series_before);
    scrape(served);
    sleep_ms(500);
    return heap_kb(served);
}

Test(ledger, ten_thousand_cgroups_come_and_go)
{
    test_cgroup_make("home");
    test_cgroup_make("jobs");

    const struct served served = serve_begin(OURS, "--linger", "1s", "--window", "200ms");
    const double series = page_value(scrape(served), "cgtally_series");
    const double before_kb = churn(served, 1, series);
    const double after_kb = churn(served, 9999, series);
    const char *page = scrape(served);

    await_end_lines(10000);

    const struct json_rows lines = json_rows_where(lines_of(LEDGER), "whole_life", "true");

    cr_assert_eq(lines.count, 10000);
    assert_between(faults_in(lines, "totals"), 200000, 202000);
    cr_assert_eq(page_total(page, "faults", test_cgroup_path("jobs")), faults_in(lines, "totals"));
    cr_assert_eq(page_value(page, "cgtally_lost_names_total"), 0);
    /* A sanitizer holds on to what is freed. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    assert_between(after_kb, 0, before_kb + 2048);
#endif
    cr_log_info("memory: %g kB, then %g kB", before_kb, after_kb);
    serve_end(served);
}
