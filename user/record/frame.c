#include "record/frame.h"

#include <endian.h>
#include <string.h>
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

static int take_frame(FILE *file, bool skips, uint32_t *type, struct buffer *payload,
                      struct error *err)
{
    struct frame_header header;
    int result = read_up_to(payload, file, sizeof(header), err);

    *type = FRAME_NONE;
    if (result < 0 || payload->length < sizeof(header))
        return result;
    memcpy(&header, payload->bytes, sizeof(header));
    /* After a power cut, a file may end in blocks that were never written. */
    if (memcmp(&header, &(struct frame_header){0}, sizeof(header)) == 0)
        return 0;

    uint32_t length = le32toh(header.length);

    if (header.header_crc != header_checksum(&header) || length > FRAME_SIZE_LIMIT)
        return error_input(err, "the file is damaged: a frame's header is wrong");
    /* The last byte is read, to see that it is there. */
    if (skips && length > 1 && fseeko(file, length - 1, SEEK_CUR) == 0)
        length = 1;
    result = read_up_to(payload, file, length, err);
    if (result < 0 || payload->length < length)
        return result;
    if (!skips && header.payload_crc != checksum(payload->bytes, length))
        return error_input(err, "the file is damaged: a frame's checksum is wrong");
    *type = le32toh(header.type);
    return 0;
}

int frame_read(FILE *file, uint32_t *type, struct buffer *payload, struct error *err)
{
    return take_frame(file, false, type, payload, err);
}

int frame_skip(FILE *file, uint32_t *type, struct buffer *scratch, struct error *err)
{
    return take_frame(file, true, type, scratch, err);
}
