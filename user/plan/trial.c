/*
 * Holds the model of a PMU against the real one. The kernel validates a group against an empty PMU,
 * and Arm's driver not even that, so a group that opens may still never run.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "plan/internal.h"

enum {
    UNKNOWN_SIZE_TRIED = 16, /* a PMU that takes this many may have no limit */
    TRIAL_GROUP_LIMIT = 64,
};

struct trial {
    const struct plan_request *request;
    struct cpu_set cpus;
    struct counter_key keys[TRIAL_GROUP_LIMIT];
    uint32_t count;
};

static void start_trial(struct trial *trial, const struct plan_request *request,
                        const struct cpu_set *cpus, bool uncore)
{
    trial->request = request;
    trial->count = 0;
    trial->cpus = *cpus;
    cpu_set_intersect(&trial->cpus, &request->machine->online);
    if (request->cpus && !uncore)
        cpu_set_intersect(&trial->cpus, request->cpus);
}

static enum group_fate hold(const struct trial *trial, bool waits)
{
    const struct plan_request *request = trial->request;

    return request->try_group(request->try_context, trial->keys, trial->count, &trial->cpus, waits);
}

static struct counter_key generic_event(const struct machine *machine, const struct pmu *pmu,
                                        enum perf_hw_id id)
{
    struct counter_key key = {.type = PERF_TYPE_HARDWARE, .config = {id}};

    snprintf(key.pmu, sizeof(key.pmu), "%s", pmu->name);
    if (pmu->kind != PMU_CORE) {
        key.type = pmu->type;
        key.config[0] = 0;
    } else if (machine_core_pmu_count(machine) > 1) {
        key.config[0] |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
    }
    return key;
}

/* An event that takes any generic counter and no fixed one. An emulated Arm PMU has no branches. */
static struct counter_key find_filler(struct trial *trial, const struct pmu *pmu)
{
    const struct machine *machine = trial->request->machine;

    trial->count = 1;
    trial->keys[0] = generic_event(machine, pmu, PERF_COUNT_HW_BRANCH_MISSES);
    if (pmu->kind == PMU_CORE && hold(trial, false) == FATE_REFUSED)
        return generic_event(machine, pmu, PERF_COUNT_HW_INSTRUCTIONS);
    return trial->keys[0];
}

/* `fixed` is enum fixed_counter. */
static void fill(struct trial *trial, const struct pmu *pmu, const struct counter_key *filler,
                 uint32_t generic, uint32_t fixed)
{
    const struct machine *machine = trial->request->machine;

    for (trial->count = 0; trial->count < generic; trial->count++)
        trial->keys[trial->count] = *filler;
    if (fixed & FIXED_CYCLES)
        trial->keys[trial->count++] = generic_event(machine, pmu, PERF_COUNT_HW_CPU_CYCLES);
    if (fixed & FIXED_INSTRUCTIONS)
        trial->keys[trial->count++] = generic_event(machine, pmu, PERF_COUNT_HW_INSTRUCTIONS);
}

/* Grows a group for as long as it runs. `fate` gets that of the last one that was tried. */
static uint32_t count_free(struct trial *trial, const struct pmu *pmu,
                           const struct counter_key *filler, uint32_t most,
                           struct capacity *capacity, enum group_fate *fate)
{
    uint32_t free = 0;

    for (; free < most; free++) {
        fill(trial, pmu, filler, free + 1, 0);
        *fate = hold(trial, true);
        if (*fate < FATE_TAKES_TURNS)
            break;
        capacity->contended |= *fate == FATE_TAKES_TURNS;
    }
    return free;
}

void capacity_measure(struct capacity *capacity, const struct plan_request *request,
                      const struct pmu *pmu)
{
    static const uint32_t usual_fixed[] = {
        [FIXED_NONE] = 0,
        [FIXED_INTEL] = FIXED_CYCLES | FIXED_INSTRUCTIONS,
        [FIXED_ARM] = FIXED_CYCLES,
    };
    const bool sized = capacity->generic > 0;
    const uint32_t most = sized ? capacity->generic - capacity->idle.generic : UNKNOWN_SIZE_TRIED;
    const uint32_t fixed = usual_fixed[capacity->fixed] & ~capacity->idle.fixed;
    struct trial trial;

    start_trial(&trial, request, &pmu->cpus, pmu->kind == PMU_UNCORE);

    const struct counter_key filler = find_filler(&trial, pmu);

    fill(&trial, pmu, &filler, most, fixed);

    enum group_fate fate = hold(&trial, false);

    if (fate == FATE_RUNS || fate == FATE_UNKNOWN)
        return;

    const uint32_t free = count_free(&trial, pmu, &filler, most, capacity, &fate);

    if (fate == FATE_UNKNOWN || (fate == FATE_REFUSED && free == 0) || (!sized && free == most))
        return;
    if (!sized)
        capacity->generic = free + (fate == FATE_NEVER_RUNS);
    capacity->reduced = sized ? free < most : fate == FATE_NEVER_RUNS;
    capacity->idle.generic = capacity->generic - free;
    for (uint32_t bit = 1; bit <= fixed; bit <<= 1) {
        if (!(fixed & bit))
            continue;
        fill(&trial, pmu, &filler, free, bit);
        fate = hold(&trial, true);
        capacity->contended |= fate == FATE_TAKES_TURNS;
        capacity->idle.fixed |= fate == FATE_NEVER_RUNS ? bit : 0;
    }
}

static struct capacity *capacity_of_group(struct capacities *capacities, const struct trial *trial)
{
    for (uint32_t i = 0; i < trial->count; i++) {
        ARRAY_FOR_EACH(known, &capacities->known) {
            if (!known->unlimited && strcmp(known->pmu, trial->keys[i].pmu) == 0)
                return known;
        }
    }
    return NULL;
}

static void try_group(struct capacities *capacities, struct counter *counters, uint32_t leader,
                      uint32_t end)
{
    const struct log *log = capacities->request->log;
    struct counter *first = &counters[leader];
    struct trial trial;

    start_trial(&trial, capacities->request, &first->cpus, counter_is_uncore(first));
    for (uint32_t i = leader; i < end && trial.count < TRIAL_GROUP_LIMIT; i++)
        trial.keys[trial.count++] = counters[i].key;

    struct capacity *capacity = capacity_of_group(capacities, &trial);

    if (!capacity || hold(&trial, true) != FATE_NEVER_RUNS)
        return;
    /* If it should have fitted, the model cannot tell what else does. */
    capacity->contended |= capacity_holds(capacity, first, end - leader);
    if (!first->weak) {
        log_printf(log, LOG_LEVEL_WARNING,
                   "the group of %s will not run: %s has too few free counters; add :W to split it",
                   first->name, capacity->pmu);
        return;
    }
    log_printf(log, LOG_LEVEL_NOTE,
               "the group of %s does not run on the free counters of %s, so its events take turns",
               first->name, capacity->pmu);
    first->weak = false;
    for (uint32_t i = leader + 1; i < end; i++) {
        if (!counters[i].needs_group)
            counters[i].leader = i;
    }
}

static int try_groups(struct capacities *capacities, struct counter *counters, uint32_t count,
                      struct error *err)
{
    int result = 0;

    for (uint32_t leader = 0, end = 0; leader < count && result == 0; leader = end) {
        struct capacity capacity;

        for (; end < count && counters[end].leader == leader && result == 0; end++)
            result = capacities_find(capacities, counters[end].key.pmu, &capacity, err);
        if (result == 0 && end - leader > 1 && !counters[leader].pinned)
            try_group(capacities, counters, leader, end);
    }
    return result;
}

static void describe(const struct capacities *capacities, struct buffer *out)
{
    ARRAY_FOR_EACH(known, &capacities->known) {
        if (known->reduced)
            buffer_printf(out,
                          "%s has %u free counters: other programs have pinned the rest, or a "
                          "hypervisor keeps them.\n",
                          known->pmu, known->generic - known->idle.generic);
        if (known->by_cgroup)
            buffer_printf(out,
                          "Without BPF, the host and each selected cgroup above a task take "
                          "counters of %s for themselves.\n",
                          known->pmu);
        if (known->contended)
            buffer_printf(out,
                          "Another program seems to use counters of %s, so how much of the time "
                          "these will run is not known.\n",
                          known->pmu);
    }
}

int capacities_fit(struct capacities *capacities, struct plan *plan, struct counter *counters,
                   uint32_t count, struct error *err)
{
    double *shares = arena_alloc(&plan->arena, count, sizeof(*shares));
    struct buffer findings = {0};

    if (!shares)
        return error_no_memory(err);

    int result = capacities->request->try_group ? try_groups(capacities, counters, count, err) : 0;

    if (result == 0)
        result = capacities_expect(capacities, counters, count, shares, err);
    if (result < 0)
        return result;
    for (uint32_t i = 0; i < count; i++)
        counters[i].takes_turns = shares[i] != 1;
    describe(capacities, &findings);
    plan->expected_running = shares;
    plan->findings = findings.failed ? NULL : arena_strdup(&plan->arena, buffer_text(&findings));
    buffer_free(&findings);
    return plan->findings ? 0 : error_no_memory(err);
}
