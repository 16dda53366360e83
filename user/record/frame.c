#include "record/frame.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

/* Little-endian. A checksum of its own tells a damaged length from a file that ends early. */
struct frame_header {
    uint32_t type, length, payload_crc, header_crc;
};

_Static_assert(sizeof(struct frame_header) == FRAME_HEADER_SIZE, "a frame's header has no padding");

static uint32_t checksum(const void *bytes, size_t length)
{
    return htole32((uint32_t)crc32_z(0, bytes, length));
}

static uint32_t header_checksum(const struct frame_header *header)
{
    return checksum(header, offsetof(struct frame_header, header_crc));
}

size_t frame_begin(struct buffer *out)
{
    const size_t start = out->length;

    buffer_extend(out, FRAME_HEADER_SIZE);
    return start;
}

int frame_end(struct buffer *out, size_t start, uint32_t type, struct error *err)
{
    if (out->failed)
        return error_no_memory(err);

    const size_t length = out->length - start - FRAME_HEADER_SIZE;

    if (length > FRAME_SIZE_LIMIT)
        return error_system(err, EFBIG, "cannot record a snapshot of %zu bytes", length);

    struct frame_header header = {
        .type = htole32(type),
        .length = htole32((uint32_t)length),
        .payload_crc = checksum(out->bytes + start + FRAME_HEADER_SIZE, length),
    };

    header.header_crc = header_checksum(&header);
    memcpy(out->bytes + start, &header, sizeof(header));
    return 0;
}

void frame_stream_mark(struct frame_stream *stream)
{
    const off_t offset = ftello(stream->file);

    stream->keeps = offset < 0;
    stream->mark = stream->keeps ? (off_t)stream->taken : offset;
}

int frame_stream_rewind(struct frame_stream *stream, struct error *err)
{
    if (!stream->keeps)
        return fseeko(stream->file, stream->mark, SEEK_SET) == 0
                   ? 0
                   : error_system(err, errno, "cannot read it");
    stream->keeps = false;
    stream->taken = (size_t)stream->mark;
    return 0;
}

static int read_bytes(struct frame_stream *stream, size_t length, struct buffer *out,
                      struct error *err)
{
    struct buffer *kept = &stream->kept;
    const size_t again = MIN(length, kept->length - stream->taken);

    buffer_truncate(out, 0);
    buffer_add(out, buffer_text(kept) + stream->taken, again);

    const int result = read_more(out, stream->file, length - again, err);

    if (out->failed)
        return error_no_memory(err);
    if (stream->keeps)
        buffer_add(kept, buffer_text(out) + again, out->length - again);
    stream->taken += out->length;
    if (!stream->keeps && stream->taken >= kept->length) {
        buffer_truncate(kept, 0);
        stream->taken = 0;
    }
    return kept->failed ? error_no_memory(err) : result;
}

int frame_read(struct frame_stream *stream, bool skips_cells, uint32_t *type,
               struct buffer *payload, struct error *err)
{
    struct frame_header header;
    int result = read_bytes(stream, sizeof(header), payload, err);

    *type = FRAME_NONE;
    if (result < 0 || payload->length < sizeof(header))
        return result;
    memcpy(&header, payload->bytes, sizeof(header));
    /* After a power cut, a file may end in blocks that were never written. */
    if (memcmp(&header, &(struct frame_header){0}, sizeof(header)) == 0)
        return 0;

    const bool skips =
        skips_cells && (le32toh(header.type) & ~(uint32_t)FRAME_COMPRESSED) == FRAME_CELLS;
    uint32_t length = le32toh(header.length);

    if (header.header_crc != header_checksum(&header) || length > FRAME_SIZE_LIMIT)
        return error_input(err, "the file is damaged: a frame's header is wrong");
    /* The last byte is read, to see that it is there. */
    if (skips && length > 1 && !stream->keeps && stream->kept.length == 0 &&
        fseeko(stream->file, length - 1, SEEK_CUR) == 0)
        length = 1;
    result = read_bytes(stream, length, payload, err);
    if (result < 0 || payload->length < length)
        return result;
    if (!skips && header.payload_crc != checksum(payload->bytes, length))
        return error_input(err, "the file is damaged: a frame's checksum is wrong");
    *type = skips ? FRAME_CELLS : le32toh(header.type);
    return 0;
}
