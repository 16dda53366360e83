/* What a server has and a laptop's guest lacks: kinds of core, uncore boxes, gauges and guests. */
#include "guest/standin.h"

static const double MS = 1e6;

static struct json_rows stat_rows(const char *const *arguments)
{
    const char *const path = scratch_path("counts");
    const struct launch launch = {
        .argv = argv_join(ARGV(CGTALLY, "stat", "-j", "-o", path), arguments)};

    assert_status(process_run(&launch), 0);
    return json_rows_parse(strchr(read_text(path), '{'));
}

static double exact_value(struct json_object *row)
{
    cr_assert_str_eq(json_text(row, "status"), "ok", "%s", json_object_get_string(row));
    cr_assert(!json_has(row, "incomplete"), "%s", json_object_get_string(row));
    return json_number(row, "value");
}

#define ON_BOTH_KINDS "pin", "0", "spin-user", "40", "pin", "1", "spin-user", "80"

Test(server_pmu, a_cgroup_that_moves_between_kinds_of_core)
{
    /* Without BPF the host and the cgroup each take counters. */
    standin_load("hybrid=1 counters=6");

    const char *const a = test_cgroup_make("a");

    for (const char *const *source = ARGV("read", "bpf"); *source; source++) {
        struct stat_run *run = stat_begin("-G", test_cgroup_path("a"), "--source", *source, "-e",
                                          "cycles", "-M", "ipc");

        run_workload("nice", "2", "pin", "0", "join", a, ON_BOTH_KINDS);

        const struct json_rows rows =
            json_rows_where(stat_end(run), "cgroup", test_cgroup_path("a"));

        assert_close(exact_value(json_row(rows, "event", "cpu_core/cycles/")), 3 * 40 * MS, 0.1);
        assert_close(exact_value(json_row(rows, "event", "cpu_atom/cycles/")), 2 * 80 * MS, 0.1);
        assert_close(exact_value(json_row(rows, "metric", "ipc")), 360.0 / 280, 0.02);
    }
}

/* The kernel's times would make the other kind of core look like multiplexing. */
Test(server_pmu, a_command_that_moves_between_kinds_of_core)
{
    standin_load("hybrid=1");

    const struct json_rows rows = stat_rows(
        ARGV("--hybrid-merge", "-e", "instructions,task-clock", "--", WORKLOAD, ON_BOTH_KINDS));

    assert_close(exact_value(json_row(rows, "event", "instructions")),
                 exact_value(json_row(rows, "event", "task-clock")) * MS, 0.01);
}

#define READ_RATE "--metric", "read_rate=uncore_imc@cas_count_read@ / duration_time"

Test(server_pmu, uncore_counts_go_by_socket_and_are_scaled_for_display)
{
    standin_load("");

    const struct json_rows rows = stat_rows(ARGV(
        "--per-socket", "-e", "power/energy-pkg/,duration_time", READ_RATE, "--timeout", "2000"));
    const double seconds =
        exact_value(json_row(rows, "event", "duration_time", "socket", "S0")) / 1e9;

    for (uint32_t socket = 0; socket < 2; socket++) {
        const struct json_rows own = json_rows_where(rows, "socket", textf("S%u", socket));
        struct json_object *energy = json_row(own, "event", "power/energy-pkg/");

        cr_assert_str_eq(json_text(energy, "unit"), "Joules");
        assert_close(exact_value(energy), (1 + socket) * 50 * seconds, 0.01);
        assert_close(exact_value(json_row(own, "metric", "read_rate")), (1 + socket) * 2e9 / 16,
                     0.01);
    }
}

static void set_online(uint32_t cpu, bool online)
{
    write_text(textf("/sys/devices/system/cpu/cpu%u/online", cpu), online ? "1" : "0");
    sleep_ms(2000);
}

static void restore_cpus(void)
{
    for (uint32_t cpu = 2; cpu < STANDIN_CPUS && layout_is("pmu"); cpu++)
        set_online(cpu, true);
}

/* CPU 2 reads the boxes of socket 1, and the driver hands them to CPU 3. */
Test(server_pmu, uncore_counts_outlive_their_cpu, .fini = restore_cpus)
{
    standin_load("");

    struct stat_run *run = stat_own_cgroups(READ_RATE);

    sleep_ms(2000);
    set_online(2, false);
    set_online(2, true);

    struct json_object *rate = json_row(stat_end(run), "metric", "read_rate");

    cr_assert(json_has(rate, "host-level") && !json_has(rate, "cgroup"));
    assert_close(exact_value(rate), 3 * 2e9 / 16, 0.02);
}

Test(server_pmu, uncore_counts_are_incomplete_once_their_socket_is_gone, .fini = restore_cpus)
{
    standin_load("");

    struct stat_run *run = stat_own_cgroups("-e", "power/energy-pkg/");

    set_online(2, false);
    set_online(3, false);
    cr_assert(json_has(json_row(stat_end(run), "event", "power/energy-pkg/"), "incomplete"));
}

Test(server_pmu, a_gauge_is_read_for_the_host_and_never_subtracted)
{
    standin_load("");
    test_cgroup_make("a");

    const struct json_rows rows = json_rows_where(
        stat_rows(ARGV("-A", "-e", "thermal/margin/,cycles", "--for-each-cgroup",
                       test_cgroup_pattern(), "-I", "100", "--interval-count", "3")),
        "event", "thermal/margin/");

    cr_assert_eq(rows.count, (size_t)3 * STANDIN_CPUS, "%s", rows.text);
    for (size_t i = 0; i < rows.count; i++) {
        cr_assert(!json_has(rows.items[i], "cgroup"));
        cr_assert_eq(exact_value(rows.items[i]),
                     40 + strtod(json_text(rows.items[i], "cpu"), NULL));
    }
}

static struct json_rows count_virtual_machine(const char *events)
{
    struct stat_run *run = stat_own_cgroups("-e", events);

    run_workload("join", test_cgroup_make("vm"), "spin-user", "20", "name", "vcpu", "sleeps", "1",
                 "spin-user", "80");
    return json_rows_where(stat_end(run), "cgroup", test_cgroup_path("vm"));
}

Test(server_pmu, a_guests_time_is_counted_unless_it_is_left_out)
{
    standin_load("");

    const struct json_rows rows = count_virtual_machine("cycles,cycles:u,cycles:H,cycles:G");

    assert_close(exact_value(json_row(rows, "event", "cycles")), 3 * 100 * MS, 0.1);
    assert_close(exact_value(json_row(rows, "event", "cycles:u")), 3 * 100 * MS, 0.1);
    assert_close(exact_value(json_row(rows, "event", "cycles:H")), 3 * 20 * MS, 0.1);
    assert_close(exact_value(json_row(rows, "event", "cycles:G")), 3 * 80 * MS, 0.1);
}

Test(server_pmu, a_driver_that_cannot_count_guests_counts_the_host)
{
    standin_load("host_only=1");

    const struct json_rows rows = count_virtual_machine("cycles,cycles:G");
    const struct json_rows probed = json_rows_parse(run_cgtally("probe", "-j")->out);

    assert_close(exact_value(json_row(rows, "event", "cycles")), 3 * 20 * MS, 0.1);
    cr_assert_str_eq(json_text(json_row(rows, "event", "cycles:G"), "status"), "not-supported");
    cr_assert_eq(json_number(json_row(probed, "pmu", "cpu"), "free-counters"), 4);
}
