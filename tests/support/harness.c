#include "support/harness.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"

#define TRIAL_VARIABLE "CGTALLY_TEST_TRIAL"

enum {
    TRIAL_LIMIT = 20,
};

struct janitor {
    pid_t pid;
    int release; /* it starts work when this closes */
};

static ARRAY(void *) kept;
static ARRAY(struct janitor) janitors;
static pid_t janitors_parent;
static bool saw_shared_slice;

void cannot_run(const char *reason)
{
    const char *ci = getenv("CI");

    if (ci && strcmp(ci, "true") == 0)
        cr_assert_fail("cannot run, and CI=true: %s", reason);
    cr_skip_test("%s", reason);
    abort();
}

/* No test may find, or make, the socket of this machine's own `serve`. */
__attribute__((constructor)) static void hide_default_socket(void)
{
    setenv("CGTALLY_SOCKET", "", 1);
}

void require_root(void)
{
    require(geteuid() == 0, "needs root");
}

/* After an orderly end, the next test starts only when all is clean. */
static void release_janitors(void)
{
    while (getpid() == janitors_parent && janitors.count > 0) {
        const struct janitor last = janitors.items[--janitors.count];

        TEMP_FAILURE_RETRY(write(last.release, "", 1));
        TEMP_FAILURE_RETRY(waitpid(last.pid, NULL, 0));
    }
}

void note_shared_slice(void)
{
    saw_shared_slice = true;
}

/* Ends this test with the result of another trial, unless it was the last that is allowed. */
static void repeat_test(void)
{
    const char *setting = getenv(TRIAL_VARIABLE);
    const uint64_t trial = setting ? strtoull(setting, NULL, 10) : 1;
    const char *name = textf("%s/%s", criterion_current_suite->name, criterion_current_test->name);
    int status = -1;

    if (trial >= TRIAL_LIMIT)
        return;
    /* A warning through Criterion would fail the run. */
    fprintf(stderr, "%s: trial %" PRIu64 " had a count marked as shared, and is repeated\n", name,
            trial);
    release_janitors();

    const pid_t runner = fork();

    if (runner == 0) {
        /* By this Criterion tells a test's process from the runner. */
        unsetenv("BXFI_MAP");
        setenv(TRIAL_VARIABLE, textf("%" PRIu64, trial + 1), 1);
        execl("/proc/self/exe", program_invocation_name, "--filter", name, NULL);
        _exit(1);
    }
    TEMP_FAILURE_RETRY(waitpid(runner, &status, 0));
    cr_assert_eq(status, 0, "the repeated trial failed");
    criterion_abort_test();
}

void check_between(double value, double low, double high, const char *what, const char *file,
                   int line)
{
    const bool within = value >= low && value <= high;

    if (!within && saw_shared_slice) {
        fprintf(stderr, "%s:%d: %s is %.15g, outside %.15g to %.15g\n", file, line, what, value,
                low, high);
        repeat_test();
    }
    cr_assert(within, "%s:%d: %s is %.15g, outside %.15g to %.15g", file, line, what, value, low,
              high);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    cr_assert(strstr(text, part), "%s:%d: \"%s\" is not in:\n%.4000s", file, line, part, text);
}

uint64_t deadline_in(uint32_t seconds)
{
    return clock_now_ns() + seconds * NS_PER_SECOND;
}

bool pause_before(uint64_t deadline)
{
    if (clock_now_ns() >= deadline)
        return false;
    sleep_ms(10);
    return true;
}

void sleep_ms(uint32_t milliseconds)
{
    struct timespec left = clock_timespec(milliseconds * NS_PER_MS);

    TEMP_FAILURE_RETRY(nanosleep(&left, &left));
}

void *keep(void *allocation)
{
    if (!allocation || !array_push(&kept, allocation))
        abort();
    return allocation;
}

const char *textf(const char *format, ...)
{
    va_list args;
    char *text;

    va_start(args, format);
    const int length = vasprintf(&text, format, args);
    va_end(args);
    return keep(length < 0 ? NULL : text);
}

static const char *path_below(const char *variable, const char *relative)
{
    const char *folder = getenv(variable);

    cr_assert(folder, "$%s is not set; run the tests through make", variable);
    return textf("%s/%s", folder, relative);
}

const char *build_path(const char *relative)
{
    return path_below("CGTALLY_BUILD", relative);
}

const char *source_path(const char *relative)
{
    return path_below("CGTALLY_SOURCE", relative);
}

void undo_at_end(void (*undo)(const char *path), const char *path)
{
    int ends[2];
    char byte;

    cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);

    const pid_t pid = fork();

    if (pid == 0) {
        setsid(); /* out of reach of Ctrl-C */
        dup2(ends[0], STDIN_FILENO);
        closefrom(STDERR_FILENO + 1);
        TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1));
        undo(path);
        _exit(0);
    }
    close(ends[0]);
    cr_assert_gt(pid, 0);
    if (janitors_parent == 0)
        atexit(release_janitors);
    janitors_parent = getpid();
    cr_assert(array_push(&janitors, (struct janitor){pid, ends[1]}));
}
