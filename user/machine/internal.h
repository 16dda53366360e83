/* Private to machine/. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/cpu_set.h"
#include "base/hash_map.h"
#include "machine/machine.h"
#include "machine/pmu.h"

/* Reading files and folders that may well be missing. A missing one is empty, not an error. */

enum {
    SYSFS_VALUE_SIZE = 4096,
};

struct name_list {
    const char **items;
    size_t count, capacity;
};

/* These read FOLDER/NAME, and return 1, or 0 and leave `out` alone if it is missing. */
int sysfs_read_text(const char **out, struct arena *arena, const char *folder, const char *name,
                    struct error *err);
int sysfs_read_number(int64_t *out, const char *folder, const char *name, struct error *err);
int sysfs_read_cpus(struct cpu_set *out, const char *folder, const char *name, struct error *err);
int sysfs_exists(const char *folder, const char *name, struct error *err);

/* Appends a folder's names, sorted. A relative `path` starts at the descriptor `base`. */
int sysfs_list(struct name_list *names, struct arena *arena, int base, const char *path,
               struct error *err);

/* What is known so far of a PMU's formats, events and capabilities. */
struct pmu_store {
    struct arena *arena; /* the machine's */
    const char *folder;  /* in sysfs; NULL for a described PMU, which has nothing more to read */
    bool has_formats, has_event_names, has_capabilities;
    ARRAY(struct pmu_format) formats;
    ARRAY(struct pmu_event) events; /* one whose terms are NULL has not been read yet */
    ARRAY(struct pmu_capability) capabilities;
};

/* Reads "config1:0-7,32-35" into the word and the mask. */
bool pmu_format_parse(struct pmu_format *format, const char *text);

int pmu_store_load_all(struct pmu_store *store, struct error *err);

/* Look-ups need it after anything was added. */
void pmu_store_sort(struct pmu_store *store);
void pmu_store_free(struct pmu_store *store);

/* The tracepoints that a machine has been asked about. */
struct tracepoints {
    struct arena *arena;        /* the machine's */
    struct machine_roots roots; /* NULL on a described machine */
    int events_fd;              /* tracefs's events folder, or -1 before the first look-up */
    struct hash_map by_name;
    ARRAY(const struct tracepoint *) known;
};

void tracepoints_free(struct tracepoints *tracepoints);

/* What the writer and the reader of a machine's JSON agree on. Recordings store these keys. */

enum {
    /* A row of "places": socket, die, core and node; then, but for the first release, the rest. */
    FIRST_PLACE_IDS = 4,
    PLACE_IDS = FIRST_PLACE_IDS + 1 + CACHE_LEVEL_LIMIT,
};

#define CONSTANT_FIELD(name) #name, offsetof(struct machine_constants, name)

static const struct {
    const char *key;
    size_t offset;
} constant_fields[] = {
    {CONSTANT_FIELD(num_cpus)},     {CONSTANT_FIELD(num_cpus_online)},
    {CONSTANT_FIELD(num_packages)}, {CONSTANT_FIELD(num_dies)},
    {CONSTANT_FIELD(num_cores)},    {CONSTANT_FIELD(smt_on)},
    {CONSTANT_FIELD(tsc_hz)},       {CONSTANT_FIELD(slots)},
    {CONSTANT_FIELD(has_pmem)},     {CONSTANT_FIELD(nmi_watchdog)},
    {CONSTANT_FIELD(hv_sockets)},   {CONSTANT_FIELD(hv_cores_per_chip)},
};

static inline uint64_t *constant_at(struct machine_constants *constants, size_t index)
{
    return (uint64_t *)((char *)constants + constant_fields[index].offset);
}
