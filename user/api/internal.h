/* The kinds of feed, and the handle behind the public interface. Private to api/. */
#pragma once

#include "api/feed.h"
#include "cgtally.h"

/* As the functions of api/feed.h. A kind has those that it needs. */
struct feed_kind {
    int (*attach)(struct feed *feed, struct error *err);
    int (*enable)(struct feed *feed, uint32_t counter, bool enabled, struct error *err);
    int (*fd)(const struct feed *feed);
    int (*service)(struct feed *feed, struct error *err);
    int (*next)(struct feed *feed, struct error *err);
    void (*close)(struct feed *feed);
};

int live_feed_open(struct feed *feed, const struct session_options *options, struct error *err);
int file_feed_open(struct feed *feed, const struct session_options *options, struct error *err);

struct cgtally {
    struct cgtally_options options; /* with its texts in `arena` */
    struct arena arena;
    struct log log;
    struct feed feed;
    struct view *view;
    bool taken;            /* the view holds a snapshot that was handed out */
    struct view_rows rows; /* of that snapshot */
    struct view_value *values;
    size_t values_row; /* whose they are, or SIZE_MAX */
};

/*
 * Fills a caller's structure, which begins with its size, from ours. Fields that this version does
 * not know become zero. `least` is the structure's size when it was first published.
 */
int sized_copy_out(void *theirs, const void *ours, size_t size, size_t least);

#define SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))
