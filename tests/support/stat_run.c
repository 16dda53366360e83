#include "support/stat_run.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "support/scratch.h"

const char *const *test_flags(void)
{
    const char *setting = getenv("CGTALLY_TEST_FLAGS");
    char *rest = keep(strdup(setting ? setting : ""));
    ARRAY(const char *) words = {0};
    const char *word;

    do {
        word = strtok_r(rest, " ", &rest);
        cr_assert(array_push(&words, word));
    } while (word);
    return keep(words.items);
}

static const char *make_fifo(int *fd)
{
    static uint32_t made;
    const char *path = scratch_path(textf("control-%u", made++));

    cr_assert(mkfifo(path, 0) == 0 && chmod(path, 0666) == 0);
    *fd = open(path, O_RDWR | O_CLOEXEC);
    cr_assert_geq(*fd, 0);
    return path;
}

struct stat_run *stat_prepare_as(const char *command, const struct launch *launch)
{
    struct stat_run *run = keep(calloc(1, sizeof(*run)));
    const char *fifos =
        textf("fifo:%s,%s", make_fifo(&run->control), make_fifo(&run->acknowledgement));
    struct launch whole = *launch;

    whole.argv = argv_join(ARGV(CGTALLY, command, "-j", "-D", "-1", "--control", fifos),
                           argv_join(test_flags(), launch->argv));
    run->process = process_start(&whole);
    stat_send(run, "ping");
    return run;
}

struct stat_run *stat_prepare_with(const struct launch *launch)
{
    return stat_prepare_as("stat", launch);
}

struct stat_run *stat_begin_with(const struct launch *launch)
{
    struct stat_run *run = stat_prepare_with(launch);

    stat_send(run, "enable");
    return run;
}

void stat_send(struct stat_run *run, const char *command)
{
    const char *line = textf("%s\n", command);
    const uint64_t deadline = deadline_in(run->process->limit_seconds);
    struct pollfd reply = {.fd = run->acknowledgement, .events = POLLIN};
    char text[sizeof("ack\n")];

    cr_assert_eq(file_write_all(run->control, line, strlen(line)), 0);
    while (poll(&reply, 1, 200) != 1)
        cr_assert(process_is_running(run->process) && pause_before(deadline),
                  "no reply to \"%s\": %.1000s\n%.4000s", command, run->process->command_line,
                  process_err(run->process));
    cr_assert_eq(read(reply.fd, text, sizeof(text)), (ssize_t)sizeof(text));
    cr_assert_arr_eq(text, "ack\n", sizeof(text));
}

struct json_rows stat_end(struct stat_run *run)
{
    process_stop(run->process, SIGINT);
    file_close(&run->control);
    file_close(&run->acknowledgement);
    return json_rows_parse(assert_status(run->process, 0)->out);
}
