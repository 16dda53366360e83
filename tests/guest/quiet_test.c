/* CPUs that have nothing new to tell are left in peace, by the kernel's count of interrupts. */
#include <glob.h>
#include <linux/perf_event.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "guest/guest.h"
#include "support/direct_count.h"

enum {
    FAULTS,
    SWITCHES,
    CLOCK,
    COUNTERS,
    STEPS = 30,
    PAUSE_MS = 20,
    OUR_CPU = 0,
    OTHER_CPU = 1,
};

static double other_cpus;

/* Isolates the other CPUs for the rest of the guest's life. A CPU's own threads cannot be moved. */
static void set_up(void)
{
    cpu_set_t only = {0};
    glob_t threads;

    require_guest();
    CPU_SET(OUR_CPU, &only);
    cr_assert_eq(glob("/proc/[0-9]*/task/*", 0, NULL, &threads), 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        const char *id = strrchr(threads.gl_pathv[i], '/') + 1;

        sched_setaffinity((pid_t)strtol(id, NULL, 10), sizeof(only), &only);
    }
    globfree(&threads);
    assert_status(run_shell("echo 1 >/sys/devices/virtual/workqueue/cpumask"), 0);
    other_cpus = (double)sysconf(_SC_NPROCESSORS_ONLN) - 1;
}

TestSuite(quiet, .init = set_up);

/* Without short cuts each counter is read on its own CPU, as a PMU's is. */
static struct collector *begin(uint32_t counter_count, bool without_short_cuts)
{
    struct counter *counters = keep(calloc(COUNTERS, sizeof(*counters)));

    counters[FAULTS] = software_counter(FAULTS, "faults", PERF_COUNT_SW_PAGE_FAULTS);
    counters[SWITCHES] = software_counter(SWITCHES, "cs", PERF_COUNT_SW_CONTEXT_SWITCHES);
    counters[CLOCK] = software_counter(CLOCK, "cpu-clock", PERF_COUNT_SW_CPU_CLOCK);

    struct collector *collector =
        collector_begin((struct collector_options){.counters = counters,
                                                   .counter_count = counter_count,
                                                   .without_short_cuts = without_short_cuts});

    collector_snapshot(collector);
    return collector;
}

/* The function-call interrupts so far, of one CPU or with CPU_ANY of all but ours. */
static double interrupts_of(uint32_t wanted)
{
    char *at = strstr(read_text("/proc/interrupts"), "CAL:");
    uint64_t sum = 0;

    cr_assert_not_null(at);
    at += strlen("CAL:");
    for (uint32_t cpu = 0; cpu <= other_cpus; cpu++) {
        const uint64_t count = strtoull(at, &at, 10);

        sum += cpu == wanted || (wanted == CPU_ANY && cpu != OUR_CPU) ? count : 0;
    }
    return (double)sum;
}

/* The kernel's own threads cause some too, so what is checked is the step that had the fewest. */
struct steps {
    uint32_t cpu;
    double last, fewest, sum, count;
};

static struct steps steps_begin(uint32_t cpu)
{
    return (struct steps){cpu, interrupts_of(cpu), .fewest = INFINITY};
}

static void steps_add(struct steps *steps)
{
    const double now = interrupts_of(steps->cpu);

    steps->fewest = fmin(steps->fewest, now - steps->last);
    steps->sum += now - steps->last;
    steps->count++;
    steps->last = now;
}

static double steps_end(const struct steps *steps, const char *step)
{
    printf("%s: %.1f interrupts on %.0f other CPUs, %.0f at the fewest\n", step,
           steps->sum / steps->count, other_cpus, steps->fewest);
    return steps->fewest;
}

static double fewest_for_a_read(struct collector *collector, const char *title)
{
    struct steps reads = steps_begin(CPU_ANY);

    while (reads.count < STEPS) {
        sleep_ms(PAUSE_MS);
        collector_snapshot(collector);
        steps_add(&reads);
    }
    collector_close(collector);
    return steps_end(&reads, title);
}

Test(quiet, a_read_passes_over_idle_cpus)
{
    assert_between(fewest_for_a_read(begin(COUNTERS, false), "a read of loaded counts"), 0,
                   other_cpus / 3);
    assert_between(fewest_for_a_read(begin(CLOCK, true), "a read of counters that stand still"), 0,
                   other_cpus / 3);
    cr_assert_geq(fewest_for_a_read(begin(COUNTERS, true), "a read of a counter that runs in idle"),
                  other_cpus);
}

Test(quiet, a_task_alone_on_its_cpu_is_counted_without_interrupts)
{
    const char *path = test_cgroup_path("alone");
    struct collector *collector = begin(COUNTERS, false);
    struct process *alone = start_workload("pin", "1", "join", test_cgroup_make("alone"), "say",
                                           "running", "faults", "10000", "spin-user", "1500");
    uint64_t faults = 0, all_ns = 0;

    process_await(alone, "running");

    const uint64_t first_ns = clock_now_ns();

    faults += snapshot_sum_of(collector_snapshot(collector), FAULTS, path);

    const uint64_t start_ns = clock_now_ns();
    struct steps reads = steps_begin(OTHER_CPU);
    uint64_t end_ns = start_ns;

    for (bool runs = true; runs;) {
        runs = process_is_running(alone);
        sleep_ms(PAUSE_MS);
        end_ns = clock_now_ns();

        const struct snapshot *snapshot = collector_snapshot(collector);

        faults += snapshot_sum_of(snapshot, FAULTS, path);
        all_ns += snapshot_sum(snapshot, CLOCK, OTHER_CPU);
        /* Only the reads through which it ran are of interest. */
        if (process_is_running(alone))
            steps_add(&reads);
    }
    assert_between(all_ns, end_ns - start_ns, clock_now_ns() - first_ns);
    assert_between(faults, 10000, 10000 + 2 * FAULT_SLACK);
    cr_assert_eq(reads.fewest, 0);
    collector_close(collector);
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

Test(quiet, moving_a_threaded_process_passes_over_the_cpus_that_it_is_not_on)
{
    const char *const cgroups[] = {test_cgroup_make("a"), test_cgroup_make("b")};
    const pid_t threaded = fork();
    pthread_t thread;

    if (threaded == 0)
        _exit(pthread_create(&thread, NULL, sleep_for_ever, NULL) || pthread_join(thread, NULL));
    cr_assert(eventually(30, strstr(read_text(textf("/proc/%d/status", threaded)), "Threads:\t2")));

    struct collector *collector = begin(COUNTERS, false);
    struct steps moves = steps_begin(CPU_ANY);

    for (uint32_t i = 0; i < STEPS; i++) {
        FILE *procs = fopen(textf("%s/cgroup.procs", cgroups[i % 2]), "we");

        cr_assert(procs && fprintf(procs, "%d", threaded) > 0 && fclose(procs) == 0);
        collector_attend(collector, PAUSE_MS);
        steps_add(&moves);
    }
    assert_between(steps_end(&moves, "a move"), 0, other_cpus - 1);
    kill(threaded, SIGKILL);
    waitpid(threaded, NULL, 0);
    collector_close(collector);
}
