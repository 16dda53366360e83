/*
 * Adds each count once.
 *
 * In time: a cgroup's lines are cumulative, so each adds its difference from the one before, and of
 * that the share of its stretch of time that lies in the window.
 *
 * In the tree: a line also holds the counts of the lines that are `within` it. What those gave to
 * rows of their own is taken off their holder, once the holder has a line that covers that time.
 * Until then it waits, since a child that ends is written long before its parent.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "usage/internal.h"

enum {
    /* A cgroup that goes together with its parent may be written after it, but not long after. */
    ENDED_HOLDERS_KEPT = 1 << 16,
};

/* By column. What lies past its end is 0. */
struct amounts {
    long double *items;
    size_t count, capacity;
};

/* A cgroup that has had a checkpoint, by its id. */
struct living {
    uint64_t end_ns;
    struct amounts so_far;
    char key[];
};

/* A path that has lines, or that lines are within. */
struct holder {
    struct row *row; /* NULL if it has none */
    char *above;     /* the key of its own holder, or NULL */
    bool has_line, ended, queued;
    uint64_t end_ns;   /* of its last line */
    long double share; /* of that line's time, in the window */
    /* Counted within it after `end_ns`: whole amounts with a row, and shares without one. */
    struct amounts placed, unplaced;
    char key[];
};

struct sums {
    struct hash_map living, holders;
    struct holder *ended[ENDED_HOLDERS_KEPT];
    size_t next_ended;
    struct amounts difference;
    bool failed; /* for lack of memory */
};

struct sums *sums_new(void)
{
    return calloc(1, sizeof(struct sums));
}

#define extend_with_zeros(array, wanted)                                                           \
    ((array)->count >= (wanted) ||                                                                 \
     (array_reserve(array, wanted) && (array)->items &&                                            \
      memset((array)->items + (array)->count, 0,                                                   \
             ((wanted) - (array)->count) * sizeof(*(array)->items)) &&                             \
      ((array)->count = (wanted))))

static void add_amounts(struct sums *sums, struct amounts *to, const struct amounts *from,
                        long double factor)
{
    sums->failed |= !extend_with_zeros(to, from->count);
    for (size_t i = 0; i < from->count && i < to->count; i++)
        to->items[i] += from->items[i] * factor;
}

static void add_to_row(struct sums *sums, struct row *row, const struct amounts *from,
                       long double factor)
{
    sums->failed |= !extend_with_zeros(&row->cells, from->count);
    for (size_t i = 0; i < from->count && i < row->cells.count; i++)
        row->cells.items[i].sum += from->items[i] * factor;
}

/* Whether what is in no row is wanted all the same. */
static bool takes_rowless(const struct usage *usage)
{
    return usage_grouping(usage) && !selection_rules(usage->options.selection)->named;
}

/* Adds to what counts everything once: the total, and the rows if they are a partition. */
static void credit(struct usage *usage, struct row *row, const struct amounts *amounts,
                   long double factor)
{
    if (!row && !takes_rowless(usage))
        return;
    add_to_row(usage->sums, &usage->total, amounts, factor);
    if (usage_is_partition(usage))
        add_to_row(usage->sums, row ? row : &usage->other, amounts, factor);
}

static struct holder *find_holder(struct sums *sums, const char *key)
{
    struct holder *holder = hash_map_get_text(&sums->holders, key);

    if (holder)
        return holder;
    holder = calloc(1, sizeof(*holder) + strlen(key) + 1);
    if (holder && hash_map_put_text(&sums->holders, memcpy(holder->key, key, strlen(key)), holder))
        return holder;
    free(holder);
    sums->failed = true;
    return NULL;
}

/*
 * Tells the holder with this key of counts that were made within it up to `time_ns`: `placed` times
 * `amounts` have a row, and `unplaced` times them have none.
 */
static void pass_up(struct usage *usage, const char *key, uint64_t time_ns,
                    const struct amounts *amounts, long double placed, long double unplaced)
{
    for (struct holder *holder; key && (holder = find_holder(usage->sums, key));
         key = holder->above) {
        if (!holder->has_line || time_ns > holder->end_ns) {
            add_amounts(usage->sums, &holder->placed, amounts, placed);
            add_amounts(usage->sums, &holder->unplaced, amounts, unplaced);
            return;
        }
        /* Its line holds both, and went whole to its row or to its own holder. */
        unplaced = -placed * holder->share;
        if (holder->row) {
            credit(usage, holder->row, amounts, unplaced);
            return;
        }
    }
    credit(usage, NULL, amounts, unplaced);
}

static void free_holder(struct holder *holder)
{
    array_free(&holder->placed);
    array_free(&holder->unplaced);
    free(holder->above);
    free(holder);
}

static void end_holder(struct sums *sums, struct holder *holder)
{
    struct holder **slot = &sums->ended[sums->next_ended], *oldest = *slot;

    if (holder->queued)
        return;
    holder->queued = true;
    *slot = holder;
    sums->next_ended = (sums->next_ended + 1) % ENDED_HOLDERS_KEPT;
    if (!oldest)
        return;
    oldest->queued = false;
    /* Its path may have been made again. */
    if (oldest->ended && oldest->unplaced.count == 0) {
        hash_map_remove_text(&sums->holders, oldest->key);
        free_holder(oldest);
    }
}

static const char *holder_key(struct usage *usage, const struct run *run, const struct line *line,
                              const char *path)
{
    /* The lines of one gap hold each other, and no others. */
    buffer_truncate(&usage->key, 0);
    buffer_printf(&usage->key, "%" PRIu32 " %" PRIu64 "%s", run->number,
                  line->type == LINE_GAP_CGROUP ? line->start_ns : 0, path);
    usage->sums->failed |= usage->key.failed;
    return buffer_text(&usage->key);
}

static void add_to_tree(struct usage *usage, const struct run *run, const struct line *line,
                        struct row *row, long double share)
{
    struct sums *sums = usage->sums;
    struct holder *holder = find_holder(sums, holder_key(usage, run, line, line->path));

    if (!holder)
        return;
    free(holder->above);
    holder->above = line->within ? strdup(holder_key(usage, run, line, line->within)) : NULL;
    sums->failed |= line->within && !holder->above;
    holder->row = row;
    holder->share = share;
    holder->end_ns = MAX(holder->end_ns, line->end_ns);
    holder->has_line = true;
    holder->ended = line->type != LINE_CHECKPOINT;

    if (row)
        credit(usage, row, &sums->difference, share);
    pass_up(usage, holder->above, line->end_ns, &sums->difference, row ? 1 : 0, row ? 0 : share);
    pass_up(usage, holder->key, line->end_ns, &holder->placed, 1, 0);
    holder->placed.count = holder->unplaced.count = 0;
    if (holder->ended)
        end_holder(sums, holder);
}

static long double share_in_window(const struct usage_options *options, uint64_t start_ns,
                                   uint64_t end_ns)
{
    const uint64_t from_ns = MAX(start_ns, options->from_ns), to_ns = MIN(end_ns, options->to_ns);

    if (start_ns >= end_ns)
        return end_ns >= options->from_ns && end_ns < options->to_ns;
    return from_ns < to_ns ? (long double)(to_ns - from_ns) / (long double)(end_ns - start_ns) : 0;
}

static void mark_row(struct sums *sums, struct row *row, uint32_t column,
                     const struct line_count *count, long double share)
{
    if (!extend_with_zeros(&row->cells, column + 1)) {
        sums->failed = true;
        return;
    }
    row->cells.items[column].lines += count->has_count;
    row->cells.items[column].marks |= count->marks | (share < 1 ? MARK_APPORTIONED : 0);
}

/* Fills `difference`, and tells the rows what kind of counts they get. `living` may be NULL. */
static int take_counts(struct usage *usage, const struct line *line, struct living *living,
                       struct row *row, long double share, struct error *err)
{
    struct sums *sums = usage->sums;
    struct row *const marked[] = {row ? row : &usage->other, &usage->total};
    const size_t marked_count = share > 0 && (row || takes_rowless(usage)) ? LENGTH_OF(marked) : 0;

    sums->difference.count = 0;
    for (size_t i = 0; i < marked_count; i++)
        marked[i]->lines += line->type != LINE_GAP_CGROUP;
    ARRAY_FOR_EACH(count, &line->counts) {
        struct column *column;
        const int result = usage_find_column(usage, count->event, &column, err);

        if (result < 0)
            return result;
        if (!column)
            continue;

        const uint32_t index = column->index;

        for (size_t i = 0; i < marked_count; i++)
            mark_row(sums, marked[i], index, count, share);
        if (!extend_with_zeros(&sums->difference, index + 1) ||
            (living && !extend_with_zeros(&living->so_far, index + 1)))
            return error_no_memory(err);
        if (count->has_count)
            sums->difference.items[index] =
                count->count - (living ? living->so_far.items[index] : 0);
        if (count->has_count && living)
            living->so_far.items[index] = count->count;
    }
    return 0;
}

/* NULL in `*out` for a cgroup whose only line this is. */
static int find_living(struct usage *usage, const struct run *run, const struct line *line,
                       struct living **out, struct error *err)
{
    struct hash_map *all = &usage->sums->living;
    char key[48];
    const int length =
        snprintf(key, sizeof(key), "%" PRIu32 " %" PRIu64, run->number, line->cgroup_id);

    *out = line->type == LINE_GAP_CGROUP ? NULL : hash_map_get_text(all, key);
    if (*out || line->type != LINE_CHECKPOINT)
        return 0;
    if (all->count >= USAGE_LIVING_LIMIT)
        return error_input(err, "more than %d cgroups are alive at once; sum fewer hosts",
                           USAGE_LIVING_LIMIT);

    struct living *living = calloc(1, sizeof(*living) + (size_t)length + 1);

    if (!living || !hash_map_put_text(all, memcpy(living->key, key, (size_t)length), living)) {
        free(living);
        return error_no_memory(err);
    }
    living->end_ns = line->start_ns;
    *out = living;
    return 0;
}

static void free_living(struct living *living)
{
    array_free(&living->so_far);
    free(living);
}

int sums_add_line(struct usage *usage, const struct run *run, const struct line *line,
                  struct error *err)
{
    struct sums *sums = usage->sums;
    struct living *living;
    struct row *row = NULL;
    int result = find_living(usage, run, line, &living, err);

    if (result < 0)
        return result;

    const uint64_t start_ns = living ? living->end_ns : line->start_ns;
    const long double share = share_in_window(&usage->options, start_ns, line->end_ns);

    result = usage_find_row(usage, line, share > 0, &row, err);
    if (share > 0) {
        usage->first_ns = MIN(usage->first_ns, MAX(start_ns, usage->options.from_ns));
        usage->last_ns = MAX(usage->last_ns, MIN(line->end_ns, usage->options.to_ns));
    }
    if (result == 0)
        result = take_counts(usage, line, living, row, share, err);
    if (result < 0)
        return result;
    if (row && !usage_is_partition(usage))
        add_to_row(sums, row, &sums->difference, share);
    add_to_tree(usage, run, line, row, share);
    if (living && line->type == LINE_CHECKPOINT) {
        living->end_ns = line->end_ns;
    } else if (living) {
        hash_map_remove_text(&sums->living, living->key);
        free_living(living);
    }
    return sums->failed ? error_no_memory(err) : 0;
}

/* What was counted within a holder after its last line is in no line of its own. */
int sums_finish(struct usage *usage, struct error *err)
{
    const struct hash_map *holders = &usage->sums->holders;

    HASH_MAP_FOR_EACH(entry, holders) {
        const struct holder *holder = entry->value, *owner = holder;

        while (holder->unplaced.count > 0 && owner && !owner->row)
            owner = owner->above ? hash_map_get_text(holders, owner->above) : NULL;
        credit(usage, owner ? owner->row : NULL, &holder->unplaced, 1);
    }
    return usage->sums->failed ? error_no_memory(err) : 0;
}

void sums_free(struct sums *sums)
{
    if (!sums)
        return;
    HASH_MAP_FOR_EACH(entry, &sums->living)
        free_living(entry->value);
    HASH_MAP_FOR_EACH(entry, &sums->holders)
        free_holder(entry->value);
    hash_map_free(&sums->living);
    hash_map_free(&sums->holders);
    array_free(&sums->difference);
    free(sums);
}
