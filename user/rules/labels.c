#include "rules/internal.h"

#include <ctype.h>
#include <string.h>

#include "cgroup/identity.h"
#include "output/prometheus.h"

#define LABEL_START      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define POD_LABEL_PREFIX "pod-label:"

enum {
    LABEL_LIMIT = 32,
};

/* The exporter never gives a cgroup a value of these that a cgroup which holds it has too. */
static const char *const cgroup_labels[] = {
    "id", "name", "image", "container", "pod", "namespace", "unit",
};

static const char *const own_labels[] = {"event", "metric", "part"};

struct label_list {
    const char *names[LABEL_LIMIT];
    bool of_pod[LABEL_LIMIT];
    size_t count;
    struct arena arena;
};

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    return false;
}

static bool has_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 && text[strlen(prefix)];
}

static bool is_cgroups_label(const char *name)
{
    return is_among(name, cgroup_labels, LENGTH_OF(cgroup_labels)) ||
           has_prefix(name, CONTAINER_LABEL_PREFIX);
}

/* kube-state-metrics turns the pod label "costCenter" into label_cost_center. */
static void add_pod_label_name(struct buffer *name, const char *key)
{
    buffer_add_text(name, "label_");
    for (const unsigned char *at = (const unsigned char *)key; *at; at++) {
        buffer_add_char(name, isalnum(*at) ? (char)tolower(*at) : '_');
        if ((islower(at[0]) || isdigit(at[0])) && isupper(at[1]))
            buffer_add_char(name, '_');
    }
}

/* What Prometheus calls the label that was typed. NULL when out of memory. */
static const char *series_label(struct arena *arena, const char *text, size_t length)
{
    const char *typed = arena_strndup(arena, text, length);
    struct buffer name = {0};

    if (typed && has_prefix(typed, POD_LABEL_PREFIX)) {
        add_pod_label_name(&name, typed + strlen(POD_LABEL_PREFIX));
    } else if (typed && has_prefix(typed, GROUPING_LABEL_PREFIX)) {
        buffer_add_text(&name, CONTAINER_LABEL_PREFIX);
        prometheus_add_key(&name, typed + strlen(GROUPING_LABEL_PREFIX));
    } else {
        return typed;
    }
    typed = name.failed ? NULL : arena_strdup(arena, name.bytes);
    buffer_free(&name);
    return typed;
}

static int add_label(struct label_list *list, const char *text, size_t length, struct error *err)
{
    const char *name = series_label(&list->arena, text, length);

    if (!name)
        return error_no_memory(err);
    if (strspn(name, LABEL_START) == 0 || name[strspn(name, LABEL_START "0123456789")] ||
        strncmp(name, "__", 2) == 0)
        return error_input(err, "'%s' is no name of a Prometheus label", name);
    if (is_among(name, own_labels, LENGTH_OF(own_labels)))
        return error_input(err, "the rules use the label '%s' themselves", name);
    if (is_among(name, list->names, list->count))
        return 0;
    if (list->count == LABEL_LIMIT)
        return error_input(err, "rules take at most %d labels", LABEL_LIMIT);
    list->of_pod[list->count] = has_prefix(text, POD_LABEL_PREFIX);
    list->names[list->count++] = name;
    return 0;
}

static int read_by(struct label_list *list, const char *text, struct error *err)
{
    int result = 0;

    do {
        text += strspn(text, " ");

        const size_t length = strcspn(text, ", ");

        /* A pod's name is unique only within its namespace. */
        if (length == 3 && strncmp(text, "pod", length) == 0)
            result = add_label(list, "namespace", strlen("namespace"), err);
        if (result == 0)
            result = add_label(list, text, length, err);
        text += length;
    } while (result == 0 && *text++);
    return result;
}

static int read_where(struct label_list *list, const char *text, struct rule_labels *labels,
                      struct error *err)
{
    struct buffer *matchers =
        has_prefix(text, POD_LABEL_PREFIX) ? &labels->pod_matchers : &labels->matchers;
    const char *sign = strchr(text, '=');

    if (!sign || !sign[1] || strchr("~\"", sign[1]))
        return error_input(err, "--where takes LABEL=VALUE, with no quotes or pattern, not '%s'",
                           text);

    const char *name = series_label(&list->arena, text, (size_t)(sign - text));

    if (!name)
        return error_no_memory(err);
    buffer_printf(matchers, ", %s=", name);
    rule_add_quoted(matchers, sign + 1);
    return add_label(list, text, (size_t)(sign - text), err);
}

static void write_labels(struct rule_labels *labels, const struct label_list *list)
{
    bool picks_cgroups = false;

    for (size_t i = 0; i < list->count; i++) {
        buffer_printf(&labels->by, "%s%s", i ? ", " : "", list->names[i]);
        buffer_printf(&labels->level, "%s%s", i ? "_" : "", list->names[i]);
        if (list->of_pod[i]) {
            buffer_printf(&labels->pod_labels, ", %s", list->names[i]);
            buffer_printf(&labels->pod_matchers, ", %s!=\"\"", list->names[i]);
        } else if (is_cgroups_label(list->names[i])) {
            buffer_printf(&labels->matchers, ", %s!=\"\"", list->names[i]);
            picks_cgroups = true;
        }
    }
    if (labels->pod_labels.length > 0)
        buffer_add_text(&labels->matchers, ", pod!=\"\"");
    labels->whole_hosts = !picks_cgroups && labels->pod_labels.length == 0;
    if (list->count == 0)
        buffer_add_text(&labels->level, "fleet");
}

/* Other commands take these words for --by too, and mean something else by them. */
static void note_false_friends(const struct label_list *list, size_t first_by,
                               const struct log *log)
{
    for (size_t i = first_by; i < list->count; i++) {
        if (strcmp(list->names[i], "job") == 0 || strcmp(list->names[i], "machine") == 0)
            log_printf(log, LOG_LEVEL_NOTE,
                       "no cgroup has the label '%s', so it is taken for one that Prometheus "
                       "adds; for Slurm jobs and virtual machines, give --by name",
                       list->names[i]);
    }
}

/* A series does not repeat the unit of one that holds it. */
static void note_split_labels(const struct label_list *list, const struct log *log)
{
    if (!is_among("unit", list->names, list->count))
        return;
    for (size_t i = 0; i < list->count; i++) {
        const char *name = list->names[i];

        if (is_cgroups_label(name) && strcmp(name, "unit") != 0 && strcmp(name, "id") != 0) {
            log_printf(log, LOG_LEVEL_NOTE,
                       "a container inside a service is left out: no series has both 'unit' and "
                       "'%s' for it, unless serve has --containers or --self",
                       name);
            return;
        }
    }
}

int rule_labels_read(struct rule_labels *labels, const struct rules_options *options,
                     struct error *err)
{
    struct label_list list = {0};
    int result = 0;

    for (size_t i = 0; result == 0 && i < options->where_count; i++)
        result = read_where(&list, options->where[i], labels, err);

    const size_t first_by = list.count;

    for (size_t i = 0; result == 0 && i < options->by_count; i++)
        result = read_by(&list, options->by[i], err);
    if (result == 0) {
        note_false_friends(&list, first_by, options->log);
        note_split_labels(&list, options->log);
    }
    write_labels(labels, &list);
    arena_free(&list.arena);
    if (labels->by.failed || labels->level.failed || labels->matchers.failed ||
        labels->pod_labels.failed || labels->pod_matchers.failed)
        return error_no_memory(err);
    return result;
}

void rule_labels_free(struct rule_labels *labels)
{
    buffer_free(&labels->by);
    buffer_free(&labels->level);
    buffer_free(&labels->matchers);
    buffer_free(&labels->pod_labels);
    buffer_free(&labels->pod_matchers);
}

void rule_add_quoted(struct buffer *out, const char *text)
{
    struct buffer printable = {0};

    buffer_add_escaped(&printable, text, ESCAPE_FOR_TERMINAL);
    buffer_add_char(out, '"');
    for (const char *at = buffer_text(&printable); *at; at++) {
        if (*at == '"' || *at == '\\')
            buffer_add_char(out, '\\');
        buffer_add_char(out, *at);
    }
    buffer_add_char(out, '"');
    out->failed |= printable.failed;
    buffer_free(&printable);
}
