#include "guest/standin.h"

#include <linux/perf_event.h>

#include "count/counter_open.h"

void standin_load(const char *parameters)
{
    require(layout_is("pmu"), "runs only in a guest with the stand-in PMUs: make test-guest");
    /* BPF's maps let go of the last test's events a little after it has ended. */
    cr_assert(eventually(
        30, run_shell("test ! -e /sys/module/standin_pmu || rmmod standin_pmu")->status == 0));
    assert_status(run_shell("insmod /standin_pmu.ko %s", parameters), 0);
}

void standin_add_rival(bool pinned)
{
    const struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
        .pinned = pinned,
    };

    for (uint32_t cpu = 0; cpu < STANDIN_CPUS; cpu++)
        cr_assert_geq(perf_open(&attr, cpu_target(cpu), -1), 0);
}
