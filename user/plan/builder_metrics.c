/* Selects metrics, binds each through the matcher, and accounts for those that are left out. */
#include <string.h>

#include "plan/internal.h"

enum {
    LACKS_WARNED_OF = 5,
};

static int resolve_inputs(struct builder *builder, const struct metric *metric,
                          const char *core_pmu, const struct match_input **out, struct error *err)
{
    struct match_input *inputs =
        arena_alloc(&builder->scratch, metric->input_count, sizeof(*inputs));
    int result = inputs ? 0 : error_no_memory(err);

    for (uint32_t i = 0; i < metric->input_count && result == 0; i++) {
        inputs[i].own = metric->inputs[i].own;
        inputs[i].optional = metric->inputs[i].threshold_only;
        result = resolver_find(&builder->resolver, metric->inputs[i].event, core_pmu,
                               metric->definition, &inputs[i].resolved, err);
    }
    *out = inputs;
    return result;
}

/* The first input that the value needs and this machine cannot count, or the count of inputs. */
static uint32_t first_problem(const struct candidate *candidate)
{
    uint32_t i = 0;

    while (i < candidate->metric->input_count &&
           (candidate->inputs[i].optional || !candidate->inputs[i].resolved->problem))
        i++;
    return i;
}

static bool reads_no_counter(const struct metric *metric)
{
    for (uint32_t i = 0; i < metric->input_count && !metric->inputs[i].threshold_only; i++) {
        if (strcmp(metric->inputs[i].event, "duration_time") != 0)
            return false;
    }
    return true;
}

static int add_candidate(struct builder *builder, const struct metric *metric,
                         enum plan_origin origin, struct error *err)
{
    struct candidate candidate = {.metric = metric, .origin = origin};
    const int result = resolve_inputs(builder, metric, metric->pmu, &candidate.inputs, err);

    if (result < 0)
        return result;

    const uint32_t problem = first_problem(&candidate);

    if (problem < metric->input_count)
        candidate.lack = candidate.inputs[problem].resolved->problem;
    /* Tables write 0 where a machine lacks the events, and that is no measurement. */
    else if (reads_no_counter(metric) && *metric->definition->file &&
             (origin != ORIGIN_ASKED || metric->definition->common))
        candidate.lack = "it reads no counter on this machine";
    return array_push(&builder->candidates, candidate) ? 0 : error_no_memory(err);
}

int builder_select(struct builder *builder, const char *const *texts, size_t count,
                   enum plan_origin origin, struct error *err)
{
    const struct plan_request *request = builder->request;
    const struct metric_scope scope = {
        .tasks = request->target == TARGET_TASKS,
        .cpus = request->cpus,
        .no_thresholds = request->no_thresholds,
        .parts_of_cores = request->target == TARGET_CGROUPS || request->per_cpu,
        .unasked = origin != ORIGIN_ASKED,
        .latency = request->latency,
    };
    struct metric_list list = {0};
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++)
        result = catalog_select(request->catalog, texts[i], &scope, &list, err);
    for (size_t i = 0; i < list.count && result == 0; i++) {
        if (event_limits_admit(&request->limits, list.items[i]->pmu))
            result = add_candidate(builder, list.items[i], origin, err);
    }
    array_free(&list);
    return result;
}

static const char *name_on_pmu(struct builder *builder, const struct metric *metric,
                               const char *pmu)
{
    return pmu ? arena_printf(&builder->plan->arena, "%s [%s]", metric->name, pmu) : metric->name;
}

/* What the counters that a metric's value reads have in common. */
struct survey {
    const struct counter *hybrid; /* one of those that serve one kind of core */
    bool several_kinds;
    struct cpu_set cpus; /* of all but the tool events that are the same everywhere */
    const struct counter *uncounted;
    bool host_level, user_only;
};

static struct survey survey_counters(const struct builder *builder, const struct metric *metric,
                                     const struct match_binding *bindings)
{
    struct survey survey = {0};

    for (uint32_t i = 0; i < metric->input_count && !metric->inputs[i].threshold_only; i++) {
        survey.user_only |= (bindings[i].reasons & MATCH_USER_ONLY) != 0;
        for (uint32_t j = 0; j < bindings[i].counter_count; j++) {
            const uint32_t index = bindings[i].counters[j];
            const struct counter *counter = &builder->plan->counters[index];
            const struct counter_key *key = &counter->key;

            survey.host_level |= counter_is_uncore(counter);
            if (!builder->pool.counters.items[index].counted)
                survey.uncounted = counter;
            if (counter->traits.scope != SCOPE_GLOBAL)
                cpu_set_unite(&survey.cpus, &counter->cpus);
            if (!counter->hybrid)
                continue;
            survey.several_kinds |= survey.hybrid && strcmp(survey.hybrid->key.pmu, key->pmu) != 0;
            survey.hybrid = counter;
        }
    }
    return survey;
}

static bool can_judge(const struct metric *metric, const struct match_binding *bindings)
{
    for (uint32_t i = 0; i < metric->input_count; i++) {
        if (bindings[i].counter_count == 0)
            return false;
    }
    return metric->threshold.step_count > 0;
}

static int add_metric(struct builder *builder, const struct candidate *candidate,
                      const struct match_binding *bindings, const struct survey *survey,
                      struct error *err)
{
    const struct metric *metric = candidate->metric;
    const char *pmu = survey->hybrid && !survey->several_kinds ? survey->hybrid->key.pmu : NULL;
    const struct plan_metric planned = {
        .name = name_on_pmu(builder, metric, metric->pmu ? metric->pmu : pmu),
        .unit = metric->definition->unit,
        .description = metric->definition->brief,
        .metric = metric,
        .bindings = bindings,
        .origin = candidate->origin,
        .has_threshold = can_judge(metric, bindings),
        .host_level = survey->host_level,
        .user_only = survey->user_only,
    };

    if (!planned.name)
        return error_no_memory(err);
    if (hash_map_get_text(&builder->metric_names, planned.name))
        return 0;
    if (!hash_map_put_text(&builder->metric_names, planned.name, builder) ||
        !array_push(&builder->metrics, planned))
        return error_no_memory(err);
    return 0;
}

/*
 * Binds a candidate on every kind of core, or on `only` alone. `*lack` is NULL if that added it.
 */
static int try_binding(struct builder *builder, const struct candidate *candidate,
                       const struct pmu *only, bool exact, const char **lack, struct error *err)
{
    const struct metric *metric = candidate->metric;
    struct match_request request = {candidate->inputs, metric->input_count, metric->grouped, exact};
    struct match match = {0};
    int result = only ? resolve_inputs(builder, metric, only->name, &request.inputs, err) : 0;

    if (result == 0)
        result = match_inputs(&builder->pool, &request, &builder->plan->arena, &match, err);
    if (result < 0)
        return result;
    *lack = match.lack;
    if (!match.bindings)
        return 0;

    const struct survey survey = survey_counters(builder, metric, match.bindings);

    if (only) {
        struct cpu_set inside = survey.cpus;

        /* Cycles of one kind of core over the time of all CPUs would be no frequency. */
        cpu_set_intersect(&inside, &only->cpus);
        if (!cpu_set_equal(&inside, &survey.cpus)) {
            *lack = "mixes kinds of core";
            return 0;
        }
    }
    if (survey.uncounted && candidate->origin != ORIGIN_ASKED) {
        *lack = arena_printf(&builder->scratch, "%s did not count", survey.uncounted->name);
        return *lack ? 0 : error_no_memory(err);
    }
    return add_metric(builder, candidate, match.bindings, &survey, err);
}

static int bind_candidate(struct builder *builder, struct candidate *candidate, bool exact,
                          struct error *err)
{
    const struct machine *machine = builder->request->machine;
    const size_t kinds = machine_core_pmu_count(machine);
    int result = try_binding(builder, candidate, NULL, exact, &candidate->lack, err);

    if (result < 0 || !candidate->lack || candidate->metric->pmu || kinds < 2)
        return result;
    for (size_t i = 0; i < kinds && result == 0; i++) {
        const char *lack = NULL;

        result = try_binding(builder, candidate, machine->pmus.items[i], exact, &lack, err);
        if (!lack)
            candidate->lack = NULL;
    }
    return result;
}

/* A recording may have been made for other rows, with the events of another form of the formula. */
static int bind_fallback(struct builder *builder, struct candidate *candidate, struct error *err)
{
    struct candidate other = *candidate;
    int result = 0;

    while (result == 0 && other.lack && (other.metric = other.metric->fallback)) {
        result = resolve_inputs(builder, other.metric, other.metric->pmu, &other.inputs, err);
        if (result == 0)
            result = bind_candidate(builder, &other, false, err);
    }
    if (result == 0 && !other.lack) {
        other.preferred_lack = candidate->lack;
        *candidate = other;
    }
    return result;
}

static void warn_of_refusals(const struct builder *builder)
{
    const struct plan_request *request = builder->request;
    const uint32_t covers = (request->target != TARGET_CPUS ? 1U << COVER_TASKS : 0) |
                            (request->per_cpu ? 1U << COVER_THREADS : 0);
    size_t warnings = 0;

    ARRAY_FOR_EACH(candidate, &builder->candidates) {
        const struct metric *metric = candidate->metric;
        const uint32_t wrong_for = metric->wrong_for & covers;

        if (candidate->lack || candidate->origin != ORIGIN_ASKED || !wrong_for ||
            metric->fit == FIT_HOST_ONLY)
            continue;
        log_printf(
            request->log, ++warnings <= LACKS_WARNED_OF ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
            "metric %s has no value for a %s: %s%s%s", metric->name,
            !(wrong_for & 1U << COVER_TASKS)  ? "single CPU"
            : request->target == TARGET_TASKS ? "task"
                                              : "cgroup",
            cgroup_fit_refusal(metric->fit == FIT_NEEDS_MACHINE ? metric->fit : FIT_NEEDS_CORES),
            candidate->preferred_lack ? "; the form that tells them apart " : "",
            candidate->preferred_lack ? candidate->preferred_lack : "");
    }
    if (warnings > LACKS_WARNED_OF)
        log_printf(request->log, LOG_LEVEL_WARNING, "%zu metrics are refused in all; -v names each",
                   warnings);
}

/* On a hybrid machine a name stands for one metric on each kind of core; one of them will do. */
static bool has_bound_namesake(const struct builder *builder, const struct candidate *candidate)
{
    ARRAY_FOR_EACH(planned, &builder->metrics) {
        if (strcmp(planned->metric->name, candidate->metric->name) == 0)
            return true;
    }
    return false;
}

static int refuse(struct builder *builder, const struct candidate *candidate, struct error *err)
{
    const struct metric *metric = candidate->metric;
    const uint32_t problem = first_problem(candidate);

    if (problem < metric->input_count && candidate->inputs[problem].resolved->unknown) {
        const char *text = metric->inputs[problem].event;
        const struct resolved_event *events;
        size_t count;
        /* The parser of -e takes the time to look for similar names. */
        const int result = resolver_parse(&builder->resolver, text, &events, &count, err);

        if (result < 0) {
            error_prefix(err, "metric %s", metric->name);
            catalog_suggest(builder->request->catalog, text, err);
            return result;
        }
    }
    return error_input(err, "metric %s: %s", metric->name, candidate->lack);
}

static int note_lack(struct builder *builder, const struct candidate *candidate, size_t *warnings,
                     struct error *err)
{
    const struct plan_lack lack = {
        .metric = name_on_pmu(builder, candidate->metric, candidate->metric->pmu),
        .reason = arena_strdup(&builder->plan->arena, candidate->lack),
    };

    if (!lack.metric || !lack.reason || !array_push(&builder->lacks, lack))
        return error_no_memory(err);
    if (candidate->origin == ORIGIN_ASKED)
        log_printf(builder->request->log,
                   ++*warnings <= LACKS_WARNED_OF ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
                   "metric %s is left out: %s", lack.metric, lack.reason);
    return 0;
}

static int account_for_lacks(struct builder *builder, struct error *err)
{
    size_t warnings = 0;
    int result = 0;

    ARRAY_FOR_EACH(candidate, &builder->candidates) {
        if (candidate->lack && candidate->origin == ORIGIN_ASKED &&
            (builder->metrics.count == 0 ||
             (candidate->metric->named && !has_bound_namesake(builder, candidate))))
            return refuse(builder, candidate, err);
    }
    ARRAY_FOR_EACH(candidate, &builder->candidates) {
        if (result == 0 && candidate->lack && candidate->origin != ORIGIN_IMPLIED)
            result = note_lack(builder, candidate, &warnings, err);
    }
    if (warnings > LACKS_WARNED_OF)
        log_printf(builder->request->log, LOG_LEVEL_WARNING,
                   "%zu metrics are left out in all; -v names each", warnings);
    return result;
}

int builder_bind_metrics(struct builder *builder, bool exact, struct error *err)
{
    int result = 0;

    ARRAY_FOR_EACH(candidate, &builder->candidates) {
        const bool is_exact = exact && candidate->origin != ORIGIN_IMPLIED;

        /* What a live plan gave no counters stays out, whatever other metrics brought in. */
        if (result == 0 && !((is_exact || reads_no_counter(candidate->metric)) && candidate->lack))
            result = bind_candidate(builder, candidate, is_exact, err);
        if (result == 0 && !exact && !reads_no_counter(candidate->metric))
            result = bind_fallback(builder, candidate, err);
    }
    if (result == 0)
        warn_of_refusals(builder);
    return result < 0 ? result : account_for_lacks(builder, err);
}
