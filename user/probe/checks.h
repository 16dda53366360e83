/* What counting by cgroup needs of the kernel and of this process, with a remedy for each lack. */
#pragma once

#include "count/bpf/support.h"
#include "count/privilege.h"
#include "probe/pmu_probe.h"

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
