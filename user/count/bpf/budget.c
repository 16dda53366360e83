#include "count/bpf/budget.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"

#define FIRST_PERIOD_NS    (20 * NS_PER_MS)
#define SHORTEST_PERIOD_NS (100 * NS_PER_MS)
#define SHORTEST_WINDOW_NS (200 * NS_PER_US)
#define CREDIT_SPAN_NS     (500 * NS_PER_MS)

/* Of the budget. The rest is for what the estimate cannot see, such as software counters' own work.
 */
#define PART_FOR_HOOK    0.55
#define PART_FOR_TOGGLES 0.2
/* What is left of a load after one period. */
#define LOAD_MEMORY 0.85
/* A new duty costs a snapshot, so one within this factor of the old is not worth it. */
#define DUTY_TOLERANCE 1.25

static void lay_out(struct budget *budget, double period_ns, uint64_t now_ns)
{
    const double window_ns = fmax(period_ns * budget->duty, (double)SHORTEST_WINDOW_NS);
    /* A window that cannot shrink further gets a longer period instead. */
    const double whole_ns = window_ns / budget->duty;

    budget->period_start_ns = now_ns;
    budget->period_end_ns = now_ns + (uint64_t)whole_ns;
    /* At a random place, so that it cannot keep step with a periodic workload. */
    budget->window_start_ns = now_ns + (uint64_t)(erand48(budget->random) * (whole_ns - window_ns));
    budget->window_end_ns = budget->window_start_ns + (uint64_t)window_ns;
}

void budget_init(struct budget *budget, double percent, uint64_t seed, uint64_t now_ns)
{
    *budget = (struct budget){
        .share = percent / 100,
        .duty = 1,
        .credit_ns = percent / 100 * (double)SHORTEST_PERIOD_NS,
        .random = {(uint16_t)seed, (uint16_t)(seed >> 16), (uint16_t)(seed >> 32)},
    };
    lay_out(budget, (double)FIRST_PERIOD_NS, now_ns);
}

static double wanted_duty(struct budget *budget, struct budget_spending spent, uint64_t now_ns)
{
    const double earned_ns = budget->share * (double)(now_ns - budget->period_start_ns);
    const uint64_t cost_ns = spent.hook_ns + (budget_is_exact(budget) ? 0 : spent.toggle_ns);

    budget->credit_ns = fmin(budget->credit_ns + earned_ns - (double)cost_ns,
                             budget->share * (double)CREDIT_SPAN_NS);
    /* One quiet window may only have fallen between a storm's gusts. */
    if (spent.attached_ns > 0)
        budget->load =
            fmax((double)spent.hook_ns / (double)spent.attached_ns, budget->load * LOAD_MEMORY);
    if (budget->credit_ns >= 0 && (budget_is_exact(budget) || budget->load <= budget->share))
        return 1;
    return PART_FOR_HOOK * budget->share / fmax(budget->load, budget->share);
}

bool budget_next_period(struct budget *budget, struct budget_spending spent, uint64_t now_ns)
{
    const double duty = wanted_duty(budget, spent, now_ns);
    const bool changes = (duty >= 1) != budget_is_exact(budget) ||
                         duty > budget->duty * DUTY_TOLERANCE ||
                         duty < budget->duty / DUTY_TOLERANCE;
    double period_ns = (double)SHORTEST_PERIOD_NS;

    if (changes)
        budget->duty = duty;
    if (!budget_is_exact(budget))
        period_ns = fmax(period_ns, (double)spent.toggle_ns / (budget->share * PART_FOR_TOGGLES));
    lay_out(budget, period_ns, now_ns);
    return changes;
}
