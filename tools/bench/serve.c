/* What an exporter takes: on an idle machine, on a busy one, and with a history. */
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

enum {
    CGROUPS = 1000,
    BUSY_CGROUPS = 200,
    SCRAPE_EVERY_SECONDS = 15,
    MOST_FAULTS = 8, /* each time that a busy cgroup wakes */
};

static uint16_t announced_port(const struct tool *tool)
{
    static const char address[] = "127.0.0.1:";
    char said[4096] = "";

    for (size_t length = 0;
         length + 1 < sizeof(said) && read(tool->output, &said[length], 1) == 1;) {
        const char *found = said[length++] == '\n' ? strstr(said, address) : NULL;

        if (found)
            return (uint16_t)strtoul(found + strlen(address), NULL, 10);
    }
    fail("the exporter did not start:\n%s", said);
}

/* As Prometheus asks. Returns the bytes that came. */
static size_t scrape(uint16_t port)
{
    static const char request[] = "GET /metrics HTTP/1.1\r\nHost: localhost\r\n"
                                  "Accept-Encoding: gzip\r\nConnection: close\r\n\r\n";
    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char chunk[1 << 16];
    size_t total = 0;

    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        write(fd, request, strlen(request)) < 0)
        fail("cannot scrape: %m");
    for (ssize_t got; (got = read(fd, chunk, sizeof(chunk))) > 0; total += (size_t)got) {
        if (total == 0 && strncmp(chunk, "HTTP/1.1 200", strlen("HTTP/1.1 200")) != 0)
            fail("the exporter refused a scrape");
    }
    close(fd);
    return total;
}

/* Wakes about 20 times a second on any CPU, and does an uneven amount of work. */
static _Noreturn void keep_busy(uint32_t seed)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages =
        mmap(NULL, MOST_FAULTS * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cpu_set_t cpus;

    memset(&cpus, 0xff, sizeof(cpus));
    sched_setaffinity(0, sizeof(cpus), &cpus);
    for (;;) {
        const uint64_t until_ns = clock_now_ns() + (uint64_t)rand_r(&seed) % 200 * NS_PER_US;

        for (size_t i = (size_t)rand_r(&seed) % MOST_FAULTS; i > 0; i--)
            pages[i * page] = 1;
        madvise(pages, MOST_FAULTS * page, MADV_DONTNEED);
        while (clock_now_ns() < until_ns)
            continue;
        usleep((uint32_t)rand_r(&seed) % 100000);
    }
}

static void start_busy(struct bench *bench, pid_t *pids)
{
    for (uint32_t i = 0; i < BUSY_CGROUPS; i++) {
        const uint32_t leaf = i * (CGROUPS / BUSY_CGROUPS);
        const char *folder =
            cgroup_make(bench, text(bench, "served/branch%u/leaf%u", leaf / 100, leaf));

        pids[i] = fork();
        if (pids[i] < 0)
            fail("cannot fork: %m");
        if (pids[i] == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            cgroup_join(folder);
            keep_busy(i);
        }
    }
}

/* `events` may be NULL, and so may both. */
static void measure(struct bench *bench, const char *title, const char *state, const char *events)
{
    if (state)
        folder_empty(bench, state);

    struct tool tool =
        tool_start(bench, ARGV(bench->cgtally, "serve", "--listen", "127.0.0.1:0",
                               state ? "--state" : NULL, state, events ? "-e" : NULL, events));
    const uint16_t port = announced_port(&tool);
    clockid_t cpu_clock;

    scrape(port);
    if (clock_getcpuclockid(tool.pid, &cpu_clock) != 0)
        fail("cannot read the exporter's CPU time");

    const uint64_t cpu_before = clock_read_ns(cpu_clock);
    const uint64_t start = clock_now_ns();

    sleep(SCRAPE_EVERY_SECONDS);

    const uint64_t cpu_between = clock_read_ns(cpu_clock);
    const size_t bytes = scrape(port);
    const double percent_per_ns = 100 / (double)(clock_now_ns() - start);
    const uint64_t cpu_after = clock_read_ns(cpu_clock);

    kill(tool.pid, SIGTERM);
    printf("| %s | %.3f%% | %.3f%% | %.1f MiB | %zu KiB |\n", title,
           (double)(cpu_after - cpu_before) * percent_per_ns,
           (double)(cpu_after - cpu_between) * percent_per_ns, tool_finish(&tool).peak_mb,
           bytes / 1024);
}

void bench_serve(struct bench *bench)
{
    const char *state = text(bench, "%s/state", bench->folder);
    const char *waits_state = text(bench, "%s/waits-state", bench->folder);
    pid_t busy[BUSY_CGROUPS];

    cgroup_make_many(bench, "served", CGROUPS);
    printf("\n| `serve`, 1,000 cgroups, a scrape every 15 s | Share of one CPU | The scrape's part "
           "| Peak memory | A compressed page |\n|---|--:|--:|--:|--:|\n");
    measure(bench, "All idle, no history", NULL, NULL);
    start_busy(bench, busy);
    measure(bench, "200 busy, with history: the default events but waiting", state,
            "cpu-clock,cs,migrations,faults,user_time,system_time");
    measure(bench, "200 busy, with history: the default events", waits_state, NULL);
    for (uint32_t i = 0; i < BUSY_CGROUPS; i++) {
        kill(busy[i], SIGKILL);
        waitpid(busy[i], NULL, 0);
    }
    cgroup_remove(cgroup_make(bench, ""));
    bench_day(bench, state, waits_state);
}
