#include "cli/console.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/run/run.h"

enum {
    ASSUMED_COLUMNS = 80, /* for a terminal that does not know its size */
};

static void inspect_terminal(struct console *console)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    struct winsize size;

    if (ioctl(console->fd, TIOCGWINSZ, &size) < 0)
        return;
    console->columns = size.ws_col ? size.ws_col : ASSUMED_COLUMNS;
    console->colour = !(no_colour && *no_colour) && terminal && strcmp(terminal, "dumb") != 0;
}

static int open_file(struct console *console, const struct output_settings *settings,
                     struct error *err)
{
    const int mode = settings->append ? O_APPEND : O_TRUNC;

    console->fd = open(settings->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | mode, 0666);
    if (console->fd < 0)
        return error_system(err, errno, "cannot write to %s", settings->path);
    console->owned = true;
    console->name = settings->path;
    return 0;
}

static int adopt_descriptor(struct console *console, const struct output_settings *settings,
                            struct error *err)
{
    const int fd = (int)settings->log_fd;
    const int flags = inheritance_descriptor_flags(fd);

    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
        return error_input(err, "--log-fd: descriptor %d is not open for writing", fd);
    if (settings->append && fcntl(fd, F_SETFL, flags | O_APPEND) < 0)
        return error_system(err, errno, "cannot append to descriptor %d", fd);
    console->fd = fd;
    console->name = "the descriptor of --log-fd";
    return 0;
}

int console_protect(const struct output_settings *settings, const char *input, const char *kind,
                    struct error *err)
{
    struct stat read, written;

    if (settings->path && stat(settings->path, &written) == 0 && stat(input, &read) == 0 &&
        read.st_dev == written.st_dev && read.st_ino == written.st_ino)
        return error_input(err, "-o %s would overwrite the %s itself", settings->path, kind);
    return 0;
}

int console_open(struct console *console, const struct output_settings *settings, int default_fd,
                 struct error *err)
{
    int result = 0;

    *console = (struct console){
        .fd = default_fd,
        .name = default_fd == STDERR_FILENO ? "standard error" : "standard output",
    };
    if (settings->path && strcmp(settings->path, "-") != 0)
        result = open_file(console, settings, err);
    else if (settings->log_fd)
        result = adopt_descriptor(console, settings, err);
    if (result == 0)
        inspect_terminal(console);
    return result;
}

int console_write(const struct console *console, struct buffer *text, struct error *err)
{
    if (text->failed)
        return error_no_memory(err);
    const int result = file_write_all(console->fd, buffer_text(text), text->length);

    buffer_truncate(text, 0);
    return result < 0 ? error_system(err, -result, "cannot write to %s", console->name) : 0;
}

int console_close(struct console *console, int result, struct error *err)
{
    if (console->owned && close(console->fd) < 0 && result >= 0)
        result = error_system(err, errno, "cannot write to %s", console->name);
    console->owned = false;
    return result;
}

int console_print(struct buffer *text, struct error *err)
{
    const struct console console = {.fd = STDOUT_FILENO, .name = "standard output"};

    return console_write(&console, text, err);
}

static enum output_format format_of(const struct output_settings *output)
{
    if (output->json)
        return FORMAT_JSON;
    return output->separator ? FORMAT_CSV : FORMAT_TABLE;
}

struct writer_options console_writer_options(const struct console *console,
                                             const struct invocation *invocation)
{
    const struct output_settings *output = &invocation->settings.output;

    return (struct writer_options){
        .format = format_of(output),
        .fd = console->fd,
        .destination = console->name,
        .separator = output->separator,
        .style = output->style,
        .metric_only = output->metric_only,
        .blames = output->blames,
        .columns = console->columns,
        .colour = console->colour,
        .log = &invocation->log,
    };
}
