/* What perf reads from the order of its options, and the options that stand for others. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/hash_map.h"
#include "cli/command.h"
#include "event/cadvisor.h"
#include "event/event.h"

/* One event or group of -e. */
struct item {
    const char *text;
    const char *filter;  /* or NULL */
    size_t list;         /* which -e it came from */
    size_t first, count; /* its events, numbered through all items */
    bool repeats;        /* it is there only to pair an earlier item with another cgroup */
};

struct line {
    struct invocation *invocation;
    struct arena *arena;
    ARRAY(struct item) items;
    size_t list_count, event_count;
    ARRAY(const char *) cgroups; /* perf gives the nth name of -G to the nth event; "" is none */
    size_t events_of_first;      /* a lone name goes to all the events before it */
    bool is_perfs;               /* perf would take these -e and -G */
    struct error *err;
};

static bool is_option(const struct typed_option *typed, const char *name)
{
    return strcmp(typed->spec->name, name) == 0;
}

static int add_events(struct line *line, const char *text)
{
    do {
        struct item item = {.list = line->list_count, .first = line->event_count};
        const size_t length = event_list_item_length(text, &item.count);

        item.text = arena_strndup(line->arena, text, length);
        if (!item.text || !array_push(&line->items, item))
            return error_no_memory(line->err);
        line->event_count += item.count;
        text += length;
    } while (*text++);
    line->list_count++;
    return 0;
}

static int add_libpfm_events(struct line *line, const char *names)
{
    struct buffer text = {0};
    int result = libpfm_translate(&text, names, line->err);

    if (result == 0)
        result = add_events(line, buffer_text(&text));
    buffer_free(&text);
    return result;
}

static int add_filter(struct line *line, const char *text)
{
    if (line->items.count == 0)
        return error_input(line->err, "--filter must follow the -e that it is for");

    struct item *item = &line->items.items[line->items.count - 1];
    const char *filter =
        item->filter ? arena_printf(line->arena, "(%s) && (%s)", item->filter, text) : text;

    for (size_t i = line->items.count; i-- > 0 && line->items.items[i].list == item->list;)
        line->items.items[i].filter = filter;
    return filter ? 0 : error_no_memory(line->err);
}

static int add_cgroups(struct line *line, const char *text)
{
    char *rest = arena_strdup(line->arena, text);

    if (!rest)
        return error_no_memory(line->err);
    while (rest) {
        const char *name = strsep(&rest, ",");

        line->is_perfs &= !*name || line->cgroups.count < line->event_count;
        if (!array_push(&line->cgroups, name))
            return error_no_memory(line->err);
    }
    if (line->cgroups.count == 1)
        line->events_of_first = line->event_count;
    return 0;
}

static const char *cgroup_of(const struct line *line, size_t event)
{
    if (event < line->cgroups.count)
        return line->cgroups.items[event];
    return event < line->events_of_first ? line->cgroups.items[0] : "";
}

struct pairing {
    struct hash_map events, cgroups, pairs; /* the distinct ones, each to the first item with it */
    bool lacks_cgroup;
};

static bool pair_event(struct line *line, struct pairing *pairing, struct item *item, size_t member)
{
    const char *cgroup = cgroup_of(line, item->first + member);
    const char *event = arena_printf(line->arena, "%zu\n%s\n%s", member, item->text,
                                     item->filter ? item->filter : "");
    const char *pair = event ? arena_printf(line->arena, "%s\n%s", event, cgroup) : NULL;

    if (!pair)
        return false;

    const struct item *first = hash_map_get_text(&pairing->events, event);

    item->repeats |= first && strcmp(cgroup_of(line, first->first + member), cgroup) != 0;
    pairing->lacks_cgroup |= !*cgroup;
    return (first || hash_map_put_text(&pairing->events, event, item)) &&
           hash_map_put_text(&pairing->cgroups, cgroup, item) &&
           hash_map_put_text(&pairing->pairs, pair, item);
}

/* Every event is counted in every cgroup. Those are perf's rows if its pairs leave none out. */
static int compare_pairs(struct line *line)
{
    struct pairing pairing = {0};
    bool good = true;

    ARRAY_FOR_EACH(item, &line->items) {
        for (size_t i = 0; i < item->count && good; i++)
            good = pair_event(line, &pairing, item, i);
    }
    if (good && (pairing.lacks_cgroup ||
                 pairing.pairs.count < pairing.events.count * pairing.cgroups.count))
        log_printf(&line->invocation->log, LOG_LEVEL_WARNING,
                   "perf would give each event only the -G name at its position, but cgtally "
                   "counts every event in every cgroup; --for-each-cgroup means that to both");
    hash_map_free(&pairing.events);
    hash_map_free(&pairing.cgroups);
    hash_map_free(&pairing.pairs);
    return good ? 0 : error_no_memory(line->err);
}

/* Puts the lists of -e together again, without the repeats. */
static int store_events(const struct line *line)
{
    struct session_options *options = &line->invocation->settings.session;
    const char **texts = arena_alloc(line->arena, line->list_count + 1, sizeof(*texts));
    const char **filters = arena_alloc(line->arena, line->list_count + 1, sizeof(*filters));
    const struct item *const end = line->items.items + line->items.count;
    struct buffer list = {0};
    size_t count = 0, kept = 0;
    bool good = texts && filters;

    for (const struct item *item = line->items.items; good && item < end; item++) {
        if (!item->repeats)
            buffer_printf(&list, "%s%s", kept++ > 0 ? "," : "", item->text);
        if (kept == 0 || (item + 1 < end && item[1].list == item->list))
            continue;
        filters[count] = item->filter;
        texts[count] = arena_strdup(line->arena, buffer_text(&list));
        good = texts[count++] && !list.failed;
        buffer_truncate(&list, 0);
        kept = 0;
    }
    buffer_free(&list);
    options->events = (struct text_list){texts, count};
    options->filters = filters;
    return good ? 0 : error_no_memory(line->err);
}

static int read_order(struct invocation *invocation, struct error *err)
{
    struct line line = {invocation, &invocation->arena, .is_perfs = true, .err = err};
    bool has_cgroups = false, changes_events = false;
    int result = 0;

    for (size_t i = 0; i < invocation->typed.count && result == 0; i++) {
        const struct typed_option *typed = &invocation->typed.items[i];

        if (is_option(typed, "event"))
            result = add_events(&line, typed->text);
        else if (is_option(typed, "pfm-events"))
            result = add_libpfm_events(&line, typed->text);
        else if (is_option(typed, "filter"))
            result = add_filter(&line, typed->text);
        else if (is_option(typed, "cgroup"))
            result = add_cgroups(&line, *typed->text ? typed->text : typed->spec->when_empty);
        has_cgroups |= is_option(typed, "cgroup");
        changes_events |= is_option(typed, "pfm-events") || is_option(typed, "filter");
        line.is_perfs &= !is_option(typed, "for-each-cgroup");
    }
    /* Only the commands that take perf's whole line can have been given one. */
    if (result == 0 && has_cgroups && line.is_perfs &&
        invocation->command->operands == OPERANDS_COMMAND) {
        result = compare_pairs(&line);
        changes_events = true;
    }
    if (result == 0 && changes_events)
        result = store_events(&line);
    array_free(&line.items);
    array_free(&line.cgroups);
    return result;
}

/* Sets an option whether or not it was typed. */
static int imply(struct invocation *invocation, const char *name, const char *text,
                 struct error *err)
{
    const struct option_spec *spec = invocation_find_option(invocation, name, err);

    if (!text)
        return error_no_memory(err);
    return spec ? option_store(spec, &invocation->settings, text, &invocation->arena, err)
                : -EINVAL;
}

/* The cost is the cycles that the PMU missed, so it has to stand still during an SMI. */
static int check_freeze_on_smi(const struct session_options *options, struct error *err)
{
    char path[PATH_MAX];
    int64_t frozen = 0;

    snprintf(path, sizeof(path), "%s/bus/event_source/devices/cpu/freeze_on_smi",
             options->sysfs ? options->sysfs : "/sys");
    if (file_read_number(&frozen, "%s", path) < 0)
        return error_input(err, "--smi-cost needs %s, which this machine lacks", path);
    return frozen ? 0 : error_input(err, "--smi-cost needs 'echo 1 >%s' first", path);
}

static int expand_shorthands(struct invocation *invocation, struct error *err)
{
    struct settings *settings = &invocation->settings;
    const uint32_t level = settings->topdown_level ? settings->topdown_level : 1;
    int result = 0;

    if (invocation_has(invocation, "null") && settings->session.events.count == 0)
        result = imply(invocation, "event", "duration_time,user_time,system_time", err);
    if (result == 0 && invocation_has(invocation, "transaction"))
        result = imply(invocation, "metrics", "transaction", err);
    if (result == 0 && invocation_has(invocation, "topdown"))
        result = imply(invocation, "metrics", arena_printf(&invocation->arena, "TopdownL%u", level),
                       err);
    if (result == 0 && invocation_has(invocation, "smi-cost")) {
        result = check_freeze_on_smi(&settings->session, err);
        result = result < 0 ? result : imply(invocation, "metrics", "smi", err);
    }
    return result;
}

static void read_flags(struct invocation *invocation)
{
    struct settings *settings = &invocation->settings;
    bool metric_only =
        invocation_has(invocation, "topdown") || invocation_has(invocation, "smi-cost");

    ARRAY_FOR_EACH(typed, &invocation->typed) {
        if (is_option(typed, "detailed"))
            settings->session.detail = typed->negated ? 0 : settings->session.detail + 1;
        else if (is_option(typed, "metric-only"))
            metric_only = !typed->negated;
        else if (is_option(typed, "big-num") || is_option(typed, "no-big-num"))
            settings->output.style.no_big_num = is_option(typed, "big-num") == typed->negated;
    }
    settings->output.metric_only = metric_only;
    if (settings->quiet)
        settings->output.path = "/dev/null";
}

/* As in perf, processes win over threads, and both over CPUs. */
static void settle_target(struct invocation *invocation)
{
    struct session_options *options = &invocation->settings.session;

    options->pids_are_threads = invocation_has(invocation, "tid") && options->pids.count == 0;
    if (options->pids_are_threads)
        options->pids = invocation->settings.tids;
    else if (invocation_has(invocation, "tid"))
        log_printf(&invocation->log, LOG_LEVEL_WARNING,
                   "-t has no effect: only the processes of -p are counted");
    if (options->pids.count == 0 || (!options->all_cpus && !options->cpu_list))
        return;
    log_printf(&invocation->log, LOG_LEVEL_WARNING,
               "%s has no effect: the tasks that were named are counted wherever they run",
               options->cpu_list ? "-C" : "-a");
    options->all_cpus = false;
    options->cpu_list = NULL;
}

int perf_line_settle(struct invocation *invocation, struct error *err)
{
    const int result = read_order(invocation, err);

    read_flags(invocation);
    settle_target(invocation);
    return result < 0 ? result : expand_shorthands(invocation, err);
}
