#include "cli/listing.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "event/event.h"
#include "output/json_writer.h"
#include "output/text.h"

enum {
    NAME_INDENT = 2,
    TEXT_COLUMN = 38,
    NARROW_TEXT_COLUMN = 6,
    WIDE_ENOUGH = 72,
};

/* A pattern with no wildcard may stand anywhere in a text. `texts` ends with NULL. */
static bool is_selected(const struct listing *listing, const char *const *texts)
{
    for (char *const *pattern = listing->patterns; *pattern; pattern++)
        for (const char *const *text = texts; *text; text++)
            if (strcasestr(*text, *pattern) || fnmatch(*pattern, *text, FNM_CASEFOLD) == 0)
                return true;
    return !listing->patterns[0];
}

static void add_heading(struct listing *listing, const char *title, const char *topic)
{
    char heading[sizeof(listing->heading)];

    snprintf(heading, sizeof(heading), "%s%s%s", title, topic[0] ? ": " : "", topic);
    if (strcmp(heading, listing->heading) == 0)
        return;
    buffer_add_text(&listing->out, listing->heading[0] ? "\n" : "");
    buffer_add_escaped(&listing->out, heading, ESCAPE_FOR_TERMINAL);
    buffer_add_char(&listing->out, '\n');
    memcpy(listing->heading, heading, sizeof(heading));
}

/* Adds a paragraph in the text column, unless `text` is empty. */
static void add_paragraph(struct listing *listing, const char *label, const char *text)
{
    const bool narrow = listing->columns > 0 && listing->columns < WIDE_ENOUGH;
    struct buffer plain = {0}, safe = {0};

    if (!text[0])
        return;
    buffer_printf(&plain, "%s%s", label, text);
    for (size_t i = 0; i < plain.length; i++)
        if (strchr("\t\r\n", plain.bytes[i]))
            plain.bytes[i] = ' ';
    buffer_add_escaped(&safe, buffer_text(&plain), ESCAPE_FOR_TERMINAL);
    text_add_hanging(&listing->out, buffer_text(&safe), listing->columns,
                     narrow ? NARROW_TEXT_COLUMN : TEXT_COLUMN);
    buffer_free_scratch(&plain, &listing->out);
    buffer_free_scratch(&safe, &listing->out);
}

static void add_row(struct listing *listing, const char *name, const char *alias, const char *text)
{
    struct buffer *out = &listing->out;

    text_add_spaces(out, NAME_INDENT);
    buffer_add_escaped(out, name, ESCAPE_FOR_TERMINAL);
    buffer_add_text(out, alias[0] ? ", " : "");
    buffer_add_escaped(out, alias, ESCAPE_FOR_TERMINAL);
    buffer_add_text(out, text[0] ? "" : "\n");
    add_paragraph(listing, "", text);
}

static void add_detail(struct listing *listing, const char *label, const char *text)
{
    if (listing->details && text)
        add_paragraph(listing, label, text);
}

static void add_name(struct listing *listing, const char *name)
{
    buffer_add_escaped(&listing->out, name, ESCAPE_FOR_TERMINAL);
    buffer_add_text(&listing->out, name[0] ? "\n" : "");
}

/* An empty text is null. */
static void put_optional(struct json_writer *json, const char *key, const char *text)
{
    json_put_string(json, key, text && text[0] ? text : NULL);
}

static void json_event(struct buffer *out, const struct inventory_event *event)
{
    struct json_writer json = {.out = out};

    json_open_object(&json, NULL);
    json_put_string(&json, "event", event->name);
    put_optional(&json, "kind", event->kind);
    put_optional(&json, "alias", event->alias);
    put_optional(&json, "pmu", event->pmus);
    put_optional(&json, "terms", event->terms);
    put_optional(&json, "unit", event->unit);
    put_optional(&json, "topic", event->topic);
    put_optional(&json, "description", event->brief);
    put_optional(&json, "details", event->description);
    json_put_double(&json, "scale", "%.15g", event->scale);
    json_put_bool(&json, "deprecated", event->deprecated);
    json_close(&json);
}

static const char *title_of(const char *kind)
{
    static const char *const titles[][2] = {
        {"hardware", "Hardware events"}, {"cache", "Cache events"}, {"software", "Software events"},
        {"tool", "Tool events"},         {"sysfs", "PMU events"},   {"vendor", "Vendor events"},
    };

    for (size_t i = 0; i < LENGTH_OF(titles); i++)
        if (strcmp(kind, titles[i][0]) == 0)
            return titles[i][1];
    return "Tracepoints";
}

static void text_event(struct listing *listing, const struct inventory_event *event)
{
    const bool listed = strcmp(event->kind, "sysfs") == 0;
    const bool names_pmu = strcmp(event->kind, "vendor") == 0 && strcmp(event->pmus, "cpu") != 0;
    struct buffer text = {0};

    buffer_add_text(&text, listed ? event->terms : event->brief);
    if (event->unit[0])
        buffer_printf(&text, " (%s)", event->unit);
    if (names_pmu)
        buffer_printf(&text, " [%s]", event->pmus);
    buffer_add_text(&text, event->deprecated ? " (deprecated)" : "");
    add_heading(listing, title_of(event->kind), listed ? event->pmus : event->topic);
    add_row(listing, event->name, event->alias, buffer_text(&text));
    if (strcmp(event->description, event->brief) != 0)
        add_detail(listing, "", event->description);
    add_detail(listing, "terms: ", listed ? NULL : event->terms);
    buffer_free_scratch(&text, &listing->out);
}

void listing_add_event(struct listing *listing, const struct inventory_event *event)
{
    const char *const texts[] = {event->name, event->alias, event->kind,
                                 event->pmus, event->topic, NULL};

    if (!is_selected(listing, texts) ||
        (event->deprecated && listing->form != LISTING_JSON && !listing->details))
        return;
    listing->entry_count++;
    if (listing->form == LISTING_JSON) {
        json_event(&listing->out, event);
    } else if (listing->form == LISTING_TEXT) {
        text_event(listing, event);
    } else {
        add_name(listing, event->name);
        add_name(listing, event->alias);
    }
}

static void json_metric(struct buffer *out, const struct metric_definition *metric,
                        enum cgroup_fit fit)
{
    struct json_writer json = {.out = out};
    struct buffer groups = {0};

    json_open_object(&json, NULL);
    json_put_string(&json, "metric", metric->name);
    json_open_array(&json, "groups");
    buffer_add_text(&groups, metric->groups);
    for (char *rest = groups.bytes, *group; (group = strsep(&rest, ";"));)
        if (group[0])
            json_put_string(&json, NULL, group);
    json_close(&json);
    put_optional(&json, "pmu", metric->pmu);
    put_optional(&json, "formula", metric->formula);
    put_optional(&json, "threshold", metric->threshold);
    put_optional(&json, "unit", metric->unit);
    put_optional(&json, "description", metric->brief);
    put_optional(&json, "details", metric->description);
    json_put_double(&json, "scale", "%.15g", metric->scale);
    put_optional(&json, "per-cgroup", fit == FIT_UNTRIED ? NULL : cgroup_fit_name(fit));
    json_close(&json);
    buffer_free_scratch(&groups, out);
}

static void text_metric(struct listing *listing, const struct metric_definition *metric,
                        enum cgroup_fit fit)
{
    struct buffer text = {0};

    buffer_add_text(&text, metric->brief[0] ? metric->brief : metric->formula);
    if (metric->pmu)
        buffer_printf(&text, " [%s]", metric->pmu);
    if (cgroup_fit_refusal(fit))
        buffer_printf(&text, " (not per cgroup: %s)", cgroup_fit_refusal(fit));
    add_heading(listing, "Metrics", "");
    add_row(listing, metric->name, "", buffer_text(&text));
    if (strcmp(metric->description, metric->brief) != 0)
        add_detail(listing, "", metric->description);
    add_detail(listing, "formula: ", metric->formula);
    add_detail(listing, "threshold: ", metric->threshold);
    add_detail(listing, "unit: ", metric->unit);
    add_detail(listing, "groups: ", metric->groups);
    add_detail(listing, "per cgroup: ", cgroup_fit_meaning(fit));
    buffer_free_scratch(&text, &listing->out);
}

void listing_add_metric(struct listing *listing, const struct metric_definition *metric,
                        enum cgroup_fit fit)
{
    if (!is_selected(listing, (const char *const[]){metric->name, metric->groups, NULL}))
        return;
    listing->entry_count++;
    if (listing->form == LISTING_JSON)
        json_metric(&listing->out, metric, fit);
    else if (listing->form == LISTING_TEXT)
        text_metric(listing, metric, fit);
    else
        add_name(listing, metric->name);
}

static void json_group(struct buffer *out, const struct metric_group_description *group,
                       const struct metric_definition *const *metrics, size_t metric_count)
{
    struct json_writer json = {.out = out};

    json_open_object(&json, NULL);
    json_put_string(&json, "group", group->name);
    put_optional(&json, "description", group->description);
    json_open_array(&json, "metrics");
    for (size_t i = 0; i < metric_count; i++)
        if (metric_in_group(metrics[i], group->name))
            json_put_string(&json, NULL, metrics[i]->name);
    json_close(&json);
    json_close(&json);
}

static void text_group(struct listing *listing, const struct metric_group_description *group,
                       const struct metric_definition *const *metrics, size_t metric_count)
{
    struct buffer members = {0};

    for (size_t i = 0; i < metric_count; i++)
        if (metric_in_group(metrics[i], group->name))
            buffer_printf(&members, "%s%s", members.length > 0 ? ", " : "", metrics[i]->name);
    add_heading(listing, "Metric groups", "");
    add_row(listing, group->name, "",
            group->description[0] ? group->description : buffer_text(&members));
    add_paragraph(listing, "", group->description[0] ? buffer_text(&members) : "");
    buffer_free_scratch(&members, &listing->out);
}

void listing_add_group(struct listing *listing, const struct metric_group_description *group,
                       const struct metric_definition *const *metrics, size_t metric_count)
{
    if (!is_selected(listing, (const char *const[]){group->name, NULL}))
        return;
    listing->entry_count++;
    if (listing->form == LISTING_JSON)
        json_group(&listing->out, group, metrics, metric_count);
    else if (listing->form == LISTING_TEXT)
        text_group(listing, group, metrics, metric_count);
    else
        add_name(listing, group->name);
}

/* What is shown of a PMU beyond its own fields. */
struct pmu_facts {
    const struct pmu_format *formats;
    const struct pmu_capability *capabilities;
    size_t format_count, capability_count;
    struct buffer text;
};

static void json_pmu(struct buffer *out, const struct pmu *pmu, struct pmu_facts *facts)
{
    struct json_writer json = {.out = out};

    json_open_object(&json, NULL);
    json_put_string(&json, "pmu", pmu->name);
    put_optional(&json, "kind", pmu_kind_name(pmu->kind));
    put_optional(&json, "alias", pmu->alias);
    put_optional(&json, "identifier", pmu->identifier);
    cpu_set_format(&pmu->cpus, &facts->text);
    put_optional(&json, "cpus", buffer_text(&facts->text));
    json_put_unsigned(&json, "type", pmu->type);
    json_open_object(&json, "terms");
    for (size_t i = 0; i < facts->format_count; i++) {
        buffer_truncate(&facts->text, 0);
        pmu_format_describe(&facts->formats[i], &facts->text);
        json_put_string(&json, facts->formats[i].name, buffer_text(&facts->text));
    }
    json_close(&json);
    json_open_object(&json, "capabilities");
    for (size_t i = 0; i < facts->capability_count; i++)
        json_put_string(&json, facts->capabilities[i].name, facts->capabilities[i].value);
    json_close(&json);
    json_close(&json);
}

/* The instances of one stem share a row, which describes the first. */
static void text_pmus(struct listing *listing, const struct pmu *const *pmus, size_t count,
                      struct pmu_facts *facts)
{
    struct buffer *text = &facts->text;
    struct buffer name = {0};

    pmu_pattern_describe(&name, pmus, count, "");
    if (pmus[0]->kind != PMU_OTHER)
        buffer_printf(text, "%s, ", pmu_kind_name(pmus[0]->kind));
    buffer_printf(text, count > 1 ? "types from %u, CPUs " : "type %u, CPUs ", pmus[0]->type);
    cpu_set_format(&pmus[0]->cpus, text);
    if (pmus[0]->identifier[0])
        buffer_printf(text, ", revision %s", pmus[0]->identifier);
    add_heading(listing, "PMUs", "");
    add_row(listing, buffer_text(&name), count == 1 ? pmus[0]->alias : "", buffer_text(text));
    buffer_truncate(text, 0);
    for (size_t i = 0; i < facts->format_count; i++) {
        buffer_printf(text, "%s%s", i > 0 ? " " : "", facts->formats[i].name);
        if (listing->details) {
            buffer_add_char(text, '=');
            pmu_format_describe(&facts->formats[i], text);
        }
    }
    add_paragraph(listing, "terms: ", buffer_text(text));
    buffer_truncate(text, 0);
    for (size_t i = 0; i < facts->capability_count; i++)
        buffer_printf(text, "%s%s=%s", i > 0 ? " " : "", facts->capabilities[i].name,
                      facts->capabilities[i].value);
    add_detail(listing, "capabilities: ", buffer_text(text));
    buffer_free_scratch(&name, text);
}

static int add_pmu_row(struct listing *listing, const struct pmu *const *pmus, size_t count,
                       struct error *err)
{
    struct pmu_facts facts = {0};
    int result = pmu_formats(pmus[0], &facts.formats, &facts.format_count, err);

    if (result == 0)
        result = pmu_capabilities(pmus[0], &facts.capabilities, &facts.capability_count, err);
    if (result < 0)
        return result;
    listing->entry_count++;
    if (listing->form == LISTING_JSON)
        json_pmu(&listing->out, pmus[0], &facts);
    else if (listing->form == LISTING_TEXT)
        text_pmus(listing, pmus, count, &facts);
    else
        add_name(listing, pmus[0]->name);
    listing->out.failed |= facts.text.failed;
    buffer_free(&facts.text);
    return 0;
}

int listing_add_pmus(struct listing *listing, const struct machine *machine, struct error *err)
{
    struct pmu_list selected = {0};
    int result = 0;

    for (size_t i = 0; result == 0 && i < machine->pmus.count; i++) {
        const struct pmu *pmu = machine->pmus.items[i];

        if (is_selected(listing, (const char *const[]){pmu->name, pmu->alias, NULL}) &&
            !array_push(&selected, pmu))
            result = error_no_memory(err);
    }
    for (size_t first = 0, size; result == 0 && first < selected.count; first += size) {
        size = listing->form == LISTING_TEXT
                   ? pmu_pattern_family_size(selected.items + first, selected.count - first)
                   : 1;
        result = add_pmu_row(listing, selected.items + first, size, err);
    }
    array_free(&selected);
    return result;
}
