/* A real application: redis and its benchmark on one CPU, each in a cgroup of its own. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compare.h"

#define EVENTS "cpu-clock,cs,migrations,faults"

enum {
    BATCH_US = 2000,
    WAIT_TRIES = 1000,
    WAIT_PAUSE_US = 10000,
};

static pid_t start_in(const struct bench *bench, const char *cgroup, const char *const *argv)
{
    const pid_t pid = fork();

    if (pid < 0)
        fail("cannot fork: %m");
    if (pid > 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    take_work_cpu(bench);
    cgroup_join(cgroup);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    execvp(argv[0], (char *const *)argv);
    fail("cannot run %s: %m", argv[0]);
}

static void stop(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

static int connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    for (uint32_t i = 0; i < WAIT_TRIES; i++, usleep(WAIT_PAUSE_US)) {
        if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
            return fd;
    }
    fail("redis did not start: %m");
}

/* The load is INCR of this one key, so its value is the number of requests so far. */
static uint64_t requests_served(int server)
{
    char reply[64] = "";

    if (dprintf(server, "INCRBY requests 0\r\n") < 0 || read(server, reply, sizeof(reply) - 1) <= 0)
        fail("redis does not answer");
    return strtoull(reply + 1, NULL, 10);
}

static void sample_redis(void *context, uint64_t length_ns, batches *out)
{
    const int server = *(const int *)context;
    uint64_t served = requests_served(server), since = clock_now_ns();
    const uint64_t end = since + length_ns;

    for (uint32_t idle = 0; since < end;) {
        usleep(BATCH_US);

        const uint64_t total = requests_served(server), now = clock_now_ns();

        if (total == served && ++idle == WAIT_TRIES)
            fail("redis-benchmark makes no requests");
        if (total == served)
            continue;
        if (!array_push(out, (struct batch){(double)(now - since) / (double)(total - served), 1}))
            fail("out of memory");
        served = total;
        since = now;
    }
}

void bench_redis(struct bench *bench)
{
    const uint32_t ways = WAY(NOTHING) | WAY(CGTALLY) | WAY(CGTALLY_BLAME) | WAY(PERF_BPF) |
                          WAY(PERF_CGROUP_EVENTS) | WAY(RUNQLAT);
    struct comparison comparison = {"A request to redis, 4 software events", EVENTS, "redis", ways};
    const char *path = text(bench, "%s/redis.socket", bench->folder);
    const char *server_cgroup = cgroup_make(bench, "redis/server");
    const pid_t server =
        start_in(bench, server_cgroup,
                 ARGV("redis-server", "--port", "0", "--unixsocket", path, "--save", ""));
    int connection = connect_to(path);
    const pid_t client = start_in(
        bench, cgroup_make(bench, "redis/client"),
        ARGV("redis-benchmark", "-s", path, "-c", "1", "-n", "2000000000", "INCR", "requests"));
    const struct workload workload = {sample_redis, &connection, server_cgroup};

    for (uint32_t round = 0; round < bench->rounds; round++)
        comparison_run_round(bench, &comparison, &workload);
    stop(client);
    stop(server);
    close(connection);
    unlink(path);
    printf("\nSlowdown in percent, ± the standard error:\n");
    comparisons_print(&comparison, 1, true);
    cgroup_remove(cgroup_make(bench, ""));
}
