/* Which rows a view has, and which counts each holds, as the tree changes. */
#include <string.h>

#include "base/clock.h"
#include "cgroup/identity.h"
#include "support/view_rig.h"

#define open_counting(...) rig_open(.session.events = TEXTS("cs"), __VA_ARGS__)

static void work(struct rig *rig, const char *owner, uint64_t count)
{
    rig_count(rig, owner, 0, "cs", count);
}

static uint64_t total(struct rig *rig, const char *row)
{
    return rig_value(rig, row, "cs").count;
}

static void work_everywhere(struct rig *rig)
{
    rig_cgroup(rig, "/quiet");
    work(rig, "/", 1);
    work(rig, "/p", 10);
    work(rig, "/p/a/deep", 100);
    work(rig, "/p-2", 1000);
    work(rig, "idle", 10000);
    work(rig, "overflow", 100000);
    rig_commit(rig);
}

Test(view_rows, the_default_is_what_ran_and_the_root_is_the_machine)
{
    struct rig *rig = open_counting();

    work_everywhere(rig);
    cr_assert_str_eq(rig_row_names(rig), "/ /p /p/a /p/a/deep /p-2 (idle) (overflow) ");
    cr_assert_eq(total(rig, "/"), 111111);
    cr_assert_eq(total(rig, "/p"), 110);
    cr_assert_eq(view_work_ns(rig->view, rig_row(rig, "/")), 101111);
    view_reset(rig->view);
    rig_commit(rig);
    cr_assert_str_eq(rig_row_names(rig), "/ ");
}

Test(view_rows, under_self_and_a_depth_the_rows_add_up_to_the_machine)
{
    struct rig *rig =
        open_counting(.session.self = true, .session.has_depth = true, .session.depth = 2);

    work_everywhere(rig);
    cr_assert_null(rig_row(rig, "/p/a/deep"));
    cr_assert_eq(total(rig, "/"), 110001);
    cr_assert_eq(total(rig, "/p"), 10);
    cr_assert_eq(total(rig, "/p/a"), 100);
    cr_assert_eq(total(rig, "/p-2"), 1000);
}

Test(view_rows, a_partial_root_holds_only_its_own_tree)
{
    struct rig *rig = open_counting();

    rig->tree.partial = true;
    work(rig, "outside", 5);
    work_everywhere(rig);
    cr_assert_eq(total(rig, "/"), 1111);
    cr_assert_eq(total(rig, "(outside)"), 5);
    cr_assert_null(rig_row(rig, "(idle)")->parent);
}

Test(view_rows, a_pattern_takes_cgroups_that_come_later)
{
    struct rig *rig = open_counting(.session.cgroups = TEXTS("^jobs/[^/]*$"));

    rig_commit(rig);
    cr_assert_str_eq(rig_row_names(rig), "");
    work(rig, "/jobs/b/inner", 7);
    rig_commit(rig);
    cr_assert_str_eq(rig_row_names(rig), "/jobs/b ");
    cr_assert_eq(total(rig, "/jobs/b"), 7);
}

Test(view_rows, a_path_that_is_made_again_is_one_row_and_goes_after_its_last_interval)
{
    struct rig *rig = open_counting(.session.all_cgroups = true);

    work(rig, "/p/a", 5);
    rig_remove(rig, "/p");
    work(rig, "/p/a", 6);
    rig_commit(rig);
    rig_remove(rig, "/p/a");
    rig_commit(rig);
    work(rig, "/p/a", 7);
    rig_remove(rig, "/p/a");
    rig_commit(rig);
    cr_assert_str_eq(rig_row_names(rig), "/ /p /p/a ");
    cr_assert_eq(total(rig, "/p/a"), 18);
    view_reset(rig->view);
    cr_assert_str_eq(rig_row_names(rig), "/ /p ");
}

Test(view_rows, an_incarnation_starts_from_zero_and_leaves_its_counts_to_its_parent)
{
    struct rig *rig = rig_open(.session.events = TEXTS("cs,duration_time"), .incarnations = true);

    work(rig, "/a", 5);
    rig_remove(rig, "/a");
    rig_commit(rig);

    const struct view_rows retired = view_retired(rig->view);

    cr_assert(retired.count == 1 && retired.items[0]->retired && !retired.items[0]->whole_life);

    const struct view_row *first = retired.items[0];

    work(rig, "/a", 6);
    rig_commit(rig);
    cr_assert_str_eq(rig_row_names(rig), "/ /a /a ");
    view_drop(rig->view, first);
    cr_assert_eq(total(rig, "/a"), 6);
    cr_assert_eq(total(rig, "/"), 11);
    cr_assert_eq(rig_value(rig, "/a", "duration_time").count, NS_PER_SECOND);
    cr_assert(rig_row(rig, "/a")->whole_life);
}

Test(view_rows, a_renamed_cgroup_may_come_to_match)
{
    struct rig *rig = open_counting(.session.cgroups = TEXTS("new$"));

    work(rig, "/old/inner", 1);
    rig_commit(rig);
    cr_assert(cgroup_tree_rename(&rig->tree, rig_cgroup(rig, "/old"), "new"));
    work(rig, "/new/inner", 10);
    rig_commit(rig);
    cr_assert_eq(total(rig, "/new"), 10);
}

Test(view_rows, a_container_that_is_recognised_late_has_its_early_counts)
{
    struct rig *rig = open_counting(.session.containers = true, .session.self = true);

    rig_identify(rig, "/outer", IDENTITY_CONTAINER, [FIELD_NAME] = "outer");
    work(rig, "/outer", 1);
    work(rig, "/outer/c/payload", 10);
    rig_commit(rig);
    cr_assert_eq(total(rig, "/outer"), 11);
    rig_identify(rig, "/outer/c", IDENTITY_CONTAINER, [FIELD_NAME] = "web");
    work(rig, "/outer/c/payload", 100);
    rig_commit(rig);
    cr_assert_str_eq(rig_row_names(rig), "/outer /outer/c ");
    cr_assert_eq(total(rig, "/outer"), 1);
    cr_assert_eq(total(rig, "/outer/c"), 110);
}

Test(view_rows, groups_sum_raw_counts_once_before_any_formula)
{
    struct rig *rig = rig_open(.session.metrics = TEXTS("ipc"),
                               .session.events = TEXTS("user_time"), .session.by = "pod");

    rig_identify(rig, "/pod", IDENTITY_POD, [FIELD_POD] = "web", [FIELD_NAMESPACE] = "shop");
    rig_identify(rig, "/pod/a",
                 IDENTITY_CONTAINER, [FIELD_POD] = "web", [FIELD_NAMESPACE] = "shop");
    rig_identify(rig, "/other", IDENTITY_POD, [FIELD_POD] = "web", [FIELD_NAMESPACE] = "test");
    rig_count(rig, "/pod/a", 0, "cycles", 100);
    rig_count(rig, "/pod/a", 0, "instructions", 400);
    rig_count(rig, "/pod/b", 0, "cycles", 900);
    rig_count(rig, "/pod/b", 0, "instructions", 600);
    rig_count(rig, "/other", 0, "cycles", 1);
    rig_count(rig, "/pod", CPU_ANY, "user_time", 70);
    rig_count(rig, "/pod/a", CPU_ANY, "user_time", 30);
    rig_remove(rig, "/pod/a");
    rig_commit(rig);
    cr_assert_str_eq(rig_row_names(rig), "shop/web test/web ");
    cr_assert_eq(rig_value(rig, "shop/web", "ipc").number, 1);
    cr_assert_eq(rig_value(rig, "shop/web", "user_time").count, 70);
}

Test(view_rows, counts_follow_a_pod_from_its_uid_to_its_name)
{
    struct rig *rig = open_counting(.session.by = "pod");

    rig_identify(rig, "/pod", IDENTITY_POD, [FIELD_ID] = "1234");
    work(rig, "/pod/a", 5);
    rig_commit(rig);
    cr_assert_str_eq(rig_row_names(rig), "1234 ");
    rig_identify(rig, "/pod", IDENTITY_POD, [FIELD_ID] = "1234", [FIELD_POD] = "web");
    rig_identify(rig, "/pod/a", IDENTITY_CONTAINER, [FIELD_POD] = "web");
    work(rig, "/pod/a", 6);
    rig_remove(rig, "/pod");
    rig_commit(rig);
    cr_assert_str_eq(rig_row_names(rig), "web ");
    cr_assert_eq(total(rig, "web"), 11);
    cr_assert_eq(view_retired(rig->view).count, 1);
    view_reset(rig->view);
    cr_assert_str_eq(rig_row_names(rig), "");
}

Test(view_rows, forty_events_at_the_depth_limit_are_all_counted)
{
    const char *events = "r1";

    for (uint32_t i = 2; i <= 40; i++)
        events = textf("%s,r%u", events, i);

    struct rig *rig = rig_open(.session.events = TEXTS(events));
    struct cgroup *at = rig->tree.root;

    while (at->depth < CGROUP_DEPTH_LIMIT)
        at = cgroup_tree_add(&rig->tree, at, rig->next_id++, "d", 0);
    for (uint32_t i = 1; i <= 40; i++)
        rig_count(rig, at->path, 0, textf("r%u", i), i);
    rig_commit(rig);
    for (uint32_t i = 1; i <= 40; i++)
        cr_assert_eq(rig_value(rig, "/d", textf("r%u", i)).count, i);
    assert_contains(rig_print(rig, .columns = 80), "… ");
}

enum {
    PATH_COUNT = 39, /* three levels of three */
};

static const char *numbered_path(uint32_t number)
{
    return textf("%s/%u", number < 3 ? "" : numbered_path(number / 3 - 1), number % 3);
}

static void churn(struct rig *rig, uint64_t *done, uint32_t *seed)
{
    for (uint32_t step = 0; step < 12; step++) {
        const uint32_t number = (uint32_t)rand_r(seed) % PATH_COUNT;
        const uint32_t choice = (uint32_t)rand_r(seed) % 8;
        const char *path = numbered_path(number);

        if (choice == 0) {
            rig_remove(rig, path);
        } else if (choice == 1) {
            rig_identify(rig, path, IDENTITY_UNIT, [FIELD_UNIT] = textf("u%d", rand_r(seed) % 4));
        } else {
            rig_count(rig, path, choice % 4, "cs", choice);
            done[number] += choice;
        }
    }
    rig_commit(rig);
}

Test(view_rows, under_churn_every_row_is_the_sum_of_its_subtree)
{
    struct rig *rig = open_counting();
    uint64_t done[PATH_COUNT] = {0};
    uint32_t seed = 7;

    for (uint32_t round = 1; round <= 60; round++) {
        uint64_t sums[PATH_COUNT] = {0};

        churn(rig, done, &seed);
        for (uint32_t i = PATH_COUNT; i-- > 0;) {
            sums[i] += done[i];
            if (i >= 3)
                sums[i / 3 - 1] += sums[i];
            cr_assert_eq(rig_row(rig, numbered_path(i)) ? total(rig, numbered_path(i)) : 0,
                         sums[i]);
        }
        if (round % 5 == 0) {
            view_reset(rig->view);
            memset(done, 0, sizeof(done));
        }
    }
}

Test(view_rows, under_churn_groups_hold_every_count_once)
{
    struct rig *rig = open_counting(.session.by = "unit");
    uint64_t done[PATH_COUNT] = {0};
    uint32_t seed = 11;

    rig_identify(rig, "/", IDENTITY_UNIT, [FIELD_UNIT] = "u4");
    for (uint32_t round = 1; round <= 200; round++) {
        uint64_t left = 0;

        churn(rig, done, &seed);
        for (uint32_t i = 0; i < PATH_COUNT; i++)
            left += done[i];
        for (uint32_t unit = 0; unit <= 4; unit++)
            left -= rig_row(rig, textf("u%u", unit)) ? total(rig, textf("u%u", unit)) : 0;
        cr_assert_eq(left, 0, "round %u is off by %ld", round, (int64_t)left);
        if (round % 5 == 0) {
            view_reset(rig->view);
            memset(done, 0, sizeof(done));
        }
    }
}
