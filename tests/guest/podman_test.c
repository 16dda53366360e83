/* Debian's podman and crun, on an image made of the guest's own busybox and workload. */
#include "guest/guest.h"
#include "support/exporter.h"

#define IMAGE      "localhost/busybox:latest"
#define PODMAN_RUN "podman", "run", "--network", "none", "--security-opt", "seccomp=unconfined"

enum {
    /* The runtime's and the loader's work inside the container. */
    START_FAULTS = 3000,
};

static void import_image(void)
{
    assert_status(
        run_shell(
            "insmod /overlay.ko*; mkdir -p /etc/containers && cd /etc/containers &&"
            " echo '{\"default\": [{\"type\": \"insecureAcceptAnything\"}]}' >policy.json &&"
            " printf '[engine]\\ncgroup_manager = \"cgroupfs\"\\nevents_logger = \"none\"\\n'"
            " >containers.conf &&"
            " tar -cf /tmp/image.tar -C / bin/busybox lib64 lib/libc.so.6 lib/ld-linux-x86-64.so.2"
            " build/tests/programs/workload && podman import /tmp/image.tar " IMAGE),
        0);
}

TestSuite(podman, .init = require_guest);

static void assert_container(struct json_object *row, double counted, double faults)
{
    assert_contains(json_text(row, "cgroup"), "libpod-");
    cr_assert_str_eq(json_text(row, "image"), IMAGE);
    assert_between(counted, faults, faults + START_FAULTS);
}

static void assert_in_both(struct json_rows counts, struct json_rows ledger, const char *name,
                           double faults)
{
    struct json_object *row = json_row(counts, "event", "faults", "name", name);
    struct json_object *line = json_row(ledger, "type", "end", "name", name);

    assert_container(row, json_number(row, "value"), faults);
    assert_container(line, json_number(json_object_object_get(line, "totals"), "faults"), faults);
    cr_assert_str_eq(json_text(line, "whole_life"), "true");
}

Test(podman, containers_appear_by_name_in_stat_and_the_ledger)
{
    import_image();

    const char *path = scratch_path("ledger");
    const struct served served = serve_begin("-e", "faults", "--containers", "--ledger", path);
    struct stat_run *run = stat_begin("-e", "faults", "--containers");

    assert_status(run_program(PODMAN_RUN, "--name", "worker", IMAGE, WORKLOAD, "faults", "20000",
                              "pause", "500"),
                  0);
    /* It exits at once, and podman forgets its name right after. */
    assert_status(run_program(PODMAN_RUN, "--rm", "--name", "brief", IMAGE, "/bin/busybox", "true"),
                  0);

    const struct json_rows counts = stat_end(run);

    serve_end(served);

    const struct json_rows ledger = json_rows_parse(read_text(path));

    assert_in_both(counts, ledger, "worker", 20000);
    assert_in_both(counts, ledger, "brief", 1);
    cr_assert_eq(json_rows_where(ledger, "type", "end").count, 2, "%s", ledger.text);
}
