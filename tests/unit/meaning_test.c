/* The vendors' metrics for a cgroup, on made readings whose truth is known. */
#include <string.h>

#include "base/clock.h"
#include "support/json_rows.h"
#include "support/mock_machine.h"
#include "support/scratch.h"
#include "support/vendor_tables.h"
#include "support/view_rig.h"

#define CORE_HZ 3e9
#define TSC_HZ  2e9

#define TOPDOWN_AND_GHZ "TopdownL1,tma_info_system_core_frequency"
#define WHOLE_CORE_EVENTS                                                                          \
    "CPU_CLK_UNHALTED.THREAD,CPU_CLK_UNHALTED.THREAD_ANY,CPU_CLK_UNHALTED.REF_TSC,msr/tsc/,"       \
    "IDQ_UOPS_NOT_DELIVERED.CORE,UOPS_ISSUED.ANY,UOPS_RETIRED.RETIRE_SLOTS,"                       \
    "INT_MISC.RECOVERY_CYCLES_ANY"

enum sibling {
    SIBLING_IDLE,
    SIBLING_BUSY,     /* with the same work */
    SIBLING_OBSERVER, /* the idle CPU beside the busy one, which sees the core's events */
};

/*
 * Of the slots that a thread has, 20% are lost in the front end, 10% to speculation and 35% in the
 * back end. It has four in each cycle, or two beside a busy sibling.
 */
static double count_per_cycle(const char *event, enum sibling sibling)
{
    const double slots = sibling == SIBLING_BUSY ? 2 : 4;
    const struct {
        const char *event;
        double count;
        bool of_core;
    } counts[] = {
        {"CPU_CLK_UNHALTED.THREAD", 1, false},
        {"CPU_CLK_UNHALTED.THREAD_ANY", 1, true},
        {"CPU_CLK_UNHALTED.REF_TSC", TSC_HZ / CORE_HZ, false},
        {"CPU_CLK_UNHALTED.REF_XCLK", 0.008, false},
        {"CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE", sibling == SIBLING_BUSY ? 0 : 0.008, false},
        {"IDQ_UOPS_NOT_DELIVERED.CORE", 0.20 * slots, false},
        {"UOPS_RETIRED.RETIRE_SLOTS", 0.35 * slots, false},
        {"UOPS_ISSUED.ANY", 0.40 * slots, false},
        {"INT_MISC.RECOVERY_CYCLES", 0.05 * slots / 4, false},
        {"INT_MISC.RECOVERY_CYCLES_ANY", 0.05, true},
    };

    for (size_t i = 0; i < LENGTH_OF(counts); i++) {
        if (strcasecmp(event, counts[i].event) == 0)
            return counts[i].of_core || sibling != SIBLING_OBSERVER ? counts[i].count : 0;
    }
    return sibling == SIBLING_OBSERVER ? 0 : 0.01;
}

/* A CPU's second, of which the work takes `load`. */
static void run_on(struct rig *rig, const char *owner, uint32_t cpu, double load,
                   enum sibling sibling)
{
    const struct plan *plan = rig->session.plan;
    const uint64_t ns = (uint64_t)(load * NS_PER_SECOND);

    for (uint32_t i = 0; i < plan->counter_count; i++) {
        const struct counter *counter = &plan->counters[i];
        const double per_second = strcmp(counter->key.pmu, "msr") == 0
                                      ? TSC_HZ
                                      : CORE_HZ * count_per_cycle(counter->name, sibling);

        if (counter_is_per_cpu(counter))
            rig_read(rig, owner, cpu, i,
                     (struct reading){(uint64_t)(per_second * load), ns, ns, READING_OK});
    }
}

static void assert_near(struct view_value value, double truth)
{
    cr_assert(value_has_number(&value), "%s", value_reason_text(value.reason));
    assert_between(value.number, truth * 0.999, truth * 1.001);
    cr_assert_not(value.out_of_range);
}

static const struct {
    const char *metric;
    double truth;
} truths[] = {
    {"tma_frontend_bound", 20}, {"tma_bad_speculation", 10},           {"tma_retiring", 35},
    {"tma_backend_bound", 35},  {"tma_info_system_core_frequency", 3},
};

static void assert_true_values(struct rig *rig, const char *row, const char *aggr)
{
    for (size_t i = 0; i < LENGTH_OF(truths); i++)
        assert_near(rig_value_at(rig, row, aggr, truths[i].metric), truths[i].truth);
}

static struct rig *open_skylake(struct session_options options)
{
    options.tables = vendor_tables();
    if (options.metrics.count > 0)
        return rig_open(.session = options);
    options.metrics = TEXTS(TOPDOWN_AND_GHZ);
    return rig_open(.session = options);
}

/* CPUs 0 and 2 share a core, and so do 1 and 3. */
static void run_alone(struct rig *rig, const char *owner, const char *idle, double load)
{
    run_on(rig, owner, 0, load, SIBLING_IDLE);
    run_on(rig, idle, 2, load, SIBLING_OBSERVER);
}

Test(meaning, a_cgroup_has_its_true_topdown_and_frequency_whatever_its_sibling_does)
{
    struct rig *rig = open_skylake((struct session_options){0});

    run_alone(rig, "/alone", "idle", 0.1);
    run_on(rig, "/pair", 1, 1, SIBLING_BUSY);
    run_on(rig, "/pair", 3, 1, SIBLING_BUSY);
    rig_commit(rig);
    assert_true_values(rig, "/alone", "");
    assert_true_values(rig, "/pair", "");
    assert_true_values(rig, "/", "");
}

Test(meaning, so_has_a_single_cpu_and_a_whole_core)
{
    struct rig *rig = open_skylake((struct session_options){.per_cpu = true});

    run_alone(rig, "host", "host", 0.5);
    rig_commit(rig);
    assert_true_values(rig, "", "CPU0");

    rig = open_skylake((struct session_options){.per_core = true});
    run_alone(rig, "host", "host", 0.5);
    rig_commit(rig);
    assert_true_values(rig, "", "S0-D0-C0");
}

Test(meaning, a_rate_follows_the_load)
{
    struct rig *rig =
        open_skylake((struct session_options){.metrics = TEXTS("tma_info_system_cpus_utilized,"
                                                               "tma_info_system_cpu_utilization")});

    run_alone(rig, "/a", "idle", 0.1);
    rig_commit(rig);
    assert_near(rig_value(rig, "/a", "tma_info_system_cpus_utilized"), 0.1);
    assert_near(rig_value(rig, "/a", "tma_info_system_cpu_utilization"), 0.1 / 4);
}

Test(meaning, cpu_utilization_is_a_share_of_all_cpus)
{
    struct rig *rig =
        rig_open(.machine = "sapphire-rapids",
                 .session = {.tables = vendor_tables(), .metrics = TEXTS("cpu_utilization")});
    const double cpus = cpu_set_count(&rig->session.machine->online);

    run_on(rig, "/a", 0, 1, SIBLING_IDLE);
    run_on(rig, "/b", 1, 0.6, SIBLING_IDLE);
    rig_commit(rig);
    assert_near(rig_value(rig, "/a", "cpu_utilization"), 100 / cpus);
    assert_near(rig_value(rig, "/", "cpu_utilization"), 160 / cpus);
}

static struct process *report(const char *recording)
{
    return assert_status(run_cgtally("report", "-i", recording, "--tables", vendor_tables(), "-j",
                                     "-G", "alone", "-M", TOPDOWN_AND_GHZ),
                         0);
}

/*
 * Release 0.1.0 wrote both files from the readings of run_alone() at a load of 0.1, for
 * TOPDOWN_AND_GHZ. For the second it was also asked for ONE_THREAD_ACTIVE and REF_XCLK.
 */
#define RELEASED(name) source_path("tests/fixtures/release-0.1.0/" name)

Test(meaning, a_recording_of_version_1_gives_the_truth_too)
{
    for (const char *const *path = ARGV(RELEASED("skylake.rec"), RELEASED("skylake-siblings.rec"));
         *path; path++) {
        const struct json_rows rows = json_rows_parse(report(*path)->out);

        for (size_t i = 0; i < LENGTH_OF(truths); i++)
            assert_between(
                json_number(json_row(rows, "metric", truths[i].metric, "status", "ok"), "value"),
                truths[i].truth * 0.999, truths[i].truth * 1.001);
    }

    const struct process *by_cpu =
        assert_status(run_cgtally("report", "-i", RELEASED("skylake.rec"), "--tables",
                                  vendor_tables(), "-jaA", "-M", "TopdownL1"),
                      0);

    json_row(json_rows_parse(by_cpu->out), "metric", "tma_backend_bound", "cpu", "0", "reason",
             "needs-core");
    assert_contains(by_cpu->err, "tma_backend_bound has no value for a single CPU");
}

/* Records the events for whole cores, as release 0.1.0 chose them, and reports /alone's back end.
 */
static struct json_object *backend_of_whole_cores(void (*run)(struct rig *rig))
{
    struct rig *rig =
        rig_open(.session = {.tables = vendor_tables(), .events = TEXTS(WHOLE_CORE_EVENTS)});

    run(rig);
    return json_row(json_rows_parse(report(rig_record(rig))->out), "metric", "tma_backend_bound");
}

static void run_in_a_pair(struct rig *rig)
{
    run_on(rig, "/alone", 0, 0.2, SIBLING_BUSY);
    run_on(rig, "/other", 2, 0.2, SIBLING_BUSY);
}

static void run_in_turns(struct rig *rig)
{
    run_in_a_pair(rig);
    run_alone(rig, "/alone", "idle", 0.2);
    run_alone(rig, "/other", "idle", 0.2);
    run_on(rig, "/other", 0, 0.2, SIBLING_BUSY);
    run_on(rig, "/other", 2, 0.2, SIBLING_BUSY);
}

static void run_unobserved(struct rig *rig)
{
    run_on(rig, "/alone", 0, 0.2, SIBLING_IDLE);
}

Test(meaning, what_is_inferred_of_a_sibling_is_marked_unless_it_is_certain)
{
    struct json_object *row = backend_of_whole_cores(run_in_a_pair);

    assert_between(json_number(row, "value"), 34, 36);
    cr_assert_str_eq(json_text(row, "status"), "ok");
    row = backend_of_whole_cores(run_in_turns);
    assert_between(json_number(row, "value"), 34, 36);
    cr_assert_str_eq(json_text(row, "status"), "scaled");
    cr_assert_not(json_has(backend_of_whole_cores(run_unobserved), "value"));
}

/* A model with a share, a rate, and a percentage that is divided by the size of the machine. */
static const char *made_tables(void)
{
    scratch_write("tables/x86/mapfile.csv", "header\nGenuineIntel-6-5E,v1,made,core\n");
    scratch_write("tables/x86/made/metrics.json",
                  "[{\"MetricName\": \"share\", \"MetricExpr\": \"branches / instructions\","
                  "  \"ScaleUnit\": \"100%\"},"
                  " {\"MetricName\": \"rate\", \"MetricExpr\": \"branches / duration_time\"},"
                  " {\"MetricName\": \"spare\", \"MetricExpr\": \"1e9 - branches\"}]");
    return scratch_path("tables");
}

Test(meaning, a_formula_that_changes_with_the_load_is_refused_for_a_cgroup_only)
{
    struct rig *rig = rig_open(.session = {.tables = made_tables(), .metrics = TEXTS("spare")});

    rig_count(rig, "/a", 0, "branches", 400000000);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/a", "spare").reason, REASON_NOT_PER_CGROUP);
    assert_near(rig_value(rig, "/", "spare"), 6e8);
}

Test(meaning, a_percentage_outside_its_range_is_marked)
{
    struct rig *rig = rig_open(.session = {.tables = made_tables(), .metrics = TEXTS("share")});

    rig_count(rig, "/a", 0, "branches", 130);
    rig_count(rig, "/a", 0, "instructions", 100);
    rig_count(rig, "/b", 0, "branches", 100);
    rig_count(rig, "/b", 0, "instructions", 100);
    rig_commit(rig);
    cr_assert(rig_value(rig, "/a", "share").out_of_range);
    cr_assert_not(rig_value(rig, "/b", "share").out_of_range);
    assert_contains(rig_print(rig, .format = FORMAT_TABLE), "^130.0%");
    assert_contains(rig_print(rig, .format = FORMAT_TABLE), "^ outside 0 to 100%");
    assert_contains(rig_print(rig, .format = FORMAT_CSV, .separator = ","), ",out_of_range,,/a,");
    json_row(json_rows_parse(rig_print(rig, .format = FORMAT_JSON)), "cgroup", "/a", "out-of-range",
             "true");
}

static const char *ask(const char *machine, const char *cpuid, const char *tables,
                       const char *words)
{
    const struct process *run = run_shell("%s %s --sysfs %s --cpuid %s --tables %s 2>&1", CGTALLY,
                                          words, mock_machine_roots(machine).sysfs, cpuid, tables);

    return run->out;
}

Test(meaning, check_list_and_explain_tell_what_holds_per_cgroup)
{
    const char *tables = made_tables(), *id = mock_machine_cpuid("skylake");
    const char *checked = assert_status(run_cgtally("tables", "check", tables), 0)->out;
    const struct json_rows listed = json_rows_parse(ask("skylake", id, tables, "list metrics -j"));
    const char *explained = ask("skylake", id, tables, "explain -M share,rate,spare");

    assert_contains(checked, "x86/made: 2 of 3 metrics valid per cgroup, 1 refused\n  spare: ");
    json_row(listed, "metric", "share", "per-cgroup", "share");
    json_row(listed, "metric", "rate", "per-cgroup", "rate");
    json_row(listed, "metric", "spare", "per-cgroup", "depends-on-load");
    assert_contains(explained, "Per cgroup: valid, and the same at any load");
    assert_contains(explained, "Per cgroup: valid, and follows the load");
    assert_contains(explained, "Per cgroup: refused, as its formula changes with the load");
    assert_contains(explained, "metric spare has no value for a cgroup");
}

Test(meaning, check_finds_a_metric_that_lost_the_vendors_value_for_a_whole_machine)
{
    const char *tables = made_tables();

    scratch_write("tables/x86/made/more.json",
                  "[{\"MetricName\": \"my_cpus_utilized\", \"MetricExpr\": \"cycles / msr@tsc@\"},"
                  " {\"MetricName\": \"busy\", \"MetricExpr\": \"my_cpus_utilized\"}]");

    const char *checked = assert_status(run_cgtally("tables", "check", tables), 2)->out;

    assert_contains(checked, "metric 'my_cpus_utilized', as it is adapted for cgroups, differs");
    assert_contains(checked, "errors: 1\n");
}

Test(meaning, new_cpus_have_topdown_level_1)
{
    static const struct {
        const char *machine, *cpuid;
    } cpus[] = {
        {"sapphire-rapids", "GenuineIntel-6-AD-1"}, /* Granite Rapids */
        {"zen4", "AuthenticAMD-26-2-1"},            /* Turin */
        {"graviton4", "0x00000000410fd4f1"},
        {"sapphire-rapids", "GenuineIntel-99-1-0"}, /* only its driver knows it */
    };

    for (size_t i = 0; i < LENGTH_OF(cpus); i++) {
        const char *plan =
            ask(cpus[i].machine, cpus[i].cpuid, vendor_tables(), "explain -M TopdownL1");

        assert_contains(plan, "backend_bound");
        assert_contains(plan, "frontend_bound");
        assert_contains(plan, "bad_speculation");
        assert_contains(plan, "retiring");
        cr_assert(!strstr(plan, "cgtally:") && !strstr(plan, "refused"), "%s", plan);
    }
}

Test(meaning, a_cpu_that_the_tables_lack_is_told_how_to_get_newer_ones)
{
    assert_contains(ask("zen4", "AuthenticAMD-99-1-0", vendor_tables(), "explain -M TopdownL1"),
                    "cgtally tables import");
}
