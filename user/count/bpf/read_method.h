/* Chooses each counter's cheapest exact read method, and turns entries back into readings. */
#pragma once

#include "count/source.h"
#include "layout.h"

enum read_method {
    METHOD_NONE,     /* not counted by BPF */
    METHOD_CLOCK,    /* cpu-clock and task-clock on a CPU: the slice's own length */
    METHOD_SWITCHES, /* context-switches: the run queue's own count, without a perf event */
    METHOD_WAITS,    /* the hook's own totals of waiting */
    METHOD_DIRECT,   /* a load of perf_event.count, which is current without its PMU's read */
    METHOD_HELPER,   /* needs its PMU's read, but not its own times */
    METHOD_HELPER_WITH_TIMES, /* leads a group that can be multiplexed */
};

/* Where a counter's enabled and running times come from. */
enum times_method {
    TIMES_OF_SLICE,
    TIMES_OF_LEADER,
    /*
     * The kernel gives BPF no times. A group that is expected to take turns gets a cpu-clock as one
     * more member, which counts its running time. Otherwise each slice gets the CPU's ratio.
     */
    TIMES_OF_CPU,
};

/* How BPF reads one of the plan's counters, and where it puts the count. */
struct counter_layout {
    enum read_method method;
    enum times_method times;
    uint32_t index; /* among the perf events that BPF reads; from METHOD_DIRECT on */
    uint32_t word;  /* in an entry */
    /* Of a leader's cpu-clock, as TIMES_OF_CPU tells; the word is 0 if it has none. */
    uint32_t clock_index, clock_word;
};

struct read_abilities {
    bool short_cuts;
    bool read_value;
};

/* Whether METHOD_SWITCHES gives what this counter's perf event would. */
bool counter_is_plain_switches(const struct source_context *context, uint32_t counter);

/* Fills a layout for each of the plan's counters, and the event counts and sizes of `config`. */
void read_methods_assign(const struct source_context *context, struct read_abilities abilities,
                         struct counter_layout *layouts, struct tally_config *config);

/* `cpu_times` is what read() gave for the leader over the same time; used for TIMES_OF_CPU only. */
struct reading entry_reading(const struct counter_layout *layout,
                             const struct counter_layout *leader, const uint64_t *entry,
                             const struct reading *cpu_times);
