/* A recording's description of its machine, and the names that are then resolved against it. */
#include <json.h>
#include <string.h>

#include "event/event.h"
#include "machine/machine.h"

static void resolve_names(const struct machine *machine)
{
    static const char *const texts[] = {"cycles", "cycles/event=1/", "*/e/",
                                        "e",      "c/event=1/",      "*:*"};
    struct event_list list = {0};
    struct error err;

    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        event_list_parse(&list, &(struct event_context){.machine = machine}, texts[i], &err);
    event_list_free(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct json_object *json = text ? json_tokener_parse(text) : NULL, *written = NULL;
    struct machine *machine = NULL, *again = NULL;
    struct error err;

    if (machine_from_json(&machine, json, &err) == 0) {
        resolve_names(machine);
        if (machine_to_json(machine, &written, &err) < 0 ||
            machine_from_json(&again, written, &err) < 0)
            abort();
    }
    machine_free(again);
    machine_free(machine);
    json_object_put(written);
    json_object_put(json);
    free(text);
    return 0;
}
