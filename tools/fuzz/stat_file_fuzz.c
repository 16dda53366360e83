/* The text of a cgroup's file, read as each field of each version of cgroups. */
#include <string.h>

#include "cgroup/stat_files.h"
#include "event/key.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);

    for (uint64_t i = 0; text && i / 2 <= TOOL_PIDS_CURRENT; i++) {
        const struct stat_field *field = stat_field_find(i / 2, i % 2);
        uint64_t number;

        if (field && !stat_field_parse(field, text, &number) && number != 0)
            abort();
    }
    free(text);
    return 0;
}
