#include "cli/run/internal.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

struct loop {
    struct invocation *invocation;
    const struct timing_settings *timing;
    struct feed *feed;
    const struct run_hooks *hooks;

    int signal_fd;
    struct run_wait wait;
    struct control control;
    struct process_watch processes;
    struct child child;

    /* Each is TIME_NEVER when there is no such thing to wait for. */
    uint64_t enable_at, interval_at, stop_at;
    uint32_t intervals_done;

    bool finished, interrupted;
    int parting_signal; /* for a command that outlives the counting */
};

static bool is_ignored(int signal_number)
{
    struct sigaction action;

    return sigaction(signal_number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* The signals stay blocked afterwards, so that a second Ctrl-C does not cut the results short. */
static int open_signals(struct loop *loop, struct error *err)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGWINCH);
    /* A blocked signal is delivered even if it is ignored, and must not end a run under nohup. */
    if (loop->hooks->handles_hangup || !is_ignored(SIGHUP))
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    loop->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return loop->signal_fd < 0 ? error_system(err, errno, "cannot wait for signals") : 0;
}

static int end_interval(struct loop *loop, bool last, struct error *err)
{
    if (!loop->hooks->interval)
        return 0;

    const int result = feed_next(loop->feed, err);

    return result < 0 ? result : loop->hooks->interval(loop->hooks->context, last, err);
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
static void log_switch(const struct loop *loop, bool enabled)
{
    log_printf(&loop->invocation->log, LOG_LEVEL_NOTE, "Events %s",
               enabled ? "enabled" : "disabled");
}

static int switch_event(struct loop *loop, const char *name, bool enabled, struct error *err)
{
    const int result = feed_enable(loop->feed, name, enabled, err);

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
    const int result = feed_enable(loop->feed, NULL, enabled, err);

    if (result == 0)
        log_switch(loop, enabled);
    return result;
}

static int list_events(const struct loop *loop, struct error *err)
{
    const struct console console = {.fd = STDERR_FILENO, .name = "standard error"};
    struct buffer text = {0};

    for (uint32_t i = 0; i < loop->feed->session.plan->event_count; i++) {
        buffer_add_escaped(&text, loop->feed->session.plan->events[i].name, ESCAPE_FOR_TERMINAL);
        buffer_add_char(&text, '\n');
    }
    const int result = console_write(&console, &text, err);

    buffer_free(&text);
    return result;
}

/* As in perf stat, `stop` is acknowledged and counting goes on. */
static int handle_control(struct loop *loop, struct error *err)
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

static int handle_signal(struct loop *loop, struct error *err)
{
    struct signalfd_siginfo info;

    if (read(loop->signal_fd, &info, sizeof(info)) < 0)
        return error_system(err, errno, "cannot read a signal");

    const int number = (int)info.ssi_signo;

    if (number == SIGCHLD) {
        loop->finished |= child_reap(&loop->child);
    } else if (number == SIGWINCH || (number == SIGHUP && loop->hooks->handles_hangup)) {
        loop->wait.signal = number;
    } else {
        loop->interrupted = true;
        /* The command had that Ctrl-C too. It is counted to its end, if it chooses to end. */
        if (loop->child.pid && info.ssi_code == SI_KERNEL && number == SIGINT &&
            !is_ignored(SIGINT))
            return 0;
        /* What a shell starts in the background ignores SIGINT, and hands that on. */
        loop->parting_signal = is_ignored(number) ? SIGTERM : number;
        loop->finished = true;
    }
    return 0;
}

static int wait_and_handle(struct loop *loop, struct error *err)
{
    enum {
        FEED,
        SIGNALS,
        PROCESSES,
        CONTROL,
        OWN,
        SECOND
    };
    struct pollfd fds[] = {
        [SIGNALS] = {.fd = loop->signal_fd, .events = POLLIN},
        [PROCESSES] = {.fd = process_watch_fd(&loop->processes), .events = POLLIN},
        [CONTROL] = {.fd = loop->control.commands, .events = POLLIN},
        [OWN] = {.fd = loop->wait.fd, .events = POLLIN},
        [SECOND] = {.fd = loop->wait.second_fd > 0 ? loop->wait.second_fd : -1, .events = POLLIN},
    };
    const uint64_t deadline_ns =
        MIN(MIN(loop->enable_at, loop->wait.deadline_ns), MIN(loop->interval_at, loop->stop_at));
    const int result = feed_wait(loop->feed, deadline_ns, fds, LENGTH_OF(fds), err);

    loop->wait.readable = fds[OWN].revents != 0;
    loop->wait.signal = 0;
    if (result < 0)
        return result == -EINTR ? 0 : result;
    if (fds[SIGNALS].revents)
        return handle_signal(loop, err);
    if (fds[PROCESSES].revents)
        loop->finished |= process_watch_advance(&loop->processes);
    return fds[CONTROL].revents && !loop->finished ? handle_control(loop, err) : 0;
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
    const struct run_hooks *hooks = loop->hooks;
    int result = 0;

    while (result == 0 && !loop->finished) {
        if (hooks->work)
            result = hooks->work(hooks->context, &loop->wait, err);
        if (result == 0)
            result = wait_and_handle(loop, err);
        if (result == 0 && !loop->finished)
            result = handle_time(loop, err);
    }
    if (result >= 0)
        result = end_interval(loop, true, err);
    return result == 0 && hooks->interval ? feed_check_daemon(loop->feed, err) : result;
}

static int prepare(struct loop *loop, struct error *err)
{
    struct invocation *invocation = loop->invocation;
    const bool counts_cpus = loop->feed->session.plan->target != TARGET_TASKS;
    int result = 0;

    if (loop->timing->delay_ns == DELAY_UNTIL_ENABLED && !loop->timing->control)
        return error_input(err, "-D -1 needs --control, or nothing could start the counting");
    if (loop->timing->control)
        result = control_open(&loop->control, loop->timing->control, err);
    if (result == 0)
        result = process_watch_open(&loop->processes, &loop->feed->session.options, err);
    if (result == 0)
        result = open_signals(loop, err);
    /* Or the child would hold the last run's counters, and tear them down in its counted exec. */
    feed_detach(loop->feed);
    if (result == 0 && invocation->operand_count > 0)
        result = child_start(&loop->child, invocation->operands, invocation->inheritance, err);
    if (result < 0)
        return result;

    result = feed_attach(loop->feed, loop->child.pid, err);
    if ((result == -EACCES || result == -EPERM) && counts_cpus &&
        invocation->command->operands == OPERANDS_COMMAND)
        error_hint(err, "counting one command needs no root: cgtally %s -- COMMAND",
                   invocation->command->name);
    return result == 0 && loop->hooks->begin ? loop->hooks->begin(loop->hooks->context, err)
                                             : result;
}

static void tell_how_to_stop(const struct loop *loop)
{
    const struct timing_settings *timing = loop->timing;

    if (loop->hooks->work || loop->child.pid || timing->interval_ns || timing->timeout_ns ||
        !isatty(STDERR_FILENO))
        return;
    log_printf(&loop->invocation->log, LOG_LEVEL_NOTE, "counting until %sCtrl-C",
               process_watch_fd(&loop->processes) >= 0 ? "the processes end, or " : "");
}

static int start_counting(struct loop *loop, struct error *err)
{
    const uint64_t delay = loop->timing->delay_ns;
    int result = 0;

    tell_how_to_stop(loop);
    if (delay != 0)
        log_switch(loop, false);
    else if (!loop->feed->started)
        result = feed_enable(loop->feed, NULL, true, err);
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
    const char *name = result < 0 ? loop->invocation->operands[0] : NULL;
    struct error refusal, no_such_command;

    if (result >= 0)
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
    struct signalfd_siginfo info;

    child_cancel(&loop->child);
    child_signal(&loop->child, loop->parting_signal);
    while (loop->child.pid && !child_reap(&loop->child) &&
           read(loop->signal_fd, &info, sizeof(info)) > 0) {
        if (info.ssi_signo != SIGCHLD && info.ssi_signo != SIGWINCH)
            child_signal(&loop->child, SIGKILL);
    }
    if (loop->child.signal && !loop->interrupted)
        log_printf(&loop->invocation->log, LOG_LEVEL_NOTE, "%s: %s", loop->invocation->operands[0],
                   strsignal(loop->child.signal));
}

int run_feed(struct invocation *invocation, struct feed *feed, const struct run_hooks *hooks,
             struct run_outcome *out, struct error *err)
{
    struct loop loop = {
        .invocation = invocation,
        .timing = &invocation->settings.timing,
        .feed = feed,
        .hooks = hooks,
        .signal_fd = -1,
        .wait = {.fd = -1, .deadline_ns = TIME_NEVER},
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
    if (out)
        *out = (struct run_outcome){loop.child.status, loop.interrupted, started};

    file_close(&loop.signal_fd);
    process_watch_close(&loop.processes);
    control_close(&loop.control);
    return result;
}

void run_subject(const struct invocation *invocation, const struct session *session,
                 struct buffer *out)
{
    const struct pid_list *pids = &session->options.pids;

    if (pids->count > 0) {
        if (session->options.pids_are_threads)
            buffer_add_text(out, pids->count == 1 ? "thread" : "threads");
        else
            buffer_add_text(out, pids->count == 1 ? "process" : "processes");
        for (size_t i = 0; i < pids->count; i++)
            buffer_printf(out, "%s %d", i > 0 ? "," : "", pids->items[i]);
    } else if (session->plan->target == TARGET_TASKS) {
        for (size_t i = 0; i < invocation->operand_count; i++)
            buffer_printf(out, "%s%s", i > 0 ? " " : "", invocation->operands[i]);
    }
}
