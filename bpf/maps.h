/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The maps and settings. User space gives the maps their sizes before loading. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "layout.h"

const volatile struct tally_config config = {0};
struct tally_signals signals = {0};

/* At perf_events_index(). */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} perf_events SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct cpu_state));
} states SEC(".maps");

/* An entry is made when a cgroup first leaves a CPU, and deleted when it is read. */
struct entry_buffer {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(key_size, sizeof(struct entry_key));
    __uint(value_size, sizeof(uint64_t));
} entries_0 SEC(".maps"), entries_1 SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} cgroup_events SEC(".maps");

/* The `control` of the generation that is being taken over from. */
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} predecessor SEC(".maps");

/* If the buffer is too full for this, user space has been woken already. */
static __always_inline void wake_user_space(void)
{
    uint64_t kind = CGROUP_EVENT_NONE;

    bpf_ringbuf_output(&cgroup_events, &kind, sizeof(kind), BPF_RB_FORCE_WAKEUP);
}

static __always_inline uint64_t parent_id_of(const struct cgroup *cgroup)
{
    return BPF_CORE_READ(cgroup, self.parent, cgroup, kn, id);
}
