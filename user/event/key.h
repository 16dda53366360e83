/* A counter key is what a counter programs. Names are only spellings of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "machine/pmu.h"

struct machine;
struct perf_event_attr;

/* The `type` of events that user space works out; no kernel PMU has it. */
#define COUNTER_TYPE_TOOL UINT32_C(0xfffffffe)

enum {
    PRECISE_HIGHEST = 4, /* the P modifier: the highest level that opens */
};

/* A tool key's config[0]. Recordings store these numbers. */
enum tool_event {
    TOOL_DURATION_TIME = 1,
    TOOL_USER_TIME,
    TOOL_SYSTEM_TIME,
    TOOL_HAS_PMEM,
    TOOL_NUM_CORES,
    TOOL_NUM_CPUS,
    TOOL_NUM_CPUS_ONLINE,
    TOOL_NUM_DIES,
    TOOL_NUM_PACKAGES,
    TOOL_SLOTS,
    TOOL_SMT_ON,
    TOOL_SYSTEM_TSC_FREQ,
    TOOL_CORE_WIDE,
    TOOL_TARGET_CPU,
    TOOL_CPU_PERIODS,
    TOOL_THROTTLED_PERIODS,
    TOOL_THROTTLED_TIME,
    TOOL_CPU_PRESSURE_SOME,
    TOOL_CPU_PRESSURE_FULL,
    TOOL_MEMORY_PRESSURE_SOME,
    TOOL_MEMORY_PRESSURE_FULL,
    TOOL_IO_PRESSURE_SOME,
    TOOL_IO_PRESSURE_FULL,
    TOOL_MEMORY_CURRENT,
    TOOL_MEMORY_ANON,
    TOOL_MEMORY_FILE,
    TOOL_IO_READ_BYTES,
    TOOL_IO_WRITE_BYTES,
    TOOL_IO_READS,
    TOOL_IO_WRITES,
    TOOL_PIDS_CURRENT,
    TOOL_WAIT_TIME,
    TOOL_WAITS,
    TOOL_PREEMPTIONS,
    TOOL_WAIT_P50,
    TOOL_WAIT_P99,
    TOOL_WAIT_MAX,
};

/* How a counter's values combine over time. Recordings store the numbers of these three enums. */
enum counter_kind {
    KIND_TOTAL,    /* each snapshot has the increase, and they add up */
    KIND_GAUGE,    /* each snapshot has the current value, and the latest holds */
    KIND_CONSTANT, /* a fact about the machine */
};

/* What the raw count measures. */
enum counter_unit {
    UNIT_COUNT,    /* any perf event: formulas take the count as it is, as perf's do */
    UNIT_TIME,     /* nanoseconds, which formulas take as seconds */
    UNIT_CPU_TIME, /* the same, spent running on a CPU */
    UNIT_BYTES,
};

static inline bool unit_is_time(enum counter_unit unit)
{
    return unit == UNIT_TIME || unit == UNIT_CPU_TIME;
}

static inline const char *unit_name(enum counter_unit unit)
{
    return unit_is_time(unit) ? "ns" : unit == UNIT_BYTES ? "bytes" : "";
}

/* What one reading describes. */
enum counter_scope {
    SCOPE_CPU,  /* the tasks that ran on one CPU; it is enabled only while they run */
    SCOPE_HOST, /* hardware that no cgroup owns: uncore. Opened on its CPUs whatever the target */
    /* A whole cgroup or process, from the kernel's accounts; it is enabled all the time. */
    SCOPE_CGROUP,
    SCOPE_GLOBAL, /* one value holds for every row: duration_time and the constants */
};

/* What a counter's numbers mean. All zeroes describe an ordinary perf event. */
struct counter_traits {
    enum counter_kind kind;
    enum counter_unit unit;
    enum counter_scope scope;
};

/* Recordings store these bits. */
enum counter_exclude {
    EXCLUDE_USER = 1 << 0,
    EXCLUDE_KERNEL = 1 << 1,
    EXCLUDE_HYPERVISOR = 1 << 2,
    EXCLUDE_IDLE = 1 << 3,
    EXCLUDE_HOST = 1 << 4,
    EXCLUDE_GUEST = 1 << 5,
};

struct counter_key {
    char pmu[PMU_NAME_SIZE]; /* "cpu", "software", "uncore_imc_0", "tool"; empty if unresolved */
    uint32_t type;           /* perf_event_attr.type, or COUNTER_TYPE_TOOL */
    uint32_t exclude;        /* enum counter_exclude */
    uint32_t breakpoint;     /* bp_type; the address and length are config[1] and config[2] */
    uint64_t config[PMU_CONFIG_WORDS];
    uint64_t narrowing; /* a hash of its filter and its cpu= terms; 0 without any */
};

/* How a cgroup's count relates to those of the cgroups below it. */
enum counter_nesting {
    NESTING_SUM,     /* it holds theirs */
    NESTING_APART,   /* it is about the cgroup's own limit, and holds none of theirs */
    NESTING_OVERLAP, /* time in which any of them was stalled: it cannot be added or subtracted */
};

enum counter_nesting tool_event_nesting(uint64_t tool);

static inline enum counter_nesting counter_key_nesting(const struct counter_key *key)
{
    return key->type == COUNTER_TYPE_TOOL ? tool_event_nesting(key->config[0]) : NESTING_SUM;
}

static inline bool counter_key_is_tool(const struct counter_key *key, enum tool_event tool)
{
    return key->type == COUNTER_TYPE_TOOL && key->config[0] == tool;
}

/* The events about waiting for a CPU, which the BPF hook counts without a perf event. */
static inline bool counter_key_is_wait(const struct counter_key *key)
{
    return key->type == COUNTER_TYPE_TOOL && key->config[0] >= TOOL_WAIT_TIME &&
           key->config[0] <= TOOL_WAIT_MAX;
}

/* For those of them that a view reads from the histogram, the share of all waits; else 0. */
static inline double counter_key_wait_quantile(const struct counter_key *key)
{
    if (counter_key_is_tool(key, TOOL_WAIT_P50))
        return 0.5;
    return counter_key_is_tool(key, TOOL_WAIT_P99) ? 0.99 : counter_key_is_tool(key, TOOL_WAIT_MAX);
}

/*
 * Whether two keys count the same thing, at whatever privilege levels. PMUs are compared by name,
 * as their type numbers differ between boots. An unresolved PMU equals only an unresolved one of
 * the same type. Compare canonical keys to have `cycles` equal `cpu/cpu-cycles/`.
 */
bool counter_key_same_event(const struct counter_key *a, const struct counter_key *b);

/* The same event and the same exclude bits. */
bool counter_key_equal(const struct counter_key *a, const struct counter_key *b);

/* Makes it the key of another event: the part of its own that `text` describes. */
void counter_key_narrow(struct counter_key *key, const char *text);

/* Equal for keys of the same event. */
uint64_t counter_key_hash(const struct counter_key *key);

/* The key itself, or for a legacy hardware event the encoding that its PMU lists for it. */
int counter_key_canonical(const struct counter_key *key, const struct machine *machine,
                          struct counter_key *out, struct error *err);

/* Zeroes `attr`, then sets its size and all that the key says but config3, which old headers lack.
 */
void counter_key_to_attr(const struct counter_key *key, struct perf_event_attr *attr);

/* The reverse. The PMU stays unresolved if its type is dynamic and the machine does not list it. */
void counter_key_from_attr(struct counter_key *key, const struct perf_event_attr *attr,
                           const struct machine *machine);

/* The PMU that serves a type and config on this machine, or "". */
const char *counter_key_pmu_name(const struct machine *machine, uint32_t type, uint64_t config);
