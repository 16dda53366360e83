/*
 * One run of counting, from opening the counters to the last snapshot: the command, -p, -I,
 * --interval-count, --timeout, -D, --control and signals.
 */
#pragma once

#include <stdbool.h>

#include "api/session.h"
#include "cli/command.h"

/* Each returns 0, or a negative errno that ends the run. */
struct count_sink {
    /* The collector is open, and nothing has been counted or started yet. May be NULL. */
    int (*begin)(void *context, struct error *err);
    /* Every snapshot, once. An interval may have several. */
    int (*snapshot)(void *context, const struct snapshot *snapshot, struct error *err);
    /* The snapshots so far complete an -I interval or, if `last`, the run. */
    int (*interval)(void *context, bool last, struct error *err);
    void *context;
};

struct count_outcome {
    int exit_status;  /* the command's, or 0 */
    bool interrupted; /* by SIGINT, SIGTERM or SIGHUP */
    bool counted;     /* false if the command could not be run */
};

/*
 * `session` has its plan. The loop opens its collector and leaves it open. The command is the
 * invocation's operands. With no command, no -p and no time limit it runs until a signal.
 * If the command cannot be run, that is logged, the sink gets no snapshot, and the status says so.
 */
int count_loop_run(struct invocation *invocation, struct session *session,
                   const struct count_sink *sink, struct count_outcome *out, struct error *err);

/* Adds what a title calls the counted tasks: the command line, or "process 12". Else nothing. */
void count_subject(const struct invocation *invocation, const struct session *session,
                   struct buffer *out);
