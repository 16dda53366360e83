/* The budget against a simulated machine, where a load is the hook's share of an attached CPU. */
#include "base/array.h"
#include "base/clock.h"
#include "count/bpf/budget.h"
#include "support/harness.h"

struct outcome {
    double spent_ns, attached_ns, elapsed_ns;
    double early_windows, windows;
    uint32_t changes;
};

static struct outcome simulate(struct budget *budget, double load, uint64_t toggle_ns,
                               uint64_t length_ns)
{
    const uint64_t end = budget->period_start_ns + length_ns;
    struct outcome outcome = {0};

    while (budget->period_start_ns < end) {
        const uint64_t window = budget->window_end_ns - budget->window_start_ns;
        const uint64_t period = budget->period_end_ns - budget->period_start_ns;
        const struct budget_spending spent = {window, (uint64_t)(load * (double)window), toggle_ns};

        outcome.spent_ns += (double)(spent.hook_ns + (budget_is_exact(budget) ? 0 : toggle_ns));
        outcome.attached_ns += (double)window;
        outcome.elapsed_ns += (double)period;
        outcome.windows++;
        outcome.early_windows +=
            budget->window_start_ns - budget->period_start_ns < (period - window) / 2;
        outcome.changes += budget_next_period(budget, spent, budget->period_end_ns);
    }
    return outcome;
}

static struct budget one_percent(void)
{
    struct budget budget;

    budget_init(&budget, 1, 12345, NS_PER_SECOND);
    return budget;
}

Test(budget, stays_exact_while_under_it)
{
    struct budget budget = one_percent();
    const struct outcome outcome = simulate(&budget, 0.0099, 0, 60 * NS_PER_SECOND);

    cr_assert_eq(outcome.attached_ns, outcome.elapsed_ns);
    cr_assert_eq(outcome.changes, 0);
}

Test(budget, a_short_burst_is_paid_from_savings)
{
    struct budget budget = one_percent();

    simulate(&budget, 0.001, 0, NS_PER_SECOND);
    cr_assert_eq(simulate(&budget, 0.04, 0, 100 * NS_PER_MS).changes, 0);
}

Test(budget, holds_any_storm_with_any_cost_of_attaching)
{
    const double loads[] = {0.012, 0.05, 0.15, 0.6};
    const uint64_t toggles[] = {50 * NS_PER_US, NS_PER_MS, 5 * NS_PER_MS};

    for (size_t l = 0; l < LENGTH_OF(loads); l++) {
        for (size_t t = 0; t < LENGTH_OF(toggles); t++) {
            struct budget budget = one_percent();
            const struct outcome outcome =
                simulate(&budget, loads[l], toggles[t], 120 * NS_PER_SECOND);

            assert_between(outcome.spent_ns / outcome.elapsed_ns, 0.005, 0.01);
            cr_assert_eq(outcome.changes, 1);
        }
    }
}

Test(budget, places_windows_at_random_and_returns_to_exact_counts)
{
    struct budget budget = one_percent();
    const struct outcome storm = simulate(&budget, 0.15, 0, 100 * NS_PER_SECOND);

    assert_between(storm.early_windows / storm.windows, 0.4, 0.6);
    simulate(&budget, 0.009, 0, 3 * NS_PER_SECOND);
    cr_assert(budget_is_exact(&budget));
}

Test(budget, holds_a_storm_that_comes_in_gusts)
{
    struct budget budget = one_percent();
    uint16_t seed[3] = {7, 8, 9};
    double spent_ns = 0, elapsed_ns = 0;

    /* The hook takes 20% half of the time: a short window meets a gust or misses it. */
    for (uint32_t period = 0; period < 5000; period++) {
        const bool is_short = budget.window_end_ns - budget.window_start_ns < 10 * NS_PER_MS;
        const struct outcome outcome =
            simulate(&budget, is_short ? 0.2 * (double)(nrand48(seed) % 2) : 0.1, 0, 1);

        spent_ns += outcome.spent_ns;
        elapsed_ns += outcome.elapsed_ns;
    }
    assert_between(spent_ns / elapsed_ns, 0.002, 0.01);
}
