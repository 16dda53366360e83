#include "machine/pmu.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "machine/internal.h"

enum {
    HEX_SUFFIX_DIGITS = 3, /* fewer would take the "cf" of cpum_cf for a number */
};

/* Formats, events and capabilities all start with their name. */
static int compare_names(const void *a, const void *b)
{
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

#define sort_by_name(array)                                                                        \
    ((array)->items                                                                                \
         ? qsort((array)->items, (array)->count, sizeof(*(array)->items), compare_names)           \
         : (void)0)
#define find_by_name(array, name)                                                                  \
    ((array)->items ? bsearch(&(name), (array)->items, (array)->count, sizeof(*(array)->items),    \
                              compare_names)                                                       \
                    : NULL)

void pmu_store_sort(struct pmu_store *store)
{
    sort_by_name(&store->formats);
    sort_by_name(&store->events);
    sort_by_name(&store->capabilities);
}

void pmu_store_free(struct pmu_store *store)
{
    array_free(&store->formats);
    array_free(&store->events);
    array_free(&store->capabilities);
}

const char *pmu_kind_name(enum pmu_kind kind)
{
    return kind == PMU_CORE ? "core" : kind == PMU_UNCORE ? "uncore" : "other";
}

static const char *const words[PMU_CONFIG_WORDS] = {"config:", "config1:", "config2:", "config3:"};

void pmu_format_describe(const struct pmu_format *format, struct buffer *out)
{
    buffer_add_text(out, words[format->word]);
    cpu_set_format(&(struct cpu_set){{format->mask}}, out);
}

bool pmu_format_parse(struct pmu_format *format, const char *text)
{
    struct cpu_set bits; /* bit lists are written as CPU lists are */

    for (uint32_t word = 0; word < PMU_CONFIG_WORDS; word++) {
        const size_t length = strlen(words[word]);

        if (strncmp(text, words[word], length) != 0 || cpu_set_parse(&bits, text + length) < 0)
            continue;
        format->word = word;
        format->mask = bits.words[0];
        return format->mask != 0 && cpu_set_next(&bits, 64) == CPU_LIMIT;
    }
    return false;
}

typedef int add_entry(struct pmu_store *store, const char *folder, const char *name,
                      struct error *err);

static int add_format(struct pmu_store *store, const char *folder, const char *name,
                      struct error *err)
{
    struct pmu_format format = {.name = name};
    const char *text = "";
    const int result = sysfs_read_text(&text, store->arena, folder, name, err);

    /* A newer kernel may have config words that we lack; the PMU's other terms still work. */
    if (result < 0 || !pmu_format_parse(&format, text))
        return result;
    return array_push(&store->formats, format) ? 0 : error_no_memory(err);
}

static int add_event_name(struct pmu_store *store, const char *folder, const char *name,
                          struct error *err)
{
    static const char *const companions[] = {".scale", ".unit", ".per-pkg", ".snapshot"};
    const char *suffix = strrchr(name, '.');

    (void)folder;
    for (size_t i = 0; suffix && i < LENGTH_OF(companions); i++)
        if (strcmp(suffix, companions[i]) == 0)
            return 0;
    return array_push(&store->events, (struct pmu_event){.name = name}) ? 0 : error_no_memory(err);
}

static int add_capability(struct pmu_store *store, const char *folder, const char *name,
                          struct error *err)
{
    struct pmu_capability capability = {.name = name};
    const int result = sysfs_read_text(&capability.value, store->arena, folder, name, err);

    if (result <= 0)
        return result;
    return array_push(&store->capabilities, capability) ? 0 : error_no_memory(err);
}

/* `count` is that of the array which `add` fills; a failure leaves it empty, to be tried again. */
static int load_folder(struct pmu_store *store, const char *name, add_entry *add, bool *loaded,
                       size_t *count, struct error *err)
{
    struct name_list names = {0};
    char folder[PATH_MAX];

    if (*loaded || !store->folder)
        return 0;
    snprintf(folder, sizeof(folder), "%s/%s", store->folder, name);

    int result = sysfs_list(&names, store->arena, AT_FDCWD, folder, err);

    for (size_t i = 0; result >= 0 && i < names.count; i++)
        result = add(store, folder, names.items[i], err);
    array_free(&names);
    *loaded = result >= 0;
    if (result < 0)
        *count = 0;
    return result < 0 ? result : 1;
}

static int load_formats(struct pmu_store *store, struct error *err)
{
    const int result =
        load_folder(store, "format", add_format, &store->has_formats, &store->formats.count, err);

    if (result > 0)
        sort_by_name(&store->formats);
    return result < 0 ? result : 0;
}

static int load_event_names(struct pmu_store *store, struct error *err)
{
    const int result = load_folder(store, "events", add_event_name, &store->has_event_names,
                                   &store->events.count, err);

    if (result > 0)
        sort_by_name(&store->events);
    return result < 0 ? result : 0;
}

static int load_capabilities(struct pmu_store *store, struct error *err)
{
    const int result = load_folder(store, "caps", add_capability, &store->has_capabilities,
                                   &store->capabilities.count, err);

    if (result > 0)
        sort_by_name(&store->capabilities);
    return result < 0 ? result : 0;
}

static int load_event(struct pmu_store *store, struct pmu_event *event, struct error *err)
{
    const char *terms = "", *scale = "1", *unit = "", *per_package = NULL, *gauge = NULL;
    const struct {
        const char *suffix, **value;
    } files[] = {{"", &terms},
                 {".scale", &scale},
                 {".unit", &unit},
                 {".per-pkg", &per_package},
                 {".snapshot", &gauge}};

    if (event->terms)
        return 0;
    for (size_t i = 0; i < LENGTH_OF(files); i++) {
        char name[NAME_MAX * 2];

        snprintf(name, sizeof(name), "events/%s%s", event->name, files[i].suffix);

        const int result = sysfs_read_text(files[i].value, store->arena, store->folder, name, err);

        if (result < 0)
            return result;
    }

    const double factor = number_parse_double(scale, NULL);

    event->scale = isnormal(factor) ? factor : 1;
    event->unit = unit;
    event->per_package = per_package != NULL;
    event->gauge = gauge != NULL;
    event->terms = terms;
    return 0;
}

static int load_events(struct pmu_store *store, struct error *err)
{
    int result = load_event_names(store, err);

    for (size_t i = 0; result == 0 && i < store->events.count; i++)
        result = load_event(store, &store->events.items[i], err);
    return result;
}

int pmu_store_load_all(struct pmu_store *store, struct error *err)
{
    int result = load_formats(store, err);

    if (result == 0)
        result = load_events(store, err);
    return result == 0 ? load_capabilities(store, err) : result;
}

int pmu_formats(const struct pmu *pmu, const struct pmu_format **formats, size_t *count,
                struct error *err)
{
    const int result = load_formats(pmu->store, err);

    *formats = pmu->store->formats.items;
    *count = pmu->store->formats.count;
    return result;
}

int pmu_events(const struct pmu *pmu, const struct pmu_event **events, size_t *count,
               struct error *err)
{
    const int result = load_events(pmu->store, err);

    *events = pmu->store->events.items;
    *count = result == 0 ? pmu->store->events.count : 0;
    return result;
}

int pmu_capabilities(const struct pmu *pmu, const struct pmu_capability **capabilities,
                     size_t *count, struct error *err)
{
    const int result = load_capabilities(pmu->store, err);

    *capabilities = pmu->store->capabilities.items;
    *count = pmu->store->capabilities.count;
    return result;
}

int pmu_find_format(const struct pmu *pmu, const char *name, const struct pmu_format **out,
                    struct error *err)
{
    const int result = load_formats(pmu->store, err);

    *out = find_by_name(&pmu->store->formats, name);
    return result;
}

int pmu_find_event(const struct pmu *pmu, const char *name, const struct pmu_event **out,
                   struct error *err)
{
    int result = load_event_names(pmu->store, err);
    struct pmu_event *event = find_by_name(&pmu->store->events, name);

    if (event)
        result = load_event(pmu->store, event, err);
    *out = result == 0 ? event : NULL;
    return result;
}

const char *pmu_short_name(const char *name)
{
    static const char prefix[] = "uncore_";

    return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
}

bool pmu_is_instance_suffix(const char *text)
{
    const char *digits = text + (text[0] == '_');
    const size_t length = strlen(digits);

    if (length == 0)
        return digits == text;
    return strspn(digits, "0123456789") == length ||
           (length >= HEX_SUFFIX_DIGITS && strspn(digits, "0123456789abcdefABCDEF") == length);
}

size_t pmu_stem_length(const char *name)
{
    const char *last_word = strrchr(name, '_');
    size_t length = strlen(name);

    if (last_word && last_word > name && pmu_is_instance_suffix(last_word))
        return (size_t)(last_word - name);
    while (length > 1 && isdigit((unsigned char)name[length - 1]))
        length--;
    return length;
}
