/* Rows of processes, the nesting of cgroups' files, and --sort and --limit, on written snapshots.
 */
#include <stdio.h>
#include <string.h>

#include "support/json_rows.h"
#include "support/view_rig.h"

#define open_rig(...) rig_open(.session = {.events = TEXTS("faults"), __VA_ARGS__})

static struct task_name *count_task(struct rig *rig, const char *path, uint32_t pid,
                                    const char *comm, uint64_t faults)
{
    struct snapshot *snapshot = &rig->snapshot;
    struct task task = {.process = {.start_ns = 1, .id = pid}};
    struct reading *readings = snapshot_add_cell(snapshot, rig_cgroup(rig, path)->id, 0);

    snprintf(task.process.comm, sizeof(task.process.comm), "%s", comm);
    if (!readings || !array_push(&snapshot->tasks, task))
        abort();
    readings[rig_counter(rig, "faults")] = (struct reading){faults, faults, faults, READING_OK};
    snapshot_last_cell(snapshot)->task = (uint32_t)snapshot->tasks.count;
    snapshot->task_split = TASK_SPLIT_PROCESS;
    return &snapshot->tasks.items[snapshot->tasks.count - 1].process;
}

static uint64_t faults_of(struct rig *rig, const char *row)
{
    return rig_value(rig, row, "faults").count;
}

Test(task_rows, a_process_is_below_the_nearest_selected_cgroup_and_has_its_latest_name)
{
    struct rig *rig = open_rig(.per_process = true, .has_depth = true, .depth = 1);

    count_task(rig, "/a/x", 7, "sh", 1);
    count_task(rig, "/a/y", 7, "sh", 2);
    count_task(rig, "/b", 8, "db", 40);
    rig_commit(rig);
    count_task(rig, "/a/y", 7, "make", 4);
    count_task(rig, "/b", 8, "new", 50)->start_ns = 2;
    rig_commit(rig);
    cr_assert_str_eq(rig_row_names(rig), "/ /a make-7 /b db-8 new-8 ");
    cr_assert_eq(faults_of(rig, "make-7"), 7);
    cr_assert_eq(faults_of(rig, "new-8"), 50);
    cr_assert_eq(faults_of(rig, "/"), 97);
    view_reset(rig->view);
    count_task(rig, "/b", 9, "db", 1);
    rig_commit(rig);
    cr_assert_str_eq(rig_row_names(rig), "/ /b db-9 ");
}

Test(task_rows, processes_follow_a_cgroup_that_is_named_late_or_is_gone)
{
    struct rig *rig = open_rig(.per_process = true, .by = "unit");

    count_task(rig, "/web/worker", 7, "nginx", 3);
    count_task(rig, "/web", 7, "nginx", 4);
    count_task(rig, "/stray", 9, "cat", 100);
    rig_commit(rig);
    rig_identify(rig, "/web", IDENTITY_UNIT, [FIELD_UNIT] = "web.service");
    count_task(rig, "/web/worker", 7, "nginx", 5);
    rig_remove(rig, "/web/worker");
    rig_commit(rig);
    rig_remove(rig, "/web");
    rig_commit(rig);
    cr_assert_str_eq(rig_row_names(rig), "web.service nginx-7 ");
    cr_assert_eq(faults_of(rig, "nginx-7"), 12);
    cr_assert_eq(faults_of(rig, "web.service"), 12);
}

Test(task_rows, past_the_limit_the_least_busy_of_those_that_ended_are_folded)
{
    struct rig *rig = open_rig(.per_process = true, .max_tasks = 16);
    uint64_t all = 1;

    count_task(rig, "/a", 1, "sleeper", 1);
    for (uint32_t pid = 2; pid < 200; pid++) {
        const uint64_t faults = pid == 20 || pid == 190 ? 1000 : 2;

        count_task(rig, "/a", pid, "cc", faults)->ended = true;
        all += faults;
        rig_commit(rig);
    }

    const struct json_rows lines = json_rows_where(
        json_rows_parse(rig_print(rig, .format = FORMAT_JSON)), "event", "faults", "cgroup", "/a");

    cr_assert_leq(lines.count, 1 + 16 + 1);
    cr_assert_eq(json_rows_sum(lines, "value"), 2 * all);
    cr_assert_eq(faults_of(rig, "cc-20"), 1000);
    cr_assert_eq(faults_of(rig, "cc-190"), 1000);
    cr_assert_eq(faults_of(rig, "sleeper-1"), 1);
    cr_assert_str_eq(json_text(json_row(lines, "pid", "0"), "comm"), "(overflow)");
    assert_contains(rig_print(rig, .format = FORMAT_TABLE), "raise --max-tasks");
}

Test(task_rows, of_too_many_living_processes_the_busiest_keep_their_rows)
{
    struct rig *rig = open_rig(.per_process = true, .max_tasks = 2);

    for (uint32_t pid = 1; pid <= 5; pid++)
        count_task(rig, "/a", pid, "w", pid);
    rig_commit(rig);
    cr_assert_str_eq(rig_row_names(rig), "/ /a w-4 w-5 (overflow) ");
    cr_assert_eq(faults_of(rig, "(overflow)"), 1 + 2 + 3);
}

Test(task_rows, what_is_kept_only_for_cgroups_is_not_supported)
{
    struct rig *rig =
        rig_open(.session = {.events = TEXTS("faults,user_time"), .per_process = true});

    count_task(rig, "/a", 7, "sh", 1);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "sh-7", "user_time").status, VALUE_NOT_SUPPORTED);
    cr_assert_eq(rig_value(rig, "sh-7", "user_time").reason, REASON_NOT_BY_TASK);
}

Test(task_rows, names_stay_text_and_the_header_fits_the_lines)
{
    struct rig *rig = open_rig(.per_process = true, .cgroups = TEXTS("a"));

    count_task(rig, "/a", 7, "a,\"b\n\033", 5);
    rig_commit(rig);
    cr_assert_str_eq(
        rig_print(rig, .format = FORMAT_CSV, .separator = ",", .header = true),
        "process,value,unit,event,cgroup,runtime,pcnt_running,metric_value,metric_unit\n"
        ",5,,faults,/a,5,100.00,,\n"
        "\"a,\"\"b\\x0a\\x1b-7\",5,,faults,/a,5,100.00,,\n");
    assert_contains(rig_print(rig, .format = FORMAT_TABLE), "└─7 a,\"b\\x0a\\x1b ");
}

/* The values of one key, in the order of the lines. */
static const char *printed(struct rig *rig, const char *key, struct writer_options options)
{
    options.format = FORMAT_JSON;

    const struct json_rows lines = json_rows_parse(rig_print_with(rig, options));
    const char *text = "";

    for (size_t i = 0; i < lines.count; i++) {
        if (json_has(lines.items[i], key))
            text = textf("%s%s ", text, json_text(lines.items[i], key));
    }
    return text;
}

#define order_of(rig, key, ...) printed(rig, key, (struct writer_options){__VA_ARGS__})

Test(row_order, rows_are_sorted_and_cut_off)
{
    struct rig *rig = open_rig(.cgroups = TEXTS("^job"));

    rig_scaled(rig, "/job10", 0, "faults", 30, 100, 100);
    rig_scaled(rig, "/job9", 0, "faults", 10, 300, 300);
    rig_scaled(rig, "/job2", 0, "faults", 20, 200, 200);
    rig_scaled(rig, "/job1", 0, "faults", 0, 50, 0);
    rig_commit(rig);
    cr_assert_str_eq(order_of(rig, "cgroup", .sort = "FAULTS"), "/job10 /job2 /job9 /job1 ");
    cr_assert_str_eq(order_of(rig, "cgroup", .sort = "faults", .reversed = true),
                     "/job9 /job2 /job10 /job1 ");
    cr_assert_str_eq(order_of(rig, "cgroup", .sort = "name"), "/job1 /job2 /job9 /job10 ");
    cr_assert_str_eq(order_of(rig, "cgroup", .sort = "faults", .limit = 1), "/job10 ");
    cr_assert_str_eq(order_of(rig, "cgroup", .limit = 2), "/job9 /job2 ");
    assert_contains(rig_print(rig, .limit = 1), "--limit leaves out 3 more rows");
}

Test(row_order, a_limit_counts_processes_and_keeps_their_cgroups)
{
    struct rig *rig = open_rig(.per_process = true);

    count_task(rig, "/a", 1, "small", 1);
    count_task(rig, "/b/c", 2, "second", 20);
    count_task(rig, "/b/c", 3, "third", 19);
    count_task(rig, "/d", 4, "first", 30);
    rig_commit(rig);
    cr_assert_str_eq(order_of(rig, "comm", .sort = "faults", .limit = 2), "first second ");
    cr_assert_str_eq(order_of(rig, "cgroup", .sort = "faults", .limit = 2),
                     "/ /b /b/c /d /d /b/c ");
}

static void read_file(struct rig *rig, const char *path, const char *event, uint64_t number)
{
    rig_read(rig, path, CPU_ANY, rig_counter(rig, event),
             (struct reading){number, 1, 1, READING_OK});
}

#define FILE_EVENTS TEXTS("memory_current,throttled_periods,cpu_pressure_some")

static void read_files(struct rig *rig, const char *path, uint64_t number)
{
    read_file(rig, path, "memory_current", number);
    read_file(rig, path, "throttled_periods", number);
    read_file(rig, path, "cpu_pressure_some", number);
}

Test(file_events, under_self_each_is_divided_only_as_far_as_it_nests)
{
    struct rig *rig = rig_open(.session = {.events = FILE_EVENTS, .self = true});

    for (uint64_t parent = 100; parent >= 50; parent -= 50) {
        read_files(rig, "/a", parent);
        read_files(rig, "/a/b", 30);
        rig_commit(rig);
    }
    cr_assert_eq(rig_value(rig, "/a", "memory_current").count, 20);
    cr_assert_eq(rig_value(rig, "/a/b", "memory_current").count, 30);
    cr_assert_eq(rig_value(rig, "/a", "throttled_periods").count, 150);
    cr_assert_eq(rig_value(rig, "/a", "cpu_pressure_some").reason, REASON_OVERLAPS);
    cr_assert_eq(rig_value(rig, "/a/b", "cpu_pressure_some").count, 60);
}

Test(file_events, a_group_has_pressure_only_if_it_is_one_subtree)
{
    struct rig *rig = rig_open(.session = {.events = FILE_EVENTS, .by = "unit"});
    const char *const paths[] = {"/one", "/one/inner", "/two-a", "/two-b"};
    const uint64_t numbers[] = {50, 30, 7, 8};

    for (size_t i = 0; i < LENGTH_OF(paths); i++) {
        rig_identify(rig, paths[i], IDENTITY_UNIT, [FIELD_UNIT] = i < 2 ? "one" : "two");
        read_files(rig, paths[i], numbers[i]);
    }
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "one", "memory_current").count, 50);
    cr_assert_eq(rig_value(rig, "one", "throttled_periods").count, 80);
    cr_assert_eq(rig_value(rig, "one", "cpu_pressure_some").count, 50);
    cr_assert_eq(rig_value(rig, "two", "memory_current").count, 15);
    cr_assert_eq(rig_value(rig, "two", "cpu_pressure_some").status, VALUE_NOT_SUPPORTED);
}

Test(file_events, a_missing_file_is_not_zero)
{
    struct rig *rig = rig_open(.session = {.events = TEXTS("io_reads"), .all_cgroups = true});

    rig_read(rig, "/bare", CPU_ANY, rig_counter(rig, "io_reads"), READING_OF_MISSING_FILE);
    read_file(rig, "/quiet", "io_reads", 0);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/bare", "io_reads").reason, REASON_NO_FILE);
    cr_assert_eq(rig_value(rig, "/quiet", "io_reads").status, VALUE_OK);
}
