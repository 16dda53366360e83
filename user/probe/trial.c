/* Tries groups on the running kernel, for the planner. */
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "count/counter_open.h"
#include "probe/probe.h"

enum {
    /* Programs that pin counters do so on every CPU, so a sample finds them. */
    CPUS_TRIED = 8,
};

/* The kernel rotates groups every 1 to 10 ms. */
#define AT_ONCE_NS    (NS_PER_MS / 10)
#define TURN_WAIT_NS  (250 * NS_PER_MS)
#define TOTAL_WAIT_NS (2 * NS_PER_SECOND)

/* One group on each CPU that is tried. */
struct groups {
    ARRAY(int) fds;
    int leaders[CPUS_TRIED];
    uint32_t count;
};

static int open_group(struct groups *groups, const struct counter_key *keys, uint32_t count,
                      uint32_t cpu)
{
    int leader = -1;

    if (!array_reserve(&groups->fds, groups->fds.count + count))
        return -ENOMEM;
    for (uint32_t i = 0; i < count; i++) {
        struct perf_event_attr attr;

        counter_key_to_attr(&keys[i], &attr);
        attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        attr.disabled = i == 0;
        if (cpu == PROBE_THIS_THREAD)
            attr.exclude_kernel = attr.exclude_hv = 1;

        const int fd = running_kernel.open(NULL, &attr, cpu, leader);

        if (fd < 0)
            return fd;
        groups->fds.items[groups->fds.count++] = fd;
        leader = i == 0 ? fd : leader;
    }
    groups->leaders[groups->count++] = leader;
    return 0;
}

static int open_groups(struct groups *groups, const struct counter_key *keys, uint32_t count,
                       const struct cpu_set *cpus)
{
    const uint32_t step = ((uint32_t)cpu_set_count(cpus) + CPUS_TRIED - 1) / CPUS_TRIED;
    uint32_t seen = 0;
    int result = 0;

    CPU_SET_FOR_EACH(cpu, cpus) {
        if (result == 0 && seen++ % step == 0)
            result = open_group(groups, keys, count, cpu);
    }
    return result;
}

static bool all_have_run(const struct groups *groups)
{
    for (uint32_t i = 0; i < groups->count; i++) {
        struct reading reading;

        if (!counter_read(groups->leaders[i], &reading) || reading.running == 0)
            return false;
    }
    return true;
}

/* A new group goes to the end of the kernel's list, so it runs at once only if there is room. */
static enum group_fate run_groups(struct trial_state *state, const struct groups *groups,
                                  bool waits)
{
    const struct timespec pause = clock_timespec(NS_PER_MS);
    bool at_once = true;

    for (uint32_t i = 0; i < groups->count; i++) {
        struct reading reading;

        if (ioctl(groups->leaders[i], PERF_EVENT_IOC_ENABLE, 0) < 0 ||
            !counter_read(groups->leaders[i], &reading))
            return FATE_UNKNOWN;
        at_once = at_once && reading.running > 0 && reading.enabled - reading.running < AT_ONCE_NS;
    }
    if (at_once)
        return FATE_RUNS;
    if (!waits)
        return FATE_NEVER_RUNS;
    for (uint64_t waited_ns = 0; !all_have_run(groups); waited_ns += NS_PER_MS) {
        if (waited_ns >= TURN_WAIT_NS)
            return FATE_NEVER_RUNS;
        if (state->waited_ns >= TOTAL_WAIT_NS)
            return FATE_UNKNOWN;
        nanosleep(&pause, NULL);
        state->waited_ns += NS_PER_MS;
    }
    return FATE_TAKES_TURNS;
}

enum group_fate trial_try_group(void *context, const struct counter_key *keys, uint32_t count,
                                const struct cpu_set *cpus, bool waits)
{
    struct trial_state *state = context;
    struct groups groups = {0};
    int result = open_groups(&groups, keys, count, cpus);
    enum group_fate fate = FATE_UNKNOWN;

    /* This thread stands for a CPU only if it cannot leave those that are asked about. */
    if ((result == -EACCES || result == -EPERM) && groups.fds.count == 0 &&
        cpu_set_equal(cpus, state->online))
        result = open_group(&groups, keys, count, PROBE_THIS_THREAD);
    if (result == -EINVAL || result == -ENOENT || result == -EOPNOTSUPP || result == -ENOSPC)
        fate = FATE_REFUSED;
    else if (result == 0 && groups.count > 0)
        fate = run_groups(state, &groups, waits);
    while (groups.fds.count > 0)
        close(groups.fds.items[--groups.fds.count]);
    array_free(&groups.fds);
    return fate;
}
