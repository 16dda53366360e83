/* The optional parts that follow a snapshot's cells. */
#include "record/internal.h"

static void put_shared(struct buffer *out, const struct snapshot *snapshot, const uint32_t *order)
{
    for (size_t i = 0; i < snapshot->cells.count; i++) {
        if (snapshot->cells.items[order[i]].shared)
            put_number(out, i);
    }
}

static bool take_shared(struct cursor *in, struct snapshot *snapshot)
{
    while (in->left > 0) {
        const uint64_t index = take_number(in);

        if (cursor_require(in, index < snapshot->cells.count))
            snapshot->cells.items[index].shared = true;
    }
    return true;
}

static const struct snapshot_part shared_part = {put_shared, take_shared};

/* Recordings store these indexes. */
static const struct snapshot_part *const parts[] = {
    [0] = &shared_part,
    [1] = &tasks_part,
    [2] = &waits_part,
};

void parts_encode(struct buffer *out, const struct snapshot *snapshot, const uint32_t *order)
{
    struct buffer part = {0};

    for (size_t id = 0; id < LENGTH_OF(parts); id++) {
        buffer_truncate(&part, 0);
        if (parts[id])
            parts[id]->put(&part, snapshot, order);
        if (part.length == 0)
            continue;
        put_number(out, id);
        put_number(out, part.length);
        buffer_add(out, part.bytes, part.length);
    }
    buffer_free_scratch(&part, out);
}

bool parts_decode(struct cursor *in, struct snapshot *snapshot)
{
    for (uint64_t least = 0; in->left > 0;) {
        const uint64_t id = take_at_most(in, UINT32_MAX);
        struct cursor part = take_part(in, take_number(in));

        if (cursor_require(in, id >= least) && id < LENGTH_OF(parts) && parts[id] &&
            !parts[id]->take(&part, snapshot))
            return false;
        cursor_require(in, !part.failed);
        least = id + 1;
    }
    return true;
}
