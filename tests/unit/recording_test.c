#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "cgroup/identity.h"
#include "record/encoder.h"
#include "record/frame.h"
#include "record/internal.h"
#include "support/fixture.h"
#include "support/process.h"
#include "support/scratch.h"

#define assert_same(a, b, field) cr_assert_eq((a)->field, (b)->field, #field " differs")

static void assert_same_counter(const struct counter *a, const struct counter *b)
{
    cr_assert(counter_key_equal(&a->key, &b->key) && cpu_set_equal(&a->cpus, &b->cpus));
    cr_assert_str_eq(a->name, b->name);
    cr_assert_str_eq(a->unit, b->unit);
    assert_same(a, b, scale);
    assert_same(a, b, source);
    assert_same(a, b, leader);
    assert_same(a, b, precise);
    assert_same(a, b, pinned);
    assert_same(a, b, weak);
}

static void assert_same_setup(const struct recording_setup *a, const struct recording_setup *b)
{
    assert_same(a, b, target);
    assert_same(a, b, interval_ns);
    cr_assert_str_eq(a->host, b->host);
    assert_same(a, b, counter_count);
    for (uint32_t i = 0; i < a->counter_count; i++)
        assert_same_counter(&a->counters[i], &b->counters[i]);
    assert_same(a, b, event_count);
    for (uint32_t i = 0; i < a->event_count; i++) {
        cr_assert_str_eq(a->events[i].name, b->events[i].name);
        assert_same(a, b, events[i].counters[0]);
        assert_same(a, b, events[i].origin);
        assert_same(a, b, events[i].scale);
    }
    assert_same(a, b, selection.has_depth);
    assert_same(a, b, selection.depth);
    assert_same(a, b, selection.list_count);
    cr_assert_str_eq(a->selection.lists[1], b->selection.lists[1]);
}

static void assert_same_tree(const struct cgroup_tree *a, const struct cgroup_tree *b)
{
    assert_same(a, b, by_id.count);
    assert_same(a, b, changes.count);
    for (const struct cgroup *at = a->root; at; at = cgroup_next(a->root, at)) {
        const struct cgroup *other = cgroup_tree_find(b, at->id);

        cr_assert_not_null(other);
        cr_assert_str_eq(at->path, other->path);
        assert_same(at, other, born_ns);
        assert_same(at, other, died_ns);
        assert_same(at, other, retired);
        assert_same(at, other, changed);
        cr_assert(cgroup_identity_equal(at->identity, other->identity));
    }
}

/* Cells may come in any order. */
static bool has_cell(const struct snapshot *in, const struct snapshot *from, size_t index)
{
    const struct cell *cell = &from->cells.items[index];

    for (size_t i = 0; i < in->cells.count; i++) {
        const struct cell *other = &in->cells.items[i];
        bool same =
            other->owner == cell->owner && other->cpu == cell->cpu && other->shared == cell->shared;

        for (uint32_t j = 0; same && j < in->counter_count; j++) {
            const struct reading *a = &snapshot_readings(in, i)[j];
            const struct reading *b = &snapshot_readings(from, index)[j];

            same = a->state == b->state && a->count == b->count && a->enabled == b->enabled &&
                   a->running == b->running;
        }
        if (same)
            return true;
    }
    return false;
}

static void assert_same_snapshot(const struct snapshot *a, const struct snapshot *b)
{
    cr_assert_arr_eq(a, b, offsetof(struct snapshot, counter_count));
    assert_same(a, b, new_tree);
    cr_assert_arr_eq(&a->health, &b->health, sizeof(a->health));
    for (uint32_t i = 0; i < a->counter_count; i++) {
        assert_same(a, b, counters[i].status);
        assert_same(a, b, counters[i].split);
        assert_same(a, b, counters[i].user_only);
        assert_same(a, b, counters[i].value);
    }
    assert_same(a, b, cells.count);
    for (size_t i = 0; i < a->cells.count; i++)
        cr_assert(has_cell(a, b, i) && has_cell(b, a, i), "cell %zu differs", i);
    if (a->tree)
        assert_same_tree(a->tree, b->tree);
}

struct outcome {
    uint32_t snapshots, intervals, warnings;
    int result;
    struct error err;
};

static void count_warning(void *context, enum log_level level, const char *text)
{
    (void)text;
    ((struct outcome *)context)->warnings += level == LOG_LEVEL_WARNING;
}

/* Whatever it yields must be the fixture. */
static struct outcome read_fixture(char *bytes, size_t length)
{
    struct outcome outcome = {0};
    const struct log log = {count_warning, &outcome};
    struct recording *recording;
    struct machine *machine;
    struct fixture fixture;

    outcome.result =
        recording_open(&recording, &machine, fmemopen(bytes, length, "r"), "x", &log, &outcome.err);
    if (outcome.result < 0)
        return outcome;
    fixture_begin(&fixture);
    cr_assert_str_eq(machine->cpuid, fixture.machine->cpuid);
    cr_assert_eq(machine_place(machine, 1).socket, 1);
    assert_same_setup(recording_setup(recording), &fixture.setup);
    while ((outcome.result = recording_next(recording, &outcome.err)) > 0) {
        outcome.intervals += outcome.result == RECORDING_INTERVAL;
        if (outcome.result != RECORDING_SNAPSHOT)
            continue;
        outcome.snapshots++;
        fixture_next(&fixture);
        assert_same_snapshot(recording_snapshot(recording), &fixture.snapshot);
    }
    fixture_end(&fixture);
    recording_close(recording);
    machine_free(machine);
    return outcome;
}

static struct buffer load(const char *path)
{
    struct buffer file = {0};

    cr_assert_eq(file_read(&file, 1 << 20, "%s", path), 0);
    keep(file.bytes);
    return file;
}

static void assert_whole(struct buffer file)
{
    const struct outcome outcome = read_fixture(file.bytes, file.length);

    cr_assert_eq(outcome.result, 0, "%s", outcome.err.text);
    cr_assert_eq(outcome.snapshots, FIXTURE_SNAPSHOTS);
    cr_assert_eq(outcome.intervals, 3);
    cr_assert_eq(outcome.warnings, 0);
}

static uint32_t whole_before(const uint64_t *ends, size_t length)
{
    uint32_t count = 0;

    while (count < FIXTURE_SNAPSHOTS && ends[count] <= length)
        count++;
    return count;
}

Test(recording, what_is_written_is_read)
{
    uint64_t ends[FIXTURE_SNAPSHOTS];

    assert_whole(load(fixture_record(ends)));
}

Test(recording, a_file_of_each_version_opens_whole)
{
    assert_whole(load(source_path(FIXTURE_V1_PATH)));
    assert_whole(load(source_path("tests/fixtures/recordings/v2.rec")));
}

Test(recording, cut_at_any_byte_it_keeps_every_whole_snapshot)
{
    uint64_t ends[FIXTURE_SNAPSHOTS];
    const struct buffer file = load(fixture_record(ends));

    /* Before the first snapshot, every place is like the others. */
    for (size_t length = 1; length < file.length; length += length + 40 < ends[0] ? 37 : 3) {
        const struct outcome outcome = read_fixture(file.bytes, length);

        cr_assert_eq(outcome.snapshots, whole_before(ends, length), "at %zu", length);
        if (outcome.snapshots == 0)
            assert_contains(outcome.err.text, "cut off");
        else
            cr_assert(outcome.result == 0 && outcome.warnings == 1 && outcome.intervals > 0);
    }
}

Test(recording, a_flipped_bit_is_an_error_and_never_a_wrong_count)
{
    uint64_t ends[FIXTURE_SNAPSHOTS];
    const struct buffer file = load(fixture_record(ends));

    for (size_t at = 0; at < file.length; at += 5) {
        file.bytes[at] = (char)(file.bytes[at] ^ 1 << at % 8);

        const struct outcome outcome = read_fixture(file.bytes, file.length);

        cr_assert_eq(outcome.result, -EINVAL, "at %zu", at);
        cr_assert_eq(outcome.snapshots, whole_before(ends, at));
        file.bytes[at] = (char)(file.bytes[at] ^ 1 << at % 8);
    }
}

static void add_frame(struct buffer *out, uint32_t type, const char *payload, size_t length)
{
    const size_t start = frame_begin(out);
    struct error err;

    buffer_add(out, payload, length);
    cr_assert_eq(frame_end(out, start, type, &err), 0);
}

Test(recording, unknown_frames_and_a_zeroed_tail_are_passed_over)
{
    uint64_t ends[FIXTURE_SNAPSHOTS];
    const struct buffer file = load(fixture_record(ends));
    struct buffer later = {0};

    buffer_add(&later, file.bytes, ends[1]);
    add_frame(&later, 99, "news", 4);
    buffer_add(&later, file.bytes + ends[1], file.length - ends[1]);
    assert_whole(later);

    memset(file.bytes + ends[1], 0, file.length - ends[1]);

    const struct outcome outcome = read_fixture(file.bytes, file.length);

    cr_assert(outcome.result == 0 && outcome.snapshots == 2 && outcome.warnings == 1);
    buffer_free(&later);
}

Test(recording, a_later_version_and_joined_files_are_refused_by_name)
{
    const struct buffer file = load(source_path(FIXTURE_V1_PATH));
    struct buffer bytes = {0};

    buffer_add_text(&bytes, RECORDING_MAGIC);
    add_frame(&bytes, FRAME_VERSION, "\0037.1", 5);

    struct outcome outcome = read_fixture(bytes.bytes, bytes.length);

    assert_contains(outcome.err.text, "format version 3");
    assert_contains(outcome.err.text, "cgtally 7.1");

    buffer_truncate(&bytes, 0);
    buffer_add(&bytes, file.bytes, file.length);
    buffer_add(&bytes, file.bytes, file.length);
    outcome = read_fixture(bytes.bytes, bytes.length);
    assert_contains(outcome.err.text, "cannot be joined");
    buffer_free(&bytes);
}

/* The fixture's four snapshots as one. */
static void add_sum(struct buffer *file, struct fixture *fixture)
{
    struct snapshot_sum sum = {.counters = fixture->setup.counters};
    struct encoder encoder = {0};
    struct error err;

    cr_assert_eq(encoder_header(&encoder, file, fixture->machine, &fixture->setup, &err), 0);
    for (uint32_t i = 0; i < FIXTURE_SNAPSHOTS; i++) {
        fixture_next(fixture);
        cr_assert_eq(snapshot_sum_add(&sum, &fixture->snapshot, &err), 0);
    }
    cr_assert_eq(snapshot_sum_flush(&sum, &encoder, file, &err), 0);
    cr_assert_eq(encoder_mark(file, true, &err), 0);
    snapshot_sum_free(&sum);
    encoder_free(&encoder);
}

Test(recording, a_sum_reports_the_totals_of_its_snapshots)
{
    struct buffer file = {0};
    struct fixture fixture;

    fixture_begin(&fixture);
    add_sum(&file, &fixture);

    const char *sum = scratch_write_bytes("sum.rec", file.bytes, file.length);
    const char *whole = source_path(FIXTURE_V1_PATH);

    cr_assert_str_eq(
        assert_status(run_cgtally("report", "-j", "-A", "--idle", "--all-cgroups", "-i", sum), 0)
            ->out,
        run_cgtally("report", "-j", "-A", "--idle", "--all-cgroups", "-i", whole)->out);
    buffer_free(&file);
    fixture_end(&fixture);
}

static uint64_t random_width(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> (*state >> 32) % 64;
}

Test(recording, readings_of_any_width_survive)
{
    struct snapshot written, read;
    struct buffer payload = {0};
    struct error err;
    uint64_t seed = 1;

    cr_assert(snapshot_init(&written, 131) && snapshot_init(&read, 131));
    written.active_ns = read.active_ns = 77;
    for (uint32_t cpu = CPU_LIMIT - 1; cpu > CPU_LIMIT - 20; cpu--) {
        struct reading *readings = snapshot_add_cell(&written, OWNER_HOST, cpu);

        snapshot_last_cell(&written)->shared = cpu % 3 == 0;
        for (uint32_t i = 0; i < written.counter_count; i++) {
            const enum reading_state state = random_width(&seed) % 3;

            if (state != READING_ABSENT)
                readings[i] = (struct reading){random_width(&seed), random_width(&seed),
                                               random_width(&seed), state};
            /* The columns and times that have short forms. */
            readings[i].count = i % 7 == 1   ? 0
                                : i % 7 == 2 ? readings[i].count % 9999 * 1000
                                             : readings[i].count;
            if (state != READING_ABSENT && i % 5 < 2)
                readings[i].enabled = readings[i].running = i % 5 ? readings[i].count : 77;
        }
    }
    cells_encode(&payload, &written);
    buffer_add(&payload, "\x7f\x04news", 6); /* a part of a later release */

    struct cursor in = cursor_over(&payload);

    cr_assert_eq(cells_decode(&read, &in, &err), 0, "%s", err.text);
    cr_assert(!in.failed && in.left == 0);
    assert_same_snapshot(&read, &written);
    snapshot_free(&written);
    snapshot_free(&read);
    buffer_free(&payload);
}

/* A chain of cgroups, each below the one before, and then `leaves` below the last. */
static int decode_chain(uint32_t depth, uint32_t leaves, const char *name, struct error *err)
{
    struct tree_copy copy = {0};
    struct buffer bytes = {0};

    put_number(&bytes, 0);
    put_number(&bytes, depth + 1 + leaves);
    for (uint32_t id = 1; id <= depth + 1 + leaves; id++) {
        put_number(&bytes, id);
        put_number(&bytes, id <= depth + 1 ? id - 1 : depth + 1);
        put_text(&bytes, id == 1 ? "" : name);
        buffer_add(&bytes, "\0\0\0", 4);
    }

    struct cursor in = cursor_over(&bytes);
    const int result = tree_decode(&copy, &in, err);

    tree_copy_free(&copy);
    buffer_free(&bytes);
    return result < 0 ? result : in.failed;
}

Test(recording, trees_past_the_limits_are_refused)
{
    struct error err;

    cr_assert_eq(decode_chain(CGROUP_DEPTH_LIMIT, 0, "a", &err), 0);
    cr_assert_eq(decode_chain(CGROUP_DEPTH_LIMIT + 1, 0, "a", &err), 1);
    cr_assert_eq(decode_chain(1, 0, "a/b", &err), 1);
    cr_assert_eq(decode_chain(2, 100000, "service", &err), 0);
    cr_assert_eq(decode_chain(1000, 2000, textf("%0200d", 0), &err), -EINVAL);
    assert_contains(err.text, "limit of 256 MiB");
}

/* Each snapshot sees one new cgroup live and die. */
static const char *record_churn(uint32_t snapshots)
{
    const char *path = scratch_path("churn.rec");
    struct recorder recorder = {.fd = open(path, O_WRONLY | O_CREAT, 0644), .name = path};
    struct fixture fixture;
    struct error err;

    fixture_begin(&fixture);
    fixture_next(&fixture);
    cr_assert_eq(recorder_begin(&recorder, fixture.machine, &fixture.setup, &err), 0);
    for (uint64_t id = 1000000; id < 1000000 + snapshots; id++) {
        cgroup_tree_retire(&fixture.tree,
                           cgroup_tree_add(&fixture.tree, fixture.tree.root, id, "job", 1));
        fixture.snapshot.cells.items[0].owner = id;
        fixture.snapshot.start_ns = fixture.snapshot.end_ns++;
        cr_assert_eq(recorder_add(&recorder, &fixture.snapshot, &err), 0);
        cgroup_tree_settle(&fixture.tree);
    }
    close(recorder.fd);
    recorder_free(&recorder);
    fixture_end(&fixture);
    return path;
}

Test(recording, memory_does_not_grow_with_the_length)
{
    FILE *file = fopen(record_churn(20000), "r");
    struct recording *recording;
    struct machine *machine;
    struct error err;
    size_t early = 0;
    uint32_t count = 0;

    cr_assert_eq(recording_open(&recording, &machine, file, "x", NULL, &err), 0);
    while (recording_next(recording, &err) == RECORDING_SNAPSHOT) {
        if (++count == 100)
            early = mallinfo2().uordblks;
    }
    cr_assert_eq(count, 20000);
    cr_assert_eq(recording_snapshot(recording)->tree->by_id.count, 4);
    cr_assert_leq(mallinfo2().uordblks, early + 65536);
    recording_close(recording);
    machine_free(machine);
}
