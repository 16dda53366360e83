/* One object of a table's JSON file, and what it means as an event or as a metric. */
#pragma once

#include "base/arena.h"
#include "tables/tables.h"

enum table_key {
    /* An entry with ArchStdEvent takes these from the pool alone. */
    TABLE_EVENT_CODE,
    TABLE_CONFIG_CODE,
    TABLE_EVENTID_CODE,
    TABLE_EXT_SEL,
    TABLE_UMASK,
    TABLE_COUNTER_MASK,
    TABLE_COUNTER,
    TABLE_INVERT,
    TABLE_ANY_THREAD,
    TABLE_EDGE_DETECT,
    TABLE_PORT_MASK,
    TABLE_FC_MASK,
    TABLE_NODE_TYPE,
    TABLE_RD_WR_MASK,
    TABLE_EN_ALL_CORES,
    TABLE_EN_ALL_SLICES,
    TABLE_SLICE_ID,
    TABLE_THREAD_MASK,
    TABLE_FILTER,
    TABLE_MSR_INDEX,
    TABLE_MSR_VALUE,
    /* It inherits these unless it has its own. */
    TABLE_FIRST_INHERITED,
    TABLE_EVENT_NAME = TABLE_FIRST_INHERITED,
    TABLE_METRIC_NAME,
    TABLE_METRIC_EXPR,
    TABLE_METRIC_GROUP,
    TABLE_METRIC_THRESHOLD,
    TABLE_METRIC_CONSTRAINT,
    TABLE_METRICGROUP_NO_GROUP,
    TABLE_DEFAULT_METRICGROUP_NAME,
    TABLE_AGGREGATION_MODE,
    TABLE_SCALE_UNIT,
    TABLE_PER_PKG,
    TABLE_COMPAT,
    TABLE_DEPRECATED,
    TABLE_BRIEF_DESCRIPTION,
    TABLE_PUBLIC_DESCRIPTION,
    TABLE_LATENCY_MEAN, /* in the order of enum latency_statistic */
    TABLE_LATENCY_MIN,
    TABLE_LATENCY_MAX,
    /* It inherits none of these. */
    TABLE_UNIT,
    TABLE_ARCH_STD_EVENT,
    TABLE_COUNTERS_NUM_GENERIC,
    TABLE_KEY_COUNT,
};

enum {
    TABLE_NAME_LIMIT = 127, /* bytes in the name of an event or a metric */
};

struct table_entry {
    const char *values[TABLE_KEY_COUNT]; /* NULL where absent or empty */
};

/* Letter case does not matter. TABLE_KEY_COUNT if it means nothing to us. */
enum table_key table_key_find(const char *name);
const char *table_key_name(enum table_key key);

void table_entry_inherit(struct table_entry *entry, const struct table_entry *standard);

/* Writes a name as it is looked up. False if it is too long to be one. */
bool table_fold_name(char folded[TABLE_NAME_LIMIT + 1], const char *name);

/* What counter.json says of a PMU. */
struct table_counters {
    const char *pmu; /* NULL for every core PMU */
    uint32_t generic;
};

/* Each copies what it keeps into `arena`. The caller fills in the topic or the file. */
int table_entry_to_event(const struct table_entry *entry, struct table_event *event,
                         struct arena *arena, struct error *err);
int table_entry_to_metric(const struct table_entry *entry, struct metric_definition *metric,
                          struct arena *arena, struct error *err);
int table_entry_to_counters(const struct table_entry *entry, struct table_counters *counters,
                            struct arena *arena, struct error *err);

/* The term list that an event's keys stand for. */
int table_entry_terms(const struct table_entry *entry, const char **terms, struct arena *arena,
                      struct error *err);

/* Whether it names a register and no value for it, which is read as 0. */
bool table_entry_lacks_msr_value(const struct table_entry *entry);
