/* A feed that reads the counters of a running `serve`; docs/stored-formats.md has the protocol. */
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "api/internal.h"
#include "api/socket.h"
#include "base/clock.h"
#include "base/file.h"
#include "plan/crowding.h"

enum {
    PATIENCE_SECONDS = 10,
};

#define RETRY_NS      (250 * NS_PER_MS)
#define SLOW_RETRY_NS (5 * NS_PER_SECOND) /* after one that answered, and would not do */

enum daemon_link {
    LINK_UP,
    LINK_PAUSED,  /* it is gone, and `fd` is a timer for the next try */
    LINK_CALLING, /* it is gone, and `fd` waits for the greeting of another */
};

struct daemon_feed {
    const char *path;
    int fd;
    enum daemon_link link;
    struct recording *recording;
    struct recording *adopted; /* the one that the plan points into, or NULL */
    struct machine *machine;   /* NULL once the session has taken it */
    struct projection projection;
    struct cpu_set cpus; /* of -C */
    struct arena arena;
    bool counting;      /* some counter is enabled */
    bool followed;      /* the sink has had a snapshot, so it needs every change of the tree */
    uint64_t known_ns;  /* all before this was counted, or is in `missed_ns` */
    uint64_t missed_ns; /* while it was counting, since the daemon was lost */
    bool told_of_refusal;
};

static int check_equal(const struct feed *feed, struct error *err);
static int check_supported(const struct feed *feed, struct error *err);

static ssize_t read_socket(void *context, char *bytes, size_t size)
{
    const struct daemon_feed *daemon = context;
    const ssize_t length = TEMP_FAILURE_RETRY(read(daemon->fd, bytes, size));

    if (length < 0 && errno == EAGAIN)
        errno = ETIMEDOUT;
    return length;
}

static int open_socket(struct daemon_feed *daemon, struct error *err)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    struct sockaddr_un address;
    const int result = socket_address(&address, daemon->path, err);

    if (result < 0)
        return result;
    daemon->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (daemon->fd < 0 ||
        setsockopt(daemon->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
        setsockopt(daemon->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        TEMP_FAILURE_RETRY(connect(daemon->fd, (struct sockaddr *)&address, sizeof(address))) < 0)
        return error_system(err, errno, "cannot connect to serve at %s", daemon->path);
    return 0;
}

static bool is_absent(int result)
{
    return result == -ENOENT || result == -ECONNREFUSED || result == -ENOTDIR;
}

/* It answers a connection with its set-up and one interval, which has the whole tree. */
static int read_greeting(struct daemon_feed *daemon, struct error *err)
{
    char first;

    if (TEMP_FAILURE_RETRY(recv(daemon->fd, &first, 1, MSG_PEEK)) <= 0) {
        const int result =
            error_system(err, ECONNABORTED, "serve at %s did not answer", daemon->path);

        error_hint(err, "it may be stopped, or have too many clients; its log says");
        return result;
    }

    FILE *file = fopencookie(daemon, "r", (cookie_io_functions_t){.read = read_socket});
    struct recording *recording;
    struct machine *machine;
    int result = file ? recording_open(&recording, &machine, file, daemon->path, NULL, err)
                      : error_no_memory(err);

    if (result < 0)
        return result;
    if (recording_setup(recording)->target != TARGET_CGROUPS) {
        recording_close(recording);
        machine_free(machine);
        return error_input(err, "serve at %s does not count by cgroup", daemon->path);
    }
    if (daemon->recording != daemon->adopted)
        recording_close(daemon->recording);
    machine_free(daemon->machine);
    daemon->recording = recording;
    daemon->machine = machine;
    do
        result = recording_next(daemon->recording, err);
    while (result == RECORDING_SNAPSHOT);
    return result < 0 ? result : 0;
}

static void disconnect(struct feed *feed)
{
    struct daemon_feed *daemon = feed->daemon;

    if (!daemon)
        return;
    if (daemon->adopted != daemon->recording)
        recording_close(daemon->adopted);
    recording_close(daemon->recording);
    file_close(&daemon->fd);
    machine_free(daemon->machine);
    projection_free(&daemon->projection);
    arena_free(&daemon->arena);
    free(daemon);
    feed->daemon = NULL;
}

static int connect_to(struct feed *feed, const char *path, struct error *err)
{
    struct daemon_feed *daemon = feed->daemon = calloc(1, sizeof(*daemon));

    if (!daemon)
        return error_no_memory(err);
    daemon->fd = -1;
    daemon->path = arena_strdup(&daemon->arena, path);

    int result = daemon->path ? open_socket(daemon, err) : error_no_memory(err);

    if (is_absent(result))
        error_hint(err, "start 'cgtally serve', or name its socket with --socket");
    else if (result == -EACCES)
        error_hint(err, "only the socket's owner and the members of its group may");
    if (result == 0)
        result = read_greeting(daemon, err);
    if (result == 0)
        daemon->known_ns = recording_snapshot(daemon->recording)->end_ns;
    return result;
}

static void warn_of_crowding(const struct feed *feed, const char *when)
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

/* Goes on with counters of its own, which start as these stood. After a failure it has not left. */
static int count_alone(struct feed *feed, struct error *err)
{
    const struct daemon_feed *daemon = feed->daemon;
    int result = live_feed_kind.attach(feed, err);

    feed->new_tree = true;
    if (result == 0 && daemon->counting)
        result = live_feed_kind.enable(feed, ALL_COUNTERS, true, err);
    for (uint32_t i = 0; daemon->counting && i < feed->session.plan->counter_count && result == 0;
         i++)
        result = daemon->projection.disabled[i] ? live_feed_kind.enable(feed, i, false, err) : 0;
    if (result < 0)
        feed_detach(feed);
    return result;
}

static int leave_daemon(struct feed *feed)
{
    disconnect(feed);
    feed->kind = &live_feed_kind;
    feed->left_daemon = true;
    return 0;
}

static bool can_count_alone(const struct feed *feed)
{
    return feed->session.options.source == SOURCE_WISH_AUTO && !feed->daemon->adopted;
}

/* Returns all the seconds that have been missed since the daemon was lost. */
static double miss_until(struct daemon_feed *daemon, uint64_t time_ns)
{
    if (time_ns > daemon->known_ns) {
        daemon->missed_ns += daemon->counting ? time_ns - daemon->known_ns : 0;
        daemon->known_ns = time_ns;
    }
    return (double)daemon->missed_ns / (double)NS_PER_SECOND;
}

static int pause_link(struct daemon_feed *daemon, uint64_t pause_ns, struct error *err)
{
    const struct itimerspec timer = {.it_value = clock_timespec(pause_ns)};

    file_close(&daemon->fd);
    daemon->link = LINK_PAUSED;
    daemon->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (daemon->fd < 0 || timerfd_settime(daemon->fd, 0, &timer, NULL) < 0)
        return error_system(err, errno, "cannot wait for serve at %s", daemon->path);
    return 0;
}

static int lose_daemon(struct feed *feed, int step, struct error *err)
{
    struct daemon_feed *daemon = feed->daemon;
    const struct log *log = feed->session.options.log;
    struct error unused;

    if (step == -ENOMEM)
        return step;
    if (step == RECORDING_END)
        error_set(err, ERROR_SYSTEM, 0, "serve at %s has stopped, or has dropped this client",
                  daemon->path);
    if (!can_count_alone(feed) || count_alone(feed, &unused) < 0) {
        error_hint(err, "nothing is counted until it is back");
        log_error(log, LOG_LEVEL_WARNING, err);
        return pause_link(daemon, RETRY_NS, err);
    }
    error_hint(err, "going on with counters of its own; %.3f s were not counted",
               miss_until(daemon, clock_now_ns()));
    log_error(log, LOG_LEVEL_WARNING, err);
    warn_of_crowding(feed, "if serve comes back while this runs");
    return leave_daemon(feed);
}

/* The one that answers now may have other counters, or have them in another order. */
static int meet_again(struct feed *feed, struct error *err)
{
    struct daemon_feed *daemon = feed->daemon;
    const int greeted = read_greeting(daemon, err);
    const int bound =
        projection_bind(&daemon->projection, recording_setup(daemon->recording),
                        feed->session.machine, greeted < 0 ? &(struct error){0} : err);

    feed->new_tree = true;
    if (greeted < 0 || bound < 0 || feed->session.options.source != SOURCE_WISH_AUTO)
        return bound == -ENOMEM ? error_no_memory(err) : greeted ?: bound;
    return check_equal(feed, err) ?: check_supported(feed, err);
}

/* Takes the next step back to a daemon, for when the descriptor is readable. */
static int call_again(struct feed *feed, struct error *err)
{
    struct daemon_feed *daemon = feed->daemon;
    const struct log *log = feed->session.options.log;

    if (daemon->link == LINK_PAUSED) {
        file_close(&daemon->fd);
        daemon->link = LINK_CALLING;
        return open_socket(daemon, err) == 0 ? 0 : pause_link(daemon, RETRY_NS, err);
    }

    const int result = meet_again(feed, err);

    if (result == -EINVAL && !daemon->told_of_refusal) {
        error_prefix(err, "not using the new serve at %s", daemon->path);
        log_error(log, LOG_LEVEL_WARNING, err);
        daemon->told_of_refusal = true;
    }
    if (result < 0)
        return result == -ENOMEM
                   ? result
                   : pause_link(daemon, result == -EINVAL ? SLOW_RETRY_NS : RETRY_NS, err);
    log_printf(log, LOG_LEVEL_WARNING, "serve at %s is back; %.3f s were not counted", daemon->path,
               miss_until(daemon, recording_snapshot(daemon->recording)->end_ns));
    daemon->link = LINK_UP;
    daemon->missed_ns = 0;
    daemon->told_of_refusal = false;
    return 0;
}

static struct snapshot without_counts(const struct snapshot *whole)
{
    return (struct snapshot){
        .start_ns = whole->start_ns,
        .end_ns = whole->end_ns,
        .end_wall_ns = whole->end_wall_ns,
        .counter_count = whole->counter_count,
        .counters = whole->counters,
        .tree = whole->tree,
    };
}

static int deliver(struct feed *feed, struct error *err)
{
    struct daemon_feed *daemon = feed->daemon;
    const struct snapshot *whole = recording_snapshot(daemon->recording);
    const struct snapshot uncounted = without_counts(whole);
    struct snapshot snapshot;

    daemon->followed = true;
    if (!projection_apply(&daemon->projection, daemon->counting ? whole : &uncounted, &snapshot))
        return error_no_memory(err);
    return feed_deliver(feed, &snapshot, err);
}

/* Without a daemon an interval has the last tree that is known, and nothing counted in it. */
static int deliver_absence(struct feed *feed, struct error *err)
{
    struct daemon_feed *daemon = feed->daemon;
    struct snapshot nothing = without_counts(recording_snapshot(daemon->recording)), snapshot;
    struct cgroup_tree tree = *nothing.tree;

    nothing.start_ns = daemon->known_ns;
    miss_until(daemon, clock_now_ns());
    nothing.end_ns = daemon->known_ns;
    nothing.end_wall_ns = clock_read_ns(CLOCK_REALTIME);
    tree.changes.count = 0;
    nothing.tree = &tree;
    daemon->followed = true;
    if (!projection_apply(&daemon->projection, &nothing, &snapshot))
        return error_no_memory(err);
    for (uint32_t i = 0; i < snapshot.counter_count; i++) {
        if (snapshot.counters[i].status != COUNTER_UNSUPPORTED)
            snapshot.counters[i].status = COUNTER_DISABLED;
    }
    return feed_deliver(feed, &snapshot, err);
}

/* Returns the step, or 0 if the daemon is gone. */
static int take_step(struct feed *feed, bool owes_snapshot, struct error *err)
{
    struct daemon_feed *daemon = feed->daemon;
    const int step = recording_next(daemon->recording, err);

    if (step <= RECORDING_END)
        return lose_daemon(feed, step, err);
    daemon->known_ns = recording_snapshot(daemon->recording)->end_ns;
    if (step != RECORDING_SNAPSHOT || !(owes_snapshot || daemon->counting || daemon->followed))
        return step;

    const int result = deliver(feed, err);

    return result < 0 ? result : step;
}

static int service(struct feed *feed, struct error *err)
{
    struct pollfd ready = {.fd = feed->daemon->fd, .events = POLLIN};

    if (poll(&ready, 1, 0) <= 0)
        return 0;

    const int step =
        feed->daemon->link == LINK_UP ? take_step(feed, false, err) : call_again(feed, err);

    return step < 0 ? step : step == RECORDING_SNAPSHOT;
}

static bool has_hung_up(const struct daemon_feed *daemon)
{
    return poll(&(struct pollfd){.fd = daemon->fd}, 1, 0) > 0;
}

/* Has the daemon read its counters now, and takes all until then. Returns 0 if it is gone. */
static int catch_up(struct feed *feed, bool owes_snapshot, struct error *err)
{
    int step = feed->daemon->link == LINK_UP ? 0 : service(feed, err);

    if (step < 0 || feed->daemon->link != LINK_UP)
        return step;
    /* If this fails, reading gives its last counts and then the reason. */
    TEMP_FAILURE_RETRY(send(feed->daemon->fd, &(char){SOCKET_REQUEST}, 1, MSG_NOSIGNAL));
    /* The end of the stream ends an interval too, but is no answer. */
    do
        step = take_step(feed, owes_snapshot, err);
    while (step == RECORDING_SNAPSHOT || (step == RECORDING_INTERVAL && has_hung_up(feed->daemon)));
    return step;
}

static int next(struct feed *feed, struct error *err)
{
    const int step = catch_up(feed, true, err);

    if (step == 0 && !feed->daemon)
        return feed->kind->next(feed, err);

    const int result = step == 0 ? deliver_absence(feed, err) : step;

    return result < 0 ? result : 1;
}

static int enable(struct feed *feed, uint32_t counter, bool enabled, struct error *err)
{
    const int step = catch_up(feed, false, err);
    struct daemon_feed *daemon = feed->daemon;

    if (step < 0 || !daemon)
        return step < 0 ? step : feed->kind->enable(feed, counter, enabled, err);
    if (step == 0)
        miss_until(daemon, clock_now_ns());
    daemon->counting = false;
    for (uint32_t i = 0; i < feed->session.plan->counter_count; i++) {
        if (counter == ALL_COUNTERS || counter == i)
            daemon->projection.disabled[i] = !enabled;
        daemon->counting |= !daemon->projection.disabled[i];
    }
    return 0;
}

int feed_check_daemon(const struct feed *feed, struct error *err)
{
    const struct daemon_feed *daemon = feed->daemon;

    if (!daemon || daemon->missed_ns == 0)
        return 0;
    error_set(err, ERROR_SYSTEM, 0,
              "serve at %s did not come back: the last %.3f s were not counted", daemon->path,
              (double)daemon->missed_ns / (double)NS_PER_SECOND);
    return -ECONNRESET;
}

static int descriptor(const struct feed *feed)
{
    return feed->daemon->fd;
}

/* What a daemon cannot do, whatever it counts; or NULL. */
static const char *why_never(const struct session_options *options)
{
    if (session_target(options) == TARGET_TASKS)
        return "a command or -p without a cgroup option";
    if (session_task_split(options) != TASK_SPLIT_NONE)
        return "counting by process";
    if (options->cgroup_root)
        return "--cgroup-root";
    return options->sysfs ? "--sysfs" : session_bpf_option(options);
}

static int refuse_option(const char *option, struct error *err)
{
    return error_input(err, "%s needs counters of its own, and cannot use those of serve", option);
}

static int attach(struct feed *feed, struct error *err)
{
    struct daemon_feed *daemon = feed->daemon;
    const char *option = why_never(&feed->session.options);
    const struct cgroup_tree *tree = recording_snapshot(daemon->recording)->tree;

    daemon->counting = daemon->followed = false;
    memset(daemon->projection.disabled, true, feed->session.plan->counter_count);
    if (option)
        return can_count_alone(feed) ? count_alone(feed, err) ?: leave_daemon(feed)
                                     : refuse_option(option, err);
    feed->new_tree = true;
    log_printf(feed->session.options.log, LOG_LEVEL_DEBUG, "%u counters; source daemon, at %s",
               feed->session.plan->counter_count, daemon->path);
    return daemon->projection.drops_tree ? 0 : selection_check(feed->session.selection, tree, err);
}

static const struct feed_kind daemon_kind = {attach, enable, descriptor, service, next, disconnect};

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

/* The same, for a plan that nobody has seen yet: it does without extras if the daemon lacks them.
 */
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

/* The first option that decides what is opened, which picking among open counters cannot; or NULL.
 */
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
        return refuse_option(planning_option(options), err);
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

/* Whether the daemon would give what counters of its own would. */
static int check_equal(const struct feed *feed, struct error *err)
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

/* Once the plan is bound: what the daemon's hook cannot count, another may. */
static int check_supported(const struct feed *feed, struct error *err)
{
    const struct daemon_feed *daemon = feed->daemon;
    const struct counter *counter =
        projection_find_unsupported(&daemon->projection, recording_snapshot(daemon->recording));

    return counter ? error_input(err, "it cannot count %s", counter->name) : 0;
}

static int open_daemon(struct feed *feed, const struct session_options *options, const char *path,
                       struct error *err)
{
    if (why_never(options))
        return refuse_option(why_never(options), err);
    if (!path)
        return error_input(err, "--source daemon needs a socket, and none is named");
    feed->kind = &daemon_kind;

    int result = connect_to(feed, path, err);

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
    const bool may_use = !why_never(options);

    if (!may_use && (options->sysfs || !plan_uses_hardware(feed->session.plan)))
        return 0;

    int result = connect_to(feed, path, err);
    const bool connected = result == 0;

    if (connected && may_use) {
        result = check_equal(feed, err);
        result = result < 0 ? result : (feed->left_daemon ? bind_plan : bind_new_plan)(feed, err);
        result = result < 0 ? result : check_supported(feed, err);
        if (result == 0) {
            feed->kind = &daemon_kind;
            return 0;
        }
        error_prefix(err, "not using serve at %s", path);
        error_hint(err, "--source daemon shows what it does count");
    }
    /* Without root, this is likely to be why counting fails next. */
    if (may_use && !is_absent(result))
        log_error(options->log, connected && geteuid() == 0 ? LOG_LEVEL_DEBUG : LOG_LEVEL_NOTE,
                  err);
    if (connected)
        warn_of_crowding(feed, "while this runs");
    disconnect(feed);
    return result == -ENOMEM ? error_no_memory(err) : 0;
}

/* For one who may not even look up the events. */
static bool resort_to_daemon(struct feed *feed, const struct session_options *options,
                             const char *path)
{
    struct error err;

    session_end(&feed->session);

    const int result = open_daemon(feed, options, path, &err) ?: check_equal(feed, &err) ?: check_supported(feed, &err);

    if (result < 0 && !is_absent(result)) {
        error_prefix(&err, "not using serve");
        log_error(options->log, LOG_LEVEL_NOTE, &err);
    }
    return result == 0;
}

int counting_feed_return(struct feed *feed, struct error *err)
{
    const struct session_options *options = &feed->session.options;

    if (why_never(options))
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
        given->source == SOURCE_WISH_DAEMON || (may_share && !why_never(given));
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
