#include <sys/param.h>

#include "base/clock.h"
#include "serve/accounts.h"

struct page {
    struct buffer *text;
    enum exposition format;
};

static void add(struct page page, const char *name, double number, const char *help)
{
    prometheus_add_family(page.text, page.format, &(struct prometheus_family){name, help});
    buffer_add_text(page.text, name);
    prometheus_end_number(page.text, number);
}

static double seconds(uint64_t ns)
{
    return (double)ns / (double)NS_PER_SECOND;
}

static void add_counting(struct page page, const struct health *health)
{
    static const struct prometheus_family info = {"cgtally_info", "How the counts are taken."};
    const struct view_period *period = health->period;

    prometheus_add_family(page.text, page.format, &info);
    buffer_printf(page.text, "%s{version=\"%s\",source=\"%s\",hook=\"%s\"} 1\n", info.name,
                  CGTALLY_VERSION, health->source, health->hook);
    add(page, "cgtally_switches_total", (double)period->health.switches,
        "Context switches that the hook handled.");
    add(page, "cgtally_cgroup_switches_total", (double)period->health.charges,
        "Those of them that changed cgroup, so that the counters were read.");
    add(page, "cgtally_missed_switches_total", (double)period->health.missed_switches,
        "Context switches for which the kernel did not run the hook.");
    add(page, "cgtally_overflow_slices_total", (double)period->health.overflow_slices,
        "Slices of time that found no room in the kernel and are only in the root's count.");
    add(page, "cgtally_lost_names_total", (double)period->health.lost_names,
        "Births and deaths of cgroups that were not heard of.");
    add(page, "cgtally_failed_reads_total", (double)period->health.failed_reads,
        "Reads of a counter that failed, each leaving some totals incomplete.");
    add(page, "cgtally_overhead_seconds_total", seconds(period->health.overhead_ns),
        "Estimated CPU time that the hook added to context switches.");
    add(page, "cgtally_cpu_seconds_total", seconds(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID)),
        "CPU time of the exporter itself.");
    add(page, "cgtally_active_seconds_total", seconds(period->active_ns),
        "Time that the counts stand for.");
    add(page, "cgtally_covered_seconds_total", seconds(period->covered_ns),
        "The part of that time in which counts were taken; less only under a budget.");
    add(page, "cgtally_coverage_ratio",
        period->covered_ns < period->active_ns
            ? seconds(period->covered_ns) / seconds(period->active_ns)
            : 1,
        "The share of the time since the start in which counts were taken.");
    if (health->budget_percent > 0)
        add(page, "cgtally_budget_ratio", health->budget_percent / 100,
            "The most CPU time that counting may take.");
    add(page, "cgtally_partial_tree", period->partial,
        "1 if only a part of the cgroup tree is in sight, so that / is not the host.");
}

static void add_serving(struct page page, const struct health *health)
{
    const struct series_report *series = &health->series;

    add(page, "cgtally_cgroups", (double)series->living, "Living cgroups on this page.");
    add(page, "cgtally_dead_cgroups", (double)series->dead, "Removed cgroups still on this page.");
    add(page, "cgtally_folded_cgroups", (double)series->folded,
        "Cgroups that --max-series leaves only in their ancestors' counts.");
    add(page, "cgtally_series", (double)series->series, "Series named container_perf_ here.");
    add(page, "cgtally_series_limit", health->max_series, "The most that there may be.");
    add(page, "cgtally_window_seconds", seconds(series->gauge_window_ns),
        "The time that container_perf_metric covers.");
    add(page, "cgtally_scrapes_total", (double)health->pages, "Pages made.");
    add(page, "cgtally_scrape_duration_seconds", seconds(health->page_ns),
        "Time taken to read the counters and write this page.");
    add(page, "cgtally_evicted_connections_total", (double)health->evictions,
        "Connections that were closed to make room for others.");
}

static void add_gaps(struct page page, const struct gap_totals *gaps)
{
    static const struct prometheus_family families[] = {
        {"cgtally_gaps_total", "Stretches of time that were not counted in full."},
        {"cgtally_gap_seconds_total", "Their length."},
    };

    for (size_t i = 0; i < LENGTH_OF(families); i++) {
        prometheus_add_family(page.text, page.format, &families[i]);
        for (enum gap_reason reason = 0; reason < GAP_REASON_COUNT; reason++) {
            buffer_printf(page.text, "%s{reason=\"%s\"}", families[i].name,
                          gap_reason_name(reason));
            prometheus_end_number(page.text, i == 0 ? (double)gaps[reason].count
                                                    : seconds(gaps[reason].time_ns));
        }
    }
}

static void add_ledger(struct page page, const struct outbox *outbox)
{
    add(page, "cgtally_ledger_lines_total", (double)outbox->written_lines,
        "Lines written to the ledger.");
    add(page, "cgtally_ledger_waiting_lines", (double)outbox->waiting_lines,
        "Lines that wait in memory to be written to the ledger.");
    add(page, "cgtally_ledger_lost_lines_total", (double)outbox->lost_lines,
        "Lines that found no room to wait in.");
}

static void add_state(struct page page, const struct health *health)
{
    const struct accounts *accounts = health->accounts;
    const uint64_t saved_ns = MAX(accounts->saves.saved_ns, health->period->origin_ns);

    add(page, "cgtally_state_age_seconds", seconds(health->period->end_ns - saved_ns),
        "How far the saved state is behind this page.");
    add(page, "cgtally_state_failures_total", (double)accounts->saves.failures,
        "Saves of the state that failed or hung.");
    add(page, "cgtally_history_failures_total", (double)health->history_failures,
        "Times that the history could not be written, and so has a gap.");
    add(page, "cgtally_pinned", pins_hold(accounts->pins),
        "1 if the kernel would go on counting without the exporter.");
}

void health_write(const struct health *health, enum exposition format, struct buffer *page)
{
    const struct page out = {page, format};

    add_counting(out, health);
    add_serving(out, health);
    add_gaps(out, health->accounts->gaps);
    if (health->accounts->outbox)
        add_ledger(out, health->accounts->outbox);
    if (health->accounts->folder)
        add_state(out, health);
}
