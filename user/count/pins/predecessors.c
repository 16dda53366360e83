/* The earlier generations: taking the CPUs over from them, and reading what they have counted. */
#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "count/pins/internal.h"

#define NO_COUNTER UINT32_MAX

static int open_map(const struct pins *pins, const struct predecessor *predecessor,
                    const char *name, struct bpf_map_info *info)
{
    const int fd = pinned_open(pins, predecessor->number, "%s", name);
    uint32_t size = sizeof(*info);

    *info = (struct bpf_map_info){0};
    if (fd >= 0)
        bpf_obj_get_info_by_fd(fd, info, &size);
    return fd;
}

int predecessor_open(const struct pins *pins, struct predecessor *predecessor)
{
    struct bpf_map_info info;
    int result =
        shared_memory_open(&predecessor->states, open_map(pins, predecessor, "states", &info));

    if (result == 0)
        result = shared_memory_open(&predecessor->signals,
                                    open_map(pins, predecessor, "signals", &info));
    if (result == 0 && !description_is_sound(description_of(&predecessor->description),
                                             predecessor->description.size,
                                             predecessor->states.size, predecessor->signals.size))
        result = -EBADMSG;
    for (uint32_t buffer = 0; buffer < 2 && result == 0; buffer++) {
        const uint32_t words = description_of(&predecessor->description)->entry_words;

        predecessor->entries[buffer] =
            open_map(pins, predecessor, buffer ? "entries-1" : "entries-0", &info);
        result = MIN(predecessor->entries[buffer], 0);
        if (result == 0 && (info.key_size != sizeof(struct entry_key) ||
                            info.value_size != words * sizeof(uint64_t)))
            result = -EBADMSG;
    }
    if (result < 0)
        return result;
    predecessor->ring = open_map(pins, predecessor, "cgroup-events", &info);
    predecessor->ring_size = info.max_entries;
    if (predecessor->ring >= 0 && info.type != BPF_MAP_TYPE_RINGBUF)
        return -EBADMSG;
    return MIN(predecessor->ring, 0);
}

void predecessors_close(struct pins *pins)
{
    ARRAY_FOR_EACH(predecessor, &pins->predecessors) {
        shared_memory_close(&predecessor->description);
        shared_memory_close(&predecessor->states);
        shared_memory_close(&predecessor->signals);
        file_close(&predecessor->entries[0]);
        file_close(&predecessor->entries[1]);
        file_close(&predecessor->ring);
        buffer_free(&predecessor->journal);
    }
    array_free(&pins->predecessors);
}

bool generation_inherit_cost(const struct pins *pins, double *dispatch_ns)
{
    if (!pins || pins->predecessors.count == 0)
        return false;
    *dispatch_ns = (double)description_of(&pins->predecessors.items[0].description)->dispatch_ns;
    return true;
}

static const char *state_of(const struct predecessor *predecessor, uint32_t cpu)
{
    return predecessor->states.bytes +
           (size_t)cpu * description_of(&predecessor->description)->state_size;
}

/* The programs may still be running, so each word is loaded whole. */
static uint64_t load_word(const char *base, uint64_t offset)
{
    return __atomic_load_n((const uint64_t *)(base + offset), __ATOMIC_RELAXED);
}

static bool is_counting(const struct predecessor *predecessor, uint32_t cpu)
{
    const struct description *description = description_of(&predecessor->description);

    return cpu < description->cpu_limit &&
           __atomic_load_n(
               (const uint32_t *)(state_of(predecessor, cpu) + description->counting_offset),
               __ATOMIC_RELAXED);
}

/* A generation takes CONTROL_HAND_OVER with any number but its own for a stop. */
static void stop_cpu(const struct pins *pins, const struct predecessor *predecessor, uint32_t cpu)
{
    int control = pinned_open(pins, predecessor->number, "%s", "control");

    if (control >= 0)
        program_run(control, cpu, CONTROL_HAND_OVER, pins->number);
    file_close(&control);
}

/* Returns false if our program cannot call the other. */
static bool aim_at(const struct pins *pins, const struct tally_program *program,
                   const struct predecessor *predecessor)
{
    const uint32_t key = 0;
    int control = pinned_open(pins, predecessor->number, "%s", "control");
    const bool aimed = control >= 0 && program->options.config.takes_over &&
                       bpf_map_update_elem(bpf_map__fd(program->skeleton->maps.predecessor), &key,
                                           &control, 0) == 0;

    file_close(&control);
    return aimed;
}

int64_t generation_start_cpu(struct pins *pins, const struct tally_program *program, uint32_t cpu)
{
    for (size_t i = 0; pins && !pins->succeeded && i < pins->predecessors.count; i++) {
        const struct predecessor *predecessor = &pins->predecessors.items[i];

        if (!is_counting(predecessor, cpu))
            continue;
        cpu_set_add(&pins->taken_over, cpu);
        if (aim_at(pins, program, predecessor))
            return program_control(program, cpu, CONTROL_HAND_OVER, pins->number);
        stop_cpu(pins, predecessor, cpu);
    }
    return program_control(program, cpu, CONTROL_START, 0);
}

void generation_end_predecessors(struct pins *pins, const struct tally_program *program)
{
    const uint32_t key = 0;

    if (!pins || pins->succeeded)
        return;
    pins->succeeded = true;
    ARRAY_FOR_EACH(predecessor, &pins->predecessors) {
        for (uint32_t cpu = 0; cpu < description_of(&predecessor->description)->cpu_limit; cpu++) {
            if (is_counting(predecessor, cpu))
                stop_cpu(pins, predecessor, cpu);
        }
        /* With the programs go the perf events that they hold. */
        generation_unpin(pins, predecessor->number, "link-");
        generation_unpin(pins, predecessor->number, "control");
    }
    bpf_map_delete_elem(bpf_map__fd(program->skeleton->maps.predecessor), &key);
}

/* libbpf's reader would consume the records. The layout is that of the kernel's ringbuf.rst. */
static int peek_ring(const struct predecessor *predecessor, cgroup_event_visitor *visit,
                     void *context)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), size = predecessor->ring_size;
    uintptr_t *consumer = mmap(NULL, page, PROT_READ, MAP_SHARED, predecessor->ring, 0);
    char *producer =
        mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED, predecessor->ring, (off_t)page);
    int result = consumer == MAP_FAILED || producer == MAP_FAILED ? -ENOMEM : 0;
    /* These loads pair with the kernel's releases of the position and of each length. */
    const uintptr_t end =
        result < 0 ? 0 : __atomic_load_n((const uintptr_t *)producer, __ATOMIC_ACQUIRE);

    for (uintptr_t at = result < 0 ? 0 : *consumer; at < end && result == 0;) {
        const char *record = producer + page + at % size;
        const uint32_t header = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);
        const uint32_t length = header & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;

        /* What is being written now goes to our own ring as well. */
        if (header & BPF_RINGBUF_BUSY_BIT)
            break;
        if (header == length && length > offsetof(struct cgroup_event, name))
            result = visit(context, (const struct cgroup_event *)(record + BPF_RINGBUF_HDR_SZ));
        at += roundup(length + BPF_RINGBUF_HDR_SZ, sizeof(uint64_t));
    }
    if (consumer != MAP_FAILED)
        munmap(consumer, page);
    if (producer != MAP_FAILED)
        munmap(producer, page + 2 * size);
    return result;
}

int predecessors_poll_events(struct pins *pins, cgroup_event_visitor *visit, void *context,
                             uint64_t *lost)
{
    struct record_visitor visitor = {.event = visit, .context = context};
    int result = 0;

    if (!pins || pins->events_polled)
        return 0;
    pins->events_polled = true;
    ARRAY_FOR_EACH(predecessor, &pins->predecessors) {
        const struct description *description = description_of(&predecessor->description);

        if (predecessor->saved || result < 0)
            continue;
        result = records_visit(&predecessor->journal, description->counter_count, &visitor);
        if (result == 0)
            result = peek_ring(predecessor, visit, context);
        *lost += load_word(predecessor->signals.bytes, description->lost_events_offset);
    }
    *lost += visitor.lost_events;
    return result;
}

struct cell_reader {
    struct bpf_counters *counters;
    const struct description *description;
    uint32_t *described; /* for each of the plan's counters: its index there, or NO_COUNTER */
    bool *lacking;       /* likewise: some generation did not count it */
};

static struct reading *add_cell(const struct cell_reader *reader, uint64_t owner,
                                uint64_t parent_id, uint32_t cpu, bool shared)
{
    const struct source_context *context = reader->counters->context;

    if (owner != OWNER_HOST && owner < OWNER_OUTSIDE)
        owner = bpf_owner_of_entry(context->watch, owner, parent_id);

    struct reading *readings = snapshot_add_cell(context->snapshot, owner, cpu);

    if (!readings || !array_push(&reader->counters->ran, owner))
        return NULL;
    snapshot_last_cell(context->snapshot)->shared = shared;
    /* There was one at least. */
    context->snapshot->health.overflow_slices += owner == OWNER_OVERFLOW;
    return readings;
}

/* The index in the description of a counter that is counted on this CPU, or NO_COUNTER. */
static uint32_t described_on(const struct cell_reader *reader, uint32_t counter, uint32_t cpu)
{
    return cpu_set_has(&reader->counters->context->options->counters[counter].cpus, cpu)
               ? reader->described[counter]
               : NO_COUNTER;
}

static int add_journal_cell(void *context, const struct journal_cell *cell)
{
    const struct cell_reader *reader = context;
    struct reading *readings =
        add_cell(reader, cell->owner, cell->parent_id, cell->cpu, cell->shared);

    for (uint32_t i = 0; readings && i < reader->counters->context->options->counter_count; i++) {
        const uint32_t index = described_on(reader, i, cell->cpu);
        const struct journal_reading *kept = index == NO_COUNTER ? NULL : &cell->readings[index];

        if (kept && kept->running == JOURNAL_FAILED)
            readings[i].state = READING_FAILED;
        else if (kept && kept->running != JOURNAL_ABSENT)
            readings[i] = (struct reading){kept->count, kept->enabled, kept->running, READING_OK};
    }
    return readings ? 0 : -ENOMEM;
}

static int add_entry(const struct cell_reader *reader, struct entry_key key, const uint64_t *entry)
{
    struct reading *readings =
        add_cell(reader, key.cgroup_id, entry[ENTRY_PARENT_ID], key.cpu, entry[ENTRY_SHARED]);

    for (uint32_t i = 0; readings && i < reader->counters->context->options->counter_count; i++) {
        const uint32_t index = described_on(reader, i, key.cpu);

        if (index == NO_COUNTER)
            continue;

        const struct described_counter *counter = &reader->description->counters[index];

        readings[i] = (struct reading){entry[counter->word], entry[counter->enabled_word],
                                       entry[counter->running_word], READING_OK};
        reader->lacking[i] |= counter->lacks_times;
    }
    return readings ? 0 : -ENOMEM;
}

static int add_map_entry(void *context, const struct task_entry_key *key, const uint64_t *entry)
{
    return add_entry(context, key->cgroup, entry);
}

static int add_state_entries(const struct cell_reader *reader, const char *state, uint32_t cpu,
                             uint32_t buffer)
{
    const struct description *description = reader->description;
    int result = 0;

    for (uint32_t i = 0; i < description->entry_count && result == 0; i++) {
        const struct described_entry *described = &description->entries[i];

        for (size_t n = 0; described->buffer == buffer && n <= described->more && result == 0;
             n++) {
            const uint64_t *entry =
                (const uint64_t *)(state + described->offset) + 2 * n * description->entry_words;
            const uint64_t id = described->owner ? described->owner
                                                 : load_word(state + 2 * n * sizeof(uint64_t),
                                                             described->owner_id_offset);

            if (entry[ENTRY_NS] || entry[ENTRY_SHARED])
                result = add_entry(
                    reader, (struct entry_key){id == TALLY_IDLE_ID ? OWNER_IDLE : id, cpu}, entry);
        }
    }
    if (result == 0 && ((const uint32_t *)(state + description->shared_offset))[buffer] &&
        !add_cell(reader, OWNER_HOST, 0, cpu, true))
        return -ENOMEM;
    return result;
}

static void match_counters(struct pins *pins, const struct cell_reader *reader)
{
    const struct collector_options *options = reader->counters->context->options;
    const struct description *description = reader->description;
    uint32_t matched = 0;

    for (uint32_t i = 0; i < options->counter_count; i++) {
        const uint64_t fingerprint = counter_fingerprint(&options->counters[i]);

        reader->described[i] = NO_COUNTER;
        if (reader->counters->layouts[i].method == METHOD_NONE)
            continue;
        for (uint32_t index = 0; index < description->counter_count; index++) {
            if (description->counters[index].fingerprint == fingerprint)
                reader->described[i] = index;
        }
        reader->lacking[i] |= reader->described[i] == NO_COUNTER;
        pins->outage.lacks_counters |= reader->described[i] == NO_COUNTER;
        matched += reader->described[i] != NO_COUNTER;
    }
    pins->outage.lacks_counters |= matched < description->counter_count;
}

/* Its CPUs have stopped, and the calls that stopped them have ordered their stores before us. */
static int add_predecessor(struct pins *pins, const struct predecessor *predecessor,
                           struct cell_reader *reader)
{
    const struct description *description = description_of(&predecessor->description);
    const uint64_t expired_ns = load_word(predecessor->signals.bytes, description->expired_offset);

    reader->description = description;
    match_counters(pins, reader);
    if (expired_ns && !pins->outage.expired_ns)
        pins->outage.expired_ns = expired_ns + (uint64_t)reader->counters->clock_offset_ns;

    int result = records_visit(
        &predecessor->journal, description->counter_count,
        &(struct record_visitor){.cell = add_journal_cell,
                                 .context = reader,
                                 .waits = &reader->counters->context->snapshot->waits});

    for (uint32_t buffer = 0; buffer < 2 && result == 0; buffer++) {
        if (description->committed % 4 == buffer + 1)
            continue;
        result = entries_peek(predecessor->entries[buffer], description->entry_words, add_map_entry,
                              reader);
        for (uint32_t cpu = 0; cpu < description->cpu_limit && result == 0; cpu++)
            result = add_state_entries(reader, state_of(predecessor, cpu), cpu, buffer);
    }
    for (uint32_t cpu = 0; cpu < description->cpu_limit; cpu++) {
        /* Counters do not outlive their CPU's going offline, and nobody opened them again. */
        if (load_word(state_of(predecessor, cpu), description->failed_reads_offset) ||
            cpu_online_stamp(reader->counters, cpu) > description->newest_cpu_stamp)
            cpu_set_remove(&pins->taken_over, cpu);
    }
    return result;
}

/* What was not counted all through the outage leaves every cgroup's total incomplete. */
static int mark_holes(const struct pins *pins, const struct cell_reader *reader)
{
    const struct bpf_counters *counters = reader->counters;
    const struct collector_options *options = counters->context->options;

    CPU_SET_FOR_EACH(cpu, &counters->open) {
        const bool whole = cpu_set_has(&pins->taken_over, cpu) && !pins->outage.expired_ns;
        struct reading *readings = NULL;

        for (uint32_t i = 0; i < options->counter_count; i++) {
            if (counters->layouts[i].method == METHOD_NONE || (whole && !reader->lacking[i]) ||
                !cpu_set_has(&options->counters[i].cpus, cpu))
                continue;
            readings = readings ? readings : add_cell(reader, OWNER_HOST, 0, cpu, false);
            if (!readings)
                return -ENOMEM;
            readings[i].state = READING_FAILED;
        }
        counters->context->snapshot->health.failed_reads += !whole && !pins->outage.expired_ns;
    }
    return 0;
}

int predecessors_add_cells(struct pins *pins, struct bpf_counters *counters)
{
    if (!pins || !pins->succeeded || pins->predecessors.count == 0)
        return 0;

    const size_t count = (size_t)counters->context->options->counter_count + 1;
    struct cell_reader reader = {counters, .described = calloc(count, sizeof(uint32_t)),
                                 .lacking = calloc(count, sizeof(bool))};
    int result = reader.described && reader.lacking ? 0 : -ENOMEM;

    ARRAY_FOR_EACH(predecessor, &pins->predecessors) {
        if (result == 0 && !predecessor->saved)
            result = add_predecessor(pins, predecessor, &reader);
    }
    if (result == 0)
        result = mark_holes(pins, &reader);
    free(reader.described);
    free(reader.lacking);
    generations_limit(pins);
    predecessors_close(pins);
    return result;
}
