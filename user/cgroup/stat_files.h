/* The numbers in a cgroup's own files, such as cpu.stat: where each one is, and how to read it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "cgroup/watch.h"

/* One number, in one version of cgroups. */
struct stat_field {
    const char *controller; /* NULL for a file that needs none */
    const char *file;
    const char *line; /* how its line starts; NULL for any line */
    const char *key;  /* what stands right before the number; NULL if the file has nothing else */
    uint64_t scale;   /* to nanoseconds, bytes or a count; 0 for clock ticks */
    bool per_device;  /* the sum over all lines, of which there may be none */
};

/* Where a tool event is. NULL if this version of cgroups has no file for it. */
const struct stat_field *stat_field_find(uint64_t tool, bool v1);

/* False if the text lacks the key. For a `per_device` field that means 0, which is in `*out`. */
bool stat_field_parse(const struct stat_field *field, const char *text, uint64_t *out);

/* Replaces `out` with a file of a cgroup's folder. Returns 0 or a negative errno. */
int stat_file_read(struct buffer *out, int folder, const char *name);

/* The same for a file that is kept open. */
int stat_file_reread(struct buffer *out, int fd);

/*
 * Opens the root of the hierarchy that has a v1 controller or, for NULL, of cgroup2. Returns the
 * descriptor or a negative errno: -ENOENT if no mount shows all of it.
 */
int cgroup_hierarchy_open(const struct machine_roots *roots, const char *v1_controller);

struct cpu_times {
    uint64_t user_ns, system_ns;
};

/* The CPU time of a cgroup and its descendants since it was made. 0 or a negative errno. */
int cgroup_cpu_times(const struct cgroup_watch *watch, const struct cgroup *cgroup,
                     struct cpu_times *out);
