#include "serve/sharing/sharing.h"

#include <sys/param.h>

#include "base/clock.h"
#include "record/encoder.h"

struct sharing {
    struct feed *feed;
    struct feed_sink first;
    struct buffer header;
    struct clients *clients; /* either may be NULL */
    struct history_writer *history;
};

static int add_snapshot(void *context, const struct snapshot *snapshot, struct error *err)
{
    const struct sharing *sharing = context;
    const int result = sharing->first.add(sharing->first.context, snapshot, err);

    if (sharing->clients)
        clients_add(sharing->clients, snapshot);
    if (sharing->history)
        history_writer_add(sharing->history, snapshot);
    return result;
}

static int make_header(struct sharing *sharing, uint64_t interval_ns, struct error *err)
{
    struct encoder encoder = {0};
    struct utsname system;
    struct recording_setup setup = feed_recording_setup(sharing->feed, &system);

    setup.interval_ns = interval_ns;
    /* serve has a series for every cgroup, but people want to see those that ran. */
    setup.selection.all = false;

    const int result =
        encoder_header(&encoder, &sharing->header, sharing->feed->session.machine, &setup, err);

    encoder_free(&encoder);
    return result;
}

int sharing_open(struct sharing **out, struct feed *feed, const struct sharing_options *options,
                 struct error *err)
{
    struct sharing *sharing = calloc(1, sizeof(*sharing));

    if (!sharing)
        return error_no_memory(err);
    sharing->feed = feed;

    int result = clients_open(&sharing->clients, feed, options, &sharing->header, err);

    if (result == 0 && options->state && options->history_interval_ns)
        result = history_writer_open(&sharing->history, feed, options, &sharing->header, err);
    if (result == 0 && (sharing->clients || sharing->history))
        result = make_header(sharing, options->history_interval_ns, err);
    if (result < 0)
        sharing_close(sharing);
    else
        *out = sharing;
    return result;
}

void sharing_start(struct sharing *sharing)
{
    sharing->first = sharing->feed->sink;
    sharing->feed->sink = (struct feed_sink){add_snapshot, sharing};
}

int sharing_fd(const struct sharing *sharing)
{
    return sharing->clients ? clients_fd(sharing->clients) : -1;
}

uint64_t sharing_deadline(const struct sharing *sharing)
{
    const uint64_t clients_ns = sharing->clients ? clients_deadline(sharing->clients) : TIME_NEVER;
    const uint64_t history_ns =
        sharing->history ? history_writer_deadline(sharing->history) : TIME_NEVER;

    return MIN(clients_ns, history_ns);
}

int sharing_work(struct sharing *sharing, struct error *err)
{
    const bool asked = sharing->clients && clients_serve(sharing->clients);
    const bool due =
        sharing->history && clock_now_ns() >= history_writer_deadline(sharing->history);
    const int result = asked || due ? feed_next(sharing->feed, err) : 0;

    if (result < 0)
        return result;
    if (asked)
        clients_answer(sharing->clients);
    if (due)
        history_writer_end_interval(sharing->history);
    return 0;
}

int sharing_shut_down(struct sharing *sharing, struct error *err)
{
    const int result = sharing->clients || sharing->history ? feed_next(sharing->feed, err) : 0;

    return result < 0 ? result : 0;
}

void sharing_close(struct sharing *sharing)
{
    if (!sharing)
        return;
    if (sharing->first.add)
        sharing->feed->sink = sharing->first;
    if (sharing->clients)
        clients_close(sharing->clients);
    if (sharing->history)
        history_writer_close(sharing->history);
    buffer_free(&sharing->header);
    free(sharing);
}
