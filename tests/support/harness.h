/*
 * What every test may need. Criterion runs each test in a process of its own, so whatever these
 * helpers hand out lasts until the test ends, and none of it needs freeing. A helper that cannot do
 * its job fails the test.
 */
#pragma once

#include <criterion/criterion.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Skips the test with a reason unless `condition` holds. With CI=true it fails instead. */
#define require(condition, ...) ((condition) ? (void)0 : cannot_run(textf(__VA_ARGS__)))
_Noreturn void cannot_run(const char *reason);
void require_root(void);

/*
 * Says that cgtally has marked a number of this test as shared with another cgroup, which some
 * kernels cause at random. The helpers that fetch counts from JSON, pages and snapshots call it.
 */
void note_shared_slice(void);

/*
 * Fails unless low <= value <= high. But after note_shared_slice(), a miss has the whole test run
 * again in its place, a bounded number of times.
 */
#define assert_between(value, low, high)                                                           \
    check_between((double)(value), (double)(low), (double)(high), #value, __FILE__, __LINE__)
void check_between(double value, double low, double high, const char *what, const char *file,
                   int line);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

/* Polls until `condition` holds; false if it never did in that many seconds. */
#define eventually(seconds, condition)                                                             \
    __extension__({                                                                                \
        const uint64_t eventually_deadline = deadline_in(seconds);                                 \
        bool eventually_held;                                                                      \
        while (!(eventually_held = (condition)) && pause_before(eventually_deadline))              \
            ;                                                                                      \
        eventually_held;                                                                           \
    })
uint64_t deadline_in(uint32_t seconds);
bool pause_before(uint64_t deadline);
void sleep_ms(uint32_t milliseconds);

const char *textf(const char *format, ...) PRINTF_LIKE(1, 2);

/* Takes over an allocation until the test ends, and returns it. */
void *keep(void *allocation);

/* Absolute paths of files in the build folder and in the source tree. */
const char *build_path(const char *relative);
const char *source_path(const char *relative);

/*
 * Calls `undo(path)` when the test ends, even by a crash or a time limit. It runs in a process
 * forked here, so it must not assert.
 */
void undo_at_end(void (*undo)(const char *path), const char *path);
