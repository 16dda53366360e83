/* Files of the real perf: the one on PATH, and the one that $PERF names. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/json_rows.h"
#include "support/peer.h"
#include "support/scratch.h"

#define DATA scratch_path("perf.data")

static void require_perf(void)
{
    require_root();
    require_program("perf");
}

TestSuite(perf_data, .init = require_perf);

/* Sums what perf printed for an event, in its table's "COUNT EVENT" columns. */
static double sum_printed(const char *printed, const char *event)
{
    char *copy = keep(strdup(printed));
    double sum = 0;

    for (char *line = strtok(copy, "\n"); line; line = strtok(NULL, "\n")) {
        char *at = strstr(line, textf(" %s ", event));

        if (!at)
            continue;
        while (at > line && at[-1] == ' ')
            at--;
        while (at > line && at[-1] != ' ')
            at--;
        sum += strtod(at, NULL);
    }
    return sum;
}

static struct json_rows compare(const char *perf, const char *const *options)
{
    const char *const *record =
        ARGV(perf, "stat", "record", "-o", DATA, "-e", "{faults,cs},task-clock");
    const char *const *job = ARGV("--", WORKLOAD, "faults", "3000", "pause", "250");
    const struct process *run = assert_status(
        process_run(&(struct launch){.argv = argv_join(argv_join(record, options), job),
                                     .environment = ARGV("LC_ALL=C")}),
        0);
    const struct json_rows rows =
        json_rows_parse(assert_status(run_cgtally("report", "-i", DATA, "-j"), 0)->out);

    cr_assert_eq(json_number(json_row(rows, "event", "faults"), "raw"),
                 sum_printed(run->err, "faults"), "%s\n%s", run->err, rows.text);
    cr_assert_eq(json_number(json_row(rows, "event", "cs"), "raw"), sum_printed(run->err, "cs"));
    cr_assert_gt(json_number(json_row(rows, "metric", "fault_rate"), "value"), 0);
    return rows;
}

static void compare_all(const char *perf)
{
    const struct json_rows plain = compare(perf, ARGV("--scale"));

    assert_between(json_number(json_row(plain, "event", "faults"), "value"), 3000, 3400);
    cr_assert_str_eq(json_text(json_row(plain, "event", "task-clock"), "unit"), "msec");
    compare(perf, ARGV("-a"));
    compare(perf, ARGV("-I", "100"));
    compare(perf, ARGV("-C", "0", "-I", "100"));

    const struct json_rows each =
        json_rows_parse(run_cgtally("report", "-i", DATA, "-j", "--intervals", "-A")->out);

    cr_assert_geq(json_rows_where(each, "event", "cs", "cpu", "0").count, 2);
    cr_assert_eq(json_rows_where(each, "event", "cs", "cpu", "1").count, 0);
}

Test(perf_data, counts_equal_those_that_perf_printed)
{
    compare_all("perf");
}

Test(perf_data, counts_equal_those_of_another_perf)
{
    compare_all(peer_perf());
}

/* With a CPU that it does not know, perf asks for no metric that this machine may lack. */
static const char *record_with_peer(const char *options)
{
    return assert_status(
               run_shell("PERF_CPUID=GenuineIntel-99-1-0 LC_ALL=C %s stat record -o %s %s "
                         "%s faults 3000 pause 120",
                         peer_perf(), DATA, options, WORKLOAD),
               0)
        ->err;
}

#define MAY_BE_OF_CGROUPS                                                                          \
    "cgtally: warning: this perf.data does not store perf's options: if they had -G or "           \
    "--for-each-cgroup, these counts are of cgroups, not of whole CPUs\n"

static double reported(const char *event, const char *warning)
{
    const struct process *report = assert_status(run_cgtally("report", "-i", DATA, "-j"), 0);

    cr_assert_str_eq(report->err, warning);
    return json_number(json_row(json_rows_parse(report->out), "event", event), "raw");
}

Test(perf_data, the_default_events_and_the_tool_events_of_the_peer_are_read)
{
    const char *printed = record_with_peer("");

    cr_assert_eq(reported("page-faults", ""), sum_printed(printed, "page-faults"), "%s", printed);
    /* perf 6.12 crashes on the next line. */
    if (!peer_is_newest())
        return;
    printed = record_with_peer("-a -I 50 -e duration_time,user_time,cs,system_time");
    cr_assert_eq(reported("user_time", MAY_BE_OF_CGROUPS), sum_printed(printed, "user_time"), "%s",
                 printed);
    cr_assert_eq(reported("system_time", MAY_BE_OF_CGROUPS), sum_printed(printed, "system_time"),
                 "%s", printed);
}

static void assert_refused(const char *part)
{
    assert_contains(assert_status(run_cgtally("report", "-i", DATA), 2)->err, part);
}

Test(perf_data, other_files_of_perf_are_refused)
{
    assert_status(run_program("perf", "record", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock",
                              "-o", DATA, "true"),
                  0);
    assert_refused("holds samples");
    assert_status(run_shell("perf stat record -e cs -o - true | cat >'%s'", DATA), 0);
    assert_refused("written to a pipe");
    run_program("perf", "stat", "record", "-e", "cs", "-o", DATA, "--", "sh", "-c",
                "kill -9 $PPID");
    assert_refused("cut off");
    assert_status(
        run_program("perf", "stat", "record", "-a", "-e", "cs", "-G", "/", "-o", DATA, "true"), 0);
    assert_refused("which cgroup");
}

Test(perf_data, the_peers_counts_of_cgroups_do_not_pass_for_the_machines)
{
    for (const char *const *option = ARGV("-G", "--for-each-cgroup"); *option; option++) {
        record_with_peer(textf("-a -e cs %s /", *option));

        const struct process *report = run_cgtally("report", "-i", DATA);

        assert_contains(report->err, *report->out ? MAY_BE_OF_CGROUPS : "which cgroup");
    }
}
