#include "count/read/target_counters.h"

static void free_target(const struct target_counters *target)
{
    free(target->fds);
    free(target->last);
}

int targets_add(target_list *targets, struct source_context *context, uint64_t owner,
                struct perf_target target, struct error *err)
{
    const uint32_t count = context->options->counter_count;

    if (counters_at(context, SOURCE_READ, target) == 0)
        return 0;

    const struct target_counters added = {owner, target.cpu, calloc(count, sizeof(*added.fds)),
                                          calloc(count, sizeof(*added.last))};
    const int result = added.fds && added.last && array_reserve(targets, targets->count + 1)
                           ? counters_open(context, SOURCE_READ, target, added.fds, err)
                           : error_no_memory(err);

    if (result < 0)
        free_target(&added);
    else
        targets->items[targets->count++] = added;
    return result;
}

int targets_start(target_list *targets, size_t from, const struct source_context *context,
                  bool enable, struct error *err)
{
    for (size_t s = from; enable && s < targets->count; s++) {
        const int result = counters_switch(context, targets->items[s].fds, true);

        if (result < 0)
            return error_system(err, -result, "cannot enable the counters");
    }
    for (size_t s = from; s < targets->count; s++) {
        const struct target_counters *target = &targets->items[s];

        for (uint32_t i = 0; i < context->options->counter_count; i++) {
            if (target->fds[i] >= 0)
                counter_read(target->fds[i], &target->last[i]);
        }
    }
    return 0;
}

void targets_stop(const target_list *targets, const struct source_context *context)
{
    ARRAY_FOR_EACH(target, targets)
        counters_switch(context, target->fds, false);
}

static struct reading read_difference(int fd, struct reading *last, bool level)
{
    const struct reading before = *last;

    if (!counter_read(fd, last))
        return (struct reading){.state = READING_FAILED};
    return (struct reading){last->count - (level ? 0 : before.count),
                            last->enabled - before.enabled, last->running - before.running,
                            READING_OK};
}

int targets_read(target_list *targets, const struct source_context *context, struct error *err)
{
    struct snapshot *snapshot = context->snapshot;

    ARRAY_FOR_EACH(target, targets) {
        struct reading *readings = snapshot_add_cell(snapshot, target->owner, target->cpu);

        if (!readings)
            return error_no_memory(err);
        for (uint32_t i = 0; i < snapshot->counter_count; i++) {
            if (target->fds[i] < 0)
                continue;
            readings[i] = read_difference(target->fds[i], &target->last[i],
                                          context->options->counters[i].traits.kind == KIND_GAUGE);
            /* A driver cannot move an uncore event off the last CPU of a socket, and it stops. */
            if (counter_is_uncore(&context->options->counters[i]) && readings[i].enabled == 0)
                readings[i].state = READING_FAILED;
            snapshot->health.failed_reads += readings[i].state == READING_FAILED;
        }
    }
    return 0;
}

void targets_drop(target_list *targets, const struct source_context *context,
                  bool (*unwanted)(const struct target_counters *target, const void *argument),
                  const void *argument)
{
    size_t kept = 0;

    ARRAY_FOR_EACH(target, targets) {
        if (unwanted && !unwanted(target, argument)) {
            targets->items[kept++] = *target;
        } else {
            counters_close(context, target->fds);
            free_target(target);
        }
    }
    targets->count = kept;
}

static bool is_on_cpu(const struct target_counters *target, const void *cpu)
{
    return target->cpu == *(const uint32_t *)cpu;
}

void targets_drop_cpu(target_list *targets, const struct source_context *context, uint32_t cpu)
{
    targets_drop(targets, context, is_on_cpu, &cpu);
}

void targets_free(target_list *targets, const struct source_context *context)
{
    targets_drop(targets, context, NULL, NULL);
    array_free(targets);
}
