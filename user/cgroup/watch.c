#include "cgroup/watch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

int cgroup_watch_open(struct cgroup_watch **out, const struct cgroup_mount *mount,
                      const struct naming_options *naming, struct error *err)
{
    struct cgroup_watch *watch = calloc(1, sizeof(*watch));
    int result = 0;

    if (!watch)
        return error_no_memory(err);
    watch->mount = *mount;
    watch->tree.partial = mount->partial;
    watch->root_fd = open(mount->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (watch->root_fd < 0) {
        result = error_system(err, errno, "cannot open %s", mount->path);
    } else {
        watch->namer = cgroup_namer_new(naming);
        if (!watch->namer || !cgroup_tree_add(&watch->tree, NULL, mount->root_id, "", 0))
            result = error_no_memory(err);
    }
    if (result < 0)
        cgroup_watch_close(watch);
    else
        *out = watch;
    return result;
}

int cgroup_watch_add(struct cgroup_watch *watch, uint64_t id, uint64_t parent_id, const char *name,
                     uint64_t born_ns, struct cgroup **out)
{
    struct cgroup *parent = cgroup_tree_find(&watch->tree, parent_id);

    *out = cgroup_tree_find(&watch->tree, id);
    if (*out || !parent || parent->retired || parent->depth >= CGROUP_DEPTH_LIMIT)
        return 0;
    *out = cgroup_tree_add(&watch->tree, parent, id, name, born_ns);
    if (!*out)
        return -ENOMEM;
    return cgroup_namer_visit(watch->namer, &watch->tree, *out, watch->batch_ns);
}

int cgroup_watch_remove(struct cgroup_watch *watch, struct cgroup *cgroup, uint64_t died_ns)
{
    int result = 0;

    /* The root stays, so that there is always a place for counts. */
    if (cgroup->died_ns || !cgroup->parent)
        return 0;
    if (!array_push(&watch->deaths, (struct cgroup_death){cgroup->id, died_ns}))
        return -ENOMEM;
    cgroup_tree_mark_dead(&watch->tree, cgroup, died_ns);
    for (struct cgroup *at = cgroup; at && result == 0; at = cgroup_next(cgroup, at))
        result = cgroup_namer_visit_dead(watch->namer, &watch->tree, at, watch->batch_ns);
    return result;
}

int cgroup_watch_rename(struct cgroup_watch *watch, struct cgroup *cgroup, const char *name)
{
    int result = 0;

    if (!cgroup->parent || strcmp(cgroup->name, name) == 0)
        return 0;
    if (!cgroup_tree_rename(&watch->tree, cgroup, name))
        return -ENOMEM;
    for (struct cgroup *at = cgroup; at && result == 0; at = cgroup_next(cgroup, at))
        result = cgroup_namer_visit(watch->namer, &watch->tree, at, watch->batch_ns);
    return result;
}

void cgroup_watch_retire(struct cgroup_watch *watch, uint64_t read_ns)
{
    size_t done = 0;

    for (; done < watch->deaths.count; done++) {
        const struct cgroup_death *death = &watch->deaths.items[done];
        struct cgroup *cgroup = cgroup_tree_find(&watch->tree, death->id);

        if (death->time_ns + CGROUP_GRACE_NS > read_ns)
            break;
        if (cgroup)
            cgroup_tree_retire(&watch->tree, cgroup);
    }
    if (done == 0)
        return;
    watch->deaths.count -= done;
    memmove(watch->deaths.items, watch->deaths.items + done,
            watch->deaths.count * sizeof(*watch->deaths.items));
    watch->last_retirement_ns = read_ns;
}

uint64_t cgroup_watch_retirement_due(const struct cgroup_watch *watch)
{
    if (watch->deaths.count == 0)
        return TIME_NEVER;
    /* Under churn they go in batches, not with a snapshot each. */
    return MAX(watch->deaths.items[0].time_ns, watch->last_retirement_ns) + CGROUP_GRACE_NS;
}

/* Goes down in pieces, since one call takes no more than PATH_MAX bytes. */
static int open_below(int root_fd, const char *path)
{
    int fd = -1;

    do {
        const char *end = strnlen(path, PATH_MAX - 1) < PATH_MAX - 1
                              ? strchr(path, '\0')
                              : memrchr(path, '/', PATH_MAX - 1);
        char piece[PATH_MAX] = ".";

        *(char *)mempcpy(piece + 1, path, (size_t)(end - path)) = '\0';

        const int next = openat(fd < 0 ? root_fd : fd, piece, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        const int failure = end == path ? ENAMETOOLONG : next < 0 ? errno : 0;

        file_close(&fd);
        fd = next;
        if (failure) {
            file_close(&fd);
            return -failure;
        }
        path = end;
    } while (*path);
    return fd;
}

int cgroup_watch_open_folder(const struct cgroup_watch *watch, const struct cgroup *cgroup)
{
    const int fd = open_below(watch->root_fd, cgroup->path);
    struct stat folder;

    if (fd < 0)
        return fd == -ENODEV ? -ENOENT : fd;

    const int result = fstat(fd, &folder) < 0 ? -errno : folder.st_ino == cgroup->id ? fd : -ENOENT;

    if (result < 0)
        close(fd);
    return result;
}

void cgroup_watch_close(struct cgroup_watch *watch)
{
    if (!watch)
        return;
    cgroup_namer_free(watch->namer);
    cgroup_tree_free(&watch->tree);
    array_free(&watch->deaths);
    file_close(&watch->root_fd);
    free(watch);
}
