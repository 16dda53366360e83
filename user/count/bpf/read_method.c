#include "count/bpf/read_method.h"
#include "count/bpf/waits.h"
#include "count/counter_open.h"

#include <sys/param.h>

static bool is_clock(const struct counter_key *key)
{
    return key->type == PERF_TYPE_SOFTWARE && (key->config[0] == PERF_COUNT_SW_CPU_CLOCK ||
                                               key->config[0] == PERF_COUNT_SW_TASK_CLOCK);
}

bool counter_is_plain_switches(const struct source_context *context, uint32_t counter)
{
    const struct counter_key *key = &context->options->counters[counter].key;
    const struct counter_setup *setup = &context->setups[counter];

    return source_counts(context, SOURCE_BPF, counter) && key->type == PERF_TYPE_SOFTWARE &&
           key->config[0] == PERF_COUNT_SW_CONTEXT_SWITCHES && !setup->attr.exclude_kernel &&
           !group_can_multiplex(context, SOURCE_BPF, setup->leader);
}

static struct counter_layout choose_method(const struct source_context *context,
                                           struct read_abilities abilities, uint32_t counter)
{
    const struct counter_key *key = &context->options->counters[counter].key;
    const uint32_t leader = context->setups[counter].leader;
    const bool multiplexes = group_can_multiplex(context, SOURCE_BPF, leader);
    struct counter_layout layout = {.method = METHOD_HELPER, .times = TIMES_OF_SLICE};
    /* Intel's driver updates all top-down events when `slots`, their leader, is read. */
    const bool leader_updates_it =
        context->options->counters[counter].needs_group && leader != counter;

    if (context->setups[counter].without_event)
        return (struct counter_layout){.method = METHOD_SWITCHES, .times = TIMES_OF_SLICE};
    if (multiplexes || !abilities.short_cuts)
        layout.times = abilities.read_value ? TIMES_OF_LEADER : TIMES_OF_CPU;
    if (layout.times == TIMES_OF_LEADER && leader == counter)
        layout.method = METHOD_HELPER_WITH_TIMES;
    else if (is_clock(key) && layout.times == TIMES_OF_SLICE)
        layout.method = METHOD_CLOCK;
    else if (abilities.short_cuts &&
             ((counts_in_software(key->type) && !is_clock(key)) || leader_updates_it))
        layout.method = METHOD_DIRECT;
    return layout;
}

static bool needs_clock(const struct source_context *context, const struct counter_layout *layout,
                        uint32_t counter)
{
    return layout->times == TIMES_OF_CPU && context->setups[counter].leader == counter &&
           context->options->counters[counter].takes_turns;
}

void read_methods_assign(const struct source_context *context, struct read_abilities abilities,
                         struct counter_layout *layouts, struct tally_config *config)
{
    const uint32_t count = context->options->counter_count;
    uint32_t events_by_method[METHOD_HELPER_WITH_TIMES + 1] = {0};
    uint32_t index = 0;
    uint32_t word = ENTRY_FIRST_EVENT;

    for (uint32_t i = 0; i < count; i++) {
        layouts[i] = source_counts(context, SOURCE_BPF, i) &&
                             !counter_key_is_wait(&context->options->counters[i].key)
                         ? choose_method(context, abilities, i)
                         : (struct counter_layout){.method = METHOD_NONE};
        layouts[i].word = ENTRY_NS;
        events_by_method[layouts[i].method]++;
    }
    for (enum read_method method = METHOD_DIRECT; method <= METHOD_HELPER_WITH_TIMES; method++) {
        for (uint32_t i = 0; i < count; i++) {
            if (layouts[i].method != method)
                continue;
            layouts[i].index = index++;
            layouts[i].word = word;
            word += method == METHOD_HELPER_WITH_TIMES ? WORDS_WITH_TIMES : 1;
            if (method != METHOD_HELPER || !needs_clock(context, &layouts[i], i))
                continue;
            layouts[i].clock_index = index++;
            layouts[i].clock_word = word++;
            events_by_method[METHOD_HELPER]++;
        }
    }
    config->switches_word = events_by_method[METHOD_SWITCHES] ? word++ : 0;
    for (uint32_t i = 0; i < count; i++) {
        if (layouts[i].method == METHOD_SWITCHES)
            layouts[i].word = config->switches_word;
    }
    config->direct_events = events_by_method[METHOD_DIRECT];
    config->helper_events = events_by_method[METHOD_HELPER];
    config->timed_events = events_by_method[METHOD_HELPER_WITH_TIMES];
    config->entry_words = word;
    waits_assign(context, layouts, config);
}

struct reading entry_reading(const struct counter_layout *layout,
                             const struct counter_layout *leader, const uint64_t *entry,
                             const struct reading *cpu_times)
{
    struct reading reading = {entry[layout->word], entry[ENTRY_NS], entry[ENTRY_NS], READING_OK};

    if (layout->times == TIMES_OF_LEADER) {
        reading.enabled = entry[leader->word + 1];
        reading.running = entry[leader->word + 2];
    } else if (layout->times == TIMES_OF_CPU && cpu_times->running < cpu_times->enabled) {
        const double share = (double)cpu_times->running / (double)cpu_times->enabled;

        reading.running = leader->clock_word ? MIN(entry[leader->clock_word], reading.enabled)
                                             : (uint64_t)((double)reading.enabled * share);
    }
    return reading;
}
