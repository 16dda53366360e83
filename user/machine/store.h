/* What is known so far of a machine's PMUs and tracepoints. Private to machine/. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/hash_map.h"
#include "machine/pmu.h"
#include "machine/tracepoint.h"

/* What is known so far of a PMU's formats, events and capabilities. Private to machine/. */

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

/* The tracepoints that a machine has been asked about. Private to machine/. */

struct tracepoints {
    struct arena *arena;        /* the machine's */
    struct machine_roots roots; /* NULL on a described machine */
    int events_fd;              /* tracefs's events folder, or -1 before the first look-up */
    struct hash_map by_name;
    ARRAY(const struct tracepoint *) known;
};

void tracepoints_free(struct tracepoints *tracepoints);
