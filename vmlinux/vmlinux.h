/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The kernel's types, as far as the programs touch them. Only the names matter: libbpf finds each
 * field in the running kernel's BTF, so one object serves every architecture and release. It
 * searches all of that for each type here, which takes a millisecond or two of every start.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* libbpf's headers expect these. */
typedef uint8_t __u8;
typedef uint16_t __u16, __be16;
typedef int32_t __s32;
typedef uint32_t __u32, __be32, __wsum;
typedef int64_t __s64;
typedef uint64_t __u64;

/* The stable interface of bpf(2). */
enum {
    BPF_MAP_TYPE_HASH = 1,
    BPF_MAP_TYPE_ARRAY = 2,
    BPF_MAP_TYPE_PROG_ARRAY = 3,
    BPF_MAP_TYPE_PERF_EVENT_ARRAY = 4,
    BPF_MAP_TYPE_LRU_HASH = 9,
    BPF_MAP_TYPE_RINGBUF = 27,
    BPF_NOEXIST = 1,
    BPF_F_NO_PREALLOC = 1 << 0,
    BPF_F_MMAPABLE = 1 << 10,
    BPF_RB_FORCE_WAKEUP = 1 << 1,
    ENOENT = 2,
    MAX_ERRNO = 4095,
};

struct bpf_perf_event_value {
    uint64_t counter, enabled, running;
};

/* The values of these two enumerations come from the running kernel too. */
enum cgroup_subsys_id {
    perf_event_cgrp_id,
    CGROUP_SUBSYS_COUNT,
};

enum special_kfunc_type {
    KF_bpf_rdonly_cast,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
    const char *name;
    uint64_t id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    struct cgroup_root *root;
    uint32_t subtree_ss_mask;
};

struct cgroup_root {
    uint32_t subsys_mask;
    int32_t hierarchy_id;
    struct cgroup cgrp;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
};

struct rq {
    uint64_t nr_switches;
    uint64_t clock, clock_pelt, lost_idle_time;
    struct task_struct *curr;
};

struct cfs_rq {
    struct rq *rq;
    struct task_group *tg;
    int32_t throttle_count;
    uint64_t throttled_clock_pelt, throttled_clock_pelt_time;
    uint64_t throttled_clock_self, throttled_clock_self_time;
};

struct sched_entity {
    struct cfs_rq *cfs_rq;
    uint64_t nr_migrations;
};

struct sched_info {
    uint64_t pcount, run_delay, last_arrival, last_queued;
};

struct task_group {
    struct cgroup_subsys_state css;
};

typedef struct {
    int32_t counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
    int32_t nr_threads;
};

struct task_struct {
    uint32_t flags;
    int32_t on_cpu;
    uint32_t __state; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
    int64_t state;    /* its name before Linux 5.14 */
    struct sched_entity se;
    struct sched_info sched_info;
    int32_t pid;
    struct task_struct *group_leader;
    uint64_t start_time;
    char comm[16];
    struct signal_struct *signal;
    struct css_set *cgroups;
};

/* `count` is a local64_t: one 64-bit word, in wrappers that differ by architecture. */
typedef struct {
    int64_t word;
} local64_t;

struct perf_event {
    local64_t count;
    uint64_t id;
};

struct bpf_event_entry {
    struct perf_event *event;
};

struct bpf_array {
    void *ptrs[0];
};

#pragma clang attribute pop
