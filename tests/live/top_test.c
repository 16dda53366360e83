/* `top`, driven through a tmux server of the test's own. */
#include <string.h>
#include <unistd.h>

#include "support/cgroups.h"
#include "support/contention.h"
#include "support/exporter.h"
#include "support/fixture.h"
#include "support/process.h"
#include "support/scratch.h"

#define tmux(...)                                                                                  \
    assert_status(run_program("tmux", "-u", "-S", scratch_path("tmux"), __VA_ARGS__), 0)
#define press(...) tmux("send-keys", __VA_ARGS__)

#define await(condition) cr_assert(eventually(20, condition), "the screen is:\n%s", screen())

static const char *screen(void)
{
    return tmux("capture-pane", "-p")->out;
}

static bool shows(const char *text)
{
    return strstr(screen(), text) != NULL;
}

static bool shows_in_order(const char *first, const char *second)
{
    const char *at = strstr(screen(), first);

    return at && strstr(at, second);
}

static bool top_has_ended(void)
{
    const struct process *capture =
        run_program("tmux", "-S", scratch_path("tmux"), "capture-pane", "-p");

    return capture->status != 0 || strstr(capture->out, "status ");
}

/* If its terminal goes away while it exits, LeakSanitizer spins for good. */
static void end_top(void)
{
    if (access(scratch_path("tmux"), F_OK) != 0 || top_has_ended())
        return;
    press("C-c");
    (void)eventually(20, top_has_ended());
}

TestSuite(top, .fini = end_top);

/* The server runs in the foreground, so that it ends with the test. */
static void start_top(const char *environment, const char *options)
{
    require_root();
    require_program("tmux");
    scratch_write("tmux.conf", "set -g status off\n");
    start_program("tmux", "-u", "-D", "-f", scratch_path("tmux.conf"), "-S", scratch_path("tmux"));
    cr_assert(eventually(
        10, run_program("tmux", "-S", scratch_path("tmux"), "list-sessions")->status == 0));
    tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c",
         textf("trap : INT; env %s '%s' top -I 200 -G '%s' %s; echo \"status $?\"; read -r line",
               environment, CGTALLY, test_cgroup_pattern(), options));
}

static void start_work(void)
{
    require_root();
    start_workload("join", test_cgroup_make("shop/zealous"), "repeat", "0", "faults", "200",
                   "pause", "20");
    test_cgroup_make("shop/asleep");
}

Test(top, names_who_kept_the_selected_row_waiting)
{
    require_root();
    start_hog("victim", 0, 0);
    start_hog("zealous", 0, 0);
    start_top("", "");
    await(shows("waiting") && shows("victim"));
    press("/", "v", "i", "c", "Enter", "End", "b");
    await(shows_in_order("who waited, for whom", "zealous") && shows("█"));
}

Test(top, says_that_blame_is_not_by_command_name)
{
    start_work();
    start_top("", "--by comm");
    await(shows("workload"));
    press("b");
    await(shows("Blame goes by cgroup"));
}

Test(top, says_why_it_cannot_blame_without_bpf)
{
    start_work();
    start_top("", "--source read");
    await(shows("zealous"));
    press("b");
    await(shows("wait_time is not supported: it needs BPF") && shows("zealous"));
}

Test(top, sorts_folds_filters_and_splits_by_cpu)
{
    start_work();
    test_cgroup_make("odd\033[2J\xff");
    start_top("", "-e faults");
    await(shows_in_order("├─zealous", "└─asleep") && shows("odd\\x1b[2J\\xff"));
    press("Left");
    await(shows("cgroup▲") && shows_in_order("├─asleep", "└─zealous"));
    press("r");
    await(shows("cgroup▼") && shows_in_order("├─zealous", "└─asleep"));
    press("r", "Right", "Home", "Down");
    await(shows("faults of ") && shows("/shop\n") && shows("█"));
    press("Space");
    await(shows("+shop") && !shows("zealous"));
    press("t");
    await(shows("zealous") && !shows("├─"));
    press("/", "Z", "e", "a", "x", "BSpace", "Enter");
    await(shows("1 row, filter: Zea") && !shows("asleep"));
    press("c");
    await(shows("\nCPU"));
    press("c", "o");
    await(shows("Nothing matches"));
    press("o", "Escape");
    await(shows("asleep"));
    press("q");
    await(shows("status 0") && !shows("cgtally top"));
}

Test(top, pauses_helps_and_follows_the_terminals_size)
{
    start_work();
    start_top("", "");
    await(shows("zealous"));
    press("p");
    await(shows("PAUSED"));

    const char *paused = screen();

    test_cgroup_make("late");
    sleep_ms(600);
    cr_assert_str_eq(screen(), paused);
    press("p");
    await(shows("─late"));
    press("?");
    await(shows("fold or unfold"));
    press("x");
    tmux("resize-window", "-x", "44", "-y", "10");
    await(shows("←→") && shows("q quit") && !shows("peak"));
    tmux("resize-window", "-x", "4", "-y", "2");
    press("End", "c", "c");
    tmux("resize-window", "-x", "200", "-y", "40");
    await(shows("peak") && !shows("more column"));
    press("C-c");
    await(shows("status 0"));
}

static bool line_matches(uint32_t line, const char *pattern)
{
    return run_program("grep", "-qE", pattern,
                       scratch_write("line", tmux("capture-pane", "-p", "-S", textf("%u", line),
                                                  "-E", textf("%u", line))
                                                 ->out))
               ->status == 0;
}

Test(top, opens_on_the_busiest_cgroup_and_fills_the_width)
{
    require_root();
    test_cgroup_make("idle");
    process_await(start_workload("join", test_cgroup_make("shop/deep/busy"), "say", "in", "repeat",
                                 "0", "spin-user", "5", "pause", "5"),
                  "in");
    start_top("", "");
    await(shows(textf("cpus_used of %s\n", test_cgroup_path("shop/deep/busy"))));
    await(line_matches(0, "^.{72}[0-2][0-9]:[0-5][0-9]:[0-6][0-9]$"));
    require(access(textf("%s/io.pressure", test_cgroup_directory("")), R_OK) == 0,
            "needs cgroup2 and CONFIG_PSI");
    await(shows("more column"));
    tmux("resize-window", "-x", "250", "-y", "24");
    await(line_matches(0, "^.{250}$") && line_matches(5, "^.{250}$") && shows("pressure") &&
          !shows("more column"));
}

Test(top, shows_a_notice_for_a_moment_and_keeps_it_in_the_help)
{
    start_work();
    start_top("", "-e faults,software/config=999/");
    await(shows("n/s ") && shows("is not supported"));
    await(!shows("is not supported"));
    press("?");
    await(shows("Notices") && shows("is not supported"));
}

Test(top, lists_the_processes_and_threads_below_a_cgroup)
{
    require_root();

    struct process *inside = start_workload("name", "inside", "join", test_cgroup_make("shop/db"),
                                            "threads", "1", "0", scratch_path("never"));

    start_workload("name", "outside", "join", test_cgroup_make("other"), "repeat", "0", "pause",
                   "10");
    process_await(inside, "\n");
    start_top("", "-e cs --sort name");
    await(shows("─db"));
    press("/", "shop", "Enter", "Home", "Enter");
    await(shows(textf("%d inside", inside->pid)) && shows("1 row") && !shows("outside"));
    press("H");
    await(shows(textf("%d worker", atoi(process_out(inside)))) && shows("thread"));
    press("Escape");
    await(shows("filter: shop") && shows("─db") && !shows("worker"));
}

Test(top, says_why_it_cannot_list_processes_and_goes_on)
{
    start_work();
    start_top("", "-e faults --source read");
    await(shows("zealous"));
    press("Enter");
    await(shows("not supported with --source read") && shows("zealous"));
    test_cgroup_make("late");
    await(shows("─late"));
}

static bool is_red_with(const char *environment)
{
    const char *file =
        scratch_write("m.json", "[{\"MetricName\": \"m\", \"MetricExpr\": \"faults\", "
                                "\"MetricThreshold\": \"m > 5\"}]");

    start_work();
    start_top(environment, textf("--metrics-file '%s' -M m", file));
    await(shows("* past the metric's threshold"));
    press("p");
    await(shows("PAUSED"));
    return strstr(tmux("capture-pane", "-p", "-e")->out, "[31m") != NULL;
}

Test(top, colours_what_is_past_its_threshold)
{
    cr_assert(is_red_with("-u NO_COLOR"));
}

Test(top, has_no_colour_under_no_color)
{
    cr_assert_not(is_red_with("NO_COLOR=1"));
}

Test(top, refuses_a_pipe_and_an_unknown_column)
{
    assert_contains(assert_status(run_cgtally("top"), 2)->err, "cgtally stat -I 1000");
    assert_contains(assert_status(run_cgtally("top", "--sort", "cpu_used"), 2)->err, "'cpus_used'");
}

Test(top, steps_plays_and_jumps_through_a_history)
{
    start_top("TZ=UTC0", textf("-i %s -G '^[wsj]' --from 14:30:01", fixture_history()));
    await(shows("14:30:02") && shows("2026-03-01 replay") && shows("step"));
    press(".");
    await(shows("14:30:03") && shows("store"));
    press(".");
    await(shows("15:30:01") && shows("there are no counts from") && shows("p play"));
    press(",");
    await(shows("14:30:03"));
    press(",", ",", ",");
    await(shows("14:30:01") && !shows("step"));
    press("0", "3", "0", "0");
    await(shows("no such time of day") && shows("14:30:01"));
    press("1", "5", ":", "3");
    await(shows("go to 15:3"));
    press("0");
    await(shows("15:30:01"));
    press("+");
    await(shows("15:30:02") && shows("2.0 s"));
    press("-", "(");
    await(shows("14:30:01"));
    press("$");
    await(shows("15:30:06"));
    press(",", "p");
    await(shows("15:30:06") && shows("at the end"));
    press("Enter");
    await(shows("does not hold the counts of each process"));
    press("^");
    await(shows("14:30:01"));
    press("q");
    await(shows("status 0"));
}

Test(top, runs_on_the_counters_of_serve)
{
    const char *socket = scratch_path("socket");

    start_work();

    const struct served served = serve_begin("--socket", socket);

    start_top("", textf("--source daemon --socket %s", socket));
    await(shows("zealous"));
    press("?");
    await(shows("try --source bpf"));
    press("x");
    await(shows("zealous"));
    press("Enter");
    await(shows("needs counters of its own") && shows("zealous"));
    serve_end(served);
    await(shows("WAITING FOR SERVE") && shows("n/c"));
    serve_begin("--socket", socket);
    await(shows("zealous") && !shows("WAITING FOR SERVE") && !shows("n/c"));
}
