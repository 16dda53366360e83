#include "record/perf_data/internal.h"

#include <linux/perf_event.h>

#include "base/array.h"
#include "record/internal.h"

enum {
    PIPE_HEADER_SIZE = 16,
    FEATURE_SIZE_LIMIT = 64 << 20,
};

struct section {
    uint64_t offset, size;
};

/* What follows the magic. */
struct file_header {
    uint64_t size, attr_size;
    struct section attrs, data, event_types;
    uint64_t features[4];
};

static const enum perf_feature wanted_features[] = {
    FEATURE_HOSTNAME,     FEATURE_ARCH,   FEATURE_CPU_COUNTS,      FEATURE_CPUID,
    FEATURE_COMMAND_LINE, FEATURE_EVENTS, FEATURE_CPU_TOPOLOGY,    FEATURE_NUMA_TOPOLOGY,
    FEATURE_PMU_MAPPINGS, FEATURE_GROUPS, FEATURE_HYBRID_TOPOLOGY,
};

static int refuse_cut(struct error *err)
{
    error_set(err, ERROR_INPUT, 0, "this perf.data is cut off");
    error_hint(err, "perf writes the events' names last, so a file cannot be read if perf was "
                    "killed or is still running, or if it was copied in part");
    return -EINVAL;
}

static int seek(FILE *file, uint64_t offset, struct error *err)
{
    if (fseeko(file, (off_t)offset, SEEK_SET) < 0)
        return error_system(err, errno, "cannot seek in it");
    return 0;
}

static int read_exactly(struct buffer *out, FILE *file, uint64_t length, struct error *err)
{
    const int result = read_up_to(out, file, length, err);

    return result == 0 && out->length < length ? refuse_cut(err) : result;
}

static bool fits(struct section section, uint64_t file_size)
{
    return section.offset <= file_size && section.size <= file_size - section.offset;
}

static int read_header(struct perf_file *perf, struct file_header *header, struct error *err)
{
    const int result = read_up_to(&perf->record, perf->file, sizeof(*header), err);
    struct cursor in = cursor_over(&perf->record), start = in;

    if (result < 0)
        return result;
    if (take_u64(&start) == PIPE_HEADER_SIZE) {
        error_set(err, ERROR_INPUT, 0, "this perf.data was written to a pipe");
        error_hint(err, "have perf write the file itself: perf stat record -o FILE");
        return -EINVAL;
    }
    take_bytes(&in, header, sizeof(*header));
    if (in.failed)
        return refuse_cut(err);
    if (header->size != MAGIC_SIZE + sizeof(*header))
        return error_perf_damaged(err, "header");
    if (!(header->features[0] >> FEATURE_STAT & 1)) {
        error_set(err, ERROR_INPUT, 0, "this perf.data holds samples, not counts");
        error_hint(err, "read it with 'perf report'; counts come from 'perf stat record'");
        return -EINVAL;
    }
    /* perf fills the size in when it ends. */
    return header->data.size == 0 ? refuse_cut(err) : 0;
}

/* The table follows the data, with an entry for each bit that is set. */
static int read_feature_table(struct perf_file *perf, const struct file_header *header,
                              uint64_t file_size, struct section *sections, struct error *err)
{
    int result = seek(perf->file, header->data.offset + header->data.size, err);

    for (uint32_t bit = 0; bit < LENGTH_OF(header->features) * 64 && result == 0; bit++) {
        struct section section;

        if (!(header->features[bit / 64] >> bit % 64 & 1))
            continue;
        result = read_exactly(&perf->record, perf->file, sizeof(section), err);

        struct cursor in = cursor_over(&perf->record);

        take_bytes(&in, &section, sizeof(section));
        if (result == 0 && !fits(section, file_size))
            return refuse_cut(err);
        if (bit < FEATURE_LIMIT)
            sections[bit] = section;
    }
    return result;
}

static int read_feature(struct perf_file *perf, enum perf_feature feature, struct section section,
                        struct error *err)
{
    if (section.size > FEATURE_SIZE_LIMIT)
        return error_input(err, "a section of this perf.data is larger than the limit of %d MiB",
                           FEATURE_SIZE_LIMIT >> 20);

    const int result = seek(perf->file, section.offset, err);

    return result < 0 ? result
                      : read_exactly(&perf->features[feature], perf->file, section.size, err);
}

int perf_file_open(struct perf_file *perf, FILE *file, struct error *err)
{
    struct section sections[FEATURE_LIMIT] = {0};
    struct file_header header;

    *perf = (struct perf_file){.file = file};

    int result = read_header(perf, &header, err);

    if (result < 0)
        return result;

    const off_t size = fseeko(file, 0, SEEK_END) < 0 ? -1 : ftello(file);

    if (size < 0)
        return error_input(err, "a perf.data cannot be read from a pipe; name the file itself");
    if (!fits(header.data, (uint64_t)size))
        return refuse_cut(err);
    result = read_feature_table(perf, &header, (uint64_t)size, sections, err);
    for (size_t i = 0; i < LENGTH_OF(wanted_features) && result == 0; i++)
        result = read_feature(perf, wanted_features[i], sections[wanted_features[i]], err);
    perf->data_left = header.data.size;
    return result < 0 ? result : seek(file, header.data.offset, err);
}

int perf_file_next_record(struct perf_file *perf, struct error *err)
{
    struct perf_event_header header;

    perf->record_type = RECORD_NONE;
    if (perf->data_left == 0)
        return 0;

    const int result = read_exactly(&perf->record, perf->file, sizeof(header), err);
    struct cursor in = cursor_over(&perf->record);

    if (result < 0)
        return result;
    take_bytes(&in, &header, sizeof(header));
    if (header.type == RECORD_NONE || header.size < sizeof(header) || header.size > perf->data_left)
        return error_perf_damaged(err, "records");
    perf->data_left -= header.size;
    perf->record_type = header.type;
    return read_exactly(&perf->record, perf->file, header.size - sizeof(header), err);
}

void perf_file_close(struct perf_file *perf)
{
    for (size_t i = 0; i < FEATURE_LIMIT; i++)
        buffer_free(&perf->features[i]);
    buffer_free(&perf->record);
}

const char *take_perf_text(struct cursor *in)
{
    struct cursor padded = take_part(in, take_u32(in));
    const char *text = take_text(&padded);

    cursor_require(in, !padded.failed);
    return text;
}

uint32_t take_perf_count(struct cursor *in)
{
    const uint32_t count = in->left > 0 ? take_u32(in) : 0;

    return cursor_require(in, count <= in->left / sizeof(uint32_t)) ? count : 0;
}
