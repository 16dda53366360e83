/* Runs a feed for a command, and prints what comes of it. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "api/feed.h"
#include "cli/command.h"
#include "cli/console.h"
#include "output/writer.h"

/* The loop of every command that waits: it handles the timing options, a command and signals. */

/* The next thing that a command waits for. */
struct run_wait {
    int fd;               /* or -1 */
    int second_fd;        /* only if it is above 0 */
    uint64_t deadline_ns; /* or TIME_NEVER */
    bool readable;        /* of the wait before: `fd` ended it */
    int signal;           /* of the wait before: SIGWINCH, SIGHUP or 0 */
};

/* Each may be NULL. A negative errno ends the run. Snapshots go to the feed's sink. */
struct run_hooks {
    /* The feed is attached, and nothing has been counted or started yet. */
    int (*begin)(void *context, struct error *err);
    /* The snapshots so far complete an -I interval or, if `last`, the run. */
    int (*interval)(void *context, bool last, struct error *err);
    /* Called before each wait, which it sets up. Returns 1 to end the run. */
    int (*work)(void *context, struct run_wait *wait, struct error *err);
    bool handles_hangup; /* SIGHUP goes to `work` instead of ending the run */
    void *context;
};

struct run_outcome {
    int exit_status;  /* the command's, or 0 */
    bool interrupted; /* by SIGINT, SIGTERM or SIGHUP */
    bool counted;     /* false if the command could not be run */
};

/*
 * Attaches an open feed, and leaves it attached. The command is the invocation's operands. With no
 * command, no -p and no time limit it runs until a signal. If the command cannot be run, that is
 * logged and there is no snapshot. `out` may be NULL.
 */
int run_feed(struct invocation *invocation, struct feed *feed, const struct run_hooks *hooks,
             struct run_outcome *out, struct error *err);

/* Adds what a title calls the counted tasks: the command line, or "process 12". Else nothing. */
void run_subject(const struct invocation *invocation, const struct session *session,
                 struct buffer *out);

/* The part of a file or a folder that --from and --to choose. Set the two specs and zero the rest.
 */
struct range {
    struct time_spec from, to;
    uint64_t from_ns, to_ns;    /* dates, as recording_is_before() takes them */
    uint64_t first_ns, last_ns; /* of all that there is; the last is 0 unless it was needed */
};

/* Opens `options->input`, at the start of the range. Stopping at its end is up to the caller. */
int range_open_feed(struct range *range, struct feed *feed, struct session_options *options,
                    struct error *err);

/* Says that the range is empty, and what there is instead. */
int range_refuse_empty(const struct range *range, const struct feed *feed, struct error *err);

/* From snapshots to printed results, as the output options ask: live counts and recorded ones. */

/* A zeroed printer may be closed. */
struct printer {
    struct console console;
    struct writer *writer;
    struct view *view;
    struct view *totals; /* NULL unless --summary is to follow intervals */
};

struct printer_options {
    int default_fd;
    bool intervals;
    uint64_t origin_ns; /* as in struct view_options */
    bool dates;
    const char *subject; /* as in struct writer_options */
};

/* `session` has its plan and its selection. Call printer_close() whatever this returns. */
int printer_open(struct printer *printer, const struct invocation *invocation,
                 const struct session *session, const struct printer_options *options,
                 struct error *err);

/* For a feed_sink, with the printer as its context. */
int printer_add(void *context, const struct snapshot *snapshot, struct error *err);

/* Prints what was added since the last time; after the `last`, the summary too. */
int printer_print(struct printer *printer, bool last, struct error *err);

/* Returns `result`, unless that is no failure and output was lost. */
int printer_close(struct printer *printer, int result, struct error *err);

/* What cgtally changes about its own process, and gives back to a command that it runs. */

struct inheritance {
    sigset_t signal_mask;
    struct rlimit descriptors;
    bool descriptors_raised;
};

/*
 * Raises the soft limit on descriptors, keeps 0 to 2 from being reused if they are closed, and
 * turns a closed pipe or a file size limit from a signal into a failed write.
 */
void inheritance_take(struct inheritance *inheritance);

/* For a child between fork and exec. */
void inheritance_restore(const struct inheritance *inheritance);

/* Runs a line in /bin/sh to its end. Returns its exit status, or a negative errno. */
int child_run_shell(const char *command, const struct inheritance *inheritance, struct error *err);

/* The O_ flags of a descriptor that cgtally was started with; -1 for any other. */
int inheritance_descriptor_flags(int fd);
