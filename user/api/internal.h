/* The kinds of feed, and the handle behind the public interface. Private to api/. */
#pragma once

#include "api/feed.h"
#include "cgtally.h"
#include "record/folder.h"

/* As the functions of api/feed.h. A kind has those that it needs. */
struct feed_kind {
    int (*attach)(struct feed *feed, struct error *err);
    int (*enable)(struct feed *feed, uint32_t counter, bool enabled, struct error *err);
    int (*fd)(const struct feed *feed);
    int (*service)(struct feed *feed, struct error *err);
    int (*next)(struct feed *feed, struct error *err);
    void (*close)(struct feed *feed);
};

extern const struct feed_kind live_feed_kind;

int live_feed_open(struct feed *feed, const struct session_options *options, struct error *err);
int file_feed_open(struct feed *feed, const struct session_options *options, struct error *err);

/* A daemon's feed or a live one, as `options->source` says. */
int counting_feed_open(struct feed *feed, const struct session_options *given, struct error *err);

/* Goes back to the daemon that the feed has left, if that is possible again. */
int counting_feed_return(struct feed *feed, struct error *err);

/* Gives the sink a snapshot. */
int feed_deliver(struct feed *feed, const struct snapshot *snapshot, struct error *err);

/* After session_start_on(): the plan, for a recording's counters, and the selection. */
int feed_plan_recorded(struct feed *feed, const struct recording *recording,
                       enum count_target target, struct arena *arena, struct error *err);

/* projection.c */

#define NO_SOURCE UINT32_MAX

/* A zeroed one may be freed. */
struct projection {
    const struct plan *plan;
    uint32_t *sources;          /* by the plan's counter: the other party's, or NO_SOURCE */
    bool *disabled;             /* by the plan's counter */
    const struct cpu_set *cpus; /* only these; NULL for all */
    bool drops_tree;            /* all cgroups' counts become the host's */
    struct snapshot room;
};

/* At first, the other party has the plan's own counters. False when out of memory. */
bool projection_init(struct projection *projection, const struct plan *plan);

/* Binds by counter key. It is bad input if an event or a metric of the plan is left without. */
int projection_bind(struct projection *projection, const struct recording_setup *setup,
                    const struct machine *machine, struct error *err);

/*
 * A tool event that was asked for and that the other party does not support; or NULL. A perf event
 * that the kernel has refused would be refused to anybody.
 */
const struct counter *projection_find_unsupported(const struct projection *projection,
                                                  const struct snapshot *whole);

/* `out` points into both, and is not to be freed. False when out of memory. */
bool projection_apply(struct projection *projection, const struct snapshot *whole,
                      struct snapshot *out);

void projection_free(struct projection *projection);

/* playback.c */

struct playback {
    const char *input;
    const struct log *log;
    struct recording *current; /* NULL between two of a folder */
    struct machine *machine;   /* of that one, unless the owner has taken it */
    struct recording *kept;    /* the owner may put `current` here, to have it stay open */
    uint64_t skip_before_ns;
    uint64_t shift_ns;            /* to add to its times, so that a folder has one clock */
    uint64_t end_ns, end_date_ns; /* of the last snapshot */
    struct buffer folder, file;
    segment_list segments;
    size_t next_segment;
};

/* A step, beside those of enum recording_step: `current` is now the next recording of a folder. */
enum {
    PLAYBACK_SEGMENT = RECORDING_INTERVAL + 1,
};

static inline bool playback_is_folder(const struct playback *playback)
{
    return playback->folder.length > 0;
}

/*
 * Of a folder, it opens the recording that has this date, to be looked at: seek before stepping.
 * Whatever this returns, playback_close() releases everything.
 */
int playback_open(struct playback *playback, const char *input, uint64_t date_ns,
                  const struct log *log, struct error *err);

/* Snapshots before the date may still follow, perhaps without their cells. */
int playback_seek(struct playback *playback, uint64_t date_ns, struct error *err);

/* As recording_next(). In a folder, damage is a warning, and the next recording follows. */
int playback_next(struct playback *playback, struct error *err);

void playback_leave_segment(struct playback *playback);
void playback_close(struct playback *playback);

struct cgtally {
    struct cgtally_options options; /* with its texts in `arena` */
    struct arena arena;
    struct log log;
    struct feed feed;
    /* The feed's descriptor changes when serve goes, so callers get an epoll that holds a copy. */
    int poll_fd, watched_fd;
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
