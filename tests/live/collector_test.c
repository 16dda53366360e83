/* The collector against read() on its very own descriptors, and against work with known counts. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "count/counter_open.h"
#include "plan/plan.h"
#include "support/cgroups.h"
#include "support/direct_count.h"
#include "support/process.h"

enum {
    FAULTS,
    MINOR_FAULTS,
    MIGRATIONS,
    CLOCK,
    COUNTERS,
    DESCRIPTOR_LIMIT = 4096,
};

static const struct counter *usual_counters(void)
{
    struct counter *counters = keep(calloc(COUNTERS, sizeof(*counters)));

    counters[FAULTS] = software_counter(FAULTS, "faults", PERF_COUNT_SW_PAGE_FAULTS);
    counters[MINOR_FAULTS] =
        software_counter(MINOR_FAULTS, "minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN);
    counters[MIGRATIONS] = software_counter(MIGRATIONS, "migrations", PERF_COUNT_SW_CPU_MIGRATIONS);
    counters[CLOCK] = software_counter(CLOCK, "cpu-clock", PERF_COUNT_SW_CPU_CLOCK);
    return counters;
}

static struct collector *begin(struct collector_options options)
{
    options.counters = usual_counters();
    options.counter_count = COUNTERS;
    return collector_begin(options);
}

/* The counters' descriptors: the kernel numbers events as they are opened, by CPU and counter. */
struct descriptors {
    int fds[DESCRIPTOR_LIMIT];
    size_t count;
};

static uint64_t event_id(int fd)
{
    uint64_t id = 0;

    cr_assert_eq(ioctl(fd, PERF_EVENT_IOC_ID, &id), 0);
    return id;
}

static int compare_event_ids(const void *a, const void *b)
{
    return event_id(*(const int *)a) < event_id(*(const int *)b) ? -1 : 1;
}

static struct descriptors *list_descriptors(void)
{
    struct descriptors *found = keep(calloc(1, sizeof(*found)));

    for (int fd = 0; fd < DESCRIPTOR_LIMIT; fd++) {
        char target[64] = "";

        if (readlink(textf("/proc/self/fd/%d", fd), target, sizeof(target) - 1) > 0 &&
            strstr(target, "[perf_event]"))
            found->fds[found->count++] = fd;
    }
    return found;
}

static const struct descriptors *find_descriptors(const struct cpu_set *cpus)
{
    struct descriptors *found = list_descriptors();
    const size_t expected = (size_t)cpu_set_count(cpus) * COUNTERS;

    cr_assert_geq(found->count, expected);
    qsort(found->fds, found->count, sizeof(found->fds[0]), compare_event_ids);
    /* Any later ones are the perf-event hook's. */
    found->count = expected;
    return found;
}

static void switch_all(const struct descriptors *descriptors, uint64_t request)
{
    for (size_t i = 0; i < descriptors->count; i++)
        cr_assert_eq(ioctl(descriptors->fds[i], request, 0), 0);
}

static uint64_t read_count(int fd)
{
    uint64_t values[3];

    cr_assert_eq(read(fd, values, sizeof(values)), (ssize_t)sizeof(values));
    return values[0];
}

/* Adds a snapshot to one sum for each descriptor, and returns its overflow. */
static uint64_t add_snapshot(uint64_t *sums, struct collector *collector,
                             const struct cpu_set *cpus)
{
    const struct snapshot *snapshot = collector_snapshot(collector);

    CPU_SET_FOR_EACH(cpu, cpus) {
        for (uint32_t counter = 0; counter < COUNTERS; counter++)
            *sums++ += snapshot_sum(snapshot, counter, cpu);
    }
    cr_expect_eq(snapshot->health.failed_reads, 0);
    return snapshot->health.overflow_slices;
}

/*
 * With the counters frozen at both ends, the cells must add up to read() to the last count. Returns
 * how many slices overflowed.
 */
static uint64_t check_conservation_every(uint32_t pause_ms, struct collector_options options)
{
    struct collector *collector = begin(options);
    const struct cpu_set *cpus = &usual_counters()->cpus;
    const struct descriptors *descriptors = find_descriptors(cpus);
    uint64_t *before = keep(calloc(DESCRIPTOR_LIMIT, sizeof(*before)));
    uint64_t *sums = keep(calloc(DESCRIPTOR_LIMIT, sizeof(*sums)));
    uint64_t overflow = 0;

    switch_all(descriptors, PERF_EVENT_IOC_DISABLE);
    collector_snapshot(collector);
    for (size_t i = 0; i < descriptors->count; i++)
        before[i] = read_count(descriptors->fds[i]);
    switch_all(descriptors, PERF_EVENT_IOC_ENABLE);

    struct process *load[] = {
        start_workload("join", test_cgroup_make("ping"), "ping-pong", test_cgroup_make("pong"),
                       "5000"),
        start_workload("join", test_cgroup_make("home"), "jobs", test_cgroup_make("jobs"), "40",
                       "50"),
        start_workload("hop", test_cgroup_make("hops"), "40", "500"),
    };

    for (size_t i = 0; i < LENGTH_OF(load); i++) {
        for (; process_is_running(load[i]); sleep_ms(pause_ms))
            overflow += add_snapshot(sums, collector, cpus);
        assert_status(process_wait(load[i]), 0);
    }
    switch_all(descriptors, PERF_EVENT_IOC_DISABLE);
    overflow += add_snapshot(sums, collector, cpus);
    for (size_t i = 0; i < descriptors->count; i++) {
        /* The short cut's clock is the slices' own length, which does not freeze. */
        if (i % COUNTERS != CLOCK || options.without_short_cuts)
            cr_expect_eq(sums[i], read_count(descriptors->fds[i]) - before[i], "descriptor %zu", i);
    }
    cr_expect_gt(sums[MINOR_FAULTS], 0);
    collector_close(collector);
    return overflow;
}

static uint64_t check_conservation(struct collector_options options)
{
    return check_conservation_every(20, options);
}

/* Reads then fall into moves, and into the moment at which a CPU stops being quiet. */
Test(collector, conserves_counts_when_read_without_pause)
{
    check_conservation_every(0, (struct collector_options){0});
}

Test(collector, conserves_counts_under_load)
{
    cr_assert_eq(check_conservation((struct collector_options){0}), 0);
}

Test(collector, conserves_counts_through_the_helpers)
{
    check_conservation((struct collector_options){.without_short_cuts = true});
}

Test(collector, conserves_counts_when_the_map_is_full)
{
    cr_assert_gt(check_conservation((struct collector_options){.max_rows = 2}), 0);
}

Test(collector_perf_event_hook, conserves_counts_under_load)
{
    check_conservation((struct collector_options){.hook = HOOK_PERF_EVENT});
}

Test(collector, the_clock_short_cut_agrees_with_read)
{
    struct collector *collector = begin((struct collector_options){0});
    const struct cpu_set *cpus = &usual_counters()->cpus;
    const int clock = find_descriptors(cpus)->fds[CLOCK];
    uint64_t marks[4];

    marks[0] = read_count(clock);
    collector_snapshot(collector);
    marks[1] = read_count(clock);
    sleep_ms(300);
    marks[2] = read_count(clock);

    const uint64_t ours = snapshot_sum(collector_snapshot(collector), CLOCK, cpu_set_next(cpus, 0));

    marks[3] = read_count(clock);
    /* NTP may slew one of the two clocks by 500 parts in a million. */
    assert_between(ours, (double)(marks[2] - marks[1]) * 0.999,
                   (double)(marks[3] - marks[0]) * 1.001);
    collector_close(collector);
}

Test(collector, switches_need_no_event_and_agree_with_the_kernels)
{
    const struct counter counter = software_counter(0, "cs", PERF_COUNT_SW_CONTEXT_SWITCHES);
    const uint32_t cpu = cpu_set_next(&counter.cpus, 0);
    struct collector *collector =
        collector_begin((struct collector_options){.counters = &counter, .counter_count = 1});
    const struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    uint64_t marks[4];

    cr_assert_eq(list_descriptors()->count, 0);

    const int kernels = perf_open(&attr, cpu_target(cpu), -1);

    marks[0] = read_count(kernels);
    collector_snapshot(collector);
    marks[1] = read_count(kernels);
    run_workload("pin", textf("%u", cpu), "join", test_cgroup_make("ping"), "ping-pong",
                 test_cgroup_make("pong"), "5000");
    marks[2] = read_count(kernels);

    const uint64_t ours = snapshot_sum(collector_snapshot(collector), 0, cpu);

    marks[3] = read_count(kernels);
    cr_assert_geq(ours, 5000);
    assert_between(ours, marks[2] - marks[1], marks[3] - marks[0]);
    close(kernels);
    collector_close(collector);
}

Test(collector, dead_cgroups_keep_their_counts_and_then_leave)
{
    struct collector *collector = begin((struct collector_options){0});
    const char *last = test_cgroup_path("jobs/9");
    uint64_t faults = 0;

    run_workload("join", test_cgroup_make("home"), "jobs", test_cgroup_make("jobs"), "10", "300");
    faults += snapshot_sum_of(collector_snapshot(collector), FAULTS, last);

    const uint64_t deadline = deadline_in(20);
    const struct cgroup *jobs =
        cgroup_tree_find_path(collector_tree(collector), test_cgroup_path("jobs"));

    /* Only the snapshots that it asks for are taken. */
    while (jobs->first_child && clock_now_ns() < deadline) {
        if (collector_attend(collector, 100)) {
            struct error err;

            faults += snapshot_sum_of(collector_snapshot(collector), FAULTS, last);
            cr_assert_geq(collector_service(collector, &err), 0);
        }
    }
    cr_assert_null(jobs->first_child);
    assert_between(faults, 300, 305);
    collector_close(collector);
}

Test(collector, lost_names_are_told_and_their_counts_go_to_the_parent)
{
    const char *jobs = test_cgroup_make("jobs");
    const char *home = test_cgroup_make("home");
    struct collector *collector = begin((struct collector_options){.name_buffer_size = 1});
    const uint32_t count = (uint32_t)sysconf(_SC_PAGESIZE) / 64;

    run_workload("join", home, "jobs", jobs, textf("%u", count), "20");
    run_workload("join", test_cgroup_make("alive"), "faults", "500");

    const struct snapshot *snapshot = collector_snapshot(collector);
    uint64_t faults = snapshot_sum_of(snapshot, FAULTS, test_cgroup_path("jobs"));

    cr_assert_gt(snapshot->health.lost_names, 0);
    cr_assert_gt(faults, 0);
    for (uint32_t i = 0; i < count; i++)
        faults += snapshot_sum_of(snapshot, FAULTS, test_cgroup_path(textf("jobs/%u", i)));
    assert_between(faults, count * 20, count * 20 + 10);
    /* One that still lives is found by a scan. */
    assert_between(snapshot_sum_of(snapshot, FAULTS, test_cgroup_path("alive")), 500, 510);
    collector_close(collector);
}

Test(collector, a_task_moved_while_it_runs_elsewhere_is_followed)
{
    struct collector *collector = begin((struct collector_options){0});
    const int procs = open(textf("%s/cgroup.procs", test_cgroup_make("to")), O_WRONLY);
    struct process *spinner =
        start_workload("join", test_cgroup_make("from"), "say", "spinning", "spin-user", "60000");

    process_await(spinner, "spinning");

    const uint64_t start = clock_now_ns();

    collector_snapshot(collector);
    cr_assert_gt(dprintf(procs, "%d", spinner->pid), 0);
    collector_attend(collector, 50);

    const uint64_t move_ns = clock_now_ns() - start;

    sleep_ms(400);

    const struct snapshot *snapshot = collector_snapshot(collector);

    cr_assert_lt(snapshot_sum_of(snapshot, CLOCK, test_cgroup_path("from")), move_ns);
    cr_assert_gt(snapshot_sum_of(snapshot, CLOCK, test_cgroup_path("to")), 0);
    process_stop(spinner, SIGKILL);
    close(procs);
    collector_close(collector);
}

Test(collector, counts_as_many_counters_as_a_plan_may_have)
{
    /* The guests' older verifiers give up sooner, but must take one for each system call. */
    const uint32_t many = getenv("CGTALLY_GUEST") ? 400 : PLAN_BPF_COUNTER_LIMIT;
    struct counter *counters = keep(calloc(many, sizeof(*counters)));
    const rlim_t needed = (rlim_t)(many + 64) * (rlim_t)sysconf(_SC_NPROCESSORS_CONF);
    struct rlimit limit;

    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = limit.rlim_max = MAX(limit.rlim_max, needed);
    require(setrlimit(RLIMIT_NOFILE, &limit) == 0, "needs a descriptor for each counter and CPU");
    for (uint32_t i = 0; i < many; i++)
        counters[i] = software_counter(i, "faults", PERF_COUNT_SW_PAGE_FAULTS);
    for (uint32_t plain = 0; plain < 2; plain++) {
        struct collector *collector = collector_begin((struct collector_options){
            .counters = counters, .counter_count = many, .without_short_cuts = plain});

        run_workload("join", test_cgroup_make("a"), "faults", "700");

        const struct snapshot *snapshot = collector_snapshot(collector);

        for (uint32_t i = 0; i < many; i++)
            assert_between(snapshot_sum_of(snapshot, i, test_cgroup_path("a")), 700, 710);
        collector_close(collector);
    }
}
