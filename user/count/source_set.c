#include "count/source_set.h"

#include "count/resumption.h"
#include <string.h>

#include "count/bpf/waits.h"
#include "count/tool/times.h"
#include "event/key.h"

typedef int source_opener(struct source **out, struct source_context *context, struct error *err);

static int add_source(struct source_set *set, source_opener *open, struct source_context *context,
                      struct error *err)
{
    struct source *source = NULL;
    const int result = open(&source, context, err);

    if (source)
        set->sources[set->count++] = source;
    return result;
}

static void reset_setups(const struct source_context *context, bool with_bpf)
{
    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        const struct counter *counter = &context->options->counters[i];
        struct counter_setup *setup = &context->setups[i];
        const bool everywhere = counter->traits.scope == SCOPE_GLOBAL;

        *setup = (struct counter_setup){
            .source = counter->source == SOURCE_BPF && !with_bpf ? SOURCE_READ : counter->source,
            .leader = counter->leader,
            .split = everywhere ? SPLIT_EVERYWHERE : SPLIT_NONE,
        };
        if (counter->traits.scope == SCOPE_CGROUP && !tool_counter_is_time(counter) &&
            context->options->target != TARGET_CGROUPS)
            strcpy(setup->unsupported, "only cgroups have it; add a cgroup option");
        counter_key_to_attr(&counter->key, &setup->attr);
        setup->attr.pinned = counter->pinned;
        setup->attr.exclusive = counter->exclusive;
        setup->attr.precise_ip = counter->precise == PRECISE_HIGHEST ? 3U : counter->precise & 3U;
    }
    waits_set_up(context);
}

static bool plan_has(const struct collector_options *options, enum counter_source source,
                     bool host_only)
{
    for (uint32_t i = 0; i < options->counter_count; i++) {
        if (options->counters[i].source == source &&
            counter_is_uncore(&options->counters[i]) == host_only)
            return true;
    }
    return false;
}

static int open_watch(struct source_context *context, enum cgroup_preference preference,
                      struct error *err)
{
    const struct collector_options *options = context->options;
    struct cgroup_mount mount;

    if (options->target != TARGET_CGROUPS)
        return 0;

    const int result =
        cgroup_mount_find(&mount, &options->roots, options->cgroup_root, preference, err);

    return result < 0 ? result : cgroup_watch_open(&context->watch, &mount, &options->naming, err);
}

static int open_bpf(struct source_set *set, struct source_context *context, struct error *err)
{
    reset_setups(context, true);

    int result = open_watch(context, PREFER_CGROUP2, err);

    if (result == 0)
        result = add_source(set, bpf_source_open, context, err);
    set->uses_bpf = result == 0;
    context->wants_all = set->uses_bpf && context->options->wants_all_with_bpf;
    return result;
}

/* Only if the counters themselves opened: otherwise read() would fail in the same way. */
static bool can_fall_back(const struct source_set *set, const struct collector_options *options,
                          int result, const struct error *err)
{
    return options->may_fall_back && !options->task_split && options->hook == HOOK_AUTO &&
           set->count > 0 && set->sources[0]->events_opened && err->kind == ERROR_SYSTEM &&
           result != -ENOMEM && result != -EMFILE;
}

static int open_read_sources(struct source_set *set, struct source_context *context, bool wants_bpf,
                             struct error *err)
{
    const struct collector_options *options = context->options;
    int result = 0;

    if (!set->uses_bpf) {
        const bool needs_controller = wants_bpf || plan_has(options, SOURCE_READ, false);

        reset_setups(context, false);
        result = open_watch(context, needs_controller ? PREFER_PERF_EVENT : PREFER_CGROUP2, err);
    }
    if (result == 0)
        result = add_source(set, read_source_open, context, err);
    if (result == 0 && options->target == TARGET_TASKS)
        result = add_source(set, read_tasks_open, context, err);
    if (result == 0 && context->watch)
        result = add_source(set, read_cgroups_open, context, err);
    return result;
}

static int open_kernel_sources(struct source_set *set, struct source_context *context,
                               struct error *err)
{
    const struct collector_options *options = context->options;
    const bool wants_bpf = plan_has(options, SOURCE_BPF, false);
    int result = wants_bpf ? open_bpf(set, context, err) : 0;

    if (result == 0)
        return open_read_sources(set, context, wants_bpf, err);
    if (!can_fall_back(set, options, result, err))
        return result;

    struct error why = *err;

    source_set_close(set, context);
    result = open_read_sources(set, context, wants_bpf, err);
    error_hint(&why, "counting with the kernel's cgroup events and read() instead: that takes a "
                     "descriptor for each event, CPU and cgroup, adds microseconds to a context "
                     "switch, and misses short-lived cgroups");
    /* Who may not count at all is told that, and of no fall-back. */
    if (result != -EACCES && result != -EPERM)
        log_error(options->log, LOG_LEVEL_WARNING, &why);
    return result;
}

static int check_task_split(const struct collector_options *options, struct error *err)
{
    const bool has_bpf = plan_has(options, SOURCE_BPF, false);

    if (!options->task_split || options->target == TARGET_TASKS ||
        (has_bpf && options->hook != HOOK_PERF_EVENT))
        return 0;
    error_set(err, ERROR_INPUT, 0, "counting by process or thread is not supported %s",
              has_bpf ? "with --hook perf-event, which sees no switch within a cgroup"
              : plan_has(options, SOURCE_READ, false)
                  ? "with --source read, except for those that -p or -t name"
                  : "for these events: the kernel keeps none of them for each task");
    return -EINVAL;
}

/* BPF is listening by now, so no birth falls between this and its cgroup events. */
static int fill_tree(const struct source_set *set, struct source_context *context,
                     struct error *err)
{
    const struct resumption *resumption = context->options->resumption;
    const struct cgroup_tree *known = resumption ? resumption->tree : NULL;

    if (resumption && !set->uses_bpf)
        pins_abandon(resumption->pins, "these counts are not taken by BPF");
    if (!known || known->root->id != context->watch->tree.root->id)
        return cgroup_watch_scan(context->watch, 0, err);

    const int result = cgroup_watch_adopt(context->watch, known, err);

    /* Pinned programs have the events that follow it, with their times. */
    if (result < 0 || resumption_start_ns(resumption))
        return result;
    return cgroup_watch_scan(context->watch, clock_now_ns(), err);
}

int source_set_open(struct source_set *set, struct source_context *context, struct error *err)
{
    const struct collector_options *options = context->options;
    int result = check_task_split(options, err) ?: open_kernel_sources(set, context, err);

    if (result == 0 && options->budget_percent > 0 && !set->uses_bpf)
        log_printf(options->log, LOG_LEVEL_WARNING,
                   "the budget holds for BPF only, not for read()");
    if (result == 0)
        result = add_source(set, options->target == TARGET_TASKS ? task_times_open : cpu_times_open,
                            context, err);
    if (result < 0 || !context->watch)
        return result;
    if (context->watch->tree.partial) {
        log_printf(options->log, LOG_LEVEL_NOTE,
                   "%s is only a subtree of the machine's cgroups: / stands for that subtree",
                   context->watch->mount.path);
    }
    result = add_source(set, cgroup_files_open, context, err);
    return result < 0 ? result : fill_tree(set, context, err);
}

void source_set_close(struct source_set *set, struct source_context *context)
{
    while (set->count > 0) {
        struct source *source = set->sources[--set->count];

        source->operations->close(source);
    }
    cgroup_watch_close(context->watch);
    context->watch = NULL;
}
