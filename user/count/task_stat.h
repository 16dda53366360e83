/* What procfs says of a process or a thread. */
#pragma once

#include <sys/types.h>

#include "cgroup/stat_files.h"
#include "model/snapshot.h"

struct task_stat {
    pid_t pid, parent;
    uint64_t start_ns;      /* since boot, to the tick */
    struct cpu_times times; /* a process's take in those of the children that it has reaped */
    char comm[TASK_COMM_SIZE];
};

/* Of a process or, `as_thread`, of one thread. False if it is gone. */
bool task_stat_read(const char *procfs, pid_t pid, bool as_thread, struct task_stat *out);

/* The process that a thread belongs to; the thread's own id if it is gone. */
pid_t task_process_of(const char *procfs, pid_t thread);
