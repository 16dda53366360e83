/*
 * Every metric that can be asked for: the user's, the built-in ones and the vendor's, in that
 * order of precedence. The vendor's are read only when a name needs them. All that is returned
 * lives until catalog_free().
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/array.h"
#include "base/cpu_set.h"
#include "base/log.h"
#include "metric/metric.h"

/* Selectors that never read the vendor's tables. */
#define METRIC_GROUP_DEFAULT  "basic"        /* what is shown unasked */
#define METRIC_GROUP_BUILTIN  "builtin"      /* every built-in metric */
#define METRIC_GROUP_FORMULAS "command_line" /* what `formulas` defined */

struct catalog;

/* What these point to must outlive the catalogue. */
struct catalog_options {
    const struct machine *machine;
    struct tables *tables;
    const char *const *files; /* --metrics-file; a bad entry is a warning in the log */
    size_t file_count;
    const char *const *formulas; /* --metric NAME=FORMULA; a bad one is an error */
    size_t formula_count;
    const struct log *log;
};

int catalog_new(struct catalog **out, const struct catalog_options *options, struct error *err);
void catalog_free(struct catalog *catalog);

/* From now on, also offers the metrics whose PMUs this machine lacks. */
void catalog_admit_other_machines(struct catalog *catalog);

/* What is being counted, which #core_wide and #target_cpu depend on. */
struct metric_scope {
    bool tasks;                 /* a command or processes, not CPUs */
    const struct cpu_set *cpus; /* NULL for all */
    bool no_thresholds;
    bool parts_of_cores; /* rows are of cgroups or of single CPUs */
    bool unasked;        /* `all` leaves out perf's own metrics, which repeat the built-in ones */
    enum latency_statistic latency;
};

/* A zeroed list is empty; array_free() ends it. */
struct metric_list {
    const struct metric **items;
    size_t count, capacity;
};

/*
 * Compiles what a text of -M selects, a comma list of NAME[:MODIFIERS], and adds those that the
 * list does not have yet. A name is a metric, a group, `all` or `No_group`. An unknown name is an
 * error, and so is a metric that was named and does not compile; one that came with a group is
 * left out with a warning. Inputs are not resolved: an event may turn out not to exist.
 */
int catalog_select(struct catalog *catalog, const char *text, const struct metric_scope *scope,
                   struct metric_list *list, struct error *err);

/* For the error about an unknown input: suggests a metric that the name may have meant. */
void catalog_suggest(const struct catalog *catalog, const char *name, struct error *err);

/* For listings: every definition that this machine can use, with the vendor's. */
int catalog_definitions(struct catalog *catalog, const struct metric_definition *const **out,
                        size_t *count, struct error *err);

/* For listings: what one of those means for a cgroup. FIT_UNTRIED if it does not compile here. */
int catalog_fit(struct catalog *catalog, const struct metric_definition *definition,
                enum cgroup_fit *out, struct error *err);

/* For listings: every group, sorted by name. */
int catalog_groups(struct catalog *catalog, const struct metric_group_description **out,
                   size_t *count, struct error *err);

bool metric_in_group(const struct metric_definition *definition, const char *group);
