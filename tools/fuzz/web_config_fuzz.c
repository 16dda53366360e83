/* The file of --web.config.file. The certificates that it names are not opened. */
#include "serve/http/web_config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct web_config *config;
    struct error err;

    if (web_config_parse(&config, "a/web.yml", (const char *)data, size, &err) == 0 &&
        config->has_tls && !config->key.text && !config->key.path)
        abort();
    web_config_release(config);
    return 0;
}
