#include "serve/systemd.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The protocol is one datagram, and sd_notify(3) promises to keep it so. */
int systemd_notify_ready(struct error *err)
{
    static const char ready[] = "READY=1";
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (!path || (path[0] != '/' && path[0] != '@'))
        return 0;

    const size_t length = strlen(path);

    if (length >= sizeof(address.sun_path))
        return error_system(err, ENAMETOOLONG, "cannot use NOTIFY_SOCKET");
    memcpy(address.sun_path, path, length);
    if (path[0] == '@')
        address.sun_path[0] = '\0';

    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    int result = 0;

    if (fd < 0 || sendto(fd, ready, strlen(ready), 0, (const struct sockaddr *)&address, size) < 0)
        result = error_system(err, errno, "cannot tell systemd at %s that it is ready", path);
    if (fd >= 0)
        close(fd);
    return result;
}

void systemd_hint_folders(int result, struct error *err)
{
    const char *logs = getenv("LOGS_DIRECTORY");

    if ((result == -EROFS || result == -EACCES) && logs)
        error_hint(err,
                   "the service may write its ledger in %s; for another folder, add "
                   "ReadWritePaths= with 'systemctl edit cgtally'",
                   logs);
}
