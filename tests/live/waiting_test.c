/*
 * Waiting and blame against the scheduler's own statistics. Whatever else runs on the machine is
 * outside the selection, so it shows as (other), and shares are taken of the rest.
 */
#include <math.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "support/cgroups.h"
#include "support/contention.h"
#include "support/scratch.h"
#include "support/stat_run.h"

#define WAIT_EVENTS "wait_time,waits,preemptions,wait_p50,wait_p99,wait_max"

/* The first depends on the kernel's scheduler, and runs in the guests too. */
TestSuite(waiting, .init = require_root);
TestSuite(blame_live, .init = require_root);

static void require_two_cpus(void)
{
    require(sysconf(_SC_NPROCESSORS_ONLN) >= 2, "needs two CPUs");
}

/* It starts before the hogs do, which would slow it down, and counts nothing yet. */
static struct stat_run *prepare_blame(void)
{
    return stat_prepare_as("blame", &(struct launch){.argv = ARGV("-G", test_cgroup_pattern())});
}

static struct json_rows count_for(struct stat_run *blame, uint32_t milliseconds)
{
    stat_send(blame, "enable");
    sleep_ms(milliseconds);
    return stat_end(blame);
}

static void assert_share(struct json_rows rows, const char *victim, const char *culprit, double low,
                         double high)
{
    const double share = blamed_on(rows, victim, culprit) /
                         (blamed_in_all(rows, victim) - blamed_on(rows, victim, "(other)"));

    cr_log_info("%s has %.3f of the wait of %s", culprit, share, victim);
    cr_assert(share >= low && share <= high, "%s has %.3f of the wait of %s, not %g to %g:\n%s",
              culprit, share, victim, low, high, rows.text);
}

static struct stat_run *prepare_stat(void)
{
    return stat_prepare_with(
        &(struct launch){.argv = ARGV("-e", WAIT_EVENTS, "-G", test_cgroup_pattern())});
}

/* Counts the victim from one stop to the next, between which `meanwhile` runs. */
static struct json_rows assert_agrees_with_schedstat(struct stat_run *run,
                                                     const struct process *victim,
                                                     void (*meanwhile)(const struct process *))
{
    const char *path = test_cgroup_path("victim");

    process_freeze(victim);

    const struct scheduling before = scheduling_of(victim);

    stat_send(run, "enable");
    kill(victim->pid, SIGCONT);
    meanwhile(victim);
    process_freeze(victim);

    const struct json_rows rows = stat_end(run);
    const struct scheduling after = scheduling_of(victim);
    const double waited = after.wait_ns - before.wait_ns, waits = after.waits - before.waits;
    const double preemptions = after.preemptions - before.preemptions;

    cr_log_info("wait_time is %.5f of schedstat's", json_count(rows, "wait_time", path) / waited);
    cr_assert_gt(waited, 1e8);
    assert_between(json_count(rows, "wait_time", path), 0.98 * waited, 1.02 * waited);
    assert_between(json_count(rows, "waits", path), 0.98 * waits - 1, waits);
    assert_between(json_count(rows, "preemptions", path), preemptions, preemptions);
    return rows;
}

static void await_arrivals(const struct process *victim, double count)
{
    const double goal = scheduling_of(victim).waits + count;

    cr_assert(eventually(60, scheduling_of(victim).waits >= goal));
}

static void let_it_wait(const struct process *victim)
{
    await_arrivals(victim, 100);
}

Test(waiting, it_agrees_with_schedstat)
{
    const char *path = test_cgroup_path("victim");
    struct stat_run *run = prepare_stat();

    start_hog("hog", 0, -10);

    const struct json_rows rows = assert_agrees_with_schedstat(
        run, start_pinned("victim", 0, -10, "repeat", "0", "spin-user", "9", "sleeps", "1"),
        let_it_wait);
    const double mean = json_count(rows, "wait_time", path) / json_count(rows, "waits", path);

    /* At most half of any numbers are above twice their mean, and a bucket is a quarter wide. */
    assert_between(json_count(rows, "wait_p50", path), 1, 2.5 * mean);
    assert_between(json_count(rows, "wait_p99", path), json_count(rows, "wait_p50", path),
                   json_count(rows, "wait_max", path));
    assert_between(json_count(rows, "wait_max", path), mean, json_count(rows, "wait_time", path));
}

static void move_it_about(const struct process *victim)
{
    await_arrivals(victim, 3);
    for (uint64_t i = 1, deadline = deadline_in(1); i <= 10 || clock_now_ns() < deadline; i++) {
        pin_process(victim, i % 2);
        sleep_ms(3);
    }
}

Test(waiting, it_agrees_with_schedstat_for_a_task_that_migrates_while_it_waits)
{
    require_two_cpus();

    struct stat_run *run = prepare_stat();

    start_hog("hog0", 0, -10);
    start_hog("hog1", 1, -10);
    assert_agrees_with_schedstat(run, start_hog("victim", 0, -2), move_it_about);
}

Test(waiting, the_wait_before_a_migration_is_blamed_on_the_cpu_that_was_left)
{
    require_two_cpus();

    struct stat_run *blame = prepare_blame();
    const struct process *victim = start_hog("victim", 1, -5);

    start_hog("hog", 0, -20);
    stat_send(blame, "enable");
    /* It runs on CPU 0, is preempted there, and is taken away before its next turn. */
    for (uint32_t i = 0; i < 10; i++) {
        pin_process(victim, 0);
        await_arrivals(victim, 1);
        sleep_ms(20);
        pin_process(victim, 1);
        await_arrivals(victim, 1);
    }

    const struct json_rows rows = stat_end(blame);
    /* The rest is its own CPU's waking, and the machine's other work. */
    const double hog = blamed_on(rows, "victim", "hog"),
                 unknown = blamed_on(rows, "victim", "(unknown)");

    assert_between(hog / (hog + unknown), 0.85, 1);
}

/* A sleep after which waking takes a fiftieth of the time. An emulated CPU is slow to wake. */
static const char *light_pause_ms(void)
{
    struct process *trial = start_pinned("light", 0, -15, "repeat", "0", "sleeps", "1");
    const struct scheduling before = scheduling_of(trial);

    await_arrivals(trial, 50);

    const struct scheduling after = scheduling_of(trial);

    process_stop(trial, SIGKILL);
    return textf("%.0f",
                 1 + 50 * (after.ran_ns - before.ran_ns) / (after.waits - before.waits) / 1e6);
}

/* The light cgroup is often the last to run before the victim. */
Test(waiting, the_hog_is_blamed_and_not_whoever_ran_last)
{
    struct stat_run *blame = prepare_blame();
    const struct process *light =
        start_pinned("light", 0, -15, "repeat", "0", "pause", light_pause_ms());

    start_hog("hog", 0, -15);
    start_pinned("victim", 0, -15, "repeat", "0", "spin-user", "20", "sleeps", "1");

    const double before = scheduling_of(light).ran_ns;
    const struct json_rows rows = count_for(blame, 1500);
    /* An emulated CPU that stalls makes it hold the CPU for more than its fiftieth. */
    const double excess = fmax(0, scheduling_of(light).ran_ns - before - 1.5e9 / 50);
    const double share = blamed_on(rows, "victim", "hog") /
                         (blamed_in_all(rows, "victim") - blamed_on(rows, "victim", "(other)") -
                          fmin(excess, blamed_on(rows, "victim", "light")));

    cr_log_info("the hog has %.3f, without %.0f ms in which light really ran", share, excess / 1e6);
    cr_assert_geq(share, 0.9, "%s", rows.text);
}

/* These nice values have weights of 9,548 and 3,121. */
Test(waiting, two_hogs_are_blamed_as_they_share_the_cpu)
{
    struct stat_run *blame = prepare_blame();
    const struct process *hogs[] = {start_hog("big", 0, -10), start_hog("small", 0, -5)};
    const struct process *victim = start_hog("victim", 0, -10);
    double ran[2];

    for (size_t i = 0; i < 2; i++) {
        process_freeze(hogs[i]);
        ran[i] = -scheduling_of(hogs[i]).ran_ns;
    }
    stat_send(blame, "enable");
    for (size_t i = 0; i < 2; i++)
        kill(hogs[i]->pid, SIGCONT);
    cr_assert(eventually(60, ran[1] + scheduling_of(hogs[1]).ran_ns > 2.5e8));
    for (size_t i = 0; i < 2; i++)
        kill(hogs[i]->pid, SIGSTOP);
    for (size_t i = 0; i < 2; i++) {
        process_freeze(hogs[i]);
        ran[i] += scheduling_of(hogs[i]).ran_ns;
    }
    process_freeze(victim);

    const struct json_rows rows = stat_end(blame);
    const double ratio = blamed_on(rows, "victim", "big") / blamed_on(rows, "victim", "small");

    cr_log_info("they are blamed at %.3f to 1, and ran at %.3f to 1", ratio, ran[0] / ran[1]);
    assert_between(ratio, 0.95 * ran[0] / ran[1], 1.05 * ran[0] / ran[1]);
}

/* Each of the victim's waits spans far more slices than the exact ring holds. */
Test(blame_live, a_wait_across_thousands_of_switches_is_traced)
{
    struct stat_run *blame = prepare_blame();

    start_pinned("pair/ping", 0, -20, "ping-pong", test_cgroup_make("pair/pong"), "1000000000");
    start_hog("victim", 0, -10);

    const struct json_rows rows = count_for(blame, 1500);

    assert_share(rows, "victim", "(unknown)", 0, 0.15);
    assert_share(rows, "victim", "pair/ping", 0.2, 0.8);
    assert_share(rows, "victim", "pair/pong", 0.2, 0.8);
}

/* More pairs of victim and culprit than a CPU's list of traces holds, which is 8,192 at most. */
Test(blame_live, a_crowd_on_one_cpu_is_traced_pair_by_pair)
{
    enum {
        CROWD = 120
    };
    struct stat_run *blame = prepare_blame();
    const struct process *members[CROWD];

    for (uint32_t i = 0; i < CROWD; i++) {
        members[i] = start_pinned(textf("member%u", i), 0, -10, "repeat", "0", "spin-user", "1",
                                  "sleeps", "1");
        process_freeze(members[i]);
    }
    stat_send(blame, "enable");
    for (uint32_t i = 0; i < CROWD; i++)
        kill(members[i]->pid, SIGCONT);
    await_arrivals(members[0], 40);

    const struct json_rows rows = stat_end(blame);
    const double unknown = json_rows_sum(json_rows_where(rows, "culprit", "(unknown)"), "value") /
                           json_rows_sum(rows, "value");

    cr_log_info("%zu pairs; %.4f is unknown", rows.count, unknown);
    cr_assert_gt(rows.count, 8192);
    cr_assert_lt(unknown, 0.01);
}

/* Tasks with a tenth of a CPU between them, beside a neighbour that takes all that they leave. */
static void assert_quota_is_blamed(uint32_t count)
{
    const char *limited = make_cpu_cgroup("victim");
    struct stat_run *blame = prepare_blame();
    const struct process *tasks[3];

    start_hog("busy", 0, 19);
    for (uint32_t i = 0; i < count; i++)
        tasks[i] = start_pinned("victim", 0, 0, "join", limited, "say", "limited", "repeat", "0",
                                "spin-user", "100");
    for (uint32_t i = 0; i < count; i++)
        process_await(tasks[i], "limited");

    /* Every throttle lies within the counting, and is followed by each task's arrival. */
    stat_send(blame, "enable");
    set_cpu_quota(limited, 10);
    cr_assert(eventually(60, throttled_ns(limited) > 2e9));
    set_cpu_quota(limited, 0);
    for (uint32_t i = 0; i < count; i++)
        process_freeze(tasks[i]);

    const struct json_rows rows = stat_end(blame);
    const double throttled = blamed_on(rows, "victim", "(throttled)");
    const double of_the_kernels = throttled / (count * throttled_ns(limited));

    cr_log_info("(throttled) is %.3f of cpu.stat's, for each task", of_the_kernels);
    assert_between(of_the_kernels, 0.95, 1.05);
    /* An emulated CPU stalls at times, and the neighbour that is on it then really is in the way.
     */
    if (getenv("CGTALLY_GUEST"))
        return;
    assert_between(throttled,
                   0.9 * (blamed_in_all(rows, "victim") - blamed_on(rows, "victim", "(self)") -
                          blamed_on(rows, "victim", "(other)")),
                   INFINITY);
    assert_share(rows, "victim", "busy", 0, 0.1);
}

Test(waiting, a_throttled_cgroup_blames_its_quota_and_not_the_busy_neighbour)
{
    assert_quota_is_blamed(1);
}

Test(waiting, each_task_of_a_throttled_cgroup_waits_for_the_quota)
{
    assert_quota_is_blamed(3);
}

Test(blame_live, tasks_of_one_cgroup_blame_it_and_a_parent_takes_its_children_for_itself)
{
    struct stat_run *blame = prepare_blame();

    start_hog("crowd", 0, -10);
    start_hog("crowd", 0, -10);
    start_hog("single", 0, -10);

    const struct json_rows rows = count_for(blame, 1000);

    assert_share(rows, "crowd", "(self)", 0.4, 0.6);
    assert_share(rows, "crowd", "single", 0.4, 0.6);
    assert_share(rows, "", "(self)", 0.9, 1);
}

Test(blame_live, a_recording_has_the_culprits_and_they_add_up_to_wait_time)
{
    const char *file = scratch_path("waits.rec");

    start_hog("hog", 0, 0);
    start_hog("victim", 0, 0);
    assert_status(run_cgtally("record", "-o", file, "-I", "200", "--timeout", "1s"), 0);

    const struct json_rows pairs = json_rows_parse(
        assert_status(run_cgtally("blame", "-i", file, "-j", "-G", test_cgroup_pattern()), 0)->out);
    const struct json_rows counts =
        json_rows_parse(assert_status(run_cgtally("report", "-i", file, "-j"), 0)->out);
    const double whole = json_count(counts, "wait_time", test_cgroup_path("victim"));

    assert_between(blamed_in_all(pairs, "victim"), whole, whole);
    cr_assert_gt(blamed_on(pairs, "victim", "hog"), 0);
}

static void assert_not_supported(const char *option, const char *value, const char *reason)
{
    const struct process *stat = assert_status(run_cgtally("stat", "-j", "-e", "wait_time,cs", "-G",
                                                           "/", "--timeout", "10", option, value),
                                               0);
    struct json_object *row = json_row(json_rows_parse(stat->out), "event", "wait_time");

    cr_assert_str_eq(json_text(row, "status"), "not-supported");
    cr_assert_not(json_has(row, "value"));
    assert_contains(stat->err, reason);
    assert_contains(assert_status(run_cgtally("blame", option, value), 1)->err, reason);
}

Test(blame_live, without_bpf_it_is_not_supported)
{
    assert_not_supported("--source", "read", "needs BPF");
    assert_contains(assert_status(run_cgtally("stat", "-e", "wait_time", "true"), 0)->err,
                    "needs BPF");
}

Test(waiting_perf_event_hook, it_is_not_supported, .init = require_root)
{
    if (run_cgtally("stat", "--hook", "perf-event", "--timeout", "1")->status != 0)
        cr_skip_test("the perf-event hook would not fire here; a guest runs this test");
    assert_not_supported("--hook", "perf-event", "--hook sched-switch");
}

Test(blame_live, under_a_budget_it_is_marked_as_an_estimate)
{
    start_pinned("ping", 0, 0, "ping-pong", test_cgroup_make("pong"), "1000000000");

    struct process *blame = start_program(CGTALLY, "blame", "-j", "-G", test_cgroup_pattern(),
                                          "--budget", "0.1", "-I", "500");

    process_await(blame, "\"scaled\"");

    const struct json_rows rows =
        json_rows_parse(assert_status(process_stop(blame, SIGINT), 0)->out);

    /* Every line that is of a part of the time says so, and no other does. */
    for (size_t i = 0; i < rows.count; i++)
        cr_assert_eq(json_has(rows.items[i], "coverage"),
                     strcmp(json_text(rows.items[i], "status"), "ok") != 0, "%s", rows.text);
}
