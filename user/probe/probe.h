/* What `cgtally probe` finds out about this machine. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "cgroup/namer.h"
#include "count/bpf/support.h"
#include "count/privilege.h"
#include "machine/machine.h"
#include "plan/plan.h"

/* The calls through which a PMU is probed, so that a test can answer as any driver would. */

#define PROBE_THIS_THREAD UINT32_MAX

struct probe_kernel {
    /* On a whole CPU, or PROBE_THIS_THREAD. Returns a descriptor or a negative errno. */
    int (*open)(void *context, const struct perf_event_attr *attr, uint32_t cpu, int group_fd);
    void (*close)(void *context, int fd);
    /* Enables a group for a moment, and tells whether it got its counters. */
    bool (*runs)(void *context, int leader_fd);
    /* 0, or the refusal as a negative errno. */
    int (*bpf_can_read)(void *context, int fd);
    void *context;
};

extern const struct probe_kernel running_kernel;

/* A group_trial on the running kernel. Its context is this, with `waited_ns` at 0. */
struct trial_state {
    const struct cpu_set *online;
    uint64_t waited_ns; /* for turns; past a limit, trials that would wait are FATE_UNKNOWN */
};

enum group_fate trial_try_group(void *context, const struct counter_key *keys, uint32_t count,
                                const struct cpu_set *cpus, bool waits);

/* What one PMU can do, found by opening its events. Nothing is claimed without evidence. */

#define COUNTERS_UNKNOWN   UINT32_MAX
#define COUNTERS_UNLIMITED (UINT32_MAX - 1)

enum answer {
    ANSWER_UNKNOWN,
    ANSWER_NO,
    ANSWER_YES,
};

/* The ground for what is said of precise_ip. */
enum precision {
    PRECISION_UNKNOWN,
    PRECISION_NO_SAMPLING,
    PRECISION_IGNORED,  /* it takes precise_ip even where there is no sample to be precise about */
    PRECISION_MEASURED, /* it checks precise_ip, and takes `precise_levels` */
    PRECISION_KNOWN,    /* from how the kernel uses IBS */
};

struct pmu_report {
    const struct pmu *pmu;
    const char *skipped; /* why nothing was tried, or NULL */
    int refusal;         /* the errno for which no event opened, or 0 */
    bool own_tasks_only; /* whole CPUs were refused for lack of privileges */
    enum answer counts, samples, bpf_reads;
    uint32_t free_counters; /* that take any event, beside those that pinned events hold */
    enum precision precision;
    uint32_t precise_levels; /* bit n for level n */
};

/* Fails only if the machine's description cannot be read. Leaves nothing open. */
int pmu_probe(struct pmu_report *out, const struct machine *machine, const struct pmu *pmu,
              const struct probe_kernel *kernel, struct error *err);

/* What counting by cgroup needs of the kernel and of this process, with a remedy for each lack. */

struct system_facts {
    struct machine_roots roots;
    struct privileges privileges;
    bool has_mount;
    struct cgroup_mount mount;
    struct error mount_lack;
    struct bpf_support bpf;
};

/* `cgroup_root` is that of --cgroup-root, or NULL. */
void system_facts_gather(struct system_facts *out, const struct machine_roots *roots,
                         const char *cgroup_root);

struct check {
    const char *name;
    enum answer passed;
    const char *finding; /* one line */
    const char *remedy;  /* what to do, or what it costs, in lines; NULL if there is no lack */
};

enum {
    CHECK_COUNT = 10,
};

/* Texts live in `arena`, escaped for a terminal. */
int checks_judge(struct check checks[CHECK_COUNT], const struct system_facts *facts,
                 const struct machine *machine, struct arena *arena, struct error *err);

/* Whether containers get their names, and else where those were looked for. */
int names_judge(struct check *check, const struct system_facts *facts,
                const struct naming_options *naming, struct arena *arena, struct error *err);
