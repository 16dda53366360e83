#include "record/internal.h"

#include <json.h>
#include <math.h>
#include <string.h>

#include "event/event.h"
#include "machine/machine.h"

enum {
    PAYLOAD_LIMIT = 32 << 20,
};

/* The flags of a structure, in the order of their bits. */
#define COUNTER_FLAGS(each, counter)                                                               \
    each((counter)->pinned), each((counter)->exclusive), each((counter)->weak),                    \
        each((counter)->needs_group), each(uncore), each((counter)->hybrid), each(gauge)
#define EVENT_FLAGS(each, event) each((event)->host_only), each((event)->per_core)
#define SELECTION_FLAGS(each, selection)                                                           \
    each((selection)->all), each((selection)->containers), each((selection)->has_depth),           \
        each((selection)->self)
#define ADDRESS(flag)             &(flag)
#define PUT_FLAGS(out, flags, of) put_flags(out, (const bool *const[]){flags(ADDRESS, of), NULL})
#define TAKE_FLAGS(in, flags, of) take_flags(in, (bool *const[]){flags(ADDRESS, of), NULL})

static void put_flags(struct buffer *out, const bool *const *flags)
{
    uint64_t bits = 0;

    for (uint32_t i = 0; flags[i]; i++)
        bits |= (uint64_t)*flags[i] << i;
    put_number(out, bits);
}

static void take_flags(struct cursor *in, bool *const *flags)
{
    const uint64_t bits = take_number(in);

    for (uint32_t i = 0; flags[i]; i++)
        *flags[i] = bits >> i & 1;
}

static void put_scale(struct buffer *out, double scale)
{
    uint64_t bits;

    memcpy(&bits, &scale, sizeof(bits));
    put_number(out, bits);
}

static double take_scale(struct cursor *in)
{
    const uint64_t bits = take_number(in);
    double scale;

    memcpy(&scale, &bits, sizeof(scale));
    cursor_require(in, isfinite(scale));
    return scale;
}

static int refuse_size(const char *what, struct error *err)
{
    return error_input(err, "its %s is larger than the limit of %d MiB", what, PAYLOAD_LIMIT >> 20);
}

/* json-c has no status for running out of memory: it stops early, or drops keys. */
static int parse_json(struct json_object **out, const char *text, struct error *err)
{
    errno = 0;
    *out = json_tokener_parse(text);
    if (errno != ENOMEM)
        return 0;
    json_object_put(*out);
    *out = NULL;
    return error_no_memory(err);
}

int machine_encode(struct buffer *out, const struct machine *machine, struct error *err)
{
    struct json_object *json;
    const int result = machine_to_json(machine, &json, err);

    if (result < 0)
        return result;

    const char *text = json_object_to_json_string_ext(json, JSON_C_TO_STRING_PLAIN |
                                                                JSON_C_TO_STRING_NOSLASHESCAPE);
    /* json-c leaves out what it has no memory for, and does not say so. */
    struct json_object *again = NULL;
    const bool whole = text && parse_json(&again, text, err) == 0 && json_object_equal(json, again);

    if (whole)
        buffer_add_text(out, text);
    json_object_put(again);
    json_object_put(json);
    return whole ? 0 : error_no_memory(err);
}

int machine_decode(struct machine **out, const struct buffer *payload, struct error *err)
{
    if (payload->length > PAYLOAD_LIMIT)
        return refuse_size("machine", err);

    struct json_object *json;

    if (parse_json(&json, buffer_text(payload), err) < 0)
        return -ENOMEM;
    if (!json)
        return error_input(err, "the description of its machine cannot be read as JSON");

    const int result = machine_from_json(out, json, err);

    json_object_put(json);
    return result;
}

static void put_counter(struct buffer *out, const struct counter *counter)
{
    const bool uncore = counter_is_uncore(counter), gauge = counter->traits.kind == KIND_GAUGE;

    put_text(out, counter->key.pmu);
    put_number(out, counter->key.type);
    put_number(out, counter->key.exclude);
    put_number(out, counter->key.breakpoint);
    for (uint32_t i = 0; i < PMU_CONFIG_WORDS; i++)
        put_number(out, counter->key.config[i]);
    put_text(out, counter->name);
    put_text(out, counter->unit);
    put_scale(out, counter->scale);
    put_number(out, counter->source);
    cpu_set_format(&counter->cpus, out);
    buffer_add_char(out, '\0');
    put_number(out, counter->leader);
    put_number(out, counter->constant);
    put_number(out, counter->precise);
    PUT_FLAGS(out, COUNTER_FLAGS, counter);
}

static void take_counter(struct cursor *in, struct counter *counter, uint32_t index)
{
    struct counter_key *key = &counter->key;
    bool uncore, gauge;

    cursor_require(in, memccpy(key->pmu, take_text(in), '\0', sizeof(key->pmu)) != NULL);
    key->type = take_at_most(in, UINT32_MAX);
    key->exclude = take_at_most(in, UINT32_MAX);
    key->breakpoint = take_at_most(in, UINT32_MAX);
    for (uint32_t i = 0; i < PMU_CONFIG_WORDS; i++)
        key->config[i] = take_number(in);
    counter->name = take_text(in);
    counter->unit = take_text(in);
    counter->scale = take_scale(in);

    const uint64_t source = take_number(in);

    counter->source = source < SOURCE_UNKNOWN ? (enum counter_source)source : SOURCE_UNKNOWN;
    cursor_require(in, cpu_set_parse(&counter->cpus, take_text(in)) == 0);
    counter->leader = take_at_most(in, index);
    counter->constant = take_number(in);
    counter->precise = (uint8_t)take_at_most(in, PRECISE_HIGHEST);
    TAKE_FLAGS(in, COUNTER_FLAGS, counter);
    counter->traits.kind = gauge ? KIND_GAUGE : KIND_TOTAL;
    counter->traits.scope = uncore ? SCOPE_HOST : SCOPE_CPU;
}

static void put_traits(struct buffer *out, const struct counter_traits *traits)
{
    put_number(out, traits->kind);
    put_number(out, traits->unit);
    put_number(out, traits->scope);
}

static struct counter_traits take_traits(struct cursor *in)
{
    const enum counter_kind kind = take_at_most(in, KIND_CONSTANT);
    const enum counter_unit unit = take_at_most(in, UNIT_BYTES);
    const enum counter_scope scope = take_at_most(in, SCOPE_GLOBAL);

    return (struct counter_traits){kind, unit, scope};
}

/* The first release wrote no traits. Those of all that it could count follow from the rest. */
static struct counter_traits undeclared_traits(struct cursor *in, const struct counter *counter)
{
    if (counter->key.type != COUNTER_TYPE_TOOL)
        return counter->traits;
    cursor_require(in, tool_event_name(counter->key.config[0]) != NULL);
    return tool_event_traits(counter->key.config[0]);
}

static void put_event(struct buffer *out, const struct plan_event *event)
{
    put_text(out, event->name);
    put_text(out, event->unit);
    put_scale(out, event->scale);
    put_number(out, event->origin);
    PUT_FLAGS(out, EVENT_FLAGS, event);
    put_number(out, event->counter_count);
    for (uint32_t i = 0; i < event->counter_count; i++)
        put_number(out, event->counters[i]);
}

/* This and the three below return false or NULL when out of memory. */
static bool take_event(struct cursor *in, struct plan_event *event, uint32_t counter_count,
                       struct arena *arena)
{
    event->name = take_text(in);
    event->unit = take_text(in);
    event->scale = take_scale(in);
    event->origin = take_at_most(in, ORIGIN_IMPLIED);
    TAKE_FLAGS(in, EVENT_FLAGS, event);
    event->counter_count = take_at_most(in, counter_count);
    if (!cursor_require(in, event->counter_count > 0))
        return true;

    uint32_t *counters = arena_alloc(arena, event->counter_count, sizeof(*counters));

    for (uint32_t i = 0; counters && i < event->counter_count; i++)
        counters[i] = take_at_most(in, counter_count - 1);
    event->counters = counters;
    return counters != NULL;
}

static struct counter *take_counters(struct cursor *in, struct recording_setup *setup,
                                     struct arena *arena)
{
    const uint32_t count = take_at_most(in, PLAN_COUNTER_LIMIT);
    struct counter *counters = arena_alloc(arena, count + 1, sizeof(*counters));

    for (uint32_t i = 0; counters && i < count && !in->failed; i++) {
        take_counter(in, &counters[i], i);
        cursor_require(in, counters[counters[i].leader].leader == counters[i].leader);
    }
    setup->counters = counters;
    setup->counter_count = count;
    return counters;
}

static bool take_events(struct cursor *in, struct recording_setup *setup, struct arena *arena)
{
    const uint32_t count = take_at_most(in, 2 * PLAN_COUNTER_LIMIT);
    struct plan_event *events = arena_alloc(arena, count + 1, sizeof(*events));

    for (uint32_t i = 0; events && i < count && !in->failed; i++) {
        if (!take_event(in, &events[i], setup->counter_count, arena))
            return false;
    }
    setup->events = events;
    setup->event_count = count;
    return events != NULL;
}

static bool take_selection(struct cursor *in, struct selection_options *selection,
                           struct arena *arena)
{
    TAKE_FLAGS(in, SELECTION_FLAGS, selection);
    selection->depth = take_at_most(in, UINT32_MAX);

    const char *by = take_text(in);
    const uint32_t count = take_at_most(in, (uint32_t)in->left);
    const char **lists = arena_alloc(arena, (size_t)count + 1, sizeof(*lists));

    for (uint32_t i = 0; lists && i < count; i++)
        lists[i] = take_text(in);
    selection->by = by[0] ? by : NULL;
    selection->lists = lists;
    selection->list_count = count;
    return lists != NULL;
}

static void put_selection(struct buffer *out, const struct selection_options *selection)
{
    PUT_FLAGS(out, SELECTION_FLAGS, selection);
    put_number(out, selection->depth);
    put_text(out, selection->by);
    put_number(out, selection->list_count);
    for (size_t i = 0; i < selection->list_count; i++)
        put_text(out, selection->lists[i]);
}

void setup_encode(struct buffer *out, const struct recording_setup *setup)
{
    put_number(out, setup->target);
    put_number(out, setup->interval_ns);
    put_text(out, setup->host);
    put_text(out, setup->subject);
    put_number(out, setup->counter_count);
    for (uint32_t i = 0; i < setup->counter_count; i++)
        put_counter(out, &setup->counters[i]);
    put_number(out, setup->event_count);
    for (uint32_t i = 0; i < setup->event_count; i++)
        put_event(out, &setup->events[i]);
    put_selection(out, &setup->selection);
    for (uint32_t i = 0; i < setup->counter_count; i++)
        put_traits(out, &setup->counters[i].traits);
    for (uint32_t i = 0; i < setup->counter_count; i++)
        put_number(out, setup->counters[i].key.narrowing);
    put_number(out, setup->inexact);
}

int setup_decode(struct recording_setup *setup, const struct buffer *payload, struct arena *arena,
                 struct error *err)
{
    if (payload->length > PAYLOAD_LIMIT)
        return refuse_size("set-up", err);

    /* The texts stay where they are, in a copy. */
    struct cursor in = {.at = arena_copy(arena, buffer_text(payload), payload->length + 1, 1),
                        .left = payload->length};

    if (!in.at)
        return error_no_memory(err);
    setup->target = take_at_most(&in, TARGET_TASKS);
    setup->interval_ns = take_number(&in);
    setup->host = take_text(&in);
    setup->subject = take_text(&in);

    struct counter *counters = take_counters(&in, setup, arena);

    if (!counters || !take_events(&in, setup, arena) ||
        !take_selection(&in, &setup->selection, arena))
        return error_no_memory(err);

    const bool declared = in.left > 0;

    for (uint32_t i = 0; i < setup->counter_count; i++)
        counters[i].traits = declared ? take_traits(&in) : undeclared_traits(&in, &counters[i]);
    for (uint32_t i = 0; i < setup->counter_count && in.left > 0; i++)
        counters[i].key.narrowing = take_number(&in);
    setup->inexact = in.left > 0 && (take_number(&in) & 1);
    return in.failed ? error_input(err, "the file is damaged: its counters make no sense") : 0;
}
