#pragma once

#include <stdbool.h>

/* The perf of $PERF, or else the one that `make peer` builds. Skips the test if it does not run. */
const char *peer_perf(void);

/* Whether that is perf 7.3. It goes by the file's name, as such a build prints no version. */
bool peer_is_newest(void);
