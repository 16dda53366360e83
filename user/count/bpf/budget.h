/* Decides when to count so that counting stays within a share of each CPU. It only calculates. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Time is cut into periods. Each has one window, which is all of it while counts are exact. */
struct budget {
    double share; /* of a CPU; 0.01 for --budget 1 */
    double duty;  /* the window's part of the period */
    double load;  /* the hook's share of a CPU while attached, at its recent height */
    double
        credit_ns; /* savings let a short burst be counted exactly; a debt must be paid off first */
    uint64_t period_start_ns, window_start_ns, window_end_ns, period_end_ns;
    uint16_t random[3];
};

/* What the period that ends has cost. */
struct budget_spending {
    uint64_t attached_ns;
    uint64_t hook_ns;   /* on the CPU where the hook took most */
    uint64_t toggle_ns; /* of attaching and detaching once */
};

void budget_init(struct budget *budget, double percent, uint64_t seed, uint64_t now_ns);

/*
 * Lays out the next period from `now_ns`. Returns true if the duty has changed: counts from before
 * and after must then be scaled apart.
 */
bool budget_next_period(struct budget *budget, struct budget_spending spent, uint64_t now_ns);

static inline bool budget_is_exact(const struct budget *budget)
{
    return budget->duty >= 1;
}
