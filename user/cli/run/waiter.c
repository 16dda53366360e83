#include "cli/run/waiter.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    SLOT_SIGNALS,
    SLOT_COLLECTOR,
    SLOT_FIRST_EXTRA,
};

int waiter_open(struct waiter *waiter, struct error *err)
{
    struct sigaction hangup;
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGWINCH);
    /* A blocked signal is delivered even if it is ignored, which would defeat nohup. */
    if (sigaction(SIGHUP, NULL, &hangup) < 0 || hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    waiter->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    return waiter->signal_fd < 0 ? error_system(err, errno, "cannot wait for signals") : 0;
}

/* Returns 1 with `out` filled, 0 if there is nothing to tell yet, or a negative errno. */
static int find_reason(const struct pollfd *slots, size_t count, struct collector *collector,
                       struct wake *out, struct error *err)
{
    struct signalfd_siginfo info;

    if (slots[SLOT_SIGNALS].revents) {
        if (read(slots[SLOT_SIGNALS].fd, &info, sizeof(info)) < 0)
            return errno == EAGAIN ? 0 : error_system(err, errno, "cannot read a signal");
        *out = (struct wake){.reason = WAKE_SIGNAL,
                             .signal = (int)info.ssi_signo,
                             .from_terminal = info.ssi_code == SI_KERNEL};
        return 1;
    }
    if (slots[SLOT_COLLECTOR].revents) {
        const int due = collector_service(collector, err);

        *out = (struct wake){.reason = WAKE_SNAPSHOT_DUE};
        if (due != 0)
            return due;
    }
    for (size_t i = SLOT_FIRST_EXTRA; i < count; i++) {
        if (slots[i].revents) {
            *out = (struct wake){.reason = WAKE_READABLE, .fd = slots[i].fd};
            return 1;
        }
    }
    return 0;
}

int waiter_wait(struct waiter *waiter, struct collector *collector, uint64_t deadline_ns,
                const int *fds, size_t fd_count, struct wake *out, struct error *err)
{
    struct pollfd slots[SLOT_FIRST_EXTRA + WAITER_FD_LIMIT] = {
        [SLOT_SIGNALS] = {.fd = waiter->signal_fd, .events = POLLIN},
        [SLOT_COLLECTOR] = {.fd = collector ? collector_fd(collector) : -1, .events = POLLIN},
    };
    size_t count = SLOT_FIRST_EXTRA;

    for (size_t i = 0; i < fd_count && i < WAITER_FD_LIMIT; i++)
        slots[count++] = (struct pollfd){.fd = fds[i], .events = POLLIN};

    for (;;) {
        const uint64_t now = clock_now_ns();
        const struct timespec left = clock_timespec(deadline_ns > now ? deadline_ns - now : 0);

        if (ppoll(slots, count, deadline_ns == TIME_NEVER ? NULL : &left, NULL) < 0) {
            if (errno == EINTR)
                continue;
            return error_system(err, errno, "cannot wait");
        }
        const int found = find_reason(slots, count, collector, out, err);

        if (found != 0)
            return found < 0 ? found : 0;
        if (clock_now_ns() >= deadline_ns) {
            *out = (struct wake){.reason = WAKE_DEADLINE};
            return 0;
        }
    }
}

void waiter_close(struct waiter *waiter)
{
    file_close(&waiter->signal_fd);
}
