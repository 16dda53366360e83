#include <sched.h>
#include <string.h>
#include <sys/mount.h>

#include "machine/machine.h"
#include "support/process.h"
#include "support/scratch.h"

/* A mount namespace of the test's own, with tracefs nowhere in it. */
static void hide_tracefs(void)
{
    require_root();
    require(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0,
            "cannot make a mount namespace");
    umount2("/sys/kernel/tracing", MNT_DETACH);
    umount2("/sys/kernel/debug", MNT_DETACH);
    require(!strstr(read_text("/proc/thread-self/mountinfo"), " tracefs "),
            "tracefs is mounted in an unusual place");
}

Test(tracefs, ids_are_found_without_leaving_a_mount)
{
    struct tracepoint_list list = {0};
    struct machine *machine;
    struct error err;

    hide_tracefs();
    cr_assert_eq(machine_load(&machine, &MACHINE_ROOTS_DEFAULT, NULL, &err), 0, "%s", err.text);
    cr_assert_eq(machine_find_tracepoints(machine, "sched", "sched_switch", &list, &err), 0, "%s",
                 err.text);
    cr_assert_eq(list.found.count, 1);
    cr_assert_null(strstr(read_text("/proc/thread-self/mountinfo"), " tracefs "));

    cr_assert_eq(mount("nodev", "/sys/kernel/tracing", "tracefs", 0, NULL), 0);
    cr_assert_str_eq(textf("%ju\n", (uintmax_t)list.found.items[0]->id),
                     read_text("/sys/kernel/tracing/events/sched/sched_switch/id"));
    array_free(&list.found);
    machine_free(machine);
}

Test(tracefs, a_user_is_told_what_to_mount)
{
    hide_tracefs();
    assert_contains(assert_status(run_as_nobody(CGTALLY, "list", "tracepoints"), 1)->err,
                    "mount -t tracefs");
    assert_contains(assert_status(run_as_nobody(CGTALLY, "list", "events", "faults"), 0)->out,
                    "page-faults");
}
