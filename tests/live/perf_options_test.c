/* perf stat's options: all are known, and the less common ones do what they do in perf. */
#include <string.h>

#include "base/array.h"
#include "cli/options/options.h"
#include "support/cgroups.h"
#include "support/peer.h"
#include "support/scratch.h"
#include "support/stat_run.h"

TestSuite(perf_options, .init = require_root);

/* `line` is one of perf's help: "    -e, --event <event>   event selector". */
static void check_option(const char *line, const char *our_help, size_t *refusals)
{
    const char *start = strstr(line, "--");
    const char *name = textf("%.*s", (int)strcspn(start, " ["), start);
    const char *after = start + strlen(name);
    const char *letter = line[4] == '-' ? textf("-%c, ", line[5]) : "";
    const bool takes_value = strncmp(after, " <", 2) == 0;

    if (perf_flag_by_name(name + 2, strlen(name + 2))) {
        const struct process *run = assert_status(run_cgtally("stat", name, "1", "true"), 2);

        assert_contains(run->err, textf("perf's option %s is not supported\n  ", name));
        ++*refusals;
        return;
    }

    const char *ours = strstr(our_help, textf("\n  %4s%s ", letter, name));

    ours = ours ? ours : strstr(our_help, textf("\n  %4s%s\n", letter, name));
    if (!takes_value && !ours && !*letter) {
        /* The help has only its opposite. */
        assert_status(run_cgtally("stat", name, "-e", "cs", "true"), 0);
        return;
    }
    cr_assert_not_null(ours, "cgtally stat lacks %s%s", letter, name);
    ours = strstr(ours, name) + strlen(name);
    cr_expect_eq(ours[0] == ' ' && ours[1] >= 'A' && ours[1] <= 'Z', takes_value, "%s", name);
}

Test(perf_options, each_one_that_perf_lists_is_taken_or_refused_with_a_reason)
{
    const char *our_help = assert_status(run_cgtally("stat", "--help"), 0)->out;
    const struct process *help = run_program(peer_perf(), "stat", "-h");
    char *rest = keep(strdup(textf("%s%s", help->out, help->err)));
    size_t count = 0, refusals = 0;

    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, "    -", 5) == 0 || strncmp(line, "        --", 10) == 0) {
            check_option(line, our_help, &refusals);
            count++;
        }
    }
    cr_assert_geq(count, 55, "%s", help->err);
    cr_assert_leq(refusals, 3);
}

/* Only the fields that name a row: the event, and the cgroup or the place. */
static const char *rows_of(const char *program, const char *options)
{
    struct process *run = run_shell("LC_ALL=C %s stat -j --log-fd 1 %s -- true", program, options);
    const struct json_rows rows = json_rows_parse(assert_status(run, 0)->out);
    const char *text = "";

    for (size_t i = 0; i < rows.count; i++) {
        for (const char *const *key = ARGV("cache", "cluster", "event"); *key; key++) {
            if (json_has(rows.items[i], *key) && json_has(rows.items[i], "event"))
                text = textf("%s%s ", text, json_text(rows.items[i], *key));
        }
    }
    return text;
}

Test(perf_options, these_lines_give_the_rows_that_perf_gives)
{
    static const char *const lines[] = {
        "-B -e cs,faults",
        "-S -i --scale -e cs",
        "--no-scale --no-big-num --append -e cs",
        "-a --per-cache -e cs",
        "-a --per-cache=L1 -e cs",
        "-a --per-cluster -e cs",
        "-a --no-all-cpus -e cs",
        "-a -A --aggr -e cs",
        "--all-user --metric-no-merge --metric-no-threshold -e faults",
        "-e \"'{cs,faults}'\"",
        "--pre '' --post '' --interval-count 0 -e cs",
        "-a -e cs -G ''",
        "-a -e cs --for-each-cgroup ''",
    };

    for (size_t i = 0; i < LENGTH_OF(lines); i++)
        cr_expect_str_eq(rows_of(CGTALLY, lines[i]), rows_of(peer_perf(), lines[i]), "%s: %s",
                         lines[i], rows_of(CGTALLY, lines[i]));
}

static struct json_rows stat_rows(const char *options)
{
    return json_rows_parse(
        assert_status(run_shell("%s stat -j --log-fd 1 %s", CGTALLY, options), 0)->out);
}

static double count_of(const char *options, const char *event)
{
    return json_number(json_row(stat_rows(options), "event", event), "value");
}

Test(perf_options, a_filter_holds_for_the_events_of_its_own_list)
{
    const struct json_rows rows =
        stat_rows(textf("-e %s --filter 'pid == 0' "
                        "-e %s --filter 'pid == 0' --filter 'pid == 1' "
                        "-e %s -- %s calls 700",
                        WORKLOAD_CALLS, WORKLOAD_CALLS, WORKLOAD_CALLS, WORKLOAD));

    cr_assert_eq(rows.count, 3, "%s", rows.text);
    cr_assert_eq(json_number(rows.items[0], "value"), 700);
    cr_assert_eq(json_number(rows.items[1], "value"), 0);
    cr_assert_eq(json_number(rows.items[2], "value"), 700);
    assert_contains(
        assert_status(run_cgtally("stat", "-e", WORKLOAD_CALLS, "--filter", "x == 1", "true"), 2)
            ->err,
        "refuses the filter");
}

Test(perf_options, a_filter_holds_for_cgroups_too)
{
    const char *folder = test_cgroup_make("a");
    struct stat_run *run =
        stat_begin("-e", WORKLOAD_CALLS, "--filter", "pid == 0", "-e", WORKLOAD_CALLS, "--filter",
                   "pid != 0", "--for-each-cgroup", test_cgroup_path("a"));

    run_workload("join", folder, "calls", "700");

    const struct json_rows rows = stat_end(run);

    cr_assert_eq(rows.count, 2, "%s", rows.text);
    cr_assert_eq(json_number(rows.items[0], "value"), 700);
    cr_assert_eq(json_number(rows.items[1], "value"), 0);
}

Test(perf_options, no_inherit_and_all_kernel_leave_counts_out)
{
    const char *job = textf("-e faults -- sh -c '%s faults 5000; :'", WORKLOAD);

    cr_assert_gt(count_of(job, "faults"), 5000);
    assert_between(count_of(textf("-i %s", job), "faults"), 1, 1000);
    cr_assert_gt(count_of(textf("--all-user %s", job), "faults"), 5000);
    cr_assert_lt(count_of(textf("--all-kernel %s", job), "faults"), 1000);
}

Test(perf_options, pre_and_post_surround_each_run_and_are_not_counted)
{
    const char *log = scratch_path("log");
    const char *options = textf("-r 2 --pre 'echo a >>%s; %s faults 5000' --post 'echo c >>%s' "
                                "-e faults -- sh -c 'echo b >>%s'",
                                log, WORKLOAD, log, log);

    cr_assert_lt(count_of(options, "faults"), 1000);
    cr_assert_str_eq(read_text(log), "a\nb\nc\na\nb\nc\n");

    const struct process *failed = run_cgtally("stat", "--pre", "exit 7", "echo", "ran");

    cr_assert(failed->status == 7 && !*failed->out, "%s", failed->out);
}

static const char *printed(const char *options)
{
    const struct process *run = assert_status(run_shell("%s stat %s", CGTALLY, options), 0);

    return textf("%s%s", run->out, run->err);
}

Test(perf_options, the_output_can_be_trimmed)
{
    const char *faults = textf("-e faults -- %s faults 5000", WORKLOAD);

    assert_contains(printed(faults), "5,");
    cr_assert_null(strstr(printed(textf("--no-big-num %s", faults)), "5,"));
    cr_assert_str_empty(printed(textf("--quiet %s", faults)));
    cr_assert_eq(stat_rows("--hide-zero-events -e faults,emulation-faults true").count, 1);
    cr_assert_null(strstr(printed("-x, -I 10s --summary --no-csv-summary -e cs true"), "summary"));
    assert_contains(printed("-r 3 --table -e cs true"), "SECONDS\n      1 ");
    cr_assert_eq(stat_rows("-n true").count, 3);
    cr_assert_eq(stat_rows("-r 2 -I 10s -e cs true").count, 2);
}

Test(perf_options, a_process_wins_over_all_cpus)
{
    const struct process *sleeper = start_program("sleep", "100");
    const char *text = printed(textf("-a -p %d -e cs --timeout 10", sleeper->pid));

    assert_contains(text, "-a has no effect");
    assert_contains(text, textf("process %d", sleeper->pid));
}

Test(perf_options, libpfms_names_are_counted)
{
    assert_between(
        count_of(textf("--pfm-events PERF_COUNT_SW_PAGE_FAULTS -- %s faults 5000", WORKLOAD),
                 "PERF_COUNT_SW_PAGE_FAULTS"),
        5000, 6000);
}

Test(perf_options, an_event_and_a_cgroup_in_pairs_give_one_row_each)
{
    const char *pairs = "";

    for (const char *const *name = ARGV("a", "b", "c"); *name; name++) {
        test_cgroup_make(*name);
        pairs = textf("%s --event cs --cgroup %s --event faults --cgroup %s", pairs,
                      test_cgroup_path(*name) + 1, test_cgroup_path(*name) + 1);
    }
    pairs = textf("--all-cpus %s", pairs);
    cr_assert_str_eq(rows_of(CGTALLY, pairs), "cs faults cs faults cs faults ");
    cr_assert_str_eq(rows_of(peer_perf(), pairs), "cs faults cs faults cs faults ");
}

Test(perf_options, a_pattern_that_matches_nothing_is_said_in_every_format)
{
    const char *pattern = textf("%s/job_[0-9]+$", test_cgroup_path(""));

    test_cgroup_make("job_12");
    for (const char *const *format =
             ARGV("--timeout 1", "--timeout 1 -x,", "--timeout 1 -j", "true");
         *format; format++)
        assert_contains(printed(textf("-e cs --for-each-cgroup '%s' %s", pattern, *format)),
                        "job_[0-9]\\+$'?");

    struct process *serve = start_program(CGTALLY, "serve", "--listen", "127.0.0.1:0", "-e", "cs",
                                          "--for-each-cgroup", pattern);

    process_await(serve, "no cgroup has matched");
}

Test(perf_options, stat_record_and_stat_report_are_our_commands)
{
    const char *path = scratch_path("recording");

    assert_status(run_cgtally("stat", "record", "-e", "faults", "-o", path, "true"), 0);
    assert_contains(printed(textf("report -i %s", path)), "faults");
}

Test(perf_options, options_may_come_before_record_and_report)
{
    const char *path = scratch_path("recording");

    assert_status(run_cgtally("stat", "-e", "cs", "record", "-o", path, "--", "true"), 0);
    assert_contains(assert_status(run_cgtally("stat", "-x", ";", "report", "-i", path), 0)->out,
                    ";cs;");
    assert_contains(assert_status(run_cgtally("stat", "-e", "cs", "--", "report"), 127)->err,
                    "cannot run report");
    assert_contains(assert_status(run_cgtally("stat", "-x", "record", "-ecs", "true"), 0)->err,
                    "recordrecord");
}
