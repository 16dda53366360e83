/*
 * Three made-up seconds on a two-CPU machine, with everything that a recording can hold. The files
 * in tests/fixtures/recordings were made from it, so it must not change.
 *
 *   counters   {cycles,instructions}, user_time, duration_time, and branches, which is unsupported
 *   second 1   /web: 1000 cycles and 2000 instructions on CPU 0; /db: 1000 and 500 on CPU 1
 *   second 2   in two snapshots: /job and /job/step live and die, with 100 and 300 in the latter;
 *              /web is found to be a container, and counts 400 and 800 half of the time on CPU 1
 *   second 3   /db is renamed to /store; idle, overflow and a failed read of user_time
 */
#pragma once

#include "record/recording.h"

enum {
    FIXTURE_SNAPSHOTS = 4,
};

#define FIXTURE_DATE_NS (UINT64_C(1772375400) * 1000000000) /* 2026-03-01T14:30:00Z */
#define FIXTURE_V1_PATH "tests/fixtures/recordings/v1.rec"

struct fixture {
    struct machine *machine;
    struct recording_setup setup;
    struct cgroup_tree tree;
    struct snapshot snapshot;
    uint32_t made;
};

void fixture_begin(struct fixture *fixture);

/* Makes the next snapshot, and returns whether it ends an interval. */
bool fixture_next(struct fixture *fixture);
void fixture_end(struct fixture *fixture);

/* Records it in the scratch folder. `ends` gets the file's size after each snapshot's frame. */
const char *fixture_record(uint64_t ends[FIXTURE_SNAPSHOTS]);

/*
 * A state folder whose history has the fixture three times: from 14:30:00, then after a reboot from
 * 15:30:00, and without a break from 15:30:03.
 */
const char *fixture_history(void);

/* A recording of one snapshot, in the scratch folder. */
const char *record_snapshot(const struct machine *machine, const struct recording_setup *setup,
                            const struct snapshot *snapshot);

const char *scratch_write_bytes(const char *name, const void *bytes, size_t length);
