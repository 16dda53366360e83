#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "cli/run/internal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const struct control_request *request)
{
    if (!memchr(request->argument, '\0', sizeof(request->argument)) ||
        strchr(request->argument, '\n'))
        abort();
}

/* The byte 0xff stands for a writer that pauses. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct control_parser parser = {0};
    struct control_request request;

    for (size_t i = 0; i < size; i++) {
        if (data[i] == 0xff ? control_parser_pause(&parser, &request)
                            : control_parser_feed(&parser, (char)data[i], &request))
            check(&request);
    }
    return 0;
}
