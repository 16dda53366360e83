#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/random.h>

#include "base/clock.h"
#include "cgroup/identity.h"
#include "output/json_writer.h"
#include "serve/internal.h"

#define LINE_START "{\"version\":1,"

enum {
    BACKLOG_LIMIT = 64 << 20,
    WRITE_SIZE = 256 << 10,
    RETRY_MS = 1000,
};

enum ledger_entry {
    LEDGER_END,
    LEDGER_SHUTDOWN,
    LEDGER_CHECKPOINT,
};

struct ledger {
    struct ledger_options options;
    struct view *view; /* the store's */
    struct line_file file;
    struct buffer line;
    struct json_writer json; /* into `line` */
    uint64_t run;
    uint64_t since_ns;    /* when counting began; cgroups are heard of somewhat earlier */
    uint64_t overflow_ns; /* the end of the last snapshot that had an overflow */
    uint64_t retry_ns;    /* TIME_NEVER while writing works */
    bool *exported;       /* for each column */
    struct view_value values[];
};

static void choose_columns(struct ledger *ledger)
{
    const struct plan *plan = ledger->options.store->plan;
    const struct view_shape *shape = view_shape(ledger->view);

    for (uint32_t i = 0; i < shape->column_count; i++) {
        ledger->exported[i] = !shape->columns[i].host_level && column_is_exported(plan, i) &&
                              (i >= plan->event_count || shape->columns[i].additive);
    }
}

int ledger_open(struct ledger **out, const struct ledger_options *options, struct error *err)
{
    const size_t columns =
        (size_t)options->store->plan->event_count + options->store->plan->metric_count;
    struct ledger *ledger = calloc(1, sizeof(*ledger) + columns * sizeof(*ledger->values));

    if (!ledger)
        return error_no_memory(err);
    ledger->options = *options;
    ledger->view = options->store->cgroups;
    ledger->file = (struct line_file){options->path, LINE_START, BACKLOG_LIMIT, .fd = -1};
    ledger->retry_ns = TIME_NEVER;
    ledger->exported = calloc(columns, sizeof(*ledger->exported));
    /* Early in a boot there may be no randomness yet. */
    if (getrandom(&ledger->run, sizeof(ledger->run), GRND_NONBLOCK) < 0)
        ledger->run = clock_read_ns(CLOCK_REALTIME);

    const int result =
        ledger->exported ? line_file_follow(&ledger->file, err) : error_no_memory(err);

    if (result < 0) {
        ledger_close(ledger);
        return result;
    }
    choose_columns(ledger);
    *out = ledger;
    return 0;
}

/* By the clock as it is now: one that was set meanwhile moves the start and the end alike. */
static void add_date(struct json_writer *json, const char *key, const struct view_period *period,
                     uint64_t ns)
{
    const struct timespec date = clock_timespec(period->end_wall_ns - (period->end_ns - ns));
    struct tm parts = {0};

    gmtime_r(&date.tv_sec, &parts);
    json_put_stringf(json, key, "%04d-%02d-%02dT%02d:%02d:%02d.%06dZ", parts.tm_year + 1900,
                     parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
                     (int)(date.tv_nsec / 1000));
}

static void add_names(struct ledger *ledger, const struct view_row *row)
{
    const struct view_row *holder = view_shape(ledger->view)->self ? NULL : view_holder(row);
    struct json_writer *json = &ledger->json;

    json_put_string(json, "host", ledger->options.host);
    json_put_stringf(json, "run", "%016" PRIx64, ledger->run);
    json_put_unsigned(json, "cgroup_id", row->id);
    json_put_string(json, "cgroup", row->name);
    if (holder)
        json_put_string(json, "within", holder->name);
    if (!row->identity)
        return;
    json_put_string(json, "kind", identity_kind_name(row->identity->kind));
    for (enum identity_field field = 0; field < FIELD_LABELS; field++) {
        if (row->identity->fields[field])
            json_put_string(json, identity_field_name(field), row->identity->fields[field]);
    }
    json_put_labels(json, row->identity);
}

static void add_life(struct ledger *ledger, const struct view_row *row, enum ledger_entry entry)
{
    const struct view_period *period = view_period(ledger->view);
    const bool seen_born = row->whole_life && row->born_ns >= ledger->since_ns;
    const uint64_t start_ns = MAX(row->born_ns, ledger->since_ns);
    const uint64_t last_ns = entry == LEDGER_END ? row->died_ns : period->end_ns;
    const uint64_t end_ns = MAX(last_ns, start_ns);
    struct json_writer *json = &ledger->json;

    add_date(json, "start", period, start_ns);
    add_date(json, "end", period, end_ns);
    json_put_double(json, "seconds", "%.6f", (double)(end_ns - start_ns) / (double)NS_PER_SECOND);
    json_put_bool(json, "whole_life", seen_born && entry == LEDGER_END);
    json_put_double(json, "coverage", "%.6g", view_coverage(ledger->view, row));
    json_put_bool(json, "overflow", ledger->overflow_ns > start_ns);
}

enum part {
    PART_COUNTS,
    PART_STATUS,
    PART_METRICS,
};

/* The gravest reason why a value is not exact, or NULL. */
static const char *doubt_of(const struct view_value *value)
{
    if (value->incomplete)
        return "incomplete";
    if (value->status != VALUE_OK)
        return value_status_name(value->status);
    return value->shared ? "shared" : NULL;
}

static void add_part(struct ledger *ledger, const char *key, enum part part)
{
    const struct view_shape *shape = view_shape(ledger->view);
    const uint32_t end = part == PART_METRICS ? shape->column_count : shape->event_count;
    struct json_writer *json = &ledger->json;

    json_open_object(json, key);
    for (uint32_t i = part == PART_METRICS ? shape->event_count : 0; i < end; i++) {
        const struct view_value *value = &ledger->values[i];
        const char *name = shape->columns[i].name;

        if (!ledger->exported[i] || (part == PART_STATUS && !doubt_of(value)))
            continue;
        if (part == PART_STATUS)
            json_put_string(json, name, doubt_of(value));
        else if (!value_has_number(value) || !isfinite(value->number))
            json_put_null(json, name);
        else if (part == PART_COUNTS)
            json_put_unsigned(json, name, value->count);
        else
            json_put_double(json, name, "%.10g", value->number);
    }
    json_close(json);
}

static void flush(struct ledger *ledger)
{
    const bool was_failing = ledger->retry_ns != TIME_NEVER;
    struct error err;

    ledger->retry_ns = TIME_NEVER;
    if (line_file_flush(&ledger->file, &err) < 0) {
        ledger->retry_ns = clock_now_ns() + RETRY_MS * NS_PER_MS;
        error_hint(&err, "the ledger's lines wait in memory, and are tried again every second");
        if (!was_failing)
            log_error(ledger->options.log, LOG_LEVEL_WARNING, &err);
    } else if (was_failing) {
        log_printf(ledger->options.log, LOG_LEVEL_NOTE,
                   "%s can be written again; %" PRIu64 " lines have been lost", ledger->file.path,
                   ledger->file.lost_lines);
    }
}

static void flush_unless_failing(struct ledger *ledger)
{
    if (ledger->retry_ns == TIME_NEVER)
        flush(ledger);
}

static void add_line(struct ledger *ledger, const struct view_row *row, enum ledger_entry entry)
{
    static const char *const types[] = {"end", "shutdown", "checkpoint"};
    struct buffer *line = &ledger->line;

    if (row->died_ns && row->died_ns < ledger->since_ns)
        return;
    if (line->failed)
        buffer_free(line);
    buffer_truncate(line, 0);
    ledger->json = (struct json_writer){.out = line};
    json_open_object(&ledger->json, NULL);
    json_put_unsigned(&ledger->json, "version", 1);
    json_put_string(&ledger->json, "type", types[entry]);
    add_names(ledger, row);
    add_life(ledger, row, entry);
    view_query(ledger->view, (struct view_query){row, AGGR_WHOLE, .since = BASELINE_LEDGER},
               view_shape(ledger->view)->column_count, ledger->values);
    /* A key of its own, so that whoever sums "totals" cannot count a checkpoint by mistake. */
    add_part(ledger, entry == LEDGER_CHECKPOINT ? "so_far" : "totals", PART_COUNTS);
    add_part(ledger, "status", PART_STATUS);
    add_part(ledger, "metrics", PART_METRICS);
    json_close(&ledger->json);
    line_file_add(&ledger->file, line);
    if (ledger->file.backlog.length >= WRITE_SIZE)
        flush_unless_failing(ledger);
}

void ledger_add(struct ledger *ledger, const struct snapshot *snapshot)
{
    const struct view_rows retired = view_retired(ledger->view);

    if (!ledger->since_ns)
        ledger->since_ns = snapshot->end_ns - snapshot->active_ns;
    if (snapshot->health.overflow_slices > 0)
        ledger->overflow_ns = snapshot->end_ns;
    for (size_t i = 0; i < retired.count; i++)
        add_line(ledger, retired.items[i], LEDGER_END);
    flush_unless_failing(ledger);
}

static int add_living(struct ledger *ledger, enum ledger_entry entry, struct error *err)
{
    struct view_rows rows;
    const int result = view_rows(ledger->view, &rows, err);

    for (size_t i = 0; result == 0 && i < rows.count; i++) {
        const struct view_row *row = rows.items[i];
        const bool ended = row->died_ns && entry == LEDGER_SHUTDOWN;

        if (row->kind == ROW_CGROUP && !row->retired)
            add_line(ledger, row, ended ? LEDGER_END : entry);
    }
    return result;
}

int ledger_checkpoint(struct ledger *ledger, struct error *err)
{
    struct error unsynced;

    /* The room in memory is for the lines that nothing can replace. */
    if (ledger->retry_ns != TIME_NEVER)
        return 0;

    const int result = add_living(ledger, LEDGER_CHECKPOINT, err);

    flush_unless_failing(ledger);
    if (line_file_sync(&ledger->file, &unsynced) < 0)
        log_error(ledger->options.log, LOG_LEVEL_WARNING, &unsynced);
    return result;
}

int ledger_shut_down(struct ledger *ledger, struct error *err)
{
    struct line_file *file = &ledger->file;

    ledger_retry(ledger);

    int result = add_living(ledger, LEDGER_SHUTDOWN, err);

    if (result == 0)
        result = line_file_flush(file, err);
    if (result == 0)
        result = line_file_sync(file, err);
    if (result == 0 && file->lost_lines > 0)
        result = error_system(err, ENOBUFS, "%s is incomplete", file->path);
    if (file->waiting_lines + file->lost_lines > 0)
        error_hint(err, "%" PRIu64 " of the ledger's lines are lost",
                   file->waiting_lines + file->lost_lines);
    return result;
}

void ledger_retry(struct ledger *ledger)
{
    struct error err;

    if (ledger->file.waiting_lines > 0)
        flush(ledger);
    else if (line_file_follow(&ledger->file, &err) < 0)
        log_error(ledger->options.log, LOG_LEVEL_WARNING, &err);
}

uint64_t ledger_deadline(const struct ledger *ledger)
{
    return ledger->retry_ns;
}

const struct line_file *ledger_file(const struct ledger *ledger)
{
    return &ledger->file;
}

void ledger_close(struct ledger *ledger)
{
    if (!ledger)
        return;
    line_file_close(&ledger->file);
    buffer_free(&ledger->line);
    free(ledger->exported);
    free(ledger);
}
