#include "record/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define NAME_DATE "%Y%m%dT%H%M%S"

enum {
    SEGMENTS_AT_LEAST = 8, /* within a limit */
};

static struct segment segment_at(uint64_t date_ns)
{
    const time_t seconds = (time_t)(date_ns / NS_PER_SECOND);
    struct segment segment = {.date_ns = date_ns};
    struct tm date;
    const size_t length =
        strftime(segment.name, sizeof(segment.name), NAME_DATE, gmtime_r(&seconds, &date));

    snprintf(segment.name + length, sizeof(segment.name) - length, ".%03uZ.rec",
             (uint32_t)(date_ns / NS_PER_MS % 1000));
    return segment;
}

static bool parse_name(struct segment *out, const char *name)
{
    struct tm date = {0};
    const char *rest = strptime(name, NAME_DATE ".", &date);

    if (!rest)
        return false;
    *out =
        segment_at((uint64_t)timegm(&date) * NS_PER_SECOND + strtoull(rest, NULL, 10) * NS_PER_MS);
    return strcmp(out->name, name) == 0;
}

static int compare_segments(const void *a, const void *b)
{
    return strcmp(((const struct segment *)a)->name, ((const struct segment *)b)->name);
}

int folder_list(segment_list *out, const char *path, struct error *err)
{
    DIR *folder = opendir(path);
    bool room = true;

    if (!folder)
        return error_system(err, errno, "cannot open %s", path);
    out->count = 0;
    for (const struct dirent *entry; room && (entry = readdir(folder));) {
        struct segment segment;

        room = !parse_name(&segment, entry->d_name) || array_push(out, segment);
    }
    closedir(folder);
    if (out->count > 1)
        qsort(out->items, out->count, sizeof(*out->items), compare_segments);
    return room ? 0 : error_no_memory(err);
}

bool rotation_is_due(const struct rotation *rotation, uint64_t length_ns, uint64_t bytes)
{
    return (rotation->every_ns && length_ns >= rotation->every_ns) ||
           (rotation->keep_ns && length_ns >= rotation->keep_ns / SEGMENTS_AT_LEAST) ||
           (rotation->keep_bytes && bytes >= rotation->keep_bytes / SEGMENTS_AT_LEAST);
}

int folder_prune(const char *path, const struct rotation *rotation, struct error *err)
{
    const uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    uint64_t bytes = rotation->keep_bytes / SEGMENTS_AT_LEAST;
    segment_list segments = {0};
    int result = folder_list(&segments, path, err);

    for (size_t i = segments.count; result == 0 && i-- > 0;) {
        char file[PATH_MAX];
        struct stat status;

        snprintf(file, sizeof(file), "%s/%s", path, segments.items[i].name);
        if (stat(file, &status) < 0)
            continue;
        bytes += (uint64_t)status.st_size;

        const uint64_t end_ns =
            (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;
        const bool too_old = rotation->keep_ns && end_ns + rotation->keep_ns < now_ns;

        if ((too_old || (rotation->keep_bytes && bytes > rotation->keep_bytes)) &&
            unlink(file) < 0 && errno != ENOENT)
            result = error_system(err, errno, "cannot remove %s", file);
    }
    array_free(&segments);
    return result;
}

int folder_make(const char *path, uint32_t mode, struct error *err)
{
    struct stat status;

    /* Whoever may read the files may search the folder. */
    if (mkdir(path, mode | (mode & 0444) >> 2) < 0 && errno != EEXIST)
        return error_system(err, errno, "cannot create %s", path);
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        return error_input(err, "%s exists, and is no folder", path);
    return 0;
}

int folder_create(const char *path, uint64_t date_ns, uint32_t mode, struct error *err)
{
    const int result = folder_make(path, mode, err);

    if (result < 0)
        return result;
    for (;; date_ns += NS_PER_MS) {
        char file[PATH_MAX];

        if (snprintf(file, sizeof(file), "%s/%s", path, segment_at(date_ns).name) >= PATH_MAX)
            return error_system(err, ENAMETOOLONG, "cannot create a file in %s", path);

        const int fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, mode);

        if (fd >= 0 || errno != EEXIST)
            return fd >= 0 ? fd : error_system(err, errno, "cannot create %s", file);
    }
}

void folder_remove(const char *path, uint64_t date_ns)
{
    char file[PATH_MAX];

    snprintf(file, sizeof(file), "%s/%s", path, segment_at(date_ns).name);
    unlink(file);
}
