#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "serve/state.h"

#define TOTALS_FILE   "totals"
#define DRAFT_FILE    "totals.new"
#define ASIDE_FILE    "totals.unused"
#define RECEIPTS_FILE "delivered"

enum {
    STATE_SIZE_LIMIT = 1 << 30, /* without compression */
    CHUNK_SIZE = 64 << 10,
};

static int lock_folder(struct state_folder *folder, struct error *err)
{
    if (mkdir(folder->path, 0750) < 0 && errno != EEXIST)
        return error_system(err, errno, "cannot make %s", folder->path);
    folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd < 0)
        return error_system(err, errno, "cannot open %s", folder->path);
    if (flock(folder->fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return 0;
    error_set(err, ERROR_SYSTEM, 0, "another process keeps its state in %s", folder->path);
    error_hint(err, "stop it, or give this one a folder of its own");
    return -EBUSY;
}

int state_folder_open(struct state_folder **out, const char *path, struct error *err)
{
    struct state_folder *folder = malloc(sizeof(*folder));

    if (!folder)
        return error_no_memory(err);
    *folder = (struct state_folder){path, .fd = -1};

    int result = job_open(&folder->job, err);

    if (result == 0)
        result = lock_folder(folder, err);
    if (result < 0)
        state_folder_close(folder);
    else
        *out = folder;
    return result;
}

/* Takes the descriptor over. gzip's checksum and length are what show damage. */
static int read_compressed(int fd, struct buffer *out, struct error *err)
{
    gzFile file = gzdopen(fd, "r");
    char chunk[CHUNK_SIZE];
    int got = 0;

    if (!file) {
        close(fd);
        return error_no_memory(err);
    }
    while (out->length <= STATE_SIZE_LIMIT && (got = gzread(file, chunk, sizeof(chunk))) > 0)
        buffer_add(out, chunk, (size_t)got);

    int status;

    gzerror(file, &status);
    gzclose(file);
    if (out->failed || status == Z_MEM_ERROR)
        return error_no_memory(err);
    return got == 0 && status == Z_OK ? 0 : error_input(err, "it is damaged or cut off");
}

int state_folder_load(const struct state_folder *folder, struct saved_state *out, struct error *err)
{
    const int fd = openat(folder->fd, TOTALS_FILE, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const int failure = errno;
    int result = fd < 0 ? -failure : read_compressed(fd, &out->bytes, err);

    if (result == -ENOENT)
        return 0;
    if (fd < 0)
        error_set(err, failure == EMFILE || failure == ENOMEM ? ERROR_SYSTEM : ERROR_INPUT, failure,
                  "it cannot be opened");
    if (result == 0)
        result = state_decode(out, err);
    if (result < 0)
        error_prefix(err, "%s/" TOTALS_FILE, folder->path);
    return result < 0 ? result : 1;
}

/* Whatever has taken one of our names goes, unless it is a folder that holds something. */
static void remove_name(const struct state_folder *folder, const char *name)
{
    if (unlinkat(folder->fd, name, 0) < 0 && errno == EISDIR)
        unlinkat(folder->fd, name, AT_REMOVEDIR);
}

void state_folder_set_aside(const struct state_folder *folder)
{
    remove_name(folder, ASIDE_FILE);
    renameat(folder->fd, TOTALS_FILE, folder->fd, ASIDE_FILE);
}

int state_folder_open_receipts(const struct state_folder *folder, uint64_t *offset)
{
    uint64_t receipt = 0;

    if (!offset)
        remove_name(folder, RECEIPTS_FILE);

    const int fd = openat(folder->fd, RECEIPTS_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0640);

    if (offset)
        *offset = pread(fd, &receipt, sizeof(receipt), 0) == sizeof(receipt) ? le64toh(receipt) : 0;
    return fd;
}

static int write_compressed(int fd, const struct buffer *bytes)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    gzFile file = copy < 0 ? NULL : gzdopen(copy, "w1");
    int failure = errno;

    if (!file) {
        file_close(&copy);
        return failure ? -failure : -ENOMEM;
    }
    errno = 0;

    const bool written = gzfwrite(bytes->bytes, bytes->length, 1, file) == 1;

    failure = errno;
    if (gzclose(file) == Z_OK && written)
        return 0;
    failure = written ? errno : failure;
    return failure ? -failure : -EIO;
}

static int create_draft(const struct state_folder *folder)
{
    remove_name(folder, DRAFT_FILE);
    return openat(folder->fd, DRAFT_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
}

int state_folder_try_writing(const struct state_folder *folder)
{
    const int fd = create_draft(folder);

    if (fd < 0)
        return -errno;
    close(fd);
    remove_name(folder, DRAFT_FILE);
    return 0;
}

static void save(void *context)
{
    struct state_folder *folder = context;
    int fd = create_draft(folder);

    folder->result = fd < 0 ? -errno : write_compressed(fd, &folder->bytes);
    if (folder->result == 0) {
        folder->file_size = (uint64_t)lseek(fd, 0, SEEK_CUR);
        if (fdatasync(fd) < 0 || renameat(folder->fd, DRAFT_FILE, folder->fd, TOTALS_FILE) < 0 ||
            (fsync(folder->fd) < 0 && errno != EINVAL))
            folder->result = -errno;
    }
    if (folder->result < 0)
        remove_name(folder, DRAFT_FILE);
    file_close(&fd);
    buffer_free(&folder->bytes);
}

int state_folder_start_saving(struct state_folder *folder)
{
    const int result = folder->bytes.failed ? -ENOMEM
                       : folder->bytes.length > STATE_SIZE_LIMIT
                           ? -EFBIG
                           : job_start(&folder->job, save, folder);

    if (result < 0)
        buffer_free(&folder->bytes);
    return result;
}

void state_folder_close(struct state_folder *folder)
{
    if (!folder || !job_close(&folder->job))
        return;
    file_close(&folder->fd);
    buffer_free(&folder->bytes);
    free(folder);
}
