/* What the hook costs on this machine, by measurement. */
#pragma once

#include "count/bpf/counters.h"

/*
 * The ns that the hook adds to a switch before it charges anything. A program cannot time its own
 * dispatch, so two threads hand one CPU back and forth, with the hook and without. It takes some
 * tens of milliseconds, and leaves counts in the current bank.
 */
int hook_cost_measure(struct bpf_counters *counters, double *dispatch_ns, struct error *err);

/* All that the hook has cost on a CPU: dispatch for each switch, and the charges that it timed. */
double hook_cost_between(const struct cpu_statistics *before, const struct cpu_statistics *after,
                         double dispatch_ns);
