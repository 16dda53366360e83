#include "record/recording.h"

#include "base/file.h"
#include "record/encoder.h"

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

int recorder_begin(struct recorder *recorder, const struct machine *machine,
                   const struct recording_setup *setup, struct error *err)
{
    const int result = encoder_header(&recorder->encoder, &recorder->frames, machine, setup, err);

    recorder->has_tree = false;
    return result < 0 ? result : flush(recorder, err);
}

int recorder_add(struct recorder *recorder, const struct snapshot *snapshot, struct error *err)
{
    int result =
        encoder_snapshot(&recorder->encoder, &recorder->frames, snapshot, !recorder->has_tree, err);

    if (result == 0)
        result = flush(recorder, err);
    recorder->has_tree = true;
    recorder->snapshots += result == 0;
    return result;
}

int recorder_end_interval(struct recorder *recorder, bool last, struct error *err)
{
    const int result = encoder_mark(&recorder->frames, last, err);

    recorder->intervals++;
    return result < 0 ? result : flush(recorder, err);
}

void recorder_free(struct recorder *recorder)
{
    encoder_free(&recorder->encoder);
    buffer_free(&recorder->frames);
}
