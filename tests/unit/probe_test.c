#include <string.h>

#include "probe/probe.h"
#include "support/harness.h"
#include "support/mock_machine.h"

/* A driver's event_init: 0 or a negative errno. */
typedef int driver(const struct perf_event_attr *attr);

struct stand_in {
    driver *init;
    uint32_t counters; /* that a group is checked against; 0 for no limit */
    uint32_t held;     /* of those, by other people's pinned events */
    bool unprivileged;
    uint32_t opens, open_now;
};

static bool is_sampling(const struct perf_event_attr *attr)
{
    return attr->sample_period != 0;
}

static int x86_core(const struct perf_event_attr *attr, int max_precise)
{
    if (attr->precise_ip > max_precise)
        return -EOPNOTSUPP;
    return attr->precise_ip && !is_sampling(attr) ? -EINVAL : 0;
}

static int intel_with_pebs(const struct perf_event_attr *attr)
{
    return x86_core(attr, 3);
}

static int intel_before_precise_distribution(const struct perf_event_attr *attr)
{
    return x86_core(attr, 2);
}

static int x86_in_a_guest(const struct perf_event_attr *attr)
{
    return x86_core(attr, 0);
}

static int ibs(const struct perf_event_attr *attr)
{
    if (attr->exclude_kernel || attr->exclude_guest)
        return -EINVAL;
    return is_sampling(attr) && attr->sample_period % 16 == 0 ? 0 : -EINVAL;
}

static int amd_core(const struct perf_event_attr *attr)
{
    if (attr->precise_ip > 2)
        return -EOPNOTSUPP;
    return attr->precise_ip ? ibs(attr) : 0;
}

static int trace_imc(const struct perf_event_attr *attr)
{
    return is_sampling(attr) ? 0 : -ENOENT;
}

static int vpa_dtl(const struct perf_event_attr *attr)
{
    if (!is_sampling(attr))
        return -EOPNOTSUPP;
    return attr->config == 7 ? 0 : -EINVAL;
}

static int cpum_sf(const struct perf_event_attr *attr)
{
    if (attr->config != 0xb0000)
        return -ENOENT;
    return is_sampling(attr) ? 0 : -EINVAL;
}

static int arm_core(const struct perf_event_attr *attr)
{
    (void)attr;
    return 0;
}

static int uncore(const struct perf_event_attr *attr)
{
    return is_sampling(attr) || attr->exclude_guest ? -EINVAL : 0;
}

static int busy_when_precise(const struct perf_event_attr *attr)
{
    return attr->precise_ip ? -EBUSY : 0;
}

static int stand_in_open(void *context, const struct perf_event_attr *attr, uint32_t cpu,
                         int group_fd)
{
    struct stand_in *kernel = context;

    kernel->opens++;
    if (kernel->unprivileged && (cpu != PROBE_THIS_THREAD || !attr->exclude_kernel))
        return -EACCES;
    if (group_fd >= 0 && kernel->open_now == kernel->counters)
        return -EINVAL;

    const int result = kernel->init(attr);

    return result < 0 ? result : (int)++kernel->open_now;
}

static void stand_in_close(void *context, int fd)
{
    (void)fd;
    ((struct stand_in *)context)->open_now--;
}

static bool stand_in_runs(void *context, int fd)
{
    const struct stand_in *kernel = context;

    (void)fd;
    return kernel->counters == 0 || kernel->open_now + kernel->held <= kernel->counters;
}

static int stand_in_can_read(void *context, int fd)
{
    (void)context;
    (void)fd;
    return 0;
}

static struct pmu_report probe_with(const char *mock, const char *pmu, struct stand_in *stand_in)
{
    const struct probe_kernel kernel = {stand_in_open, stand_in_close, stand_in_runs,
                                        stand_in_can_read, stand_in};
    struct machine *machine = mock_machine_load(mock);
    struct pmu_report report;
    struct error err;

    cr_assert_eq(pmu_probe(&report, machine, machine_find_pmu(machine, pmu), &kernel, &err), 0);
    cr_assert_eq(stand_in->open_now, 0, "left events open");
    machine_free(machine);
    return report;
}

#define probe(mock, pmu, ...) probe_with(mock, pmu, &(struct stand_in){.init = __VA_ARGS__})

static void add_pmu(const char *name, const char *type, const char *config)
{
    const char *folder = textf("bus/event_source/devices/%s", name);

    mock_machine_write("virtual", textf("%s/type", folder), type);
    mock_machine_write("virtual", textf("%s/format/event", folder), "config:0-63");
    mock_machine_write("virtual", textf("%s/events/basic", folder), textf("event=%s", config));
}

Test(probe, a_driver_that_checks_precise_ip_is_believed)
{
    const struct pmu_report report = probe("skylake", "cpu", intel_with_pebs);

    cr_assert(report.counts == ANSWER_YES && report.samples == ANSWER_YES);
    cr_assert_eq(report.bpf_reads, ANSWER_YES);
    cr_assert_eq(report.precision, PRECISION_MEASURED);
    cr_assert_eq(report.precise_levels, 0xe);
    cr_assert_eq(probe("skylake", "cpu", intel_before_precise_distribution).precise_levels, 0x6);
    cr_assert_eq(probe("skylake", "cpu", x86_in_a_guest).precise_levels, 0);
    cr_assert_eq(probe("alder-lake", "cpu_atom", intel_with_pebs).precise_levels, 0xe);
}

Test(probe, taking_precise_ip_without_sampling_gives_a_driver_away)
{
    const struct pmu_report report = probe("neoverse", "armv8_pmuv3_0", arm_core);

    cr_assert_eq(report.precision, PRECISION_IGNORED);
    cr_assert_eq(report.precise_levels, 0);
}

Test(probe, a_pmu_that_only_samples_gets_no_level_for_taking_it)
{
    add_pmu("trace_imc", "30", "0x10200000");
    add_pmu("vpa_dtl", "31", "0x7");
    add_pmu("cpum_sf", "4", "0xb0000");

    const struct pmu_report reports[] = {
        probe("zen4", "ibs_fetch", ibs), probe("virtual", "trace_imc", trace_imc),
        probe("virtual", "vpa_dtl", vpa_dtl), probe("virtual", "cpum_sf", cpum_sf)};

    for (size_t i = 0; i < LENGTH_OF(reports); i++) {
        cr_assert(reports[i].counts == ANSWER_NO && reports[i].samples == ANSWER_YES, "%zu", i);
        cr_assert_eq(reports[i].precision, PRECISION_UNKNOWN);
        cr_assert_eq(reports[i].precise_levels, 0);
    }
}

Test(probe, events_that_go_to_ibs_have_two_levels_whatever_sysfs_says)
{
    cr_assert_eq(probe("zen4", "cpu", amd_core).precise_levels, 0x6);
    cr_assert_eq(probe("zen4", "cpu", amd_core, .unprivileged = true).precise_levels, 0x6);
    cr_assert_eq(probe("zen4", "ibs_op", ibs).precise_levels, 0x6);
    cr_assert_eq(probe("zen4", "ibs_op", ibs).precision, PRECISION_KNOWN);
}

Test(probe, a_refusal_that_is_not_the_drivers_is_no_evidence)
{
    cr_assert_eq(probe("skylake", "cpu", busy_when_precise).precision, PRECISION_UNKNOWN);
}

Test(probe, uncore_counts_and_does_not_sample)
{
    const struct pmu_report report = probe("sapphire-rapids", "uncore_cha_3", uncore, 4);

    cr_assert(report.counts == ANSWER_YES && report.samples == ANSWER_NO);
    cr_assert_eq(report.precision, PRECISION_NO_SAMPLING);
    cr_assert_eq(report.free_counters, 4);
}

Test(probe, free_counters_are_those_that_really_run)
{
    cr_assert_eq(probe("zen4", "cpu", amd_core, 6).free_counters, 6);
    cr_assert_eq(probe("zen4", "cpu", amd_core, 6, .held = 1).free_counters, 5);
    cr_assert_eq(probe("zen4", "cpu", amd_core, 6, .held = 6).free_counters, 0);
    cr_assert_eq(probe("zen4", "msr", uncore).free_counters, COUNTERS_UNLIMITED);
}

Test(probe, hardware_tracers_are_not_opened)
{
    struct stand_in kernel = {.init = arm_core};

    add_pmu("intel_pt", "30", "0");
    cr_assert_not_null(probe_with("virtual", "intel_pt", &kernel).skipped);
    cr_assert_not_null(probe_with("neoverse", "arm_spe_0", &kernel).skipped);
    cr_assert_eq(kernel.opens, 0);
}

Test(probe, without_privileges_it_tries_its_own_thread_or_says_unknown)
{
    struct pmu_report report = probe("skylake", "cpu", intel_with_pebs, .unprivileged = true);

    cr_assert(report.own_tasks_only && report.counts == ANSWER_YES);
    cr_assert_eq(report.bpf_reads, ANSWER_UNKNOWN);
    report = probe("skylake", "uncore_arb", uncore, .unprivileged = true);
    cr_assert_eq(report.refusal, EACCES);
    cr_assert_eq(report.counts, ANSWER_UNKNOWN);
}

Test(probe, every_lack_comes_with_a_remedy)
{
    struct system_facts facts = {
        .roots = mock_machine_roots("virtual"),
        .privileges = {.paranoid_known = true, .paranoid = 2},
        .mount_lack = {.text = "no mount\n  mount one\n  or name one"},
        .bpf = {.permitted = true,
                .sched_switch_lack = {.text = "cannot attach"},
                .perf_event_lack = {.text = "cannot attach"}},
    };
    struct machine *machine = mock_machine_load("virtual");
    struct check checks[CHECK_COUNT];
    struct arena arena = {0};
    struct error err;

    cr_assert_eq(checks_judge(checks, &facts, machine, &arena, &err), 0);
    for (size_t i = 0; i < CHECK_COUNT; i++) {
        const bool is_bpf_access = strcmp(checks[i].name, "bpf-access") == 0;

        cr_assert_eq(checks[i].passed, is_bpf_access ? ANSWER_YES : ANSWER_NO);
        cr_assert_eq(checks[i].remedy == NULL, is_bpf_access, "%s", checks[i].name);
        if (strcmp(checks[i].name, "cgroups") == 0)
            cr_assert_str_eq(checks[i].remedy, "mount one\nor name one");
    }
    arena_free(&arena);
    machine_free(machine);
}
