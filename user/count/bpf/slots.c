#include "count/bpf/slots.h"

#include <string.h>

static bool is_clock(const struct counter_key *key)
{
    return key->type == PERF_TYPE_SOFTWARE && (key->config[0] == PERF_COUNT_SW_CPU_CLOCK ||
                                               key->config[0] == PERF_COUNT_SW_TASK_CLOCK);
}

static bool counts_in_software(const struct counter_key *key)
{
    return key->type == PERF_TYPE_SOFTWARE || key->type == PERF_TYPE_TRACEPOINT;
}

/* msr reads free-running registers, and so has no counters to run out of. */
static bool group_can_multiplex(const struct source_context *context, uint32_t leader)
{
    for (uint32_t i = leader; i < context->options->counter_count; i++) {
        const struct counter_key *key = &context->options->counters[i].key;

        if (source_counts(context, SOURCE_BPF, i) && context->setups[i].leader == leader &&
            !counts_in_software(key) && strcmp(key->pmu, "msr") != 0)
            return true;
    }
    return false;
}

static struct slot choose_way(const struct source_context *context, struct slot_abilities abilities,
                              uint32_t counter)
{
    const struct counter_key *key = &context->options->counters[counter].key;
    const uint32_t leader = context->setups[counter].leader;
    const bool multiplexes = group_can_multiplex(context, leader);
    struct slot slot = {.way = WAY_COUNTED, .times = TIMES_OF_SLICE};

    if (multiplexes || !abilities.short_cuts)
        slot.times = abilities.read_value ? TIMES_OF_LEADER : TIMES_OF_CPU;
    if (slot.times == TIMES_OF_LEADER && leader == counter)
        slot.way = WAY_TIMED;
    else if (is_clock(key) && slot.times == TIMES_OF_SLICE)
        slot.way = WAY_CLOCK;
    else if (abilities.short_cuts && counts_in_software(key) && !is_clock(key))
        slot.way = WAY_LOADED;
    return slot;
}

void slots_assign(const struct source_context *context, struct slot_abilities abilities,
                  struct slot *slots, struct tally_config *config)
{
    const uint32_t count = context->options->counter_count;
    uint32_t slots_by_way[WAY_TIMED + 1] = {0};
    uint32_t index = 0;
    uint32_t word = ROW_FIRST_SLOT;

    for (uint32_t i = 0; i < count; i++) {
        slots[i] = source_counts(context, SOURCE_BPF, i) ? choose_way(context, abilities, i)
                                                         : (struct slot){.way = WAY_NONE};
        slots[i].word = ROW_NS;
        slots_by_way[slots[i].way]++;
    }
    for (enum read_way way = WAY_LOADED; way <= WAY_TIMED; way++) {
        for (uint32_t i = 0; i < count; i++) {
            if (slots[i].way != way)
                continue;
            slots[i].index = index++;
            slots[i].word = word;
            word += way == WAY_TIMED ? TIMED_SLOT_WORDS : 1;
        }
    }
    config->loaded_slots = slots_by_way[WAY_LOADED];
    config->counted_slots = slots_by_way[WAY_COUNTED];
    config->timed_slots = slots_by_way[WAY_TIMED];
    config->row_words = word;
}

struct reading slot_reading(const struct slot *slot, const struct slot *leader, const uint64_t *row,
                            const struct reading *cpu_times)
{
    struct reading reading = {row[slot->word], row[ROW_NS], row[ROW_NS], READING_OK};

    if (slot->times == TIMES_OF_LEADER) {
        reading.enabled = row[leader->word + 1];
        reading.running = row[leader->word + 2];
    } else if (slot->times == TIMES_OF_CPU && cpu_times->running < cpu_times->enabled) {
        const double share = (double)cpu_times->running / (double)cpu_times->enabled;

        reading.running = (uint64_t)((double)reading.enabled * share);
    }
    return reading;
}
