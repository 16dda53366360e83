/* The exporter's own parsers: of Accept and Accept-Encoding, and of the address to listen on. */
#include <stdlib.h>
#include <string.h>

#include "serve/http/http.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct listen_address address;
    struct error err;

    if (!text)
        return 0;
    negotiate_format(text);
    if (negotiate_gzip(text) && !strcasestr(text, "gzip"))
        abort();
    listen_address_parse(&address, text, &err);
    free(text);
    return 0;
}
