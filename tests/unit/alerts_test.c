/* The alerts on waiting, run by Prometheus's own promtool on made-up series. */
#include "support/process.h"
#include "support/scratch.h"

/* A cgroup that runs, and waits for two causes, so many seconds in each minute. */
static const char *cgroup_series(const char *labels, double runs, double neighbours,
                                 double throttled)
{
    return textf(
        "      - {series: 'container_perf_events_total{%1$s, event=\"cpu-clock\"}',\n"
        "         values: '0+%2$.0fx20'}\n"
        "      - {series: 'container_perf_wait_seconds_total{%1$s, cause=\"neighbours\"}',\n"
        "         values: '0+%3$gx20'}\n"
        "      - {series: 'container_perf_wait_seconds_total{%1$s, cause=\"throttled\"}',\n"
        "         values: '0+%4$gx20'}\n",
        textf("instance=\"a\", %s", labels), runs * 1e9, neighbours, throttled);
}

static const char *culprit_series(const char *labels, double seconds)
{
    return textf(
        "      - {series: 'container_perf_wait_culprit_seconds_total{instance=\"a\", %s}',\n"
        "         values: '0+%gx20'}\n",
        labels, seconds);
}

static const char expectations[] =
    "    alert_rule_test:\n"
    "      - {eval_time: 15m, alertname: CgroupStarvedByNeighbour, exp_alerts: [{\n"
    "          exp_labels: {instance: a, id: /d/1, name: redis, cause: neighbours,\n"
    "                       severity: warning},\n"
    "          exp_annotations: {culprit: build, summary:\n"
    "            'redis on a waits 500ms of each second for CPUs that its neighbours hold'}}]}\n"
    "      - {eval_time: 15m, alertname: CgroupThrottledByOwnLimit, exp_alerts: [{\n"
    "          exp_labels: {instance: a, id: /limited, cause: throttled, severity: warning},\n"
    "          exp_annotations: {summary:\n"
    "            '/limited on a waits 800ms of each second because its CPU limit is used up'}}]}\n";

Test(alerts, they_fire_for_the_victims_alone_and_name_the_culprit)
{
    require_program("promtool");

    const char *series = textf(
        "%s%s%s%s%s%s%s", cgroup_series("id=\"/d/1\", name=\"redis\"", 10, 30, 0),
        cgroup_series("id=\"/limited\"", 12, 1, 48), cgroup_series("id=\"/big\"", 600, 30, 30),
        cgroup_series("id=\"/tiny\"", 0.1, 1, 1), cgroup_series("id=\"/a.slice\"", 22, 30, 48),
        culprit_series("id=\"/d/1\", culprit=\"/d/2\", culprit_name=\"build\"", 28),
        culprit_series("id=\"/d/1\", culprit=\"/cron\"", 2));
    const char *path = scratch_write(
        "test.yml",
        textf("rule_files: ['%s']\ntests:\n  - interval: 1m\n    input_series:\n%s%s",
              source_path("tools/deploy/chart/files/waiting.rules.yml"), series, expectations));
    const struct process *process = run_program("promtool", "test", "rules", path);

    cr_assert_eq(process->status, 0, "%s%s", process->out, process->err);
}
