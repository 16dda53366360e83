/* One set of perf counters on each CPU, with the BPF programs that charge them to cgroups. */
#pragma once

#include "count/bpf/program.h"
#include "count/bpf/read_method.h"

/* What user space keeps for one CPU. */
struct counted_cpu {
    int *fds;                       /* by counter */
    struct reading *totals;         /* by counter: the last read() of a leader with TIMES_OF_CPU */
    struct reading *times;          /* and how far it had come since the one before */
    struct cpu_statistics reported; /* as far as a snapshot has had them */
    uint64_t softirqs;              /* its total, as last seen */
    bool stands_still;              /* its PMU counted next to nothing while it was last idle */
    bool flush_failed;
};

struct bpf_counters {
    struct source_context *context;
    struct tally_program *program;
    struct pins *pins;       /* or NULL */
    int64_t clock_offset_ns; /* from BPF's clock to ours */
    struct tally_config config;
    struct counter_layout *layouts; /* by counter */
    struct counted_cpu *by_cpu;
    uint32_t cpu_limit;
    struct cpu_set planned; /* every CPU that some counter names */
    struct cpu_set open;
    uint32_t buffer; /* the one being written */
    bool running, released;
    bool opened; /* the perf events are, so any later failure is BPF's own */
    /* Of the buffer that was drained last. */
    uint64_t charged_ns; /* the length of all its slices */
    cgroup_ids ran;      /* their owners, some more than once */
};

/* Opens the counters and loads the programs. Close it even after a failure. */
int bpf_counters_open(struct bpf_counters *counters, struct source_context *context,
                      struct error *err);

/* Attach the hook and count; detach it and keep what was counted. */
int bpf_counters_resume(struct bpf_counters *counters, struct error *err);
void bpf_counters_pause(struct bpf_counters *counters);

/*
 * After a pause: closes the software counters until the next resume. Even disabled, they keep the
 * kernel's call to them turned on, in every page fault or system call.
 */
void bpf_counters_release(struct bpf_counters *counters);

/* Returns -EPROTO, with a message, if a short cut does not work on this kernel. */
int bpf_counters_try(const struct bpf_counters *counters, uint32_t cpu, struct error *err);

/* Interrupts the CPUs whose running task has been moved, so that they work for its new cgroup. */
void bpf_counters_resync(const struct bpf_counters *counters);

/* Closes every CPU's slice and swaps its buffers. Returns the one that is now free to drain. */
uint32_t bpf_counters_flush(struct bpf_counters *counters);

void bpf_counters_drop_cpu(struct bpf_counters *counters, uint32_t cpu);
int bpf_counters_add_cpu(struct bpf_counters *counters, uint32_t cpu, struct error *err);
void bpf_counters_close(struct bpf_counters *counters);

/* Applies the kernel's cgroup events to the tree. If some were lost, it scans the mount again. */
int bpf_poll_cgroup_events(struct bpf_counters *counters, struct error *err);

/* Moves a buffer that no CPU is writing to into the snapshot. */
int bpf_drain_buffer(struct bpf_counters *counters, uint32_t buffer, struct error *err);

/* The last step of that, which the pins put off: zeroes the buffer's entries in the CPUs' states.
 */
void bpf_clear_state_entries(const struct bpf_counters *counters, uint32_t buffer);

/* A cgroup that the tree lacks, because its name was lost, counts for the nearest that it has. */
uint64_t bpf_owner_of_entry(const struct cgroup_watch *watch, uint64_t id, uint64_t parent_id);
