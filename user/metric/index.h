/* Metric definitions by name, each parsed when it is first needed. */
#pragma once

#include "base/array.h"
#include "base/hash_map.h"
#include "metric/expr.h"
#include "tables/tables.h"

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
