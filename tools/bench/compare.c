#include "compare.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* The kernel frees a tool's events, and turns their calls off, a little after it ends. */
    SETTLE_US = 40000,
    SAMPLE_NS = 8000000,
    SAMPLES = 6,
    /* A tool that must be started for each sample gets fewer and longer ones. */
    LONG_SAMPLE_NS = 20000000,
    LONG_SAMPLES = 2,
    FASTEST_ONE_IN = 10,
};

const char *way_name(enum way way)
{
    static const char *const names[WAYS] = {
        [NOTHING] = "nothing",
        [EMPTY_HOOK] = "empty hook",
        [CGTALLY] = "cgtally",
        [CGTALLY_PERF_EVENT] = "cgtally --hook perf-event",
        [CGTALLY_PER_PROCESS] = "cgtally --per-process",
        [CGTALLY_BLAME] = "cgtally blame",
        [PERF_BPF] = "perf --bpf-counters",
        [PERF_CGROUP_EVENTS] = "perf, kernel cgroup events",
        [RUNQLAT] = "runqlat",
    };

    return names[way];
}

/* One round of one comparison. */
struct round {
    struct bench *bench;
    const struct comparison *comparison;
    const struct workload *workload;
    struct tool tools[WAYS];
    int empty_program, empty_link;
    batches bare, with[WAYS];
};

/* The floor for any program on this tracepoint. */
static int load_empty_hook(void)
{
    const struct bpf_insn returns_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                            {.code = BPF_JMP | BPF_EXIT}};
    const int32_t type = libbpf_find_vmlinux_btf_id("sched_switch", BPF_TRACE_RAW_TP);
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_RAW_TP,
                .attach_btf_id = (uint32_t)type);

    return bpf_prog_load(BPF_PROG_TYPE_TRACING, "empty", "GPL", returns_zero,
                         LENGTH_OF(returns_zero), &options);
}

static bool takes_part(const struct round *round, enum way way)
{
    return round->comparison->ways & WAY(way);
}

/* Disabling would empty the kernel's map of the cgroups that were visited. */
static bool is_restarted(const struct round *round, enum way way)
{
    return way >= PERF_BPF || round->comparison->visited > 0;
}

static void start_tool(struct round *round, enum way way)
{
    struct bench *bench = round->bench;
    const char *const *const starts[WAYS] = {
        [CGTALLY] = ARGV(bench->cgtally, "stat", "--source", "bpf"),
        [CGTALLY_PERF_EVENT] =
            ARGV(bench->cgtally, "stat", "--source", "bpf", "--hook", "perf-event"),
        [CGTALLY_PER_PROCESS] = ARGV(bench->cgtally, "stat", "--source", "bpf", "--per-process"),
        [CGTALLY_BLAME] = ARGV(bench->cgtally, "blame", "--source", "bpf"),
        [PERF_BPF] = ARGV(bench->perf, "stat", "--bpf-counters"),
        [PERF_CGROUP_EVENTS] = ARGV(bench->perf, "stat"),
    };
    const char *events = way == CGTALLY_BLAME ? NULL : round->comparison->events;
    const char *pattern = cgroup_pattern(bench, round->comparison->subtree);

    if (way == RUNQLAT) {
        round->tools[way] = tool_start(bench, ARGV("stdbuf", "-oL", "runqlat"));
        tool_await(&round->tools[way], "Tracing");
    } else if (is_restarted(round, way)) {
        round->tools[way] = tool_start_counting(bench, starts[way], events, pattern);
        cgroup_visit_many(bench, round->comparison->subtree, round->comparison->visited);
    } else {
        round->tools[way] = tool_start_disabled(bench, starts[way], events, pattern);
    }
}

/* A hook that never fires costs nothing, and would flatter either side. */
static void finish_tool(struct round *round, enum way way)
{
    struct tool *tool = &round->tools[way];
    const char *event = round->comparison->events && way != CGTALLY_BLAME ? "cs" : NULL;

    if (way == RUNQLAT || !is_restarted(round, way))
        kill(tool->pid, SIGINT);
    if (way == RUNQLAT)
        tool_await(tool, "*");
    tool_finish(tool);
    if (way != RUNQLAT &&
        tool_count(round->bench, tool, event, strrchr(round->workload->cgroup, '/')) < 2)
        fail("%s did not count the switches of '%s'", way_name(way), round->comparison->title);
}

static void turn_on(struct round *round, enum way way)
{
    if (way == EMPTY_HOOK) {
        round->empty_link = bpf_raw_tracepoint_open(NULL, round->empty_program);
        if (round->empty_link < 0)
            fail("cannot attach an empty hook: %m");
    } else if (way != NOTHING && is_restarted(round, way)) {
        start_tool(round, way);
    } else if (way != NOTHING) {
        tool_command(&round->tools[way], "enable");
    }
}

static void turn_off(struct round *round, enum way way)
{
    if (way == EMPTY_HOOK) {
        close(round->empty_link);
    } else if (way != NOTHING && is_restarted(round, way)) {
        finish_tool(round, way);
        usleep(SETTLE_US);
    } else if (way != NOTHING) {
        tool_command(&round->tools[way], "disable");
    }
}

/* Takes samples of the ways that are restarted, or of the others, in turn. */
static void take_samples(struct round *round, bool restarted)
{
    const struct workload *workload = round->workload;
    const uint64_t length_ns = restarted ? LONG_SAMPLE_NS : SAMPLE_NS;

    for (uint32_t i = 0; i < (restarted ? LONG_SAMPLES : SAMPLES) * WAYS; i++) {
        const enum way way = i % WAYS;

        if (!takes_part(round, way) || is_restarted(round, way) != restarted)
            continue;
        turn_on(round, way);
        workload->sample(workload->context, length_ns, &round->with[way]);
        turn_off(round, way);
        workload->sample(workload->context, length_ns, &round->bare);
    }
}

static void for_waiting_tools(struct round *round, void (*step)(struct round *, enum way))
{
    for (enum way way = CGTALLY; way < WAYS; way++) {
        if (takes_part(round, way) && !is_restarted(round, way))
            step(round, way);
    }
}

/* Work and yardstick weigh the same, so that the choice does not tilt their ratio. */
static int compare_speeds(const void *a, const void *b)
{
    const struct batch *first = a, *second = b;
    const double slower = first->ns * first->yardstick - second->ns * second->yardstick;

    return (slower > 0) - (slower < 0);
}

double undisturbed_cost(struct bench *bench, batches *all, double *yardstick)
{
    const size_t count = all->count / FASTEST_ONE_IN + 1;
    double *costs = allocate(bench, count, sizeof(*costs));

    qsort(all->items, all->count, sizeof(*all->items), compare_speeds);
    for (size_t i = 0; i < count; i++)
        costs[i] = all->items[i].ns / all->items[i].yardstick;
    *yardstick = all->items[count / 2].yardstick;
    array_free(all);
    return median(costs, count);
}

static double *figure_of_round(struct bench *bench, double **figures, uint32_t round)
{
    if (!*figures)
        *figures = allocate(bench, bench->rounds, sizeof(**figures));
    return &(*figures)[round];
}

static void keep_figures(struct round *round, struct comparison *comparison)
{
    struct bench *bench = round->bench;
    const uint32_t number = comparison->rounds++;
    double *yardstick = figure_of_round(bench, &comparison->yardstick, number);
    const double bare = undisturbed_cost(bench, &round->bare, yardstick);
    double unused;

    *figure_of_round(bench, &comparison->bare, number) = bare;
    for (enum way way = 0; way < WAYS; way++) {
        if (takes_part(round, way))
            *figure_of_round(bench, &comparison->added[way], number) =
                undisturbed_cost(bench, &round->with[way], &unused) - bare;
    }
}

void comparison_run_round(struct bench *bench, struct comparison *comparison,
                          const struct workload *workload)
{
    struct round round = {bench, comparison, workload, .empty_program = load_empty_hook()};

    for_waiting_tools(&round, start_tool);
    take_samples(&round, false);
    for_waiting_tools(&round, finish_tool);
    take_samples(&round, true);
    close(round.empty_program);
    keep_figures(&round, comparison);
}

/* The standard error is Tukey and McLaughlin's. */
struct estimate estimate_of(double *figures, uint32_t count)
{
    const uint32_t cut = count / 4, kept = count - 2 * cut;
    double kept_sum = 0, sum = 0, squares = 0;

    median(figures, count);
    for (uint32_t i = 0; i < count; i++) {
        const double figure = figures[MIN(MAX(i, cut), count - 1 - cut)];

        kept_sum += i >= cut && i < count - cut ? figure : 0;
        sum += figure;
        squares += figure * figure;
    }

    const double deviations = fmax(squares - sum * sum / count, 0);

    return (struct estimate){kept_sum / kept,
                             kept > 1 ? sqrt(deviations / (kept * (kept - 1))) : NAN};
}

static double yardstick_ns(const struct comparison *comparison)
{
    return median(comparison->yardstick, comparison->rounds);
}

struct estimate comparison_added_ns(const struct comparison *comparison, enum way way)
{
    const struct estimate added = estimate_of(comparison->added[way], comparison->rounds);

    return (struct estimate){added.value * yardstick_ns(comparison),
                             added.standard_error * yardstick_ns(comparison)};
}

static void print_row(const struct comparison *comparison, uint32_t ways, bool as_percentage)
{
    const double bare_ns =
        estimate_of(comparison->bare, comparison->rounds).value * yardstick_ns(comparison);
    const double scale = as_percentage ? 100 / bare_ns : 1;
    const int32_t decimals = as_percentage ? 1 : 0;

    printf("| %s | %.0f |", comparison->title, bare_ns);
    for (enum way way = 0; way < WAYS; way++) {
        if (comparison->added[way]) {
            const struct estimate added = comparison_added_ns(comparison, way);

            printf(" %.*f ± %.*f", decimals, added.value * scale, decimals,
                   added.standard_error * scale);
        }
        printf("%s", ways & WAY(way) ? " |" : "");
    }
    printf("\n");
}

void comparisons_print(struct comparison *comparisons, size_t count, bool as_percentage)
{
    uint32_t ways = 0;

    for (size_t i = 0; i < count; i++)
        ways |= comparisons[i].ways;
    printf("\n| Work | Bare ns |");
    for (enum way way = 0; way < WAYS; way++) {
        if (ways & WAY(way))
            printf(" %s |", way_name(way));
    }
    printf("\n|---|--:|");
    for (enum way way = 0; way < WAYS; way++)
        printf("%s", ways & WAY(way) ? "--:|" : "");
    printf("\n");
    for (size_t i = 0; i < count; i++)
        print_row(&comparisons[i], ways, as_percentage);
}
