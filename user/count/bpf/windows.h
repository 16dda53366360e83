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
    uint64_t accounted_ns;               /* up to when time is accounted as covered or not */
    uint64_t covered_ns, uncovered_ns;   /* since the last bpf_windows_account() */
    uint64_t toggles_ns;                 /* CPU time of attaching and detaching, likewise */
    uint64_t attach_ns;
    bool duty_changed; /* counts from before and after need snapshots of their own */
};

/* Attaches the hook, and begins a budget anew. */
int bpf_windows_start(struct bpf_windows *windows, struct error *err);

/* Under a budget: opens or closes a window if it is time, and says when to come again. */
int bpf_windows_follow(struct bpf_windows *windows, uint64_t *deadline, struct error *err);

/* Under a budget, before a flush: sees to it that the snapshot has had a window, and ends it. */
int bpf_windows_finish(struct bpf_windows *windows, struct error *err);

/* The estimated cost since the last buffer was read. */
uint64_t bpf_windows_overhead(const struct bpf_windows *windows);

/* After draining a buffer: notes in the span how long the hook was detached. False if it was. */
bool bpf_windows_account(struct bpf_windows *windows, struct span *span);

/*
 * The ns that the hook adds to a switch before it charges anything. A program cannot time its own
 * dispatch, so two threads play ping-pong on one CPU, with the hook and without. It takes some tens
 * of milliseconds, and leaves counts in the current buffer.
 */
int hook_cost_measure(struct bpf_counters *counters, double *dispatch_ns, struct error *err);

/* All that the hook has cost on a CPU: dispatch for each switch, and the charges that it timed. */
double hook_cost_between(const struct cpu_statistics *before, const struct cpu_statistics *after,
                         double dispatch_ns);
