/* Reads the files of `cgtally record`. */
#include <inttypes.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "record/internal.h"

enum {
    UNPACK_CHUNK = 1 << 17,
};

struct native_state {
    uint64_t version;
    struct frame_stream stream;
    struct buffer payload, ahead, packed; /* the current snapshot may point into `payload` */
    ZSTD_DCtx *zstd;
    struct tree_copy tree;
};

/* By chunks, so that memory follows what is there and not what the frame claims. */
static int unpack(struct native_state *state, struct buffer *payload, struct error *err)
{
    const struct buffer packed = *payload;
    ZSTD_inBuffer in = {packed.bytes, packed.length, 0};
    size_t left = 1;

    *payload = state->packed;
    state->packed = packed;
    state->zstd = state->zstd ? state->zstd : ZSTD_createDCtx();
    buffer_truncate(payload, 0);
    while (left != 0) {
        ZSTD_outBuffer out = {buffer_extend(payload, UNPACK_CHUNK), UNPACK_CHUNK, 0};

        if (!out.dst || !state->zstd)
            return error_no_memory(err);
        left = ZSTD_decompressStream(state->zstd, &out, &in);
        buffer_truncate(payload, payload->length - out.size + out.pos);
        if (ZSTD_getErrorCode(left) == ZSTD_error_memory_allocation)
            return error_no_memory(err);
        if (ZSTD_isError(left) || (left && out.pos < out.size) ||
            payload->length > FRAME_SIZE_LIMIT)
            return error_input(err, "the file is damaged: a frame cannot be unpacked");
    }
    return 0;
}

static int read_frame_into(struct native_state *state, bool skips_cells, uint32_t *type,
                           struct buffer *payload, struct error *err)
{
    uint32_t stored;
    int result;

    do {
        result = frame_read(&state->stream, skips_cells, &stored, payload, err);
        *type = stored & ~(uint32_t)FRAME_COMPRESSED;
    } while (result == 0 && *type > FRAME_LAST_KNOWN);
    return result == 0 && *type != stored ? unpack(state, payload, err) : result;
}

static int read_known_frame(struct reader *reader, bool skips_cells, uint32_t *type,
                            struct error *err)
{
    struct native_state *state = reader->state;
    const int result = read_frame_into(state, skips_cells, type, &state->payload, err);

    reader->cut_off = result == 0 && *type == FRAME_NONE;
    return result;
}

static int refuse_order(struct error *err)
{
    return error_input(err, "the file is damaged: a frame is out of its place");
}

static int expect_frame(struct reader *reader, enum frame_type expected, struct error *err)
{
    uint32_t type;
    const int result = read_known_frame(reader, false, &type, err);

    if (result < 0)
        return result;
    if (reader->cut_off)
        return error_input(err, "the file is cut off within its header");
    return type == expected ? 0 : refuse_order(err);
}

static int check_version(struct native_state *state, struct error *err)
{
    struct cursor in = cursor_over(&state->payload);
    const uint64_t version = take_number(&in);
    const char *writer = take_text(&in);

    state->version = version;
    if (version >= 1 && version <= RECORDING_VERSION)
        return 0;
    error_set(err, ERROR_INPUT, 0,
              "the recording has format version %" PRIu64 ", and this cgtally reads 1 to %d",
              version, RECORDING_VERSION);
    error_hint(err, "read it with cgtally %.40s, which wrote it, or a later one", writer);
    return -EINVAL;
}

static int native_open(struct reader *reader, struct error *err)
{
    struct native_state *state = reader->state;
    const struct buffer *payload = &state->payload;

    state->stream.file = reader->file;

    int result = expect_frame(reader, FRAME_VERSION, err);

    if (result == 0)
        result = check_version(state, err);
    if (result == 0)
        result = expect_frame(reader, FRAME_MACHINE, err);
    if (result == 0)
        result = machine_decode(&reader->machine, payload, err);
    if (result == 0)
        result = expect_frame(reader, FRAME_SETUP, err);
    if (result == 0)
        result = setup_decode(&reader->setup, payload, &reader->arena, err);
    if (result == 0 && !snapshot_init(&reader->snapshot, reader->setup.counter_count))
        return error_no_memory(err);
    return result;
}

static int step_of(const struct cursor *in, int result, struct error *err)
{
    if (result == 0 && in->failed)
        return error_input(err, "the file is damaged: a snapshot makes no sense");
    return result < 0 ? result : RECORDING_SNAPSHOT;
}

static int read_cells(struct reader *reader, struct error *err)
{
    const struct native_state *state = reader->state;
    const int skips = reader_is_before(reader, reader->skip_before_ns, err);
    uint32_t type = FRAME_NONE;
    const int result = skips < 0 ? skips : read_known_frame(reader, skips, &type, err);
    struct cursor in = cursor_over(&state->payload);

    if (result < 0 || reader->cut_off)
        return result < 0 ? result : RECORDING_END;
    if (type != FRAME_CELLS)
        return refuse_order(err);
    return step_of(&in, skips ? 0 : cells_decode(&reader->snapshot, &in, err), err);
}

static bool take_new_tree(const struct native_state *state, struct cursor *in)
{
    return state->version > 1 && (take_number(in) & 1);
}

static int read_snapshot(struct reader *reader, struct error *err)
{
    struct native_state *state = reader->state;
    struct tree_copy *tree = reader->setup.target == TARGET_CGROUPS ? &state->tree : NULL;
    struct cursor in = cursor_over(&state->payload);
    const bool new_tree = take_new_tree(state, &in);

    if (new_tree)
        tree_copy_free(&state->tree);

    int result = head_decode(&reader->snapshot, tree, &in, err);

    reader->snapshot.new_tree = new_tree;
    if (result == 0 && state->version == 1)
        result = cells_decode_v1(&reader->snapshot, &in, err);
    result = step_of(&in, result, err);
    return result < 0 || state->version == 1 ? result : read_cells(reader, err);
}

static int native_next(struct reader *reader, struct error *err)
{
    uint32_t type;
    const int result = read_known_frame(reader, false, &type, err);

    if (result < 0)
        return result;
    switch (type) {
    case FRAME_SNAPSHOT:
        return read_snapshot(reader, err);
    case FRAME_INTERVAL:
        return RECORDING_INTERVAL;
    case FRAME_END:
        if (fgetc(reader->file) != EOF)
            return error_input(err, "more follows the recording's end; files cannot be joined");
        return RECORDING_END;
    case FRAME_NONE:
        return RECORDING_END;
    default:
        return refuse_order(err);
    }
}

/* Damage ends the interval here, and is reported when the reading proper comes to it. */
static int native_find_end(struct reader *reader, uint64_t *end_ns, struct error *err)
{
    struct native_state *state = reader->state;
    uint64_t next_ns = *end_ns; /* a snapshot counts once it is known to be whole */
    uint32_t type;
    int result;

    frame_stream_mark(&state->stream);
    while ((result = read_frame_into(state, true, &type, &state->ahead, err)) == 0 &&
           (type == FRAME_SNAPSHOT || type == FRAME_CELLS)) {
        struct cursor in = cursor_over(&state->ahead);

        if (type == FRAME_SNAPSHOT) {
            take_new_tree(state, &in);
            next_ns = head_take_end(&in, next_ns);
        }
        if (type == FRAME_CELLS || state->version == 1)
            *end_ns = next_ns;
    }
    return result < 0 && err->kind != ERROR_INPUT ? result
                                                  : frame_stream_rewind(&state->stream, err);
}

static void native_close(struct reader *reader)
{
    struct native_state *state = reader->state;

    buffer_free(&state->stream.kept);
    buffer_free(&state->payload);
    buffer_free(&state->ahead);
    buffer_free(&state->packed);
    ZSTD_freeDCtx(state->zstd);
    tree_copy_free(&state->tree);
}

const struct reader_format native_format = {
    .magic = RECORDING_MAGIC,
    .state_size = sizeof(struct native_state),
    .open = native_open,
    .next = native_next,
    .find_end = native_find_end,
    .close = native_close,
};
