/* The ledger's lines, as docs/billing.md describes them: writing them, and reading the last back.
 */
#pragma once

#include "base/arena.h"
#include "base/hash_map.h"
#include "serve/internal.h"
#include "serve/outbox.h"

#define LEDGER_LINE_START "{\"version\":1,"

enum gap_reason {
    GAP_STOPPED,
    GAP_CRASH,
    GAP_REBOOT,
    GAP_DAMAGED_STATE,
    GAP_PIN_TIMEOUT,
    GAP_EVENTS_CHANGED,
    /* These have a count. */
    GAP_LOST_NAMES,
    GAP_OVERFLOW,
    GAP_FAILED_READS,
    GAP_LOST_LINES,
    GAP_REASON_COUNT,
};

/* A time for which something is missing. */
struct gap {
    enum gap_reason reason;
    uint64_t start_wall_ns, end_wall_ns;
    uint64_t count;        /* of what was lost, or 0 */
    uint64_t previous_run; /* or 0 */
};

/* gaps.c: every gap is a warning and a series, with a ledger or without. */

struct gap_totals {
    uint64_t count, time_ns;
    uint64_t quiet_until_ns;
};

const char *gap_reason_name(enum gap_reason reason);

/* `totals` has one for each reason. A reason is warned of once a minute at most. */
void gap_report(struct gap_totals *totals, const struct gap *gap, const struct log *log);

/* past_run.c: what the last lines of a ledger say of the run that wrote them. */

/* A zeroed one knows of no run. */
struct past_run {
    uint64_t id, seq; /* of the last line */
    uint64_t last_wall_ns;
    bool stopped;
    /* From its last reading of cpu.stat; the time is 0 if there is none. */
    uint64_t cpu_stat_wall_ns, newest_id;
    struct json_object *usage_ns;
    struct hash_map written_ns; /* by path: the CPU time of descendants that ended after that */
    struct arena arena;
};

/* `text` is the end of a ledger, and may be anything. */
void past_run_read(struct past_run *past, const char *text, size_t length);

/*
 * What cpu.stat said then, which is 0 for a cgroup that was made later, and what later lines of its
 * descendants add. False if it is not known.
 */
bool past_run_cpu_time(const struct past_run *past, uint64_t cgroup_id, const char *path,
                       uint64_t *ns);
void past_run_free(struct past_run *past);

/* ledger.c */

/* All that it takes to go on with a run. */
struct ledger_run {
    uint64_t id;          /* 0 for none */
    uint64_t seq;         /* of its last line */
    uint64_t since_ns;    /* when counting began; cgroups are heard of somewhat earlier */
    uint64_t overflow_ns; /* the end of the last snapshot that had an overflow */
};

/* What these point to must outlive the ledger. */
struct ledger_options {
    struct store *store;
    struct outbox *outbox;
    const char *host;
    const char *source;  /* "bpf" or "read" */
    bool separates_idle; /* the source tells idle time from the root's own tasks */
    /* What cpu.stat says of a living cgroup, or false. */
    bool (*cpu_time)(const void *context, uint64_t cgroup_id, uint64_t *ns);
    const void *cpu_time_context;
};

struct ledger;

/*
 * Follows the first store_add(), and writes the start line. It goes on with `resumed`, or with NULL
 * begins a run.
 */
int ledger_open(struct ledger **out, const struct ledger_options *options,
                const struct snapshot *first, const struct ledger_run *resumed, struct error *err);

/* Follows each store_add(), the first too, and writes the retired rows. */
void ledger_add(struct ledger *ledger, const struct snapshot *snapshot);

/* False if the line found no room. */
bool ledger_add_gap(struct ledger *ledger, const struct gap *gap);

/* For a gap before the first snapshot's end: the CPU time that cpu.stat has, and we have not. */
int ledger_add_gap_cpu_times(struct ledger *ledger, const struct gap *gap,
                             const struct past_run *past, struct error *err);

/* Each of these writes the living cgroups. */
int ledger_checkpoint(struct ledger *ledger, struct error *err);
int ledger_shut_down(struct ledger *ledger, struct error *err);

/* Adds to `out` the lines that ledger_shut_down() would write now. */
int ledger_draft_shutdown(struct ledger *ledger, struct buffer *out, struct error *err);

struct ledger_run ledger_run(const struct ledger *ledger);

/* NULL is allowed. */
void ledger_close(struct ledger *ledger);
