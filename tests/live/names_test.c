/* Containers' names, and names that are hard to print, in every output. */
#include <string.h>

#include "base/array.h"
#include "support/accounts.h"
#include "support/stat_run.h"

#define ID        "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define CONTAINER "system.slice/docker-" ID ".scope"
#define OURS      "-e", "faults", "--for-each-cgroup", test_cgroup_pattern()

static void set_up(void)
{
    require_root();
    test_cgroup_make("");
}

TestSuite(names, .init = set_up);

static void write_docker_config(void)
{
    scratch_write("var/lib/docker/containers/" ID "/config.v2.json",
                  "{\"Name\":\"/web\",\"Config\":{\"Image\":\"nginx\",\"Env\":[\"KEY=secret\"]}}");
}

Test(names, a_container_that_is_named_late_keeps_its_name_after_its_end)
{
    const char *ledger = scratch_path("ledger");
    const struct served served = serve_begin(OURS, "-v", "--containers", "--host-root",
                                             scratch_folder(), "--ledger", ledger);

    run_workload("join", test_cgroup_make(CONTAINER "/inner"), "faults", "1000");
    write_docker_config();
    cr_assert(eventually(30, strstr(scrape(served), "name=\"web\"")));
    test_cgroup_remove(CONTAINER "/inner");
    test_cgroup_remove(CONTAINER);
    assert_status(run_program("rm", "-r", scratch_path("var")), 0);
    assert_between(page_value(scrape(served), "container_perf_events_total", "image", "nginx"),
                   1000, 1020);
    serve_end(served);
    cr_assert_eq(json_rows_where(json_rows_parse(read_text(ledger)), "type", "end").count, 1);
    json_row(json_rows_parse(read_text(ledger)), "name", "web", "runtime", "docker", "id", ID);
    cr_assert_null(strstr(process_err(served.process), "secret"));
}

Test(names, an_id_that_comes_and_goes_while_serve_is_down_is_kept)
{
    accounts_set_up();
    serve_end(serve_begin(PINNED, "--containers", "--host-root", scratch_folder()));
    run_workload("join", test_cgroup_make("actions_job/" ID), "calls", "70");
    test_cgroup_remove("actions_job/" ID);
    run_workload("join", test_cgroup_make("living/" ID), "calls", "5");

    const struct served served =
        serve_begin(PINNED, "--containers", "--host-root", scratch_folder());

    await_end_lines(1);
    cr_assert_eq(page_value(scrape(served), "container_perf_events_total", "name", "0123456789ab",
                            "event", WORKLOAD_CALLS),
                 70);
    serve_end(served);
    cr_assert_eq(ledger_sum_of_totals(WORKLOAD_CALLS), 70);
}

Test(names, an_id_that_ends_around_a_container_does_not_count_it_twice)
{
    accounts_set_up();

    const struct served served =
        serve_begin(ACCOUNTED, "--containers", "--host-root", scratch_folder());

    run_workload("join", test_cgroup_make(ID "/libpod-" ID), "calls", "70");
    test_cgroup_remove(ID "/libpod-" ID);
    await_end_lines(1);
    test_cgroup_remove(ID);
    serve_end(served);
    cr_assert_eq(ledger_sum_of_totals(WORKLOAD_CALLS), 70);
}

Test(names, nor_if_serve_restarts_between_their_ends)
{
    accounts_set_up();

    struct served served = serve_begin(PINNED, "--containers", "--host-root", scratch_folder());

    run_workload("join", test_cgroup_make(ID "/libpod-" ID), "calls", "70");
    test_cgroup_remove(ID "/libpod-" ID);
    await_end_lines(1);
    scrape(served);
    serve_end(served);
    served = serve_begin(PINNED, "--containers", "--host-root", scratch_folder());
    test_cgroup_remove(ID);
    cr_assert(eventually(10, strstr(process_err(served.process), "only the containers in it")));
    serve_end(served);
    cr_assert_eq(ledger_sum_of_totals(WORKLOAD_CALLS), 70);
}

Test(names, stat_shows_them)
{
    write_docker_config();

    struct stat_run *run = stat_begin(OURS, "--containers", "--host-root", scratch_folder());

    run_workload("join", test_cgroup_make(CONTAINER), "faults", "1000");
    assert_between(json_number(json_row(stat_end(run), "event", "faults", "name", "web"), "value"),
                   1000, 1020);
}

#define INNER_ID "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"

static void write_labelled(const char *id, const char *name)
{
    scratch_write(textf("var/lib/docker/containers/%s/config.v2.json", id),
                  textf("{\"Name\":\"/%s\",\"Config\":{\"Labels\":{\"team\":\"sh\\\"op\","
                        "\"app.a\":\"%s\",\"app_a\":\"2\",\"token\":\"secret\"}}}",
                        name, name));
}

Test(names, chosen_labels_reach_series_and_the_ledger)
{
    static const char total[] = "container_perf_events_total";
    const char *ledger = scratch_path("ledger");

    write_labelled(ID, "job");
    write_labelled(INNER_ID, "inner");

    const struct served served = serve_begin(OURS, "--containers", "--host-root", scratch_folder(),
                                             "--container-labels", "team,app*", "--ledger", ledger);

    run_workload("join", test_cgroup_make("actions_job/" ID "/" INNER_ID), "faults", "1000");

    const char *page = scrape(served);

    /* The inner one is counted in the outer, so it does not repeat the team. */
    assert_between(page_value(page, total, "container_label_team", "sh\\\"op"), 1000, 1020);
    cr_assert_eq(page_count(page, total, "container_label_app_a", "inner"), 1);
    cr_assert_eq(page_count(page, total, "container_label_app_a_2", "2"), 1);
    cr_assert_eq(page_count(page, "cgtally_nested_cgroup"), 1);
    cr_assert_null(strstr(page, "secret"));
    serve_end(served);
    assert_contains(read_text(ledger),
                    "\"labels\":{\"app.a\":\"job\",\"app_a\":\"2\",\"team\":\"sh\\\"op\"}");
    require_program("promtool");
    assert_status(
        process_run(&(struct launch){.argv = ARGV("promtool", "check", "metrics"), .input = page}),
        0);
}

Test(names, a_recording_is_summed_by_label_and_by_job)
{
    const char *recording = scratch_path("recording");

    write_labelled(ID, "web");
    assert_status(run_cgtally("record", OURS, "--host-root", scratch_folder(), "--container-labels",
                              "team", "-o", recording, "--", WORKLOAD, "join",
                              test_cgroup_make(CONTAINER), "faults", "1000", "join",
                              test_cgroup_make("slurmstepd.scope/job_7/step_0"), "faults", "500"),
                  0);

    const char *by_team = run_cgtally("report", "-i", recording, "--by", "label:team", "-j")->out;
    const char *by_job = run_cgtally("report", "-i", recording, "--by", "job", "-j")->out;

    assert_between(
        json_number(json_row(json_rows_parse(by_team), "event", "faults", "group", "sh\"op"),
                    "value"),
        1000, 1020);
    assert_between(
        json_number(json_row(json_rows_parse(by_job), "event", "faults", "group", "job_7"),
                    "value"),
        500, 540);
}

Test(names, a_container_in_anothers_scope_counts_in_that_unit)
{
    write_docker_config();

    struct stat_run *run = stat_begin("-e", WORKLOAD_CALLS, "-G", test_cgroup_pattern(), "--by",
                                      "unit", "--host-root", scratch_folder());

    run_workload("join", test_cgroup_make(CONTAINER "/init"), "calls", "5", "join",
                 test_cgroup_make(CONTAINER "/docker/" INNER_ID), "calls", "70");

    const struct json_rows rows = stat_end(run);

    cr_assert_eq(json_number(json_row(rows, "event", WORKLOAD_CALLS, "group", "web"), "value"), 75);
    cr_assert_eq(json_rows_where(rows, "group", "docker-" ID ".scope").count, 0);
}

Test(names, the_series_of_jobs_and_machines_have_a_name_to_sum_by)
{
    const struct served served = serve_begin("-e", WORKLOAD_CALLS, "-G", test_cgroup_pattern());

    run_workload("join", test_cgroup_make("slurmstepd.scope/job_7/step_0"), "calls", "70", "join",
                 test_cgroup_make("slurmstepd.scope/job_8"), "calls", "8", "join",
                 test_cgroup_make("qemu-3-db.libvirt-qemu/vcpu0"), "calls", "30");

    const char *page = scrape(served);

    serve_end(served);
    cr_assert_eq(page_sum(page, "container_perf_events_total", "name", "job_7"), 70);
    cr_assert_eq(page_sum(page, "container_perf_events_total", "name", "db"), 30);
}

static struct json_object *probe_names(void)
{
    const char *out = run_cgtally("probe", "-j", "--host-root", scratch_folder(), "--cgroup-root",
                                  test_cgroup_directory(""))
                          ->out;

    return json_row(json_rows_parse(out), "check", "container-names");
}

Test(names, probe_says_where_it_looked)
{
    test_cgroup_make("actions_job/" ID);
    assert_contains(json_text(probe_names(), "remedy"), scratch_path("var/lib/docker: No such"));
    write_docker_config();
    assert_contains(json_text(probe_names(), "finding"), "1 named, and none");
}

Test(names, probe_says_why_a_rootless_container_has_no_name)
{
    test_cgroup_make("user@1000.service/libpod-" ID ".scope");
    scratch_write("etc/passwd", "root:x:0:0::/root:/bin/sh\n");

    const char *remedy = json_text(probe_names(), "remedy");

    assert_contains(remedy, "/etc/passwd: its user is not listed");
    cr_assert(!strstr(remedy, ".local") && !strstr(remedy, "as root"), "%s", remedy);
    scratch_write("etc/passwd", "u:x:1000:1000::/home/u:/bin/sh\n");
    scratch_write("etc/containers/storage.conf", "rootless_storage_path = \"/scratch/$USER\"\n");
    assert_contains(json_text(probe_names(), "remedy"), "storage.conf: rootless_storage_path");
    scratch_write("home/u/.config/containers/storage.conf", "graphroot = \"/scratch/u\"\n");
    assert_contains(json_text(probe_names(), "remedy"),
                    "/home/u/.config/containers/storage.conf: graphroot");
}

static const char *const hard_names[] = {
    "quo\"te", "back\\slash", "end\\",    "tab\there",   "bell\a",   "\x1b[2Jclear", "cr\rlf",
    "bad\xff", "bad\xfe",     "bad\\xff", "cut\xe2\x82", "a,b\"},c", "\xc2\x9bm",    "caf\xc3\xa9",
};

static void assert_is_text(const char *text)
{
    const char *file = scratch_write("output", text);

    assert_status(run_program("iconv", "-f", "UTF-8", "-t", "UTF-16", "-o", "/dev/null", file), 0);
    for (const char *at = text; *at; at++)
        cr_assert((uint8_t)*at >= ' ' || *at == '\n', "a control character in:\n%s", text);
}

/* Each of the names is on one line that holds `mark`, and no two start alike up to `after`. */
static void assert_distinct(const char *text, const char *mark, const char *after)
{
    const char *prefix = textf("%s/", test_cgroup_path(""));
    const char *seen[LENGTH_OF(hard_names)];
    size_t count = 0;

    assert_is_text(text);
    for (char *rest = keep(strdup(text)), *line; (line = strsep(&rest, "\n"));) {
        char *name = strstr(line, prefix);

        if (!name || !strstr(line, mark))
            continue;
        cr_assert_not_null(strstr(name, after), "%s", line);
        *strstr(name, after) = '\0';
        for (size_t i = 0; i < count; i++)
            cr_assert_str_neq(seen[i], name);
        cr_assert_lt(count, LENGTH_OF(seen));
        seen[count++] = name;
    }
    cr_assert_eq(count, LENGTH_OF(seen), "%zu names in:\n%s", count, text);
}

static const char *stat_output(const char *const *format)
{
    const char *const *argv = argv_join(ARGV(CGTALLY, "stat", OURS, "--timeout", "10"), format);

    return assert_status(process_run(&(struct launch){.argv = argv}), 0)->out;
}

Test(names, hard_ones_stay_text_and_stay_distinct)
{
    const char *ledger = scratch_path("ledger");
    const struct served served = serve_begin(OURS, "--ledger", ledger);

    for (size_t i = 0; i < LENGTH_OF(hard_names); i++)
        test_cgroup_make(hard_names[i]);

    const char *page = scrape(served);
    const char *json = stat_output(ARGV("-j"));
    const char *table = stat_output(ARGV("-v"));

    serve_end(served);
    assert_distinct(page, "container_perf_events_total", ",event=");
    assert_distinct(read_text(ledger), "shutdown", ",\"within\"");
    cr_assert_eq(json_rows_where(json_rows_parse(read_text(ledger)), "type", "shutdown").count,
                 LENGTH_OF(hard_names) + 1);
    assert_distinct(json, "faults", ", \"event-runtime");
    cr_assert_eq(json_rows_parse(json).count, LENGTH_OF(hard_names) + 1);
    assert_distinct(stat_output(ARGV("-x", ";")), "faults", ";");
    assert_is_text(table);
    assert_contains(table, "bad\\xff");
    assert_contains(table, "bad\\xfe");
    assert_contains(table, "bad\\x5cxff");
    require_program("promtool");
    assert_status(
        process_run(&(struct launch){.argv = ARGV("promtool", "check", "metrics"), .input = page}),
        0);
}
