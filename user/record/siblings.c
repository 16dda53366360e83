/*
 * Release 0.1.0 recorded Intel's top-down events for whole cores only, without the one that tells
 * for how long a cgroup had its core to itself. But a CPU's idle task counts the core's cycles too,
 * and those are the cycles in which the other sibling was alone.
 */
#include "record/siblings.h"

#include <linux/perf_event.h>
#include <math.h>
#include <string.h>

#include "machine/machine.h"

#define CORE_CYCLES 0x20003c /* CPU_CLK_UNHALTED.THREAD_ANY */
#define TIME_ALONE  0x023c   /* CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE */

/* However little is certain, the proportion is still the best estimate. */
#define LEAST_CERTAIN 0.1

struct cpu_cycles {
    uint32_t sibling;
    bool measured;
    double idle, busy; /* the core's cycles, as the idle task and as all others saw them */
};

static uint32_t find_raw(const struct recording_setup *setup, uint64_t config)
{
    uint32_t i = 0;

    while (i < setup->counter_count &&
           (setup->counters[i].key.type != PERF_TYPE_RAW ||
            setup->counters[i].key.config[0] != config || setup->counters[i].source != SOURCE_BPF))
        i++;
    return i;
}

static void pair_cpus(struct siblings *siblings, const struct machine *machine)
{
    for (uint32_t cpu = 0; cpu < siblings->cpu_count; cpu++) {
        const struct cpu_place *own = &machine->places.items[cpu];

        siblings->cpus[cpu].sibling = cpu;
        for (uint32_t other = 0; other < siblings->cpu_count; other++) {
            const struct cpu_place *place = &machine->places.items[other];

            if (other != cpu && place->core == own->core && place->die == own->die &&
                place->socket == own->socket)
                siblings->cpus[cpu].sibling = other;
        }
    }
}

bool siblings_open(struct siblings *siblings, struct reader *reader)
{
    const struct recording_setup *setup = &reader->setup;
    const uint32_t count = setup->counter_count, core_cycles = find_raw(setup, CORE_CYCLES);

    if (!reader->machine->constants.smt_on || core_cycles == count ||
        find_raw(setup, TIME_ALONE) < count)
        return true;

    struct counter *counters = arena_alloc(&reader->arena, count + 1, sizeof(*counters));

    *siblings = (struct siblings){.setup = *setup, .core_cycles = core_cycles};
    siblings->cpu_count = (uint32_t)reader->machine->places.count;
    siblings->cpus = arena_alloc(&reader->arena, siblings->cpu_count + 1, sizeof(*siblings->cpus));
    if (!counters || !siblings->cpus || !snapshot_init(&siblings->snapshot, count + 1))
        return false;
    memcpy(counters, setup->counters, count * sizeof(*counters));
    counters[count] = counters[core_cycles];
    counters[count].key.config[2] = 1; /* as in EVENT_CYCLES_ALONE */
    counters[count].name = "the time with an idle sibling";
    counters[count].leader = count;
    siblings->setup.counters = counters;
    siblings->setup.counter_count++;
    pair_cpus(siblings, reader->machine);
    return true;
}

static double estimate_of(const struct reading *reading)
{
    return reading->running
               ? (double)reading->count * (double)reading->enabled / (double)reading->running
               : 0;
}

static void sum_cycles(struct siblings *siblings, const struct snapshot *snapshot)
{
    for (uint32_t cpu = 0; cpu < siblings->cpu_count; cpu++)
        siblings->cpus[cpu] = (struct cpu_cycles){.sibling = siblings->cpus[cpu].sibling};
    for (size_t i = 0; i < snapshot->cells.count; i++) {
        const struct cell *cell = &snapshot->cells.items[i];
        const struct reading *reading = &snapshot_readings(snapshot, i)[siblings->core_cycles];

        if (cell->cpu >= siblings->cpu_count || reading->state != READING_OK)
            continue;

        struct cpu_cycles *cpu = &siblings->cpus[cell->cpu];

        cpu->measured |= reading->running > 0;
        *(cell->owner == OWNER_IDLE ? &cpu->idle : &cpu->busy) += estimate_of(reading);
    }
}

/*
 * A CPU's cycles alone go to its cgroups in proportion. Where they might have fallen otherwise, the
 * reading ran for only the share that is certain, so that it is marked as an estimate.
 */
static struct reading infer(const struct siblings *siblings, const struct cell *cell,
                            struct reading reading)
{
    if (reading.state != READING_OK || reading.count == 0 || cell->cpu >= siblings->cpu_count ||
        cell->owner == OWNER_IDLE)
        return (struct reading){0, reading.enabled, reading.running, reading.state};

    const struct cpu_cycles *cpu = &siblings->cpus[cell->cpu];
    const struct cpu_cycles *sibling = &siblings->cpus[cpu->sibling];
    const double own = estimate_of(&reading), alone = fmin(sibling->idle, cpu->busy);
    const double doubt = fmin(own, alone) - fmax(0, alone - (cpu->busy - own));
    const double certain = fmax(1 - doubt / own, LEAST_CERTAIN);

    if (sibling == cpu || !sibling->measured || own <= 0)
        return (struct reading){.enabled = reading.enabled, .state = READING_OK};
    reading.count = (uint64_t)fmin((double)reading.count * alone / cpu->busy * certain, 0x1p63);
    reading.running = (uint64_t)fmin((double)reading.running * certain, 0x1p63);
    return reading;
}

bool siblings_extend(struct siblings *siblings, const struct snapshot *recorded)
{
    struct snapshot *extended = &siblings->snapshot;
    const struct snapshot room = *extended;
    const uint32_t count = recorded->counter_count;

    *extended = *recorded;
    extended->counter_count = count + 1;
    extended->counters = room.counters;
    extended->readings = room.readings;
    extended->readings.count = 0;
    memcpy(extended->counters, recorded->counters, count * sizeof(*recorded->counters));
    extended->counters[count] = recorded->counters[siblings->core_cycles];
    sum_cycles(siblings, recorded);
    for (size_t i = 0; i < recorded->cells.count; i++) {
        const struct reading *readings = snapshot_readings(recorded, i);

        for (uint32_t j = 0; j <= count; j++) {
            const struct reading reading = j < count ? readings[j]
                                                     : infer(siblings, &recorded->cells.items[i],
                                                             readings[siblings->core_cycles]);

            if (!array_push(&extended->readings, reading))
                return false;
        }
    }
    return true;
}

void siblings_close(struct siblings *siblings)
{
    free(siblings->snapshot.counters);
    array_free(&siblings->snapshot.readings);
}
