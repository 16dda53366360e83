#include "cli/run/internal.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

/* For both reading and writing, so that the other side may come and go. */
static int open_fifo(int *fd, const char *path, struct stat *status, struct error *err)
{
    if (stat(path, status) < 0 || !S_ISFIFO(status->st_mode)) {
        error_set(err, ERROR_INPUT, 0, "'%s' is not a FIFO", path);
        error_hint(err, "make it first, with mkfifo");
        return -EINVAL;
    }
    *fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return *fd < 0 ? error_system(err, errno, "cannot open %s", path) : 0;
}

static int open_fifos(struct control *control, const char *requests, const char *replies,
                      struct error *err)
{
    struct stat first, second;
    int result = open_fifo(&control->commands, requests, &first, err);

    control->owned = true;
    if (result < 0 || !replies)
        return result;
    result = open_fifo(&control->replies, replies, &second, err);
    if (result == 0 && first.st_dev == second.st_dev && first.st_ino == second.st_ino)
        return error_input(err, "commands and acknowledgements need a FIFO each");
    return result;
}

/* The descriptor is left as it is: the command that is counted may use it too. */
static int adopt_descriptor(int *fd, const char *text, int useless_mode, struct error *err)
{
    uint64_t number;
    const int result = option_parse_number(&number, text, 0, INT32_MAX, err);

    if (result < 0)
        return result;
    const int flags = inheritance_descriptor_flags((int)number);

    if (flags < 0 || (flags & O_ACCMODE) == useless_mode)
        return error_input(err, "descriptor %s is not open for %s", text,
                           useless_mode == O_WRONLY ? "reading" : "writing");
    *fd = (int)number;
    return 0;
}

static int adopt_descriptors(struct control *control, const char *requests, const char *replies,
                             struct error *err)
{
    const int result = adopt_descriptor(&control->commands, requests, O_WRONLY, err);

    if (result < 0 || !replies)
        return result;
    return adopt_descriptor(&control->replies, replies, O_RDONLY, err);
}

int control_open(struct control *control, const char *channel, struct error *err)
{
    char *copy = strdup(channel);
    char *rest = copy;
    int result;

    *control = CONTROL_NONE;
    if (!copy)
        return error_no_memory(err);
    const char *kind = strsep(&rest, ":");
    const char *requests = strsep(&rest, ",");
    const char *replies = rest && *rest ? rest : NULL;

    if (requests && strcmp(kind, "fifo") == 0)
        result = open_fifos(control, requests, replies, err);
    else if (requests && strcmp(kind, "fd") == 0)
        result = adopt_descriptors(control, requests, replies, err);
    else
        result = error_input(err, "'%s' is neither fifo:CTL[,ACK] nor fd:CTL[,ACK]", channel);
    if (result < 0)
        error_prefix(err, "--control");
    free(copy);
    return result;
}

static bool is_ready(int fd, short events)
{
    struct pollfd slot = {.fd = fd, .events = events};

    return poll(&slot, 1, 0) == 1;
}

static void release(const struct control *control, int *fd)
{
    if (control->owned)
        file_close(fd);
    *fd = -1;
}

/* A byte at a time leaves the next request in the descriptor, where poll() sees it. */
bool control_receive(struct control *control, struct control_request *out)
{
    for (size_t i = 0; i < CONTROL_LINE_SIZE; i++) {
        char byte;

        if (!is_ready(control->commands, POLLIN))
            return control_parser_pause(&control->parser, out);
        const ssize_t got = read(control->commands, &byte, 1);

        if (got == 1 && control_parser_feed(&control->parser, byte, out))
            return true;
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
            release(control, &control->commands);
            return control_parser_feed(&control->parser, '\n', out);
        }
    }
    return false;
}

int control_acknowledge(const struct control *control)
{
    static const char reply[] = "ack\n"; /* perf sends the NUL too */

    if (control->replies < 0)
        return 0;
    if (!is_ready(control->replies, POLLOUT))
        return -EAGAIN;
    return file_write_all(control->replies, reply, sizeof(reply));
}

void control_close(struct control *control)
{
    release(control, &control->commands);
    release(control, &control->replies);
}
