/* The ledger, the state and the pins of a `serve` under test. */
#pragma once

#include "support/cgroups.h"
#include "support/exporter.h"
#include "support/json_rows.h"
#include "support/scratch.h"

#define LEDGER scratch_path("ledger")
#define STATE  scratch_path("state")
#define PINS   scratch_path("bpf/pins")

/* Arguments of `serve`: the workload's calls in the test's cgroups, with a ledger. */
#define ACCOUNTED "-e", WORKLOAD_CALLS, "-G", test_cgroup_pattern(), "--ledger", LEDGER
#define SAVED     ACCOUNTED, "--state", STATE
#define PINNED    SAVED, "--pin", PINS

/*
 * For a suite's set-up. The test goes on in a mount namespace of its own, with a bpffs above PINS,
 * so whatever it pins goes when it ends.
 */
void accounts_set_up(void);

struct json_rows ledger_lines(void);

/* The lines of one type for one of the test's cgroups. */
struct json_rows ledger_lines_for(const char *name, const char *type);

/* The sum of an event under `key`, over the lines that have it. */
double ledger_sum(struct json_rows lines, const char *key, const char *event);

/* Of the `totals` of a cgroup's lines. */
double ledger_calls_of(const char *name);

/* What each of the manual's two recipes gives, by jq. */
double ledger_sum_of_totals(const char *event);
double ledger_sum_of_last_lines(const char *event);

/* Fails unless each run's lines are numbered from 1, with none missing or repeated. */
void ledger_check_numbers(void);

/* `count` cgroups below "jobs" come, make `calls` calls each, and go. */
void run_jobs(uint32_t count, uint32_t calls);

/* Waits for that many `end` lines. */
void await_end_lines(size_t count);

void serve_kill(struct served served);
