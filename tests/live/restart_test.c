/* --state and --pin: what a restart keeps, and what it says of the rest. */
#include <bpf/bpf.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "support/accounts.h"

TestSuite(restart, .init = accounts_set_up);

static void make_calls(const char *name, uint32_t count)
{
    run_workload("join", test_cgroup_make(name), "calls", textf("%u", count));
}

static void assert_calls(struct served served, const char *name, double count)
{
    assert_between(page_total(scrape(served), WORKLOAD_CALLS, test_cgroup_path(name)), count,
                   count);
}

/* The one line that states a gap, apart from those with the cgroups' CPU time. */
static struct json_object *gap_line(const char *reason)
{
    const struct json_rows gaps = json_rows_where(ledger_lines(), "type", "gap", "reason", reason);

    cr_assert(gaps.count > 0 && !json_has(gaps.items[0], "cgroup"), "%s", gaps.text);
    return gaps.items[0];
}

static void assert_no_gap(void)
{
    cr_assert_eq(json_rows_where(ledger_lines(), "type", "gap").count, 0, "%s", read_text(LEDGER));
}

Test(restart, with_a_state_the_series_go_on_and_the_pause_is_a_gap)
{
    struct served served = serve_begin(SAVED);

    make_calls("a", 100);
    run_jobs(1, 7);
    await_end_lines(1);
    serve_end(served);
    run_workload("join", test_cgroup_make("a"), "calls", "5", "spin-user", "300");

    served = serve_begin(SAVED);
    make_calls("a", 30);
    assert_calls(served, "a", 130);
    assert_calls(served, "jobs/0", 7);
    cr_assert_eq(page_value(scrape(served), "cgtally_gaps_total", "reason", "stopped"), 1);
    serve_end(served);
    assert_contains(served.process->err, "were not counted while serve was stopped");
    assert_between(ledger_calls_of("a"), 130, 130);
    assert_between(ledger_sum_of_totals(WORKLOAD_CALLS), 137, 137);
    cr_assert(json_has(gap_line("stopped"), "previous_run"));
    if (test_cgroup_is_v2())
        assert_between(json_rows_sum(ledger_lines_for("a", "gap"), "cpu_ns"), 2.5e8, 4e8);
    ledger_check_numbers();
}

Test(restart, without_pins_a_crash_keeps_all_that_was_scraped)
{
    struct served served = serve_begin(SAVED, "-A");

    make_calls("a", 100);
    make_calls("gone", 9);
    scrape(served);
    serve_kill(served);
    test_cgroup_remove("gone");

    served = serve_begin(SAVED, "-A");
    make_calls("a", 1);
    assert_between(
        page_sum(scrape(served), "container_perf_events_total", "id", test_cgroup_path("a")), 101,
        101);
    serve_end(served);
    gap_line("crash");
    assert_between(ledger_calls_of("gone"), 9, 9);
    assert_between(ledger_sum_of_totals(WORKLOAD_CALLS), 110, 110);
    ledger_check_numbers();
}

Test(restart, pins_count_through_a_crash_and_a_life_stays_whole)
{
    const char *container = textf("docker-%064d.scope", 1);
    const char *config =
        scratch_write(textf("host/var/lib/docker/containers/%064d/config.v2.json", 1),
                      "{\"Name\":\"/web\",\"Config\":{\"Image\":\"nginx:1.27\"}}");
    struct served served = serve_begin(PINNED, "--host-root", scratch_path("host"));

    make_calls(container, 100);
    cr_assert_eq(page_value(scrape(served), "cgtally_pinned"), 1);
    cr_assert(eventually(
        20, run_program("zgrep", "-q", "nginx", scratch_path("state/totals"))->status == 0));
    serve_kill(served);
    make_calls(container, 20);
    test_cgroup_remove(container);
    unlink(config);
    run_jobs(3, 5);

    served = serve_begin(PINNED, "--host-root", scratch_path("host"));
    await_end_lines(4);
    serve_end(served);
    assert_contains(served.process->err, "the kernel went on counting");
    json_row(ledger_lines_for(container, "end"), "whole_life", "true", "image", "nginx:1.27");
    json_row(ledger_lines_for("jobs/2", "end"), "whole_life", "true");
    json_row(ledger_lines(), "type", "start", "resumed", "true");
    assert_between(ledger_calls_of(container), 120, 120);
    assert_between(ledger_calls_of("jobs"), 15, 15);
    assert_no_gap();
}

/* A group whose leader BPF never reads has to outlive that leader's descriptor. */
Test(restart, pins_count_through_an_orderly_stop)
{
    const char *group = "{cpu-clock,faults,cs}";

    serve_end(serve_begin(PINNED, "-e", group));
    run_workload("join", test_cgroup_make("a"), "faults", "500", "sleeps", "40", "spin-user",
                 "100");

    const struct served served = serve_begin(PINNED, "-e", group);
    const char *page = scrape(served);

    serve_end(served);
    assert_between(page_total(page, "faults", test_cgroup_path("a")), 500, 550);
    assert_between(page_total(page, "cs", test_cgroup_path("a")), 40, INFINITY);
    assert_between(page_total(page, "cpu-clock", test_cgroup_path("a")), 9e7, INFINITY);
    assert_between(ledger_sum_of_totals("faults"), 500, 550);
    assert_no_gap();
}

Test(restart, times_from_cpu_stat_take_in_the_outage_too)
{
    require(test_cgroup_is_v2(), "needs cpu.stat");

    const char *events = "user_time,system_time";
    struct served served = serve_begin(PINNED, "-e", events);

    run_workload("join", test_cgroup_make("old"), "spin-user", "100");
    scrape(served);
    serve_kill(served);
    run_workload("join", test_cgroup_make("old"), "spin-user", "100", "join",
                 test_cgroup_make("new"), "spin-user", "100");
    served = serve_begin(PINNED, "-e", events);

    const char *page = scrape(served);

    serve_end(served);
    for (const char *const *name = ARGV("old", "new"); *name; name++) {
        const char *stat = read_text(textf("%s/cpu.stat", test_cgroup_directory(*name)));
        const double usage_ns = 1000 * strtod(stat + strlen("usage_usec"), NULL);

        assert_between(page_total(page, "user_time", test_cgroup_path(*name)) +
                           page_total(page, "system_time", test_cgroup_path(*name)),
                       usage_ns - 1e7, usage_ns);
    }
    cr_assert_null(strstr(read_text(LEDGER), "incomplete"), "%s", read_text(LEDGER));
}

Test(restart, changed_events_keep_what_they_have_in_common)
{
    struct served served = serve_begin(PINNED, "-e", "cs");

    make_calls("a", 100);
    scrape(served);
    serve_kill(served);
    make_calls("a", 20);

    /* Each counter has another place in the new program's entries. */
    served = serve_begin("-e", "minor-faults,major-faults", PINNED);
    make_calls("a", 3);
    assert_calls(served, "a", 123);
    serve_end(served);
    assert_contains(served.process->err, "the events have changed");
    gap_line("events-changed");
    assert_between(ledger_sum_of_totals(WORKLOAD_CALLS), 123, 123);
    assert_between(ledger_sum_of_last_lines(WORKLOAD_CALLS), 123, 123);
    assert_contains(read_text(LEDGER), "\"minor-faults\":\"incomplete\"");
    ledger_check_numbers();
}

Test(restart, another_selection_starts_the_series_again_and_loses_no_count)
{
    struct served served = serve_begin(PINNED);

    make_calls("a/b", 100);
    serve_end(served);
    make_calls("a/b", 20);
    served = serve_begin(PINNED, "--self");
    assert_calls(served, "a/b", 20);
    assert_calls(served, "a", 0);
    serve_end(served);
    assert_contains(served.process->err, "the series start again from 0");
    assert_between(ledger_sum_of_totals(WORKLOAD_CALLS), 120, 120);
}

Test(restart, a_reboot_closes_the_last_run)
{
    struct served served = serve_begin(SAVED);

    make_calls("a", 100);
    scrape(served);
    serve_kill(served);
    cr_assert_eq(mount(scratch_write("boot_id", "another\n"), "/proc/sys/kernel/random/boot_id",
                       NULL, MS_BIND, NULL),
                 0);
    served = serve_begin(PINNED);
    make_calls("a", 5);
    assert_calls(served, "a", 5);
    serve_end(served);
    assert_contains(served.process->err, "around a reboot");
    gap_line("reboot");
    cr_assert_eq(ledger_lines_for("a", "gap").count, 0);
    assert_between(ledger_sum_of_totals(WORKLOAD_CALLS), 105, 105);
    ledger_check_numbers();
}

/* Its serve had crashed, on another boot, with one line not yet written. */
Test(restart, a_state_of_the_first_format_gets_its_run_closed)
{
    assert_status(run_program("cp", "-r", source_path("tests/fixtures/state-v1"), STATE), 0);
    serve_end(serve_begin(SAVED));

    const struct json_rows old = json_rows_where(ledger_lines(), "host", "node-1");

    cr_assert_eq(old.count, 4, "%s", old.text);
    cr_assert_eq(ledger_sum(json_rows_where(old, "cgroup", "/batch"), "totals", "faults"), 500);
    cr_assert_eq(ledger_sum(json_rows_where(old, "cgroup", "/web"), "totals", "faults"), 2000);
    gap_line("reboot");
}

Test(restart, a_damaged_state_is_set_aside_and_the_pins_still_count)
{
    static const char *const damages[] = {
        "truncate -s -9 totals",
        "printf xyz | dd of=totals bs=1 seek=200 conv=notrunc",
        ": >totals; echo nonsense >delivered",
        "rm totals; mkdir totals totals.new",
    };

    serve_end(serve_begin(PINNED));
    for (size_t i = 0; i < LENGTH_OF(damages); i++) {
        make_calls("a", 10);
        assert_status(run_shell("cd '%s' && %s", STATE, damages[i]), 0);

        const struct served served = serve_begin(PINNED);

        assert_calls(served, "a", 10);
        serve_end(served);
        assert_contains(served.process->err, "set aside as totals.unused");
    }
    gap_line("damaged-state");
    assert_between(ledger_sum_of_totals(WORKLOAD_CALLS), 40, 40);
    ledger_check_numbers();
}

Test(restart, a_state_and_pins_that_a_plain_run_has_overtaken_repeat_nothing)
{
    serve_kill(serve_begin(PINNED));

    struct served served = serve_begin(ACCOUNTED);

    make_calls("a", 10);
    serve_end(served);
    served = serve_begin(PINNED);
    serve_end(served);
    assert_contains(served.process->err, "older than the ledger");
    assert_contains(served.process->err, "removed unread");
    assert_between(ledger_sum_of_totals(WORKLOAD_CALLS), 10, 10);
}

Test(restart, a_ledger_that_was_rotated_meanwhile_gets_no_line_twice)
{
    const struct served served = serve_begin(PINNED);

    run_jobs(5, 10);
    await_end_lines(5);
    cr_assert(eventually(20, page_value(scrape(served), "cgtally_ledger_waiting_lines") == 0));
    serve_kill(served);
    cr_assert_eq(rename(LEDGER, scratch_path("older")), 0);
    serve_end(serve_begin(PINNED));
    cr_assert_eq(json_rows_where(ledger_lines(), "type", "end").count, 0);
    assert_between(ledger_calls_of("jobs"), 50, 50);
}

Test(restart, lines_that_could_not_be_written_wait_for_the_next_run)
{
    const struct served served = serve_begin("-e", WORKLOAD_CALLS, "-G", test_cgroup_pattern(),
                                             "--state", STATE, "--ledger", "/dev/full");

    run_jobs(5, 10);
    assert_status(process_stop(served.process, SIGTERM), 1);
    assert_contains(served.process->err, "the next run with this --state writes");
    serve_end(serve_begin(SAVED));
    assert_between(ledger_sum_of_totals(WORKLOAD_CALLS), 50, 50);
    ledger_check_numbers();
}

Test(restart, a_hook_that_nobody_reads_stops_and_the_gap_is_stated)
{
    serve_kill(serve_begin(PINNED, "--pin-timeout", "200ms"));
    sleep_ms(400);
    /* The hook looks at the time once in 61 changes of cgroup. */
    run_workload("pin", "0", "join", test_cgroup_make("a"), "ping-pong", test_cgroup_make("b"),
                 "100", "calls", "1000", "spin-user", "300");

    const struct served served = serve_begin(PINNED);

    make_calls("a", 7);
    assert_calls(served, "a", 7);
    serve_end(served);
    assert_contains(served.process->err, "--pin-timeout");
    gap_line("pin-timeout");
    assert_contains(read_text(LEDGER), "\"" WORKLOAD_CALLS "\":\"incomplete\"");
    if (test_cgroup_is_v2())
        assert_between(json_rows_sum(ledger_lines_for("a", "gap"), "cpu_ns"), 2.5e8, 4e8);
}

Test(restart, an_outage_that_outlasts_the_kernels_buffers_is_stated)
{
    serve_kill(serve_begin(PINNED, "--name-buffer", "4096"));
    run_jobs(200, 10);
    make_calls("late", 5);
    serve_kill(serve_begin(PINNED, "--max-rows", "32"));
    run_workload("hop", test_cgroup_make("many"), "100", "0");
    serve_end(serve_begin(PINNED));
    gap_line("lost-names");
    gap_line("overflow");
    assert_between(ledger_calls_of("jobs"), 2000, 2000);
    assert_between(ledger_calls_of("late"), 5, 5);
    json_row(ledger_lines_for("many", "shutdown"), "overflow", "true");
}

Test(restart, a_serve_that_slept_past_the_timeout_counts_again)
{
    const struct served served = serve_begin(PINNED, "--pin-timeout", "1s");

    process_freeze(served.process);
    sleep_ms(1500);
    run_workload("pin", "0", "join", test_cgroup_make("a"), "ping-pong", test_cgroup_make("b"),
                 "100");
    kill(served.process->pid, SIGCONT);
    cr_assert_geq(page_value(scrape(served), "cgtally_gaps_total", "reason", "failed-reads"), 1);
    run_workload("pin", "0", "join", test_cgroup_make("c"), "calls", "7");
    assert_calls(served, "c", 7);
    serve_end(served);
}

static uint32_t pinned_id(const char *name)
{
    const int fd = bpf_obj_get(textf("%s/%s", PINS, name));
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof(info);

    cr_assert(fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0, "%s", name);
    close(fd);
    return info.id;
}

static bool is_loaded(int (*open_by_id)(uint32_t), uint32_t id)
{
    const int fd = open_by_id(id);

    return fd >= 0 && close(fd) == 0;
}

Test(restart, neither_a_restart_nor_unpin_leaves_anything_in_the_kernel)
{
    serve_kill(serve_begin(PINNED));

    const uint32_t first = pinned_id("generation-1/control");
    const struct served served = serve_begin(PINNED);
    const uint32_t second = pinned_id("generation-2/control");
    /* Every program uses this map, so it is the last to go. */
    const uint32_t states = pinned_id("generation-2/states");

    cr_assert(eventually(20, !is_loaded(bpf_prog_get_fd_by_id, first)));
    assert_contains(assert_status(run_cgtally("serve", "--unpin", "--pin", PINS), 1)->err,
                    "stop it first");
    serve_end(served);
    cr_assert(is_loaded(bpf_prog_get_fd_by_id, second));
    assert_status(run_cgtally("serve", "--unpin", "--pin", PINS), 0);
    cr_assert(eventually(20, !is_loaded(bpf_map_get_fd_by_id, states)));
    cr_assert_str_empty(run_program("ls", PINS)->out);
    serve_end(serve_begin(PINNED));
    gap_line("stopped");
}

Test(restart, pins_that_cannot_work_are_a_warning_and_old_ones_go)
{
    serve_end(serve_begin(PINNED));

    struct served served = serve_begin(PINNED, "--budget", "50");

    cr_assert_eq(page_value(scrape(served), "cgtally_pinned"), 0);
    serve_end(served);
    assert_contains(served.process->err, "--pin has no effect");
    cr_assert_str_empty(run_program("ls", PINS)->out);
    gap_line("stopped");

    served = serve_begin(SAVED, "--pin", scratch_path("plain"));
    serve_end(served);
    assert_contains(served.process->err, "not a folder in a bpffs");
    assert_contains(assert_status(run_cgtally("serve", "--pin", PINS), 2)->err, "needs --state");
}

Test(restart, a_state_has_one_writer_and_must_be_writable)
{
    const struct served served = serve_begin(SAVED);
    const char *const *other = ARGV(CGTALLY, "serve", "--listen", "127.0.0.1:0", "--state", STATE);

    assert_contains(assert_status(process_run(&(struct launch){.argv = other}), 1)->err,
                    "another process");
    serve_end(served);
    cr_assert_eq(mount("none", STATE, "tmpfs", MS_RDONLY, NULL), 0);
    assert_contains(assert_status(process_run(&(struct launch){.argv = other}), 1)->err,
                    "read-only");
}

static void assert_generations(size_t count)
{
    cr_assert_str_eq(run_shell("ls '%s' | wc -l", PINS)->out, textf("%zu\n", count));
}

#define run_pinned(...) run_cgtally("serve", "--listen", "127.0.0.1:0", PINNED, __VA_ARGS__)

static void fail_to_start_in_every_way(void)
{
    assert_status(run_pinned("--socket", scratch_write("precious", "text")), 2);
    assert_status(run_pinned("--socket", scratch_path("socket"), "--socket-group", "no such"), 2);
    /* Root may write there only until serve has dropped its privileges. */
    cr_assert_eq(chmod(STATE, 0500), 0);
    assert_contains(assert_status(run_pinned("-v"), 1)->err, "cannot write in");
    cr_assert_eq(chmod(STATE, 0700), 0);
}

Test(restart, a_start_that_is_refused_pins_nothing_and_loses_nothing)
{
    fail_to_start_in_every_way();
    assert_generations(0);
    serve_kill(serve_begin(PINNED));
    make_calls("a", 100);
    fail_to_start_in_every_way();
    assert_generations(1);
    make_calls("a", 20);
    serve_end(serve_begin(PINNED));
    assert_between(ledger_calls_of("a"), 120, 120);
    assert_no_gap();
}

Test(restart, starts_that_never_save_leave_a_bounded_number_of_generations)
{
    cr_assert(mkdir(STATE, 0700) == 0 && mount("none", STATE, "tmpfs", 0, "size=1m") == 0);
    serve_kill(serve_begin(PINNED));
    run_shell("cat /dev/zero >'%s/ballast'", STATE);
    for (uint32_t i = 1; i < 16; i++) {
        make_calls("a", 1);
        serve_kill(serve_begin(PINNED));
    }
    assert_generations(16);

    const struct served served = serve_begin(PINNED);

    assert_generations(1);
    unlink(scratch_path("state/ballast"));
    serve_end(served);
    assert_contains(served.process->err, "16 earlier generations");
    assert_between(ledger_calls_of("a"), 15, 15);
    assert_no_gap();
}

Test(restart, while_the_state_cannot_be_saved_lines_wait_and_the_pins_keep_all)
{
    cr_assert(mkdir(STATE, 0700) == 0 && mount("none", STATE, "tmpfs", 0, "size=1m") == 0);

    const struct served served = serve_begin(PINNED);

    run_shell("cat /dev/zero >'%s/ballast'", STATE);
    run_jobs(5, 10);
    process_await(served.process, "cannot save the state");
    cr_assert_geq(page_value(scrape(served), "cgtally_state_failures_total"), 1);
    assert_contains(assert_status(process_stop(served.process, SIGTERM), 1)->err, "--unpin");
    cr_assert_eq(json_rows_where(ledger_lines(), "type", "end").count, 0);
    unlink(scratch_path("state/ballast"));
    serve_end(serve_begin(PINNED));
    assert_between(ledger_sum_of_totals(WORKLOAD_CALLS), 50, 50);
    assert_no_gap();
    ledger_check_numbers();
}
