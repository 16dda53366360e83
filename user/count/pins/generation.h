/* What the BPF source calls to pin its program. With NULL for `pins`, each does nothing. */
#pragma once

#include "count/bpf/counters.h"
#include "count/resumption.h"

/* Before loading: what the program must know to be a generation. */
void generation_configure(const struct pins *pins, struct tally_config *config);

/* What the hook's dispatch cost the generation before; false if there is none. */
bool generation_inherit_cost(const struct pins *pins, double *dispatch_ns);

/* When all is attached and no CPU counts yet. A failure is logged, and counting goes on. */
void generation_pin(struct pins *pins, const struct bpf_counters *counters, double dispatch_ns);

/* As program_control() with CONTROL_START, which is all that it does without a predecessor. */
int64_t generation_start_cpu(struct pins *pins, const struct tally_program *program, uint32_t cpu);

/* When every CPU has been started: stops and detaches the earlier generations. */
void generation_end_predecessors(struct pins *pins, const struct tally_program *program);

/* For a CPU that has come online, and is about to get counters. */
void generation_note_cpu(struct pins *pins, const struct bpf_counters *counters, uint32_t cpu);

/* Says that there is a reader, and restarts CPUs that gave up. Returns when to call it again. */
uint64_t generation_renew(struct pins *pins, const struct bpf_counters *counters);

/* These journal what is about to be lost from the kernel's memory. */
void generation_keep_event(struct pins *pins, const struct cgroup_event *event);
void generation_keep_lost_events(struct pins *pins, uint64_t count);

/* This is committed along with the cells that follow. */
void generation_keep_waits(struct pins *pins, const struct wait_trace *trace);

/* As program_drain_entries(), but the entries stay until generation_keep_cells(). */
int generation_peek_entries(struct pins *pins, const struct tally_program *program, uint32_t buffer,
                            entry_visitor *visit, void *context);

/* Journals the snapshot's cells from `first` on, and only then empties the buffer that had them. */
int generation_keep_cells(struct pins *pins, const struct bpf_counters *counters, uint32_t buffer,
                          size_t first);

/* Each of these two has something to give only once. They return 0 or a negative errno. */
int predecessors_poll_events(struct pins *pins, cgroup_event_visitor *visit, void *context,
                             uint64_t *lost);
int predecessors_add_cells(struct pins *pins, struct bpf_counters *counters);
