/* Plans for PMUs with constraints, and for those that turn out smaller than their model. */
#include <math.h>

#include "support/plans.h"

#define assert_layout(plan, expected) cr_assert_str_eq(plan_layout(plan), expected)

static struct {
    uint32_t free;     /* generic counters; there are no fixed ones */
    bool has_rival;    /* whose groups take turns with ours */
    uint64_t outsider; /* the config of an event that runs only alone, or 0 */
    uint32_t trials;
} pmu;

static enum group_fate try_group(void *context, const struct counter_key *keys, uint32_t count,
                                 const struct cpu_set *cpus, bool waits)
{
    (void)context;
    cr_assert_gt(cpu_set_count(cpus), 0);
    pmu.trials++;
    for (uint32_t i = 0; i < count; i++) {
        if (pmu.outsider && count > 1 && keys[i].config[0] == pmu.outsider)
            return FATE_NEVER_RUNS;
    }
    if (count > pmu.free || (pmu.has_rival && !waits))
        return FATE_NEVER_RUNS;
    return pmu.has_rival ? FATE_TAKES_TURNS : FATE_RUNS;
}

Test(capacity, groups_honour_the_counters_that_the_table_lists)
{
    const char *const *formulas = ARGV("a=either + first", "b=either + second");

    assert_layout(plan_for("skylake", NULL, "a,b", formulas), "{either,first} {either,second}");
    cr_assert_eq(plan_for("skylake", "{either,first,r1,r2}")->expected_running[0], 1);
    cr_assert_eq(plan_for("skylake", "{either,first,second}")->expected_running[0], 0);
}

Test(capacity, zens_event_3_takes_a_pair_of_counters)
{
    cr_assert_eq(plan_for("zen4", "r103,r203,r303")->expected_running[0], 1);
    cr_assert_eq(plan_for("zen4", "r103,r203,r303,r403")->expected_running[0], 0.75);
    cr_assert_eq(plan_for("zen4", "r100000003,r203,r303,rc0")->expected_running[0], 1);
}

#define FRONTEND(value) "cpu/event=0xc6,umask=1,frontend=" #value "/"
#define OFFCORE(value)  "cpu/event=0x2a,umask=1,offcore_rsp=" #value "/"
#define LATENCY(value)  "cpu/event=0xcd,umask=1,ldlat=" #value "/"

static double first_share(const char *machine, const char *events)
{
    const struct plan *plan = plan_for(machine, events);

    cr_assert_eq(plan->counters[0].takes_turns, plan->expected_running[0] != 1);
    return plan->expected_running[0];
}

Test(capacity, intels_extra_registers_hold_one_value_each)
{
    const char *intel = "sapphire-rapids";
    const char *caches = "LLC-loads,LLC-load-misses,LLC-stores,LLC-store-misses";

    cr_assert_eq(first_share(intel, FRONTEND(0x11) "," FRONTEND(0x12)), 0.5);
    cr_assert_eq(first_share(intel, FRONTEND(0x11) "u," FRONTEND(0x11) "k"), 1);
    cr_assert_eq(first_share(intel, LATENCY(4) "," LATENCY(8)), 0.5);
    cr_assert_eq(first_share(intel, OFFCORE(1) "," OFFCORE(2) "," OFFCORE(3) "," OFFCORE(4)), 0.5);
    cr_assert_eq(first_share(intel, OFFCORE(1) "," OFFCORE(2) "," FRONTEND(3) "," LATENCY(4)), 1);
    cr_assert_eq(first_share(intel, caches), 0.5);
    cr_assert_eq(first_share("zen4", caches), 1);
}

Test(capacity, a_metrics_events_that_need_one_register_are_not_grouped)
{
    const char *const *formulas = ARGV("a=cpu@r1c6\\,frontend\\=1@ - cpu@r1c6\\,frontend\\=2@");

    assert_layout(plan_for("sapphire-rapids", NULL, "a", formulas),
                  "cpu/r1c6,frontend=1/ cpu/r1c6,frontend=2/");
}

Test(capacity, an_exclusive_group_runs_alone)
{
    cr_assert_eq(first_share("zen4", "cycles:e,instructions"), 0.5);
    cr_assert_eq(first_share("zen4", "instructions,cycles:e"), 0.5);
    cr_assert_eq(first_share("zen4", "{cycles,instructions}:e,cs"), 1);
    cr_assert_eq(first_share("zen4", "cycles:e,instructions:D"), 1);
    cr_assert_eq(first_share("zen4", "instructions,cycles:eD"), 0);
}

Test(capacity, the_defaults_keep_ipc_in_one_group_on_two_counters)
{
    pmu.free = 2;

    const struct plan *plan = plan_for("neoverse", .try_group = try_group);
    const struct match_binding *ipc = plan_metric_named(plan, "ipc")->bindings;
    const uint32_t instructions = ipc[0].counters[0], cycles = ipc[1].counters[0];

    cr_assert_eq(plan->counters[instructions].leader, plan->counters[cycles].leader, "%s",
                 plan_layout(plan));
    assert_between(plan->expected_running[cycles], 0.2, 0.7);
    cr_assert(plan->counters[cycles].takes_turns);
    assert_contains(plan->findings, "has 2 free counters");
}

Test(capacity, a_pmu_that_is_as_modelled_takes_few_trials_and_software_none)
{
    pmu.free = 6;
    plan_for("zen4", "cs,faults", .try_group = try_group);
    cr_assert_eq(pmu.trials, 0);

    const struct plan *plan = plan_for("zen4", NULL, "ipc", .try_group = try_group);

    cr_assert(pmu.trials == 3 && plan->expected_running[0] == 1 && !plan->findings[0]);
}

Test(capacity, no_share_is_promised_beside_a_rival_that_takes_turns)
{
    pmu.free = 6;
    pmu.has_rival = true;

    const struct plan *plan = plan_for("zen4", NULL, "ipc", .try_group = try_group);

    assert_layout(plan, "{instructions,cycles}");
    cr_assert(isnan(plan->expected_running[0]));
}

Test(capacity, a_group_that_should_fit_and_does_not_run_is_split_if_it_is_weak)
{
    pmu.free = 6;
    pmu.outsider = 0x77;
    assert_layout(plan_for("zen4", "{r1,r77}:W,{r2,r77},{r3,r4}:W", .try_group = try_group),
                  "r1 r77 {r2,r77} {r3,r4}");
}
