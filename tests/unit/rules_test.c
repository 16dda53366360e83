/* Rule files, run by Prometheus's own promtool on made-up series. */
#include <math.h>
#include <string.h>

#include "support/metric_rig.h"
#include "support/scratch.h"

struct rule_test {
    struct buffer series, expectations;
};

static void write_rules(const char *const *arguments)
{
    require_program("promtool");
    assert_status(
        process_run(&(struct launch){
            .argv = argv_join(ARGV(CGTALLY, "rules", "-o", scratch_path("rules.yml")), arguments)}),
        0);
    assert_status(run_program("promtool", "check", "rules", scratch_path("rules.yml")), 0);
}

/* A series that grows by `count` in every five minutes. */
static void add_series(struct rule_test *test, const char *labels, const char *event, double count)
{
    buffer_printf(&test->series,
                  "      - series: 'container_perf_events_total{%s, event=\"%s\"}'\n"
                  "        values: '1000+%.17gx10'\n",
                  labels, event, count / 5);
}

/* `query` has one value, to nine digits, or none at all for NaN. */
static void expect(struct rule_test *test, const char *query, double value)
{
    const char *expression = isnan(value) ? textf("count(%s) or vector(0)", query)
                                          : textf("sum(abs(%s - %.17g) <= bool %g) - 1", query,
                                                  value, fabs(value) * 1e-9 + 1e-12);

    buffer_printf(&test->expectations,
                  "      - expr: '%s'\n        eval_time: 10m\n"
                  "        exp_samples: [{labels: '{}', value: 0}]\n",
                  expression);
}

static void run(struct rule_test *test)
{
    const char *path = scratch_write(
        "test.yml",
        textf("rule_files: [rules.yml]\nevaluation_interval: 10m\ntests:\n  - interval: 1m\n"
              "    input_series:\n%s    promql_expr_test:\n%s",
              buffer_text(&test->series), buffer_text(&test->expectations)));
    const struct process *process = run_program("promtool", "test", "rules", path);

    buffer_free(&test->series);
    buffer_free(&test->expectations);
    cr_assert_eq(process->status, 0, "%s%s", process->out, process->err);
}

static void add_cgroup(struct rule_test *test, const char *labels, double instructions,
                       double cycles)
{
    add_series(test, labels, "instructions", instructions);
    add_series(test, labels, "cycles", cycles);
}

static void add_fleet(struct rule_test *test)
{
    add_cgroup(test, "instance=\"a\", id=\"/\"", 50000, 10000);
    add_cgroup(test, "instance=\"a\", id=\"/pods\"", 9000, 4000);
    add_cgroup(test, "instance=\"a\", id=\"/pods/1\", image=\"web\"", 2000, 1000);
    add_cgroup(test, "instance=\"a\", id=\"/pods/1/worker\"", 2000, 500);
    add_cgroup(test, "instance=\"a\", id=\"/pods/2\", image=\"idle\"", 0, 0);
    add_cgroup(test, "instance=\"b\", id=\"/\"", 10000, 10000);
    add_cgroup(test, "instance=\"b\", id=\"/3\", image=\"web\", cpu=\"0\"", 1000, 1000);
    add_cgroup(test, "instance=\"b\", id=\"/3\", image=\"web\", cpu=\"1\"", 500, 3000);
    /* A host that cannot count cycles. */
    add_series(test, "instance=\"c\", id=\"/4\", image=\"web\"", "instructions", 7777);
}

Test(rules, a_service_gets_a_ratio_of_sums)
{
    struct rule_test test = {0};

    write_rules(ARGV("-M", "ipc", "--by", "image"));
    add_fleet(&test);
    expect(&test, "image:container_perf_metric:window5m{metric=\"ipc\", image=\"web\"}", 0.7);
    expect(&test, "image:container_perf_metric:window5m{image!=\"web\"}", NAN);
    run(&test);
}

Test(rules, hosts_are_counted_by_their_root)
{
    struct rule_test test = {0};

    write_rules(ARGV("-M", "ipc"));
    add_fleet(&test);
    expect(&test, "fleet:container_perf_metric:window5m", 3);
    run(&test);
}

static void add_gauge(struct rule_test *test, const char *series, const char *values)
{
    buffer_printf(&test->series, "      - series: '%s'\n        values: '%s'\n", series, values);
}

Test(rules, a_host_without_its_root_is_its_outermost_cgroups)
{
    struct rule_test test = {0};

    write_rules(ARGV("-M", "ipc", "--by", "instance"));
    add_fleet(&test);
    add_cgroup(&test, "instance=\"d\", id=\"/ci\"", 3000, 1000);
    add_cgroup(&test, "instance=\"d\", id=\"/ci/inner\"", 2500, 100);
    add_cgroup(&test, "instance=\"d\", id=\"/web\"", 5000, 1000);
    add_gauge(&test, "cgtally_nested_cgroup{instance=\"d\", id=\"/ci/inner\"}", "1x10");
    expect(&test, "instance:container_perf_metric:window5m{instance=\"d\"}", 4);
    expect(&test, "instance:container_perf_metric:window5m{instance=\"a\"}", 5);
    run(&test);
}

Test(rules, labels_of_containers_and_of_pods)
{
    struct rule_test test = {0};
    const char *labels = "container_label_app_tier=\"web\", namespace=\"n\"";

    write_rules(ARGV("-M", "ipc", "--by", "pod-label:costCenter", "--where", "label:app.tier=web"));
    add_cgroup(&test, textf("id=\"/1\", pod=\"a\", %s", labels), 3000, 1000);
    add_cgroup(&test, textf("id=\"/2\", pod=\"b\", %s", labels), 1000, 1000);
    add_cgroup(&test, "id=\"/3\", pod=\"b\", namespace=\"n\"", 9000, 1000);
    add_cgroup(&test, textf("id=\"/4\", pod=\"unlabelled\", %s", labels), 9000, 1000);
    for (const char *pod = "ab"; *pod; pod++) {
        for (int replica = 0; replica < 2; replica++)
            add_gauge(&test,
                      textf("kube_pod_labels{instance=\"%d\", namespace=\"n\", pod=\"%c\", "
                            "label_cost_center=\"7\"}",
                            replica, *pod),
                      "1x10");
    }
    expect(&test, "{__name__=~\".*metric:window5m\", label_cost_center=\"7\"} + 0", 2);
    expect(&test, "{__name__=~\".*metric:window5m\", label_cost_center!=\"7\"}", NAN);
    run(&test);
}

Test(rules, where_picks_cgroups_and_times_are_seconds)
{
    struct rule_test test = {0};

    write_rules(ARGV("-M", "cpus_busy,sys_share", "--where", "unit=a \"b\"", "--window", "2m"));
    add_series(&test, "id=\"/a\", unit=\"a \\\"b\\\"\"", "user_time", 450e9);
    add_series(&test, "id=\"/a\", unit=\"a \\\"b\\\"\"", "system_time", 150e9);
    add_series(&test, "id=\"/c\", unit=\"c\"", "user_time", 1e9);
    add_series(&test, "id=\"/c\", unit=\"c\"", "system_time", 1e9);
    expect(&test, "unit:container_perf_metric:window2m{metric=\"cpus_busy\"}", 2);
    expect(&test, "unit:container_perf_metric:window2m{metric=\"sys_share\"}", 25);
    run(&test);
}

Test(rules, job_and_machine_get_a_note_that_points_to_name)
{
    assert_contains(assert_status(run_cgtally("rules", "--by", "job"), 0)->err, "--by name");
    assert_contains(assert_status(run_cgtally("rules", "--by", "machine"), 0)->err, "--by name");
    cr_assert_null(strstr(run_cgtally("rules", "--where", "job=nodes")->err, "--by name"));
}

Test(rules, unit_beside_a_containers_label_gets_a_note)
{
    assert_contains(assert_status(run_cgtally("rules", "--by", "unit,image"), 0)->err,
                    "both 'unit' and 'image'");
    cr_assert_null(strstr(run_cgtally("rules", "--by", "unit,instance")->err, "both"));
}

static const char *random_formula(uint32_t *seed, uint32_t depth)
{
    static const char *const leaves[] = {"cs",  "faults", "migrations",    "cs",           "0",
                                         "2.5", "(-3)",   "duration_time", "(cs / faults)"};
    static const char *const forms[] = {
        "(%s + %s)",   "(%s - %s)",   "(%s * %s)",       "(%s / %s)",          "(%s %% %s)",
        "(%s < %s)",   "(%s > %s)",   "(%s & %s)",       "(%s | %s)",          "(%s ^ %s)",
        "min(%s, %s)", "max(%s, %s)", "d_ratio(%s, %s)", "(%s if %s else %s)", "(-%s)",
    };

    if (depth == 0)
        return leaves[(size_t)rand_r(seed) % LENGTH_OF(leaves)];

    const char *form = forms[(size_t)rand_r(seed) % LENGTH_OF(forms)];
    const char *first = random_formula(seed, depth - 1);
    const char *second = random_formula(seed, (uint32_t)rand_r(seed) % depth);

    return textf(form, first, second, random_formula(seed, depth - 1));
}

Test(rules, every_operation_gives_the_formulas_value)
{
    static const char *const events[] = {"cs", "faults", "migrations", "duration_time"};
    static const double rows[][4] = {
        {40, 5, 10, 300}, {0, 0, 20, 300}, {5, 0, 0, 300}, {20, 80, 20, 300}};
    const char *formulas[121] = {0};
    const char *const *arguments = ARGV("--by", "id");
    struct rule_test test = {0};
    uint32_t seed = 1;

    for (uint32_t i = 0; i + 1 < LENGTH_OF(formulas); i++) {
        formulas[i] = textf("m%u=%s + 0 * cs", i, random_formula(&seed, 1 + i % 3));
        arguments = argv_join(arguments, ARGV("--metric", formulas[i]));
    }
    write_rules(arguments);
    assert_contains(read_text(scratch_path("rules.yml")), "container_perf_metric_part");

    struct rig *rig = rig_start(.formulas = formulas);

    rig_select(rig, METRIC_GROUP_FORMULAS);
    for (size_t row = 0; row < LENGTH_OF(rows); row++) {
        for (size_t i = 0; i < 3; i++)
            add_series(&test, textf("id=\"/%zu\"", row), events[i], rows[row][i]);
        ARRAY_FOR_EACH(metric, &rig->list) {
            struct formula_input inputs[LENGTH_OF(events)] = {0};

            for (size_t i = 0; i < (*metric)->input_count * LENGTH_OF(events); i++) {
                if (strcmp((*metric)->inputs[i / 4].event, events[i % 4]) == 0)
                    inputs[i / 4].value = rows[row][i % 4];
            }
            expect(&test,
                   textf("id:container_perf_metric:window5m{metric=\"%s\", id=\"/%zu\"}",
                         (*metric)->name, row),
                   formula_evaluate(&(*metric)->formula, inputs, NULL));
        }
    }
    run(&test);
}

Test(rules, vendor_metrics_need_no_pmu_here)
{
    write_rules(ARGV("-M", "TopdownL1,TopdownL2", "--by", "pod", "--tables", vendor_tables(),
                     "--cpuid", "GenuineIntel-6-97-2"));

    const char *rules = read_text(scratch_path("rules.yml"));

    assert_contains(rules, "record: namespace_pod:container_perf_metric:window5m");
    assert_contains(rules, "metric: \"tma_retiring [cpu_atom]\"");
    assert_contains(rules, "event=\"cpu_core/topdown-retiring/\"");
}

Test(rules, refusals)
{
    static const char *const cases[][3] = {
        {"--metric", "m=cs / #num_cores", "cannot express the metric 'm': #num_cores differs"},
        {"--metric", "m=cs / num_cpus", "num_cpus differs"},
        {"--metric", "m=cs / source_count(cs)", "no series tells source_count()"},
        {"--metric", "m=uncore_imc@cas_count_read@", "whole sockets"},
        {"--metric", "m=duration_time", "it counts no event"},
        {"--by", "a-b", "'a-b' is no name of a Prometheus label"},
        {"--by", "event", "use the label 'event' themselves"},
        {"--where", "pod=~a", "LABEL=VALUE"},
        {"--window", "1500ms", "a whole number of seconds"},
    };

    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        const struct process *process =
            assert_status(run_cgtally("rules", cases[i][0], cases[i][1]), 2);

        assert_contains(process->err, cases[i][2]);
        cr_expect_str_empty(process->out);
    }
}
