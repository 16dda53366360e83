/* Reads the files of `cgtally record`. */
#include <inttypes.h>

#include "record/internal.h"

struct native_state {
    struct buffer payload;
    struct tree_copy tree;
};

static int read_known_frame(struct reader *reader, uint32_t *type, struct error *err)
{
    struct native_state *state = reader->state;
    int result;

    do
        result = frame_read(reader->file, type, &state->payload, err);
    while (result == 0 && *type > FRAME_END);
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
    const int result = read_known_frame(reader, &type, err);

    if (result < 0)
        return result;
    if (reader->cut_off)
        return error_input(err, "the file is cut off within its header");
    return type == expected ? 0 : refuse_order(err);
}

static int check_version(const struct buffer *payload, struct error *err)
{
    struct cursor in = cursor_over(payload);
    const uint64_t version = take_number(&in);
    const char *writer = take_text(&in);

    if (version == RECORDING_VERSION)
        return 0;
    error_set(err, ERROR_INPUT, 0,
              "the recording has format version %" PRIu64 ", and this cgtally reads version %d",
              version, RECORDING_VERSION);
    error_hint(err, "read it with cgtally %.40s, which wrote it, or a later one", writer);
    return -EINVAL;
}

static int native_open(struct reader *reader, struct error *err)
{
    const struct buffer *payload = &((struct native_state *)reader->state)->payload;
    int result = expect_frame(reader, FRAME_VERSION, err);

    if (result == 0)
        result = check_version(payload, err);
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

static int native_next(struct reader *reader, struct error *err)
{
    struct native_state *state = reader->state;
    struct tree_copy *tree = reader->setup.target == TARGET_CGROUPS ? &state->tree : NULL;
    uint32_t type;
    int result = read_known_frame(reader, &type, err);

    if (result < 0)
        return result;
    switch (type) {
    case FRAME_SNAPSHOT:
        result = snapshot_decode(&reader->snapshot, tree, &state->payload, err);
        return result < 0 ? result : RECORDING_SNAPSHOT;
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

static void native_close(struct reader *reader)
{
    struct native_state *state = reader->state;

    buffer_free(&state->payload);
    tree_copy_free(&state->tree);
}

const struct reader_format native_format = {
    .magic = RECORDING_MAGIC,
    .state_size = sizeof(struct native_state),
    .open = native_open,
    .next = native_next,
    .close = native_close,
};
