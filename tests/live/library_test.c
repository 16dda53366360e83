#include <poll.h>
#include <pthread.h>
#include <string.h>

#include "cgtally.h"
#include "support/cgroups.h"
#include "support/process.h"
#include "support/scratch.h"

/* A program needs the runtime of a library that was built with a sanitizer. */
#if defined(__SANITIZE_ADDRESS__)
#define SANITIZER "-fsanitize=address,undefined"
#elif defined(__SANITIZE_THREAD__)
#define SANITIZER "-fsanitize=thread"
#else
#define SANITIZER ""
#endif

TestSuite(library, .init = require_root);

static double take_faults(struct cgtally *tally, const char *path)
{
    struct cgtally_snapshot snapshot = {.size = sizeof(snapshot)};
    struct cgtally_value value = {.size = sizeof(value)};
    struct cgtally_row row = {.size = sizeof(row)};
    struct cgtally_error error;

    cr_assert_eq(cgtally_take(tally, &snapshot, &error), 1, "%s", error.message);
    for (size_t i = 0; cgtally_get_row(tally, i, &row) == 0; i++) {
        if (strcmp(row.name, path) != 0 || cgtally_get_value(tally, i, 0, &value) != 0)
            continue;
        if (value.flags & CGTALLY_SHARED)
            note_shared_slice();
        return value.value;
    }
    return -1;
}

static void *open_faults(void *cgroups)
{
    const struct cgtally_options options = {
        .size = sizeof(options), .events = "faults", .cgroups = cgroups};
    struct cgtally *tally;

    cgtally_open(&tally, &options, NULL);
    return tally;
}

Test(library, two_handles_count_known_work_snapshot_by_snapshot)
{
    char *pattern = keep(strdup(test_cgroup_pattern()));
    pthread_t thread;
    void *other;

    cr_assert_eq(pthread_create(&thread, NULL, open_faults, pattern), 0);

    struct cgtally *tally = open_faults(NULL);

    pthread_join(thread, &other);
    cr_assert(tally && other);
    run_workload("join", test_cgroup_make("a"), "faults", "3000");
    cr_assert_eq(cgtally_wait(tally, 10, NULL), 0);
    assert_between(take_faults(tally, test_cgroup_path("a")), 3000, 3050);

    run_workload("join", test_cgroup_directory("a"), "faults", "1000");
    test_cgroup_remove("a");
    /* The removal is work for the library, so an event loop must be woken for it. */
    cr_assert_eq(poll(&(struct pollfd){.fd = cgtally_fd(tally), .events = POLLIN}, 1, 10000), 1);
    cr_assert_eq(cgtally_wait(tally, 0, NULL), 0);
    assert_between(take_faults(tally, test_cgroup_path("a")), 1000, 1050);
    assert_between(take_faults(other, test_cgroup_path("a")), 4000, 4100);
    cgtally_close(tally);
    cgtally_close(other);
}

static void run_make(const char *target)
{
    assert_status(run_program("make", "-s", "-C", source_path(""), target,
                              textf("PREFIX=%s", CGTALLY_PREFIX),
                              textf("DESTDIR=%s", scratch_path("the root"))),
                  0);
}

static void check_example(const char *compiler, const char *recording)
{
    const char *libraries = scratch_path("root" CGTALLY_PREFIX "/lib");
    const char *program = scratch_path("tally");

    assert_status(run_shell("%s " SANITIZER " -Wall -Wshadow -Werror -o '%s' '%s' "
                            "$(PKG_CONFIG_SYSROOT_DIR='%s' PKG_CONFIG_LIBDIR='%s/pkgconfig' "
                            "pkg-config --cflags --libs libcgtally) -Wl,-rpath,'%s'",
                            compiler, program, source_path("examples/tally.c"),
                            scratch_path("root"), libraries, libraries),
                  0);

    const char *start = textf("%s page-faults=", test_cgroup_path("a"));
    const struct process *replayed = assert_status(run_program(program, recording), 0);
    const struct process *live = assert_status(run_program(program), 0);

    assert_contains(replayed->out, start);
    assert_between(strtod(strstr(replayed->out, start) + strlen(start), NULL), 2000, 2050);
    assert_contains(live->out, "/ page-faults=");
    assert_contains(live->out, " cpus_used=");
    cr_assert_str_empty(live->err);
}

Test(library, installs_serves_c_and_cxx_and_uninstalls)
{
    const char *recording = scratch_path("run.rec");

    require_program("c++");
    run_make("install");
    /* pkg-config cannot name a folder with a space in it. */
    assert_status(run_program("ln", "-s", "the root", scratch_path("root")), 0);
    assert_status(run_program(scratch_path("root" CGTALLY_PREFIX "/bin/cgtally"), "record", "-I",
                              "1h", "--all-cgroups", "-e", "page-faults", "-M", "cpus_used", "-o",
                              recording, WORKLOAD, "join", test_cgroup_make("a"), "faults", "2000"),
                  0);
    check_example("cc -std=c99 -pedantic", recording);
    check_example("c++ -std=c++20 -x c++", recording);
    assert_contains(
        read_text(scratch_path("root" CGTALLY_PREFIX "/lib/systemd/system/cgtally.service")),
        "ExecStart=" CGTALLY_PREFIX "/bin/cgtally ");
    run_make("uninstall");
    cr_assert_str_empty(run_program("find", scratch_path("the root"), "!", "-type", "d")->out);
}
