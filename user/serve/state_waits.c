/*
 * What the series about waiting need to go on after a restart. For each row that has waited: its
 * id, its sums, the buckets that are not empty, and its latest culprits. Both lists end with a 0.
 */
#include <sys/param.h>

#include "serve/state.h"
#include "view/blame.h"

enum {
    /* Well beyond those that have a series. The rest start again. */
    CULPRITS_SAVED = 16,
};

#define SUMS_NUMBERS(sums)                                                                         \
    {                                                                                              \
        &(sums)->ns, &(sums)->waits, &(sums)->longest_ns, &(sums)->by_cause[CAUSE_NEIGHBOUR],      \
            &(sums)->by_cause[CAUSE_OTHER], &(sums)->by_cause[CAUSE_SELF],                         \
            &(sums)->by_cause[CAUSE_THROTTLED], &(sums)->by_cause[CAUSE_IDLE]                      \
    }

static void put_sums(struct buffer *out, const struct wait_sums *sums)
{
    const uint64_t *const numbers[] = SUMS_NUMBERS(sums);

    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        put_number(out, *numbers[i]);
    for (uint32_t i = 0; i < WAIT_BUCKETS; i++) {
        if (sums->histogram[i] > 0) {
            put_number(out, i + 1);
            put_number(out, sums->histogram[i]);
        }
    }
    put_number(out, 0);
}

static void put_culprits(struct buffer *out, const struct blame *blame)
{
    for (size_t i = 0; i < MIN(blame->culprits.count, (size_t)CULPRITS_SAVED); i++) {
        const struct culprit *culprit = &blame->culprits.items[i];

        if (culprit->row && culprit->row->id) {
            put_number(out, culprit->row->id);
            put_number(out, culprit->ns);
            put_number(out, culprit->recent_ns);
        }
    }
    put_number(out, 0);
}

void state_waits_encode(struct buffer *out, const struct view *view)
{
    struct blame blame = {0};
    const struct view_row *row;

    for (size_t i = 0; (row = view_any_row(view, i)); i++) {
        const struct wait_sums *sums = view_waits(row, BASELINE_SERIES);

        if (sums->ns == 0)
            continue;
        out->failed |= !view_recent_culprits(row, &blame);
        put_number(out, row->id);
        put_sums(out, sums);
        put_culprits(out, &blame);
    }
    array_free(&blame.culprits);
}

/* `rows` are the view's, by id. One that it does not have is passed over. */
static bool take_row(struct cursor *in, struct view *view, const struct hash_map *rows)
{
    const struct view_row *row = hash_map_get(rows, take_number(in));
    struct wait_sums sums = {0};
    uint64_t *const numbers[] = SUMS_NUMBERS(&sums);

    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        *numbers[i] = take_number(in);
    for (uint32_t bucket; (bucket = take_at_most(in, WAIT_BUCKETS)) > 0;)
        sums.histogram[bucket - 1] = take_number(in);
    for (uint64_t id; (id = take_number(in)) > 0;) {
        struct culprit culprit = {.row = hash_map_get(rows, id)};

        culprit.ns = take_number(in);
        culprit.recent_ns = take_number(in);
        if (row && culprit.row && !view_restore_culprit(view, row, &culprit))
            return false;
    }
    return !row || view_restore_waits(view, row, &sums);
}

bool state_waits_decode(struct cursor *in, struct view *view)
{
    struct hash_map rows = {0};
    struct view_row *row;
    bool fits = true;

    for (size_t i = 0; fits && view && view_has_waits(view) && (row = view_any_row(view, i)); i++)
        fits = hash_map_put(&rows, row->id, row);
    while (fits && in->left > 0 && !in->failed)
        fits = take_row(in, view, &rows);
    hash_map_free(&rows);
    return fits;
}
