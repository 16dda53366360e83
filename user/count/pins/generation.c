/* This process's own generation: pinning it, and journalling what is taken out of it. */
#include <bpf/bpf.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "count/pins/internal.h"

#define LONGEST_RENEWAL_PAUSE_NS (60 * NS_PER_SECOND)

/* A tail call from a program with functions needs the JIT's help: on arm64, since Linux 6.0. */
static bool can_hand_over(void)
{
#ifdef __x86_64__
    return true;
#else
    /* That has no probe of its own, and this map type came one release later. */
    return libbpf_probe_bpf_map_type(BPF_MAP_TYPE_USER_RINGBUF, NULL) > 0;
#endif
}

void generation_configure(const struct pins *pins, struct tally_config *config)
{
    if (!pins || pins->abandoned)
        return;
    config->generation = pins->number;
    config->takes_over = pins->predecessors.count > 0 && can_hand_over();
    config->times_charges = true; /* that is where it looks at the time */
}

static bool is_described(const struct bpf_counters *counters, uint32_t counter)
{
    return counters->layouts[counter].method != METHOD_NONE;
}

static void describe_counters(struct description *description, const struct bpf_counters *counters)
{
    const struct source_context *context = counters->context;

    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        const struct counter_layout *layout = &counters->layouts[i];
        const uint32_t leader_word = counters->layouts[context->setups[i].leader].word;
        const bool timed = layout->times == TIMES_OF_LEADER;

        if (is_described(counters, i))
            description->counters[description->counter_count++] = (struct described_counter){
                .fingerprint = counter_fingerprint(&context->options->counters[i]),
                .word = layout->word,
                .enabled_word = timed ? leader_word + 1 : ENTRY_NS,
                .running_word = timed ? leader_word + 2 : ENTRY_NS,
                .lacks_times = !timed && layout->times != TIMES_OF_SLICE,
            };
    }
}

static void describe_entry(struct description *description, const struct tally_program *program,
                           enum state_entry kind, struct described_entry first)
{
    for (uint16_t buffer = 0; buffer < 2; buffer++) {
        const char *entry = (const char *)program_state_entry(program, 0, kind + buffer);

        description->entries[description->entry_count++] = (struct described_entry){
            (uint32_t)(entry - program->states), buffer, first.more, first.owner,
            first.owner_id_offset + buffer * sizeof(uint64_t)};
    }
}

static void describe(struct description *description, const struct bpf_counters *counters)
{
    const struct tally_program *program = counters->program;
    const size_t signals =
        (size_t)((const char *)program_signals(program) - (const char *)program->skeleton->bss);

    *description = (struct description){
        .format = PIN_FORMAT,
        .entry_words = counters->config.entry_words,
        .cpu_limit = counters->cpu_limit,
        .state_size = (uint32_t)program->state_size,
        .counting_offset = offsetof(struct cpu_state, counting),
        .shared_offset = offsetof(struct cpu_state, shared_with_unknown),
        .failed_reads_offset = offsetof(struct cpu_state, statistics.failed_reads),
        .lost_events_offset =
            (uint32_t)(signals + offsetof(struct tally_signals, lost_cgroup_events)),
        .expired_offset = (uint32_t)(signals + offsetof(struct tally_signals, expired_ns)),
    };
    describe_entry(description, program, STATE_IDLE, (struct described_entry){.owner = OWNER_IDLE});
    describe_entry(description, program, STATE_OVERFLOW,
                   (struct described_entry){.owner = OWNER_OVERFLOW});
    describe_entry(
        description, program, STATE_QUIET,
        (struct described_entry){.owner_id_offset = offsetof(struct cpu_state, quiet_owner_id)});
    if (counters->config.direct_mapped)
        describe_entry(description, program, STATE_DIRECT_MAPPED,
                       (struct described_entry){
                           .more = (uint16_t)(counters->config.direct_mapped - 1),
                           .owner_id_offset = offsetof(struct cpu_state, direct_mapped_ids)});
    describe_counters(description, counters);
}

/* That folder goes when the CPU does, and sysfs hands out inode numbers in rising order. */
uint64_t cpu_online_stamp(const struct bpf_counters *counters, uint32_t cpu)
{
    char path[PATH_MAX];
    struct stat folder;

    snprintf(path, sizeof(path), "%s/devices/system/cpu/cpu%u/topology",
             counters->context->options->roots.sysfs, cpu);
    return stat(path, &folder) == 0 ? folder.st_ino : 0;
}

void generation_note_cpu(struct pins *pins, const struct bpf_counters *counters, uint32_t cpu)
{
    if (!pins_hold(pins))
        return;

    struct description *description = description_of(&pins->description);
    const uint64_t stamp = cpu_online_stamp(counters, cpu);

    description->newest_cpu_stamp = MAX(description->newest_cpu_stamp, stamp);
}

static int pin_program(const struct pins *pins, const struct tally_program *program)
{
    const struct tally_bpf *skeleton = program->skeleton;
    const struct {
        const char *name;
        int fd;
    } objects[] = {
        {"entries-0", bpf_map__fd(skeleton->maps.entries_0)},
        {"entries-1", bpf_map__fd(skeleton->maps.entries_1)},
        {"states", bpf_map__fd(skeleton->maps.states)},
        {"signals", bpf_map__fd(skeleton->maps.bss)},
        {"cgroup-events", bpf_map__fd(skeleton->maps.cgroup_events)},
        {"control", bpf_program__fd(skeleton->progs.cgtally_control)},
    };
    int result = generation_make_folder(pins);

    for (size_t i = 0; i < LENGTH_OF(objects) && result == 0; i++)
        result = pin_object(pins, objects[i].fd, "%s", objects[i].name);
    for (int i = 0; i <= skeleton->skeleton->prog_cnt && result == 0; i++) {
        const struct bpf_link *link = i < skeleton->skeleton->prog_cnt
                                          ? *skeleton->skeleton->progs[i].link
                                          : program->transfer_link;

        result = link ? pin_object(pins, bpf_link__fd(link), "link-%d", i) : 0;
    }
    return result;
}

void generation_pin(struct pins *pins, const struct bpf_counters *counters, double dispatch_ns)
{
    if (!pins || pins->abandoned || pins_hold(pins))
        return;

    const size_t size = sizeof(struct description) + counters->context->options->counter_count *
                                                         sizeof(struct described_counter);
    const int fd = shared_memory_create(&pins->description, size);
    int result = MIN(fd, 0);
    char why[PATH_MAX + 64];

    if (result == 0) {
        describe(description_of(&pins->description), counters);
        description_of(&pins->description)->lineage = pins->lineage;
        description_of(&pins->description)->dispatch_ns = (uint64_t)dispatch_ns;
        CPU_SET_FOR_EACH(cpu, &counters->open)
            generation_note_cpu(pins, counters, cpu);
        generation_renew(pins, counters);
        result = pin_program(pins, counters->program);
        result = result < 0 ? result : pin_object(pins, fd, "%s", "description");
        close(fd);
    }
    if (result == 0)
        return;
    snprintf(why, sizeof(why), "cannot pin in %s: %s", pins->path, strerror(-result));
    pins_abandon(pins, why);
}

/* Nothing is published through the two times: each is a plain number, stored whole. */
uint64_t generation_renew(struct pins *pins, const struct bpf_counters *counters)
{
    if (!pins || !counters->config.generation)
        return TIME_NEVER;

    struct tally_signals *signals = program_signals(counters->program);
    const uint64_t pause_ns = MIN(pins->timeout_ns / 4, LONGEST_RENEWAL_PAUSE_NS);
    const uint64_t next_ns = clock_now_ns() + pause_ns;

    __atomic_store_n(&signals->read_by_ns,
                     next_ns + pins->timeout_ns - (uint64_t)counters->clock_offset_ns,
                     __ATOMIC_RELAXED);
    /* This very process was stopped for that long. */
    if (__atomic_exchange_n(&signals->expired_ns, 0, __ATOMIC_SEQ_CST)) {
        CPU_SET_FOR_EACH(cpu, &counters->open) {
            if (!program_cpu_state(counters->program, cpu)->counting &&
                program_control(counters->program, cpu, CONTROL_START, 0) == 0)
                counters->by_cpu[cpu].flush_failed = true;
        }
    }
    return next_ns;
}

static void keep(struct pins *pins, enum record_kind kind, const void *body, size_t size)
{
    const uint64_t padding = 0;

    if (!pins_hold(pins))
        return;
    journal_add(pins, &(struct record_header){kind, (uint32_t)size}, sizeof(struct record_header));
    journal_add(pins, body, size);
    journal_add(pins, &padding, roundup(size, sizeof(padding)) - size);
    journal_commit(pins, 0);
}

void generation_keep_event(struct pins *pins, const struct cgroup_event *event)
{
    keep(pins, RECORD_EVENT, event, offsetof(struct cgroup_event, name) + strlen(event->name) + 1);
}

void generation_keep_lost_events(struct pins *pins, uint64_t count)
{
    if (count > 0)
        keep(pins, RECORD_LOST_EVENTS, &count, sizeof(count));
}

static void add_array(struct pins *pins, enum record_kind kind, const void *items, size_t size)
{
    if (size == 0 || !pins_hold(pins))
        return;
    journal_add(pins, &(struct record_header){kind, (uint32_t)size}, sizeof(struct record_header));
    journal_add(pins, items, size);
}

void generation_keep_waits(struct pins *pins, const struct wait_trace *trace)
{
    add_array(pins, RECORD_WAIT_CAUSES, trace->causes.items,
              trace->causes.count * sizeof(struct wait_cause));
    add_array(pins, RECORD_WAIT_BUCKETS, trace->buckets.items,
              trace->buckets.count * sizeof(struct wait_bucket));
}

struct peeker {
    struct pins *pins;
    entry_visitor *visit;
    void *context;
};

static int note_key(void *context, const struct task_entry_key *key, const uint64_t *entry)
{
    const struct peeker *peeker = context;

    return array_push(&peeker->pins->peeked, key->cgroup)
               ? peeker->visit(peeker->context, key, entry)
               : -ENOMEM;
}

static int entries_map(const struct tally_program *program, uint32_t buffer)
{
    return bpf_map__fd(buffer ? program->skeleton->maps.entries_1
                              : program->skeleton->maps.entries_0);
}

int generation_peek_entries(struct pins *pins, const struct tally_program *program, uint32_t buffer,
                            entry_visitor *visit, void *context)
{
    /* The flush has ordered every CPU's additions to this count before us. */
    if (__atomic_exchange_n(&program_signals(program)->entries[buffer], 0, __ATOMIC_RELAXED) == 0)
        return 0;
    return entries_peek(entries_map(program, buffer), program->options.config.entry_words, note_key,
                        &(struct peeker){pins, visit, context});
}

static void keep_cell(struct pins *pins, const struct bpf_counters *counters, size_t index)
{
    const struct snapshot *snapshot = counters->context->snapshot;
    const struct cell *cell = &snapshot->cells.items[index];
    const struct reading *readings = snapshot_readings(snapshot, index);
    const struct cgroup *cgroup = cgroup_tree_find(&counters->context->watch->tree, cell->owner);
    const struct journal_cell head = {
        cell->owner, cgroup && cgroup->parent ? cgroup->parent->id : 0, cell->cpu, cell->shared};
    const size_t size = sizeof(head) + description_of(&pins->description)->counter_count *
                                           sizeof(struct journal_reading);

    journal_add(pins, &(struct record_header){RECORD_CELL, (uint32_t)size},
                sizeof(struct record_header));
    journal_add(pins, &head, sizeof(head));
    for (uint32_t i = 0; i < snapshot->counter_count; i++) {
        struct journal_reading reading = {readings[i].count, readings[i].enabled,
                                          readings[i].running};

        if (readings[i].state != READING_OK)
            reading.running = readings[i].state == READING_FAILED ? JOURNAL_FAILED : JOURNAL_ABSENT;
        if (is_described(counters, i))
            journal_add(pins, &reading, sizeof(reading));
    }
}

int generation_keep_cells(struct pins *pins, const struct bpf_counters *counters, uint32_t buffer,
                          size_t first)
{
    uint32_t count = (uint32_t)pins->peeked.count;

    for (size_t i = first; i < counters->context->snapshot->cells.count && pins_hold(pins); i++)
        keep_cell(pins, counters, i);
    journal_commit(pins, buffer + 1);
    pins->peeked.count = 0;
    if (count > 0 && bpf_map_delete_batch(entries_map(counters->program, buffer),
                                          pins->peeked.items, &count, NULL) < 0)
        return -errno;
    bpf_clear_state_entries(counters, buffer);
    journal_commit(pins, 0);
    return 0;
}
