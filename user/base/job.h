/*
 * Work that may wait for a disk or a pipe, on a thread of its own, so that a loop never does. A job
 * runs one function at a time. What that function touches is its own until job_finish().
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* A job must not move. A zeroed one may be closed. */
struct job {
    int fd;       /* readable from the end of the function until job_finish() */
    bool running; /* from job_start() until job_finish() */
    bool open;
    pthread_t thread;
    void (*function)(void *context);
    void *context;
};

int job_open(struct job *job, struct error *err);

/* The thread takes no signals. Returns 0 or a negative errno, with which nothing has run. */
int job_start(struct job *job, void (*function)(void *context), void *context);

/* True once for each function that has returned. It waits until the deadline; 0 is not at all. */
bool job_finish(struct job *job, uint64_t deadline_ns);

/* False if the function has still not returned: then the job and its context must never be freed.
 */
bool job_close(struct job *job);
