#pragma once

/* The perf of $PERF, or else the one that `make peer` builds. Skips the test if it does not run. */
const char *peer_perf(void);
