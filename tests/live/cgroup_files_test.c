/* Events from cgroups' own files. The guests test those that need cgroup2's controllers. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "support/cgroups.h"
#include "support/contention.h"
#include "support/scratch.h"
#include "support/stat_run.h"

static const char *make_with_pressure(const char *name)
{
    const char *folder = test_cgroup_make(name);

    require(access(textf("%s/cpu.pressure", folder), R_OK) == 0, "needs cgroup2 and CONFIG_PSI");
    return folder;
}

static double stalled_ns(const char *folder)
{
    return 1000 * strtod(strstr(read_text(textf("%s/cpu.pressure", folder)), "total=") + 6, NULL);
}

static void crowd_one_cpu(const char *folder)
{
    struct process *first = start_workload("pin", "0", "join", folder, "spin-user", "150");

    run_workload("pin", "0", "join", folder, "spin-user", "150");
    assert_status(process_wait(first), 0);
}

Test(cgroup_files, pressure_is_the_growth_of_the_kernels_total)
{
    const char *folder = make_with_pressure("crowded");

    crowd_one_cpu(folder);

    const double before = stalled_ns(folder);
    struct stat_run *run = stat_begin("-G", test_cgroup_pattern(), "-e", "cpu_pressure_some");

    crowd_one_cpu(folder);
    crowd_one_cpu(make_with_pressure("late"));

    const struct json_rows rows = stat_end(run);

    cr_assert_gt(stalled_ns(folder), before);
    cr_assert_eq(json_count(rows, "cpu_pressure_some", test_cgroup_path("crowded")),
                 stalled_ns(folder) - before);
    cr_assert_eq(json_count(rows, "cpu_pressure_some", test_cgroup_path("late")),
                 stalled_ns(test_cgroup_directory("late")));
}

Test(cgroup_files, only_the_files_and_cgroups_that_are_asked_for_are_read)
{
    require_program("strace");
    make_with_pressure("asked");
    make_with_pressure("other");

    const char *trace = assert_status(run_program("strace", "-y", "-e", "trace=openat", "-E",
                                                  "ASAN_OPTIONS=detect_leaks=0", CGTALLY, "stat",
                                                  "-G", test_cgroup_path("asked"), "-M",
                                                  "io_pressure", "--timeout", "20"),
                                      0)
                            ->err;

    assert_contains(trace, "/asked/io.pressure");
    cr_assert_null(strstr(trace, "/other/io.pressure"));
    cr_assert_null(strstr(trace, "cpu.pressure"));
    cr_assert_null(strstr(trace, "cpu.stat"));
}

Test(cgroup_files, a_command_has_none_of_them)
{
    const struct json_rows rows = json_rows_parse(
        assert_status(run_cgtally("stat", "-j", "-e", "memory_current", "true"), 0)->err);

    cr_assert_str_eq(json_text(json_row(rows, "event", "memory_current"), "status"),
                     "not-supported");
    cr_assert_str_eq(json_text(json_row(rows, "event", "memory_current"), "reason"),
                     "needs-cgroups");
}

Test(cgroup_files, they_are_not_counted_for_some_of_the_cpus)
{
    require(sysconf(_SC_NPROCESSORS_ONLN) >= 2, "needs two CPUs");

    const char *folder = make_with_pressure("crowded");
    struct stat_run *run =
        stat_begin("-G", test_cgroup_path("crowded"), "-C", "1", "-e", "cpu_pressure_some,cs");
    const struct process *stat = run->process;

    crowd_one_cpu(folder);

    struct json_object *row = json_row(stat_end(run), "event", "cpu_pressure_some");

    cr_assert_str_eq(json_text(row, "status"), "not-counted");
    assert_contains(stat->err, "does not keep them by CPU");
}

/* Returns how long it was throttled. Without the quota, that total stands still. */
static double throttle(const char *namesake)
{
    const double before = throttled_ns(namesake);

    set_cpu_quota(namesake, 1);

    struct process *hog = start_workload("join", namesake, "repeat", "0", "spin-user", "100");

    cr_assert(eventually(60, throttled_ns(namesake) > before));
    set_cpu_quota(namesake, 0);
    process_stop(hog, SIGKILL);
    return throttled_ns(namesake) - before;
}

/* Makes the test's cgroup, and returns once its namesake's file has been read. */
static void make_and_await_read(const char *name, const char *namesake)
{
    struct pollfd watch = {.fd = inotify_init1(IN_CLOEXEC), .events = POLLIN};

    cr_assert_geq(inotify_add_watch(watch.fd, textf("%s/cpu.stat", namesake), IN_CLOSE_NOWRITE), 0);
    test_cgroup_make(name);
    cr_assert_eq(poll(&watch, 1, 20000), 1, "%s was not read", namesake);
    close(watch.fd);
}

static struct stat_run *count_throttling(void)
{
    return stat_begin("-G", test_cgroup_pattern(), "-e", "throttled_time,cs", "--source", "bpf");
}

static struct json_object *throttling_of(struct json_rows rows, const char *name)
{
    return json_row(rows, "event", "throttled_time", "cgroup", test_cgroup_path(name));
}

Test(cgroup_files, a_new_cgroup_has_what_its_namesake_counts_from_then_on)
{
    const char *fresh = make_cpu_namesake("fresh"), *old = make_cpu_namesake("old");

    throttle(old);

    struct stat_run *run = count_throttling();

    make_and_await_read("fresh", fresh);
    make_and_await_read("old", old);

    const double fresh_ns = throttle(fresh), old_ns = throttle(old);
    const struct json_rows rows = stat_end(run);

    cr_assert_eq(json_number(throttling_of(rows, "fresh"), "value"), fresh_ns);
    cr_assert_not(json_has(throttling_of(rows, "fresh"), "incomplete"));
    cr_assert_eq(json_number(throttling_of(rows, "old"), "value"), old_ns);
    cr_assert(json_has(throttling_of(rows, "old"), "incomplete"));
}

Test(cgroup_files, a_namesake_that_comes_later_counts_from_zero)
{
    const char *marker = make_cpu_namesake("marker");
    struct stat_run *run = count_throttling();

    /* Births are heard of in their order. */
    test_cgroup_make("first");
    make_and_await_read("marker", marker);

    const double ns = throttle(make_cpu_namesake("first"));
    struct json_object *row = throttling_of(stat_end(run), "first");

    cr_assert_eq(json_number(row, "value"), ns);
    cr_assert_not(json_has(row, "incomplete"));
}
