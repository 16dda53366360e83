/*
 * The stand-in PMUs of module/standin_pmu.c, in a guest with four CPUs on two sockets. Its time
 * goes by instructions, so the host's load does not show.
 */
#pragma once

#include "guest/guest.h"

enum {
    STANDIN_CPUS = 4,
};

/* Loads the module anew. `parameters` are its own, as "counters=2 lax=1". */
void standin_load(const char *parameters);

/* Opens an event on every CPU, as another program would, until the test ends. */
void standin_add_rival(bool pinned);

#define assert_close(value, expected, tolerance)                                                   \
    assert_between(value, (expected) * (1 - (tolerance)), (expected) * (1 + (tolerance)))
