/* All that names and formulas depend on: the CPUs, their identity, the PMUs and a few settings. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/cpu_set.h"
#include "base/error.h"
#include "machine/pmu.h"
#include "machine/roots.h"

enum {
    MACHINE_PMU_LIMIT = 8192,
    CACHE_LEVEL_LIMIT = 4,
};

/* The kernel's ids. A core's is unique only within its die, and a die's within its socket. */
struct cpu_place {
    int32_t socket, die, core, node;
    /* These are one more than the id, so that 0 is unknown, as it is in older recordings. */
    int32_t cluster;
    int32_t caches[CACHE_LEVEL_LIMIT]; /* from level 1 up */
};

/* The values behind the literals of metric formulas. */
struct machine_constants {
    uint64_t num_cpus; /* the highest present CPU's number, plus 1 */
    uint64_t num_cpus_online;
    uint64_t num_packages;
    uint64_t num_dies; /* 0 where the kernel knows no dies */
    uint64_t num_cores;
    uint64_t smt_on;
    uint64_t tsc_hz; /* 0 unless it is an Intel CPU */
    uint64_t slots;  /* an Arm core's issue width; 0 if unknown */
    uint64_t has_pmem;
    uint64_t nmi_watchdog;
    uint64_t hv_sockets, hv_cores_per_chip; /* of POWER's hv_24x7; 1 elsewhere */
};

struct machine {
    const char *arch;  /* as the vendor tables name it: "x86", "arm64", "powerpc", ... */
    const char *cpuid; /* as their mapfiles match it; "" if unknown */
    struct cpu_set possible, present, online;
    struct machine_constants constants;
    ARRAY(struct pmu *) pmus; /* core PMUs first, then by name, numbers in their order */
    ARRAY(struct cpu_place) places;
    struct tracepoints *tracepoints;
    struct arena arena;
};

/* A `cpuid` other than NULL replaces the CPU's own, and its form decides the architecture. */
int machine_load(struct machine **out, const struct machine_roots *roots, const char *cpuid,
                 struct error *err);
void machine_free(struct machine *machine);

/* Every id is -1 for a CPU that was offline, or does not exist. */
struct cpu_place machine_place(const struct machine *machine, uint32_t cpu);

/* Whether `cpus` holds all the online threads of each core that it touches. */
bool machine_covers_whole_cores(const struct machine *machine, const struct cpu_set *cpus);

/* Each returns NULL if there is none. */
const struct pmu *machine_find_pmu(const struct machine *machine, const char *name);
const struct pmu *machine_find_pmu_of_type(const struct machine *machine, uint32_t type);

/* They are the first of `pmus`. More than one makes a hybrid machine. */
size_t machine_core_pmu_count(const struct machine *machine);

/*
 * A machine that is described, not read: make one, fill in the CPU sets, set places and add PMUs,
 * then finish it. It never looks at the running system. An `arch` of NULL follows from `cpuid`.
 */
int machine_new(struct machine **out, const char *arch, const char *cpuid, struct error *err);
int machine_set_place(struct machine *machine, uint32_t cpu, struct cpu_place place,
                      struct error *err);

/* With `cpus` NULL it counts on every possible CPU. `out` may be NULL. */
int machine_add_pmu(struct machine *machine, const char *name, uint32_t type, enum pmu_kind kind,
                    const struct cpu_set *cpus, struct pmu **out, struct error *err);

/* Sorts the PMUs, and works out the constants that follow from the CPU sets and places. */
int machine_finish(struct machine *machine, struct error *err);

/* Which model of CPU this is, in the form that the vendor tables' mapfiles match. */

/* The architecture whose ids look like this one, or NULL. */
const char *cpu_identity_arch(const char *cpuid);

/* Sets `arch`, `cpuid` and the TSC's rate, and each PMU's `cpuid`. `given` may be NULL. */
int cpu_identity_load(struct machine *machine, const struct machine_roots *roots, const char *given,
                      struct error *err);

/* The ids that come from procfs; they are empty if a line is missing. */
void cpu_identity_of_riscv(struct buffer *id, const char *cpuinfo);
void cpu_identity_of_s390(struct buffer *id, const char *sysinfo, const char *service_levels);

/* The rate at the end of an x86 model name, "... @ 2.10GHz", in Hz; or 0. */
uint64_t cpu_identity_named_rate(const char *cpuinfo);

/* The formats and generic events that the kernel gives every core PMU of a family. */

/*
 * For a described machine whose sysfs was not kept. It knows Intel, AMD and Arm cores, and leaves
 * others as they are.
 */
int pmu_describe_known_core(struct pmu *pmu, const struct machine *machine, struct error *err);

/* A machine as JSON, so that a recording's names resolve with no access to where it was made. */

struct json_object;

/* Holds every PMU in full, and the tracepoints that were looked up so far. */
int machine_to_json(const struct machine *machine, struct json_object **out, struct error *err);

/* Checks everything, and keeps no reference to `json`. */
int machine_from_json(struct machine **out, struct json_object *json, struct error *err);

/* The kernel's tracepoints and their ids. */

struct tracepoint {
    const char *name; /* "sched:sched_switch" */
    uint64_t id;
};

struct tracepoint_list {
    ARRAY(const struct tracepoint *) found;
};

/*
 * Appends those that match two shell patterns, sorted by name; the caller frees the array. The
 * machine remembers them, and one that was described knows no others.
 *
 * Where tracefs is not mounted this uses a mount that is attached nowhere, if it may.
 */
int machine_find_tracepoints(const struct machine *machine, const char *system, const char *event,
                             struct tracepoint_list *list, struct error *err);

/* Tells a described machine of one. */
int machine_add_tracepoint(const struct machine *machine, const char *name, uint64_t id,
                           struct error *err);
