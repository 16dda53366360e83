/* The self-test's work, and each worker's own count of it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/self_test/self_test.h"
#include "count/counter_open.h"
#include "probe/probe.h"

enum {
    LOOPS_PER_ROUND = 50000,
    PAGES_PER_ROUND = 4,
    CORE_KIND_LIMIT = 4,
};

/* The pauses have no factor in common with each other or with the kernel's tick. */
const struct worker workers[WORKER_COUNT] = {
    {"busy", WORKER_BUSY, 500, 0},        {"light-1", WORKER_LIGHT, 350, 1709},
    {"light-2", WORKER_LIGHT, 260, 2311}, {"light-3", WORKER_LIGHT, 200, 3001},
    {"brief", WORKER_BRIEF, 25, 0},
};

/* One counter for each kind of core. */
struct reference {
    int fds[CORE_KIND_LIMIT];
    uint32_t count; /* 0 if it cannot be had */
};

/* Pinned, so that it never takes turns. The descriptors go with the process. */
static struct reference open_reference(const struct plan *plan, const struct plan_event *event)
{
    struct reference reference = {0};

    for (uint32_t i = 0; i < event->counter_count && i < CORE_KIND_LIMIT; i++) {
        struct perf_event_attr attr;

        counter_key_to_attr(&plan->counters[event->counters[i]].key, &attr);
        attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        attr.pinned = 1;
        reference.fds[i] = running_kernel.open(NULL, &attr, PROBE_THIS_THREAD, -1);
        if (reference.fds[i] < 0)
            return (struct reference){0};
        reference.count++;
    }
    return reference;
}

static bool read_reference(const struct reference *reference, uint64_t *total)
{
    *total = 0;
    for (uint32_t i = 0; i < reference->count; i++) {
        struct reading reading;

        if (!counter_read(reference->fds[i], &reading))
            return false;
        *total += reading.count;
    }
    return reference->count > 0;
}

static bool work(const struct worker *worker, uint32_t rounds)
{
    const size_t page = (size_t)getpagesize();

    for (uint32_t round = 0; round < rounds; round++) {
        char *pages = mmap(NULL, PAGES_PER_ROUND * page, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (pages == MAP_FAILED)
            return false;
        for (size_t i = 0; i < PAGES_PER_ROUND; i++)
            ((volatile char *)pages)[i * page] = 1;
        munmap(pages, PAGES_PER_ROUND * page);
        for (register uint32_t left = LOOPS_PER_ROUND; left > 0; left--)
            __asm__ volatile("");
        if (worker->pause_us)
            usleep(worker->pause_us);
    }
    return true;
}

static bool join(int procs_fd)
{
    return write(procs_fd, "0", 1) == 1;
}

void worker_run(const struct worker *worker, int parent, const struct plan *plan,
                uint32_t event_count, struct worker_report *report)
{
    struct reference references[REFERENCE_LIMIT];
    uint64_t starts[REFERENCE_LIMIT], ends[REFERENCE_LIMIT];
    bool counted[REFERENCE_LIMIT];
    char path[NAME_MAX];

    snprintf(path, sizeof(path), "%s/cgroup.procs", worker->name);

    const int outside = openat(parent, "cgroup.procs", O_WRONLY | O_CLOEXEC);
    const int inside = outside < 0 ? -1 : openat(parent, path, O_WRONLY | O_CLOEXEC);

    /* A first round outside its cgroup takes the page faults that follow a fork. */
    bool done = inside >= 0 && join(outside) && work(worker, 1);

    for (uint32_t i = 0; done && i < event_count; i++)
        references[i] = open_reference(plan, &plan->events[i]);
    for (uint32_t i = 0; done && i < event_count; i++)
        counted[i] = read_reference(&references[i], &starts[i]);
    done = done && join(inside) && work(worker, worker->rounds) && join(outside);
    for (uint32_t i = 0; done && i < event_count; i++)
        counted[i] = read_reference(&references[i], &ends[i]) && counted[i];
    if (done && worker->kind == WORKER_BRIEF)
        done = unlinkat(parent, worker->name, AT_REMOVEDIR) == 0;
    report->failure = done ? 0 : errno;
    for (uint32_t i = 0; done && i < event_count; i++) {
        report->counts[i] = ends[i] - starts[i];
        report->counted[i] = counted[i];
    }
}
