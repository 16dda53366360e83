/*
 * Runs a command once for each of its allocations and system calls, failing that one. It may stop
 * with a message and status 1, or manage without; it may not crash, hang, leak, keep a descriptor,
 * blame the user, or print something else in silence.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "stress/injector/injection.h"
#include "support/cgroups.h"
#include "support/json_rows.h"
#include "support/scratch.h"

enum {
    CHECKER_STATUS = 23, /* the leak checker found a leak, or caught a crash */
    COMPLAINT_LIMIT = 12,
};

struct subject {
    const char *const *argv;
    const char *output;     /* a file to remove before each run */
    const char *ready_text; /* for a command that runs until stopped: what it prints when set up */
};

TestSuite(faults, .init = require_root);

static struct injection *share_injection(void)
{
    const int fd = open(scratch_path("injection"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    cr_assert_eq(ftruncate(fd, sizeof(struct injection)), 0);

    void *shared = mmap(NULL, sizeof(struct injection), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    cr_assert_neq(shared, MAP_FAILED);
    close(fd);
    return shared;
}

static struct process *run_injected(const struct subject *subject)
{
    const char *checker = getenv("CGTALLY_LEAK_CHECKER");
    const char *options = textf("exitcode=%d:verify_asan_link_order=0:symbolize=0", CHECKER_STATUS);

    require(checker && access(checker, R_OK) == 0, "needs the compiler's LeakSanitizer");
    if (subject->output)
        unlink(subject->output);

    struct process *process = process_start(&(struct launch){
        .argv = argv_join(ARGV(CGTALLY), subject->argv),
        .environment = ARGV(textf("LD_PRELOAD=%s %s", build_path("tests/injector.so"), checker),
                            textf("CGTALLY_INJECTION=%s", scratch_path("injection")),
                            textf("LSAN_OPTIONS=%s:handle_abort=1", options),
                            textf("ASAN_OPTIONS=%s", options)),
    });

    if (!subject->ready_text)
        return process_wait(process);
    (void)eventually(60, !process_is_running(process) ||
                             strstr(process_err(process), subject->ready_text));
    return process_stop(process, SIGTERM);
}

/*
 * Library functions that crash or leak by themselves when an allocation fails inside them: json-c
 * 0.16's parser and growing objects, glibc's locales and regular expressions, and the leak
 * checker's own start of a thread. They are counted, and not held against cgtally.
 */
static bool is_a_librarys_fault(const struct process *run, const struct injection *injection)
{
    static const char *const functions[] = {
        "(json_tokener_parse_ex)", "(lh_table_resize)", "(setlocale)", "(newlocale)", "(regcomp)",
        "(pthread_getattr_np)",
    };

    for (size_t i = 0; i < LENGTH_OF(functions); i++)
        if (run->status == CHECKER_STATUS && strstr(injection->failed_call, functions[i]))
            return true;
    return false;
}

static const char *judge(const struct process *run, const struct process *clean,
                         const struct injection *injection)
{
    const bool explained = strstr(run->err, "cgtally: ") && strcmp(run->err, clean->err) != 0;

    if (run->status == CHECKER_STATUS)
        return strstr(run->err, "detected memory leaks") ? "leaked" : "crashed";
    if (run->status > 1)
        return textf("ended with status %d", run->status);
    if (injection->left_open[0])
        return textf("left %s open", injection->left_open);
    if (run->status == 1)
        return explained ? NULL : "failed without a message";
    if (!explained && json_rows_parse(run->out).count != json_rows_parse(clean->out).count)
        return "printed other rows, in silence";
    return NULL;
}

static void fail_each(enum injection_kind kind, const struct subject *subject)
{
    struct injection *injection = share_injection();
    uint32_t complaints = 0, stops = 0, excused = 0;

    *injection = (struct injection){.kind = kind};

    const struct process *clean = assert_status(run_injected(subject), 0);
    const uint32_t calls = injection->calls;

    cr_assert_str_empty(injection->left_open);
    for (uint32_t chosen = 1; chosen <= calls && complaints < COMPLAINT_LIMIT; chosen++) {
        *injection = (struct injection){.kind = kind, .chosen = chosen};

        const struct process *run = run_injected(subject);
        const char *complaint = judge(run, clean, injection);

        stops += run->status == 1;
        if (is_a_librarys_fault(run, injection)) {
            excused++;
        } else if (complaint) {
            complaints++;
            fprintf(stderr, "%s %s after a failed %s\n%.2000s\n", subject->argv[0], complaint,
                    injection->failed_call, run->err);
        }
    }
    printf("%s: failed %u %s in turn; %u of them stopped it, and %u broke a library\n",
           criterion_current_test->name, calls,
           kind == INJECT_ALLOCATION ? "allocations" : "system calls", stops, excused);
    cr_assert_eq(complaints, 0);
    cr_assert_gt(stops, 0, "the injector has no effect");
}

#define FAULT_TESTS(name, ...)                                                                     \
    Test(faults, name##_allocations)                                                               \
    {                                                                                              \
        fail_each(INJECT_ALLOCATION, &(struct subject){__VA_ARGS__});                              \
    }                                                                                              \
    Test(faults, name##_system_calls)                                                              \
    {                                                                                              \
        fail_each(INJECT_SYSTEM_CALL, &(struct subject){__VA_ARGS__});                             \
    }

/* Only the test's cgroups are in sight, so the calls do not depend on what else the machine runs.
 */
static const char *const *counting(const char *const *argv)
{
    test_cgroup_make("a/b");
    return argv_join(argv, ARGV("--cgroup-root", test_cgroup_directory(""), "--for-each-cgroup",
                                "a,a/b", "-e", "{faults,cs},cpu-clock,user_time"));
}

static const char *make_recording(void)
{
    const char *path = scratch_path("recording");
    const char *const *argv =
        ARGV(CGTALLY, "record", "-o", path, "-I", "10", "--interval-count", "2");

    assert_status(process_run(&(struct launch){.argv = counting(argv)}), 0);
    return path;
}

/* A vendor's tables would only repeat the same calls, some thousand times. */
static const char *make_tables(void)
{
    scratch_write("tables/x86/mapfile.csv", "Family-model,Version,Filename,EventType\n"
                                            ".*,v1,model,core\n");
    scratch_write("tables/x86/model/tables.json",
                  "[{\"EventName\": \"made_up\", \"EventCode\": \"0x1\"},\n"
                  " {\"MetricName\": \"faults_per_switch\", \"MetricExpr\": \"faults / cs\"}]\n");
    return scratch_path("tables");
}

FAULT_TESTS(stat_by_bpf, .argv = counting(ARGV("stat", "-j", "--source", "bpf", "--timeout", "10",
                                               "--metric", "ratio=faults / cs")))
FAULT_TESTS(stat_by_read,
            .argv = counting(ARGV("stat", "-j", "--source", "read", "--timeout", "10")))
FAULT_TESTS(stat_of_a_command, .argv = ARGV("stat", "-j", "--log-fd", "1", "--", "true"))
FAULT_TESTS(record, .output = scratch_path("recording"),
            .argv = counting(ARGV("record", "--source", "read", "-o", scratch_path("recording"),
                                  "--timeout", "10")))
FAULT_TESTS(report, .argv = ARGV("report", "-j", "-i", make_recording(), "--tables", make_tables()))
FAULT_TESTS(serve, .ready_text = "http://", .output = scratch_path("ledger"),
            .argv = counting(ARGV("serve", "--source", "read", "--listen", "127.0.0.1:0",
                                  "--ledger", scratch_path("ledger"))))
