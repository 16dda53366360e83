/* cAdvisor's file: whatever is made of it must be an event list that parses. */
#include <json.h>
#include <string.h>

#include "event/cadvisor.h"

static const struct machine *the_machine(void)
{
    static struct machine *machine;
    struct error err;
    struct json_object *json =
        machine ? NULL
                : json_tokener_parse(
                      "{'online':'0-1','pmus':[{'name':'cpu','type':4,'kind':'core','cpus':'0-1'},"
                      "{'name':'uncore_imc_0','type':20,'kind':'uncore','cpus':'0'}]}");

    if (json && machine_from_json(&machine, json, &err) < 0)
        abort();
    json_object_put(json);
    return machine;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct event_context context = {.machine = the_machine()};
    char *text = strndup((const char *)data, size);
    struct json_object *document = text ? json_tokener_parse(text) : NULL;
    struct event_list list = {0};
    struct buffer events = {0};
    struct error err;

    if (cadvisor_translate(&events, document, &context, NULL, &err) == 0 &&
        event_list_parse(&list, &context, buffer_text(&events), &err) < 0)
        abort();
    event_list_free(&list);
    buffer_free(&events);
    json_object_put(document);
    free(text);
    return 0;
}
