/* Whether --budget 1 holds under a storm of switches, and what its estimates are worth. */
#include <math.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#define EVENTS "cpu-clock,cs,migrations,faults"
#define RUN_NS (3 * NS_PER_SECOND)

enum {
    FAULTS_PER_BEAT = 10,
    BEAT_US = 200,
};

/* A steady rate of page faults beside the storm, until `*stop`. They are added to `*faults`. */
static pid_t start_steady_work(const char *cgroup, volatile uint64_t *faults,
                               volatile const uint64_t *stop)
{
    const pid_t worker = fork();

    if (worker != 0)
        return worker;

    volatile char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (page == MAP_FAILED)
        fail("out of memory");
    cgroup_join(cgroup);
    for (; !*stop; usleep(BEAT_US)) {
        for (uint32_t i = 0; i < FAULTS_PER_BEAT; i++) {
            *page = 1;
            madvise((void *)page, 1, MADV_DONTNEED);
        }
        *faults += FAULTS_PER_BEAT;
    }
    _exit(0);
}

/* Of all batches, since a budget's cost lies in few of them. */
static double mean_cost(struct running_ring storm, uint64_t length_ns)
{
    batches taken = {0};
    struct batch sum = {0};

    ring_sample(storm, length_ns, &taken);
    ARRAY_FOR_EACH(batch, &taken) {
        sum.ns += batch->ns;
        sum.yardstick += batch->yardstick;
    }
    array_free(&taken);
    return sum.ns / sum.yardstick;
}

static void print_mean(const char *title, const double *percents, uint32_t count)
{
    double sum = 0, squares = 0;

    for (uint32_t i = 0; i < count; i++) {
        sum += percents[i];
        squares += percents[i] * percents[i];
    }

    const double variance = count > 1 ? (squares - sum * sum / count) / (count - 1) : 0;

    printf("| %s | %.2f%% ± %.2f |\n", title, sum / count, sqrt(fmax(variance, 0) / count));
}

void bench_budget(struct bench *bench)
{
    const char *const cgroups[] = {cgroup_make(bench, "storm/a"), cgroup_make(bench, "storm/b")};
    const struct running_ring storm = ring_start(bench, &(struct ring){cgroups, 2, 0});
    const uint32_t rounds = (bench->rounds + 1) / 2;
    volatile uint64_t *shared =
        mmap(NULL, 2 * sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    double *figures = allocate(bench, (size_t)4 * rounds, sizeof(*figures));

    if (shared == MAP_FAILED)
        fail("out of memory");

    double *exact = figures, *budgeted = exact + rounds, *error = budgeted + rounds;
    double *estimate_error = error + rounds;
    const pid_t steady = start_steady_work(cgroup_make(bench, "storm/steady"), shared, shared + 1);
    const char *pattern = cgroup_pattern(bench, "storm");

    for (uint32_t round = 0; round < rounds; round++) {
        struct tool tool =
            tool_start_counting(bench, ARGV(bench->cgtally, "stat"), EVENTS, pattern);
        const double exact_ratio = mean_cost(storm, RUN_NS / 4);

        tool_finish(&tool);
        unlink(tool.counts);

        const double bare = mean_cost(storm, RUN_NS / 2);

        tool = tool_start_counting(bench, ARGV(bench->cgtally, "stat", "--budget", "1"), EVENTS,
                                   pattern);

        const uint64_t faults_before = shared[0];

        budgeted[round] = (mean_cost(storm, RUN_NS) / bare - 1) * 100;

        const double faults = (double)(shared[0] - faults_before);

        tool_finish(&tool);
        exact[round] = (exact_ratio / bare - 1) * 100;
        estimate_error[round] = (tool_count(bench, &tool, "faults", "/steady") / faults - 1) * 100;
        error[round] = fabs(estimate_error[round]);
    }
    ring_stop(storm);
    shared[1] = 1;
    waitpid(steady, NULL, 0);
    printf("\n| A storm of switches; mean of %u runs ± standard error | |\n|---|--:|\n", rounds);
    print_mean("Slowdown, counted exactly", exact, rounds);
    print_mean("Slowdown with `--budget 1`", budgeted, rounds);
    print_mean("A steady workload's faults over 3 s, estimated: bias", estimate_error, rounds);
    print_mean("The same: size of the error", error, rounds);
    cgroup_remove(cgroup_make(bench, ""));
}
