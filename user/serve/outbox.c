#include "serve/outbox.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

#define RETRY_NS    NS_PER_SECOND
#define STALL_NS    (2 * NS_PER_SECOND)
#define PATIENCE_NS (30 * NS_PER_SECOND)

enum {
    QUEUE_LIMIT = 64 << 20,
    FILE_BATCH_SIZE = 1 << 20,
    PIPE_BATCH_SIZE = 32 << 10, /* small, so that a slow reader is not taken for a stalled one */
};

int outbox_open(struct outbox **out, const char *path, const char *line_start,
                const struct log *log, struct error *err)
{
    struct outbox *outbox = malloc(sizeof(*outbox));

    if (!outbox)
        return error_no_memory(err);
    *outbox = (struct outbox){
        .log = log,
        .limit = QUEUE_LIMIT,
        .batch = {.file = {path, line_start, .fd = -1}, .receipt_fd = -1},
        .cleared = OUTBOX_ALL,
    };

    int result = job_open(&outbox->job, err);

    if (result == 0)
        result = line_file_follow(&outbox->batch.file, err);
    if (result < 0)
        outbox_close(outbox);
    else
        *out = outbox;
    return result;
}

static uint64_t count_lines(const char *text, size_t length)
{
    uint64_t count = 0;

    for (const char *at = text; (at = memchr(at, '\n', length - (size_t)(at - text))); at++)
        count++;
    return count;
}

bool outbox_add(struct outbox *outbox, const struct buffer *lines)
{
    if (!lines->failed && outbox_waiting_bytes(outbox) + lines->length <= outbox->limit) {
        buffer_add(&outbox->queue, buffer_text(lines), lines->length);
        if (!outbox->queue.failed) {
            outbox->waiting_lines += count_lines(buffer_text(lines), lines->length);
            return true;
        }
    }
    outbox->queue.failed = false;
    outbox->lost_lines += MAX(count_lines(buffer_text(lines), lines->length), 1);
    return false;
}

static void write_batch(void *context)
{
    struct outbox_batch *batch = context;

    batch->result = line_file_append(&batch->file, &batch->lines, &batch->written, &batch->err);
    if (batch->result == 0 && batch->syncs)
        batch->result = line_file_sync(&batch->file, &batch->err);

    const uint64_t receipt = htole64(batch->offset + batch->written);

    /* Without a receipt, the next start goes by the file's last line. */
    if (batch->receipt_fd >= 0 && pwrite(batch->receipt_fd, &receipt, sizeof(receipt), 0) < 0)
        file_close(&batch->receipt_fd);
}

static size_t cleared_bytes(const struct outbox *outbox)
{
    return MIN(outbox_end(outbox), MAX(outbox->cleared, outbox->offset)) - outbox->offset;
}

static bool has_work(const struct outbox *outbox)
{
    return cleared_bytes(outbox) > 0 || outbox->wants_sync || outbox->wants_reopen;
}

static void forget_written(struct outbox *outbox, size_t written)
{
    struct buffer *queue = &outbox->queue;
    const uint64_t lines = count_lines(buffer_text(queue) + outbox->head, written);

    outbox->waiting_lines -= lines;
    outbox->written_lines += lines;
    outbox->offset += written;
    outbox->head += written;
    if (outbox->head == queue->length) {
        buffer_free(queue);
        outbox->head = 0;
    } else if (outbox->head > queue->length / 2) {
        memmove(queue->bytes, queue->bytes + outbox->head, outbox_waiting_bytes(outbox));
        buffer_truncate(queue, outbox_waiting_bytes(outbox));
        outbox->head = 0;
    }
}

static void finish_batch(struct outbox *outbox)
{
    struct outbox_batch *batch = &outbox->batch;
    struct error err = batch->err;

    forget_written(outbox, batch->written);
    buffer_free(&batch->lines);
    outbox->retry_ns = batch->result < 0 ? clock_now_ns() + RETRY_NS : 0;
    if (batch->result < 0 && !outbox->troubled) {
        error_hint(&err, "the ledger's lines wait in memory, and are tried again every second");
        log_error(outbox->log, LOG_LEVEL_WARNING, &err);
    } else if (batch->result == 0 && outbox->troubled) {
        log_printf(outbox->log, LOG_LEVEL_NOTE,
                   "%s can be written again; %" PRIu64 " lines have been lost", batch->file.path,
                   outbox->lost_lines);
    }
    outbox->troubled = batch->result < 0;
}

/* Returns false if the thread does not run; the batch then says why. */
static bool start_batch(struct outbox *outbox)
{
    struct outbox_batch *batch = &outbox->batch;
    const char *text = buffer_text(&outbox->queue) + outbox->head;
    const size_t cleared = cleared_bytes(outbox);
    const size_t wanted = MIN(cleared, batch->file.regular ? FILE_BATCH_SIZE : PIPE_BATCH_SIZE);
    const char *feed = memchr(text + wanted, '\n', cleared - wanted);
    const size_t length = feed ? (size_t)(feed + 1 - text) : cleared;

    buffer_add(&batch->lines, text, length);
    batch->offset = outbox->offset;
    batch->written = 0;
    /* The next state leaves these lines out, so they must be on the disk by then. */
    batch->syncs = outbox->cleared != OUTBOX_ALL || (outbox->wants_sync && length == cleared);
    outbox->wants_sync = outbox->wants_sync && !batch->syncs;
    outbox->wants_reopen = false;
    outbox->started_ns = clock_now_ns();

    const int result = batch->lines.failed ? -ENOMEM : job_start(&outbox->job, write_batch, batch);

    if (result < 0)
        batch->result = error_system(&batch->err, -result, "cannot write %s", batch->file.path);
    return result == 0;
}

void outbox_work(struct outbox *outbox)
{
    if (job_finish(&outbox->job, 0))
        finish_batch(outbox);
    if (clock_now_ns() < outbox_deadline(outbox))
        return;
    if (outbox->job.running) {
        log_printf(outbox->log, LOG_LEVEL_WARNING,
                   "a write to %s hangs; the ledger's lines wait in memory",
                   outbox->batch.file.path);
        outbox->troubled = true;
    } else if (!start_batch(outbox)) {
        finish_batch(outbox);
    }
}

uint64_t outbox_deadline(const struct outbox *outbox)
{
    if (outbox->job.running)
        return outbox->troubled ? TIME_NEVER : outbox->started_ns + STALL_NS;
    if (!has_work(outbox))
        return TIME_NEVER;
    return outbox->wants_reopen ? 0 : outbox->retry_ns;
}

static int await_batch(struct outbox *outbox, struct error *err)
{
    if (!outbox->job.running || job_finish(&outbox->job, clock_now_ns() + PATIENCE_NS))
        return 0;
    error_set(err, ERROR_SYSTEM, 0, "cannot write %s: the write hangs", outbox->batch.file.path);
    return -ETIMEDOUT;
}

int outbox_drain(struct outbox *outbox, struct error *err)
{
    struct outbox_batch *batch = &outbox->batch;
    const bool was_running = outbox->job.running;
    int result = await_batch(outbox, err);

    if (result == 0 && was_running)
        finish_batch(outbox);
    outbox->wants_sync = true;
    while (result == 0 && has_work(outbox)) {
        /* Without the memory for a thread, waiting here is better than losing the lines. */
        if (!start_batch(outbox) && !batch->lines.failed)
            write_batch(batch);
        result = await_batch(outbox, err);
        if (result < 0)
            break;
        forget_written(outbox, batch->written);
        buffer_free(&batch->lines);
        result = batch->result;
        if (result < 0)
            *err = batch->err;
    }
    return result;
}

void outbox_close(struct outbox *outbox)
{
    if (!outbox || !job_close(&outbox->job))
        return;
    line_file_close(&outbox->batch.file);
    file_close(&outbox->batch.receipt_fd);
    buffer_free(&outbox->batch.lines);
    buffer_free(&outbox->queue);
    free(outbox);
}
