#include "api/session.h"

#include <strings.h>

#include "event/cadvisor.h"
#include "machine/machine.h"
#include "metric/catalog.h"
#include "probe/probe.h"
#include "tables/tables.h"

static enum aggregation aggregation_of(const struct session_options *options)
{
    if (options->per_cpu)
        return AGGREGATE_CPU;
    if (options->per_core)
        return AGGREGATE_CORE;
    if (options->per_cache)
        return AGGREGATE_CACHE_L1;
    if (options->per_cluster)
        return AGGREGATE_CLUSTER;
    if (options->per_die)
        return AGGREGATE_DIE;
    if (options->per_socket)
        return AGGREGATE_SOCKET;
    return options->per_node ? AGGREGATE_NODE : AGGREGATE_ALL;
}

static bool is_by_comm(const struct session_options *options)
{
    return options->by && strcasecmp(options->by, "comm") == 0;
}

enum task_split session_task_split(const struct session_options *options)
{
    if (options->per_thread)
        return TASK_SPLIT_THREAD;
    return options->per_process || is_by_comm(options) ? TASK_SPLIT_PROCESS : TASK_SPLIT_NONE;
}

enum count_target session_target_or(const struct session_options *options, enum count_target other)
{
    if (options->cgroups.count > 0 || options->all_cgroups || options->containers ||
        options->has_depth || options->self || options->idle || options->by ||
        options->prefers_cgroups)
        return TARGET_CGROUPS;
    if (options->all_cpus || options->cpu_list || aggregation_of(options) != AGGREGATE_ALL)
        return TARGET_CPUS;
    return other;
}

enum count_target session_target(const struct session_options *options)
{
    /* A command's own counters cannot tell its processes apart. */
    const bool has_tasks =
        (options->runs_command && !session_task_split(options)) || options->pids.count > 0;

    return session_target_or(options, has_tasks ? TARGET_TASKS : TARGET_CGROUPS);
}

static void take_options(struct session *session, const struct session_options *options)
{
    *session = (struct session){.options = *options, .roots = MACHINE_ROOTS_DEFAULT};
    if (options->sysfs)
        session->roots.sysfs = options->sysfs;
}

static int load_catalog(struct session *session, struct error *err)
{
    const struct session_options *options = &session->options;
    const int result =
        tables_new(&session->tables, options->tables, session->machine, options->log, err);
    const struct catalog_options catalog = {
        .machine = session->machine,
        .tables = session->tables,
        .files = options->metric_files.items,
        .file_count = options->metric_files.count,
        .formulas = options->formulas.items,
        .formula_count = options->formulas.count,
        .log = options->log,
    };

    return result < 0 ? result : catalog_new(&session->catalog, &catalog, err);
}

int session_start(struct session *session, const struct session_options *options, struct error *err)
{
    take_options(session, options);
    const int result = machine_load(&session->machine, &session->roots, options->cpuid, err);

    return result < 0 ? result : load_catalog(session, err);
}

int session_start_on(struct session *session, const struct session_options *options,
                     struct machine *machine, struct error *err)
{
    take_options(session, options);
    session->machine = machine;
    return load_catalog(session, err);
}

static int read_cpu_list(const struct session *session, struct cpu_set *cpus, struct error *err)
{
    const struct machine *machine = session->machine;
    const char *text = session->options.cpu_list;
    struct buffer online = {0};
    struct cpu_set usable;

    if (cpu_set_parse(cpus, text) < 0 || cpu_set_count(cpus) == 0)
        return error_input(err, "'%s' is not a list of CPUs, such as 0-3,8", text);
    usable = *cpus;
    cpu_set_intersect(&usable, &machine->possible);
    if (cpu_set_equal(&usable, cpus)) {
        cpu_set_intersect(&usable, &machine->online);
        if (cpu_set_count(&usable) > 0)
            return 0;
        error_set(err, ERROR_INPUT, 0, "none of the CPUs '%s' is online", text);
    } else {
        error_set(err, ERROR_INPUT, 0, "'%s' names a CPU that this machine does not have", text);
    }
    cpu_set_format(&machine->online, &online);
    error_hint(err, "the online CPUs are %s", buffer_text(&online));
    buffer_free(&online);
    return -EINVAL;
}

/* A copy of `list` with `last` after it, for free(). */
static const char **list_with(const struct text_list *list, const char *last)
{
    const char **items = calloc(list->count + 1, sizeof(*items));

    for (size_t i = 0; items && i <= list->count; i++)
        items[i] = i < list->count ? list->items[i] : last;
    return items;
}

static int read_cadvisor_file(struct session *session, struct error *err)
{
    const struct event_context context = {.machine = session->machine, .tables = session->tables};

    if (!session->options.cadvisor_file || session->cadvisor_events.length > 0)
        return 0;
    return cadvisor_read_events(&session->cadvisor_events, session->options.cadvisor_file, &context,
                                session->options.log, err);
}

/* The level of --per-cache, from 1. It is 0 if the machine has no such cache, or does not tell. */
static uint32_t cache_level(const struct session *session)
{
    const uint32_t wanted = session->options.per_cache;
    uint32_t found = 0;

    ARRAY_FOR_EACH(place, &session->machine->places) {
        for (uint32_t level = found + 1; level <= CACHE_LEVEL_LIMIT; level++) {
            if (place->caches[level - 1] && (wanted == level || wanted == LAST_CACHE_LEVEL))
                found = level;
        }
    }
    return found;
}

static int check_machine(const struct session *session, struct error *err)
{
    const struct session_options *options = &session->options;
    bool has_clusters = false;

    ARRAY_FOR_EACH(place, &session->machine->places)
        has_clusters |= place->cluster > 0;
    if (options->per_cluster && !has_clusters)
        return error_input(err, "--per-cluster: the CPUs' clusters were not recorded");
    if (options->per_cache && cache_level(session) == 0)
        return error_input(err, "--per-cache: no such cache is known for these CPUs");
    return event_limits_check(&options->limits, session->machine, err);
}

int session_plan_for(struct session *session, enum count_target target,
                     const struct plan_recording *recording, struct error *err)
{
    const struct session_options *options = &session->options;
    struct cpu_set cpus;

    if (check_machine(session, err) < 0 ||
        (options->cpu_list && read_cpu_list(session, &cpus, err) < 0))
        return -EINVAL;

    int result = read_cadvisor_file(session, err);

    if (result < 0)
        return result;

    const char **events = list_with(&options->events, session->cadvisor_events.bytes);
    const char **metrics = list_with(&options->metrics, METRIC_GROUP_FORMULAS);
    struct trial_state trials = {.online = &session->machine->online};
    const struct plan_request request = {
        .machine = session->machine,
        .tables = session->tables,
        .catalog = session->catalog,
        .log = options->log,
        .events = events,
        .event_count = options->events.count + (options->cadvisor_file != NULL),
        .metrics = metrics,
        .metric_count = options->metrics.count + (options->formulas.count > 0),
        .target = target,
        .cpus = options->cpu_list ? &cpus : NULL,
        .no_merge = options->no_merge,
        .hybrid_merge = options->hybrid_merge,
        .per_cpu = options->per_cpu,
        .no_thresholds = options->metric_no_threshold,
        .latency = options->latency,
        .limits = options->limits,
        .detail = options->detail,
        .filters = options->filters,
        .wants_bpf = options->source == SOURCE_WISH_BPF ||
                     (session_task_split(options) && target == TARGET_CPUS),
        .more_defaults = options->more_defaults,
        .wants_read = options->source == SOURCE_WISH_READ,
        .metric_no_group = options->metric_no_group,
        .try_group = options->sysfs || options->without_trials ? NULL : trial_try_group,
        .try_context = &trials,
    };

    if (!events || !metrics)
        result = error_no_memory(err);
    else
        result = recording ? plan_recorded(&session->plan, &request, recording, err)
                           : plan_live(&session->plan, &request, err);
    free(events);
    free(metrics);
    return result;
}

const char *session_bpf_option(const struct session_options *options)
{
    if (options->hook != HOOK_AUTO)
        return "--hook";
    if (options->budget_percent > 0)
        return "--budget";
    if (options->max_rows)
        return "--max-rows";
    return options->name_buffer_size ? "--name-buffer" : NULL;
}

int session_plan(struct session *session, struct error *err)
{
    const struct session_options *options = &session->options;
    const enum count_target target = session_target(options);
    const char *bpf_option = session_bpf_option(options);

    if (bpf_option && options->source == SOURCE_WISH_READ)
        return error_input(err, "%s cannot be used with --source read: it is about BPF",
                           bpf_option);
    if (options->budget_percent > 0 && target != TARGET_CGROUPS)
        return error_input(err, "--budget limits the cost of counting by cgroup, and needs a "
                                "cgroup option such as --all-cgroups");
    return session_plan_for(session, target, NULL, err);
}

struct selection_options session_selection_options(const struct session_options *options)
{
    return (struct selection_options){
        .lists = options->cgroups.items,
        .list_count = options->cgroups.count,
        .all = options->all_cgroups,
        .containers = options->containers,
        .has_depth = options->has_depth,
        .depth = options->depth,
        .self = options->self,
        .log = options->log,
        .awaits_cgroups = options->runs_command || options->input,
        .by = options->by,
    };
}

struct naming_options session_naming(const struct session_options *options)
{
    return (struct naming_options){
        .host_root = options->host_root,
        .labels = options->container_labels.items,
        .label_count = options->container_labels.count,
        .by = options->by,
        .log = options->log,
    };
}

int session_select(struct session *session, struct error *err)
{
    struct selection_options selection = session_selection_options(&session->options);

    /* Command names group the tasks of the selected cgroups, not the cgroups. */
    if (is_by_comm(&session->options))
        selection.by = NULL;
    return selection_new(&session->selection, &selection, err);
}

int session_prepare(struct session *session, const struct session_options *options,
                    struct error *err)
{
    int result = session_start(session, options, err);

    if (result == 0)
        result = session_plan(session, err);
    return result < 0 ? result : session_select(session, err);
}

struct view_options session_view_options(const struct session *session)
{
    const enum aggregation aggregation = aggregation_of(&session->options);

    return (struct view_options){
        .plan = session->plan,
        .machine = session->machine,
        .selection = session->selection,
        .tasks = {session_task_split(&session->options), is_by_comm(&session->options),
                  session->options.max_tasks},
        .aggregation = aggregation == AGGREGATE_CACHE_L1 ? aggregation + cache_level(session) - 1
                                                         : aggregation,
        .unscaled = session->options.no_scale,
        .blames = session->options.blames,
    };
}

void session_end(struct session *session)
{
    if (session->selection)
        selection_free(session->selection);
    plan_free(session->plan);
    buffer_free(&session->cadvisor_events);
    if (session->catalog)
        catalog_free(session->catalog);
    if (session->tables)
        tables_free(session->tables);
    if (session->machine)
        machine_free(session->machine);
    *session = (struct session){0};
}
