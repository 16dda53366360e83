/* `serve` for minutes, against a count that only the workload causes and that has no slack. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "support/cgroups.h"
#include "support/exporter.h"
#include "support/json_rows.h"
#include "support/scratch.h"

enum {
    JOBS_A_ROUND = 100,
    CALLS_A_JOB = 10,
    CALLS_WHILE_MOVED = 100000,
    MEMORY_SLACK_KB = 1024,
};

#define assert_exactly(value, expected) assert_between(value, expected, expected)

TestSuite(soak, .init = require_root);

static struct process *start_jobs(void)
{
    return start_workload("join", test_cgroup_make(""), "jobs", test_cgroup_make("jobs"),
                          textf("%d", JOBS_A_ROUND), textf("%d", CALLS_A_JOB));
}

static void move_a_running_task_about(void)
{
    const char *const sides[] = {test_cgroup_make("moved/left"), test_cgroup_make("moved/right")};
    struct process *task =
        start_workload("join", sides[0], "say", "joined", "repeat", "100", "calls",
                       textf("%d", CALLS_WHILE_MOVED / 100), "sleeps", "1");

    process_await(task, "joined");
    /* Until it is reaped, its id stays its own and may be written. */
    for (uint32_t move = 0; process_is_running(task); move++) {
        write_text(textf("%s/cgroup.procs", sides[move % 2]), textf("%d", task->pid));
        sleep_ms(2);
    }
    assert_status(task, 0);
}

static double calls_in(const char *page, const char *name)
{
    return page_total(page, WORKLOAD_CALLS, test_cgroup_path(name));
}

static uint64_t resident_kb(pid_t pid)
{
    const char *line = strstr(read_text(textf("/proc/%d/status", pid)), "RssAnon:");

    cr_assert(line);
    return strtoull(line + strlen("RssAnon:"), NULL, 10);
}

static uint32_t descriptors(pid_t pid)
{
    DIR *folder = opendir(textf("/proc/%d/fd", pid));
    uint32_t count = 0;

    cr_assert(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* Each round checks the totals to the last count. */
static void churn_for(uint32_t seconds, struct served served, uint32_t *rounds)
{
    for (const uint64_t end = deadline_in(seconds); clock_now_ns() < end;) {
        struct process *jobs = start_jobs();
        const double midway = calls_in(scrape(served), "jobs");

        move_a_running_task_about();
        assert_status(jobs, 0);

        const char *page = scrape(served);
        const double before = (double)*rounds * JOBS_A_ROUND * CALLS_A_JOB;

        ++*rounds;
        assert_between(midway, before, before + JOBS_A_ROUND * CALLS_A_JOB);
        assert_exactly(calls_in(page, "jobs") - before, JOBS_A_ROUND * CALLS_A_JOB);
        assert_exactly(calls_in(page, "moved/left") + calls_in(page, "moved/right"),
                       (double)*rounds * CALLS_WHILE_MOVED);
        assert_exactly(calls_in(page, ""), calls_in(page, "jobs") + calls_in(page, "moved"));
    }
}

static void assert_ledger_has_every_job(const char *path, uint32_t rounds)
{
    const struct json_rows jobs = json_rows_where(json_rows_parse(read_text(path)), "type", "end",
                                                  "within", test_cgroup_path("jobs"));

    assert_exactly(jobs.count, rounds * JOBS_A_ROUND);
    for (size_t i = 0; i < jobs.count; i++) {
        struct json_object *totals = json_object_object_get(jobs.items[i], "totals");

        if (json_number(totals, WORKLOAD_CALLS) != CALLS_A_JOB)
            cr_assert_fail("%s", json_object_to_json_string(jobs.items[i]));
    }
}

Test(soak, counts_stay_exact_and_memory_flat)
{
    const char *setting = getenv("SOAK_SECONDS");
    const uint32_t seconds = setting ? strtoul(setting, NULL, 10) : 120;
    const char *ledger = scratch_path("ledger");
    uint32_t rounds = 0;

    test_cgroup_make("jobs");

    const struct served served =
        serve_begin("-e", WORKLOAD_CALLS, "-e", "faults,cs,cpu-clock", "--for-each-cgroup",
                    test_cgroup_pattern(), "--ledger", ledger, "--linger", "1", "--window", "1");
    const pid_t pid = served.process->pid;

    churn_for(seconds / 3, served, &rounds);

    const uint64_t warm_kb = resident_kb(pid);
    const uint32_t warm_descriptors = descriptors(pid);

    churn_for(seconds - seconds / 3, served, &rounds);
    printf("%u cgroups came and went; memory went from %ju to %ju kB\n", rounds * JOBS_A_ROUND,
           warm_kb, resident_kb(pid));
    cr_assert_leq(resident_kb(pid), warm_kb + MEMORY_SLACK_KB);
    cr_assert(eventually(10, descriptors(pid) <= warm_descriptors));
    cr_assert_eq(page_value(scrape(served), "cgtally_lost_names_total"), 0);
    serve_end(served);
    assert_ledger_has_every_job(ledger, rounds);
}

Test(soak, a_reader_that_is_stopped_for_a_minute_loses_no_count)
{
    const char *ledger = scratch_path("ledger");
    uint32_t rounds = 0;

    test_cgroup_make("jobs");

    const struct served roomy = serve_begin("-e", WORKLOAD_CALLS, "--ledger", ledger);
    const struct served cramped =
        serve_begin("-e", WORKLOAD_CALLS, "--max-rows", "500", "--name-buffer", "4096");

    process_freeze(roomy.process);
    process_freeze(cramped.process);
    for (const uint64_t end = deadline_in(60); clock_now_ns() < end; rounds++) {
        assert_status(start_jobs(), 0);
        sleep_ms(1000);
    }
    kill(roomy.process->pid, SIGCONT);
    kill(cramped.process->pid, SIGCONT);

    const double calls = (double)rounds * JOBS_A_ROUND * CALLS_A_JOB;
    const char *page = scrape(cramped);

    cr_assert_geq(page_total(page, WORKLOAD_CALLS, "/"), calls);
    cr_assert_lt(calls_in(page, "jobs"), calls);
    cr_assert_gt(page_value(page, "cgtally_overflow_slices_total"), 0);
    cr_assert_gt(page_value(page, "cgtally_lost_names_total"), 0);
    serve_end(cramped);

    assert_exactly(calls_in(scrape(roomy), "jobs"), calls);
    serve_end(roomy);
    assert_ledger_has_every_job(ledger, rounds);
}
