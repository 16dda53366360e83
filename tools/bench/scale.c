/* What the programs themselves take: to start, and to print many cgroups. */
#include "bench.h"

#define EVENTS "cpu-clock,cs,migrations,faults"

enum {
    ROUNDS = 5,
    FEW = 10,
    MANY = 5000,
    TEN_TIMES_AS_MANY = 50000,
};

enum job {
    START_ONLY,
    TEN_INTERVALS,
};

static struct usage run(struct bench *bench, const char *program, enum job job)
{
    const char *file = text(bench, "%s/counts.csv", bench->folder);
    const char *pattern = cgroup_pattern(bench, "scale");

#define STAT                                                                                       \
    program, "stat", "--bpf-counters", "-a", "-x,", "-o", file, "-e", EVENTS, "--for-each-cgroup", \
        pattern

    struct tool tool =
        tool_start(bench, job == START_ONLY ? ARGV(STAT, "--", "true")
                                            : ARGV(STAT, "-I", "100", "--interval-count", "10"));

    return tool_finish(&tool);
}

static struct usage medians(const struct usage *runs)
{
    double cpu[ROUNDS], wall[ROUNDS], peak[ROUNDS];

    for (size_t i = 0; i < ROUNDS; i++) {
        cpu[i] = runs[i].cpu_ms;
        wall[i] = runs[i].wall_ms;
        peak[i] = runs[i].peak_mb;
    }
    return (struct usage){median(cpu, ROUNDS), median(wall, ROUNDS), median(peak, ROUNDS)};
}

static void print_row(const char *title, const char *unit, double ours, double other)
{
    printf("| %s | %.1f %s | %.1f %s | %.3f |\n", title, ours, unit, other, unit, ours / other);
}

/* Without a peer when `peer` is NULL. */
static struct usage measure(struct bench *bench, enum job job, struct usage *peer)
{
    struct usage ours[ROUNDS], theirs[ROUNDS];

    for (size_t i = 0; i < ROUNDS; i++) {
        ours[i] = run(bench, bench->cgtally, job);
        if (peer)
            theirs[i] = run(bench, bench->perf, job);
    }
    if (peer)
        *peer = medians(theirs);
    return medians(ours);
}

void bench_scale(struct bench *bench)
{
    struct usage peer;

    printf("\n| 4 software events | cgtally | perf --bpf-counters | Ratio |\n|---|--:|--:|--:|\n");
    cgroup_make_many(bench, "scale", FEW);

    const struct usage start = measure(bench, START_ONLY, &peer);

    print_row("Start, count `true` and end: CPU", "ms", start.cpu_ms, peer.cpu_ms);
    print_row("The same: elapsed", "ms", start.wall_ms, peer.wall_ms);
    cgroup_make_many(bench, "scale", MANY);

    const struct usage many = measure(bench, TEN_INTERVALS, &peer);

    print_row("5,000 cgroups, ten intervals of 100 ms as CSV: CPU", "ms", many.cpu_ms, peer.cpu_ms);
    print_row("The same: peak memory", "MiB", many.peak_mb, peer.peak_mb);
    cgroup_make_many(bench, "scale", TEN_TIMES_AS_MANY);

    const struct usage most = measure(bench, TEN_INTERVALS, NULL);

    printf(
        "\n| Ten times the rows | 50,000 cgroups | 5,000 cgroups | Ratio |\n|---|--:|--:|--:|\n");
    print_row("CPU", "ms", most.cpu_ms, many.cpu_ms);
    print_row("Peak memory", "MiB", most.peak_mb, many.peak_mb);
    cgroup_remove(cgroup_make(bench, ""));
}
