/* The CPUs, cores, dies, sockets or nodes that rows are split by: perf's aggregation ids. */
#include <stdio.h>
#include <string.h>

#include "view/internal.h"

/* A CPU with the ids that tell its aggregation id from the others. */
struct located_cpu {
    struct cpu_place where;
    uint32_t cpu;
};

/* The id of a CPU, a cluster or a cache takes the place of the core's. */
static struct cpu_place locate(const struct machine *machine, enum aggregation aggregation,
                               uint32_t cpu)
{
    const struct cpu_place all = machine_place(machine, cpu);

    switch (aggregation) {
    case AGGREGATE_CPU:
        return (struct cpu_place){.core = (int32_t)cpu};
    case AGGREGATE_CORE:
        return (struct cpu_place){.socket = all.socket, .die = all.die, .core = all.core};
    case AGGREGATE_CLUSTER:
        return (struct cpu_place){.socket = all.socket, .die = all.die, .core = all.cluster - 1};
    case AGGREGATE_CACHE_L1 ... AGGREGATE_CACHE_L4:
        return (struct cpu_place){.socket = all.socket,
                                  .die = all.die,
                                  .core = all.caches[aggregation - AGGREGATE_CACHE_L1] - 1};
    case AGGREGATE_DIE:
        return (struct cpu_place){.socket = all.socket, .die = all.die};
    case AGGREGATE_SOCKET:
        return (struct cpu_place){.socket = all.socket};
    case AGGREGATE_NODE:
        return (struct cpu_place){.node = all.node};
    default:
        return (struct cpu_place){0};
    }
}

static int compare_locations(const struct cpu_place *a, const struct cpu_place *b)
{
    const int32_t left[] = {a->node, a->socket, a->die, a->core};
    const int32_t right[] = {b->node, b->socket, b->die, b->core};

    for (size_t i = 0; i < LENGTH_OF(left); i++) {
        if (left[i] != right[i])
            return left[i] < right[i] ? -1 : 1;
    }
    return 0;
}

static int compare_cpus(const void *a, const void *b)
{
    return compare_locations(&((const struct located_cpu *)a)->where,
                             &((const struct located_cpu *)b)->where);
}

/* Fills `sorted`, which has room for all of `cpus`, in the order of their aggregation ids. */
static size_t sort_cpus(struct located_cpu *sorted, const struct machine *machine,
                        enum aggregation aggregation, const struct cpu_set *cpus)
{
    size_t count = 0;

    CPU_SET_FOR_EACH(cpu, cpus)
        sorted[count++] = (struct located_cpu){locate(machine, aggregation, cpu), cpu};
    qsort(sorted, count, sizeof(*sorted), compare_cpus);
    return count;
}

static double count_distinct(struct located_cpu *sorted, const struct machine *machine,
                             enum aggregation aggregation, const struct cpu_set *cpus)
{
    const size_t count = sort_cpus(sorted, machine, aggregation, cpus);
    uint32_t distinct = 0;

    for (size_t i = 0; i < count; i++)
        distinct += i == 0 || compare_cpus(&sorted[i - 1], &sorted[i]) != 0;
    return distinct;
}

static bool measure_extent(struct formula_extent *out, const struct machine *machine,
                           const struct cpu_set *cpus)
{
    const uint32_t count = cpu_set_count(cpus);
    struct located_cpu *sorted = calloc((size_t)count + 1, sizeof(*sorted));

    if (!sorted)
        return false;
    *out = (struct formula_extent){
        .cpus = count,
        .cpus_online = count,
        .cores = count_distinct(sorted, machine, AGGREGATE_CORE, cpus),
        .packages = count_distinct(sorted, machine, AGGREGATE_SOCKET, cpus),
    };
    if (machine->constants.num_dies > 0)
        out->dies = count_distinct(sorted, machine, AGGREGATE_DIE, cpus);
    free(sorted);
    return true;
}

static struct cpu_set whole_packages(const struct machine *machine, const struct cpu_set *cpus)
{
    struct cpu_set whole = *cpus;
    int32_t added = -1;

    CPU_SET_FOR_EACH(member, cpus) {
        const int32_t socket = machine_place(machine, member).socket;

        if (socket == added)
            continue;
        CPU_SET_FOR_EACH(cpu, &machine->online) {
            if (machine_place(machine, cpu).socket == socket)
                cpu_set_add(&whole, cpu);
        }
        added = socket;
    }
    return whole;
}

/* Works out all that follows from an id's CPUs. */
static bool derive_facts(struct aggr_map *map, uint32_t aggr)
{
    struct aggr_facts *facts = &map->facts.items[aggr];
    const struct plan *plan = map->plan;
    struct cpu_set task_cpus = facts->cpus;
    bool has_uncore = false;

    for (uint32_t i = 0; i < plan->counter_count; i++) {
        const struct counter *counter = &plan->counters[i];
        struct cpu_set shared = facts->cpus;

        if (counter_is_per_cpu(counter))
            cpu_set_intersect(&shared, &counter->cpus);
        facts->counter_cpus[i] = cpu_set_count(&shared);
        if (plan->target == TARGET_TASKS && counter->traits.scope != SCOPE_HOST)
            facts->counter_cpus[i] = 1;
        has_uncore |= counter->traits.scope == SCOPE_HOST;
    }
    cpu_set_intersect(&task_cpus, &map->task_cpus);
    map->ids.items[aggr].cpu_count = cpu_set_count(&facts->cpus);
    if (has_uncore) {
        const struct cpu_set packages = whole_packages(map->machine, &facts->cpus);

        if (!measure_extent(&facts->package_extent, map->machine, &packages))
            return false;
    }
    if (!measure_extent(&facts->extent, map->machine, &task_cpus))
        return false;
    facts->extent.whole_machine = facts->package_extent.whole_machine =
        cpu_set_equal(&task_cpus, &map->machine->online);
    if (plan->target == TARGET_TASKS)
        facts->extent.cover = COVER_TASKS;
    else if (!machine_covers_whole_cores(map->machine, &task_cpus))
        facts->extent.cover = COVER_THREADS;
    return true;
}

static struct aggr_id describe(enum aggregation aggregation, struct cpu_place where)
{
    struct aggr_id aggr = {0};
    int32_t id = 0;

    if (aggregation == AGGREGATE_CPU) {
        id = where.core;
        snprintf(aggr.name, sizeof(aggr.name), "CPU%d", id);
    } else if (aggregation == AGGREGATE_CORE) {
        id = where.core;
        snprintf(aggr.name, sizeof(aggr.name), "S%d-D%d-C%d", where.socket, where.die, id);
    } else if (aggregation == AGGREGATE_CLUSTER) {
        id = where.core;
        snprintf(aggr.name, sizeof(aggr.name), "S%d-D%d-CLS%d", where.socket, where.die, id);
    } else if (aggregation >= AGGREGATE_CACHE_L1 && aggregation <= AGGREGATE_CACHE_L4) {
        id = where.core;
        snprintf(aggr.name, sizeof(aggr.name), "S%d-D%d-L%c-ID%d", where.socket, where.die,
                 '1' + aggregation - AGGREGATE_CACHE_L1, id);
    } else if (aggregation == AGGREGATE_DIE) {
        id = where.die;
        snprintf(aggr.name, sizeof(aggr.name), "S%d-D%d", where.socket, id);
    } else if (aggregation == AGGREGATE_SOCKET) {
        id = where.socket;
        snprintf(aggr.name, sizeof(aggr.name), "S%d", id);
    } else if (aggregation == AGGREGATE_NODE) {
        id = where.node;
        snprintf(aggr.name, sizeof(aggr.name), "N%d", id);
    }
    aggr.id = (uint32_t)id;
    return aggr;
}

static bool add_id(struct aggr_map *map, enum aggregation aggregation, struct cpu_place where)
{
    const struct aggr_facts facts = {
        .aggregation = aggregation,
        .where = where,
        .counter_cpus =
            arena_alloc(&map->arena, (size_t)map->plan->counter_count + 1, sizeof(uint32_t)),
        .next_thread = (uint32_t)map->facts.count,
    };

    return facts.counter_cpus && array_push(&map->facts, facts) &&
           array_push(&map->ids, describe(aggregation, where));
}

static void assign_cpu(struct aggr_map *map, uint32_t cpu, size_t aggr)
{
    map->of_cpu[cpu] = (uint32_t)aggr;
    cpu_set_add(&map->facts.items[aggr].cpus, cpu);
    if (map->first_shown)
        cpu_set_add(&map->facts.items[0].cpus, cpu);
}

static void link_threads(struct aggr_map *map, struct located_cpu *sorted,
                         const struct cpu_set *cpus)
{
    const size_t count = sort_cpus(sorted, map->machine, AGGREGATE_CORE, cpus);

    for (size_t i = 1; i < count; i++) {
        if (compare_cpus(&sorted[i - 1], &sorted[i]) != 0)
            continue;

        const uint32_t aggr = map->of_cpu[sorted[i].cpu];
        struct aggr_facts *before = &map->facts.items[map->of_cpu[sorted[i - 1].cpu]];

        map->facts.items[aggr].next_thread = before->next_thread;
        before->next_thread = aggr;
    }
}

/* Sets `task_cpus`, and returns the online CPUs that have any counter. */
static struct cpu_set find_counted_cpus(struct aggr_map *map)
{
    const struct plan *plan = map->plan;
    struct cpu_set counted = {0};

    for (uint32_t i = 0; i < plan->counter_count; i++) {
        cpu_set_unite(&counted, &plan->counters[i].cpus);
        if (plan->counters[i].traits.scope != SCOPE_HOST)
            cpu_set_unite(&map->task_cpus, &plan->counters[i].cpus);
    }
    if (plan->target == TARGET_TASKS || cpu_set_count(&counted) == 0)
        counted = map->task_cpus = map->machine->online;
    cpu_set_intersect(&counted, &map->machine->online);
    return counted;
}

bool aggr_map_init(struct aggr_map *map, const struct view_options *options)
{
    map->machine = options->machine;
    map->plan = options->plan;
    map->aggregation = options->aggregation;
    memset(map->of_cpu, 0xff, sizeof(map->of_cpu));

    const struct cpu_set cpus = find_counted_cpus(map);
    struct located_cpu *sorted = calloc((size_t)cpu_set_count(&cpus) + 1, sizeof(*sorted));

    if (!sorted)
        return false;

    const size_t count = sort_cpus(sorted, map->machine, map->aggregation, &cpus);
    const bool sums_all = map->aggregation == AGGREGATE_ALL;

    map->first_shown = options->whole && !sums_all;

    bool ok = !(sums_all ? count == 0 : options->whole) ||
              add_id(map, AGGREGATE_ALL, (struct cpu_place){0});

    for (size_t i = 0; i < count && ok; i++) {
        if (i == 0 || compare_cpus(&sorted[i - 1], &sorted[i]) != 0)
            ok = add_id(map, map->aggregation, sorted[i].where);
        if (ok)
            assign_cpu(map, sorted[i].cpu, map->facts.count - 1);
    }
    if (ok && map->aggregation == AGGREGATE_CPU)
        link_threads(map, sorted, &cpus);
    for (uint32_t aggr = 0; ok && aggr < map->facts.count; aggr++)
        ok = derive_facts(map, aggr);
    free(sorted);
    return ok;
}

bool aggr_map_admit(struct aggr_map *map, uint32_t cpu)
{
    if (cpu >= CPU_LIMIT || map->of_cpu[cpu] != NO_AGGR)
        return true;

    const struct cpu_place where = locate(map->machine, map->aggregation, cpu);
    uint32_t aggr = map->first_shown;

    while (aggr < map->facts.count && compare_locations(&map->facts.items[aggr].where, &where) != 0)
        aggr++;
    if (aggr == map->facts.count && !add_id(map, map->aggregation, where))
        return false;
    assign_cpu(map, cpu, aggr);
    return derive_facts(map, aggr) && (!map->first_shown || derive_facts(map, 0));
}

void aggr_map_free(struct aggr_map *map)
{
    array_free(&map->ids);
    array_free(&map->facts);
    arena_free(&map->arena);
}

const char *aggregation_name(enum aggregation aggregation)
{
    static const char *const names[] = {
        [AGGREGATE_ALL] = "",
        [AGGREGATE_CPU] = "cpu",
        [AGGREGATE_CORE] = "core",
        [AGGREGATE_DIE] = "die",
        [AGGREGATE_SOCKET] = "socket",
        [AGGREGATE_NODE] = "node",
        [AGGREGATE_CLUSTER] = "cluster",
        [AGGREGATE_CACHE_L1... AGGREGATE_CACHE_L4] = "cache",
    };

    return names[aggregation];
}
