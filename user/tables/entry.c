#include "tables/entry.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/number.h"
#include "base/suggest.h"
#include "tables/match.h"

static const char *const key_names[TABLE_KEY_COUNT] = {
    [TABLE_EVENT_CODE] = "EventCode",
    [TABLE_CONFIG_CODE] = "ConfigCode",
    [TABLE_EVENTID_CODE] = "EventidCode",
    [TABLE_EXT_SEL] = "ExtSel",
    [TABLE_UMASK] = "UMask",
    [TABLE_COUNTER_MASK] = "CounterMask",
    [TABLE_COUNTER] = "Counter",
    [TABLE_INVERT] = "Invert",
    [TABLE_ANY_THREAD] = "AnyThread",
    [TABLE_EDGE_DETECT] = "EdgeDetect",
    [TABLE_PORT_MASK] = "PortMask",
    [TABLE_FC_MASK] = "FCMask",
    [TABLE_NODE_TYPE] = "NodeType",
    [TABLE_RD_WR_MASK] = "RdWrMask",
    [TABLE_EN_ALL_CORES] = "EnAllCores",
    [TABLE_EN_ALL_SLICES] = "EnAllSlices",
    [TABLE_SLICE_ID] = "SliceId",
    [TABLE_THREAD_MASK] = "ThreadMask",
    [TABLE_FILTER] = "Filter",
    [TABLE_MSR_INDEX] = "MSRIndex",
    [TABLE_MSR_VALUE] = "MSRValue",
    [TABLE_EVENT_NAME] = "EventName",
    [TABLE_METRIC_NAME] = "MetricName",
    [TABLE_METRIC_EXPR] = "MetricExpr",
    [TABLE_METRIC_GROUP] = "MetricGroup",
    [TABLE_METRIC_THRESHOLD] = "MetricThreshold",
    [TABLE_METRIC_CONSTRAINT] = "MetricConstraint",
    [TABLE_METRICGROUP_NO_GROUP] = "MetricgroupNoGroup",
    [TABLE_DEFAULT_METRICGROUP_NAME] = "DefaultMetricgroupName",
    [TABLE_AGGREGATION_MODE] = "AggregationMode",
    [TABLE_SCALE_UNIT] = "ScaleUnit",
    [TABLE_PER_PKG] = "PerPkg",
    [TABLE_COMPAT] = "Compat",
    [TABLE_DEPRECATED] = "Deprecated",
    [TABLE_BRIEF_DESCRIPTION] = "BriefDescription",
    [TABLE_PUBLIC_DESCRIPTION] = "PublicDescription",
    [TABLE_LATENCY_MEAN] = "RetirementLatencyMean",
    [TABLE_LATENCY_MIN] = "RetirementLatencyMin",
    [TABLE_LATENCY_MAX] = "RetirementLatencyMax",
    [TABLE_UNIT] = "Unit",
    [TABLE_ARCH_STD_EVENT] = "ArchStdEvent",
    [TABLE_COUNTERS_NUM_GENERIC] = "CountersNumGeneric",
};

/* Any other Unit is "uncore_" and its name in lower case. */
static const struct {
    const char *unit, *pmu;
} unit_pmus[] = {
    {"cpu", NULL},
    {"core", NULL},
    {"default_core", NULL},
    {"cpu_core", "cpu_core"},
    {"cpu_atom", "cpu_atom"},
    {"cpu_lowpower", "cpu_lowpower"},
    {"software", "software"},
    {"tool", "tool"},
    {"imx8_ddr", "imx8_ddr"},
    {"imx9_ddr", "imx9_ddr"},
    {"ali_drw", "ali_drw"},
    {"arm_cmn", "arm_cmn"},
    {"hisi_sccl,ddrc", "hisi_sccl,ddrc"},
    {"hisi_sccl,hha", "hisi_sccl,hha"},
    {"hisi_sccl,l3c", "hisi_sccl,l3c"},
    {"hisi_sicl,cpa", "hisi_sicl,cpa"},
    {"L3PMC", "amd_l3"},
    {"DFPMC", "amd_df"},
    {"UMCPMC", "amd_umc"},
    {"CPU-M-CF", "cpum_cf"},
    {"CPU-M-SF", "cpum_sf"},
    {"PAI-CRYPTO", "pai_crypto"},
    {"PAI-EXT", "pai_ext"},
    {"CBO", "uncore_cbox"},
    {"SBO", "uncore_sbox"},
    {"QPI LL", "uncore_qpi"},
    {"UPI LL", "uncore_upi"},
    {"iMPH-U", "uncore_arb"},
};

static const struct {
    const char *name;
    enum metric_constraint constraint;
} constraints[] = {
    {"NO_GROUP_EVENTS", CONSTRAINT_NO_GROUP},
    {"NO_GROUP_EVENTS_NMI", CONSTRAINT_NO_GROUP_WITH_WATCHDOG},
    {"NO_NMI_WATCHDOG", CONSTRAINT_NO_GROUP_WITH_WATCHDOG},
    {"NO_GROUP_EVENTS_SMT", CONSTRAINT_NO_GROUP_WITH_SMT},
    {"NO_THRESHOLD_AND_NMI", CONSTRAINT_NO_THRESHOLD_WITH_WATCHDOG},
};

/* Copies an entry's texts, and remembers a failure so that it is checked once. */
struct copier {
    const struct table_entry *entry;
    struct arena *arena;
    bool failed;
};

static char lower(char character)
{
    return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

enum table_key table_key_find(const char *name)
{
    enum table_key key = 0;

    while (key < TABLE_KEY_COUNT &&
           (lower(*name) != lower(*key_names[key]) || strcasecmp(name, key_names[key]) != 0))
        key++;
    return key;
}

const char *table_key_name(enum table_key key)
{
    return key_names[key];
}

void table_entry_inherit(struct table_entry *entry, const struct table_entry *standard)
{
    for (enum table_key key = 0; key < TABLE_UNIT; key++) {
        if (key < TABLE_FIRST_INHERITED || !entry->values[key])
            entry->values[key] = standard->values[key];
    }
}

bool table_fold_name(char folded[TABLE_NAME_LIMIT + 1], const char *name)
{
    for (size_t i = 0; i <= TABLE_NAME_LIMIT; i++) {
        folded[i] = lower(name[i]);
        if (!name[i])
            return true;
    }
    return false;
}

static const char *copy_text(struct copier *copier, const char *text)
{
    const char *copy = arena_strdup(copier->arena, text);

    copier->failed |= !copy;
    return copy;
}

static const char *copy_value(struct copier *copier, enum table_key key, const char *absent)
{
    return copier->entry->values[key] ? copy_text(copier, copier->entry->values[key]) : absent;
}

static const char *copy_pmu(struct copier *copier)
{
    const char *unit = copier->entry->values[TABLE_UNIT];

    if (!unit)
        return NULL;
    for (size_t i = 0; i < LENGTH_OF(unit_pmus); i++) {
        if (strcmp(unit, unit_pmus[i].unit) == 0)
            return unit_pmus[i].pmu;
    }

    char *pmu =
        arena_printf(copier->arena, "%s%s", strncmp(unit, "uncore_", 7) ? "uncore_" : "", unit);

    for (char *at = pmu; at && *at; at++)
        *at = lower(*at);
    copier->failed |= !pmu;
    return pmu;
}

/* "64Bytes" is a factor and a unit. With no factor, `scale` stays as it is. */
static int read_scale(struct copier *copier, double *scale, const char **unit, struct error *err)
{
    const char *text = copier->entry->values[TABLE_SCALE_UNIT];
    const char *rest = text;

    *unit = "";
    if (!text)
        return 0;
    rest += strspn(rest, " ");
    if (strspn(rest, "0123456789.-+") > 0) {
        *scale = number_parse_double(rest, &rest);
        if (!isfinite(*scale) || *scale == 0 || *rest == ',')
            return error_input(
                err, "ScaleUnit '%s' does not start with a factor such as 100 or 0.5", text);
    }
    *unit = copy_text(copier, rest + strspn(rest, " "));
    return 0;
}

static int check_name_and_compat(const struct table_entry *entry, enum table_key name,
                                 struct error *err)
{
    const char *compat = entry->values[TABLE_COMPAT];

    if (!entry->values[name])
        return error_input(err, "it has no %s", key_names[name]);
    if (strlen(entry->values[name]) > TABLE_NAME_LIMIT)
        return error_input(err, "its name is longer than %d bytes", TABLE_NAME_LIMIT);
    return compat ? table_check_compat(compat, err) : 0;
}

static bool is_set(const char *value)
{
    return value && strcmp(value, "1") == 0;
}

/* "0,1,2,3" is written as a list of CPUs is. "Fixed counter 1" names no generic counter. */
static uint32_t read_counter_mask(const char *value)
{
    struct cpu_set counters;
    uint32_t mask = 0;

    if (!value || cpu_set_parse(&counters, value) < 0)
        return 0;
    for (uint32_t i = 0; i < 32; i++)
        mask |= (uint32_t)cpu_set_has(&counters, i) << i;
    return mask;
}

int table_entry_to_event(const struct table_entry *entry, struct table_event *event,
                         struct arena *arena, struct error *err)
{
    struct copier copier = {entry, arena, false};
    char name[TABLE_NAME_LIMIT + 1];
    int result = check_name_and_compat(entry, TABLE_EVENT_NAME, err);

    if (result < 0)
        return result;
    table_fold_name(name, entry->values[TABLE_EVENT_NAME]);
    *event = (struct table_event){
        .name = copy_text(&copier, name),
        .pmu = copy_pmu(&copier),
        .compat = copy_value(&copier, TABLE_COMPAT, NULL),
        .brief = copy_value(&copier, TABLE_BRIEF_DESCRIPTION, ""),
        .description = copy_value(&copier, TABLE_PUBLIC_DESCRIPTION, ""),
        .counter_mask = read_counter_mask(entry->values[TABLE_COUNTER]),
        .per_package = is_set(entry->values[TABLE_PER_PKG]),
        .deprecated = is_set(entry->values[TABLE_DEPRECATED]),
    };
    for (enum latency_statistic i = 0; i < LATENCY_STATISTICS; i++) {
        const char *text = entry->values[TABLE_LATENCY_MEAN + i];

        event->latency[i] = text ? number_parse_double(text, NULL) : NAN;
    }
    result = read_scale(&copier, &event->scale, &event->unit, err);
    if (result == 0)
        result = table_entry_terms(entry, &event->terms, arena, err);
    return copier.failed ? error_no_memory(err) : result;
}

static int read_constraint(const char *text, enum metric_constraint *out, struct error *err)
{
    struct suggestion suggestion = {.typed = text};

    for (size_t i = 0; i < LENGTH_OF(constraints); i++) {
        if (strcasecmp(text, constraints[i].name) == 0) {
            *out = constraints[i].constraint;
            return 0;
        }
        suggestion_offer(&suggestion, constraints[i].name);
    }

    const int result = error_input(err, "unknown MetricConstraint '%s'", text);

    suggestion_hint(&suggestion, err);
    return result;
}

int table_entry_to_metric(const struct table_entry *entry, struct metric_definition *metric,
                          struct arena *arena, struct error *err)
{
    struct copier copier = {entry, arena, false};
    const char *constraint = entry->values[TABLE_METRIC_CONSTRAINT];
    const char *mode = entry->values[TABLE_AGGREGATION_MODE];
    int result = check_name_and_compat(entry, TABLE_METRIC_NAME, err);

    if (result < 0)
        return result;
    if (!entry->values[TABLE_METRIC_EXPR])
        return error_input(err, "it has no MetricExpr");
    *metric = (struct metric_definition){
        .name = copy_value(&copier, TABLE_METRIC_NAME, ""),
        .formula = copy_value(&copier, TABLE_METRIC_EXPR, ""),
        .threshold = copy_value(&copier, TABLE_METRIC_THRESHOLD, NULL),
        .groups = copy_value(&copier, TABLE_METRIC_GROUP, ""),
        .loose_groups = copy_value(&copier, TABLE_METRICGROUP_NO_GROUP, ""),
        .pmu = copy_pmu(&copier),
        .compat = copy_value(&copier, TABLE_COMPAT, NULL),
        .scale = 1,
        .brief = copy_value(&copier, TABLE_BRIEF_DESCRIPTION, ""),
        .description = copy_value(&copier, TABLE_PUBLIC_DESCRIPTION, ""),
        .per_core = mode && strcasecmp(mode, "PerCore") == 0,
    };
    result = read_scale(&copier, &metric->scale, &metric->unit, err);
    if (result == 0 && constraint)
        result = read_constraint(constraint, &metric->constraint, err);
    return copier.failed ? error_no_memory(err) : result;
}

int table_entry_to_counters(const struct table_entry *entry, struct table_counters *counters,
                            struct arena *arena, struct error *err)
{
    struct copier copier = {entry, arena, false};

    counters->pmu = copy_pmu(&copier);
    counters->generic = (uint16_t)strtoul(entry->values[TABLE_COUNTERS_NUM_GENERIC], NULL, 10);
    return copier.failed ? error_no_memory(err) : 0;
}
