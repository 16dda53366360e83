/* Pins on other kernels and layouts, and with a real PMU's counters. */
#include "guest/guest.h"
#include "support/accounts.h"

TestSuite(pins, .init = accounts_set_up);
TestSuite(pins_hotplug, .init = accounts_set_up);
TestSuite(pins_hardware, .init = accounts_set_up);

Test(pins, a_hook_is_taken_over_in_the_middle_of_a_workload)
{
    struct served served = serve_begin(PINNED);
    size_t rounds = 0;

    for (uint32_t i = 0; i < 3; i++) {
        serve_kill(served);
        run_jobs(2, 10);

        struct process *workload = start_workload("join", test_cgroup_make("steady"), "repeat",
                                                  "200", "calls", "5", "pause", "10");

        served = serve_begin(PINNED);
        assert_status(process_wait(workload), 0);
        rounds++;
    }
    serve_end(served);
    cr_assert_eq(json_rows_where(ledger_lines(), "type", "gap").count, 0, "%s", read_text(LEDGER));
    cr_assert_eq(json_rows_where(ledger_lines(), "whole_life", "true").count, 2 * rounds);
    assert_between(ledger_calls_of("jobs"), 20 * rounds, 20 * rounds);
    assert_between(ledger_calls_of("steady"), 1000 * rounds, 1000 * rounds);
}

static void cycle_cpu(void)
{
    require_guest();
    write_text("/sys/devices/system/cpu/cpu1/online", "0");
    write_text("/sys/devices/system/cpu/cpu1/online", "1");
}

Test(pins_hotplug, a_cpu_that_returns_unseen_is_a_gap_and_counts_again)
{
    serve_kill(serve_begin(PINNED));
    cycle_cpu();

    struct served served = serve_begin(PINNED);

    cr_assert_eq(page_value(scrape(served), "cgtally_gaps_total", "reason", "failed-reads"), 1);
    cycle_cpu();
    process_await(served.process, "CPU 1 came online");
    scrape(served);
    serve_kill(served);
    run_workload("pin", "1", "join", test_cgroup_make("a"), "calls", "100");
    served = serve_begin(PINNED);

    const char *page = scrape(served);

    serve_end(served);
    cr_assert_eq(page_value(page, "cgtally_gaps_total", "reason", "failed-reads"), 0);
    assert_between(page_total(page, WORKLOAD_CALLS, test_cgroup_path("a")), 100, 100);
}

Test(pins_hardware, counters_outlive_the_process_that_opened_them)
{
    const char *events = "{cycles:u,instructions:u}";

    serve_kill(serve_begin(PINNED, "-e", events));
    run_workload("join", test_cgroup_make("a"), "instructions", "20000000");

    const struct served served = serve_begin(PINNED, "-e", events);

    run_workload("join", test_cgroup_make("a"), "instructions", "10000000");
    assert_between(page_total(scrape(served), "instructions:u", test_cgroup_path("a")), 3e7,
                   3.003e7);
    serve_end(served);
}
