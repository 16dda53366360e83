#include "cgroup/names/internal.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    STATIC_POD_UID_LENGTH = 32,
    UUID_LENGTH = 36,
    SLUID_LENGTH = 13,
};

#define DIGITS     "0123456789"
#define HEX_DIGITS DIGITS "abcdef"

/* One part of a path, or a piece of one. */
struct span {
    const char *start;
    size_t length;
};

static bool is(struct span span, const char *text)
{
    return span.length == strlen(text) && memcmp(span.start, text, span.length) == 0;
}

static bool strip_prefix(struct span *span, const char *prefix)
{
    const size_t length = strlen(prefix);

    if (span->length < length || memcmp(span->start, prefix, length) != 0)
        return false;
    span->start += length;
    span->length -= length;
    return true;
}

static bool strip_suffix(struct span *span, const char *suffix)
{
    const size_t length = strlen(suffix);

    if (span->length < length || memcmp(span->start + span->length - length, suffix, length) != 0)
        return false;
    span->length -= length;
    return true;
}

static bool starts_with(struct span span, const char *prefix)
{
    return strip_prefix(&span, prefix);
}

static bool ends_with(struct span span, const char *suffix)
{
    return strip_suffix(&span, suffix);
}

static bool is_made_of(struct span span, const char *allowed)
{
    return span.length > 0 && strspn(span.start, allowed) >= span.length;
}

/* Moves the last `length` bytes to `tail`, if they are all among `allowed`. */
static bool strip_tail(struct span *span, size_t length, const char *allowed, struct span *tail)
{
    if (span->length < length)
        return false;
    *tail = (struct span){span->start + span->length - length, length};
    if (strspn(tail->start, allowed) < length)
        return false;
    span->length -= length;
    return true;
}

/* Moves the last part off `path`. Above the root, parts are empty. */
static struct span take_last_part(struct span *path)
{
    const char *slash = memrchr(path->start, '/', path->length);
    const char *start = slash ? slash + 1 : path->start;
    const struct span part = {start, (size_t)(path->start + path->length - start)};

    path->length -= part.length + (slash ? 1 : 0);
    return part;
}

static void copy_span(char *out, size_t size, struct span span)
{
    const size_t length = span.length < size ? span.length : size - 1;

    memcpy(out, span.start, length);
    out[length] = '\0';
}

/* Undoes systemd's escaping, in which \x2d stands for a dash. */
static void unescape_name(char *name)
{
    char *out = name;

    for (const char *at = name; *at; out++) {
        const bool escaped = at[0] == '\\' && at[1] == 'x' && isxdigit((unsigned char)at[2]) &&
                             isxdigit((unsigned char)at[3]) && (at[2] != '0' || at[3] != '0');

        if (escaped) {
            *out = (char)strtoul((const char[]){at[2], at[3], '\0'}, NULL, 16);
            at += 4;
        } else {
            *out = *at++;
        }
    }
    *out = '\0';
}

static bool is_unit(struct span part)
{
    static const char *const types[] = {".service", ".scope", ".socket", ".mount", ".swap"};

    for (size_t i = 0; i < LENGTH_OF(types); i++) {
        if (strip_suffix(&part, types[i]))
            return part.length > 0;
    }
    return false;
}

static bool is_kubelet_parent(struct span above)
{
    struct span parent = take_last_part(&above);

    if (is(parent, "burstable") || is(parent, "besteffort"))
        parent = take_last_part(&above);
    return is(parent, "kubepods");
}

/* "kubepods-QOS-podUID.slice" under systemd's driver, and "podUID" under the cgroupfs one. */
static bool read_pod_uid(struct cgroup_shape *out, struct span part, struct span above)
{
    const bool slice = strip_suffix(&part, ".slice");
    struct span uid;

    if (!strip_tail(&part, POD_UID_LENGTH, HEX_DIGITS "-_", &uid) &&
        !strip_tail(&part, STATIC_POD_UID_LENGTH, HEX_DIGITS, &uid))
        return false;
    if (slice ? !ends_with(part, "-pod") || !memmem(part.start, part.length, "kubepods-", 9)
              : !is(part, "pod") || !is_kubelet_parent(above))
        return false;
    copy_span(out->pod_uid, sizeof(out->pod_uid), uid);
    for (char *at = out->pod_uid; (at = strchr(at, '_'));)
        *at = '-';
    return true;
}

static enum container_runtime runtime_of_prefix(struct span prefix)
{
    static const struct {
        const char *prefix;
        enum container_runtime runtime;
    } known[] = {
        {"docker", RUNTIME_DOCKER},
        {"libpod", RUNTIME_PODMAN},
        {"libpod-payload", RUNTIME_PODMAN},
        {"cri-containerd", RUNTIME_CONTAINERD},
        {"crio", RUNTIME_CRIO},
        {"nerdctl", RUNTIME_CONTAINERD},
    };

    for (size_t i = 0; i < LENGTH_OF(known); i++) {
        if (is(prefix, known[i].prefix))
            return known[i].runtime;
    }
    return RUNTIME_NONE;
}

/*
 * "ID", "PREFIX-ID", "PREFIX_ID" or "SLICE:PREFIX:ID", with or without ".scope". True if the path
 * alone shows that it is a container; else the id is only noted.
 */
static bool read_container_id(struct cgroup_shape *out, struct span part, struct span above)
{
    struct span parent = take_last_part(&above), further = above;
    struct span id;

    strip_suffix(&part, ".scope");
    if (!strip_tail(&part, CONTAINER_ID_LENGTH, HEX_DIGITS, &id))
        return false;
    if (strip_suffix(&part, ":")) {
        const char *colon = memrchr(part.start, ':', part.length);

        if (!colon)
            return false;
        parent = (struct span){part.start, (size_t)(colon - part.start)};
        part = (struct span){colon + 1, part.length - parent.length - 1};
    } else if (part.length > 0 && !strip_suffix(&part, "-") && !strip_suffix(&part, "_")) {
        return false;
    }
    /* A container's monitor has the same id. */
    if (ends_with(part, "conmon"))
        return false;
    copy_span(out->container_id, sizeof(out->container_id), id);
    if (part.length == 0 && (is(parent, "docker") || is(take_last_part(&further), "ecs")))
        out->runtime = RUNTIME_DOCKER;
    else
        out->runtime = runtime_of_prefix(part);
    if (read_pod_uid(out, parent, above) && out->runtime == RUNTIME_NONE)
        out->runtime = RUNTIME_KUBELET;
    return out->runtime != RUNTIME_NONE;
}

/* "ecs/TASK/TASK-NUMBER", where ECS runs containerd without Docker. */
static bool read_ecs_name(struct cgroup_shape *out, struct span part, struct span above)
{
    const struct span task = take_last_part(&above);

    if (!is(take_last_part(&above), "ecs") || part.length <= task.length ||
        memcmp(part.start, task.start, task.length) != 0)
        return false;

    struct span number = {part.start + task.length, part.length - task.length};

    if (!strip_prefix(&number, "-") || !is_made_of(number, DIGITS))
        return false;
    out->runtime = RUNTIME_ECS;
    copy_span(out->name, sizeof(out->name), part);
    copy_span(out->id, sizeof(out->id), part);
    return true;
}

/* "ALLOCATION.TASK[.scope]" in nomad[.slice], or in its partition of shared or reserved cores. */
static bool read_nomad_task(struct cgroup_shape *out, struct span part, struct span above)
{
    struct span parent = take_last_part(&above);

    if (!starts_with(parent, "nomad"))
        parent = take_last_part(&above);
    strip_suffix(&parent, ".slice");
    strip_suffix(&part, ".scope");
    if (!is(parent, "nomad") || part.length <= UUID_LENGTH + 1 || part.start[UUID_LENGTH] != '.' ||
        !is_made_of((struct span){part.start, UUID_LENGTH}, HEX_DIGITS "-"))
        return false;

    const struct span task = {part.start + UUID_LENGTH + 1, part.length - UUID_LENGTH - 1};

    out->runtime = RUNTIME_NOMAD;
    copy_span(out->id, sizeof(out->id), (struct span){part.start, UUID_LENGTH});
    copy_span(out->task, sizeof(out->task), task);
    /* As Nomad names a task that it gives to Docker. */
    snprintf(out->name, sizeof(out->name), "%.200s-%.36s", out->task, out->id);
    return true;
}

/*
 * "[NODE_]slurmstepd.scope/job_NUMBER", from Slurm 26.05 on with a SLUID ("s" and 13 digits of base
 * 32) as the last part; on v1 "slurm[_NODE]/uid_NUMBER/job_NUMBER".
 */
static bool read_slurm_job(struct cgroup_shape *out, struct span part, struct span above)
{
    struct span parent = take_last_part(&above), id = part;

    if (starts_with(parent, "uid_"))
        parent = take_last_part(&above);
    if (!ends_with(parent, "slurmstepd.scope") && !is(parent, "slurm") &&
        !starts_with(parent, "slurm_"))
        return false;
    if (strip_prefix(&id, "job_") ? !is_made_of(id, DIGITS)
                                  : id.length != SLUID_LENGTH + 1 || id.start[0] != 's' ||
                                        !is_made_of((struct span){id.start + 1, SLUID_LENGTH},
                                                    DIGITS "ABCDEFGHJKMNPQRSTVWXYZ"))
        return false;
    out->runtime = RUNTIME_SLURM;
    copy_span(out->name, sizeof(out->name), part);
    copy_span(out->id, sizeof(out->id), id);
    return true;
}

/*
 * "machine-MACHINE.scope", or "MACHINE.libvirt-DRIVER" without systemd, where MACHINE is
 * "DRIVER-[USER-]NUMBER-NAME". The number changes with each start. Returns its kind, or 0.
 */
static enum identity_kind read_libvirt_domain(struct cgroup_shape *out, struct span part)
{
    char machine[NAME_MAX + 1], *rest = machine;

    if (!strip_suffix(&part, ".libvirt-qemu") && !strip_suffix(&part, ".libvirt-lxc") &&
        !strip_suffix(&part, ".libvirt-ch") &&
        !(strip_prefix(&part, "machine-") && strip_suffix(&part, ".scope")))
        return 0;
    copy_span(machine, sizeof(machine), part);
    unescape_name(machine);

    const char *driver = strsep(&rest, "-");
    const bool container = strcmp(driver, "lxc") == 0;

    if (!container && strcmp(driver, "qemu") != 0 && strcmp(driver, "ch") != 0)
        return 0;
    while (rest) {
        const char *number = strsep(&rest, "-");

        if (rest && rest[0] && is_made_of((struct span){number, strlen(number)}, DIGITS)) {
            out->runtime = RUNTIME_LIBVIRT;
            copy_span(out->name, sizeof(out->name), (struct span){rest, strlen(rest)});
            return container ? IDENTITY_CONTAINER : IDENTITY_MACHINE;
        }
    }
    return 0;
}

static bool read_lxc_name(struct cgroup_shape *out, struct span part, struct span above)
{
    const struct span parent = take_last_part(&above);

    if (starts_with(part, "lxc.monitor"))
        return false;
    if (!strip_prefix(&part, "lxc.payload.") && !is(parent, "lxc.payload") && !is(parent, "lxc"))
        return false;
    if (part.length == 0)
        return false;
    out->runtime = RUNTIME_LXC;
    copy_span(out->name, sizeof(out->name), part);
    return true;
}

/* The scope itself also holds the supervisor, and a virtual machine has one of the same shape. */
static bool read_nspawn_name(struct cgroup_shape *out, struct span part, struct span above)
{
    if (!is(part, "payload"))
        return false;

    struct span name = take_last_part(&above);
    const bool named = strip_prefix(&name, "machine-") ? strip_suffix(&name, ".scope")
                                                       : strip_prefix(&name, "systemd-nspawn@") &&
                                                             strip_suffix(&name, ".service");

    if (!named || name.length == 0)
        return false;
    out->runtime = RUNTIME_NSPAWN;
    copy_span(out->name, sizeof(out->name), name);
    unescape_name(out->name);
    return true;
}

static void read_user(struct cgroup_shape *out, struct span unit)
{
    if (!strip_prefix(&unit, "user@") || !strip_suffix(&unit, ".service") || unit.length == 0 ||
        strspn(unit.start, DIGITS) != unit.length)
        return;

    const uint64_t user = strtoull(unit.start, NULL, 10);

    out->rootless = user > 0 && user < UINT32_MAX;
    out->user = (uint32_t)user;
}

static void read_units(struct cgroup_shape *out, struct span path)
{
    while (path.length > 0) {
        struct span part = take_last_part(&path);

        if (!is_unit(part))
            continue;
        /* systemd puts this before a name that could be taken for one of the kernel's files. */
        strip_prefix(&part, "_");
        if (!out->unit[0])
            copy_span(out->unit, sizeof(out->unit), part);
        read_user(out, part);
    }
}

static enum identity_kind read_kind(struct cgroup_shape *out, struct span part, struct span above)
{
    if (read_container_id(out, part, above) || read_lxc_name(out, part, above) ||
        read_nspawn_name(out, part, above) || read_ecs_name(out, part, above) ||
        read_nomad_task(out, part, above))
        return IDENTITY_CONTAINER;
    if (read_slurm_job(out, part, above))
        return IDENTITY_JOB;
    if (read_pod_uid(out, part, above)) {
        out->runtime = RUNTIME_KUBELET;
        return IDENTITY_POD;
    }

    const enum identity_kind domain = read_libvirt_domain(out, part);

    return domain ? domain : is_unit(part) ? IDENTITY_UNIT : 0;
}

void cgroup_shape_read(struct cgroup_shape *out, const char *path)
{
    const struct span whole = {path, strlen(path)};
    struct span above = whole;
    const struct span part = take_last_part(&above);

    *out = (struct cgroup_shape){0};
    out->kind = read_kind(out, part, above);
    read_units(out, whole);
}

const char *container_runtime_name(enum container_runtime runtime)
{
    static const char *const names[] = {
        [RUNTIME_DOCKER] = "docker",         [RUNTIME_PODMAN] = "podman",
        [RUNTIME_CONTAINERD] = "containerd", [RUNTIME_CRIO] = "cri-o",
        [RUNTIME_KUBELET] = "kubelet",       [RUNTIME_LXC] = "lxc",
        [RUNTIME_NSPAWN] = "nspawn",         [RUNTIME_ECS] = "ecs",
        [RUNTIME_NOMAD] = "nomad",           [RUNTIME_LIBVIRT] = "libvirt",
        [RUNTIME_SLURM] = "slurm",
    };

    return names[runtime];
}
