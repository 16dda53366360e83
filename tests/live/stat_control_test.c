#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "support/cgroups.h"
#include "support/scratch.h"
#include "support/stat_run.h"

TestSuite(stat_control, .init = require_root);

Test(stat_control, one_event_is_switched_by_its_name)
{
    const char *directory = test_cgroup_make("a");
    struct stat_run *run = stat_begin("-e", "faults,minor-faults", "-G", test_cgroup_path("a"));

    stat_send(run, "disable faults");
    run_workload("join", directory, "faults", "3000");
    stat_send(run, "disable");
    stat_send(run, "enable faults");
    run_workload("join", directory, "faults", "1000");
    const struct json_rows rows = stat_end(run);

    assert_between(json_count(rows, "faults", test_cgroup_path("a")), 1000, 1020);
    assert_between(json_count(rows, "minor-faults", test_cgroup_path("a")), 3000, 3020);
}

Test(stat_control, what_was_never_enabled_is_not_counted)
{
    struct stat_run *run = stat_prepare_with(&(struct launch){.argv = ARGV("-ae", "cs,cpu-clock")});

    stat_send(run, "enable cpu-clock");
    const struct json_rows rows = stat_end(run);

    cr_assert_str_eq(json_text(json_row(rows, "event", "cs"), "status"), "not-counted");
    cr_assert_str_eq(json_text(json_row(rows, "event", "cpu-clock"), "status"), "ok");
}

/* "/" is the whole machine, idle time included, so it uses every CPU. */
Test(stat_control, a_metric_is_scaled_for_the_time_when_an_input_was_disabled)
{
    struct stat_run *run = stat_begin("-M", "cpus_used", "-G", "/");
    const double cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);

    sleep_ms(1000);
    stat_send(run, "disable cpu-clock");
    sleep_ms(1500);

    struct json_object *used = json_row(stat_end(run), "metric", "cpus_used");

    cr_assert_str_eq(json_text(used, "status"), "scaled");
    assert_between(json_number(used, "value"), 0.7 * cpus, 1.3 * cpus);
}

Test(stat_control, switching_ends_an_interval_at_once)
{
    struct stat_run *run = stat_begin("-ae", "cs", "-I", "1h");

    stat_send(run, "disable");
    stat_send(run, "ping");
    cr_assert_eq(json_rows_parse(process_out(run->process)).count, 2);
    cr_assert_eq(stat_end(run).count, 3);
}

/* The commands are all in a file, whose end is then met; only the known ones are acknowledged. */
Test(stat_control, descriptors_speak_perfs_protocol)
{
    const char *commands =
        scratch_write("commands", "ping\nsnapshot\nnonsense\nevlist\nenable nosuch\nstop\nenable");
    const char *replies = scratch_path("replies");
    struct process *stat = start_program(
        "sh", "-c",
        textf("exec %s stat -aje cs -D -1 --control fd:5,6 5<%s 6>%s", CGTALLY, commands, replies));

    process_await(stat, "Events enabled");
    assert_status(process_stop(stat, SIGTERM), 0);
    assert_status(run_shell("printf 'ack\\n\\0%%.0s' 1 2 3 4 5 | cmp - %s", replies), 0);
    assert_contains(stat->err, "unknown control command 'nonsense'");
    assert_contains(stat->err, "\ncs\n");
    assert_contains(stat->err, "'nosuch' is not among the events");
}

Test(stat_control, the_command_can_mark_its_own_region)
{
    const char *script =
        textf("mkfifo ctl ack; %1$s stat -je faults -D -1 --control fifo:ctl,ack sh -c '"
              "%2$s faults 9000; echo enable >ctl; read x <ack; %2$s faults 4000;"
              "echo disable >ctl; read x <ack; %2$s faults 9000'",
              CGTALLY, WORKLOAD);
    const struct process *stat = process_run(
        &(struct launch){.argv = ARGV("sh", "-c", script), .directory = scratch_folder()});

    assert_between(json_rows_sum(json_rows_parse(stat->err), "value"), 4000, 5000);
}
