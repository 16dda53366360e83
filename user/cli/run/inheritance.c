#include "cli/run/run.h"

#include <fcntl.h>
#include <stddef.h>
#include <unistd.h>

/* Read-only, so that writing results to a closed stream still fails. */
static void occupy_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
            return;
    }
}

void inheritance_take(struct inheritance *inheritance)
{
    sigset_t failed_writes;

    *inheritance = (struct inheritance){0};
    occupy_standard_streams();

    sigemptyset(&failed_writes);
    sigaddset(&failed_writes, SIGPIPE);
    sigaddset(&failed_writes, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &failed_writes, &inheritance->signal_mask);

    if (getrlimit(RLIMIT_NOFILE, &inheritance->descriptors) == 0) {
        const rlim_t most = inheritance->descriptors.rlim_max;

        inheritance->descriptors_raised =
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most}) == 0;
    }
}

void inheritance_restore(const struct inheritance *inheritance)
{
    if (inheritance->descriptors_raised)
        setrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
    sigprocmask(SIG_SETMASK, &inheritance->signal_mask, NULL);
}

/* Whatever is opened here is close-on-exec, and what came across an exec cannot be. */
int inheritance_descriptor_flags(int fd)
{
    return fcntl(fd, F_GETFD) == 0 ? fcntl(fd, F_GETFL) : -1;
}
