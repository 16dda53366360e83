#include "cli/options/options.h"

#include <stddef.h>
#include <string.h>

#include "api/socket.h"
#include "base/clock.h"

#define SESSION(field) offsetof(struct settings, session.field)
#define TIMING(field)  offsetof(struct settings, timing.field)
#define OUTPUT(field)  offsetof(struct settings, output.field)

#define GROUP(name, title, ...)                                                                    \
    const struct option_group name = {title, (const struct option_spec[]){__VA_ARGS__, {0}}}

#define TITLE_WHAT    "What to count"
#define TITLE_WHERE   "Where to count"
#define TITLE_CGROUPS "Cgroups"
#define TITLE_ROWS    "Rows"
#define TITLE_TIMING  "Timing"
#define TITLE_OUTPUT  "Output"
#define TITLE_MACHINE "Machine"

#define SPLITS "no-aggr per-core per-cluster per-cache per-die per-socket per-node"

static int parse_depth(void *field, const char *text, struct error *err)
{
    struct session_options *options = field;
    uint64_t depth;
    const int result = option_parse_number(&depth, text, 0, CGROUP_DEPTH_LIMIT, err);

    if (result == 0) {
        options->has_depth = true;
        options->depth = (uint32_t)depth;
    }
    return result;
}

static int parse_delay(void *field, const char *text, struct error *err)
{
    if (strcmp(text, "-1") != 0)
        return option_parse_duration(field, text, NS_PER_MS, err);
    *(uint64_t *)field = DELAY_UNTIL_ENABLED;
    return 0;
}

static int parse_separator(void *field, const char *text, struct error *err)
{
    if (strpbrk(text, "\"\r\n"))
        return error_input(err, "a separator cannot hold a double quote or a line break");
    *(const char **)field = strcmp(text, "\\t") == 0 ? "\t" : text;
    return 0;
}

static int choose_bpf(void *field, const char *text, struct error *err)
{
    (void)text, (void)err;
    *(enum source_wish *)field = SOURCE_WISH_BPF;
    return 0;
}

/* clang-format off */
GROUP(event_options, TITLE_WHAT,
    {"event", 'e', "EVENTS", "events in perf's syntax, with commas between and {groups} in braces",
     OPTION_LIST, SESSION(events), .completes = COMPLETE_EVENT},
    {"perf_events_config", 0, "FILE", "the events of cAdvisor's file of that name",
     OPTION_TEXT, SESSION(cadvisor_file), .completes = COMPLETE_FILE});

GROUP(metric_options, TITLE_WHAT,
    {"metrics", 'M', "NAMES", "metrics or groups of metrics, with commas between",
     OPTION_LIST, SESSION(metrics), .completes = COMPLETE_METRIC},
    {"metric", 0, "NAME=FORMULA", "define a metric and show it",
     OPTION_LIST, .offset = SESSION(formulas)},
    {"metrics-file", 0, "FILE", "read more metrics, in perf's JSON format, for -M to choose from",
     OPTION_LIST, SESSION(metric_files), .completes = COMPLETE_FILE});

GROUP(grouping_options, TITLE_WHAT,
    {"metric-no-group", 0, NULL, "do not make a metric's events run together",
     OPTION_FLAG, .offset = SESSION(metric_no_group)});

GROUP(cpu_options, TITLE_WHERE,
    {"all-cpus", 'a', NULL, "count on all CPUs",
     OPTION_FLAG, .offset = SESSION(all_cpus)},
    {"cpu", 'C', "LIST", "count on these CPUs only, such as 0-3,8",
     OPTION_TEXT, .offset = SESSION(cpu_list)});

GROUP(task_options, TITLE_WHERE,
    {"pid", 'p', "PIDS", "count these processes, with their threads and all that they start",
     OPTION_PIDS, SESSION(pids), .completes = COMPLETE_PROCESS,
     .conflicts = "for-each-cgroup cgroup all-cgroups containers depth self by idle "
                  SPLITS},
    {"tid", 't', "TIDS", "count these threads, with all that they start",
     OPTION_PIDS, offsetof(struct settings, tids), .completes = COMPLETE_PROCESS,
     .conflicts = "for-each-cgroup cgroup all-cgroups containers depth self by idle " SPLITS});

GROUP(cgroup_options, TITLE_CGROUPS,
    {"for-each-cgroup", 0, "LIST",
     "these cgroups: paths below the mount, or regular expressions; later ones match too",
     OPTION_LIST, SESSION(cgroups), .when_empty = "/", .completes = COMPLETE_CGROUP},
    {"cgroup", 'G', "LIST", "like --for-each-cgroup; an event that is repeated for each is shown once",
     OPTION_LIST, SESSION(cgroups), .when_empty = "/", .completes = COMPLETE_CGROUP},
    {"all-cgroups", 0, NULL, "every cgroup, also those that did not run",
     OPTION_FLAG, SESSION(all_cgroups), .conflicts = "for-each-cgroup cgroup containers"},
    {"containers", 0, NULL, "containers only, by name",
     OPTION_FLAG, .offset = SESSION(containers)},
    {"container-labels", 0, "KEYS",
     "keep these labels and annotations of containers, such as 'team,com.example.*'",
     OPTION_LIST, .offset = SESSION(container_labels)},
    {"depth", 0, "N", "fold cgroups deeper than N into their ancestors; / has depth 0",
     OPTION_CUSTOM, offsetof(struct settings, session), .parse = parse_depth},
    {"self", 0, NULL, "leave a cgroup's descendants out of its count",
     OPTION_FLAG, .offset = SESSION(self)});

GROUP(by_options, TITLE_CGROUPS,
    {"by", 0, "LABEL",
     "sum by pod, namespace, image, unit, job, machine, comm or label:KEY, before any formula",
     OPTION_TEXT, SESSION(by),
     .choices = (const char *const[]){"pod", "namespace", "image", "unit", "job", "machine", "comm",
                                      NULL}});

GROUP(idle_options, TITLE_CGROUPS,
    {"idle", 0, NULL, "give the idle task a row of its own",
     OPTION_FLAG, .offset = SESSION(idle)});

GROUP(per_task_options, TITLE_ROWS,
    {"per-process", 0, NULL, "a row for each process that ran, below its cgroup",
     OPTION_FLAG, SESSION(per_process), .conflicts = "per-thread"},
    {"per-thread", 0, NULL, "a row for each thread; with --by comm, go by the threads' names",
     OPTION_FLAG, .offset = SESSION(per_thread)},
    {"max-tasks", 0, "N", "room for N such rows; the rest is summed as (overflow) (default: 32768)",
     OPTION_NUMBER, SESSION(max_tasks), .min = 1, .max = 1 << 24});

GROUP(per_cpu_options, TITLE_ROWS,
    {"no-aggr", 'A', NULL, "a row for each CPU",
     OPTION_FLAG, SESSION(per_cpu), .conflicts = SPLITS});

GROUP(topology_options, TITLE_ROWS,
    {"per-core", 0, NULL, "a row for each core",
     OPTION_FLAG, SESSION(per_core), .conflicts = SPLITS},
    {"per-cluster", 0, NULL, "a row for each cluster of cores",
     OPTION_FLAG, SESSION(per_cluster), .conflicts = SPLITS},
    {"per-cache", 0, NULL, "a row for each last-level cache; --per-cache=L2 takes another level",
     OPTION_CUSTOM, SESSION(per_cache), .parse = option_parse_cache_level, .may_take_value = true,
     .conflicts = SPLITS},
    {"per-die", 0, NULL, "a row for each die",
     OPTION_FLAG, SESSION(per_die), .conflicts = SPLITS},
    {"per-socket", 0, NULL, "a row for each socket",
     OPTION_FLAG, SESSION(per_socket), .conflicts = SPLITS},
    {"per-node", 0, NULL, "a row for each NUMA node",
     OPTION_FLAG, SESSION(per_node), .conflicts = SPLITS});

GROUP(merge_options, TITLE_ROWS,
    {"no-merge", 0, NULL, "show each instance of a PMU apart",
     OPTION_FLAG, SESSION(no_merge), .conflicts = "hybrid-merge"},
    {"hybrid-merge", 0, NULL, "sum an event over the kinds of core of a hybrid CPU",
     OPTION_FLAG, .offset = SESSION(hybrid_merge)});

GROUP(interval_options, TITLE_TIMING,
    {"interval-print", 'I', "MS", "give results every MS milliseconds; 2s, 5m and the like work too",
     OPTION_DURATION, TIMING(interval_ns), .min = NS_PER_MS, .unit_ns = NS_PER_MS},
    {"interval-count", 0, "N", "stop after N intervals",
     OPTION_NUMBER, TIMING(interval_count), .zero_unsets = true, .needs = "interval-print"});

GROUP(timing_options, TITLE_TIMING,
    {"timeout", 0, "MS", "stop after MS milliseconds; a command that still runs gets SIGTERM",
     OPTION_DURATION, TIMING(timeout_ns), .min = NS_PER_MS, .unit_ns = NS_PER_MS},
    {"delay", 'D', "MS", "begin to count after MS milliseconds; with -1, when --control says so",
     OPTION_CUSTOM, TIMING(delay_ns), .parse = parse_delay},
    {"control", 0, "CHANNEL",
     "take enable, disable, ping and evlist from fifo:CTL[,ACK] or fd:CTL[,ACK]",
     OPTION_TEXT, .offset = TIMING(control)});

GROUP(json_options, TITLE_OUTPUT,
    {"json-output", 'j', NULL, "one JSON object per line",
     OPTION_FLAG, OUTPUT(json), .conflicts = "field-separator"});

#define CSV_OPTION                                                                                 \
    {"field-separator", 'x', "SEP", "CSV with perf's columns; \\t stands for a tab",               \
     OPTION_CUSTOM, OUTPUT(separator), .parse = parse_separator}

GROUP(csv_options, TITLE_OUTPUT, CSV_OPTION);

GROUP(format_options, TITLE_OUTPUT,
    CSV_OPTION,
    {"metric-only", 0, NULL, "metrics only, without the counts",
     OPTION_FLAG, .offset = OUTPUT(metric_only)},
    {"summary", 0, NULL, "with -I, end with the totals",
     OPTION_FLAG, .offset = OUTPUT(summary)});

GROUP(listing_options, TITLE_OUTPUT,
    {"sort", 0, "COLUMN", "order the rows by this event or metric, greatest first, or by 'name'",
     OPTION_TEXT, OUTPUT(sort), .completes = COMPLETE_METRIC},
    {"reverse", 0, NULL, "sort the other way round",
     OPTION_FLAG, OUTPUT(reversed), .needs = "sort"},
    {"limit", 0, "N", "only the first N rows; without --sort, those that used the most CPU time",
     OPTION_NUMBER, OUTPUT(limit), .min = 1},
    {"header", 0, NULL, "with -x, begin with a line that names the fields",
     OPTION_FLAG, OUTPUT(header), .needs = "field-separator"});

GROUP(destination_options, TITLE_OUTPUT,
    {"output", 'o', "FILE", "write the results to FILE",
     OPTION_TEXT, OUTPUT(path), .completes = COMPLETE_FILE, .conflicts = "log-fd"},
    {"append", 0, NULL, "add to the end of the output instead of replacing it",
     OPTION_FLAG, .offset = OUTPUT(append)},
    {"log-fd", 0, "N", "write the results to descriptor N",
     OPTION_NUMBER, OUTPUT(log_fd), .max = INT32_MAX, .zero_unsets = true});

GROUP(source_options, "How to count",
    {"source", 0, "SOURCE",
     "daemon (a running serve), bpf, read (plain perf descriptors), or auto: the first that works",
     OPTION_CHOICE, SESSION(source),
     .choices = (const char *const[]){"auto", "bpf", "read", "daemon", NULL}},
    {"socket", 0, "PATH",
     "where serve shares its counters, by default $CGTALLY_SOCKET or " SOCKET_DEFAULT "; '' for nowhere",
     OPTION_TEXT, SESSION(socket), .when_empty = "", .completes = COMPLETE_FILE},
    {"bpf-counters", 0, NULL, "the same as --source bpf",
     OPTION_CUSTOM, SESSION(source), .parse = choose_bpf, .conflicts = "source"},
    {"hook", 0, "HOOK", "where BPF is attached: sched-switch, perf-event, or auto: the exact one",
     OPTION_CHOICE, SESSION(hook),
     .choices = (const char *const[]){"auto", "sched-switch", "perf-event", NULL}},
    {"budget", 0, "PERCENT",
     "the most CPU time that counting may take; above it, count in random windows and scale",
     OPTION_PERCENT, .offset = SESSION(budget_percent)},
    {"max-rows", 0, "N", "room in the kernel for N pairs of cgroup and CPU between two reads",
     OPTION_NUMBER, SESSION(max_rows), .min = 1, .max = 1 << 26},
    {"name-buffer", 0, "SIZE", "room for news of new and removed cgroups, such as 4M",
     OPTION_SIZE, SESSION(name_buffer_size), .min = 4096, .max = 1 << 30});

GROUP(machine_options, TITLE_MACHINE,
    {"sysfs", 0, "DIR", "read PMUs and topology from DIR instead of /sys",
     OPTION_TEXT, SESSION(sysfs), .completes = COMPLETE_FOLDER},
    {"cpuid", 0, "ID", "choose vendor tables for this CPU, such as GenuineIntel-6-8F-8",
     OPTION_TEXT, .offset = SESSION(cpuid)},
    {"tables", 0, "DIR", "read vendor tables from this pmu-events/arch folder",
     OPTION_TEXT, SESSION(tables), .completes = COMPLETE_FOLDER});

GROUP(mount_options, TITLE_MACHINE,
    {"cgroup-root", 0, "DIR", "use the cgroup hierarchy that is mounted at DIR",
     OPTION_TEXT, SESSION(cgroup_root), .completes = COMPLETE_FOLDER},
    {"host-root", 0, "DIR", "find container runtimes' files below DIR, when run in a container",
     OPTION_TEXT, SESSION(host_root), .completes = COMPLETE_FOLDER});

GROUP(general_options, "General",
    {"verbose", 'v', NULL, "say more about what is going on",
     OPTION_FLAG, .offset = offsetof(struct settings, verbose)},
    {"help", 'h', NULL, "show the options and examples",
     OPTION_FLAG, .offset = offsetof(struct settings, help)});
/* clang-format on */
