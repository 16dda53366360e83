#include <fcntl.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/socket.h"
#include "base/file.h"
#include "serve/sharing/sharing.h"

#define SOCKET_FLAGS (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

static int find_group(gid_t *out, const char *name, struct error *err)
{
    const struct group *group = name ? getgrnam(name) : NULL;

    *out = group ? group->gr_gid : (gid_t)-1;
    if (!name || group)
        return 0;

    /* In a container, the host's groups have no names. */
    char *end;
    const uint64_t number = strtoull(name, &end, 10);

    *out = (gid_t)number;
    if (end == name || *end || number >= (gid_t)-1)
        return error_input(err, "--socket-group: there is no group '%s'", name);
    return 0;
}

static int remove_stale(const struct sockaddr_un *address, struct error *err)
{
    const char *path = address->sun_path;
    struct stat status;

    if (lstat(path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return error_input(err, "%s exists, and is no socket", path);

    int fd = socket(AF_UNIX, SOCKET_FLAGS, 0);
    const bool answers =
        fd >= 0 && connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0;
    const int reason = answers || errno == EAGAIN ? EADDRINUSE : errno;

    file_close(&fd);
    if (reason != ECONNREFUSED)
        return error_system(err, reason, "cannot listen on %s", path);
    return unlink(path) == 0 ? 0 : error_system(err, errno, "cannot replace %s", path);
}

int unix_listener_open(struct unix_listener *listener, const char *path, const char *group,
                       struct error *err)
{
    struct sockaddr_un address;
    struct stat status;
    gid_t gid;

    *listener = (struct unix_listener){.fd = -1, .path = path};

    int result = find_group(&gid, group, err);

    if (result == 0)
        result = socket_address(&address, path, err);
    if (result == 0)
        result = remove_stale(&address, err);
    if (result < 0)
        return result;
    listener->fd = socket(AF_UNIX, SOCKET_FLAGS, 0);
    if (listener->fd < 0 || bind(listener->fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        lstat(path, &status) < 0)
        return error_system(err, errno, "cannot listen on %s", path);
    listener->inode = status.st_ino;
    /* Nobody can connect before listen(), so the umask's mode never lets anybody in. */
    if (chmod(path, 0660) < 0 || (group && lchown(path, (uid_t)-1, gid) < 0)) {
        result = error_system(err, errno, "cannot give %s to its group", path);
        if (result == -EPERM && group)
            error_hint(err,
                       "serve must be a member of that group; for the service, add "
                       "SupplementaryGroups=%s with 'systemctl edit cgtally'",
                       group);
        return result;
    }
    if (listen(listener->fd, SOMAXCONN) < 0)
        return error_system(err, errno, "cannot listen on %s", path);
    return 0;
}

void unix_listener_close(struct unix_listener *listener)
{
    struct stat status;

    if (listener->inode && lstat(listener->path, &status) == 0 && status.st_ino == listener->inode)
        unlink(listener->path);
    listener->inode = 0;
    file_close(&listener->fd);
}
