#include "api/socket.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

const char *socket_path(const char *given)
{
    const char *path = given ? given : secure_getenv("CGTALLY_SOCKET");

    return !path ? SOCKET_DEFAULT : path[0] ? path : NULL;
}

int socket_address(struct sockaddr_un *out, const char *path, struct error *err)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (!memccpy(out->sun_path, path, '\0', sizeof(out->sun_path)))
        return error_input(err, "the path of a socket can have at most %zu bytes: %s",
                           sizeof(out->sun_path) - 1, path);
    return 0;
}
