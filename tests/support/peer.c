#include "support/peer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/harness.h"

const char *peer_perf(void)
{
    const char *given = getenv("PERF");
    const char *perf = given && given[0] ? given : source_path("build/peer/perf-7.3");

    require(access(perf, X_OK) == 0, "there is no %s: run make peer", perf);
    return perf;
}

bool peer_is_newest(void)
{
    return strcmp(basename(keep(realpath(peer_perf(), NULL))), "perf-7.3") == 0;
}
