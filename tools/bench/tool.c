/* Runs perf and cgtally, and takes their measure. */
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "bench.h"

enum {
    ARGUMENT_LIMIT = 32,
    COUNTS_LIMIT = 1 << 28,
};

struct tool tool_start(const struct bench *bench, const char *const *argv)
{
    int input[2], output[2];

    if (pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0)
        fail("cannot make a pipe: %m");

    const uint64_t start_ns = clock_now_ns();
    const pid_t pid = fork();

    if (pid < 0)
        fail("cannot fork: %m");
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pin(bench->tool_cpu);
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        dup2(output[1], STDERR_FILENO);
        execvp(argv[0], (char *const *)argv);
        fail("cannot run %s: %m", argv[0]);
    }
    close(input[0]);
    close(output[1]);
    return (struct tool){pid, input[1], output[0], start_ns};
}

static double milliseconds(struct timeval time)
{
    return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

struct usage tool_finish(struct tool *tool)
{
    struct buffer said = {0};
    struct rusage usage;
    char chunk[4096];
    int status;

    file_close(&tool->input);
    for (ssize_t got; (got = read(tool->output, chunk, sizeof(chunk))) > 0;)
        buffer_add(&said, chunk, (size_t)got);
    file_close(&tool->output);
    if (wait4(tool->pid, &status, 0, &usage) < 0 || status != 0)
        fail("a tool failed:\n%s", buffer_text(&said));
    buffer_free(&said);
    return (struct usage){
        .cpu_ms = milliseconds(usage.ru_utime) + milliseconds(usage.ru_stime),
        .wall_ms = (double)(clock_now_ns() - tool->start_ns) / 1e6,
        .peak_mb = (double)usage.ru_maxrss / 1024,
    };
}

void tool_await(const struct tool *tool, const char *words)
{
    struct buffer said = {0};

    for (char byte; !strstr(buffer_text(&said), words);) {
        if (read(tool->output, &byte, 1) != 1)
            fail("a tool ended too early:\n%s", buffer_text(&said));
        if (byte)
            buffer_add_char(&said, byte);
    }
    buffer_free(&said);
}

static const char **append(const char **at, const char *const *words)
{
    while (*words)
        *at++ = *words++;
    return at;
}

static struct tool start_stat(struct bench *bench, const char *const *start, const char *events,
                              const char *pattern, const char *const *rest)
{
    const char *counts = text(bench, "%s/counts-%u.csv", bench->folder, bench->tools_started++);
    const char *argv[ARGUMENT_LIMIT] = {0};
    const char **at = append(argv, start);

    at = append(at, ARGV("-a", "-x,", "-o", counts, "--for-each-cgroup", pattern));
    append(events ? append(at, ARGV("-e", events)) : at, rest);

    struct tool tool = tool_start(bench, argv);

    tool.counts = counts;
    return tool;
}

struct tool tool_start_counting(struct bench *bench, const char *const *start, const char *events,
                                const char *pattern)
{
    const struct tool tool = start_stat(bench, start, events, pattern, ARGV("--", "cat"));

    /* Both start the command only once they count, so its echo says that they do. */
    dprintf(tool.input, "\a");
    tool_await(&tool, "\a");
    return tool;
}

struct tool tool_start_disabled(struct bench *bench, const char *const *start, const char *events,
                                const char *pattern)
{
    const struct tool tool =
        start_stat(bench, start, events, pattern, ARGV("-D", "-1", "--control", "fd:0,1"));

    tool_command(&tool, "ping");
    return tool;
}

void tool_command(const struct tool *tool, const char *command)
{
    dprintf(tool->input, "%s\n", command);
    tool_await(tool, "ack\n");
}

double tool_count(struct bench *bench, const struct tool *tool, const char *event,
                  const char *cgroup_end)
{
    const char *event_field = event ? text(bench, ",%s,", event) : "";
    const char *cgroup_field = text(bench, "%s,", cgroup_end);
    struct buffer counts = {0};
    double count = 0;

    if (file_read(&counts, COUNTS_LIMIT, "%s", tool->counts) < 0)
        fail("cannot read the counts");
    /* Under --per-process a cgroup's line starts with an empty field. */
    for (char *rest = counts.bytes, *line; (line = strsep(&rest, "\n"));) {
        if (strstr(line, event_field) && strstr(line, cgroup_field))
            count = fmax(count, strtod(line + (*line == ','), NULL));
    }
    buffer_free(&counts);
    unlink(tool->counts);
    return count;
}
