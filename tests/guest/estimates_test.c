/*
 * Cgroups that run for moments under multiplexing, where plain scaling comes out far too low. The
 * truth is one more copy of the event, which is pinned and so never scaled. It runs on the stand-in
 * PMUs, where the cgroups move between four CPUs, and on the arm64 guest's one.
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "guest/standin.h"
#include "support/exporter.h"

enum {
    CGROUPS = 6,
    BURST_INSTRUCTIONS = 50000,
};

#define TRUTH "instructions:uD"

struct platform {
    uint32_t cpus, free_counters;
    uint64_t config, config_step; /* of raw events that all count instructions */
};

static struct platform platform;

static void set_up(void)
{
    require_guest();
    platform = layout_is("pmu") ? (struct platform){STANDIN_CPUS, 3, 0x1c0, 0x100}
                                : (struct platform){1, 5, 0x10008, 0x10000};
    if (layout_is("pmu"))
        standin_load("");
    for (uint32_t i = 0; i < CGROUPS; i++)
        test_cgroup_make(textf("%u", i));
}

TestSuite(estimates, .init = set_up);
TestSuite(slow_estimates, .init = set_up);

static const char *copy_name(uint32_t copy)
{
    return textf("r%" PRIx64 ":u", platform.config + copy * platform.config_step);
}

/* Each copy runs for one part in `turns`. */
static const char *events_for(uint32_t turns)
{
    const char *text = TRUTH;

    for (uint32_t i = 0; i < turns * platform.free_counters; i++)
        text = textf("%s,%s", text, copy_name(i));
    return text;
}

/* A burst every 7 to 12 ms. On the stand-in PMUs each cgroup has a rate of its own. */
static void run_light_load(uint32_t bursts)
{
    struct process *loads[CGROUPS];

    for (uint32_t i = 0; i < CGROUPS; i++) {
        const char *const *argv =
            ARGV(WORKLOAD, "nice", textf("%u", i), "join", test_cgroup_directory(textf("%u", i)),
                 "repeat", textf("%u", bursts / platform.cpus));

        for (uint32_t cpu = 0; cpu < platform.cpus; cpu++)
            argv =
                argv_join(argv, ARGV("pin", textf("%u", (cpu + i) % platform.cpus), "instructions",
                                     textf("%d", BURST_INSTRUCTIONS), "pause", textf("%u", 7 + i)));
        loads[i] = process_start(&(struct launch){.argv = argv});
    }
    for (uint32_t i = 0; i < CGROUPS; i++)
        assert_status(loads[i], 0);
}

typedef double total_reader(struct json_rows rows, const char *event, const char *cgroup);

/* The estimates must be within 5% of the truth on average, and each cgroup's within 10%. */
static void assert_accurate(struct json_rows rows, total_reader *read, uint32_t turns,
                            const char *what)
{
    const uint32_t copies = turns * platform.free_counters;
    double means[CGROUPS] = {0}, mean = 0, least = INFINITY, most = 0;

    printf("%s, %.0f%% running: of the truth", what, 100.0 / turns);
    for (uint32_t i = 0; i < CGROUPS; i++) {
        const char *const path = test_cgroup_path(textf("%u", i));
        const struct json_rows own = json_rows_where(rows, "cgroup", path);
        const double truth = read(own, TRUTH, path);

        for (uint32_t copy = 0; copy < copies; copy++) {
            const double ratio = read(own, copy_name(copy), path) / truth;

            means[i] += ratio / copies;
            least = fmin(least, ratio);
            most = fmax(most, ratio);
        }
        printf(" %.3f", means[i]);
    }
    printf(" on average; single events from %.3f to %.3f\n", least, most);
    fflush(stdout);
    for (uint32_t i = 0; i < CGROUPS; i++) {
        assert_close(means[i], 1, 0.1);
        mean += means[i] / CGROUPS;
    }
    assert_close(mean, 1, 0.05);
}

static void check_recording(uint32_t turns, uint32_t bursts)
{
    const char *const path = scratch_path("recording");
    struct process *record =
        start_program(CGTALLY, "record", "-v", "-o", path, "-I", "20", "--source", "bpf", "-e",
                      events_for(turns), "--for-each-cgroup", test_cgroup_pattern());

    process_await(record, "counters; source");
    sleep_ms(200);
    run_light_load(bursts);
    assert_status(process_stop(record, SIGINT), 0);
    assert_accurate(json_rows_parse(assert_status(run_cgtally("report", "-j", "-i", path), 0)->out),
                    total_of, turns, "20 ms intervals");
}

Test(estimates, light_cgroups_at_a_quarter_of_the_time)
{
    check_recording(4, 200);
}

Test(slow_estimates, light_cgroups_at_a_twelfth_of_the_time)
{
    check_recording(12, 400);
}

Test(slow_estimates, light_cgroups_in_the_sum_of_short_intervals)
{
    struct stat_run *run =
        stat_begin("-I", "100", "-e", events_for(4), "--for-each-cgroup", test_cgroup_pattern());

    run_light_load(400);
    assert_accurate(stat_end(run), total_of, 4, "the sum of stat's intervals");
}

static double ledger_total(struct json_rows rows, const char *event, const char *cgroup)
{
    return json_number(
        json_object_object_get(json_row(rows, "type", "shutdown", "cgroup", cgroup), "totals"),
        event);
}

Test(slow_estimates, light_cgroups_in_the_ledger)
{
    const char *const path = scratch_path("ledger");
    const struct served served =
        serve_begin("-e", events_for(4), "--for-each-cgroup", test_cgroup_pattern(), "--ledger",
                    path, "--ledger-interval", "100ms");

    run_light_load(200);
    serve_end(served);
    assert_accurate(json_rows_parse(read_text(path)), ledger_total, 4, "the ledger");
}

Test(estimates, the_self_test_passes_on_this_pmu)
{
    const struct process *run = run_cgtally("probe", "--self-test", "-j");
    const struct json_rows rows = json_rows_parse(run->out);

    cr_assert(run->status == 0 && json_rows_where(rows, "result", "ok").count == rows.count, "%s%s",
              run->out, run->err);
    cr_assert_eq(json_rows_where(rows, "event", "instructions:u", "worker", "light-1").count, 2);
}
