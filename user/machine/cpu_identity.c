#include "machine/machine.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "base/clock.h"
#include "machine/internal.h"

#define INTEL "GenuineIntel"

const char *cpu_identity_arch(const char *cpuid)
{
    if (strncmp(cpuid, "IBM", 3) == 0)
        return "s390";
    if (strncasecmp(cpuid, "0x", 2) != 0)
        return strchr(cpuid, '-') ? "x86" : NULL;
    if (strchr(cpuid, '-'))
        return "riscv";

    char *end;
    const uint64_t number = strtoull(cpuid, &end, 16);

    if (*end)
        return NULL;
    /* The top byte of an Arm id names its implementer; that of a POWER server is 0. */
    return number >> 24 ? "arm64" : "powerpc";
}

/* What follows the colon on the first line that starts with `key`, or NULL. */
static const char *find_value(const char *text, const char *key)
{
    for (const char *at = text; (at = strstr(at, key)); at++) {
        const char *colon = at + strlen(key) + strspn(at + strlen(key), " \t");

        if ((at == text || at[-1] == '\n') && *colon == ':')
            return colon + 1 + strspn(colon + 1, " \t");
    }
    return NULL;
}

/* Adds each word of each key's line, with the separator between all of them. */
static bool join_values(struct buffer *id, const char *text, const char *const keys[3],
                        char separator)
{
    for (size_t i = 0; i < 3; i++) {
        const char *word = find_value(text, keys[i]);

        if (!word) {
            buffer_truncate(id, 0);
            return false;
        }
        for (size_t length; (length = strcspn(word, " \t\n")) > 0;) {
            if (id->length > 0)
                buffer_add_char(id, separator);
            buffer_add(id, word, length);
            word += length + strspn(word + length, " \t");
        }
    }
    return true;
}

void cpu_identity_of_riscv(struct buffer *id, const char *cpuinfo)
{
    join_values(id, cpuinfo, (const char *const[]){"mvendorid", "marchid", "mimpid"}, '-');
}

void cpu_identity_of_s390(struct buffer *id, const char *sysinfo, const char *service_levels)
{
    const char *facility = find_value(service_levels, "CPU-MF");
    const char *version = facility ? strstr(facility, "version=") : NULL;
    const char *authorization = facility ? strstr(facility, "authorization=") : NULL;

    if (!join_values(id, sysinfo, (const char *const[]){"Manufacturer", "Type", "Model"}, ',') ||
        !version || !authorization)
        return;
    version = strchr(version, '=') + 1;
    authorization = strchr(authorization, '=') + 1;
    buffer_printf(id, ",%.*s,%.*s", (int)strcspn(version, " \n"), version,
                  (int)strcspn(authorization, " \n"), authorization);
}

uint64_t cpu_identity_named_rate(const char *cpuinfo)
{
    const char *name = find_value(cpuinfo, "model name");
    const char *at = name ? name + strcspn(name, "@\n") : "";
    char *end;

    if (*at != '@')
        return 0;

    uint64_t hz = strtoull(at + 1, &end, 10) * NS_PER_SECOND;

    end += *end == '.';
    for (uint64_t step = NS_PER_SECOND / 10; isdigit((unsigned char)*end); step /= 10)
        hz += (uint64_t)(*end++ - '0') * step;
    return strncmp(end + (*end == ' '), "GHz", 3) == 0 ? hz : 0;
}

#if defined(__x86_64__) || defined(__i386__)

static void identify_x86(struct buffer *id)
{
    uint32_t highest, vendor[3], signature, unused;

    __cpuid(0, highest, vendor[0], vendor[2], vendor[1]);
    __cpuid(1, signature, unused, unused, unused);

    uint32_t family = signature >> 8 & 0xf, model = signature >> 4 & 0xf;

    if (family == 0xf)
        family += signature >> 20 & 0xff;
    if (family >= 6)
        model |= (signature >> 16 & 0xf) << 4;
    buffer_printf(id, "%.12s-%u-%X-%X", (const char *)vendor, family, model, signature & 0xf);
}

static uint64_t crystal_rate(void)
{
    uint32_t denominator, numerator, crystal_hz, unused;

    if (!__get_cpuid(0x15, &denominator, &numerator, &crystal_hz, &unused) || denominator == 0)
        return 0;
    return (uint64_t)crystal_hz * numerator / denominator;
}

#else

static uint64_t crystal_rate(void)
{
    return 0;
}

#endif

/* The id of the CPU that this runs on, except on arm64, where sysfs has it. */
static int identify_host(struct machine *machine, const char *procfs, struct error *err)
{
    struct buffer id = {0};
    int result = 0;

    (void)procfs;
#if defined(__x86_64__) || defined(__i386__)
    machine->arch = "x86";
    identify_x86(&id);
#elif defined(__aarch64__)
    machine->arch = "arm64";
#elif defined(__powerpc__)
    uintptr_t version;

    machine->arch = "powerpc";
    __asm__("mfpvr %0" : "=r"(version)); /* privileged, but the kernel emulates it */
    buffer_printf(&id, "0x%08" PRIx32, (uint32_t)version);
#elif defined(__riscv)
    const char *cpuinfo = "";

    machine->arch = "riscv";
    result = sysfs_read_text(&cpuinfo, &machine->arena, procfs, "cpuinfo", err);
    cpu_identity_of_riscv(&id, cpuinfo);
#elif defined(__s390__)
    const char *sysinfo = "", *levels = "";

    machine->arch = "s390";
    result = sysfs_read_text(&sysinfo, &machine->arena, procfs, "sysinfo", err);
    if (result >= 0)
        result = sysfs_read_text(&levels, &machine->arena, procfs, "service_levels", err);
    cpu_identity_of_s390(&id, sysinfo, levels);
#endif

    const char *copy = id.failed ? NULL : arena_strdup(&machine->arena, buffer_text(&id));

    buffer_free(&id);
    if (!copy)
        return error_no_memory(err);
    machine->cpuid = copy;
    return result;
}

/* The id register of the first of these CPUs that is online. */
static int read_midr(const char **out, struct machine *machine, const char *sysfs,
                     const struct cpu_set *cpus, struct error *err)
{
    CPU_SET_FOR_EACH(cpu, cpus) {
        char name[96];

        snprintf(name, sizeof(name), "devices/system/cpu/cpu%u/regs/identification/midr_el1", cpu);
        if (cpu_set_has(&machine->online, cpu))
            return sysfs_read_text(out, &machine->arena, sysfs, name, err);
    }
    return 0;
}

static int load_tsc_rate(struct machine *machine, const struct machine_roots *roots,
                         struct error *err)
{
    const char *cpuinfo = "";
    int64_t khz = 0;

    if (strncmp(machine->cpuid, INTEL, strlen(INTEL)) != 0)
        return 0;

    /* Some kernels publish what they calibrated. */
    int result = sysfs_read_number(&khz, roots->sysfs, "devices/system/cpu/cpu0/tsc_freq_khz", err);

    machine->constants.tsc_hz = khz > 0 ? (uint64_t)khz * 1000 : crystal_rate();
    if (result < 0 || machine->constants.tsc_hz > 0)
        return result;
    result = sysfs_read_text(&cpuinfo, &machine->arena, roots->procfs, "cpuinfo", err);
    machine->constants.tsc_hz = cpu_identity_named_rate(cpuinfo);
    return result;
}

static int take_given(struct machine *machine, const char *given, struct error *err)
{
    const char *arch = cpu_identity_arch(given);
    const char *copy = arena_strdup(&machine->arena, given);

    if (!copy)
        return error_no_memory(err);
    if (!arch) {
        const int result = error_input(err, "'%s' is not a CPU id", given);

        error_hint(err, "ids look like GenuineIntel-6-55-4, AuthenticAMD-25-11-1, "
                        "0x00000000410fd490 (Arm) or 0x00800200 (POWER)");
        return result;
    }
    machine->arch = arch;
    machine->cpuid = copy;
    return 0;
}

int cpu_identity_load(struct machine *machine, const struct machine_roots *roots, const char *given,
                      struct error *err)
{
    int result = given ? take_given(machine, given, err)
                       : read_midr(&machine->cpuid, machine, roots->sysfs, &machine->online, err);
    const bool per_pmu = result > 0;

    if (per_pmu)
        machine->arch = "arm64";
    else if (result == 0 && !given)
        result = identify_host(machine, roots->procfs, err);
    for (size_t i = 0; result >= 0 && i < machine->pmus.count; i++) {
        struct pmu *pmu = machine->pmus.items[i];

        pmu->cpuid = machine->cpuid;
        if (per_pmu && pmu->kind == PMU_CORE)
            result = read_midr(&pmu->cpuid, machine, roots->sysfs, &pmu->cpus, err);
    }
    if (result >= 0)
        result = load_tsc_rate(machine, roots, err);
    return result < 0 ? result : 0;
}
