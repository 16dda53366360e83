/* Commands and the library on the counters of a running `serve`, against known counts. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/socket.h"
#include "base/clock.h"
#include "cgtally.h"
#include "support/cgroups.h"
#include "support/exporter.h"
#include "support/scratch.h"
#include "support/stat_run.h"

#define SOCKET  "--socket", scratch_path("socket")
#define OURS    "--for-each-cgroup", test_cgroup_pattern()
#define SHARED  "--source", "daemon", SOCKET
#define OPEN    SOCKET, "--socket-group", textf("%d", NOBODY)
#define BRIEFLY "--timeout", "20", "-j"

static void set_up(void)
{
    require_root();
    test_cgroup_make("a");
}

TestSuite(sharing, .init = set_up);

static void fault(const char *cgroup, const char *count)
{
    run_workload("join", test_cgroup_make(cgroup), "faults", count);
}

static double faults_of(struct json_rows rows, const char *cgroup)
{
    return json_count(rows, "faults", test_cgroup_path(cgroup));
}

static bool has_counters(const struct process *process)
{
    return run_shell("ls -l /proc/%d/fd | grep -E 'perf_event|bpf'", process->pid)->status == 0;
}

static int connect_raw(void)
{
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    struct error err;

    cr_assert_eq(socket_address(&address, scratch_path("socket"), &err), 0);
    cr_assert_eq(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    return fd;
}

static void read_to_the_end(int fd)
{
    char bytes[4096];

    while (read(fd, bytes, sizeof(bytes)) > 0)
        continue;
    close(fd);
}

Test(sharing, each_client_counts_from_its_own_start_to_its_own_end)
{
    const struct served served = serve_begin(SOCKET, "-e", "cs,page-faults", OURS);

    fault("a", "7000");

    struct stat_run *first = stat_begin(SOCKET, "-e", "faults", OURS);

    fault("a", "1000");

    struct stat_run *second = stat_begin(SOCKET, "-e", "faults", "--metric", "twice=2 * faults",
                                         "-G", test_cgroup_path("a"));

    cr_assert(has_counters(served.process) && !has_counters(first->process));
    fault("a", "2000");
    fault("brief", "500");
    test_cgroup_remove("brief");
    scrape(served);

    const struct json_rows early = stat_end(first);

    fault("a", "4000");
    stat_send(second, "disable");
    fault("a", "9000");
    stat_send(second, "enable");
    fault("a", "300");

    const struct json_rows late = stat_end(second);

    assert_between(faults_of(early, "a"), 3000, 3040);
    assert_between(faults_of(early, "brief"), 500, 520);
    assert_between(faults_of(late, "a"), 6300, 6360);
    cr_assert_eq(json_number(json_row(late, "metric", "twice"), "value"), 2 * faults_of(late, "a"));
    assert_between(page_total(scrape(served), "page-faults", test_cgroup_path("a")), 23300, 23420);
    serve_end(served);
    cr_assert_neq(access(scratch_path("socket"), F_OK), 0);
}

Test(sharing, a_client_may_select_what_serve_does_not)
{
    const struct served served = serve_begin(SOCKET, "--depth", "0");
    struct stat_run *run = stat_begin(SHARED, "-e", "user_time,cpu-clock", OURS);

    run_workload("join", test_cgroup_make("b"), "spin-user", "100");

    const struct json_rows rows = stat_end(run);

    assert_between(json_count(rows, "user_time", test_cgroup_path("b")), 60e6, 140e6);
    cr_assert_eq(json_count(rows, "user_time", test_cgroup_path("a")), 0);
    serve_end(served);
}

Test(sharing, whole_cpus_and_single_cpus_come_from_it_too)
{
    const struct served served = serve_begin(SOCKET, "-e", WORKLOAD_CALLS, "-e", "faults");
    const char *file = scratch_path("all.rec");
    struct stat_run *on_0 = stat_begin(SHARED, "-e", "faults", "-C", "0", OURS);

    run_workload("pin", "0", "join", test_cgroup_make("a"), "faults", "1000");
    if (sysconf(_SC_NPROCESSORS_ONLN) > 1)
        run_workload("pin", "1", "join", test_cgroup_make("a"), "faults", "5000");
    assert_between(faults_of(stat_end(on_0), "a"), 1000, 1020);

    assert_status(run_cgtally("record", SHARED, "-a", "-e", "faults", "-o", file, "--", WORKLOAD,
                              "faults", "30000"),
                  0);

    const struct json_rows rows =
        json_rows_parse(assert_status(run_cgtally("report", "-i", file, "-j"), 0)->out);

    cr_assert_geq(json_number(json_row(rows, "event", "faults"), "value"), 30000);
    serve_end(served);
}

Test(sharing, its_group_needs_no_root_and_nobody_else_can_connect)
{
    struct served served = serve_begin(SOCKET, "-e", WORKLOAD_CALLS);

    assert_contains(assert_status(run_as_nobody(CGTALLY, "stat", SHARED), 1)->err,
                    "permission denied");
    serve_end(served);
    served = serve_begin(SOCKET, "--socket-group", textf("%d", NOBODY), "-e", WORKLOAD_CALLS);

    /* Only root can look up a tracepoint, so this goes by the name that serve has for it. */
    struct stat_run *run = stat_begin_with(
        &(struct launch){.argv = ARGV(SOCKET, "-e", WORKLOAD_CALLS, OURS), .as_nobody = true});

    run_workload("join", test_cgroup_make("a"), "calls", "1234");
    assert_between(json_count(stat_end(run), WORKLOAD_CALLS, test_cgroup_path("a")), 1234, 1234);
    assert_contains(assert_status(run_as_nobody(CGTALLY, "stat", SHARED, BRIEFLY), 0)->out,
                    WORKLOAD_CALLS);
    serve_end(served);
}

Test(sharing, a_group_that_serve_may_not_give_comes_with_the_remedy)
{
    require_program("setpriv");

    struct process *serve =
        run_program("setpriv", "--bounding-set", "-chown", "--inh-caps", "-chown", CGTALLY, "serve",
                    "--listen", "127.0.0.1:0", "-e", "faults", OPEN);

    assert_contains(assert_status(serve, 1)->err, textf("SupplementaryGroups=%d", NOBODY));
}

Test(sharing, auto_counts_by_itself_what_serve_lacks_or_only_estimates)
{
    struct served served = serve_begin(SOCKET, "-e", "cs");
    struct stat_run *run = stat_begin(SOCKET, "-e", "cs,faults", OURS);

    cr_assert(has_counters(run->process));
    fault("a", "1000");
    assert_between(faults_of(stat_end(run), "a"), 1000, 1020);
    assert_contains(assert_status(run_cgtally("stat", SHARED, "-e", "faults"), 2)->err,
                    "it does not count faults");
    assert_contains(assert_status(run_cgtally("stat", SHARED, "--", "true"), 2)->err,
                    "needs counters of its own");
    serve_end(served);

    served = serve_begin(SOCKET, "-e", "cs", "--budget", "1");
    assert_contains(assert_status(run_cgtally("stat", SOCKET, "-v", "-e", "cs", BRIEFLY), 0)->err,
                    "under a budget");
    serve_end(served);
    assert_contains(assert_status(run_cgtally("stat", SHARED), 1)->err, "cannot connect");
}

Test(sharing, auto_counts_by_itself_what_serves_hook_cannot)
{
    if (run_cgtally("stat", "--hook", "perf-event", "--timeout", "1")->status != 0)
        cr_skip_test("the perf-event hook would not fire here");

    const struct served served =
        serve_begin(SOCKET, "--hook", "perf-event", "-e", "cpu-clock,wait_time,cycles");
    struct stat_run *waits = stat_begin(SOCKET, "-e", "wait_time", OURS);
    struct stat_run *metric = stat_begin(SOCKET, "-M", "tasks_waiting", OURS);
    /* Without a PMU, counters of its own would do no better. */
    struct stat_run *others = stat_begin(SOCKET, "-e", "cpu-clock,cycles", OURS);

    cr_assert(has_counters(waits->process) && has_counters(metric->process));
    cr_assert(!has_counters(others->process));
    cr_assert_eq(json_count(stat_end(waits), "wait_time", test_cgroup_path("a")), 0);
    serve_end(served);
}

Test(sharing, auto_does_not_take_another_hierarchy_for_its_own)
{
    const char *other =
        run_shell("awk '$3 == \"cgroup\" { printf \"%%s\", $2; exit }' /proc/mounts")->out;

    if (!test_cgroup_is_v2() || !*other)
        cr_skip_test("needs a v1 hierarchy beside cgroup2");

    struct served served = serve_begin(SOCKET, "-e", "faults", "--cgroup-root", other);
    struct stat_run *run = stat_begin(SOCKET, "-e", "faults", OURS);

    fault("a", "1000");
    assert_between(faults_of(stat_end(run), "a"), 1000, 1020);
    serve_end(served);
    served = serve_begin(SOCKET, "-e", "faults", "--cgroup-root", test_cgroup_mount());
    cr_assert(!has_counters(stat_begin(SOCKET, "-e", "faults", OURS)->process));
    serve_end(served);
}

static void assert_refused(struct process *client, int status, const char *reason)
{
    assert_contains(assert_status(client, status)->err, reason);
    cr_assert_str_empty(client->out);
}

#define stat_as_nobody(...) run_as_nobody(CGTALLY, "stat", BRIEFLY, __VA_ARGS__)

Test(sharing, an_option_that_serves_counters_cannot_honour_is_refused)
{
    const struct served served = serve_begin(OPEN, "-e", WORKLOAD_CALLS, "-e", "faults");

    assert_refused(stat_as_nobody(SOCKET, "-e", WORKLOAD_CALLS, "--filter", "common_pid==1"), 1,
                   "--filter needs counters of its own");
    assert_refused(stat_as_nobody(SHARED, "-e", WORKLOAD_CALLS, "-e", "faults", "--all-user"), 2,
                   "--all-user needs counters of its own");
    assert_refused(stat_as_nobody(SHARED, "-e", "page-faults", "--all-user"), 2,
                   "its faults differs in its modifiers");
    for (const char *const *option = ARGV("--all-kernel", "-d"); *option; option++)
        assert_refused(run_cgtally("stat", SHARED, BRIEFLY, *option), 2,
                       textf("%s needs counters of its own", *option));
    serve_end(served);
}

Test(sharing, auto_is_as_strict_with_a_tracepoint_that_only_serve_can_look_up)
{
    const struct served served = serve_begin(OPEN, "-e", WORKLOAD_CALLS, "--budget", "1");

    assert_refused(stat_as_nobody(SOCKET, "-e", WORKLOAD_CALLS), 1, "under a budget");
    serve_end(served);
}

Test(sharing, some_cpus_do_not_pass_for_all)
{
    require(sysconf(_SC_NPROCESSORS_ONLN) > 1, "needs two CPUs");

    const struct served served = serve_begin(OPEN, "-e", WORKLOAD_CALLS, "-e", "faults", "-C", "0");

    assert_refused(stat_as_nobody(SOCKET, "-e", WORKLOAD_CALLS), 1, "-C 0 shows");
    assert_refused(stat_as_nobody(SHARED), 2, "-C 0 shows");
    assert_refused(stat_as_nobody(SHARED, "-e", "faults"), 2, "it counts faults only with -C 0");
    assert_contains(assert_status(stat_as_nobody(SHARED, "-C", "0"), 0)->out, WORKLOAD_CALLS);
    serve_end(served);
}

Test(sharing, when_serve_stops_auto_goes_on_alone)
{
    const struct served served = serve_begin(SOCKET, "-e", "faults");
    struct stat_run *lenient = stat_begin(SOCKET, "-e", "faults", OURS);
    struct stat_run *strict = stat_begin(SHARED, "-e", "faults", OURS);

    fault("a", "1000");
    serve_end(served);
    process_await(strict->process, "has stopped");
    assert_contains(assert_status(process_stop(strict->process, SIGINT), 1)->err,
                    "did not come back");
    assert_between(faults_of(json_rows_parse(strict->process->out), "a"), 1000, 1020);
    process_await(lenient->process, "counters of its own");
    stat_send(lenient, "ping");
    fault("a", "2000");
    assert_between(faults_of(stat_end(lenient), "a"), 3000, 3040);
}

static double seconds_after(const char *text, const char *words)
{
    assert_contains(text, words);
    return strtod(strstr(text, words) + strlen(words), NULL);
}

Test(sharing, without_root_a_client_goes_on_with_the_next_serve)
{
    struct served served = serve_begin(OPEN, "-e", "faults", "-e", WORKLOAD_CALLS);
    struct stat_run *by_key = stat_begin_with(
        &(struct launch){.argv = ARGV(SOCKET, "-e", "faults", OURS), .as_nobody = true});
    struct stat_run *by_name = stat_begin_with(
        &(struct launch){.argv = ARGV(SOCKET, "-e", WORKLOAD_CALLS, OURS), .as_nobody = true});

    run_workload("join", test_cgroup_make("a"), "faults", "1000", "calls", "100");

    const uint64_t before_ns = clock_now_ns();

    serve_end(served);

    const uint64_t gone_ns = clock_now_ns();

    run_workload("join", test_cgroup_make("a"), "faults", "7000", "calls", "7");

    const uint64_t absent_ns = clock_now_ns() - gone_ns;

    served = serve_begin(OPEN, "-e", WORKLOAD_CALLS, "-e", "cs,faults");
    process_await(by_key->process, "is back; ");
    process_await(by_name->process, "is back; ");
    assert_between(seconds_after(process_err(by_key->process), "is back; "),
                   (double)absent_ns / 1e9, (double)(clock_now_ns() - before_ns) / 1e9);
    run_workload("join", test_cgroup_make("a"), "faults", "2000", "calls", "20");
    assert_between(faults_of(stat_end(by_key), "a"), 3000, 3040);
    assert_between(json_count(stat_end(by_name), WORKLOAD_CALLS, test_cgroup_path("a")), 120, 120);
    serve_end(served);
}

Test(sharing, a_command_outlives_serve_and_its_counts_are_recorded)
{
    struct served served = serve_begin(SOCKET, "-e", "faults");
    const char *file = scratch_path("a.rec"), *flag = scratch_path("flag");
    struct process *record = start_program(
        CGTALLY, "record", SHARED, "-e", "faults", OURS, "-I", "20", "-o", file, "--", "sh", "-c",
        textf("echo ready; until [ -e '%s' ]; do sleep 0.05; done; echo finished", flag));

    process_await(record, "ready");
    fault("a", "1000");
    fault("brief", "500");
    test_cgroup_remove("brief");
    serve_end(served);
    served = serve_begin(SOCKET, "-e", "cs");
    process_await(record, "it does not count faults");
    write_text(flag, "");
    assert_contains(assert_status(process_wait(record), 1)->out, "finished");
    serve_end(served);

    const struct json_rows rows =
        json_rows_parse(assert_status(run_cgtally("report", "-i", file, "-j"), 0)->out);

    assert_between(faults_of(rows, "a"), 1000, 1020);
    assert_between(faults_of(rows, "brief"), 500, 520);
}

Test(sharing, a_client_that_learns_of_the_stop_only_at_its_end_says_so)
{
    const struct served served = serve_begin(SOCKET, "-e", "faults");
    struct stat_run *run = stat_begin(SHARED, "-e", "faults", OURS);

    process_freeze(run->process);
    serve_end(served);
    kill(run->process->pid, SIGINT);
    assert_contains(assert_status(process_stop(run->process, SIGCONT), 1)->err, "were not counted");
}

Test(sharing, an_interval_without_serve_has_no_numbers)
{
    const struct served served = serve_begin(SOCKET, "-e", "faults");
    struct stat_run *run =
        stat_begin(SHARED, "-e", "faults", "-I", "1h", "-G", test_cgroup_path("a"));

    serve_end(served);
    stat_send(run, "enable");

    const struct json_rows rows =
        json_rows_parse(assert_status(process_stop(run->process, SIGINT), 1)->out);

    cr_assert(rows.count > 0 && !json_has(rows.items[rows.count - 1], "value"), "%s", rows.text);
}

static uint64_t bytes_read_by(const struct process *process)
{
    return strtoull(read_text(textf("/proc/%d/io", process->pid)) + strlen("rchar:"), NULL, 10);
}

/* The first delivery may have been on its way already, and the second may be the same one's rest.
 */
static void await_unasked_counts(const struct process *client)
{
    for (uint32_t i = 0; i < 3; i++) {
        const uint64_t before = bytes_read_by(client);

        cr_assert(eventually(30, bytes_read_by(client) > before));
    }
}

Test(sharing, a_killed_serve_takes_only_its_last_moments_along)
{
    const struct served served = serve_begin(SOCKET, "-e", "faults", "--depth", "0");
    struct stat_run *run = stat_begin(SOCKET, "-e", "faults", OURS);

    fault("a", "1000");
    await_unasked_counts(run->process);
    process_stop(served.process, SIGKILL);
    process_await(run->process, "counters of its own");
    assert_between(faults_of(stat_end(run), "a"), 1000, 1020);
    cr_assert_gt(seconds_after(run->process->err, "of its own; "), 0);
}

Test(sharing, a_stopped_or_malformed_client_harms_only_itself)
{
    const struct served served = serve_begin(SOCKET, "-e", "faults", OURS);
    struct stat_run *stopped = stat_begin(SHARED, "-e", "faults", OURS);
    struct stat_run *good = stat_begin(SHARED, "-e", "faults", OURS);
    const int deaf = connect_raw(), malformed = connect_raw();
    char requests[4096];

    process_freeze(stopped->process);
    memset(requests, SOCKET_REQUEST, sizeof(requests));
    cr_assert_eq(write(deaf, requests, sizeof(requests)), (ssize_t)sizeof(requests));
    cr_assert_eq(write(malformed, "GET /", 5), 5);
    read_to_the_end(malformed);
    close(connect_raw());
    run_workload("join", test_cgroup_make(""), "jobs", test_cgroup_make("jobs"), "100", "50");
    scrape(served);

    const double faults = faults_of(stat_end(good), "jobs");

    assert_between(faults, 5000, 5500);
    kill(stopped->process->pid, SIGCONT);
    cr_assert_eq(faults_of(stat_end(stopped), "jobs"), faults);
    assert_contains(process_err(served.process), "it sent what is no request");
    serve_end(served);
    close(deaf);
}

Test(sharing, one_user_cannot_take_every_place)
{
    const struct served served =
        serve_begin(SOCKET, "--socket-group", textf("%d", NOBODY), "-e", "faults", OURS);

    for (int32_t i = 0; i < 32; i++)
        connect_raw();
    assert_contains(assert_status(run_cgtally("stat", SHARED), 1)->err, "too many clients");
    assert_status(run_as_nobody(CGTALLY, "stat", SHARED, "-e", "faults", OURS, BRIEFLY), 0);
    assert_contains(process_err(served.process), "32 of one user");
    serve_end(served);
}

Test(sharing, it_replaces_only_a_socket_that_is_dead)
{
    const struct served first = serve_begin(SOCKET, "-e", "faults", OURS);
    const char *file = scratch_write("precious", "text");
    struct stat status;

    cr_assert(stat(scratch_path("socket"), &status) == 0 && (status.st_mode & 0777) == 0660);
    assert_contains(assert_status(run_cgtally("serve", "--listen", "127.0.0.1:0", SOCKET), 1)->err,
                    "already in use");
    assert_status(run_cgtally("serve", "--listen", "127.0.0.1:0", "--socket", file), 2);
    cr_assert_str_eq(read_text(file), "text");
    process_stop(first.process, SIGKILL);

    const struct served second = serve_begin(SOCKET, "-e", "faults", OURS);

    assert_status(run_cgtally("stat", SHARED, "-e", "faults", OURS, BRIEFLY), 0);
    serve_end(second);
}

Test(sharing, the_library_uses_it)
{
    const struct served served = serve_begin(SOCKET, "-e", "faults", OURS);
    const struct cgtally_options options = {
        .size = sizeof(options), .events = "faults", .cgroups = test_cgroup_path("a")};
    struct cgtally_snapshot snapshot = {.size = sizeof(snapshot)};
    struct cgtally_value value = {.size = sizeof(value)};
    struct cgtally_error error;
    struct cgtally *tally;

    setenv("CGTALLY_SOCKET", scratch_path("socket"), 1);
    cr_assert_eq(cgtally_open(&tally, &options, &error), 0, "%s", error.message);
    cr_assert(!has_counters(&(struct process){.pid = getpid()}));
    for (int32_t round = 1; round <= 2; round++) {
        fault("a", textf("%d", 1000 * round));
        cr_assert_eq(cgtally_wait(tally, 10, &error), 0);
        cr_assert_eq(cgtally_take(tally, &snapshot, &error), 1, "%s", error.message);
        cr_assert_eq(cgtally_get_value(tally, 0, 0, &value), 0);
        if (value.flags & CGTALLY_SHARED)
            note_shared_slice();
        assert_between(value.count, 1000 * round, 1000 * round + 20);
    }
    cgtally_close(tally);
    serve_end(served);
}

static bool is_readable(int fd, int32_t milliseconds)
{
    struct pollfd ready = {.fd = fd, .events = POLLIN};

    return poll(&ready, 1, milliseconds) == 1 && ready.revents == POLLIN;
}

Test(sharing, the_librarys_descriptor_outlasts_serve)
{
    const struct served served = serve_begin(SOCKET, "-e", "faults");
    const struct cgtally_options options = {.size = sizeof(options), .events = "faults"};
    struct cgtally_error error;
    struct cgtally *tally;

    setenv("CGTALLY_SOCKET", scratch_path("socket"), 1);
    cr_assert_eq(cgtally_open(&tally, &options, &error), 0, "%s", error.message);

    const int fd = cgtally_fd(tally);

    serve_end(served);
    while (!has_counters(&(struct process){.pid = getpid()})) {
        cr_assert(is_readable(fd, 30000));
        cr_assert_eq(cgtally_wait(tally, 0, &error), 0, "%s", error.message);
    }
    cr_assert_eq(cgtally_fd(tally), fd);
    cr_assert(eventually(30, cgtally_wait(tally, 0, &error) == 0 && !is_readable(fd, 0)));
    test_cgroup_make("new");
    cr_assert(is_readable(fd, 30000));
    cgtally_close(tally);
}
