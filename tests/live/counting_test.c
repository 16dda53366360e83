/*
 * Known work through `stat`. The suite `counting` holds for every source and hook; `counting_bpf`
 * needs BPF; `counting_hooks` and `counting_read` choose for themselves.
 */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "support/cgroups.h"
#include "support/stat_run.h"

/* A process's exit touches a page or two that it had not touched before. */
enum {
    FEW = 8,
};

#define assert_faults(rows, name, expected)                                                        \
    assert_between(json_count(rows, "faults", test_cgroup_path(name)), expected, (expected) + FEW)

static const char *const no_flags[] = {NULL};

static struct stat_run *begin_faults(const char *const *more)
{
    require_root();
    return stat_begin_with(&(struct launch){
        .argv = argv_join(ARGV("-e", "faults", "--for-each-cgroup", test_cgroup_pattern()), more)});
}

static void check_siblings_and_parent(const char *const *flags)
{
    const char *a = test_cgroup_make("parent/a");
    const char *b = test_cgroup_make("parent/b");

    test_cgroup_make("parent/empty");

    struct stat_run *run = begin_faults(flags);
    struct process *first = start_workload("join", a, "faults", "3000");

    run_workload("join", b, "faults", "7000");
    assert_status(process_wait(first), 0);

    const struct json_rows rows = stat_end(run);
    struct json_object *empty =
        json_row(rows, "event", "faults", "cgroup", test_cgroup_path("parent/empty"));

    assert_faults(rows, "parent/a", 3000);
    assert_faults(rows, "parent/b", 7000);
    assert_faults(rows, "parent", 10000);
    cr_assert_eq(json_number(empty, "value"), 0);
    cr_assert_str_eq(json_text(empty, "status"), "ok");
}

static void check_depth(const char *const *flags)
{
    struct buffer name = {0};

    buffer_add_text(&name, "top");
    for (uint32_t depth = 2; depth <= 25; depth++)
        buffer_printf(&name, "/%u", depth);

    const char *deepest = keep(name.bytes);
    const char *folder = test_cgroup_make(deepest);
    struct stat_run *run = begin_faults(flags);

    run_workload("join", folder, "faults", "2500");

    const struct json_rows rows = stat_end(run);

    assert_faults(rows, deepest, 2500);
    assert_faults(rows, "top/2/3/4/5/6/7/8/9/10/11/12", 2500);
    assert_faults(rows, "top", 2500);
}

static void check_short_lives(const char *const *flags)
{
    const char *home = test_cgroup_make("home");
    const char *jobs = test_cgroup_make("jobs");
    struct stat_run *run = begin_faults(flags);

    run_workload("join", home, "jobs", jobs, "100", "200");

    const struct json_rows rows = stat_end(run);

    for (uint32_t i = 0; i < 100; i++)
        assert_faults(rows, textf("jobs/%u", i), 200);
    assert_faults(rows, "jobs", 100 * 200);
}

static void check_hops(const char *const *flags)
{
    for (uint32_t i = 0; i < 20; i++)
        test_cgroup_make(textf("hops/%u", i));

    struct stat_run *run = begin_faults(flags);

    run_workload("hop", test_cgroup_directory("hops"), "20", "400");

    const struct json_rows rows = stat_end(run);

    for (uint32_t i = 0; i < 20; i++)
        assert_faults(rows, textf("hops/%u", i), 400);
}

Test(counting, siblings_and_their_parent)
{
    check_siblings_and_parent(no_flags);
}

Test(counting, depth_25)
{
    check_depth(no_flags);
}

Test(counting, a_task_that_hops_leaves_its_work_behind)
{
    check_hops(no_flags);
}

Test(counting, a_parent_keeps_the_work_of_dead_children)
{
    const char *home = test_cgroup_make("home");
    const char *jobs = test_cgroup_make("jobs");
    struct stat_run *run = begin_faults(no_flags);

    run_workload("join", home, "jobs", jobs, "30", "100");
    assert_faults(stat_end(run), "jobs", 30 * 100);
}

Test(counting, work_while_disabled_is_left_out)
{
    const char *a = test_cgroup_make("a");
    struct stat_run *run = begin_faults(no_flags);

    run_workload("join", a, "faults", "1000");
    stat_send(run, "disable");
    run_workload("join", a, "faults", "5000");
    stat_send(run, "enable");
    run_workload("join", a, "faults", "200");
    assert_faults(stat_end(run), "a", 1200);
}

Test(counting, work_is_found_on_its_cpu)
{
    const char *a = test_cgroup_make("a");
    struct stat_run *run = begin_faults(ARGV("-A"));

    run_workload("pin", "0", "join", a, "faults", "900");

    const struct json_rows rows =
        json_rows_where(stat_end(run), "event", "faults", "cgroup", test_cgroup_path("a"));

    assert_between(json_number(json_row(rows, "cpu", "0"), "value"), 900, 900 + FEW);
    assert_between(json_rows_sum(rows, "value"), 900, 900 + FEW);
}

static double raw_count(struct json_rows rows, const char *event, const char *cgroup)
{
    return json_number(json_row(rows, "event", event, "cgroup", cgroup), "raw");
}

Test(counting, cpu_time_is_the_workloads)
{
    require_root();

    const char *a = test_cgroup_make("a");
    struct stat_run *run =
        stat_begin("-e", "cpu-clock", "--for-each-cgroup", test_cgroup_pattern());

    run_workload("join", a, "spin-user", "300");
    /* Above: the exit, and in a virtual machine the time that the host took away. */
    assert_between(raw_count(stat_end(run), "cpu-clock", test_cgroup_path("a")), 285e6, 600e6);
}

Test(counting_bpf, a_hundred_cgroups_that_live_a_moment)
{
    check_short_lives(no_flags);
}

Test(counting_bpf, tracepoints_count_exactly)
{
    require_root();

    const char *event = "syscalls:sys_enter_getsid";
    struct stat_run *run = stat_begin("-e", event, "--for-each-cgroup", test_cgroup_pattern());

    run_workload("hop", test_cgroup_make("hops"), "5", "321");

    const struct json_rows rows = stat_end(run);

    for (uint32_t i = 0; i < 5; i++)
        cr_assert_eq(json_count(rows, event, test_cgroup_path(textf("hops/%u", i))), 321);
}

Test(counting_hooks, every_system_call_at_once)
{
    require_root();

    struct stat_run *run = stat_begin("--source", "bpf", "-e", "syscalls:sys_enter_*",
                                      "--for-each-cgroup", test_cgroup_pattern());

    run_workload("hop", test_cgroup_make("hops"), "3", "321");

    const struct json_rows rows = stat_end(run);

    cr_assert_gt(json_rows_where(rows, "cgroup", test_cgroup_path("hops/0")).count, 250);
    for (uint32_t i = 0; i < 3; i++) {
        const char *cgroup = test_cgroup_path(textf("hops/%u", i));

        cr_assert_eq(json_count(rows, WORKLOAD_CALLS, cgroup), 321);
        cr_assert_eq(json_count(rows, "syscalls:sys_enter_reboot", cgroup), 0);
    }
}

/* A slower way gives the same counts, so nothing else would tell that the fast one is broken. */
Test(counting_bpf, the_first_and_fastest_way_loads)
{
    struct stat_run *run = begin_faults(ARGV("-v"));

    stat_end(run);
    assert_contains(run->process->err, "1 counters by a load");
    cr_assert_null(strstr(run->process->err, "slower way"), "%s", run->process->err);
}

Test(counting_bpf, the_root_is_the_whole_machine)
{
    require_root();

    struct stat_run *run = stat_prepare_with(
        &(struct launch){.argv = ARGV("-e", "cpu-clock,duration_time", "-G", "/")});
    const double cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);
    const uint64_t asked_ns = clock_now_ns();

    stat_send(run, "enable");
    sleep_ms(500);
    stat_send(run, "disable");

    /* The CPUs start and stop one after another, and cgtally may be held up in between. */
    const uint64_t longest_ns = clock_now_ns() - asked_ns;
    const struct json_rows rows = stat_end(run);

    assert_between(raw_count(rows, "cpu-clock", "/") / cpus, 500 * NS_PER_MS, longest_ns);
    assert_between(raw_count(rows, "duration_time", "/"), 500 * NS_PER_MS, longest_ns);
}

static void check_all_with(const char *hook)
{
    check_siblings_and_parent(ARGV("--hook", hook));
    check_depth(ARGV("--hook", hook));
    check_short_lives(ARGV("--hook", hook));
    check_hops(ARGV("--hook", hook));
}

Test(counting_hooks, sched_switch)
{
    check_all_with("sched-switch");
}

Test(counting_hooks, perf_event)
{
    check_all_with("perf-event");
}

Test(counting_read, gives_the_same_counts)
{
    check_siblings_and_parent(ARGV("--source", "read"));
    check_depth(ARGV("--source", "read"));
    check_hops(ARGV("--source", "read"));
}

/* The first count ends while the cgroup holds CPU 1, where the second is then read. */
Test(counting_read, a_cgroups_clock_that_was_left_running_scales_nothing)
{
    require(sysconf(_SC_NPROCESSORS_ONLN) >= 2, "needs two CPUs");

    const char *folder = test_cgroup_make("a"), *path = test_cgroup_path("a");
    const char *const *stat =
        ARGV(CGTALLY, "stat", "-j", "--source", "read", "-e", "faults", "-G", path);
    struct stat_run *first = stat_begin("--source", "read", "-e", "faults", "-G", path);
    struct process *spinner = start_workload("pin", "1", "join", folder, "sleeps", "1", "say",
                                             "spinning", "spin-user", "60000");

    process_await(spinner, "spinning");
    assert_status(run_program("taskset", "-p", "-c", "0", textf("%d", first->process->pid)), 0);
    stat_end(first);
    process_stop(spinner, SIGKILL);

    const char *const *work =
        ARGV(WORKLOAD, "pin", "0", "join", folder, "faults", "2000", "pause", "100");
    const struct process *second = process_run(
        &(struct launch){.argv = argv_join(ARGV("taskset", "-c", "1"), argv_join(stat, work))});

    assert_between(json_count(json_rows_parse(second->err), "faults", path), 2000, 2020);
}
