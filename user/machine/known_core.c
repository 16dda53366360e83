#include "machine/machine.h"

#include <string.h>

#include "machine/internal.h"

struct core_family {
    const char *cpuid_prefix;
    struct pmu_format formats[11];
    struct {
        const char *name, *terms;
    } events[7];
};

/* Only what is the same on every model of the family. */
static const struct core_family families[] = {
    {"GenuineIntel-6-",
     {{"event", 0, 0xff},
      {"umask", 0, 0xff00},
      {"edge", 0, 0x40000},
      {"pc", 0, 0x80000},
      {"any", 0, 0x200000},
      {"inv", 0, 0x800000},
      {"cmask", 0, 0xff000000},
      {"offcore_rsp", 1, UINT64_MAX},
      {"ldlat", 1, 0xffff},
      {"frontend", 1, 0xffffff}},
     {{"cpu-cycles", "event=0x3c"},
      {"instructions", "event=0xc0"},
      {"branch-instructions", "event=0xc4"},
      {"branch-misses", "event=0xc5"},
      {"cache-references", "event=0x2e,umask=0x4f"},
      {"cache-misses", "event=0x2e,umask=0x41"}}},
    {"AuthenticAMD-",
     {{"event", 0, 0xf000000ff},
      {"umask", 0, 0xff00},
      {"edge", 0, 0x40000},
      {"inv", 0, 0x800000},
      {"cmask", 0, 0xff000000}},
     {{"cpu-cycles", "event=0x76"},
      {"instructions", "event=0xc0"},
      {"branch-instructions", "event=0xc2"},
      {"branch-misses", "event=0xc3"}}},
    {"0x00000000",
     {{"event", 0, 0xffff}},
     {{"cpu_cycles", "event=0x11"}, {"inst_retired", "event=0x08"}}},
};

static bool describe(struct pmu_store *store, const struct core_family *family)
{
    for (const struct pmu_format *format = family->formats; format->name; format++) {
        if (!array_push(&store->formats, *format))
            return false;
    }
    for (size_t i = 0; family->events[i].name; i++) {
        const struct pmu_event event = {
            .name = family->events[i].name,
            .terms = family->events[i].terms,
            .unit = "",
            .scale = 1,
        };

        if (!array_push(&store->events, event))
            return false;
    }
    pmu_store_sort(store);
    return true;
}

int pmu_describe_known_core(struct pmu *pmu, const struct machine *machine, struct error *err)
{
    for (size_t i = 0; i < LENGTH_OF(families); i++) {
        const char *prefix = families[i].cpuid_prefix;

        if (strncmp(machine->cpuid, prefix, strlen(prefix)) == 0)
            return describe(pmu->store, &families[i]) ? 0 : error_no_memory(err);
    }
    return 0;
}
