/* A feed that reads a recording. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "api/internal.h"
#include "base/file.h"

struct recorded_feed {
    struct arena arena;
    struct cpu_set cpus;      /* of -C */
    struct snapshot narrowed; /* to those CPUs */
    bool seeks_paths;         /* a cgroup that was named has not turned up yet */
    struct cgroup_tree found; /* those that have */
};

static int open_file(FILE **out, const char *path, struct error *err)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC);

    *out = fd < 0 ? NULL : fdopen(fd, "r");
    if (*out)
        return 0;

    const int result = error_system(err, errno, "cannot open %s", path);

    if (result == -ENOENT) {
        err->kind = ERROR_INPUT;
        error_hint(err, "name a file that 'cgtally record' or 'perf stat record' wrote");
    }
    file_close(&fd);
    return result;
}

static bool chooses_cgroups(const struct session_options *options)
{
    return options->cgroups.count > 0 || options->all_cgroups || options->containers ||
           options->has_depth || options->self || options->by;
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
    options->by = recorded->by;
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

static int narrow_counters(struct feed *feed, struct counter *counters, uint32_t count,
                           struct error *err)
{
    const char *list = feed->session.options.cpu_list;
    struct cpu_set recorded = {0}, wanted;

    if (cpu_set_parse(&feed->recorded->cpus, list) < 0)
        return 0; /* the session refuses it */
    for (struct counter *counter = counters; counter < counters + count; counter++) {
        if (counter_is_uncore(counter))
            continue;
        cpu_set_unite(&recorded, &counter->cpus);
        cpu_set_intersect(&counter->cpus, &feed->recorded->cpus);
    }
    wanted = recorded;
    cpu_set_unite(&wanted, &feed->recorded->cpus);
    if (cpu_set_count(&recorded) > 0 && !cpu_set_equal(&wanted, &recorded))
        return error_input(err, "'%s' names a CPU that is not in %s", list, feed->name);
    return snapshot_init(&feed->recorded->narrowed, count) ? 0 : error_no_memory(err);
}

static int make_plan(struct feed *feed, enum count_target target, struct error *err)
{
    const struct recording_setup *setup = recording_setup(feed->recording);
    const struct counter_state *states = recording_snapshot(feed->recording)->counters;
    const uint32_t count = setup->counter_count;
    struct counter *counters = arena_alloc(&feed->recorded->arena, count + 1, sizeof(*counters));
    bool *counted = arena_alloc(&feed->recorded->arena, count + 1, sizeof(*counted));

    if (!counters || !counted)
        return error_no_memory(err);
    for (uint32_t i = 0; i < count; i++) {
        counters[i] = setup->counters[i];
        counted[i] = states[i].status != COUNTER_UNSUPPORTED;
    }

    const struct plan_recording recording = {
        .counters = counters,
        .counter_count = count,
        .counted = counted,
        .events = setup->events,
        .event_count = setup->event_count,
    };
    const int result =
        feed->session.options.cpu_list ? narrow_counters(feed, counters, count, err) : 0;

    return result < 0 ? result : session_plan_for(&feed->session, target, &recording, err);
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
    if (result == 0)
        result = make_plan(feed, target, err);
    return result < 0 ? result : session_select(&feed->session, err);
}

/* Uncore counts belong to no CPU in particular, so they stay. False when out of memory. */
static bool narrow_cell(struct feed *feed, const struct snapshot *whole, size_t index)
{
    const struct cell *cell = &whole->cells.items[index];
    const struct reading *readings = snapshot_readings(whole, index);
    const bool wanted = cell->cpu != CPU_ANY && cpu_set_has(&feed->recorded->cpus, cell->cpu);
    struct reading *copy = NULL;

    for (uint32_t i = 0; i < whole->counter_count; i++) {
        if (readings[i].state == READING_ABSENT ||
            (!wanted && !counter_is_uncore(&feed->session.plan->counters[i])))
            continue;
        copy = copy ? copy : snapshot_add_cell(&feed->recorded->narrowed, cell->owner, cell->cpu);
        if (!copy)
            return false;
        *snapshot_last_cell(&feed->recorded->narrowed) = *cell;
        copy[i] = readings[i];
    }
    return true;
}

static bool narrow(struct feed *feed, const struct snapshot *whole)
{
    struct snapshot *narrowed = &feed->recorded->narrowed;
    const struct snapshot room = *narrowed;

    *narrowed = *whole;
    narrowed->counters = room.counters;
    narrowed->cells = room.cells;
    narrowed->readings = room.readings;
    narrowed->cells.count = narrowed->readings.count = 0;
    memcpy(narrowed->counters, whole->counters, whole->counter_count * sizeof(*whole->counters));
    for (size_t i = 0; i < whole->cells.count; i++) {
        if (!narrow_cell(feed, whole, i))
            return false;
    }
    return true;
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

static int deliver(struct feed *feed, const struct snapshot *snapshot, struct error *err)
{
    struct recorded_feed *recorded = feed->recorded;
    const bool narrows = feed->session.options.cpu_list != NULL;

    if (recorded->seeks_paths && !recorded->found.root)
        recorded->seeks_paths = selection_check(feed->session.selection, snapshot->tree, err) < 0;
    if ((recorded->seeks_paths && !seek_paths(feed, snapshot->tree)) ||
        (narrows && !narrow(feed, snapshot)))
        return error_no_memory(err);
    return feed->sink.add(feed->sink.context, narrows ? &recorded->narrowed : snapshot, err);
}

static int next(struct feed *feed, struct error *err)
{
    int step;

    while ((step = recording_next(feed->recording, err)) == RECORDING_SNAPSHOT) {
        const int result = deliver(feed, recording_snapshot(feed->recording), err);

        if (result < 0)
            return result;
    }
    return step < 0 ? step : step == RECORDING_INTERVAL;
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
    recording_close(feed->recording);
    snapshot_free(&feed->recorded->narrowed);
    cgroup_tree_free(&feed->recorded->found);
    arena_free(&feed->recorded->arena);
    free(feed->recorded);
}

int file_feed_open(struct feed *feed, const struct session_options *options, struct error *err)
{
    static const struct feed_kind kind = {.next = next, .close = close_file};
    struct machine *machine;
    FILE *file;

    feed->recorded = calloc(1, sizeof(*feed->recorded));
    if (!feed->recorded)
        return error_no_memory(err);
    feed->kind = &kind;
    feed->name = strcmp(options->input, "-") == 0 ? "standard input" : options->input;

    int result = open_file(&file, options->input, err);

    if (result == 0)
        result = recording_open(&feed->recording, &machine, file, feed->name, options->log, err);
    return result < 0 ? result : start_session(feed, *options, machine, err);
}
