/* A machine, its tables and a catalogue, for tests of metrics. All of it lasts until the test ends.
 */
#pragma once

#include "machine/machine.h"
#include "metric/catalog.h"
#include "support/process.h"
#include "support/vendor_tables.h"

struct rig_options {
    const char *mock;            /* the machine's shape; "virtual" if NULL */
    struct machine *machine;     /* instead of a mock; the rig takes it over */
    const char *tables;          /* an empty folder if NULL */
    const char *json;            /* the text of a metrics file */
    const char *const *formulas; /* ARGV("name=formula", ...) */
};

struct rig {
    struct machine *machine;
    struct tables *tables;
    struct catalog *catalog; /* NULL if making it failed */
    struct metric_scope scope;
    struct metric_list list;
    struct log log;
    struct buffer logged; /* warnings and notes, a line each */
    struct error err;
};

#define rig_start(...) rig_start_with(&(struct rig_options){__VA_ARGS__})
struct rig *rig_start_with(const struct rig_options *options);

/* Only a test that starts many large rigs needs this. */
void rig_end(struct rig *rig);

/* Each starts a new list. The first gives its first metric, and the second the refusal. */
const struct metric *rig_select(struct rig *rig, const char *text);
const char *rig_refusal(struct rig *rig, const char *text);

/* The names of the list's metrics, or of a metric's inputs, with spaces between. */
const char *rig_names(const struct rig *rig);
const char *metric_input_names(const struct metric *metric);
