#include "count/bpf/rows.h"

#include <string.h>

static int apply_notice(void *context, const struct notice *notice)
{
    const struct source_context *source = context;
    struct cgroup_watch *watch = source->watch;
    struct cgroup *cgroup;
    /* Even a death names a cgroup whose birth was missed. */
    const int result = cgroup_watch_add(watch, notice->id, notice->parent_id, notice->name,
                                        notice->kind == NOTICE_BORN ? notice->time_ns : 0, &cgroup);

    if (result < 0 || !cgroup) {
        /* In a partial tree, one without a place is simply out of sight. */
        source->snapshot->health.lost_names += !watch->tree.partial && notice->kind == NOTICE_BORN;
        return result;
    }
    if (notice->kind == NOTICE_DIED)
        return cgroup_watch_remove(watch, cgroup, notice->time_ns);
    return notice->kind == NOTICE_RENAMED ? cgroup_watch_rename(watch, cgroup, notice->name) : 0;
}

int bpf_read_notices(struct bpf_counters *counters, struct error *err)
{
    struct source_context *context = counters->context;
    const uint64_t lost =
        __atomic_exchange_n(&program_signals(counters->program)->lost_notices, 0, __ATOMIC_RELAXED);

    /* Without a tree only wake-ups come. */
    if (context->watch)
        context->watch->batch_ns = clock_now_ns();

    const int result = program_drain_notices(counters->program, apply_notice, context);

    if (result < 0)
        return error_system(err, -result, "cannot keep up with the cgroups' names");
    context->snapshot->health.lost_names += lost;
    return lost ? cgroup_watch_scan(context->watch, clock_now_ns(), err) : 0;
}

/* A cgroup that the tree lacks, because its name was lost, counts for the nearest that it has. */
static uint64_t owner_of_row(const struct cgroup_watch *watch, uint64_t id, uint64_t parent_id)
{
    if (!watch)
        return OWNER_HOST;
    if (cgroup_tree_find(&watch->tree, id))
        return id;
    if (cgroup_tree_find(&watch->tree, parent_id))
        return parent_id;
    return watch->tree.partial ? OWNER_OUTSIDE : watch->tree.root->id;
}

struct bank_reader {
    struct bpf_counters *counters;
    uint32_t bank;
};

static bool read_failed(const struct bank_reader *reader, uint32_t cpu, uint32_t counter)
{
    const struct bpf_counters *counters = reader->counters;
    const uint32_t leader = counters->context->setups[counter].leader;
    const uint8_t *failed = program_cpu_state(counters->program, cpu)->failed[reader->bank];
    const struct slot *slot = &counters->slots[counter];

    return (slot->way >= WAY_COUNTED && failed[slot->index]) ||
           (slot->times == TIMES_OF_LEADER && failed[counters->slots[leader].index]) ||
           (slot->times == TIMES_OF_CPU &&
            counters->by_cpu[cpu].times[leader].state == READING_FAILED);
}

static bool counts_on(const struct bpf_counters *counters, uint32_t counter, uint32_t cpu)
{
    return counters->slots[counter].way != WAY_NONE &&
           cpu_set_has(&counters->context->options->counters[counter].cpus, cpu);
}

static int add_row(const struct bank_reader *reader, uint64_t owner, uint32_t cpu,
                   const uint64_t *row)
{
    const struct bpf_counters *counters = reader->counters;
    const struct source_context *context = counters->context;
    struct reading *readings =
        snapshot_add_cell(context->snapshot, context->watch ? owner : OWNER_HOST, cpu);

    if (!readings)
        return -ENOMEM;
    reader->counters->charged_ns += row[ROW_NS];
    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        const uint32_t leader = context->setups[i].leader;

        if (!counts_on(counters, i, cpu))
            continue;
        readings[i] = slot_reading(&counters->slots[i], &counters->slots[leader], row,
                                   &counters->by_cpu[cpu].times[leader]);
        /* It ran, and nothing was read: that is no zero. */
        if (readings[i].count == 0 && read_failed(reader, cpu, i))
            readings[i] = (struct reading){0, row[ROW_NS], 0, READING_OK};
    }
    return 0;
}

static int add_cgroup_row(void *context, struct row_key key, const uint64_t *row)
{
    const struct bank_reader *reader = context;
    const struct cgroup_watch *watch = reader->counters->context->watch;

    return add_row(reader, owner_of_row(watch, key.cgroup_id, row[ROW_PARENT_ID]), key.cpu, row);
}

static int add_state_row(const struct bank_reader *reader, uint64_t owner, uint32_t cpu,
                         enum state_row kind)
{
    uint64_t *row = program_state_row(reader->counters->program, cpu, kind + reader->bank);
    const int result = row[ROW_NS] ? add_row(reader, owner, cpu, row) : 0;

    memset(row, 0, reader->counters->config.row_words * sizeof(*row));
    return result;
}

static int add_failures(const struct bank_reader *reader, uint32_t cpu)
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
    memset(program_cpu_state(counters->program, cpu)->failed[reader->bank], 0, TALLY_SLOT_LIMIT);
    return 0;
}

static void add_statistics(const struct bpf_counters *counters, uint32_t cpu)
{
    const struct cpu_statistics now = program_cpu_state(counters->program, cpu)->statistics;
    struct cpu_statistics *told = &counters->by_cpu[cpu].told;
    struct count_health *health = &counters->context->snapshot->health;

    health->switches += now.switches - told->switches;
    health->charges += now.charges - told->charges;
    health->missed_switches += now.missed_switches - told->missed_switches;
    health->overflow_slices += now.overflow_slices - told->overflow_slices;
    health->failed_reads += now.failed_reads - told->failed_reads;
    *told = now;
}

int bpf_read_bank(struct bpf_counters *counters, uint32_t bank, struct error *err)
{
    struct bank_reader reader = {counters, bank};

    counters->charged_ns = 0;

    int result = program_drain_rows(counters->program, bank, add_cgroup_row, &reader);

    /* Also those that were dropped since: their last slices are still here. */
    for (uint32_t cpu = 0; cpu < counters->cpu_limit && result == 0; cpu++) {
        if (!counters->by_cpu[cpu].times)
            continue;
        result = add_state_row(&reader, OWNER_IDLE, cpu, STATE_IDLE);
        if (result == 0)
            result = add_state_row(&reader, OWNER_OVERFLOW, cpu, STATE_OVERFLOW);
        if (result == 0)
            result = add_failures(&reader, cpu);
        add_statistics(counters, cpu);
    }
    return result < 0 ? error_system(err, -result, "cannot read the counts from BPF") : 0;
}
