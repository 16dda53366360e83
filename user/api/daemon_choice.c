/* Whether a count uses a running `serve`, and which of its counters. */
#include <string.h>
#include <unistd.h>

#include "api/daemon.h"
#include "api/socket.h"
#include "plan/crowding.h"

const char *daemon_why_never(const struct session_options *options)
{
    if (session_target(options) == TARGET_TASKS)
        return "a command or -p without a cgroup option";
    if (session_task_split(options) != TASK_SPLIT_NONE)
        return "counting by process";
    if (options->cgroup_root)
        return "--cgroup-root";
    return options->sysfs ? "--sysfs" : session_bpf_option(options);
}

int daemon_refuse_option(const char *option, struct error *err)
{
    return error_input(err, "%s needs counters of its own, and cannot use those of serve", option);
}

void daemon_warn_of_crowding(const struct feed *feed, const char *when)
{
    const struct session *session = &feed->session;
    const struct recording_setup *setup = recording_setup(feed->daemon->recording);
    const struct counter *victim = plan_crowds_out(
        session->plan, setup->counters, setup->counter_count, session->machine, session->tables);

    if (victim)
        log_printf(session->options.log, LOG_LEVEL_WARNING,
                   "these counters and those of serve at %s do not all fit on the PMU: %s "
                   "they take turns, and serve's %s is an estimate",
                   feed->daemon->path, when, victim->name);
}

static int start_projection(struct feed *feed, struct error *err)
{
    struct daemon_feed *daemon = feed->daemon;
    const char *cpu_list = feed->session.options.cpu_list;

    if (!projection_init(&daemon->projection, feed->session.plan))
        return error_no_memory(err);
    daemon->projection.drops_tree = feed->session.plan->target != TARGET_CGROUPS;
    if (cpu_list && cpu_set_parse(&daemon->cpus, cpu_list) == 0)
        daemon->projection.cpus = &daemon->cpus;
    return 0;
}

/* Finds the daemon's counter for each of a live plan's. */
static int bind_plan(struct feed *feed, struct error *err)
{
    struct daemon_feed *daemon = feed->daemon;
    const int result = start_projection(feed, err);

    return result < 0 ? result
                      : projection_bind(&daemon->projection, recording_setup(daemon->recording),
                                        feed->session.machine, err);
}

static int plan_again(struct feed *feed, const char *more_defaults, struct error *err)
{
    if (feed->daemon)
        projection_free(&feed->daemon->projection);
    plan_free(feed->session.plan);
    feed->session.plan = NULL;
    feed->session.options.more_defaults = more_defaults;
    return session_plan(&feed->session, err);
}

/* The same, for a plan that nobody has seen yet: it drops extras that the daemon lacks. */
static int bind_new_plan(struct feed *feed, struct error *err)
{
    const char *more_defaults = feed->session.options.more_defaults;
    int result = bind_plan(feed, err);

    if (result != -EINVAL || !more_defaults)
        return result;
    result = plan_again(feed, NULL, err);
    if (result == 0)
        result = bind_plan(feed, err);

    struct error unused;

    return result < 0 && plan_again(feed, more_defaults, &unused) < 0 ? error_no_memory(err)
                                                                      : result;
}

/* The first option that changes what is opened, and so cannot act on open counters; or NULL. */
static const char *planning_option(const struct session_options *options)
{
    for (size_t i = 0; options->filters && i < options->events.count; i++) {
        if (options->filters[i])
            return "--filter";
    }
    if (options->limits.all_user || options->limits.all_kernel)
        return options->limits.all_user ? "--all-user" : "--all-kernel";
    if (options->limits.core_pmu || options->limits.pmu)
        return options->limits.core_pmu ? "--cputype" : "--pmu-filter";
    return options->detail ? "-d" : NULL;
}

/* The counts of a daemon with -C must not pass for the machine's. */
static int check_all_cpus(const struct daemon_feed *daemon, struct error *err)
{
    const struct recording_setup *setup = recording_setup(daemon->recording);
    struct cpu_set counted = {0};
    struct buffer list = {0};

    for (uint32_t i = 0; i < setup->counter_count; i++) {
        const struct counter *counter = &setup->counters[i];

        if (counter->traits.scope == SCOPE_CPU && !counter->hybrid)
            cpu_set_unite(&counted, &counter->cpus);
    }
    cpu_set_intersect(&counted, &daemon->machine->online);
    if (cpu_set_count(&counted) == 0 || cpu_set_equal(&counted, &daemon->machine->online))
        return 0;
    cpu_set_format(&counted, &list);
    error_set(err, ERROR_INPUT, 0, "serve at %s does not count on every CPU", daemon->path);
    error_hint(err, "-C %s shows what it does count", buffer_text(&list));
    buffer_free(&list);
    return -EINVAL;
}

/* Plans from the daemon's counters, as from a recording's. */
static int adopt_plan(struct feed *feed, const struct session_options *options, struct error *err)
{
    struct daemon_feed *daemon = feed->daemon;
    struct machine *machine = daemon->machine;

    if (planning_option(options))
        return daemon_refuse_option(planning_option(options), err);
    if (!options->cpu_list && check_all_cpus(daemon, err) < 0)
        return -EINVAL;
    projection_free(&daemon->projection);
    session_end(&feed->session);
    daemon->machine = NULL;
    daemon->adopted = daemon->recording;

    int result = session_start_on(&feed->session, options, machine, err);

    if (result == 0)
        result = feed_plan_recorded(feed, daemon->recording, session_target(options),
                                    &daemon->arena, err);
    return result < 0 ? result : start_projection(feed, err);
}

static bool is_forbidden(int result)
{
    return result == -EACCES || result == -EPERM;
}

static bool asks_for_nothing(const struct session_options *options)
{
    return options->events.count + options->metrics.count + options->formulas.count == 0;
}

static void hint_events(const struct daemon_feed *daemon, struct error *err)
{
    const struct recording_setup *setup = recording_setup(daemon->recording);
    struct buffer names = {0};

    for (uint32_t i = 0; i < setup->event_count; i++)
        buffer_printf(&names, "%s%s", i > 0 ? ", " : "", setup->events[i].name);
    error_hint(err, "it counts %s", buffer_text(&names));
    buffer_free(&names);
}

int daemon_check_equal(const struct feed *feed, struct error *err)
{
    const struct session_options *options = &feed->session.options;
    const struct recording_setup *setup = recording_setup(feed->daemon->recording);
    const struct snapshot *snapshot = recording_snapshot(feed->daemon->recording);

    if (setup->inexact)
        return error_input(err,
                           "it counts under a budget, without BPF, or in another cgroup hierarchy");
    if (snapshot->tree && snapshot->tree->partial)
        return error_input(err, "it sees only a part of the cgroup tree");
    if (options->blames && options->cpu_list)
        return error_input(err, "it does not keep the causes of waits by CPU");
    if (options->host_root || options->container_labels.count > 0 ||
        (options->by && strchr(options->by, ':')))
        return error_input(err, "it may know other names and labels");
    return 0;
}

int daemon_check_supported(const struct feed *feed, struct error *err)
{
    const struct daemon_feed *daemon = feed->daemon;
    const struct counter *counter =
        projection_find_unsupported(&daemon->projection, recording_snapshot(daemon->recording));

    return counter ? error_input(err, "it cannot count %s", counter->name) : 0;
}

static int open_daemon(struct feed *feed, const struct session_options *options, const char *path,
                       struct error *err)
{
    if (daemon_why_never(options))
        return daemon_refuse_option(daemon_why_never(options), err);
    if (!path)
        return error_input(err, "--source daemon needs a socket, and none is named");
    feed->kind = &daemon_feed_kind;

    int result = daemon_connect(feed, path, err);

    if (result < 0)
        return result;
    /* Only root can look up a tracepoint, but the daemon knows those that it counts by name. */
    result = session_prepare(&feed->session, options, err);
    if (result < 0)
        return is_forbidden(result) ? adopt_plan(feed, options, err) : result;
    result = bind_new_plan(feed, err);
    if (result != -EINVAL)
        return result;
    if (asks_for_nothing(options))
        return adopt_plan(feed, options, err);
    error_prefix(err, "serve at %s", path);
    hint_events(feed->daemon, err);
    return result;
}

/* With a live plan: uses the daemon if it can, and else leaves the feed as it is. */
static int prefer_daemon(struct feed *feed, const char *path, struct error *err)
{
    const struct session_options *options = &feed->session.options;
    const bool may_use = !daemon_why_never(options);

    if (!may_use && (options->sysfs || !plan_uses_hardware(feed->session.plan)))
        return 0;

    int result = daemon_connect(feed, path, err);
    const bool connected = result == 0;

    if (connected && may_use) {
        result = daemon_check_equal(feed, err);
        result = result < 0 ? result : (feed->left_daemon ? bind_plan : bind_new_plan)(feed, err);
        result = result < 0 ? result : daemon_check_supported(feed, err);
        if (result == 0) {
            feed->kind = &daemon_feed_kind;
            return 0;
        }
        error_prefix(err, "not using serve at %s", path);
        error_hint(err, "--source daemon shows what it does count");
    }
    /* Without root, this is likely to be why counting fails next. */
    if (may_use && !daemon_is_absent(result))
        log_error(options->log, connected && geteuid() == 0 ? LOG_LEVEL_DEBUG : LOG_LEVEL_NOTE,
                  err);
    if (connected)
        daemon_warn_of_crowding(feed, "while this runs");
    daemon_disconnect(feed);
    return result == -ENOMEM ? error_no_memory(err) : 0;
}

/* For one who may not even look up the events. */
static bool resort_to_daemon(struct feed *feed, const struct session_options *options,
                             const char *path)
{
    struct error err;

    session_end(&feed->session);

    int result = open_daemon(feed, options, path, &err);

    if (result == 0)
        result = daemon_check_equal(feed, &err) ?: daemon_check_supported(feed, &err);
    if (result < 0 && !daemon_is_absent(result)) {
        error_prefix(&err, "not using serve");
        log_error(options->log, LOG_LEVEL_NOTE, &err);
    }
    return result == 0;
}

int counting_feed_return(struct feed *feed, struct error *err)
{
    const struct session_options *options = &feed->session.options;

    if (daemon_why_never(options))
        return 0;
    feed->kind->close(feed);

    const int result = prefer_daemon(feed, socket_path(options->socket), err);

    feed->left_daemon = !feed->daemon;
    return result;
}

int counting_feed_open(struct feed *feed, const struct session_options *given, struct error *err)
{
    const char *path = socket_path(given->socket);
    const bool may_share =
        given->source == SOURCE_WISH_AUTO && !given->serves && path && access(path, F_OK) == 0;
    struct session_options options = *given;

    options.without_trials =
        given->source == SOURCE_WISH_DAEMON || (may_share && !daemon_why_never(given));
    if (given->source == SOURCE_WISH_DAEMON)
        return open_daemon(feed, &options, path, err);

    int result = live_feed_open(feed, &options, err);

    if (may_share && is_forbidden(result))
        return resort_to_daemon(feed, &options, path) ? 0 : result;
    if (may_share && result == 0)
        result = prefer_daemon(feed, path, err);
    if (result < 0 || feed->daemon || !options.without_trials)
        return result;
    feed->session.options.without_trials = false;
    return plan_uses_hardware(feed->session.plan) ? plan_again(feed, given->more_defaults, err) : 0;
}
