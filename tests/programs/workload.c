/*
 * Work with known counts. The arguments are steps, taken in order:
 *
 *   join DIR             move into a cgroup
 *   join-thread DIR      move only this thread, into a threaded cgroup
 *   pin CPU
 *   nice N
 *   faults N             N page faults
 *   calls N              N of syscalls:sys_enter_getsid, which nothing else here causes
 *   sleeps N             N context switches, each a sleep of 1 ms
 *   pause MS             one sleep
 *   spin-user MS         that much CPU time in user mode
 *   spin-system MS       that much CPU time, nearly all in the kernel
 *   instructions N       a loop of N instructions
 *   hop DIR COUNT N      N faults and N calls in each of DIR/0, DIR/1, ..., made where missing
 *   jobs DIR COUNT N     the same, but each cgroup is removed after its work; in between, the
 *                        process is back in the cgroup that it last joined
 *   ping-pong DIR N      N round trips through pipes with a child that has joined DIR
 *   name TEXT            rename this thread
 *   children COUNT N     processes, one after the other, that make N, N + 1, ... calls; each
 *                        prints its id and that number
 *   namesakes COUNT N    the same, but all have one id
 *   threads COUNT N FILE the same with threads called "worker", which wait for FILE to exist
 *   say TEXT             print a line
 *   repeat N             the remaining steps N times; 0 for ever
 *
 * Start-up is over and all memory is mapped before the first step, so a cgroup joined by a step
 * sees only the steps that follow.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"

enum {
    REGION_PAGES = 256,
};

static const char *home; /* the cgroup last joined */

static void check(bool succeeded, const char *what)
{
    if (succeeded)
        return;
    fprintf(stderr, "workload: %s: %s\n", what, strerror(errno));
    _exit(1);
}

static uint64_t number(const char *text)
{
    char *end;
    const uint64_t value = strtoull(text, &end, 10);

    errno = EINVAL;
    check(end != text && !*end, text);
    return value;
}

static void move_to(const char *directory, const char *file)
{
    const int cgroup = open(directory, O_PATH);
    const int fd = openat(cgroup, file, O_WRONLY);

    check(cgroup >= 0 && fd >= 0 && write(fd, "0", 1) == 1, directory);
    close(fd);
    close(cgroup);
}

static void join(char **args)
{
    home = args[0];
    move_to(home, "cgroup.procs");
}

static void join_thread(char **args)
{
    move_to(args[0], "cgroup.threads");
}

static void pin(char **args)
{
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET(number(args[0]), &only);
    check(sched_setaffinity(0, sizeof(only), &only) == 0, "pin");
}

static void set_nice(char **args)
{
    check(setpriority(PRIO_PROCESS, 0, (int)number(args[0])) == 0, "nice");
}

static void faults(char **args)
{
    const size_t page = (size_t)getpagesize();
    const size_t size = REGION_PAGES * page;
    const uint64_t count = number(args[0]);
    char *region = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    check(region != MAP_FAILED, "mmap");
    madvise(region, size, MADV_NOHUGEPAGE);
    for (uint64_t i = 0; i < count; i++) {
        if (i > 0 && i % REGION_PAGES == 0)
            check(madvise(region, size, MADV_DONTNEED) == 0, "madvise");
        ((volatile char *)region)[i % REGION_PAGES * page] = 1;
    }
    munmap(region, size);
}

static void calls(char **args)
{
    for (uint64_t left = number(args[0]); left > 0; left--)
        check(getsid(0) >= 0, "getsid");
}

static void sleep_for(uint64_t ns)
{
    struct timespec left = clock_timespec(ns);

    TEMP_FAILURE_RETRY(nanosleep(&left, &left));
}

static void sleeps(char **args)
{
    for (uint64_t left = number(args[0]); left > 0; left--)
        sleep_for(NS_PER_MS);
}

static void pause_once(char **args)
{
    sleep_for(number(args[0]) * NS_PER_MS);
}

/* Two instructions a round. */
static void count_down(uint64_t rounds)
{
    if (rounds == 0)
        return;
#if defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(rounds) : : "cc");
#elif defined(__x86_64__)
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds) : : "cc");
#else
#error "no loop of known length for this architecture"
#endif
}

static void instructions(char **args)
{
    count_down(number(args[0]) / 2);
}

static uint64_t cpu_time_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void spin_user(char **args)
{
    for (const uint64_t end = cpu_time_ns() + number(args[0]) * NS_PER_MS; cpu_time_ns() < end;)
        count_down(200000);
}

static void spin_system(char **args)
{
    static char sink[256 * 1024];
    const int zeros = open("/dev/zero", O_RDONLY);

    for (const uint64_t end = cpu_time_ns() + number(args[0]) * NS_PER_MS; cpu_time_ns() < end;)
        check(read(zeros, sink, sizeof(sink)) > 0, "/dev/zero");
    close(zeros);
}

static void visit_children(char **args, bool remove_each)
{
    static char child[PATH_MAX];
    const uint64_t count = number(args[1]);

    for (uint64_t i = 0; i < count; i++) {
        snprintf(child, sizeof(child), "%s/%" PRIu64, args[0], i);
        check(mkdir(child, 0755) == 0 || errno == EEXIST, child);
        move_to(child, "cgroup.procs");
        faults(&args[2]);
        calls(&args[2]);
        if (remove_each) {
            move_to(home, "cgroup.procs");
            check(rmdir(child) == 0, child);
        }
    }
}

static void hop(char **args)
{
    visit_children(args, false);
}

static void jobs(char **args)
{
    errno = EINVAL;
    check(home != NULL, "jobs needs a join before it");
    visit_children(args, true);
}

static void ping_pong(char **args)
{
    int there[2], back[2];
    char ball = 0;

    check(pipe(there) == 0 && pipe(back) == 0, "pipe");

    const pid_t partner = fork();

    check(partner >= 0, "fork");
    if (partner == 0) {
        close(there[1]);
        join(args);
        while (read(there[0], &ball, 1) == 1)
            check(write(back[1], &ball, 1) == 1, "pong");
        _exit(0);
    }
    close(there[0]);
    close(back[1]);
    for (uint64_t left = number(args[1]); left > 0; left--)
        check(write(there[1], &ball, 1) == 1 && read(back[0], &ball, 1) == 1, "ping");
    close(there[1]);
    close(back[0]);
    waitpid(partner, NULL, 0);
}

static void rename_thread(char **args)
{
    check(prctl(PR_SET_NAME, args[0]) == 0, "name");
}

struct member {
    uint64_t calls;
    const char *gate; /* a file to wait for, or NULL */
    pthread_t thread;
};

static void *work_as_member(void *argument)
{
    const struct member *member = argument;

    if (member->gate)
        prctl(PR_SET_NAME, "worker");
    check(dprintf(STDOUT_FILENO, "%d %" PRIu64 "\n", gettid(), member->calls) > 0, "print");
    while (member->gate && access(member->gate, F_OK) < 0)
        sleep_for(10 * NS_PER_MS);
    for (uint64_t left = member->calls; left > 0; left--)
        check(getsid(0) >= 0, "getsid");
    return NULL;
}

static void run_children(char **args, bool same_id)
{
    pid_t id = 0;

    for (uint64_t i = 0; i < number(args[0]); i++) {
        struct clone_args how = {.exit_signal = SIGCHLD};

        if (same_id && id) {
            how.set_tid = (uintptr_t)&id;
            how.set_tid_size = 1;
        }
        id = (pid_t)syscall(SYS_clone3, &how, sizeof(how));
        check(id >= 0, "clone3");
        if (id == 0) {
            work_as_member(&(struct member){.calls = number(args[1]) + i});
            _exit(0);
        }
        waitpid(id, NULL, 0);
    }
}

static void children(char **args)
{
    run_children(args, false);
}

static void namesakes(char **args)
{
    run_children(args, true);
}

static void threads(char **args)
{
    const uint64_t count = number(args[0]);
    struct member *members = calloc(count + 1, sizeof(*members));

    check(members != NULL, "threads");
    for (uint64_t i = 0; i < count; i++) {
        members[i] = (struct member){.calls = number(args[1]) + i, .gate = args[2]};
        errno = pthread_create(&members[i].thread, NULL, work_as_member, &members[i]);
        check(errno == 0, "threads");
    }
    for (uint64_t i = 0; i < count; i++)
        pthread_join(members[i].thread, NULL);
    free(members);
}

static void say(char **args)
{
    check(write(STDOUT_FILENO, args[0], strlen(args[0])) >= 0 && write(STDOUT_FILENO, "\n", 1) == 1,
          "say");
}

static void take_steps(char **words);

/* The caller goes on to take the remaining steps once more. */
static void repeat(char **args)
{
    const uint64_t times = number(args[0]);

    for (uint64_t done = 1; times == 0 || done < times; done++)
        take_steps(args + 1);
}

static const struct step {
    const char *name;
    uint32_t argument_count;
    void (*take)(char **args);
} steps[] = {
    {"join", 1, join},
    {"join-thread", 1, join_thread},
    {"pin", 1, pin},
    {"nice", 1, set_nice},
    {"faults", 1, faults},
    {"calls", 1, calls},
    {"sleeps", 1, sleeps},
    {"pause", 1, pause_once},
    {"spin-user", 1, spin_user},
    {"spin-system", 1, spin_system},
    {"instructions", 1, instructions},
    {"hop", 3, hop},
    {"jobs", 3, jobs},
    {"ping-pong", 2, ping_pong},
    {"name", 1, rename_thread},
    {"children", 2, children},
    {"namesakes", 2, namesakes},
    {"threads", 3, threads},
    {"say", 1, say},
    {"repeat", 1, repeat},
};

static void take_steps(char **words)
{
    while (*words) {
        const struct step *step = steps;

        while (step < steps + LENGTH_OF(steps) && strcmp(step->name, *words) != 0)
            step++;
        errno = EINVAL;
        check(step < steps + LENGTH_OF(steps), *words);
        for (uint32_t i = 1; i <= step->argument_count; i++)
            check(words[i] != NULL, step->name);
        step->take(words + 1);
        words += 1 + step->argument_count;
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    /* Maps every page of the program, its libraries and its stack; the vDSO's come with a use. */
    mlockall(MCL_CURRENT);
    cpu_time_ns();
    take_steps(argv + 1);
    _exit(0);
}
