#include "event/event.h"

#include <strings.h>

#define CONSTANT                                                                                   \
    {                                                                                              \
        KIND_CONSTANT, UNIT_COUNT, SCOPE_GLOBAL                                                    \
    }
#define CPU_TIME                                                                                   \
    {                                                                                              \
        KIND_TOTAL, UNIT_CPU_TIME, SCOPE_CGROUP                                                    \
    }
/* These are in a cgroup's own files, as cgroup/stat_files.c tells. */
#define FILE_TOTAL(unit)                                                                           \
    {                                                                                              \
        KIND_TOTAL, unit, SCOPE_CGROUP                                                             \
    }
#define FILE_GAUGE(unit)                                                                           \
    {                                                                                              \
        KIND_GAUGE, unit, SCOPE_CGROUP                                                             \
    }
#define WAIT_QUANTILE                                                                              \
    {                                                                                              \
        KIND_GAUGE, UNIT_TIME, SCOPE_CGROUP                                                        \
    }
#define PRESSURE FILE_TOTAL(UNIT_TIME), NESTING_OVERLAP

static const struct {
    const char *name, *description;
    struct counter_traits traits;
    enum counter_nesting nesting;
} tools[] = {
    [TOOL_DURATION_TIME] = {"duration_time",
                            "Time on the wall clock while counting",
                            {KIND_TOTAL, UNIT_TIME, SCOPE_GLOBAL}},
    [TOOL_USER_TIME] = {"user_time", "CPU time in user mode", CPU_TIME},
    [TOOL_SYSTEM_TIME] = {"system_time", "CPU time in the kernel", CPU_TIME},
    [TOOL_HAS_PMEM] = {"has_pmem", "1 if the machine has persistent memory", CONSTANT},
    [TOOL_NUM_CORES] = {"num_cores", "Cores with a CPU online", CONSTANT},
    [TOOL_NUM_CPUS] = {"num_cpus", "CPUs that are present, online or not", CONSTANT},
    [TOOL_NUM_CPUS_ONLINE] = {"num_cpus_online", "CPUs that are online", CONSTANT},
    [TOOL_NUM_DIES] = {"num_dies", "Dies with a CPU online", CONSTANT},
    [TOOL_NUM_PACKAGES] = {"num_packages", "Sockets with a CPU online", CONSTANT},
    [TOOL_SLOTS] = {"slots", "Operations that an Arm core can issue in a cycle", CONSTANT},
    [TOOL_SMT_ON] = {"smt_on", "1 if a core runs several CPUs", CONSTANT},
    [TOOL_SYSTEM_TSC_FREQ] = {"system_tsc_freq", "The rate of an Intel time stamp counter, in Hz",
                              CONSTANT},
    [TOOL_CORE_WIDE] = {"core_wide", "1 if whole cores are being counted", CONSTANT},
    [TOOL_TARGET_CPU] = {"target_cpu", "1 if CPUs are being counted, 0 if tasks are", CONSTANT},
    [TOOL_CPU_PERIODS] = {"cpu_periods", "Periods of a cgroup's CPU quota in which it had work",
                          FILE_TOTAL(UNIT_COUNT), NESTING_APART},
    [TOOL_THROTTLED_PERIODS] = {"throttled_periods",
                                "Periods in which a cgroup used up its CPU quota",
                                FILE_TOTAL(UNIT_COUNT), NESTING_APART},
    [TOOL_THROTTLED_TIME] = {"throttled_time",
                             "Time held back by a cgroup's quota, summed over CPUs",
                             FILE_TOTAL(UNIT_TIME), NESTING_APART},
    [TOOL_CPU_PRESSURE_SOME] = {"cpu_pressure_some", "Time in which some task waited for a CPU",
                                PRESSURE},
    [TOOL_CPU_PRESSURE_FULL] = {"cpu_pressure_full",
                                "Time in which all busy tasks waited for a CPU", PRESSURE},
    [TOOL_MEMORY_PRESSURE_SOME] = {"memory_pressure_some",
                                   "Time in which some task was stalled on memory", PRESSURE},
    [TOOL_MEMORY_PRESSURE_FULL] = {"memory_pressure_full",
                                   "Time in which all busy tasks were stalled on memory", PRESSURE},
    [TOOL_IO_PRESSURE_SOME] = {"io_pressure_some", "Time in which some task was stalled on I/O",
                               PRESSURE},
    [TOOL_IO_PRESSURE_FULL] = {"io_pressure_full",
                               "Time in which all busy tasks were stalled on I/O", PRESSURE},
    [TOOL_MEMORY_CURRENT] = {"memory_current", "Memory that is charged to a cgroup now",
                             FILE_GAUGE(UNIT_BYTES)},
    [TOOL_MEMORY_ANON] = {"memory_anon", "A cgroup's anonymous memory now", FILE_GAUGE(UNIT_BYTES)},
    [TOOL_MEMORY_FILE] = {"memory_file", "A cgroup's page cache now", FILE_GAUGE(UNIT_BYTES)},
    [TOOL_IO_READ_BYTES] = {"io_read_bytes", "Bytes read from block devices",
                            FILE_TOTAL(UNIT_BYTES)},
    [TOOL_IO_WRITE_BYTES] = {"io_write_bytes", "Bytes written to block devices",
                             FILE_TOTAL(UNIT_BYTES)},
    [TOOL_IO_READS] = {"io_reads", "Reads from block devices", FILE_TOTAL(UNIT_COUNT)},
    [TOOL_IO_WRITES] = {"io_writes", "Writes to block devices", FILE_TOTAL(UNIT_COUNT)},
    [TOOL_PIDS_CURRENT] = {"pids_current", "Threads that are in a cgroup now",
                           FILE_GAUGE(UNIT_COUNT)},
    [TOOL_WAIT_TIME] = {"wait_time",
                        "Time for which tasks were ready to run and had no CPU",
                        {KIND_TOTAL, UNIT_TIME, SCOPE_CPU}},
    [TOOL_WAITS] = {"waits",
                    "Times that a task got a CPU after waiting for it",
                    {KIND_TOTAL, UNIT_COUNT, SCOPE_CPU}},
    [TOOL_PREEMPTIONS] = {"preemptions",
                          "Times that a task lost its CPU while it could still run",
                          {KIND_TOTAL, UNIT_COUNT, SCOPE_CPU}},
    [TOOL_WAIT_P50] = {"wait_p50", "The median wait for a CPU", WAIT_QUANTILE},
    [TOOL_WAIT_P99] = {"wait_p99", "The 99th percentile of the waits for a CPU", WAIT_QUANTILE},
    [TOOL_WAIT_MAX] = {"wait_max", "The longest wait for a CPU", WAIT_QUANTILE},
};

enum tool_event tool_event_find(const char *name)
{
    for (enum tool_event tool = TOOL_DURATION_TIME; tool < LENGTH_OF(tools); tool++)
        if (strcasecmp(name, tools[tool].name) == 0)
            return tool;
    return 0;
}

const char *tool_event_name(uint64_t tool)
{
    return tool < LENGTH_OF(tools) ? tools[tool].name : NULL;
}

const char *tool_event_description(enum tool_event tool)
{
    return tools[tool].description;
}

struct counter_traits tool_event_traits(uint64_t tool)
{
    return tools[tool < LENGTH_OF(tools) ? tool : 0].traits;
}

enum counter_nesting tool_event_nesting(uint64_t tool)
{
    return tools[tool < LENGTH_OF(tools) ? tool : 0].nesting;
}

uint64_t tool_event_constant(enum tool_event tool, const struct machine *machine,
                             const struct cpu_set *cpus)
{
    const struct machine_constants *constants = &machine->constants;

    switch (tool) {
    case TOOL_HAS_PMEM:
        return constants->has_pmem;
    case TOOL_NUM_CORES:
        return constants->num_cores;
    case TOOL_NUM_CPUS:
        return constants->num_cpus;
    case TOOL_NUM_CPUS_ONLINE:
        return constants->num_cpus_online;
    case TOOL_NUM_DIES:
        return constants->num_dies;
    case TOOL_NUM_PACKAGES:
        return constants->num_packages;
    case TOOL_SLOTS:
        return constants->slots;
    case TOOL_SMT_ON:
        return constants->smt_on;
    case TOOL_SYSTEM_TSC_FREQ:
        return constants->tsc_hz;
    case TOOL_CORE_WIDE:
        return cpus && machine_covers_whole_cores(machine, cpus);
    case TOOL_TARGET_CPU:
        return cpus != NULL;
    default:
        return 0;
    }
}
