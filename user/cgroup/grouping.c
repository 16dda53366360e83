#include "cgroup/identity.h"

#include <string.h>

#include "base/suggest.h"
#include "cgroup/names/internal.h"

static const char *const names[GROUP_BY_LABEL] = {
    [GROUP_BY_NOTHING] = "cgroup",  [GROUP_BY_POD] = "pod",   [GROUP_BY_NAMESPACE] = "namespace",
    [GROUP_BY_IMAGE] = "image",     [GROUP_BY_UNIT] = "unit", [GROUP_BY_JOB] = "job",
    [GROUP_BY_MACHINE] = "machine",
};

int grouping_parse(struct grouping *out, const char *text, struct error *err)
{
    const size_t prefix_length = strlen(GROUPING_LABEL_PREFIX), length = strlen(text);
    struct suggestion suggestion = {.typed = text};

    *out = (struct grouping){0};
    if (strncasecmp(text, GROUPING_LABEL_PREFIX, prefix_length) == 0 && length > prefix_length &&
        length < sizeof(out->label)) {
        out->by = GROUP_BY_LABEL;
        memcpy(out->label, text, length + 1);
        return 0;
    }
    for (enum group_by by = GROUP_BY_POD; by < GROUP_BY_LABEL; by++) {
        if (strcasecmp(text, names[by]) == 0) {
            out->by = by;
            return 0;
        }
        suggestion_offer(&suggestion, names[by]);
    }

    const int result = error_input(
        err, "--by takes pod, namespace, image, unit, job, machine or label:KEY, not '%s'", text);

    suggestion_hint(&suggestion, err);
    return result;
}

const char *grouping_name(const struct grouping *grouping)
{
    return grouping->by == GROUP_BY_LABEL ? grouping->label : names[grouping->by];
}

static bool is_containers_scope(const char *unit)
{
    struct cgroup_shape shape;

    cgroup_shape_read(&shape, unit);
    return shape.kind == IDENTITY_CONTAINER && shape.container_id[0];
}

/* A scope that a runtime made for one container has only its id for a name; Slurm's has all jobs.
 */
static const char *unit_of(const struct cgroup_identity *identity)
{
    const char *unit = identity->fields[FIELD_UNIT], *id = identity->fields[FIELD_ID];
    const char *name = identity->fields[FIELD_NAME];
    const bool is_own_unit =
        identity->kind == IDENTITY_JOB || identity->kind == IDENTITY_MACHINE ||
        (identity->kind == IDENTITY_CONTAINER && unit && id && strstr(unit, id));

    if (is_own_unit)
        return name ? name : unit;
    /* In another container's scope it has no group, so that it counts in that container's. */
    return unit && is_containers_scope(unit) ? NULL : unit;
}

static const char *key_of(const struct grouping *grouping, const struct cgroup_identity *identity,
                          struct identity_label *room)
{
    const char *const *fields = identity->fields;

    switch (grouping->by) {
    case GROUP_BY_POD:
        /* A pod whose name is not to be found still has its UID. */
        return fields[fields[FIELD_POD] || identity->kind != IDENTITY_POD ? FIELD_POD : FIELD_ID];
    case GROUP_BY_NAMESPACE:
        return fields[FIELD_NAMESPACE];
    case GROUP_BY_IMAGE:
        return fields[FIELD_IMAGE];
    case GROUP_BY_UNIT:
        return unit_of(identity);
    case GROUP_BY_JOB:
        return identity->kind == IDENTITY_JOB ? fields[FIELD_NAME] : NULL;
    case GROUP_BY_MACHINE:
        return identity->kind == IDENTITY_MACHINE ? fields[FIELD_NAME] : NULL;
    case GROUP_BY_LABEL:
        return identity_find_label(identity, grouping->label + strlen(GROUPING_LABEL_PREFIX), room)
                   ? room->value
                   : NULL;
    default:
        return NULL;
    }
}

bool grouping_key(const struct grouping *grouping, const struct cgroup_identity *identity,
                  struct buffer *out)
{
    struct identity_label room;
    const char *key = identity ? key_of(grouping, identity, &room) : NULL;

    if (!key || !out)
        return key;
    /* Pods of one name in two namespaces are two pods. */
    if (grouping->by == GROUP_BY_POD && identity->fields[FIELD_NAMESPACE])
        buffer_printf(out, "%s/", identity->fields[FIELD_NAMESPACE]);
    buffer_add_text(out, key);
    return true;
}
