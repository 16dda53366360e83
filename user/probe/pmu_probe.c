#include "probe/probe.h"

#include <fnmatch.h>
#include <string.h>

#include "event/event.h"

enum {
    LISTED_EVENTS_TRIED = 8,
    COUNTERS_TRIED = 64,     /* more than any PMU has */
    SAMPLE_PERIOD = 1 << 20, /* IBS takes only multiples of 16 */
    HIGHEST_PRECISE_LEVEL = 3,
    IBS_PRECISE_LEVELS = 1 << 1 | 1 << 2,
};

static const struct {
    const char *pattern, *reason;
} skipped_pmus[] = {
    {"intel_pt", "hardware tracer"},  {"intel_bts", "hardware tracer"},
    {"cs_etm", "hardware tracer"},    {"arm_spe*", "hardware tracer"},
    {"hisi_ptt*", "hardware tracer"}, {"[ku]probe", "needs a place to probe"},
};

struct prober {
    const struct machine *machine;
    const struct probe_kernel *kernel;
    struct pmu_report *report;
    struct event_list candidates;
    struct perf_event_attr attr; /* of the candidate that opened */
    uint32_t cpu;
};

static bool is_denial(int result)
{
    return result == -EACCES || result == -EPERM;
}

/* Whether a failure is the driver's answer, and not a lack of privileges or resources. */
static bool is_verdict(int result)
{
    return result == -EINVAL || result == -EOPNOTSUPP || result == -ENOENT || result == -ENODEV ||
           result == -ENXIO;
}

static enum answer answer_of(int result)
{
    if (result >= 0)
        return ANSWER_YES;
    return is_verdict(result) ? ANSWER_NO : ANSWER_UNKNOWN;
}

/* A name that does not resolve is only one candidate fewer. */
static int offer(struct prober *prober, const char *text, struct error *err)
{
    const struct pmu *pmu = prober->report->pmu;
    const bool one_of_several =
        pmu->kind == PMU_CORE && machine_core_pmu_count(prober->machine) > 1;
    const struct event_context context = {.machine = prober->machine,
                                          .core_pmu = one_of_several ? pmu->name : NULL};
    const int result = event_list_resolve(&prober->candidates, &context, text, err);

    return result == -ENOMEM ? result : 0;
}

static int offer_terms(struct prober *prober, const char *terms, struct error *err)
{
    const char *text =
        arena_printf(&prober->candidates.arena, "%s/%s/", prober->report->pmu->name, terms);

    return text ? offer(prober, text, err) : error_no_memory(err);
}

static int offer_listed(struct prober *prober, struct error *err)
{
    const struct pmu_event *events = NULL;
    size_t count = 0;
    int result = pmu_events(prober->report->pmu, &events, &count, err);

    for (size_t i = 0; i < count && i < LISTED_EVENTS_TRIED && result == 0; i++)
        result = offer_terms(prober, events[i].name, err);
    return result;
}

static int list_candidates(struct prober *prober, struct error *err)
{
    const struct pmu *pmu = prober->report->pmu;
    int result = 0;

    if (pmu->type == PERF_TYPE_TRACEPOINT)
        return offer(prober, "sched:sched_switch", err);
    if (pmu->type == PERF_TYPE_BREAKPOINT)
        return offer(prober, "mem:0x1000:w", err);
    if (pmu->kind == PMU_CORE)
        result = offer(prober, "cycles", err);
    /* What an uncore PMU lists is often its fixed counter, of which there is only one. */
    if (pmu->kind == PMU_UNCORE)
        result = offer_terms(prober, "config=0", err);
    if (result == 0)
        result = offer_listed(prober, err);
    return result == 0 && pmu->kind == PMU_OTHER ? offer_terms(prober, "config=0", err) : result;
}

/* Many PMUs refuse any exclude bit, so none is set unless privileges call for it. */
static struct perf_event_attr attr_of(const struct prober *prober, const struct event *event)
{
    struct counter_key key = event->instances[0].key;
    struct perf_event_attr attr;

    key.exclude = prober->cpu == PROBE_THIS_THREAD ? EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR : 0;
    counter_key_to_attr(&key, &attr);
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.disabled = 1;
    return attr;
}

/* Returns 0 or a negative errno. */
static int try_open(const struct prober *prober, bool sampling, uint32_t precise)
{
    const struct probe_kernel *kernel = prober->kernel;
    struct perf_event_attr attr = prober->attr;

    attr.sample_period = sampling ? SAMPLE_PERIOD : 0;
    attr.precise_ip = precise & HIGHEST_PRECISE_LEVEL;

    const int fd = kernel->open(kernel->context, &attr, prober->cpu, -1);

    if (fd < 0)
        return fd;
    kernel->close(kernel->context, fd);
    return 0;
}

/* Leaves in `attr` the first candidate that counts or samples. Returns the most telling refusal. */
static int find_event(struct prober *prober)
{
    int refusal = -ENOENT;

    ARRAY_FOR_EACH(event, &prober->candidates.events) {
        prober->attr = attr_of(prober, event);

        const int counting = try_open(prober, false, 0), sampling = try_open(prober, true, 0);

        if (counting == 0 || sampling == 0) {
            prober->report->counts = answer_of(counting);
            prober->report->samples = answer_of(sampling);
            return 0;
        }
        if (is_verdict(refusal))
            refusal = is_verdict(counting) ? sampling : counting;
    }
    return refusal;
}

static void probe_precision(const struct prober *prober)
{
    struct pmu_report *report = prober->report;
    const bool has_ibs = machine_find_pmu(prober->machine, "ibs_op") != NULL;

    if (report->samples != ANSWER_YES) {
        report->precision =
            report->samples == ANSWER_NO ? PRECISION_NO_SAMPLING : PRECISION_UNKNOWN;
        return;
    }
    /* The kernel hands core events of levels 1 and 2 to ibs_op, whatever caps/max_precise says. */
    if (has_ibs && (report->pmu->kind == PMU_CORE || strcmp(report->pmu->name, "ibs_op") == 0)) {
        report->precision = PRECISION_KNOWN;
        report->precise_levels = IBS_PRECISE_LEVELS;
        return;
    }
    /* A PMU that only samples refuses the next test for that reason, whatever the level. */
    if (report->counts != ANSWER_YES)
        return;

    const enum answer without_samples = answer_of(try_open(prober, false, 1));
    uint32_t levels = 0;

    if (without_samples != ANSWER_NO) {
        report->precision = without_samples == ANSWER_YES ? PRECISION_IGNORED : PRECISION_UNKNOWN;
        return;
    }
    for (uint32_t level = 1; level <= HIGHEST_PRECISE_LEVEL; level++) {
        const enum answer taken = answer_of(try_open(prober, true, level));

        if (taken == ANSWER_UNKNOWN)
            return;
        levels |= taken == ANSWER_YES ? 1U << level : 0;
    }
    report->precision = PRECISION_MEASURED;
    report->precise_levels = levels;
}

static enum answer probe_bpf(const struct prober *prober)
{
    const struct probe_kernel *kernel = prober->kernel;
    const int fd = kernel->open(kernel->context, &prober->attr, prober->cpu, -1);

    if (fd < 0)
        return ANSWER_UNKNOWN;

    const int result = kernel->bpf_can_read(kernel->context, fd);

    kernel->close(kernel->context, fd);
    return answer_of(result);
}

/*
 * Grows a group until it no longer runs. That it opens proves too little: the kernel checks
 * a group against an empty PMU, without the watchdog's or anyone else's pinned events.
 */
static uint32_t count_free(const struct prober *prober, struct perf_event_attr attr)
{
    const struct probe_kernel *kernel = prober->kernel;
    int fds[COUNTERS_TRIED];
    uint32_t opened = 0, running = 0;
    int result = 0;

    while (opened == running && opened < COUNTERS_TRIED) {
        attr.disabled = opened == 0;
        result = kernel->open(kernel->context, &attr, prober->cpu, opened ? fds[0] : -1);
        if (result < 0)
            break;
        fds[opened++] = result;
        running += kernel->runs(kernel->context, fds[0]);
    }
    for (uint32_t i = opened; i > 0; i--)
        kernel->close(kernel->context, fds[i - 1]);
    if (opened == 0 || (result < 0 && !is_verdict(result) && result != -ENOSPC))
        return COUNTERS_UNKNOWN;
    return running == COUNTERS_TRIED ? COUNTERS_UNLIMITED : running;
}

static int probe_free_counters(struct prober *prober, struct error *err)
{
    /* Events that no fixed counter takes; an emulated Arm PMU has only the second. */
    static const char *const generic_events[] = {"branch-misses", "instructions"};
    struct pmu_report *report = prober->report;
    const struct pmu *pmu = report->pmu;
    int result = 0;

    if (counts_in_software(pmu->type)) {
        report->free_counters = COUNTERS_UNLIMITED;
        return 0;
    }
    if (pmu->kind != PMU_CORE) {
        report->free_counters = count_free(prober, prober->attr);
        return 0;
    }
    /* This thread may be on the other kind of core, where the group is not even tried. */
    if (report->own_tasks_only && machine_core_pmu_count(prober->machine) > 1)
        return 0;
    prober->candidates.events.count = 0;
    for (size_t i = 0; i < LENGTH_OF(generic_events) && result == 0; i++)
        result = offer(prober, generic_events[i], err);
    ARRAY_FOR_EACH(event, &prober->candidates.events) {
        if (report->free_counters == COUNTERS_UNKNOWN)
            report->free_counters = count_free(prober, attr_of(prober, event));
    }
    return result;
}

static int probe_candidates(struct prober *prober, struct error *err)
{
    struct pmu_report *report = prober->report;
    int refusal = find_event(prober);

    if (is_denial(refusal) && report->pmu->kind != PMU_UNCORE) {
        prober->cpu = PROBE_THIS_THREAD;
        report->own_tasks_only = find_event(prober) == 0;
        refusal = report->own_tasks_only ? 0 : refusal;
    }
    report->refusal = -refusal;
    if (refusal < 0)
        return 0;
    probe_precision(prober);
    if (report->counts != ANSWER_YES) {
        report->bpf_reads = report->counts;
        return 0;
    }

    const int result = probe_free_counters(prober, err);

    /* Last, because the map lets go of its event only some time after it is closed. */
    if (!report->own_tasks_only)
        report->bpf_reads = probe_bpf(prober);
    return result;
}

static const char *reason_to_skip(const struct pmu *pmu)
{
    for (size_t i = 0; i < LENGTH_OF(skipped_pmus); i++) {
        if (fnmatch(skipped_pmus[i].pattern, pmu->name, 0) == 0)
            return skipped_pmus[i].reason;
    }
    return NULL;
}

int pmu_probe(struct pmu_report *out, const struct machine *machine, const struct pmu *pmu,
              const struct probe_kernel *kernel, struct error *err)
{
    struct prober prober = {.machine = machine, .kernel = kernel, .report = out};
    struct cpu_set cpus = pmu->cpus;

    *out = (struct pmu_report){
        .pmu = pmu, .skipped = reason_to_skip(pmu), .free_counters = COUNTERS_UNKNOWN};
    cpu_set_intersect(&cpus, &machine->online);
    prober.cpu = cpu_set_next(&cpus, 0);
    if (!out->skipped && prober.cpu == CPU_LIMIT)
        out->skipped = "none of its CPUs is online";
    if (out->skipped)
        return 0;

    int result = list_candidates(&prober, err);

    if (result == 0 && prober.candidates.events.count == 0)
        out->skipped = "none of its events can be looked up";
    else if (result == 0)
        result = probe_candidates(&prober, err);
    event_list_free(&prober.candidates);
    return result;
}
