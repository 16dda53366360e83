#include <inttypes.h>
#include <string.h>

#include "cgroup/identity.h"
#include "serve/state.h"
#include "view/saved.h"

#define STATE_MAGIC "cgtally state"

enum {
    STATE_VERSION = 1,
    COUNTER_LIMIT = 1 << 16,
};

/* What each row begins with. */
enum row_tag {
    TAG_END,
    TAG_LIVING,
    TAG_RETIRED,
};

#define NO_COUNTER UINT32_MAX

/* In the file's order. */
#define HEAD_NUMBERS(head)                                                                         \
    {                                                                                              \
        &(head)->end_ns, &(head)->end_wall_ns, &(head)->active_ns, &(head)->covered_ns,            \
            &(head)->mark.lineage, &(head)->mark.generation, &(head)->mark.position,               \
            &(head)->mark.time_ns, &(head)->run.id, &(head)->run.seq, &(head)->run.since_ns,       \
            &(head)->run.overflow_ns, &(head)->offset                                              \
    }
#define HEAD_TEXTS(head)                                                                           \
    {                                                                                              \
        &(head)->boot, &(head)->selection, &(head)->events, &(head)->waiting, &(head)->closing     \
    }

static void put_tally(struct buffer *out, const struct tally *tally)
{
    put_number(out, tally->flags);
    put_number(out, tally->raw);
    put_number(out, tally_estimate(tally) - tally->raw);
    put_number(out, tally->enabled);
    put_number(out, tally->enabled - tally->running);
}

static struct tally take_tally(struct cursor *in)
{
    struct tally tally = {.flags = take_at_most(in, UINT32_MAX)};

    tally.raw = take_number(in);
    tally.extra = (double)take_number(in);
    tally.enabled = take_number(in);
    tally.running = tally.enabled - take_number(in);
    return tally;
}

static bool put_row(void *context, const struct saved_row *saved)
{
    struct buffer *out = context;
    const struct view_row *row = &saved->row;

    put_number(out, row->retired ? TAG_RETIRED : TAG_LIVING);
    put_number(out, row->id);
    put_number(out, row->whole_life);
    if (row->retired) {
        put_number(out, saved->holder_id);
        put_text(out, row->name);
        put_number(out, row->born_ns);
        put_number(out, row->died_ns);
        identity_encode(out, row->identity);
    }
    put_number(out, saved->tallies.count);
    ARRAY_FOR_EACH(tally, &saved->tallies) {
        put_number(out, (uint32_t)(tally->aggr_id + 1));
        put_number(out, tally->counter);
        put_tally(out, &tally->since[BASELINE_SERIES]);
        put_tally(out, &tally->since[BASELINE_LEDGER]);
    }
    return !out->failed;
}

static void put_rows(struct buffer *out, const struct view *view)
{
    if (view && !view_save_rows(view, put_row, out))
        out->failed = true;
    put_number(out, TAG_END);
}

void state_encode(struct buffer *out, const struct state_head *head, const struct store *store,
                  const struct cgroup_tree *tree)
{
    const uint64_t *const numbers[] = HEAD_NUMBERS(head);
    const char *const *const texts[] = HEAD_TEXTS(head);

    put_text(out, STATE_MAGIC);
    put_number(out, STATE_VERSION);
    put_number(out, head->stopped);
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        put_number(out, *numbers[i]);
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        put_text(out, *texts[i]);
    put_number(out, head->readings.count);
    ARRAY_FOR_EACH(reading, &head->readings) {
        put_number(out, reading->owner);
        put_number(out, (uint32_t)(reading->cpu + 1));
        put_number(out, reading->tool);
        put_number(out, reading->value);
    }
    put_number(out, store->plan->counter_count);
    for (uint32_t i = 0; i < store->plan->counter_count; i++)
        put_number(out, counter_fingerprint(&store->plan->counters[i]));
    tree_encode(out, tree);
    put_rows(out, store->cgroups);
    put_rows(out, store->sockets);
    state_waits_encode(out, store->cgroups);
}

struct row_reader {
    struct cursor in;
    uint32_t saved_counters;
    const uint32_t *counters; /* for each saved one, its index now or NO_COUNTER; NULL to check */
    bool resumed;
    struct saved_row row;
    struct cgroup_identity identity;
};

static void take_names(struct row_reader *reader)
{
    struct view_row *row = &reader->row.row;

    reader->row.holder_id = take_number(&reader->in);
    row->name = take_text(&reader->in);
    row->born_ns = take_number(&reader->in);
    row->died_ns = take_number(&reader->in);
    reader->identity = (struct cgroup_identity){0};
    identity_decode(&reader->in, &reader->identity);
    row->identity = reader->identity.kind ? &reader->identity : NULL;
    cursor_require(&reader->in, row->name[0] == '/' && row->died_ns != 0);
}

static bool take_tallies(struct row_reader *reader)
{
    struct cursor *in = &reader->in;

    reader->row.tallies.count = 0;
    for (uint64_t left = take_number(in); left > 0 && !in->failed; left--) {
        struct saved_tally tally = {.aggr_id = take_at_most(in, UINT32_MAX) - 1};
        const uint64_t counter = take_number(in);

        tally.since[BASELINE_SERIES] = take_tally(in);
        tally.since[BASELINE_LEDGER] = take_tally(in);
        if (!reader->resumed)
            tally.since[BASELINE_LEDGER] = (struct tally){0};
        if (!cursor_require(in, counter < reader->saved_counters) || !reader->counters)
            continue;
        tally.counter = reader->counters[counter];
        if (tally.counter != NO_COUNTER && !array_push(&reader->row.tallies, tally))
            return false;
    }
    return true;
}

/* `view` may be NULL. Returns false when out of memory. */
static bool take_rows(struct row_reader *reader, struct view *view)
{
    struct view_row *row = &reader->row.row;
    bool ok = true;

    for (enum row_tag tag; ok && (tag = take_at_most(&reader->in, TAG_RETIRED)) != TAG_END;) {
        *row = (struct view_row){.id = take_number(&reader->in), .retired = tag == TAG_RETIRED};
        row->whole_life = take_at_most(&reader->in, 1);
        if (row->retired)
            take_names(reader);
        ok = take_tallies(reader) && (!view || view_restore_row(view, &reader->row));
    }
    array_free(&reader->row.tallies);
    return ok;
}

static bool holds_whole_lines(const char *text)
{
    return !text[0] || text[strlen(text) - 1] == '\n';
}

static void take_head(struct cursor *in, struct state_head *head)
{
    uint64_t *const numbers[] = HEAD_NUMBERS(head);
    const char **const texts[] = HEAD_TEXTS(head);

    head->stopped = take_at_most(in, 1);
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        *numbers[i] = take_number(in);
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        *texts[i] = take_text(in);
    cursor_require(in, head->run.since_ns <= head->end_ns && head->offset <= INT64_MAX &&
                           holds_whole_lines(head->waiting) && holds_whole_lines(head->closing));
}

static bool take_readings(struct cursor *in, last_readings *readings)
{
    for (uint64_t left = take_number(in); left > 0 && !in->failed; left--) {
        struct last_reading reading = {.owner = take_number(in)};

        reading.cpu = take_at_most(in, UINT32_MAX) - 1;
        reading.tool = take_at_most(in, UINT32_MAX);
        reading.value = take_number(in);
        if (!array_push(readings, reading))
            return false;
    }
    last_readings_sort(readings);
    return true;
}

int state_decode(struct saved_state *saved, struct error *err)
{
    struct cursor in = cursor_over(&saved->bytes);

    if (strcmp(take_text(&in), STATE_MAGIC) != 0)
        return error_input(err, "it is not a state of cgtally's");

    const uint64_t version = take_number(&in);

    if (version != STATE_VERSION)
        return error_input(err, "it has format version %" PRIu64 ", and this cgtally reads %d",
                           version, STATE_VERSION);
    take_head(&in, &saved->head);
    if (!take_readings(&in, &saved->head.readings))
        return error_no_memory(err);
    for (uint32_t left = take_at_most(&in, COUNTER_LIMIT); left > 0 && !in.failed; left--) {
        if (!array_push(&saved->counters, take_number(&in)))
            return error_no_memory(err);
    }

    const int result = tree_decode(&saved->tree, &in, err);
    struct row_reader checker = {in, .saved_counters = (uint32_t)saved->counters.count};

    if (result < 0)
        return result;
    cgroup_tree_settle(&saved->tree.tree);
    saved->rows = in;
    take_rows(&checker, NULL);
    take_rows(&checker, NULL);
    state_waits_decode(&checker.in, NULL);
    return cursor_require(&checker.in, checker.in.left == 0) ? 0
                                                             : error_input(err, "it is damaged");
}

/* A plan may hold one key twice, in two groups, so each counter is matched only once. */
static uint32_t *match_counters(const struct saved_state *saved, const struct plan *plan)
{
    uint32_t *matches = malloc((saved->counters.count + 1) * sizeof(*matches));

    for (size_t i = 0; matches && i < saved->counters.count; i++)
        matches[i] = NO_COUNTER;
    for (uint32_t now = 0; matches && now < plan->counter_count; now++) {
        const uint64_t fingerprint = counter_fingerprint(&plan->counters[now]);
        size_t i = 0;

        while (i < saved->counters.count &&
               (saved->counters.items[i] != fingerprint || matches[i] != NO_COUNTER))
            i++;
        matches[i] = now;
    }
    return matches;
}

/* Gives the store the saved tree, and the time that a resumed run has lasted, without counts. */
static int add_empty_snapshot(const struct saved_state *saved, struct store *store,
                              const struct snapshot *first, bool resumed, struct error *err)
{
    const struct state_head *head = &saved->head;
    struct snapshot empty;

    if (!snapshot_init(&empty, first->counter_count))
        return error_no_memory(err);
    empty.tree = &saved->tree.tree;
    empty.start_ns = resumed ? head->run.since_ns : head->end_ns;
    empty.end_ns = head->end_ns;
    empty.end_wall_ns = head->end_wall_ns;
    empty.active_ns = resumed ? head->active_ns : 0;
    empty.covered_ns = resumed ? head->covered_ns : 0;
    for (uint32_t i = 0; i < empty.counter_count; i++) {
        empty.counters[i] = first->counters[i];
        if (counter_is_wall_clock(&store->plan->counters[i]))
            empty.counters[i].value = empty.active_ns;
    }

    const int result = store_add(store, &empty, err);

    snapshot_free(&empty);
    return result;
}

int state_restore(const struct saved_state *saved, struct store *store,
                  const struct snapshot *first, bool resumed, struct error *err)
{
    uint32_t *matches = match_counters(saved, store->plan);
    struct row_reader reader = {saved->rows, (uint32_t)saved->counters.count, matches,
                                .resumed = resumed};
    int result =
        matches ? add_empty_snapshot(saved, store, first, resumed, err) : error_no_memory(err);

    if (result == 0 && !(take_rows(&reader, store->cgroups) && take_rows(&reader, store->sockets) &&
                         state_waits_decode(&reader.in, store->cgroups)))
        result = error_no_memory(err);
    free(matches);
    return result < 0 ? result : view_set_baseline(store->cgroups, BASELINE_WINDOW, err);
}

void saved_state_free(struct saved_state *saved)
{
    buffer_free(&saved->bytes);
    tree_copy_free(&saved->tree);
    array_free(&saved->counters);
    array_free(&saved->head.readings);
    *saved = (struct saved_state){0};
}
