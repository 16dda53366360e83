/* Reads one recording, or a folder of them, as one series of snapshots that can be entered
 * anywhere. */
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/internal.h"
#include "base/clock.h"
#include "base/date.h"
#include "base/file.h"

static bool is_folder(const char *path)
{
    struct stat status;

    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool can_reopen(const char *path)
{
    struct stat status;

    return strcmp(path, "-") != 0 && stat(path, &status) == 0 &&
           (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode));
}

static int open_file(FILE **out, const char *path, struct error *err)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC);

    *out = fd < 0 ? NULL : fdopen(fd, "r");
    if (*out)
        return 0;

    const int result = error_system(err, errno, "cannot open %s", path);

    if (result == -ENOENT) {
        err->kind = ERROR_INPUT;
        error_hint(err, "name a file that 'cgtally record' or 'perf stat record' wrote");
    }
    file_close(&fd);
    return result;
}

static void close_current(struct playback *playback)
{
    if (playback->current != playback->kept)
        recording_close(playback->current);
    machine_free(playback->machine);
    playback->current = NULL;
    playback->machine = NULL;
}

/* In a folder, a file that ends early is the newest or a crash's, and shows as a gap. */
static int open_current(struct playback *playback, size_t segment, struct error *err)
{
    const bool in_folder = playback_is_folder(playback);
    FILE *file;

    close_current(playback);
    if (in_folder) {
        buffer_truncate(&playback->file, 0);
        buffer_printf(&playback->file, "%s/%s", playback->folder.bytes,
                      playback->segments.items[segment].name);
    }
    if (playback->file.failed)
        return error_no_memory(err);

    const char *path = in_folder ? playback->file.bytes : playback->input;
    int result = open_file(&file, path, err);

    if (result == 0)
        result = recording_open(&playback->current, &playback->machine, file,
                                strcmp(path, "-") == 0 ? "standard input" : path,
                                in_folder ? NULL : playback->log, err);
    if (result == 0)
        recording_skip(playback->current, playback->skip_before_ns);
    return result;
}

/* The last one that starts before the date, or else the first. */
static size_t segment_before(const struct playback *playback, uint64_t date_ns)
{
    size_t at = playback->segments.count - 1;

    while (at > 0 && playback->segments.items[at].date_ns >= date_ns)
        at--;
    return at;
}

static int list_segments(struct playback *playback, struct error *err)
{
    int result = folder_list(&playback->segments, playback->folder.bytes, err);

    if (result < 0 || playback->segments.count > 0)
        return result;
    result = error_input(err, "%s holds no history", playback->input);
    error_hint(err, "name the folder of 'cgtally serve --state' or of 'cgtally record --rotate'");
    return result;
}

int playback_open(struct playback *playback, const char *input, uint64_t date_ns,
                  const struct log *log, struct error *err)
{
    *playback = (struct playback){.input = input, .log = log};
    if (!is_folder(input))
        return open_current(playback, 0, err);
    buffer_printf(&playback->folder, "%s/" HISTORY_FOLDER, input);
    if (playback->folder.failed)
        return error_no_memory(err);
    if (!is_folder(playback->folder.bytes))
        buffer_truncate(&playback->folder, strlen(input));

    int result = list_segments(playback, err);

    if (result < 0)
        return result;

    const size_t count = playback->segments.count, first = segment_before(playback, date_ns);

    /* Back from there to one that can be read, and failing that, forward. */
    for (size_t i = 0; i < count && !playback->current && result != -ENOMEM; i++)
        result = open_current(playback, i <= first ? first - i : i, err);
    return result;
}

int playback_seek(struct playback *playback, uint64_t date_ns, struct error *err)
{
    const bool goes_on = playback->current && date_ns >= playback->end_date_ns;

    playback->skip_before_ns = date_ns;
    if (playback_is_folder(playback)) {
        const int result = list_segments(playback, err);

        close_current(playback);
        playback->next_segment = result < 0 ? SIZE_MAX : segment_before(playback, date_ns);
        playback->end_ns = playback->end_date_ns = 0;
        return result;
    }
    if (goes_on) {
        recording_skip(playback->current, date_ns);
        return 0;
    }
    if (!can_reopen(playback->input))
        return error_input(err, "cannot go back in a pipe");
    playback->end_date_ns = 0;
    return open_current(playback, 0, err);
}

/* Each boot has a clock of its own, so the dates say how far apart two recordings are. */
static void align_clock(struct playback *playback)
{
    const struct snapshot *first = recording_snapshot(playback->current);
    const uint64_t date_ns = recording_start_date(first);
    const uint64_t gap_ns = date_ns - MIN(date_ns, playback->end_date_ns);

    if (playback->end_date_ns == 0) {
        playback->shift_ns = 0;
        return;
    }
    if (first->start_ns + playback->shift_ns == playback->end_ns)
        return;
    playback->shift_ns = playback->end_ns + gap_ns - first->start_ns;
    if (date_ns + DATE_SLACK_NS < playback->end_date_ns)
        log_printf(playback->log, LOG_LEVEL_WARNING,
                   "%s begins %.3f s before the recording before it ends; unless the clock was set "
                   "back, that time is counted twice",
                   playback->file.bytes, (double)(playback->end_date_ns - date_ns) / NS_PER_SECOND);
}

/* Returns PLAYBACK_SEGMENT, or RECORDING_END after the last. */
static int next_segment(struct playback *playback, struct error *err)
{
    while (playback->next_segment < playback->segments.count) {
        const int result = open_current(playback, playback->next_segment++, err);

        if (result == 0) {
            align_clock(playback);
            return PLAYBACK_SEGMENT;
        }
        if (result == -ENOMEM)
            return result;
        log_error(playback->log, LOG_LEVEL_WARNING, err);
    }
    return RECORDING_END;
}

int playback_next(struct playback *playback, struct error *err)
{
    const int step = playback->current ? recording_next(playback->current, err) : RECORDING_END;

    if (step == RECORDING_SNAPSHOT) {
        const struct snapshot *snapshot = recording_snapshot(playback->current);

        playback->end_ns = snapshot->end_ns + playback->shift_ns;
        playback->end_date_ns = recording_end_date(snapshot);
    }
    if (step > RECORDING_END || step == -ENOMEM || !playback_is_folder(playback))
        return step;
    if (step < 0)
        log_error(playback->log, LOG_LEVEL_WARNING, err);
    return next_segment(playback, err);
}

void playback_leave_segment(struct playback *playback)
{
    close_current(playback);
}

void playback_close(struct playback *playback)
{
    close_current(playback);
    recording_close(playback->kept);
    array_free(&playback->segments);
    buffer_free(&playback->folder);
    buffer_free(&playback->file);
}

int feed_input_span(const char *input, uint64_t *first_ns, uint64_t *last_ns, struct error *err)
{
    struct playback playback;

    *first_ns = *last_ns = 0;
    if (!can_reopen(input))
        return 0;

    int result = playback_open(&playback, input, TIME_NEVER, NULL, err);

    if (result == 0) {
        *first_ns = playback_is_folder(&playback)
                        ? playback.segments.items[0].date_ns
                        : recording_start_date(recording_snapshot(playback.current));
        recording_skip(playback.current, TIME_NEVER);
    }
    /* Damage is for the reading proper to report. */
    for (int step = result == 0; step > RECORDING_END;) {
        step = recording_next(playback.current, err);
        if (step == RECORDING_SNAPSHOT)
            *last_ns = recording_end_date(recording_snapshot(playback.current));
        result = step == -ENOMEM ? step : 0;
    }
    playback_close(&playback);
    return result;
}
