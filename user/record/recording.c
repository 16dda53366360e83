#include "record/recording.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "record/siblings.h"

struct recording {
    struct reader reader;
    struct siblings siblings;
    const char *name;
    const struct log *log;
    uint64_t origin_ns, whole_ns; /* where the first snapshot starts, and the last whole one ends */
    bool first_waits;             /* it was read ahead, and is still to be yielded */
    bool in_interval, ended;
};

static int refuse_magic(const char *magic, size_t length, struct error *err)
{
    if (length == 0)
        return error_input(err, "the file is empty");
    if (memcmp(magic, "2ELIFREP", MAGIC_SIZE) == 0)
        return error_input(err, "this perf.data was written on a machine of the other byte order");
    if (length < MAGIC_SIZE && (memcmp(magic, native_format.magic, length) == 0 ||
                                memcmp(magic, perf_format.magic, length) == 0))
        return error_input(err, "the file is cut off within its header");
    error_set(err, ERROR_INPUT, 0,
              "the file was written by neither 'cgtally record' nor 'perf stat record'");
    if (memcmp(magic, "\x1f\x8b", 2) == 0)
        error_hint(err, "it is compressed with gzip; unpack it first");
    else if (memcmp(magic, native_format.magic, 4) == 0)
        error_hint(err, "it looks like a recording whose line ends were converted; copy it again, "
                        "as binary");
    return -EINVAL;
}

static int choose_format(struct recording *recording, struct error *err)
{
    static const struct reader_format *const formats[] = {&native_format, &perf_format};
    struct reader *reader = &recording->reader;
    char magic[MAGIC_SIZE] = {0};
    const size_t length = fread(magic, 1, sizeof(magic), reader->file);

    if (ferror(reader->file))
        return error_system(err, errno, "cannot read it");
    for (size_t i = 0; i < LENGTH_OF(formats); i++) {
        if (memcmp(magic, formats[i]->magic, MAGIC_SIZE) != 0)
            continue;
        reader->state = arena_alloc(&reader->arena, 1, formats[i]->state_size);
        if (!reader->state)
            return error_no_memory(err);
        reader->format = formats[i];
        return formats[i]->open(reader, err);
    }
    return refuse_magic(magic, length, err);
}

static void note_snapshot(struct reader *reader)
{
    const struct snapshot *snapshot = &reader->snapshot;

    if (!reader->interval.has_start)
        reader->interval = (struct reader_interval){
            .has_start = true,
            .start_date_ns = recording_start_date(snapshot),
            .start_ns = snapshot->start_ns,
        };
    reader->interval.end_ns = MAX(reader->interval.end_ns, snapshot->end_ns);
}

int reader_is_before(struct reader *reader, uint64_t date_ns, struct error *err)
{
    struct reader_interval *interval = &reader->interval;

    note_snapshot(reader);
    if (date_ns == TIME_NEVER || date_ns <= interval->start_date_ns)
        return date_ns == TIME_NEVER;
    if (!interval->has_end && reader->format->find_end) {
        const int result = reader->format->find_end(reader, &interval->end_ns, err);

        if (result < 0)
            return result;
    }
    interval->has_end = true;
    return (interval->end_ns - interval->start_ns + 1) / 2 < date_ns - interval->start_date_ns;
}

static int read_step(struct recording *recording, struct error *err)
{
    const int step = recording->reader.format->next(&recording->reader, err);

    if (step == RECORDING_SNAPSHOT)
        note_snapshot(&recording->reader);
    else
        recording->reader.interval.has_start = false;
    if (step == RECORDING_SNAPSHOT && recording->siblings.cpus &&
        !siblings_extend(&recording->siblings, &recording->reader.snapshot))
        return error_no_memory(err);
    return step;
}

static int read_ahead(struct recording *recording, struct error *err)
{
    struct reader *reader = &recording->reader;
    int step;

    do
        step = read_step(recording, err);
    while (step == RECORDING_INTERVAL);
    if (step < 0)
        return step;
    if (step == RECORDING_END)
        return error_input(err, "the file %s before its first interval",
                           reader->cut_off ? "is cut off" : "ends");
    recording->origin_ns = reader->snapshot.start_ns;
    recording->first_waits = true;
    return 0;
}

int recording_open(struct recording **out, struct machine **machine, FILE *file, const char *name,
                   const struct log *log, struct error *err)
{
    struct recording *recording = malloc(sizeof(*recording));

    *out = NULL;
    *machine = NULL;
    if (!recording) {
        fclose(file);
        return error_no_memory(err);
    }
    *recording = (struct recording){.reader = {.log = log, .file = file}, .name = name, .log = log};

    int result = choose_format(recording, err);

    if (result == 0 && !siblings_open(&recording->siblings, &recording->reader))
        result = error_no_memory(err);
    if (result == 0)
        result = read_ahead(recording, err);
    if (result < 0) {
        error_prefix(err, "%s", name);
        machine_free(recording->reader.machine);
        recording_close(recording);
        return result;
    }
    *machine = recording->reader.machine;
    recording->reader.machine = NULL;
    *out = recording;
    return 0;
}

const struct recording_setup *recording_setup(const struct recording *recording)
{
    return recording->siblings.cpus ? &recording->siblings.setup : &recording->reader.setup;
}

const struct snapshot *recording_snapshot(const struct recording *recording)
{
    return recording->siblings.cpus ? &recording->siblings.snapshot : &recording->reader.snapshot;
}

int recording_is_before(struct recording *recording, uint64_t date_ns, struct error *err)
{
    const int result = reader_is_before(&recording->reader, date_ns, err);

    if (result < 0)
        error_prefix(err, "%s", recording->name);
    return result;
}

void recording_skip(struct recording *recording, uint64_t date_ns)
{
    recording->reader.skip_before_ns = date_ns;
}

static double whole_seconds(const struct recording *recording)
{
    return (double)(recording->whole_ns - recording->origin_ns) / NS_PER_SECOND;
}

static int take_step(struct recording *recording, struct error *err)
{
    if (recording->first_waits) {
        recording->first_waits = false;
        return RECORDING_SNAPSHOT;
    }

    const int step = read_step(recording, err);

    recording->ended = step <= RECORDING_END;
    if (step < 0) {
        error_prefix(err, "%s", recording->name);
        error_hint(err, "only its first %.3f s could be read", whole_seconds(recording));
    } else if (step == RECORDING_END && recording->reader.cut_off) {
        log_printf(recording->log, LOG_LEVEL_WARNING,
                   "%s was cut off, or is still being written; it is whole for %.3f s",
                   recording->name, whole_seconds(recording));
    }
    return step;
}

int recording_next(struct recording *recording, struct error *err)
{
    while (!recording->ended) {
        const int step = take_step(recording, err);

        if (step < 0)
            return step;
        if (step == RECORDING_SNAPSHOT) {
            recording->whole_ns = recording->reader.snapshot.end_ns;
            recording->in_interval = true;
            return step;
        }
        if (recording->in_interval) {
            recording->in_interval = false;
            return RECORDING_INTERVAL;
        }
    }
    return RECORDING_END;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    if (recording->reader.format)
        recording->reader.format->close(&recording->reader);
    siblings_close(&recording->siblings);
    snapshot_free(&recording->reader.snapshot);
    arena_free(&recording->reader.arena);
    fclose(recording->reader.file);
    free(recording);
}
