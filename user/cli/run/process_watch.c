#include "cli/run/internal.h"

#include <sys/syscall.h>
#include <unistd.h>

static int refuse(pid_t pid, int cause, struct error *err)
{
    if (cause == ESRCH)
        return error_input(err, "-p: there is no process %d", pid);
    if (cause == EINVAL || cause == ENOENT)
        return error_input(err, "-p: %d is a thread; give the id of its process", pid);
    return error_system(err, cause, "cannot watch process %d", pid);
}

int process_watch_open(struct process_watch *watch, const struct pid_list *pids, struct error *err)
{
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
    close(watch->running.items[--watch->running.count]);
    return watch->running.count == 0;
}

void process_watch_close(struct process_watch *watch)
{
    while (watch->running.count > 0)
        process_watch_advance(watch);
    array_free(&watch->running);
}
