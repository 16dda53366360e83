/* What `serve` does as a service of systemd. Elsewhere these do nothing. */
#pragma once

#include "base/error.h"

/* Tells the socket in $NOTIFY_SOCKET that counting has begun and the port is open. */
int systemd_notify_ready(struct error *err);

/* Where `result` says that a path is read-only, adds the folders that the unit may write. */
void systemd_hint_folders(int result, struct error *err);
