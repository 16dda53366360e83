/* Closing the CPUs' slices, with as few interrupts as that takes. */
#include "count/bpf/counters.h"

#include <string.h>

#include "base/file.h"
#include "count/counter_open.h"

enum {
    /* Waking up for a flush counts a little. A clock, or polling for work, counts far more. */
    STILL_NS_PER_COUNT = 1000,
    SOFTIRQS_SIZE_LIMIT = 1 << 22,
};

/* Brings `times` up to date for the groups whose times BPF cannot read. */
static void read_cpu_times(const struct bpf_counters *counters, uint32_t cpu)
{
    struct counted_cpu *counted = &counters->by_cpu[cpu];

    for (uint32_t i = 0; i < counters->context->options->counter_count; i++) {
        struct reading total;

        if (counters->layouts[i].times != TIMES_OF_CPU ||
            counters->context->setups[i].leader != i || counted->fds[i] < 0)
            continue;
        if (!counter_read(counted->fds[i], &total)) {
            counted->times[i] = (struct reading){.enabled = 1, .state = READING_FAILED};
            continue;
        }
        counted->times[i] =
            (struct reading){0, total.enabled - counted->totals[i].enabled,
                             total.running - counted->totals[i].running, READING_OK};
        counted->totals[i] = total;
    }
}

void bpf_counters_resync(const struct bpf_counters *counters)
{
    CPU_SET_FOR_EACH(cpu, &counters->open) {
        if (program_control(counters->program, CPU_ANY, CONTROL_IS_IN_SYNC, cpu) != 1)
            program_control(counters->program, cpu, CONTROL_RESYNC, 0);
    }
}

/* Whether the counters that need their CPU all but stood still in idle, in the buffer just left. */
static bool stood_still(const struct bpf_counters *counters, uint32_t cpu)
{
    const struct tally_config *config = &counters->config;
    const uint64_t *idle =
        program_state_entry(counters->program, cpu, STATE_IDLE + (counters->buffer ^ 1));
    const uint64_t *count = idle + ENTRY_FIRST_EVENT + config->direct_events;

    for (uint32_t i = 0; i < config->helper_events + config->timed_events; i++) {
        if (*count >= idle[ENTRY_NS] / STILL_NS_PER_COUNT)
            return false;
        count += i < config->helper_events ? 1 : WORDS_WITH_TIMES;
    }
    return true;
}

/* /proc/softirqs has a heading, then a line for each kind with a column for each possible CPU. */
static void add_softirqs(const char *text, uint64_t *totals, uint32_t cpu_limit)
{
    for (char *at = strchr(text, ':'); at; at = strchr(at, ':')) {
        at++;
        for (uint32_t cpu = 0; cpu < cpu_limit; cpu++)
            totals[cpu] += strtoull(at, &at, 10);
    }
}

/* A CPU can work without a switch, for a network card or a timer. That shows in its softirqs. */
static struct cpu_set find_still_cpus(const struct bpf_counters *counters)
{
    struct cpu_set still = {0};
    struct buffer text = {0};
    bool any = false;

    CPU_SET_FOR_EACH(cpu, &counters->open)
        any = any || counters->by_cpu[cpu].stands_still;

    uint64_t *totals = any ? calloc(counters->cpu_limit, sizeof(*totals)) : NULL;

    if (totals && file_read(&text, SOFTIRQS_SIZE_LIMIT, "%s/softirqs",
                            counters->context->options->roots.procfs) == 0) {
        add_softirqs(buffer_text(&text), totals, counters->cpu_limit);
        CPU_SET_FOR_EACH(cpu, &counters->open) {
            struct counted_cpu *counted = &counters->by_cpu[cpu];

            if (counted->stands_still && counted->softirqs == totals[cpu])
                cpu_set_add(&still, cpu);
            counted->softirqs = totals[cpu];
        }
    }
    buffer_free(&text);
    free(totals);
    return still;
}

/* bpf/quiet.h tells how this works. False if the CPU has to be interrupted after all. */
static bool flush_remotely(const struct bpf_counters *counters, uint32_t cpu)
{
    uint32_t *buffer = &program_cpu_state(counters->program, cpu)->buffer;

    /* Only a hint, which spares a system call for each busy CPU. */
    if (!(__atomic_load_n(buffer, __ATOMIC_RELAXED) & BUFFER_QUIET))
        return false;

    const int64_t peeked = program_control(counters->program, CPU_ANY, CONTROL_PEEK, cpu);
    uint32_t expected = (uint32_t)peeked;

    /* The release publishes the baseline, and keeps the peek's loads before it: see end_quiet(). */
    return peeked > 0 && __atomic_compare_exchange_n(
                             buffer, &expected, counters->buffer | BUFFER_QUIET | BUFFER_REBASED,
                             false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
}

static void flush_cpu(const struct bpf_counters *counters, uint32_t cpu)
{
    struct cpu_state *state = program_cpu_state(counters->program, cpu);
    const int64_t result =
        counters->running ? program_control(counters->program, cpu, CONTROL_FLUSH, counters->buffer)
                          : 0;

    if (counters->running && result >= 0)
        return;
    /*
     * A CPU that is stopped or offline runs no program, and its next start orders these stores. It
     * stops counting, or the time that it spends offline would be charged when it returns.
     */
    if (result == -ENXIO)
        state->counting = 0;
    counters->by_cpu[cpu].flush_failed = result < 0 && result != -ENXIO;
    program_state_entry(counters->program, cpu, STATE_QUIET + (counters->buffer ^ 1))[ENTRY_NS] = 0;
    /* One that could not be flushed is still counting; its totals are marked as incomplete. */
    __atomic_store_n(&state->buffer, counters->buffer, __ATOMIC_RELAXED);
}

uint32_t bpf_counters_flush(struct bpf_counters *counters)
{
    const bool reads_pmus = counters->config.helper_events + counters->config.timed_events > 0;
    const struct cpu_set remote = reads_pmus ? find_still_cpus(counters) : counters->open;
    struct cpu_set interrupted = {0};

    counters->buffer ^= 1;
    CPU_SET_FOR_EACH(cpu, &counters->open) {
        if (counters->running && cpu_set_has(&remote, cpu) && flush_remotely(counters, cpu))
            continue;
        flush_cpu(counters, cpu);
        cpu_set_add(&interrupted, cpu);
    }
    CPU_SET_FOR_EACH(cpu, &interrupted) {
        counters->by_cpu[cpu].stands_still = stood_still(counters, cpu);
        read_cpu_times(counters, cpu);
    }
    return counters->buffer ^ 1;
}
