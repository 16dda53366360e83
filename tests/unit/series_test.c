/* The page and the ledger, from made-up snapshots of a mock machine with uncore PMUs. */
#include <string.h>

#include "api/session.h"
#include "base/clock.h"
#include "cgroup/identity.h"
#include "serve/state.h"
#include "support/exporter.h"
#include "support/json_rows.h"
#include "support/mock_machine.h"
#include "support/scratch.h"

#define MACHINE    "sapphire-rapids"
#define TOTAL      "container_perf_events_total"
#define RATIO      "container_perf_events_scaling_ratio"
#define METRIC     "container_perf_metric"
#define MUST(call) cr_assert_eq(call, 0, "%s", err.text)

static struct session_options options;
static struct exporter_options limits = {.max_series = 1000, .linger_ns = 10 * NS_PER_SECOND};
static struct session session;
static struct cgroup_tree tree;
static struct snapshot snapshot;
static struct store store;
static struct series series;
static struct outbox *outbox;
static struct ledger *ledger;
static uint64_t last_id = 1, uncovered_ns;
static struct error err;

static void tear_down(void)
{
    series_free(&series);
    ledger_close(ledger);
    outbox_close(outbox);
    store_close(&store);
    snapshot_free(&snapshot);
    cgroup_tree_free(&tree);
    session_end(&session);
}

TestSuite(series, .fini = tear_down);

static bool no_cpu_time(const void *context, uint64_t cgroup_id, uint64_t *ns)
{
    (void)context, (void)cgroup_id;
    *ns = 0;
    return false;
}

static const char *ledger_text(void)
{
    MUST(outbox_drain(outbox, &err));
    return read_text(scratch_path("ledger"));
}

/* Ends a snapshot of one second with the cells that were added since the last. */
static void take(void)
{
    const uint64_t start_ns = snapshot.start_ns;

    snapshot.end_ns = start_ns + NS_PER_SECOND;
    snapshot.end_wall_ns = snapshot.end_ns + 1700000000 * NS_PER_SECOND;
    snapshot.active_ns = NS_PER_SECOND;
    snapshot.covered_ns = NS_PER_SECOND - uncovered_ns;
    snapshot.tree = &tree;
    MUST(store_add(&store, &snapshot, &err));
    if (!ledger)
        MUST(ledger_open(
            &ledger,
            &(struct ledger_options){&store, outbox, "node-1", "bpf", .cpu_time = no_cpu_time},
            &snapshot, NULL, &err));
    ledger_add(ledger, &snapshot);
    MUST(series_add(&series, &snapshot, &err));
}

static void next(void)
{
    const uint64_t end_ns = snapshot.end_ns;

    snapshot_clear(&snapshot);
    snapshot.start_ns = end_ns;
    cgroup_tree_settle(&tree);
}

static void begin(const char *events)
{
    static const char *formula = "ratio=instructions / cycles";

    options.events = (struct text_list){&events, 1};
    options.formulas = (struct text_list){&formula, 1};
    options.all_cgroups = !options.containers;
    options.no_merge = true;
    options.sysfs = mock_machine_roots(MACHINE).sysfs;
    options.cpuid = mock_machine_cpuid(MACHINE);
    MUST(session_start(&session, &options, &err));
    MUST(session_plan(&session, &err));
    MUST(session_select(&session, &err));
    cr_assert(snapshot_init(&snapshot, session.plan->counter_count));
    for (uint32_t i = 0; i < snapshot.counter_count; i++)
        snapshot.counters[i].split =
            counter_is_uncore(&session.plan->counters[i]) ? SPLIT_NONE : SPLIT_LEAVES;
    limits.view = session_view_options(&session);
    MUST(store_open(&store, &limits.view, &err));
    series = (struct series){&store, .options = &limits};
    MUST(outbox_open(&outbox, scratch_path("ledger"), LEDGER_LINE_START, NULL, &err));
    cgroup_tree_add(&tree, NULL, 1, "", 0);
    snapshot.start_ns = NS_PER_SECOND;
    take();
    next();
}

static struct cgroup *make(struct cgroup *parent, const char *name)
{
    return cgroup_tree_add(&tree, parent, ++last_id, name, snapshot.start_ns + NS_PER_SECOND / 4);
}

static struct cgroup *make_container(struct cgroup *parent, const char *name, const char *image)
{
    const struct cgroup_identity identity = {
        IDENTITY_CONTAINER, {"docker", "0123abcd", name, image, "app", "web-0", "shop", "a.scope"}};
    struct cgroup *cgroup = make(parent, name);

    cgroup_tree_identify(&tree, cgroup, cgroup_identity_copy(&identity));
    return cgroup;
}

static void destroy(struct cgroup *cgroup)
{
    cgroup_tree_mark_dead(&tree, cgroup, snapshot.start_ns + NS_PER_SECOND * 3 / 4);
    cgroup_tree_retire(&tree, cgroup);
}

static void add_reading(uint64_t owner, uint32_t cpu, const char *event, uint64_t count,
                        uint64_t running_percent)
{
    struct reading *readings = snapshot_add_cell(&snapshot, owner, cpu);

    for (uint32_t i = 0; i < snapshot.counter_count; i++) {
        if (strcmp(session.plan->counters[i].name, event) == 0)
            readings[i] = (struct reading){count, 100, running_percent, READING_OK};
    }
}

static void work(const struct cgroup *cgroup, uint64_t instructions, uint64_t cycles)
{
    add_reading(cgroup->id, 0, "instructions", instructions, 100);
    add_reading(cgroup->id, 0, "cycles", cycles, 100);
}

/* Takes a snapshot, and returns the page that follows. */
static const char *page_now(void)
{
    struct buffer page = {0};

    take();
    MUST(series_write(&series, EXPOSITION_TEXT, &page, &err));
    next();
    return keep(page.bytes);
}

Test(series, multiplexed_totals_never_fall)
{
    begin("instructions,cycles,cycles");

    const struct cgroup *a = make(tree.root, "a");

    add_reading(a->id, 0, "cycles", 0, 0);

    const char *page = page_now();

    cr_assert_eq(page_count(page, TOTAL, "id", "/a", "event", "cycles"), 0);
    cr_assert_eq(page_value(page, RATIO, "id", "/a", "event", "cycles"), 0);
    add_reading(a->id, 0, "cycles", 100, 50);

    const double estimate = page_total(page_now(), "cycles", "/a");

    cr_assert_geq(estimate, 200);
    add_reading(a->id, 0, "cycles", 10, 100);
    page = page_now();
    cr_assert_eq(page_total(page, "cycles", "/a"), estimate + 10);
    cr_assert_eq(page_value(page, RATIO, "id", "/a", "event", "cycles"), 0.5);
}

Test(series, uncore_counts_are_a_sockets)
{
    begin("instructions,cycles,uncore_imc/cas_count_read/");

    const uint32_t last = session.plan->events[2].counters[0];
    const struct cpu_set *cpus = &session.plan->counters[last].cpus;

    add_reading(OWNER_HOST, cpu_set_next(cpus, 1), "uncore_imc_1/cas_count_read/", 77, 100);

    const char *page = page_now();

    cr_assert_eq(page_value(page, "container_perf_uncore_events_total", "socket", "1", "pmu",
                            "uncore_imc_1", "event", "cas_count_read"),
                 77);
    cr_assert_eq(page_count(page, TOTAL), 2);
}

Test(series, with_cadvisors_file_uncore_counts_are_the_roots)
{
    limits.as_cadvisor = true;
    begin("instructions,cycles,uncore_imc/cas_count_read,name=reads/");

    const struct plan_event *event = &session.plan->events[2];

    add_reading(OWNER_HOST, cpu_set_next(&session.plan->counters[event->counters[0]].cpus, 0),
                event->name, 77, 100);
    cr_assert_eq(page_value(page_now(), "container_perf_uncore_events_total", "id", "/", "socket",
                            "0", "pmu", "uncore_imc_0", "event", "reads"),
                 77);
}

Test(series, gauges_change_only_when_a_window_ends)
{
    begin("instructions,cycles");

    const struct cgroup *a = make(tree.root, "a");

    make(tree.root, "idle");
    work(a, 2000, 1000);
    cr_assert_eq(page_value(page_now(), METRIC, "id", "/a", "metric", "ratio"), 2);
    MUST(series_end_window(&series, &err));
    work(a, 500, 1000);
    cr_assert_eq(page_value(page_now(), METRIC, "id", "/a"), 2);
    MUST(series_end_window(&series, &err));

    const char *page = page_now();

    cr_assert_eq(page_value(page, METRIC, "id", "/a"), 0.5);
    cr_assert_eq(page_count(page, METRIC, "id", "/idle"), 0);
    cr_assert_eq(page_total(page, "cycles", "/idle"), 0);
}

Test(series, a_dead_cgroup_lingers_and_its_parent_keeps_the_count)
{
    begin("instructions,cycles");

    struct cgroup *a = make(tree.root, "a");

    work(a, 5, 7);
    destroy(a);
    for (size_t second = 0; second < 10; second++)
        cr_assert_eq(page_total(page_now(), "cycles", "/a"), 7);

    const char *page = page_now();

    cr_assert_eq(page_count(page, TOTAL, "id", "/a"), 0);
    cr_assert_eq(page_total(page, "cycles", "/"), 7);
}

Test(series, a_sum_by_label_counts_nested_containers_once)
{
    begin("instructions,cycles");

    struct cgroup *outer = make_container(tree.root, "outer", "base");

    work(make_container(outer, "inner", "base"), 1, 10);
    work(make(outer, "plain"), 1, 5);

    const char *page = page_now();

    cr_assert_eq(page_sum(page, TOTAL, "image", "base", "event", "cycles"), 15);
    cr_assert_eq(page_sum(page, TOTAL, "name", "inner", "event", "cycles"), 10);
}

Test(series, a_sum_by_label_is_whole_with_self)
{
    options.self = true;
    begin("instructions,cycles");
    work(make(make_container(tree.root, "outer", "base"), "plain"), 1, 5);
    cr_assert_eq(page_sum(page_now(), TOTAL, "image", "base", "event", "cycles"), 5);
}

static struct cgroup *make_labelled(struct cgroup *parent, const char *name, const char *labels)
{
    struct cgroup *cgroup = make_container(parent, name, name);
    struct cgroup_identity identity = *cgroup->identity;

    identity.fields[FIELD_LABELS] = labels;
    cgroup_tree_identify(&tree, cgroup, cgroup_identity_copy(&identity));
    return cgroup;
}

Test(series, with_self_each_count_goes_to_the_innermost_value_of_each_label)
{
    options.self = options.containers = true;
    begin("instructions,cycles");

    struct cgroup *outer = make_labelled(tree.root, "outer", "team\tred\n");

    work(make(outer, "plain"), 1, 1);
    work(make_labelled(outer, "guest", "team\tblue\n"), 1, 20);
    work(make_labelled(outer, "helper", "tier\tdb\n"), 1, 300);

    const char *page = page_now();

    cr_assert_eq(page_sum(page, TOTAL, "container_label_team", "red", "event", "cycles"), 301);
    cr_assert_eq(page_sum(page, TOTAL, "container_label_team", "blue", "event", "cycles"), 20);
    cr_assert_eq(page_sum(page, TOTAL, "image", "outer", "event", "cycles"), 1);
    cr_assert_eq(page_sum(page, TOTAL, "event", "cycles"), 321);
}

Test(series, a_container_that_is_recognised_late_takes_nothing_from_another)
{
    options.self = options.containers = true;
    begin("instructions,cycles");

    struct cgroup *outer = make_container(tree.root, "outer", "base");
    struct cgroup *inner = make(outer, "inner");

    work(inner, 1, 10);
    cr_assert_eq(page_total(page_now(), "cycles", "/outer"), 10);
    cgroup_tree_identify(&tree, inner, cgroup_identity_copy(outer->identity));
    work(inner, 1, 5);

    const char *page = page_now();

    cr_assert_eq(page_total(page, "cycles", "/outer"), 10);
    cr_assert_eq(page_total(page, "cycles", "/outer/inner"), 5);
}

Test(series, the_limit_folds_the_deepest_until_there_is_room)
{
    limits.max_series = 3 * 5;
    limits.linger_ns = 2 * NS_PER_SECOND;
    begin("instructions,cycles");

    const struct cgroup *x = make(make(tree.root, "a"), "x");

    work(x, 1, 1);
    destroy(make(tree.root, "b"));
    cr_assert_eq(page_count(page_now(), TOTAL, "id", "/a/x"), 0);
    cr_assert_eq(page_count(page_now(), TOTAL, "id", "/b"), 2);
    cr_assert_eq(series.report.folded, 1);
    work(x, 1, 100);

    const char *page = page_now();

    cr_assert_eq(series.report.folded, 0);
    cr_assert_eq(page_total(page, "cycles", "/a/x"), 100);
    cr_assert_eq(page_total(page, "cycles", "/a"), 101);
}

Test(series, under_self_a_folded_child_is_in_its_parents_total_and_gauge_and_has_its_own_line)
{
    options.self = true;
    limits.max_series = 2 * 5;
    begin("instructions,cycles");

    struct cgroup *parent = make(tree.root, "parent");
    struct cgroup *child = make(parent, "child");

    work(parent, 100, 100);
    work(child, 1000, 100);

    const char *page = page_now();

    cr_assert_eq(page_count(page, TOTAL, "id", "/parent/child"), 0);
    cr_assert_eq(page_total(page, "instructions", "/parent"), 1100);
    cr_assert_eq(page_value(page, METRIC, "id", "/parent"), 5.5);
    MUST(series_end_window(&series, &err));
    work(child, 300, 100);
    destroy(child);
    take();
    next();
    MUST(series_end_window(&series, &err));
    page = page_now();
    cr_assert_eq(page_total(page, "instructions", "/parent"), 1400);
    cr_assert_eq(page_value(page, METRIC, "id", "/parent"), 3);
    MUST(ledger_shut_down(ledger, &err));

    const char *lines = ledger_text();

    assert_contains(lines, "\"totals\":{\"instructions\":1300,");
    assert_contains(lines, "\"totals\":{\"instructions\":100,");
}

Test(series, series_by_cpu_and_the_ledger_share_their_totals)
{
    options.per_cpu = true;
    limits.max_series = 100000;
    begin("instructions,cycles");

    struct cgroup *a = make(tree.root, "a");

    work(a, 30, 10);
    add_reading(a->id, 1, "instructions", 500, 100);
    destroy(a);
    cr_assert_eq(page_value(page_now(), TOTAL, "id", "/a", "cpu", "1", "event", "instructions"),
                 500);
    assert_contains(ledger_text(), "{\"instructions\":530,\"cycles\":10}");
}

Test(series, the_ledger_claims_no_life_that_began_before_counting)
{
    begin("instructions,cycles");

    struct cgroup *gone = cgroup_tree_add(&tree, tree.root, 2, "gone", NS_PER_SECOND / 4);

    cgroup_tree_mark_dead(&tree, gone, NS_PER_SECOND / 2);
    cgroup_tree_retire(&tree, gone);
    destroy(cgroup_tree_add(&tree, tree.root, 3, "early", NS_PER_SECOND / 4));
    take();

    const struct json_rows lines = json_rows_parse(ledger_text());

    cr_assert_eq(json_rows_where(lines, "type", "end").count, 1);
    json_row(lines, "cgroup", "/early", "whole_life", "false");
}

Test(series, the_ledger_has_every_line_and_key_of_the_first_release)
{
    begin("instructions,cycles");

    struct cgroup *web = make_container(tree.root, "web", "nginx:1.27");

    work(web, 3000, 2000);
    work(make(tree.root, "batch"), 10, 40);
    destroy(web);
    take();
    MUST(ledger_checkpoint(ledger, &err));
    next();
    uncovered_ns = NS_PER_SECOND / 2;
    work(tree.root, 100, 100);
    make(tree.root, "unseen");
    take();
    MUST(ledger_shut_down(ledger, &err));

    const struct json_rows now = json_rows_parse(ledger_text());
    const struct json_rows then =
        json_rows_parse(read_text(source_path("tests/fixtures/ledger-v1.jsonl")));

    /* Beside them it has a start, a sync and a stop. */
    cr_assert_eq(now.count, then.count + 3, "%s", now.text);
    for (size_t i = 0; i < then.count; i++) {
        struct json_object *line = json_row(now, "type", json_text(then.items[i], "type"), "cgroup",
                                            json_text(then.items[i], "cgroup"));

        json_object_object_foreach(then.items[i], key, value) {
            cr_assert(strcmp(key, "run") == 0 ||
                          json_object_equal(value, json_object_object_get(line, key)),
                      "'%s' differs from line %zu in\n%s", key, i + 1, now.text);
        }
    }
}

Test(series, the_ledger_names_an_estimate_that_rests_on_little)
{
    begin("instructions,cycles");

    struct cgroup *a = make(tree.root, "a");

    add_reading(a->id, 0, "instructions", 50, 100);
    add_reading(a->id, 0, "cycles", 10, 10);
    destroy(a);
    page_now();
    assert_contains(ledger_text(), "{\"cycles\":\"scaled\"},\"rough\":[\"cycles\"],");
}

Test(series, a_line_without_room_is_counted_and_takes_no_number)
{
    begin("instructions,cycles");
    outbox->limit = outbox_waiting_bytes(outbox);
    destroy(make(tree.root, "lost"));
    page_now();
    ledger_text();
    outbox->limit = SIZE_MAX;
    destroy(make(tree.root, "kept"));
    page_now();
    cr_assert_eq(outbox->lost_lines, 1);
    json_row(json_rows_parse(ledger_text()), "seq", "2", "cgroup", "/kept");
}

/* Goes on in a new store, as another process would. */
static void restart(void)
{
    struct saved_state saved = {0};

    state_encode(&saved.bytes, &(struct state_head){.end_ns = snapshot.start_ns}, &store, &tree);
    ledger_close(ledger);
    ledger = NULL;
    series_free(&series);
    store_close(&store);
    MUST(store_open(&store, &limits.view, &err));
    series = (struct series){&store, .options = &limits};
    MUST(state_decode(&saved, &err));
    MUST(state_restore(&saved, &store, &snapshot, false, &err));
    saved_state_free(&saved);
}

static const char *totals_of(const char *page)
{
    return textf("%.*s", (int)(strstr(page, "# HELP " METRIC) - page), page);
}

Test(series, a_restart_changes_no_total)
{
    options.per_cpu = true;
    limits.max_series = 100000;
    begin("instructions,cycles,uncore_imc/cas_count_read/");

    const struct cpu_set *cpus = &session.plan->counters[session.plan->events[2].counters[0]].cpus;
    struct cgroup *dead = make_container(make(tree.root, "pod"), "web", "nginx:1.27");

    work(dead, 30, 10);
    work(tree.root, 1, 1);
    add_reading(dead->parent->id, 5, "cycles", 1000, 33);
    add_reading(OWNER_HOST, cpu_set_next(cpus, 1), "uncore_imc_1/cas_count_read/", 77, 100);
    destroy(dead);

    const char *before = totals_of(page_now());

    assert_contains(before, "nginx:1.27");
    restart();
    work(tree.root, 0, 0);
    cr_assert_str_eq(totals_of(page_now()), before);
}

Test(series, a_shared_slice_is_marked_on_the_page_and_in_the_ledger)
{
    begin("instructions,cycles");

    struct cgroup *a = make(tree.root, "a");

    work(make(tree.root, "b"), 30, 10);
    add_reading(a->id, 0, "instructions", 500, 100);
    snapshot_last_cell(&snapshot)->shared = true;
    destroy(a);

    const char *page = page_now();

    cr_assert_eq(page_value(page, "cgtally_shared_slice", "id", "/a"), 1);
    cr_assert_eq(page_count(page, "cgtally_shared_slice"), 1);
    assert_contains(ledger_text(), "\"instructions\":\"shared\"");
}
