/* The ledger under stalls, crashes and shortages: it is right, or it says what is missing. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "support/accounts.h"

#define CALLS "-e", WORKLOAD_CALLS

static void set_up(void)
{
    require_root();
    test_cgroup_make("");
}

TestSuite(audit, .init = set_up);

Test(audit, a_child_that_goes_with_its_parent_counts_once)
{
    const char *jobs = textf("^%s/", test_cgroup_path("jobs") + 1);
    const struct served served = serve_begin(CALLS, "-G", jobs, "--ledger", LEDGER);

    for (uint32_t i = 0; i < 20; i++) {
        run_workload("join", test_cgroup_make("jobs/job/child"), "calls", "1000");
        test_cgroup_remove("jobs/job/child");
        test_cgroup_remove("jobs/job");
    }
    await_end_lines(40);
    serve_end(served);
    assert_between(ledger_sum_of_totals(WORKLOAD_CALLS), 20000, 20000);
}

Test(audit, the_roots_totals_leave_idle_time_out)
{
    const struct served served = serve_begin("-e", "cpu-clock", "--depth", "0", "--ledger", LEDGER);

    run_workload("spin-user", "200", "pause", "500");
    serve_end(served);

    struct json_object *root = json_row(ledger_lines(), "cgroup", "/");
    const double all_ns =
        json_number(root, "seconds") * 1e9 * (double)sysconf(_SC_NPROCESSORS_ONLN);
    const double work_ns = ledger_sum_of_totals("cpu-clock");

    assert_between(work_ns, 2e8, INFINITY);
    assert_between(work_ns + json_number(json_object_object_get(root, "idle"), "cpu-clock"),
                   all_ns * 0.9, all_ns * 1.1);
}

static const char *read_to_end(int fd)
{
    struct buffer text = {0};
    char chunk[4096];

    for (ssize_t got; (got = read(fd, chunk, sizeof(chunk))) > 0;)
        buffer_add(&text, chunk, (size_t)got);
    close(fd);
    cr_assert_not_null(text.bytes);
    return keep(text.bytes);
}

static void write_output_to(const void *fd)
{
    dup2(*(const int *)fd, STDOUT_FILENO);
}

/* Nobody reads until the end, so the write hangs as it would on a frozen disk. */
static void check_stalled_output(const int ends[2], const char *name)
{
    const struct served served = serve_begin_with(&(struct launch){
        .argv = ARGV(CALLS, "-G", test_cgroup_pattern(), "--ledger", name),
        .prepare = write_output_to,
        .context = &ends[1],
    });

    close(ends[1]);
    run_jobs(1000, 3);
    process_await(served.process, "hangs; the ledger's lines wait in memory");
    cr_assert_eq(http_get(served.port, "/healthz", "").status, 200);
    cr_assert_gt(page_value(scrape(served), "cgtally_ledger_waiting_lines"), 0);
    kill(served.process->pid, SIGTERM);
    write_text(LEDGER, read_to_end(ends[0]));
    assert_status(process_wait(served.process), 0);
    cr_assert_eq(json_rows_where(ledger_lines(), "type", "end").count, 1000);
    assert_between(ledger_sum_of_totals(WORKLOAD_CALLS), 3000, 3000);
    ledger_check_numbers();
}

Test(audit, a_stalled_pipe_holds_nothing_up_and_gets_every_line)
{
    int ends[2];

    cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);
    check_stalled_output(ends, "/dev/stdout");
}

Test(audit, standard_output_may_be_a_socket)
{
    int ends[2];

    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    check_stalled_output(ends, "-");
}

static void read_input_from(const void *fd)
{
    dup2(*(const int *)fd, STDIN_FILENO);
}

/* Paths of 3 kB, twice in each line, fill the 64 MB in which lines wait. */
Test(audit, lines_that_find_no_room_are_counted_in_a_gap)
{
    const uint32_t made = 13000;
    const char *parent = "deep";
    int ends[2];

    for (uint32_t depth = 0; depth < 12; depth++)
        parent = textf("%s/%0250u", parent, depth);
    parent = test_cgroup_make(parent);
    cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);

    const struct served served = serve_begin_with(&(struct launch){
        .argv = ARGV(CALLS, "-G", test_cgroup_pattern(), "--linger", "0", "--ledger", "-"),
        .prepare = write_output_to,
        .context = &ends[1],
    });
    const int folder = open(parent, O_DIRECTORY | O_CLOEXEC);

    close(ends[1]);
    for (uint32_t i = 0; i < made; i++) {
        const char *name = textf("%u", i);

        if (mkdirat(folder, name, 0755) < 0 || unlinkat(folder, name, AT_REMOVEDIR) < 0)
            cr_assert_fail("cannot make and remove a cgroup: %s", strerror(errno));
    }
    close(folder);
    process_await(served.process, "they are lost");

    struct process *reader = process_start(&(struct launch){
        .argv = ARGV("jq", "-n",
                     "[inputs | if .type == \"end\" then 1 elif .reason == \"lost-lines\" then "
                     ".count else 0 end] | add"),
        .prepare = read_input_from,
        .context = &ends[0],
    });

    close(ends[0]);
    cr_assert(eventually(
        60, page_value(scrape(served), "cgtally_gaps_total", "reason", "lost-lines") >= 1));
    kill(served.process->pid, SIGTERM);
    assert_contains(assert_status(process_wait(served.process), 1)->err, "lines are lost");
    cr_assert_str_eq(assert_status(process_wait(reader), 0)->out, textf("%u\n", made));
}

static void write_messages_to(const void *fd)
{
    dup2(*(const int *)fd, STDERR_FILENO);
}

Test(audit, a_warning_that_nobody_reads_holds_nothing_up)
{
    char said[256] = "";
    int ends[2];

    cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);

    struct served served = {process_start(&(struct launch){
                                .argv = ARGV(CGTALLY, "serve", "--listen", "127.0.0.1:0", ACCOUNTED,
                                             "--max-series", "2"),
                                .prepare = write_messages_to,
                                .context = &ends[1],
                            }),
                            0};

    cr_assert_gt(read(ends[0], said, sizeof(said) - 1), 0);
    assert_contains(said, "serving http");
    served.port = (uint16_t)strtoul(strrchr(said, ':') + 1, NULL, 10);
    /* Through a description of its own, so that the exporter's stays blocking. */
    const int filler = open(textf("/proc/self/fd/%d", ends[1]), O_WRONLY | O_NONBLOCK | O_CLOEXEC);

    while (write(filler, "x", 1) == 1)
        ;
    close(filler);
    close(ends[1]);
    test_cgroup_make("folded");
    cr_assert_eq(page_value(scrape(served), "cgtally_folded_cgroups"), 1);
    kill(served.process->pid, SIGTERM);
    assert_contains(read_to_end(ends[0]), "--max-series 2 is reached");
    assert_status(process_wait(served.process), 0);
}

static void run_containers(uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const char *path = textf("%s/docker-%064u.scope", test_cgroup_directory(""), i);

        cr_assert(mkdir(path, 0755) == 0 && rmdir(path) == 0);
    }
}

Test(audit, six_thousand_containers_wait_for_a_stopped_serve)
{
    const struct served served = serve_begin(ACCOUNTED);

    process_freeze(served.process);
    run_containers(6000);
    kill(served.process->pid, SIGCONT);
    serve_end(served);
    cr_assert_eq(json_rows_where(ledger_lines(), "kind", "container", "whole_life", "true").count,
                 6000);
}

Test(audit, lost_names_are_stated_and_no_such_life_is_called_whole)
{
    const struct served served = serve_begin(ACCOUNTED, "-e", "cpu-clock", "--name-buffer", "4096");

    test_cgroup_make("early");
    scrape(served);
    process_freeze(served.process);
    run_containers(200);
    test_cgroup_remove("early");
    run_workload("join", test_cgroup_make("late"), "spin-user", "300");
    kill(served.process->pid, SIGCONT);
    cr_assert_geq(page_value(scrape(served), "cgtally_gaps_total", "reason", "lost-names"), 1);
    test_cgroup_remove("late");
    serve_end(served);
    assert_contains(served.process->err, "were not heard of");
    cr_assert_geq(json_rows_sum(json_rows_where(ledger_lines(), "reason", "lost-names"), "count"),
                  300);
    json_row(ledger_lines_for("early", "end"), "whole_life", "false");

    struct json_object *late = json_row(ledger_lines_for("late", "end"), "whole_life", "false");

    assert_between(json_number(json_object_object_get(late, "totals"), "cpu-clock"), 2.5e8,
                   json_number(late, "seconds") * 1e9);
}

Test(audit, a_crash_before_any_checkpoint_is_stated_with_its_cpu_time)
{
    const char *before = test_cgroup_make("before");

    require(test_cgroup_is_v2(), "needs cpu.stat");
    run_workload("join", before, "spin-user", "300");

    const struct served served = serve_begin(ACCOUNTED);

    cr_assert(eventually(20, ledger_lines().count == 1));
    run_workload("join", before, "spin-user", "200", "join", test_cgroup_make("after"), "spin-user",
                 "400");
    serve_kill(served);
    serve_end(serve_begin(ACCOUNTED));

    const struct json_rows lines = ledger_lines();

    json_row(lines, "reason", "crash", "previous_run", json_text(lines.items[0], "run"));
    assert_between(json_rows_sum(ledger_lines_for("before", "gap"), "cpu_ns"), 1.8e8, 2.8e8);
    assert_between(json_rows_sum(ledger_lines_for("after", "gap"), "cpu_ns"), 3.8e8, 4.8e8);
}

Test(audit, a_gap_leaves_out_the_children_that_have_lines)
{
    const char *old = test_cgroup_make("parent/old"), *stays = test_cgroup_make("parent/stays");

    require(test_cgroup_is_v2(), "needs cpu.stat");

    const struct served served = serve_begin(ACCOUNTED, "-e", "cpu-clock");

    cr_assert(eventually(20, ledger_lines().count == 1));
    run_workload("join", old, "spin-user", "300", "join", stays, "spin-user", "200");
    cr_assert_eq(rmdir(old), 0);
    cr_assert(eventually(20, ledger_lines_for("parent/old", "end").count == 1));
    serve_kill(served);
    serve_end(serve_begin(ACCOUNTED, "-e", "cpu-clock"));
    assert_between(json_rows_sum(ledger_lines_for("parent", "gap"), "cpu_ns"), 1.2e8, 2.8e8);
}

static double seconds_from_now(const char *date)
{
    struct tm parts = {0};

    cr_assert(strptime(date, "%Y-%m-%dT%H:%M:%S", &parts));
    return difftime(timegm(&parts), time(NULL));
}

Test(audit, a_time_namespace_changes_nothing)
{
    require(run_program("unshare", "-T", "true")->status == 0, "needs time namespaces");
    for (int32_t offset = -1; offset <= 3600; offset += 3601) {
        struct process *process =
            start_program("unshare", "-T", textf("--monotonic=%d", offset), CGTALLY, "serve",
                          "--listen", "127.0.0.1:0", ACCOUNTED);

        process_await(process, "serving http");
        run_jobs(1, 10);
        assert_status(process_stop(process, SIGTERM), 0);

        struct json_object *job = json_row(ledger_lines_for("jobs/0", "end"), "whole_life", "true");

        assert_between(seconds_from_now(json_text(job, "end")), -60, 0);
        unlink(LEDGER);
    }
}

static void limit_descriptors(const void *count)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){*(const rlim_t *)count, *(const rlim_t *)count});
}

static struct served serve_with_few_descriptors(rlim_t more, const char *source)
{
    const rlim_t count = more + 4 * (rlim_t)sysconf(_SC_NPROCESSORS_ONLN);

    return serve_begin_with(&(struct launch){
        .argv = ARGV(ACCOUNTED, "--source", source, "--window", "100ms"),
        .prepare = limit_descriptors,
        .context = &count,
    });
}

Test(audit, idle_connections_cannot_take_the_last_descriptors)
{
    const struct served served = serve_with_few_descriptors(56, "bpf");

    for (uint32_t i = 0; i < 200; i++)
        cr_assert_geq(loopback_connect(served.port), 0);
    run_jobs(3, 10);
    await_end_lines(3);
    cr_assert_gt(page_value(scrape(served), "cgtally_evicted_connections_total"), 0);
    serve_end(served);
    assert_between(ledger_sum_of_totals(WORKLOAD_CALLS), 30, 30);
}

Test(audit, the_read_source_sheds_cgroups_and_says_what_it_cannot_see)
{
    const struct served served = serve_with_few_descriptors(80, "read");

    test_cgroup_make("brief");
    scrape(served);
    test_cgroup_remove("brief");
    run_workload("hop", test_cgroup_make("many"), "300", "1");
    scrape(served);
    serve_end(served);
    assert_contains(served.process->err, "comes and goes between two scans");
    assert_contains(served.process->err, "new cgroups are not counted");
    json_row(ledger_lines(), "type", "start", "sees_brief_cgroups", "false");
    json_row(ledger_lines_for("brief", "end"), "whole_life", "false");
    cr_assert_eq(json_rows_where(ledger_lines(), "within", test_cgroup_path("many")).count, 300);
    assert_between(ledger_calls_of(""), 300, 300);
}

/* A sanitizer's own allocator cannot live with such a limit. */
#ifndef __SANITIZE_ADDRESS__
Test(audit, without_memory_the_last_lines_are_still_written)
{
    const struct served served = serve_begin(ACCOUNTED);

    run_workload("join", test_cgroup_make("a"), "calls", "10");
    scrape(served);

    const rlim_t size =
        strtoull(read_text(textf("/proc/%d/statm", served.process->pid)), NULL, 10) *
        (rlim_t)sysconf(_SC_PAGESIZE);

    cr_assert_eq(prlimit(served.process->pid, RLIMIT_AS, &(struct rlimit){size, size}, NULL), 0);
    for (uint32_t i = 0; i < 10000 && process_is_running(served.process); i++)
        test_cgroup_make(textf("%0200u", i));
    assert_contains(assert_status(process_stop(served.process, SIGTERM), 1)->err, "memory");
    assert_between(ledger_calls_of("a"), 10, 10);
    json_row(ledger_lines(), "type", "stop");
}
#endif

Test(audit, two_events_of_one_name_get_a_message)
{
    const struct served served =
        serve_begin("-e", "software/config=2,name=twin/,software/config=3,name=twin/,cs,cs");

    serve_end(served);
    assert_contains(served.process->err, "two different events are named twin");
    cr_assert_null(strstr(served.process->err, "named cs"));
}

Test(audit, a_number_in_the_configuration_may_have_an_exponent)
{
    const struct served served = serve_begin(
        "--config", scratch_write("serve.json", "{\"budget\": 5.05E+01, \"max-series\": 1e5, "
                                                "\"window\": 25e-1}"));
    const char *page = scrape(served);

    serve_end(served);
    cr_assert_eq(page_value(page, "cgtally_budget_ratio"), 0.505);
    cr_assert_eq(page_value(page, "cgtally_series_limit"), 100000);
}
