/* cgtally serve: the Prometheus exporter and the ledger. */
#include <stddef.h>
#include <sys/param.h>

#include "api/socket.h"
#include "base/clock.h"
#include "cli/run/run.h"
#include "count/pins/pins.h"
#include "serve/exporter.h"
#include "serve/http/http.h"
#include "serve/log_relay.h"
#include "serve/sharing/sharing.h"
#include "serve/systemd.h"

enum {
    /* The births and deaths of about 35,000 containers, for a stall or an outage. */
    ACCOUNTING_NAME_BUFFER = 8 << 20,
};

struct serve_settings {
    const char *state, *pin;
    uint64_t pin_timeout_ns;
    bool unpin;
    const char *listen, *config, *web_config, *ledger;
    uint32_t max_series;
    bool hybrid_merge;
    uint64_t window_ns, linger_ns, ledger_interval_ns;
    struct sharing_options sharing;
};

static int read_settings(struct invocation *invocation, struct listen_address *address,
                         struct error *err)
{
    const struct serve_settings *own = invocation->own;
    struct session_options *session = &invocation->settings.session;
    const int result = own->config ? config_file_apply(invocation, own->config, err) : 0;

    if (result < 0)
        return result;
    if (!own->ledger && invocation_has(invocation, "ledger-interval"))
        return error_input(err, "--ledger-interval needs --ledger");
    if (!own->pin && (own->unpin || invocation_has(invocation, "pin-timeout")))
        return error_input(err, "%s needs --pin", own->unpin ? "--unpin" : "--pin-timeout");
    if (own->pin && !own->state && !own->unpin)
        return error_input(err, "--pin needs --state, where the totals are kept");
    if (own->ledger || own->pin)
        session->usual_name_buffer_size = ACCOUNTING_NAME_BUFFER;
    if (session->source == SOURCE_WISH_DAEMON)
        return error_input(err, "serve cannot take --source daemon: it is the daemon");
    if (own->sharing.history_interval_ns && own->sharing.history_interval_ns < 10 * NS_PER_MS)
        return error_input(err, "--history-interval must be 0, or at least 10ms");
    session->serves = true;
    session->shares =
        socket_path(session->socket) || (own->state && own->sharing.history_interval_ns);
    /* A series must be there at 0 before its cgroup runs, or rate() misses the first counts. */
    session->all_cgroups = session->cgroups.count == 0 && !session->containers;
    session->no_merge = true; /* an uncore series is that of one PMU */
    session->hybrid_merge = own->hybrid_merge || session->cadvisor_file;
    session->estimate_overhead = true;
    return listen_address_parse(address, own->listen, err);
}

struct serve_job {
    struct invocation *invocation;
    struct listen_address address;
    struct feed feed;
    struct exporter *exporter;
    struct log_relay *relay;
    struct sharing *sharing;
    uint64_t history_failures;
};

static int open_sharing(struct serve_job *job, struct error *err)
{
    const struct serve_settings *own = job->invocation->own;
    struct sharing_options options = own->sharing;

    options.socket = job->feed.session.options.socket;
    options.state = own->state;
    options.history_failures = &job->history_failures;
    return sharing_open(&job->sharing, &job->feed, &options, err);
}

static int open_exporter(struct serve_job *job, struct error *err)
{
    const struct serve_settings *own = job->invocation->own;
    const struct exporter_options options = {
        .feed = &job->feed,
        .view = session_view_options(&job->feed.session),
        .log = &job->invocation->log,
        .budget_percent = job->feed.session.options.budget_percent,
        .max_series = own->max_series,
        .as_cadvisor = job->feed.session.options.cadvisor_file != NULL,
        .window_ns = own->window_ns,
        .linger_ns = own->linger_ns,
        .ledger = own->ledger,
        .checkpoint_ns = own->ledger_interval_ns,
        .state = own->state,
        .pin = own->pin,
        .pin_timeout_ns = own->pin_timeout_ns,
        .history_failures = &job->history_failures,
        .web_config = own->web_config,
    };

    return exporter_open(&job->exporter, &options, err);
}

static int begin(void *context, struct error *err)
{
    struct serve_job *job = context;
    const struct serve_settings *own = job->invocation->own;
    const struct log *log = &job->invocation->log;
    struct listener listener;
    int result = listener_open(&listener, &job->address, own->web_config, err);

    if (result == 0)
        result = open_sharing(job, err);
    /* This pins a generation that only a save releases, so what may be refused comes before it. */
    if (result == 0)
        result = exporter_start(job->exporter, &listener, err);
    if (result == 0) {
        sharing_start(job->sharing);
        result = capabilities_drop_unneeded(err);
    }
    if (result == 0)
        result = exporter_settle(job->exporter, err);
    if (result == 0)
        log_printf(log, LOG_LEVEL_NOTE, "serving %s/metrics", listener.url);
    /* A NOTIFY_SOCKET that was meant for a parent process must not stop it. */
    if (result == 0 && systemd_notify_ready(err) < 0)
        log_error(log, LOG_LEVEL_WARNING, err);
    if (result == 0)
        job->relay = log_relay_insert(&job->invocation->log);
    listener_close(&listener);
    return result;
}

static int work(void *context, struct run_wait *wait, struct error *err)
{
    const struct serve_job *job = context;
    struct exporter *exporter = job->exporter;

    if (wait->signal == SIGHUP)
        exporter_reload(exporter);

    int result = sharing_work(job->sharing, err);

    if (result == 0)
        result = exporter_work(exporter, err);

    const uint64_t deadlines[] = {exporter_deadline(exporter), sharing_deadline(job->sharing)};

    *wait = (struct run_wait){.fd = exporter_fd(exporter),
                              .second_fd = sharing_fd(job->sharing),
                              .deadline_ns = MIN(deadlines[0], deadlines[1])};
    return result;
}

static int unpin(const struct invocation *invocation, const char *path, struct error *err)
{
    const int count = pins_remove(path, err);

    if (count >= 0)
        log_printf(&invocation->log, LOG_LEVEL_NOTE, "%s pinned in %s",
                   count > 0 ? "removed all that was" : "nothing is", path);
    return count < 0 ? count : 0;
}

static int run_serve(struct invocation *invocation, struct error *err)
{
    const struct serve_settings *own = invocation->own;
    struct serve_job job = {.invocation = invocation};
    const struct run_hooks hooks = {
        .begin = begin, .work = work, .handles_hangup = true, .context = &job};
    int result = read_settings(invocation, &job.address, err);

    if (result == 0 && own->unpin)
        return unpin(invocation, own->pin, err);
    invocation->settings.session.blames = true;
    if (result == 0)
        result = feed_open(&job.feed, &invocation->settings.session, err);
    if (result == 0)
        result = open_exporter(&job, err);
    if (result == 0)
        result = run_feed(invocation, &job.feed, &hooks, NULL, err);
    if (result == 0)
        result = sharing_shut_down(job.sharing, err);
    sharing_close(job.sharing);
    result = exporter_shut_down(job.exporter, result, err);
    systemd_hint_folders(result, err);
    exporter_close(job.exporter);
    feed_close(&job.feed);
    log_relay_remove(job.relay);
    return result;
}

#define OWN(field) offsetof(struct serve_settings, field)

/* clang-format off */
static const struct option_spec serve_options[] = {
    {"listen", 0, "HOST:PORT",
     "where to listen, by default " LISTEN_DEFAULT "; :PORT is every address, and port 0 any port",
     OPTION_TEXT, .offset = OWN(listen)},
    {"config", 0, "FILE", "take options from a JSON object whose keys are their long names",
     OPTION_TEXT, OWN(config), .completes = COMPLETE_FILE},
    {"web.config.file", 0, "FILE",
     "TLS and basic authentication, in the format of Prometheus's exporters; SIGHUP reads it again",
     OPTION_TEXT, OWN(web_config), .completes = COMPLETE_FILE},
    {"max-series", 0, "N",
     "fold cgroups into their ancestors beyond N series; by default 100000",
     OPTION_NUMBER, OWN(max_series), .min = 1},
    {"window", 0, "TIME", "the time that a metric's gauge covers; by default 15s",
     OPTION_DURATION, OWN(window_ns), .min = 100 * NS_PER_MS, .unit_ns = NS_PER_SECOND},
    {"linger", 0, "TIME", "how long a removed cgroup's series stay; by default 2m",
     OPTION_DURATION, OWN(linger_ns), .unit_ns = NS_PER_SECOND},
    {"hybrid-merge", 0, NULL, "sum an event over the kinds of core of a hybrid CPU",
     OPTION_FLAG, .offset = OWN(hybrid_merge)},
    {"ledger", 0, "FILE",
     "add a JSON line to FILE for each selected cgroup when it ends; - is standard output",
     OPTION_TEXT, OWN(ledger), .completes = COMPLETE_FILE},
    {"ledger-interval", 0, "TIME",
     "how often the ledger gets the living cgroups' counts so far; by default 10m, and 0 is never",
     OPTION_DURATION, OWN(ledger_interval_ns), .unit_ns = NS_PER_SECOND},
    {"state", 0, "DIR", "keep a history in DIR, and the totals, so that they go on after a restart",
     OPTION_TEXT, OWN(state), .completes = COMPLETE_FILE},
    {"pin", 0, "DIR", "with --state: pin the hook in DIR, in a bpffs, so that it counts while serve is down",
     OPTION_TEXT, OWN(pin), .completes = COMPLETE_FILE},
    {"pin-timeout", 0, "TIME", "how long a pinned hook counts without serve; by default 1h",
     OPTION_DURATION, OWN(pin_timeout_ns), .min = 100 * NS_PER_MS, .max = NS_PER_SECOND * 86400 * 365,
     .unit_ns = NS_PER_SECOND},
    {"unpin", 0, NULL, "stop for good: remove what is pinned in --pin's folder, and exit",
     OPTION_FLAG, .offset = OWN(unpin)},
    {"history-interval", 0, "TIME",
     "the history's resolution; by default 1s, and 0 keeps no history",
     OPTION_DURATION, OWN(sharing.history_interval_ns), .unit_ns = NS_PER_SECOND, .needs = "state"},
    {"history-age", 0, "TIME", "remove history that is older; by default 7d, and 0 is no limit",
     OPTION_DURATION, OWN(sharing.history.keep_ns), .unit_ns = NS_PER_SECOND, .needs = "state"},
    {"history-size", 0, "SIZE",
     "remove the oldest history beyond this; by default 1G, and 0 is no limit",
     OPTION_CUSTOM, OWN(sharing.history.keep_bytes), .parse = option_parse_size, .needs = "state"},
    {"socket-group", 0, "GROUP", "let this group's members read the counters; by default its own",
     OPTION_TEXT, .offset = OWN(sharing.socket_group)},
    {0},
};
/* clang-format on */

const struct command serve_command = {
    .name = "serve",
    .summary = "export counts to Prometheus, and keep a ledger of finished cgroups",
    .description =
        "Counts until SIGINT or SIGTERM, and answers /metrics with the totals of the selected "
        "cgroups, under cAdvisor's names. Counters are read at each scrape and never fall. "
        "Metrics are gauges over a fixed window. /healthz is for a liveness probe.\n\n"
        "With --ledger, a cgroup gets a line with its complete totals when it ends, even if it "
        "lived between two scrapes. The ledger follows log rotation; SIGHUP makes it look at once."
        "\n\nWith --state, totals go on after a restart. With --pin too, the kernel counts while "
        "serve "
        "is down, so that a crash or an upgrade loses nothing; the hook then stays until --unpin."
        "\n\nA TIME is in seconds, or ends in ms, s, m, h or d.",
    .examples =
        (const struct example[]){
            {"Export the default metrics of every cgroup on loopback", "cgtally serve"},
            {"Export containers' IPC to a Prometheus on another host",
             "cgtally serve --containers -M ipc --listen :9745"},
            {"Account for every container, however brief",
             "cgtally serve --containers --ledger /var/log/cgtally/ledger.jsonl"},
            {0},
        },
    .groups = (const struct option_group *const[]){&event_options, &metric_options,
                                                   &grouping_options, &cpu_options, &cgroup_options,
                                                   &per_cpu_options, &source_options,
                                                   &machine_options, &mount_options, NULL},
    .options = serve_options,
    .own_size = sizeof(struct serve_settings),
    .own_defaults =
        &(const struct serve_settings){
            .listen = LISTEN_DEFAULT,
            .max_series = 100000,
            .sharing = {.history_interval_ns = NS_PER_SECOND,
                        .history = {.keep_ns = NS_PER_SECOND * 86400 * 7, .keep_bytes = 1 << 30}},
            .window_ns = 15 * NS_PER_SECOND,
            .linger_ns = 120 * NS_PER_SECOND,
            .pin_timeout_ns = 3600 * NS_PER_SECOND,
            .ledger_interval_ns = 600 * NS_PER_SECOND,
        },
    .run = run_serve,
};
