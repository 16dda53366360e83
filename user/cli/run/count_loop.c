#include "cli/run/count_loop.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/console.h"
#include "cli/run/child.h"
#include "cli/run/control.h"
#include "cli/run/process_watch.h"
#include "cli/run/waiter.h"
#include "plan/plan.h"

struct loop {
    struct invocation *invocation;
    const struct timing_settings *timing;
    struct session *session;
    const struct count_sink *sink;

    struct waiter waiter;
    struct control control;
    struct process_watch processes;
    struct child child;

    /* Each is TIME_NEVER when there is no such thing to wait for. */
    uint64_t enable_at, interval_at, stop_at;
    uint32_t intervals_done;

    bool finished, interrupted;
    int parting_signal; /* for a command that outlives the counting */
};

static int take_snapshot(struct loop *loop, struct error *err)
{
    const struct snapshot *snapshot;
    const int result = collector_take(loop->session->collector, &snapshot, err);

    return result < 0 ? result : loop->sink->snapshot(loop->sink->context, snapshot, err);
}

static int end_interval(struct loop *loop, bool last, struct error *err)
{
    const int result = take_snapshot(loop, err);

    return result < 0 ? result : loop->sink->interval(loop->sink->context, last, err);
}

/* Intervals and the time limit run from here, so a delay takes nothing from them. */
static void start_clock(struct loop *loop)
{
    const uint64_t now = clock_now_ns();

    if (loop->timing->interval_ns)
        loop->interval_at = now + loop->timing->interval_ns;
    if (loop->timing->timeout_ns)
        loop->stop_at = now + loop->timing->timeout_ns;
}

/* perf's very words, since scripts wait for them. */
static void announce(const struct loop *loop, bool enabled)
{
    log_printf(&loop->invocation->log, LOG_LEVEL_NOTE, "Events %s",
               enabled ? "enabled" : "disabled");
}

static int switch_event(struct loop *loop, const char *name, bool enabled, struct error *err)
{
    const int result = session_enable_event(loop->session, name, enabled, err);

    if (result < 0 && err->kind == ERROR_INPUT) {
        log_error(&loop->invocation->log, LOG_LEVEL_WARNING, err);
        return 0;
    }
    if (result == 0)
        log_printf(&loop->invocation->log, LOG_LEVEL_NOTE, "Event %s %s", name,
                   enabled ? "enabled" : "disabled");
    return result;
}

static int switch_all(struct loop *loop, bool enabled, struct error *err)
{
    const int result = collector_enable(loop->session->collector, ALL_COUNTERS, enabled, err);

    if (result == 0)
        announce(loop, enabled);
    return result;
}

static int list_events(const struct loop *loop, struct error *err)
{
    const struct console console = {.fd = STDERR_FILENO, .name = "standard error"};
    struct buffer text = {0};

    for (uint32_t i = 0; i < loop->session->plan->event_count; i++) {
        buffer_add_escaped(&text, loop->session->plan->events[i].name, ESCAPE_FOR_TERMINAL);
        buffer_add_char(&text, '\n');
    }
    const int result = console_write(&console, &text, err);

    buffer_free(&text);
    return result;
}

/* As in perf stat, `stop` is acknowledged and counting goes on. */
static int obey_control(struct loop *loop, struct error *err)
{
    const struct log *log = &loop->invocation->log;
    struct control_request request;
    int result = 0;

    if (!control_receive(&loop->control, &request))
        return 0;
    if (request.verb == CONTROL_UNKNOWN) {
        log_printf(log, LOG_LEVEL_WARNING, "unknown control command '%.80s'", request.argument);
        return 0;
    }
    const bool enable = request.verb == CONTROL_ENABLE;
    const bool switches = enable || request.verb == CONTROL_DISABLE;

    if (switches && request.argument[0])
        result = switch_event(loop, request.argument, enable, err);
    else if (switches)
        result = switch_all(loop, enable, err);
    else if (request.verb == CONTROL_EVLIST)
        result = list_events(loop, err);
    if (result == 0 && switches && loop->timing->interval_ns)
        result = end_interval(loop, false, err);
    if (result == 0 && control_acknowledge(&loop->control) < 0)
        log_printf(log, LOG_LEVEL_WARNING, "nobody reads the acknowledgements of --control");
    return result;
}

static bool is_ignored(int signal_number)
{
    struct sigaction action;

    return sigaction(signal_number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void handle_signal(struct loop *loop, const struct wake *wake)
{
    if (wake->signal == SIGCHLD) {
        loop->finished |= child_reap(&loop->child);
    } else if (wake->signal != SIGWINCH) {
        loop->interrupted = true;
        /* The command had that Ctrl-C too. It is counted to its end, if it chooses to end. */
        if (loop->child.pid && wake->from_terminal && wake->signal == SIGINT && !is_ignored(SIGINT))
            return;
        /* What a shell starts in the background ignores SIGINT, and hands that on. */
        loop->parting_signal = is_ignored(wake->signal) ? SIGTERM : wake->signal;
        loop->finished = true;
    }
}

static int handle_wake(struct loop *loop, const struct wake *wake, struct error *err)
{
    if (wake->reason == WAKE_SNAPSHOT_DUE)
        return take_snapshot(loop, err);
    if (wake->reason == WAKE_READABLE && wake->fd == loop->control.commands)
        return obey_control(loop, err);
    if (wake->reason == WAKE_READABLE)
        loop->finished |= process_watch_advance(&loop->processes);
    if (wake->reason == WAKE_SIGNAL)
        handle_signal(loop, wake);
    return 0;
}

static int handle_time(struct loop *loop, struct error *err)
{
    const uint64_t now = clock_now_ns();
    const uint64_t period = loop->timing->interval_ns;

    if (now >= loop->enable_at) {
        const int result = switch_all(loop, true, err);

        loop->enable_at = TIME_NEVER;
        start_clock(loop);
        return result;
    }
    if (now >= loop->stop_at) {
        loop->finished = true;
        return 0;
    }
    if (now < loop->interval_at || period == 0)
        return 0;
    /* Stays on the grid; ticks that were missed are passed over, not made up for. */
    loop->interval_at += ((now - loop->interval_at) / period + 1) * period;
    loop->finished = ++loop->intervals_done == loop->timing->interval_count;
    return loop->finished ? 0 : end_interval(loop, false, err);
}

static int count_until_finished(struct loop *loop, struct error *err)
{
    int result = 0;

    while (result == 0 && !loop->finished) {
        const int fds[] = {process_watch_fd(&loop->processes), loop->control.commands};
        const uint64_t deadline = MIN(loop->enable_at, MIN(loop->interval_at, loop->stop_at));
        struct wake wake;

        result = waiter_wait(&loop->waiter, loop->session->collector, deadline, fds, LENGTH_OF(fds),
                             &wake, err);
        if (result == 0)
            result = handle_wake(loop, &wake, err);
        if (result == 0 && !loop->finished)
            result = handle_time(loop, err);
    }
    return result < 0 ? result : end_interval(loop, true, err);
}

static int prepare(struct loop *loop, struct error *err)
{
    struct invocation *invocation = loop->invocation;
    const bool counts_cpus = loop->session->plan->target != TARGET_TASKS;
    int result = 0;

    if (loop->timing->delay_ns == DELAY_UNTIL_ENABLED && !loop->timing->control)
        return error_input(err, "-D -1 needs --control, or nothing could start the counting");
    if (loop->timing->control)
        result = control_open(&loop->control, loop->timing->control, err);
    if (result == 0)
        result = process_watch_open(&loop->processes, &loop->session->options.pids, err);
    if (result == 0)
        result = waiter_open(&loop->waiter, err);
    if (result == 0 && invocation->operand_count > 0)
        result = child_start(&loop->child, invocation->operands, invocation->inheritance, err);
    if (result < 0)
        return result;

    result = session_collect(loop->session, loop->child.pid, err);
    if ((result == -EACCES || result == -EPERM) && counts_cpus)
        error_hint(err, "counting one command needs no root: cgtally %s -- COMMAND",
                   invocation->command->name);
    return result == 0 && loop->sink->begin ? loop->sink->begin(loop->sink->context, err) : result;
}

static void tell_how_to_stop(const struct loop *loop)
{
    const struct timing_settings *timing = loop->timing;

    if (loop->child.pid || timing->interval_ns || timing->timeout_ns || !isatty(STDERR_FILENO))
        return;
    log_printf(&loop->invocation->log, LOG_LEVEL_NOTE, "counting until %sCtrl-C",
               process_watch_fd(&loop->processes) >= 0 ? "the processes end, or " : "");
}

static int start_counting(struct loop *loop, struct error *err)
{
    const uint64_t delay = loop->timing->delay_ns;
    int result = 0;

    tell_how_to_stop(loop);
    if (delay == 0)
        result = collector_enable(loop->session->collector, ALL_COUNTERS, true, err);
    else
        announce(loop, false);
    if (delay == 0 || delay == DELAY_UNTIL_ENABLED)
        start_clock(loop);
    else
        loop->enable_at = clock_now_ns() + delay;
    return result;
}

/* False if there is a command and it cannot be run. */
static bool release_command(struct loop *loop)
{
    const int result = loop->child.pid ? child_release(&loop->child) : 0;
    const char *name = loop->invocation->operands[0];
    struct error refusal, no_such_command;

    if (result == 0)
        return true;
    error_set(&refusal, ERROR_INPUT, -result, "cannot run %s", name);
    /* As in "perf stat record". */
    if (result == -ENOENT && command_find(name, &no_such_command))
        error_hint(&refusal, "did you mean 'cgtally %s'?", name);
    fprintf(stderr, "cgtally: %s\n", refusal.text);
    return false;
}

/* Asks a command that still runs to end, and waits. Another signal meanwhile kills it. */
static void end_command(struct loop *loop)
{
    struct error ignored;
    struct wake wake;

    child_cancel(&loop->child);
    child_signal(&loop->child, loop->parting_signal);
    while (loop->child.pid && !child_reap(&loop->child) &&
           waiter_wait(&loop->waiter, NULL, TIME_NEVER, NULL, 0, &wake, &ignored) == 0) {
        if (wake.signal != SIGCHLD && wake.signal != SIGWINCH)
            child_signal(&loop->child, SIGKILL);
    }
    if (loop->child.signal && !loop->interrupted)
        log_printf(&loop->invocation->log, LOG_LEVEL_NOTE, "%s: %s", loop->invocation->operands[0],
                   strsignal(loop->child.signal));
}

int count_loop_run(struct invocation *invocation, struct session *session,
                   const struct count_sink *sink, struct count_outcome *out, struct error *err)
{
    struct loop loop = {
        .invocation = invocation,
        .timing = &invocation->settings.timing,
        .session = session,
        .sink = sink,
        .waiter = {.signal_fd = -1},
        .control = CONTROL_NONE,
        .child = CHILD_NONE,
        .enable_at = TIME_NEVER,
        .interval_at = TIME_NEVER,
        .stop_at = TIME_NEVER,
        .parting_signal = SIGTERM,
    };
    int result = prepare(&loop, err);

    if (result == 0)
        result = start_counting(&loop, err);
    const bool started = result == 0 && release_command(&loop);

    if (started)
        result = count_until_finished(&loop, err);
    end_command(&loop);
    *out = (struct count_outcome){loop.child.status, loop.interrupted, started};

    waiter_close(&loop.waiter);
    process_watch_close(&loop.processes);
    control_close(&loop.control);
    return result;
}

void count_subject(const struct invocation *invocation, const struct session *session,
                   struct buffer *out)
{
    const struct pid_list *pids = &session->options.pids;

    if (pids->count > 0) {
        buffer_add_text(out, pids->count == 1 ? "process" : "processes");
        for (size_t i = 0; i < pids->count; i++)
            buffer_printf(out, "%s %d", i > 0 ? "," : "", pids->items[i]);
    } else if (session->plan->target == TARGET_TASKS) {
        for (size_t i = 0; i < invocation->operand_count; i++)
            buffer_printf(out, "%s%s", i > 0 ? " " : "", invocation->operands[i]);
    }
}
