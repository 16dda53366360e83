/* serve's history and `record --rotate`, against known counts. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/folder.h"
#include "support/cgroups.h"
#include "support/exporter.h"
#include "support/json_rows.h"
#include "support/scratch.h"

#define OURS    "-e", "faults", "--for-each-cgroup", test_cgroup_pattern()
#define STATE   "--state", scratch_path("state"), "--history-interval", "50ms"
#define HISTORY scratch_path("state/" HISTORY_FOLDER)

#define report(...) assert_status(run_cgtally("report", "-j", "-i", __VA_ARGS__), 0)

static void set_up(void)
{
    require_root();
    test_cgroup_make("a");
    mkdir(scratch_path("state"), 0755);
}

TestSuite(history, .init = set_up);

static void fault(const char *cgroup, const char *count)
{
    run_workload("join", test_cgroup_make(cgroup), "faults", count);
}

static double faults_of(const struct process *process, const char *cgroup)
{
    return json_count(json_rows_parse(process->out), "faults", test_cgroup_path(cgroup));
}

static segment_list files_in(const char *folder)
{
    segment_list files = {0};
    struct error err;

    folder_list(&files, folder, &err);
    if (files.items)
        keep(files.items);
    return files;
}

/* The date as report takes it, once the history goes well beyond it. */
static const char *await_next_second(void)
{
    const uint64_t second = clock_read_ns(CLOCK_REALTIME) / NS_PER_SECOND + 2;
    const char *date = textf("@%lu", second);

    cr_assert(eventually(30, run_cgtally("report", "-i", HISTORY, "--from", date)->status == 0));
    return date;
}

Test(history, it_goes_on_across_a_restart_and_a_kill)
{
    struct served served = serve_begin(STATE, OURS);

    fault("a", "1000");
    fault("brief", "500");
    test_cgroup_remove("brief");
    serve_end(served);
    served = serve_begin(STATE, "-e", "cs", OURS);
    fault("a", "2000");

    const char *date = await_next_second();

    fault("a", "4000");
    await_next_second();
    process_stop(served.process, SIGKILL);

    const struct process *all = report(scratch_path("state"));

    assert_between(faults_of(all, "a"), 7000, 7060);
    assert_between(faults_of(all, "brief"), 500, 520);
    assert_contains(all->err, "has no counts for");
    assert_contains(all->err, "it does not count cs");
    assert_contains(json_object_to_json_string(json_row(json_rows_parse(all->out), "event", "cs",
                                                        "cgroup", test_cgroup_path("a"))),
                    "incomplete");
    assert_between(faults_of(report(HISTORY, "--to", date), "a"), 3000, 3040);
    assert_between(faults_of(report(HISTORY, "--from", date), "a"), 4000, 4020);
}

Test(history, clients_do_not_make_it_longer)
{
    const char *socket = scratch_path("socket");
    const struct served served = serve_begin(OURS, "--state", scratch_path("state"),
                                             "--history-interval", "1h", "--socket", socket);

    fault("a", "1000");
    assert_status(run_cgtally("stat", OURS, "--source", "daemon", "--socket", socket, "-I", "5",
                              "--interval-count", "20"),
                  0);
    fault("a", "2000");
    serve_end(served);
    /* It fails unless there is just one row. */
    assert_between(faults_of(report(HISTORY, "--intervals"), "a"), 3000, 3040);
}

/* 0 while there is no file. */
static uint64_t oldest_date_ns(void)
{
    const segment_list files = files_in(HISTORY);

    return files.items && files.count > 0 ? files.items[0].date_ns : 0;
}

Test(history, old_files_are_removed)
{
    const struct served served = serve_begin(STATE, OURS, "--history-age", "400ms");
    const char *other = scratch_write("state/" HISTORY_FOLDER "/notes.rec", "not ours");
    uint64_t first_ns = 0;

    cr_assert(eventually(30, (first_ns = oldest_date_ns()) > 0));
    cr_assert(eventually(30, oldest_date_ns() > first_ns));
    serve_end(served);
    cr_assert_eq(access(other, F_OK), 0);
    cr_assert_null(strstr(report(HISTORY)->err, "no counts"));
}

Test(history, a_folder_that_cannot_be_written_leaves_a_gap_and_stops_nothing)
{
    const char *obstacle = scratch_write("state/" HISTORY_FOLDER, "");
    const struct served served = serve_begin(STATE, OURS);

    process_await(served.process, "the history will have a gap");
    fault("a", "1000");
    assert_between(page_total(scrape(served), "faults", test_cgroup_path("a")), 1000, 1020);
    cr_assert_geq(page_value(scrape(served), "cgtally_history_failures_total"), 1);
    sleep_ms(200);
    unlink(obstacle);
    process_await(served.process, "the history is being written again");
    fault("b", "2000");
    serve_end(served);
    assert_between(faults_of(report(HISTORY), "b"), 2000, 2020);
}

Test(history, record_rotates_and_loses_nothing_between_files)
{
    const char *folder = scratch_path("counts");

    assert_status(run_cgtally("record", OURS, "-o", folder, "-I", "20", "--rotate", "60ms", "--",
                              WORKLOAD, "join", test_cgroup_make("a"), "repeat", "50", "faults",
                              "100", "pause", "10"),
                  0);

    const segment_list files = files_in(folder);
    const struct process *all = report(folder);
    double sum = 0;

    cr_assert_geq(files.count, 2);
    cr_assert_null(strstr(all->err, "no counts"));
    assert_between(faults_of(all, "a"), 5000, 5030);
    ARRAY_FOR_EACH(file, &files)
        sum += faults_of(report(textf("%s/%s", folder, file->name)), "a");
    cr_assert_eq(sum, faults_of(all, "a"));
}

Test(history, one_record_at_a_time_writes_a_folder)
{
    const char *folder = scratch_path("counts");
    struct process *both =
        run_cgtally("record", "-e", "cs", "-o", folder, "--rotate", "1h", "--", CGTALLY, "record",
                    "-e", "cs", "-o", folder, "--rotate", "1h", "--", "true");

    assert_contains(assert_status(both, 2)->err, "another process is recording into");
}
