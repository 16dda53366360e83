/* When the hook is attached: always, or in a budget's windows. And what that has cost. */
#pragma once

#include "count/bpf/budget.h"
#include "count/bpf/counters.h"

/* Start as {.counters = counters}. */
struct bpf_windows {
    struct bpf_counters *counters;
    double dispatch_ns; /* from hook_cost_measure() */
    struct budget budget;
    struct budget_spending spent;        /* in this period; no time attached means no window yet */
    struct cpu_statistics *period_start; /* by CPU */
    uint64_t accounted_ns;               /* up to when time is booked as covered or not */
    uint64_t covered_ns, uncovered_ns;   /* since the last bpf_windows_book() */
    uint64_t toggles_ns;                 /* CPU time of attaching and detaching, likewise */
    uint64_t attach_ns;
};

/* Attaches the hook, and begins a budget anew. */
int bpf_windows_start(struct bpf_windows *windows, struct error *err);

/* Under a budget: opens or closes a window if it is time, and says when to come again. */
int bpf_windows_follow(struct bpf_windows *windows, uint64_t *deadline, struct error *err);

/* Under a budget, before a flush: sees to it that the snapshot has had a window, and ends it. */
int bpf_windows_finish(struct bpf_windows *windows, struct error *err);

/* The estimated cost since the last bank was read. */
uint64_t bpf_windows_overhead(const struct bpf_windows *windows);

/* After reading a bank: adds the time without a window to the context. False if there was any. */
bool bpf_windows_book(struct bpf_windows *windows);
