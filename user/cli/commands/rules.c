#include <unistd.h>

#include "base/clock.h"
#include "cli/command.h"
#include "cli/console.h"
#include "rules/rules.h"

struct rules_settings {
    struct text_list by, where;
    uint64_t window_ns;
};

static const struct option_spec rules_specs[] = {
    {
        .name = "by",
        .argument = "LABELS",
        .help = "sum by these labels: a cgroup's (id, name, image, container, pod, namespace, "
                "unit, label:KEY), pod-label:KEY from kube-state-metrics, or any that Prometheus "
                "adds; without a cgroup's, whole hosts are summed",
        .kind = OPTION_LIST,
        .offset = offsetof(struct rules_settings, by),
    },
    {
        .name = "where",
        .argument = "LABEL=VALUE",
        .help = "take only the series with this label",
        .kind = OPTION_LIST,
        .offset = offsetof(struct rules_settings, where),
    },
    {
        .name = "window",
        .argument = "TIME",
        .help = "the time that each value covers, at least two scrapes long (default 5m)",
        .kind = OPTION_DURATION,
        .offset = offsetof(struct rules_settings, window_ns),
        .min = NS_PER_SECOND,
        .unit_ns = NS_PER_SECOND,
    },
    {0},
};

static int select_metrics(const struct session *session, struct metric_list *metrics,
                          struct error *err)
{
    const struct session_options *options = &session->options;
    const struct metric_scope scope = {.no_thresholds = true, .parts_of_cores = true};
    int result = 0;

    catalog_admit_other_machines(session->catalog);
    for (size_t i = 0; result == 0 && i < options->metrics.count; i++)
        result = catalog_select(session->catalog, options->metrics.items[i], &scope, metrics, err);
    if (result == 0 && options->formulas.count > 0)
        return catalog_select(session->catalog, METRIC_GROUP_FORMULAS, &scope, metrics, err);
    if (result == 0 && options->metrics.count == 0)
        return catalog_select(session->catalog, METRIC_GROUP_DEFAULT, &scope, metrics, err);
    return result;
}

static int make_rules(struct invocation *invocation, const struct session *session,
                      struct buffer *text, struct error *err)
{
    const struct rules_settings *own = invocation->own;
    const struct rules_options options = {
        .by = own->by.items,
        .by_count = own->by.count,
        .where = own->where.items,
        .where_count = own->where.count,
        .window_seconds = own->window_ns / NS_PER_SECOND,
        .events = {.machine = session->machine, .tables = session->tables},
        .log = &invocation->log,
    };
    struct metric_list metrics = {0};

    if (own->window_ns % NS_PER_SECOND != 0)
        return error_input(err, "--window must be a whole number of seconds");

    int result = select_metrics(session, &metrics, err);

    if (result == 0)
        result = rules_write(text, &metrics, &options, err);
    array_free(&metrics);
    return result;
}

static int run_rules(struct invocation *invocation, struct error *err)
{
    struct session session = {0};
    struct buffer text = {0};
    struct console console;
    int result = session_start(&session, &invocation->settings.session, err);

    if (result == 0)
        result = make_rules(invocation, &session, &text, err);
    if (result == 0)
        result = console_open(&console, &invocation->settings.output, STDOUT_FILENO, err);
    if (result == 0)
        result = console_close(&console, console_write(&console, &text, err), err);
    buffer_free(&text);
    session_end(&session);
    return result;
}

const struct command rules_command = {
    .name = "rules",
    .summary = "write metrics as Prometheus recording rules",
    .description =
        "Each rule sums the counts that 'cgtally serve' exports and then applies the metric's "
        "formula, so a service's value over a fleet is a ratio of sums, not a mean of ratios. "
        "Each value of a label counts its work once, but includes nested containers and units "
        "that have another value. For values that add up, give 'serve' --self.\n\n"
        "The result is LABELS:container_perf_metric:windowTIME, with the metric's name in the "
        "label 'metric'. The file starts with the events that the hosts have to export. This "
        "machine needs no PMU: give --cpuid for the metrics of the fleet's CPU.",
    .examples =
        (const struct example[]){
            {"IPC and CPUs used for each image", "cgtally rules -M ipc,cpus_used --by image"},
            {"The same for each value of the pods' label 'team'",
             "cgtally rules -M ipc,cpus_used --by pod-label:team"},
            {"CPUs used by each container, Slurm job and virtual machine",
             "cgtally rules -M cpus_used --by name"},
            {"How many CPUs are busy on each host", "cgtally rules -M cpus_busy --by instance"},
            {"The default metrics for each pod of one namespace, over a minute",
             "cgtally rules --by pod --where namespace=shop --window 1m"},
            {0},
        },
    .groups = (const struct option_group *const[]){&metric_options, &destination_options,
                                                   &machine_options, NULL},
    .options = rules_specs,
    .own_size = sizeof(struct rules_settings),
    .own_defaults = &(const struct rules_settings){.window_ns = 300 * NS_PER_SECOND},
    .run = run_rules,
};
