/* Reads a machine from sysfs and procfs. */
#include "machine/machine.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "machine/internal.h"

#define CPU_FOLDER  "devices/system/cpu"
#define NODE_FOLDER "devices/system/node"
#define PMU_FOLDER  "bus/event_source/devices"

struct loader {
    struct machine *machine;
    const struct machine_roots *roots;
    struct error *err;
    bool has_dies;
};

static int32_t id_or(int64_t id, int32_t otherwise)
{
    return id >= 0 && id <= INT32_MAX ? (int32_t)id : otherwise;
}

/* A cache without an id, as on many Arm machines, goes by its first CPU. */
static int load_cache_id(int32_t *out, const char *folder, struct error *err)
{
    struct cpu_set sharers = {0};
    int64_t id = -1;
    int result = sysfs_read_number(&id, folder, "id", err);

    if (result >= 0 && id < 0)
        result = sysfs_read_cpus(&sharers, folder, "shared_cpu_list", err);
    CPU_SET_FOR_EACH(cpu, &sharers)
        id = id < 0 ? cpu : id;
    *out = id_or(id < INT32_MAX ? id + 1 : 0, 0);
    return result;
}

static int load_caches(struct loader *loader, uint32_t cpu, struct cpu_place *place)
{
    char folder[PATH_MAX];

    for (uint32_t index = 0;; index++) {
        int64_t level = 0;

        snprintf(folder, sizeof(folder), "%s/" CPU_FOLDER "/cpu%u/cache/index%u",
                 loader->roots->sysfs, cpu, index);

        int result = sysfs_read_number(&level, folder, "level", loader->err);

        if (result >= 0 && level > 0 && level <= CACHE_LEVEL_LIMIT && !place->caches[level - 1])
            result = load_cache_id(&place->caches[level - 1], folder, loader->err);
        if (result < 0 || level <= 0)
            return result;
    }
}

static int load_place(struct loader *loader, uint32_t cpu)
{
    int64_t socket = -1, die = -1, core = -1, cluster = -1;
    char folder[PATH_MAX];

    snprintf(folder, sizeof(folder), "%s/" CPU_FOLDER "/cpu%u/topology", loader->roots->sysfs, cpu);

    int result = sysfs_read_number(&socket, folder, "physical_package_id", loader->err);

    if (result >= 0)
        result = sysfs_read_number(&die, folder, "die_id", loader->err);
    if (result >= 0)
        result = sysfs_read_number(&core, folder, "core_id", loader->err);
    if (result >= 0)
        result = sysfs_read_number(&cluster, folder, "cluster_id", loader->err);
    if (result < 0)
        return result;
    loader->has_dies |= die >= 0;

    struct cpu_place place = {.socket = id_or(socket, 0),
                              .die = id_or(die, 0),
                              .core = id_or(core, (int32_t)cpu),
                              .cluster = id_or(cluster < INT32_MAX ? cluster : 0, 0) + 1};

    result = load_caches(loader, cpu, &place);
    return result < 0 ? result : machine_set_place(loader->machine, cpu, place, loader->err);
}

static int load_places(struct loader *loader)
{
    CPU_SET_FOR_EACH(cpu, &loader->machine->online) {
        const int result = load_place(loader, cpu);

        if (result < 0)
            return result;
    }
    return 0;
}

static int load_node(struct loader *loader, const char *folder, const char *name)
{
    struct machine *machine = loader->machine;
    struct cpu_set cpus = {0};

    if (strncmp(name, "node", 4) != 0 || !isdigit((unsigned char)name[4]))
        return 0;

    const int result = sysfs_read_cpus(&cpus, folder, "cpulist", loader->err);

    cpu_set_intersect(&cpus, &machine->online);
    CPU_SET_FOR_EACH(cpu, &cpus)
        machine->places.items[cpu].node = id_or(strtoll(name + 4, NULL, 10), 0);
    return result;
}

static int load_pmu_kind(enum pmu_kind *kind, struct cpu_set *cpus, const char *folder,
                         const char *name, struct error *err)
{
    int result = sysfs_read_cpus(cpus, folder, "cpus", err);

    *kind = PMU_CORE;
    if (result != 0 || strcmp(name, "cpu") == 0 || strcmp(name, "cpum_cf") == 0)
        return result;
    result = sysfs_read_cpus(cpus, folder, "cpumask", err);
    *kind = result > 0 ? PMU_UNCORE : PMU_OTHER;
    return result;
}

static int load_pmu(struct loader *loader, const char *folder, const char *name)
{
    struct machine *machine = loader->machine;
    struct error *err = loader->err;
    struct cpu_set cpus = machine->possible;
    struct pmu *pmu = NULL;
    enum pmu_kind kind;
    int64_t type = -1;
    int result = sysfs_read_number(&type, folder, "type", err);

    if (result < 0 || type < 0 || type > INT32_MAX || strlen(name) >= PMU_NAME_SIZE)
        return result;
    result = load_pmu_kind(&kind, &cpus, folder, name, err);
    if (result >= 0)
        result = machine_add_pmu(machine, name, (uint32_t)type, kind, &cpus, &pmu, err);
    if (result >= 0)
        result = sysfs_read_text(&pmu->alias, &machine->arena, folder, "alias", err);
    if (result >= 0)
        result = sysfs_read_text(&pmu->identifier, &machine->arena, folder, "identifier", err);
    if (result < 0)
        return result;
    pmu->store->folder = arena_strdup(&machine->arena, folder);
    return pmu->store->folder ? 0 : error_no_memory(err);
}

static int load_each(struct loader *loader, const char *parent,
                     int (*load)(struct loader *loader, const char *folder, const char *name))
{
    struct name_list names = {0};
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", loader->roots->sysfs, parent);

    int result = sysfs_list(&names, &loader->machine->arena, AT_FDCWD, path, loader->err);

    for (size_t i = 0; result >= 0 && i < names.count; i++) {
        snprintf(path, sizeof(path), "%s/%s/%s", loader->roots->sysfs, parent, names.items[i]);
        result = load(loader, path, names.items[i]);
    }
    array_free(&names);
    return result;
}

static int add_cpu_of_folder(struct loader *loader, const char *folder, const char *name)
{
    (void)folder;
    if (strncmp(name, "cpu", 3) == 0 && isdigit((unsigned char)name[3]))
        cpu_set_add(&loader->machine->online, (uint32_t)strtoul(name + 3, NULL, 10));
    return 0;
}

static int add_cpus_of_pmu(struct loader *loader, const char *folder, const char *name)
{
    struct cpu_set cpus = {0};
    enum pmu_kind kind;
    const int result = load_pmu_kind(&kind, &cpus, folder, name, loader->err);
    const int64_t here = sysconf(_SC_NPROCESSORS_ONLN);

    if (result == 0)
        for (uint32_t cpu = 0; cpu < here; cpu++)
            cpu_set_add(&cpus, cpu);
    cpu_set_unite(&loader->machine->online, &cpus);
    return result;
}

/*
 * A tree that was copied or written by hand may hold little but PMUs. Failing all else, its CPUs
 * are those that they name, and as many as this machine has for a PMU that names none.
 */
static int infer_online_cpus(struct loader *loader)
{
    struct machine *machine = loader->machine;
    const char *sysfs = loader->roots->sysfs;
    int result = 0;

    machine->online = cpu_set_count(&machine->present) > 0 ? machine->present : machine->possible;
    if (cpu_set_count(&machine->online) == 0)
        result = load_each(loader, CPU_FOLDER, add_cpu_of_folder);
    if (result >= 0 && cpu_set_count(&machine->online) == 0)
        result = load_each(loader, PMU_FOLDER, add_cpus_of_pmu);
    if (result < 0 || cpu_set_count(&machine->online) > 0)
        return result;
    result = error_system(loader->err, ENOENT, "cannot find the CPUs in %s/" CPU_FOLDER "/online",
                          sysfs);
    error_hint(loader->err, "mount sysfs at %s, or give its place with --sysfs", sysfs);
    return result;
}

static int load_cpu_sets(struct loader *loader)
{
    struct machine *machine = loader->machine;
    const char *sysfs = loader->roots->sysfs;
    struct error *err = loader->err;
    int result = sysfs_read_cpus(&machine->online, sysfs, CPU_FOLDER "/online", err);

    if (result >= 0)
        result = sysfs_read_cpus(&machine->present, sysfs, CPU_FOLDER "/present", err);
    if (result >= 0)
        result = sysfs_read_cpus(&machine->possible, sysfs, CPU_FOLDER "/possible", err);
    if (result >= 0 && cpu_set_count(&machine->online) == 0)
        result = infer_online_cpus(loader);
    cpu_set_unite(&machine->possible, &machine->online);
    return result;
}

static int load_nodes(struct loader *loader)
{
    return load_each(loader, NODE_FOLDER, load_node);
}

static int load_pmus(struct loader *loader)
{
    const int result = load_each(loader, PMU_FOLDER, load_pmu);

    return result < 0 ? result : machine_finish(loader->machine, loader->err);
}

/* Overrules what the places suggest, where the kernel says more. */
static int load_settings(struct loader *loader)
{
    struct machine_constants *constants = &loader->machine->constants;
    const char *sysfs = loader->roots->sysfs;
    const struct {
        const char *root, *name;
        uint64_t *value;
    } settings[] = {
        {sysfs, CPU_FOLDER "/smt/active", &constants->smt_on},
        {loader->roots->procfs, "sys/kernel/nmi_watchdog", &constants->nmi_watchdog},
        {sysfs, "devices/hv_24x7/interface/sockets", &constants->hv_sockets},
        {sysfs, "devices/hv_24x7/interface/coresperchip", &constants->hv_cores_per_chip},
    };

    for (size_t i = 0; i < LENGTH_OF(settings); i++) {
        int64_t value = -1;
        const int result =
            sysfs_read_number(&value, settings[i].root, settings[i].name, loader->err);

        if (result < 0)
            return result;
        if (value >= 0)
            *settings[i].value = (uint64_t)value;
    }
    /* Some Arm machines number the cores of each cluster from 0, which looks like threads. */
    if (!constants->smt_on)
        constants->num_cores = constants->num_cpus_online;
    if (!loader->has_dies)
        constants->num_dies = 0;

    const int result = sysfs_exists(sysfs, "firmware/acpi/tables/NFIT", loader->err);

    constants->has_pmem = result > 0;
    return result;
}

static int load_slots(struct loader *loader)
{
    struct machine *machine = loader->machine;
    int64_t slots = 0;

    if (machine_core_pmu_count(machine) == 0)
        return 0;

    const int result =
        sysfs_read_number(&slots, machine->pmus.items[0]->store->folder, "caps/slots", loader->err);

    machine->constants.slots = (uint64_t)id_or(slots, 0);
    return result;
}

static int keep_roots(struct loader *loader)
{
    struct machine *machine = loader->machine;
    struct machine_roots *kept = &machine->tracepoints->roots;

    kept->sysfs = arena_strdup(&machine->arena, loader->roots->sysfs);
    kept->procfs = arena_strdup(&machine->arena, loader->roots->procfs);
    return kept->sysfs && kept->procfs ? 0 : error_no_memory(loader->err);
}

int machine_load(struct machine **out, const struct machine_roots *roots, const char *cpuid,
                 struct error *err)
{
    static int (*const steps[])(struct loader *) = {
        keep_roots, load_cpu_sets, load_places, load_nodes, load_pmus, load_settings, load_slots,
    };
    struct loader loader = {.roots = roots, .err = err};
    int result = machine_new(&loader.machine, NULL, NULL, err);

    for (size_t i = 0; result >= 0 && i < LENGTH_OF(steps); i++)
        result = steps[i](&loader);
    if (result >= 0)
        result = cpu_identity_load(loader.machine, roots, cpuid, err);
    if (result < 0)
        machine_free(loader.machine);
    *out = result < 0 ? NULL : loader.machine;
    return result;
}
