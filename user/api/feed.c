#include <string.h>
#include <strings.h>

#include "api/internal.h"
#include "base/clock.h"
#include "base/suggest.h"
#include "cgroup/mount.h"

int feed_open(struct feed *feed, const struct session_options *options, struct error *err)
{
    *feed = (struct feed){0};
    return options->input ? file_feed_open(feed, options, err)
                          : counting_feed_open(feed, options, err);
}

int feed_attach(struct feed *feed, pid_t child, struct error *err)
{
    const int result = feed->left_daemon ? counting_feed_return(feed, err) : 0;

    feed->child = child;
    feed->started = false;
    return result == 0 && feed->kind->attach ? feed->kind->attach(feed, err) : result;
}

int feed_enable(struct feed *feed, const char *name, bool enabled, struct error *err)
{
    const struct plan *plan = feed->session.plan;
    struct suggestion suggestion = {.typed = name};
    bool found = false;
    int result = 0;

    if (!feed->kind->enable)
        return 0;
    feed->started |= enabled;
    if (!name)
        return feed->kind->enable(feed, ALL_COUNTERS, enabled, err);
    for (const struct plan_event *event = plan->events; event < plan->events + plan->event_count;
         event++) {
        suggestion_offer(&suggestion, event->name);
        if (strcasecmp(event->name, name) != 0)
            continue;
        found = true;
        for (uint32_t i = 0; i < event->counter_count && result == 0; i++)
            result = feed->kind->enable(feed, event->counters[i], enabled, err);
    }
    if (found)
        return result;
    error_set(err, ERROR_INPUT, 0, "'%s' is not among the events that are counted", name);
    suggestion_hint(&suggestion, err);
    return -EINVAL;
}

int feed_fd(const struct feed *feed)
{
    return feed->kind->fd ? feed->kind->fd(feed) : -1;
}

int feed_service(struct feed *feed, struct error *err)
{
    return feed->kind->service ? feed->kind->service(feed, err) : 0;
}

int feed_wait(struct feed *feed, uint64_t deadline_ns, struct pollfd *fds, size_t count,
              struct error *err)
{
    for (uint64_t now = clock_now_ns();;) {
        const struct timespec left = clock_timespec(deadline_ns > now ? deadline_ns - now : 0);

        fds[0] = (struct pollfd){.fd = feed_fd(feed), .events = POLLIN};

        const int ready = ppoll(fds, count, deadline_ns == TIME_NEVER ? NULL : &left, NULL);

        if (ready < 0)
            return error_system(err, errno, "cannot go on waiting");

        const int result = fds[0].revents ? feed_service(feed, err) : 0;

        now = clock_now_ns();
        if (result != 0 || ready > (fds[0].revents != 0) || now >= deadline_ns)
            return result < 0 ? result : 0;
    }
}

int feed_next(struct feed *feed, struct error *err)
{
    return feed->kind->next(feed, err);
}

int feed_deliver(struct feed *feed, const struct snapshot *snapshot, struct error *err)
{
    struct snapshot marked = *snapshot;

    marked.new_tree |= feed->new_tree;
    feed->new_tree = false;
    return feed->sink.add(feed->sink.context, &marked, err);
}

/* Ids cannot tell a reader: the root of every hierarchy has the same one. */
static bool follows_other_hierarchy(const struct session *session)
{
    const char *root = session->options.cgroup_root;
    struct cgroup_mount chosen, usual;
    struct error unused;

    return root &&
           cgroup_mount_find(&chosen, &session->roots, root, PREFER_CGROUP2, &unused) == 0 &&
           cgroup_mount_find(&usual, &session->roots, NULL, PREFER_CGROUP2, &unused) == 0 &&
           chosen.hierarchy_id != usual.hierarchy_id;
}

struct recording_setup feed_recording_setup(const struct feed *feed, struct utsname *system)
{
    const struct session_options *options = &feed->session.options;
    const struct plan *plan = feed->session.plan;

    *system = (struct utsname){0};
    uname(system);
    return (struct recording_setup){
        .target = plan->target,
        .host = system->nodename,
        .counters = plan->counters,
        .counter_count = plan->counter_count,
        .events = plan->events,
        .event_count = plan->event_count,
        .selection = session_selection_options(options),
        .inexact = options->budget_percent > 0 || follows_other_hierarchy(&feed->session) ||
                   (feed->collector && plan->target == TARGET_CGROUPS &&
                    strcmp(collector_source_name(feed->collector), "bpf") != 0),
    };
}

void feed_close(struct feed *feed)
{
    if (feed->kind)
        feed->kind->close(feed);
    session_end(&feed->session);
    *feed = (struct feed){0};
}
