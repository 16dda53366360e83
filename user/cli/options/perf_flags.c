/* The options of perf stat that few need but scripts have. perf_line.c acts on the noted ones. */
#include "cli/options/options.h"

#include <string.h>

#include "base/array.h"
#include "machine/machine.h"

#define SESSION(field) offsetof(struct settings, session.field)
#define STYLE(field)   offsetof(struct settings, output.style.field)

#define TITLE "More of perf stat's options"

/* clang-format off */
const struct option_group perf_counting_options = {TITLE, (const struct option_spec[]){
    {"detailed", 'd', NULL, "add the data caches' miss rates; twice, the TLBs' too; thrice, prefetch's",
     .kind = OPTION_NOTED},
    {"topdown", 0, NULL, "the same as -M TopdownL1 --metric-only", .kind = OPTION_NOTED},
    {"td-level", 0, "N", "with --topdown, take this level instead of the first",
     OPTION_NUMBER, offsetof(struct settings, topdown_level), .max = 9},
    {"transaction", 'T', NULL, "the same as -M transaction", .kind = OPTION_NOTED},
    {"smi-cost", 0, NULL, "the same as -M smi --metric-only", .kind = OPTION_NOTED},
    {"null", 'n', NULL, "count only the elapsed, user and system time", .kind = OPTION_NOTED},
    {"pfm-events", 0, "EVENTS", "events by libpfm4's names", .kind = OPTION_NOTED},
    {"filter", 0, "FILTER", "count the tracepoints of the last -e only where this holds",
     .kind = OPTION_NOTED},
    {"all-user", 0, NULL, "count every event at user level only",
     OPTION_FLAG, SESSION(limits.all_user), .conflicts = "all-kernel"},
    {"all-kernel", 0, NULL, "count every event in the kernel only",
     OPTION_FLAG, .offset = SESSION(limits.all_kernel)},
    {"cputype", 0, "KIND", "on a hybrid CPU, count on one kind of core, such as atom",
     OPTION_TEXT, .offset = SESSION(limits.core_pmu)},
    {"pmu-filter", 0, "PMU", "of the PMUs that have an event, take only this one",
     OPTION_TEXT, .offset = SESSION(limits.pmu)},
    {"no-inherit", 'i', NULL, "leave out the threads and processes that the counted ones start",
     OPTION_FLAG, .offset = SESSION(no_inherit)},
    {"metric-no-threshold", 0, NULL, "count no events for the sake of metrics' thresholds",
     OPTION_FLAG, .offset = SESSION(metric_no_threshold)},
    {"tpebs-mode", 0, "MODE", "which of the tables' latencies stands for an :R event: mean, min or max",
     OPTION_CHOICE, SESSION(latency), .choices = (const char *const[]){"mean", "min", "max", NULL}},
    {"metric-no-merge", 0, NULL, "no effect: metrics share a counter only if that splits no group",
     .kind = OPTION_NOTED},
    {"percore-show-thread", 0, NULL, "no effect: a percore event is always shown for each CPU",
     .kind = OPTION_NOTED},
    {"affinity", 0, NULL, "no effect: it tunes how perf itself reads", .kind = OPTION_NOTED},
    {"bpf-attr-map", 0, "FILE", "no effect: cgtally shares no map with perf", .kind = OPTION_NOTED},
    {0}}};

const struct option_group perf_output_options = {TITLE, (const struct option_spec[]){
    {"no-scale", 0, NULL, "show multiplexed counts as they were read, not as estimates",
     OPTION_FLAG, .offset = SESSION(no_scale)},
    {"hide-zero-events", 0, NULL, "leave out the lines of events whose count is 0",
     OPTION_FLAG, .offset = STYLE(hide_zero_events)},
    {"big-num", 'B', NULL, "put commas into a list's long numbers, as is the default",
     .kind = OPTION_NOTED},
    {"no-big-num", 0, NULL, "leave those commas out", OPTION_FLAG, .offset = STYLE(no_big_num)},
    {"no-csv-summary", 0, NULL, "with -x and --summary, the totals have no first field 'summary'",
     OPTION_FLAG, .offset = STYLE(no_csv_summary)},
    {"interval-clear", 0, NULL, "on a terminal, clear the screen before each interval's table",
     OPTION_FLAG, .offset = STYLE(interval_clear)},
    {"quiet", 0, NULL, "print neither results nor warnings",
     OPTION_FLAG, .offset = offsetof(struct settings, quiet)},
    {0}}};
/* clang-format on */

int option_parse_cache_level(void *level, const char *text, struct error *err)
{
    if (text &&
        (!strchr("Ll", text[0]) || text[1] < '1' || text[1] > '0' + CACHE_LEVEL_LIMIT || text[2]))
        return error_input(err, "'%s' is not a level from L1 to L%d", text, CACHE_LEVEL_LIMIT);
    *(uint32_t *)level = text ? (uint32_t)(text[1] - '0') : LAST_CACHE_LEVEL;
    return 0;
}

static const struct perf_flag refused[] = {
    {"bpf-prog", 'b', "it counts inside BPF programs, not tasks; use 'bpftool prog profile'"},
    {"iostat", 0, "it maps PCIe ports to counters; 'cgtally list events iio' has their events"},
    {"record-tpebs", 0, "it samples, and cgtally counts; :R events take the tables' latencies"},
};

const struct perf_flag *perf_flag_by_name(const char *name, size_t length)
{
    for (size_t i = 0; i < LENGTH_OF(refused); i++) {
        if (strncmp(refused[i].name, name, length) == 0 && refused[i].name[length] == '\0')
            return &refused[i];
    }
    return NULL;
}

const struct perf_flag *perf_flag_by_letter(char letter)
{
    for (size_t i = 0; letter && i < LENGTH_OF(refused); i++) {
        if (refused[i].letter == letter)
            return &refused[i];
    }
    return NULL;
}
