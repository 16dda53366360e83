#include "count/tool/times.h"

#include <sys/param.h>
#include <unistd.h>

bool tool_counter_is_time(const struct counter *counter)
{
    return counter->source == SOURCE_TOOL &&
           (counter->key.config[0] == TOOL_USER_TIME || counter->key.config[0] == TOOL_SYSTEM_TIME);
}

bool tool_times_wanted(const struct source_context *context, struct cpu_set *cpus)
{
    bool wanted = false;

    *cpus = (struct cpu_set){0};
    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        if (tool_counter_is_time(&context->options->counters[i])) {
            cpu_set_unite(cpus, &context->options->counters[i].cpus);
            wanted = true;
        }
    }
    return wanted;
}

int tool_times_add(const struct source_context *context, const struct span *span, uint64_t owner,
                   uint32_t cpu, struct cpu_times *last, const struct cpu_times *now,
                   struct error *err)
{
    struct reading *readings = snapshot_add_cell(context->snapshot, owner, cpu);
    const struct cpu_times before = *last;

    if (!readings)
        return error_no_memory(err);
    if (now) {
        last->user_ns = MAX(now->user_ns, before.user_ns);
        last->system_ns = MAX(now->system_ns, before.system_ns);
    }
    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        const struct counter *counter = &context->options->counters[i];
        const uint64_t ns = counter->key.config[0] == TOOL_USER_TIME
                                ? last->user_ns - before.user_ns
                                : last->system_ns - before.system_ns;

        if (!tool_counter_is_time(counter))
            continue;
        readings[i] = now ? (struct reading){ns, span->length_ns, span->length_ns, READING_OK}
                          : (struct reading){.state = READING_FAILED};
    }
    return 0;
}

uint64_t ticks_to_ns(uint64_t ticks)
{
    return ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}
