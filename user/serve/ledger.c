#include "serve/ledger.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/date.h"
#include "cgroup/identity.h"
#include "output/json_writer.h"
#include "view/saved.h"

enum {
    /* Keeps the line below 1 MB. */
    CPU_STAT_ROW_LIMIT = 20000,
};

enum ledger_entry {
    LEDGER_END,
    LEDGER_SHUTDOWN,
    LEDGER_CHECKPOINT,
};

/* cpu.stat need not be read again until the cgroup has run. */
struct cpu_stat_reading {
    uint64_t id, work_ns, usage_ns;
};

struct ledger {
    struct ledger_options options;
    struct view *view; /* the store's */
    struct ledger_run run;
    struct buffer line;
    struct json_writer json; /* into `line` */
    struct buffer *draft;    /* gets the lines instead of the outbox, or NULL */
    uint64_t newest_id;
    ARRAY(struct cpu_stat_reading) cpu_stat; /* by id */
    bool *exported;                          /* for each column */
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

static void put_date(struct json_writer *json, const char *key, uint64_t wall_ns)
{
    json_put_string(json, key, date_text(wall_ns, DATE_UTC_US).text);
}

static void put_time(struct ledger *ledger, const char *key, uint64_t ns)
{
    put_date(&ledger->json, key, store_wall_ns(ledger->options.store, ns));
}

static struct json_writer *begin_line(struct ledger *ledger, const char *type)
{
    struct json_writer *json = &ledger->json;

    buffer_recycle(&ledger->line);
    *json = (struct json_writer){.out = &ledger->line};
    json_open_object(json, NULL);
    json_put_unsigned(json, "version", 1);
    json_put_string(json, "type", type);
    json_put_string(json, "host", ledger->options.host);
    json_put_stringf(json, "run", "%016" PRIx64, ledger->run.id);
    json_put_unsigned(json, "seq", ledger->run.seq + 1);
    return json;
}

/* A line that finds no room takes no number: a gap line tells of it later. */
static bool end_line(struct ledger *ledger)
{
    json_close(&ledger->json);
    if (ledger->draft) {
        buffer_add(ledger->draft, buffer_text(&ledger->line), ledger->line.length);
        ledger->draft->failed |= ledger->line.failed;
    } else if (!outbox_add(ledger->options.outbox, &ledger->line)) {
        return false;
    }
    ledger->run.seq++;
    return true;
}

static void put_names(struct json_writer *json, const struct view_row *row,
                      const struct view_row *holder)
{
    json_put_string(json, "cgroup", row->name);
    if (holder) {
        json_put_string(json, "within", holder->name);
        json_put_unsigned(json, "within_id", holder->id);
    }
    if (!row->identity)
        return;
    json_put_string(json, "kind", identity_kind_name(row->identity->kind));
    for (enum identity_field field = 0; field < FIELD_LABELS; field++) {
        if (row->identity->fields[field])
            json_put_string(json, identity_field_name(field), row->identity->fields[field]);
    }
    json_put_labels(json, row->identity);
}

static void put_life(struct ledger *ledger, const struct view_row *row, enum ledger_entry entry)
{
    const bool seen_born = row->whole_life && row->born_ns >= ledger->run.since_ns;
    const uint64_t start_ns = MAX(row->born_ns, ledger->run.since_ns);
    const uint64_t last_ns = entry == LEDGER_END ? row->died_ns : view_period(ledger->view)->end_ns;
    const uint64_t end_ns = MAX(last_ns, start_ns);
    struct json_writer *json = &ledger->json;

    put_time(ledger, "start", start_ns);
    put_time(ledger, "end", end_ns);
    json_put_double(json, "seconds", "%.6f", (double)(end_ns - start_ns) / (double)NS_PER_SECOND);
    json_put_bool(json, "whole_life", seen_born && entry == LEDGER_END);
    json_put_double(json, "coverage", "%.6g", view_coverage(ledger->view, row));
    json_put_bool(json, "overflow", ledger->run.overflow_ns > start_ns);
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

static void put_part(struct ledger *ledger, const char *key, enum part part)
{
    const struct view_shape *shape = view_shape(ledger->view);
    const uint32_t end = part == PART_METRICS ? shape->column_count : shape->event_count;
    struct json_writer *json = &ledger->json;

    json_open_object(json, key);
    for (uint32_t i = part == PART_METRICS ? shape->event_count : 0; i < end; i++) {
        const struct view_value *value = &ledger->values[i];
        const char *name = shape->columns[i].name;

        if (!ledger->exported[i] || value->status == VALUE_ABSENT ||
            (part == PART_STATUS && !doubt_of(value)))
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

/* A key of its own, since "status" already says "scaled" of them. */
static void put_rough_events(struct ledger *ledger)
{
    const struct view_shape *shape = view_shape(ledger->view);
    bool any = false;

    for (uint32_t i = 0; i < shape->event_count; i++) {
        if (!ledger->exported[i] || !value_is_rough(&ledger->values[i]))
            continue;
        if (!any)
            json_open_array(&ledger->json, "rough");
        any = true;
        json_put_string(&ledger->json, NULL, shape->columns[i].name);
    }
    if (any)
        json_close(&ledger->json);
}

static void read_row(struct ledger *ledger, const struct view_row *row,
                     const struct view_row *without)
{
    view_query(ledger->view, (struct view_query){row, AGGR_WHOLE, BASELINE_LEDGER, without},
               view_shape(ledger->view)->column_count, ledger->values);
}

static void add_cgroup_line(struct ledger *ledger, const struct view_row *row,
                            enum ledger_entry entry)
{
    static const char *const types[] = {"end", "shutdown", "checkpoint"};
    const struct view_row *idle = row->holds_idle && ledger->options.separates_idle
                                      ? view_fixed_row(ledger->view, ROW_IDLE)
                                      : NULL;

    /* A task that exits runs on for a moment after its cgroup is removed. */
    if (row->died_ns && row->died_ns < ledger->run.since_ns &&
        view_work_since_ns(ledger->view, row, BASELINE_LEDGER) == 0)
        return;
    json_put_unsigned(begin_line(ledger, types[entry]), "cgroup_id", row->id);
    put_names(&ledger->json, row, view_shape(ledger->view)->self ? NULL : view_holder(row));
    put_life(ledger, row, entry);
    read_row(ledger, row, idle);
    /* A key of its own, so that whoever sums "totals" cannot count a checkpoint by mistake. */
    put_part(ledger, entry == LEDGER_CHECKPOINT ? "so_far" : "totals", PART_COUNTS);
    put_part(ledger, "status", PART_STATUS);
    put_rough_events(ledger);
    put_part(ledger, "metrics", PART_METRICS);
    if (idle) {
        read_row(ledger, idle, NULL);
        put_part(ledger, "idle", PART_COUNTS);
    }
    end_line(ledger);
}

static bool is_living(const struct view_row *row)
{
    return row->kind == ROW_CGROUP && !row->died_ns;
}

static int compare_readings(const void *left, const void *right)
{
    const struct cpu_stat_reading *a = left, *b = right;

    return (a->id > b->id) - (a->id < b->id);
}

static bool read_cpu_stat(const struct ledger *ledger, const struct view_row *row,
                          struct cpu_stat_reading *out)
{
    *out = (struct cpu_stat_reading){row->id, .work_ns = view_work_ns(ledger->view, row)};

    const struct cpu_stat_reading *last =
        ledger->cpu_stat.count == 0 ? NULL
                                    : bsearch(out, ledger->cpu_stat.items, ledger->cpu_stat.count,
                                              sizeof(*out), compare_readings);

    /* Under --self a row's work leaves out what cpu.stat takes in. */
    if (!last || last->work_ns != out->work_ns || view_shape(ledger->view)->self)
        return ledger->options.cpu_time(ledger->options.cpu_time_context, row->id, &out->usage_ns);
    *out = *last;
    return true;
}

/* From this the next run works out the CPU time of the gap between the two. */
static void put_cpu_stat(struct ledger *ledger, struct view_rows rows)
{
    __typeof__(ledger->cpu_stat) readings = {0};
    struct json_writer *json = &ledger->json;
    struct cpu_stat_reading reading;
    char key[24];

    json_open_object(json, "cpu_stat");
    put_time(ledger, "time", view_period(ledger->view)->end_ns);
    json_put_unsigned(json, "newest_id", ledger->newest_id);
    json_open_object(json, "usage_ns");
    for (size_t i = 0; i < rows.count && readings.count < CPU_STAT_ROW_LIMIT; i++) {
        if (!is_living(rows.items[i]) || !read_cpu_stat(ledger, rows.items[i], &reading) ||
            !array_push(&readings, reading))
            continue;
        snprintf(key, sizeof(key), "%" PRIu64, reading.id);
        json_put_unsigned(json, key, reading.usage_ns);
    }
    json_close(json);
    json_close(json);
    if (readings.count > 0)
        qsort(readings.items, readings.count, sizeof(reading), compare_readings);
    array_free(&ledger->cpu_stat);
    ledger->cpu_stat = readings;
}

static int add_start_line(struct ledger *ledger, bool resumed, struct error *err)
{
    struct view_rows rows;
    const int result = view_rows(ledger->view, &rows, err);

    if (result < 0)
        return result;

    struct json_writer *json = begin_line(ledger, "start");

    put_time(ledger, "time", resumed ? view_period(ledger->view)->end_ns : ledger->run.since_ns);
    json_put_bool(json, "resumed", resumed);
    json_put_string(json, "release", CGTALLY_VERSION);
    json_put_string(json, "source", ledger->options.source);
    json_put_bool(json, "sees_brief_cgroups", strcmp(ledger->options.source, "bpf") == 0);
    json_put_bool(json, "self", view_shape(ledger->view)->self);
    put_cpu_stat(ledger, rows);
    end_line(ledger);
    return 0;
}

static struct ledger_run new_run(const struct snapshot *first)
{
    struct ledger_run run = {.since_ns = first->end_ns - first->active_ns};

    /* Early in a boot there may be no randomness yet. */
    if (getrandom(&run.id, sizeof(run.id), GRND_NONBLOCK) < 0 || run.id == 0)
        run.id = clock_read_ns(CLOCK_REALTIME);
    return run;
}

int ledger_open(struct ledger **out, const struct ledger_options *options,
                const struct snapshot *first, const struct ledger_run *resumed, struct error *err)
{
    const size_t columns = view_shape(options->store->cgroups)->column_count;
    struct ledger *ledger = calloc(1, sizeof(*ledger) + columns * sizeof(*ledger->values));

    if (!ledger)
        return error_no_memory(err);
    ledger->options = *options;
    ledger->view = options->store->cgroups;
    ledger->run = resumed ? *resumed : new_run(first);
    ledger->exported = calloc(columns + 1, sizeof(*ledger->exported));
    HASH_MAP_FOR_EACH(entry, &first->tree->by_id)
        ledger->newest_id = MAX(ledger->newest_id, entry->key);

    const int result =
        ledger->exported ? add_start_line(ledger, resumed != NULL, err) : error_no_memory(err);

    if (result < 0) {
        ledger_close(ledger);
        return result;
    }
    choose_columns(ledger);
    *out = ledger;
    return 0;
}

void ledger_add(struct ledger *ledger, const struct snapshot *snapshot)
{
    const struct view_rows retired = view_retired(ledger->view);

    ARRAY_FOR_EACH(change, &snapshot->tree->changes)
        ledger->newest_id = MAX(ledger->newest_id, (*change)->id);
    if (snapshot->health.overflow_slices > 0)
        ledger->run.overflow_ns = snapshot->end_ns;
    for (size_t i = 0; i < retired.count; i++)
        add_cgroup_line(ledger, retired.items[i], LEDGER_END);
}

static struct json_writer *begin_gap_line(struct ledger *ledger, const struct gap *gap)
{
    struct json_writer *json = begin_line(ledger, "gap");

    json_put_string(json, "reason", gap_reason_name(gap->reason));
    put_date(json, "start", gap->start_wall_ns);
    put_date(json, "end", gap->end_wall_ns);
    return json;
}

bool ledger_add_gap(struct ledger *ledger, const struct gap *gap)
{
    struct json_writer *json = begin_gap_line(ledger, gap);

    if (gap->count)
        json_put_unsigned(json, "count", gap->count);
    if (gap->previous_run)
        json_put_stringf(json, "previous_run", "%016" PRIx64, gap->previous_run);
    return end_line(ledger);
}

int ledger_add_gap_cpu_times(struct ledger *ledger, const struct gap *gap,
                             const struct past_run *past, struct error *err)
{
    struct view_rows rows;
    const int result = view_rows(ledger->view, &rows, err);

    for (size_t i = 0; result == 0 && i < rows.count; i++) {
        const struct view_row *row = rows.items[i];
        struct cpu_stat_reading now;
        uint64_t known_ns;

        if (!is_living(row) || !past_run_cpu_time(past, row->id, row->name, &known_ns) ||
            !read_cpu_stat(ledger, row, &now))
            continue;
        known_ns += view_work_since_ns(ledger->view, row, BASELINE_WINDOW);
        if (now.usage_ns <= known_ns)
            continue;
        /* No "cgroup_id": who takes the last line of each cgroup must not come upon this one. */
        put_names(begin_gap_line(ledger, gap), row, view_holder(row));
        json_put_unsigned(&ledger->json, "cpu_ns", now.usage_ns - known_ns);
        end_line(ledger);
    }
    return result;
}

static int add_living(struct ledger *ledger, enum ledger_entry entry, struct error *err)
{
    struct view_rows rows;
    const int result = view_rows(ledger->view, &rows, err);

    if (result < 0)
        return result;
    for (size_t i = 0; i < rows.count; i++) {
        const struct view_row *row = rows.items[i];
        const bool ended = row->died_ns && entry == LEDGER_SHUTDOWN;

        if (row->kind == ROW_CGROUP && !row->retired)
            add_cgroup_line(ledger, row, ended ? LEDGER_END : entry);
    }
    begin_line(ledger, entry == LEDGER_SHUTDOWN ? "stop" : "sync");
    put_time(ledger, "time", view_period(ledger->view)->end_ns);
    put_cpu_stat(ledger, rows);
    end_line(ledger);
    return 0;
}

int ledger_checkpoint(struct ledger *ledger, struct error *err)
{
    struct outbox *outbox = ledger->options.outbox;

    /* The room in memory is for the lines that nothing can replace. */
    if (outbox->troubled || outbox_waiting_bytes(outbox) > outbox->limit / 4)
        return 0;
    outbox->wants_sync = true;
    return add_living(ledger, LEDGER_CHECKPOINT, err);
}

int ledger_shut_down(struct ledger *ledger, struct error *err)
{
    return add_living(ledger, LEDGER_SHUTDOWN, err);
}

int ledger_draft_shutdown(struct ledger *ledger, struct buffer *out, struct error *err)
{
    const struct ledger_run before = ledger->run;

    ledger->draft = out;

    const int result = add_living(ledger, LEDGER_SHUTDOWN, err);

    ledger->draft = NULL;
    ledger->run = before;
    return result;
}

struct ledger_run ledger_run(const struct ledger *ledger)
{
    return ledger->run;
}

void ledger_close(struct ledger *ledger)
{
    if (!ledger)
        return;
    buffer_free(&ledger->line);
    array_free(&ledger->cpu_stat);
    free(ledger->exported);
    free(ledger);
}
