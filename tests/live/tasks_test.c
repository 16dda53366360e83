/* Counts by process, thread and command name, against a workload with known counts. */
#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "support/cgroups.h"
#include "support/peer.h"
#include "support/scratch.h"
#include "support/stat_run.h"

static const char event_list[] = WORKLOAD_CALLS ",faults,cs,cpu-clock";

#define stat_tasks(...) stat_begin("-G", test_cgroup_pattern(), "-e", event_list, __VA_ARGS__)

static struct json_rows calls_in(struct json_rows rows, const char *cgroup)
{
    return json_rows_where(rows, "event", WORKLOAD_CALLS, "cgroup", test_cgroup_path(cgroup));
}

/* The workload's children and threads each print their id and how many calls they made. */
static void assert_each_has_its_calls(struct json_rows rows, const char *key, const char *said,
                                      size_t count)
{
    for (char *end; *said; said = end + 1, count--) {
        const char *id = textf("%lu", strtoul(said, &end, 10));
        const double calls = strtod(end, &end);

        assert_between(json_number(json_row(rows, key, id), "value"), calls, calls);
    }
    cr_assert_eq(count, 0);
}

static void assert_tasks_add_up(struct json_rows rows, const char *cgroup)
{
    static const char *const events[] = {WORKLOAD_CALLS, "faults", "cs", "cpu-clock"};

    for (size_t i = 0; i < LENGTH_OF(events); i++) {
        const struct json_rows lines =
            json_rows_where(rows, "event", events[i], "cgroup", test_cgroup_path(cgroup));
        double whole = 0, parts = 0;

        for (size_t line = 0; line < lines.count; line++)
            *(json_has(lines.items[line], "pid") ? &parts : &whole) +=
                json_number(lines.items[line], "raw");
        cr_assert_gt(whole, 0, "%s", events[i]);
        cr_assert_eq(parts, whole, "%s: %.0f of %.0f", events[i], parts, whole);
    }
}

Test(tasks, brief_processes_have_their_own_counts_and_add_up)
{
    struct stat_run *run = stat_tasks("--per-process");
    struct process *other = start_workload("join", test_cgroup_make("b"), "children", "20", "7");
    const struct process *parent =
        run_workload("join", test_cgroup_make("a"), "calls", "5", "children", "200", "10");

    assert_status(process_wait(other), 0);

    const struct json_rows rows = stat_end(run);

    assert_each_has_its_calls(calls_in(rows, "a"), "pid", parent->out, 200);
    assert_each_has_its_calls(calls_in(rows, "b"), "pid", other->out, 20);
    assert_each_has_its_calls(calls_in(rows, "a"), "pid", textf("%d 5\n", parent->pid), 1);
    assert_tasks_add_up(rows, "a");
    assert_tasks_add_up(rows, "b");
}

Test(task_identity, a_reused_pid_is_a_new_row)
{
    struct stat_run *run = stat_tasks("--per-process");
    const char *said = run_workload("join", test_cgroup_make("a"), "namesakes", "3", "100")->out;
    const struct json_rows rows =
        json_rows_where(calls_in(stat_end(run), "a"), "pid", textf("%d", atoi(said)));

    cr_assert_eq(rows.count, 3, "%s", rows.text);
    for (size_t i = 0; i < rows.count; i++)
        assert_between(json_number(rows.items[i], "value"), 100 + i, 100 + i);
}

Test(task_identity, threads_are_apart_or_together_and_have_their_latest_names)
{
    struct stat_run *by_thread = stat_tasks("--per-thread");
    struct stat_run *by_process = stat_tasks("--per-process");
    const struct process *work = run_workload("join", test_cgroup_make("a"), "sleeps", "2", "name",
                                              "odd,\"\033", "threads", "4", "100", "/");
    const struct json_rows threads = stat_end(by_thread);
    const struct json_rows own =
        json_rows_where(calls_in(threads, "a"), "pid", textf("%d", work->pid));
    struct json_object *process =
        json_row(calls_in(stat_end(by_process), "a"), "pid", textf("%d", work->pid));

    assert_each_has_its_calls(own, "tid", work->out, 4);
    cr_assert_eq(json_rows_where(own, "comm", "worker").count, 4);
    assert_tasks_add_up(threads, "a");
    assert_between(json_number(process, "value"), 406, 406);
    cr_assert_str_eq(json_text(process, "comm"), "odd,\"\033");
    cr_assert_not(json_has(process, "tid"));
}

Test(tasks, a_process_that_moves_has_a_row_in_each_cgroup)
{
    struct stat_run *run = stat_tasks("--per-process");
    const pid_t pid = run_workload("join", test_cgroup_make("a"), "calls", "30", "join",
                                   test_cgroup_make("b"), "calls", "40")
                          ->pid;
    const struct json_rows rows = stat_end(run);

    assert_each_has_its_calls(calls_in(rows, "a"), "pid", textf("%d 30\n", pid), 1);
    assert_each_has_its_calls(calls_in(rows, "b"), "pid", textf("%d 40\n", pid), 1);
}

Test(tasks, by_comm_sums_names_over_the_selected_cgroups)
{
    test_cgroup_make("in");

    struct stat_run *run =
        stat_begin("-G", test_cgroup_path("in"), "-e", event_list, "--by", "comm");

    run_workload("name", "cc1", "join", test_cgroup_make("in/a"), "children", "3", "10");
    run_workload("name", "cc1", "join", test_cgroup_make("in/b"), "calls", "100");
    run_workload("name", "cc1", "join", test_cgroup_make("out"), "calls", "1000");
    run_workload("name", "ld", "join", test_cgroup_make("in/b"), "calls", "9");

    const struct json_rows rows = json_rows_where(stat_end(run), "event", WORKLOAD_CALLS);

    assert_between(json_number(json_row(rows, "by", "comm", "group", "cc1"), "value"), 133, 133);
    assert_between(json_number(json_row(rows, "comm", "ld"), "value"), 9, 9);
    assert_between(json_rows_sum(rows, "value"), 142, 142);
}

/* The reader is stopped, so the kernel's map runs out of room for tasks, though not for cgroups. */
Test(tasks, what_finds_no_room_stays_in_its_cgroup)
{
    struct stat_run *run = stat_tasks("--per-process", "--max-rows", "1024");
    const char *folder = test_cgroup_make("a");

    process_freeze(run->process);
    run_workload("join", folder, "children", "900", "0");
    kill(run->process->pid, SIGCONT);

    const struct json_rows rows = stat_end(run);
    const struct json_rows calls = calls_in(rows, "a");

    cr_assert_gt(json_number(json_row(calls, "comm", "(overflow)"), "value"), 0);
    assert_between(json_rows_sum(calls, "value"), 900 * 899, 900 * 899);
    assert_tasks_add_up(rows, "a");
    assert_contains(run->process->err, "--max-tasks");
}

Test(tasks, a_recording_is_reported_by_thread_process_or_cgroup)
{
    const char *file = scratch_path("tasks.rec");
    const char *said =
        assert_status(run_cgtally("record", "-o", file, "-G", test_cgroup_pattern(), "-e",
                                  event_list, "--per-thread", "-I", "20", "--", WORKLOAD, "join",
                                  test_cgroup_make("a"), "pause", "50", "threads", "3", "10", "/"),
                      0)
            ->out;
    const struct json_rows threads = json_rows_parse(
        assert_status(run_cgtally("report", "-j", "-i", file, "--per-thread"), 0)->out);
    const struct json_rows processes = json_rows_parse(
        assert_status(run_cgtally("report", "-j", "-i", file, "--per-process"), 0)->out);
    const struct json_rows cgroups =
        json_rows_parse(assert_status(run_cgtally("report", "-j", "-i", file), 0)->out);

    assert_each_has_its_calls(calls_in(threads, "a"), "tid", said, 3);
    assert_tasks_add_up(threads, "a");
    assert_between(json_number(json_row(calls_in(processes, "a"), "comm", "workload"), "value"), 33,
                   33);
    assert_between(json_count(cgroups, WORKLOAD_CALLS, test_cgroup_path("a")), 33, 33);
}

Test(tasks, a_recording_by_comm_is_reported_by_comm_for_its_cgroups)
{
    const char *file = scratch_path("comm.rec");
    const char *path = test_cgroup_path("a");
    const char *folder = test_cgroup_make("a");

    start_workload("name", "outside", "join", test_cgroup_make("b"), "repeat", "0", "pause", "1");
    assert_status(run_cgtally("record", "-o", file, "-G", path, "-e", WORKLOAD_CALLS, "-e",
                              "wait_time", "--by", "comm", "--", WORKLOAD, "name", "inside", "join",
                              folder, "pause", "50", "threads", "3", "10", "/"),
                  0);

    const char *unasked = assert_status(run_cgtally("report", "-j", "-i", file), 0)->out;
    const struct json_rows names =
        json_rows_where(json_rows_parse(unasked), "event", WORKLOAD_CALLS);
    const struct json_rows processes = json_rows_parse(
        assert_status(run_cgtally("report", "-j", "-i", file, "--per-process"), 0)->out);

    cr_assert_eq(names.count, 1, "%s", unasked);
    assert_between(json_number(json_row(names, "comm", "inside"), "value"), 33, 33);
    cr_assert_str_eq(assert_status(run_cgtally("report", "-j", "-i", file, "--by", "comm"), 0)->out,
                     unasked);
    cr_assert(json_has(json_row(calls_in(processes, "a"), "comm", "inside"), "pid"));
    assert_contains(assert_status(run_cgtally("blame", "-x,", "-i", file), 0)->out, path);
}

Test(named_tasks, a_recording_without_processes_is_refused_by_process)
{
    const struct process *report = run_cgtally("report", "--per-process", "-i",
                                               source_path("tests/fixtures/recordings/v1.rec"));

    cr_assert_eq(report->status, 2);
    cr_assert_str_empty(report->out);
    assert_contains(report->err, "record --per-process");
}

Test(tasks, the_options_for_order_reach_the_output)
{
    const char *file = scratch_path("out.csv");

    assert_status(run_cgtally("stat", "-G", test_cgroup_pattern(), "-e", WORKLOAD_CALLS,
                              "--per-process", "-A", "--sort", WORKLOAD_CALLS, "--limit", "2",
                              "-x,", "--header", "-o", file, "--", WORKLOAD, "pin", "0", "join",
                              test_cgroup_make(""), "children", "5", "10"),
                  0);
    cr_assert_str_eq(
        run_shell("grep -e ^process -e ^workload.*CPU0 '%s' | cut -d, -f2,3", file)->out,
        "cpu,value\nCPU0,14\nCPU0,13\n");
    assert_contains(assert_status(run_cgtally("stat", "--sort", "cpu_used"), 2)->err,
                    "'cpus_used'");
    assert_contains(assert_status(run_cgtally("stat", "--limit", "1", "true"), 2)->err,
                    "needs rows");
}

Test(tasks, all_cpus_by_thread_is_perfs_list_of_threads)
{
    struct stat_run *run = stat_begin("-a", "--per-thread", "-e", WORKLOAD_CALLS);
    const char *said = run_workload("threads", "2", "50", "/")->out;
    const struct json_rows rows = stat_end(run);

    assert_each_has_its_calls(rows, "tid", said, 2);
    cr_assert_eq(json_rows_where(rows, "thread", textf("worker-%d", atoi(said))).count, 1);
}

/* Returns once three threads wait for the file "go". */
#define start_threads(...)                                                                         \
    await_threads(start_workload("threads", "3", "100", scratch_path("go"), __VA_ARGS__))

static struct process *await_threads(struct process *work)
{
    require_root();
    process_await(work, " 102\n");
    process_await(work, " 101\n");
    process_await(work, " 100\n");
    return work;
}

Test(named_tasks, a_process_is_split_by_thread)
{
    struct process *work = start_threads("calls", "0");
    const char *pid = textf("%d", work->pid);
    struct stat_run *run = stat_begin("-p", pid, "--per-thread", "-e", WORKLOAD_CALLS);

    scratch_write("go", "");
    assert_status(process_wait(work), 0);

    const struct json_rows rows =
        json_rows_parse(assert_status(process_wait(run->process), 0)->out);

    assert_each_has_its_calls(json_rows_where(rows, "pid", pid, "comm", "worker"), "tid", work->out,
                              3);
    cr_assert_eq(json_rows_sum(rows, "value"), 303);
}

/* Each line of a CSV file up to its event, in order. */
static const char *first_fields(const char *name)
{
    return assert_status(run_shell("grep , '%s' | cut -d, -f1-4 | sort", scratch_path(name)), 0)
        ->out;
}

Test(tasks_beside_perf, a_process_has_the_same_lines_by_thread)
{
    const char *perf = peer_perf();
    struct process *work = start_threads("say", "done", "pause", "600000");
    const char *const *options = ARGV("stat", "-x,", "--per-thread", "-e", WORKLOAD_CALLS, "-p",
                                      textf("%d", work->pid), "-o");
    const char *script = textf("touch '%s'; until [ -e '%s' ]; do sleep 0.05; done",
                               scratch_path("go"), scratch_path("end"));
    const char *const *inner = argv_join(argv_join(ARGV(perf), options),
                                         ARGV(scratch_path("perf"), "--", "sh", "-c", script));
    const char *const *outer =
        argv_join(argv_join(ARGV(CGTALLY), options), ARGV(scratch_path("ours"), "--"));
    struct process *both = process_start(&(struct launch){.argv = argv_join(outer, inner)});

    process_await(work, "done");
    scratch_write("end", "");
    assert_status(process_wait(both), 0);
    assert_contains(first_fields("ours"), ",101,,");
    cr_assert_str_eq(first_fields("ours"), first_fields("perf"));
}

Test(named_tasks, one_thread_is_counted_alone_until_it_ends)
{
    struct process *work = start_threads("calls", "0");
    char *calls;
    const uint64_t tid = strtoul(process_out(work), &calls, 10);
    struct stat_run *run = stat_begin("-t", textf("%lu", tid), "-e", WORKLOAD_CALLS);

    scratch_write("go", "");

    const struct json_rows rows =
        json_rows_parse(assert_status(process_wait(run->process), 0)->out);

    cr_assert_eq(json_number(json_row(rows, "event", WORKLOAD_CALLS), "value"),
                 strtod(calls, NULL));
    assert_contains(assert_status(run_cgtally("stat", "-t", textf("%lu", tid)), 2)->err,
                    "there is no thread");
}

Test(named_tasks, what_cannot_be_split_is_refused_with_the_reason)
{
    require_root();
    assert_contains(assert_status(run_cgtally("stat", "--per-process", "--source", "read"), 2)->err,
                    "not supported with --source read");
    assert_contains(
        assert_status(run_cgtally("stat", "--by", "comm", "--hook", "perf-event"), 2)->err,
        "no switch within a cgroup");
    assert_contains(assert_status(run_cgtally("stat", "--per-thread", "-e", "user_time"), 2)->err,
                    "not supported for these events");
}
