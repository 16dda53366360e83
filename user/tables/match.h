/* The three ways in which a table says what it is for: by CPU id, by Unit and by Compat. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "machine/machine.h"

struct metric_definition;

/* Whether a mapfile's pattern takes this id: 1, 0, or a failure if the pattern is wrong. */
int table_cpuid_matches(const char *arch, const char *pattern, const char *cpuid,
                        struct error *err);

/* Refuses a Compat that is neither prefixes with ';' between nor a regular expression. */
int table_check_compat(const char *compat, struct error *err);

/*
 * Whether the machine has the PMU that an entry asks for: 1, 0 or a failure. `name` is what its
 * Unit stands for, and either that or `compat` may be NULL for any.
 */
int table_selects_machine(const char *name, const char *compat, const struct machine *machine,
                          struct error *err);

/* Whether a metric's Unit names this PMU and its Compat does not take it: 1, 0 or a failure. */
int table_rules_out_revision(const struct metric_definition *metric, const struct pmu *pmu,
                             struct error *err);

/* Whether an entry's PMU, which may be NULL, is one kind of core of an Intel hybrid CPU. */
bool table_is_hybrid_core(const char *name);
