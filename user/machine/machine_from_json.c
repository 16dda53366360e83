#include "machine/machine.h"

#include <json.h>
#include <math.h>
#include <string.h>

#include "machine/internal.h"

/* The first failure is kept, and what follows it reads as empty. */
struct reader {
    struct machine *machine;
    int result;
    struct error *err;
};

static void refuse(struct reader *reader, const char *what)
{
    if (reader->result == 0)
        reader->result =
            error_input(reader->err, "the machine's description has a bad '%.100s'", what);
}

static void check_memory(struct reader *reader, bool stored)
{
    if (!stored && reader->result == 0)
        reader->result = error_no_memory(reader->err);
}

/* NULL if the value is absent or wrong. */
static struct json_object *expect(struct reader *reader, struct json_object *value, json_type type,
                                  const char *what)
{
    if (value && !json_object_is_type(value, type))
        refuse(reader, what);
    return reader->result == 0 ? value : NULL;
}

static struct json_object *member(struct reader *reader, struct json_object *parent,
                                  const char *key, json_type type)
{
    return expect(reader, json_object_object_get(parent, key), type, key);
}

static const char *keep_text(struct reader *reader, const char *text, const char *what)
{
    if (strlen(text) >= SYSFS_VALUE_SIZE)
        refuse(reader, what);

    const char *copy = reader->result == 0 ? arena_strdup(&reader->machine->arena, text) : "";

    check_memory(reader, copy != NULL);
    return copy ? copy : "";
}

static const char *peek_text(struct reader *reader, struct json_object *parent, const char *key)
{
    struct json_object *value = member(reader, parent, key, json_type_string);

    return value ? json_object_get_string(value) : "";
}

static const char *read_text(struct reader *reader, struct json_object *parent, const char *key)
{
    return keep_text(reader, peek_text(reader, parent, key), key);
}

static int64_t read_number(struct reader *reader, struct json_object *value, int64_t low,
                           int64_t high, const char *what)
{
    const int64_t number = json_object_get_int64(expect(reader, value, json_type_int, what));

    if (!value || number < low || number > high)
        refuse(reader, what);
    return reader->result == 0 ? number : 0;
}

static void read_cpus(struct reader *reader, struct json_object *parent, const char *key,
                      struct cpu_set *cpus)
{
    const char *text = peek_text(reader, parent, key);

    if (strlen(text) > (size_t)CPU_LIMIT * 3 || cpu_set_parse(cpus, text) < 0)
        refuse(reader, key);
}

typedef void read_entry(struct reader *reader, void *target, const char *name,
                        struct json_object *value);

static void read_members(struct reader *reader, struct json_object *parent, const char *key,
                         read_entry *read, void *target)
{
    struct json_object *object = member(reader, parent, key, json_type_object);

    if (!object)
        return;
    json_object_object_foreach(object, name, value) {
        if (reader->result == 0)
            read(reader, target, keep_text(reader, name, key), value);
    }
}

static const char *read_value_text(struct reader *reader, struct json_object *value,
                                   const char *what)
{
    value = expect(reader, value, json_type_string, what);
    return keep_text(reader, value ? json_object_get_string(value) : "", what);
}

static void read_format(struct reader *reader, void *target, const char *name,
                        struct json_object *value)
{
    struct pmu_store *store = target;
    struct pmu_format format = {.name = name};

    if (pmu_format_parse(&format, read_value_text(reader, value, name)))
        check_memory(reader, array_push(&store->formats, format));
    else
        refuse(reader, name);
}

static void read_event(struct reader *reader, void *target, const char *name,
                       struct json_object *value)
{
    struct pmu_store *store = target;
    struct json_object *json = expect(reader, value, json_type_object, name);
    struct json_object *scale = json_object_object_get(json, "scale");
    const struct pmu_event event = {
        .name = name,
        .terms = read_text(reader, json, "terms"),
        .unit = read_text(reader, json, "unit"),
        .scale = scale ? json_object_get_double(scale) : 1,
        .per_package =
            json_object_get_boolean(member(reader, json, "per_package", json_type_boolean)),
        .gauge = json_object_get_boolean(member(reader, json, "level", json_type_boolean)),
    };

    if (!isnormal(event.scale))
        refuse(reader, "scale");
    check_memory(reader, array_push(&store->events, event));
}

static void read_capability(struct reader *reader, void *target, const char *name,
                            struct json_object *value)
{
    struct pmu_store *store = target;
    const struct pmu_capability capability = {name, read_value_text(reader, value, name)};

    check_memory(reader, array_push(&store->capabilities, capability));
}

static void read_tracepoint(struct reader *reader, void *machine, const char *name,
                            struct json_object *value)
{
    const int64_t id = read_number(reader, value, 0, INT64_MAX, name);

    if (reader->result == 0)
        reader->result = machine_add_tracepoint(machine, name, (uint64_t)id, reader->err);
}

static enum pmu_kind read_kind(struct reader *reader, struct json_object *json)
{
    const char *name = peek_text(reader, json, "kind");

    for (enum pmu_kind kind = PMU_OTHER; kind <= PMU_UNCORE; kind++)
        if (strcmp(name, pmu_kind_name(kind)) == 0)
            return kind;
    refuse(reader, "kind");
    return PMU_OTHER;
}

static void read_pmu(struct reader *reader, struct json_object *json)
{
    const char *name = peek_text(reader, json, "name");
    const int64_t type =
        read_number(reader, json_object_object_get(json, "type"), 0, UINT32_MAX, "type");
    const enum pmu_kind kind = read_kind(reader, json);
    struct pmu *pmu = NULL;
    struct cpu_set cpus;

    read_cpus(reader, json, "cpus", &cpus);
    if (reader->result == 0)
        reader->result =
            machine_add_pmu(reader->machine, name, (uint32_t)type, kind, &cpus, &pmu, reader->err);
    if (!pmu)
        return;
    pmu->alias = read_text(reader, json, "alias");
    pmu->identifier = read_text(reader, json, "identifier");
    pmu->cpuid = read_text(reader, json, "cpuid");
    read_members(reader, json, "formats", read_format, pmu->store);
    read_members(reader, json, "events", read_event, pmu->store);
    read_members(reader, json, "capabilities", read_capability, pmu->store);
    pmu_store_sort(pmu->store);
}

static void read_place(struct reader *reader, uint32_t cpu, struct json_object *value)
{
    struct json_object *row = expect(reader, value, json_type_array, "places");
    const size_t count =
        row && json_object_array_length(row) > FIRST_PLACE_IDS ? PLACE_IDS : FIRST_PLACE_IDS;
    int32_t ids[PLACE_IDS] = {0};

    for (size_t i = 0; i < count; i++)
        ids[i] = (int32_t)read_number(reader, row ? json_object_array_get_idx(row, i) : NULL, -1,
                                      INT32_MAX, "places");

    struct cpu_place place = {ids[0], ids[1], ids[2], ids[3], ids[4], {0}};

    memcpy(place.caches, &ids[FIRST_PLACE_IDS + 1], sizeof(place.caches));
    if (reader->result == 0)
        reader->result = machine_set_place(reader->machine, cpu, place, reader->err);
}

/* These overrule what machine_finish() worked out; one that is absent does not. */
static void read_constants(struct reader *reader, struct json_object *json)
{
    struct machine_constants *constants = &reader->machine->constants;

    for (size_t i = 0; i < LENGTH_OF(constant_fields); i++) {
        const char *key = constant_fields[i].key;
        struct json_object *value = json_object_object_get(json, key);

        if (value)
            *constant_at(constants, i) = (uint64_t)read_number(reader, value, 0, INT64_MAX, key);
    }
    /* A metric is repeated this many times. */
    if (constants->hv_sockets > CPU_LIMIT || constants->hv_cores_per_chip > CPU_LIMIT)
        refuse(reader, "constants");
}

static void read_machine(struct reader *reader, struct json_object *json)
{
    struct machine *machine = reader->machine;
    struct json_object *places = member(reader, json, "places", json_type_array);
    struct json_object *pmus = member(reader, json, "pmus", json_type_array);

    machine->arch = read_text(reader, json, "arch");
    machine->cpuid = read_text(reader, json, "cpuid");
    read_cpus(reader, json, "possible", &machine->possible);
    read_cpus(reader, json, "present", &machine->present);
    read_cpus(reader, json, "online", &machine->online);
    if (!pmus)
        refuse(reader, "pmus");
    for (uint32_t cpu = 0; reader->result == 0 && places && cpu < json_object_array_length(places);
         cpu++)
        read_place(reader, cpu, json_object_array_get_idx(places, cpu));
    for (size_t i = 0; reader->result == 0 && i < json_object_array_length(pmus); i++)
        read_pmu(reader, json_object_array_get_idx(pmus, i));
    read_members(reader, json, "tracepoints", read_tracepoint, machine);
    if (reader->result == 0)
        reader->result = machine_finish(machine, reader->err);
    read_constants(reader, member(reader, json, "constants", json_type_object));
}

int machine_from_json(struct machine **out, struct json_object *json, struct error *err)
{
    struct reader reader = {.err = err};

    reader.result = machine_new(&reader.machine, NULL, NULL, err);
    if (reader.result == 0)
        read_machine(&reader, json);
    if (reader.result < 0)
        machine_free(reader.machine);
    *out = reader.result < 0 ? NULL : reader.machine;
    return reader.result;
}
