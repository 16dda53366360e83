/* One performance monitoring unit, as sysfs describes it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cpu_set.h"
#include "base/error.h"

enum {
    PMU_NAME_SIZE = 64,
    PMU_CONFIG_WORDS = 4,
};

enum pmu_kind {
    PMU_OTHER,  /* counts on any CPU: software, tracepoint, msr, ibs_op */
    PMU_CORE,   /* a CPU's own counters, which the legacy hardware events go to */
    PMU_UNCORE, /* shared by several CPUs, and opened only on those of its cpumask */
};

struct pmu {
    const char *name;
    const char *alias;      /* a second name; "" for none */
    const char *identifier; /* the revision that a table's Compat is about; "" for none */
    const char *cpuid;      /* of a core PMU's CPUs, else the machine's; "" if unknown */
    uint32_t type;
    enum pmu_kind kind;
    struct cpu_set cpus; /* every possible CPU, unless sysfs names some */
    struct pmu_store *store;
};

/* Where a term's value goes: its bits fill those of the mask from the lowest up. */
struct pmu_format {
    const char *name;
    uint32_t word; /* 0 for config, 1 for config1, ... */
    uint64_t mask;
};

struct pmu_event {
    const char *name;
    const char *terms;
    const char *unit; /* "" for none */
    double scale;
    bool per_package;
    bool gauge; /* .snapshot */
};

struct pmu_capability {
    const char *name, *value;
};

/*
 * These read sysfs the first time that they are asked, so one machine is for one thread at a time.
 * Lists are sorted by name. What is returned lives as long as the machine.
 */
int pmu_formats(const struct pmu *pmu, const struct pmu_format **formats, size_t *count,
                struct error *err);
int pmu_events(const struct pmu *pmu, const struct pmu_event **events, size_t *count,
               struct error *err);
int pmu_capabilities(const struct pmu *pmu, const struct pmu_capability **capabilities,
                     size_t *count, struct error *err);

/* Each leaves NULL if there is none. An event's name may be in any letter case. */
int pmu_find_format(const struct pmu *pmu, const char *name, const struct pmu_format **out,
                    struct error *err);
int pmu_find_event(const struct pmu *pmu, const char *name, const struct pmu_event **out,
                   struct error *err);

/* "core", "uncore" or "other". */
const char *pmu_kind_name(enum pmu_kind kind);

/* As sysfs writes it: "config1:0-7,32-35". */
void pmu_format_describe(const struct pmu_format *format, struct buffer *out);

/* A name without the "uncore_" that it may start with. */
const char *pmu_short_name(const char *name);

/* The length of a name without its instance suffix: "uncore_imc" of "uncore_imc_3". */
size_t pmu_stem_length(const char *name);

/* Whether `text` is empty or numbers an instance: "3", "_12", "_a0f". */
bool pmu_is_instance_suffix(const char *text);
