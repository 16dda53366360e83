#include <string.h>

#include "cli/options/options.h"

/* The input is "FROM,TO". */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint64_t first_ns = UINT64_C(1772375400000000000), last_ns = first_ns + first_ns / 1000;
    char *text = strndup((const char *)data, size);
    char *second = text;
    const char *first = strsep(&second, ",");
    struct time_spec from, to;
    uint64_t from_ns, to_ns;
    struct error err;

    if (second && time_spec_parse(&from, first, &err) == 0 &&
        time_spec_parse(&to, second, &err) == 0 &&
        time_range_resolve(&from, &to, first_ns, last_ns, &from_ns, &to_ns, &err) == 0 &&
        from_ns >= to_ns)
        abort();
    free(text);
    return 0;
}
