/*
 * A `cgtally stat -j` in the background, steered through --control:
 *
 *     struct stat_run *run = stat_begin("-e", "faults", "--for-each-cgroup",
 * test_cgroup_pattern()); run_workload("join", test_cgroup_make("a"), "faults", "1000");
 *     assert_between(json_count(stat_end(run), "faults", test_cgroup_path("a")), 1000, 1010);
 *
 * The words of $CGTALLY_TEST_FLAGS go before the test's own arguments.
 */
#pragma once

#include "support/json_rows.h"
#include "support/process.h"

struct stat_run {
    struct process *process;
    int control, acknowledgement;
};

/* Returns once the counters are counting. */
#define stat_begin(...) stat_begin_with(&(struct launch){.argv = ARGV(__VA_ARGS__)})

/* Here `argv` holds only the arguments of `stat`. */
struct stat_run *stat_begin_with(const struct launch *launch);

/* The same, but returns with the counters open and still disabled. */
struct stat_run *stat_prepare_with(const struct launch *launch);

/* The same for another command that has stat's options. */
struct stat_run *stat_prepare_as(const char *command, const struct launch *launch);

/* Sends a control command, such as "disable", and waits for its acknowledgement. */
void stat_send(struct stat_run *run, const char *command);

/* Interrupts it, checks that it ended well, and parses its output. Messages are in process->err. */
struct json_rows stat_end(struct stat_run *run);

/* The words of $CGTALLY_TEST_FLAGS. */
const char *const *test_flags(void);
