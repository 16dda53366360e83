/* A generation's journal: a stream of bytes in pinned arrays, which no write ever waits for. */
#include <bpf/bpf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "count/pins/internal.h"

enum {
    JOURNAL_LIMIT = 256 << 20,
    ENTRIES_PER_BATCH = 512,
};

static int add_segment(struct pins *pins)
{
    if (pins_unsaved_size(pins) >= JOURNAL_LIMIT)
        return -ENOBUFS;
    shared_memory_close(&pins->segment);

    const int fd = shared_memory_create(&pins->segment, SEGMENT_SIZE);

    if (fd < 0)
        return fd;

    const int result = pin_object(pins, fd, "journal-%" PRIu64, pins->position / SEGMENT_SIZE);

    close(fd);
    return result;
}

void journal_add(struct pins *pins, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && pins_hold(pins);) {
        const size_t at = pins->position % SEGMENT_SIZE;
        const size_t length = MIN(size - done, SEGMENT_SIZE - at);
        const int result = at == 0 ? add_segment(pins) : 0;

        if (result < 0) {
            pins_abandon(pins, result == -ENOBUFS
                                   ? "256 MB of counts have waited for the state to be saved"
                                   : "the journal in the kernel's memory cannot grow");
            return;
        }
        memcpy(pins->segment.bytes + at, (const char *)bytes + done, length);
        pins->position += length;
        done += length;
    }
}

/* A kill is like a signal handler: the store must stay between those before it and those after. */
void journal_commit(struct pins *pins, uint32_t doubled_buffer_plus_one)
{
    if (pins_hold(pins))
        __atomic_store_n(&description_of(&pins->description)->committed,
                         pins->position * 4 + doubled_buffer_plus_one, __ATOMIC_SEQ_CST);
}

void journal_release(struct pins *pins, uint64_t position)
{
    while (pins->first_segment < position / SEGMENT_SIZE)
        generation_unpin_segment(pins, pins->first_segment++);
}

int journal_read(const struct pins *pins, struct predecessor *predecessor)
{
    const struct description *description = description_of(&predecessor->description);
    const uint64_t end = description->committed / 4;

    for (uint64_t position = predecessor->position; position < end;) {
        const size_t at = position % SEGMENT_SIZE;
        const size_t length = MIN(end - position, SEGMENT_SIZE - at);
        struct shared_memory segment = {0};
        const int result =
            shared_memory_open(&segment, pinned_open(pins, predecessor->number, "journal-%" PRIu64,
                                                     position / SEGMENT_SIZE));
        const bool whole = segment.size == SEGMENT_SIZE;

        if (whole)
            buffer_add(&predecessor->journal, segment.bytes + at, length);
        shared_memory_close(&segment);
        if (!whole)
            return result < 0 ? result : -EBADMSG;
        position += length;
    }
    if (predecessor->journal.failed)
        return -ENOMEM;
    if (predecessor->position > end)
        return -ESTALE;
    return records_visit(&predecessor->journal, description->counter_count,
                         &(struct record_visitor){0});
}

int entries_peek(int map, uint32_t entry_words, entry_visitor *visit, void *context)
{
    struct entry_key keys[ENTRIES_PER_BATCH];
    uint64_t *entries = malloc((size_t)ENTRIES_PER_BATCH * entry_words * sizeof(*entries));
    uint32_t position = 0;
    int result = entries ? 0 : -ENOMEM;

    for (bool first = true, more = true; more && result == 0; first = false) {
        uint32_t count = ENTRIES_PER_BATCH;

        more = bpf_map_lookup_batch(map, first ? NULL : &position, &position, keys, entries, &count,
                                    NULL) == 0;
        if (!more && errno != ENOENT)
            result = -errno;
        for (uint32_t i = 0; i < count && result == 0; i++)
            result = visit(context, &(struct task_entry_key){.cgroup = keys[i]},
                           entries + (size_t)i * entry_words);
    }
    free(entries);
    return result;
}
