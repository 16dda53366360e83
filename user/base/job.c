#include "base/job.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    STACK_SIZE = 512 << 10,
};

int job_open(struct job *job, struct error *err)
{
    *job = (struct job){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    job->open = job->fd >= 0;
    return job->open ? 0 : error_system(err, errno, "cannot set up waiting");
}

static void *run(void *context)
{
    const struct job *job = context;

    job->function(job->context);
    eventfd_write(job->fd, 1);
    return NULL;
}

int job_start(struct job *job, void (*function)(void *context), void *context)
{
    pthread_attr_t attributes;
    sigset_t all, before;
    int failure = pthread_attr_init(&attributes);

    if (failure)
        return -failure;
    job->function = function;
    job->context = context;
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    failure = pthread_create(&job->thread, &attributes, run, job);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    job->running = failure == 0;
    return -failure;
}

bool job_finish(struct job *job, uint64_t deadline_ns)
{
    struct pollfd done = {.fd = job->fd, .events = POLLIN};
    eventfd_t count;

    while (job->running && eventfd_read(job->fd, &count) < 0) {
        const uint64_t now_ns = clock_now_ns();

        if (now_ns >= deadline_ns)
            return false;

        const struct timespec left = clock_timespec(deadline_ns - now_ns);

        ppoll(&done, 1, deadline_ns == TIME_NEVER ? NULL : &left, NULL);
    }
    if (!job->running)
        return false;
    pthread_join(job->thread, NULL);
    job->running = false;
    return true;
}

bool job_close(struct job *job)
{
    job_finish(job, 0);
    if (job->running)
        return false;
    if (job->open)
        close(job->fd);
    job->open = false;
    return true;
}
