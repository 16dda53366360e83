#include "plan/internal.h"

#include <fnmatch.h>
#include <linux/perf_event.h>
#include <math.h>
#include <string.h>

enum {
    INTEL_INSTRUCTIONS = 0x00c0,
    INTEL_CYCLES = 0x003c,
    INTEL_PRECISE_INSTRUCTIONS = 0x0100,
    INTEL_REFERENCE = 0x0300,
    INTEL_SLOTS = 0x0400,
    INTEL_FIRST_FRACTION = 0x8000,
    INTEL_LAST_FRACTION = 0x8700,
    INTEL_UNCORE_FIXED = 0xff,
    INTEL_LOW_COUNTERS = 0xf,
    ARM_CYCLES = 0x11,
};

#define ALWAYS_RUNNING UINT32_MAX

#define AMD_EVENT_BITS UINT64_C(0xf000000ff)
#define AMD_PAIR_EVENT 0x003

/* For when no table says. The first row that matches counts; each has the least of its kind. */
static const struct {
    const char *cpuid, *pmu;
    uint32_t generic;
} known_sizes[] = {
    {"*", "power", ALWAYS_RUNNING},        {"*", "power_core", ALWAYS_RUNNING},
    {"*", "cstate_*", ALWAYS_RUNNING},     {"*", "uncore_*free_running*", ALWAYS_RUNNING},
    {"GenuineIntel-*", "cpu_atom", 6},     {"GenuineIntel-*", "cpu_core", 8},
    {"GenuineIntel-*", "cpu", 4},          {"GenuineIntel-*", "uncore_cha_*", 4},
    {"GenuineIntel-*", "uncore_imc_*", 4}, {"AuthenticAMD-2[13-9]-*", "cpu", 6},
    {"HygonGenuine-*", "cpu", 6},          {"AuthenticAMD-*", "cpu", 4},
    {"AuthenticAMD-*", "amd_l3", 6},       {"AuthenticAMD-*", "amd_df", 4},
    {"AuthenticAMD-*", "amd_umc_*", 4},    {"0x*", "armv[89]_*", 6},
};

static uint32_t known_size(const struct machine *machine, const struct pmu *pmu)
{
    for (size_t i = 0; i < LENGTH_OF(known_sizes); i++) {
        if (fnmatch(known_sizes[i].cpuid, machine->cpuid, 0) == 0 &&
            fnmatch(known_sizes[i].pmu, pmu->name, 0) == 0)
            return known_sizes[i].generic;
    }
    return 0;
}

static bool is_zen(const char *cpuid)
{
    return fnmatch("AuthenticAMD-2[3-9]-*", cpuid, 0) == 0 ||
           fnmatch("HygonGenuine-*", cpuid, 0) == 0;
}

/* Nehalem has one. Families 18 and 19 have four, which they call off-module. */
static uint32_t count_offcore_registers(const char *cpuid)
{
    if (fnmatch("GenuineIntel-6-@(1[AEF]|2E)-*", cpuid, FNM_EXTMATCH) == 0)
        return 1;
    return fnmatch("GenuineIntel-1[89]-*", cpuid, 0) == 0 ? 4 : 2;
}

static int describe_core(const struct machine *machine, const struct pmu *pmu,
                         struct capacity *capacity, struct error *err)
{
    const struct pmu_event *slots = NULL;
    int result = 0;

    if (fnmatch("GenuineIntel-*", machine->cpuid, 0) == 0) {
        capacity->fixed = FIXED_INTEL;
        capacity->offcore_registers = count_offcore_registers(machine->cpuid);
        result = pmu_find_event(pmu, "slots", &slots, err);
    } else if (strcmp(machine->arch, "arm64") == 0) {
        capacity->fixed = FIXED_ARM;
    }
    /* The slots counter came with Ice Lake, as did eight generic counters for each thread. */
    if (slots) {
        capacity->generic = 8;
        capacity->has_low_counters = true;
    }
    capacity->has_pairs = is_zen(machine->cpuid);
    if (machine->constants.nmi_watchdog && capacity->fixed == FIXED_NONE)
        capacity->idle.generic = 1;
    else if (machine->constants.nmi_watchdog)
        capacity->idle.fixed = FIXED_CYCLES;
    return result;
}

static int describe(const struct plan_request *request, const struct pmu *pmu,
                    struct capacity *capacity, struct error *err)
{
    uint32_t listed = 0;
    int result = 0;

    *capacity = (struct capacity){.pmu = pmu->name, .generic = known_size(request->machine, pmu)};
    capacity->unlimited = pmu->kind == PMU_OTHER || capacity->generic == ALWAYS_RUNNING;
    if (capacity->unlimited)
        return 0;
    if (pmu->kind == PMU_CORE)
        result = describe_core(request->machine, pmu, capacity, err);
    if (result == 0 && request->tables)
        result = tables_counter_count(request->tables, pmu, &listed, err);
    if (listed > 0)
        capacity->generic = listed;
    capacity->by_cgroup =
        pmu->kind == PMU_CORE && request->target == TARGET_CGROUPS && request->wants_read;
    if (result == 0 && request->try_group && capacity->generic <= MASKED_COUNTERS)
        capacity_measure(capacity, request, pmu);
    return result;
}

int capacities_find(struct capacities *capacities, const char *name, struct capacity *out,
                    struct error *err)
{
    ARRAY_FOR_EACH(known, &capacities->known) {
        if (strcmp(known->pmu, name) == 0) {
            *out = *known;
            return 0;
        }
    }

    const struct pmu *pmu = machine_find_pmu(capacities->request->machine, name);

    if (!pmu) {
        *out = (struct capacity){.pmu = "", .unlimited = true};
        return 0;
    }

    const int result = describe(capacities->request, pmu, out, err);

    if (result < 0)
        return result;
    return array_push(&capacities->known, *out) ? 0 : error_no_memory(err);
}

static bool is_legacy(const struct counter_key *key, enum perf_hw_id id)
{
    return key->type == PERF_TYPE_HARDWARE && (uint32_t)key->config[0] == id;
}

static bool is_raw(const struct counter_key *key, uint64_t config)
{
    return key->type != PERF_TYPE_HARDWARE && key->type != PERF_TYPE_HW_CACHE &&
           key->config[0] == config;
}

/* The fixed counter that can take this event, or 0. */
static uint32_t fixed_counter(const struct capacity *capacity, const struct counter_key *key)
{
    const bool cycles = is_legacy(key, PERF_COUNT_HW_CPU_CYCLES);

    if (capacity->fixed == FIXED_ARM)
        return cycles || is_raw(key, ARM_CYCLES) ? FIXED_CYCLES : 0;
    if (capacity->fixed == FIXED_NONE)
        return strncmp(capacity->pmu, "uncore_", 7) == 0 && is_raw(key, INTEL_UNCORE_FIXED)
                   ? FIXED_CYCLES
                   : 0;
    if (cycles || is_raw(key, INTEL_CYCLES))
        return FIXED_CYCLES;
    if (is_legacy(key, PERF_COUNT_HW_INSTRUCTIONS) || is_raw(key, INTEL_INSTRUCTIONS) ||
        is_raw(key, INTEL_PRECISE_INSTRUCTIONS))
        return FIXED_INSTRUCTIONS;
    if (is_legacy(key, PERF_COUNT_HW_REF_CPU_CYCLES) || is_raw(key, INTEL_REFERENCE))
        return FIXED_REFERENCE;
    return is_raw(key, INTEL_SLOTS) ? FIXED_SLOTS : 0;
}

static bool is_fraction(const struct capacity *capacity, const struct counter_key *key)
{
    const uint64_t config = key->config[0];

    return capacity->fixed == FIXED_INTEL && is_raw(key, config & 0xff00) &&
           config >= INTEL_FIRST_FRACTION && config <= INTEL_LAST_FRACTION;
}

/* For events of no table. Where it is too lax, the kernel refuses and the group is split. */
static bool needs_low_counter(const struct counter_key *key)
{
    const uint64_t code = key->config[0] & 0xff;

    if (key->type == PERF_TYPE_HARDWARE || key->type == PERF_TYPE_HW_CACHE)
        return key->type == PERF_TYPE_HW_CACHE;
    return (code < 0x90 && code != 0x2e && code != 0x3c) || (code >= 0xd0 && code <= 0xdf);
}

/* The counters that an event can use, or 0 if that is all of them. */
static uint32_t constraint_of(const struct capacity *capacity, const struct counter_key *key,
                              uint32_t mask)
{
    const uint32_t all = capacity->generic > 0 && capacity->generic < MASKED_COUNTERS
                             ? (UINT32_C(1) << capacity->generic) - 1
                             : UINT32_MAX;

    if (mask == 0 && capacity->has_low_counters && needs_low_counter(key))
        mask = INTEL_LOW_COUNTERS;
    return (mask & all) == all ? 0 : mask & all;
}

/* Gives an event one of its counters, and moves earlier ones to others of theirs if need be. */
static bool assign_counter(struct load *load, uint32_t mask, uint32_t *tried)
{
    for (uint32_t i = 0; i < MASKED_COUNTERS; i++) {
        if (!(mask & ~*tried & UINT32_C(1) << i))
            continue;
        *tried |= UINT32_C(1) << i;
        if (!load->holders[i] || assign_counter(load, load->holders[i], tried)) {
            load->holders[i] = mask;
            return true;
        }
    }
    return false;
}

static bool takes_pair(const struct capacity *capacity, const struct counter_key *key)
{
    return capacity->has_pairs && is_raw(key, key->config[0]) &&
           (key->config[0] & AMD_EVENT_BITS) == AMD_PAIR_EVENT;
}

/* EXTRA_KINDS for none. Other models use these codes for plain events, which have no config1. */
static enum extra_register extra_register_of(const struct counter_key *key)
{
    const uint8_t code = (uint8_t)key->config[0];

    /* The driver counts these two caches with offcore events. */
    if (key->type == PERF_TYPE_HW_CACHE)
        return code == PERF_COUNT_HW_CACHE_LL || code == PERF_COUNT_HW_CACHE_NODE ? EXTRA_OFFCORE
                                                                                  : EXTRA_KINDS;
    switch (key->type != PERF_TYPE_HARDWARE && key->config[1] ? code : 0) {
    case 0x2a:
    case 0x2b:
    case 0x4f:
    case 0xb7:
    case 0xbb:
    case 0xd6:
        return EXTRA_OFFCORE;
    case 0x0b:
    case 0xcd:
    case 0xd0:
        return EXTRA_LOAD_LATENCY;
    case 0xad:
    case 0xc2:
    case 0xc6:
        return EXTRA_FRONTEND;
    default:
        return EXTRA_KINDS;
    }
}

/* False if the event needs an extra register, and each holds another value. */
static bool assign_extra_register(struct load *load, const struct capacity *capacity,
                                  const struct counter_key *key)
{
    const enum extra_register kind = extra_register_of(key);
    const uint32_t count = kind == EXTRA_OFFCORE ? capacity->offcore_registers : 1;
    /* A cache event's value is known only to the driver; this stands for it. */
    const uint64_t value = key->type == PERF_TYPE_HW_CACHE ? ~key->config[0] : key->config[1];

    if (kind == EXTRA_KINDS || capacity->offcore_registers == 0)
        return true;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t *held = &load->extra_values[kind][i];

        if (*held == 0 || *held == value) {
            *held = value;
            return true;
        }
    }
    return false;
}

void load_add(struct load *load, const struct capacity *capacity, const struct counter_key *key,
              uint32_t mask)
{
    const uint32_t fixed = fixed_counter(capacity, key);
    const uint32_t constraint = constraint_of(capacity, key, mask);
    uint32_t tried = 0;

    if (is_fraction(capacity, key))
        return;
    if (fixed && !(load->fixed & fixed)) {
        load->fixed |= fixed;
    } else if (fixed & (FIXED_REFERENCE | FIXED_SLOTS)) {
        load->impossible = true;
    } else {
        load->generic += takes_pair(capacity, key) ? 2 : 1;
        load->impossible |= constraint && !assign_counter(load, constraint, &tried);
        load->impossible |= !assign_extra_register(load, capacity, key);
    }
}

bool load_fits(const struct load *load, const struct capacity *capacity)
{
    return !load->impossible && (capacity->generic == 0 || load->generic <= capacity->generic);
}

bool capacity_holds(const struct capacity *capacity, const struct counter *counters, uint32_t count)
{
    struct load load = capacity->idle;

    for (const struct counter *counter = counters; counter < counters + count; counter++) {
        if (strcmp(counter->key.pmu, capacity->pmu) == 0)
            load_add(&load, capacity, &counter->key, counter->counter_mask);
    }
    return load_fits(&load, capacity);
}

/* The groups of one PMU, as the kernel schedules them. */
struct contest {
    struct capacity capacity;
    const struct counter *counters;
    const struct counter_key *keys;
    uint32_t count;
    ARRAY(uint32_t) flexible; /* leaders */
    struct load pinned;
    bool on_cpus; /* else on tasks, whose events the kernel keeps in lists of their own */
    double *shares;
};

/*
 * Adds a group if all of it fits. Members follow their leader. An exclusive group goes on only as
 * the `first` of the pinned or of the flexible ones, and none goes on after it.
 */
static bool schedule(const struct contest *contest, uint32_t leader, bool first, struct load *load)
{
    struct load with = *load;

    with.exclusive = contest->counters[leader].exclusive;
    if (load->exclusive || (with.exclusive && !first))
        return false;
    for (uint32_t i = leader; i < contest->count && contest->counters[i].leader == leader; i++) {
        if (strcmp(contest->keys[i].pmu, contest->capacity.pmu) == 0)
            load_add(&with, &contest->capacity, &contest->keys[i],
                     contest->counters[i].counter_mask);
    }
    if (!load_fits(&with, &contest->capacity))
        return false;
    *load = with;
    return true;
}

/* At each tick the kernel rotates the list by one, and takes groups until one does not fit. */
static void rotate(const struct contest *contest)
{
    const size_t count = contest->flexible.count;

    for (size_t first = 0; first < count; first++) {
        struct load load = contest->pinned;

        for (size_t i = 0; i < count; i++) {
            const uint32_t leader = contest->flexible.items[(first + i) % count];

            if (!schedule(contest, leader, i == 0, &load))
                break;
            contest->shares[leader]++;
        }
    }
    ARRAY_FOR_EACH(leader, &contest->flexible)
        contest->shares[*leader] /= (double)count;
}

static bool hold_contest(struct contest *contest)
{
    const struct load *idle = &contest->capacity.idle;
    bool none_pinned = !contest->on_cpus || (idle->generic == 0 && idle->fixed == 0);
    uint32_t last = UINT32_MAX;

    contest->flexible.count = 0;
    contest->pinned = *idle;
    for (uint32_t i = 0; i < contest->count; i++) {
        const uint32_t leader = contest->counters[i].leader;

        if (leader == last || strcmp(contest->keys[i].pmu, contest->capacity.pmu) != 0)
            continue;
        last = leader;
        contest->shares[leader] = 0;
        if (contest->capacity.generic == 0)
            contest->shares[leader] = NAN;
        else if (contest->counters[leader].pinned)
            contest->shares[leader] = schedule(contest, leader, none_pinned, &contest->pinned);
        else if (!array_push(&contest->flexible, leader))
            return false;
        none_pinned &= contest->shares[leader] != 1;
    }
    rotate(contest);
    ARRAY_FOR_EACH(leader, &contest->flexible) {
        if ((contest->capacity.contended || contest->capacity.by_cgroup) &&
            contest->shares[*leader] > 0)
            contest->shares[*leader] = NAN;
    }
    return true;
}

int capacities_expect(struct capacities *capacities, const struct counter *counters, uint32_t count,
                      double *shares, struct error *err)
{
    struct counter_key *keys = calloc((size_t)count + 1, sizeof(*keys));
    struct contest contest = {.counters = counters,
                              .keys = keys,
                              .count = count,
                              .shares = shares,
                              .on_cpus = capacities->request->target != TARGET_TASKS};
    int result = keys ? 0 : error_no_memory(err);

    for (uint32_t i = 0; i < count && result == 0; i++) {
        shares[i] = 1;
        result =
            counter_key_canonical(&counters[i].key, capacities->request->machine, &keys[i], err);
        if (result == 0)
            result = capacities_find(capacities, keys[i].pmu, &contest.capacity, err);
    }
    for (size_t i = 0; i < capacities->known.count && result == 0; i++) {
        contest.capacity = capacities->known.items[i];
        if (!contest.capacity.unlimited && !hold_contest(&contest))
            result = error_no_memory(err);
    }
    for (uint32_t i = 0; i < count && result == 0; i++)
        shares[i] = shares[counters[i].leader];
    array_free(&contest.flexible);
    free(keys);
    return result;
}
