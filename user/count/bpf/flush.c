/* Closing the CPUs' slices, with as few interrupts as that takes. */
#include "count/bpf/counters.h"

#include "count/counter_open.h"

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

/* bpf/quiet.h tells how this works. False if the CPU has to be interrupted after all. */
static bool flush_remotely(const struct bpf_counters *counters, uint32_t cpu)
{
    uint32_t *buffer = &program_cpu_state(counters->program, cpu)->buffer;

    /* Only a hint, which spares a system call for each busy CPU. */
    if (!counters->config.flushes_remotely ||
        !(__atomic_load_n(buffer, __ATOMIC_RELAXED) & BUFFER_QUIET))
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
    int64_t result = 0;

    if (counters->running) {
        result = flush_remotely(counters, cpu)
                     ? 0
                     : program_control(counters->program, cpu, CONTROL_FLUSH, counters->buffer);
        if (result >= 0)
            return;
    }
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
    counters->buffer ^= 1;
    CPU_SET_FOR_EACH(cpu, &counters->open)
        flush_cpu(counters, cpu);
    CPU_SET_FOR_EACH(cpu, &counters->open)
        read_cpu_times(counters, cpu);
    return counters->buffer ^ 1;
}
