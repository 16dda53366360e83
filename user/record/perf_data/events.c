#include "record/perf_data/internal.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "plan/plan.h"

enum cpu_map_form {
    MAP_LIST,
    MAP_MASK,
    MAP_RANGE,
};

enum event_update {
    UPDATE_UNIT,
    UPDATE_SCALE,
    UPDATE_NAME,
    UPDATE_CPUS,
};

enum {
    CONFIG_INTERVAL_MS = 1,
    MAP_ANY_CPU = 0xffff,
};

static int take_event(struct perf_run *run, struct cursor *in, uint32_t index, uint32_t attr_size,
                      struct arena *arena, struct error *err)
{
    struct perf_event *event = &run->events[index];
    struct cursor attr = take_part(in, attr_size);

    take_bytes(&attr, &event->attr,
               attr_size < sizeof(event->attr) ? attr_size : sizeof(event->attr));

    const uint32_t id_count = take_perf_count(in);
    struct perf_descriptor *descriptors = arena_alloc(arena, id_count + 1, sizeof(*descriptors));

    if (!descriptors)
        return error_no_memory(err);
    event->name = take_perf_text(in);
    event->unit = "";
    event->scale = 1;
    event->leader = index;
    event->opened = id_count > 0;
    for (uint32_t i = 0; i < id_count && !in->failed; i++) {
        descriptors[i].event = index;
        if (!hash_map_put(&run->descriptors, take_u64(in), &descriptors[i]))
            return error_no_memory(err);
    }
    return 0;
}

static int read_events(struct perf_run *run, struct cursor in, struct arena *arena,
                       struct error *err)
{
    const uint32_t count = take_perf_count(&in);
    const uint32_t attr_size = take_u32(&in);
    int result = 0;

    if (count >= PLAN_COUNTER_LIMIT)
        return error_input(err, "this perf.data has %d events or more", PLAN_COUNTER_LIMIT);
    if (count == 0 || attr_size < PERF_ATTR_SIZE_VER0 || count > in.left / attr_size)
        return error_perf_damaged(err, "events");
    run->events = arena_alloc(arena, count, sizeof(*run->events));
    if (!run->events)
        return error_no_memory(err);
    run->event_count = count;
    for (uint32_t i = 0; i < count && result == 0; i++)
        result = take_event(run, &in, i, attr_size, arena, err);
    return result == 0 && in.failed ? error_perf_damaged(err, "events") : result;
}

static int read_groups(struct perf_run *run, struct cursor in, struct error *err)
{
    uint64_t next = 0;

    for (uint32_t left = take_perf_count(&in); left > 0 && !in.failed; left--) {
        take_perf_text(&in);

        const uint32_t leader = take_u32(&in);
        const uint64_t end = (uint64_t)leader + take_u32(&in);

        if (!cursor_require(&in, leader >= next && end <= run->event_count))
            break;
        for (next = leader; next < end; next++)
            run->events[next].leader = leader;
    }
    return in.failed ? error_perf_damaged(err, "groups") : 0;
}

static void add_cpu(struct cursor *in, struct cpu_set *cpus, uint32_t cpu)
{
    if (cpu != MAP_ANY_CPU && cursor_require(in, cpu < CPU_LIMIT))
        cpu_set_add(cpus, cpu);
}

static void take_cpu_mask(struct cursor *in, struct cpu_set *cpus)
{
    const uint32_t words = take_u16(in);
    const uint32_t bits = take_u16(in) * 8U;

    cursor_require(in, bits == 32 || bits == 64);
    if (bits == 64)
        take_u32(in); /* padding */
    for (uint32_t i = 0; i < words && !in->failed; i++) {
        for (uint64_t word = bits == 64 ? take_u64(in) : take_u32(in); word; word &= word - 1)
            add_cpu(in, cpus, i * bits + (uint32_t)__builtin_ctzll(word));
    }
}

static void take_cpu_range(struct cursor *in, struct cpu_set *cpus)
{
    take_u16(in); /* whether "any CPU" is a member too */

    const uint32_t first = take_u16(in);
    const uint32_t last = take_u16(in);

    for (uint32_t cpu = first; cpu <= last && !in->failed; cpu++)
        add_cpu(in, cpus, cpu);
}

/* False if the map holds no particular CPU. */
static bool take_cpu_map(struct cursor *in, struct cpu_set *cpus)
{
    const uint16_t form = take_u16(in);

    *cpus = (struct cpu_set){0};
    if (form == MAP_LIST) {
        for (uint32_t left = take_u16(in); left > 0 && !in->failed; left--)
            add_cpu(in, cpus, take_u16(in));
    } else if (form == MAP_MASK) {
        take_cpu_mask(in, cpus);
    } else if (cursor_require(in, form == MAP_RANGE)) {
        take_cpu_range(in, cpus);
    }
    return cpu_set_count(cpus) > 0;
}

/* False when out of memory. */
static bool take_update(struct perf_run *run, struct cursor *in, struct arena *arena)
{
    const uint64_t kind = take_u64(in);
    const struct perf_descriptor *descriptor = hash_map_get(&run->descriptors, take_u64(in));

    if (!descriptor)
        return true;

    struct perf_event *event = &run->events[descriptor->event];

    if (kind == UPDATE_UNIT && !event->unit[0]) {
        event->unit = arena_strdup(arena, take_text(in));
    } else if (kind == UPDATE_SCALE) {
        take_bytes(in, &event->scale, sizeof(event->scale));
        cursor_require(in, isfinite(event->scale));
    } else if (kind == UPDATE_CPUS) {
        event->has_cpus = take_cpu_map(in, &event->cpus);
    }
    return event->unit != NULL;
}

static void take_config(struct perf_run *run, struct cursor *in)
{
    for (uint64_t left = take_u64(in); left > 0 && !in->failed; left--) {
        const uint64_t tag = take_u64(in);
        const uint64_t value = take_u64(in);

        if (tag == CONFIG_INTERVAL_MS)
            run->interval_ns = (uint32_t)value * NS_PER_MS;
    }
}

static int read_preamble(struct perf_run *run, struct perf_file *perf, struct arena *arena,
                         struct error *err)
{
    for (;;) {
        const int result = perf_file_next_record(perf, err);
        const uint32_t type = perf->record_type;
        struct cursor in = cursor_over(&perf->record);

        if (result < 0 || type == RECORD_NONE || type == RECORD_STAT || type == RECORD_STAT_ROUND)
            return result;
        if (type == RECORD_CPU_MAP)
            run->on_cpus = take_cpu_map(&in, &run->cpus);
        else if (type == RECORD_STAT_CONFIG)
            take_config(run, &in);
        else if (type == RECORD_EVENT_UPDATE && !take_update(run, &in, arena))
            return error_no_memory(err);
        if (in.failed)
            return error_perf_damaged(err, "records");
    }
}

int perf_run_read(struct perf_run *run, struct perf_file *perf, struct arena *arena,
                  struct error *err)
{
    int result = read_events(run, perf_feature(perf, FEATURE_EVENTS), arena, err);

    if (result == 0)
        result = read_groups(run, perf_feature(perf, FEATURE_GROUPS), err);
    return result < 0 ? result : read_preamble(run, perf, arena, err);
}
