/* Moves what the BPF programs wrote into the tree and the snapshot. */
#pragma once

#include "count/bpf/counters.h"

/* Applies the notices of births and deaths. If some were lost, it scans the mount again. */
int bpf_read_notices(struct bpf_counters *counters, struct error *err);

/* Empties a bank that no CPU is writing to. */
int bpf_read_bank(struct bpf_counters *counters, uint32_t bank, struct error *err);
