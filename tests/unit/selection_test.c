#include "cgroup/identity.h"
#include "support/fixture.h"
#include "support/process.h"
#include "support/view_rig.h"

static struct rig *open_tree(void)
{
    struct rig *rig = rig_open(.session.events = TEXTS("cs"));

    rig_cgroup(rig, "/system.slice/ssh.service");
    rig_identify(rig, "/system.slice/docker-1.scope", IDENTITY_CONTAINER, [FIELD_NAME] = "web");
    rig_identify(rig, "/lxc/aa", IDENTITY_CONTAINER, [FIELD_NAME] = "aa");
    return rig;
}

/* The selected paths, or the error. */
static const char *select_with(const struct rig *rig, const char *list, bool containers)
{
    const struct selection_options options = {&list, 1, .containers = containers};
    struct selection *selection = NULL;
    const char *paths = "";
    struct error err;

    if (selection_new(&selection, &options, &err) < 0 ||
        selection_check(selection, &rig->tree, &err) < 0) {
        selection_free(selection);
        cr_assert_eq(err.kind, ERROR_INPUT);
        return textf("%s", err.text);
    }
    for (const struct cgroup *at = rig->tree.root; at; at = cgroup_next(rig->tree.root, at)) {
        if (selection_has(selection, at))
            paths = textf("%s %s", at->path, paths);
    }
    selection_free(selection);
    return paths;
}

Test(selection, paths_are_taken_as_people_type_them)
{
    const struct rig *rig = open_tree();

    cr_assert_str_eq(select_with(rig, "/", false), "/ ");
    cr_assert_str_eq(select_with(rig, "lxc,,/lxc/,.//lxc,", false), "/lxc ");
    cr_assert_str_eq(select_with(rig, "system.slice", true), "/system.slice/docker-1.scope ");
}

Test(selection, one_special_character_makes_a_list_of_unanchored_basic_patterns)
{
    const struct rig *rig = open_tree();

    cr_assert_str_eq(select_with(rig, "ssh,^lxc$", false), "/system.slice/ssh.service /lxc ");
    cr_assert_str_eq(select_with(rig, "a\\{2,3\\}", false), "/lxc/aa ");
    cr_assert_str_eq(select_with(rig, "ssh|lxc", false), "");
    cr_assert_str_eq(select_with(rig, "^$", false), "/ ");
}

Test(selection, a_missing_cgroup_gets_the_nearest_name)
{
    const struct rig *rig = open_tree();

    assert_contains(select_with(rig, "lxc,sytem.slice", false), "no cgroup /sytem.slice");
    assert_contains(select_with(rig, "sytem.slice", false), "did you mean '/system.slice'");
    assert_contains(select_with(rig, "ssh.service", false), "'/system.slice/ssh.service'");
    assert_contains(select_with(rig, "/sys/fs/cgroup/lxc", false), "'/lxc'");
}

Test(selection, patterns_may_be_written_as_paths_are_printed)
{
    struct rig *rig = open_tree();

    rig_cgroup(rig, "/bell\a");
    cr_assert_str_eq(select_with(rig, "/lxc/a.*", false), "/lxc/aa ");
    cr_assert_str_eq(select_with(rig, "^/lxc$,/bell\\x07", false), "/lxc /bell\a ");
    cr_assert_str_eq(select_with(rig, "/bell\\x07", false), "/bell\a ");
}

Test(selection, a_name_that_exists_is_taken_as_it_is)
{
    struct rig *rig = open_tree();

    for (const char *const *path = (const char *const[]){"/c++", "/job[1]", "/job1", "/a,b", "/x[",
                                                         "/user/getty@tty1\\x2d(2)", NULL};
         *path; path++) {
        rig_cgroup(rig, *path);
        cr_assert_str_eq(select_with(rig, *path + 1, false), textf("%s ", *path));
    }
    cr_assert_str_eq(select_with(rig, "job[1]", false), "/job[1] ");
    rig_cgroup(rig, "/job10");
    cr_assert_str_eq(select_with(rig, "c++,job1", false), "/c++ /job1 ");
    assert_contains(select_with(rig, "^c,job1", false), "/job10 ");
}

Test(selection, the_pattern_that_is_suggested_works)
{
    const struct rig *rig = open_tree();

    assert_contains(select_with(rig, "ssh.service", false), "the pattern '/ssh.service$'");
    cr_assert_str_eq(select_with(rig, "/ssh.service$", false), "/system.slice/ssh.service ");
}

Test(selection, bad_and_oversized_lists_are_refused)
{
    const struct rig *rig = open_tree();

    assert_contains(select_with(rig, ",", false), "empty");
    assert_contains(select_with(rig, "a[", false), "bad cgroup pattern");
    assert_contains(select_with(rig, "\\(a*\\)*\\1", false), "back-reference");
    assert_contains(select_with(rig, "\\(a\\{999\\}\\)\\{999\\}", false), "more than 1024 times");
    assert_contains(select_with(rig, textf("%2000s", "*"), false), "longer than");
}

Test(selection, options_that_leave_nothing_between_them_are_said)
{
    static const char *const cases[][3] = {
        {"--containers", "^job", "no selected cgroup is a container"},
        {"--by=image", "^job", "no selected cgroup has a known image"},
    };

    for (size_t i = 0; i < LENGTH_OF(cases); i++)
        assert_contains(run_cgtally("report", "-i", source_path(FIXTURE_V1_PATH), "-x,",
                                    cases[i][0], "-G", cases[i][1])
                            ->err,
                        cases[i][2]);
}

static void keep_message(void *context, enum log_level level, const char *text)
{
    cr_assert_eq(level, LOG_LEVEL_WARNING);
    *(const char **)context = textf("%s", text);
}

Test(selection, a_pattern_that_matches_only_below_the_depth_is_said_at_the_start)
{
    const char *list = "^lxc/", *said = "";
    const struct log log = {keep_message, &said};
    const struct selection_options options = {&list, 1, .has_depth = true, .depth = 1, .log = &log};
    struct selection *selection;
    struct error err;

    cr_assert_eq(selection_new(&selection, &options, &err), 0);
    cr_assert_eq(selection_check(selection, &open_tree()->tree, &err), 0);
    assert_contains(said, "within --depth 1");
    selection_free(selection);
}
