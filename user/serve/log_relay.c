#include "serve/log_relay.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/job.h"

#define PATIENCE_NS (200 * NS_PER_MS)

enum {
    QUEUE_LIMIT = 1 << 20,
};

struct log_relay {
    struct log *log, behind;
    struct job job;
    pthread_mutex_t lock; /* over the rest */
    struct buffer queue;  /* for each message its level, as a byte, and its text with a NUL */
    uint64_t dropped;
    bool draining; /* the job will look at the queue again */
};

static void drain(void *context)
{
    struct log_relay *relay = context;

    for (bool more = true; more;) {
        pthread_mutex_lock(&relay->lock);

        struct buffer batch = relay->queue;
        const uint64_t dropped = relay->dropped;

        relay->queue = (struct buffer){0};
        relay->dropped = 0;
        more = relay->draining = batch.length > 0 || dropped > 0;
        pthread_mutex_unlock(&relay->lock);
        for (size_t at = 0; at < batch.length; at += strlen(batch.bytes + at + 1) + 2)
            relay->behind.write(relay->behind.context, (uint8_t)batch.bytes[at],
                                batch.bytes + at + 1);
        if (dropped > 0)
            log_printf(&relay->behind, LOG_LEVEL_WARNING, "%" PRIu64 " messages were dropped",
                       dropped);
        buffer_free(&batch);
    }
}

static void relay_message(void *context, enum log_level level, const char *text)
{
    struct log_relay *relay = context;
    const size_t size = strlen(text) + 1;

    pthread_mutex_lock(&relay->lock);

    const bool was_draining = relay->draining;
    char *room = relay->queue.length < QUEUE_LIMIT ? buffer_extend(&relay->queue, size + 1) : NULL;

    if (room) {
        *room = (char)level;
        memcpy(room + 1, text, size);
    }
    relay->dropped += !room;
    relay->draining = true;
    pthread_mutex_unlock(&relay->lock);
    if (was_draining)
        return;
    /* The last job has nothing left to do but return. */
    job_finish(&relay->job, TIME_NEVER);
    if (job_start(&relay->job, drain, relay) < 0)
        drain(relay);
    job_finish(&relay->job, clock_now_ns() + PATIENCE_NS);
}

struct log_relay *log_relay_insert(struct log *log)
{
    struct log_relay *relay = malloc(sizeof(*relay));
    struct error err;

    if (!relay)
        return NULL;
    *relay = (struct log_relay){log, *log, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (job_open(&relay->job, &err) < 0) {
        free(relay);
        return NULL;
    }
    *log = (struct log){relay_message, relay};
    return relay;
}

void log_relay_remove(struct log_relay *relay)
{
    if (!relay)
        return;
    job_finish(&relay->job, TIME_NEVER);
    job_close(&relay->job);
    *relay->log = relay->behind;
    free(relay);
}
