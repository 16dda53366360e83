/*
 * `serve` is killed again and again while cgroups come and go. With $CGTALLY_ALL_KILLS, as under
 * `make test-kills`, that is at 200 random instants and at every one of its writes.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "support/accounts.h"

enum {
    JOBS_PER_ROUND = 4,
    CALLS_PER_JOB = 25,
    STEADY_CALLS_PER_ROUND = 50,
    ROUNDS_PER_WORKLOAD = 25,
};

/* Quick windows and checkpoints, so that many instants are in the middle of something. */
#define BUSY_SERVE                                                                                 \
    "serve", "--listen", "127.0.0.1:0", PINNED, "--window", "100ms", "--ledger-interval", "400ms"

static struct process *workload;
static size_t rounds;

TestSuite(kill, .init = accounts_set_up);

static bool does_all(void)
{
    return getenv("CGTALLY_ALL_KILLS") != NULL;
}

/* Keeps brief cgroups coming and going, and a steady one working. */
static void churn(void)
{
    if (workload && process_is_running(workload))
        return;
    if (workload)
        assert_status(process_wait(workload), 0);
    workload = start_workload("join", test_cgroup_make("steady"), "repeat",
                              textf("%d", ROUNDS_PER_WORKLOAD), "jobs", test_cgroup_make("jobs"),
                              textf("%d", JOBS_PER_ROUND), textf("%d", CALLS_PER_JOB), "calls",
                              textf("%d", STEADY_CALLS_PER_ROUND), "pause", "40");
    rounds += ROUNDS_PER_WORKLOAD;
}

static bool is_shared(struct json_object *line)
{
    return json_has(json_object_object_get(line, "status"), WORKLOAD_CALLS);
}

/* A job may have several lines, since a run that stops ends its lines. Returns the jobs. */
static size_t check_each_job(void)
{
    const struct json_rows lines =
        json_rows_where(ledger_lines(), "within", test_cgroup_path("jobs"));
    struct json_object *sums = json_object_new_object();

    for (size_t i = 0; i < lines.count; i++) {
        struct json_object *totals = json_object_object_get(lines.items[i], "totals");
        const char *id = json_text(lines.items[i], "cgroup_id");

        if (!totals)
            continue;
        if (is_shared(lines.items[i]))
            cr_assert_str_eq(
                json_text(json_object_object_get(lines.items[i], "status"), WORKLOAD_CALLS),
                "shared");

        const double sum = json_object_get_double(json_object_object_get(sums, id)) +
                           json_number(totals, WORKLOAD_CALLS);

        json_object_object_add(sums, id, json_object_new_double(sum));
    }
    json_object_object_foreach(sums, id, sum) {
        check_between(json_object_get_double(sum), CALLS_PER_JOB, CALLS_PER_JOB, id, __FILE__,
                      __LINE__);
    }

    const size_t count = (size_t)json_object_object_length(sums);

    json_object_put(sums);
    return count;
}

static void check_that_all_is_exact(uint32_t kills)
{
    assert_status(process_wait(workload), 0);

    const double in_jobs = (double)rounds * JOBS_PER_ROUND * CALLS_PER_JOB;
    const double in_steady = (double)rounds * STEADY_CALLS_PER_ROUND, in_all = in_jobs + in_steady;
    const struct served served = serve_begin(PINNED);
    const char *page = scrape(served);

    serve_end(served);
    ledger_check_numbers();
    cr_assert_eq(json_rows_where(ledger_lines(), "type", "gap").count, 0, "%s",
                 run_program("grep", "\"gap\"", LEDGER)->out);
    cr_assert_eq(check_each_job(), rounds * JOBS_PER_ROUND);
    assert_between(page_total(page, WORKLOAD_CALLS, test_cgroup_path("jobs")), in_jobs, in_jobs);
    assert_between(page_total(page, WORKLOAD_CALLS, test_cgroup_path("")), in_all, in_all);
    assert_between(ledger_calls_of("steady"), in_steady, in_steady);
    assert_between(ledger_sum_of_totals(WORKLOAD_CALLS), in_all, in_all);
    assert_between(ledger_sum_of_last_lines(WORKLOAD_CALLS), in_all, in_all);

    const struct process *sums =
        run_cgtally("ledger", "-j", "-e", WORKLOAD_CALLS, "-G", test_cgroup_pattern(), LEDGER);

    assert_between(json_count(json_rows_parse(sums->out), WORKLOAD_CALLS, test_cgroup_path("")),
                   in_all, in_all);
    cr_assert_str_eq(run_shell("ls '%s' | wc -l", PINS)->out, "1\n");
    printf("%" PRIu32 " kills, %zu brief cgroups, %.0f calls: all exact\n", kills,
           rounds * JOBS_PER_ROUND, in_all);
}

Test(kill, at_random_instants)
{
    const uint32_t kills = does_all() ? 200 : 12;
    uint16_t seed[3] = {1, 2, 3};

    serve_kill(serve_begin(PINNED));
    for (uint32_t i = 0; i < kills; i++) {
        struct process *process = start_program(CGTALLY, BUSY_SERVE);

        churn();
        /* One in three is timed from its launch, so that start-up gets its share. */
        if (i % 3 != 0)
            process_await(process, "serving http");
        sleep_ms((uint32_t)nrand48(seed) % (i % 3 == 0 ? 250 : 900));
        assert_status(process_stop(process, SIGKILL), 128 + SIGKILL);
    }
    check_that_all_is_exact(kills);
}

/* From the start, through some saves and lines, to the end of a shutdown. True if it was killed. */
static bool run_until_write(uint32_t number)
{
    struct process *killer = process_start(&(struct launch){
        .argv = ARGV(build_path("tests/programs/killer"), textf("%" PRIu32, number), CGTALLY,
                     "serve", "--listen", "127.0.0.1:0", PINNED),
        /* The leak checker does not work under a tracer. */
        .environment = ARGV("ASAN_OPTIONS=detect_leaks=0"),
    });

    cr_assert(
        eventually(60, !process_is_running(killer) || strstr(process_err(killer), "serving")));
    churn();
    for (uint32_t i = 0; i < 70 && process_is_running(killer); i++)
        sleep_ms(10);
    if (process_stop(killer, SIGTERM)->status == 0)
        return false;
    assert_contains(killer->err, "killed before");
    return true;
}

Test(kill, at_each_write_in_turn)
{
    const uint32_t stride = does_all() ? 1 : 9;
    uint32_t kills = 0;

    do {
        /* So that every trial starts from the same: one generation, whose process has crashed. */
        const struct served served = serve_begin(PINNED);

        churn();
        serve_kill(served);
    } while (run_until_write(++kills * stride));
    cr_assert_gt(kills * stride, 40);
    check_that_all_is_exact(kills - 1);
}
