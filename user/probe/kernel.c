#include "probe/probe.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "count/bpf/support.h"
#include "count/counter_open.h"

enum {
    TURN_WAIT_MS = 250, /* the kernel rotates groups every 1 to 10 ms */
};

static int open_event(void *context, const struct perf_event_attr *attr, uint32_t cpu, int group_fd)
{
    const struct perf_target target = cpu == PROBE_THIS_THREAD
                                          ? (struct perf_target){PERF_TARGET_THREAD, CPU_ANY, 0}
                                          : (struct perf_target){PERF_TARGET_CPU, cpu, -1};

    struct perf_event_attr host_only = *attr;
    const int fd = perf_open(attr, target, group_fd);

    (void)context;
    if (fd != -EOPNOTSUPP || attr->exclude_host || attr->exclude_guest)
        return fd;
    /* Apple's driver takes nothing else. */
    host_only.exclude_guest = 1;

    const int second = perf_open(&host_only, target, group_fd);

    return second < 0 ? fd : second;
}

static void close_event(void *context, int fd)
{
    (void)context;
    close(fd);
}

static uint64_t time_running(int fd)
{
    struct reading reading;

    return counter_read(fd, &reading) ? reading.running : 0;
}

/*
 * A pinned group would answer at once, but could push out another process's pinned events for good.
 * This one waits for its turn.
 */
static bool group_runs(void *context, int leader_fd)
{
    const struct timespec pause = clock_timespec(NS_PER_MS);
    const uint64_t before = time_running(leader_fd);

    (void)context;
    if (ioctl(leader_fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
        return false;
    for (uint32_t ms = 0; ms < TURN_WAIT_MS && time_running(leader_fd) == before; ms++)
        nanosleep(&pause, NULL);
    return ioctl(leader_fd, PERF_EVENT_IOC_DISABLE, 0) == 0 && time_running(leader_fd) > before;
}

static int bpf_can_read(void *context, int fd)
{
    (void)context;
    return bpf_support_can_read(fd);
}

const struct probe_kernel running_kernel = {open_event, close_event, group_runs, bpf_can_read,
                                            NULL};
