#include <math.h>

#include "base/clock.h"
#include "plan/plan.h"

/* Sums a binding's counters. On any other outcome than METRIC_VALUE, `culprit` is the cause. */
static enum metric_outcome gather(const struct plan *plan, const struct match_binding *binding,
                                  const struct counter_value *values, struct formula_input *input,
                                  uint32_t *culprit)
{
    *input = (struct formula_input){.aggr_nr = 1};
    for (uint32_t i = 0; i < binding->counter_count; i++) {
        const uint32_t index = binding->counters[i];
        const struct counter *counter = &plan->counters[index];
        const struct counter_value *value = &values[index];

        *culprit = index;
        if (value->presence == PRESENCE_MISSING)
            return METRIC_UNMEASURED;
        if (value->presence == PRESENCE_ELSEWHERE)
            continue;
        input->value +=
            value->value / (unit_is_time(counter->traits.unit) ? (double)NS_PER_SECOND : 1);
        input->per_second = value->per_second;
        /* The kinds of core divide the CPUs between them; uncore instances each cover them all. */
        if (counter->hybrid && input->source_count > 0) {
            input->aggr_nr += value->cpus;
        } else {
            input->aggr_nr = fmax(input->aggr_nr, value->cpus);
            input->source_count++;
        }
    }
    return input->source_count > 0 ? METRIC_VALUE : METRIC_ELSEWHERE;
}

struct metric_result plan_evaluate(const struct plan *plan, const struct plan_metric *metric,
                                   const struct counter_value *values,
                                   const struct formula_extent *extent)
{
    const struct metric *compiled = metric->metric;
    struct formula_input inputs[FORMULA_INPUT_LIMIT];
    struct metric_result result = {.outcome = METRIC_VALUE, .value = NAN};
    const uint32_t cover = 1U << (extent ? extent->cover : COVER_CORES);
    bool can_judge = metric->has_threshold && !(compiled->threshold_wrong_for & cover);

    for (uint32_t i = 0; i < compiled->input_count; i++) {
        uint32_t culprit = 0;
        const enum metric_outcome outcome =
            gather(plan, &metric->bindings[i], values, &inputs[i], &culprit);

        if (outcome == METRIC_VALUE)
            continue;
        if (compiled->inputs[i].threshold_only) {
            can_judge = false;
        } else if (result.outcome == METRIC_VALUE || outcome == METRIC_ELSEWHERE) {
            result.outcome = outcome;
            result.counter = culprit;
        }
    }
    if (result.outcome != METRIC_ELSEWHERE && compiled->wrong_for & cover)
        result.outcome = METRIC_REFUSED;
    if (result.outcome != METRIC_VALUE)
        return result;

    const double value =
        formula_evaluate(&compiled->formula, inputs, extent) * compiled->definition->scale;

    if (!isfinite(value)) {
        result.outcome = METRIC_UNDEFINED;
        return result;
    }
    result.value = value;
    result.out_of_range = metric_is_out_of_range(compiled->definition, value);

    const double bad = can_judge ? formula_evaluate(&compiled->threshold, inputs, extent) : NAN;

    if (!isnan(bad))
        result.verdict = bad != 0 ? VERDICT_BAD : VERDICT_GOOD;
    return result;
}
