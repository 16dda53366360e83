/* Plans what to show of counters that were recorded. */
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "plan/internal.h"

/* The recording's rows; for one that has none, a row for each counter. */
struct rows {
    const struct plan_event *items;
    uint32_t count;
};

static int list_rows(struct builder *builder, const struct plan_recording *recording,
                     struct rows *rows, struct error *err)
{
    const uint32_t count = recording->counter_count;

    *rows = (struct rows){recording->events, recording->event_count};
    if (recording->events)
        return 0;

    struct plan_event *items = arena_alloc(&builder->scratch, count, sizeof(*items));
    uint32_t *indexes = arena_alloc(&builder->scratch, count, sizeof(*indexes));

    if (!items || !indexes)
        return error_no_memory(err);
    for (uint32_t i = 0; i < count; i++) {
        const struct counter *counter = &recording->counters[i];

        indexes[i] = i;
        items[i] = (struct plan_event){.name = counter->name,
                                       .unit = counter->unit,
                                       .scale = counter->scale,
                                       .counters = &indexes[i],
                                       .counter_count = 1,
                                       .host_only = counter_is_uncore(counter)};
    }
    *rows = (struct rows){items, count};
    return 0;
}

/* Shows a recorded row, taken apart under --no-merge. */
static int show_row(struct builder *builder, const struct plan_event *row, struct error *err)
{
    int result = 0;

    if (!builder->request->no_merge || row->counter_count == 1)
        return builder_add_row(builder, row, err);
    for (uint32_t i = 0; i < row->counter_count && result == 0; i++) {
        struct plan_event part = *row;

        part.name = builder->plan->counters[row->counters[i]].name;
        part.counters = &row->counters[i];
        part.counter_count = 1;
        result = builder_add_row(builder, &part, err);
    }
    return result;
}

/* The "/cycles/u" of a row "cpu_atom/cycles/u" that is one kind of core's, or NULL. */
static const char *hybrid_tail(const struct plan *plan, const struct plan_event *row)
{
    const struct counter *counter = &plan->counters[row->counters[0]];
    const size_t length = strlen(counter->key.pmu);

    if (row->counter_count > 1 || !counter->hybrid ||
        strncmp(row->name, counter->key.pmu, length) != 0 || row->name[length] != '/')
        return NULL;
    return row->name + length;
}

/* How many rows from the first on are one event on different kinds of core. */
static uint32_t hybrid_run(const struct plan *plan, const struct plan_event *rows, uint32_t count)
{
    const char *tail = hybrid_tail(plan, &rows[0]);
    uint32_t run = 1;

    for (; tail && run < count && strcmp(rows[run].name, rows[0].name) != 0; run++) {
        const char *other = hybrid_tail(plan, &rows[run]);

        if (!other || strcmp(other, tail) != 0)
            break;
    }
    return run;
}

static int show_merged(struct builder *builder, const struct plan_event *rows, uint32_t count,
                       struct error *err)
{
    const char *event = hybrid_tail(builder->plan, &rows[0]) + 1;
    const size_t length = strcspn(event, "/");
    const char *modifiers = event[length] ? event + length + 1 : "";
    uint32_t *counters = arena_alloc(&builder->scratch, count, sizeof(*counters));
    struct plan_event merged = rows[0];

    merged.name = arena_printf(&builder->scratch, "%.*s%s%s", (int)length, event,
                               *modifiers ? ":" : "", modifiers);
    if (!counters || !merged.name)
        return error_no_memory(err);
    for (uint32_t i = 0; i < count; i++)
        counters[i] = rows[i].counters[0];
    merged.counters = counters;
    merged.counter_count = count;
    return builder_add_row(builder, &merged, err);
}

static int show_all(struct builder *builder, const struct rows *rows, struct error *err)
{
    int result = 0;

    for (uint32_t i = 0, run; i < rows->count && result == 0; i += run) {
        const struct plan_event *row = &rows->items[i];

        run = builder->request->hybrid_merge ? hybrid_run(builder->plan, row, rows->count - i) : 1;
        result = run > 1 ? show_merged(builder, row, run, err) : show_row(builder, row, err);
    }
    return result;
}

/* The row whose name is the first item of a comma list, or NULL. Names may hold commas too. */
static const struct plan_event *row_at(const struct rows *rows, const char *list)
{
    for (const struct plan_event *row = rows->items; row < rows->items + rows->count; row++) {
        const size_t length = strlen(row->name);

        if (length > 0 && strncasecmp(list, row->name, length) == 0 &&
            (list[length] == ',' || list[length] == '\0'))
            return row;
    }
    return NULL;
}

static int refuse_event(const struct rows *rows, const char *text, struct error *err)
{
    struct suggestion suggestion = {.typed = text};

    error_set(err, ERROR_INPUT, 0, "%s was not recorded", text);
    for (uint32_t i = 0; i < rows->count; i++)
        suggestion_offer(&suggestion, rows->items[i].name);
    suggestion_hint(&suggestion, err);
    error_hint(err, "without -e, every recorded event is shown");
    return -EINVAL;
}

/* Any spelling of a recorded event picks it. Under the typed name, a :u count would mislead. */
static int pick_by_key(struct builder *builder, const struct rows *rows,
                       const struct resolved_event *resolved, struct error *err)
{
    const struct match_input input = {.resolved = resolved};
    const struct match_request request = {.inputs = &input, .input_count = 1};
    const char *text = resolved->event.text;
    struct match match;

    if (resolved->problem)
        return error_input(err, "%s", resolved->problem);

    const int result = match_inputs(&builder->pool, &request, &builder->scratch, &match, err);

    if (result < 0)
        return result;
    if (!match.bindings)
        return refuse_event(rows, text, err);
    if (match.bindings->reasons & MATCH_USER_ONLY)
        return error_input(err, "cannot show %s: only its user share was recorded, as %s", text,
                           builder->plan->counters[match.bindings->counters[0]].name);
    return builder_show_event(builder, &resolved->event, match.bindings->counters, ORIGIN_ASKED,
                              err);
}

/* Recorded names come first: name= and merged PMUs give some that are no event syntax. */
static int pick(struct builder *builder, const struct rows *rows, const char *list,
                struct error *err)
{
    const struct resolved_event *events;
    size_t count = 0;
    int result;

    for (const struct plan_event *row; (row = row_at(rows, list)); list++) {
        struct plan_event asked = *row;

        asked.origin = ORIGIN_ASKED;
        result = show_row(builder, &asked, err);
        list += strlen(row->name);
        if (result < 0 || *list == '\0')
            return result;
    }
    result = resolver_parse(&builder->resolver, list, &events, &count, err);
    for (size_t i = 0; i < count && result == 0; i++)
        result = pick_by_key(builder, rows, &events[i], err);
    return result;
}

static int show_events(struct builder *builder, const struct plan_recording *recording,
                       struct error *err)
{
    const struct plan_request *request = builder->request;
    struct rows rows;
    int result = list_rows(builder, recording, &rows, err);

    if (result == 0 && request->event_count == 0)
        return show_all(builder, &rows, err);
    for (size_t i = 0; i < request->event_count && result == 0; i++)
        result = pick(builder, &rows, request->events[i], err);
    return result;
}

int plan_recorded(struct plan **out, const struct plan_request *request,
                  const struct plan_recording *recording, struct error *err)
{
    static const char *const everything = "all";
    const bool asked = request->metric_count > 0;
    struct builder builder;
    int result = builder_start(&builder, request, NULL, err);

    if (result == 0)
        result = builder_set_counters(&builder, recording->counters, recording->counter_count,
                                      recording->counted, err);
    if (result == 0)
        result = show_events(&builder, recording, err);
    if (result == 0)
        result = builder_select(&builder, asked ? request->metrics : &everything,
                                asked ? request->metric_count : 1,
                                asked ? ORIGIN_ASKED : ORIGIN_DEFAULT, err);
    if (result == 0)
        result = builder_bind_metrics(&builder, false, err);
    return builder_end(&builder, result, out, err);
}
