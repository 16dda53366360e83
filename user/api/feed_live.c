/* A feed that opens counters of its own. */
#include <string.h>

#include "api/internal.h"

static int open_collector(struct feed *feed, struct error *err)
{
    const struct session *session = &feed->session;
    const struct session_options *options = &session->options;
    const struct plan *plan = session->plan;
    /* Beside -p, a command only says how long to count. */
    const bool counts_child = plan->target == TARGET_TASKS && options->pids.count == 0;
    const struct collector_options collector = {
        .counters = plan->counters,
        .counter_count = plan->counter_count,
        .target = plan->target,
        .roots = session->roots,
        .log = options->log,
        .pids = counts_child ? &feed->child : options->pids.items,
        .pid_count = counts_child ? 1 : options->pids.count,
        .pids_are_threads = options->pids_are_threads,
        .task_split = session_task_split(options),
        .unread_after_ns = options->unread_after_ns,
        .start_at_exec = counts_child,
        .no_inherit = options->no_inherit,
        .cgroup_root = options->cgroup_root,
        .naming = session_naming(options),
        .wants_cgroup = selection_wants_cgroup,
        .wants_context = session->selection,
        .wants_all_with_bpf = options->shares,
        .resumption = options->resumption,
        .may_fall_back = options->source == SOURCE_WISH_AUTO && options->hook == HOOK_AUTO &&
                         options->budget_percent == 0,
        .hook = options->hook,
        .max_rows = options->max_rows,
        .name_buffer_size =
            options->name_buffer_size ? options->name_buffer_size : options->usual_name_buffer_size,
        .budget_percent = options->budget_percent,
        .estimate_overhead = options->estimate_overhead,
        .traces_waits = options->blames,
    };

    if (!contention_init(&feed->contention, plan))
        return error_no_memory(err);
    return collector_open(&feed->collector, &collector, err);
}

void feed_detach(struct feed *feed)
{
    collector_close(feed->collector);
    feed->collector = NULL;
    contention_free(&feed->contention);
}

static void tell_why_waits_are_unsupported(const struct feed *feed)
{
    const struct plan *plan = feed->session.plan;

    for (uint32_t i = 0; i < plan->event_count; i++) {
        const struct plan_event *event = &plan->events[i];
        const char *reason = collector_unsupported_reason(feed->collector, event->counters[0]);

        if (reason && counter_key_is_wait(&plan->counters[event->counters[0]].key)) {
            log_printf(feed->session.options.log,
                       event->origin == ORIGIN_DEFAULT ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARNING,
                       "%s is not supported: %s", event->name, reason);
            return;
        }
    }
}

static int attach(struct feed *feed, struct error *err)
{
    const struct session *session = &feed->session;
    const char *bpf_option = feed->had_collector ? NULL : session_bpf_option(&session->options);

    feed_detach(feed);

    const int result = open_collector(feed, err);

    if (result < 0)
        return result;

    const struct cgroup_tree *tree = collector_tree(feed->collector);
    const char *source = collector_source_name(feed->collector);

    feed->had_collector = true;
    tell_why_waits_are_unsupported(feed);
    /* Only an open collector knows, since `auto` may have fallen back. */
    if (bpf_option && strcmp(source, "bpf") != 0)
        log_printf(session->options.log, LOG_LEVEL_WARNING,
                   "%s has no effect: these counts are not taken by BPF", bpf_option);
    log_printf(session->options.log, LOG_LEVEL_DEBUG, "%u counters; source %s, hook %s",
               session->plan->counter_count, source, collector_hook_name(feed->collector));
    return tree ? selection_check(session->selection, tree, err) : 0;
}

static int descriptor(const struct feed *feed)
{
    return collector_fd(feed->collector);
}

static int next(struct feed *feed, struct error *err)
{
    const struct snapshot *snapshot;
    int result = collector_take(feed->collector, &snapshot, err);

    if (result < 0)
        return result;
    contention_watch(&feed->contention, feed->session.plan, snapshot, feed->session.options.log);
    result = feed_deliver(feed, snapshot, err);
    return result < 0 ? result : 1;
}

/* Where counters differ, a snapshot ends at the switch, so that each is on for all of it or none.
 */
static int enable(struct feed *feed, uint32_t counter, bool enabled, struct error *err)
{
    feed->switched_singly |= counter != ALL_COUNTERS;

    int result = feed->switched_singly && enabled ? next(feed, err) : 0;

    if (result >= 0)
        result = collector_enable(feed->collector, counter, enabled, err);
    if (result >= 0 && feed->switched_singly && !enabled)
        result = next(feed, err);
    return result < 0 ? result : 0;
}

static int service(struct feed *feed, struct error *err)
{
    const int due = collector_service(feed->collector, err);

    return due > 0 ? next(feed, err) : due;
}

const struct feed_kind live_feed_kind = {attach, enable, descriptor, service, next, feed_detach};

int live_feed_open(struct feed *feed, const struct session_options *options, struct error *err)
{
    feed->kind = &live_feed_kind;
    return session_prepare(&feed->session, options, err);
}
