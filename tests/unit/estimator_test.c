/* Estimates under multiplexing, against a simulated PMU whose truth is known. */
#include <string.h>

#include "base/clock.h"
#include "support/view_rig.h"

enum {
    CGROUPS = 6,
    CPUS = 4,
    TURN_US = 4000,
};

#define CYCLES .session.events = TEXTS("cycles")

struct simulation {
    uint32_t turns;       /* the counter runs in one of this many */
    uint32_t interval_us; /* of a snapshot */
    uint32_t intervals;
    bool cpu_ratio; /* each slice has its CPU's times, as where BPF cannot read a counter's */
    bool resets;    /* the result is the sum of the intervals, not one total */
};

static unsigned short seed[3] = {7, 8, 9};

static bool is_on(const struct simulation *simulation, uint64_t us, uint32_t cpu)
{
    return (us / TURN_US + cpu) % simulation->turns == 0;
}

static double share_on(const struct simulation *simulation, uint64_t start_us, uint32_t cpu)
{
    uint32_t on_us = 0;

    for (uint64_t us = start_us; us < start_us + simulation->interval_us; us += 1000)
        on_us += is_on(simulation, us, cpu) ? 1000 : 0;
    return (double)on_us / simulation->interval_us;
}

static const char *path_of(uint32_t cgroup)
{
    static const char *const paths[CGROUPS] = {"/l/0", "/l/1", "/l/2", "/l/3", "/l/4", "/l/5"};

    return paths[cgroup];
}

/* Each cgroup has a rate of its own, and its brief slices have twice that. Returns the truth. */
static uint64_t add_slice(struct rig *rig, const struct simulation *simulation, uint32_t cgroup,
                          uint64_t us)
{
    const uint32_t cpu = (uint32_t)nrand48(seed) % CPUS;
    const bool brief = nrand48(seed) % 2, on = is_on(simulation, us, cpu);
    const uint64_t ns = (brief ? 20000 : 100000) + (uint64_t)nrand48(seed) % 20000;
    const uint64_t count = ns * (1 + cgroup) * (brief ? 2 : 1);
    const double share =
        simulation->cpu_ratio ? share_on(simulation, us - us % simulation->interval_us, cpu) : on;

    rig_scaled(rig, path_of(cgroup), cpu, "cycles", on ? count : 0, ns,
               (uint64_t)((double)ns * share));
    return count;
}

static double number_of(struct rig *rig, const char *path)
{
    const struct view_value value =
        rig_row(rig, path) ? rig_value(rig, path, "cycles") : (struct view_value){0};

    return value_has_number(&value) ? value.number : 0;
}

static void assert_unbiased(struct simulation simulation, double tolerance)
{
    struct rig *rig = rig_open(CYCLES);
    uint64_t next_us[CGROUPS] = {0};
    double truths[CGROUPS] = {0}, estimates[CGROUPS] = {0}, mean = 0;

    for (uint64_t interval = 1; interval <= simulation.intervals; interval++) {
        for (uint32_t i = 0; i < CGROUPS; i++) {
            for (; next_us[i] < interval * simulation.interval_us;
                 next_us[i] += 7000 + (uint64_t)nrand48(seed) % 5000)
                truths[i] += (double)add_slice(rig, &simulation, i, next_us[i]);
        }
        rig_commit(rig);
        for (uint32_t i = 0; i < CGROUPS; i++) {
            const double number = number_of(rig, path_of(i));

            cr_assert(simulation.resets || number >= estimates[i], "a total fell");
            estimates[i] = number + (simulation.resets ? estimates[i] : 0);
        }
        if (simulation.resets)
            view_reset(rig->view);
    }
    for (uint32_t i = 0; i < CGROUPS; i++) {
        assert_between(estimates[i] / truths[i], 1 - 3 * tolerance, 1 + 3 * tolerance);
        mean += estimates[i] / truths[i] / CGROUPS;
    }
    assert_between(mean, 1 - tolerance, 1 + tolerance);
}

Test(estimator, light_cgroups_are_right_on_average_at_any_interval)
{
    assert_unbiased((struct simulation){4, 2000, 3000, false, false}, 0.01);
    assert_unbiased((struct simulation){12, 20000, 500, false, false}, 0.02);
    assert_unbiased((struct simulation){12, 1000000, 10, false, false}, 0.02);
}

Test(estimator, intervals_add_up_to_the_truth)
{
    assert_unbiased((struct simulation){4, 20000, 500, false, true}, 0.02);
    assert_unbiased((struct simulation){12, 20000, 1000, false, true}, 0.02);
}

/* Only the number of slices that were on tells the count then, so it takes more of them. */
Test(estimator, with_only_the_cpus_ratio_they_are_still_right_on_average)
{
    assert_unbiased((struct simulation){4, 20000, 1500, true, false}, 0.04);
    assert_unbiased((struct simulation){12, 20000, 4000, true, false}, 0.04);
}

Test(estimator, a_parents_loan_is_settled_at_the_first_measurement)
{
    struct rig *rig = rig_open(CYCLES);

    rig_scaled(rig, "/p/fast", 0, "cycles", 3000, 1000, 1000);
    rig_scaled(rig, "/p/slow", 0, "cycles", 0, 1000, 0);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/p", "cycles").count, 6000);
    cr_assert_eq(rig_value(rig, "/p/slow", "cycles").reason, REASON_NEVER_SCHEDULED);
    rig_scaled(rig, "/p/slow", 0, "cycles", 1000, 1000, 1000);
    rig_scaled(rig, "/p/slow", 1, "cycles", 0, 8000, 0);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/p/slow", "cycles").count, 10000);
}

Test(estimator, endless_totals_get_a_marked_hole_once_a_counter_stops_taking_turns)
{
    struct rig *rig = rig_open(CYCLES, .incarnations = true);

    rig_scaled(rig, "/a", 0, "cycles", 1000, NS_PER_SECOND, NS_PER_SECOND);
    rig_commit(rig);
    for (uint32_t i = 0; i < 10; i++) {
        rig_scaled(rig, "/a", 0, "cycles", 0, NS_PER_SECOND, 0);
        rig_commit(rig);
    }
    cr_assert_eq(rig_value(rig, "/a", "cycles").count, 3000);
    cr_assert(rig_value(rig, "/a", "cycles").incomplete);
}

Test(estimator, an_interval_of_a_starved_counter_has_no_number)
{
    struct rig *rig = rig_open(CYCLES);

    rig_scaled(rig, "/a", 0, "cycles", 1000, NS_PER_SECOND, NS_PER_SECOND);
    rig_commit(rig);
    view_reset(rig->view);
    rig_scaled(rig, "/a", 0, "cycles", 0, NS_PER_SECOND, 0);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/a", "cycles").reason, REASON_NEVER_SCHEDULED);
}

Test(estimator, an_estimate_that_rests_on_very_little_says_so)
{
    struct rig *rig = rig_open(CYCLES);

    rig_scaled(rig, "/sound", 0, "cycles", 100, 400 * NS_PER_MS, 100 * NS_PER_MS);
    rig_scaled(rig, "/thin", 0, "cycles", 50, 400000, 100000);
    rig_commit(rig);

    const char *table = rig_print(rig, .format = FORMAT_TABLE);

    assert_contains(table, " ~400");
    assert_contains(table, " ~~200");
    assert_contains(table, "~~ rough");

    const char *json = rig_print(rig, .format = FORMAT_JSON);

    cr_assert_gt(strstr(json, "\"rough\" : true"), strstr(json, "\"/thin\""), "%s", json);
}

Test(estimator, a_formulas_inputs_cover_the_same_time)
{
    struct rig *rig = rig_open(.session.metrics = TEXTS("cpus_used"));
    const uint32_t clock = rig_counter(rig, "cpu-clock");

    rig_count(rig, "/a", 0, "cpu-clock", NS_PER_SECOND);
    rig_count(rig, "/a", 1, "cpu-clock", NS_PER_SECOND);
    rig_commit(rig);
    for (uint32_t i = 0; i < 9; i++) {
        rig->snapshot.counters[clock].status = COUNTER_DISABLED;
        rig_commit(rig);
    }

    const struct view_value used = rig_value(rig, "/a", "cpus_used");

    cr_assert(used.number == 2 && used.status == VALUE_SCALED && used.enabled == 10 * used.running);
    cr_assert_eq(rig_value(rig, "/a", "cpu-clock").count, 2 * NS_PER_SECOND);
}
