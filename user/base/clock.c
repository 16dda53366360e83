#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"

int64_t clock_namespace_offset_ns(const char *procfs)
{
    static const char key[] = "monotonic";
    char text[256] = "", *rest;

    file_read_small(text, sizeof(text), "%s/self/timens_offsets", procfs);
    if (strncmp(text, key, strlen(key)) != 0)
        return 0;

    const int64_t seconds = strtoll(text + strlen(key), &rest, 10);

    return seconds * (int64_t)NS_PER_SECOND + strtoll(rest, NULL, 10);
}
