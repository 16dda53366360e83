#include "record/frame.h"
#include "record/internal.h"
#include "replay.h"

/*
 * Mends the checksums, which would otherwise keep every change away from the decoders. For the same
 * reason, one seed of version 2 is not compressed.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer file = {0};
    struct error err;
    size_t at = size < MAGIC_SIZE ? size : MAGIC_SIZE;

    buffer_add(&file, data, at);
    while (size - at >= FRAME_HEADER_SIZE) {
        const uint8_t *header = data + at;
        const size_t length = header[4] | (size_t)header[5] << 8;

        if (length > size - at - FRAME_HEADER_SIZE)
            break;

        const size_t start = frame_begin(&file);

        buffer_add(&file, header + FRAME_HEADER_SIZE, length);
        frame_end(&file, start, header[0] | (header[2] & 1 ? FRAME_COMPRESSED : 0), &err);
        at += FRAME_HEADER_SIZE + length;
    }
    buffer_add(&file, data + at, size - at);
    replay_bytes(file.bytes, file.length);
    buffer_free(&file);
    return 0;
}
