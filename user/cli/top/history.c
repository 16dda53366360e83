#include "cli/top/top.h"

#include <math.h>
#include <string.h>

enum {
    SAMPLE_LIMIT = 8 << 20, /* in all tracks together */
};

/* `samples` is a ring of HISTORY_LENGTH for each column. Times are counts of intervals. */
struct track {
    char *name;
    uint64_t first, last, last_active;
    float samples[];
};

static void free_track(struct track *track)
{
    if (track)
        free(track->name);
    free(track);
}

static struct track *add_track(struct history *history, const char *name, size_t sample_count)
{
    struct track *track = calloc(1, sizeof(*track) + sample_count * sizeof(float));

    if (track)
        track->name = strdup(name);
    if (!track || !track->name || !hash_map_put_text(&history->tracks, track->name, track)) {
        free_track(track);
        return NULL;
    }
    track->first = track->last_active = history->intervals;
    return track;
}

/* Forgets the rows that are gone, and those that have not run for as long as a track is. */
static bool prune(struct history *history, const char *selected)
{
    ARRAY(struct track *) stale = {0};
    bool ok = true;

    HASH_MAP_FOR_EACH(entry, &history->tracks) {
        struct track *track = entry->value;
        const bool quiet = history->intervals - track->last_active >= HISTORY_LENGTH &&
                           strcmp(track->name, selected) != 0;

        if (track->last < history->intervals || quiet)
            ok = ok && array_push(&stale, track);
    }
    ARRAY_FOR_EACH(track, &stale) {
        hash_map_remove_text(&history->tracks, (*track)->name);
        free_track(*track);
    }
    array_free(&stale);
    return ok;
}

bool history_add(struct history *history, const struct view *view, struct view_rows rows,
                 struct view_value *values, const char *selected)
{
    const size_t columns = view_shape(view)->column_count;
    const size_t sample_count = columns * HISTORY_LENGTH;
    const size_t now = ++history->intervals % HISTORY_LENGTH;

    for (size_t i = 0; i < rows.count; i++) {
        const struct view_row *row = rows.items[i];
        struct track *track = hash_map_get_text(&history->tracks, row->name);
        const bool has_room = history->tracks.count * sample_count < SAMPLE_LIMIT;

        if (!track && !(row->active && has_room) && strcmp(row->name, selected) != 0)
            continue;
        if (!track)
            track = add_track(history, row->name, sample_count);
        if (!track)
            return false;
        track->last = history->intervals;
        if (row->active)
            track->last_active = history->intervals;
        view_read(view, row, 0, values);
        for (size_t column = 0; column < columns; column++)
            track->samples[column * HISTORY_LENGTH + now] =
                value_has_number(&values[column]) ? (float)values[column].number : NAN;
    }
    return prune(history, selected);
}

double history_value(const struct history *history, const char *name, uint32_t column, uint32_t age)
{
    const struct track *track = hash_map_get_text(&history->tracks, name);

    if (!track || age >= HISTORY_LENGTH || age > track->last - track->first)
        return NAN;
    return track->samples[(size_t)column * HISTORY_LENGTH + (track->last - age) % HISTORY_LENGTH];
}

bool history_ran_lately(const struct history *history, const char *name)
{
    const struct track *track = hash_map_get_text(&history->tracks, name);

    return track && history->intervals - track->last_active < LINGER_INTERVALS;
}

void history_free(struct history *history)
{
    HASH_MAP_FOR_EACH(entry, &history->tracks)
        free_track(entry->value);
    hash_map_free(&history->tracks);
}
