/* The public interface: opening, waiting and taking snapshots. */
#include "api/internal.h"

#include <fcntl.h>
#include <locale.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    KNOWN_FLAGS = CGTALLY_ALL_CGROUPS | CGTALLY_CONTAINERS | CGTALLY_SELF | CGTALLY_PER_CPU,
    /* More than this is a size that was never set. */
    STRUCT_SIZE_LIMIT = 4096,
};

#define SNAPSHOT_LEAST_SIZE SIZE_THROUGH(struct cgtally_snapshot, failed_reads)

static bool is_plausible_size(size_t size, size_t least)
{
    return size >= least && size <= STRUCT_SIZE_LIMIT;
}

int sized_copy_out(void *theirs, const void *ours, size_t size, size_t least)
{
    const size_t room = *(const size_t *)theirs;

    if (!is_plausible_size(room, least))
        return -EINVAL;
    memset(theirs, 0, room);
    memcpy(theirs, ours, room < size ? room : size);
    *(size_t *)theirs = room;
    return 0;
}

static int hand_over(int result, const struct error *err, struct cgtally_error *error)
{
    if (result < 0 && error)
        snprintf(error->message, sizeof(error->message), "%s", err->text);
    return result;
}

static void forward_log(void *context, enum log_level level, const char *text)
{
    static const enum cgtally_log_level levels[] = {
        [LOG_LEVEL_WARNING] = CGTALLY_LOG_WARNING,
        [LOG_LEVEL_NOTE] = CGTALLY_LOG_NOTE,
        [LOG_LEVEL_DEBUG] = CGTALLY_LOG_DEBUG,
    };
    const struct cgtally_options *options = context;

    if (options->log)
        options->log(options->log_context, levels[level], text);
}

static int check_options(const struct cgtally_options *given, struct error *err)
{
    if (!is_plausible_size(given->size, SIZE_THROUGH(struct cgtally_options, log_context)))
        return error_input(err, "the options' size must be set to sizeof(struct cgtally_options)");

    bool unknown = given->flags & ~(uint64_t)KNOWN_FLAGS;

    for (size_t i = sizeof(*given); i < given->size; i++)
        unknown |= ((const uint8_t *)given)[i] != 0;
    if (!unknown)
        return 0;
    error_set(err, ERROR_INPUT, 0, "an option is set that libcgtally %s does not have",
              CGTALLY_VERSION);
    return -EOPNOTSUPP;
}

static int copy_options(struct cgtally *tally, const struct cgtally_options *given,
                        struct error *err)
{
    struct cgtally_options *own = &tally->options;
    const char **const texts[] = {&own->events, &own->metrics, &own->metrics_file, &own->cgroups,
                                  &own->cpus,   &own->tables,  &own->cgroup_root,  &own->host_root};
    const int result = check_options(given, err);

    if (result < 0)
        return result;
    memcpy(own, given, given->size < sizeof(*own) ? given->size : sizeof(*own));
    for (size_t i = 0; i < LENGTH_OF(texts); i++) {
        if (*texts[i] && !(*texts[i] = arena_strdup(&tally->arena, *texts[i])))
            return error_no_memory(err);
    }
    return 0;
}

static struct text_list list_of(const char **text)
{
    return (struct text_list){text, *text != NULL};
}

static struct session_options session_options_of(struct cgtally *tally)
{
    struct cgtally_options *options = &tally->options;

    tally->log = (struct log){forward_log, options};
    return (struct session_options){
        .events = list_of(&options->events),
        .metrics = list_of(&options->metrics),
        .metric_files = list_of(&options->metrics_file),
        .cgroups = list_of(&options->cgroups),
        .cpu_list = options->cpus,
        .all_cgroups = options->flags & CGTALLY_ALL_CGROUPS,
        .containers = options->flags & CGTALLY_CONTAINERS,
        .self = options->flags & CGTALLY_SELF,
        .per_cpu = options->flags & CGTALLY_PER_CPU,
        .prefers_cgroups = true,
        .tables = options->tables,
        .cgroup_root = options->cgroup_root,
        .host_root = options->host_root,
        .log = &tally->log,
    };
}

static int add_snapshot(void *view, const struct snapshot *snapshot, struct error *err)
{
    return view_add(view, snapshot, err);
}

static int open_view(struct cgtally *tally, struct error *err)
{
    const struct view_options options = session_view_options(&tally->feed.session);
    const int result = view_new(&tally->view, &options, err);

    if (result < 0)
        return result;
    tally->feed.sink = (struct feed_sink){add_snapshot, tally->view};
    tally->values = arena_alloc(&tally->arena, view_shape(tally->view)->column_count + 1,
                                sizeof(*tally->values));
    return tally->values ? 0 : error_no_memory(err);
}

/* After each call of the feed. Returns `result`, unless it is no failure and this fails. */
static int watch_feed(struct cgtally *tally, int result, struct error *err)
{
    const int fd = feed_fd(&tally->feed);

    if (tally->watched_fd >= 0)
        epoll_ctl(tally->poll_fd, EPOLL_CTL_DEL, tally->watched_fd, NULL);
    file_close(&tally->watched_fd);
    if (fd < 0)
        return result;
    if (tally->poll_fd < 0)
        tally->poll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (tally->poll_fd >= 0)
        tally->watched_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (tally->watched_fd >= 0 && epoll_ctl(tally->poll_fd, EPOLL_CTL_ADD, tally->watched_fd,
                                            &(struct epoll_event){.events = EPOLLIN}) == 0)
        return result;
    return result < 0 ? result : error_system(err, errno, "cannot set up waiting");
}

static int start(struct cgtally *tally, const char *path, const struct cgtally_options *given,
                 struct error *err)
{
    int result = given ? copy_options(tally, given, err) : 0;

    if (result < 0)
        return result;

    struct session_options options = session_options_of(tally);

    if (path && !(options.input = arena_strdup(&tally->arena, path)))
        return error_no_memory(err);
    result = feed_open(&tally->feed, &options, err);
    if (result == 0)
        result = open_view(tally, err);
    if (result == 0)
        result = feed_attach(&tally->feed, 0, err);
    return result < 0 ? result : watch_feed(tally, feed_enable(&tally->feed, NULL, true, err), err);
}

/* A NULL `path` counts live. */
static int open_handle(struct cgtally **out, const char *path,
                       const struct cgtally_options *options, struct cgtally_error *error)
{
    /* Formulas and scales are read with a decimal point, whatever the program's locale. */
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    struct cgtally *tally = plain ? calloc(1, sizeof(*tally)) : NULL;
    struct error err;
    int result;

    if (tally) {
        const locale_t previous = uselocale(plain);

        tally->poll_fd = tally->watched_fd = -1;
        result = start(tally, path, options, &err);
        uselocale(previous);
    } else {
        result = error_no_memory(&err);
    }
    if (plain)
        freelocale(plain);
    if (result < 0)
        cgtally_close(tally);
    *out = result < 0 ? NULL : tally;
    return hand_over(result, &err, error);
}

int cgtally_open(struct cgtally **tally, const struct cgtally_options *options,
                 struct cgtally_error *error)
{
    return open_handle(tally, NULL, options, error);
}

int cgtally_open_recording(struct cgtally **tally, const char *path,
                           const struct cgtally_options *options, struct cgtally_error *error)
{
    return open_handle(tally, path ? path : "", options, error);
}

void cgtally_close(struct cgtally *tally)
{
    if (!tally)
        return;
    if (tally->view)
        view_free(tally->view);
    file_close(&tally->poll_fd);
    file_close(&tally->watched_fd);
    feed_close(&tally->feed);
    arena_free(&tally->arena);
    free(tally);
}

int cgtally_fd(const struct cgtally *tally)
{
    return tally->poll_fd < 0 ? -EINVAL : tally->poll_fd;
}

static void drop_taken(struct cgtally *tally)
{
    if (tally->taken)
        view_reset(tally->view);
    tally->taken = false;
    tally->rows = (struct view_rows){0};
    tally->values_row = SIZE_MAX;
}

int cgtally_wait(struct cgtally *tally, uint32_t milliseconds, struct cgtally_error *error)
{
    const uint64_t deadline_ns = clock_now_ns() + milliseconds * NS_PER_MS;
    struct error err;
    int result;

    drop_taken(tally);
    if (feed_fd(&tally->feed) < 0)
        return 0;
    do
        result = feed_wait(&tally->feed, deadline_ns, &(struct pollfd){0}, 1, &err);
    while (result == 0 && clock_now_ns() < deadline_ns);
    return hand_over(watch_feed(tally, result, &err), &err, error);
}

static int take(struct cgtally *tally, struct cgtally_snapshot *out, struct error *err)
{
    if (!is_plausible_size(out->size, SNAPSHOT_LEAST_SIZE))
        return error_input(err,
                           "the snapshot's size must be set to sizeof(struct cgtally_snapshot)");
    drop_taken(tally);

    int result = watch_feed(tally, feed_next(&tally->feed, err), err);

    if (result <= 0)
        return result < 0 ? result : feed_check_paths(&tally->feed, err);
    result = view_rows(tally->view, &tally->rows, err);
    if (result < 0)
        return result;
    tally->taken = true;

    const struct view_shape *shape = view_shape(tally->view);
    const struct view_period *period = view_period(tally->view);
    const struct cgtally_snapshot snapshot = {
        .row_count = tally->rows.count * shape->aggr_count,
        .column_count = shape->column_count,
        .start_ns = period->start_ns,
        .end_ns = period->end_ns,
        .end_wall_ns = period->end_wall_ns,
        .overflow_slices = period->health.overflow_slices,
        .lost_names = period->health.lost_names,
        .failed_reads = period->health.failed_reads,
    };

    sized_copy_out(out, &snapshot, sizeof(snapshot), SNAPSHOT_LEAST_SIZE);
    return 1;
}

int cgtally_take(struct cgtally *tally, struct cgtally_snapshot *snapshot,
                 struct cgtally_error *error)
{
    struct error err;

    return hand_over(take(tally, snapshot, &err), &err, error);
}
