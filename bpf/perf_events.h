/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds a CPU's perf events from the map that holds them. */
#pragma once

#include "charge.h"

/* The map holds the event's file, so the address stays good for as long as it is in there. */
static __noinline const struct perf_event *event_at(uint32_t cpu, uint64_t index)
{
    const void *map = &perf_events;
    const struct bpf_event_entry *entry = NULL;
    const char *array = NULL;

    /* The verifier allows no arithmetic on a map's pointer, but does on a copy that it read. */
    bpf_probe_read_kernel(&array, sizeof(array), &map);
    bpf_probe_read_kernel(&entry, sizeof(entry),
                          array + bpf_core_field_offset(struct bpf_array, ptrs) +
                              perf_events_index(cpu, index) * sizeof(entry));
    return BPF_CORE_READ(entry, event);
}

static __always_inline void find_events(struct this_cpu cpu)
{
    uint64_t *event = state_entry(cpu.state, STATE_EVENTS) + ENTRY_FIRST_EVENT;
    const uint64_t untimed = config.direct_events + config.helper_events;

    for (uint64_t index = 0; index < config.direct_events; index++)
        event[index] = (uint64_t)event_at(cpu.number, index);
    /* The helpers lean on no kernel structure: any non-zero word says "present". */
    for (uint64_t index = config.direct_events; index < untimed; index++)
        event[index] =
            bpf_perf_event_read(&perf_events, perf_events_index(cpu.number, index)) + ENOENT;
    for (uint64_t i = 0; i < config.timed_events; i++) {
        event[untimed + i * WORDS_WITH_TIMES] =
            bpf_perf_event_read(&perf_events, perf_events_index(cpu.number, untimed + i)) + ENOENT;
    }
}
