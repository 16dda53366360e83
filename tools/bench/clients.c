/* What ten `stat`s add to a switch beside an exporter: on its counters, and on their own. */
#include <signal.h>

#include "compare.h"

#define EVENTS    "cpu-clock,cs,migrations,faults"
#define SAMPLE_NS (40 * NS_PER_MS)

enum {
    CLIENTS = 10,
    SHARED_ROUNDS = 25,
    OWN_ROUNDS = 3, /* it needs few to show */
};

static struct estimate measure(struct bench *bench, struct running_ring ring, const char *source,
                               const char *socket, uint32_t rounds)
{
    const char *const *start = ARGV(bench->cgtally, "stat", "--source", source, "--socket", socket);
    double *added_ns = allocate(bench, rounds, sizeof(*added_ns));

    for (uint32_t round = 0; round < rounds; round++) {
        struct tool tools[CLIENTS];
        batches with = {0}, without = {0};
        double yardstick;

        ring_sample(ring, SAMPLE_NS, &without);
        for (size_t i = 0; i < CLIENTS; i++)
            tools[i] = tool_start_counting(bench, start, EVENTS, cgroup_pattern(bench, "shared"));
        ring_sample(ring, 2 * SAMPLE_NS, &with);
        for (size_t i = 0; i < CLIENTS; i++)
            tool_finish(&tools[i]);
        if (tool_count(bench, &tools[CLIENTS - 1], "cs", "/a") < 2)
            fail("a client did not count the switches");
        ring_sample(ring, SAMPLE_NS, &without);

        const double added = undisturbed_cost(bench, &with, &yardstick) -
                             undisturbed_cost(bench, &without, &yardstick);

        added_ns[round] = added * yardstick;
    }
    return estimate_of(added_ns, rounds);
}

void bench_clients(struct bench *bench)
{
    const char *socket = text(bench, "%s/socket", bench->folder);
    const struct ring pair = {ARGV(cgroup_make(bench, "shared/a"), cgroup_make(bench, "shared/b")),
                              2};
    struct tool serve = tool_start(bench, ARGV(bench->cgtally, "serve", "--listen", "127.0.0.1:0",
                                               "-e", EVENTS, "--socket", socket));

    tool_await(&serve, "/metrics");

    const struct running_ring ring = ring_start(bench, &pair);
    const struct estimate shared = measure(bench, ring, "daemon", socket, SHARED_ROUNDS);
    const struct estimate own = measure(bench, ring, "bpf", socket, OWN_ROUNDS);

    ring_stop(ring);
    kill(serve.pid, SIGTERM);
    tool_finish(&serve);
    printf("\n| Ten `stat`s beside `serve` | Added ns per switch between cgroups |\n|---|--:|\n"
           "| On its counters | %.0f ± %.0f |\n| On their own | %.0f ± %.0f |\n",
           shared.value, shared.standard_error, own.value, own.standard_error);
    cgroup_remove(cgroup_make(bench, ""));
}
