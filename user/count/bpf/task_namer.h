/* Gives cells their tasks. One task has an entry for each of its CPUs, cgroups and names. */
#pragma once

#include "base/arena.h"
#include "base/hash_map.h"
#include "layout.h"
#include "model/snapshot.h"

/* For the entries of one buffer. A zeroed one knows no task. */
struct task_namer {
    struct hash_map known;
    struct arena arena;
};

/* Names the snapshot's last cell, from an entry that was made at `made_ns`. 0 or -ENOMEM. */
int task_namer_name(struct task_namer *namer, struct snapshot *snapshot,
                    const struct task_entry_key *key, uint64_t made_ns);

void task_namer_free(struct task_namer *namer);
