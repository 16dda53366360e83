#include "machine/machine.h"

#include <string.h>

#include <json.h>

#include "machine/internal.h"

/* Running out of memory is remembered, and checked once at the end. */
struct writer {
    bool failed;
    struct buffer text;
};

/* Adds a member, or with `key` NULL an element. Returns the value, which `parent` now owns. */
static struct json_object *put(struct writer *writer, struct json_object *parent, const char *key,
                               struct json_object *value)
{
    if (parent && value &&
        (key ? json_object_object_add(parent, key, value) : json_object_array_add(parent, value)) ==
            0)
        return value;
    json_object_put(value);
    writer->failed = true;
    return NULL;
}

static void put_text(struct writer *writer, struct json_object *parent, const char *key,
                     const char *text)
{
    if (text[0])
        put(writer, parent, key, json_object_new_string(text));
}

static void put_list(struct writer *writer, struct json_object *parent, const char *key,
                     const struct cpu_set *set)
{
    buffer_truncate(&writer->text, 0);
    cpu_set_format(set, &writer->text);
    writer->failed |= writer->text.failed;
    put_text(writer, parent, key, buffer_text(&writer->text));
}

static void put_event(struct writer *writer, struct json_object *events,
                      const struct pmu_event *event)
{
    struct json_object *json = put(writer, events, event->name, json_object_new_object());

    put_text(writer, json, "terms", event->terms);
    put_text(writer, json, "unit", event->unit);
    if (event->scale != 1)
        put(writer, json, "scale", json_object_new_double(event->scale));
    if (event->per_package)
        put(writer, json, "per_package", json_object_new_boolean(true));
    if (event->gauge)
        put(writer, json, "level", json_object_new_boolean(true));
}

static void put_pmu(struct writer *writer, struct json_object *json, const struct pmu *pmu)
{
    struct pmu_store *store = pmu->store;

    put_text(writer, json, "name", pmu->name);
    put(writer, json, "type", json_object_new_int64(pmu->type));
    put_text(writer, json, "kind", pmu_kind_name(pmu->kind));
    put_list(writer, json, "cpus", &pmu->cpus);
    put_text(writer, json, "alias", pmu->alias);
    put_text(writer, json, "identifier", pmu->identifier);
    put_text(writer, json, "cpuid", pmu->cpuid);

    struct json_object *formats = put(writer, json, "formats", json_object_new_object());
    struct json_object *events = put(writer, json, "events", json_object_new_object());
    struct json_object *capabilities = put(writer, json, "capabilities", json_object_new_object());

    ARRAY_FOR_EACH(format, &store->formats) {
        buffer_truncate(&writer->text, 0);
        pmu_format_describe(format, &writer->text);
        writer->failed |= writer->text.failed;
        put_text(writer, formats, format->name, buffer_text(&writer->text));
    }
    ARRAY_FOR_EACH(event, &store->events)
        put_event(writer, events, event);
    ARRAY_FOR_EACH(capability, &store->capabilities)
        put(writer, capabilities, capability->name, json_object_new_string(capability->value));
}

static void put_cpus(struct writer *writer, struct json_object *json, const struct machine *machine)
{
    put_list(writer, json, "possible", &machine->possible);
    put_list(writer, json, "present", &machine->present);
    put_list(writer, json, "online", &machine->online);

    struct json_object *places = put(writer, json, "places", json_object_new_array());

    for (size_t cpu = 0; cpu < machine->places.count; cpu++) {
        const struct cpu_place *place = &machine->places.items[cpu];
        int32_t ids[PLACE_IDS] = {place->socket, place->die, place->core, place->node,
                                  place->cluster};
        struct json_object *row = put(writer, places, NULL, json_object_new_array_ext(PLACE_IDS));

        memcpy(&ids[FIRST_PLACE_IDS + 1], place->caches, sizeof(place->caches));
        for (size_t i = 0; i < PLACE_IDS; i++)
            put(writer, row, NULL, json_object_new_int(ids[i]));
    }
}

static void put_machine(struct writer *writer, struct json_object *json,
                        const struct machine *machine)
{
    put_text(writer, json, "arch", machine->arch);
    put_text(writer, json, "cpuid", machine->cpuid);
    put_cpus(writer, json, machine);

    struct json_object *constants = put(writer, json, "constants", json_object_new_object());
    struct json_object *pmus = put(writer, json, "pmus", json_object_new_array());
    struct json_object *tracepoints = put(writer, json, "tracepoints", json_object_new_object());
    struct machine_constants values = machine->constants;

    for (size_t i = 0; i < LENGTH_OF(constant_fields); i++)
        put(writer, constants, constant_fields[i].key,
            json_object_new_uint64(*constant_at(&values, i)));
    for (size_t i = 0; i < machine->pmus.count; i++)
        put_pmu(writer, put(writer, pmus, NULL, json_object_new_object()), machine->pmus.items[i]);
    ARRAY_FOR_EACH(known, &machine->tracepoints->known)
        put(writer, tracepoints, (*known)->name, json_object_new_uint64((*known)->id));
}

int machine_to_json(const struct machine *machine, struct json_object **out, struct error *err)
{
    struct writer writer = {0};

    *out = NULL;
    for (size_t i = 0; i < machine->pmus.count; i++) {
        const int result = pmu_store_load_all(machine->pmus.items[i]->store, err);

        if (result < 0)
            return result;
    }

    struct json_object *json = json_object_new_object();

    put_machine(&writer, json, machine);
    buffer_free(&writer.text);
    if (writer.failed) {
        json_object_put(json);
        return error_no_memory(err);
    }
    *out = json;
    return 0;
}
