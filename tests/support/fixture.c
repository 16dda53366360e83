#include "support/fixture.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cgroup/identity.h"
#include "record/folder.h"
#include "support/scratch.h"

enum {
    CYCLES,
    INSTRUCTIONS,
    USER_TIME,
    DURATION,
    BRANCHES,
    COUNTERS
};
enum {
    ROOT = 1,
    WEB = 20,
    DB = 300,
    JOB = 4000,
    STEP = 50000
};

#define START_NS (500 * NS_PER_SECOND)
#define BOTH                                                                                       \
    {                                                                                              \
        {                                                                                          \
            3                                                                                      \
        }                                                                                          \
    }

static const struct counter counters[] = {
    {{"cpu", 0, EXCLUDE_GUEST, 0, {0}, 0}, "cycles", "", 1, SOURCE_BPF, BOTH, CYCLES, .weak = true},
    {{"cpu", 0, EXCLUDE_GUEST, 0, {1}, 0},
     "instructions",
     "",
     1,
     SOURCE_BPF,
     BOTH,
     CYCLES,
     .precise = 2},
    {{"tool", COUNTER_TYPE_TOOL, 0, 0, {TOOL_USER_TIME}, 0},
     "user_time",
     "ns",
     1,
     SOURCE_TOOL,
     BOTH,
     .leader = USER_TIME,
     .traits = {KIND_TOTAL, UNIT_CPU_TIME, SCOPE_CGROUP}},
    {{"tool", COUNTER_TYPE_TOOL, 0, 0, {TOOL_DURATION_TIME}, 0},
     "duration_time",
     "ns",
     1,
     SOURCE_TOOL,
     BOTH,
     .leader = DURATION,
     .traits = {KIND_TOTAL, UNIT_TIME, SCOPE_GLOBAL}},
    {{"cpu", 0, EXCLUDE_GUEST, 0, {4}, 0},
     "branches",
     "k",
     0.001,
     SOURCE_BPF,
     {{2}},
     BRANCHES,
     .pinned = true},
};
static const uint32_t indexes[] = {CYCLES, INSTRUCTIONS, USER_TIME, DURATION, BRANCHES};
static const struct plan_event events[] = {
    {"cycles", "", 1, &indexes[CYCLES], 1, .origin = ORIGIN_ASKED},
    {"instructions", "", 1, &indexes[INSTRUCTIONS], 1, .origin = ORIGIN_ASKED},
    {"user_time", "ns", 1, &indexes[USER_TIME], 1, .origin = ORIGIN_IMPLIED},
    {"branches", "k", 0.001, &indexes[BRANCHES], 1, .origin = ORIGIN_ASKED},
};
static const char *const lists[] = {"^web$,^db$", "^store$,^job"};

void fixture_begin(struct fixture *fixture)
{
    struct error err;

    *fixture = (struct fixture){
        .setup = {TARGET_CGROUPS,
                  NS_PER_SECOND,
                  "host-1",
                  "",
                  counters,
                  COUNTERS,
                  events,
                  LENGTH_OF(events),
                  {lists, LENGTH_OF(lists), .has_depth = true, .depth = 5}},
    };
    cr_assert_eq(machine_new(&fixture->machine, "x86", "Example-1-2-3", &err), 0);
    for (int32_t cpu = 0; cpu < 2; cpu++) {
        cpu_set_add(&fixture->machine->online, cpu);
        cpu_set_add(&fixture->machine->possible, cpu);
        cr_assert_eq(machine_set_place(fixture->machine, cpu,
                                       (struct cpu_place){.socket = cpu, .node = cpu}, &err),
                     0);
    }
    cr_assert_eq(machine_add_pmu(fixture->machine, "cpu", 4, PMU_CORE, NULL, NULL, &err), 0);
    cr_assert_eq(machine_add_pmu(fixture->machine, "software", 1, PMU_OTHER, NULL, NULL, &err), 0);
    cr_assert_eq(machine_finish(fixture->machine, &err), 0);
    cr_assert(snapshot_init(&fixture->snapshot, COUNTERS));
}

static void count(struct fixture *fixture, uint64_t owner, uint32_t cpu, uint64_t cycles,
                  uint64_t instructions, uint64_t running)
{
    struct reading *readings = snapshot_add_cell(&fixture->snapshot, owner, cpu);

    readings[CYCLES] = (struct reading){cycles, 1000, running, READING_OK};
    readings[INSTRUCTIONS] = (struct reading){instructions, 1000, running, READING_OK};
}

static void count_time(struct fixture *fixture, uint64_t owner, uint64_t ns,
                       enum reading_state state)
{
    snapshot_add_cell(&fixture->snapshot, owner, CPU_ANY)[USER_TIME] =
        (struct reading){ns, NS_PER_SECOND, NS_PER_SECOND, state};
}

static void tell(struct fixture *fixture, struct cgroup_tree *tree)
{
    const struct cgroup_identity web = {
        IDENTITY_CONTAINER,
        {[FIELD_RUNTIME] = "docker", [FIELD_NAME] = "front\xff", [FIELD_IMAGE] = "nginx:1.27"}};
    const uint64_t now = fixture->snapshot.start_ns;
    struct cgroup *job;

    switch (fixture->made) {
    case 0:
        cgroup_tree_add(tree, NULL, ROOT, "", 0);
        cgroup_tree_add(tree, tree->root, WEB, "web", 0);
        cgroup_tree_add(tree, tree->root, DB, "db", 0);
        count(fixture, WEB, 0, 1000, 2000, 1000);
        count(fixture, DB, 1, 1000, 500, 1000);
        count_time(fixture, WEB, 7000, READING_OK);
        break;
    case 1:
        job = cgroup_tree_add(tree, tree->root, JOB, "job", now + 1);
        cgroup_tree_mark_dead(tree, cgroup_tree_add(tree, job, STEP, "step", now + 2), now + 3);
        cgroup_tree_mark_dead(tree, job, now + 4);
        cgroup_tree_retire(tree, job);
        count(fixture, STEP, 0, 100, 300, 1000);
        break;
    case 2:
        cgroup_tree_identify(tree, cgroup_tree_find(tree, WEB), cgroup_identity_copy(&web));
        count(fixture, WEB, 1, 400, 800, 500);
        break;
    default:
        cgroup_tree_rename(tree, cgroup_tree_find(tree, DB), "store");
        count(fixture, OWNER_IDLE, 0, 10, 1, 1000);
        count(fixture, OWNER_OVERFLOW, 1, 20, 2, 1000);
        count_time(fixture, DB, UINT64_MAX, READING_FAILED);
        fixture->snapshot.health = (struct count_health){.switches = 1,
                                                         .charges = 2,
                                                         .overflow_slices = 3,
                                                         .lost_names = 4,
                                                         .failed_reads = 5,
                                                         .overhead_ns = 6,
                                                         .missed_switches = 7};
    }
}

bool fixture_next(struct fixture *fixture)
{
    static const uint64_t times_ms[] = {0, 1000, 1500, 2000, 3000};
    struct snapshot *snapshot = &fixture->snapshot;

    cgroup_tree_settle(&fixture->tree);
    snapshot_clear(snapshot);
    snapshot->tree = &fixture->tree;
    snapshot->start_ns = START_NS + times_ms[fixture->made] * NS_PER_MS;
    snapshot->end_ns = START_NS + times_ms[fixture->made + 1] * NS_PER_MS;
    snapshot->end_wall_ns = FIXTURE_DATE_NS + snapshot->end_ns - START_NS;
    snapshot->active_ns = snapshot->covered_ns = snapshot->end_ns - snapshot->start_ns;
    snapshot->counters[USER_TIME].split = SPLIT_SUBTREES;
    snapshot->counters[DURATION] =
        (struct counter_state){.split = SPLIT_EVERYWHERE, .value = snapshot->active_ns};
    snapshot->counters[BRANCHES] = (struct counter_state){COUNTER_UNSUPPORTED, .user_only = true};
    tell(fixture, &fixture->tree);
    return fixture->made++ != 1;
}

void fixture_end(struct fixture *fixture)
{
    snapshot_free(&fixture->snapshot);
    cgroup_tree_free(&fixture->tree);
    machine_free(fixture->machine);
}

/* `clock_ns` and `date_ns` are added to its times. */
static void record_at(int fd, uint64_t clock_ns, uint64_t date_ns, uint64_t *ends)
{
    struct recorder recorder = {.fd = fd, .name = "the fixture"};
    struct fixture fixture;
    struct error err;

    fixture_begin(&fixture);
    cr_assert_eq(recorder_begin(&recorder, fixture.machine, &fixture.setup, &err), 0, "%s",
                 err.text);
    for (uint32_t i = 0; i < FIXTURE_SNAPSHOTS; i++) {
        const bool ends_interval = fixture_next(&fixture);

        fixture.snapshot.start_ns += clock_ns;
        fixture.snapshot.end_ns += clock_ns;
        fixture.snapshot.end_wall_ns += date_ns;
        cr_assert_eq(recorder_add(&recorder, &fixture.snapshot, &err), 0, "%s", err.text);
        ends[i] = recorder.bytes;
        if (ends_interval)
            cr_assert_eq(recorder_end_interval(&recorder, i + 1 == FIXTURE_SNAPSHOTS, &err), 0);
    }
    close(recorder.fd);
    recorder_free(&recorder);
    fixture_end(&fixture);
}

const char *fixture_record(uint64_t ends[FIXTURE_SNAPSHOTS])
{
    const char *path = scratch_path("fixture.rec");

    record_at(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644), 0, 0, ends);
    return path;
}

const char *fixture_history(void)
{
    static const uint64_t clocks[] = {0, 0, 3}, dates[] = {0, 3600, 3603};
    const char *folder = scratch_path("state/" HISTORY_FOLDER);
    uint64_t ends[FIXTURE_SNAPSHOTS];
    struct error err;

    cr_assert_eq(folder_make(scratch_path("state"), 0644, &err), 0);
    for (size_t i = 0; i < LENGTH_OF(dates); i++) {
        const uint64_t date_ns = dates[i] * NS_PER_SECOND;

        record_at(folder_create(folder, FIXTURE_DATE_NS + date_ns, 0644, &err),
                  clocks[i] * NS_PER_SECOND, date_ns, ends);
    }
    return scratch_path("state");
}

const char *scratch_write_bytes(const char *name, const void *bytes, size_t length)
{
    const char *path = scratch_path(name);
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

    cr_assert_eq(file_write_all(fd, bytes, length), 0);
    close(fd);
    return path;
}

const char *record_snapshot(const struct machine *machine, const struct recording_setup *setup,
                            const struct snapshot *snapshot)
{
    const char *path = scratch_path("snapshot.rec");
    struct recorder recorder = {.fd = creat(path, 0644), .name = path};
    struct error err;

    cr_assert(recorder_begin(&recorder, machine, setup, &err) == 0 &&
                  recorder_add(&recorder, snapshot, &err) == 0 &&
                  recorder_end_interval(&recorder, true, &err) == 0,
              "%s", err.text);
    close(recorder.fd);
    recorder_free(&recorder);
    return path;
}
