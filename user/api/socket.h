/* What `serve` and its clients agree on. The rest of the protocol is the format of a recording. */
#pragma once

#include <sys/un.h>

#include "base/error.h"

#define SOCKET_DEFAULT "/run/cgtally/socket"

/* All that a client ever sends: read the counters now, and end an interval there. */
#define SOCKET_REQUEST 'r'

/* The one that was `given`, or else $CGTALLY_SOCKET, or else the default. NULL if that is empty. */
const char *socket_path(const char *given);

int socket_address(struct sockaddr_un *out, const char *path, struct error *err);
