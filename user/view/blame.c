/* Reads what waits.c has added up. */
#include "view/blame.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "view/internal.h"

/* With fewer of the waits in the histogram than this, even the 99th percentile may be missing. */
#define COMPLETE_SHARE 0.99

const char *cause_name(enum cause cause)
{
    static const char *const names[CAUSE_COUNT] = {
        [CAUSE_OTHER] = "(other)", [CAUSE_SELF] = "(self)",       [CAUSE_THROTTLED] = "(throttled)",
        [CAUSE_IDLE] = "(idle)",   [CAUSE_UNKNOWN] = "(unknown)",
    };

    return names[cause];
}

const struct wait_sums *view_waits(const struct view_row *row, uint32_t since)
{
    static const struct wait_sums none;
    const struct node_waits *waits = node_of(row)->waits;

    if (!waits)
        return &none;
    return waits->since[since] ? waits->since[since] : &waits->all;
}

static uint64_t traced_ns(const struct wait_sums *sums)
{
    uint64_t ns = 0;

    for (size_t i = 0; i < LENGTH_OF(sums->by_cause); i++)
        ns = add_saturating(ns, sums->by_cause[i]);
    return ns;
}

uint64_t wait_sums_unknown(const struct wait_sums *sums)
{
    return subtract_saturating(sums->ns, traced_ns(sums));
}

uint64_t wait_sums_count(const struct wait_sums *sums, uint32_t end)
{
    uint64_t count = 0;

    for (uint32_t i = 0; i < end; i++)
        count = add_saturating(count, sums->histogram[i]);
    return count;
}

uint64_t wait_sums_quantile(const struct wait_sums *sums, double share)
{
    double rank = ceil(share * (double)wait_sums_count(sums, WAIT_BUCKETS));

    for (uint32_t i = 0; i < wait_bucket_of(sums->longest_ns) + 1 && rank > 0; i++) {
        const double count = (double)sums->histogram[i];
        const bool is_last = i == wait_bucket_of(sums->longest_ns);
        const uint64_t start = wait_bucket_start(i);
        const uint64_t width = (is_last ? sums->longest_ns : wait_bucket_start(i + 1)) - start;

        /* The waits are taken to lie evenly in their bucket, but the longest of all is known. */
        if (rank < count || (rank == count && !is_last))
            return start + round_saturating((double)width * (rank - 0.5) / count);
        rank -= count;
    }
    return sums->longest_ns;
}

void blame_measure_quantile(const struct evaluator *evaluator, const struct view_query *query,
                            double share, struct view_value *value)
{
    const struct view_period *period = &evaluator->table->period;
    const struct wait_sums *sums = view_waits(query->row, query->since);
    const uint64_t count = wait_sums_count(sums, WAIT_BUCKETS);

    value->enabled = period->active_ns;
    value->running = period->covered_ns;
    if (period->covered_ns < period->active_ns && count == 0) {
        value->status = VALUE_NOT_COUNTED;
        value->reason = REASON_OUTSIDE_WINDOWS;
        return;
    }
    if (count == 0 && (sums->ns > 0 || sums->waits > 0)) {
        value->status = VALUE_NOT_COUNTED;
        value->reason = REASON_NOT_MEASURED;
        return;
    }
    /* Where nothing waited, the longest wait is 0, but no length has a share of the waits. */
    if (count == 0 && share < 1)
        value->reason = REASON_UNDEFINED;
    value->status = period->covered_ns < period->active_ns ? VALUE_SCALED : VALUE_OK;
    value->count = value->raw = wait_sums_quantile(sums, share);
    value->incomplete =
        value->status == VALUE_OK && (double)count < COMPLETE_SHARE * (double)sums->waits;
}

bool view_has_waits(const struct view *view)
{
    return view->table.wait_time != NO_COUNTER;
}

struct view_value view_wait_time(const struct view *view, const struct view_row *row)
{
    const struct plan_event event = {.counters = &view->table.wait_time, .counter_count = 1};
    struct view_value value = {0};

    /* Index 0 is all CPUs: the only one, or that of AGGR_WHOLE. */
    values_sum_event(&view->evaluator, &(struct view_query){row, 0, .since = NO_BASELINE}, &event,
                     &value);
    value.number = (double)value.count;
    return value;
}

static int compare_culprits(const void *left, const void *right)
{
    const struct culprit *a = left, *b = right;

    return a->ns != b->ns ? (a->ns < b->ns) - (a->ns > b->ns) : strcmp(a->name, b->name);
}

static int compare_recent(const void *left, const void *right)
{
    const struct culprit *a = left, *b = right;

    if (a->recent_ns == b->recent_ns)
        return compare_culprits(left, right);
    return a->recent_ns < b->recent_ns ? 1 : -1;
}

/* Leaves room for the other causes. */
static bool list_neighbours(const struct view_row *row, struct blame *blame)
{
    static const struct hash_map none;
    const struct node_waits *waits = node_of(row)->waits;
    const struct hash_map *neighbours = waits ? &waits->neighbours : &none;

    blame->culprits.count = 0;
    if (!array_reserve(&blame->culprits, neighbours->count + CAUSE_COUNT))
        return false;
    HASH_MAP_FOR_EACH(entry, neighbours) {
        const struct neighbour *neighbour = entry->value;

        blame->culprits.items[blame->culprits.count++] =
            (struct culprit){CAUSE_NEIGHBOUR, neighbour->name->text, neighbour->name->row,
                             neighbour->ns, neighbour->recent_ns};
    }
    return true;
}

bool view_recent_culprits(const struct view_row *row, struct blame *blame)
{
    if (!list_neighbours(row, blame))
        return false;
    qsort(blame->culprits.items, blame->culprits.count, sizeof(struct culprit), compare_recent);
    return true;
}

/*
 * The parts exceed the whole if some of it went to another row: to (overflow), or to a cgroup that
 * was named late. Then all shrink alike.
 */
static void fit_to_whole(struct blame *blame, uint64_t traced)
{
    const double factor =
        traced > blame->wait.count ? (double)blame->wait.count / (double)traced : 1;
    uint64_t left = blame->wait.count;
    size_t kept = 0;

    ARRAY_FOR_EACH(culprit, &blame->culprits) {
        if (factor < 1)
            culprit->ns = (uint64_t)((double)culprit->ns * factor);
        culprit->ns = culprit->cause == CAUSE_UNKNOWN ? left : MIN(culprit->ns, left);
        left -= culprit->ns;
        if (culprit->ns > 0)
            blame->culprits.items[kept++] = *culprit;
    }
    blame->culprits.count = kept;
}

bool view_blame(const struct view *view, const struct view_row *row, struct blame *blame)
{
    const struct wait_sums *sums = view_waits(row, NO_BASELINE);

    blame->wait = view_wait_time(view, row);
    if (!list_neighbours(row, blame))
        return false;
    for (enum cause cause = CAUSE_OTHER; cause < CAUSE_COUNT; cause++)
        blame->culprits.items[blame->culprits.count++] = (struct culprit){
            cause, cause_name(cause), .ns = cause == CAUSE_UNKNOWN ? 0 : sums->by_cause[cause]};
    fit_to_whole(blame, traced_ns(sums));
    qsort(blame->culprits.items, blame->culprits.count, sizeof(struct culprit), compare_culprits);
    return true;
}

bool view_age_blame(struct view *view)
{
    ARRAY(struct neighbour *) gone = {0};
    bool fits = true;

    ARRAY_FOR_EACH(node, &view->nodes.all) {
        if (!(*node)->waits)
            continue;

        struct hash_map *neighbours = &(*node)->waits->neighbours;

        gone.count = 0;
        HASH_MAP_FOR_EACH(entry, neighbours) {
            struct neighbour *neighbour = entry->value;

            neighbour->recent_ns /= 2;
            fits = fits && (neighbour->name->row || array_push(&gone, neighbour));
        }
        ARRAY_FOR_EACH(neighbour, &gone) {
            hash_map_remove(neighbours, (uintptr_t)(*neighbour)->name);
            waits_forget_neighbour(*neighbour);
        }
    }
    array_free(&gone);
    return fits;
}
