/* The walk over the mount. A folder's inode number is its cgroup's id. */
#include "cgroup/watch.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LINKS_OF_A_LEAF = 2,
};

struct scan {
    struct cgroup_watch *watch;
    uint64_t born_ns, now_ns;
    ARRAY(struct cgroup *) unread;
    struct hash_map seen; /* unused in the first scan, where nothing can be missing */
};

static int visit_entry(struct scan *scan, const struct cgroup *parent, DIR *folder,
                       const struct dirent *entry)
{
    struct cgroup *cgroup;
    struct stat status;
    const bool is_new = !cgroup_tree_find(&scan->watch->tree, entry->d_ino);
    int result = cgroup_watch_add(scan->watch, entry->d_ino, parent->id, entry->d_name,
                                  scan->born_ns, &cgroup);

    if (result < 0 || !cgroup)
        return result;
    cgroup->by_scan |= is_new;
    result = cgroup_watch_rename(scan->watch, cgroup, entry->d_name);
    if (result < 0 || (scan->now_ns && !hash_map_put(&scan->seen, cgroup->id, cgroup)))
        return -ENOMEM;
    /* Most cgroups are leaves, and their link count saves listing some thirty files each. */
    if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_nlink == LINKS_OF_A_LEAF)
        return 0;
    return array_push(&scan->unread, cgroup) ? 0 : -ENOMEM;
}

static int read_folder(struct scan *scan, const struct cgroup *cgroup)
{
    const int fd = cgroup_watch_open_folder(scan->watch, cgroup);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    int result = fd < 0 ? fd : folder ? 0 : -errno;

    if (fd >= 0 && !folder)
        close(fd);
    while (folder && result == 0) {
        errno = 0;

        const struct dirent *entry = readdir(folder);

        if (!entry) {
            result = -errno;
            break;
        }
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0)
            result = visit_entry(scan, cgroup, folder, entry);
    }
    if (folder)
        closedir(folder);
    /* It may be gone by now. Below a folder that we may not list, counts go to the folder. */
    return result == -ENOENT || result == -ENODEV || result == -EACCES ? 0 : result;
}

static int remove_missing(const struct scan *scan)
{
    struct cgroup *root = scan->watch->tree.root;
    int result = 0;

    for (struct cgroup *at = cgroup_next(root, root); at && result == 0;
         at = cgroup_next(root, at)) {
        if (at->died_ns || hash_map_get(&scan->seen, at->id))
            continue;

        /* A listing can skip an entry while its neighbours change, so ask once more. */
        const int fd = cgroup_watch_open_folder(scan->watch, at);

        if (fd >= 0)
            close(fd);
        else if (fd == -ENOENT)
            result = cgroup_watch_remove(scan->watch, at, scan->now_ns);
        for (struct cgroup *gone = at; fd == -ENOENT && gone; gone = cgroup_next(at, gone))
            gone->by_scan |= gone->died_ns == scan->now_ns;
    }
    return result;
}

static int scan_mount(struct cgroup_watch *watch, uint64_t born_ns, uint64_t now_ns,
                      struct error *err)
{
    struct scan scan = {.watch = watch, .born_ns = born_ns, .now_ns = now_ns};

    watch->batch_ns = clock_now_ns();

    int result = read_folder(&scan, watch->tree.root);

    while (result == 0 && scan.unread.count > 0)
        result = read_folder(&scan, scan.unread.items[--scan.unread.count]);
    if (result == 0 && now_ns)
        result = remove_missing(&scan);
    array_free(&scan.unread);
    hash_map_free(&scan.seen);
    if (result < 0)
        return error_system(err, -result, "cannot list the cgroups in %s", watch->mount.path);
    return 0;
}

int cgroup_watch_scan(struct cgroup_watch *watch, uint64_t now_ns, struct error *err)
{
    return scan_mount(watch, now_ns, now_ns, err);
}

int cgroup_watch_rescan(struct cgroup_watch *watch, uint64_t born_ns, struct error *err)
{
    return scan_mount(watch, born_ns, clock_now_ns(), err);
}
