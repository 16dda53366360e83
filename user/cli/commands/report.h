/* What `blame` shares with `stat` and `report`. */
#pragma once

#include "cli/command.h"

/* The `own` options that report_command.run() takes. */
struct report_options {
    const char *path, *tables;
    struct time_spec from, to;
    bool intervals, dates;
};

/* Runs `stat` for a command that has none of its own options. */
int stat_count_once(struct invocation *invocation, struct error *err);
