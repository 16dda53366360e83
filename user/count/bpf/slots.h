/* Chooses the cheapest exact way for BPF to read each counter, and turns rows back into readings.
 */
#pragma once

#include "count/source.h"
#include "layout.h"

enum read_way {
    WAY_NONE,    /* not counted by BPF */
    WAY_CLOCK,   /* cpu-clock and task-clock on a CPU: the slice's own length */
    WAY_LOADED,  /* never multiplexed, and always current in the kernel's event */
    WAY_COUNTED, /* needs its PMU's read, but not its own times */
    WAY_TIMED,   /* leads a group that can be multiplexed */
};

/* Where a counter's enabled and running times come from. */
enum times_way {
    TIMES_OF_SLICE,
    TIMES_OF_LEADER,
    TIMES_OF_CPU, /* the kernel gives BPF no times: each slice gets the CPU's ratio, from read() */
};

struct slot {
    enum read_way way;
    enum times_way times;
    uint32_t index; /* among the slots; unused for WAY_CLOCK */
    uint32_t word;  /* in a row */
};

struct slot_abilities {
    bool short_cuts;
    bool read_value;
};

/* Fills one slot for each of the plan's counters, and the slot counts and row size of `config`. */
void slots_assign(const struct source_context *context, struct slot_abilities abilities,
                  struct slot *slots, struct tally_config *config);

/* `cpu_times` is what read() gave for the leader over the same time; used for TIMES_OF_CPU only. */
struct reading slot_reading(const struct slot *slot, const struct slot *leader, const uint64_t *row,
                            const struct reading *cpu_times);
