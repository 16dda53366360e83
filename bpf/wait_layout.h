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

enum trace_kind {
    TRACE_CAUSE,  /* `subject` held the CPU for `sum` ns of the victim's waits */
    TRACE_BUCKET, /* `sum` waits fell into the histogram's bucket number `subject` */
    TRACE_KINDS,
};

/* Traces are double-buffered along with the entries. */
struct trace_key {
    uint64_t victim, subject;
    uint16_t cpu, kind;
} __attribute__((packed, aligned(4)));

struct trace_value {
    uint64_t sum, largest;
};

/*
 * The first traces that a CPU has in a buffer stay in its state, each in the one place that its key
 * leads to. That spares the hook two hash look-ups, and the reader most of the map's elements.
 */
struct near_trace {
    uint64_t victim, subject; /* a free place has no victim */
    struct trace_value value;
};

enum {
    NEAR_TRACE_BITS = 6,
    NEAR_TRACES = 1 << NEAR_TRACE_BITS,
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
    uint32_t newest[RING_LEVELS];
    struct past_slice rings[RING_LEVELS][RING_SLICES];
    struct near_trace near[2][TRACE_KINDS][NEAR_TRACES]; /* by buffer */
};
