#include "record/perf_data/internal.h"

#include <fnmatch.h>
#include <string.h>

#include "machine/machine.h"

enum {
    CPUID_SIZE = 256,
};

static const char *table_arch(const char *uname)
{
    static const char *const arches[][2] = {
        {"x86_64", "x86"},   {"i?86", "x86"},   {"aarch64*", "arm64"},
        {"ppc*", "powerpc"}, {"s390*", "s390"}, {"riscv*", "riscv"},
    };

    for (size_t i = 0; i < LENGTH_OF(arches); i++) {
        if (fnmatch(arches[i][0], uname, 0) == 0)
            return arches[i][1];
    }
    return "";
}

/* perf stores x86's "GenuineIntel-6-55-4" as "GenuineIntel,6,85,4", and POWER's PVR in halves. */
static void spell_cpuid(char *out, const char *arch, const char *stored)
{
    const size_t vendor = strcspn(stored, ",");
    const bool is_x86 = strcmp(arch, "x86") == 0;
    const char *at = is_x86 ? stored + vendor : stored;
    uint32_t numbers[3] = {0};

    for (size_t i = 0; i < LENGTH_OF(numbers) && *at; i++) {
        char *end;

        numbers[i] = (uint32_t)strtoul(at + (*at == ','), &end, 10);
        at = end;
    }
    if (is_x86 && stored[vendor])
        snprintf(out, CPUID_SIZE, "%.*s-%u-%X-%X", (int)vendor, stored, numbers[0], numbers[1],
                 numbers[2]);
    else if (strcmp(arch, "powerpc") == 0 && stored[0])
        snprintf(out, CPUID_SIZE, "0x%04x%04x", numbers[0], numbers[1]);
    else
        snprintf(out, CPUID_SIZE, "%s", stored);
}

static void take_cpu_list(struct cursor *in, struct cpu_set *cpus)
{
    cursor_require(in, cpu_set_parse(cpus, take_perf_text(in)) == 0);
}

/* Lists of siblings, which between them name every online CPU. */
static void take_siblings(struct cursor *in, struct cpu_set *online)
{
    struct cpu_set siblings;

    for (uint32_t left = take_perf_count(in); left > 0 && !in->failed; left--) {
        take_cpu_list(in, &siblings);
        cpu_set_unite(online, &siblings);
    }
}

static bool read_topology(struct cursor in, struct cpu_place *places, uint32_t count,
                          struct cpu_set *online)
{
    take_siblings(&in, online); /* by socket */
    take_siblings(&in, online); /* by core */
    for (uint32_t cpu = 0; cpu < count; cpu++) {
        const bool known = in.left > 0;

        places[cpu].core = known ? (int32_t)take_u32(&in) : -1;
        places[cpu].socket = known ? (int32_t)take_u32(&in) : 0;
    }
    take_siblings(&in, online); /* by die, on the machines that have dies */
    for (uint32_t cpu = 0; cpu < count && in.left > 0; cpu++)
        places[cpu].die = (int32_t)take_u32(&in);
    return !in.failed;
}

static bool read_nodes(struct cursor in, struct cpu_place *places)
{
    struct cpu_set cpus;

    for (uint32_t left = take_perf_count(&in); left > 0 && !in.failed; left--) {
        const int32_t node = (int32_t)take_u32(&in);

        take_part(&in, 2 * sizeof(uint64_t)); /* its memory */
        take_cpu_list(&in, &cpus);
        CPU_SET_FOR_EACH(cpu, &cpus)
            places[cpu].node = node;
    }
    return !in.failed;
}

static int read_cpus(struct machine *machine, const struct perf_file *perf,
                     const struct perf_run *run, struct error *err)
{
    struct cursor counts = perf_feature(perf, FEATURE_CPU_COUNTS);
    const uint32_t count = take_u32(&counts);

    if (count == 0 || count > CPU_LIMIT)
        return error_perf_damaged(err, "number of CPUs");

    struct cpu_place *places = calloc(CPU_LIMIT, sizeof(*places));
    int result = 0;

    if (!places)
        return error_no_memory(err);
    if (!read_topology(perf_feature(perf, FEATURE_CPU_TOPOLOGY), places, count, &machine->online) ||
        !read_nodes(perf_feature(perf, FEATURE_NUMA_TOPOLOGY), places))
        result = error_perf_damaged(err, "topology");
    for (uint32_t cpu = 0; cpu < count; cpu++)
        cpu_set_add(&machine->present, cpu);
    if (cpu_set_count(&machine->online) == 0)
        machine->online = machine->present;
    cpu_set_unite(&machine->online, &run->cpus);
    machine->possible = machine->present;
    cpu_set_unite(&machine->possible, &machine->online);
    CPU_SET_FOR_EACH(cpu, &machine->online) {
        if (result == 0)
            result = machine_set_place(machine, cpu, places[cpu], err);
    }
    free(places);
    return result;
}

static bool is_core_name(const char *name)
{
    static const char *const patterns[] = {"cpu", "cpu_*", "armv[89]_*", "cpum_cf"};

    for (size_t i = 0; i < LENGTH_OF(patterns); i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

static bool find_hybrid_cpus(const struct perf_file *perf, const char *pmu, struct cpu_set *cpus)
{
    struct cursor in = perf_feature(perf, FEATURE_HYBRID_TOPOLOGY);

    for (uint32_t left = take_perf_count(&in); left > 0 && !in.failed; left--) {
        const char *name = take_perf_text(&in);
        const char *list = take_perf_text(&in);

        if (strcmp(name, pmu) == 0)
            return cpu_set_parse(cpus, list) == 0;
    }
    return false;
}

/* perf notes a PMU's own CPUs beside each of its events. */
static const struct cpu_set *find_event_cpus(const struct perf_run *run, uint32_t type)
{
    for (uint32_t i = 0; i < run->event_count; i++) {
        if (run->events[i].attr.type == type && run->events[i].has_cpus)
            return &run->events[i].cpus;
    }
    return NULL;
}

static int add_pmu(struct machine *machine, const struct perf_file *perf,
                   const struct perf_run *run, const char *name, uint32_t type, struct error *err)
{
    /* perf 7.3 notes CPUs for the PMUs that count tasks too. */
    const bool counts_tasks = strcmp(name, "msr") == 0 || fnmatch("[ku]probe", name, 0) == 0;
    const struct cpu_set *cpus =
        type >= PERF_TYPE_MAX && !counts_tasks ? find_event_cpus(run, type) : NULL;
    struct cpu_set kind_cpus;
    struct pmu *pmu;

    if (machine_find_pmu(machine, name) || machine_find_pmu_of_type(machine, type))
        return 0;
    if (!is_core_name(name))
        return machine_add_pmu(machine, name, type, cpus ? PMU_UNCORE : PMU_OTHER, cpus, NULL, err);
    if (find_hybrid_cpus(perf, name, &kind_cpus))
        cpus = &kind_cpus;

    const int result = machine_add_pmu(machine, name, type, PMU_CORE, cpus, &pmu, err);

    return result < 0 ? result : pmu_describe_known_core(pmu, machine, err);
}

/* The PMUs whose type numbers never change, for a file that does not list them. */
static int add_fixed_pmus(struct machine *machine, const struct perf_file *perf,
                          const struct perf_run *run, struct error *err)
{
    static const char *const names[] = {
        [PERF_TYPE_SOFTWARE] = "software",
        [PERF_TYPE_TRACEPOINT] = "tracepoint",
        [PERF_TYPE_BREAKPOINT] = "breakpoint",
    };
    struct cpu_set cpus;
    int result = 0;

    for (uint32_t type = 0; type < LENGTH_OF(names) && result == 0; type++)
        result = names[type] ? add_pmu(machine, perf, run, names[type], type, err) : 0;
    if (result < 0 || perf->features[FEATURE_PMU_MAPPINGS].length > 0)
        return result;
    return add_pmu(machine, perf, run,
                   find_hybrid_cpus(perf, "cpu_core", &cpus) ? "cpu_core" : "cpu", PERF_TYPE_RAW,
                   err);
}

static int read_pmus(struct machine *machine, const struct perf_file *perf,
                     const struct perf_run *run, struct error *err)
{
    struct cursor in = perf_feature(perf, FEATURE_PMU_MAPPINGS);
    const uint32_t count = take_perf_count(&in);
    int result = 0;

    cursor_require(&in, count <= MACHINE_PMU_LIMIT);
    for (uint32_t i = 0; i < count && result == 0; i++) {
        const uint32_t type = take_u32(&in);
        const char *name = take_perf_text(&in);

        if (in.failed)
            break;
        result = add_pmu(machine, perf, run, name, type, err);
    }
    if (result == 0 && in.failed)
        return error_perf_damaged(err, "PMU mappings");
    return result < 0 ? result : add_fixed_pmus(machine, perf, run, err);
}

int perf_machine_read(struct machine **out, const struct perf_file *perf,
                      const struct perf_run *run, struct error *err)
{
    struct cursor uname = perf_feature(perf, FEATURE_ARCH);
    struct cursor stored = perf_feature(perf, FEATURE_CPUID);
    const char *arch = table_arch(take_perf_text(&uname));
    char cpuid[CPUID_SIZE];

    spell_cpuid(cpuid, arch, take_perf_text(&stored));

    int result = machine_new(out, arch, cpuid, err);

    if (result == 0)
        result = read_cpus(*out, perf, run, err);
    if (result == 0)
        result = read_pmus(*out, perf, run, err);
    return result < 0 ? result : machine_finish(*out, err);
}
