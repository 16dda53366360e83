// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * A server's PMUs for a guest that has none. They are registered with the real perf core, which
 * groups, rotates, pins and migrates their events; only the counting is made up. For tests alone.
 *
 * Core events count while a task runs, per nanosecond; `umask` only tells copies apart:
 *
 *   0x3c cycles         3, or 2 on cpu_atom
 *   0xc0 instructions   1 + the task's nice value, so that each cgroup can have its own rate
 *   0xc4 branches       a quarter of instructions
 *   0xc5 branch-misses  a 64th of instructions
 *   0x10                as instructions, on the first counter only
 *   0x03                as instructions, on a pair of counters
 *
 * A task named "vcpu" is taken to run a virtual machine's guest.
 *
 * Uncore events count all the time, per nanosecond and socket: cas_count_read 1/16 and
 * cas_count_write 1/32 in each of two boxes, and 50 W of energy-pkg; all twice that on socket 1.
 * thermal/margin/ is a gauge that reads 40 + the CPU's number.
 */
#include <linux/cpuhotplug.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/sched/clock.h>
#include <linux/tracepoint.h>
#include <linux/version.h>

static bool hybrid;
module_param(hybrid, bool, 0444);
MODULE_PARM_DESC(hybrid, "cpu_core on the even CPUs and cpu_atom on the odd ones, instead of cpu");

static unsigned int counters = 4;
module_param(counters, uint, 0444);
MODULE_PARM_DESC(counters, "of a core; cpu_atom has one fewer");

static bool lax;
module_param(lax, bool, 0444);
MODULE_PARM_DESC(lax, "leave a disabled leader out of a group's validation, as Arm's driver does");

static bool host_only;
module_param(host_only, bool, 0444);
MODULE_PARM_DESC(host_only, "refuse core events without exclude_guest, as Apple's driver does");

enum {
    EVENT_MASK = 0xff,
    EVENT_PAIR = 0x03,
    EVENT_FIRST_ONLY = 0x10,
    EVENT_CYCLES = 0x3c,
    EVENT_INSTRUCTIONS = 0xc0,
    EVENT_BRANCHES = 0xc4,
    EVENT_BRANCH_MISSES = 0xc5,
    EVENT_CAS_READ = 0x04,
    EVENT_CAS_WRITE = 0x05,
    EVENT_ENERGY = 0x02,
    EVENT_MARGIN = 0x07,
    BOX_COUNTERS = 2,
};

enum kind {
    KIND_CORE,
    KIND_UNCORE,
    KIND_GAUGE
};

struct load {
    u32 counters, first_only;
};

struct standin {
    struct pmu pmu;
    const char *name; /* NULL if this one is not wanted */
    enum kind kind;
    const struct attribute_group **attributes;
    u32 counters, cycles_per_ns;
    struct cpumask cpus;
    struct load __percpu *load;
    bool registered;
};

#define standin_of(p) container_of(p, struct standin, pmu)

/* What a CPU has done, as of `since`. The totals are by side: the host's, then a guest's. */
struct work {
    u64 since, busy_ns[2], instructions[2];
    u32 rate; /* of the task that runs; 0 for idle */
    bool guest;
    bool paused; /* while the perf core moves events on and off */
};

static DEFINE_PER_CPU(struct work, work);

static struct work *update_work(void)
{
    struct work *own = this_cpu_ptr(&work);
    const u64 now = local_clock();

    if (own->rate && !own->paused) {
        own->busy_ns[own->guest] += now - own->since;
        own->instructions[own->guest] += own->rate * (now - own->since);
    }
    own->since = now;
    return own;
}

/* Nothing counts while the other probes run, so that all that BPF reads there agree. */
static void before_switch(void *data, bool preempt, struct task_struct *prev,
                          struct task_struct *next, unsigned int prev_state)
{
    update_work()->rate = 0;
}

static void after_switch(void *data, bool preempt, struct task_struct *prev,
                         struct task_struct *next, unsigned int prev_state)
{
    struct work *own = update_work();

    own->rate = is_idle_task(next) ? 0 : 1 + max(task_nice(next), 0);
    own->guest = strcmp(next->comm, "vcpu") == 0;
}

static void standin_disable(struct pmu *pmu)
{
    update_work()->paused = true;
}

static void standin_enable(struct pmu *pmu)
{
    update_work()->paused = false;
}

static u64 sum_sides(const struct perf_event *event, const u64 sides[2])
{
    return (event->attr.exclude_host ? 0 : sides[0]) + (event->attr.exclude_guest ? 0 : sides[1]);
}

static u64 core_register(const struct perf_event *event)
{
    const struct work *own = update_work();
    const u64 instructions = sum_sides(event, own->instructions);

    switch (event->hw.config) {
    case EVENT_CYCLES:
        return sum_sides(event, own->busy_ns) * standin_of(event->pmu)->cycles_per_ns;
    case EVENT_BRANCHES:
        return instructions / 4;
    case EVENT_BRANCH_MISSES:
        return instructions / 64;
    default:
        return instructions;
    }
}

static u64 uncore_register(const struct perf_event *event)
{
    const u64 time = ktime_get_mono_fast_ns() * (1 + topology_physical_package_id(event->cpu));

    if (event->hw.config == EVENT_ENERGY)
        return time * 50;
    return event->hw.config == EVENT_CAS_READ ? time / 16 : time / 32;
}

static u64 read_register(const struct perf_event *event)
{
    return standin_of(event->pmu)->kind == KIND_CORE ? core_register(event)
                                                     : uncore_register(event);
}

static void standin_read(struct perf_event *event)
{
    if (standin_of(event->pmu)->kind == KIND_GAUGE) {
        local64_set(&event->count, 40 + smp_processor_id());
    } else if (!(event->hw.state & PERF_HES_STOPPED)) {
        const u64 now = read_register(event);

        local64_add(now - local64_xchg(&event->hw.prev_count, now), &event->count);
    }
}

static void standin_start(struct perf_event *event, int flags)
{
    event->hw.state = 0;
    if (standin_of(event->pmu)->kind != KIND_GAUGE)
        local64_set(&event->hw.prev_count, read_register(event));
}

static void standin_stop(struct perf_event *event, int flags)
{
    standin_read(event);
    event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

/* `sign` is 1 or -1. Returns whether the load fits. */
static bool change_load(struct load *load, const struct perf_event *event, int sign)
{
    load->counters += sign * (event->hw.config == EVENT_PAIR ? 2 : 1);
    load->first_only += sign * (event->hw.config == EVENT_FIRST_ONLY);
    return load->counters <= standin_of(event->pmu)->counters && load->first_only <= 1;
}

static int standin_add(struct perf_event *event, int flags)
{
    const struct standin *standin = standin_of(event->pmu);
    struct load *load = this_cpu_ptr(standin->load);

    if (standin->kind == KIND_CORE && !cpumask_test_cpu(smp_processor_id(), &standin->cpus))
        return -ENOENT;
    if (!change_load(load, event, 1)) {
        change_load(load, event, -1);
        return -EAGAIN;
    }
    event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
    if (flags & PERF_EF_START)
        standin_start(event, 0);
    return 0;
}

static void standin_del(struct perf_event *event, int flags)
{
    standin_stop(event, PERF_EF_UPDATE);
    change_load(this_cpu_ptr(standin_of(event->pmu)->load), event, -1);
}

/* Like every real driver, against a PMU that nobody else uses. */
static bool group_fits(struct perf_event *event)
{
    struct perf_event *leader = event->group_leader, *sibling;
    struct load load = {0};

    if (leader != event) {
        if (leader->pmu == event->pmu && !(lax && leader->state == PERF_EVENT_STATE_OFF))
            change_load(&load, leader, 1);
        for_each_sibling_event(sibling, leader) {
            if (sibling->pmu == event->pmu)
                change_load(&load, sibling, 1);
        }
    }
    return change_load(&load, event, 1);
}

static int init_core_event(const struct standin *standin, struct perf_event *event)
{
    static const u8 legacy[] = {
        [PERF_COUNT_HW_CPU_CYCLES] = EVENT_CYCLES,
        [PERF_COUNT_HW_INSTRUCTIONS] = EVENT_INSTRUCTIONS,
        [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = EVENT_BRANCHES,
        [PERF_COUNT_HW_BRANCH_MISSES] = EVENT_BRANCH_MISSES,
    };
    const u64 config = event->attr.config & PERF_HW_EVENT_MASK;

    if (event->cpu >= 0 && !cpumask_test_cpu(event->cpu, &standin->cpus))
        return -ENOENT;
    if (event->attr.type == PERF_TYPE_HARDWARE) {
        if (config >= ARRAY_SIZE(legacy) || !legacy[config])
            return -ENOENT;
        event->hw.config = legacy[config];
    }
    return host_only && !event->attr.exclude_guest ? -EOPNOTSUPP : 0;
}

static int init_uncore_event(const struct standin *standin, struct perf_event *event)
{
    if (event->cpu < 0)
        return -EINVAL;

    const unsigned int reader = cpumask_any_and(&standin->cpus, topology_core_cpumask(event->cpu));

    if (reader >= nr_cpu_ids)
        return -ENODEV;
    event->cpu = reader;
    return 0;
}

static int standin_event_init(struct perf_event *event)
{
    const struct standin *standin = standin_of(event->pmu);
    int result = 0;

    if (event->attr.type != event->pmu->type &&
        !(standin->kind == KIND_CORE && event->attr.type == PERF_TYPE_HARDWARE))
        return -ENOENT;
    event->hw.config = event->attr.config & EVENT_MASK;
    if (standin->kind == KIND_CORE)
        result = init_core_event(standin, event);
    else if (standin->kind == KIND_UNCORE)
        result = init_uncore_event(standin, event);
    if (result == 0 && is_sampling_event(event))
        return -EOPNOTSUPP;
    return result == 0 && !group_fits(event) ? -EINVAL : result;
}

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
static int runs_here(struct perf_event *event)
{
    return cpumask_test_cpu(smp_processor_id(), &standin_of(event->pmu)->cpus);
}
#else
static bool is_elsewhere(struct pmu *pmu, int cpu)
{
    return !cpumask_test_cpu(cpu, &standin_of(pmu)->cpus);
}
#endif

static ssize_t show_cpus(struct device *device, struct device_attribute *attribute, char *page)
{
    const struct pmu *pmu = dev_get_drvdata(device);

    return cpumap_print_to_pagebuf(true, page, &standin_of(pmu)->cpus);
}

static struct device_attribute cpus_file = __ATTR(cpus, 0444, show_cpus, NULL);
static struct device_attribute cpumask_file = __ATTR(cpumask, 0444, show_cpus, NULL);

#define TEXT(file, text)                                                                           \
    (&(struct perf_pmu_events_attr){                                                               \
        .attr = {.attr = {.name = file, .mode = 0444}, .show = perf_event_sysfs_show},             \
        .event_str = text}                                                                         \
          .attr.attr)
#define FOLDER(folder, ...)                                                                        \
    (&(const struct attribute_group){.name = folder,                                               \
                                     .attrs = (struct attribute *[]){__VA_ARGS__, NULL}})
#define FORMAT FOLDER("format", TEXT("event", "config:0-7"), TEXT("umask", "config:8-15"))
#define CORE_EVENTS                                                                                \
    FOLDER("events", TEXT("cpu-cycles", "event=0x3c"), TEXT("instructions", "event=0xc0"),         \
           TEXT("branch-instructions", "event=0xc4"), TEXT("branch-misses", "event=0xc5"))

static const struct attribute_group *core_files[] = {FORMAT, CORE_EVENTS, NULL};
static const struct attribute_group *hybrid_files[] = {FORMAT, CORE_EVENTS,
                                                       FOLDER(NULL, &cpus_file.attr), NULL};
static const struct attribute_group *box_files[] = {
    FORMAT, FOLDER(NULL, &cpumask_file.attr),
    FOLDER("events", TEXT("cas_count_read", "event=0x04"),
           TEXT("cas_count_read.scale", "6.103515625e-5"), TEXT("cas_count_read.unit", "MiB"),
           TEXT("cas_count_write", "event=0x05"), TEXT("cas_count_write.scale", "6.103515625e-5"),
           TEXT("cas_count_write.unit", "MiB")),
    NULL};
static const struct attribute_group *power_files[] = {
    FORMAT, FOLDER(NULL, &cpumask_file.attr),
    FOLDER("events", TEXT("energy-pkg", "event=0x02"), TEXT("energy-pkg.scale", "1e-9"),
           TEXT("energy-pkg.unit", "Joules"), TEXT("energy-pkg.per-pkg", "1")),
    NULL};
static const struct attribute_group *gauge_files[] = {FORMAT,
                                                      FOLDER("events", TEXT("margin", "event=0x07"),
                                                             TEXT("margin.unit", "C"),
                                                             TEXT("margin.snapshot", "1")),
                                                      NULL};

static struct standin standins[] = {
    {.name = "cpu", .kind = KIND_CORE, .attributes = core_files, .cycles_per_ns = 3},
    {.kind = KIND_CORE, .attributes = hybrid_files, .cycles_per_ns = 2},
    {.name = "uncore_imc_0",
     .kind = KIND_UNCORE,
     .attributes = box_files,
     .counters = BOX_COUNTERS},
    {.name = "uncore_imc_1",
     .kind = KIND_UNCORE,
     .attributes = box_files,
     .counters = BOX_COUNTERS},
    {.name = "power", .kind = KIND_UNCORE, .attributes = power_files, .counters = U32_MAX},
    {.name = "thermal", .kind = KIND_GAUGE, .attributes = gauge_files, .counters = U32_MAX},
};

#define for_each_standin(each)                                                                     \
    for (struct standin *each = standins; each < standins + ARRAY_SIZE(standins); each++)

static int on_cpu_online(unsigned int cpu)
{
    for_each_standin(standin) {
        if (standin->kind == KIND_UNCORE &&
            !cpumask_intersects(&standin->cpus, topology_core_cpumask(cpu)))
            cpumask_set_cpu(cpu, &standin->cpus);
    }
    return 0;
}

/* A box's events move to another CPU of its socket. */
static int on_cpu_offline(unsigned int cpu)
{
    const unsigned int heir = cpumask_any_but(topology_core_cpumask(cpu), cpu);

    for_each_standin(standin) {
        if (standin->kind != KIND_UNCORE || !cpumask_test_and_clear_cpu(cpu, &standin->cpus) ||
            heir >= nr_cpu_ids)
            continue;
        cpumask_set_cpu(heir, &standin->cpus);
        perf_pmu_migrate_context(&standin->pmu, cpu, heir);
    }
    return 0;
}

static int register_standin(struct standin *standin)
{
    const bool core = standin->kind == KIND_CORE;

    standin->load = alloc_percpu(struct load);
    if (!standin->load)
        return -ENOMEM;
    standin->pmu = (struct pmu){
        .module = THIS_MODULE,
        .attr_groups = standin->attributes,
        .task_ctx_nr = core                          ? perf_hw_context
                       : standin->kind == KIND_GAUGE ? perf_sw_context
                                                     : perf_invalid_context,
        .capabilities = core ? PERF_PMU_CAP_EXTENDED_HW_TYPE : PERF_PMU_CAP_NO_EXCLUDE,
        .event_init = standin_event_init,
        .add = standin_add,
        .del = standin_del,
        .start = standin_start,
        .stop = standin_stop,
        .read = standin_read,
    };
    if (core) {
        standin->pmu.pmu_disable = standin_disable;
        standin->pmu.pmu_enable = standin_enable;
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
        standin->pmu.capabilities |= PERF_PMU_CAP_HETEROGENEOUS_CPUS;
        standin->pmu.filter_match = runs_here;
#else
        standin->pmu.filter = is_elsewhere;
#endif
    }

    const int result =
        perf_pmu_register(&standin->pmu, standin->name, standin == standins ? PERF_TYPE_RAW : -1);

    standin->registered = result == 0;
    return result;
}

static struct tracepoint *sched_switch;
static int hotplug_state;

static void find_sched_switch(struct tracepoint *tracepoint, void *unused)
{
    if (strcmp(tracepoint->name, "sched_switch") == 0)
        sched_switch = tracepoint;
}

static void standin_exit(void)
{
    if (hotplug_state > 0)
        cpuhp_remove_state_nocalls(hotplug_state);
    for_each_standin(standin) {
        if (standin->registered)
            perf_pmu_unregister(&standin->pmu);
        free_percpu(standin->load);
    }
    tracepoint_probe_unregister(sched_switch, before_switch, NULL);
    tracepoint_probe_unregister(sched_switch, after_switch, NULL);
    tracepoint_synchronize_unregister();
}

static int __init standin_init(void)
{
    unsigned int cpu;

    standins[0].counters = counters;
    standins[1].counters = counters - 1;
    if (hybrid) {
        standins[0].name = "cpu_core";
        standins[0].attributes = hybrid_files;
        standins[1].name = "cpu_atom";
    }
    for_each_possible_cpu(cpu)
        cpumask_set_cpu(cpu, &standins[hybrid ? cpu % 2 : 0].cpus);
    for_each_kernel_tracepoint(find_sched_switch, NULL);

    int result = tracepoint_probe_register_prio(sched_switch, after_switch, NULL, 0);

    if (result < 0)
        return result;
    result = tracepoint_probe_register_prio(sched_switch, before_switch, NULL, INT_MAX);
    for_each_standin(standin) {
        if (result == 0 && standin->name)
            result = register_standin(standin);
    }
    if (result == 0)
        result = hotplug_state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "perf/standin:online",
                                                   on_cpu_online, on_cpu_offline);
    if (result < 0)
        standin_exit();
    return min(result, 0);
}

module_init(standin_init);
module_exit(standin_exit);
MODULE_DESCRIPTION("Stand-in PMUs for cgtally's tests");
MODULE_LICENSE("Dual MIT/GPL");
