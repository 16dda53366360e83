/* A client of a running `serve`. Private to api/. */
#pragma once

#include "api/internal.h"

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

/* feed_daemon.c */

extern const struct feed_kind daemon_feed_kind;

/* Sets `feed->daemon`, and reads the greeting. Disconnect whatever this returns. */
int daemon_connect(struct feed *feed, const char *path, struct error *err);
void daemon_disconnect(struct feed *feed);

static inline bool daemon_is_absent(int result)
{
    return result == -ENOENT || result == -ECONNREFUSED || result == -ENOTDIR;
}

/* daemon_choice.c */

/* What a daemon cannot do, whatever it counts; or NULL. */
const char *daemon_why_never(const struct session_options *options);
int daemon_refuse_option(const char *option, struct error *err);

/* Whether the daemon would give what counters of its own would. */
int daemon_check_equal(const struct feed *feed, struct error *err);

/* Once the plan is bound: what the daemon's hook cannot count, another may. */
int daemon_check_supported(const struct feed *feed, struct error *err);

/* Warns if the plan's counters would push the daemon's into multiplexing, and says `when`. */
void daemon_warn_of_crowding(const struct feed *feed, const char *when);
