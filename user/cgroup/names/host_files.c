#include "cgroup/names/internal.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

/* One part at a time: a sandbox that forbids set-user-id files has to refuse all of openat2(). */
static int open_without_links(int folder_fd, const char *path, int flags)
{
    int fd = -1;

    do {
        const size_t length = strcspn(path, "/");
        char part[NAME_MAX + 1] = "";

        if (length < sizeof(part))
            memcpy(part, path, length);
        path += length + strspn(path + length, "/");

        const int next = openat(fd < 0 ? folder_fd : fd, part,
                                (*path ? O_PATH | O_DIRECTORY : flags) | O_NOFOLLOW | O_CLOEXEC);
        const int result = next < 0 ? -errno : next;

        file_close(&fd);
        fd = result;
    } while (fd >= 0 && *path);
    return fd;
}

static int open_within(struct host_folder folder, const char *path, int flags)
{
    struct open_how how = {
        .flags = (uint32_t)(flags | O_CLOEXEC),
        .resolve = RESOLVE_IN_ROOT,
    };

    if (folder.fd < 0)
        return folder.fd == -1 ? -ENOENT : folder.fd;
    if (folder.untrusted)
        return open_without_links(folder.fd, path, flags);

    int fd = (int)syscall(SYS_openat2, folder.fd, path, &how, sizeof(how));

    /* Some seccomp profiles refuse openat2(), and it gives up when a rename races with it. */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        fd = openat(folder.fd, path + strspn(path, "/"), flags | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

struct host_folder host_folder_open_root(const char *host_root)
{
    return (struct host_folder){.fd = open(host_root, O_PATH | O_DIRECTORY | O_CLOEXEC)};
}

struct host_folder host_folder_open_users(struct host_folder root, const char *path)
{
    return (struct host_folder){open_within(root, path, O_PATH | O_DIRECTORY), .untrusted = true};
}

void host_folder_close(struct host_folder *folder)
{
    file_close(&folder->fd);
}

static int read_regular_file(int fd, size_t limit, struct buffer *out)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return -EINVAL;
    if ((uint64_t)status.st_size > limit)
        return -EFBIG;

    char *room = buffer_extend(out, (size_t)status.st_size);

    if (!room)
        return -ENOMEM;

    const ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, (size_t)status.st_size));

    if (got < 0)
        return -errno;
    buffer_truncate(out, (size_t)got);
    return 0;
}

int host_file_read(struct host_folder folder, const char *path, size_t limit, struct buffer *out)
{
    const int fd = open_within(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);

    buffer_truncate(out, 0);
    if (fd < 0)
        return fd;

    const int result = read_regular_file(fd, limit, out);

    close(fd);
    return result;
}

DIR *host_folder_list(struct host_folder folder, const char *path)
{
    const int fd = open_within(folder, path, O_RDONLY | O_DIRECTORY);

    if (fd < 0) {
        errno = -fd;
        return NULL;
    }

    DIR *list = fdopendir(fd);

    if (!list)
        close(fd);
    return list;
}
