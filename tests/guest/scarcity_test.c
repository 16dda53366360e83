/* PMUs that have fewer counters to spare than the planner's model says. */
#include "guest/standin.h"
#include "support/exporter.h"

#define FOUR_EVENTS "cycles,instructions,branches,branch-misses"

static struct json_rows explain(const char *const *arguments)
{
    const struct launch launch = {.argv = argv_join(ARGV(CGTALLY, "explain", "-j"), arguments)};

    return json_rows_parse(assert_status(process_run(&launch), 0)->out);
}

/* Its IPC is 2. */
static struct json_rows count_work(struct stat_run *run)
{
    run_workload("nice", "5", "join", test_cgroup_make("a"), "spin-user", "100");
    return json_rows_where(stat_end(run), "cgroup", test_cgroup_path("a"));
}

static void assert_default_ipc(void)
{
    struct stat_run *run = stat_begin("--for-each-cgroup", test_cgroup_pattern());

    assert_close(json_number(json_row(count_work(run), "metric", "ipc"), "value"), 2, 0.001);
    cr_assert_null(strstr(run->process->err, "another program"), "%s", run->process->err);
}

Test(scarcity, the_default_ipc_works_on_a_lax_driver_with_two_counters)
{
    standin_load("counters=2 lax=1");
    assert_default_ipc();
}

Test(scarcity, the_plan_leaves_room_for_a_pinned_rival)
{
    standin_load("");
    cr_assert_eq(
        json_rows_where(explain(ARGV("-e", FOUR_EVENTS)), "expected-running", "100.00").count, 4);
    standin_add_rival(true);
    standin_add_rival(true);
    cr_assert_eq(
        json_rows_where(explain(ARGV("-e", FOUR_EVENTS)), "expected-running", "50.00").count, 4);
    assert_contains(run_cgtally("explain")->out, "cpu has 2 free counters");
    assert_default_ipc();
}

Test(scarcity, explain_promises_nothing_beside_a_rival_that_takes_turns)
{
    standin_load("");
    standin_add_rival(false);
    cr_assert(!json_has(json_row(explain(ARGV("-e", FOUR_EVENTS)), "event", "cycles"),
                        "expected-running"));
    assert_contains(run_cgtally("explain")->out, "Another program");
}

Test(scarcity, a_group_that_opens_and_never_runs_is_split_if_it_is_weak)
{
    standin_load("");
    standin_add_rival(true);

    struct stat_run *weak = stat_own_cgroups("-e", textf("{%s}:W", FOUR_EVENTS));

    assert_close(json_number(json_row(count_work(weak), "event", "cycles"), "value"), 3e8, 0.1);

    struct stat_run *strong = stat_own_cgroups("-e", textf("{%s}", FOUR_EVENTS));

    cr_assert_str_eq(json_text(json_row(count_work(strong), "event", "cycles"), "reason"),
                     "never-scheduled");
    assert_contains(strong->process->err, "the group of cycles will not run");
}

Test(scarcity, a_rival_that_comes_later_is_reported_and_leaves_a_marked_hole)
{
    standin_load("");

    const char *const a = test_cgroup_make("a");
    const char *const path = test_cgroup_path("a");
    const char *const ledger = scratch_path("ledger");
    const struct served served =
        serve_begin("-e", textf("{%s}", FOUR_EVENTS), "-G", path, "--ledger", ledger);

    run_workload("join", a, "spin-user", "20");
    scrape(served);
    standin_add_rival(true);
    sleep_ms(1000);
    scrape(served);
    for (uint32_t i = 0; i < 2; i++) {
        sleep_ms(3000);
        run_workload("join", a, "spin-user", "20");
        scrape(served);
    }
    process_await(served.process, "cycles does not get to run: other programs hold");
    assert_close(page_total(scrape(served), "cycles", path), 3 * 24e6, 0.2);
    serve_end(served);
    assert_contains(read_text(ledger), "\"cycles\":\"incomplete\"");
}

/* Packed by size alone, all four would be one group, which the driver refuses. */
Test(scarcity, the_tables_constraints_shape_the_groups)
{
    standin_load("");
    scratch_write("tables/x86/mapfile.csv", "id,version,folder,type\nStandin-1,v1,model,core\n");
    scratch_write("tables/x86/model/counter.json",
                  "[{\"Unit\": \"core\", \"CountersNumGeneric\": \"4\"}]");
    scratch_write(
        "tables/x86/model/events.json",
        "[{\"EventName\": \"one\", \"EventCode\": \"0x10\", \"UMask\": \"1\", \"Counter\": \"0\"},"
        " {\"EventName\": \"two\", \"EventCode\": \"0x10\", \"UMask\": \"2\", \"Counter\": "
        "\"0\"}]");

    const struct json_rows rows =
        count_work(stat_own_cgroups("--cpuid", "Standin-1", "--tables", scratch_path("tables"),
                                    "--metric", "a=one / cycles", "--metric", "b=two / cycles"));

    assert_close(json_number(json_row(rows, "metric", "a"), "value"), 2, 0.001);
    assert_close(json_number(json_row(rows, "metric", "b"), "value"), 2, 0.001);
}

Test(scarcity, a_pair_takes_two_counters_as_planned)
{
    const char *const events = "r103,r203,r303,r403";

    standin_load("counters=6");

    const struct json_rows planned = explain(ARGV("--cpuid", "AuthenticAMD-25-11-1", "-e", events));
    const struct json_rows rows =
        count_work(stat_own_cgroups("--cpuid", "AuthenticAMD-25-11-1", "-e", events));

    cr_assert_eq(json_number(json_row(planned, "event", "r103"), "expected-running"), 75);
    assert_between(json_number(json_row(rows, "event", "r103"), "pcnt-running"), 65, 85);
}
