/* Plans what to open on this machine. */
#include <linux/perf_event.h>
#include <string.h>
#include <sys/param.h>

#include "event/event.h"
#include "plan/internal.h"

/* The events of one -e, and the draft's counter for each of their instances. */
struct placement {
    const struct resolved_event *events;
    size_t count;
    uint32_t *counters;
    enum plan_origin origin;
};

struct planner {
    struct builder builder;
    struct draft draft;
    ARRAY(struct placement) placements;
    bool wants_bpf;
};

static int add_events(struct planner *planner, const char *text, enum plan_origin origin,
                      struct error *err)
{
    struct builder *builder = &planner->builder;
    struct placement placement = {.origin = origin};
    size_t instances = 0;
    const int result =
        resolver_parse(&builder->resolver, text, &placement.events, &placement.count, err);

    if (result < 0)
        return result;
    for (size_t i = 0; i < placement.count; i++) {
        const struct resolved_event *resolved = &placement.events[i];

        if (resolved->problem)
            return error_input(err, "%s", resolved->problem);
        instances += resolved->event.instance_count;
        planner->wants_bpf |= resolved->event.prefers_bpf;
    }
    placement.counters = arena_alloc(&builder->scratch, instances, sizeof(uint32_t));
    if (!placement.counters || !array_push(&planner->placements, placement))
        return error_no_memory(err);
    return draft_place_events(&planner->draft, placement.events, placement.count,
                              placement.counters, err);
}

static bool needs_core_pmu(const struct candidate *candidate)
{
    for (uint32_t i = 0; i < candidate->metric->input_count; i++) {
        const struct resolved_event *resolved = candidate->inputs[i].resolved;

        if (!resolved->problem && (resolved->keys[0].type == PERF_TYPE_HARDWARE ||
                                   resolved->keys[0].type == PERF_TYPE_HW_CACHE))
            return true;
    }
    return false;
}

/* Waiting takes BPF, which only cgroups have anyway. */
static bool waits_by_default(const struct planner *planner)
{
    return planner->builder.request->target == TARGET_CGROUPS;
}

static int add_defaults(struct planner *planner, struct error *err)
{
    static const char *const groups[] = {METRIC_GROUP_DEFAULT, "tasks_waiting"};
    struct builder *builder = &planner->builder;
    const bool tasks = builder->request->target == TARGET_TASKS;
    int result = add_events(planner, tasks ? "task-clock" : "cpu-clock", ORIGIN_DEFAULT, err);

    if (result == 0)
        result =
            add_events(planner, "context-switches,cpu-migrations,page-faults", ORIGIN_DEFAULT, err);
    if (result == 0)
        result =
            builder_select(builder, groups, waits_by_default(planner) ? 2 : 1, ORIGIN_DEFAULT, err);
    if (result == 0 && builder->request->more_defaults)
        result = builder_select(builder, &builder->request->more_defaults, 1, ORIGIN_DEFAULT, err);
    if (result < 0)
        return result;
    if (machine_core_pmu_count(builder->request->machine) > 0)
        return add_events(planner, "cycles,instructions,branches,branch-misses", ORIGIN_DEFAULT,
                          err);
    builder->plan->note = "no IPC or other hardware metrics: the kernel has no PMU for this CPU, "
                          "as in most virtual machines";
    ARRAY_FOR_EACH(candidate, &builder->candidates) {
        if (needs_core_pmu(candidate))
            candidate->lack = "this machine has no hardware PMU";
    }
    return 0;
}

static int add_request(struct planner *planner, struct error *err)
{
    static const char *const builtin = METRIC_GROUP_BUILTIN;
    struct builder *builder = &planner->builder;
    const struct plan_request *request = builder->request;
    int result = 0;

    if (request->event_count == 0 && request->metric_count == 0) {
        result = add_defaults(planner, err);
        return result == 0 && waits_by_default(planner)
                   ? add_events(planner, "wait_time,waits,preemptions", ORIGIN_DEFAULT, err)
                   : result;
    }
    for (size_t i = 0; i < request->event_count && result == 0; i++) {
        builder->resolver.filter = request->filters ? request->filters[i] : NULL;
        result = add_events(planner, request->events[i], ORIGIN_ASKED, err);
    }
    builder->resolver.filter = NULL;
    if (result < 0)
        return result;
    if (request->metric_count == 0)
        return builder_select(builder, &builtin, 1, ORIGIN_IMPLIED, err);
    return builder_select(builder, request->metrics, request->metric_count, ORIGIN_ASKED, err);
}

/* Each -d adds to whatever else is counted. */
static int add_details(struct planner *planner, struct error *err)
{
    static const char *const levels[] = {"l1d_miss,llc_miss", "l1i_miss,dtlb_miss,itlb_miss",
                                         "l1d_prefetch_miss"};
    struct builder *builder = &planner->builder;
    const size_t count = MIN(builder->request->detail, LENGTH_OF(levels));

    return builder_select(builder, levels, count, ORIGIN_DEFAULT, err);
}

/* Large metrics first, so that small ones find a group that holds them; never the typed order. */
static int compare_for_packing(const void *first, const void *second)
{
    const struct metric *a = ((const struct candidate *)first)->metric;
    const struct metric *b = ((const struct candidate *)second)->metric;

    if (a->grouped != b->grouped)
        return a->grouped ? -1 : 1;
    if (a->input_count != b->input_count)
        return a->input_count > b->input_count ? -1 : 1;

    const int by_name = strcmp(a->name, b->name);

    return by_name ? by_name : strcmp(a->pmu ? a->pmu : "", b->pmu ? b->pmu : "");
}

static int add_metric_counters(struct planner *planner, struct error *err)
{
    struct builder *builder = &planner->builder;
    struct candidate *sorted =
        arena_alloc(&builder->scratch, builder->candidates.count, sizeof(*sorted));
    size_t count = 0;
    int result = 0;

    if (!sorted)
        return error_no_memory(err);
    ARRAY_FOR_EACH(candidate, &builder->candidates) {
        if (!candidate->lack && candidate->origin != ORIGIN_IMPLIED)
            sorted[count++] = *candidate;
    }
    qsort(sorted, count, sizeof(*sorted), compare_for_packing);
    for (size_t i = 0; i < count && result == 0; i++) {
        const struct metric *metric = sorted[i].metric;

        result = draft_group_inputs(&planner->draft, sorted[i].inputs, metric->input_count,
                                    metric->grouped && !builder->request->metric_no_group, err);
    }
    for (size_t i = 0; i < count && result == 0; i++)
        result = draft_complete_inputs(&planner->draft, sorted[i].inputs,
                                       sorted[i].metric->input_count, err);
    return result;
}

/* It costs nothing, and lets any count become a rate, now or from a recording. */
static int add_duration(struct planner *planner, struct error *err)
{
    struct match_input input = {0};
    const int result = resolver_find(&planner->builder.resolver, "duration_time", NULL, NULL,
                                     &input.resolved, err);

    return result < 0 ? result : draft_complete_inputs(&planner->draft, &input, 1, err);
}

static int assign_sources(const struct planner *planner, struct counter *counters, size_t count,
                          struct error *err)
{
    const struct plan_request *request = planner->builder.request;
    const struct cpu_set *cpus = request->cpus ? request->cpus : &request->machine->online;
    const bool tasks = request->target == TARGET_TASKS;
    const bool uses_bpf =
        !tasks && !request->wants_read && (request->target == TARGET_CGROUPS || planner->wants_bpf);
    uint32_t bpf_count = 0;

    for (struct counter *counter = counters; counter < counters + count; counter++) {
        const uint64_t tool = counter->key.config[0];

        if (counter->key.type != COUNTER_TYPE_TOOL) {
            counter->source = uses_bpf && !counter_is_uncore(counter) ? SOURCE_BPF : SOURCE_READ;
            bpf_count += counter->source == SOURCE_BPF;
            continue;
        }
        counter->source = SOURCE_TOOL;
        if (counter_key_is_wait(&counter->key))
            counter->source = tasks || request->wants_read ? SOURCE_READ : SOURCE_BPF;
        if (tool_event_is_constant(tool))
            counter->constant =
                tool_event_constant((enum tool_event)tool, request->machine, tasks ? NULL : cpus);
    }
    if (bpf_count <= PLAN_BPF_COUNTER_LIMIT)
        return 0;
    error_set(err, ERROR_INPUT, 0, "the events and metrics need %u counters; BPF counts at most %d",
              bpf_count, PLAN_BPF_COUNTER_LIMIT);
    error_hint(err, "ask for fewer, share more with --metric-no-group, or use --source read");
    return -EINVAL;
}

static int show_placements(struct planner *planner, const uint32_t *places, struct error *err)
{
    int result = 0;

    ARRAY_FOR_EACH(placement, &planner->placements) {
        uint32_t *counters = placement->counters;

        for (size_t i = 0; i < placement->count && result == 0; i++) {
            const struct event *event = &placement->events[i].event;

            for (size_t j = 0; j < event->instance_count; j++)
                counters[j] = places[counters[j]];
            result = builder_show_event(&planner->builder, event, counters, placement->origin, err);
            counters += event->instance_count;
        }
    }
    return result;
}

static int freeze(struct planner *planner, struct error *err)
{
    struct builder *builder = &planner->builder;
    struct plan *plan = builder->plan;
    const uint32_t count = (uint32_t)planner->draft.counters.count;
    uint32_t *places = arena_alloc(&builder->scratch, count, sizeof(*places));
    struct counter *counters = NULL;

    if (!places)
        return error_no_memory(err);

    int result = draft_freeze(&planner->draft, &plan->arena, &counters, places, err);

    if (result == 0)
        result = assign_sources(planner, counters, count, err);
    if (result == 0)
        result = capacities_fit(&planner->draft.capacities, plan, counters, count, err);
    if (result == 0)
        result = builder_set_counters(builder, counters, count, NULL, err);
    return result < 0 ? result : show_placements(planner, places, err);
}

static int check_request(const struct plan_request *request, struct error *err)
{
    if (!request->wants_bpf || request->target != TARGET_TASKS)
        return 0;
    error_set(err, ERROR_INPUT, 0, "BPF counts whole CPUs and cgroups, not a command or process");
    error_hint(err, "add -a or --for-each-cgroup, or leave out --source bpf");
    return -EINVAL;
}

int plan_live(struct plan **out, const struct plan_request *request, struct error *err)
{
    struct planner planner = {
        .draft = {.resolver = &planner.builder.resolver, .capacities = {.request = request}},
        .wants_bpf = request->wants_bpf,
    };
    int result = builder_start(&planner.builder, request, request->cpus, err);

    if (result == 0)
        result = check_request(request, err);
    if (result == 0)
        result = add_request(&planner, err);
    if (result == 0)
        result = add_details(&planner, err);
    if (result == 0)
        result = add_metric_counters(&planner, err);
    if (result == 0)
        result = add_duration(&planner, err);
    if (result == 0)
        result = freeze(&planner, err);
    if (result == 0)
        result = builder_bind_metrics(&planner.builder, true, err);
    if (result == 0)
        result = builder_show_inputs(&planner.builder, err);
    draft_free(&planner.draft);
    array_free(&planner.placements);
    return builder_end(&planner.builder, result, out, err);
}
