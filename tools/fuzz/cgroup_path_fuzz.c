#include <string.h>

#include "cgroup/names/internal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *path = strndup((const char *)data, size);
    struct cgroup_shape shape = {0};

    if (path)
        cgroup_shape_read(&shape, path);
    /* An id becomes part of a file's path, so it must be hex digits and nothing else. */
    if (shape.container_id[0] &&
        (strspn(shape.container_id, "0123456789abcdef") != CONTAINER_ID_LENGTH ||
         !strstr(path, shape.container_id)))
        abort();
    free(path);
    return 0;
}
