/* user_time and system_time of cgroups, from the cpu.stat of those that are selected and ran. */
#include "count/tool/times.h"

struct followed_cgroup {
    const struct cgroup *cgroup;
    struct cpu_times last;
    bool has_baseline;
    bool ran;
};

struct cgroup_times_source {
    struct source source;
    struct hash_map followed; /* by id */
    uint64_t started_ns;      /* 0 while stopped */
};

static void forget(struct cgroup_times_source *times, uint64_t id)
{
    free(hash_map_get(&times->followed, id));
    hash_map_remove(&times->followed, id);
}

static int follow_tree(struct source *source, struct error *err)
{
    struct cgroup_times_source *times = (struct cgroup_times_source *)source;

    ARRAY_FOR_EACH(change, &source->context->watch->tree.changes) {
        const struct cgroup *cgroup = *change;

        if (cgroup->retired)
            forget(times, cgroup->id);
        if (hash_map_get(&times->followed, cgroup->id) ||
            !source_wants_cgroup(source->context, cgroup))
            continue;

        struct followed_cgroup *followed = calloc(1, sizeof(*followed));

        if (!followed || !hash_map_put(&times->followed, cgroup->id, followed)) {
            free(followed);
            return error_no_memory(err);
        }
        followed->cgroup = cgroup;
        /* cpu.stat starts from 0 at birth. */
        followed->has_baseline = times->started_ns && cgroup->born_ns >= times->started_ns &&
                                 cgroup->born_ns >= source->context->snapshot->start_ns;
    }
    return 0;
}

static bool read_times(const struct source_context *context, const struct cgroup *cgroup,
                       struct cpu_times *out)
{
    return !cgroup->died_ns && cgroup_cpu_times(context->watch, cgroup, out) == 0;
}

static int start(struct source *source, struct error *err)
{
    struct cgroup_times_source *times = (struct cgroup_times_source *)source;

    (void)err;
    times->started_ns = clock_now_ns();
    HASH_MAP_FOR_EACH(entry, &times->followed) {
        struct followed_cgroup *followed = entry->value;

        followed->has_baseline = read_times(source->context, followed->cgroup, &followed->last);
    }
    return 0;
}

static void mark_with_ancestors(const struct cgroup_times_source *times, const cgroup_ids *ran)
{
    ARRAY_FOR_EACH(id, ran) {
        for (const struct cgroup *at = cgroup_tree_find(&times->source.context->watch->tree, *id);
             at; at = at->parent) {
            struct followed_cgroup *followed = hash_map_get(&times->followed, at->id);

            if (followed && followed->ran)
                break;
            if (followed)
                followed->ran = true;
        }
    }
}

static int collect(struct source *source, struct span *span, struct error *err)
{
    const struct cgroup_times_source *times = (struct cgroup_times_source *)source;
    const struct source_context *context = source->context;
    int result = 0;

    if (span->ran)
        mark_with_ancestors(times, span->ran);
    HASH_MAP_FOR_EACH(entry, &times->followed) {
        struct followed_cgroup *followed = entry->value;
        struct cpu_times now = followed->last;
        bool known = true;

        /* The file goes with the cgroup, and its last times with it; the parent's has them. */
        if (followed->ran || !span->ran) {
            const bool readable = read_times(context, followed->cgroup, &now);

            known = readable && followed->has_baseline;
            followed->last = known ? followed->last : now;
            followed->has_baseline = readable;
        }
        followed->ran = false;
        if (result == 0)
            result = tool_times_add(context, span, entry->key, CPU_ANY, &followed->last,
                                    known ? &now : NULL, err);
    }
    return result;
}

static int stop(struct source *source, struct error *err)
{
    (void)err;
    ((struct cgroup_times_source *)source)->started_ns = 0;
    return 0;
}

static void close_source(struct source *source)
{
    struct cgroup_times_source *times = (struct cgroup_times_source *)source;

    HASH_MAP_FOR_EACH(entry, &times->followed)
        free(entry->value);
    hash_map_free(&times->followed);
    free(times);
}

/* cpu.stat knows nothing of CPUs, and on v1 only cpuacct's hierarchy has its like. */
static const char *why_unavailable(const struct source_context *context, struct cpu_set cpus)
{
    struct cpu_times times;

    cpu_set_intersect(&cpus, &context->online);
    if (!cpu_set_equal(&cpus, &context->online))
        return "the kernel does not keep them by CPU";
    if (context->watch->mount.hierarchy_id != 0 &&
        cgroup_cpu_times(context->watch, context->watch->tree.root, &times) < 0)
        return "this cgroup v1 hierarchy lacks the cpuacct controller";
    return NULL;
}

int cgroup_times_open(struct source **out, struct source_context *context, struct error *err)
{
    static const struct source_operations operations = {
        .start = start,
        .collect = collect,
        .stop = stop,
        .follow_tree = follow_tree,
        .close = close_source,
    };
    struct cpu_set cpus;

    if (!tool_times_wanted(context, &cpus))
        return 0;
    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        if (tool_counter_is_time(&context->options->counters[i]))
            context->setups[i].split = SPLIT_SUBTREES;
    }

    const char *lack = why_unavailable(context, cpus);

    if (lack) {
        log_printf(context->options->log, LOG_LEVEL_NOTE,
                   "cgroups have no user_time or system_time here: %s", lack);
        return 0;
    }

    struct cgroup_times_source *times = source_new(out, sizeof(*times), &operations, context);

    if (!times)
        return error_no_memory(err);
    return 0;
}
