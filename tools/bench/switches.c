/* What each way of counting adds to a context switch. */
#include <math.h>

#include "compare.h"

#define FOUR  "cpu-clock,cs,migrations,faults"
#define EIGHT FOUR ",minor-faults,major-faults,alignment-faults,emulation-faults"
#define MSR   "cpu-clock,cs,faults,msr/tsc/"

enum {
    MANY_CGROUPS = 10000,
    MIX_CGROUPS = 500,
    MIX_BYTES = 32 * 1024,
};

/* In the order of the two tables' rows. */
enum trial {
    FOUR_EVENTS,
    EIGHT_EVENTS,
    WITH_MSR,
    FOUR_WITHIN,
    MIX,
    DEEP,
    MANY,
    DEFAULTS_BETWEEN,
    DEFAULTS_WITHIN,
    TRIALS,
};

static void sample_ring(void *running, uint64_t length_ns, batches *out)
{
    ring_sample(*(const struct running_ring *)running, length_ns, out);
}

static struct ring ring_in(struct bench *bench, const char *parent, uint32_t size, size_t bytes)
{
    const char **cgroups = allocate(bench, size, sizeof(*cgroups));

    for (uint32_t i = 0; i < size; i++)
        cgroups[i] = cgroup_make(bench, text(bench, "%s-member%u", parent, i));
    return (struct ring){cgroups, size, bytes};
}

static void run_round(struct bench *bench, struct comparison *trial, const struct ring *ring)
{
    struct running_ring running = ring_start(bench, ring);

    comparison_run_round(bench, trial, &(struct workload){sample_ring, &running, ring->cgroups[0]});
    ring_stop(running);
}

static void print_ratio(const struct comparison *trial, enum way ours, enum way other)
{
    const struct estimate a = comparison_added_ns(trial, ours);
    const struct estimate b = comparison_added_ns(trial, other);
    const double ratio = a.value / b.value;

    printf("| %s | %s ÷ %s | %.3f ± %.3f |\n", trial->title, way_name(ours), way_name(other), ratio,
           fabs(ratio) * hypot(a.standard_error / a.value, b.standard_error / b.value));
}

static void write_chart(struct bench *bench, const struct comparison *trials)
{
    static const struct {
        enum trial trial;
        enum way way;
    } shown[] = {
        {FOUR_EVENTS, CGTALLY},
        {FOUR_EVENTS, PERF_BPF},
        {FOUR_EVENTS, PERF_CGROUP_EVENTS},
        {EIGHT_EVENTS, CGTALLY},
        {EIGHT_EVENTS, PERF_BPF},
        {EIGHT_EVENTS, PERF_CGROUP_EVENTS},
        {DEFAULTS_BETWEEN, CGTALLY_BLAME},
        {DEFAULTS_BETWEEN, RUNQLAT},
    };
    struct bar bars[LENGTH_OF(shown)];

    for (size_t i = 0; i < LENGTH_OF(shown); i++) {
        const struct comparison *trial = &trials[shown[i].trial];
        const enum way way = shown[i].way;

        bars[i] = (struct bar){trial->events ? trial->title : "Waiting for a CPU", way_name(way),
                               comparison_added_ns(trial, way).value, way < PERF_BPF};
    }
    chart_write(text(bench, "%s/switch-cost.svg", bench->folder), bars, LENGTH_OF(bars));
}

static void report(struct bench *bench, struct comparison *trials)
{
    printf("\nAdded ns for each switch, ± the standard error:\n");
    comparisons_print(trials, DEFAULTS_BETWEEN, false);
    comparisons_print(trials + DEFAULTS_BETWEEN, TRIALS - DEFAULTS_BETWEEN, false);
    printf("\n| Work | Ratio | |\n|---|---|--:|\n");
    print_ratio(&trials[FOUR_EVENTS], CGTALLY, PERF_BPF);
    print_ratio(&trials[EIGHT_EVENTS], CGTALLY, PERF_BPF);
    print_ratio(&trials[DEFAULTS_BETWEEN], CGTALLY_BLAME, RUNQLAT);
    print_ratio(&trials[DEFAULTS_WITHIN], CGTALLY, EMPTY_HOOK);
    write_chart(bench, trials);
}

void bench_switches(struct bench *bench)
{
    const uint32_t ours = WAY(CGTALLY), with_peer = ours | WAY(PERF_BPF);
    const uint32_t with_peers = with_peer | WAY(PERF_CGROUP_EVENTS);
    const uint32_t floors = WAY(NOTHING) | WAY(EMPTY_HOOK);
    const uint32_t waiting =
        WAY(EMPTY_HOOK) | ours | WAY(CGTALLY_PER_PROCESS) | WAY(CGTALLY_BLAME) | WAY(RUNQLAT);
    struct comparison trials[TRIALS] = {
        [FOUR_EVENTS] = {"4 software events", FOUR, "pair",
                         floors | with_peers | WAY(CGTALLY_PERF_EVENT)},
        [EIGHT_EVENTS] = {"8 software events", EIGHT, "pair", with_peers},
        [WITH_MSR] = {"3 software events and msr/tsc/", MSR, "pair", with_peer},
        [FOUR_WITHIN] = {"4 events, within one cgroup", FOUR, "pair",
                         WAY(EMPTY_HOOK) | with_peer | WAY(CGTALLY_PERF_EVENT)},
        [MIX] = {"8 events, 500 busy cgroups of 32 KiB each", EIGHT, "mix", with_peer},
        [DEEP] = {"4 events, depth 20", FOUR, "deep", ours},
        [MANY] = {"4 events, 10,000 cgroups", FOUR, "many", ours, MANY_CGROUPS},
        [DEFAULTS_BETWEEN] = {"Default metrics, between cgroups", NULL, "pair", waiting},
        [DEFAULTS_WITHIN] = {"Default metrics, within one cgroup", NULL, "pair", waiting},
    };
    const struct ring pair = ring_in(bench, "pair/in/x", 2, 0);
    const struct ring one = {ARGV(pair.cgroups[0], pair.cgroups[0]), 2, 0};
    const struct ring rings[TRIALS] = {
        [FOUR_EVENTS] = pair,
        [EIGHT_EVENTS] = pair,
        [WITH_MSR] = pair,
        [FOUR_WITHIN] = one,
        [MIX] = ring_in(bench, "mix/in/x", MIX_CGROUPS, MIX_BYTES),
        [DEEP] = ring_in(bench, "deep/3/4/5/6/7/8/9/10/11/12/13/14/15/16/17/18/19/x", 2, 0),
        [MANY] = ring_in(bench, "many/in/x", 2, 0),
        [DEFAULTS_BETWEEN] = pair,
        [DEFAULTS_WITHIN] = one,
    };

    for (uint32_t i = 0; i < bench->rounds * TRIALS; i++) {
        if (i % TRIALS != MANY)
            run_round(bench, &trials[i % TRIALS], &rings[i % TRIALS]);
    }
    /* Last, since so many cgroups slow down every tool's start. */
    cgroup_make_many(bench, "many", MANY_CGROUPS);
    for (uint32_t round = 0; round < bench->rounds; round++)
        run_round(bench, &trials[MANY], &rings[MANY]);
    report(bench, trials);
    cgroup_remove(cgroup_make(bench, ""));
}
