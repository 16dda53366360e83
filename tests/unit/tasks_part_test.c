/* Tasks in a recording: the fixture's first second, with a thread for each cgroup's counts. */
#include "support/fixture.h"
#include "support/json_rows.h"
#include "support/scratch.h"

static const char *record_with_threads(void)
{
    struct fixture fixture;
    struct snapshot *snapshot = &fixture.snapshot;

    fixture_begin(&fixture);
    fixture_next(&fixture);
    snapshot->task_split = TASK_SPLIT_THREAD;
    ARRAY_FOR_EACH(cell, &snapshot->cells) {
        const struct task task = {{5, 70, false, "server"},
                                  {6, 71 + cell->cpu, true, "fifteen-letters"}};

        if (cell->cpu == CPU_ANY)
            continue;
        cr_assert(array_push(&snapshot->tasks, task));
        cell->task = (uint32_t)snapshot->tasks.count;
    }

    const char *path = record_snapshot(fixture.machine, &fixture.setup, snapshot);

    fixture_end(&fixture);
    return path;
}

static void assert_has_threads(const char *path)
{
    const struct json_rows rows =
        json_rows_parse(assert_status(run_cgtally("report", "-i", path, "-j", "--all-cgroups",
                                                  "--per-thread", "-e", "instructions"),
                                      0)
                            ->out);
    struct json_object *web =
        json_row(rows, "event", "instructions", "thread", "fifteen-letters-71");

    cr_assert_str_eq(json_text(web, "cgroup"), "/web");
    cr_assert_eq(json_number(web, "value"), 2000);
    cr_assert_eq(json_number(web, "pid"), 70);
    cr_assert_eq(json_number(web, "started"), 6);
    cr_assert_eq(json_number(json_row(rows, "event", "instructions", "tid", "72"), "value"), 500);
}

Test(tasks_part, what_is_recorded_is_reported)
{
    assert_has_threads(record_with_threads());
}

Test(tasks_part, a_stored_file_opens)
{
    assert_has_threads(source_path("tests/fixtures/recordings/v2-threads.rec"));
}
