/* usage: bench CGTALLY PERF FOLDER ROUNDS [PART]... */
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "cgroup/mount.h"

enum {
    FIRST_PART_ARGUMENT = 5,
};

void fail(const char *format, ...)
{
    va_list args;

    fputs("bench: ", stderr);
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    _exit(1);
}

const char *text(struct bench *bench, const char *format, ...)
{
    char made[PATH_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(made, sizeof(made), format, args);
    va_end(args);

    const char *kept = arena_strdup(&bench->arena, made);

    if (!kept)
        fail("out of memory");
    return kept;
}

void *allocate(struct bench *bench, size_t count, size_t size)
{
    void *made = arena_alloc(&bench->arena, count, size);

    if (!made)
        fail("out of memory");
    return made;
}

void pin(uint32_t cpu)
{
    cpu_set_t cpus = {0};

    CPU_SET(cpu, &cpus);
    if (sched_setaffinity(0, sizeof(cpus), &cpus) < 0)
        fail("cannot run on CPU %u: %m", cpu);
}

void take_work_cpu(const struct bench *bench)
{
    pin(bench->work_cpu);
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}

static void run_parts(struct bench *bench, char *const *names, int32_t count)
{
    static const struct {
        const char *name;
        void (*run)(struct bench *bench);
    } parts[] = {
        {"switches", bench_switches}, {"redis", bench_redis},     {"scale", bench_scale},
        {"serve", bench_serve},       {"clients", bench_clients}, {"budget", bench_budget},
    };
    struct utsname system;

    uname(&system);
    printf("Linux %s on %s, %ld CPUs, %u rounds.\n", system.release, system.machine,
           sysconf(_SC_NPROCESSORS_ONLN), bench->rounds);
    for (size_t i = 0; i < LENGTH_OF(parts); i++) {
        bool wanted = count == 0;

        for (int32_t j = 0; j < count; j++)
            wanted = wanted || strcmp(names[j], parts[i].name) == 0;
        if (wanted)
            parts[i].run(bench);
    }
}

int main(int argc, char **argv)
{
    const struct machine_roots roots = MACHINE_ROOTS_DEFAULT;
    struct cgroup_mount mount;
    struct rlimit descriptors;
    struct error err;
    int status = 1;

    if (argc < FIRST_PART_ARGUMENT)
        fail("usage: bench CGTALLY PERF FOLDER ROUNDS [PART]...");
    if (geteuid() != 0 || sysconf(_SC_NPROCESSORS_ONLN) < 2)
        fail("it needs root and two CPUs");
    if (cgroup_mount_find(&mount, &roots, NULL, PREFER_CGROUP2, &err) < 0)
        fail("%s", err.text);

    struct bench bench = {
        .cgtally = argv[1],
        .perf = argv[2],
        .folder = argv[3],
        .rounds = (uint32_t)strtoul(argv[4], NULL, 10),
        .mount = mount.path,
        .work_cpu = 1,
        .tool_cpu = 0,
    };

    if (bench.rounds == 0)
        fail("it needs at least one round");
    bench.top = text(&bench, "cgtally-bench-%d", getpid());
    /* A `serve` that runs on this machine must not stand in for what is measured. */
    setenv("CGTALLY_SOCKET", "", 1);
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
    setvbuf(stdout, NULL, _IOLBF, 0);

    const char *top = cgroup_make(&bench, "");
    const pid_t worker = fork();

    if (worker == 0) {
        pin(bench.tool_cpu);
        run_parts(&bench, argv + FIRST_PART_ARGUMENT, argc - FIRST_PART_ARGUMENT);
        return 0;
    }
    /* This process stays behind to clean up, however the other ends. */
    signal(SIGINT, SIG_IGN);
    waitpid(worker, &status, 0);
    cgroup_remove(top);
    arena_free(&bench.arena);
    return status != 0;
}
