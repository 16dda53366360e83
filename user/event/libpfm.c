/* Linking libpfm would add 1.5 ms and 2 MB to every start, to relocate tables that few need. */
#include <dlfcn.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <perfmon/pfmlib.h>
#include <string.h>

#include "event/cadvisor.h"

#define LIBPFM_SONAME            "libpfm.so.4"
#define LIBPFM(libpfm, function) ((__typeof__(function) *)dlsym((libpfm)->handle, #function))

/* libpfm's pfm_perf_encode_arg_t, whose header brings a second struct perf_event_attr. */
struct perf_encoding {
    struct perf_event_attr *attr;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

static int load(struct libpfm *libpfm, struct error *err)
{
    libpfm->handle = dlopen(LIBPFM_SONAME, RTLD_NOW | RTLD_LOCAL);
    if (!libpfm->handle) {
        error_set(err, ERROR_SYSTEM, 0, "its name needs libpfm4: %s", dlerror());
        return -ENOENT;
    }
    /* If this fails, so does each encoding, with the reason. */
    LIBPFM(libpfm, pfm_initialize)();
    return 0;
}

int libpfm_encode(struct libpfm *libpfm, const char *name, struct raw_event *out, struct error *err)
{
    struct perf_event_attr attr = {.size = sizeof(attr)};
    struct perf_encoding encoding = {.attr = &attr, .size = sizeof(encoding)};

    if (!libpfm->handle && load(libpfm, err) < 0)
        return -ENOENT;

    const int status = LIBPFM(libpfm, pfm_get_os_event_encoding)(name, PFM_PLM0 | PFM_PLM3,
                                                                 PFM_OS_PERF_EVENT, &encoding);

    if (status != PFM_SUCCESS) {
        error_set(err, ERROR_INPUT, 0, "libpfm says '%s'", LIBPFM(libpfm, pfm_strerror)(status));
        return -ENOENT;
    }
    *out = (struct raw_event){attr.type, {attr.config, attr.config1, attr.config2}, ""};
    if (attr.exclude_kernel != attr.exclude_user)
        out->modifiers = attr.exclude_kernel ? "u" : "k";
    return 0;
}

int libpfm_translate(struct buffer *out, const char *names, struct error *err)
{
    struct libpfm libpfm = {0};
    struct buffer name = {0};
    int result = 0;

    while (result == 0 && *names) {
        const size_t length = strcspn(names, "{},");
        struct raw_event raw;

        buffer_truncate(&name, 0);
        buffer_add(&name, names, length);
        if (length == 0)
            buffer_add_char(out, *names++);
        else if ((result = libpfm_encode(&libpfm, buffer_text(&name), &raw, err)) < 0)
            error_prefix(err, "--pfm-events: %s", buffer_text(&name));
        else
            buffer_printf(out,
                          "%" PRIu32 ":%#" PRIx64 "/config1=%#" PRIx64 ",config2=%#" PRIx64
                          ",name='%s'/%s",
                          raw.type, raw.config[0], raw.config[1], raw.config[2], buffer_text(&name),
                          raw.modifiers);
        names += length;
    }
    buffer_free_scratch(&name, out);
    libpfm_close(&libpfm);
    return out->failed ? error_no_memory(err) : result;
}

void libpfm_close(struct libpfm *libpfm)
{
    if (!libpfm->handle)
        return;
    LIBPFM(libpfm, pfm_terminate)();
    dlclose(libpfm->handle);
    libpfm->handle = NULL;
}
