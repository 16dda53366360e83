/* What perf's less common options and newer tables do to a plan and to its rows. */
#include <string.h>

#include "support/json_rows.h"
#include "support/mock_machine.h"
#include "support/scratch.h"
#include "support/view_rig.h"

static struct process *explain(const char *machine, const char *options)
{
    return run_shell("%s explain -j --sysfs %s --cpuid %s --tables %s %s", CGTALLY,
                     mock_machine_roots(machine).sysfs, mock_machine_cpuid(machine),
                     scratch_path("tables"), options);
}

/* One key of each counter that would be opened. */
static const char *planned(const char *machine, const char *key, const char *options)
{
    const struct json_rows rows = json_rows_parse(assert_status(explain(machine, options), 0)->out);
    const char *text = "";

    for (size_t i = 0; i < rows.count; i++) {
        if (json_has(rows.items[i], "pmu") && strcmp(json_text(rows.items[i], "pmu"), "tool") != 0)
            text = textf("%s%s ", text, json_text(rows.items[i], key));
    }
    return text;
}

static void write_tables(void)
{
    scratch_write("tables/x86/mapfile.csv", "header\nGenuineIntel-6-5E,v1,made,core\n");
    scratch_write("tables/x86/standard.json",
                  "[{\"MetricName\": \"density\", \"MetricExpr\": \"branches / instructions\"}]");
    scratch_write(
        "tables/x86/made/all.json",
        "[{\"EventName\": \"LOAD.FAR\", \"EventCode\": \"0xd1\", \"RetirementLatencyMean\": 40,"
        "  \"RetirementLatencyMin\": 5, \"RetirementLatencyMax\": 900},"
        " {\"MetricName\": \"far\", \"MetricExpr\": \"LOAD.FAR * LOAD.FAR:R\","
        "  \"MetricThreshold\": \"far > branches\"}]");
    scratch_write("tables/common/common/metrics.json",
                  "[{\"MetricName\": \"anywhere\", \"MetricExpr\": \"cs / faults\"}]");
}

TestSuite(perf_plan, .init = write_tables);

Test(perf_plan, each_d_adds_a_level_of_cache_events)
{
    assert_contains(planned("skylake", "event", "-d"), "LLC-load-misses");
    cr_assert_null(strstr(planned("skylake", "event", "-d"), "TLB"));
    assert_contains(planned("skylake", "event", "-dd -e cs"), "dTLB-load-misses");
    assert_contains(planned("skylake", "event", "-ddd"), "L1-dcache-prefetch-misses");
}

Test(perf_plan, options_narrow_the_pmus_of_an_event)
{
    cr_assert_str_eq(planned("alder-lake", "pmu", "--cputype atom -e cycles"), "cpu_atom ");
    cr_assert_str_eq(planned("alder-lake", "pmu", "--cputype cpu_core -M ipc"),
                     "cpu_core cpu_core ");
    cr_assert_str_eq(planned("skylake", "pmu", "-a --pmu-filter uncore_cbox_1 -e clockticks,cs"),
                     "uncore_cbox_1 software ");
    assert_contains(assert_status(explain("skylake", "--cputype atom"), 2)->err, "no cores of");
    assert_contains(assert_status(explain("skylake", "--pmu-filter x"), 2)->err, "no PMU 'x'");
}

Test(perf_plan, the_term_cpu_makes_a_counter_of_its_own)
{
    cr_assert_str_eq(planned("skylake", "cpus", "-a -e cs/cpu=1/,cs,cs/cpu=2-3/"), "1 0-3 2-3 ");
    assert_contains(assert_status(explain("skylake", "-e cs/cpu=1/ true"), 2)->err, "needs -a");
}

Test(perf_plan, a_threshold_can_be_done_without)
{
    cr_assert_str_eq(planned("skylake", "event", "-M far"), "LOAD.FAR branches ");
    cr_assert_str_eq(planned("skylake", "event", "-M far --metric-no-threshold"), "LOAD.FAR ");
}

Test(perf_plan, a_latency_is_the_one_that_the_table_holds)
{
    static const double latencies[] = {[LATENCY_MEAN] = 40, [LATENCY_MIN] = 5, [LATENCY_MAX] = 900};

    for (enum latency_statistic i = 0; i < LATENCY_STATISTICS; i++) {
        struct rig *rig =
            rig_open(.session = {
                         .tables = scratch_path("tables"), .metrics = TEXTS("far"), .latency = i});

        rig_count(rig, "/a", 0, "LOAD.FAR", 10);
        rig_commit(rig);
        cr_assert_eq(rig_value(rig, "/a", "far").number, 10 * latencies[i]);
    }
}

Test(perf_plan, metrics_come_from_the_common_folder_and_by_a_standard_name)
{
    const char *file =
        scratch_write("mine.json", "[{\"ArchStdEvent\": \"density\", \"MetricGroup\": \"mine\"}]");

    cr_assert_str_eq(planned("zen4", "event", "-M anywhere"), "cs faults ");
    assert_contains(planned("skylake", "event", textf("--metrics-file %s -M mine", file)),
                    "branches ");
}

Test(perf_plan, perfs_default_metrics_need_no_tables)
{
    struct rig *rig = rig_open(.session = {.tables = scratch_path("tables/x86/made"),
                                           .metrics = TEXTS("insn_per_cycle")});

    rig_count(rig, "/a", 0, "instructions", 30);
    rig_count(rig, "/a", 0, "cycles", 10);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/a", "insn_per_cycle").number, 3);
}

Test(perf_plan, no_scale_shows_what_was_read)
{
    struct rig *rig = rig_open(.session = {.events = TEXTS("cycles"), .no_scale = true});

    rig_scaled(rig, "/a", 0, "cycles", 100, 4000, 1000);
    rig_commit(rig);
    assert_contains(rig_print(rig, .format = FORMAT_CSV, .separator = ","),
                    "100,,cycles,/a,1000,25.00,");
}

Test(perf_plan, no_scale_has_no_count_for_a_counter_that_did_not_run)
{
    struct rig *rig = rig_open(.session = {.events = TEXTS("cycles"), .no_scale = true});

    rig_scaled(rig, "/a", 0, "cycles", 100, 4000, 1000);
    rig_commit(rig);
    view_reset(rig->view);
    rig_scaled(rig, "/a", 0, "cycles", 0, 4000, 0);
    rig_commit(rig);
    assert_contains(rig_print(rig, .format = FORMAT_CSV, .separator = ","),
                    "<not counted>,,cycles,/a,0,0.00,");
}

Test(perf_plan, rows_follow_the_caches)
{
    for (uint32_t cpu = 0; cpu < 4; cpu++) {
        const char *folder = textf("devices/system/cpu/cpu%u/cache", cpu);

        mock_machine_write("skylake", textf("%s/index0/level", folder), "2");
        mock_machine_write("skylake", textf("%s/index0/id", folder), cpu % 2 ? "5" : "4");
        mock_machine_write("skylake", textf("%s/index1/level", folder), "3");
        mock_machine_write("skylake", textf("%s/index1/shared_cpu_list", folder), "0-3");
    }
    for (const uint32_t *level = (const uint32_t[]){2, LAST_CACHE_LEVEL, 0}; *level; level++) {
        struct rig *rig = rig_open(.session = {.events = TEXTS("cs"), .per_cache = *level});

        for (uint32_t cpu = 0; cpu < 4; cpu++)
            rig_count(rig, "host", cpu, "cs", 1U << cpu);
        rig_commit(rig);
        cr_assert_eq(
            rig_value_at(rig, "", *level == 2 ? "S0-D0-L2-ID5" : "S0-D0-L3-ID0", "cs").count,
            *level == 2 ? 2 + 8 : 15);
    }
    assert_contains(assert_status(explain("skylake", "--per-cache=L4"), 2)->err, "no such cache");
}

Test(perf_plan, only_a_terminal_is_cleared)
{
    struct rig *rig = rig_open(.session.events = TEXTS("cs"));

    rig_commit(rig);
    assert_contains(rig_print(rig, .style.interval_clear = true, .intervals = true, .columns = 80),
                    "\033[2J");
    cr_assert_null(strchr(rig_print(rig, .style.interval_clear = true, .intervals = true), '\033'));
}
