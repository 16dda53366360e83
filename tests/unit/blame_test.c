/* Made-up waits through the view and the writers. */
#include <string.h>

#include "support/json_rows.h"
#include "support/scratch.h"
#include "support/view_rig.h"
#include "view/blame.h"

#define MS UINT64_C(1000000)

#define open_rig(...)                                                                              \
    rig_open(.session = {.events = TEXTS("wait_time"), .blames = true, __VA_ARGS__})

/* `culprit` is a path, "idle" or "throttled"; or NULL for a wait that was not traced. */
static void add_wait(struct rig *rig, const char *victim, const char *culprit, uint64_t ns)
{
    struct wait_trace *trace = &rig->snapshot.waits;
    struct wait_cause cause = {rig_cgroup(rig, victim)->id, OWNER_THROTTLED, ns};

    rig_scaled(rig, victim, 0, "wait_time", ns, MS, MS);
    cr_assert(array_push(&trace->buckets, (struct wait_bucket){cause.victim, 1, ns}));
    if (!culprit)
        return;
    if (strcmp(culprit, "throttled") != 0)
        cause.culprit = *culprit == '/' ? rig_cgroup(rig, culprit)->id : OWNER_IDLE;
    cr_assert(array_push(&trace->causes, cause));
}

static void add_scenes_waits(struct rig *rig)
{
    add_wait(rig, "/a/web", "/b/build/cc", 50 * MS);
    add_wait(rig, "/a/web", "/b/cron", 20 * MS);
    add_wait(rig, "/a/web", "/a/db", 10 * MS);
    add_wait(rig, "/a/web", "/a/web", 8 * MS);
    add_wait(rig, "/a/web", "throttled", 6 * MS);
    add_wait(rig, "/a/web", "idle", 4 * MS);
    add_wait(rig, "/a/web", NULL, 2 * MS);
    add_wait(rig, "/b/build/cc", "/a/web", MS);
}

static void add_scene(struct rig *rig)
{
    add_scenes_waits(rig);
    rig_commit(rig);
}

static const char *causes_of(struct rig *rig, const char *victim)
{
    struct blame blame = {0};
    const char *text = "";

    cr_assert(view_blame(rig->view, rig_row(rig, victim), &blame));
    ARRAY_FOR_EACH(culprit, &blame.culprits)
        text = textf("%s%s %g ", text, culprit->name, (double)culprit->ns / (double)MS);
    array_free(&blame.culprits);
    return text;
}

#define REST "(throttled) 6 (idle) 4 (unknown) 2 "

Test(blame, a_parent_takes_what_its_children_did_to_each_other_for_itself)
{
    struct rig *rig = open_rig();

    add_scene(rig);
    cr_assert_str_eq(causes_of(rig, "/a/web"), "/b/build/cc 50 /b/cron 20 /a/db 10 (self) 8 " REST);
    cr_assert_str_eq(causes_of(rig, "/a"), "/b/build/cc 50 /b/cron 20 (self) 18 " REST);
    cr_assert_str_eq(causes_of(rig, "/"), "(self) 89 " REST);
}

Test(blame, the_selection_holds_for_culprits_too)
{
    struct rig *rig = open_rig(.has_depth = true, .depth = 1);

    add_scene(rig);
    cr_assert_str_eq(causes_of(rig, "/a"), "/b 70 (self) 18 " REST);
    rig = open_rig(.cgroups = TEXTS("/a/web,/b/build"));
    add_scene(rig);
    cr_assert_str_eq(causes_of(rig, "/a/web"), "/b/build 50 (other) 30 (self) 8 " REST);
}

Test(blame, under_self_a_child_is_a_neighbour)
{
    struct rig *rig = open_rig(.self = true);

    add_wait(rig, "/a", "/a/child", 3 * MS);
    add_wait(rig, "/a/child", "/a", 5 * MS);
    rig_commit(rig);
    cr_assert_str_eq(causes_of(rig, "/a"), "/a/child 3 ");
    cr_assert_str_eq(causes_of(rig, "/a/child"), "/a 5 ");
}

Test(blame, under_self_the_roots_tasks_are_one_victim)
{
    struct rig *rig =
        rig_open(.session = {.events = TEXTS("wait_time"), .blames = true, .self = true},
                 .remainder = true);

    add_wait(rig, "/", "/a", 3 * MS);
    rig_commit(rig);

    const char *table = rig_print(rig, .blames = true);

    assert_contains(table, "\n/                       3.00 ms");
    cr_assert_null(strstr(table, "(tasks in /)"), "%s", table);
}

Test(blame, groups_blame_groups)
{
    struct rig *rig = open_rig(.by = "image");

    rig_identify(rig, "/a/web", IDENTITY_CONTAINER, [FIELD_IMAGE] = "shop");
    rig_identify(rig, "/a/db", IDENTITY_CONTAINER, [FIELD_IMAGE] = "shop");
    rig_identify(rig, "/b/build", IDENTITY_CONTAINER, [FIELD_IMAGE] = "gcc");
    add_scene(rig);
    cr_assert_str_eq(causes_of(rig, "shop"), "gcc 50 (other) 20 (self) 18 " REST);
    cr_assert_str_eq(causes_of(rig, "gcc"), "shop 1 ");
}

Test(blame, a_culprit_keeps_its_name_after_its_end)
{
    struct rig *rig = open_rig();

    for (uint32_t i = 0; i < 2; i++) {
        add_wait(rig, "/web", "/job", 7 * MS);
        rig_remove(rig, "/job");
        rig_commit(rig);
    }
    cr_assert_str_eq(causes_of(rig, "/web"), "/job 14 ");
}

Test(blame, parts_that_exceed_the_whole_shrink_alike)
{
    struct rig *rig = open_rig();

    add_wait(rig, "/web", "/x", 6 * MS);
    add_wait(rig, "/web", "/y", 2 * MS);
    rig->snapshot.cells.items[0].owner = OWNER_OVERFLOW;
    rig_commit(rig);
    cr_assert_str_eq(causes_of(rig, "/web"), "/x 1.5 /y 0.5 ");
}

Test(blame, under_a_budget_the_parts_are_scaled_and_marked)
{
    struct rig *rig = open_rig();

    add_wait(rig, "/web", "/x", 6 * MS);
    rig->snapshot.covered_ns /= 4;
    rig_commit(rig);

    const struct json_rows rows =
        json_rows_parse(rig_print(rig, .format = FORMAT_JSON, .blames = true));
    struct json_object *row = json_row(rows, "cgroup", "/web", "culprit", "/x");

    cr_assert_eq(json_number(row, "value"), 24 * MS);
    cr_assert_str_eq(json_text(row, "status"), "scaled");
    assert_contains(rig_print(rig, .blames = true), "~24.0 ms");
}

Test(blame, a_victim_that_shared_a_slice_is_marked)
{
    struct rig *rig = open_rig();

    add_wait(rig, "/web", "/x", 6 * MS);
    snapshot_last_cell(&rig->snapshot)->shared = true;
    add_wait(rig, "/x", "/web", 2 * MS);
    rig_commit(rig);

    const struct json_rows rows =
        json_rows_parse(rig_print(rig, .format = FORMAT_JSON, .blames = true));
    const char *table = rig_print(rig, .blames = true);

    cr_assert(json_has(json_row(rows, "cgroup", "/web"), "shared"));
    cr_assert_not(json_has(json_row(rows, "cgroup", "/x"), "shared"));
    assert_contains(table, " ?6.00 ms ?1.00 ms  6.00 ms");
    assert_contains(table, "  2.00 ms  1.00 ms  2.00 ms");
    assert_contains(table, "? shared");
}

Test(blame, each_bucket_starts_where_the_last_one_ends)
{
    for (uint32_t i = 1; i < WAIT_BUCKETS; i++) {
        cr_assert_eq(wait_bucket_of(wait_bucket_start(i)), i);
        cr_assert_eq(wait_bucket_of(wait_bucket_start(i) - 1), i - 1);
    }
    cr_assert_eq(wait_bucket_of(UINT64_MAX), WAIT_BUCKETS - 1);
}

Test(blame, percentiles_are_events_that_roll_up)
{
    struct rig *rig = rig_open(.session = {.events = TEXTS("wait_time,wait_p50,wait_p99,wait_max"),
                                           .formulas = TEXTS("tail=wait_p99 / wait_p50")});

    for (uint64_t i = 1; i <= 1000; i++)
        add_wait(rig, i <= 500 ? "/a/short" : "/a/long", NULL, i * 10000);
    wait_trace_merge(&rig->snapshot.waits);
    rig_commit(rig);
    assert_between(rig_value(rig, "/a", "wait_p50").count, 4.95 * MS, 5.05 * MS);
    assert_between(rig_value(rig, "/a", "wait_p99").count, 9.85 * MS, 9.95 * MS);
    assert_between(rig_value(rig, "/a", "tail").number, 1.95, 2.01);
    cr_assert_eq(rig_value(rig, "/a", "wait_max").count, 10 * MS);
    cr_assert_eq(rig_value(rig, "/a/short", "wait_max").count, 5 * MS);
    view_reset(rig->view);
    add_wait(rig, "/a/long", NULL, 777);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/a", "wait_p50").count, 777);
}

Test(blame, a_percentile_of_several_runs_has_no_deviation)
{
    struct rig *rig = rig_open(.session.events = TEXTS("wait_time,wait_max"));
    struct error err;

    for (uint64_t ns = 100; ns <= 300; ns += 200) {
        add_wait(rig, "/a", NULL, ns);
        rig_commit(rig);
        cr_assert_eq(view_end_run(rig->view, &err), 0);
    }

    const char *csv = rig_print(rig, .format = FORMAT_CSV, .separator = ",");

    assert_contains(csv, "200,ns,wait_time,/a,50.00%,");
    assert_contains(csv, "300,ns,wait_max,/a,,2000000000,");
    assert_contains(rig_print(rig, .format = FORMAT_JSON),
                    "\"wait_max\", \"cgroup\" : \"/a\", \"variance\" : null");
}

Test(blame, percentiles_need_waits_and_their_lengths)
{
    struct rig *rig = rig_open(.session = {.events = TEXTS("wait_time,wait_p50"),
                                           .formulas = TEXTS("twice=2 * wait_p50"),
                                           .all_cgroups = true});

    rig_cgroup(rig, "/calm");
    rig_count(rig, "/untraced", 0, "wait_time", MS);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "/calm", "wait_p50").reason, REASON_UNDEFINED);
    cr_assert_eq(rig_value(rig, "/calm", "twice").reason, REASON_UNDEFINED);
    cr_assert_eq(rig_value(rig, "/calm", "twice").status, VALUE_OK);
    cr_assert_eq(rig_value(rig, "/untraced", "wait_p50").reason, REASON_NOT_MEASURED);
    assert_contains(rig_print(rig, .format = FORMAT_CSV, .separator = ","),
                    "\n,ns,wait_p50,/calm,");
    assert_contains(rig_print(rig, .columns = 80), "without waits there is no percentile");
}

Test(blame, a_percentile_alone_gives_a_cgroup_its_row)
{
    struct rig *rig = rig_open(.session.events = TEXTS("wait_max"));

    rig_cgroup(rig, "/calm");
    cr_assert(array_push(&rig->snapshot.waits.buckets,
                         (struct wait_bucket){rig_cgroup(rig, "/a")->id, 1, MS}));
    rig_commit(rig);
    cr_assert_str_eq(rig_row_names(rig), "/ /a ");
}

Test(blame, percentiles_are_not_known_by_cpu)
{
    struct rig *rig =
        rig_open(.session = {
                     .events = TEXTS("wait_time,wait_max"), .per_cpu = true, .all_cgroups = true});

    add_wait(rig, "/a", NULL, MS);
    rig_commit(rig);
    cr_assert_eq(rig_value_at(rig, "/a", "CPU0", "wait_time").count, MS);
    cr_assert_eq(rig_value_at(rig, "/a", "CPU0", "wait_max").reason, REASON_NOT_BY_CPU);
}

Test(blame, the_table_has_the_worst_victims_first_and_no_mere_parents)
{
    struct rig *rig = open_rig();

    rig_identify(rig, "/b/build/cc", IDENTITY_CONTAINER, [FIELD_NAME] = "c\033c");
    add_scene(rig);

    const char *table = rig_print(rig, .blames = true, .columns = 80);

    assert_contains(
        table, "who waited, for whom     waited      ran      p50      p99      max    waits\n"
               "/a/web                   100 ms  7.00 ms  7.86 ms  50.0 ms  50.0 ms        7\n"
               "├─ c\\x1bc               50.0 ms    50.0%  ██████████\n"
               "├─ /b/cron              20.0 ms    20.0%  ████\n"
               "├─ /a/db                10.0 ms    10.0%  ██\n"
               "├─ (self)               8.00 ms     8.0%  ██\n"
               "└─ 3 more               12.0 ms    12.0%  ██\n"
               "c\\x1bc                  1.00 ms  1.00 ms  1.00 ms  1.00 ms  1.00 ms        1\n"
               "└─ /a/web               1.00 ms   100.0%  ████████████████████\n\n");
}

Test(blame, csv_has_a_line_for_each_pair)
{
    struct rig *rig = open_rig(.cgroups = TEXTS("^x"));

    add_wait(rig, "/x\"1", "/x2", 5);
    rig_commit(rig);
    cr_assert_str_eq(rig_print(rig, .format = FORMAT_CSV, .separator = ",", .blames = true),
                     "5,ns,\"/x\"\"1\",/x2,100.00\n");
}

static const char *record_scene(void)
{
    struct rig *rig =
        rig_open(.session = {.events = TEXTS("wait_time,wait_max"), .all_cgroups = true});

    add_scenes_waits(rig);
    return rig_record(rig);
}

Test(blame, a_recording_keeps_causes_and_histograms_and_a_stored_one_opens)
{
    const char *const files[] = {record_scene(),
                                 source_path("tests/fixtures/recordings/v2-waits.rec")};

    for (size_t i = 0; i < LENGTH_OF(files); i++) {
        const char *pairs = assert_status(run_cgtally("blame", "-i", files[i], "-x,"), 0)->out;
        const struct json_rows longest = json_rows_parse(
            assert_status(run_cgtally("report", "-i", files[i], "-j", "-e", "wait_max"), 0)->out);

        assert_contains(pairs, "50000000,ns,/a/web,/b/build/cc,");
        assert_contains(pairs, "\n6000000,ns,/a/web,(throttled),");
        assert_contains(pairs, "\n4000000,ns,/a/web,(idle),");
        assert_contains(pairs, "\n2000000,ns,/a/web,(unknown),");
        cr_assert_eq(json_count(longest, "wait_max", "/a/web"), 50 * MS);
    }
}

static void assert_refused(struct rig *rig, const char *reason)
{
    const struct process *blame = assert_status(run_cgtally("blame", "-i", rig_record(rig)), 2);

    cr_assert_str_empty(blame->out);
    assert_contains(blame->err, reason);
}

Test(blame, a_recording_of_whole_cpus_is_refused)
{
    struct rig *rig = open_rig(.all_cpus = true);

    rig_count(rig, "host", 0, "wait_time", MS);
    assert_refused(rig, "the recording has no cgroups");
}

Test(blame, a_recording_without_wait_time_is_refused)
{
    struct rig *rig = rig_open(.session.events = TEXTS("cs"));

    rig_count(rig, "/a", 0, "cs", 1);
    assert_refused(rig, "the recording has no wait_time");
}

Test(blame, a_limit_on_lines_says_how_many_victims_it_leaves_out)
{
    const char *file = record_scene();
    const struct process *blame = assert_status(
        run_cgtally("blame", "-i", file, "-x,", "-G", "/a/web,/a/db,/b/build/cc", "--limit", "1"),
        0);

    cr_assert_null(strstr(blame->out, "ns,/b/build/cc,"));
    assert_contains(blame->err, "--limit leaves out 1 more victim\n");
}

Test(blame, a_recording_of_wait_time_has_the_percentiles)
{
    struct rig *rig = open_rig();

    add_scenes_waits(rig);

    const struct json_rows rows = json_rows_parse(
        assert_status(run_cgtally("report", "-i", rig_record(rig), "-j", "-e",
                                  "wait_time,wait_p99,wait_max", "--sort", "wait_p99"),
                      0)
            ->out);

    cr_assert_eq(json_count(rows, "wait_time", "/a/web"), 100 * MS);
    cr_assert_eq(json_count(rows, "wait_p99", "/a/web"), 50 * MS);
    cr_assert_eq(json_count(rows, "wait_max", "/b/build/cc"), MS);
}
