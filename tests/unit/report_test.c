/* `cgtally report` on the fixture of support/fixture.h. */
#include <string.h>

#include "support/fixture.h"
#include "support/json_rows.h"
#include "support/scratch.h"

#define FIXTURE         source_path(FIXTURE_V1_PATH)
#define run_report(...) run_cgtally("report", "-i", FIXTURE, __VA_ARGS__)
#define report(...)     json_rows_parse(assert_status(run_report("-j", __VA_ARGS__), 0)->out)
#define assert_refused(part, ...)                                                                  \
    assert_contains(assert_status(run_report(__VA_ARGS__), 2)->err, part)

static double metric(struct json_rows rows, const char *name, const char *cgroup)
{
    return json_number(json_row(rows, "metric", name, "cgroup", cgroup), "value");
}

Test(report, shows_the_recorded_selection_with_every_metric_that_fits)
{
    const struct process *run = assert_status(run_report("-j", "-v"), 0);
    const struct json_rows rows = json_rows_parse(run->out);

    cr_assert_eq(json_count(rows, "cycles", "/web"), 1800);
    cr_assert_eq(json_count(rows, "instructions", "/job"), 300);
    cr_assert_eq(metric(rows, "ipc", "/web"), 2);
    cr_assert_eq(metric(rows, "cpi", "/web"), 0.5);
    cr_assert_eq(json_rows_where(rows, "cgroup", "/").count, 0);
    cr_assert_str_eq(json_text(json_row(rows, "event", "branches:u", "cgroup", "/web"), "status"),
                     "not-supported");
    assert_contains(run->err, "cache_miss is left out: needs cache-misses");
    assert_contains(run->err, "on host-1");
}

Test(report, answers_new_questions)
{
    cr_assert_eq(metric(report("--metric", "gap=instructions - cycles"), "gap", "/job/step"), 200);
    cr_assert_eq(json_count(report("-G", "/"), "cycles", "/"), 2930);
    cr_assert_eq(json_count(report("--containers", "-e", "cpu-cycles"), "cpu-cycles", "/web"),
                 1800);
    cr_assert_eq(
        json_rows_sum(json_rows_where(report("--by", "image"), "event", "cycles"), "value"), 1800);
    assert_refused("cache-misses", "-M", "cache_miss");
    assert_refused("faults", "-e", "faults");
}

Test(report, sums_and_splits_by_cpu)
{
    cr_assert_eq(json_number(json_row(report("-a"), "event", "cycles"), "value"), 2930);
    cr_assert_eq(json_number(json_row(report("-a", "-C", "0"), "event", "cycles"), "value"), 1110);
    cr_assert_eq(json_count(report("-C", "1"), "cycles", "/web"), 800);
    cr_assert_eq(json_number(json_row(report("--per-socket"), "event", "cycles", "cgroup", "/web",
                                      "socket", "S0"),
                             "value"),
                 1000);
    assert_refused("names a CPU", "-C", "2");
}

Test(report, joins_intervals)
{
    const struct json_rows each = report("--intervals", "-a", "-e", "cycles");
    const struct json_rows pairs = json_rows_where(report("-I", "2s", "-a"), "event", "cycles");
    const struct json_rows one = report("-I", "10", "--interval-count", "1", "-a");

    cr_assert_eq(json_rows_where(each, "event", "cycles").count, 3);
    cr_assert_eq(pairs.count, 2);
    cr_assert_eq(json_number(pairs.items[0], "interval"), 2);
    cr_assert_eq(json_number(pairs.items[0], "value"), 2900);
    cr_assert_eq(json_number(pairs.items[1], "value"), 30);
    cr_assert_eq(json_number(json_row(one, "event", "cycles"), "value"), 2000);
}

Test(report, takes_a_range_of_times_or_dates)
{
    struct json_object *second =
        json_row(report("-a", "--intervals", "--from", "1", "--to", "2s"), "event", "cycles");
    const struct json_rows dated =
        report("-a", "--from", "2026-03-01T14:30:01Z", "--to", "2026-03-01 15:30:02+01:00");

    cr_assert_eq(json_number(second, "value"), 900);
    cr_assert_eq(json_number(second, "interval"), 2);
    cr_assert_eq(json_number(json_row(dated, "event", "cycles"), "value"), 900);
    assert_refused("it lasts 3.000 s", "--from", "1m");
    assert_refused("earlier than", "--from", "2", "--to", "1");
    assert_refused("neither a time", "--from", "2026-02-30");
}

/* The second second is stored as two snapshots, whose own middles lie on either side of its. */
Test(report, a_range_takes_an_interval_whole_or_not_at_all)
{
    uint64_t ends[FIXTURE_SNAPSHOTS];
    const char *const files[] = {FIXTURE, fixture_record(ends)};
    static const char *const ranges[][2] = {
        {"--from 1.45", "--from 1"},
        {"--from 1.55", "--from 2"},
        {"--to 1.45", "--to 1"},
        {"--to 1.55", "--to 2"},
        {"--from 1.45 --to 1.55", "--from 1 --to 2"},
    };

    for (size_t file = 0; file < LENGTH_OF(files); file++) {
        for (size_t i = 0; i < LENGTH_OF(ranges); i++) {
            const char *read = textf("'%s' report -j -a -i '%s'", CGTALLY, files[file]);
            const char *piped = textf("cat '%s' | '%s' report -j -a -i -", files[file], CGTALLY);
            const char *whole = assert_status(run_shell("%s %s", read, ranges[i][1]), 0)->out;

            cr_expect_str_eq(run_shell("%s %s", read, ranges[i][0])->out, whole);
            cr_expect_str_eq(run_shell("%s %s", piped, ranges[i][0])->out, whole);
        }
    }
}

Test(report, a_named_cgroup_must_have_lived_at_some_time)
{
    cr_assert_eq(json_count(report("-G", "job/step,store"), "cycles", "/job/step"), 100);
    assert_refused("no cgroup /nowhere", "-G", "job,nowhere");
}

Test(report, reads_a_pipe_and_tells_a_cut_from_damage)
{
    uint64_t ends[FIXTURE_SNAPSHOTS];
    const char *path = fixture_record(ends);
    const char *head = textf("head -c %u '%s'", (uint32_t)ends[0] + 30, path);
    const struct process *cut =
        assert_status(run_shell("%s | '%s' report -i - -j", head, CGTALLY), 0);
    const struct process *damaged =
        assert_status(run_shell("(%s; yes | head -c 999) | '%s' report -i - -j", head, CGTALLY), 2);

    assert_contains(cut->err, "whole for 1.000 s");
    assert_contains(damaged->err, "damaged");
    cr_assert_eq(json_count(json_rows_parse(cut->out), "cycles", "/web"), 1000);
    cr_assert_str_eq(damaged->out, cut->out);
}

Test(report, says_what_a_wrong_file_is)
{
    const char *const cases[][2] = {
        {scratch_write("empty", ""), "is empty"},
        {scratch_write("text", "1,,cycles\n"), "neither"},
        {scratch_write("zipped", "\x1f\x8b\x08 and so on"), "gzip"},
        {scratch_write("converted", "\211CGT\n\032\n\001\001"), "line ends"},
        {scratch_write("swapped", "2ELIFREP"), "byte order"},
        {scratch_path("missing"), "no such file"},
    };
    uint64_t ends[FIXTURE_SNAPSHOTS];
    const char *path = fixture_record(ends);

    for (size_t i = 0; i < LENGTH_OF(cases); i++)
        assert_contains(assert_status(run_cgtally("report", "-i", cases[i][0]), 2)->err,
                        cases[i][1]);
    assert_contains(assert_status(run_cgtally("report", "-i", path, "-o", path), 2)->err, "itself");
    assert_status(run_cgtally("report", "-i", path), 0);
}
