/* Tells when all of a list of processes have ended. They need not be children. */
#pragma once

#include "api/session.h"
#include "base/array.h"

struct process_watch {
    ARRAY(int) running; /* pidfds */
};

/* Starts from a zeroed watch. Call process_watch_close() whatever this returns. */
int process_watch_open(struct process_watch *watch, const struct pid_list *pids, struct error *err);

/* Readable when one of the processes has ended; -1 when none is left. */
int process_watch_fd(const struct process_watch *watch);

/* For when that descriptor is readable. True if the last process has ended. */
bool process_watch_advance(struct process_watch *watch);

void process_watch_close(struct process_watch *watch);
