#include "cli/options/options.h"

#include <string.h>

#include "base/array.h"

static const struct perf_flag flags[] = {
    {"affinity", 0, NULL},
    {"all-kernel", 0, "add :k to each event"},
    {"all-user", 0, "add :u to each event"},
    {"big-num", 'B', "the table is made for reading; -x and -j give plain numbers"},
    {"bpf-attr-map", 0, NULL},
    {"bpf-prog", 'b', NULL},
    {"cputype", 0, "name the PMU in the event, as in cpu_core/cycles/"},
    {"detailed", 'd', "choose metrics with -M; 'cgtally list groups' shows what there is"},
    {"filter", 0, NULL},
    {"interval-clear", 0, "'cgtally top' redraws the screen"},
    {"iostat", 0, NULL},
    {"metric-no-merge", 0, "metrics always share equal counters"},
    {"metric-no-threshold", 0, NULL},
    {"no-affinity", 0, NULL},
    {"no-big-num", 0, "-x and -j give plain numbers"},
    {"no-csv-summary", 0, NULL},
    {"no-inherit", 'i', "a command is always counted with all that it starts"},
    {"no-scale", 0, "-j has the unscaled count under \"raw\""},
    {"null", 'n', "use -e duration_time"},
    {"per-cache", 0, "use --per-die or --per-core"},
    {"per-cluster", 0, "use --per-die or --per-core"},
    {"per-thread", 0, NULL},
    {"percore-show-thread", 0, NULL},
    {"pfm-events", 0, "give the encoding with -e, as in cpu/event=0x3c/"},
    {"pmu-filter", 0, "name the PMU in the event, as in cpu_core/cycles/"},
    {"post", 0, "run that command after cgtally"},
    {"pre", 0, "run that command before cgtally"},
    {"quiet", 0, "use -o /dev/null"},
    {"record-tpebs", 0, NULL},
    {"scale", 0, "multiplexed counts are always scaled"},
    {"smi-cost", 0, "use -M smi"},
    {"sync", 'S', "run sync before cgtally"},
    {"table", 0, NULL},
    {"td-level", 0, "use -M TopdownL1, TopdownL2 and so on"},
    {"tid", 't', "-p counts a process with all its threads"},
    {"topdown", 0, "use -M TopdownL1"},
    {"tpebs-mode", 0, NULL},
    {"transaction", 'T', "use -M transaction"},
};

const struct perf_flag *perf_flag_by_name(const char *name, size_t length)
{
    for (size_t i = 0; i < LENGTH_OF(flags); i++) {
        if (strncmp(flags[i].name, name, length) == 0 && flags[i].name[length] == '\0')
            return &flags[i];
    }
    return NULL;
}

const struct perf_flag *perf_flag_by_letter(char letter)
{
    for (size_t i = 0; letter && i < LENGTH_OF(flags); i++) {
        if (flags[i].letter == letter)
            return &flags[i];
    }
    return NULL;
}
