/* Event text, against a hybrid machine with uncore units. */
#include <json.h>
#include <string.h>

#include "event/event.h"
#include "machine/machine.h"

#define PMU(name, type, kind, cpus)                                                                \
    "{'name':'" name "','type':" type ",'kind':'" kind "','cpus':'" cpus "',"                      \
    "'formats':{'event':'config:0-7,32-35','umask':'config:8-15','inv':'config:23',"               \
    "'wide':'config1:0-63'},'events':{'cpu-cycles':{'terms':'event=0x3c'},"                        \
    "'slots':{'terms':'umask=4'},'ask':{'terms':'event=1,wide=?'},'bad':{'terms':'=,'},"           \
    "'bytes':{'terms':'event=2','scale':64,'unit':'B','per_package':true}}}"
#define CORES PMU("cpu_core", "4", "core", "0-1") "," PMU("cpu_atom", "8", "core", "2-3")
#define UNITS PMU("uncore_imc_0", "20", "uncore", "0") "," PMU("uncore_imc_10", "21", "uncore", "0")

static const struct machine *the_machine(void)
{
    static struct machine *machine;
    struct error err;

    if (machine)
        return machine;

    struct json_object *json = json_tokener_parse(
        "{'online':'0-3','tracepoints':{'sched:one':1,'sched:two':2},'pmus':[" CORES "," UNITS
        "]}");

    if (machine_from_json(&machine, json, &err) < 0)
        abort();
    json_object_put(json);
    return machine;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct event_context context = {.machine = the_machine()};
    char *text = strndup((const char *)data, size);
    struct event_list list = {0};
    struct error err;

    if (text && event_list_parse(&list, &context, text, &err) == 0) {
        /* Each event's own text must give that event again. */
        ARRAY_FOR_EACH(event, &list.events) {
            struct event_list again = {0};

            if (event_list_resolve(&again, &context, event->text, &err) < 0 ||
                !counter_key_same_event(&again.events.items[0].instances[0].key,
                                        &event->instances[0].key))
                abort();
            event_list_free(&again);
        }
    }
    /* A list's items must end at its commas. */
    for (const char *at = text; at && *at; at += *at == ',') {
        size_t members;

        at += event_list_item_length(at, &members);
        if (*at && *at != ',')
            abort();
    }
    event_list_free(&list);
    free(text);
    return 0;
}
