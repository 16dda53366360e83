/* Counts the workers with one set of events after another, and judges the counts. */
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/feed.h"
#include "base/clock.h"
#include "base/file.h"
#include "cgroup/mount.h"
#include "cli/self_test/self_test.h"

/* Short, since that is what is hardest to estimate. */
#define INTERVAL_NS (20 * NS_PER_MS)

enum {
    ANY_WORKER = 1 << WORKER_BUSY | 1 << WORKER_LIGHT | 1 << WORKER_BRIEF,
    LASTING_WORKERS = 1 << WORKER_BUSY | 1 << WORKER_LIGHT,
};

struct subject {
    const char *event;
    uint32_t worker_kinds; /* one bit for each */
    double tolerance;
    /* A worker also counts its joining and leaving, which its cgroup has only in part. */
    double slack;
};

struct round {
    bool needs_pmu;
    uint32_t copies; /* of each event; more than any PMU holds make them take turns */
    struct subject subjects[REFERENCE_LIMIT];
};

/* Each takes one hardware counter for cgtally and one for the worker, which any PMU can spare. */
static const struct round rounds[] = {
    {false,
     1,
     {{"page-faults", ANY_WORKER, 0, 10},
      {"context-switches", 1 << WORKER_LIGHT, 0, 10},
      {"cpu-clock", 1 << WORKER_BUSY, 0.03, 1e6}}},
    {true, 1, {{"instructions:u", ANY_WORKER, 0.02, 1e4}}},
    {true, 1, {{"cycles:u", LASTING_WORKERS, 0.03, 1e5}}},
    {true, 24, {{"instructions:u", LASTING_WORKERS, 0.05, 1e4}}},
};

struct bench {
    const struct session_options *options;
    char name[32]; /* of the cgroup that holds the workers' */
    int mount_fd, parent_fd;
    struct worker_report *reports;
    /* Of the round at hand. */
    const struct round *round;
    uint32_t subject_count;
    struct feed feed;
    struct view *view;
};

static int add_snapshot(void *view, const struct snapshot *snapshot, struct error *err)
{
    return view_add(view, snapshot, err);
}

/* Returns when the last worker has ended, and so has closed its end of the pipe. */
static int count_until_done(struct bench *bench, int pipe_fd, struct error *err)
{
    struct pollfd fds[] = {{0}, {.fd = pipe_fd, .events = POLLIN}};
    int result = 0;

    while (result >= 0 && !fds[1].revents) {
        result = feed_wait(&bench->feed, clock_now_ns() + INTERVAL_NS, fds, LENGTH_OF(fds), err);
        if (result == 0)
            result = feed_next(&bench->feed, err);
    }
    return result < 0 ? result : 0;
}

static int start_worker(struct bench *bench, size_t index, pid_t *pid, struct error *err)
{
    bench->reports[index] = (struct worker_report){.failure = ECHILD};
    *pid = fork();
    if (*pid == 0) {
        worker_run(&workers[index], bench->parent_fd, bench->feed.session.plan,
                   bench->subject_count, &bench->reports[index]);
        _exit(0);
    }
    return *pid < 0 ? error_system(err, errno, "cannot start a worker") : 0;
}

static int run_workers(struct bench *bench, struct error *err)
{
    pid_t pids[WORKER_COUNT] = {0};
    int alive[2];
    int result = 0;

    if (pipe2(alive, O_CLOEXEC) < 0)
        return error_system(err, errno, "cannot make a pipe");
    for (size_t i = 0; i < WORKER_COUNT && result == 0; i++)
        result = start_worker(bench, i, &pids[i], err);
    close(alive[1]);
    if (result == 0)
        result = count_until_done(bench, alive[0], err);
    close(alive[0]);
    for (size_t i = 0; i < WORKER_COUNT; i++) {
        if (pids[i] > 0)
            TEMP_FAILURE_RETRY(waitpid(pids[i], NULL, 0));
        if (result == 0 && bench->reports[i].failure)
            result = error_system(err, bench->reports[i].failure, "the worker in %s/%s failed",
                                  bench->name, workers[i].name);
    }
    return result;
}

/* The mean over the copies. */
static void read_copies(const struct bench *bench, const struct view_value *values,
                        struct comparison *comparison)
{
    const uint32_t copies = bench->round->copies;

    for (size_t copy = 0; copy < copies; copy++) {
        const struct view_value *value = &values[copy * bench->subject_count];

        comparison->counted +=
            value_has_number(value) ? (double)value->count / copies : (double)NAN;
        comparison->running +=
            value->enabled ? (double)value->running / (double)value->enabled / copies : 0;
        if (!value_has_number(value))
            comparison->remark = value_reason_text(value->reason);
        else if (value->shared || value->incomplete)
            comparison->remark = value->shared ? "the kernel hid a switch" : "a read failed";
        else if (value->status == VALUE_SCALED && copies == 1)
            comparison->remark = "another program took the counter for a part of the time";
    }
}

static struct comparison compare(const struct bench *bench, size_t worker, uint32_t event,
                                 const struct view_value *values)
{
    const struct subject *subject = &bench->round->subjects[event];
    const struct worker_report *report = &bench->reports[worker];
    struct comparison comparison = {
        .event = subject->event,
        .worker = workers[worker].name,
        .reference = report->counted[event] ? (double)report->counts[event] : (double)NAN,
    };

    read_copies(bench, values + event, &comparison);
    if (!report->counted[event] && !comparison.remark)
        comparison.remark = "the worker got no counter of its own";
    if (comparison.reference == 0) {
        comparison.remark = "the kernel's own counter stood still";
        comparison.verdict = CHECK_UNSURE;
        return comparison;
    }
    comparison.tolerance = subject->tolerance + subject->slack / comparison.reference;
    if (fabs(comparison.counted / comparison.reference - 1) <= comparison.tolerance)
        comparison.remark = NULL;
    else
        comparison.verdict = comparison.remark ? CHECK_UNSURE : CHECK_FAILED;
    return comparison;
}

/* Fills in zeroes for a cgroup that has no row. */
static void read_worker(const struct bench *bench, struct view_rows rows, size_t worker,
                        struct view_value *values)
{
    memset(values, 0, view_shape(bench->view)->column_count * sizeof(*values));
    for (size_t i = 0; i < rows.count; i++) {
        const char *slash = strrchr(rows.items[i]->name, '/');

        if (slash && strcmp(slash + 1, workers[worker].name) == 0)
            view_read(bench->view, rows.items[i], 0, values);
    }
}

static int judge(const struct bench *bench, struct self_test *test, struct error *err)
{
    struct view_value *values = calloc(view_shape(bench->view)->column_count, sizeof(*values));
    struct view_rows rows;

    if (!values)
        return error_no_memory(err);

    int result = view_rows(bench->view, &rows, err);

    for (uint32_t event = 0; event < bench->subject_count; event++) {
        for (size_t worker = 0; worker < WORKER_COUNT && result == 0; worker++) {
            if (!(bench->round->subjects[event].worker_kinds & 1U << workers[worker].kind))
                continue;
            read_worker(bench, rows, worker, values);
            if (!array_push(&test->comparisons, compare(bench, worker, event, values)))
                result = error_no_memory(err);
        }
    }
    free(values);
    return result;
}

static int start_counting(struct bench *bench, const struct session_options *options,
                          struct error *err)
{
    for (size_t i = 0; i < WORKER_COUNT; i++) {
        if (mkdirat(bench->parent_fd, workers[i].name, 0755) < 0)
            return error_system(err, errno, "cannot make a cgroup for the self-test");
    }

    int result = feed_open(&bench->feed, options, err);

    if (result < 0)
        return result;

    const struct view_options view = session_view_options(&bench->feed.session);

    result = view_new(&bench->view, &view, err);
    bench->feed.sink = (struct feed_sink){add_snapshot, bench->view};
    if (result == 0)
        result = feed_attach(&bench->feed, 0, err);
    return result < 0 ? result : feed_enable(&bench->feed, NULL, true, err);
}

static int run_round(struct bench *bench, const struct round *round, struct self_test *test,
                     struct error *err)
{
    struct session_options options = *bench->options;
    struct buffer events = {0};
    char pattern[sizeof(bench->name) + 8];

    bench->round = round;
    bench->subject_count = 0;
    while (bench->subject_count < REFERENCE_LIMIT && round->subjects[bench->subject_count].event)
        bench->subject_count++;
    /* Events in braces of their own never share a counter. */
    for (uint32_t i = 0; i < round->copies * bench->subject_count; i++)
        buffer_printf(&events, "%s{%s}", i ? "," : "",
                      round->subjects[i % bench->subject_count].event);
    snprintf(pattern, sizeof(pattern), "^%s/", bench->name);
    options.events = (struct text_list){(const char *[]){buffer_text(&events)}, 1};
    options.cgroups = (struct text_list){(const char *[]){pattern}, 1};
    options.source = SOURCE_WISH_BPF;
    options.hybrid_merge = true;

    int result = events.failed ? error_no_memory(err) : start_counting(bench, &options, err);

    if (result == 0)
        result = run_workers(bench, err);
    if (result == 0)
        result = judge(bench, test, err);
    for (size_t i = 0; i < WORKER_COUNT; i++)
        unlinkat(bench->parent_fd, workers[i].name, AT_REMOVEDIR);
    view_free(bench->view);
    bench->view = NULL;
    feed_close(&bench->feed);
    buffer_free(&events);
    return result;
}

static int make_parent(struct bench *bench, struct self_test *test, struct error *err)
{
    struct session session = {0};
    struct cgroup_mount mount;
    int result = session_start(&session, bench->options, err);

    if (result == 0) {
        test->has_pmu = machine_core_pmu_count(session.machine) > 0;
        result = cgroup_mount_find(&mount, &session.roots, bench->options->cgroup_root,
                                   PREFER_CGROUP2, err);
    }
    session_end(&session);
    if (result < 0)
        return result;
    snprintf(bench->name, sizeof(bench->name), "cgtally-self-test-%d", getpid());
    bench->mount_fd = open(mount.path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (bench->mount_fd >= 0 && mkdirat(bench->mount_fd, bench->name, 0755) == 0)
        bench->parent_fd = openat(bench->mount_fd, bench->name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (bench->parent_fd >= 0)
        return 0;
    result = error_system(err, errno, "cannot make a cgroup in %s", mount.path);
    error_hint(err, "the self-test needs root and a cgroup mount that it can write to");
    return result;
}

static bool is_signalled(void)
{
    sigset_t pending;

    return sigpending(&pending) == 0 && !sigisemptyset(&pending);
}

int self_test_run(struct self_test *test, const struct session_options *options, struct error *err)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    const size_t size = WORKER_COUNT * sizeof(struct worker_report);
    struct bench bench = {
        .options = options,
        .mount_fd = -1,
        .parent_fd = -1,
        .reports = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
    };
    sigset_t held, before;

    *test = (struct self_test){0};
    if (bench.reports == MAP_FAILED)
        return error_no_memory(err);
    sigemptyset(&held);
    for (size_t i = 0; i < LENGTH_OF(endings); i++)
        sigaddset(&held, endings[i]);
    sigprocmask(SIG_BLOCK, &held, &before);

    int result = make_parent(&bench, test, err);

    for (size_t i = 0; i < LENGTH_OF(rounds) && result == 0; i++) {
        if (is_signalled())
            result = error_system(err, EINTR, "the self-test did not finish");
        else if (test->has_pmu || !rounds[i].needs_pmu)
            result = run_round(&bench, &rounds[i], test, err);
    }
    if (bench.parent_fd >= 0)
        unlinkat(bench.mount_fd, bench.name, AT_REMOVEDIR);
    file_close(&bench.parent_fd);
    file_close(&bench.mount_fd);
    munmap(bench.reports, size);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}
