/* The arm64 guest's PMU has seven counters, and here `serve` takes them all. */
#include <fcntl.h>

#include "guest/guest.h"
#include "support/exporter.h"
#include "support/stat_run.h"

#define SOCKET "--socket", scratch_path("socket")
#define SEVEN                                                                                      \
    "-e", "cycles,instructions,instructions:u,instructions:k,cycles:u,cycles:k", "-e",             \
        "stalled-cycles-frontend"

TestSuite(shared_pmu, .init = require_guest);

static void use_terminal(const void *path)
{
    const int fd = open(path, O_RDWR | O_NOCTTY);

    or_die(fd >= 0 && dup2(fd, STDIN_FILENO) >= 0 && dup2(fd, STDOUT_FILENO) >= 0, "the terminal");
}

static void read_from(const void *fd)
{
    or_die(dup2(*(const int *)fd, STDIN_FILENO) >= 0, "the terminal");
}

/* Returns once it has drawn the workload's row. */
static struct process *start_top(const char *source)
{
    const int screen = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);

    cr_assert(screen >= 0 && unlockpt(screen) == 0);

    struct process *top = process_start(&(struct launch){
        .argv = ARGV(CGTALLY, "top", SOCKET, SEVEN, "--source", source, "-I", "100", "--flat", "-G",
                     test_cgroup_path("loop")),
        .environment = ARGV("TERM=vt100"),
        .prepare = use_terminal,
        .context = ptsname(screen),
    });
    /* Without a writer, reading the screen would fail at once. */
    const int writer = open(ptsname(screen), O_RDWR | O_NOCTTY | O_CLOEXEC);

    cr_assert_geq(writer, 0);

    const struct process *reader = process_start(
        &(struct launch){.argv = ARGV("cat"), .prepare = read_from, .context = &screen});

    cr_assert(eventually(20, strstr(process_out(reader), "loop")),
              "top said: %s%s\nIt drew: %.1000s", process_err(top), process_err(reader),
              process_out(reader));
    return top;
}

/* The mean share of the time that serve's seven counters ran, beside three of `top`. */
static double running_beside_tops(const char *source)
{
    const char *loop = test_cgroup_path("loop"), *folder = test_cgroup_make("loop");
    const struct served served = serve_begin(SOCKET, SEVEN, "-G", loop);
    struct process *tops[] = {start_top(source), start_top(source), start_top(source)};

    run_workload("join", folder, "instructions", "400000000");

    const char *page = scrape(served);
    const struct page_matches ratios =
        page_find(page, ARGV("container_perf_events_scaling_ratio", "id", loop));

    cr_assert_eq(ratios.count, 7, "%.3000s", page);
    for (size_t i = 0; i < 3; i++)
        assert_status(process_stop(tops[i], SIGTERM), 0);
    serve_end(served);
    return ratios.sum / 7;
}

Test(shared_pmu, the_exporter_runs_all_the_time_beside_three_tops)
{
    cr_assert_eq(running_beside_tops("auto"), 1);
    cr_assert_lt(running_beside_tops("bpf"), 0.5);
}

Test(shared_pmu, counters_that_crowd_out_those_of_serve_are_warned_of)
{
    const struct served served = serve_begin(SOCKET, "-e", "instructions:u,instructions:k");
    const char *const *stat = ARGV(CGTALLY, "stat", SOCKET, "--timeout", "10");
    const struct process *fits = process_run(
        &(struct launch){.argv = argv_join(stat, ARGV("-e", "stalled-cycles-backend"))});
    const struct process *crowds =
        process_run(&(struct launch){.argv = argv_join(stat, ARGV(SEVEN, "--", "true"))});

    cr_assert(fits->status == 0 && !strstr(fits->err, "take turns"), "%s", fits->err);
    assert_contains(crowds->err, "do not all fit on the PMU");
    serve_end(served);
}

Test(shared_pmu, a_client_that_goes_on_alone_warns_of_serves_return)
{
    const struct served served = serve_begin(SOCKET, SEVEN);
    struct stat_run *run = stat_begin(SOCKET, SEVEN);

    serve_end(served);
    process_await(run->process, "if serve comes back");
    stat_end(run);
}
