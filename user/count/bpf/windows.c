#include "count/bpf/windows.h"

#include <math.h>
#include <sys/param.h>

/* For a snapshot that no window fell into. */
#define SHORTEST_LATE_WINDOW_NS (200 * NS_PER_US)
#define LONGEST_LATE_WINDOW_NS  (20 * NS_PER_MS)

static void account_time(struct bpf_windows *windows)
{
    const uint64_t now = clock_now_ns();
    const uint64_t passed = now - windows->accounted_ns;

    windows->accounted_ns = now;
    *(windows->counters->running ? &windows->covered_ns : &windows->uncovered_ns) += passed;
    windows->spent.attached_ns += windows->counters->running ? passed : 0;
}

static int set_attached(struct bpf_windows *windows, bool attached, struct error *err)
{
    const uint64_t before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int result = 0;

    if (attached == windows->counters->running)
        return 0;
    account_time(windows);
    if (attached) {
        result = bpf_counters_resume(windows->counters, err);

        const uint64_t now = clock_now_ns();

        windows->uncovered_ns += now - windows->accounted_ns;
        windows->accounted_ns = now;
    } else {
        bpf_counters_pause(windows->counters);
        bpf_counters_release(windows->counters);
    }

    const uint64_t cost = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before;

    windows->toggles_ns += cost;
    if (attached)
        windows->attach_ns = cost;
    else
        windows->spent.toggle_ns = windows->attach_ns + cost;
    return result;
}

static void end_period(struct bpf_windows *windows)
{
    double most_ns = 0;

    account_time(windows);
    CPU_SET_FOR_EACH(cpu, &windows->counters->open) {
        const struct cpu_statistics now = program_statistics(windows->counters->program, cpu);

        most_ns = fmax(most_ns,
                       hook_cost_between(&windows->period_start[cpu], &now, windows->dispatch_ns));
        windows->period_start[cpu] = now;
    }
    windows->spent.hook_ns = (uint64_t)most_ns;
    if (budget_next_period(&windows->budget, windows->spent, windows->accounted_ns))
        windows->duty_changed = true;
    windows->spent.attached_ns = 0;
}

int bpf_windows_follow(struct bpf_windows *windows, uint64_t *deadline, struct error *err)
{
    struct budget *budget = &windows->budget;
    const uint64_t now = clock_now_ns();
    const bool window_due = !windows->counters->running && windows->spent.attached_ns == 0;

    if (now >= budget->period_end_ns && !window_due) {
        end_period(windows);
        /* Come again at once: if the duty has changed, the caller takes a snapshot first. */
        *deadline = now;
        return 0;
    }
    if (budget_is_exact(budget)) {
        *deadline = budget->period_end_ns;
        return set_attached(windows, true, err);
    }
    if (window_due && now >= budget->window_start_ns) {
        const uint64_t length = budget->window_end_ns - budget->window_start_ns;
        const int result = set_attached(windows, true, err);

        /* However late we were woken, it gets its whole length. */
        budget->window_start_ns = windows->accounted_ns;
        *deadline = budget->window_end_ns = windows->accounted_ns + length;
        return result;
    }
    if (windows->counters->running && now >= budget->window_start_ns &&
        now < budget->window_end_ns) {
        *deadline = budget->window_end_ns;
        return 0;
    }

    const int result = set_attached(windows, false, err);

    if (now < budget->window_start_ns)
        windows->spent.attached_ns = 0;
    *deadline = now < budget->window_start_ns ? budget->window_start_ns : budget->period_end_ns;
    return result;
}

int bpf_windows_start(struct bpf_windows *windows, struct error *err)
{
    const double percent = windows->counters->context->options->budget_percent;
    const int result = bpf_counters_resume(windows->counters, err);

    windows->accounted_ns = clock_now_ns();
    windows->covered_ns = windows->uncovered_ns = windows->spent.attached_ns = 0;
    budget_init(&windows->budget, percent, windows->accounted_ns, windows->accounted_ns);
    return result;
}

/* Without one, a snapshot that fell between windows has no estimate, and running totals a hole. */
static int count_late_window(struct bpf_windows *windows, struct error *err)
{
    const uint64_t due_ns = (uint64_t)((double)windows->uncovered_ns * windows->budget.duty);
    const uint64_t length_ns = MIN(MAX(due_ns, SHORTEST_LATE_WINDOW_NS), LONGEST_LATE_WINDOW_NS);
    const struct timespec length = clock_timespec(length_ns);

    if (windows->uncovered_ns == 0 || windows->covered_ns >= length_ns / 4)
        return 0;

    const int result = set_attached(windows, true, err);

    if (result == 0)
        nanosleep(&length, NULL);
    /* It stands in for this period's window, which service() now finds over. */
    windows->budget.window_start_ns = windows->budget.window_end_ns = windows->accounted_ns;
    return result;
}

int bpf_windows_finish(struct bpf_windows *windows, struct error *err)
{
    account_time(windows);

    const int result = count_late_window(windows, err);

    /* A window that went on would be a sample of nothing but our own printing. */
    return result < 0 || budget_is_exact(&windows->budget) ? result
                                                           : set_attached(windows, false, err);
}

uint64_t bpf_windows_overhead(const struct bpf_windows *windows)
{
    double ns = (double)windows->toggles_ns;

    CPU_SET_FOR_EACH(cpu, &windows->counters->open) {
        const struct cpu_statistics now = program_statistics(windows->counters->program, cpu);

        ns +=
            hook_cost_between(&windows->counters->by_cpu[cpu].reported, &now, windows->dispatch_ns);
    }
    return (uint64_t)ns;
}

bool bpf_windows_account(struct bpf_windows *windows, struct span *span)
{
    const uint32_t cpus = cpu_set_count(&windows->counters->open);
    const bool whole = windows->uncovered_ns == 0;

    /* The CPUs start and stop one after another, so their own clocks say how long they counted. */
    if (!whole && cpus > 0)
        span->uncovered_ns =
            span->length_ns - MIN(span->length_ns, windows->counters->charged_ns / cpus);
    windows->covered_ns = windows->uncovered_ns = windows->toggles_ns = 0;
    return whole;
}
