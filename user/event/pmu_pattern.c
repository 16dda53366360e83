#include "event/event.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

typedef bool name_test(const char *name, const char *word);

static const char *after_prefix(const char *text, const char *prefix, size_t length)
{
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static bool is_exact(const char *name, const char *word)
{
    return strcmp(name, word) == 0;
}

static bool has_prefix(const char *name, const char *word)
{
    return after_prefix(name, word, strlen(word)) != NULL;
}

static bool has_stem(const char *name, const char *word)
{
    const char *stem = pmu_short_name(word);
    const char *suffix = after_prefix(name, stem, strlen(stem));

    return stem[0] && suffix && pmu_is_instance_suffix(suffix);
}

static bool fits_glob(const char *name, const char *word)
{
    return strpbrk(word, "*?[") && fnmatch(word, name, 0) == 0;
}

/* The number of a decimal suffix, or CPU_LIMIT: instance numbers are kept in CPU sets. */
static uint32_t instance_number(const char *suffix)
{
    const char *digits = suffix + (suffix[0] == '_');
    char *end;
    const uint64_t number = strtoull(digits, &end, 10);
    const bool padded = digits[0] == '0' && digits[1];

    return isdigit((unsigned char)digits[0]) && !*end && !padded && number < CPU_LIMIT
               ? (uint32_t)number
               : CPU_LIMIT;
}

/* The form that a merged count is shown in, so that its name can be given back. */
static bool is_in_range(const char *name, const char *word)
{
    const size_t stem = strcspn(word, "[");
    const char *suffix = after_prefix(name, word, stem);
    char list[256];
    struct cpu_set numbers;

    if (!suffix || !word[stem] || !strpbrk(word + stem, "-,") || word[strlen(word) - 1] != ']')
        return false;
    snprintf(list, sizeof(list), "%.*s", (int)(strlen(word) - stem - 2), word + stem + 1);
    return cpu_set_parse(&numbers, list) == 0 && cpu_set_has(&numbers, instance_number(suffix));
}

static bool passes(const char *name, name_test *test, const char *word, bool strip)
{
    return name[0] && (test(name, word) || (strip && test(pmu_short_name(name), word)));
}

static bool collect(struct pmu_list *list, const struct machine *machine, name_test *test,
                    const char *word, bool strip)
{
    for (size_t i = 0; i < machine->pmus.count; i++) {
        const struct pmu *pmu = machine->pmus.items[i];

        if ((passes(pmu->name, test, word, strip) || passes(pmu->alias, test, word, strip)) &&
            !array_push(list, pmu))
            return false;
    }
    return true;
}

int pmu_pattern_match(struct pmu_list *list, const struct machine *machine, const char *word,
                      struct error *err)
{
    static name_test *const looser[] = {has_stem, is_in_range, fits_glob};
    /* cha_1 is one instance, not the stem of uncore_cha_10 too. */
    const bool numbered = word[0] && isdigit((unsigned char)word[strlen(word) - 1]);
    bool stored = collect(list, machine, is_exact, word, numbered);

    if (strcmp(word, PMU_ANY_CORE) == 0) {
        for (size_t i = 0; stored && i < machine_core_pmu_count(machine); i++)
            stored = array_push(list, machine->pmus.items[i]);
    }
    for (size_t i = 0; stored && list->count == 0 && i < LENGTH_OF(looser); i++)
        stored = collect(list, machine, looser[i], word, true);
    return stored ? 0 : error_no_memory(err);
}

int pmu_pattern_match_prefix(struct pmu_list *list, const struct machine *machine, const char *word,
                             struct error *err)
{
    struct buffer candidates = {0};

    if (!collect(list, machine, has_prefix, word, true))
        return error_no_memory(err);
    if (pmu_pattern_family_size(list->items, list->count) == list->count)
        return 0;
    pmu_pattern_describe(&candidates, list->items, list->count, ", ");

    const int result = error_input(err, "'%s' could mean more than one kind of PMU", word);

    error_hint(err, "choose among %.1200s", buffer_text(&candidates));
    buffer_free(&candidates);
    return result;
}

size_t pmu_pattern_family_size(const struct pmu *const *pmus, size_t count)
{
    if (count == 0)
        return 0;

    const size_t stem = pmu_stem_length(pmus[0]->name);
    size_t size = 1;

    while (size < count && pmu_stem_length(pmus[size]->name) == stem &&
           strncmp(pmus[size]->name, pmus[0]->name, stem) == 0)
        size++;
    return size;
}

static void describe_family(struct buffer *out, const struct pmu *const *pmus, size_t count)
{
    const size_t stem = pmu_stem_length(pmus[0]->name);
    struct cpu_set numbers = {0};

    for (size_t i = 0; i < count; i++)
        cpu_set_add(&numbers, instance_number(pmus[i]->name + stem));
    buffer_printf(out, "%.*s[", (int)stem, pmus[0]->name);
    if (cpu_set_count(&numbers) == count) {
        cpu_set_format(&numbers, out);
    } else {
        for (size_t i = 0; i < count; i++) {
            const char *suffix = pmus[i]->name + stem;

            buffer_printf(out, "%s%s", i > 0 ? "," : "", suffix + (suffix[0] == '_'));
        }
    }
    buffer_add_char(out, ']');
}

void pmu_pattern_describe(struct buffer *out, const struct pmu *const *pmus, size_t count,
                          const char *separator)
{
    for (size_t first = 0, size; first < count; first += size) {
        size = pmu_pattern_family_size(pmus + first, count - first);
        buffer_add_text(out, first > 0 ? separator : "");
        if (size == 1)
            buffer_add_text(out, pmus[first]->name);
        else
            describe_family(out, pmus + first, size);
    }
}
