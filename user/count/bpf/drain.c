/*
 * Moves what the BPF programs wrote into the tree and the snapshot. Every plain access to a CPU's
 * state here is to the buffer that it has left, and is ordered by the flush (see layout.h).
 */
#include "count/bpf/counters.h"

#include <string.h>

#include "count/pins/generation.h"

#include "count/bpf/task_namer.h"
#include "count/bpf/waits.h"

static int apply_cgroup_event(void *context, const struct cgroup_event *event)
{
    const struct bpf_counters *counters = context;
    const struct source_context *source = counters->context;
    const uint64_t time_ns = event->time_ns + (uint64_t)counters->clock_offset_ns;
    struct cgroup_watch *watch = source->watch;
    const bool birth_missed =
        event->kind != CGROUP_EVENT_MKDIR && !cgroup_tree_find(&watch->tree, event->id);
    struct cgroup *cgroup;
    /* Even a death names such a cgroup. What it counted before this snapshot is its parent's. */
    const int result =
        cgroup_watch_add(watch, event->id, event->parent_id, event->name,
                         birth_missed ? source->snapshot->start_ns : time_ns, &cgroup);

    if (result < 0 || !cgroup) {
        /* In a partial tree, one without a place is simply out of sight. */
        source->snapshot->health.lost_names +=
            !watch->tree.partial && event->kind == CGROUP_EVENT_MKDIR;
        return result;
    }
    cgroup->by_scan |= birth_missed;
    if (event->kind == CGROUP_EVENT_RMDIR)
        return cgroup_watch_remove(watch, cgroup, time_ns);
    return event->kind == CGROUP_EVENT_RENAME ? cgroup_watch_rename(watch, cgroup, event->name) : 0;
}

static int keep_and_apply(void *context, const struct cgroup_event *event)
{
    generation_keep_event(((const struct bpf_counters *)context)->pins, event);
    return apply_cgroup_event(context, event);
}

int bpf_poll_cgroup_events(struct bpf_counters *counters, struct error *err)
{
    struct source_context *context = counters->context;
    /* A plain count, which publishes nothing else. */
    uint64_t lost = __atomic_exchange_n(&program_signals(counters->program)->lost_cgroup_events, 0,
                                        __ATOMIC_RELAXED);

    /* Without a tree only wake-ups come. */
    if (context->watch)
        context->watch->batch_ns = clock_now_ns();

    generation_keep_lost_events(counters->pins, lost);

    int result = predecessors_poll_events(counters->pins, apply_cgroup_event, counters, &lost);

    if (result == 0)
        result = program_poll_cgroup_events(counters->program, keep_and_apply, counters);
    if (result < 0)
        return error_system(err, -result, "cannot keep up with the cgroups' names");
    context->snapshot->health.lost_names += lost;
    return lost ? cgroup_watch_rescan(context->watch, context->snapshot->start_ns, err) : 0;
}

uint64_t bpf_owner_of_entry(const struct cgroup_watch *watch, uint64_t id, uint64_t parent_id)
{
    if (!watch)
        return OWNER_HOST;
    if (cgroup_tree_find(&watch->tree, id))
        return id;
    if (cgroup_tree_find(&watch->tree, parent_id))
        return parent_id;
    return watch->tree.partial ? OWNER_OUTSIDE : watch->tree.root->id;
}

struct buffer_reader {
    struct bpf_counters *counters;
    uint32_t buffer;
    struct task_namer namer;
    bool loads_only; /* the entry is from a remote flush, which reads no PMU */
};

static bool read_failed(const struct buffer_reader *reader, uint32_t cpu, uint32_t counter)
{
    const struct bpf_counters *counters = reader->counters;
    const uint32_t leader = counters->context->setups[counter].leader;
    const uint64_t *failed =
        program_state_entry(counters->program, cpu, STATE_FAILED + reader->buffer);
    const struct counter_layout *layout = &counters->layouts[counter];

    return failed[layout->word] ||
           (layout->times != TIMES_OF_SLICE && failed[counters->layouts[leader].word]) ||
           (layout->times == TIMES_OF_CPU &&
            counters->by_cpu[cpu].times[leader].state == READING_FAILED);
}

static bool counts_on(const struct bpf_counters *counters, uint32_t counter, uint32_t cpu)
{
    return counters->layouts[counter].method != METHOD_NONE &&
           cpu_set_has(&counters->context->options->counters[counter].cpus, cpu);
}

static int add_entry(const struct buffer_reader *reader, uint64_t owner, uint32_t cpu,
                     const uint64_t *entry)
{
    const struct bpf_counters *counters = reader->counters;
    const struct source_context *context = counters->context;
    /* Beside tasks, idle time must be told from that of the tasks which found no room. */
    const bool is_split = context->watch || (owner == OWNER_IDLE && context->options->task_split);
    struct reading *readings =
        snapshot_add_cell(context->snapshot, is_split ? owner : OWNER_HOST, cpu);

    if (!readings || !array_push(&reader->counters->ran, owner))
        return -ENOMEM;
    snapshot_last_cell(context->snapshot)->shared = context->watch && entry[ENTRY_SHARED];
    reader->counters->charged_ns += entry[ENTRY_NS];
    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        const uint32_t leader = context->setups[i].leader;
        const bool needs_its_cpu = counters->layouts[i].method >= METHOD_HELPER ||
                                   counters->layouts[i].times != TIMES_OF_SLICE;

        if (!counts_on(counters, i, cpu) || (reader->loads_only && needs_its_cpu))
            continue;
        readings[i] = entry_reading(&counters->layouts[i], &counters->layouts[leader], entry,
                                    &counters->by_cpu[cpu].times[leader]);
        /* It ran, and nothing was read: that is no zero. */
        if (readings[i].count == 0 && read_failed(reader, cpu, i))
            readings[i] = (struct reading){0, entry[ENTRY_NS], 0, READING_OK};
    }
    return 0;
}

static int add_cgroup_entry(void *context, const struct task_entry_key *key, const uint64_t *entry)
{
    struct buffer_reader *reader = context;
    const struct source_context *source = reader->counters->context;
    const uint64_t owner =
        bpf_owner_of_entry(source->watch, key->cgroup.cgroup_id, entry[ENTRY_PARENT_ID]);
    const int result = add_entry(reader, owner, key->cgroup.cpu, entry);

    /* What runs outside a partial tree is none of our business. */
    if (result < 0 || key->process.id == 0 || owner == OWNER_OUTSIDE)
        return result;
    return task_namer_name(&reader->namer, source->snapshot, key,
                           entry[reader->counters->config.task_word]);
}

static int add_state_entry(const struct buffer_reader *reader, uint64_t owner, uint32_t cpu,
                           enum state_entry kind)
{
    const uint64_t *entry =
        program_state_entry(reader->counters->program, cpu, kind + reader->buffer);

    return entry[ENTRY_NS] || entry[ENTRY_SHARED] ? add_entry(reader, owner, cpu, entry) : 0;
}

static void clear_state_entry(const struct bpf_counters *counters, uint32_t cpu, uint32_t entry)
{
    memset(program_state_entry(counters->program, cpu, entry), 0,
           counters->config.entry_words * sizeof(uint64_t));
}

void bpf_clear_state_entries(const struct bpf_counters *counters, uint32_t buffer)
{
    for (uint32_t cpu = 0; cpu < counters->cpu_limit; cpu++) {
        struct cpu_state *state = program_cpu_state(counters->program, cpu);

        clear_state_entry(counters, cpu, STATE_IDLE + buffer);
        clear_state_entry(counters, cpu, STATE_OVERFLOW + buffer);
        clear_state_entry(counters, cpu, STATE_QUIET + buffer);
        for (uint32_t i = 0; i < counters->config.direct_mapped; i++) {
            if (state->direct_mapped_ids[2 * i + buffer] == 0)
                continue;
            clear_state_entry(counters, cpu, STATE_DIRECT_MAPPED + 2 * i + buffer);
            state->direct_mapped_ids[2 * i + buffer] = 0;
        }
    }
}

static int add_direct_mapped_entries(const struct buffer_reader *reader, uint32_t cpu)
{
    const struct bpf_counters *counters = reader->counters;
    const struct cpu_state *state = program_cpu_state(counters->program, cpu);
    int result = 0;

    for (uint32_t i = 0; i < counters->config.direct_mapped && result == 0; i++) {
        const uint64_t id = state->direct_mapped_ids[2 * i + reader->buffer];
        const uint64_t *entry = program_state_entry(counters->program, cpu,
                                                    STATE_DIRECT_MAPPED + 2 * i + reader->buffer);

        if (id)
            result = add_entry(
                reader, bpf_owner_of_entry(counters->context->watch, id, entry[ENTRY_PARENT_ID]),
                cpu, entry);
    }
    return result;
}

static int add_quiet_entry(const struct buffer_reader *reader, uint32_t cpu)
{
    const struct tally_program *program = reader->counters->program;
    const uint64_t id = program_cpu_state(program, cpu)->quiet_owner_id[reader->buffer];
    const uint64_t parent_id =
        program_state_entry(program, cpu, STATE_QUIET + reader->buffer)[ENTRY_PARENT_ID];
    const uint64_t owner =
        id == TALLY_IDLE_ID ? OWNER_IDLE
                            : bpf_owner_of_entry(reader->counters->context->watch, id, parent_id);
    struct buffer_reader from_afar = {
        .counters = reader->counters, .buffer = reader->buffer, .loads_only = true};

    return add_state_entry(&from_afar, owner, cpu, STATE_QUIET);
}

static int add_failures(const struct buffer_reader *reader, uint32_t cpu)
{
    const struct bpf_counters *counters = reader->counters;
    struct counted_cpu *counted = &counters->by_cpu[cpu];
    struct snapshot *snapshot = counters->context->snapshot;
    struct reading *readings = NULL;

    for (uint32_t i = 0; i < snapshot->counter_count; i++) {
        if (!counts_on(counters, i, cpu) || !(counted->flush_failed || read_failed(reader, cpu, i)))
            continue;
        readings = readings ? readings : snapshot_add_cell(snapshot, OWNER_HOST, cpu);
        if (!readings)
            return -ENOMEM;
        readings[i].state = READING_FAILED;
    }
    snapshot->health.failed_reads += counted->flush_failed;
    counted->flush_failed = false;
    memset(program_state_entry(counters->program, cpu, STATE_FAILED + reader->buffer), 0,
           counters->config.entry_words * sizeof(uint64_t));
    return 0;
}

static int add_shared_with_unknown(const struct buffer_reader *reader, uint32_t cpu)
{
    const struct source_context *context = reader->counters->context;
    uint32_t *shared =
        &program_cpu_state(reader->counters->program, cpu)->shared_with_unknown[reader->buffer];

    if (*shared && context->watch) {
        if (!snapshot_add_cell(context->snapshot, OWNER_HOST, cpu))
            return -ENOMEM;
        snapshot_last_cell(context->snapshot)->shared = true;
    }
    *shared = 0;
    return 0;
}

static void add_statistics(const struct bpf_counters *counters, uint32_t cpu)
{
    const struct cpu_statistics now = program_statistics(counters->program, cpu);
    struct cpu_statistics *reported = &counters->by_cpu[cpu].reported;
    struct count_health *health = &counters->context->snapshot->health;

    health->switches += now.switches - reported->switches;
    health->charges += now.charges - reported->charges;
    health->missed_switches += now.missed_switches - reported->missed_switches;
    health->overflow_slices += now.overflow_slices - reported->overflow_slices;
    health->failed_reads += now.failed_reads - reported->failed_reads;
    *reported = now;
}

static int add_waits(const struct bpf_counters *counters, uint32_t buffer)
{
    struct wait_trace trace = {0};
    int result = waits_drain(counters->context->watch, counters->program, buffer, &trace);

    if (result == 0 && !wait_trace_add(&counters->context->snapshot->waits, &trace))
        result = -ENOMEM;
    if (result == 0)
        generation_keep_waits(counters->pins, &trace);
    wait_trace_free(&trace);
    return result;
}

int bpf_drain_buffer(struct bpf_counters *counters, uint32_t buffer, struct error *err)
{
    struct buffer_reader reader = {.counters = counters, .buffer = buffer};

    counters->charged_ns = 0;
    counters->ran.count = 0;

    const size_t first_cell = counters->context->snapshot->cells.count;
    int result = counters->pins
                     ? generation_peek_entries(counters->pins, counters->program, buffer,
                                               add_cgroup_entry, &reader)
                     : program_drain_entries(counters->program, buffer, add_cgroup_entry, &reader);

    task_namer_free(&reader.namer);
    if (result == 0)
        result = add_waits(counters, buffer);
    /* Also those that were dropped since: their last slices are still here. */
    for (uint32_t cpu = 0; cpu < counters->cpu_limit && result == 0; cpu++) {
        if (!counters->by_cpu[cpu].times)
            continue;
        result = add_state_entry(&reader, OWNER_IDLE, cpu, STATE_IDLE);
        if (result == 0)
            result = add_state_entry(&reader, OWNER_OVERFLOW, cpu, STATE_OVERFLOW);
        if (result == 0)
            result = add_direct_mapped_entries(&reader, cpu);
        if (result == 0)
            result = add_quiet_entry(&reader, cpu);
        if (result == 0)
            result = add_failures(&reader, cpu);
        if (result == 0)
            result = add_shared_with_unknown(&reader, cpu);
        add_statistics(counters, cpu);
    }
    if (result == 0 && counters->pins)
        result = generation_keep_cells(counters->pins, counters, buffer, first_cell);
    else if (result == 0)
        bpf_clear_state_entries(counters, buffer);
    if (result == 0)
        result = predecessors_add_cells(counters->pins, counters);
    return result < 0 ? error_system(err, -result, "cannot read the counts from BPF") : 0;
}
