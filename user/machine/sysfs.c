#include "machine/internal.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

static bool is_missing(int errnum)
{
    return errnum == ENOENT || errnum == ENOTDIR || errnum == EISDIR || errnum == EACCES;
}

static int judge_read(int result, const char *folder, const char *name, struct error *err)
{
    if (result == 0)
        return 1;
    if (is_missing(-result))
        return 0;
    return error_system(err, -result, "cannot read %s/%s", folder, name);
}

int sysfs_read_text(const char **out, struct arena *arena, const char *folder, const char *name,
                    struct error *err)
{
    char text[SYSFS_VALUE_SIZE];
    const int result = file_read_small(text, sizeof(text), "%s/%s", folder, name);

    if (result < 0)
        return judge_read(result, folder, name, err);

    const char *copy = arena_strdup(arena, text);

    if (!copy)
        return error_no_memory(err);
    *out = copy;
    return 1;
}

int sysfs_read_number(int64_t *out, const char *folder, const char *name, struct error *err)
{
    return judge_read(file_read_number(out, "%s/%s", folder, name), folder, name, err);
}

int sysfs_read_cpus(struct cpu_set *out, const char *folder, const char *name, struct error *err)
{
    char text[CPU_LIMIT * 3]; /* every other CPU, each with four digits and a comma */
    int result = file_read_small(text, sizeof(text), "%s/%s", folder, name);

    if (result == 0)
        result = cpu_set_parse(out, text);
    return judge_read(result, folder, name, err);
}

int sysfs_exists(const char *folder, const char *name, struct error *err)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", folder, name);
    return judge_read(access(path, F_OK) < 0 ? -errno : 0, folder, name, err);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

int sysfs_list(struct name_list *names, struct arena *arena, int base, const char *path,
               struct error *err)
{
    struct dirent **entries;
    const int count = scandirat(base, path, &entries, is_visible, versionsort);
    bool stored = true;

    if (count < 0)
        return is_missing(errno) ? 0 : error_system(err, errno, "cannot list %s", path);
    for (int i = 0; i < count; i++) {
        const char *name = arena_strdup(arena, entries[i]->d_name);

        stored = stored && name && array_push(names, name);
        free(entries[i]);
    }
    free(entries);
    return stored ? 0 : error_no_memory(err);
}
