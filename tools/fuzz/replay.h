/* Takes a file's bytes the whole way that `cgtally report` does, short of printing. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "api/feed.h"
#include "base/file.h"

static void read_all_rows(struct view *view)
{
    const struct view_shape *shape = view_shape(view);
    struct view_value *values = calloc(shape->column_count + 1, sizeof(*values));
    struct view_rows rows = {0};
    struct error err;

    view_rows(view, &rows, &err);
    for (size_t i = 0; i < rows.count * shape->aggr_count; i++)
        view_read(view, rows.items[i / shape->aggr_count], (uint32_t)(i % shape->aggr_count),
                  values);
    free(values);
}

static int add_snapshot(void *view, const struct snapshot *snapshot, struct error *err)
{
    return view_add(view, snapshot, err);
}

static void view_all(struct feed *feed)
{
    const struct view_options options = session_view_options(&feed->session);
    struct view *view;
    struct error err;

    if (view_new(&view, &options, &err) < 0)
        return;
    feed->sink = (struct feed_sink){add_snapshot, view};
    while (feed_next(feed, &err) > 0) {
        read_all_rows(view);
        view_reset(view);
    }
    view_free(view);
}

static void replay_bytes(const void *bytes, size_t size)
{
    char path[32];
    struct session_options options = {.input = path, .per_core = size % 2, .per_thread = true};
    const int fd = memfd_create("input", 0);
    struct feed feed;
    struct error err;

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    file_write_all(fd, bytes, size);

    int result = feed_open(&feed, &options, &err);

    /* Most files have no threads. */
    if (result < 0) {
        feed_close(&feed);
        options.per_thread = false;
        result = feed_open(&feed, &options, &err);
    }
    if (result == 0)
        view_all(&feed);
    feed_close(&feed);
    close(fd);
}
