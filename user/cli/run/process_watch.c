#include "cli/run/internal.h"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"

#define THREAD_PAUSE_NS (50 * NS_PER_MS)

static int refuse(pid_t pid, int cause, struct error *err)
{
    if (cause == ESRCH)
        return error_input(err, "-p: there is no process %d", pid);
    if (cause == EINVAL || cause == ENOENT)
        return error_input(err, "-p: %d is a thread; give the id of its process, or use -t", pid);
    return error_system(err, cause, "cannot watch process %d", pid);
}

static bool thread_exists(pid_t thread)
{
    return sched_getscheduler(thread) >= 0 || errno != ESRCH;
}

/* Only since Linux 6.9 can a thread have a pidfd, so threads are looked for at intervals. */
static int watch_threads(struct process_watch *watch, const struct pid_list *threads,
                         struct error *err)
{
    const struct timespec pause = clock_timespec(THREAD_PAUSE_NS);

    for (size_t i = 0; i < threads->count; i++) {
        if (!thread_exists(threads->items[i]))
            return error_input(err, "-t: there is no thread %d", threads->items[i]);
    }
    if (!array_reserve(&watch->running, 1))
        return error_no_memory(err);

    const int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

    if (fd >= 0)
        watch->running.items[watch->running.count++] = fd;
    watch->threads = threads;
    if (fd < 0 || timerfd_settime(fd, 0, &(struct itimerspec){pause, pause}, NULL) < 0)
        return error_system(err, errno, "cannot set a timer");
    return 0;
}

int process_watch_open(struct process_watch *watch, const struct session_options *options,
                       struct error *err)
{
    const struct pid_list *pids = &options->pids;

    if (options->pids_are_threads)
        return watch_threads(watch, pids, err);
    for (size_t i = 0; i < pids->count; i++) {
        const int fd = (int)syscall(SYS_pidfd_open, pids->items[i], 0);

        if (fd < 0)
            return refuse(pids->items[i], errno, err);
        if (!array_push(&watch->running, fd)) {
            close(fd);
            return error_no_memory(err);
        }
    }
    return 0;
}

/* All of them have to end, so it is enough to wait for one after the other. */
int process_watch_fd(const struct process_watch *watch)
{
    return watch->running.count > 0 ? watch->running.items[watch->running.count - 1] : -1;
}

bool process_watch_advance(struct process_watch *watch)
{
    uint64_t ticks;

    if (watch->threads && read(process_watch_fd(watch), &ticks, sizeof(ticks)) < 0)
        return false;
    for (size_t i = 0; watch->threads && i < watch->threads->count; i++) {
        if (thread_exists(watch->threads->items[i]))
            return false;
    }
    close(watch->running.items[--watch->running.count]);
    return watch->running.count == 0;
}

void process_watch_close(struct process_watch *watch)
{
    ARRAY_FOR_EACH(fd, &watch->running)
        close(*fd);
    array_free(&watch->running);
}
