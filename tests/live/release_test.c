/*
 * What was written for release 0.1.0, or by it, goes on working. The fixtures are its header, its
 * example and its serve.json, and a recording, a report and a ledger that its program wrote.
 */
#include <string.h>

#include "support/cgroups.h"
#include "support/exporter.h"
#include "support/json_rows.h"
#include "support/scratch.h"

#define RELEASED(name) source_path("tests/fixtures/release-0.1.0/" name)

/* A program needs the runtime of a library that was built with a sanitizer. */
#ifdef __SANITIZE_ADDRESS__
#define SANITIZER "-fsanitize=address,undefined"
#else
#define SANITIZER ""
#endif

TestSuite(release, .init = require_root);

static void check_example(const char *header_folder)
{
    const char *program = scratch_path("tally");

    assert_status(run_shell("cc " SANITIZER
                            " -Wall -Werror -I '%s' -o '%s' '%s' '%s' -Wl,-rpath,'%s'",
                            header_folder, program, RELEASED("tally.c"),
                            scratch_path("libcgtally.so.0"), scratch_folder()),
                  0);

    const char *replayed = assert_status(run_program(program, RELEASED("run.rec")), 0)->out;

    /* The recorded workload made 2,000 faults in /web, and later 500 in /db. */
    assert_contains(replayed, "\n/web page-faults=2000 cpus_used=0.01108454383\n");
    assert_contains(replayed, "\n/db page-faults=500 ");
    assert_contains(assert_status(run_program(program), 0)->out, "/ page-faults=");
}

Test(release, its_example_runs_on_this_library_with_either_header)
{
    assert_status(run_program("ln", "-s", build_path("libcgtally.so." CGTALLY_VERSION),
                              scratch_path("libcgtally.so.0")),
                  0);
    check_example(RELEASED(""));
    check_example(source_path("user/include"));
}

Test(release, its_recording_reports_every_key_as_it_did)
{
    const struct process *report = assert_status(
        run_cgtally("report", "-i", RELEASED("run.rec"), "--intervals", "-j", "-M", "cpus_used"),
        0);
    const struct json_rows then = json_rows_parse(read_text(RELEASED("report.jsonl")));
    const struct json_rows now = json_rows_parse(report->out);

    cr_assert_str_empty(report->err);
    cr_assert_eq(then.count, 28);
    cr_assert_eq(now.count, then.count, "%s", now.text);
    for (size_t i = 0; i < then.count; i++) {
        json_object_object_foreach(then.items[i], key, value) {
            cr_assert(json_object_equal(value, json_object_object_get(now.items[i], key)),
                      "'%s' differs in line %zu of\n%s", key, i + 1, now.text);
        }
    }
}

Test(release, its_ledger_is_continued_with_the_same_keys)
{
    const char *before = read_text(RELEASED("ledger.jsonl"));
    const char *ledger = scratch_write("ledger", before);

    test_cgroup_make("");

    const struct served served =
        serve_begin("-e", "faults", "-G", test_cgroup_pattern(), "--ledger", ledger);

    run_workload("join", test_cgroup_make("job"), "faults", "300");
    test_cgroup_remove("job");
    serve_end(served);

    const struct json_rows lines = json_rows_parse(read_text(ledger));
    struct json_object *added = json_row(lines, "cgroup", test_cgroup_path("job"), "type", "end");

    cr_assert_eq(strncmp(lines.text, before, strlen(before)), 0, "%s", lines.text);
    assert_between(json_number(json_object_object_get(added, "totals"), "faults"), 300, 350);
    cr_assert_eq(json_number(added, "version"), 1);
    json_object_object_foreach(lines.items[0], key, value) {
        cr_assert(
            json_object_is_type(json_object_object_get(added, key), json_object_get_type(value)),
            "'%s' has changed in\n%s", key, lines.text);
    }
}

Test(release, its_configuration_file_is_served)
{
    const char *ledger = scratch_path("ledger");
    const char *container = textf("docker-%064d.scope", 7);

    test_cgroup_make("plain");

    /* The command line takes the place of the file's port and path. */
    const struct served served =
        serve_begin("--config", RELEASED("serve.json"), "--ledger", ledger);

    run_workload("join", test_cgroup_make(container), "faults", "400");

    const char *page = scrape(served);

    serve_end(served);
    assert_between(page_total(page, "faults", test_cgroup_path(container)), 400, 450);
    cr_assert_eq(page_count(page, "container_perf_events_total", "id", test_cgroup_path("plain")),
                 0);
    assert_contains(read_text(ledger), container);
}
