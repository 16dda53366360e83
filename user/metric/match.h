/*
 * The counter-key matcher: decides which counters each event of a metric reads. It serves live
 * plans and recordings alike, and changes nothing that another metric could see, so the order of
 * metrics does not matter.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/hash_map.h"
#include "event/event.h"
#include "event/key.h"
#include "metric/metric.h"

/* match_resolve.c: turns the inputs of metrics into counter keys. Each distinct text is resolved
 * once. */

struct resolved_event {
    struct event event;             /* without instances if it cannot be counted */
    const struct counter_key *keys; /* canonical, one for each instance */
    const char *problem;            /* why it cannot be counted, or NULL */
    bool unknown;                   /* the problem is with the text */
};

/* Set what comes before `list`, and zero the rest. What it returns lives until resolver_free(). */
struct resolver {
    const struct machine *machine;
    struct tables *tables;
    const struct cpu_set *cpus; /* instances are narrowed to these; NULL for all */
    bool tasks;                 /* they are counted wherever they run */
    struct event_limits limits;
    const char *filter; /* as in struct event_context, for resolver_parse() */
    struct event_list list;
    struct hash_map known;
    struct arena arena;
};

/*
 * `core_pmu` and `metric` are as in struct event_context. An event that cannot be counted is no
 * failure.
 */
int resolver_find(struct resolver *resolver, const char *text, const char *core_pmu,
                  const struct metric_definition *metric, const struct resolved_event **out,
                  struct error *err);

/* The same for the events of a list as -e takes it: an array of `*count`. */
int resolver_parse(struct resolver *resolver, const char *text, const struct resolved_event **out,
                   size_t *count, struct error *err);

void resolver_free(struct resolver *resolver);

#define MATCH_NONE UINT32_MAX

/* Why a counter was taken. Every match has an equal key; these say what else spoke for it. */
enum match_reason {
    MATCH_SAME_NAME = 1 << 0,
    MATCH_SAME_GROUP = 1 << 1, /* it runs together with other counters of the metric */
    MATCH_LEGACY = 1 << 2,     /* a legacy hardware event and its PMU's own encoding of it */
    MATCH_USER_ONLY = 1 << 3,  /* a :u counter stands in for the plain event */
    MATCH_SHARED = 1 << 4,     /* another spelling in the same formula reads it too */
};

struct match_counter {
    struct counter_key key; /* canonical */
    uint32_t type;          /* as it is opened */
    const char *name;
    uint32_t leader; /* an index of the pool */
    bool grouped;    /* it is not alone in its group */
    bool counted;
    uint32_t next; /* the pool's own: an earlier counter with this key's hash */
};

/* Counters by key. A zeroed pool is empty. */
struct match_pool {
    ARRAY(struct match_counter) counters;
    struct hash_map newest;
    struct arena arena;
};

/* False when out of memory. */
bool match_pool_add(struct match_pool *pool, const struct match_counter *counter);

/* The counter of this event before `index`, or the last for MATCH_NONE; then MATCH_NONE. */
uint32_t match_pool_previous(const struct match_pool *pool, const struct counter_key *key,
                             uint32_t index);
void match_pool_free(struct match_pool *pool);

/* Visits the counters of one event, at whatever privilege levels, from the last to the first. */
#define MATCH_POOL_FOR_EACH(index, pool, key)                                                      \
    for (uint32_t(index) = match_pool_previous(pool, key, MATCH_NONE); (index) != MATCH_NONE;      \
         (index) = match_pool_previous(pool, key, index))

struct match_input {
    const struct resolved_event *resolved;
    bool own;      /* named in the formula's own text */
    bool optional; /* if it cannot be bound, only it is left unbound */
};

/*
 * Two table events that encode alike, both named in one formula's own text, need a counter each.
 * This is the name by which they differ, or NULL for an input that can share with any other.
 */
const char *match_input_identity(const struct match_input *input);

struct match_request {
    const struct match_input *inputs;
    uint32_t input_count;
    bool grouped; /* how the metric would be opened if it were planned afresh */
    bool exact;   /* no counter with other exclude bits will do */
};

struct match_binding {
    const uint32_t *counters; /* summed; one for each PMU instance, or none */
    uint32_t counter_count;
    uint32_t reasons; /* enum match_reason */
};

struct match {
    const struct match_binding *bindings; /* one for each input; NULL unless all are satisfied */
    const char *lack;                     /* if not, what is missing: "needs instructions" */
};

/* The result lives in `arena`. Returns 0 or -ENOMEM. */
int match_inputs(const struct match_pool *pool, const struct match_request *request,
                 struct arena *arena, struct match *out, struct error *err);
