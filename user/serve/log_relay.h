/*
 * Passes messages to a log on a thread of its own, since standard error may be the very pipe or
 * disk whose stall they tell of. A message is waited for, but only briefly.
 */
#pragma once

#include "base/log.h"

struct log_relay;

/* Puts the relay between `log` and its users. Without the memory for that, it returns NULL. */
struct log_relay *log_relay_insert(struct log *log);

/* Waits for the messages that are left, and puts the log back as it was. NULL is allowed. */
void log_relay_remove(struct log_relay *relay);
