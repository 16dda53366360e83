/* A real Prometheus scraping two exporters, and the files of tools/deploy. */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/buffer.h"
#include "support/cgroups.h"
#include "support/exporter.h"
#include "support/scratch.h"
#include "support/stat_run.h"

#define ID_A    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define ID_B    "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
#define FORMULA "per_call=faults / cs"
#define EVENTS  "-e", "faults,cs,cpu-clock", "--host-root", scratch_folder()

static uint16_t prometheus_port;

static const char *deploy_path(const char *name)
{
    return source_path(textf("tools/deploy/%s", name));
}

static const char *replaced(const char *text, const char *old, const char *new)
{
    struct buffer out = {0};

    for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
        buffer_printf(&out, "%.*s%s", (int)(at - text), text, new);
    buffer_add_text(&out, text);
    return keep(out.bytes);
}

/* A host of the fleet: the cgroups below `name`, with one container of the image "shop". */
static struct served start_host(const char *name, const char *id)
{
    scratch_write(textf("var/lib/docker/containers/%s/config.v2.json", id),
                  textf("{\"Name\":\"/%s\",\"Config\":{\"Image\":\"shop\"}}", name));
    test_cgroup_make(textf("%s/docker/%s/worker", name, id));
    return serve_begin(EVENTS, "-M", "cpus_used,tasks_waiting", "--for-each-cgroup",
                       textf("%s.*", test_cgroup_path(name) + 1));
}

static struct process *start_prometheus(struct served a, struct served b, const char *rules)
{
    static const char announcement[] = "msg=\"Listening on\" address=127.0.0.1:";
    const char *config =
        scratch_write("prometheus.yml",
                      textf("global: {scrape_interval: 200ms, evaluation_interval: 200ms}\n"
                            "rule_files: [%s]\n"
                            "scrape_configs:\n"
                            "  - job_name: cgtally\n"
                            "    static_configs: [{targets: ['127.0.0.1:%u', '127.0.0.1:%u']}]\n",
                            rules, a.port, b.port));
    struct process *process = start_program("prometheus", textf("--config.file=%s", config),
                                            "--web.listen-address=127.0.0.1:0",
                                            textf("--storage.tsdb.path=%s", scratch_path("data")));

    process_await(process, announcement);
    process_await(process, "Server is ready");
    prometheus_port = (uint16_t)strtoul(
        strstr(process_err(process), announcement) + strlen(announcement), NULL, 10);
    return process;
}

/* The first value of the result, or NaN if it is empty. A refused query fails the test. */
static double query(const char *expression)
{
    struct buffer path = {0};
    struct json_object *value;

    buffer_add_text(&path, "/api/v1/query?query=");
    for (const char *at = expression; *at; at++)
        buffer_printf(&path, "%%%02x", (uint8_t)*at);

    const struct http_reply reply = http_get(prometheus_port, keep(path.bytes), "");

    cr_assert_eq(reply.status, 200, "%s: %s", expression, reply.body);

    struct json_object *answer = json_rows_parse(textf("%s\n", reply.body)).items[0];

    if (json_pointer_get(answer, "/data/result/0/value/1", &value) < 0)
        return NAN;
    return json_object_get_double(value);
}

/* Each query has an answer, but for those that need a PMU or a neighbour. */
static void run_dashboard(void)
{
    struct json_object *dashboard = json_object_from_file(deploy_path("grafana-dashboard.json"));
    struct json_object *expression;
    int panel = 0;

    for (; json_pointer_getf(dashboard, &expression, "/panels/%d/title", panel) == 0; panel++) {
        for (int i = 0;
             json_pointer_getf(dashboard, &expression, "/panels/%d/targets/%d/expr", panel, i) == 0;
             i++) {
            const char *text = replaced(json_object_get_string(expression), "$by", "image");

            text = replaced(replaced(text, "$instance", ".+"), "$__rate_interval", "1m");
            cr_assert(!isnan(query(text)) || strstr(text, "instructions") ||
                          strstr(text, "culprit"),
                      "%s", text);
        }
    }
    cr_assert_geq(panel, 8);
    json_object_put(dashboard);
}

Test(fleet, prometheus_gets_the_known_counts_and_the_ratio_of_their_sums)
{
    require_root();
    require_program("prometheus");
    require_program("promtool");

    const char *rules = scratch_path("rules.yml");
    const struct served a = start_host("a", ID_A), b = start_host("b", ID_B);

    assert_status(run_cgtally("rules", "--metric", FORMULA, "--by", "image", "-o", rules), 0);
    assert_status(run_program("promtool", "check", "rules", rules), 0);

    struct process *prometheus = start_prometheus(a, b, rules);
    struct stat_run *direct = stat_begin(EVENTS, "--metric", FORMULA, "--by", "image",
                                         "--for-each-cgroup", test_cgroup_pattern());

    cr_assert(eventually(60, query("sum(up)") == 2));
    /* The mean of the two hosts' ratios is many times the ratio of their sums. */
    run_workload("join", test_cgroup_directory("a/docker/" ID_A "/worker"), "faults", "9000",
                 "sleeps", "10");
    run_workload("join", test_cgroup_directory("b/docker/" ID_B "/worker"), "faults", "1000",
                 "sleeps", "400");

    const double expected =
        json_number(json_row(stat_end(direct), "metric", "per_call", "group", "shop"), "value");
    const char *faults = "sum(container_perf_events_total{event='faults',image='shop'})";
    const char *rule = "image:container_perf_metric:window5m{metric='per_call',image='shop'}";

    cr_assert(eventually(30, query(faults) >= 10000));
    /* Each sleep is a chance for a missed switch to bring in a few faults of another task. */
    assert_between(query(faults), 10000, 10200);
    assert_between(query("container_perf_events_total{event='faults',name='b'}"), 1000, 1200);
    /* increase() extrapolates each host's samples a little differently. */
    cr_assert(eventually(60, fabs(query(rule) / expected - 1) < 0.02), "%g is not %g", query(rule),
              expected);
    run_dashboard();
    assert_status(process_run(&(struct launch){.argv = ARGV("promtool", "check", "metrics"),
                                               .input = scrape(a)}),
                  0);
    process_stop(prometheus, SIGKILL);
    serve_end(a);
    serve_end(b);
}

Test(fleet, promtool_accepts_the_scrape_configuration)
{
    require_program("promtool");
    assert_status(run_program("promtool", "check", "config", deploy_path("prometheus.yml")), 0);
}

Test(fleet, the_example_configuration_serves)
{
    require_root();

    const struct served served =
        serve_begin("--config", deploy_path("serve.json"), "--ledger", scratch_path("ledger"));

    cr_assert_eq(page_value(scrape(served), "cgtally_series_limit"), 20000);
    serve_end(served);
}

Test(fleet, the_services_configuration_keeps_a_ledger)
{
    require_root();
    serve_end(
        serve_begin("--config", deploy_path("service.json"), "--ledger", scratch_path("ledger")));
    assert_contains(read_text(scratch_path("ledger")), "\"shutdown\"");
}

Test(fleet, systemd_is_told_once_the_port_answers)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    char message[16] = "";

    require_root();
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", scratch_path("notify"));
    cr_assert_eq(bind(fd, (const struct sockaddr *)&address, sizeof(address)), 0);
    setenv("NOTIFY_SOCKET", address.sun_path, 1);

    const struct served served = serve_begin("-e", "cs");

    cr_assert(
        eventually(30, message[0] || recv(fd, message, sizeof(message) - 1, MSG_DONTWAIT) > 0));
    cr_assert_str_eq(message, "READY=1");
    cr_assert_eq(http_get(served.port, "/healthz", "").status, 200);
    serve_end(served);
    close(fd);
}

Test(fleet, the_daemon_sets_arguments_serve)
{
    const char *manifest = read_text(deploy_path("daemonset.yaml"));
    const char *const *arguments = (const char *[]){NULL};

    require_root();
    manifest = replaced(replaced(manifest, "$(NODE_IP)", "127.0.0.1"), ":9745", ":0");
    scratch_write("run/cgtally/made", "");
    scratch_write("var/lib/cgtally/made", "");
    manifest = replaced(manifest, "=/", textf("=%s/", scratch_folder()));
    for (const char *at = manifest; (at = strstr(at, " - --")); at++)
        arguments = argv_join(arguments, ARGV(textf("%.*s", (int)strcspn(at + 3, "\n"), at + 3)));
    cr_assert_not_null(arguments[0]);

    const struct served served = serve_begin_with(&(struct launch){.argv = arguments});

    cr_assert_eq(http_get(served.port, "/healthz", "").status, 200);
    serve_end(served);
}
