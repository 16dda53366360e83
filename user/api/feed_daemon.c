/* A feed that reads the counters of a running `serve`; docs/stored-formats.md has the protocol. */
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "api/daemon.h"
#include "api/socket.h"
#include "base/clock.h"
#include "base/file.h"

enum {
    PATIENCE_SECONDS = 10,
};

#define RETRY_NS      (250 * NS_PER_MS)
#define SLOW_RETRY_NS (5 * NS_PER_SECOND) /* after one that answered, and would not do */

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

void daemon_disconnect(struct feed *feed)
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

int daemon_connect(struct feed *feed, const char *path, struct error *err)
{
    struct daemon_feed *daemon = feed->daemon = calloc(1, sizeof(*daemon));

    if (!daemon)
        return error_no_memory(err);
    daemon->fd = -1;
    daemon->path = arena_strdup(&daemon->arena, path);

    int result = daemon->path ? open_socket(daemon, err) : error_no_memory(err);

    if (daemon_is_absent(result))
        error_hint(err, "start 'cgtally serve', or name its socket with --socket");
    else if (result == -EACCES)
        error_hint(err, "only the socket's owner and the members of its group may");
    if (result == 0)
        result = read_greeting(daemon, err);
    if (result == 0)
        daemon->known_ns = recording_snapshot(daemon->recording)->end_ns;
    return result;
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
    daemon_disconnect(feed);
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
    daemon_warn_of_crowding(feed, "if serve comes back while this runs");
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
    return daemon_check_equal(feed, err) ?: daemon_check_supported(feed, err);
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

bool feed_awaits_daemon(const struct feed *feed)
{
    return feed->daemon && feed->daemon->link != LINK_UP;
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

static int attach(struct feed *feed, struct error *err)
{
    struct daemon_feed *daemon = feed->daemon;
    const char *option = daemon_why_never(&feed->session.options);
    const struct cgroup_tree *tree = recording_snapshot(daemon->recording)->tree;

    daemon->counting = daemon->followed = false;
    memset(daemon->projection.disabled, true, feed->session.plan->counter_count);
    if (option)
        return can_count_alone(feed) ? count_alone(feed, err) ?: leave_daemon(feed)
                                     : daemon_refuse_option(option, err);
    feed->new_tree = true;
    log_printf(feed->session.options.log, LOG_LEVEL_DEBUG, "%u counters; source daemon, at %s",
               feed->session.plan->counter_count, daemon->path);
    return daemon->projection.drops_tree ? 0 : selection_check(feed->session.selection, tree, err);
}

const struct feed_kind daemon_feed_kind = {attach,  enable, descriptor,
                                           service, next,   daemon_disconnect};
