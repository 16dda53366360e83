/* Lines of a ledger, through to the sums in each format. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "usage/usage.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct selection_options wanted = {.by = size % 2 ? "image" : NULL};
    struct usage_options options = {.from_ns = UINT64_C(1700000002000000000), .to_ns = UINT64_MAX};
    const struct writer_options output = {.format = (enum output_format)(size % 3),
                                          .fd = open("/dev/null", O_WRONLY | O_CLOEXEC),
                                          .destination = "",
                                          .separator = ","};
    struct selection *selection;
    struct usage *usage;
    struct error err;
    int result = selection_new(&selection, &wanted, &err);

    options.selection = selection;
    if (result < 0 || usage_new(&usage, &options, &err) < 0)
        abort();
    for (const char *at = (const char *)data, *end = at + size; result == 0 && at < end;) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        const size_t length = (size_t)((line_end ? line_end : end) - at);

        result = usage_add_line(usage, at, length, "ledger", 1, &err);
        at += length + (line_end != NULL);
    }
    if (result == 0 && usage_finish(usage, &err) == 0 && usage_write(usage, &output, &err) < 0)
        abort();
    usage_free(usage);
    selection_free(selection);
    close(output.fd);
    return 0;
}
