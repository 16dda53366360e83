#include "machine/machine.h"

#include <string.h>

#include "machine/internal.h"

static const struct cpu_place nowhere = {.socket = -1, .die = -1, .core = -1, .node = -1};

int machine_new(struct machine **out, const char *arch, const char *cpuid, struct error *err)
{
    struct machine *machine = calloc(1, sizeof(*machine));

    *out = NULL;
    if (!machine)
        return error_no_memory(err);
    cpuid = cpuid ? cpuid : "";
    arch = arch ? arch : cpu_identity_arch(cpuid);
    machine->arch = arena_strdup(&machine->arena, arch ? arch : "");
    machine->cpuid = arena_strdup(&machine->arena, cpuid);
    machine->constants.hv_sockets = machine->constants.hv_cores_per_chip = 1;
    machine->tracepoints = arena_copy(
        &machine->arena, &(struct tracepoints){.arena = &machine->arena, .events_fd = -1}, 1,
        sizeof(*machine->tracepoints));
    if (!machine->arch || !machine->cpuid || !machine->tracepoints) {
        machine_free(machine);
        return error_no_memory(err);
    }
    *out = machine;
    return 0;
}

void machine_free(struct machine *machine)
{
    if (!machine)
        return;
    ARRAY_FOR_EACH(pmu, &machine->pmus)
        pmu_store_free((*pmu)->store);
    if (machine->tracepoints)
        tracepoints_free(machine->tracepoints);
    array_free(&machine->pmus);
    array_free(&machine->places);
    arena_free(&machine->arena);
    free(machine);
}

int machine_set_place(struct machine *machine, uint32_t cpu, struct cpu_place place,
                      struct error *err)
{
    if (cpu >= CPU_LIMIT)
        return error_input(err, "CPU %u is beyond the limit of %d CPUs", cpu, CPU_LIMIT);
    if (!array_reserve(&machine->places, (size_t)cpu + 1))
        return error_no_memory(err);
    while (machine->places.count <= cpu)
        machine->places.items[machine->places.count++] = nowhere;
    machine->places.items[cpu] = place;
    return 0;
}

struct cpu_place machine_place(const struct machine *machine, uint32_t cpu)
{
    return cpu < machine->places.count ? machine->places.items[cpu] : nowhere;
}

int machine_add_pmu(struct machine *machine, const char *name, uint32_t type, enum pmu_kind kind,
                    const struct cpu_set *cpus, struct pmu **out, struct error *err)
{
    if (!name[0] || strlen(name) >= PMU_NAME_SIZE)
        return error_input(err, "a PMU's name must have 1 to %d bytes, unlike '%.200s'",
                           PMU_NAME_SIZE - 1, name);
    if (machine->pmus.count >= MACHINE_PMU_LIMIT)
        return error_input(err, "the machine has more than %d PMUs", MACHINE_PMU_LIMIT);

    struct pmu *pmu = arena_alloc(&machine->arena, 1, sizeof(*pmu));
    struct pmu_store *store = arena_alloc(&machine->arena, 1, sizeof(*store));
    const char *copy = arena_strdup(&machine->arena, name);

    if (!pmu || !store || !copy || !array_push(&machine->pmus, pmu))
        return error_no_memory(err);
    store->arena = &machine->arena;
    *pmu = (struct pmu){.name = copy,
                        .alias = "",
                        .identifier = "",
                        .cpuid = machine->cpuid,
                        .type = type,
                        .kind = kind,
                        .cpus = cpus ? *cpus : machine->possible,
                        .store = store};
    if (out)
        *out = pmu;
    return 0;
}

static int compare_pmus(const void *left, const void *right)
{
    const struct pmu *a = *(struct pmu *const *)left, *b = *(struct pmu *const *)right;
    const int core_first = (b->kind == PMU_CORE) - (a->kind == PMU_CORE);

    return core_first ? core_first : strverscmp(a->name, b->name);
}

static int compare_ids(int32_t a, int32_t b)
{
    return (a > b) - (a < b);
}

static int compare_cores(const void *left, const void *right)
{
    const struct cpu_place *a = left, *b = right;

    if (a->socket != b->socket)
        return compare_ids(a->socket, b->socket);
    return a->die != b->die ? compare_ids(a->die, b->die) : compare_ids(a->core, b->core);
}

static int count_places(struct machine *machine, struct error *err)
{
    struct machine_constants *constants = &machine->constants;
    struct cpu_place *sorted = calloc(constants->num_cpus_online + 1, sizeof(*sorted));
    size_t count = 0;

    if (!sorted)
        return error_no_memory(err);
    CPU_SET_FOR_EACH(cpu, &machine->online)
        sorted[count++] = machine_place(machine, cpu);
    qsort(sorted, count, sizeof(*sorted), compare_cores);
    constants->num_packages = constants->num_dies = constants->num_cores = 0;
    for (size_t i = 0; i < count; i++) {
        const bool new_socket = i == 0 || sorted[i].socket != sorted[i - 1].socket;
        const bool new_die = new_socket || sorted[i].die != sorted[i - 1].die;

        constants->num_packages += new_socket;
        constants->num_dies += new_die;
        constants->num_cores +=
            new_die || sorted[i].core < 0 || sorted[i].core != sorted[i - 1].core;
    }
    constants->smt_on = constants->num_cores < count;
    free(sorted);
    return 0;
}

int machine_finish(struct machine *machine, struct error *err)
{
    cpu_set_unite(&machine->present, &machine->online);
    cpu_set_unite(&machine->possible, &machine->present);
    CPU_SET_FOR_EACH(cpu, &machine->present)
        machine->constants.num_cpus = cpu + 1;
    machine->constants.num_cpus_online = cpu_set_count(&machine->online);
    if (machine->pmus.items)
        qsort(machine->pmus.items, machine->pmus.count, sizeof(*machine->pmus.items), compare_pmus);
    return count_places(machine, err);
}

bool machine_covers_whole_cores(const struct machine *machine, const struct cpu_set *cpus)
{
    if (!machine->constants.smt_on)
        return true;
    CPU_SET_FOR_EACH(left_out, &machine->online) {
        const struct cpu_place core = machine_place(machine, left_out);

        if (cpu_set_has(cpus, left_out))
            continue;
        CPU_SET_FOR_EACH(cpu, cpus) {
            const struct cpu_place place = machine_place(machine, cpu);

            if (compare_cores(&place, &core) == 0)
                return false;
        }
    }
    return true;
}

const struct pmu *machine_find_pmu(const struct machine *machine, const char *name)
{
    for (size_t i = 0; i < machine->pmus.count; i++)
        if (strcmp(machine->pmus.items[i]->name, name) == 0)
            return machine->pmus.items[i];
    return NULL;
}

const struct pmu *machine_find_pmu_of_type(const struct machine *machine, uint32_t type)
{
    for (size_t i = 0; i < machine->pmus.count; i++)
        if (machine->pmus.items[i]->type == type)
            return machine->pmus.items[i];
    return NULL;
}

size_t machine_core_pmu_count(const struct machine *machine)
{
    size_t count = 0;

    while (count < machine->pmus.count && machine->pmus.items[count]->kind == PMU_CORE)
        count++;
    return count;
}
