#include "support/direct_count.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"

struct counter software_counter(uint32_t index, const char *name, uint64_t config)
{
    struct counter counter = {
        .key = {.pmu = "software", .type = PERF_TYPE_SOFTWARE, .config = {config}},
        .name = name,
        .unit = "",
        .scale = 1,
        .source = SOURCE_BPF,
        .leader = index,
    };
    char online[256];

    cr_assert_eq(file_read_small(online, sizeof(online), "/sys/devices/system/cpu/online"), 0);
    cr_assert_eq(cpu_set_parse(&counter.cpus, online), 0);
    return counter;
}

struct collector *collector_begin(struct collector_options options)
{
    struct collector *collector = NULL;
    struct error err;

    require_root();
    options.target = options.pid_count ? TARGET_TASKS : TARGET_CGROUPS;
    options.roots = MACHINE_ROOTS_DEFAULT;
    cr_assert_eq(collector_open(&collector, &options, &err), 0, "%s", err.text);
    cr_assert_eq(collector_enable(collector, ALL_COUNTERS, true, &err), 0, "%s", err.text);
    return collector;
}

const struct snapshot *collector_snapshot(struct collector *collector)
{
    const struct snapshot *snapshot = NULL;
    struct error err;

    cr_assert_eq(collector_take(collector, &snapshot, &err), 0, "%s", err.text);
    return snapshot;
}

bool collector_attend(struct collector *collector, uint32_t milliseconds)
{
    const uint64_t end = clock_now_ns() + milliseconds * NS_PER_MS;
    struct pollfd wait = {.fd = collector_fd(collector), .events = POLLIN};
    struct error err;

    for (uint64_t now = clock_now_ns(); now < end; now = clock_now_ns()) {
        const struct timespec left = clock_timespec(end - now);
        const int result =
            ppoll(&wait, 1, &left, NULL) > 0 ? collector_service(collector, &err) : 0;

        cr_assert_geq(result, 0, "%s", err.text);
        if (result > 0)
            return true;
    }
    return false;
}

uint64_t snapshot_sum(const struct snapshot *snapshot, uint32_t counter, uint32_t cpu)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < snapshot->cells.count; i++) {
        if (cpu == CPU_ANY || snapshot->cells.items[i].cpu == cpu)
            sum += snapshot_readings(snapshot, i)[counter].count;
    }
    return sum;
}

uint64_t snapshot_sum_of(const struct snapshot *snapshot, uint32_t counter, const char *path)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < snapshot->cells.count; i++) {
        const struct cell *cell = &snapshot->cells.items[i];
        const struct cgroup *owner = cgroup_tree_find(snapshot->tree, cell->owner);
        const bool is_its = owner && strcmp(owner->path, path) == 0;

        if (cell->shared && (is_its || cell->owner == OWNER_HOST))
            note_shared_slice();
        if (is_its)
            sum += snapshot_readings(snapshot, i)[counter].count;
    }
    return sum;
}
