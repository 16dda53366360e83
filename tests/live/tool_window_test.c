/*
 * Tool events cover exactly the window that the counters cover, wherever they stand in a group.
 *
 * The counted command is a shell that does one unit of known work whenever the test asks. So the
 * test knows how many units fell inside the window, and some always fall outside a partial one.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "support/cgroups.h"
#include "support/scratch.h"
#include "support/stat_run.h"

#define UNIT_OF_WORK "spin-user 48 spin-system 32 faults 2000 sleeps 5"

static const char *const groups[] = {
    "{user_time,system_time}", "{system_time,user_time}",   "{user_time,page-faults}",
    "{page-faults,user_time}", "{duration_time,cs,faults}", "{cs,duration_time,faults}",
};

/* What one unit comes to. The kernel splits CPU time by ticks, so those bounds are wide. */
static const struct {
    const char *event;
    double low, high;
} unit_counts[] = {
    {"user_time", 18e6, 88e6},
    {"system_time", 4e6, 80e6},
    {"page-faults", 2000, 2900},
    {"faults", 2000, 2900},
    {"cs", 5, 1e6},
};

enum subject {
    THE_COMMAND,
    CGROUP_BY_BPF,
    CGROUP_BY_READ,
};

struct trial {
    const char *group;
    enum subject subject;
    struct stat_run *run;
    const char *results;
    int orders;
    uint32_t ordered;
    /* What the window holds, and how long it is at least and at most. */
    uint32_t units;
    uint64_t shortest_ns, longest_ns;
};

static const char *const *command_line(struct trial *trial, const char *const *timing)
{
    static uint32_t trials;
    const char *orders = scratch_path(textf("orders-%u", ++trials));
    const bool by_cgroup = trial->subject != THE_COMMAND;
    const char *join = by_cgroup ? textf("join %s", test_cgroup_make("work")) : "";
    const char *script =
        textf("echo ready; while read n; do %s %s " UNIT_OF_WORK "; echo done-$n; done <%s",
              WORKLOAD, join, orders);
    const char *const *target = by_cgroup ? ARGV("-G", test_cgroup_path("work")) : ARGV("-j");

    cr_assert_eq(mkfifo(orders, 0600), 0);
    trial->orders = open(orders, O_RDWR | O_CLOEXEC);
    trial->results = scratch_path(textf("results-%u", trials));
    return argv_join(argv_join(timing, target),
                     ARGV("--source", trial->subject == CGROUP_BY_BPF ? "bpf" : "read", "-o",
                          trial->results, "-e", trial->group, "--", "sh", "-c", script));
}

static void start(struct trial *trial, const char *const *timing)
{
    trial->run = keep(calloc(1, sizeof(*trial->run)));
    trial->run->process = process_start(&(struct launch){
        .argv = argv_join(ARGV(CGTALLY, "stat", "-j"), command_line(trial, timing))});
    process_await(trial->run->process, "ready");
}

static void work_unseen(struct trial *trial)
{
    dprintf(trial->orders, "%u\n", ++trial->ordered);
    process_await(trial->run->process, textf("done-%u", trial->ordered));
}

static void work_in_window(struct trial *trial)
{
    const uint64_t began = clock_now_ns();

    work_unseen(trial);
    trial->units++;
    trial->shortest_ns += clock_now_ns() - began;
}

static void finish(const struct trial *trial)
{
    close(trial->orders);
    assert_status(process_wait(trial->run->process), 0);
}

static void count_to_the_end(struct trial *trial, const char *const *timing)
{
    const uint64_t began = clock_now_ns();

    start(trial, timing);
    work_in_window(trial);
    finish(trial);
    trial->longest_ns = clock_now_ns() - began;
}

static void from_exec(struct trial *trial)
{
    count_to_the_end(trial, ARGV("-D", "0"));
}

static void in_intervals(struct trial *trial)
{
    count_to_the_end(trial, ARGV("-I", "25"));
    cr_assert_geq(json_rows_parse(read_text(trial->results)).count, 4);
}

/* On a busy machine the early work may outlast the delay; then a longer one is tried. */
static void after_a_delay(struct trial *trial)
{
    for (uint32_t delay_ms = 250; trial->units == 0; delay_ms *= 2) {
        const uint64_t began = clock_now_ns();

        start(trial, ARGV("-D", textf("%u", delay_ms)));
        work_unseen(trial);
        if (clock_now_ns() - began < delay_ms * NS_PER_MS) {
            process_await(trial->run->process, "Events enabled");
            work_in_window(trial);
        }
        finish(trial);
        trial->longest_ns = clock_now_ns() - began - delay_ms * NS_PER_MS;
    }
}

static void under_control(struct trial *trial)
{
    trial->run = stat_prepare_with(&(struct launch){.argv = command_line(trial, ARGV("-j"))});
    for (uint32_t round = 0; round < 2; round++) {
        work_unseen(trial);
        const uint64_t began = clock_now_ns();

        stat_send(trial->run, "enable");
        work_in_window(trial);
        stat_send(trial->run, "disable");
        trial->longest_ns += clock_now_ns() - began;
    }
    work_unseen(trial);
    finish(trial);
}

static bool is_member(const char *group, const char *event)
{
    return strstr(group, textf("{%s", event)) || strstr(group, textf(",%s", event));
}

static void expect_total(const struct trial *trial, const char *event, double low, double high)
{
    const struct json_rows rows =
        json_rows_where(json_rows_parse(read_text(trial->results)), "event", event);
    const double total = json_rows_sum(rows, "value");

    if (is_member(trial->group, event))
        cr_expect(total >= low && total <= high, "%s in %s is %.0f, not %.0f to %.0f:\n%s", event,
                  trial->group, total, low, high, rows.text);
}

static void try_every_group(enum subject subject, void (*count)(struct trial *trial))
{
    require_root();
    for (size_t i = 0; i < LENGTH_OF(groups); i++) {
        struct trial trial = {.group = groups[i], .subject = subject};

        count(&trial);
        expect_total(&trial, "duration_time", (double)trial.shortest_ns, (double)trial.longest_ns);
        for (size_t j = 0; j < LENGTH_OF(unit_counts); j++)
            expect_total(&trial, unit_counts[j].event, trial.units * unit_counts[j].low,
                         trial.units * unit_counts[j].high);
    }
}

#define TEST_EVERY_WINDOW(name, subject)                                                           \
    Test(tool_window, name##_from_exec)                                                            \
    {                                                                                              \
        try_every_group(subject, from_exec);                                                       \
    }                                                                                              \
    Test(tool_window, name##_after_a_delay)                                                        \
    {                                                                                              \
        try_every_group(subject, after_a_delay);                                                   \
    }                                                                                              \
    Test(tool_window, name##_under_control)                                                        \
    {                                                                                              \
        try_every_group(subject, under_control);                                                   \
    }                                                                                              \
    Test(tool_window, name##_in_intervals)                                                         \
    {                                                                                              \
        try_every_group(subject, in_intervals);                                                    \
    }

TEST_EVERY_WINDOW(command, THE_COMMAND)
TEST_EVERY_WINDOW(bpf, CGROUP_BY_BPF)
TEST_EVERY_WINDOW(read, CGROUP_BY_READ)

Test(tool_window, the_kernel_members_still_form_a_group)
{
    const struct process *explain = assert_status(
        run_cgtally("explain", "-j", "-e", "{duration_time,cs,faults},migrations"), 0);
    const struct json_rows rows = json_rows_parse(explain->out);
    const char *group = json_text(json_row(rows, "event", "cs"), "group");

    cr_assert_str_eq(json_text(json_row(rows, "event", "faults"), "group"), group);
    cr_assert_eq(json_rows_where(rows, "group", group).count, 2, "%s", explain->out);
}
