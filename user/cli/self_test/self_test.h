/*
 * `probe --self-test`: runs work in cgroups of its own, and compares cgtally's counts of them with
 * those that the kernel keeps for each worker's task, without BPF and without scaling.
 */
#pragma once

#include "api/session.h"

/* workers.c */

enum worker_kind {
    WORKER_BUSY,  /* runs all the time */
    WORKER_LIGHT, /* runs for moments */
    WORKER_BRIEF, /* its cgroup is removed as soon as it is done */
};

enum {
    WORKER_COUNT = 5,
    REFERENCE_LIMIT = 3,
};

struct worker {
    const char *name; /* of its cgroup */
    enum worker_kind kind;
    uint32_t rounds, pause_us;
};

extern const struct worker workers[WORKER_COUNT];

/* In memory that the workers share with their parent, which reads it after they have ended. */
struct worker_report {
    uint64_t counts[REFERENCE_LIMIT]; /* by event of the plan */
    bool counted[REFERENCE_LIMIT];
    int failure; /* an errno if it could not do its work */
};

/*
 * For a child process. `parent` is a descriptor of the cgroup that holds the worker's own. It
 * counts the plan's first `event_count` events for itself.
 */
void worker_run(const struct worker *worker, int parent, const struct plan *plan,
                uint32_t event_count, struct worker_report *report);

/* rounds.c */

enum check_result {
    CHECK_PASSED,
    CHECK_FAILED,
    CHECK_UNSURE,
};

struct comparison {
    const char *event, *worker;
    double counted, reference; /* NaN where there is no count */
    double running;            /* the share of the time in which cgtally's counter ran */
    double tolerance;          /* of the reference */
    enum check_result verdict;
    const char *remark; /* or NULL */
};

struct self_test {
    ARRAY(struct comparison) comparisons;
    bool has_pmu;
};

/*
 * Of `options` it uses the log and where to find the machine and the cgroups. It holds back signals
 * until its cgroups are gone. array_free() the comparisons even after a failure.
 */
int self_test_run(struct self_test *test, const struct session_options *options, struct error *err);

/* results.c */

size_t self_test_count(const struct self_test *test, enum check_result verdict);
void self_test_write_text(const struct self_test *test, struct buffer *out);
void self_test_write_json(const struct self_test *test, struct buffer *out);
