/*
 * The arm64 guest's PMU has the real driver, a cycle counter and six general ones. Every
 * instruction takes one cycle and one nanosecond there, and the host's load does not show.
 */
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "guest/guest.h"
#include "support/exporter.h"

#define STALLS(suffix) "stalled-cycles-frontend" suffix ",stalled-cycles-backend" suffix
/* Ten more events, with which nothing fits the PMU at once. */
#define CROWD                                                                                      \
    "instructions,instructions:k,cycles,cycles:k," STALLS("") "," STALLS(":u") "," STALLS(":k")

enum {
    GENERAL_COUNTERS = 6,
};

static const double MILLION = 1e6;

TestSuite(hardware, .init = require_guest);

static struct process *start_loop(const char *cgroup, double instructions)
{
    return start_workload("join", test_cgroup_make(cgroup), "instructions",
                          textf("%.0f", instructions));
}

/* They share the one CPU, so each is switched out many times. */
static void run_loops(double in_a, double in_b)
{
    struct process *a = start_loop("a", in_a);

    assert_status(start_loop("b", in_b), 0);
    assert_status(a, 0);
}

static void assert_near(struct json_rows rows, const char *event, const char *cgroup,
                        double expected, double tolerance)
{
    const double count = total_of(rows, event, test_cgroup_path(cgroup));

    cr_assert(count >= expected * (1 - tolerance) && count <= expected * (1 + tolerance),
              "%s in %s is %.0f, not %.0f within %g%%:\n%.3000s", event, cgroup, count, expected,
              100 * tolerance, rows.text);
}

static struct json_rows count_loops(const char *option, const char *choice)
{
    test_cgroup_make("a");
    test_cgroup_make("b");

    struct stat_run *run =
        stat_begin("-e", "instructions:u,instructions", option, choice, "--for-each-cgroup",
                   textf("%s,%s", test_cgroup_path("a"), test_cgroup_path("b")));

    run_loops(100 * MILLION, 250 * MILLION);

    const struct json_rows rows = stat_end(run);

    assert_near(rows, "instructions:u", "a", 100 * MILLION, 0.001);
    assert_near(rows, "instructions:u", "b", 250 * MILLION, 0.001);
    cr_assert_eq(json_rows_where(rows, "event", "instructions:u", "status", "ok").count, 2);
    return rows;
}

Test(hardware, loops_come_out_alike_on_both_hooks_and_on_read)
{
    const struct json_rows by_read = count_loops("--source", "read");
    const double with_kernel = json_count(by_read, "instructions", test_cgroup_path("b"));

    assert_near(count_loops("--hook", "sched-switch"), "instructions", "b", with_kernel, 0.001);
    assert_near(count_loops("--hook", "perf-event"), "instructions", "b", with_kernel, 0.001);
}

Test(hardware, multiplexed_counts_are_scaled_and_marked)
{
    struct stat_run *run = stat_own_cgroups("-e", "instructions:u,cycles:u," CROWD);

    assert_status(start_loop("a", 1000 * MILLION), 0);
    assert_status(start_loop("b", 600 * MILLION), 0);

    const struct json_rows rows = stat_end(run);
    struct json_object *row =
        json_row(rows, "event", "instructions:u", "cgroup", test_cgroup_path("a"));

    cr_assert_str_eq(json_text(row, "status"), "scaled");
    assert_between(json_number(row, "raw"), 1, 900 * MILLION);
    assert_near(rows, "instructions:u", "a", 1000 * MILLION, 0.05);
    assert_near(rows, "instructions:u", "b", 600 * MILLION, 0.05);
    assert_near(rows, "cycles:u", "a", 1000 * MILLION, 0.05);
    assert_near(rows, "cycles:u", "b", 600 * MILLION, 0.05);
}

Test(hardware, a_grouped_ratio_holds_under_multiplexing)
{
    struct stat_run *run = stat_own_cgroups("-e", "{instructions:u,cycles:u}," CROWD, "--metric",
                                            "ratio=instructions:u / cycles:u");

    run_loops(200 * MILLION, 300 * MILLION);

    const struct json_rows rows = stat_end(run);
    const char *const names[] = {"a", "b"};

    for (size_t i = 0; i < 2; i++) {
        struct json_object *row =
            json_row(rows, "metric", "ratio", "cgroup", test_cgroup_path(names[i]));

        assert_between(json_number(row, "value"), 0.999, 1.001);
        cr_assert_str_eq(json_text(row, "status"), "scaled");
    }
}

Test(hardware, the_exporters_totals_never_fall_under_multiplexing)
{
    const char *a = test_cgroup_path("a");
    double total = 0;

    test_cgroup_make("a");

    const struct served served = serve_begin("-e", "instructions:u," CROWD, "-G", a);
    struct process *loop = start_loop("a", 1000 * MILLION);
    uint32_t scrapes = 0;

    for (bool running = true; running; scrapes++) {
        sleep_ms(100);
        running = process_is_running(loop);

        const double now = page_sum(scrape(served), "container_perf_events_total", "id", a, "event",
                                    "instructions:u");

        cr_assert_geq(now, total);
        total = now;
    }
    cr_assert_gt(scrapes, 5);
    assert_between(total, 950 * MILLION, 1050 * MILLION);
    assert_between(page_value(scrape(served), "container_perf_events_scaling_ratio", "id", a,
                              "event", "instructions:u"),
                   0.1, 0.9);
    serve_end(served);
}

/* The general counters have 32 bits. */
Test(hardware, a_slice_longer_than_the_counter_is_wide)
{
    struct stat_run *run = stat_own_cgroups("-e", "instructions:u");

    assert_status(start_loop("a", 4400 * MILLION), 0);
    assert_near(stat_end(run), "instructions:u", "a", 4400 * MILLION, 0.001);
}

/* Takes a general counter away from everyone else. */
static int pin_instruction_counter(void)
{
    struct perf_event_attr pinned = {
        .size = sizeof(pinned),
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_INSTRUCTIONS,
        .pinned = true,
    };
    const int fd = (int)syscall(SYS_perf_event_open, &pinned, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);

    cr_assert_geq(fd, 0);
    return fd;
}

Test(hardware, a_starved_counter_gives_no_metric)
{
    for (uint32_t i = 0; i < GENERAL_COUNTERS; i++)
        pin_instruction_counter();

    struct stat_run *run = stat_own_cgroups("-e", "cycles:u,instructions:u", "-M", "ipc");

    assert_status(start_loop("a", 100 * MILLION), 0);

    const struct json_rows rows = json_rows_where(stat_end(run), "cgroup", test_cgroup_path("a"));
    struct json_object *starved = json_row(rows, "event", "instructions:u");
    struct json_object *metric = json_row(rows, "metric", "ipc");

    cr_assert(!json_has(starved, "value") && !json_has(metric, "value"), "%s", rows.text);
    cr_assert_str_eq(json_text(starved, "status"), "not-counted");
    cr_assert_str_eq(json_text(metric, "status"), "not-counted");
}

Test(hardware, the_default_ipc_works_with_two_free_counters)
{
    for (uint32_t i = 2; i < GENERAL_COUNTERS; i++)
        pin_instruction_counter();
    assert_contains(run_cgtally("explain")->out, "has 2 free counters");

    struct stat_run *run = stat_begin("--for-each-cgroup", test_cgroup_pattern());

    assert_status(start_loop("a", 100 * MILLION), 0);

    struct json_object *ipc =
        json_row(stat_end(run), "metric", "ipc", "cgroup", test_cgroup_path("a"));

    assert_between(json_number(ipc, "value"), 0.999, 1.001);
}

Test(hardware, the_vendor_table_is_found_by_the_cpu_id)
{
    /* Only Arm's tables have the event and the first metric. QEMU never stalls. */
    struct stat_run *run = stat_own_cgroups("--tables", build_path("tables"), "-e",
                                            "INST_RETIRED:u", "-M", "backend_stalled_cycles,ipc");

    run_loops(50 * MILLION, 100 * MILLION);

    const struct json_rows rows = stat_end(run);
    const struct json_rows of_b = json_rows_where(rows, "cgroup", test_cgroup_path("b"));

    assert_near(rows, "INST_RETIRED:u", "b", 100 * MILLION, 0.001);
    assert_between(json_number(json_row(of_b, "metric", "ipc"), "value"), 0.999, 1.001);
    assert_between(json_number(json_row(of_b, "metric", "backend_stalled_cycles"), "value"), 0, 0);
}

Test(hardware, probe_finds_what_the_driver_offers)
{
    const char *pmu = run_shell("cd /sys/bus/event_source/devices; printf armv8*")->out;

    pin_instruction_counter();

    struct json_object *row =
        json_row(json_rows_parse(run_cgtally("probe", "-j")->out), "pmu", pmu);

    cr_assert_str_eq(json_text(row, "counts"), "true");
    cr_assert_str_eq(json_text(row, "bpf"), "true");
    cr_assert_str_eq(json_text(row, "precise-basis"), "ignored");
    assert_between(json_number(row, "free-counters"), GENERAL_COUNTERS - 1, GENERAL_COUNTERS - 1);
}

static double instructions_of_round_trips(int counter, uint32_t count)
{
    uint64_t before, after;

    cr_assert_eq(read(counter, &before, sizeof(before)), (ssize_t)sizeof(before));
    run_workload("join", test_cgroup_make("a"), "ping-pong", test_cgroup_make("b"),
                 textf("%u", count));
    cr_assert_eq(read(counter, &after, sizeof(after)), (ssize_t)sizeof(after));
    return (double)(after - before);
}

/* The difference of two lengths leaves out the workload's start and end. */
static double instructions_of_a_switch(int counter)
{
    /* The workload inherits it. The fair scheduler's path depends on the tasks' past. */
    cr_assert_eq(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}), 0);
    /* What came before leaves work to the kernel's threads. Idle time costs the host nothing. */
    instructions_of_round_trips(counter, 1);
    sleep_ms(3000);

    const double few = instructions_of_round_trips(counter, 1);

    return (instructions_of_round_trips(counter, 1 + 5000) - few) / (2 * 5000);
}

/*
 * The ceilings are about a tenth above what was measured, which leaves room for a kernel's
 * updates. 6.1 lets BPF read each counter's times, and that costs more.
 */
static void assert_switch_cost(const char *events, uint32_t count, double on_6_1, double on_6_12)
{
    const bool is_6_1 = strncmp(read_text("/proc/sys/kernel/osrelease"), "6.1.", 4) == 0;
    const int counter = pin_instruction_counter();
    const double bare = instructions_of_a_switch(counter);
    struct stat_run *run = stat_own_cgroups("--source", "bpf", "-e", events);
    const double added = instructions_of_a_switch(counter) - bare;

    printf("%u hardware events add %.0f instructions to a switch of %.0f\n", count, added, bare);
    cr_assert_eq(json_rows_where(stat_end(run), "status", "scaled").count, 0);
    assert_between(added, 1, is_6_1 ? on_6_1 : on_6_12);
}

Test(hardware, a_switch_with_2_events_stays_cheap)
{
    assert_switch_cost("cycles,instructions", 2, 1400, 1070);
}

Test(hardware, a_switch_with_6_events_stays_cheap)
{
    assert_switch_cost("cycles,instructions," STALLS("") "," STALLS(":u"), 6, 2900, 2270);
}
