#include "record/recording.h"

#include "base/file.h"
#include "record/internal.h"

static int flush(struct recorder *recorder, struct error *err)
{
    struct buffer *frames = &recorder->frames;
    const int result = file_write_all(recorder->fd, frames->bytes, frames->length);

    if (result < 0) {
        error_set(err, ERROR_SYSTEM, -result, "cannot write to %s", recorder->name);
        if (recorder->snapshots > 0)
            error_hint(err, "what was recorded until now can still be reported");
        return result;
    }
    recorder->bytes += frames->length;
    buffer_truncate(frames, 0);
    return 0;
}

static int add_version(struct buffer *out, struct error *err)
{
    const size_t start = frame_begin(out);

    put_number(out, RECORDING_VERSION);
    put_text(out, CGTALLY_VERSION);
    return frame_end(out, start, FRAME_VERSION, err);
}

static int add_machine(struct buffer *out, const struct machine *machine, struct error *err)
{
    const size_t start = frame_begin(out);
    const int result = machine_encode(out, machine, err);

    return result < 0 ? result : frame_end(out, start, FRAME_MACHINE, err);
}

static int add_setup(struct buffer *out, const struct recording_setup *setup, struct error *err)
{
    const size_t start = frame_begin(out);

    setup_encode(out, setup);
    return frame_end(out, start, FRAME_SETUP, err);
}

int recorder_begin(struct recorder *recorder, const struct machine *machine,
                   const struct recording_setup *setup, struct error *err)
{
    struct buffer *out = &recorder->frames;

    buffer_add_text(out, RECORDING_MAGIC);

    int result = add_version(out, err);

    if (result == 0)
        result = add_machine(out, machine, err);
    if (result == 0)
        result = add_setup(out, setup, err);
    return result < 0 ? result : flush(recorder, err);
}

int recorder_add(struct recorder *recorder, const struct snapshot *snapshot, struct error *err)
{
    struct buffer *out = &recorder->frames;
    const size_t start = frame_begin(out);

    snapshot_encode(out, snapshot, recorder->snapshots == 0);

    int result = frame_end(out, start, FRAME_SNAPSHOT, err);

    if (result == 0)
        result = flush(recorder, err);
    recorder->snapshots += result == 0;
    return result;
}

int recorder_end_interval(struct recorder *recorder, bool last, struct error *err)
{
    struct buffer *out = &recorder->frames;
    const int result = frame_end(out, frame_begin(out), last ? FRAME_END : FRAME_INTERVAL, err);

    recorder->intervals++;
    return result < 0 ? result : flush(recorder, err);
}

void recorder_free(struct recorder *recorder)
{
    buffer_free(&recorder->frames);
}
