/*
 * The read source on cgroups, for kernels without BPF: the kernel's own cgroup events, one for each
 * counter, CPU and selected cgroup. They hold their descendants' counts. A cgroup is counted from
 * when a scan finds it, and is marked incomplete if it had run before that.
 */
#include <sys/param.h>
#include <unistd.h>

#include "cgroup/stat_files.h"
#include "count/read/target_counters.h"

struct cgroup_source {
    struct source source;
    target_list targets;
    struct hash_map followed; /* cgroups by id */
    ARRAY(uint64_t) late;     /* found after they had run; not yet marked */
    bool started, told_of_shedding;
};

static size_t descriptors_for_each(const struct source_context *context)
{
    size_t count = 0;

    CPU_SET_FOR_EACH(cpu, &context->online)
        count +=
            counters_at(context, SOURCE_READ, (struct perf_target){PERF_TARGET_CGROUP, cpu, -1});
    return count;
}

static int explain_absent_controller(const struct cgroup *cgroup, struct error *err)
{
    error_set(err, ERROR_SYSTEM, 0, "the kernel has no cgroup events for %s", cgroup->path);
    error_hint(err, "they need the perf_event controller: mount it as v1, or enable any controller "
                    "in the root's cgroup.subtree_control; --source bpf needs neither");
    return -ENOTSUP;
}

static bool still_exists(const struct cgroup_watch *watch, const struct cgroup *cgroup)
{
    const int folder = cgroup_watch_open_folder(watch, cgroup);

    return folder >= 0 && close(folder) == 0;
}

static int open_on_cpus(struct cgroup_source *cgroups, const struct cgroup *cgroup,
                        const struct cpu_set *cpus, struct error *err)
{
    struct source_context *context = cgroups->source.context;
    const int folder = cgroup_watch_open_folder(context->watch, cgroup);
    const size_t first = cgroups->targets.count;
    int result = 0;

    if (folder < 0)
        return folder == -ENOENT ? 0 : error_system(err, -folder, "cannot open %s", cgroup->path);
    CPU_SET_FOR_EACH(cpu, cpus) {
        if (result == 0 || result == -ESRCH)
            result = targets_add(&cgroups->targets, context, cgroup->id,
                                 (struct perf_target){PERF_TARGET_CGROUP, cpu, folder}, err);
    }
    close(folder);
    /* The kernel says the same of a removed cgroup and of one without the controller. */
    if (result == -ESRCH && cgroups->targets.count == first && !cgroups->started &&
        still_exists(context->watch, cgroup))
        return explain_absent_controller(cgroup, err);
    if (result < 0 && result != -ESRCH)
        return result;
    return cgroups->started ? targets_start(&cgroups->targets, first, context, true, err) : 0;
}

static bool may_have_run(const struct cgroup_watch *watch, const struct cgroup *cgroup)
{
    struct cpu_times times;

    return cgroup_cpu_times(watch, cgroup, &times) < 0 || times.user_ns + times.system_ns > 0;
}

static bool is_new(const struct cgroup_source *cgroups, const struct cgroup *cgroup)
{
    return !hash_map_get(&cgroups->followed, cgroup->id) &&
           source_wants_cgroup(cgroups->source.context, cgroup);
}

/* Once counting has begun, it goes on without the cgroups that there are no descriptors for. */
static int reserve_for(struct cgroup_source *cgroups, size_t *count, struct error *err)
{
    const struct source_context *context = cgroups->source.context;
    const size_t each = descriptors_for_each(context);
    const int result = descriptors_reserve(context, *count * each, err);

    if (result == 0 || !cgroups->started)
        return result;
    error_hint(err, "until there is room, new cgroups are not counted but in their ancestors");
    if (!cgroups->told_of_shedding)
        log_error(context->options->log, LOG_LEVEL_WARNING, err);
    cgroups->told_of_shedding = true;
    do
        *count /= 2;
    while (*count > 0 && descriptors_reserve(context, *count * each, err) < 0);
    return 0;
}

static int follow_new_cgroups(struct cgroup_source *cgroups, struct error *err)
{
    const struct source_context *context = cgroups->source.context;
    size_t added = 0;

    ARRAY_FOR_EACH(change, &context->watch->tree.changes)
        added += is_new(cgroups, *change);
    if (added == 0)
        return 0;

    int result = reserve_for(cgroups, &added, err);

    ARRAY_FOR_EACH(change, &context->watch->tree.changes) {
        if (result < 0 || !is_new(cgroups, *change))
            continue;
        if (!hash_map_put(&cgroups->followed, (*change)->id, *change))
            return error_no_memory(err);

        const bool shed = added == 0;

        added -= !shed;
        result = shed ? 0 : open_on_cpus(cgroups, *change, &context->online, err);
        if (result == 0 && cgroups->started && (shed || may_have_run(context->watch, *change)) &&
            !array_push(&cgroups->late, (*change)->id))
            return error_no_memory(err);
    }
    return result;
}

static int start(struct source *source, struct error *err)
{
    struct cgroup_source *cgroups = (struct cgroup_source *)source;

    cgroups->started = true;
    return targets_start(&cgroups->targets, 0, source->context, true, err);
}

/*
 * If a CPU's last cgroup event is disabled while a cgroup runs there, the kernel leaves that
 * cgroup's clock running. Its next events then count as enabled, but not as running, while it is
 * elsewhere. One that cannot be multiplexed shows for how long.
 */
static void drop_time_elsewhere(const struct source_context *context, struct reading *readings)
{
    const uint32_t count = context->options->counter_count;
    uint64_t elsewhere_ns = 0;

    for (uint32_t i = 0; i < count; i++) {
        if (readings[i].enabled > readings[i].running + elsewhere_ns &&
            !group_can_multiplex(context, SOURCE_READ, context->setups[i].leader))
            elsewhere_ns = readings[i].enabled - readings[i].running;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (readings[i].enabled > readings[i].running)
            readings[i].enabled -= MIN(elsewhere_ns, readings[i].enabled - readings[i].running);
    }
}

static int mark(struct source *source, struct error *err)
{
    const struct snapshot *snapshot = source->context->snapshot;
    const size_t first = snapshot->readings.count;
    const int result =
        targets_read(&((struct cgroup_source *)source)->targets, source->context, err);

    for (size_t at = first; at < snapshot->readings.count; at += snapshot->counter_count)
        drop_time_elsewhere(source->context, &snapshot->readings.items[at]);
    return result;
}

static int mark_late_ones_incomplete(struct cgroup_source *cgroups, struct error *err)
{
    const struct source_context *context = cgroups->source.context;

    ARRAY_FOR_EACH(id, &cgroups->late) {
        CPU_SET_FOR_EACH(cpu, &context->online) {
            struct reading *readings = snapshot_add_cell(context->snapshot, *id, cpu);

            if (!readings)
                return error_no_memory(err);
            for (uint32_t i = 0; i < context->options->counter_count; i++) {
                if (counter_belongs_at(context, SOURCE_READ, i,
                                       (struct perf_target){PERF_TARGET_CGROUP, cpu, -1}))
                    readings[i].state = READING_FAILED;
            }
        }
    }
    cgroups->late.count = 0;
    return 0;
}

static int collect(struct source *source, struct span *span, struct error *err)
{
    (void)span;
    return mark_late_ones_incomplete((struct cgroup_source *)source, err);
}

static bool is_unfollowed(const struct target_counters *target, const void *followed)
{
    return !hash_map_get(followed, target->owner);
}

static int follow_tree(struct source *source, struct error *err)
{
    struct cgroup_source *cgroups = (struct cgroup_source *)source;
    const size_t before = cgroups->followed.count;

    ARRAY_FOR_EACH(change, &source->context->watch->tree.changes) {
        if ((*change)->retired)
            hash_map_remove(&cgroups->followed, (*change)->id);
    }
    if (cgroups->followed.count < before)
        targets_drop(&cgroups->targets, source->context, is_unfollowed, &cgroups->followed);
    return follow_new_cgroups(cgroups, err);
}

static int stop(struct source *source, struct error *err)
{
    struct cgroup_source *cgroups = (struct cgroup_source *)source;

    (void)err;
    cgroups->started = false;
    targets_stop(&cgroups->targets, source->context);
    return 0;
}

static void drop_cpu(struct source *source, uint32_t cpu)
{
    targets_drop_cpu(&((struct cgroup_source *)source)->targets, source->context, cpu);
}

static int add_cpu(struct source *source, uint32_t cpu, struct error *err)
{
    struct cgroup_source *cgroups = (struct cgroup_source *)source;
    struct cpu_set one = {0};
    int result = 0;

    cpu_set_add(&one, cpu);
    HASH_MAP_FOR_EACH(entry, &cgroups->followed)
        result = result < 0 ? result : open_on_cpus(cgroups, entry->value, &one, err);
    return result;
}

static void close_source(struct source *source)
{
    struct cgroup_source *cgroups = (struct cgroup_source *)source;

    targets_free(&cgroups->targets, source->context);
    hash_map_free(&cgroups->followed);
    array_free(&cgroups->late);
    free(cgroups);
}

int read_cgroups_open(struct source **out, struct source_context *context, struct error *err)
{
    static const struct source_operations operations = {
        .start = start,
        .mark = mark,
        .collect = collect,
        .stop = stop,
        .drop_cpu = drop_cpu,
        .add_cpu = add_cpu,
        .follow_tree = follow_tree,
        .close = close_source,
    };

    if (descriptors_for_each(context) == 0)
        return 0;
    if (!context->watch->mount.has_perf_event)
        return explain_absent_controller(context->watch->tree.root, err);

    struct cgroup_source *cgroups = source_new(out, sizeof(*cgroups), &operations, context);

    if (!cgroups)
        return error_no_memory(err);
    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        if (context->setups[i].source == SOURCE_READ &&
            !counter_is_uncore(&context->options->counters[i]))
            context->setups[i].split = SPLIT_SUBTREES;
    }
    return 0;
}
