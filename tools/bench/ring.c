/* The storm of context switches that every figure for a switch is taken from. */
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

enum {
    SWITCHES_PER_BATCH = 60,
    CALLS_PER_BATCH = 60,
    LEAST_BATCHES = 3,
    CACHE_LINE = 64,
};

struct member {
    int in, out;
    volatile char *memory;
    size_t bytes;
};

static bool pass(int out, int in)
{
    char token = 0;

    return write(out, &token, 1) == 1 && read(in, &token, 1) == 1;
}

static void work(const struct member *member)
{
    for (size_t i = 0; i < member->bytes; i += CACHE_LINE)
        member->memory[i]++;
}

static _Noreturn void follow(const struct member *member)
{
    char token;

    for (bool open = read(member->in, &token, 1) == 1; open; open = pass(member->out, member->in))
        work(member);
    _exit(0);
}

static double time_laps(const struct member *leader, uint32_t size)
{
    const uint32_t laps = (SWITCHES_PER_BATCH + size - 1) / size;
    const uint64_t start = clock_now_ns();

    for (uint32_t i = 0; i < laps; i++) {
        work(leader);
        if (!pass(leader->out, leader->in))
            fail("the ring broke");
    }
    return (double)(clock_now_ns() - start) / (laps * size);
}

static double time_calls(const int *own_pipe)
{
    const uint64_t start = clock_now_ns();

    for (uint32_t i = 0; i < CALLS_PER_BATCH; i++)
        pass(own_pipe[1], own_pipe[0]);
    return (double)(clock_now_ns() - start) / CALLS_PER_BATCH;
}

/* The batches go out in one piece after their number, so that nobody is woken in between. */
static void take_sample(const struct member *leader, uint32_t size, const int *own_pipe,
                        uint64_t length_ns, int socket)
{
    batches taken = {0};

    time_laps(leader, size);
    for (const uint64_t end = clock_now_ns() + length_ns;
         taken.count < LEAST_BATCHES || clock_now_ns() < end;) {
        const double switch_ns = time_laps(leader, size);

        if (!array_push(&taken, (struct batch){switch_ns, time_calls(own_pipe)}))
            fail("out of memory");
    }
    send(socket, &taken.count, sizeof(taken.count), 0);
    send(socket, taken.items, taken.count * sizeof(*taken.items), 0);
    array_free(&taken);
}

static struct member join(const struct ring *ring, uint32_t place, int in, int out)
{
    const struct member member = {in, out, calloc(ring->bytes_touched + 1, 1), ring->bytes_touched};

    if (!member.memory)
        fail("out of memory");
    cgroup_join(ring->cgroups[place]);
    return member;
}

/* Runs in a process of its own, which becomes the first member. */
static _Noreturn void run_members(const struct ring *ring, int socket)
{
    int first[2], next[2], own_pipe[2];

    if (pipe(first) < 0 || pipe(own_pipe) < 0)
        fail("cannot make a pipe: %m");

    int in = first[0];

    for (uint32_t place = 1; place < ring->size; place++) {
        if (pipe(next) < 0)
            fail("cannot make a pipe: %m");
        if (fork() == 0) {
            close(first[1]);
            close(next[0]);

            const struct member member = join(ring, place, in, next[1]);

            follow(&member);
        }
        close(in);
        close(next[1]);
        in = next[0];
    }

    const struct member leader = join(ring, 0, in, first[1]);

    for (uint64_t length_ns; recv(socket, &length_ns, sizeof(length_ns), MSG_WAITALL) > 0;)
        take_sample(&leader, ring->size, own_pipe, length_ns, socket);
    /* Each member ends when the one before it has. */
    close(first[1]);
    while (wait(NULL) > 0)
        ;
    _exit(0);
}

struct running_ring ring_start(const struct bench *bench, const struct ring *ring)
{
    batches first = {0};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        fail("cannot make a socket: %m");

    const struct running_ring running = {fork(), ends[0]};

    if (running.leader == 0) {
        close(ends[0]);
        take_work_cpu(bench);
        run_members(ring, ends[1]);
    }
    close(ends[1]);
    ring_sample(running, 0, &first);
    array_free(&first);
    return running;
}

void ring_sample(struct running_ring running, uint64_t length_ns, batches *out)
{
    struct batch batch;
    size_t count = 0;

    if (send(running.socket, &length_ns, sizeof(length_ns), MSG_NOSIGNAL) < 0 ||
        recv(running.socket, &count, sizeof(count), MSG_WAITALL) <= 0)
        fail("the ring did not run");
    while (count-- > 0) {
        if (recv(running.socket, &batch, sizeof(batch), MSG_WAITALL) <= 0 ||
            !array_push(out, batch))
            fail("cannot take the ring's times");
    }
}

void ring_stop(struct running_ring running)
{
    shutdown(running.socket, SHUT_WR);
    close(running.socket);
    waitpid(running.leader, NULL, 0);
}
