#include "support/contention.h"

#include <libgen.h>
#include <limits.h>
#include <mntent.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/cgroups.h"
#include "support/scratch.h"

struct process *start_pinned_with(const char *name, uint32_t cpu, int nice,
                                  const char *const *steps)
{
    /* Before Linux 6.2, joining another cpuset undoes the pinning. */
    const char *const *first =
        ARGV(WORKLOAD, "join", test_cgroup_make(name), "pin", textf("%u", cpu), "say", "joined");
    struct process *process = process_start(&(struct launch){.argv = argv_join(first, steps)});

    cr_assert_eq(setpriority(PRIO_PROCESS, (id_t)process->pid, nice), 0);
    process_await(process, "joined");

    /* With autogroups, each session is a group, and only those compete. */
    FILE *autogroup = fopen(textf("/proc/%d/autogroup", process->pid), "we");

    if (autogroup) {
        fprintf(autogroup, "%d", nice);
        fclose(autogroup);
    }
    return process;
}

static double number_after(const char *text, const char *key)
{
    const char *at = strstr(text, key);

    cr_assert_not_null(at, "no %s in %s", key, text);
    return strtod(at + strlen(key), NULL);
}

struct scheduling scheduling_of(const struct process *process)
{
    struct scheduling scheduling;
    char *rest;

    scheduling.ran_ns = strtod(read_text(textf("/proc/%d/schedstat", process->pid)), &rest);
    scheduling.wait_ns = strtod(rest, &rest);
    scheduling.waits = strtod(rest, NULL);
    scheduling.preemptions = number_after(read_text(textf("/proc/%d/status", process->pid)),
                                          "nonvoluntary_ctxt_switches:");
    return scheduling;
}

void pin_process(const struct process *process, uint32_t cpu)
{
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    cr_assert_eq(sched_setaffinity(process->pid, sizeof(only), &only), 0);
}

static const char *v1_cpu_mount(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    const struct mntent *entry;
    const char *found = NULL;

    cr_assert(mounts);
    while (!found && (entry = getmntent(mounts)))
        if (strcmp(entry->mnt_type, "cgroup") == 0 && hasmntopt(entry, "cpu"))
            found = textf("%s", entry->mnt_dir);
    endmntent(mounts);
    return found;
}

/* Its processes end with the test's other cgroups, which may come after this. */
static void remove_v1_cgroup(const char *directory)
{
    char path[PATH_MAX];
    int pid;

    snprintf(path, sizeof(path), "%s/cgroup.procs", directory);

    FILE *members = fopen(path, "re");

    while (members && fscanf(members, "%d", &pid) == 1)
        if (pid > 0)
            kill(pid, SIGKILL);
    if (members)
        fclose(members);
    if (!eventually(20, rmdir(directory) == 0))
        fprintf(stderr, "cannot remove %s\n", directory);
}

static void set_file(const char *directory, const char *file, const char *text)
{
    const struct process *shell = run_shell("echo '%s' >%s/%s", text, directory, file);

    require(shell->status == 0, "needs the cpu controller with quotas: %s", shell->err);
}

const char *make_cpu_cgroup(const char *name)
{
    const char *directory = test_cgroup_make(name);

    if (!v1_cpu_mount()) {
        set_file(test_cgroup_directory(""), "cgroup.subtree_control", "+cpu");
        set_file(directory, "cpu.weight", "10000");
        return directory;
    }
    directory = textf("%s%s-%s", v1_cpu_mount(), test_cgroup_path(""), name);
    require(mkdir(directory, 0755) == 0, "cannot make %s", directory);
    undo_at_end(remove_v1_cgroup, directory);
    set_file(directory, "cpu.shares", "100000");
    return directory;
}

/* The parent goes with the last of its children. */
static void remove_namesake(const char *directory)
{
    char parent[PATH_MAX];

    remove_v1_cgroup(directory);
    snprintf(parent, sizeof(parent), "%s", directory);
    rmdir(dirname(parent));
}

const char *make_cpu_namesake(const char *name)
{
    if (!v1_cpu_mount() || !test_cgroup_is_v2())
        cr_skip_test("the cpu controller has no hierarchy beside cgroup2");

    const char *directory = textf("%s%s", v1_cpu_mount(), test_cgroup_path(name));

    undo_at_end(remove_namesake, directory);
    assert_status(run_program("mkdir", "-p", directory), 0);
    return directory;
}

void set_cpu_quota(const char *directory, uint32_t quota_ms)
{
    const char *quota = textf("%u000", quota_ms);

    if (v1_cpu_mount())
        set_file(directory, "cpu.cfs_quota_us", quota_ms ? quota : "-1");
    else
        set_file(directory, "cpu.max", quota_ms ? quota : "max");
}

double throttled_ns(const char *directory)
{
    const char *text = read_text(textf("%s/cpu.stat", directory));

    return v1_cpu_mount() ? number_after(text, "throttled_time ")
                          : 1000 * number_after(text, "throttled_usec ");
}

double blamed_on(struct json_rows rows, const char *victim, const char *culprit)
{
    return json_rows_sum(json_rows_where(rows, "cgroup", test_cgroup_path(victim), "culprit",
                                         *culprit == '(' ? culprit : test_cgroup_path(culprit)),
                         "value");
}

double blamed_in_all(struct json_rows rows, const char *victim)
{
    return json_rows_sum(json_rows_where(rows, "cgroup", test_cgroup_path(victim)), "value");
}
