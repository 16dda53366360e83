#include "event/internal.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id

static const struct legacy_event events[] = {
    {HARDWARE(CPU_CYCLES), "cycles", "cpu-cycles", "Clock cycles while the CPU was not halted"},
    {HARDWARE(INSTRUCTIONS), "instructions", NULL, "Instructions retired"},
    {HARDWARE(CACHE_REFERENCES), "cache-references", NULL,
     "Cache accesses, on most CPUs of the last level"},
    {HARDWARE(CACHE_MISSES), "cache-misses", NULL, "Cache misses, on most CPUs of the last level"},
    {HARDWARE(BRANCH_INSTRUCTIONS), "branches", "branch-instructions", "Branches retired"},
    {HARDWARE(BRANCH_MISSES), "branch-misses", NULL, "Branches that were mispredicted"},
    {HARDWARE(BUS_CYCLES), "bus-cycles", NULL, "Cycles of the bus clock"},
    {HARDWARE(STALLED_CYCLES_FRONTEND), "stalled-cycles-frontend", "idle-cycles-frontend",
     "Cycles spent waiting for instructions to be fetched and decoded"},
    {HARDWARE(STALLED_CYCLES_BACKEND), "stalled-cycles-backend", "idle-cycles-backend",
     "Cycles spent waiting for data or an execution unit"},
    {HARDWARE(REF_CPU_CYCLES), "ref-cycles", NULL, "Unhalted cycles at the nominal frequency"},
    {SOFTWARE(CPU_CLOCK), "cpu-clock", NULL, "Time on a CPU, by that CPU's clock"},
    {SOFTWARE(TASK_CLOCK), "task-clock", NULL, "Time on a CPU, by the task's clock"},
    {SOFTWARE(PAGE_FAULTS), "page-faults", "faults", "Page faults of every kind"},
    {SOFTWARE(CONTEXT_SWITCHES), "context-switches", "cs", "Switches from one task to another"},
    {SOFTWARE(CPU_MIGRATIONS), "cpu-migrations", "migrations", "Moves of a task to another CPU"},
    {SOFTWARE(PAGE_FAULTS_MIN), "minor-faults", NULL, "Page faults that needed no I/O"},
    {SOFTWARE(PAGE_FAULTS_MAJ), "major-faults", NULL, "Page faults that waited for I/O"},
    {SOFTWARE(ALIGNMENT_FAULTS), "alignment-faults", NULL,
     "Unaligned accesses that the kernel had to mend"},
    {SOFTWARE(EMULATION_FAULTS), "emulation-faults", NULL,
     "Instructions that the kernel had to emulate"},
    {SOFTWARE(DUMMY), "dummy", NULL, "A placeholder that counts nothing"},
    {SOFTWARE(BPF_OUTPUT), "bpf-output", NULL, "A channel for BPF programs; it counts nothing"},
    {SOFTWARE(CGROUP_SWITCHES), "cgroup-switches", NULL, "Switches to a task of another cgroup"},
};

enum {
    SPELLING_LIMIT = 5,
    READ_ONLY = 1 << PERF_COUNT_HW_CACHE_OP_READ,
    NO_WRITE = READ_ONLY | 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
    ANY_OPERATION = NO_WRITE | 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
};

/* The index of a row is the kernel's number for it. */
typedef const char *const spellings[SPELLING_LIMIT];

static spellings caches[] = {
    {"L1-dcache", "l1-d", "l1d", "L1-data"},
    {"L1-icache", "l1-i", "l1i", "L1-instruction"},
    {"LLC", "L2"},
    {"dTLB", "d-tlb", "Data-TLB"},
    {"iTLB", "i-tlb", "Instruction-TLB"},
    {"branch", "branches", "bpu", "btb", "bpc"},
    {"node"},
};
static const uint8_t cache_operations[LENGTH_OF(caches)] = {
    ANY_OPERATION, NO_WRITE, ANY_OPERATION, ANY_OPERATION, READ_ONLY, READ_ONLY, ANY_OPERATION,
};
static spellings operations[] = {
    {"load", "loads", "read"},
    {"store", "stores", "write"},
    {"prefetch", "prefetches", "speculative-read", "speculative-load"},
};
static spellings results[] = {
    {"refs", "Reference", "ops", "access"},
    {"misses", "miss"},
};

const struct legacy_event *legacy_event_at(size_t index)
{
    return index < LENGTH_OF(events) ? &events[index] : NULL;
}

bool legacy_cache_name_at(size_t index, char name[LEGACY_CACHE_NAME_SIZE])
{
    const bool misses = index % 2;
    size_t to_skip = index / 2;

    for (size_t cache = 0; cache < LENGTH_OF(caches); cache++) {
        for (size_t operation = 0; operation < LENGTH_OF(operations); operation++) {
            if (!(cache_operations[cache] >> operation & 1) || to_skip-- > 0)
                continue;
            snprintf(name, LEGACY_CACHE_NAME_SIZE, "%s-%s%s", caches[cache][0],
                     operations[operation][!misses], misses ? "-misses" : "");
            return true;
        }
    }
    return false;
}

/* Takes one of the spellings off the front of the text, and gives its row. */
static bool take_word(const char **text, spellings *rows, size_t count, int32_t *found)
{
    for (size_t row = 0; row < count; row++) {
        for (size_t i = 0; i < SPELLING_LIMIT && rows[row][i]; i++) {
            const size_t length = strlen(rows[row][i]);

            if (strncasecmp(*text, rows[row][i], length) != 0 ||
                ((*text)[length] != '-' && (*text)[length] != '\0'))
                continue;
            *text += length;
            *found = (int32_t)row;
            return true;
        }
    }
    return false;
}

static bool find_cache_event(const char *name, uint64_t *config)
{
    int32_t cache, operation = -1, result = -1;

    if (!take_word(&name, caches, LENGTH_OF(caches), &cache))
        return false;
    while (*name++ == '-') {
        if (!(operation < 0 && take_word(&name, operations, LENGTH_OF(operations), &operation)) &&
            !(result < 0 && take_word(&name, results, LENGTH_OF(results), &result)))
            return false;
    }
    operation = operation < 0 ? PERF_COUNT_HW_CACHE_OP_READ : operation;
    result = result < 0 ? PERF_COUNT_HW_CACHE_RESULT_ACCESS : result;
    *config = (uint32_t)(cache | operation << 8 | result << 16);
    return cache_operations[cache] >> operation & 1;
}

bool legacy_event_find(const char *name, uint32_t *type, uint64_t *config)
{
    for (const struct legacy_event *event = events; event < events + LENGTH_OF(events); event++) {
        if (strcasecmp(name, event->name) == 0 ||
            (event->alias && strcasecmp(name, event->alias) == 0)) {
            *type = event->type;
            *config = event->config;
            return true;
        }
    }
    *type = PERF_TYPE_HW_CACHE;
    return find_cache_event(name, config);
}

bool legacy_is_clock(uint32_t type, uint64_t config)
{
    return type == PERF_TYPE_SOFTWARE &&
           (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK);
}
