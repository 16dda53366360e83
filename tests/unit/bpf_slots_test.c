#include "count/bpf/slots.h"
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

static const struct counter counters[COUNTERS] = {
    [CLOCK] = {.key = {"software", PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_CPU_CLOCK}}},
    [FAULTS] = {.key = {"software", PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_PAGE_FAULTS}}},
    [TSC] = {.key = {"msr", .type = 11}},
    [CYCLES] = {.key = {"cpu", .type = PERF_TYPE_HARDWARE}},
    [INSTRUCTIONS] = {.key = {"cpu", PERF_TYPE_HARDWARE, .config = {PERF_COUNT_HW_INSTRUCTIONS}}},
    [GROUPED_SWITCHES] = {.key = {"software", PERF_TYPE_SOFTWARE,
                                  .config = {PERF_COUNT_SW_CONTEXT_SWITCHES}}},
};

static struct slot slots[COUNTERS];

static struct tally_config assign(struct slot_abilities abilities)
{
    const struct collector_options options = {.counters = counters, .counter_count = COUNTERS};
    struct counter_setup setups[COUNTERS] = {[UNSUPPORTED] = {.unsupported = "absent"}};
    const struct source_context context = {.options = &options, .setups = setups};
    struct tally_config config = {0};

    for (uint32_t i = 0; i < COUNTERS; i++)
        setups[i].leader = i == INSTRUCTIONS || i == GROUPED_SWITCHES ? CYCLES : i;
    slots_assign(&context, abilities, slots, &config);
    return config;
}

Test(bpf_slots, a_group_reads_its_times_once)
{
    const struct tally_config config = assign((struct slot_abilities){true, true});
    /* Two loaded, two counted, and the leader's count, enabled and running. */
    const uint64_t row[] = {0, 1000, 11, 12, 21, 22, 31, 990, 495};
    const struct reading member = slot_reading(&slots[INSTRUCTIONS], &slots[CYCLES], row, NULL);
    const struct reading software =
        slot_reading(&slots[GROUPED_SWITCHES], &slots[CYCLES], row, NULL);
    const struct reading tsc = slot_reading(&slots[TSC], &slots[TSC], row, NULL);

    cr_assert_eq(config.row_words, LENGTH_OF(row));
    cr_assert_eq(config.timed_slots, 1);
    cr_assert_eq(slots[UNSUPPORTED].way, WAY_NONE);
    cr_assert(member.count == 22 && member.enabled == 990 && member.running == 495);
    cr_assert(software.count == 12 && software.running == 495);
    cr_assert(tsc.count == 21 && tsc.enabled == 1000 && tsc.running == 1000);
    cr_assert_eq(slot_reading(&slots[CLOCK], &slots[CLOCK], row, NULL).count, 1000);
}

Test(bpf_slots, without_the_helper_for_times_a_slice_gets_its_cpus_ratio)
{
    const struct tally_config config = assign((struct slot_abilities){true, false});
    const uint64_t row[] = {0, 1000, 11, 12, 21, 22, 23};
    const struct reading cpu = {.enabled = 8000, .running = 2000};
    const struct reading cycles = slot_reading(&slots[CYCLES], &slots[CYCLES], row, &cpu);

    cr_assert_eq(config.timed_slots, 0);
    cr_assert(cycles.count == 22 && cycles.enabled == 1000 && cycles.running == 250);
    cr_assert_eq(slot_reading(&slots[FAULTS], &slots[FAULTS], row, &cpu).running, 1000);
}

Test(bpf_slots, the_general_way_takes_no_short_cut)
{
    const struct tally_config config = assign((struct slot_abilities){false, true});

    cr_assert_eq(config.loaded_slots, 0);
    cr_assert_eq(config.timed_slots, 4);
    cr_assert_eq(slots[CLOCK].way, WAY_TIMED);
}
