/* Tries the loaded programs on one CPU before the hook is attached: are they right, and cheap? */
#include "count/bpf/counters.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "count/counter_open.h"

enum {
    TIMINGS = 5,
    /* A PMU's register is read in some 50 ns. A trap to the hypervisor takes 1,000 or more. */
    SLOW_READ_NS = 700,
};

/* A fault, so that the usual counters have more than 0 to agree on. */
static void warm_up(void)
{
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (page != MAP_FAILED) {
        *(volatile char *)page = 1;
        munmap(page, 1);
    }
}

/* BPF must have found the right event, and its load must lie between two read()s. */
static bool load_agrees(const struct bpf_counters *counters, uint32_t cpu, uint32_t counter)
{
    const struct counter_layout *layout = &counters->layouts[counter];
    const int fd = counters->by_cpu[cpu].fds[counter];
    struct reading before, after;
    uint64_t id;

    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0 ||
        program_control(counters->program, cpu, CONTROL_EVENT_ID, layout->index) != (uint32_t)id ||
        !counter_read(fd, &before) ||
        program_control(counters->program, cpu, CONTROL_REBASE, 0) < 0 || !counter_read(fd, &after))
        return false;

    /* CONTROL_REBASE wrote it, and no hook is attached that could write it again. */
    const uint64_t loaded = program_state_entry(counters->program, cpu, STATE_LAST)[layout->word];

    return before.count <= loaded && loaded <= after.count;
}

static bool loads_agree(const struct bpf_counters *counters, uint32_t cpu)
{
    bool agree = true;

    warm_up();
    for (uint32_t i = 0; agree && i < counters->context->options->counter_count; i++) {
        if (counters->layouts[i].method == METHOD_DIRECT && counters->by_cpu[cpu].fds[i] >= 0)
            agree = load_agrees(counters, cpu, i);
    }
    return agree;
}

static void warn_of_slow_reads(const struct bpf_counters *counters, uint32_t cpu)
{
    const struct collector_options *options = counters->context->options;
    int64_t fastest_ns = INT64_MAX;
    uint32_t reads = 0;

    for (uint32_t i = 0; i < options->counter_count; i++) {
        reads += counters->layouts[i].method >= METHOD_HELPER &&
                 counters->by_cpu[cpu].fds[i] >= 0 &&
                 counter_can_multiplex(&options->counters[i].key);
    }
    if (reads == 0)
        return;
    for (uint32_t i = 0; i < TIMINGS; i++) {
        const int64_t ns = program_control(counters->program, cpu, CONTROL_REBASE, 0);

        fastest_ns = MIN(fastest_ns, ns);
    }

    const bool slow = fastest_ns >= (int64_t)reads * SLOW_READ_NS && options->budget_percent <= 0;

    log_printf(options->log, slow ? LOG_LEVEL_NOTE : LOG_LEVEL_DEBUG,
               "reading %u hardware counter%s adds %.1f us to each switch between cgroups%s", reads,
               reads == 1 ? "" : "s", (double)fastest_ns / NS_PER_US,
               slow ? ", as when a hypervisor traps the reads; --budget 1 bounds that cost" : "");
}

int bpf_counters_try(const struct bpf_counters *counters, uint32_t cpu, struct error *err)
{
    const int *fds = counters->by_cpu[cpu].fds;
    const char *fault = NULL;
    const int64_t started = counters_switch(counters->context, fds, true) < 0
                                ? -EIO
                                : program_control(counters->program, cpu, CONTROL_START, 0);

    if (started == CONTROL_NO_RUN_QUEUE)
        fault = "BPF cannot find the run queue";
    else if (counters->config.direct_events > 0 && (started < 0 || !loads_agree(counters, cpu)))
        fault = "loading a count from BPF does not agree with read()";
    else
        warn_of_slow_reads(counters, cpu);
    /* Nothing is attached, so nothing races with this store. */
    program_cpu_state(counters->program, cpu)->counting = 0;
    counters_switch(counters->context, fds, false);
    if (!fault)
        return 0;
    error_set(err, ERROR_SYSTEM, 0, "%s", fault);
    return -EPROTO;
}
