#include "support/plans.h"

#include <string.h>

#include "support/metric_rig.h"
#include "support/scratch.h"

static ARRAY(struct plan *) plans;

__attribute__((destructor)) static void free_plans(void)
{
    ARRAY_FOR_EACH(plan, &plans)
        plan_free(*plan);
    array_free(&plans);
}

static const char *write_tables(void)
{
    scratch_write("tables/x86/mapfile.csv", "id,version,folder,type\n"
                                            "GenuineIntel-6-[0-9A-F]+,v1,model,core\n");
    scratch_write("tables/x86/model/events.json",
                  "[{\"EventName\": \"CLK.THREAD\", \"EventCode\": \"0x3c\"},"
                  " {\"EventName\": \"CLK.THREAD_P\", \"EventCode\": \"0x3c\"},"
                  " {\"EventName\": \"FIRST\", \"EventCode\": \"0xe1\", \"Counter\": \"0\"},"
                  " {\"EventName\": \"EITHER\", \"EventCode\": \"0xe2\", \"Counter\": \"0,1\"},"
                  " {\"EventName\": \"SECOND\", \"EventCode\": \"0xe3\", \"Counter\": \"1\"},"
                  " {\"EventName\": \"INST.ANY\", \"EventCode\": \"0xc0\"}]");
    return scratch_path("tables");
}

static int make(const struct plan_case *wish, const struct plan **out, struct error *err)
{
    struct rig *rig = rig_start(.mock = wish->machine, .tables = write_tables(),
                                .json = wish->metrics_json, .formulas = wish->formulas);
    struct plan *plan = NULL;
    struct cpu_set cpus;
    const struct plan_request request = {
        .machine = rig->machine,
        .tables = rig->tables,
        .catalog = rig->catalog,
        .events = &wish->events,
        .event_count = wish->events != NULL,
        .metrics = &wish->metrics,
        .metric_count = wish->metrics != NULL,
        .target = wish->target,
        .cpus = wish->cpus && cpu_set_parse(&cpus, wish->cpus) == 0 ? &cpus : NULL,
        .no_merge = wish->no_merge,
        .hybrid_merge = wish->hybrid_merge,
        .wants_bpf = wish->wants_bpf,
        .wants_read = wish->wants_read,
        .metric_no_group = wish->no_group,
        .try_group = wish->try_group,
    };
    int result;

    cr_assert_not_null(rig->catalog, "%s", rig->err.text);
    rig->machine->constants.nmi_watchdog = wish->watchdog;
    if (wish->recorded) {
        const struct plan *earlier = wish->recorded;
        const struct plan_recording recording = {earlier->counters, earlier->counter_count,
                                                 wish->counted, earlier->events,
                                                 earlier->event_count};

        result = plan_recorded(&plan, &request, &recording, err);
    } else {
        result = plan_live(&plan, &request, err);
    }
    *out = plan;
    cr_assert(array_push(&plans, plan));
    return result;
}

const struct plan *plan_case_make(const struct plan_case *request)
{
    const struct plan *plan;
    struct error err;

    cr_assert_eq(make(request, &plan, &err), 0, "%s", err.text);
    return plan;
}

const char *plan_case_refuse(const struct plan_case *request)
{
    const struct plan *plan;
    struct error err;

    cr_assert_lt(make(request, &plan, &err), 0, "planned %s", plan ? plan_layout(plan) : "");
    cr_assert_eq(err.kind, ERROR_INPUT, "%s", err.text);
    return textf("%s", err.text);
}

const char *plan_layout(const struct plan *plan)
{
    const char *text = "";

    for (uint32_t i = 0; i < plan->counter_count; i++) {
        const struct counter *counter = &plan->counters[i];
        const bool member = counter->leader != i;
        const bool more = i + 1 < plan->counter_count && counter[1].leader == counter->leader;

        if (strcmp(counter->name, "duration_time") != 0)
            text = textf("%s%s%s%s%s", text, member ? "," : (*text ? " " : ""),
                         more && !member ? "{" : "", counter->name, member && !more ? "}" : "");
    }
    return text;
}

const char *plan_event_names(const struct plan *plan)
{
    const char *text = "";

    for (uint32_t i = 0; i < plan->event_count; i++)
        text = textf("%s%s%s", text, i ? " " : "", plan->events[i].name);
    return text;
}

const struct plan_metric *plan_metric_named(const struct plan *plan, const char *name)
{
    for (uint32_t i = 0; i < plan->metric_count; i++) {
        if (strcmp(plan->metrics[i].name, name) == 0)
            return &plan->metrics[i];
    }
    return NULL;
}

const char *plan_lack_of(const struct plan *plan, const char *metric)
{
    for (uint32_t i = 0; i < plan->lack_count; i++) {
        if (strcmp(plan->lacks[i].metric, metric) == 0)
            return plan->lacks[i].reason;
    }
    return NULL;
}

static const struct plan_metric *present(const struct plan *plan, const char *name)
{
    const struct plan_metric *metric = plan_metric_named(plan, name);
    const char *lack = plan_lack_of(plan, name);

    cr_assert_not_null(metric, "no metric %s: %s", name, lack ? lack : "not even as a lack");
    return metric;
}

const char *plan_bound(const struct plan *plan, const char *name)
{
    const struct plan_metric *metric = present(plan, name);
    const char *text = "";

    for (uint32_t i = 0; i < metric->metric->input_count; i++) {
        for (uint32_t j = 0; j < metric->bindings[i].counter_count; j++)
            text = textf("%s%s%u", text, j ? "+" : (i ? " " : ""), metric->bindings[i].counters[j]);
    }
    return text;
}

const char *plan_cpus(const struct plan *plan, uint32_t counter)
{
    struct buffer list = {0};

    cpu_set_format(&plan->counters[counter].cpus, &list);
    return keep(list.bytes);
}

struct metric_result plan_value_of(const struct plan *plan, const char *metric,
                                   const double *counts, size_t count)
{
    struct counter_value *values = keep(calloc(plan->counter_count, sizeof(*values)));

    cr_assert_leq(count, plan->counter_count);
    for (size_t i = 0; i < plan->counter_count; i++)
        values[i] = i < count ? (struct counter_value){PRESENCE_MEASURED, counts[i], 1, 0}
                              : (struct counter_value){.presence = PRESENCE_MISSING};
    return plan_evaluate(plan, present(plan, metric), values, NULL);
}
