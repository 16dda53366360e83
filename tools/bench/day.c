/*
 * The size of a day's history, and the time to read it. The day repeats a few real seconds. Each
 * snapshot is compressed by itself, so repeating them saves nothing.
 */
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/file.h"
#include "bench.h"
#include "record/encoder.h"
#include "record/folder.h"

enum {
    CGROUPS = 10200,
    SAMPLE_LIMIT = 64,
    SECONDS_PER_FILE = 3600,
    HOURS = 24,
};

struct day {
    struct recording *recording;
    struct machine *machine;
    struct cgroup_tree tree;
    struct snapshot samples[SAMPLE_LIMIT];
    size_t sample_count;
};

static void check(int result, const struct error *err)
{
    if (result < 0)
        fail("%s", err->text);
}

void folder_empty(struct bench *bench, const char *path)
{
    struct tool tool = tool_start(bench, ARGV("sh", "-c", "rm -rf \"$0\" && mkdir \"$0\"", path));

    tool_finish(&tool);
}

static void copy_cgroups(struct day *day, const struct cgroup_tree *tree)
{
    for (const struct cgroup *at = tree->root; at; at = cgroup_next(tree->root, at)) {
        struct cgroup *parent = at->parent ? cgroup_tree_find(&day->tree, at->parent->id) : NULL;

        if (!cgroup_tree_find(&day->tree, at->id) &&
            !cgroup_tree_add(&day->tree, parent, at->id, at->name, 0))
            fail("out of memory");
    }
}

static void copy_sample(struct day *day, const struct snapshot *from)
{
    struct snapshot *to = &day->samples[day->sample_count++];
    bool room = snapshot_init(to, from->counter_count);

    for (size_t i = 0; room && i < from->cells.count; i++) {
        struct reading *readings =
            snapshot_add_cell(to, from->cells.items[i].owner, from->cells.items[i].cpu);

        room = readings && memcpy(readings, snapshot_readings(from, i),
                                  from->counter_count * sizeof(*readings));
    }
    if (!room || !wait_trace_add(&to->waits, &from->waits))
        fail("out of memory");
    memcpy(to->counters, from->counters, from->counter_count * sizeof(*to->counters));
    to->active_ns = from->active_ns;
    to->covered_ns = from->covered_ns;
    to->health = from->health;
    to->tree = &day->tree;
}

/* Leaves out the first second, in which serve started, and the last, which is short. */
static void read_samples(struct bench *bench, struct day *day, const char *state)
{
    const char *folder = text(bench, "%s/" HISTORY_FOLDER, state);
    segment_list files = {0};
    struct error err;

    check(folder_list(&files, folder, &err), &err);

    const char *path = files.count > 0 ? text(bench, "%s/%s", folder, files.items[0].name) : folder;
    FILE *file = fopen(path, "re");

    if (!file)
        fail("cannot open %s: %m", path);
    check(recording_open(&day->recording, &day->machine, file, path, NULL, &err), &err);
    for (int step, seen = 0; (step = recording_next(day->recording, &err)) != RECORDING_END;) {
        const struct snapshot *snapshot = recording_snapshot(day->recording);

        check(step, &err);
        if (step != RECORDING_SNAPSHOT || seen++ == 0 || day->sample_count == SAMPLE_LIMIT)
            continue;
        copy_cgroups(day, snapshot->tree);
        copy_sample(day, snapshot);
    }
    if (day->sample_count < 2)
        fail("the history is too short");
    snapshot_free(&day->samples[--day->sample_count]);
    array_free(&files);
}

/* With names that do not compress, as containers have. */
static void add_idle_cgroups(struct day *day)
{
    for (uint64_t id = UINT64_C(1) << 40; day->tree.by_id.count < CGROUPS; id += 64) {
        uint64_t words[4] = {0};
        char name[96];

        if (getrandom(words, sizeof(words), 0) < 0)
            fail("cannot make up a name: %m");
        snprintf(name, sizeof(name), "docker-%016lx%016lx%016lx%016lx.scope", words[0], words[1],
                 words[2], words[3]);
        if (!cgroup_tree_add(&day->tree, day->tree.root, id, name, 0))
            fail("out of memory");
    }
    cgroup_tree_settle(&day->tree);
}

/* Returns their size. */
static uint64_t write_hours(struct day *day, const char *folder, uint32_t hours)
{
    const uint64_t date_ns =
        clock_read_ns(CLOCK_REALTIME) - NS_PER_SECOND * hours * SECONDS_PER_FILE;
    struct recorder recorder = {.name = folder};
    struct error err;
    uint64_t now_ns = 0;

    for (uint32_t i = 0; i < hours * SECONDS_PER_FILE; i++) {
        struct snapshot *snapshot = &day->samples[i % day->sample_count];
        const bool last = (i + 1) % SECONDS_PER_FILE == 0;

        if (i % SECONDS_PER_FILE == 0) {
            check(recorder.fd = folder_create(folder, date_ns + now_ns, 0644, &err), &err);
            check(recorder_begin(&recorder, day->machine, recording_setup(day->recording), &err),
                  &err);
        }
        snapshot->start_ns = now_ns;
        snapshot->end_ns = now_ns += NS_PER_SECOND;
        snapshot->end_wall_ns = date_ns + now_ns;
        check(recorder_add(&recorder, snapshot, &err), &err);
        check(recorder_end_interval(&recorder, last, &err), &err);
        if (last)
            file_close(&recorder.fd);
    }
    recorder_free(&recorder);
    return recorder.bytes;
}

static double report_ms(struct bench *bench, const char *folder, const char *from)
{
    struct tool tool =
        tool_start(bench, ARGV(bench->cgtally, "report", "-i", folder, "--from", from));

    return tool_finish(&tool).cpu_ms;
}

static double megabytes_a_day(struct bench *bench, const char *state, const char *folder,
                              uint32_t hours)
{
    struct day day = {0};

    folder_empty(bench, folder);
    read_samples(bench, &day, state);
    add_idle_cgroups(&day);

    const uint64_t bytes = write_hours(&day, folder, hours);

    for (size_t i = 0; i < day.sample_count; i++)
        snapshot_free(&day.samples[i]);
    cgroup_tree_free(&day.tree);
    recording_close(day.recording);
    machine_free(day.machine);
    return (double)bytes / 1e6 * HOURS / hours;
}

void bench_day(struct bench *bench, const char *state, const char *waits_state)
{
    const char *folder = text(bench, "%s/day", bench->folder);
    const double with_waits = megabytes_a_day(bench, waits_state, folder, 1);
    const double without = megabytes_a_day(bench, state, folder, HOURS);
    const double all_ms = report_ms(bench, folder, "0"), last_ms = report_ms(bench, folder, "-1m");

    printf("\n| A day of history at 1 s: 200 busy and 10,000 idle cgroups | |\n|---|--:|\n"
           "| The default events but waiting | %.0f MB |\n"
           "| CPU time to report all of that | %.1f s |\n"
           "| To report its last minute | %.0f ms, or 1/%.0f of it |\n"
           "| With waiting, its causes and histograms (24 times an hour) | %.0f MB |\n",
           without, all_ms / 1e3, last_ms, all_ms / last_ms, with_waits);
    folder_empty(bench, folder);
}
