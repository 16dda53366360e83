/* A command that is started early and held before its exec, until the counters are ready. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "cli/run/inheritance.h"

struct child {
    pid_t pid;   /* 0 if there is none, or once it has been reaped */
    int channel; /* -1 once it has been released */
    int status;  /* once it has been reaped: its exit status, or 128 + signal */
    int signal;  /* the one that ended it, or 0 */
};

#define CHILD_NONE ((struct child){.channel = -1})

/* If this process dies before child_release(), the command never runs. */
int child_start(struct child *child, char *const *argv, const struct inheritance *inheritance,
                struct error *err);

/* Lets it exec. Returns 0, or the negative errno of the exec, with the child reaped. */
int child_release(struct child *child);

/* Never blocks. True if the child has just been reaped. */
bool child_reap(struct child *child);

void child_signal(const struct child *child, int signal_number);

/* Disposes of a child that is still held. One that was released is left alone. */
void child_cancel(struct child *child);
