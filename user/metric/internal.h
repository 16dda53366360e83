/* What the files of metric/ share: the steps from a definition to a compiled metric. */
#pragma once

#include "base/array.h"
#include "base/hash_map.h"
#include "event/event.h"
#include "metric/catalog.h"
#include "metric/expr.h"
#include "metric/metric.h"
#include "tables/file.h"
#include "tables/tables.h"

/* index.c: metric definitions by name, each parsed when it is first needed. */

enum {
    METRIC_NAMESAKE_LIMIT = 64, /* definitions of one name, for different PMUs */
};

enum metric_source {
    METRIC_FROM_USER,
    METRIC_FROM_BUILTIN,
    METRIC_FROM_VENDOR,
};

struct metric_entry {
    const struct metric_definition *definition;
    enum metric_source source;
    const struct expr *formula, *threshold; /* NULL until parsed */
    bool broken;                            /* it did not parse, and that has been said */
    bool absent;                            /* the machine lacks its PMU */
    struct metric_entry *same_name;         /* the next, in any letter case */
};

/* A zeroed index is empty. It does not own the definitions. */
struct metric_index {
    ARRAY(struct metric_entry *) entries;
    struct hash_map by_name;
    struct arena arena;
};

/* -EEXIST, with the other in `out`, if its source already has this name for the same PMUs. */
int metric_index_add(struct metric_index *index, const struct metric_definition *definition,
                     enum metric_source source, struct metric_entry **out, struct error *err);

/* The first entry that was added under this name in any letter case, or NULL. */
struct metric_entry *metric_index_find(const struct metric_index *index, const char *name);

/*
 * The entry of one source that a name, in its exact case, means in a formula for `pmu`, or NULL.
 * One for that very PMU comes before one for any.
 */
struct metric_entry *metric_index_refer(const struct metric_index *index, const char *name,
                                        enum metric_source source, const char *pmu);

int metric_index_parse(struct metric_index *index, struct metric_entry *entry, struct error *err);
void metric_index_free(struct metric_index *index);

/* Puts the metric's name, and its file if it has one, before the message. */
void metric_blame(const struct metric_definition *definition, struct error *err);

/* compile.c: from a definition to a metric: expands references, and prunes what the machine makes
 * constant. */

enum {
    METRIC_REFERENCE_LIMIT = 64, /* references inside one another */
};

/* How a vendor's formula gets at what is only counted for both SMT siblings together. */
enum sibling_method {
    SIBLINGS_SUMMED,     /* as written: it holds for whole cores */
    SIBLINGS_OWN_EVENTS, /* by a CPU's own event where there is one, else as the next */
    SIBLINGS_WEIGHTED,   /* by the share of its time for which a CPU had the core to itself */
    SIBLINGS_INFERRED,   /* the same share, as record/siblings.c infers it for old recordings */
};

struct compile_request {
    struct metric_index *index;
    struct metric_entry *entry;
    /* What constants and has_event() are asked of. With no machine every branch is kept. */
    struct event_context events;
    const struct cpu_set *cpus; /* NULL when tasks are counted */
    const char *modifiers;      /* for each event; "" for none */
    uint32_t instance;          /* what ? stands for */
    bool with_threshold;
    const struct hash_map *table; /* the model's events by name; needed with a machine */
    bool has_every_event;         /* for has_event() */
    bool parts_of_cores;          /* some rows will not be of whole cores */
    /* Adapts no vendor's formula but a frequency, which as written is summed over the CPUs. */
    bool as_written;
    enum sibling_method siblings;
    enum latency_statistic latency; /* what stands for an event with the modifier R */
    /* Gives the metric that a name in the formula of `from` means, or NULL for an event. */
    int (*refer)(const struct compile_request *request, const struct metric_entry *from,
                 const char *name, struct metric_entry **out, struct error *err);
    void *context;
};

/* Fills in the formula, the threshold, the inputs and what it notes of them, in `arena`. */
int metric_compile(const struct compile_request *request, struct metric *metric,
                   struct arena *arena, struct error *err);

/*
 * The same for the rows of `parts_of_cores`, with its fallbacks and, for a vendor's metric, its
 * fit. It chooses `siblings`. Each fallback starts as a copy of `metric`, whose definition must be
 * set.
 */
int metric_compile_for_rows(const struct compile_request *request, struct metric *metric,
                            struct arena *arena, struct error *err);

/* Whether the machine has such an event: 1, 0, or a failure of the system. */
int metric_event_exists(const struct event_context *context, const char *text, struct error *err);

/* catalog.c: what the catalogue shares with selection, which compiles its entries. */

struct catalog {
    struct catalog_options options;
    struct table_contents user, builtin, stand_ins;
    struct metric_index index;
    bool has_vendor, other_machines;
    struct arena arena;
};

int catalog_load_vendor(struct catalog *catalog, struct error *err);

/* Whether `name` is in a list with ';' between its items, in any letter case. */
bool catalog_list_has(const char *list, const char *name);

/* Offers the name of every metric that can be used, and of every group if `groups` is set. */
void catalog_hint_nearest(const struct catalog *catalog, const char *name, bool groups,
                          struct error *err);
