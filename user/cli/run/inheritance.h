/* What cgtally changes about its own process, and gives back to a command that it runs. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

struct inheritance {
    sigset_t signal_mask;
    struct rlimit descriptors;
    bool descriptors_raised;
};

/*
 * Raises the soft limit on descriptors, keeps 0 to 2 from being reused if they are closed, and
 * turns a closed pipe or a file size limit from a signal into a failed write.
 */
void inheritance_take(struct inheritance *inheritance);

/* For a child between fork and exec. */
void inheritance_restore(const struct inheritance *inheritance);

/* The O_ flags of a descriptor that cgtally was started with; -1 for any other. */
int inheritance_descriptor_flags(int fd);
