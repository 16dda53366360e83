#include "serve/line_file.h"

#include <fcntl.h>
#include <json.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum {
    TORN_LINE_LIMIT = 1 << 20,
};

/* Opening /dev/stdout anew fails for a socket, which is what systemd hands to a service. */
static bool is_standard_output(const struct line_file *file)
{
    return strcmp(file->path, "-") == 0 || strcmp(file->path, "/dev/stdout") == 0;
}

static bool is_still_there(const struct line_file *file)
{
    struct stat opened, named;

    if (file->fd < 0 || is_standard_output(file))
        return file->fd >= 0;
    return fstat(file->fd, &opened) == 0 && stat(file->path, &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

void line_file_read_end(const struct line_file *file, size_t limit, struct buffer *out)
{
    const char *path = is_standard_output(file) ? "/dev/stdout" : file->path;
    int reader = file->regular ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    const off_t size = reader < 0 ? 0 : lseek(reader, 0, SEEK_END);
    const size_t length = size > 0 ? MIN((size_t)size, limit) : 0;

    buffer_truncate(out, 0);
    if (length > 0 && buffer_extend(out, length) &&
        pread(reader, out->bytes, length, size - (off_t)length) != (ssize_t)length)
        buffer_truncate(out, 0);
    file_close(&reader);
}

/* Returns false, with errno set, if the file cannot give them back. */
static bool take_back(const struct line_file *file, size_t length)
{
    const off_t end = lseek(file->fd, -(off_t)length, SEEK_END);

    return end >= 0 && ftruncate(file->fd, end) == 0;
}

static size_t whole_lines_in(const char *text, size_t length)
{
    const char *feed = memrchr(text, '\n', length);

    return feed ? (size_t)(feed + 1 - text) : 0;
}

static bool is_whole_json(const char *text)
{
    struct json_object *object = json_tokener_parse(text);

    json_object_put(object);
    return object != NULL;
}

/* A writer that was killed in the middle of a write leaves a part of a line. */
static int mend(const struct line_file *file)
{
    struct buffer end = {0};

    line_file_read_end(file, TORN_LINE_LIMIT, &end);

    const size_t whole = whole_lines_in(buffer_text(&end), end.length), torn = end.length - whole;
    int result = end.failed ? -ENOMEM : 0;

    if (torn > 0 &&
        (strncmp(end.bytes + whole, file->line_start, strnlen(file->line_start, torn)) != 0 ||
         is_whole_json(end.bytes + whole)))
        result = file_write_all(file->fd, "\n", 1);
    else if (torn > 0 && !take_back(file, torn))
        result = -errno;
    buffer_free(&end);
    return result;
}

static int take_over(struct line_file *file, struct error *err)
{
    struct stat status;

    if (fstat(file->fd, &status) < 0)
        return error_system(err, errno, "cannot examine %s", file->path);
    file->regular = S_ISREG(status.st_mode);
    if (!file->regular)
        return 0;
    if (flock(file->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        error_set(err, ERROR_SYSTEM, 0, "another process is writing %s", file->path);
        error_hint(err, "stop it, or give this one a file of its own");
        return -EBUSY;
    }

    const int result = mend(file);

    return result < 0 ? error_system(err, -result, "cannot check the end of %s", file->path) : 0;
}

int line_file_follow(struct line_file *file, struct error *err)
{
    if (is_still_there(file))
        return 0;
    file_close(&file->fd);
    /* O_NONBLOCK, so that a named pipe that nobody has opened is a failure, not a halt. */
    file->fd = is_standard_output(file)
                   ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                   : open(file->path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0640);
    if (file->fd < 0)
        return error_system(err, errno, "cannot open %s", file->path);

    const int result = take_over(file, err);

    if (result < 0)
        file_close(&file->fd);
    return result;
}

/* A pipe takes up to PIPE_BUF bytes all or nothing, so no kill leaves a part of a line in it. */
static size_t next_write_size(const struct line_file *file, const char *text, size_t length)
{
    const size_t whole = file->regular ? 0 : whole_lines_in(text, MIN(length, PIPE_BUF));

    return whole ? whole : length;
}

int line_file_append(struct line_file *file, const struct buffer *lines, size_t *written,
                     struct error *err)
{
    int result = line_file_follow(file, err);

    *written = 0;
    while (result == 0 && *written < lines->length) {
        const char *rest = lines->bytes + *written;
        const ssize_t wrote =
            write(file->fd, rest, next_write_size(file, rest, lines->length - *written));

        if (wrote >= 0)
            *written += (size_t)wrote;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = file->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            result = error_system(err, errno, "cannot write %s", file->path);
    }

    const size_t torn = *written - whole_lines_in(buffer_text(lines), *written);

    /* A pipe cannot give anything back; there, the rest of the line follows later. */
    if (torn > 0 && take_back(file, torn))
        *written -= torn;
    return result;
}

int line_file_sync(const struct line_file *file, struct error *err)
{
    if (file->fd >= 0 && file->regular && fdatasync(file->fd) < 0 && errno != EINVAL)
        return error_system(err, errno, "cannot write %s", file->path);
    return 0;
}

void line_file_close(struct line_file *file)
{
    file_close(&file->fd);
}
