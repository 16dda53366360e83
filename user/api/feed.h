/*
 * A source of snapshots: counters that it opens, those of a running `serve`, or recordings. Every
 * command that shows counts runs on one, and so does the library. It never prints.
 *
 * Between intervals its owner calls feed_wait(), or else polls feed_fd() and calls feed_service().
 */
#pragma once

#include <poll.h>
#include <sys/utsname.h>

#include "api/contention.h"
#include "api/session.h"
#include "record/recording.h"

/* Gets every snapshot, once. A snapshot is valid until the next call of a function here. */
struct feed_sink {
    int (*add)(void *context, const struct snapshot *snapshot, struct error *err);
    void *context;
};

/* A feed must not move. */
struct feed {
    struct session session; /* with its plan and its selection */
    struct feed_sink sink;  /* for the owner to set, before the first snapshot */
    bool started;           /* counters have been enabled since it was attached */

    struct collector *collector; /* while it is attached to counters of its own */
    struct recording *recording; /* of a file; of a folder, the one that the plan is made for */
    bool is_folder;
    const char *name; /* of the file, for messages */

    const struct feed_kind *kind;
    struct recorded_feed *recorded;
    struct daemon_feed *daemon;
    bool left_daemon; /* for counters of its own */
    bool new_tree;    /* for the next snapshot */
    struct contention contention;
    bool switched_singly; /* some event has been enabled or disabled by its name */
    bool had_collector;   /* so what is to be said of the options has been said */
    pid_t child;          /* the collector points here */
};

/*
 * Makes the plan and the selection, and opens no counter. With `options->input` it reads that file
 * or folder, and the selection is the recorded one unless the options choose cgroups or -a.
 * Whatever this returns, feed_close() releases everything.
 */
int feed_open(struct feed *feed, const struct session_options *options, struct error *err);

/*
 * Opens the counters, disabled, in place of any earlier ones. `child` is a process that waits to
 * exec, or 0. A cgroup that was named by its path must exist. A file needs no attaching.
 */
int feed_attach(struct feed *feed, pid_t child, struct error *err);

/* Closes the counters that it has opened, if any. Only feed_attach() or feed_close() may follow. */
void feed_detach(struct feed *feed);

/* Switches the event that is shown as `name`, or all for NULL. An unknown name is bad input. */
int feed_enable(struct feed *feed, const char *name, bool enabled, struct error *err);

/* Readable when feed_service() has work; -1 for a file. Any call here may replace it. */
int feed_fd(const struct feed *feed);

/* Never blocks. Returns 1 if the sink got a snapshot ahead of time, else 0 or a negative errno. */
int feed_service(struct feed *feed, struct error *err);

/*
 * Services the feed until the deadline, a handled signal (-EINTR), an early snapshot, or an event
 * on one of the descriptors. `fds[0]` is for the feed to fill in.
 */
int feed_wait(struct feed *feed, uint64_t deadline_ns, struct pollfd *fds, size_t count,
              struct error *err);

/*
 * Gives the sink the rest of an interval: all that was counted until now, or a file's next one.
 * Returns 1, or 0 at the end of a file.
 */
int feed_next(struct feed *feed, struct error *err);

/* For the sink of a file or a folder: recording_is_before() of the snapshot that it is given. */
int feed_is_before(const struct feed *feed, uint64_t date_ns, struct error *err);

/* Makes it go on with the first interval that is not before a date. A pipe cannot go back. */
int feed_seek(struct feed *feed, uint64_t date_ns, struct error *err);

/* The dates at which a file or a folder starts and ends. Both are 0 for a pipe. */
int feed_input_span(const char *input, uint64_t *first_ns, uint64_t *last_ns, struct error *err);

/* For a recording of an attached feed; it has no interval or subject yet, and points to `system`.
 */
struct recording_setup feed_recording_setup(const struct feed *feed, struct utsname *system);

/* Bad input if a cgroup that was named by its path was in none of a file's snapshots so far. */
int feed_check_paths(const struct feed *feed, struct error *err);

/* Whether its serve has gone, so that nothing is counted until one is back. */
bool feed_awaits_daemon(const struct feed *feed);

/* After feed_next(): fails if the interval lacks its end, because serve is still away. */
int feed_check_daemon(const struct feed *feed, struct error *err);

/* A zeroed feed is allowed. */
void feed_close(struct feed *feed);
