/* Reads the perf.data of `perf stat record`: rounds of totals become snapshots of differences. */
#include <fnmatch.h>
#include <string.h>

#include "event/event.h"
#include "record/internal.h"
#include "record/perf_data/internal.h"

enum {
    /* Cells are dense and perf's records are not, so a small file could ask for much. */
    ROUND_READING_LIMIT = 1 << 22,
};

#define NO_ROW UINT32_MAX

struct perf_state {
    struct perf_file perf;
    struct perf_run run;
    struct hash_map cells; /* of this round: (CPU, thread) to the cell's index, plus 1 */
    uint32_t tool_event;   /* of this round's last count without an id, plus 1 */
    uint64_t tool_place;   /* that count's CPU and thread */
    bool round_is_fresh;   /* its snapshot was yielded, and its interval is still to be */
};

static void make_tool(struct counter *counter, enum tool_event tool)
{
    counter->key = (struct counter_key){.pmu = "tool", .type = COUNTER_TYPE_TOOL, .config = {tool}};
    counter->source = SOURCE_TOOL;
    counter->traits = tool_event_traits(tool);
    counter->unit = "ns";
    counter->scale = 1;
}

static bool is_cpu_time(const struct counter *counter)
{
    return counter->traits.unit == UNIT_CPU_TIME && counter->source == SOURCE_TOOL;
}

/* Up to perf 6.12 a tool event is a dummy software event, known only by its name. */
static enum tool_event tool_of(const struct perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    char name[32];

    if (attr->type != COUNTER_TYPE_TOOL &&
        (attr->type != PERF_TYPE_SOFTWARE || attr->config != PERF_COUNT_SW_DUMMY))
        return 0;
    snprintf(name, sizeof(name), "%.*s", (int)strcspn(event->name, ":"), event->name);

    const enum tool_event tool = tool_event_find(name);

    return tool == TOOL_DURATION_TIME || tool == TOOL_USER_TIME || tool == TOOL_SYSTEM_TIME ? tool
                                                                                            : 0;
}

static void make_counter(struct counter *counter, const struct perf_event *event,
                         const struct perf_run *run, const struct machine *machine)
{
    const enum tool_event tool = tool_of(event);

    *counter = (struct counter){
        .name = event->name,
        .unit = event->unit,
        .scale = event->scale,
        .source = SOURCE_READ,
        .cpus = run->on_cpus ? run->cpus : machine->possible,
        .leader = event->leader,
    };
    if (tool) {
        make_tool(counter, tool);
        return;
    }
    counter_key_from_attr(&counter->key, &event->attr, machine);
    /* A tool event of a later perf, which must not be taken for one of ours by its number. */
    if (counter->key.type == COUNTER_TYPE_TOOL)
        counter->key = (struct counter_key){.type = PERF_TYPE_MAX, .config = {UINT64_MAX}};

    const struct pmu *pmu = machine_find_pmu(machine, counter->key.pmu);

    if (pmu && pmu->kind == PMU_CORE) {
        counter->hybrid = machine_core_pmu_count(machine) > 1;
        cpu_set_intersect(&counter->cpus, &pmu->cpus);
    } else if (event->has_cpus && event->attr.type >= PERF_TYPE_MAX &&
               (!pmu || pmu->kind == PMU_UNCORE)) {
        counter->traits.scope = pmu ? SCOPE_HOST : SCOPE_CPU;
        counter->cpus = event->cpus;
    }
    if (event->has_cpus && strstr(event->name, "cpu=")) {
        counter->cpus = run->on_cpus ? event->cpus : counter->cpus;
        counter_key_narrow(&counter->key, event->name);
    }
}

/* Rates need duration_time, and the rounds' times give it whether or not perf was asked for it. */
static int make_counters(struct reader *reader, const struct perf_run *run, struct error *err)
{
    struct counter *counters = arena_alloc(&reader->arena, run->event_count + 1, sizeof(*counters));
    uint32_t count = 0;
    bool has_duration = false;

    if (!counters)
        return error_no_memory(err);
    for (; count < run->event_count; count++) {
        make_counter(&counters[count], &run->events[count], run, reader->machine);
        has_duration |= counter_is_wall_clock(&counters[count]);
    }
    if (!has_duration) {
        counters[count] = (struct counter){.name = "duration_time", .leader = count};
        counters[count].cpus = run->on_cpus ? run->cpus : reader->machine->possible;
        make_tool(&counters[count++], TOOL_DURATION_TIME);
    }
    reader->setup.counters = counters;
    reader->setup.counter_count = count;
    return snapshot_init(&reader->snapshot, count) ? 0 : error_no_memory(err);
}

/*
 * The instances of an uncore event have one name and a PMU each, and share a row as in perf.
 * perf 7.3 repeats events for each of its metrics; a repeat without counts of its own gets NO_ROW.
 * Sets each counter's row and counts each row's counters. False when out of memory.
 */
static bool assign_rows(struct recording_setup *setup, const struct perf_run *run,
                        struct plan_event *rows, uint32_t *row_of)
{
    struct hash_map latest = {0}; /* a name to the first counter of its latest row */
    bool good = true;

    for (uint32_t i = 0; i < run->event_count && good; i++) {
        const struct counter *counter = &setup->counters[i];
        const uint32_t *first = hash_map_get_text(&latest, counter->name);

        if (first && !counter_is_uncore(counter) && !run->events[i].opened) {
            row_of[i] = NO_ROW;
            continue;
        }
        if (first && counter_is_uncore(counter) &&
            setup->counters[first - row_of].key.type != counter->key.type) {
            row_of[i] = *first;
        } else {
            row_of[i] = setup->event_count++;
            rows[row_of[i]] = (struct plan_event){.name = counter->name,
                                                  .unit = counter->unit,
                                                  .scale = counter->scale,
                                                  .host_only = counter_is_uncore(counter)};
            good = hash_map_put_text(&latest, counter->name, &row_of[i]);
        }
        rows[row_of[i]].counter_count++;
    }
    hash_map_free(&latest);
    return good;
}

static int make_rows(struct reader *reader, const struct perf_run *run, struct error *err)
{
    const uint32_t count = run->event_count;
    struct plan_event *rows = arena_alloc(&reader->arena, count, sizeof(*rows));
    uint32_t *row_of = arena_alloc(&reader->arena, count, sizeof(*row_of));
    uint32_t *indexes = arena_alloc(&reader->arena, count, sizeof(*indexes));
    uint32_t used = 0;

    if (!rows || !row_of || !indexes || !assign_rows(&reader->setup, run, rows, row_of))
        return error_no_memory(err);
    for (struct plan_event *row = rows; row < rows + reader->setup.event_count; row++) {
        row->counters = &indexes[used];
        used += row->counter_count;
        row->counter_count = 0;
    }
    for (uint32_t i = 0; i < count; i++) {
        struct plan_event *row = row_of[i] == NO_ROW ? NULL : &rows[row_of[i]];

        if (row)
            indexes[row->counters - indexes + row->counter_count++] = i;
    }
    reader->setup.events = rows;
    return 0;
}

static bool is_cgroup_option(const char *word)
{
    return fnmatch("--cgroup*", word, 0) == 0 || fnmatch("--for-each-cgroup*", word, 0) == 0 ||
           (word[0] == '-' && word[1 + strspn(word + 1, "aAv")] == 'G');
}

/*
 * Nothing but the command line tells that the events were those of cgroups, and perf 7.3 stores
 * only its first word.
 */
static int check_not_by_cgroup(const struct perf_state *state, const struct log *log,
                               struct error *err)
{
    struct cursor in = perf_feature(&state->perf, FEATURE_COMMAND_LINE);
    const uint32_t words = take_perf_count(&in);

    if (state->run.on_cpus && words < 2)
        log_printf(log, LOG_LEVEL_WARNING,
                   "this perf.data does not store perf's options: if they had -G or "
                   "--for-each-cgroup, these counts are of cgroups, not of whole CPUs");
    for (uint32_t left = words; left > 0 && state->run.on_cpus; left--) {
        const char *word = take_perf_text(&in);

        if (strcmp(word, "--") == 0)
            break;
        if (!is_cgroup_option(word))
            continue;
        error_set(err, ERROR_INPUT, 0,
                  "this perf.data was recorded with %s, and perf does not store which cgroup each "
                  "count belongs to",
                  word);
        error_hint(err, "record cgroups with 'cgtally record'");
        return -EINVAL;
    }
    return 0;
}

static int perf_open(struct reader *reader, struct error *err)
{
    struct perf_state *state = reader->state;
    int result = perf_file_open(&state->perf, reader->file, err);

    if (result == 0)
        result = perf_run_read(&state->run, &state->perf, &reader->arena, err);
    if (result == 0)
        result = check_not_by_cgroup(state, reader->log, err);
    if (result == 0)
        result = perf_machine_read(&reader->machine, &state->perf, &state->run, err);
    if (result < 0)
        return result;

    struct cursor host = perf_feature(&state->perf, FEATURE_HOSTNAME);

    reader->setup = (struct recording_setup){
        .target = state->run.on_cpus ? TARGET_CPUS : TARGET_TASKS,
        .interval_ns = state->run.interval_ns,
        .host = take_perf_text(&host),
        .subject = state->run.on_cpus ? "" : "the tasks that perf counted",
    };
    result = make_counters(reader, &state->run, err);
    return result < 0 ? result : make_rows(reader, &state->run, err);
}

/* Each thread has a cell of its own, since each is scaled by its own times. */
static int find_readings(struct reader *reader, uint32_t cpu, uint32_t thread, struct reading **out,
                         struct error *err)
{
    struct perf_state *state = reader->state;
    struct snapshot *snapshot = &reader->snapshot;
    const uint64_t key = (uint64_t)cpu << 32 | thread;
    const uintptr_t known = (uintptr_t)hash_map_get(&state->cells, key);

    if (known) {
        *out = &snapshot->readings.items[(known - 1) * snapshot->counter_count];
        return 0;
    }
    if (snapshot->readings.count >= ROUND_READING_LIMIT)
        return error_input(err, "this perf.data has more than %d events times CPUs and threads",
                           ROUND_READING_LIMIT);
    *out = snapshot_add_cell(snapshot, OWNER_HOST, cpu);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an index, as the cells move when they grow. */
    if (!*out || !hash_map_put(&state->cells, key, (void *)(uintptr_t)snapshot->cells.count))
        return error_no_memory(err);
    return 0;
}

static struct reading difference(struct perf_descriptor *descriptor, struct cursor *in)
{
    const struct perf_descriptor before = *descriptor;

    descriptor->count = take_u64(in);
    descriptor->enabled = take_u64(in);
    descriptor->running = take_u64(in);
    /* Only a level falls, and the file does not say which events are levels. */
    if (descriptor->count < before.count || descriptor->enabled < before.enabled ||
        descriptor->running < before.running)
        return (struct reading){.state = READING_FAILED};
    return (struct reading){
        .count = descriptor->count - before.count,
        .enabled = descriptor->enabled - before.enabled,
        .running = descriptor->running - before.running,
        .state = READING_OK,
    };
}

/*
 * perf 7.3 gives its tool events no ids. It writes their counts last, event by event, each by
 * rising CPU and thread. `*out` is NULL if the count is of no use.
 */
static int find_tool_descriptor(struct reader *reader, uint32_t cpu, uint32_t thread,
                                struct perf_descriptor **out, struct error *err)
{
    struct perf_state *state = reader->state;
    const struct perf_run *run = &state->run;
    const uint64_t place = (uint64_t)(uint16_t)cpu << 32 | thread;

    if (state->tool_event == 0 || place <= state->tool_place) {
        do
            state->tool_event++;
        while (state->tool_event <= run->event_count &&
               run->events[state->tool_event - 1].attr.type != COUNTER_TYPE_TOOL);
    }
    state->tool_place = place;

    const uint32_t event = state->tool_event - 1;
    /* The kernel's ids count up from 1. */
    const uint64_t id = UINT64_C(1) << 63 | (uint64_t)event << 48 | place;

    *out = hash_map_get(&run->descriptors, id);
    if (*out || event >= run->event_count || !is_cpu_time(&reader->setup.counters[event]))
        return 0;
    *out = arena_copy(&reader->arena, &(struct perf_descriptor){.event = event}, 1, sizeof(**out));
    return *out && hash_map_put(&state->run.descriptors, id, *out) ? 0 : error_no_memory(err);
}

static int take_stat(struct reader *reader, struct cursor in, struct error *err)
{
    struct perf_state *state = reader->state;
    const uint64_t id = take_u64(&in);
    struct perf_descriptor *descriptor = hash_map_get(&state->run.descriptors, id);
    const uint32_t cpu = take_u32(&in);
    const uint32_t thread = take_u32(&in);
    struct reading *readings;

    if (id == 0 && !descriptor && !in.failed) {
        const int result = find_tool_descriptor(reader, cpu, thread, &descriptor, err);

        if (result < 0 || !descriptor)
            return result;
    }
    if (!descriptor || (cpu != CPU_ANY && cpu >= CPU_LIMIT))
        return error_perf_damaged(err, "counts");

    const struct counter *counter = &reader->setup.counters[descriptor->event];
    const struct reading reading = difference(descriptor, &in);

    if (in.failed)
        return error_perf_damaged(err, "counts");
    /* perf 7.3 writes a task's times as zeroes that it never measured. */
    if (id == 0 && !state->run.on_cpus && descriptor->count == 0)
        return 0;
    /* Under -I, perf 6.1 writes user and system time as zeroes that it never measured. */
    if (counter_is_wall_clock(counter) || (counter->traits.scope == SCOPE_CGROUP &&
                                           state->run.interval_ns && descriptor->enabled == 0))
        return 0;

    const bool by_cpu = state->run.on_cpus || counter_is_uncore(counter);
    const int result = find_readings(reader, by_cpu ? cpu : CPU_ANY, thread, &readings, err);

    if (result == 0)
        readings[descriptor->event] = reading;
    return result;
}

static void set_states(struct reader *reader, const struct perf_run *run)
{
    struct snapshot *snapshot = &reader->snapshot;

    for (uint32_t i = 0; i < snapshot->counter_count; i++) {
        struct counter_state *state = &snapshot->counters[i];

        if (counter_is_wall_clock(&reader->setup.counters[i]))
            *state =
                (struct counter_state){.split = SPLIT_EVERYWHERE, .value = snapshot->active_ns};
        else
            *state = (struct counter_state){
                .status = run->events[i].opened || (run->events[i].attr.type == COUNTER_TYPE_TOOL &&
                                                    is_cpu_time(&reader->setup.counters[i]))
                              ? COUNTER_COUNTED
                              : COUNTER_UNSUPPORTED,
                .split = SPLIT_NONE,
            };
    }
}

static int end_round(struct reader *reader, struct cursor in, struct error *err)
{
    struct perf_state *state = reader->state;
    struct snapshot *snapshot = &reader->snapshot;

    take_u64(&in); /* whether it is the final one */
    snapshot->end_ns = take_u64(&in);
    if (in.failed || snapshot->end_ns < snapshot->start_ns)
        return error_perf_damaged(err, "times");
    snapshot->active_ns = snapshot->covered_ns = snapshot->end_ns - snapshot->start_ns;
    set_states(reader, &state->run);
    state->round_is_fresh = true;
    return perf_file_next_record(&state->perf, err);
}

/* Under -I, perf reads its counters once more after the last round; those counts have no time. */
static int perf_next(struct reader *reader, struct error *err)
{
    struct perf_state *state = reader->state;
    struct perf_file *perf = &state->perf;
    const uint64_t start_ns = reader->snapshot.end_ns;
    int result = 0;

    if (state->round_is_fresh) {
        state->round_is_fresh = false;
        return RECORDING_INTERVAL;
    }
    snapshot_clear(&reader->snapshot);
    reader->snapshot.start_ns = start_ns;
    state->tool_event = 0;
    hash_map_free(&state->cells);
    while (result == 0 && perf->record_type != RECORD_NONE) {
        if (perf->record_type == RECORD_STAT_ROUND) {
            result = end_round(reader, cursor_over(&perf->record), err);
            return result < 0 ? result : RECORDING_SNAPSHOT;
        }
        if (perf->record_type == RECORD_STAT)
            result = take_stat(reader, cursor_over(&perf->record), err);
        if (result == 0)
            result = perf_file_next_record(perf, err);
    }
    return result < 0 ? result : RECORDING_END;
}

static void perf_close(struct reader *reader)
{
    struct perf_state *state = reader->state;

    hash_map_free(&state->cells);
    hash_map_free(&state->run.descriptors);
    perf_file_close(&state->perf);
}

const struct reader_format perf_format = {
    .magic = "PERFILE2",
    .state_size = sizeof(struct perf_state),
    .open = perf_open,
    .next = perf_next,
    .close = perf_close,
};
