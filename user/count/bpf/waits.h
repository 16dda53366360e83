/* Waiting for a CPU, which only the sched_switch hook can count. bpf/wait.h tells how. */
#pragma once

#include "count/source.h"

struct counter_layout;
struct tally_config;
struct tally_program;

/* Before the sources open: says why these counters are unsupported, if they are. */
void waits_set_up(const struct source_context *context);

/* For a kernel in which BPF cannot find the run queue. */
void waits_give_up(const struct source_context *context);

/* Gives those counters their words at the end of an entry, once the others have theirs. */
void waits_assign(const struct source_context *context, struct counter_layout *layouts,
                  struct tally_config *config);

/* Moves a buffer of traces that no CPU is writing to into `trace`. 0 or a negative errno. */
int waits_drain(const struct cgroup_watch *watch, const struct tally_program *program,
                uint32_t buffer, struct wait_trace *trace);
