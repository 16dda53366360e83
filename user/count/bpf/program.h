/* The loaded BPF programs and maps: attaching, running and reading them. */
#pragma once

#include "base/cpu_set.h"
#include "count/bpf/load.h"

struct tally_program;

/* Loads, and attaches nothing. */
int program_load(struct tally_program **out, const struct program_options *options,
                 struct error *err);

/*
 * Finds the hierarchy from `cpu`, which must be online, and returns enum kernel_fact; or fails with
 * the reason why the hook would not follow it. It needs `wants_facts`.
 */
int32_t program_check_hook(const struct tally_program *program, uint32_t cpu, struct error *err);

/* Gives a slot its descriptor on a CPU, or with -1 takes it away. 0 or a negative errno. */
int program_set_event(const struct tally_program *program, uint32_t cpu, uint32_t slot, int fd);

/* Attaches, for good, the programs that hear of cgroups' births and deaths and of moved tasks. */
int program_watch_cgroups(struct tally_program *program, struct error *err);

/* Attaches the hook where it is not attached yet. */
int program_attach_hook(struct tally_program *program, const struct cpu_set *cpus,
                        struct error *err);
void program_forget_cpu(struct tally_program *program, uint32_t cpu);
void program_detach_hook(struct tally_program *program);

/* Runs a request on a CPU. Returns its answer or a negative errno: -ENXIO if the CPU is offline. */
int64_t program_control(const struct tally_program *program, uint32_t cpu,
                        enum control_request request, uint64_t argument);

/* The kernel's own memory, mapped. */
struct cpu_state *program_cpu_state(const struct tally_program *program, uint32_t cpu);
uint64_t *program_state_row(const struct tally_program *program, uint32_t cpu, uint32_t row);
volatile struct tally_signals *program_signals(const struct tally_program *program);

/* Each of these empties a map through `visit`, which returns 0 or a negative errno, as they do. */
typedef int row_visitor(void *context, struct row_key key, const uint64_t *row);
typedef int notice_visitor(void *context, const struct notice *notice);
int program_drain_rows(struct tally_program *program, uint32_t bank, row_visitor *visit,
                       void *context);
int program_drain_notices(struct tally_program *program, notice_visitor *visit, void *context);

/* Readable when there are notices. */
int program_notice_fd(const struct tally_program *program);

void program_close(struct tally_program *program);
