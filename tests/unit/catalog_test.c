/* Which metrics there are, and what -M selects. */
#include <string.h>

#include "event/event.h"
#include "support/metric_rig.h"
#include "support/scratch.h"

#define METRIC(name, formula, rest)                                                                \
    "{\"MetricName\": \"" name "\", \"MetricExpr\": \"" formula "\"" rest "}"
#define WITH(key, value) ", \"" key "\": \"" value "\""

static const char *tree_with(const char *json)
{
    scratch_write("tree/x86/mapfile.csv", "header\n.*,v1,model,core\n");
    scratch_write("tree/x86/model/metrics.json", json);
    return scratch_path("tree");
}

static double value_of(const struct formula *formula, double first, double second)
{
    return formula_evaluate(formula, (struct formula_input[]){{first, 1, 1, 0}, {second, 1, 1, 0}},
                            NULL);
}

Test(catalog, builtin_metrics_use_only_generic_events)
{
    struct rig *rig = rig_start(.mock = "skylake");
    const struct event_context context = {.machine = rig->machine};
    const struct metric_group_description *groups;
    struct event_list events = {0};
    size_t count;

    rig_select(rig, METRIC_GROUP_BUILTIN);
    cr_assert_geq(rig->list.count, 25);
    ARRAY_FOR_EACH(metric, &rig->list) {
        cr_expect_str_not_empty((*metric)->definition->brief);
        for (uint32_t i = 0; i < (*metric)->input_count; i++) {
            cr_assert_eq(
                event_list_resolve(&events, &context, (*metric)->inputs[i].event, &rig->err), 0,
                "%s", rig->err.text);
            cr_expect_leq(events.events.items[events.events.count - 1].origin, EVENT_FROM_TOOL);
        }
    }
    event_list_free(&events);
    cr_assert_eq(catalog_groups(rig->catalog, &groups, &count, &rig->err), 0);
    for (size_t i = 0; i < count; i++)
        cr_expect_str_not_empty(groups[i].description, "%s", groups[i].name);
    cr_assert_str_empty(buffer_text(&rig->logged));
}

Test(catalog, builtin_values)
{
    struct rig *rig = rig_start();

    cr_expect_eq(value_of(&rig_select(rig, "ipc")->formula, 2000, 1000), 2);
    cr_expect_eq(value_of(&rig_select(rig, "cache_mpki")->formula, 5, 10000), 0.5);
    cr_expect_eq(value_of(&rig_select(rig, "cpus_used")->formula, 3e9, 2), 1.5);
    cr_expect_str_eq(metric_input_names(rig->list.items[0]), "cpu-clock duration_time");
    rig->scope.tasks = true;
    cr_expect_str_eq(metric_input_names(rig_select(rig, "ghz")), "cycles task-clock");
}

Test(catalog, the_vendor_is_read_only_when_a_name_needs_it)
{
    struct rig *rig = rig_start(.tables = tree_with("not JSON"), .formulas = ARGV("m=cs / ipc"));

    rig_select(rig, "basic,ipc,caches,builtin,m," METRIC_GROUP_FORMULAS);
    cr_assert_str_empty(buffer_text(&rig->logged));
    rig_refusal(rig, "TopdownL1");
    assert_contains(buffer_text(&rig->logged), "metrics.json:1: this is not JSON");
}

Test(catalog, selection)
{
    struct rig *rig =
        rig_start(.tables =
                      tree_with("[" METRIC("a", "cs", WITH("MetricGroup", "One;Two")) "," METRIC(
                          "b", "a + faults",
                          WITH("MetricGroup", "Two")
                              WITH("MetricgroupNoGroup", "Two")) "," METRIC("IPC", "cs", "") "]"));

    rig_select(rig, "two");
    cr_expect_str_eq(rig_names(rig), "a b");
    cr_expect(rig->list.items[0]->grouped && !rig->list.items[1]->grouped);
    cr_expect_not(rig->list.items[0]->named);
    cr_expect(rig_select(rig, "B")->grouped);
    cr_expect(rig_select(rig, "One, a ,a:u,b")->named);
    cr_expect_str_eq(rig_names(rig), "a a:u b");
    rig_select(rig, "no_group");
    cr_expect_str_eq(rig_names(rig), "IPC");
    cr_expect_str_eq(metric_input_names(rig_select(rig, "IPC")), "cs");
    cr_expect_str_eq(metric_input_names(rig_select(rig, "Ipc")), "instructions cycles");
    rig_select(rig, "all");
    assert_contains(rig_names(rig), "preempt_rate a b IPC");
    assert_contains(rig_refusal(rig, "cpus_usd"), "did you mean 'cpus_used'?");
    assert_contains(rig_refusal(rig, "Twoo"), "did you mean 'Two'?");
    assert_contains(rig_refusal(rig, "a,,b"), "a metric's name is missing");
    assert_contains(rig_refusal(rig, "a:zz"), "no list of modifiers");
}

Test(catalog, a_vendor_name_without_tables_says_what_to_run)
{
    assert_contains(rig_refusal(rig_start(), "TopdownL1"), "'cgtally tables import DIR'");
}

Test(catalog, modifiers_go_on_each_counted_event)
{
    struct rig *rig =
        rig_start(.mock = "skylake",
                  .formulas =
                      ARGV("m=cs + cs:k + faults:u + msr@tsc@ + cpu@event\\=1@k + duration_time"));

    cr_assert_str_eq(metric_input_names(rig_select(rig, "m:u")),
                     "cs:u cs:ku faults:u msr/tsc/u cpu/event=1/ku duration_time");
}

Test(catalog, references_and_thresholds)
{
    struct rig *rig = rig_start(
            .json = "[" METRIC(
                "outer", "2 * inner + faults",
                WITH("MetricThreshold",
                     "outer > 10 & other > 0")) "," METRIC("inner", "cs",
                                                           WITH("ScaleUnit",
                                                                "100%")) "," METRIC("other",
                                                                                    "migrations",
                                                                                    "") "]");
    const struct metric *metric = rig_select(rig, "outer");
    struct formula_input inputs[] = {{4, 1, 1, 0}, {3, 1, 1, 0}, {1, 1, 1, 0}};

    cr_assert_str_eq(metric_input_names(metric), "cs faults migrations");
    cr_expect(!metric->inputs[0].own && metric->inputs[1].own && !metric->inputs[2].own);
    cr_expect(!metric->inputs[1].threshold_only && metric->inputs[2].threshold_only);
    cr_expect_eq(formula_evaluate(&metric->formula, inputs, NULL), 11, "a reference is not scaled");
    cr_expect_eq(formula_evaluate(&metric->threshold, inputs, NULL), 1);
    inputs[2].value = 0;
    cr_expect_eq(formula_evaluate(&metric->threshold, inputs, NULL), 0);
    cr_expect_eq(rig_select(rig, "inner")->definition->scale, 100);
    cr_expect_str_eq(rig->list.items[0]->definition->unit, "%");
    rig->scope.no_thresholds = true;
    cr_expect_str_eq(metric_input_names(rig_select(rig, "outer")), "cs faults");
}

Test(catalog, a_cycle_fails_its_metrics_and_no_others)
{
    struct rig *rig =
        rig_start(.json = "[" METRIC("a", "b", WITH("MetricGroup", "g")) "," METRIC(
                      "b", "1 + c", "") "," METRIC("c", "b",
                                                   "") "," METRIC("d", "cs",
                                                                  WITH("MetricGroup", "g")) "]");

    assert_contains(rig_refusal(rig, "a"),
                    "mine.json: metric 'a': its references form a cycle: b -> c -> b");
    rig_select(rig, "g");
    cr_assert_str_eq(rig_names(rig), "d");
    assert_contains(buffer_text(&rig->logged), "metric 'a'");
}

Test(catalog, bad_entries_are_named_and_the_rest_load)
{
    struct rig *rig = rig_start(
            .json = "\xef\xbb\xbf[" METRIC(
                "syntax", "cs +",
                "") ", 7, {\"MetricName\": \"typo\", "
                    "\"MetricExp\": "
                    "\"1\"},\r\n" METRIC("scale", "cs", WITH("ScaleUnit", "0,5x")) "," METRIC(
                        "constraint", "cs",
                        WITH("MetricConstraint",
                             "NO_GROUP_EVENT")) "," METRIC("compat", "cs",
                                                           WITH("Compat",
                                                                "(")) "," METRIC("list", "cs",
                                                                                 ", "
                                                                                 "\"Metri"
                                                                                 "cGroup"
                                                                                 "\": "
                                                                                 "[\"a\""
                                                                                 "]") ","
                                                                                      "{"
                                                                                      "\""
                                                                                      "me"
                                                                                      "tr"
                                                                                      "ic"
                                                                                      "na"
                                                                                      "me"
                                                                                      "\""
                                                                                      ": "
                                                                                      "\""
                                                                                      "go"
                                                                                      "od"
                                                                                      "\""
                                                                                      ", "
                                                                                      "\""
                                                                                      "ME"
                                                                                      "TR"
                                                                                      "IC"
                                                                                      "EX"
                                                                                      "PR"
                                                                                      "\""
                                                                                      ": "
                                                                                      "\""
                                                                                      "cs"
                                                                                      "\""
                                                                                      ", "
                                                                                      "\""
                                                                                      "Sc"
                                                                                      "al"
                                                                                      "eU"
                                                                                      "ni"
                                                                                      "t"
                                                                                      "\""
                                                                                      ": "
                                                                                      "8,"
                                                                                      " "
                                                                                      "\""
                                                                                      "Un"
                                                                                      "it"
                                                                                      "\""
                                                                                      ": "
                                                                                      "nu"
                                                                                      "ll"
                                                                                      "}"
                                                                                      "," METRIC(
                                                                                          "good",
                                                                                          "faults",
                                                                                          "") "]");
    const char *logged = buffer_text(&rig->logged);

    assert_contains(logged, "mine.json: 'syntax' is left out: expected a number");
    assert_contains(logged, "mine.json: entry 2 is left out: it is no JSON object");
    assert_contains(logged, "'MetricExp' is ignored; did you mean 'MetricExpr'?");
    assert_contains(logged, "'typo' is left out: it has no MetricExpr");
    assert_contains(logged, "'scale' is left out: ScaleUnit '0,5x'");
    assert_contains(logged, "did you mean 'NO_GROUP_EVENTS'?");
    assert_contains(logged, "'compat' is left out: Compat: '(' is no regular expression");
    assert_contains(logged, "'list' is left out: MetricGroup must be one plain string");
    assert_contains(logged, "mine.json defines it already");
    cr_assert_eq(rig_select(rig, "No_group")->definition->scale, 8);
    cr_assert_str_eq(rig_names(rig), "good");
    assert_contains(rig_refusal(rig, "syntax"), "the formula ends");
}

Test(catalog, bad_files_and_formulas_are_errors)
{
    assert_contains(rig_start(.json = "{}")->err.text, "expected a JSON array");
    assert_contains(rig_start(.json = "[\n{\"MetricExpr\": \"a\\-b\"}]")->err.text, "mine.json:2:");
    assert_contains(rig_start(.formulas = ARGV("cs / faults"))->err.text, "NAME=FORMULA");
    assert_contains(rig_start(.formulas = ARGV("m = cs +"))->err.text, "metric 'm': expected");
    assert_contains(rig_start(.formulas = ARGV("m=1", "m=2"))->err.text, "defines it already");
}

Test(catalog, a_users_metric_replaces_a_builtin_one)
{
    struct rig *rig = rig_start(.formulas = ARGV("ipc=cs"));

    rig_select(rig, "speed");
    cr_assert_str_eq(rig_names(rig), "ghz ipc cpi");
    cr_assert_str_eq(metric_input_names(rig->list.items[1]), "cs");
}

Test(catalog, an_unescaped_dash_gets_a_hint)
{
    struct rig *rig = rig_start(.formulas = ARGV("m=page-faults / ipcc"));

    rig->err.text[0] = '\0';
    catalog_suggest(rig->catalog, "page", &rig->err);
    catalog_suggest(rig->catalog, "ipcc", &rig->err);
    assert_contains(rig->err.text, "write page\\-faults");
    assert_contains(rig->err.text, "did you mean the metric 'ipc'?");
}

Test(catalog, constraints)
{
    struct rig *rig = rig_start(
            .json =
                "[" METRIC("always", "cs", WITH("MetricConstraint", "NO_GROUP_EVENTS")) "," METRIC(
                    "nmi", "cs",
                    WITH("MetricConstraint",
                         "NO_GROUP_EVENTS_NMI")) "," METRIC("smt", "cs",
                                                            WITH("MetricConstraint",
                                                                 "NO_GROUP_EVENTS_SMT")) "]");

    for (uint64_t on = 0; on < 4; on++) {
        rig->machine->constants.nmi_watchdog = on & 1;
        rig->machine->constants.smt_on = on >> 1;
        cr_expect_not(rig_select(rig, "always")->grouped);
        cr_expect_eq(rig_select(rig, "nmi")->grouped, !(on & 1));
        cr_expect_eq(rig_select(rig, "smt")->grouped, !(on >> 1));
    }
}

Test(catalog, a_question_mark_makes_instances)
{
    struct rig *rig =
        rig_start(.json = "[" METRIC(
                      "chip", "hv_24x7@X\\\\,chip\\\\=?@",
                      WITH("AggregationMode",
                           "PerChip")) "," METRIC("core", "hv_24x7@X\\\\,core\\\\=?@",
                                                  WITH("AggregationMode", "PerCore")) "]");

    rig->machine->constants.hv_sockets = 2;
    rig->machine->constants.hv_cores_per_chip = 3;
    rig_select(rig, "chip,core");
    cr_assert_str_eq(rig_names(rig), "chip_0 chip_1 core_0 core_1 core_2");
    cr_assert_str_eq(metric_input_names(rig->list.items[4]), "hv_24x7/X,core=2/");
}

Test(catalog, each_kind_of_core_has_its_own_metric)
{
    const char *tree = tree_with("[" METRIC("top", "base", WITH("Unit", "cpu_core")) "," METRIC(
        "top", "base",
        WITH("Unit", "cpu_atom")) "," METRIC("base", "BIG",
                                             WITH("Unit",
                                                  "cpu_core")) "," METRIC("base", "SMALL",
                                                                          WITH("Unit",
                                                                               "cpu_atom")) "]");
    struct rig *rig =
        rig_start(.mock = "alder-lake", .tables = tree, .formulas = ARGV("mine=2 * top"));

    cr_expect_str_eq(metric_input_names(rig_select(rig, "top")), "BIG");
    cr_assert_str_eq(rig_names(rig), "top@cpu_core top@cpu_atom");
    cr_expect_str_eq(metric_input_names(rig->list.items[1]), "SMALL");
    rig_select(rig, "mine");
    cr_assert_eq(rig->list.count, 2);
    ARRAY_FOR_EACH(metric, &rig->list)
        cr_expect_str_eq(metric_input_names(*metric),
                         strcmp((*metric)->pmu, "cpu_atom") ? "BIG" : "SMALL");
    assert_contains(rig_refusal(rig_start(.tables = tree), "top"),
                    "the PMU cpu_core, which this machine lacks");
}
