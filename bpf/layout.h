/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The memory that the BPF programs share with user space, and what orders access to it. */
#pragma once

#include <stdint.h>

#include "wait_layout.h"

enum {
    TALLY_NAME_SIZE = 256,
    DIRECT_MAPPED_LIMIT = 64,
};

/*
 * An entry holds what one cgroup has counted on one CPU, as 64-bit words. The perf events are
 * sorted by their read method, and an event's index is its place in that order:
 *
 *   parent id | shared | ns on the CPU | a word for each direct event | one for each helper event |
 *   count, enabled and running for each timed event | context switches, if they are counted |
 *   the words of enum wait_word, likewise
 */
enum {
    ENTRY_PARENT_ID,
    ENTRY_SHARED, /* not 0: it gained or lost a slice of two cgroups, as missed.h tells */
    ENTRY_NS,
    ENTRY_FIRST_EVENT,
    WORDS_WITH_TIMES = 3,
};

/* Frozen before loading, so that the verifier removes what a run does not need. */
struct tally_config {
    uint64_t generation;    /* its number if it is pinned, else 0: see count/pins/pins.h */
    uint32_t direct_events; /* read by a load of perf_event.count */
    uint32_t helper_events; /* by bpf_perf_event_read() */
    uint32_t timed_events;  /* by bpf_perf_event_read_value() */
    uint32_t switches_word; /* for the run queue's own count of switches, or 0 */
    uint32_t wait_word;     /* the first of enum wait_word, or 0 */
    uint32_t task_word;     /* for when an entry was made, if entries are by task; else 0 */
    uint32_t task_entries;  /* the rest of a buffer is kept for cgroups' own entries */
    uint32_t entry_words;
    uint32_t direct_mapped; /* entries for cgroups in each CPU's state: 0 or a power of two */
    uint32_t wake_at_entries, wake_at_traces;
    uint32_t listed_traces;    /* for each CPU and buffer: a power of two, up to 65,536 */
    uint32_t arrival_mask;     /* from a pid to its element of `arrivals` */
    int32_t hierarchy_id;      /* 0 for cgroup2 */
    uint8_t sees_every_switch; /* also within a cgroup, and so between the root's tasks and idle */
    uint8_t traces_waits;      /* keep their causes and their histogram */
    uint8_t names_threads;     /* entries are by thread, not just by process */
    uint8_t takes_over;        /* CONTROL_HAND_OVER calls the `predecessor` */
    uint8_t times_charges;     /* measure one charge in CHARGE_SAMPLE_PERIOD */
    uint8_t flushes_remotely;  /* a CPU that has not switched is not interrupted: see quiet.h */
};

enum {
    CHARGE_SAMPLE_PERIOD = 61, /* prime, so that it does not keep step with a workload */
};

/* Twelve bytes hash in one round. */
struct entry_key {
    uint64_t cgroup_id;
    uint32_t cpu;
} __attribute__((packed, aligned(4)));

/* A task that is renamed or exits gets another entry. All zeroes are no task. */
struct task_key {
    uint64_t start_ns;
    uint32_t id, ended;
    char comm[16];
} __attribute__((packed, aligned(4)));

/* The maps' keys are as much of this as the configuration needs. */
struct task_entry_key {
    struct entry_key cgroup;
    struct task_key process, thread;
};

/* No cgroup has this id. */
#define TALLY_IDLE_ID UINT64_C(0)

/* These only grow, and nothing depends on their order: read them with program_statistics(). */
struct cpu_statistics {
    uint64_t switches, charges, missed_switches;
    uint64_t overflow_slices, failed_reads;
    uint64_t sampled_charges, sampled_ns;
};

/* In cpu_state.buffer, beside the buffer's number in bit 0. quiet.h tells of both. */
enum {
    BUFFER_QUIET = 1 << 1,   /* no program has run on the CPU since it was flushed */
    BUFFER_REBASED = 1 << 2, /* and it was flushed remotely, so STATE_LAST is out of date */
};

/*
 * One for each CPU, mapped by user space. But for a remote flush, BPF writes it only on that CPU.
 * Counts are double-buffered: the CPU writes to `buffer`, and user space drains the other.
 *
 * Ordering: user space runs `control` on the CPU through smp_call_function_single(), and waits for
 * it. That call orders our earlier stores before the program, and its completion (a release that
 * the caller acquires) orders all of the CPU's earlier stores before our later loads. So plain
 * accesses are enough for the buffer that a flush has left, and for a CPU that is not counting.
 */
struct cpu_state {
    uint64_t owner_id;      /* whose slice is open */
    uint64_t owner_address; /* its struct cgroup */
    uint64_t task;          /* the one last seen to run */
    uint64_t run_queue;     /* its struct rq, or 0 without CONFIG_FAIR_GROUP_SCHED */
    uint32_t counting;
    uint32_t busy; /* charging a move, which under PREEMPT_RT can be interrupted */
    uint32_t buffer;
    uint32_t subsystem; /* on cgroup v1, the index of a controller of the hierarchy */
    uint32_t until_sample;
    uint32_t shared_with_unknown[2]; /* by buffer: any cgroup may have lost a slice */
    struct cpu_statistics statistics;
    struct task_entry_key key;  /* of the slice that is being charged; see tasks.h */
    uint64_t quiet_owner_id[2]; /* of STATE_QUIET, by buffer */
    uint64_t direct_mapped_ids[2 * DIRECT_MAPPED_LIMIT]; /* their owners; 0 if free */
    struct cpu_waits waits;
    uint64_t words[]; /* the entries of enum state_entry, `entry_words` each */
};

enum state_entry {
    STATE_EVENTS,    /* at each event's word, its struct perf_event; 0 where this CPU has none */
    STATE_LAST,      /* the values at the start of the open slice */
    STATE_BLANK,     /* what a new entry starts from */
    STATE_DISCARDED, /* takes the differences from before the start */
    STATE_IDLE,      /* two of each from here on, by buffer */
    STATE_OVERFLOW = STATE_IDLE + 2,
    STATE_FAILED = STATE_OVERFLOW + 2, /* not 0 at the word of an event that could not be read */
    STATE_QUIET = STATE_FAILED + 2,    /* what a remote flush found; void if its ns are 0 */
    STATE_BASELINE = STATE_QUIET + 2,  /* and the values that it left off at */
    /*
     * config.direct_mapped pairs. The first cgroup to ask for one has it until it is drained, which
     * spares it the look-up in the hash map.
     */
    STATE_DIRECT_MAPPED = STATE_BASELINE + 2,
};

/* For the `control` program, which user space runs on a CPU. */
enum control_command {
    CONTROL_START,    /* find the events, and open a slice */
    CONTROL_RESYNC,   /* close the open slice, and open one for the task that runs now */
    CONTROL_FLUSH,    /* the same, and go on in the buffer that is the argument */
    CONTROL_STOP,     /* close the open slice, and open none */
    CONTROL_EVENT_ID, /* returns the low half of the id of the event whose index is the argument */
    CONTROL_REBASE,   /* discard the open slice, and open another; returns the ns that this took */
    /* These two run on any CPU, and are about the one that is the argument. */
    CONTROL_IS_IN_SYNC, /* returns 1 if CONTROL_RESYNC would change no owner */
    CONTROL_PEEK,       /* the first step of a remote flush */
    /*
     * In the generation whose number is the argument, CONTROL_START and then the same command in
     * its predecessor; in any other, CONTROL_STOP. Every release must keep this, and its number.
     */
    CONTROL_HAND_OVER = 256,
};

/* Answers that say that a command was not carried out. */
#define CONTROL_BUSY UINT32_MAX /* try again */
#define CONTROL_NO_RUN_QUEUE                                                                       \
    (UINT32_MAX - 1) /* to CONTROL_START, when switches or waits are counted */

/* What the `probe` program finds. */
enum kernel_feature {
    FEATURE_CGROUP_SWITCHES = 1 << 0, /* it fires: the perf_event controller is on this hierarchy */
    FEATURE_NEXT_TASK = 1 << 1,       /* a perf_event program can find the run queue */
    FEATURE_RDONLY_CAST = 1 << 2,
    FEATURE_HIERARCHY_FOUND = 1 << 3,
};

enum cgroup_event_kind {
    CGROUP_EVENT_NONE, /* only a wake-up: look at struct tally_signals */
    CGROUP_EVENT_MKDIR,
    CGROUP_EVENT_RMDIR,
    CGROUP_EVENT_RENAME,
};

/*
 * A record of the ring buffer, which orders it: the kernel commits with a release, and libbpf reads
 * with an acquire. It ends after the name's NUL; a wake-up ends after `kind`.
 */
struct cgroup_event {
    uint64_t kind;
    uint64_t id, parent_id;
    uint64_t time_ns;
    char name[TALLY_NAME_SIZE];
};

/*
 * Shared by all CPUs, so user space accesses these atomically. BPF sets a flag before it commits
 * the wake-up, so whoever has consumed the wake-up sees the flag.
 */
struct tally_signals {
    uint64_t lost_cgroup_events;
    uint64_t read_by_ns; /* after this time the CPUs of a pinned hook stop counting */
    uint64_t expired_ns; /* not 0 once one has: what `read_by_ns` was then */
    uint64_t entries[2]; /* by buffer */
    uint64_t traces[2];
    uint32_t filling; /* a buffer has reached `wake_at_entries`; user space clears it */
    uint32_t moved;   /* a task changed cgroup while it ran elsewhere; user space clears it */
};
