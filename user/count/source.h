/* What a collector asks of a source of counts, and what it gives each to work with. */
#pragma once

#include <linux/perf_event.h>

#include "cgroup/watch.h"
#include "count/collector.h"
#include "count/resumption.h"

/* How a counter is really opened, after what the kernel had to say about the plan. */
struct counter_setup {
    enum counter_source source;
    struct perf_event_attr attr;
    uint32_t leader;
    bool has_opened;
    bool without_event; /* BPF counts it without a perf event */
    bool user_only;
    enum counter_split split;
    char unsupported[96]; /* the reason; empty if it is supported */
};

struct source_context {
    const struct collector_options *options;
    struct counter_setup *setups;
    struct cpu_set online;
    bool wants_all;
    struct cgroup_watch *watch; /* NULL unless the target is TARGET_CGROUPS */
    struct snapshot *snapshot;  /* the one being filled */
};

typedef ARRAY(uint64_t) cgroup_ids;

/*
 * The time between two reads of the sources; a snapshot holds one span or more. It passes through
 * every source's `collect`, in order, and is all that one learns of another.
 */
struct span {
    uint64_t length_ns;
    uint64_t uncovered_ns; /* the part of it that lay between a budget's windows */
    const cgroup_ids *ran; /* every cgroup whose own tasks ran, or NULL if that is not known */
};

/* Each source's own state starts with this. An operation that it does not need is NULL. */
struct source {
    const struct source_operations *operations;
    struct source_context *context;
    int fd;               /* readable when `service` has work, or -1 */
    uint64_t deadline_ns; /* when `service` has work, or TIME_NEVER */
    bool wants_snapshot;  /* set by `service`, cleared by the collector */
    bool events_opened;   /* after a failure to open: it was not the perf events that failed */
};

struct source_operations {
    /* Takes a baseline. What happened before it is not counted. */
    int (*start)(struct source *source, struct error *err);
    /*
     * Between them these two add to the snapshot what was counted since the start or the last
     * time. All sources mark first, and quickly, so that their spans end together.
     */
    int (*mark)(struct source *source, struct error *err);
    int (*collect)(struct source *source, struct span *span, struct error *err);
    /* Comes right after a collect. */
    int (*stop)(struct source *source, struct error *err);
    /* A CPU's counters do not outlive its going offline. These come right after a collect too. */
    void (*drop_cpu)(struct source *source, uint32_t cpu);
    int (*add_cpu)(struct source *source, uint32_t cpu, struct error *err);
    /* Applies the kernel's cgroup events to the tree. */
    int (*poll_events)(struct source *source, struct error *err);
    /* Looks at the tree's changes, which it may have seen before. */
    int (*follow_tree)(struct source *source, struct error *err);
    int (*service)(struct source *source, struct error *err);
    /* Adds what `start` would need to go on from here in another process. */
    bool (*list_readings)(const struct source *source, last_readings *out);
    void (*close)(struct source *source);
};

/* `*out` is set as soon as there is something to close, even on failure; and stays NULL if the plan
 * has nothing for that source. */
int bpf_source_open(struct source **out, struct source_context *context, struct error *err);
int read_source_open(struct source **out, struct source_context *context, struct error *err);
int read_tasks_open(struct source **out, struct source_context *context, struct error *err);
int read_cgroups_open(struct source **out, struct source_context *context, struct error *err);

/* Zeroed room for a source's own state, also given to `*out`; or NULL. */
static inline void *source_new(struct source **out, size_t size,
                               const struct source_operations *operations,
                               struct source_context *context)
{
    *out = calloc(1, size);
    if (*out)
        **out = (struct source){
            .operations = operations, .context = context, .fd = -1, .deadline_ns = TIME_NEVER};
    return *out;
}

static inline bool source_counts(const struct source_context *context, enum counter_source source,
                                 uint32_t counter)
{
    return context->setups[counter].source == source && !context->setups[counter].unsupported[0];
}

static inline bool source_wants_cgroup(const struct source_context *context,
                                       const struct cgroup *cgroup)
{
    const struct collector_options *options = context->options;

    /* The host's own counts stand for the root of a whole tree. */
    if (cgroup->died_ns || (!cgroup->parent && !context->watch->tree.partial))
        return false;
    return context->wants_all || !options->wants_cgroup ||
           options->wants_cgroup(options->wants_context, cgroup);
}
