#include "record/encoder.h"

#include <zstd.h>

#include "record/internal.h"

enum {
    COMPRESSION_LEVEL = 1,
    SMALLEST_COMPRESSED = 128, /* below this, zstd's headers take what it saves */
};

/* Frames the encoder's payload, and empties it. */
static int add_frame(struct encoder *encoder, struct buffer *out, uint32_t type, struct error *err)
{
    struct buffer *payload = &encoder->payload;
    const size_t length = payload->length;
    const size_t start = frame_begin(out);

    if (payload->failed)
        return error_no_memory(err);
    if (length > FRAME_SIZE_LIMIT)
        return error_system(err, EFBIG, "cannot record a snapshot of %zu bytes", length);
    if (encoder->plain || length < SMALLEST_COMPRESSED) {
        buffer_add(out, buffer_text(payload), length);
    } else {
        const size_t bound = ZSTD_compressBound(length);
        char *room = buffer_extend(out, bound);

        encoder->zstd = encoder->zstd ? encoder->zstd : ZSTD_createCCtx();
        if (!room || !encoder->zstd)
            return error_no_memory(err);

        const size_t size = ZSTD_compressCCtx(encoder->zstd, room, bound, payload->bytes, length,
                                              COMPRESSION_LEVEL);

        /* It has room for the worst case, so nothing else can go wrong. */
        if (ZSTD_isError(size))
            return error_no_memory(err);
        buffer_truncate(out, out->length - bound + size);
        type |= FRAME_COMPRESSED;
    }
    buffer_truncate(payload, 0);
    return frame_end(out, start, type, err);
}

int encoder_header(struct encoder *encoder, struct buffer *out, const struct machine *machine,
                   const struct recording_setup *setup, struct error *err)
{
    buffer_add_text(out, RECORDING_MAGIC);

    const size_t start = frame_begin(out);

    put_number(out, RECORDING_VERSION);
    put_text(out, CGTALLY_VERSION);

    int result = frame_end(out, start, FRAME_VERSION, err);

    if (result == 0)
        result = machine_encode(&encoder->payload, machine, err);
    if (result == 0)
        result = add_frame(encoder, out, FRAME_MACHINE, err);
    if (result < 0)
        return result;
    setup_encode(&encoder->payload, setup);
    return add_frame(encoder, out, FRAME_SETUP, err);
}

int encode_with_delta(struct encoder *encoder, struct buffer *out, const struct snapshot *snapshot,
                      struct tree_delta *tree, struct error *err)
{
    put_number(&encoder->payload, snapshot->new_tree);
    head_encode(&encoder->payload, snapshot);
    tree_delta_flush(tree, &encoder->payload);

    const int result = add_frame(encoder, out, FRAME_SNAPSHOT, err);

    if (result < 0)
        return result;
    cells_encode(&encoder->payload, snapshot);
    return add_frame(encoder, out, FRAME_CELLS, err);
}

int encoder_snapshot(struct encoder *encoder, struct buffer *out, const struct snapshot *snapshot,
                     bool whole_tree, struct error *err)
{
    struct tree_delta tree = {0};

    if (snapshot->tree)
        tree_delta_add(&tree, snapshot->tree, whole_tree || snapshot->new_tree);
    return encode_with_delta(encoder, out, snapshot, &tree, err);
}

int encoder_mark(struct buffer *out, bool last, struct error *err)
{
    return frame_end(out, frame_begin(out), last ? FRAME_END : FRAME_INTERVAL, err);
}

void encoder_free(struct encoder *encoder)
{
    ZSTD_freeCCtx(encoder->zstd);
    encoder->zstd = NULL;
    buffer_free(&encoder->payload);
}
