#include <string.h>

#include "base/suggest.h"
#include "cli/command.h"
#include "cli/console.h"
#include "machine/machine.h"
#include "metric/check.h"
#include "tables/tables.h"

static const char *const actions[] = {"show", "import", "check", NULL};

static void add_line(struct buffer *out, const char *label, const char *text)
{
    buffer_printf(out, "%-9s", label);
    buffer_add_escaped(out, text, ESCAPE_FOR_TERMINAL);
    buffer_add_char(out, '\n');
}

static int describe_cpu(struct tables *tables, const char *cpuid, struct buffer *out,
                        struct error *err)
{
    struct table_choice choice;
    const int result = tables_choice(tables, cpuid, &choice, err);

    add_line(out, "cpu", *cpuid ? cpuid : "unknown");
    add_line(out, "model", choice.model ? choice.model : "none");
    return result;
}

static int describe(const struct session *session, struct buffer *out, struct error *err)
{
    const struct machine *machine = session->machine;
    const struct table_event *events;
    const struct metric_definition *metrics;
    size_t event_count = 0, metric_count = 0;
    struct table_choice choice;
    int result = tables_choice(session->tables, machine->cpuid, &choice, err);

    add_line(out, "tables", choice.tree ? choice.tree : "none");
    if (result == 0)
        result = describe_cpu(session->tables, machine->cpuid, out, err);
    for (size_t i = 0; result == 0 && i < machine_core_pmu_count(machine); i++) {
        if (strcmp(machine->pmus.items[i]->cpuid, machine->cpuid) != 0)
            result = describe_cpu(session->tables, machine->pmus.items[i]->cpuid, out, err);
    }
    if (result == 0)
        result = tables_events(session->tables, &events, &event_count, err);
    if (result == 0)
        result = tables_metrics(session->tables, &metrics, &metric_count, err);
    buffer_printf(out, "events   %zu\nmetrics  %zu\n", event_count, metric_count);
    return result;
}

static int show(struct invocation *invocation, struct buffer *out, struct error *err)
{
    struct session session = {0};
    int result = session_start(&session, &invocation->settings.session, err);

    if (result == 0)
        result = describe(&session, out, err);
    if (result == 0) {
        struct error advice = {.text = ""};

        tables_hint(session.tables, &advice);
        if (*advice.text)
            buffer_printf(out, "%s\n", advice.text);
    }
    session_end(&session);
    return result;
}

static int import(struct invocation *invocation, const char *folder, struct buffer *out,
                  struct error *err)
{
    const char *destination = invocation->settings.session.tables;
    const char *tree;
    size_t file_count = 0;

    if (!folder) {
        const int result = error_input(err, "'tables import' needs the folder to import from");

        table_place_hint_at_tree(err);
        return result;
    }

    int result = table_place_named(&tree, folder, &invocation->arena, err);

    if (result == 0 && !destination)
        result = table_place_for_import(&destination, &invocation->arena, err);
    if (result == 0)
        result = table_import(tree, destination, &file_count, err);
    if (result < 0)
        return result;
    buffer_printf(out, "imported %zu files into ", file_count);
    buffer_add_escaped(out, destination, ESCAPE_FOR_TERMINAL);
    buffer_add_char(out, '\n');
    return 0;
}

static int check(struct invocation *invocation, const char *folder, struct buffer *out,
                 struct error *err)
{
    struct check_totals totals = {0};
    const char *tree;
    int result = folder ? table_place_named(&tree, folder, &invocation->arena, err)
                        : table_place_find(&tree, &invocation->arena, err);

    if (result == 0 && !tree) {
        result = error_input(err, "there are no vendor tables to check");
        table_place_hint(err);
    }
    if (result == 0)
        result = check_tables(tree, out, &totals, err);
    if (result < 0)
        return result;
    buffer_printf(
        out,
        "%sread %zu models and %zu sets of system PMUs: %zu events, %zu metrics, %zu thresholds\n",
        out->length ? "\n" : "", totals.models, totals.systems, totals.events, totals.metrics,
        totals.thresholds);
    buffer_printf(out, "metrics valid per cgroup: %zu\n", totals.valid_per_cgroup);
    buffer_printf(out, "names left to a machine's sysfs: %zu\nflaws: %zu\nerrors: %zu\n",
                  totals.kernel_names, totals.flaws, totals.errors);
    return totals.errors > 0 ? EXIT_BAD_INPUT : 0;
}

static int act(struct invocation *invocation, struct buffer *out, struct error *err)
{
    const char *action = invocation->operand_count > 0 ? invocation->operands[0] : "show";
    const char *folder = invocation->operand_count > 1 ? invocation->operands[1] : NULL;
    const size_t most = strcmp(action, "show") == 0 ? 1 : 2;
    struct suggestion suggestion = {.typed = action};

    if (invocation->operand_count > most)
        return error_input(err, "unexpected argument '%s'", invocation->operands[most]);
    if (strcmp(action, "show") == 0)
        return show(invocation, out, err);
    if (strcmp(action, "import") == 0)
        return import(invocation, folder, out, err);
    if (strcmp(action, "check") == 0)
        return check(invocation, folder ? folder : invocation->settings.session.tables, out, err);

    const int result = error_input(err, "'tables' takes show, import or check, not '%s'", action);

    for (size_t i = 0; actions[i]; i++)
        suggestion_offer(&suggestion, actions[i]);
    suggestion_hint(&suggestion, err);
    return result;
}

static int run_tables(struct invocation *invocation, struct error *err)
{
    struct buffer out = {0};
    const int status = act(invocation, &out, err);
    const int result = status < 0 ? status : console_print(&out, err);

    buffer_free(&out);
    return result < 0 ? result : status;
}

const struct command tables_command = {
    .name = "tables",
    .summary = "show, install or check the CPU vendors' event and metric tables",
    .usage = "[show | import DIR | check [DIR]]",
    .description =
        "The names of a vendor's events and metrics come from the tables in the Linux source. DIR "
        "is an unpacked Linux source tree, or its tools/perf/pmu-events/arch.\n\n"
        "'show' says which table this machine uses. 'import' copies the tables to where cgtally "
        "finds them: /var/lib/cgtally/tables for root, ~/.local/share/cgtally/tables for others, "
        "or the folder of --tables. 'check' reads every table, compiles every formula and lists "
        "what is wrong, and how many of each model's metrics are valid per cgroup; its status is 2 "
        "if something cannot be read or compiled.",
    .examples =
        (const struct example[]){
            {"See which table this machine uses", "cgtally tables"},
            {"Install the tables of a kernel's source", "cgtally tables import /usr/src/linux"},
            {"Check them, for every CPU", "cgtally tables check /usr/src/linux"},
            {0},
        },
    .groups = (const struct option_group *const[]){&machine_options, NULL},
    .operands = OPERANDS_WORDS,
    .operand_choices = actions,
    .operand_completes = COMPLETE_FOLDER,
    .run = run_tables,
};
