/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of layout.h that is about waiting for a CPU. */
#pragma once

#include <stdint.h>

/* The words of an entry from config.wait_word on. */
enum wait_word {
    WAIT_WORD_NS,
    WAIT_WORD_WAITS,
    WAIT_WORD_PREEMPTIONS,
    WAIT_WORDS,
};

/* Holders of a CPU that are no cgroup, beside TALLY_IDLE_ID. */
#define TALLY_THROTTLED_ID UINT64_MAX
#define TALLY_UNKNOWN_ID   (UINT64_MAX - 1)

/*
 * A trace's subject is who held the CPU for `sum` ns of the victim's waits; or this plus the number
 * of a bucket of the histogram, into which `sum` waits fell.
 */
#define TRACE_FIRST_BUCKET (UINT64_MAX - 1023)

/* Traces are double-buffered along with the entries. */
struct trace_key {
    uint64_t victim, subject;
    uint32_t cpu;
} __attribute__((packed, aligned(4)));

struct trace_value {
    uint64_t sum, largest;
};

/*
 * A CPU's first config.listed_traces in a buffer go into a list that user space maps, and only the
 * rest into a hash map, which costs far more to fill and to drain. A trace may be listed twice.
 */
struct listed_trace {
    uint64_t victim, subject;
    struct trace_value value;
};

enum {
    RING_LEVELS = 6,
    RING_SLICES = 16,
};

/* Who held a CPU from the end of the slice before. Times here are on the run queue's clock. */
struct past_slice {
    uint64_t owner, end;
};

/* A part of struct cpu_state. Other CPUs read `holder` and the rings without ordering. */
struct cpu_waits {
    uint64_t totals[WAIT_WORDS]; /* they only grow, and are charged as any counter is */
    uint64_t since;              /* when counting last started */
    uint64_t holder;             /* since the newest slice of the rings */
    /* The slow paths can be given only five numbers, and find these here. */
    uint64_t now;
    struct {
        uint64_t from, until, holder;
    } walk;
    uint32_t listed[2]; /* traces, by buffer; user space clears it */
    uint32_t newest[RING_LEVELS];
    struct past_slice rings[RING_LEVELS][RING_SLICES];
};
