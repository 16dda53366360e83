#include "tables/match.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tables/tables.h"

enum {
    PATTERN_LIMIT = 256,        /* bytes */
    PATTERN_GROWTH_LIMIT = 256, /* copies that its repetitions may make of any part */
    CPUID_LIMIT = 256,
    MIDR_REVISION_BITS = 0x00f0000f, /* the variant, then the revision */
};

/* regcomp() unrolls repetitions, so a short pattern can take any amount of memory and time. */
static bool is_cheap_pattern(const char *pattern)
{
    uint64_t growth = 1;

    if (strlen(pattern) > PATTERN_LIMIT)
        return false;
    for (const char *at = pattern; *at && growth <= PATTERN_GROWTH_LIMIT; at++) {
        /* A back-reference, or one of glibc's anchors. */
        if (*at == '\\' && (!at[1] || !strchr(".[](){}*+?|^$-\\", *++at)))
            return false;
        if (strchr("*+?^$", *at))
            growth *= 2;
        if (*at == '{') {
            char *end;
            const uint32_t least = (uint32_t)strtoul(at + 1, &end, 10);
            const uint32_t most = *end == ',' ? (uint32_t)strtoul(end + 1, NULL, 10) : 0;

            growth *= (uint64_t)(most > least ? most : least) + 2;
        }
    }
    return growth <= PATTERN_GROWTH_LIMIT;
}

static int matches_whole(const char *pattern, const char *text, struct error *err)
{
    regex_t compiled;
    regmatch_t match;

    if (!is_cheap_pattern(pattern))
        return error_input(err, "the pattern '%.80s' is too long or too complex", pattern);

    int status = regcomp(&compiled, pattern, REG_EXTENDED);

    if (status == 0) {
        errno = 0;
        status = regexec(&compiled, text, 1, &match, 0);
        if (status == REG_NOMATCH && errno == ENOMEM) /* glibc says that for any failure */
            status = REG_ESPACE;
        regfree(&compiled);
        if (status == 0 || status == REG_NOMATCH)
            return status == 0 && match.rm_so == 0 && text[match.rm_eo] == '\0';
    }
    if (status == REG_ESPACE)
        return error_no_memory(err);
    return error_input(err, "'%s' is no regular expression", pattern);
}

static bool read_midr(const char *text, uint64_t *midr)
{
    char *end;

    *midr = strtoull(text, &end, 16);
    return end != text && !*end;
}

/* A row is for its own revision of a part, and for all later ones. */
static int midr_matches(const char *pattern, const char *cpuid, struct error *err)
{
    uint64_t row, cpu;

    if (!read_midr(pattern, &row))
        return error_input(err, "'%s' is no Arm CPU id, such as 0x410fd0c0", pattern);
    return read_midr(cpuid, &cpu) && ((row ^ cpu) & ~(uint64_t)MIDR_REVISION_BITS) == 0 &&
           (cpu & MIDR_REVISION_BITS) >= (row & MIDR_REVISION_BITS);
}

static uint32_t count_dashes(const char *text)
{
    uint32_t count = 0;

    for (; *text; text++)
        count += *text == '-';
    return count;
}

int table_cpuid_matches(const char *arch, const char *pattern, const char *cpuid, struct error *err)
{
    char id[CPUID_LIMIT];

    if (strcmp(arch, "arm64") == 0)
        return midr_matches(pattern, cpuid, err);
    snprintf(id, sizeof(id), "%s", cpuid);

    char *stepping = strrchr(id, '-');

    if (stepping && strcmp(arch, "x86") == 0 && count_dashes(id) == 3 && count_dashes(pattern) != 3)
        *stepping = '\0';
    return matches_whole(pattern, id, err);
}

int table_check_compat(const char *compat, struct error *err)
{
    const int result = strchr(compat, ';') ? 0 : matches_whole(compat, "", err);

    if (result == -EINVAL)
        error_prefix(err, "Compat");
    return result < 0 ? result : 0;
}

static int compat_matches(const char *compat, const char *identifier, struct error *err)
{
    if (!*identifier)
        return 0;
    if (!strchr(compat, ';'))
        return matches_whole(compat, identifier, err);
    for (const char *prefix = compat; *prefix; prefix += strspn(prefix, ";")) {
        const size_t length = strcspn(prefix, ";");

        if (length > 0 && strncmp(prefix, identifier, length) == 0)
            return 1;
        prefix += length;
    }
    return 0;
}

/* "hisi_sccl,ddrc" takes hisi_sccl1_ddrc2: the parts in order, then an instance's number. */
static bool names_instance(const char *stem, const char *name)
{
    size_t length = strcspn(stem, ",");

    if (strncmp(stem, name, length) != 0)
        return false;
    while (stem[length] == ',') {
        stem += length + 1;
        name += length;
        length = strcspn(stem, ",");
        name = memmem(name, strlen(name), stem, length);
        if (!name)
            return false;
    }
    /* A stem that ends in _ and a number is one instance: cbox_1 is not cbox_10. */
    if (length > 1 && stem[length - 2] == '_' && strchr("0123456789", stem[length - 1]))
        return name[length] == '\0';
    return pmu_is_instance_suffix(name + length);
}

static bool unit_matches(const char *name, const struct pmu *pmu)
{
    if (pmu->kind == PMU_CORE)
        return strcmp(name, pmu->name) == 0;
    return names_instance(pmu_short_name(name), pmu_short_name(pmu->name)) ||
           (*pmu->alias && names_instance(pmu_short_name(name), pmu_short_name(pmu->alias)));
}

static int selects_pmu(const char *name, const char *compat, const struct pmu *pmu,
                       struct error *err)
{
    if (name && !unit_matches(name, pmu))
        return 0;
    return compat ? compat_matches(compat, pmu->identifier, err) : 1;
}

int table_selects_machine(const char *name, const char *compat, const struct machine *machine,
                          struct error *err)
{
    int result = !name && !compat;

    for (size_t i = 0; result == 0 && i < machine->pmus.count; i++)
        result = selects_pmu(name, compat, machine->pmus.items[i], err);
    return result;
}

int table_rules_out_revision(const struct metric_definition *metric, const struct pmu *pmu,
                             struct error *err)
{
    if (!metric->pmu || !metric->compat || !unit_matches(metric->pmu, pmu))
        return 0;

    const int result = compat_matches(metric->compat, pmu->identifier, err);

    return result < 0 ? result : !result;
}

int table_event_fits(const struct table_event *event, const struct pmu *pmu, struct error *err)
{
    if (!event->pmu && pmu->kind != PMU_CORE)
        return 0;
    return selects_pmu(event->pmu, event->compat, pmu, err);
}

bool table_is_hybrid_core(const char *name)
{
    return name && strncmp(name, "cpu_", 4) == 0;
}
