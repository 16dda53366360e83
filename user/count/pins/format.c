/* Checks what a predecessor left. It calls no system, and trusts nothing. */
#include "count/pins/format.h"

#include <string.h>
#include <sys/param.h>

#include "base/cpu_set.h"

static bool fits(uint64_t offset, uint64_t length, uint64_t size)
{
    return offset % MIN(length, sizeof(uint64_t)) == 0 && offset <= size && length <= size - offset;
}

static bool offsets_fit(const struct description *description, size_t signals_size)
{
    const uint64_t size = description->state_size;
    bool sound = fits(description->counting_offset, sizeof(uint32_t), size) &&
                 fits(description->shared_offset, sizeof(uint32_t), size) &&
                 fits(description->shared_offset + sizeof(uint32_t), sizeof(uint32_t), size) &&
                 fits(description->failed_reads_offset, sizeof(uint64_t), size) &&
                 fits(description->lost_events_offset, sizeof(uint64_t), signals_size) &&
                 fits(description->expired_offset, sizeof(uint64_t), signals_size);

    for (uint32_t i = 0; i < description->entry_count; i++) {
        const struct described_entry *entry = &description->entries[i];
        const uint64_t reach = (2 * (uint64_t)entry->more + 1) * sizeof(uint64_t);

        sound = sound && entry->buffer <= 1 &&
                fits(entry->offset, description->entry_words * reach, size) &&
                fits(entry->owner_id_offset, reach, size);
    }
    for (uint32_t i = 0; i < description->counter_count; i++) {
        const struct described_counter *counter = &description->counters[i];

        sound = sound && MAX(counter->word, MAX(counter->enabled_word, counter->running_word)) <
                             description->entry_words;
    }
    return sound;
}

bool description_is_sound(const struct description *description, size_t size, size_t states_size,
                          size_t signals_size)
{
    return size >= sizeof(*description) && description->format == PIN_FORMAT &&
           description->counter_count <=
               (size - sizeof(*description)) / sizeof(*description->counters) &&
           description->entry_count <= STATE_ENTRY_LIMIT && description->entry_words > ENTRY_NS &&
           description->entry_words <= ENTRY_WORDS_LIMIT && description->cpu_limit <= CPU_LIMIT &&
           description->state_size % sizeof(uint64_t) == 0 &&
           (uint64_t)description->cpu_limit * description->state_size <= states_size &&
           offsets_fit(description, signals_size);
}

static int add_waits(struct record_header header, const char *body, struct wait_trace *waits)
{
    const struct wait_cause *causes = (const struct wait_cause *)body;
    const struct wait_bucket *buckets = (const struct wait_bucket *)body;

    if (header.size % sizeof(*causes) != 0)
        return -EBADMSG;
    for (size_t i = 0; waits && i < header.size / sizeof(*causes); i++) {
        if (!(header.kind == RECORD_WAIT_CAUSES ? array_push(&waits->causes, causes[i])
                                                : array_push(&waits->buckets, buckets[i])))
            return -ENOMEM;
    }
    return 0;
}

static int visit_record(struct record_header header, const char *body, uint32_t counter_count,
                        struct record_visitor *visitor)
{
    const struct journal_cell *cell = (const struct journal_cell *)body;

    switch (header.kind) {
    case RECORD_EVENT:
        if (header.size <= offsetof(struct cgroup_event, name) ||
            header.size > sizeof(struct cgroup_event) || body[header.size - 1])
            return -EBADMSG;
        return visitor->event ? visitor->event(visitor->context, (const struct cgroup_event *)body)
                              : 0;
    case RECORD_LOST_EVENTS:
        if (header.size != sizeof(uint64_t))
            return -EBADMSG;
        visitor->lost_events += *(const uint64_t *)body;
        return 0;
    case RECORD_CELL:
        if (header.size != sizeof(*cell) + counter_count * sizeof(*cell->readings) ||
            cell->cpu >= CPU_LIMIT)
            return -EBADMSG;
        return visitor->cell ? visitor->cell(visitor->context, cell) : 0;
    case RECORD_WAIT_CAUSES:
    case RECORD_WAIT_BUCKETS:
        return add_waits(header, body, visitor->waits);
    default:
        return -EBADMSG;
    }
}

int records_visit(const struct buffer *journal, uint32_t counter_count,
                  struct record_visitor *visitor)
{
    int result = 0;

    for (size_t at = 0; at < journal->length && result == 0;) {
        struct record_header header;

        if (journal->length - at < sizeof(header))
            return -EBADMSG;
        memcpy(&header, journal->bytes + at, sizeof(header));
        at += sizeof(header);
        if (header.size > journal->length - at)
            return -EBADMSG;
        result = visit_record(header, journal->bytes + at, counter_count, visitor);
        at += roundup((size_t)header.size, sizeof(uint64_t));
    }
    return result;
}
