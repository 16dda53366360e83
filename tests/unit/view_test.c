/* The arithmetic of a view: scaling, sums across CPUs, and metrics. */
#include <string.h>

#include "base/clock.h"
#include "support/view_rig.h"

#define EVENTS(list) .session.events = TEXTS(list)

static void assert_lacks(struct view_value value, enum value_status status,
                         enum value_reason reason)
{
    cr_assert_not(value_has_number(&value));
    cr_assert_eq(value.status, status);
    cr_assert_eq(value.reason, reason, "the reason is %s", value_reason_name(value.reason));
}

Test(view, each_cgroup_has_its_own_metrics)
{
    static const char *const lists[] = {"a,b", "b,a"};

    for (size_t i = 0; i < LENGTH_OF(lists); i++) {
        struct rig *rig =
            rig_open(.session.metrics = TEXTS("ipc"), .session.cgroups = TEXTS(lists[i]));

        rig_count(rig, "/a", 0, "instructions", 2000);
        rig_count(rig, "/a", 0, "cycles", 1000);
        rig_count(rig, "/b", 1, "instructions", 500);
        rig_count(rig, "/b", 1, "cycles", 1000);
        rig_commit(rig);
        cr_assert_eq(rig_value(rig, "/a", "ipc").number, 2.0);
        cr_assert_eq(rig_value(rig, "/b", "ipc").number, 0.5);
        cr_assert_str_eq(rig_row_names(rig), i == 0 ? "/a /b " : "/b /a ");
    }
}

Test(view, a_cgroup_that_did_not_run_is_zero_and_its_ratios_have_no_value)
{
    struct rig *rig = rig_open(.session.metrics = TEXTS("ipc"), .session.all_cgroups = true);

    rig_cgroup(rig, "/empty");
    rig_commit(rig);

    const struct view_value cycles = rig_value(rig, "/empty", "cycles");

    cr_assert(value_has_number(&cycles) && cycles.status == VALUE_OK && cycles.count == 0);
    assert_lacks(rig_value(rig, "/empty", "ipc"), VALUE_OK, REASON_UNDEFINED);
}

Test(view, no_running_time_is_no_estimate)
{
    struct rig *rig = rig_open(EVENTS("cycles"));

    rig_scaled(rig, "/a", 0, "cycles", 0, 1000, 0);
    rig_commit(rig);
    assert_lacks(rig_value(rig, "/a", "cycles"), VALUE_NOT_COUNTED, REASON_NEVER_SCHEDULED);
    rig_scaled(rig, "/a", 0, "cycles", 50, 1000, 500);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/a", "cycles").count, 200);
    cr_assert_eq(rig_value(rig, "/a", "cycles").status, VALUE_SCALED);
}

Test(view, each_difference_is_scaled_on_its_own_cpu)
{
    struct rig *rig = rig_open(EVENTS("cycles"));

    rig_scaled(rig, "/a", 0, "cycles", 100, 100 * NS_PER_MS, 50 * NS_PER_MS);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/a", "cycles").count, 200);
    rig_scaled(rig, "/a", 0, "cycles", 10, 100 * NS_PER_MS, 100 * NS_PER_MS);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/a", "cycles").count, 210);
    rig_scaled(rig, "/a", 0, "cycles", 1000, 100 * NS_PER_MS, 10 * NS_PER_MS);
    rig_scaled(rig, "/a", 1, "cycles", 1, 100 * NS_PER_MS, 100 * NS_PER_MS);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/a", "cycles").count, 10211);
    cr_assert_eq(rig_value(rig, "/a", "cycles").raw, 1111);
}

Test(view, a_parent_covers_the_time_of_children_that_were_never_scheduled)
{
    struct rig *rig = rig_open(EVENTS("cycles"));

    for (uint32_t i = 0; i < 40; i++)
        rig_scaled(rig, textf("/jobs/%u", i), 0, "cycles", i % 4 ? 0 : 300, 100, i % 4 ? 0 : 100);
    rig_scaled(rig, "/jobs/elsewhere", 1, "cycles", 0, 100, 0);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/jobs", "cycles").count, 12300);
    cr_assert_eq(rig_value(rig, "/jobs", "cycles").status, VALUE_SCALED);
    cr_assert_eq(rig_value(rig, "/", "cycles").count, 12300);
    cr_assert_eq(rig_value(rig, "/jobs/0", "cycles").status, VALUE_OK);
    cr_assert_eq(rig_value(rig, "/jobs/1", "cycles").status, VALUE_NOT_COUNTED);
}

Test(view, a_starved_counter_gives_no_made_up_metric)
{
    struct rig *rig = rig_open(.session.metrics = TEXTS("ipc,cpi"));

    rig_scaled(rig, "/a", 0, "cycles", 0, 0, 0);
    rig_scaled(rig, "/a", 0, "instructions", 3000000000, NS_PER_SECOND, NS_PER_SECOND);
    rig_commit(rig);
    assert_lacks(rig_value(rig, "/a", "ipc"), VALUE_NOT_COUNTED, REASON_NEVER_SCHEDULED);
    assert_lacks(rig_value(rig, "/a", "cpi"), VALUE_NOT_COUNTED, REASON_NEVER_SCHEDULED);
    cr_assert_str_eq(rig_value(rig, "/a", "ipc").culprit, "cycles");
}

Test(view, a_metric_takes_on_the_state_of_its_inputs)
{
    struct rig *rig = rig_open(.session.metrics = TEXTS("ipc"));
    struct counter_state *cycles = &rig->snapshot.counters[rig_counter(rig, "cycles")];

    rig_scaled(rig, "/a", 0, "cycles", 100, 100, 25);
    rig_count(rig, "/a", 0, "instructions", 800);
    rig_commit(rig);

    const struct view_value ipc = rig_value(rig, "/a", "ipc");

    cr_assert(ipc.number == 2 && ipc.status == VALUE_SCALED && ipc.running * 4 == ipc.enabled);
    view_reset(rig->view);
    cycles->status = COUNTER_DISABLED;
    rig_commit(rig);
    assert_lacks(rig_value(rig, "/", "ipc"), VALUE_NOT_COUNTED, REASON_DISABLED);
    cycles->status = COUNTER_UNSUPPORTED;
    rig_commit(rig);
    assert_lacks(rig_value(rig, "/", "ipc"), VALUE_NOT_SUPPORTED, REASON_UNSUPPORTED);
}

Test(view, counts_near_the_limit_stay_exact_and_never_wrap)
{
    struct rig *rig = rig_open(EVENTS("cycles"));

    rig_scaled(rig, "/p/a", 0, "cycles", UINT64_MAX - 10, 5, 5);
    rig_scaled(rig, "/p/b", 1, "cycles", 7, 5, 5);
    rig_scaled(rig, "/q", 1, "cycles", UINT64_MAX / 2, 30, 10);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/p", "cycles").count, UINT64_MAX - 3);
    cr_assert_eq(rig_value(rig, "/q", "cycles").count, UINT64_MAX);
    cr_assert_eq(rig_value(rig, "/", "cycles").raw, UINT64_MAX);
    assert_contains(rig_print(rig, .format = FORMAT_CSV, .separator = ","),
                    "18446744073709551612,,cycles,/p,");
    assert_contains(rig_print(rig, .format = FORMAT_JSON), "\"value\" : 18446744073709551612,");
}

Test(view, a_failed_read_leaves_every_total_on_that_cpu_incomplete)
{
    struct rig *rig = rig_open(.session.metrics = TEXTS("ipc"), .session.all_cgroups = true,
                               .session.per_cpu = true);

    rig_cgroup(rig, "/unseen");
    for (uint32_t cpu = 0; cpu < 2; cpu++) {
        rig_count(rig, "/a", cpu, "cycles", 10);
        rig_count(rig, "/a", cpu, "instructions", 10);
    }
    rig_read(rig, "host", 1, rig_counter(rig, "cycles"), (struct reading){.state = READING_FAILED});
    rig_commit(rig);
    cr_assert_not(rig_value_at(rig, "/a", "CPU0", "cycles").incomplete);
    cr_assert_not(rig_value_at(rig, "/a", "CPU1", "instructions").incomplete);
    cr_assert(rig_value_at(rig, "/a", "CPU1", "cycles").incomplete);
    cr_assert_eq(rig_value_at(rig, "/a", "CPU1", "cycles").count, 10);
    assert_lacks(rig_value_at(rig, "/a", "CPU1", "ipc"), VALUE_NOT_COUNTED, REASON_READ_FAILED);
    assert_lacks(rig_value_at(rig, "/unseen", "CPU1", "cycles"), VALUE_NOT_COUNTED,
                 REASON_READ_FAILED);
}

Test(view, a_budget_scales_like_multiplexing)
{
    struct rig *rig = rig_open(EVENTS("cs"), .session.all_cgroups = true);

    rig_cgroup(rig, "/unseen");
    rig_cgroup(rig, "/a");
    rig->snapshot.covered_ns = 0;
    rig_commit(rig);
    assert_lacks(rig_value(rig, "/a", "cs"), VALUE_NOT_COUNTED, REASON_OUTSIDE_WINDOWS);
    rig->snapshot.covered_ns = NS_PER_SECOND / 5;
    rig_count(rig, "/a", 0, "cs", 100);
    rig_commit(rig);

    const struct view_value value = rig_value(rig, "/a", "cs");

    cr_assert(value.status == VALUE_SCALED && value.count == 1000 && value.raw == 100);
    cr_assert_eq(value.running * 10, value.enabled);
    cr_assert_eq(view_coverage(rig->view, rig_row(rig, "/a")), 0.1);
    assert_lacks(rig_value(rig, "/unseen", "cs"), VALUE_NOT_COUNTED, REASON_OUTSIDE_WINDOWS);
    view_reset(rig->view);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/unseen", "cs").status, VALUE_OK);
}

Test(view, cpu_stat_is_subtracted_under_self_and_never_falls)
{
    struct rig *rig =
        rig_open(EVENTS("user_time"), .session.self = true, .session.all_cgroups = true);

    rig_cgroup(rig, "/unread");
    rig_count(rig, "host", 0, "user_time", 600);
    rig_count(rig, "host", 1, "user_time", 400);
    rig_count(rig, "/p", CPU_ANY, "user_time", 300);
    rig_count(rig, "/p/a", CPU_ANY, "user_time", 320);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/", "user_time").count, 700);
    cr_assert_eq(rig_value(rig, "/p", "user_time").count, 0);
    rig_count(rig, "/p", CPU_ANY, "user_time", 50);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/p", "user_time").count, 30);
    cr_assert_eq(rig_value(rig, "/p/a", "user_time").count, 320);
    assert_lacks(rig_value(rig, "/unread", "user_time"), VALUE_NOT_COUNTED, REASON_NOT_MEASURED);
}

Test(view, the_user_time_of_a_cgroup_is_not_known_by_cpu)
{
    struct rig *rig =
        rig_open(EVENTS("user_time"), .session.all_cgroups = true, .session.per_cpu = true);

    rig_count(rig, "host", 1, "user_time", 400);
    rig_count(rig, "/a", CPU_ANY, "user_time", 300);
    rig_commit(rig);
    cr_assert_eq(rig_value_at(rig, "/", "CPU1", "user_time").count, 400);
    assert_lacks(rig_value_at(rig, "/a", "CPU1", "user_time"), VALUE_NOT_COUNTED,
                 REASON_NOT_BY_CPU);
}

/* Every counter of every uncore instance counts `count` on each CPU that it has. */
static void count_uncore(struct rig *rig, uint64_t count)
{
    const struct plan *plan = rig->session.plan;

    for (uint32_t i = 0; i < plan->counter_count; i++) {
        CPU_SET_FOR_EACH(cpu, &plan->counters[i].cpus) {
            if (counter_is_uncore(&plan->counters[i]))
                rig_read(rig, "host", cpu, i, (struct reading){count, 1, 1, READING_OK});
        }
    }
}

#define BANDWIDTH "bandwidth=uncore_imc@cas_count_read@ * 64 / 1e6 / duration_time"
#define MIXED     "mixed=uncore_imc@cas_count_read@ / cycles"

Test(view, uncore_counts_belong_to_the_host)
{
    struct rig *rig = rig_open("sapphire-rapids", .session.formulas = TEXTS(BANDWIDTH, MIXED));
    const struct view_column *reads = &view_shape(rig->view)->columns[0];
    const uint32_t units = rig->session.plan->events[0].counter_count;

    count_uncore(rig, 1000000);
    rig_count(rig, "/a", 0, "cycles", 1500000);
    rig_count(rig, "idle", 1, "cycles", 500000);
    rig_commit(rig);
    rig_commit(rig);
    cr_assert(reads->host_level);
    cr_assert_eq(rig_value(rig, "", "bandwidth").number, 2 * units * 32.0);
    cr_assert_eq(rig_value(rig, "", "mixed").number, units);
    cr_assert_eq(rig_value(rig, "", "cycles").status, VALUE_ABSENT);
    cr_assert_eq(rig_value(rig, "/", reads->name).status, VALUE_ABSENT);
    cr_assert_eq(rig_value(rig, "/a", "mixed").status, VALUE_ABSENT);
}

Test(view, constants_mean_the_rows_share_of_the_machine)
{
    struct rig *rig =
        rig_open("sapphire-rapids", .session.per_socket = true,
                 .session.formulas = TEXTS(BANDWIDTH, "busy=cycles / #num_cpus_online",
                                           "sockets=#num_packages + 0 * cycles"));
    const uint32_t units = rig->session.plan->events[0].counter_count;

    count_uncore(rig, 1000000);
    CPU_SET_FOR_EACH(cpu, &rig->session.machine->online)
        rig_count(rig, "host", cpu, "cycles", 50);
    rig_commit(rig);
    cr_assert_eq(view_shape(rig->view)->aggr_count, 2);
    for (uint32_t socket = 0; socket < 2; socket++) {
        cr_assert_eq(rig_value_at(rig, "", textf("S%u", socket), "busy").number, 50);
        cr_assert_eq(rig_value_at(rig, "", textf("S%u", socket), "sockets").number, 1);
        cr_assert_eq(rig_value_at(rig, "", textf("S%u", socket), "bandwidth").number, units * 64.0);
    }
}

Test(view, uncore_counts_are_not_set_against_one_cpu)
{
    struct rig *rig = rig_open("sapphire-rapids", .session.per_cpu = true,
                               .session.formulas = TEXTS(BANDWIDTH, MIXED));

    count_uncore(rig, 1000000);
    rig_count(rig, "host", 0, "cycles", 50);
    rig_commit(rig);
    cr_assert_gt(rig_value_at(rig, "", "CPU0", "bandwidth").number, 0);
    cr_assert_eq(rig_value_at(rig, "", "CPU1", "bandwidth").status, VALUE_ABSENT);
    assert_lacks(rig_value_at(rig, "", "CPU0", "mixed"), VALUE_NOT_COUNTED, REASON_NEEDS_SOCKET);
}

Test(view, work_on_one_kind_of_core_is_not_scaled_for_the_other)
{
    struct rig *rig = rig_open("alder-lake", EVENTS("instructions"), .session.hybrid_merge = true);
    const struct plan *plan = rig->session.plan;
    const uint32_t counter = plan->events[0].counters[1];

    rig_read(rig, "/a", cpu_set_next(&plan->counters[counter].cpus, 0), counter,
             (struct reading){1000, 70, 70, READING_OK});
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/a", "instructions").count, 1000);
    cr_assert_eq(rig_value(rig, "/a", "instructions").status, VALUE_OK);
}

Test(view, threads_add_up_to_their_core)
{
    struct rig *rig = rig_open(EVENTS("cycles"), .session.per_core = true);
    const uint32_t cores = (uint32_t)rig->session.machine->constants.num_cores;

    rig_count(rig, "host", 1, "cycles", 3);
    rig_count(rig, "host", 1 + cores, "cycles", 4);
    rig_commit(rig);
    cr_assert_eq(rig_value_at(rig, "", "S0-D0-C1", "cycles").count, 7);
    cr_assert_eq(view_shape(rig->view)->aggr_ids[1].cpu_count, 2);

    rig = rig_open(EVENTS("cpu/cpu-cycles,percore,name=shared/"), .session.per_cpu = true);
    rig_count(rig, "host", 1, "shared", 3);
    rig_count(rig, "host", 1 + cores, "shared", 4);
    rig_commit(rig);
    cr_assert_eq(rig_value_at(rig, "", "CPU1", "shared").count, 7);
}

Test(view, runs_give_a_mean_and_its_deviation)
{
    struct rig *rig = rig_open(EVENTS("cs"));
    struct error err;

    for (uint64_t run = 0; run < 3; run++) {
        rig_count(rig, "/a", 0, "cs", 90 + 10 * run);
        if (run == 2)
            rig_count(rig, "/late", 0, "cs", 30);
        rig_commit(rig);
        cr_assert_eq(view_end_run(rig->view, &err), 0);
    }
    cr_assert_str_eq(rig_row_names(rig), "/ /a /late ");
    cr_assert_eq(rig_value(rig, "/a", "cs").count, 100);
    cr_assert_eq(rig_value(rig, "/a", "switch_rate").number, 100);
    /* A standard deviation of 10, over the root of 3. */
    cr_assert_float_eq(rig_value(rig, "/a", "cs").deviation, 5.7735, 1e-4);
    cr_assert_eq(rig_value(rig, "/late", "cs").count, 10);
    cr_assert_float_eq(rig_value(rig, "/late", "cs").deviation, 100, 1e-9);
}
