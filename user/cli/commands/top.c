#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/run/run.h"
#include "cli/top/replay.h"
#include "view/blame.h"

#define FIRST_INTERVAL_NS (250 * NS_PER_MS) /* so that there is soon something to see */

/* They follow the default metrics as far as there is room, so the most telling come first. */
#define FIRST_MORE_COLUMN "throttled"
#define MORE_COLUMNS                                                                               \
    FIRST_MORE_COLUMN ",mem_used,cpu_pressure,tasks,disk_read,disk_write,mem_pressure,io_pressure"

struct top_options {
    uint64_t interval_ns;
    const char *sort;
    bool flat;
    const char *input;
    struct range range;
};

struct top {
    const struct top_options *options;
    struct invocation *invocation;
    struct feed feed;
    struct console console;
    bool on_screen;
    struct terminal terminal;
    struct ui_state ui;
    struct interval_views filling;
    uint64_t deadline_ns;
    struct replay replay; /* under -i */
};

static int begin_interval(struct top *top, struct error *err)
{
    struct view_options options = session_view_options(&top->feed.session);

    options.remainder = true;
    interval_views_free(&top->filling);

    const int result = view_new(&top->filling.whole, &options, err);

    options.aggregation = AGGREGATE_CPU;
    options.blames = false;
    return result < 0 ? result : view_new(&top->filling.by_cpu, &options, err);
}

static int add_snapshot(void *context, const struct snapshot *snapshot, struct error *err)
{
    struct top *top = context;
    const int result = view_add(top->filling.whole, snapshot, err);

    return result < 0 ? result : view_add(top->filling.by_cpu, snapshot, err);
}

/* Counting goes on during a pause, so that the kernel's map is still emptied. */
static int end_interval(struct top *top, struct error *err)
{
    int result = feed_next(&top->feed, err);

    top->deadline_ns = clock_now_ns() + top->options->interval_ns;
    if (result > 0 && (!top->ui.paused || !top->ui.views.whole || ui_awaits_tasks(&top->ui)))
        result = ui_show(&top->ui, &top->filling, err);
    return result < 0 ? result : begin_interval(top, err);
}

static int go_on_replaying(struct top *top, struct error *err)
{
    int result = 0;

    if (clock_now_ns() >= replay_deadline(&top->replay)) {
        result = replay_read(&top->replay, err);
        if (result > 0)
            result = ui_show(&top->ui, &top->filling, err);
        if (result == 0)
            result = begin_interval(top, err);
    }
    top->deadline_ns = replay_deadline(&top->replay);
    replay_describe(&top->replay);
    return result;
}

/* The interval under way is given up. */
static int count_by(struct top *top, enum task_split split, struct error *err)
{
    struct session_options *options = &top->feed.session.options;

    options->per_process = split == TASK_SPLIT_PROCESS;
    options->per_thread = split == TASK_SPLIT_THREAD;

    const int result = feed_attach(&top->feed, 0, err) ?: feed_enable(&top->feed, NULL, true, err);

    top->deadline_ns = clock_now_ns() + MIN(top->options->interval_ns, FIRST_INTERVAL_NS);
    if (top->options->input)
        replay_show_again(&top->replay);
    return result < 0 ? result : begin_interval(top, err);
}

/* Processes are counted only while they are shown. Where they cannot be, the list closes again. */
static int follow_task_list(struct top *top, struct error *err)
{
    const enum task_split usual = session_task_split(&top->invocation->settings.session);
    const enum task_split wanted = ui_task_split(&top->ui) ?: usual;

    if (wanted == session_task_split(&top->feed.session.options))
        return 0;

    const int result = count_by(top, wanted, err);

    if (result == 0 || !ui_lists_tasks(&top->ui))
        return result;

    const struct error refusal = *err;
    const int restored =
        ui_toggle_tasks(&top->ui) ? count_by(top, usual, err) : error_no_memory(err);

    notices_post(&top->ui.notices, refusal.text);
    return restored;
}

/* Why wait_time has no value, or NULL. */
static const char *why_no_waits(const struct top *top)
{
    const struct view *view = top->ui.views.whole;
    const struct plan *plan = top->feed.session.plan;

    if (!view || !view_has_waits(view) ||
        view_wait_time(view, view_fixed_row(view, ROW_HOST)).reason != REASON_UNSUPPORTED)
        return NULL;
    for (uint32_t i = 0; top->feed.collector && i < plan->counter_count; i++) {
        if (counter_key_is_tool(&plan->counters[i].key, TOOL_WAIT_TIME))
            return collector_unsupported_reason(top->feed.collector, i);
    }
    return "it could not be counted where these counts come from";
}

/* Like the list of processes, the page closes again and a notice says why. */
static void follow_blame_page(struct top *top)
{
    const char *reason = top->ui.page == &blame_page ? why_no_waits(top) : NULL;
    char text[sizeof(top->ui.notices.message)];

    if (!reason)
        return;
    snprintf(text, sizeof(text), "wait_time is not supported: %s", reason);
    notices_post(&top->ui.notices, text);
    top->ui.page = NULL;
}

static int work(void *context, struct run_wait *wait, struct error *err)
{
    struct top *top = context;

    if (wait->signal == SIGWINCH)
        terminal_resize();

    int result = wait->readable ? keys_read(&top->ui, err) : 0;

    if (result == 0)
        result = follow_task_list(top, err);
    if (result == 0 && top->options->input)
        result = go_on_replaying(top, err);
    else if (result == 0 && clock_now_ns() >= top->deadline_ns)
        result = end_interval(top, err);
    follow_blame_page(top);
    if (!top->options->input)
        snprintf(top->ui.status, sizeof(top->ui.status), "%s",
                 feed_awaits_daemon(&top->feed) ? "WAITING FOR SERVE" : "");
    *wait = (struct run_wait){.fd = STDIN_FILENO, .deadline_ns = top->deadline_ns};
    return result != 0 ? result : ui_draw(&top->terminal, &top->ui, err);
}

static void log_to_ui(void *context, enum log_level level, const char *text)
{
    struct ui_state *ui = context;

    if (level != LOG_LEVEL_DEBUG)
        notices_post(&ui->notices, text);
}

static int take_screen(void *context, struct error *err)
{
    struct top *top = context;

    top->on_screen = true;
    top->invocation->log = (struct log){log_to_ui, &top->ui};
    top->deadline_ns = clock_now_ns() + MIN(top->options->interval_ns, FIRST_INTERVAL_NS);
    return terminal_open(&top->terminal, top->console.colour, err);
}

static int show(struct top *top, struct invocation *invocation, struct error *err)
{
    const struct run_hooks hooks = {.begin = take_screen, .work = work, .context = top};
    const struct log log = invocation->log;
    int result = console_open(&top->console, &invocation->settings.output, STDOUT_FILENO, err);

    if (result < 0)
        return result;
    top->feed.sink = (struct feed_sink){add_snapshot, top};
    result = run_feed(invocation, &top->feed, &hooks, NULL, err);
    if (top->on_screen)
        terminal_close(&top->terminal);
    invocation->log = log;
    return console_close(&top->console, result, err);
}

/* The feed does without the further columns if that lets it use the counters of serve. */
static void tell_of_missing_columns(struct top *top)
{
    const struct session_options *options = &top->feed.session.options;
    struct error unused;

    if (top->feed.daemon &&
        options->events.count + options->metrics.count + options->formulas.count == 0 &&
        sort_column_find(view_shape(top->filling.whole), FIRST_MORE_COLUMN, &(uint32_t){0},
                         &unused) < 0)
        notices_post(&top->ui.notices,
                     "serve does not count throttling, memory, pressure or I/O; try --source bpf");
}

static int prepare(struct top *top, const struct invocation *invocation, struct error *err)
{
    struct session_options options = invocation->settings.session;

    top->ui.keeps_quiet_rows =
        options.all_cgroups || options.containers || options.cgroups.count > 0;
    top->ui.shows_tasks = session_task_split(&options) != TASK_SPLIT_NONE;
    top->ui.tells_idle = options.hook != HOOK_PERF_EVENT;
    top->ui.threads = options.per_thread;
    options.more_defaults = MORE_COLUMNS;
    if (!top->ui.keeps_quiet_rows)
        options.unread_after_ns = (LINGER_INTERVALS + 2) * top->options->interval_ns;
    /* The UI hides the rows that have not run for a while. */
    options.all_cgroups = true;
    options.blames = true;

    options.input = top->options->input;
    top->replay = (struct replay){.feed = &top->feed, .ui = &top->ui, .range = top->options->range};
    if (invocation_has(invocation, "interval-print"))
        top->replay.step_ns = top->options->interval_ns;

    int result = options.input ? replay_open(&top->replay, &options, err)
                               : feed_open(&top->feed, &options, err);

    if (result == 0)
        result = begin_interval(top, err);
    if (result == 0)
        tell_of_missing_columns(top);
    if (result == 0 && top->options->sort)
        result = sort_column_find(view_shape(top->filling.whole), top->options->sort, &top->ui.sort,
                                  err);
    return result < 0 ? result : terminal_check(err);
}

static int run_top(struct invocation *invocation, struct error *err)
{
    const struct top_options *options = invocation->own;
    struct top top = {
        .options = options,
        .invocation = invocation,
        .ui = {.sort = SORT_BY_WORK, .flat = options->flat},
    };
    int result = prepare(&top, invocation, err);

    if (result == 0)
        result = show(&top, invocation, err);
    ui_free(&top.ui);
    interval_views_free(&top.filling);
    feed_close(&top.feed);
    return result;
}

static const struct option_spec top_option_specs[] = {
    {
        .name = "interval-print",
        .letter = 'I',
        .argument = "MS",
        .help = "refresh this often, in milliseconds or with a unit (default: 1s)",
        .kind = OPTION_DURATION,
        .offset = offsetof(struct top_options, interval_ns),
        .min = 50 * NS_PER_MS,
        .unit_ns = NS_PER_MS,
    },
    {
        .name = "sort",
        .argument = "COLUMN",
        .help = "start sorted by this event or metric, or by '" SORT_NAME_COLUMN "'",
        .kind = OPTION_TEXT,
        .offset = offsetof(struct top_options, sort),
        .completes = COMPLETE_METRIC,
    },
    {
        .name = "flat",
        .help = "start with a flat list, not a tree",
        .kind = OPTION_FLAG,
        .offset = offsetof(struct top_options, flat),
    },
    {
        .name = "input",
        .letter = 'i',
        .argument = "FILE",
        .help = "replay a recording, or a folder of history, instead of counting",
        .kind = OPTION_TEXT,
        .offset = offsetof(struct top_options, input),
        .completes = COMPLETE_FILE,
        .conflicts = "source socket bpf-counters hook budget max-rows name-buffer",
    },
    {
        .name = "from",
        .argument = "TIME",
        .help = "start the replay at TIME, such as 03:00 or -10m",
        .kind = OPTION_CUSTOM,
        .offset = offsetof(struct top_options, range.from),
        .parse = time_spec_parse,
        .needs = "input",
    },
    {
        .name = "to",
        .argument = "TIME",
        .help = "replay until TIME",
        .kind = OPTION_CUSTOM,
        .offset = offsetof(struct top_options, range.to),
        .parse = time_spec_parse,
        .needs = "input",
    },
    {0},
};

const struct command top_command = {
    .name = "top",
    .summary = "watch cgroups or containers live",
    .description =
        "Shows the cgroups that are running, as a tree with the busiest first, and refreshes it "
        "every second. Below the rows is a graph of the selected row's latest intervals. Without "
        "-e or -M, a wide terminal also shows throttling, memory, pressure and I/O.\n\n"
        "The arrow keys select a row and the column to sort by. Enter lists the row's processes, "
        "Space folds it, / filters, t "
        "switches between tree and list, o shows only containers, c splits the selected row by "
        "CPU, p pauses, ? shows help and q quits.",
    .examples =
        (const struct example[]){
            {"Watch every cgroup that runs", "cgtally top"},
            {"Find the container that misses the cache most",
             "cgtally top --containers -M caches --sort cache_mpki"},
            {"Step through last night in serve's history",
             "cgtally top -i /var/lib/cgtally --from 03:00"},
            {"List what each cgroup does itself, twice a second",
             "cgtally top --self --flat -I 500"},
            {0},
        },
    .groups =
        (const struct option_group *const[]){&event_options, &metric_options, &grouping_options,
                                             &merge_options, &cpu_options, &cgroup_options,
                                             &by_options, &per_task_options, &source_options,
                                             &machine_options, &mount_options, NULL},
    .options = top_option_specs,
    .own_size = sizeof(struct top_options),
    .own_defaults = &(const struct top_options){.interval_ns = NS_PER_SECOND},
    .run = run_top,
};
