/*
 * A running `serve`: it takes snapshots when a scrape or a timer needs one, and hands them to the
 * series and the ledger. Its owner waits on exporter_fd() and services the feed meanwhile.
 */
#pragma once

#include "api/feed.h"

/* What these point to must outlive the exporter. */
struct exporter_options {
    struct feed *feed; /* live, and not attached yet; the exporter becomes its sink */
    struct view_options view;
    const struct log *log;
    double budget_percent;
    uint32_t max_series;
    bool as_cadvisor; /* see samples_new() */
    uint64_t window_ns, linger_ns;
    const char *ledger;      /* a path, or NULL */
    uint64_t checkpoint_ns;  /* 0 for never */
    const char *state, *pin; /* folders, or NULL */
    uint64_t pin_timeout_ns;
    const uint64_t *history_failures;
    const char *web_config; /* the path that the listener was opened with, or NULL */
};

struct exporter;
struct listener;

/* Opens the ledger, the state and the pins. Close it whatever this returns. */
int exporter_open(struct exporter **out, const struct exporter_options *options, struct error *err);

/* Once the feed is attached: takes the socket out of `listener`, and starts to count. */
int exporter_start(struct exporter *exporter, struct listener *listener, struct error *err);

/* Saves the first state: from here on a kill loses nothing. Threads may run after this. */
int exporter_settle(struct exporter *exporter, struct error *err);

int exporter_fd(const struct exporter *exporter);

/* When exporter_work() is due although its descriptor is not readable. */
uint64_t exporter_deadline(const struct exporter *exporter);

/* Does whatever is due. */
int exporter_work(struct exporter *exporter, struct error *err);

/* For SIGHUP: lets go of a ledger that has been rotated, and takes new certificates and users. */
void exporter_reload(struct exporter *exporter);

/*
 * Counts up to now, and writes the last lines and the last state. After a `result` that is a
 * failure it writes what it has, and returns that result.
 */
int exporter_shut_down(struct exporter *exporter, int result, struct error *err);

/* NULL is allowed. */
void exporter_close(struct exporter *exporter);

/*
 * Keeps what reopening counters after hotplug, a budget's windows and reading other users' runtime
 * files need. Capabilities belong to a thread: call it while there is only one.
 */
int capabilities_drop_unneeded(struct error *err);

/* Returns what `attempt` does when files' permissions hold for it, as they will after that. */
int capabilities_try_without_override(int (*attempt)(const void *context), const void *context);
