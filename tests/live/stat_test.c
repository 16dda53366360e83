/* stat as a process among processes: statuses, signals, streams and limits. */
#include <fcntl.h>
#include <math.h>
#include <pty.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <bpf/bpf.h>

#include "base/array.h"
#include "base/file.h"
#include "support/cgroups.h"
#include "support/scratch.h"
#include "support/stat_run.h"

#define run_stat(...)   run_cgtally("stat", __VA_ARGS__)
#define start_stat(...) start_program(CGTALLY, "stat", __VA_ARGS__)

TestSuite(stat, .init = require_root);

static double value_of(const char *output, const char *event)
{
    return json_number(json_row(json_rows_parse(output), "event", event), "value");
}

Test(stat, with_no_arguments_it_shows_the_tree_for_a_second)
{
    const struct process *busy =
        start_workload("join", test_cgroup_make("busy"), "say", "in", "repeat", "0", "sleeps", "1");

    test_cgroup_make("never-runs");
    process_await(busy, "in");
    const struct process *table = assert_status(run_cgtally("stat"), 0);

    assert_contains(table->out, "busy");
    cr_assert_null(strstr(table->out, "never-runs"));

    const char *rows = assert_status(run_stat("-j", "-e", "duration_time"), 0)->out;

    assert_between(json_count(json_rows_parse(rows), "duration_time", "/"), 1e9, 3e9);
}

Test(stat, an_option_of_bpf_is_not_ignored_in_silence)
{
    const char *text = assert_status(run_stat("--max-rows", "9", "-r", "2", "true"), 0)->err;

    assert_contains(text, "--max-rows has no effect");
    cr_assert_null(strstr(strstr(text, "no effect") + 1, "no effect"));
    text = assert_status(run_stat("--hook", "sched-switch", "--timeout", "10"), 0)->err;
    cr_assert_null(strstr(text, "no effect"), "%s", text);
}

Test(stat, a_command_keeps_standard_output_and_is_counted_with_its_children)
{
    const struct process *stat = run_stat("-j", "-e", "faults", "sh", "-c",
                                          textf("%s faults 9000 say hello; true", WORKLOAD));

    cr_assert_str_eq(stat->out, "hello\n");
    assert_between(value_of(stat->err, "faults"), 9000, 10000);
}

Test(stat, the_status_is_the_commands)
{
    assert_status(run_stat("-e", "cs", "sh", "-c", "exit 7"), 7);
    assert_status(run_stat("-e", "cs", "-I", "10", "sh", "-c", "exit 7"), 7);
    assert_status(run_stat("-e", "cs", "--all-cgroups", "false"), 1);

    const struct process *killed = run_stat("-j", "-e", "faults", "sh", "-c", "kill -9 $$");

    cr_assert_eq(killed->status, 128 + SIGKILL);
    cr_assert_gt(value_of(killed->err, "faults"), 0);
}

static void ignore_signal(const void *number)
{
    signal(*(const int *)number, SIG_IGN);
}

Test(stat, the_status_survives_an_ignored_sigchld)
{
    assert_status(process_run(&(struct launch){.argv = ARGV(CGTALLY, "stat", "sh", "-c", "exit 7"),
                                               .prepare = ignore_signal,
                                               .context = &(int){SIGCHLD}}),
                  7);
}

Test(stat, a_command_that_cannot_run_has_no_counts)
{
    cr_assert_str_eq(assert_status(run_stat("/no/such"), 127)->err,
                     "cgtally: cannot run /no/such: no such file or directory\n");
    assert_contains(assert_status(run_stat("probe", "true"), 127)->err, "'cgtally probe'");
    cr_assert_str_eq(assert_status(run_stat("-r", "3", "/dev/null"), 126)->err,
                     "cgtally: cannot run /dev/null: permission denied\n");
}

Test(stat, bad_input_is_named_and_the_command_never_runs)
{
    static const struct {
        const char *option, *value, *message;
    } cases[] = {
        {"-e", "page-fualts", "page-faults"},
        {"-e", "{cs,faults", "^"},
        {"-M", "cpus_usde", "cpus_used"},
        {"--metric", "x=cs +* 2", "^"},
        {"-G", "no/such/cgroup", "no/such/cgroup"},
        {"-C", "8000", "the online CPUs are"},
        {"-p", "2147483000", "no process 2147483000"},
        {"-D", "-1", "needs --control"},
        {"--control", "fifo:/etc/passwd", "not a FIFO"},
        {"--control", "fd:90", "descriptor 90 is not open"},
        {"--control", "pipe", "fifo:CTL"},
        {"--log-fd", "90", "descriptor 90 is not open"},
        {"--by", "colour", "namespace"},
    };
    const char *trace = scratch_path("ran");

    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        const struct process *stat =
            assert_status(run_stat(cases[i].option, cases[i].value, "touch", trace), 2);

        cr_assert_eq(strncmp(stat->err, "cgtally: ", 9), 0, "%s", stat->err);
        assert_contains(stat->err, cases[i].message);
        cr_assert_neq(access(trace, F_OK), 0, "it ran after %s", cases[i].option);
    }
}

static int64_t paranoid_level(void)
{
    int64_t level;

    cr_assert_eq(file_read_number(&level, "/proc/sys/kernel/perf_event_paranoid"), 0);
    return level;
}

Test(stat, without_privileges_it_says_what_is_missing)
{
    require(paranoid_level() > 0, "perf_event_paranoid lets anyone count whole CPUs");
    const char *message = assert_status(run_as_nobody(CGTALLY, "stat"), 1)->err;

    assert_contains(message, "CAP_PERFMON");
    assert_contains(message, "perf_event_paranoid");
    assert_contains(message, "needs no root");
    /* The hook counts switches without a perf event, so here BPF is refused first. */
    message = assert_status(run_as_nobody(CGTALLY, "stat", "-e", "cs", "-G", "/"), 1)->err;
    assert_contains(message, "CAP_PERFMON");
    cr_assert_null(strstr(message, "instead"), "%s", message);
}

Test(stat, without_privileges_a_command_is_counted_at_user_level)
{
    const int64_t level = paranoid_level();
    const struct process *stat = run_as_nobody(CGTALLY, "stat", "-j", "-e", "faults", "true");

    /* Some distributions' kernels refuse everything above level 2. */
    if (level > 2 && stat->status != 0)
        assert_contains(stat->err, "perf_event_paranoid");
    else
        cr_assert_gt(value_of(stat->err, level >= 2 ? "faults:u" : "faults"), 10);
}

static void take_terminal(const void *terminal)
{
    setsid();
    ioctl(*(const int *)terminal, TIOCSCTTY, 0);
    signal(SIGINT, SIG_DFL);
}

static struct process *press_ctrl_c(const char *const *argv, const char *when)
{
    int keyboard, terminal;

    cr_assert_eq(openpty(&keyboard, &terminal, NULL, NULL, NULL), 0);
    struct process *stat = process_start(
        &(struct launch){.argv = argv, .prepare = take_terminal, .context = &terminal});

    process_await(stat, when);
    cr_assert_eq(write(keyboard, "\003", 1), 1);
    return process_wait(stat);
}

Test(stat, ctrl_c_prints_the_counts)
{
    struct process *stat =
        press_ctrl_c(ARGV(CGTALLY, "stat", "-aj", "-D", "1", "-e", "cpu-clock"), "Events enabled");

    cr_assert_gt(value_of(assert_status(stat, 0)->out, "cpu-clock"), 0);

    stat = press_ctrl_c(ARGV(CGTALLY, "stat", "-je", "faults", WORKLOAD, "faults", "5000", "say",
                             "ready", "pause", "60000"),
                        "ready");
    assert_between(value_of(assert_status(stat, 128 + SIGINT)->err, "faults"), 5000, 6000);
}

Test(stat, a_command_that_handles_ctrl_c_is_counted_to_its_end)
{
    const char *script = textf(
        "trap '%s faults 9000; exit 3' INT; echo ready; while :; do sleep 0.1; done", WORKLOAD);
    struct process *stat =
        press_ctrl_c(ARGV(CGTALLY, "stat", "-je", "faults", "sh", "-c", script), "ready");

    cr_assert_geq(value_of(assert_status(stat, 3)->err, "faults"), 9000);
}

Test(stat, a_signal_is_passed_on_to_the_command)
{
    struct process *stat = start_stat("-je", "faults", WORKLOAD, "say", "ready", "pause", "60000");

    process_await(stat, "ready");
    cr_assert_gt(value_of(assert_status(process_stop(stat, SIGTERM), 128 + SIGTERM)->err, "faults"),
                 0);
}

Test(stat, a_stubborn_command_does_not_hold_back_the_counts)
{
    struct process *stat =
        start_stat("-je", "faults", "sh", "-c", "trap '' TERM; echo ready; exec sleep 60");

    process_await(stat, "ready");
    kill(stat->pid, SIGTERM);
    process_await(stat, "\"faults\"");
    assert_status(process_stop(stat, SIGTERM), 128 + SIGKILL);
}

Test(stat, the_time_limit_ends_the_command)
{
    struct process *stat = run_stat("-je", "duration_time", "--timeout", "100", "sleep", "60");

    assert_between(value_of(assert_status(stat, 128 + SIGTERM)->err, "duration_time"), 0.5e8, 5e9);
}

Test(stat, processes_are_counted_until_the_last_has_ended)
{
    struct process *first = start_workload("pause", "60000");
    const char *gate = scratch_path("gate");

    assert_status(run_program("mkfifo", gate), 0);
    struct process *second =
        start_program("sh", "-c", textf("read x <%s; %s faults 9000; true", gate, WORKLOAD));
    struct stat_run *run =
        stat_begin("-e", "faults", "-p", textf("%d,%d", second->pid, first->pid));

    process_stop(first, SIGKILL);
    stat_send(run, "ping");
    write_text(gate, "\n");
    assert_between(value_of(assert_status(process_wait(run->process), 0)->out, "faults"), 9000,
                   10500);
}

Test(stat, repeats_give_the_mean_and_its_deviation)
{
    const char *script =
        textf("echo >>%1$s; exec %2$s faults $(wc -l <%1$s)0000", scratch_path("runs"), WORKLOAD);
    const struct process *stat =
        assert_status(run_stat("-je", "faults", "-r", "3", "sh", "-c", script), 0);
    struct json_object *row = json_row(json_rows_parse(stat->err), "event", "faults");
    const double mean = json_number(row, "value");
    const double standard_error = 100 * 10000 / sqrt(3) / mean;

    assert_between(mean, 20000, 21000);
    assert_between(json_number(row, "variance"), standard_error - 0.2, standard_error + 0.2);
}

/* A child's table of descriptors keeps the size that it had at the fork. */
Test(stat, a_repeated_command_is_not_forked_with_the_last_runs_counters)
{
    const char *events = "faults";

    for (uint32_t i = 1; i <= 130; i++)
        events = textf("%s,software/config=2,config1=%u/", events, i);

    const char *sizes = assert_status(run_cgtally("stat", "-r", "2", "-a", "-e", events, "--",
                                                  "grep", "FDSize", "/proc/self/status"),
                                      0)
                            ->out;
    const size_t half = strlen(sizes) / 2;

    cr_assert(half > 0 && strncmp(sizes, sizes + half, half) == 0, "%s", sizes);
}

Test(stat, intervals_add_up_to_the_summary)
{
    const struct process *stat =
        run_stat("-aje", "duration_time", "-I", "20", "--interval-count", "5", "--summary");
    const struct json_rows rows = json_rows_parse(stat->out);

    cr_assert_eq(rows.count, 6, "%s%s", stat->out, stat->err);
    cr_assert_eq(json_rows_sum(rows, "value"), 2 * json_number(rows.items[5], "value"));
}

/* A late tick is followed by a short interval. Waiting a period after each would give none. */
Test(stat, intervals_do_not_drift_after_a_stall)
{
    struct process *stat = start_stat("-aje", "cs", "-I", "200", "--interval-count", "6");
    uint32_t short_intervals = 0;

    process_await(stat, "\n");
    kill(stat->pid, SIGSTOP);
    sleep_ms(300);
    kill(stat->pid, SIGCONT);
    const struct json_rows rows = json_rows_parse(assert_status(process_wait(stat), 0)->out);

    for (size_t i = 1; i < rows.count; i++)
        short_intervals +=
            json_number(rows.items[i], "interval") - json_number(rows.items[i - 1], "interval") <
            0.19;
    cr_assert_gt(short_intervals, 0, "%s", stat->out);
}

Test(stat, results_go_where_they_are_sent)
{
    const char *file = scratch_write("out", "old\n");
    const struct process *stat = run_stat("-x,", "-e", "cs", "-o", file, "true");

    cr_assert_str_empty(stat->err);
    cr_assert_eq(strncmp(read_text(file), "# started on ", 13), 0);
    assert_contains(read_text(file), ",cs,");

    assert_status(run_stat("-je", "cs", "-o", file, "true"), 0);
    assert_status(run_stat("-je", "cs", "-o", file, "--append", "true"), 0);
    assert_status(run_shell("%s stat -je cs --log-fd 5 --append true 5<>%s", CGTALLY, file), 0);
    cr_assert_eq(json_rows_parse(read_text(file)).count, 3);
}

Test(stat, output_that_cannot_be_written_is_a_failure)
{
    assert_contains(assert_status(run_stat("-je", "cs", "-o", "/dev/full", "true"), 1)->err,
                    "/dev/full: no space left on device");
    assert_contains(assert_status(run_stat("-o", "/no/such", "true"), 1)->err, "/no/such");
    assert_status(run_shell("%s stat -a --timeout 1 >&-", CGTALLY), 1);
    assert_status(run_shell("%s stat --help >/dev/full", CGTALLY), 1);
}

Test(stat, a_closed_pipe_ends_it_quietly)
{
    const struct process *shell =
        run_shell("{ %s stat -je cs -I 10; echo status $? >&2; } | head -n 1", CGTALLY);

    cr_assert_str_eq(shell->err, "status 141\n");
}

Test(stat, the_command_inherits_what_it_would_without_cgtally)
{
    const char *look = "sh -c 'ulimit -n; ls /proc/self/fd'";
    const char *signals = "grep -E '^Sig(Blk|Ign)' /proc/self/status";
    const char *prefix = textf("%s stat --all-cgroups -o /dev/null", CGTALLY);

    cr_assert_str_eq(run_shell("ulimit -Sn 200; %s %s; %s %s", prefix, look, prefix, signals)->out,
                     run_shell("ulimit -Sn 200; %s; %s", look, signals)->out);
}

Test(stat, the_soft_limit_on_descriptors_is_raised)
{
    assert_status(run_shell("ulimit -Sn 8; %s stat -a --timeout 1 -e cs,faults,cs:u,cs:k,faults:u,"
                            "faults:k,migrations,cpu-clock",
                            CGTALLY),
                  0);
}

Test(stat, a_decimal_comma_changes_nothing)
{
    const char *const *french = ARGV(textf("LOCPATH=%s", scratch_folder()), "LC_ALL=fr_FR");

    require_program("localedef");
    require(run_program("localedef", "-i", "fr_FR", "-f", "ISO-8859-1", scratch_path("fr_FR"))
                    ->status == 0,
            "the locales package is not installed");
    cr_assert_str_eq(process_run(&(struct launch){.argv = ARGV("locale", "decimal_point"),
                                                  .environment = french})
                         ->out,
                     ",\n");

    const struct process *stat = process_run(
        &(struct launch){.argv = ARGV(CGTALLY, "stat", "-x;", "--timeout", "60.5s", "--metric",
                                      "half=0.5 + 0 * task\\-clock", "true"),
                         .environment = french});

    assert_contains(stat->err, ";100.00;");
    assert_contains(stat->err, "0.5");
    cr_assert_null(strchr(stat->err, ','), "%s", stat->err);
}

static bool bpf_program_exists(uint32_t id)
{
    int fd = bpf_prog_get_fd_by_id(id);
    const bool exists = fd >= 0;

    file_close(&fd);
    return exists;
}

Test(stat, nothing_stays_attached_after_any_exit)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGKILL};

    for (size_t i = 0; i < LENGTH_OF(signals); i++) {
        struct process *stat = stat_begin("--source", "bpf", "-e", "cs")->process;
        char *ids =
            keep(strdup(run_shell("sed -n 's/^prog_id://p' /proc/%d/fdinfo/*", stat->pid)->out));
        uint32_t id = (uint32_t)strtoul(ids, &ids, 10);

        cr_assert(bpf_program_exists(id));
        process_stop(stat, signals[i]);
        for (; id != 0; id = (uint32_t)strtoul(ids, &ids, 10))
            cr_assert(eventually(20, !bpf_program_exists(id)), "program %u is left", id);
    }
}
