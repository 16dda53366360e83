/* A slice that two cgroups shared leaves a mark on every number that it may have changed. */
#include <string.h>

#include "support/json_rows.h"
#include "support/view_rig.h"

static void mark_last_cell(struct rig *rig)
{
    rig->snapshot.cells.items[rig->snapshot.cells.count - 1].shared = true;
}

static struct rig *open_shared(void)
{
    struct rig *rig =
        rig_open(.session.events = TEXTS("cs"), .session.formulas = TEXTS("twice=2 * cs"),
                 .session.all_cgroups = true);

    rig_count(rig, "/a/b", 0, "cs", 234);
    mark_last_cell(rig);
    rig_count(rig, "/c", 0, "cs", 5);
    rig_commit(rig);
    return rig;
}

Test(shared_slice, marks_the_cgroup_and_its_ancestors_below_the_root)
{
    struct rig *rig = open_shared();

    cr_assert(rig_value(rig, "/a/b", "cs").shared && rig_value(rig, "/a/b", "twice").shared);
    cr_assert(rig_value(rig, "/a", "cs").shared);
    cr_assert_not(rig_value(rig, "/c", "cs").shared || rig_value(rig, "/", "cs").shared);
    cr_assert_eq(rig_value(rig, "/a/b", "cs").count, 234);
}

Test(shared_slice, with_an_unknown_cgroup_marks_all_on_that_cpu)
{
    struct rig *rig = rig_open(.session.events = TEXTS("cs"), .session.all_cgroups = true,
                               .session.per_cpu = true);

    rig_count(rig, "/a", 0, "cs", 1);
    rig_count(rig, "/a", 1, "cs", 1);
    rig_read(rig, "host", 1, rig_counter(rig, "cs"), (struct reading){0});
    mark_last_cell(rig);
    rig_commit(rig);
    cr_assert_not(rig_value_at(rig, "/a", "CPU0", "cs").shared);
    cr_assert(rig_value_at(rig, "/a", "CPU1", "cs").shared);
    cr_assert_not(rig_value_at(rig, "/", "CPU1", "cs").shared);
}

Test(shared_slice, shows_in_the_table)
{
    const char *table = rig_print(open_shared(), .format = FORMAT_TABLE);

    assert_contains(table, "?234");
    assert_contains(table, "? shared");
    cr_assert_null(strstr(table, "?5"));
}

Test(shared_slice, shows_in_csv)
{
    struct rig *rig = open_shared();
    const char *lines = rig_print(rig, .format = FORMAT_CSV, .separator = ",");
    const char *metrics =
        rig_print(rig, .format = FORMAT_CSV, .separator = ",", .metric_only = true);

    assert_contains(lines, "234,,cs,/a/b,234,100.00,,shared\n");
    assert_contains(lines, ",shared,,/a/b,,,468.000000,twice\n");
    assert_contains(lines, "5,,cs,/c,5,100.00,,\n");
    assert_contains(metrics, "/a/b,468.000000,shared\n");
    assert_contains(metrics, "/c,10.000000,\n");
}

Test(shared_slice, shows_in_json)
{
    const struct json_rows rows = json_rows_parse(rig_print(open_shared(), .format = FORMAT_JSON));

    cr_assert(json_has(json_row(rows, "cgroup", "/a/b", "event", "cs"), "shared"));
    cr_assert(json_has(json_row(rows, "cgroup", "/a/b", "metric", "twice"), "shared"));
    cr_assert_not(json_has(json_row(rows, "cgroup", "/c", "event", "cs"), "shared"));
}

Test(shared_slice, a_wait_without_its_task_is_no_lack_of_room)
{
    struct rig *rig = rig_open(.session.events = TEXTS("wait_time"), .session.per_process = true);

    rig->snapshot.task_split = TASK_SPLIT_PROCESS;
    rig_scaled(rig, "/a", 0, "wait_time", 234, 0, 0);
    mark_last_cell(rig);
    rig_commit(rig);

    const char *table = rig_print(rig, .columns = 80);

    cr_assert_eq(rig_value(rig, "/a", "wait_time").count, 234);
    assert_contains(table, "(overflow)");
    cr_assert_null(strstr(table, "--max-tasks"), "%s", table);
}
