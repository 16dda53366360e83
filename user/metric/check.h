/* Reads a whole tree of vendor tables, for every architecture, and says what is wrong in it. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

struct check_totals {
    size_t models, systems; /* folders of CPUs, and of system PMUs */
    size_t events, metrics, thresholds;
    size_t valid_per_cgroup;
    size_t kernel_names; /* uses of events that only a machine's sysfs can define */
    size_t flaws;        /* it is read, but names something undefined or is defined twice */
    size_t errors;       /* it cannot be read or compiled */
};

/* Adds a finding to `out` for each flaw and error. Those are no failure of the call. */
int check_tables(const char *tree, struct buffer *out, struct check_totals *totals,
                 struct error *err);
