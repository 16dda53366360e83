/*
 * Switches that the hook is not run for. A process opens a slice in one cgroup with the hook
 * detached, and hands its CPU to a child in another. Whatever else runs there meanwhile, the next
 * task that BPF sees is the child.
 */
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cgroup/mount.h"
#include "count/bpf/program.h"
#include "support/cgroups.h"

#define CHILD_WORK_NS   (20 * NS_PER_MS)
#define EARLIER_WAIT_NS (7 * NS_PER_MS)

enum {
    EARLIER,
    LATER,
    MOVED_TO,
    CGROUPS,
};

enum {
    WAIT_NS_WORD = ENTRY_FIRST_EVENT + WAIT_WORD_NS,
};

static struct tally_program *program;
static struct cpu_set cpus;
static uint32_t cpu;
static struct {
    const char *procs;
    uint64_t id, ns, wait_ns;
    bool shared;
} cgroups[CGROUPS];

static bool join(uint32_t cgroup)
{
    const int fd = open(cgroups[cgroup].procs, O_WRONLY);

    return fd >= 0 && write(fd, "0", 1) == 1 && close(fd) == 0;
}

static void set_up(void)
{
    struct program_options options = {
        .config = {.wait_word = ENTRY_FIRST_EVENT, .entry_words = ENTRY_FIRST_EVENT + WAIT_WORDS},
        .hook = HOOK_SCHED_SWITCH,
        .max_entries = 4096,
        .with_probe = true,
        .roots = MACHINE_ROOTS_DEFAULT};
    struct cgroup_mount mount;
    struct error err;
    cpu_set_t only = {0};

    require_root();
    for (uint32_t i = 0; i < CGROUPS; i++) {
        const char *folder = test_cgroup_make(textf("%u", i));
        struct stat status;

        cr_assert_eq(stat(folder, &status), 0);
        cgroups[i].id = status.st_ino;
        cgroups[i].procs = textf("%s/cgroup.procs", folder);
    }
    cpu = (uint32_t)sched_getcpu();
    CPU_SET(cpu, &only);
    cr_assert_eq(sched_setaffinity(0, sizeof(only), &only), 0);
    cpu_set_add(&cpus, cpu);
    cr_assert_eq(cgroup_mount_find(&mount, &options.roots, NULL, PREFER_CGROUP2, &err), 0);
    options.config.hierarchy_id = mount.hierarchy_id;
    options.cpu_limit = cpu + 1;
    cr_assert(program_load(&program, &options, &err) == 0 &&
                  program_check_hook(program, cpu, &err) >= 0 &&
                  program_watch_cgroups(program, &err) == 0,
              "%s", err.text);
}

static int note_entry(void *context, const struct task_entry_key *key, const uint64_t *entry)
{
    (void)context;
    for (uint32_t i = 0; i < CGROUPS; i++) {
        if (cgroups[i].id == key->cgroup.cgroup_id) {
            cgroups[i].ns = entry[ENTRY_NS];
            cgroups[i].wait_ns = entry[WAIT_NS_WORD];
            cgroups[i].shared = entry[ENTRY_SHARED];
        }
    }
    return 0;
}

static bool flush(void)
{
    return program_control(program, cpu, CONTROL_FLUSH, 1) == 0;
}

static bool switch_out(void)
{
    struct error err;

    return program_attach_hook(program, &cpus, &err) == 0 && usleep(1000) == 0 && flush();
}

static bool move(void)
{
    return join(MOVED_TO) && flush();
}

static bool succeeds(pid_t child)
{
    int status;

    return waitpid(child, &status, 0) == child && status == 0;
}

/* Opens a slice, and counts a wait in it as the hook does when a task arrives. */
static bool arrive(void)
{
    if (program_control(program, cpu, CONTROL_START, 0) != 0)
        return false;
    program_cpu_state(program, cpu)->waits.totals[WAIT_WORD_NS] += EARLIER_WAIT_NS;
    return true;
}

static bool hand_over_unseen(bool (*reveal)(void), bool child_joins)
{
    int ready[2], go[2];
    char byte = 0;

    /* Where allowed, keeps strangers off the CPU: one that moved itself would end the slice. */
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    if (pipe(ready) < 0 || pipe(go) < 0 || !join(child_joins ? EARLIER : LATER))
        return false;

    const pid_t child = fork();

    if (child == 0) {
        if ((child_joins && !join(LATER)) || write(ready[1], &byte, 1) != 1 ||
            read(go[0], &byte, 1) != 1)
            _exit(1);
        for (const uint64_t end = clock_now_ns() + CHILD_WORK_NS; clock_now_ns() < end;)
            ;
        _exit(!reveal());
    }
    close(ready[1]);
    return read(ready[0], &byte, 1) == 1 && (child_joins || join(EARLIER)) && arrive() &&
           write(go[1], &byte, 1) == 1 && succeeds(child);
}

/* After the switch, the child works and then does `reveal`, which must end with a flush. */
static void skip_a_switch(bool (*reveal)(void), bool child_joins)
{
    const pid_t earlier = fork();

    if (earlier == 0)
        _exit(!hand_over_unseen(reveal, child_joins));
    cr_assert(succeeds(earlier));
    cr_assert_eq(program_drain_entries(program, 0, note_entry, NULL), 0);
}

static void tear_down(void)
{
    program_close(program);
}

static void assert_the_later_has_it_and_both_are_marked(void)
{
    cr_assert_geq(cgroups[LATER].ns, CHILD_WORK_NS);
    cr_assert_eq(cgroups[EARLIER].ns, 0);
    cr_assert_eq(cgroups[EARLIER].wait_ns, EARLIER_WAIT_NS);
    cr_assert(cgroups[LATER].shared && cgroups[EARLIER].shared);
    cr_assert_geq(program_statistics(program, cpu).missed_switches, 1);
}

TestSuite(missed_switch, .init = set_up, .fini = tear_down);

Test(missed_switch, shows_at_the_next_switch)
{
    skip_a_switch(switch_out, true);
    assert_the_later_has_it_and_both_are_marked();
}

Test(missed_switch, shows_at_a_flush)
{
    skip_a_switch(flush, true);
    assert_the_later_has_it_and_both_are_marked();
    cr_assert_eq(cgroups[LATER].wait_ns, 0);
    cr_assert_not(program_cpu_state(program, cpu)->shared_with_unknown[0]);
}

Test(missed_switch, shows_when_the_task_moves_on)
{
    skip_a_switch(move, true);
    assert_the_later_has_it_and_both_are_marked();
    cr_assert_not(program_cpu_state(program, cpu)->shared_with_unknown[0]);
}

Test(missed_switch, a_task_from_an_unknown_cgroup_marks_the_whole_cpu)
{
    skip_a_switch(move, false);
    cr_assert_geq(cgroups[EARLIER].ns, CHILD_WORK_NS);
    cr_assert(program_cpu_state(program, cpu)->shared_with_unknown[0]);
}
