/* serve's history: one snapshot for each interval, in a folder of recordings that a job writes. */
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/job.h"
#include "record/encoder.h"
#include "serve/sharing/sharing.h"

enum {
    SUM_LIMIT = 16 << 20,     /* a larger sum is stored before its interval ends */
    WAITING_LIMIT = 32 << 20, /* for a disk that has stalled */
};

#define SEGMENT_NS     (3600 * NS_PER_SECOND)
#define LAST_WAIT_NS   (2 * NS_PER_SECOND)
#define NOT_A_NEW_FILE 0

struct chunk {
    uint64_t file_date_ns; /* it begins a file with this date, or NOT_A_NEW_FILE */
    struct buffer bytes;
};

typedef ARRAY(struct chunk) chunk_list;

/* The job's own while it runs. */
struct disk {
    struct buffer folder;
    struct rotation rotation;
    chunk_list chunks;
    int fd; /* -1 after a failure: chunks are then passed over until one begins a file */
    bool failed;
    struct error err;
};

struct history_writer {
    const struct log *log;
    const struct buffer *header;
    uint64_t interval_ns, due_ns;
    struct rotation rotation;
    struct snapshot_sum sum;
    struct encoder encoder;
    uint64_t file_start_ns, file_bytes; /* no bytes: the next snapshot begins a file */
    chunk_list waiting;
    size_t waiting_bytes;
    bool losing; /* and that has been said */
    uint64_t *failures;
    struct job job;
    struct disk disk;
};

static void empty_chunks(chunk_list *chunks)
{
    ARRAY_FOR_EACH(chunk, chunks)
        buffer_free(&chunk->bytes);
    chunks->count = 0;
}

static int write_chunk(struct disk *disk, const struct chunk *chunk)
{
    const char *folder = disk->folder.bytes;
    int pruned = 0;

    if (chunk->file_date_ns != NOT_A_NEW_FILE) {
        file_close(&disk->fd);
        pruned = folder_prune(folder, &disk->rotation, &disk->err);
        if (pruned < 0 && pruned != -ENOENT)
            return pruned;
        disk->fd = folder_create(folder, chunk->file_date_ns, 0640, &disk->err);
    }
    if (disk->fd < 0)
        return disk->fd;

    const int result = file_write_all(disk->fd, chunk->bytes.bytes, chunk->bytes.length);

    if (result == 0)
        return 0;
    /* Or a full disk would get a useless file at every try. */
    if (chunk->file_date_ns != NOT_A_NEW_FILE)
        folder_remove(folder, chunk->file_date_ns);
    file_close(&disk->fd);
    return error_system(&disk->err, -result, "cannot write to %s", folder);
}

static void write_chunks(void *context)
{
    struct disk *disk = context;

    ARRAY_FOR_EACH(chunk, &disk->chunks)
        disk->failed = write_chunk(disk, chunk) < 0;
    empty_chunks(&disk->chunks);
}

/* A recording cannot have a hole, so the history goes on with a new one. */
static void start_over(struct history_writer *history, struct error *err)
{
    error_hint(err, "the history will have a gap until that is mended");
    if (!history->losing)
        log_error(history->log, LOG_LEVEL_WARNING, err);
    history->losing = true;
    ++*history->failures;
    history->file_bytes = 0;
    snapshot_sum_free(&history->sum);
    encoder_free(&history->encoder);
}

/* Learns how the last job went, and gives the next one all that waits. */
static void run_job(struct history_writer *history, uint64_t patience_ns)
{
    struct disk *disk = &history->disk;
    struct error err;

    if (history->job.running) {
        if (!job_finish(&history->job, patience_ns))
            return;
        if (history->losing && !disk->failed)
            log_printf(history->log, LOG_LEVEL_NOTE, "the history is being written again");
        history->losing &= disk->failed;
        if (disk->failed) {
            empty_chunks(&history->waiting);
            start_over(history, &disk->err);
        }
    }

    const chunk_list chunks = history->waiting;

    history->waiting = disk->chunks;
    history->waiting_bytes = 0;
    disk->chunks = chunks;

    const int result = chunks.count > 0 ? job_start(&history->job, write_chunks, disk) : 0;

    if (result < 0) {
        error_set(&err, ERROR_SYSTEM, -result, "cannot start a thread");
        empty_chunks(&disk->chunks);
        start_over(history, &err);
    }
}

static int encode_sum(struct history_writer *history, struct chunk *chunk, bool ends_interval,
                      bool last, struct error *err)
{
    const struct snapshot *total = &history->sum.total;
    const uint64_t end_ns = total->end_ns;

    if (history->waiting_bytes > WAITING_LIMIT)
        return error_system(err, ETIMEDOUT, "cannot write to %s", history->disk.folder.bytes);
    if (history->file_bytes == 0) {
        history->file_start_ns = total->start_ns;
        chunk->file_date_ns = recording_start_date(total);
        buffer_add(&chunk->bytes, history->header->bytes, history->header->length);
    }

    const int result = snapshot_sum_flush(&history->sum, &history->encoder, &chunk->bytes, err);

    history->file_bytes += chunk->bytes.length;
    if (result < 0 || !ends_interval)
        return result;
    last |=
        rotation_is_due(&history->rotation, end_ns - history->file_start_ns, history->file_bytes);
    if (last) {
        history->file_bytes = 0;
        history->sum.follows_tree = false;
    }
    return encoder_mark(&chunk->bytes, last, err);
}

static void store_sum(struct history_writer *history, bool ends_interval, bool last)
{
    struct chunk chunk = {0};
    struct error err;

    if (history->sum.count == 0)
        return;

    int result = encode_sum(history, &chunk, ends_interval, last, &err);

    if (result == 0 && !array_push(&history->waiting, chunk))
        result = error_no_memory(&err);
    if (result < 0) {
        buffer_free(&chunk.bytes);
        start_over(history, &err);
    }
    history->waiting_bytes += chunk.bytes.length;
}

void history_writer_add(struct history_writer *history, const struct snapshot *snapshot)
{
    struct error err;

    if (snapshot_sum_add(&history->sum, snapshot, &err) < 0)
        start_over(history, &err);
    else if (snapshot_sum_size(&history->sum) > SUM_LIMIT)
        store_sum(history, false, false);
}

void history_writer_end_interval(struct history_writer *history)
{
    const uint64_t late_ns = clock_now_ns() - history->due_ns;

    history->due_ns += (late_ns / history->interval_ns + 1) * history->interval_ns;
    store_sum(history, true, false);
    run_job(history, 0);
}

uint64_t history_writer_deadline(const struct history_writer *history)
{
    return history->due_ns;
}

int history_writer_open(struct history_writer **out, const struct feed *feed,
                        const struct sharing_options *options, const struct buffer *header,
                        struct error *err)
{
    struct history_writer *history = *out = calloc(1, sizeof(*history));

    if (!history)
        return error_no_memory(err);
    history->log = feed->session.options.log;
    history->header = header;
    history->failures = options->history_failures;
    history->interval_ns = options->history_interval_ns;
    history->due_ns = clock_now_ns() + history->interval_ns;
    history->rotation = options->history;
    history->rotation.every_ns = SEGMENT_NS;
    history->sum.counters = feed->session.plan->counters;
    history->disk.rotation = history->rotation;
    history->disk.fd = -1;
    buffer_printf(&history->disk.folder, "%s/" HISTORY_FOLDER, options->state);
    return history->disk.folder.failed ? error_no_memory(err) : job_open(&history->job, err);
}

void history_writer_close(struct history_writer *history)
{
    const uint64_t patience_ns = clock_now_ns() + LAST_WAIT_NS;

    store_sum(history, true, true);
    run_job(history, patience_ns);
    run_job(history, patience_ns);
    snapshot_sum_free(&history->sum);
    encoder_free(&history->encoder);
    empty_chunks(&history->waiting);
    array_free(&history->waiting);
    if (!job_close(&history->job)) {
        log_printf(history->log, LOG_LEVEL_WARNING,
                   "the disk does not answer, so the history lacks its end");
        return; /* NOLINT(clang-analyzer-unix.Malloc): the job still uses it */
    }
    file_close(&history->disk.fd);
    array_free(&history->disk.chunks);
    buffer_free(&history->disk.folder);
    free(history);
}
