/* A feed that reads a recording, or a folder of them. */
#include <string.h>
#include <sys/param.h>

#include "api/internal.h"
#include "base/clock.h"
#include "event/event.h"

struct recorded_feed {
    struct arena arena;
    struct playback playback;
    struct projection projection;
    struct cpu_set cpus;      /* of -C */
    bool lacks_counters;      /* in the current recording of a folder */
    bool seeks_paths;         /* a cgroup that was named has not turned up yet */
    struct cgroup_tree found; /* those that have */
};

static bool groups_tasks(const char *by)
{
    return session_task_split(&(struct session_options){.by = by}) != TASK_SPLIT_NONE;
}

static bool chooses_cgroups(const struct session_options *options)
{
    return options->cgroups.count > 0 || options->all_cgroups || options->containers ||
           options->has_depth || options->self || (options->by && !groups_tasks(options->by));
}

static int adopt_selection(struct feed *feed, struct session_options *options,
                           const struct selection_options *recorded, struct error *err)
{
    const char **lists =
        arena_alloc(&feed->recorded->arena, recorded->list_count + 1, sizeof(*lists));

    if (!lists)
        return error_no_memory(err);
    for (size_t i = 0; i < recorded->list_count; i++)
        lists[i] = recorded->lists[i];
    options->cgroups = (struct text_list){lists, recorded->list_count};
    options->all_cgroups = recorded->all;
    options->containers = recorded->containers;
    options->has_depth = recorded->has_depth;
    options->depth = recorded->depth;
    options->self = recorded->self;
    if (!groups_tasks(recorded->by)) {
        options->by = options->by ?: recorded->by;
    } else if (!options->blames && session_task_split(options) == TASK_SPLIT_NONE) {
        /* Nothing asks for other rows than those that were recorded. */
        options->by = recorded->by;
        options->per_thread = recording_snapshot(feed->recording)->task_split == TASK_SPLIT_THREAD;
    }
    return 0;
}

/* Cgroups can be summed into CPUs; nothing can be split more finely than it was recorded. */
static int choose_target(const struct feed *feed, struct session_options *options,
                         enum count_target *target, struct error *err)
{
    const enum count_target recorded = recording_setup(feed->recording)->target;
    const enum task_split split = session_task_split(options);

    if (recording_snapshot(feed->recording)->task_split < split)
        return error_input(err, "%s has no counts by %s; that takes 'cgtally record --per-%s'",
                           feed->name, task_split_name(split), task_split_name(split));
    options->prefers_cgroups &= recorded == TARGET_CGROUPS;
    *target = session_target_or(options, recorded);
    if (*target == recorded || recorded == TARGET_CGROUPS)
        return 0;
    error_set(err, ERROR_INPUT, 0, "%s holds the counts of %s, which cannot be split by %s",
              feed->name, recorded == TARGET_TASKS ? "a command or processes" : "whole CPUs",
              *target == TARGET_CGROUPS ? "cgroup" : "CPU");
    error_hint(err, "'cgtally record --all-cgroups' keeps the counts by cgroup and by CPU");
    return -EINVAL;
}

static int narrow_counters(const struct feed *feed, struct counter *counters, uint32_t count,
                           struct error *err)
{
    const char *list = feed->session.options.cpu_list;
    struct cpu_set recorded = {0}, wanted;

    if (cpu_set_parse(&wanted, list) < 0)
        return 0; /* the session refuses it */
    for (struct counter *counter = counters; counter < counters + count; counter++) {
        if (counter_is_uncore(counter))
            continue;
        cpu_set_unite(&recorded, &counter->cpus);
        cpu_set_intersect(&counter->cpus, &wanted);
    }
    cpu_set_unite(&wanted, &recorded);
    if (cpu_set_count(&recorded) > 0 && !cpu_set_equal(&wanted, &recorded))
        return error_input(err, "'%s' names a CPU that is not in %s", list,
                           feed->name ? feed->name : "serve's counts");
    return 0;
}

static bool mentions(const struct text_list *texts, const char *name)
{
    for (size_t i = 0; i < texts->count; i++) {
        if (strcasestr(texts->items[i], name))
            return true;
    }
    return false;
}

static uint32_t find_tool(const struct counter *counters, uint32_t count, enum tool_event tool)
{
    uint32_t index = 0;

    while (index < count && !counter_key_is_tool(&counters[index].key, tool))
        index++;
    return index;
}

/*
 * The histogram comes with wait_time, so the percentiles need not have been recorded. Adds those
 * that are asked for, and returns the new count.
 */
static uint32_t add_percentiles(const struct session_options *options, struct counter *counters,
                                bool *counted, uint32_t count)
{
    const uint32_t source = find_tool(counters, count, TOOL_WAIT_TIME);

    for (enum tool_event tool = TOOL_WAIT_P50; source < count && tool <= TOOL_WAIT_MAX; tool++) {
        const char *name = tool_event_name(tool);

        if (find_tool(counters, count, tool) < count ||
            !(mentions(&options->events, name) || mentions(&options->formulas, name)))
            continue;
        counters[count] = counters[source];
        counters[count].key.config[0] = tool;
        counters[count].name = name;
        counters[count].traits = tool_event_traits(tool);
        counters[count].leader = count;
        counted[count++] = counted[source];
    }
    return count;
}

int feed_plan_recorded(struct feed *feed, const struct recording *recording,
                       enum count_target target, struct arena *arena, struct error *err)
{
    const struct recording_setup *setup = recording_setup(recording);
    const struct counter_state *states = recording_snapshot(recording)->counters;
    uint32_t count = setup->counter_count;
    const size_t room = (size_t)count + TOOL_WAIT_MAX - TOOL_WAIT_P50 + 1;
    struct counter *counters = arena_alloc(arena, room, sizeof(*counters));
    bool *counted = arena_alloc(arena, room, sizeof(*counted));

    if (!counters || !counted)
        return error_no_memory(err);
    for (uint32_t i = 0; i < count; i++) {
        counters[i] = setup->counters[i];
        counted[i] = states[i].status != COUNTER_UNSUPPORTED;
    }
    count = add_percentiles(&feed->session.options, counters, counted, count);

    const struct plan_recording recorded = {
        .counters = counters,
        .counter_count = count,
        .counted = counted,
        .events = setup->events,
        .event_count = setup->event_count,
    };
    int result = feed->session.options.cpu_list ? narrow_counters(feed, counters, count, err) : 0;

    if (result == 0)
        result = session_plan_for(&feed->session, target, &recorded, err);
    return result < 0 ? result : session_select(&feed->session, err);
}

/* Takes `machine` over. */
static int start_session(struct feed *feed, struct session_options options, struct machine *machine,
                         struct error *err)
{
    const struct recording_setup *setup = recording_setup(feed->recording);
    enum count_target target = setup->target;
    int result = 0;

    if (setup->target == TARGET_CGROUPS && !options.all_cpus && !chooses_cgroups(&options))
        result = adopt_selection(feed, &options, &setup->selection, err);
    if (result == 0)
        result = choose_target(feed, &options, &target, err);
    if (result < 0) {
        machine_free(machine);
        return result;
    }
    feed->recorded->seeks_paths = target == TARGET_CGROUPS && options.cgroups.count > 0;
    result = session_start_on(&feed->session, &options, machine, err);
    return result < 0
               ? result
               : feed_plan_recorded(feed, feed->recording, target, &feed->recorded->arena, err);
}

/* Copies the path of `cgroup` into `found`. NULL when out of memory. */
static struct cgroup *remember(struct cgroup_tree *found, const struct cgroup *cgroup)
{
    struct cgroup *known = cgroup_tree_find_path(found, cgroup->path);

    if (known)
        return known;

    struct cgroup *parent = cgroup->parent ? remember(found, cgroup->parent) : NULL;

    if (cgroup->parent && !parent)
        return NULL;
    return cgroup_tree_add(found, parent, found->by_id.count + 1, cgroup->name, 0);
}

/* The cgroups that were named may each have lived at another time. False when out of memory. */
static bool seek_paths(struct feed *feed, const struct cgroup_tree *tree)
{
    const struct selection *selection = feed->session.selection;

    ARRAY_FOR_EACH(change, &tree->changes) {
        const struct cgroup *cgroup = *change;

        if ((!cgroup->parent || selection_rank(selection, cgroup->path) != SIZE_MAX) &&
            !remember(&feed->recorded->found, cgroup))
            return false;
    }
    return true;
}

int feed_is_before(const struct feed *feed, uint64_t date_ns, struct error *err)
{
    return recording_is_before(feed->recorded->playback.current, date_ns, err);
}

/* Returns 1 if the sink got it, and 0 if it lies before the place that was sought. */
static int deliver(struct feed *feed, struct error *err)
{
    struct recorded_feed *recorded = feed->recorded;
    struct playback *playback = &recorded->playback;
    const struct snapshot *whole = recording_snapshot(playback->current);
    struct snapshot snapshot;

    if (recorded->seeks_paths && !recorded->found.root)
        recorded->seeks_paths = selection_check(feed->session.selection, whole->tree, err) < 0;
    if (recorded->seeks_paths && !seek_paths(feed, whole->tree))
        return error_no_memory(err);

    int result = feed_is_before(feed, playback->skip_before_ns, err);

    if (result != 0)
        return MIN(result, 0);
    /* The date may be set back later on. */
    playback->skip_before_ns = 0;
    recording_skip(playback->current, 0);
    if (!projection_apply(&recorded->projection, whole, &snapshot))
        return error_no_memory(err);
    snapshot.start_ns += playback->shift_ns;
    snapshot.end_ns += playback->shift_ns;
    result = feed_deliver(feed, &snapshot, err);
    return result < 0 ? result : 1;
}

static int enter_segment(struct feed *feed, struct error *err)
{
    struct recorded_feed *recorded = feed->recorded;
    struct playback *playback = &recorded->playback;
    const struct recording_setup *setup = recording_setup(playback->current);

    feed->new_tree = true;
    if (setup->target != recording_setup(feed->recording)->target) {
        log_printf(playback->log, LOG_LEVEL_WARNING, "%s is left out: it has another target",
                   playback->file.bytes);
        playback_leave_segment(playback);
        return 0;
    }

    const int result = projection_bind(&recorded->projection, setup, playback->machine, err);

    if (result == -EINVAL && !recorded->lacks_counters) {
        error_prefix(err, "%s", playback->file.bytes);
        error_hint(err, "so a total that takes in this time is incomplete");
        log_error(playback->log, LOG_LEVEL_WARNING, err);
    }
    recorded->lacks_counters = result == -EINVAL;
    return result == -EINVAL ? 0 : result;
}

/* Nothing can be split more finely than it was recorded. */
static int attach(struct feed *feed, struct error *err)
{
    if (session_task_split(&feed->session.options) >
        recording_snapshot(feed->recording)->task_split)
        return error_input(err, "%s does not hold the counts of each process or thread",
                           feed->name);
    return 0;
}

static int next(struct feed *feed, struct error *err)
{
    for (bool delivered = false;;) {
        const int step = playback_next(&feed->recorded->playback, err);
        int result = step < 0 ? step : 0;

        if (step == RECORDING_END || (step == RECORDING_INTERVAL && delivered))
            return delivered;
        if (step == RECORDING_SNAPSHOT)
            result = deliver(feed, err);
        else if (step == PLAYBACK_SEGMENT)
            result = enter_segment(feed, err);
        if (result < 0)
            return result;
        delivered |= result > 0;
    }
}

int feed_seek(struct feed *feed, uint64_t date_ns, struct error *err)
{
    feed->new_tree = true;
    return playback_seek(&feed->recorded->playback, date_ns, err);
}

int feed_check_paths(const struct feed *feed, struct error *err)
{
    if (!feed->recorded || !feed->recorded->seeks_paths)
        return 0;

    const int result = selection_check(feed->session.selection, &feed->recorded->found, err);

    if (result < 0)
        error_prefix(err, "%s", feed->name);
    return result;
}

static void close_file(struct feed *feed)
{
    playback_close(&feed->recorded->playback);
    projection_free(&feed->recorded->projection);
    cgroup_tree_free(&feed->recorded->found);
    arena_free(&feed->recorded->arena);
    free(feed->recorded);
}

int file_feed_open(struct feed *feed, const struct session_options *options, struct error *err)
{
    static const struct feed_kind kind = {.attach = attach, .next = next, .close = close_file};
    struct recorded_feed *recorded = feed->recorded = calloc(1, sizeof(*recorded));

    if (!recorded)
        return error_no_memory(err);
    feed->kind = &kind;
    feed->name = strcmp(options->input, "-") == 0 ? "standard input" : options->input;

    struct playback *playback = &recorded->playback;
    int result = playback_open(playback, options->input,
                               options->input_date_ns ? options->input_date_ns : TIME_NEVER,
                               options->log, err);
    struct machine *machine = playback->machine;

    if (result < 0)
        return result;
    playback->machine = NULL;
    feed->recording = playback->kept = playback->current;
    feed->is_folder = playback_is_folder(playback);
    result = start_session(feed, *options, machine, err);
    if (result < 0)
        return result;
    if (!projection_init(&recorded->projection, feed->session.plan))
        return error_no_memory(err);
    if (options->cpu_list && cpu_set_parse(&recorded->cpus, options->cpu_list) == 0)
        recorded->projection.cpus = &recorded->cpus;
    return feed->is_folder ? playback_seek(playback, 0, err) : 0;
}
