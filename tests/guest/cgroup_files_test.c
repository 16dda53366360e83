/* The events that come from cgroups' own files, against known work. They need controllers. */
#include "guest/guest.h"

#define MEBIBYTE (1024.0 * 1024)

TestSuite(files, .init = require_guest);
TestSuite(files_cgroup2, .init = require_guest);

/* The folder that has a controller's files for one of the test's cgroups. */
static const char *with_controller(const char *name, const char *controller, const char *v1_mount)
{
    const char *folder = test_cgroup_make(name);

    if (layout_is("controllers")) {
        assert_status(run_shell("for up in $(cd %s; while cd .. && [ -e cgroup.procs ]; do pwd; "
                                "done | tac); do echo +%s >$up/cgroup.subtree_control; done",
                                folder, controller),
                      0);
        return folder;
    }
    folder = textf("/sys/fs/cgroup/%s%s", v1_mount, test_cgroup_path(name));
    assert_status(run_program("mkdir", "-p", folder), 0);
    return folder;
}

static double number_in(const char *folder, const char *file, const char *key)
{
    const char *found = strstr(read_text(textf("%s/%s", folder, file)), key);

    cr_assert_not_null(found);
    return strtod(found + strlen(key), NULL);
}

static struct json_object *line_of(struct json_rows rows, const char *kind, const char *name,
                                   const char *cgroup)
{
    return json_row(rows, kind, name, "cgroup", test_cgroup_path(cgroup));
}

Test(files, throttling_is_of_a_cgroups_own_quota)
{
    const char *capped = with_controller("top/capped", "cpu", "cpu,cpuacct");
    const bool v2 = layout_is("controllers");

    write_text(textf("%s/%s", capped, v2 ? "cpu.max" : "cpu.cfs_quota_us"), "20000");
    with_controller("free", "cpu", "cpu,cpuacct");

    struct stat_run *run =
        stat_own_cgroups("-e", "throttled_periods,throttled_time", "-M", "throttled", "--self");

    run_workload("join", capped, "join", test_cgroup_directory("top/capped"), "spin-user", "300");
    sleep_ms(300);

    const struct json_rows rows = stat_end(run);
    const double periods = number_in(capped, "cpu.stat", "nr_throttled ");
    const double ns = v2 ? 1000 * number_in(capped, "cpu.stat", "throttled_usec ")
                         : number_in(capped, "cpu.stat", "throttled_time ");

    cr_assert_gt(periods, 0);
    cr_assert_eq(json_count(rows, "throttled_periods", test_cgroup_path("top/capped")), periods);
    cr_assert_eq(json_count(rows, "throttled_time", test_cgroup_path("top/capped")), ns);
    cr_assert_eq(json_count(rows, "throttled_periods", test_cgroup_path("top")), 0);
    assert_between(json_number(line_of(rows, "metric", "throttled", "top/capped"), "value"),
                   100 * periods / number_in(capped, "cpu.stat", "nr_periods ") - 0.001, 100);
    cr_assert_not(json_has(line_of(rows, "metric", "throttled", "free"), "value"));
}

Test(files, tasks_are_a_gauge_and_a_cgroup_without_the_controller_has_none)
{
    const char *folder = with_controller("three", "pids", "pids");

    test_cgroup_make("three/bare");
    for (uint32_t i = 0; i < 3; i++)
        process_await(start_workload("join", folder, "say", "in", "pause", "600000"), "in");

    const struct json_rows rows = json_rows_parse(
        assert_status(run_cgtally("stat", "-j", "-G", test_cgroup_pattern(), "-e", "pids_current",
                                  "-I", "20", "--interval-count", "3", "--summary"),
                      0)
            ->out);
    const struct json_rows summary = json_rows_where(rows, "summary", "true");
    struct json_object *bare = line_of(summary, "event", "pids_current", "three/bare");

    cr_assert_eq(json_count(summary, "pids_current", test_cgroup_path("three")), 3);
    cr_assert_str_eq(json_text(bare, "status"), "not-supported");
    cr_assert_str_eq(json_text(bare, "reason"), "no-controller");
}

Test(files_cgroup2, memory_is_what_was_written_to_tmpfs)
{
    const char *child = with_controller("parent/child", "memory", NULL);
    struct stat_run *run = stat_own_cgroups("-M", "memory_use", "--self");

    assert_status(run_shell("echo 0 >%s/cgroup.procs; dd if=/dev/zero of=%s bs=1M count=32", child,
                            scratch_path("file")),
                  0);
    /*
     * The kernel gathers memory.stat from its CPUs every two seconds. Before Linux 5.13 it never
     * does, and each of the four CPUs may keep up to 32 pages back.
     */
    const double least = 32 * MEBIBYTE - 4 * 32 * 4096;

    cr_assert(eventually(20, number_in(child, "memory.stat", "\nfile ") >= least));

    const struct json_rows rows = stat_end(run);

    assert_between(json_number(line_of(rows, "metric", "mem_cache", "parent/child"), "value"),
                   least, 33 * MEBIBYTE);
    assert_between(json_number(line_of(rows, "metric", "mem_used", "parent/child"), "value"),
                   32 * MEBIBYTE, 36 * MEBIBYTE);
    assert_between(json_number(line_of(rows, "metric", "mem_anon", "parent/child"), "value"), 0,
                   MEBIBYTE);
    assert_between(json_number(line_of(rows, "metric", "mem_used", "parent"), "value"), 0,
                   2 * MEBIBYTE);
}

Test(files_cgroup2, io_is_what_was_read_and_written_directly)
{
    const char *folder = with_controller("disk", "io", NULL);

    cr_assert(eventually(20, access("/dev/nvme0n1", F_OK) == 0));

    struct stat_run *run =
        stat_own_cgroups("-e", "io_read_bytes,io_write_bytes,io_reads,io_writes");

    assert_status(run_shell("echo 0 >%s/cgroup.procs && "
                            "dd if=/dev/nvme0n1 of=/dev/null bs=4096 count=70 iflag=direct && "
                            "dd if=/dev/zero of=/dev/nvme0n1 bs=4096 count=30 oflag=direct",
                            folder),
                  0);

    const struct json_rows rows = stat_end(run);

    cr_assert_eq(json_count(rows, "io_reads", test_cgroup_path("disk")), 70);
    cr_assert_eq(json_count(rows, "io_writes", test_cgroup_path("disk")), 30);
    cr_assert_eq(json_count(rows, "io_read_bytes", test_cgroup_path("disk")), 70 * 4096);
    cr_assert_eq(json_count(rows, "io_write_bytes", test_cgroup_path("")), 30 * 4096);
}
