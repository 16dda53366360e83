#include "count/bpf/read_method.h"
#include "support/harness.h"

enum {
    CLOCK,
    FAULTS,
    TSC,
    CYCLES,
    INSTRUCTIONS,
    GROUPED_SWITCHES,
    UNSUPPORTED,
    COUNTERS,
};

static struct counter counters[COUNTERS] = {
    [CLOCK] = {.key = {"software", PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_CPU_CLOCK}}},
    [FAULTS] = {.key = {"software", PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_PAGE_FAULTS}}},
    [TSC] = {.key = {"msr", .type = 11}},
    [CYCLES] = {.key = {"cpu", .type = PERF_TYPE_HARDWARE}},
    [INSTRUCTIONS] = {.key = {"cpu", PERF_TYPE_HARDWARE, .config = {PERF_COUNT_HW_INSTRUCTIONS}}},
    [GROUPED_SWITCHES] = {.key = {"software", PERF_TYPE_SOFTWARE,
                                  .config = {PERF_COUNT_SW_CONTEXT_SWITCHES}}},
};

static struct counter_layout layouts[COUNTERS];

static struct tally_config assign(struct read_abilities abilities)
{
    const struct collector_options options = {.counters = counters, .counter_count = COUNTERS};
    struct counter_setup setups[COUNTERS] = {[UNSUPPORTED] = {.unsupported = "absent"}};
    const struct source_context context = {.options = &options, .setups = setups};
    struct tally_config config = {0};

    for (uint32_t i = 0; i < COUNTERS; i++)
        setups[i].leader = i == INSTRUCTIONS || i == GROUPED_SWITCHES ? CYCLES : i;
    read_methods_assign(&context, abilities, layouts, &config);
    return config;
}

Test(read_method, a_group_reads_its_times_once)
{
    const struct tally_config config = assign((struct read_abilities){true, true});
    /* Two loaded, two counted, and the leader's count, enabled and running. */
    const uint64_t entry[] = {0, 0, 1000, 11, 12, 21, 22, 31, 990, 495};
    const struct reading member =
        entry_reading(&layouts[INSTRUCTIONS], &layouts[CYCLES], entry, NULL);
    const struct reading software =
        entry_reading(&layouts[GROUPED_SWITCHES], &layouts[CYCLES], entry, NULL);
    const struct reading tsc = entry_reading(&layouts[TSC], &layouts[TSC], entry, NULL);

    cr_assert_eq(config.entry_words, LENGTH_OF(entry));
    cr_assert_eq(config.timed_events, 1);
    cr_assert_eq(layouts[UNSUPPORTED].method, METHOD_NONE);
    cr_assert(member.count == 22 && member.enabled == 990 && member.running == 495);
    cr_assert(software.count == 12 && software.running == 495);
    cr_assert(tsc.count == 21 && tsc.enabled == 1000 && tsc.running == 1000);
    cr_assert_eq(entry_reading(&layouts[CLOCK], &layouts[CLOCK], entry, NULL).count, 1000);
}

Test(read_method, without_the_helper_for_times_a_slice_gets_its_cpus_ratio)
{
    const struct tally_config config = assign((struct read_abilities){true, false});
    const uint64_t entry[] = {0, 0, 1000, 11, 12, 21, 22, 23};
    const struct reading cpu = {.enabled = 8000, .running = 2000};
    const struct reading cycles = entry_reading(&layouts[CYCLES], &layouts[CYCLES], entry, &cpu);

    cr_assert_eq(config.timed_events, 0);
    cr_assert(cycles.count == 22 && cycles.enabled == 1000 && cycles.running == 250);
    cr_assert_eq(entry_reading(&layouts[FAULTS], &layouts[FAULTS], entry, &cpu).running, 1000);
}

Test(read_method, without_that_helper_a_group_that_takes_turns_gets_a_clock)
{
    counters[CYCLES].takes_turns = counters[INSTRUCTIONS].takes_turns = true;

    const struct tally_config config = assign((struct read_abilities){true, false});
    const uint64_t entry[] = {0, 0, 1000, 11, 12, 21, 22, 997, 23};
    const struct reading rotating = {.enabled = 8000, .running = 2000}, steady = {0, 8000, 8000, 0};
    const struct counter_layout *member = &layouts[INSTRUCTIONS], *leader = &layouts[CYCLES];

    cr_assert(config.helper_events == 4 && config.entry_words == LENGTH_OF(entry));
    cr_assert_eq(entry_reading(member, leader, entry, &rotating).count, 23);
    cr_assert_eq(entry_reading(member, leader, entry, &rotating).running, 997);
    cr_assert_eq(entry_reading(member, leader, entry, &steady).running, 1000);
}

Test(read_method, the_general_way_takes_no_short_cut)
{
    const struct tally_config config = assign((struct read_abilities){false, true});

    cr_assert_eq(config.direct_events, 0);
    cr_assert_eq(config.timed_events, 4);
    cr_assert_eq(layouts[CLOCK].method, METHOD_HELPER_WITH_TIMES);
}

Test(read_method, a_top_down_group_takes_one_read_of_the_pmu)
{
    const struct counter group[] = {
        {.key = {"cpu", PERF_TYPE_RAW, .config = {0x400}}},
        {.key = {"cpu", PERF_TYPE_RAW, .config = {0x8000}}, .needs_group = true},
        {.key = {"cpu", PERF_TYPE_RAW, .config = {0x8100}}, .needs_group = true},
    };
    const struct collector_options options = {.counters = group, .counter_count = LENGTH_OF(group)};
    struct counter_setup setups[LENGTH_OF(group)] = {0};
    const struct source_context context = {.options = &options, .setups = setups};
    struct tally_config config = {0};

    read_methods_assign(&context, (struct read_abilities){true, true}, layouts, &config);
    cr_assert(config.timed_events == 1 && config.helper_events == 0 && config.direct_events == 2);
    cr_assert_eq(layouts[2].times, TIMES_OF_LEADER);
}

Test(read_method, switches_in_a_group_that_takes_turns_keep_their_event)
{
    const struct collector_options options = {.counters = counters, .counter_count = COUNTERS};
    struct counter_setup setups[COUNTERS] = {
        [CYCLES] = {.leader = CYCLES}, [GROUPED_SWITCHES] = {.leader = CYCLES}};
    const struct source_context context = {.options = &options, .setups = setups};

    cr_assert_not(counter_is_plain_switches(&context, GROUPED_SWITCHES));
    setups[GROUPED_SWITCHES].leader = GROUPED_SWITCHES;
    cr_assert(counter_is_plain_switches(&context, GROUPED_SWITCHES));
    setups[GROUPED_SWITCHES].attr.exclude_kernel = 1;
    cr_assert_not(counter_is_plain_switches(&context, GROUPED_SWITCHES));
}
