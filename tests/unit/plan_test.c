#include <math.h>
#include <string.h>

#include "support/mock_machine.h"
#include "support/plans.h"

#define assert_layout(plan, expected) cr_assert_str_eq(plan_layout(plan), expected)

Test(plan, two_spellings_are_one_counter_and_two_rows)
{
    const struct plan *plan = plan_for("virtual", "faults,page-faults,faults:u");

    assert_layout(plan, "faults faults:u");
    cr_assert_str_eq(plan_event_names(plan), "faults page-faults faults:u");
    cr_assert_eq(plan->events[0].counters[0], plan->events[1].counters[0]);
    assert_layout(plan_for("skylake", "cycles,cpu/cpu-cycles/,r3c,cycles:D"), "cycles cycles:D");
}

Test(plan, a_metric_reads_the_counter_of_another_spelling)
{
    const struct plan *plan = plan_for("virtual", "faults", "fault_rate");

    assert_layout(plan, "faults");
    cr_assert_str_eq(plan_event_names(plan), "faults duration_time");
    cr_assert_eq(plan_value(plan, "fault_rate", 500, 2e9).value, 250);
}

Test(plan, defaults_without_a_pmu_are_software_and_say_why)
{
    const struct plan *plan = plan_for("virtual", .target = TARGET_CGROUPS);

    assert_contains(plan_layout(plan), "cpu-clock context-switches cpu-migrations page-faults");
    cr_assert_null(strstr(plan_layout(plan), "cycles"));
    assert_contains(plan->note, "no IPC");
    cr_assert_null(plan_metric_named(plan, "ipc"));
    cr_assert_eq(plan_metric_named(plan, "cpus_used")->origin, ORIGIN_DEFAULT);
}

Test(plan, defaults_with_a_pmu_have_ipc_and_do_not_multiplex)
{
    static const char *const machines[] = {"skylake", "sapphire-rapids", "zen4", "neoverse",
                                           "alder-lake"};

    for (size_t i = 0; i < LENGTH_OF(machines); i++) {
        const struct plan *plan = plan_for(machines[i], .target = TARGET_TASKS, .watchdog = true);

        cr_assert_str_eq(plan->events[0].name, "task-clock");
        cr_assert_null(plan->note);
        cr_assert_not_null(plan_metric_named(plan, "ipc"));
        for (uint32_t j = 0; j < plan->counter_count; j++)
            cr_assert_eq(plan->expected_running[j], 1, "%s: %s", machines[i], plan_layout(plan));
    }
}

Test(plan, events_alone_imply_metrics_without_adding_counters_or_rows)
{
    const struct plan *plan = plan_for("skylake", "cycles,instructions,cs");

    assert_layout(plan, "cycles instructions cs");
    cr_assert_eq(plan->event_count, 3);
    cr_assert_eq(plan_metric_named(plan, "ipc")->origin, ORIGIN_IMPLIED);
    cr_assert_not_null(plan_metric_named(plan, "switch_rate"));
    cr_assert_null(plan_metric_named(plan, "branch_miss"));
}

Test(plan, a_hardware_event_without_a_pmu_is_still_a_counter)
{
    assert_layout(plan_for("virtual", "cycles,cpu-clock"), "cycles cpu-clock");
    cr_assert_not_null(plan_metric_named(plan_for("virtual", .metrics = "ipc"), "ipc"));
}

Test(plan, tool_events_stay_out_of_kernel_groups)
{
    assert_layout(plan_for("virtual", "{duration_time,cs,faults}"), "{cs,faults}");
    assert_layout(plan_for("virtual", "{cs,user_time,faults}"), "{cs,faults} user_time");
    assert_layout(plan_for("virtual", "{user_time,system_time}"), "user_time system_time");
    assert_layout(plan_for("virtual", "{cs,faults},{cs,migrations}"),
                  "{cs,faults} {cs,migrations}");
}

Test(plan, constants_have_their_values)
{
    const struct plan *plan = plan_for("sapphire-rapids", "num_cpus,num_packages");

    cr_assert_eq(plan->counters[0].source, SOURCE_TOOL);
    cr_assert_eq(plan->counters[0].constant, 8);
    cr_assert_eq(plan->counters[1].constant, 2);
}

Test(plan, sources_follow_the_target_and_the_wish)
{
    const char *events = "cycles,uncore_imc_0/clockticks/,user_time";
    const struct plan *plan = plan_for("sapphire-rapids", events, .target = TARGET_CGROUPS);

    cr_assert_eq(plan->counters[0].source, SOURCE_BPF);
    cr_assert_eq(plan->counters[1].source, SOURCE_READ);
    cr_assert_eq(plan->counters[2].source, SOURCE_TOOL);
    cr_assert(counter_is_uncore(&plan->counters[1]) && plan->events[1].host_only);
    cr_assert_str_eq(plan_cpus(plan, 1), "0,2");
    plan = plan_for("virtual", "cs", .target = TARGET_CGROUPS, .wants_read = true);
    cr_assert_eq(plan->counters[0].source, SOURCE_READ);
    cr_assert_eq(plan_for("virtual", "cs")->counters[0].source, SOURCE_READ);
    cr_assert_eq(plan_for("virtual", "cs", .wants_bpf = true)->counters[0].source, SOURCE_BPF);
    assert_contains(plan_refusal("virtual", "cs", .target = TARGET_TASKS, .wants_bpf = true), "-a");
}

Test(plan, more_counters_than_bpf_takes_are_refused)
{
    const char *events = "r1000";

    for (uint32_t i = 1; i < PLAN_BPF_COUNTER_LIMIT; i++)
        events = textf("%s,r%x", events, 0x1000 + i);
    cr_assert_eq(plan_for("skylake", events, .target = TARGET_CGROUPS)->event_count, 2048);
    events = textf("%s,cs", events);
    assert_contains(plan_refusal("skylake", events, .target = TARGET_CGROUPS), "at most 2048");
    cr_assert_eq(plan_for("skylake", events)->event_count, 2049);
}

Test(plan, offline_cpus_are_covered_unless_cpus_are_named)
{
    mock_machine_write("virtual", "devices/system/cpu/possible", "0-127");
    cr_assert_str_eq(plan_cpus(plan_for("virtual", "cs"), 0), "0-127");
    cr_assert_str_eq(plan_cpus(plan_for("virtual", "cs", .cpus = "1"), 0), "1");
}

Test(plan, no_counter_is_outside_the_named_cpus)
{
    const char *uncore = "uncore_imc_0/clockticks/";

    cr_assert_str_eq(plan_cpus(plan_for("sapphire-rapids", uncore, .cpus = "1-3"), 0), "2");
    assert_contains(plan_refusal("sapphire-rapids", uncore, .cpus = "1"), "only on CPU 0,2");
    assert_layout(plan_for("alder-lake", "cycles", .cpus = "5"), "cpu_atom/cycles/");
}

Test(plan, instances_are_merged_and_kinds_of_core_are_not)
{
    const char *uncore = "uncore_imc/cas_count_read/";

    cr_assert_eq(plan_for("sapphire-rapids", uncore)->events[0].counter_count, 2);
    cr_assert_str_eq(plan_event_names(plan_for("sapphire-rapids", uncore, .no_merge = true)),
                     "uncore_imc_0/cas_count_read/ uncore_imc_1/cas_count_read/");
    cr_assert_eq(plan_for("alder-lake", "cycles")->event_count, 2);
    cr_assert_str_eq(plan_event_names(plan_for("alder-lake", "cycles", .hybrid_merge = true)),
                     "cycles");
}

Test(plan, braces_are_split_by_pmu)
{
    const struct plan *plan = plan_for("alder-lake", "{cycles,cs,instructions,faults}");

    assert_contains(plan_layout(plan), "{cpu_core/cycles/,cpu_core/instructions/}");
    assert_contains(plan_layout(plan), "{cpu_atom/cycles/,cpu_atom/instructions/}");
    assert_contains(plan_layout(plan), "{cs,faults}");
    assert_layout(plan_for("sapphire-rapids", "{cycles,imc/event=1/,cs,imc/event=2/}"),
                  "{cycles,cs} {uncore_imc_0/event=1/,uncore_imc_0/event=2/} "
                  "{uncore_imc_1/event=1/,uncore_imc_1/event=2/}");
}

Test(plan, only_the_leader_is_pinned_or_weak)
{
    const struct plan *plan = plan_for("skylake", "{cycles,instructions}:DW");

    cr_assert(plan->counters[0].pinned && plan->counters[0].weak);
    cr_assert(!plan->counters[1].pinned && !plan->counters[1].weak);
    cr_assert_not(plan_for("skylake", "{cycles,instructions}")->counters[0].weak);
}

Test(plan, slots_leads_topdown_events)
{
    const char *xeon = "sapphire-rapids";
    const struct plan *plan = plan_for(xeon, "topdown-retiring,cs,slots,topdown-fe-bound");

    assert_layout(plan, "{cpu/slots/,topdown-retiring,topdown-fe-bound} cs");
    cr_assert(plan->counters[1].needs_group);
    cr_assert_eq(plan->events[2].counters[0], 0);
    assert_layout(plan_for(xeon, "{cycles,topdown-retiring,slots}"),
                  "{slots,cycles,topdown-retiring}");
    plan = plan_for(xeon, "{cycles,topdown-retiring}:u");
    cr_assert_eq(plan->counters[0].key.config[0], 0x400);
    cr_assert_eq(plan->counters[0].key.exclude, plan->counters[2].key.exclude);
    assert_layout(
        plan_for(xeon, NULL, "m", ARGV("m=topdown\\-retiring / cycles"), .no_group = true),
        "{cpu/slots/,topdown-retiring} cycles");
}

Test(plan, a_ratio_is_one_weak_group_that_takes_in_loose_events)
{
    const struct plan *plan = plan_for("skylake", "cycles", "ipc,cpi,ghz");

    cr_assert(plan->counters[0].weak);
    assert_layout(plan, "{cycles,instructions} cpu-clock");
    assert_layout(plan_for("skylake", "cycles:D", "ipc"), "cycles:D {instructions,cycles}");
    assert_layout(plan_for("skylake", NULL, "ipc", .no_group = true), "instructions cycles");
}

Test(plan, a_metric_across_pmus_gets_a_group_on_each)
{
    const struct plan *plan = plan_for("alder-lake", NULL, "m",
                                       ARGV("m=cpu_core@cycles@ / cpu_core@instructions@ * tsc"));

    assert_contains(plan_layout(plan), "{cpu_core/cycles/,cpu_core/instructions/} ");
    cr_assert_eq(plan->counters[2].leader, 2);
    cr_assert_eq(plan_value(plan, plan->metrics[0].name, 6, 3, 5).value, 10);
}

Test(plan, groups_are_packed_to_fit_the_pmu)
{
    const char *const *formulas = ARGV("a=r1+r2+r3", "b=r3+r4", "c=r1+r5", "big=r1+r2+r3+r4+r5");
    const struct plan *plan = plan_for("skylake", NULL, "a,b,c", formulas);

    assert_layout(plan, "{r1,r2,r3,r4} {r1,r5}");
    cr_assert_str_eq(plan_bound(plan, "c"), "4 5");
    cr_assert_eq(plan->expected_running[1], 0.5);
    assert_layout(plan_for("skylake", NULL, "c,b,a", formulas), "{r1,r2,r3,r4} {r1,r5}");
    assert_layout(plan_for("skylake", NULL, "big", formulas), "r1 r2 r3 r4 r5");
}

Test(plan, newer_intel_cores_have_eight_counters_but_four_for_some_events)
{
    const char *const *formulas = ARGV("a=r1+r2+r3+r4", "any=r1+rc2+rc4", "low=r1+r5");

    assert_layout(plan_for("sapphire-rapids", NULL, "a,any,low", formulas),
                  "{r1,r2,r3,r4,rc2,rc4} {r1,r5}");
}

Test(plan, the_watchdog_takes_a_counter)
{
    const char *const *formulas = ARGV("m=r1+r2+r3+r4+cycles");

    assert_layout(plan_for("skylake", NULL, "m", formulas), "{r1,r2,r3,r4,cycles}");
    assert_layout(plan_for("skylake", NULL, "m", formulas, .watchdog = true), "r1 r2 r3 r4 cycles");
}

Test(plan, expected_multiplexing_follows_the_kernels_rotation)
{
    const struct plan *plan = plan_for("skylake", "r1:D,r2,r3,r4,r5,r6,r7,cs");

    cr_assert_eq(plan->expected_running[0], 1);
    cr_assert_eq(plan->expected_running[1], 0.5);
    cr_assert_eq(plan->expected_running[7], 1);
    cr_assert_eq(plan_for("skylake", "{r1,r2,r3,r4,r5}")->expected_running[4], 0);
    cr_assert(isnan(plan_for("neoverse", "arm_cmn_0/dtc_cycles/")->expected_running[0]));
}

Test(plan, a_named_metric_that_cannot_be_counted_is_refused)
{
    const char *refusal =
        plan_refusal("skylake", NULL, "good,bad", ARGV("good=cs", "bad=faults + instrucions"));

    assert_contains(refusal, "metric bad");
    assert_contains(refusal, "instructions");
}

Test(plan, a_group_goes_on_without_a_member_that_cannot_be_counted)
{
    const struct plan *plan = plan_for(
        "skylake", .metrics = "g",
        .metrics_json =
            "[{\"MetricName\": \"bad\", \"MetricExpr\": \"faults + nil\", \"MetricGroup\": \"g\"},"
            " {\"MetricName\": \"good\", \"MetricExpr\": \"cs\", \"MetricGroup\": \"g\"}]");

    assert_layout(plan, "cs");
    assert_contains(plan_lack_of(plan, "bad"), "no event nil");
}

Test(plan, merged_uncore_units_are_summed_for_the_host)
{
    const struct plan *plan = plan_for(
        "sapphire-rapids", NULL, "bw,units",
        ARGV("bw=cas_count_read * 64 / 1e6 / duration_time", "units=source_count(cas_count_read)"));

    cr_assert(plan_metric_named(plan, "bw")->host_level);
    cr_assert_eq(plan_value(plan, "bw", 2e6, 2e6, 2e9).value, 128);
    cr_assert_eq(plan_value(plan, "bw", 1e6, 1e6, 2e9).value, 64);
    cr_assert_eq(plan_value(plan, "units", 1, 1).value, 2);
}

Test(plan, nothing_is_made_up_for_a_missing_count)
{
    const struct plan *plan = plan_for("skylake", NULL, "m", ARGV("m=max(cycles, instructions)"));
    const struct metric_result result = plan_value(plan, "m", 3e9);

    cr_assert_eq(result.outcome, METRIC_UNMEASURED);
    cr_assert_eq(result.counter, 1);
    cr_assert_eq(plan_value(plan_for("skylake", NULL, "ipc"), "ipc", 0, 0).outcome,
                 METRIC_UNDEFINED);
}

Test(plan, a_row_on_one_kind_of_core_uses_that_kind)
{
    const struct plan *plan = plan_for("alder-lake", NULL, "ipc");
    struct counter_value values[5] = {0};

    cr_assert_eq(plan_evaluate(plan, plan->metrics, values, NULL).outcome, METRIC_ELSEWHERE);
    values[2] = (struct counter_value){PRESENCE_MEASURED, 1000, 1, 0};
    values[3] = (struct counter_value){PRESENCE_MEASURED, 500, 1, 0};
    cr_assert_eq(plan_evaluate(plan, plan->metrics, values, NULL).value, 2);
}

Test(plan, a_threshold_sees_the_unscaled_value_and_may_go_without)
{
    const struct plan *plan =
        plan_for("virtual", .metrics = "m",
                 .metrics_json = "[{\"MetricName\": \"m\", \"MetricExpr\": \"cs / 10\", "
                                 "\"ScaleUnit\": \"100%\", \"MetricThreshold\": \"m > faults\"}]");

    cr_assert_eq(plan_value(plan, "m", 5, 1).value, 50);
    cr_assert_eq(plan_value(plan, "m", 5, 1).verdict, VERDICT_GOOD);
    cr_assert_eq(plan_value(plan, "m", 20, 1).verdict, VERDICT_BAD);
    cr_assert_eq(plan_value(plan, "m", 20).verdict, VERDICT_NONE);
    cr_assert_eq(plan_value(plan, "m", 20).value, 200);
}

Test(plan, a_metric_reads_only_the_revisions_that_its_compat_takes)
{
    mock_machine_write("neoverse", "bus/event_source/devices/arm_cmn_0/identifier", "arm_cmn650_2");
    mock_machine_write("neoverse", "bus/event_source/devices/arm_cmn_1/identifier", "arm_cmn750_0");

    const struct plan *plan =
        plan_for("neoverse", .metrics = "old,any",
                 .metrics_json = "[{\"MetricName\": \"old\", \"Unit\": \"arm_cmn\", "
                                 "\"Compat\": \"arm_cmn600;arm_cmn650\", "
                                 "\"MetricExpr\": \"dtc_cycles + arm_cmn@dtc_cycles@\"},"
                                 "{\"MetricName\": \"any\", \"Unit\": \"arm_cmn\", "
                                 "\"MetricExpr\": \"dtc_cycles\"}]");

    cr_assert_str_eq(plan->counters[0].key.pmu, "arm_cmn_0");
    cr_assert_str_eq(plan_bound(plan, "old"), "0 0");
    cr_assert_str_eq(plan_bound(plan, "any"), "0+1");
}
