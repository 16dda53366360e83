/* Waits for a deadline, a signal or a descriptor, and keeps a collector served meanwhile. */
#pragma once

#include <signal.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "count/collector.h"

enum {
    WAITER_FD_LIMIT = 4,
};

struct waiter {
    int signal_fd;
};

enum wake_reason {
    WAKE_DEADLINE,
    WAKE_SIGNAL,
    WAKE_READABLE,
    WAKE_SNAPSHOT_DUE, /* the collector asks for a snapshot ahead of time */
};

struct wake {
    enum wake_reason reason;
    int signal;         /* WAKE_SIGNAL */
    bool from_terminal; /* WAKE_SIGNAL: the kernel sent it, so the whole foreground group has it */
    int fd;             /* WAKE_READABLE */
};

/* Blocks SIGINT, SIGTERM, SIGHUP, SIGCHLD and SIGWINCH; from here on they come as wakes. */
int waiter_open(struct waiter *waiter, struct error *err);

/*
 * `deadline_ns` is on clock_now_ns(), or TIME_NEVER. Other wakes come before it, so look at the
 * clock after each. Negative descriptors are passed over, and `collector` may be NULL.
 */
int waiter_wait(struct waiter *waiter, struct collector *collector, uint64_t deadline_ns,
                const int *fds, size_t fd_count, struct wake *out, struct error *err);

/* The signals stay blocked, so that a second Ctrl-C does not cut the results short. */
void waiter_close(struct waiter *waiter);
