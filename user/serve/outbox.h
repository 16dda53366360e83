/*
 * Lines on their way to a file. They wait in memory and a thread writes them, so that the loop
 * never waits for a disk or a pipe. Its owner waits on `job.fd` and calls outbox_work().
 *
 * An offset counts the bytes that were ever queued. With a state it goes on across restarts.
 */
#pragma once

#include "base/job.h"
#include "base/log.h"
#include "serve/line_file.h"

#define OUTBOX_ALL UINT64_MAX

/* What the thread has to itself while the job runs. */
struct outbox_batch {
    struct line_file file;
    struct buffer lines;
    uint64_t offset;
    int receipt_fd; /* or -1: gets the offset up to which lines are on the disk */
    bool syncs;
    size_t written;
    int result;
    struct error err;
};

struct outbox {
    const struct log *log;
    size_t limit; /* of the bytes that wait */
    struct job job;
    struct outbox_batch batch;
    struct buffer queue;
    size_t head;      /* the bytes of `queue` before this have been written */
    uint64_t offset;  /* of `head` */
    uint64_t cleared; /* what lies past this offset is held back */
    uint64_t waiting_lines, written_lines, lost_lines;
    uint64_t started_ns, retry_ns;
    bool wants_sync, wants_reopen;
    bool troubled; /* writing fails or hangs, and that has been said */
};

/* `line_start` is as in struct line_file. */
int outbox_open(struct outbox **out, const char *path, const char *line_start,
                const struct log *log, struct error *err);

/* Queues whole lines. False if there is no room, or the buffer has failed: they count as lost. */
bool outbox_add(struct outbox *outbox, const struct buffer *lines);

static inline size_t outbox_waiting_bytes(const struct outbox *outbox)
{
    return outbox->queue.length - outbox->head;
}

static inline uint64_t outbox_end(const struct outbox *outbox)
{
    return outbox->offset + outbox_waiting_bytes(outbox);
}

/* Takes the result of the last write, and starts the next. A failure is logged and tried again. */
void outbox_work(struct outbox *outbox);

/* When outbox_work() is due although the descriptor is not readable. */
uint64_t outbox_deadline(const struct outbox *outbox);

/* Writes all that is cleared, for as long as that gets on. */
int outbox_drain(struct outbox *outbox, struct error *err);

/* NULL is allowed. */
void outbox_close(struct outbox *outbox);
