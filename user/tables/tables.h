/*
 * The vendors' event and metric tables for one machine, read from a tree in the layout of perf's
 * pmu-events/arch. Nothing is read before the first question, and then only this machine's model.
 * A machine without tables simply has no entries. All that is returned lives until tables_free().
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/log.h"

struct hash_map;
struct machine;
struct pmu;
struct table_entry;
struct tables;

enum latency_statistic {
    LATENCY_MEAN,
    LATENCY_MIN,
    LATENCY_MAX,
    LATENCY_STATISTICS,
};

/* Texts are never NULL unless it says so. */
struct table_event {
    const char *name;   /* in lower case */
    const char *terms;  /* "event=0xd1,umask=0x20", for the PMU's format files to place */
    const char *pmu;    /* "cpu_atom", "uncore_imc"; NULL for every core PMU */
    const char *compat; /* NULL for every revision */
    double scale;       /* 0 without a ScaleUnit */
    const char *unit;
    const char *topic;
    const char *brief, *description;
    double latency[LATENCY_STATISTICS]; /* cycles until it retires, as the vendor found; or NaN */
    uint32_t counter_mask; /* the generic counters that can count it; 0 if the table does not say */
    bool per_package;
    bool deprecated;
    const struct table_event *same_name; /* the next of this name, for another PMU */
};

/* When a metric's events are not to be one group. */
enum metric_constraint {
    CONSTRAINT_NONE,
    CONSTRAINT_NO_GROUP,
    CONSTRAINT_NO_GROUP_WITH_WATCHDOG,
    CONSTRAINT_NO_GROUP_WITH_SMT,
    CONSTRAINT_NO_THRESHOLD_WITH_WATCHDOG,
};

/* A metric as it is written. Texts are never NULL unless it says so. */
struct metric_definition {
    const char *name;
    const char *formula;
    const char *threshold;    /* NULL for none */
    const char *groups;       /* joined by ';' */
    const char *loose_groups; /* asked for through one of these, its events are not grouped */
    const char *pmu;          /* from Unit; NULL for any */
    const char *compat;       /* NULL for every revision */
    double scale;             /* for display only; 1 without a ScaleUnit */
    const char *unit;
    const char *brief, *description;
    const char *file;
    enum metric_constraint constraint;
    bool per_core; /* a ? in the formula counts the cores of a chip, not the chips */
    bool common;   /* perf's own, for every CPU; built-in metrics say the same */
};

struct metric_group_description {
    const char *name, *description;
};

/* `folder` is that of --tables, or NULL to look in the usual places. `machine` must outlive it. */
int tables_new(struct tables **out, const char *folder, const struct machine *machine,
               const struct log *log, struct error *err);
void tables_free(struct tables *tables);

/* The first event of this name in any letter case, or NULL. Check each with table_event_fits(). */
int tables_find_event(struct tables *tables, const char *name, const struct table_event **out,
                      struct error *err);

/* The first event of each name, by that name in lower case. Empty until the tables are read. */
const struct hash_map *tables_events_by_name(const struct tables *tables);

/* Whether the event's Unit and Compat select this PMU: 1, 0 or a failure. */
int table_event_fits(const struct table_event *event, const struct pmu *pmu, struct error *err);

/* The model's events, whether or not their PMUs are present, and those of the system PMUs. */
int tables_events(struct tables *tables, const struct table_event **events, size_t *count,
                  struct error *err);

/* The model's metrics, those of the system PMUs that are present, and those for every CPU. */
int tables_metrics(struct tables *tables, const struct metric_definition **metrics, size_t *count,
                   struct error *err);

/* What ArchStdEvent means by this name on this architecture, or NULL. */
int tables_find_standard(struct tables *tables, const char *name, const struct table_entry **out,
                         struct error *err);

/* What a group is about, or "". Call it after tables_metrics(). */
const char *tables_describe_group(const struct tables *tables, const char *group);

/* How many general counters the model's counter.json gives a PMU, or 0. It reads no other file. */
int tables_counter_count(struct tables *tables, const struct pmu *pmu, uint32_t *generic,
                         struct error *err);

/* For the error about an unknown name: if this machine has no table, adds why and what to run. */
void tables_hint(const struct tables *tables, struct error *err);

/* Which tables are in use. */
struct table_choice {
    const char *tree;  /* NULL if none was found */
    const char *model; /* "skylake", "arm/neoverse-n1"; NULL if no row takes the CPU's id */
};

/* For the CPUs with this id: the machine's, or those of one of its core PMUs. */
int tables_choice(struct tables *tables, const char *cpuid, struct table_choice *choice,
                  struct error *err);

/* Where the vendor tables are kept. Each path that is returned lives in `arena`. */

/* The tree in a folder that the user named, which may be a kernel's source or a part of it. */
int table_place_named(const char **tree, const char *folder, struct arena *arena,
                      struct error *err);

/* The first of the usual places that exists, or NULL. */
int table_place_find(const char **tree, struct arena *arena, struct error *err);

/* Where `tables import` puts them: for the whole system if root runs it, else for this user. */
int table_place_for_import(const char **tree, struct arena *arena, struct error *err);

/* Adds how to get the tables. */
void table_place_hint(struct error *err);

/* Adds what kind of folder is wanted. */
void table_place_hint_at_tree(struct error *err);

/* Installs the vendor tables of a kernel's source. */

/*
 * Copies a pmu-events/arch tree, with the kernel's licence, and puts the copy in place all at once.
 * It replaces an earlier import, and no other folder that has anything in it.
 */
int table_import(const char *tree, const char *destination, size_t *file_count, struct error *err);
