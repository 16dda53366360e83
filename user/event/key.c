#include "event/key.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "event/internal.h"
#include "machine/machine.h"

static bool is_legacy_hardware(uint32_t type)
{
    return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
}

/* What is left of the type once the PMU is known: how the kernel reads the config words. */
static uint32_t portable_type(const struct counter_key *key)
{
    const bool dynamic = key->type >= PERF_TYPE_MAX && key->type != COUNTER_TYPE_TOOL;

    return dynamic && key->pmu[0] ? PERF_TYPE_RAW : key->type;
}

/* The upper half of a legacy event's config may repeat which PMU it is for. */
static uint64_t portable_config(const struct counter_key *key)
{
    return is_legacy_hardware(key->type) && key->pmu[0] ? key->config[0] & PERF_HW_EVENT_MASK
                                                        : key->config[0];
}

bool counter_key_same_event(const struct counter_key *a, const struct counter_key *b)
{
    return portable_config(a) == portable_config(b) && portable_type(a) == portable_type(b) &&
           a->breakpoint == b->breakpoint && a->narrowing == b->narrowing &&
           memcmp(a->config + 1, b->config + 1, sizeof(a->config) - sizeof(a->config[0])) == 0 &&
           strncmp(a->pmu, b->pmu, sizeof(a->pmu)) == 0;
}

bool counter_key_equal(const struct counter_key *a, const struct counter_key *b)
{
    return a->exclude == b->exclude && counter_key_same_event(a, b);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

void counter_key_narrow(struct counter_key *key, const char *text)
{
    do
        key->narrowing = mix(key->narrowing + 1, (uint8_t)*text);
    while (*text++);
}

uint64_t counter_key_hash(const struct counter_key *key)
{
    uint64_t hash = mix(mix(1, portable_type(key)), portable_config(key));

    for (size_t word = 1; word < PMU_CONFIG_WORDS; word++)
        hash = mix(hash, key->config[word]);
    for (size_t i = 0; i < sizeof(key->pmu) && key->pmu[i]; i++)
        hash = mix(hash, (uint8_t)key->pmu[i]);
    return hash;
}

/* Arm's driver lists its events under the architecture's names, and maps these four for good. */
static const char *arm_name(uint64_t config)
{
    static const char *const names[] = {
        [PERF_COUNT_HW_CPU_CYCLES] = "cpu_cycles",
        [PERF_COUNT_HW_INSTRUCTIONS] = "inst_retired",
        [PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = "stall_frontend",
        [PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = "stall_backend",
    };

    return config < LENGTH_OF(names) ? names[config] : NULL;
}

static int find_listed(const struct pmu *pmu, uint64_t config, const struct pmu_event **listed,
                       struct error *err)
{
    /* The hardware events come first, in the order of their numbers. */
    const struct legacy_event *legacy = legacy_event_at(config);
    const char *const names[] = {legacy->name, legacy->alias, arm_name(config)};
    int result = 0;

    for (size_t i = 0; result == 0 && !*listed && i < LENGTH_OF(names); i++)
        if (names[i])
            result = pmu_find_event(pmu, names[i], listed, err);
    return result;
}

int counter_key_canonical(const struct counter_key *key, const struct machine *machine,
                          struct counter_key *out, struct error *err)
{
    const uint64_t config = key->config[0] & PERF_HW_EVENT_MASK;
    const struct pmu_event *listed = NULL;
    struct counter_key encoded = *key;

    *out = encoded;
    if (key->type != PERF_TYPE_HARDWARE || config > PERF_COUNT_HW_REF_CPU_CYCLES)
        return 0;

    const struct pmu *pmu = machine_find_pmu(machine, key->pmu);
    int result = pmu ? find_listed(pmu, config, &listed, err) : 0;

    if (!listed)
        return result;
    encoded.type = pmu->type;
    encoded.config[0] = 0;
    result = terms_encode_text(pmu, listed->terms, encoded.config, err);
    if (result == 0)
        *out = encoded;
    return result == -EINVAL ? 0 : result;
}

void counter_key_to_attr(const struct counter_key *key, struct perf_event_attr *attr)
{
    memset(attr, 0, sizeof(*attr));
    attr->size = sizeof(*attr);
    attr->type = key->type;
    attr->bp_type = key->breakpoint;
    attr->config = key->config[0];
    attr->config1 = key->config[1];
    attr->config2 = key->config[2];
    attr->exclude_user = (key->exclude & EXCLUDE_USER) != 0;
    attr->exclude_kernel = (key->exclude & EXCLUDE_KERNEL) != 0;
    attr->exclude_hv = (key->exclude & EXCLUDE_HYPERVISOR) != 0;
    attr->exclude_idle = (key->exclude & EXCLUDE_IDLE) != 0;
    attr->exclude_host = (key->exclude & EXCLUDE_HOST) != 0;
    attr->exclude_guest = (key->exclude & EXCLUDE_GUEST) != 0;
}

void counter_key_from_attr(struct counter_key *key, const struct perf_event_attr *attr,
                           const struct machine *machine)
{
    *key = (struct counter_key){
        .type = attr->type,
        .breakpoint = attr->bp_type,
        .config = {attr->config, attr->config1, attr->config2},
        .exclude = (attr->exclude_user ? EXCLUDE_USER : 0U) |
                   (attr->exclude_kernel ? EXCLUDE_KERNEL : 0U) |
                   (attr->exclude_hv ? EXCLUDE_HYPERVISOR : 0U) |
                   (attr->exclude_idle ? EXCLUDE_IDLE : 0U) |
                   (attr->exclude_host ? EXCLUDE_HOST : 0U) |
                   (attr->exclude_guest ? EXCLUDE_GUEST : 0U),
    };
#ifdef PERF_ATTR_SIZE_VER8
    key->config[3] = attr->config3;
#endif
    snprintf(key->pmu, sizeof(key->pmu), "%s",
             counter_key_pmu_name(machine, attr->type, attr->config));
}

const char *counter_key_pmu_name(const struct machine *machine, uint32_t type, uint64_t config)
{
    const uint32_t extended = is_legacy_hardware(type) ? (uint32_t)(config >> 32) : 0;

    if (type == PERF_TYPE_SOFTWARE)
        return "software";
    if (type == PERF_TYPE_TRACEPOINT)
        return "tracepoint";
    if (type == PERF_TYPE_BREAKPOINT)
        return "breakpoint";
    if (type == COUNTER_TYPE_TOOL)
        return "tool";

    const bool any_core = type < PERF_TYPE_MAX && extended == 0;
    const struct pmu *pmu = machine_find_pmu_of_type(machine, extended   ? extended
                                                              : any_core ? PERF_TYPE_RAW
                                                                         : type);

    if (pmu)
        return pmu->name;
    if (!any_core)
        return "";
    return machine_core_pmu_count(machine) > 0 ? machine->pmus.items[0]->name : "cpu";
}
