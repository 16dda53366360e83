/*
 * What a cgroup stands for: a container, a Kubernetes pod, a systemd unit, a batch job or a virtual
 * machine.
 *
 * Only the top cgroup of each has an identity; those below it belong to the nearest one above.
 * A cgroup's identity may be replaced by a fuller one shortly after it appears.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "cgroup/tree.h"

/* Recordings store these numbers. */
enum identity_kind {
    IDENTITY_CONTAINER = 1,
    IDENTITY_POD,
    IDENTITY_UNIT, /* a service, scope, socket, mount or swap that is none of the others */
    IDENTITY_JOB,
    IDENTITY_MACHINE,
    IDENTITY_LAST = IDENTITY_MACHINE,
};

/* Recordings store these numbers. */
enum identity_field {
    FIELD_RUNTIME,   /* such as docker, containerd, kubelet or slurm */
    FIELD_ID,        /* what its runtime knows it by: 64 hex digits, a pod's UID, a job's number */
    FIELD_NAME,      /* to show; a container's falls back to the first 12 digits of its id */
    FIELD_IMAGE,     /* as it was asked for, such as "nginx:1.27" */
    FIELD_CONTAINER, /* its name in its pod; "POD" for the pod's sandbox */
    FIELD_POD,
    FIELD_NAMESPACE,
    FIELD_UNIT,   /* the innermost unit that it is, or is in; slices do not count */
    FIELD_LABELS, /* not for showing: see identity_next_label() */
    FIELD_COUNT,
};

/* The texts are other people's raw bytes: NULL when unknown, never empty. */
struct cgroup_identity {
    enum identity_kind kind;
    const char *fields[FIELD_COUNT];
};

/*
 * A copy that holds its texts in its one allocation, for free(); empty texts become NULL. To make
 * a new identity, fill one in on the stack and copy it. NULL when out of memory.
 */
struct cgroup_identity *cgroup_identity_copy(const struct cgroup_identity *identity);

/* Either may be NULL. */
bool cgroup_identity_equal(const struct cgroup_identity *a, const struct cgroup_identity *b);

/* "container", "pod", "unit", "job" or "machine". */
const char *identity_kind_name(enum identity_kind kind);

/* "runtime", "id", "name", "image", "container", "pod", "namespace", "unit" or "labels". */
const char *identity_field_name(enum identity_field field);

/*
 * A container's labels and annotations are one text of "KEY\tVALUE\n" lines, sorted by key, so that
 * they are copied, compared and stored like any other field.
 */
struct identity_label {
    char key[320]; /* Kubernetes allows 317 bytes */
    char value[1025];
};

/* Adds a line, with each tab or line end in `key` and `value` turned into a space. */
void identity_add_label(struct buffer *labels, const char *key, const char *value);

/* Start `*cursor` at FIELD_LABELS, which may be NULL. False after the last label. */
bool identity_next_label(const char **cursor, struct identity_label *out);

/* `identity` may be NULL. */
bool identity_find_label(const struct cgroup_identity *identity, const char *key,
                         struct identity_label *out);

/* What --by sums by. A zeroed one is no grouping. */
enum group_by {
    GROUP_BY_NOTHING,
    GROUP_BY_POD,
    GROUP_BY_NAMESPACE,
    GROUP_BY_IMAGE,
    GROUP_BY_UNIT,
    GROUP_BY_JOB,
    GROUP_BY_MACHINE,
    GROUP_BY_LABEL,
};

#define GROUPING_LABEL_PREFIX "label:"

struct grouping {
    enum group_by by;
    char label[sizeof(GROUPING_LABEL_PREFIX) + sizeof((struct identity_label){0}.key)];
};

int grouping_parse(struct grouping *out, const char *text, struct error *err);

/* As it was typed, such as "pod" or "label:team"; "cgroup" for no grouping. */
const char *grouping_name(const struct grouping *grouping);

/*
 * Whether a cgroup with this identity, which may be NULL, is in a group. If so, the group's name is
 * added to `out`, unless that is NULL.
 */
bool grouping_key(const struct grouping *grouping, const struct cgroup_identity *identity,
                  struct buffer *out);

/* What --containers selects. */
static inline bool cgroup_is_container(const struct cgroup *cgroup)
{
    return cgroup->identity && cgroup->identity->kind == IDENTITY_CONTAINER;
}
