#include "machine/machine.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/mount.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mountinfo.h"
#include "machine/internal.h"

void tracepoints_free(struct tracepoints *tracepoints)
{
    file_close(&tracepoints->events_fd);
    hash_map_free(&tracepoints->by_name);
    array_free(&tracepoints->known);
}

static const struct tracepoint *remember(struct tracepoints *tracepoints, const char *name,
                                         uint64_t id)
{
    struct tracepoint *tracepoint = hash_map_get_text(&tracepoints->by_name, name);

    if (tracepoint)
        return tracepoint;
    tracepoint = arena_alloc(tracepoints->arena, 1, sizeof(*tracepoint));
    if (!tracepoint)
        return NULL;
    *tracepoint = (struct tracepoint){arena_strdup(tracepoints->arena, name), id};
    if (!tracepoint->name || !array_push(&tracepoints->known, tracepoint) ||
        !hash_map_put_text(&tracepoints->by_name, tracepoint->name, tracepoint))
        return NULL;
    return tracepoint;
}

int machine_add_tracepoint(const struct machine *machine, const char *name, uint64_t id,
                           struct error *err)
{
    return remember(machine->tracepoints, name, id) ? 0 : error_no_memory(err);
}

/* These return a descriptor of the events folder, or a negative errno. */
static int open_below(int base, const char *folder, const char *below)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", folder, below);

    const int fd = openat(base, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

static int open_mounted(const struct machine_roots *roots)
{
    struct mountinfo mounts;
    struct mount_entry entry;
    int fd = open_below(AT_FDCWD, roots->sysfs, "kernel/tracing/events");

    if (fd != -ENOENT)
        return fd;

    const int result = mountinfo_open(&mounts, roots->procfs);

    while (result == 0 && fd < 0 && mountinfo_next(&mounts, &entry))
        if (strcmp(entry.type, "tracefs") == 0)
            fd = open_below(AT_FDCWD, entry.point, "events");
    mountinfo_close(&mounts);
    return result < 0 ? result : fd;
}

/* No path leads to this mount, and it goes away with the descriptor. */
static int open_detached(void)
{
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    int mount = -1;

    if (context >= 0 && syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        mount = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);

    const int fd = mount < 0 ? -errno : open_below(mount, ".", "events");

    file_close(&mount);
    file_close(&context);
    return fd;
}

static int open_tracefs(struct tracepoints *tracepoints, struct error *err)
{
    if (tracepoints->events_fd >= 0)
        return 0;

    const int mounted = open_mounted(&tracepoints->roots);
    const int fd = mounted == -ENOENT ? open_detached() : mounted;

    if (fd >= 0) {
        tracepoints->events_fd = fd;
        return 0;
    }

    /* Not -ENOENT, which would say that the tracepoint is known not to exist. */
    const int result = error_system(err, fd == -ENOENT ? ENODEV : -fd, "cannot %s tracefs",
                                    mounted == -ENOENT ? "mount" : "read");

    if (mounted == -ENOENT)
        error_hint(err, "tracepoints need it: run as root, or mount -t tracefs nodev "
                        "/sys/kernel/tracing and let this user read it");
    else if (fd == -EACCES)
        error_hint(err, "tracepoints need it: run as root, or let this user's group read it with "
                        "mount -o remount,mode=750,gid=GID /sys/kernel/tracing");
    return result;
}

static int add_from_tracefs(struct tracepoints *tracepoints, const char *system, const char *event,
                            struct tracepoint_list *list, struct error *err)
{
    char path[PATH_MAX], name[PATH_MAX], id[32] = "";

    snprintf(path, sizeof(path), "%s/%s/id", system, event);
    snprintf(name, sizeof(name), "%s:%s", system, event);

    int fd = openat(tracepoints->events_fd, path, O_RDONLY | O_CLOEXEC);
    const int errnum = fd < 0 || read(fd, id, sizeof(id) - 1) < 0 ? errno : 0;

    file_close(&fd);
    if (errnum == ENOENT || errnum == ENOTDIR || errnum == ENAMETOOLONG)
        return 0;
    if (errnum != 0)
        return error_system(err, errnum, "cannot read the id of tracepoint %s", name);

    const struct tracepoint *tracepoint = remember(tracepoints, name, strtoull(id, NULL, 10));

    return tracepoint && array_push(&list->found, tracepoint) ? 0 : error_no_memory(err);
}

/* A plain name needs no listing, which for all of tracefs takes milliseconds. */
static int list_matches(struct name_list *names, struct arena *arena, int base, const char *folder,
                        const char *pattern, struct error *err)
{
    size_t kept = 0;

    if (!strpbrk(pattern, "*?["))
        return array_push(names, pattern) ? 0 : error_no_memory(err);

    const int result = sysfs_list(names, arena, base, folder, err);

    for (size_t i = 0; i < names->count; i++)
        if (fnmatch(pattern, names->items[i], 0) == 0)
            names->items[kept++] = names->items[i];
    names->count = kept;
    return result;
}

static int search_tracefs(struct tracepoints *tracepoints, const char *system, const char *event,
                          struct tracepoint_list *list, struct error *err)
{
    struct name_list systems = {0}, events = {0};
    struct arena arena = {0};
    int result = open_tracefs(tracepoints, err);
    const int base = tracepoints->events_fd;

    if (result == 0)
        result = list_matches(&systems, &arena, base, ".", system, err);
    for (size_t s = 0; result == 0 && s < systems.count; s++) {
        events.count = 0;
        result = list_matches(&events, &arena, base, systems.items[s], event, err);
        for (size_t e = 0; result == 0 && e < events.count; e++)
            result = add_from_tracefs(tracepoints, systems.items[s], events.items[e], list, err);
    }
    array_free(&events);
    array_free(&systems);
    arena_free(&arena);
    return result;
}

static int compare_tracepoints(const void *a, const void *b)
{
    return strcmp((*(const struct tracepoint *const *)a)->name,
                  (*(const struct tracepoint *const *)b)->name);
}

static int search_known(const struct tracepoints *tracepoints, const char *system,
                        const char *event, struct tracepoint_list *list, struct error *err)
{
    char pattern[PATH_MAX];

    snprintf(pattern, sizeof(pattern), "%s:%s", system, event);
    for (size_t i = 0; i < tracepoints->known.count; i++) {
        const struct tracepoint *known = tracepoints->known.items[i];

        if (fnmatch(pattern, known->name, 0) == 0 && !array_push(&list->found, known))
            return error_no_memory(err);
    }
    return 0;
}

int machine_find_tracepoints(const struct machine *machine, const char *system, const char *event,
                             struct tracepoint_list *list, struct error *err)
{
    struct tracepoints *tracepoints = machine->tracepoints;
    const size_t first = list->found.count;
    const int result = tracepoints->roots.sysfs
                           ? search_tracefs(tracepoints, system, event, list, err)
                           : search_known(tracepoints, system, event, list, err);

    if (list->found.count > first)
        qsort(list->found.items + first, list->found.count - first, sizeof(*list->found.items),
              compare_tracepoints);
    return result;
}
