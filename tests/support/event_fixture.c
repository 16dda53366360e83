#include "support/event_fixture.h"

#include <inttypes.h>

#include "support/harness.h"
#include "support/mock_machine.h"
#include "tables/tables.h"

void event_fixture_open(struct event_fixture *fixture, const char *machine, const char *tables)
{
    *fixture = (struct event_fixture){.machine = mock_machine_load(machine)};
    fixture->context.machine = fixture->machine;
    if (tables)
        cr_assert_eq(
            tables_new(&fixture->context.tables, tables, fixture->machine, NULL, &fixture->err), 0,
            "%s", fixture->err.text);
}

void event_fixture_close(struct event_fixture *fixture)
{
    event_list_free(&fixture->list);
    if (fixture->context.tables)
        tables_free(fixture->context.tables);
    machine_free(fixture->machine);
    *fixture = (struct event_fixture){0};
}

const struct event *event_fixture_parse(struct event_fixture *fixture, const char *text)
{
    event_list_free(&fixture->list);
    cr_assert_eq(event_list_parse(&fixture->list, &fixture->context, text, &fixture->err), 0,
                 "%s: %s", text, fixture->err.text);
    return fixture->list.events.items;
}

const char *event_fixture_refusal(struct event_fixture *fixture, const char *text)
{
    event_list_free(&fixture->list);
    cr_assert_eq(event_list_parse(&fixture->list, &fixture->context, text, &fixture->err), -EINVAL,
                 "%.200s was not refused", text);
    cr_assert_eq(fixture->err.kind, ERROR_INPUT);
    cr_assert_eq(fixture->list.events.count, 0);
    return fixture->err.text;
}

const char *key_text(const struct counter_key *key)
{
    const char *text = textf("%s %u 0x%" PRIx64, key->pmu, key->type, key->config[0]);

    if (key->config[1] || key->config[2])
        text = textf("%s 0x%" PRIx64 " 0x%" PRIx64, text, key->config[1], key->config[2]);
    return text;
}

const char *cpus_text(const struct cpu_set *cpus)
{
    struct buffer buffer = {0};

    cpu_set_format(cpus, &buffer);

    const char *text = textf("%s", buffer_text(&buffer));

    buffer_free(&buffer);
    return text;
}
