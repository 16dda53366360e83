#include <signal.h>

#include "support/cgroups.h"
#include "support/json_rows.h"

#define SELF_TEST CGTALLY, "probe", "--self-test", "--cgroup-root", test_cgroup_make("")

TestSuite(self_test, .init = require_root);

static bool has_cgroups(void)
{
    return run_shell("ls -d %s/*/", test_cgroup_directory(""))->status == 0;
}

Test(self_test, it_agrees_with_the_kernel_and_leaves_nothing)
{
    const struct json_rows rows =
        json_rows_parse(assert_status(run_program(SELF_TEST, "-j"), 0)->out);

    /* Its 25 rounds of 4 pages. */
    assert_between(
        json_number(json_row(rows, "event", "page-faults", "worker", "brief"), "reference"), 100,
        150);
    cr_assert_gt(json_rows_where(rows, "result", "ok").count, 0, "%s", rows.text);
    cr_assert(!has_cgroups());
}

Test(self_test, an_interrupt_leaves_nothing)
{
    struct process *run = start_program(SELF_TEST);

    cr_assert(eventually(60, has_cgroups() || !process_is_running(run)));
    process_stop(run, SIGINT);
    cr_assert(!has_cgroups());
}

Test(self_test, without_root_it_says_what_it_needs)
{
    assert_contains(assert_status(run_as_nobody(SELF_TEST), 1)->err, "needs root");
}
