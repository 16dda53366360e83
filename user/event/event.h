/* Events as perf's -e spells them, resolved against a machine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/cpu_set.h"
#include "event/key.h"
#include "machine/machine.h"

struct metric_definition;
struct tables;

enum {
    EVENT_TEXT_LIMIT = 256 * 1024, /* bytes in one list */
    EVENT_INSTANCE_LIMIT = 16384,  /* instances of all the events of a list */
};

/* Where an event's encoding came from. */
enum event_origin {
    EVENT_FROM_LEGACY, /* a hardware, cache or software name that every kernel knows */
    EVENT_FROM_TOOL,
    EVENT_FROM_SYSFS,
    EVENT_FROM_TABLE,
    EVENT_FROM_RAW, /* numbers or terms alone */
    EVENT_FROM_TRACEPOINT,
    EVENT_FROM_BREAKPOINT,
};

/* An event on one PMU. */
struct event_instance {
    struct counter_key key;
    const char *name; /* when shown apart: "uncore_imc_0/cas_count_read/", "cpu_atom/cycles/" */
    const char *unit; /* never NULL */
    double scale;
    struct cpu_set cpus; /* offline ones too; one for each die if the event is per package */
    struct counter_traits traits;
    uint32_t counter_mask; /* the generic counters that can count it; 0 if no table says */
    bool hybrid;           /* its PMU serves only one kind of core */
    bool confined;         /* a cpu= term narrowed `cpus` */
    bool slots;            /* Intel's slots event, which has to lead those that... */
    bool needs_slots;      /* ...are its topdown fractions */
};

struct event {
    const char *name; /* of the sum of its instances: "uncore_imc[0-5]/cas_count_read/" */
    const char *text; /* as it was typed */
    const char *unit; /* never NULL */
    double scale;
    enum event_origin origin;
    const char *table_name; /* in lower case, for EVENT_FROM_TABLE; else NULL */
    const char *filter;     /* of a tracepoint, in the kernel's syntax; or NULL */
    struct event_instance *instances;
    size_t instance_count; /* at least 1 */

    /* Events in the same braces are neighbours and share a number from 1 up; 0 without braces. */
    uint32_t group;

    /* A group's modifiers are on each of its members. */
    uint8_t precise;        /* precise_ip, or PRECISE_HIGHEST */
    bool pinned, exclusive; /* D and e, which the kernel takes from a leader only */
    bool weak;              /* W */
    bool prefers_bpf;       /* b */
    bool retire_latency;    /* R: stands for a sampled latency, not for a count */
    bool no_regroup;        /* X */
    bool named;             /* name= was given */
    bool per_core;          /* the percore term: sum the threads of each core */
};

/* A zeroed list is empty. It keeps no reference to the text, the machine or the tables. */
struct event_list {
    ARRAY(struct event) events;
    uint32_t group_count;
    size_t instance_count;
    struct arena arena;
};

/* What options do to every event. All zero does nothing. */
struct event_limits {
    const char *core_pmu; /* --cputype: the one kind of core, as "atom" or "cpu_atom" */
    const char *pmu;      /* --pmu-filter: of an event's several PMUs, only those of this name */
    bool all_user, all_kernel;
};

/* Bad input if they name a PMU that the machine lacks. */
int event_limits_check(const struct event_limits *limits, const struct machine *machine,
                       struct error *err);

/* Whether --cputype takes this core PMU. NULL stands for every one. */
bool event_limits_admit(const struct event_limits *limits, const char *core_pmu);

struct event_context {
    const struct machine *machine;
    struct tables *tables; /* NULL for none */
    /* On a hybrid machine, the one core PMU for events that name no PMU; NULL for all. */
    const char *core_pmu;
    /* The metric that asks, whose Compat keeps events off other revisions of its PMU; or NULL. */
    const struct metric_definition *metric;
    struct event_limits limits;
    const char *filter; /* for the events, which must then be tracepoints; or NULL */
};

/*
 * Appends the events of a comma list, or none of them. A tracepoint pattern gives several. As in
 * perf, characters that mean nothing are passed over, such as quotes that a shell did not remove.
 */
int event_list_parse(struct event_list *list, const struct event_context *context, const char *text,
                     struct error *err);

/*
 * Appends the one event that `text` names, as a formula does. It does not search for similar names,
 * so failing is cheap: -ENOENT if the machine has no such event, -EINVAL if the text is wrong.
 */
int event_list_resolve(struct event_list *list, const struct event_context *context,
                       const char *text, struct error *err);

/* The length of a list's first event or group. `members` gets how many events that has. */
size_t event_list_item_length(const char *text, size_t *members);

void event_list_free(struct event_list *list);

/* Whether each of these letters may follow an event, as "uk" does in "cycles:uk". */
bool modifiers_are_known(const char *letters, size_t length);

/* tool.c: the events that user space works out. */

/* The event of this name in any letter case, or 0. */
enum tool_event tool_event_find(const char *name);

/* NULL for a number that is no tool event. */
const char *tool_event_name(uint64_t tool);
const char *tool_event_description(enum tool_event tool);
struct counter_traits tool_event_traits(uint64_t tool);

/* Only an Arm core has the constant `slots`; on Intel that name is a counter. */
static inline bool tool_event_exists(enum tool_event tool, const struct machine *machine)
{
    return tool != TOOL_SLOTS || machine->constants.slots > 0;
}

static inline bool tool_event_is_constant(uint64_t tool)
{
    return tool_event_traits(tool).kind == KIND_CONSTANT;
}

/* A constant's value. `cpus` are the whole CPUs being counted, or NULL when tasks are. */
uint64_t tool_event_constant(enum tool_event tool, const struct machine *machine,
                             const struct cpu_set *cpus);

/* pmu_pattern.c: which PMUs a word selects, and a name that says which they were. */

/* In the machine's order. A zeroed list is empty; array_free() ends it. */
struct pmu_list {
    const struct pmu **items;
    size_t count, capacity;
};

#define PMU_ANY_CORE "default_core" /* perf's word for every core PMU */

/* By exact name or alias; failing that as a stem, a range of instances or a shell pattern. */
int pmu_pattern_match(struct pmu_list *list, const struct machine *machine, const char *word,
                      struct error *err);

/* By the start of the name. Matches of more than one stem are an error that lists them. */
int pmu_pattern_match_prefix(struct pmu_list *list, const struct machine *machine, const char *word,
                             struct error *err);

/* How many of the PMUs, from the first on, are instances of one stem. */
size_t pmu_pattern_family_size(const struct pmu *const *pmus, size_t count);

/* "uncore_cbox[0-2,10]", with `separator` between different stems. */
void pmu_pattern_describe(struct buffer *out, const struct pmu *const *pmus, size_t count,
                          const char *separator);

/* inventory.c: every event that has a name on a machine, for listings. */

/* Texts are never NULL, and live as long as the inventory, the machine and the tables. */
struct inventory_event {
    const char *name; /* as -e takes it */
    const char *kind; /* "hardware", "cache", "software", "tool", "sysfs", "vendor", "tracepoint" */
    const char *alias; /* a second name */
    const char *pmus;  /* those that it counts on: "uncore_imc[0-5]" */
    const char *terms;
    const char *unit;
    double scale;
    const char *topic, *brief, *description;
    bool deprecated;
};

/* A zeroed one is empty. */
struct inventory {
    ARRAY(struct inventory_event) events;
    struct arena arena;
};

/* All but tracepoints, by kind. An event whose PMU is absent is left out. */
int inventory_add_events(struct inventory *inventory, const struct event_context *context,
                         struct error *err);
int inventory_add_tracepoints(struct inventory *inventory, const struct machine *machine,
                              struct error *err);
void inventory_free(struct inventory *inventory);
