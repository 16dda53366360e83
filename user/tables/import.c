#include "tables/tables.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tables/tree.h"

/* It also marks a folder as ours to replace. */
#define NOTICE_NAME "NOTICE.cgtally"

static const char notice[] =
    "These tables are a copy of tools/perf/pmu-events/arch from the Linux kernel's source.\n"
    "They are under the GNU General Public License, version 2, not under cgtally's licence.\n"
    "'cgtally tables import' made this folder, and replaces all of it when it is run again.\n";

static const char *const table_patterns[] = {
    "mapfile.csv", "*.json", "*/*.json", "*/*/*.json", "*/*/*/*.json",
};

/* From the top of the kernel's source, which is four folders above the tree. */
static const char *const licence_files[] = {"COPYING", "LICENSES/preferred/GPL-2.0"};

struct import {
    const char *staging; /* the folder that is being filled */
    struct buffer contents;
    struct arena arena;
    struct error *err;
};

/* Makes each folder that is above `path`. */
static int make_parents(char *path, struct error *err)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';

        const int result = mkdir(path, 0755) == 0 || errno == EEXIST
                               ? 0
                               : error_system(err, errno, "cannot make %s", path);

        *slash = '/';
        if (result < 0)
            return result;
    }
    return 0;
}

static int write_file(struct import *import, const char *name, const char *bytes, size_t length)
{
    char *path = arena_printf(&import->arena, "%s/%s", import->staging, name);
    int result = path ? make_parents(path, import->err) : error_no_memory(import->err);

    if (result < 0)
        return result;

    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

    result = fd < 0 ? -errno : file_write_all(fd, bytes, length);
    if (fd >= 0 && close(fd) != 0 && result == 0)
        result = -errno;
    return result < 0 ? error_system(import->err, -result, "cannot write %s", path) : 0;
}

static int copy_file(struct import *import, const char *path, const char *name)
{
    const int result = file_read(&import->contents, TABLE_FILE_LIMIT, "%s", path);

    if (result < 0)
        return error_system(import->err, -result, "cannot read %s", path);
    return write_file(import, name, buffer_text(&import->contents), import->contents.length);
}

static int copy_architecture(struct import *import, const char *folder, size_t *file_count)
{
    const size_t tree_length = (size_t)(basename(folder) - folder);
    struct table_paths files = {0};
    int result = 0;

    for (size_t i = 0; result == 0 && i < LENGTH_OF(table_patterns); i++)
        result = table_paths_add(&files, folder, table_patterns[i], import->err);
    for (size_t i = 0; result == 0 && i < files.paths.count; i++)
        result = copy_file(import, files.paths.items[i], files.paths.items[i] + tree_length);
    *file_count += files.paths.count;
    table_paths_free(&files);
    return result;
}

/* An earlier import has them beside its tables. */
static int copy_licence(struct import *import, const char *tree, const char *file)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", tree, basename(file));
    if (access(path, R_OK) != 0)
        snprintf(path, sizeof(path), "%s/../../../../%s", tree, file);
    return access(path, R_OK) == 0 ? copy_file(import, path, basename(file)) : 0;
}

static int fill(struct import *import, const char *tree, const struct table_paths *architectures,
                size_t *file_count)
{
    int result = write_file(import, NOTICE_NAME, notice, strlen(notice));

    for (size_t i = 0; result == 0 && i < architectures->paths.count; i++)
        result = copy_architecture(import, architectures->paths.items[i], file_count);
    if (result == 0) {
        const char *common = arena_printf(&import->arena, "%s/common", tree);

        result =
            common ? copy_architecture(import, common, file_count) : error_no_memory(import->err);
    }
    for (size_t i = 0; result == 0 && i < LENGTH_OF(licence_files); i++)
        result = copy_licence(import, tree, licence_files[i]);
    return result;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

/* An earlier import moves to `aside`, and comes back if the new one cannot take its place. */
static int put_in_place(struct import *import, const char *destination, const char *aside)
{
    char marker[PATH_MAX];

    snprintf(marker, sizeof(marker), "%s/" NOTICE_NAME, destination);

    const bool replaces = access(marker, F_OK) == 0;

    if (replaces && rename(destination, aside) != 0)
        return error_system(import->err, errno, "cannot replace %s", destination);
    if (rename(import->staging, destination) == 0)
        return 0;

    const int errnum = errno;

    if (replaces)
        rename(aside, destination);
    if (errnum != ENOTEMPTY && errnum != EEXIST && errnum != ENOTDIR)
        return error_system(import->err, errnum, "cannot make %s", destination);
    return error_input(
        import->err, "%s exists and is no earlier import: name a new or empty folder", destination);
}

static int import_through(struct import *import, const char *tree,
                          const struct table_paths *architectures, const char *destination,
                          size_t *file_count)
{
    char *scratch = arena_printf(&import->arena, "%s.XXXXXX", destination);
    int result = scratch ? make_parents(scratch, import->err) : error_no_memory(import->err);

    if (result < 0)
        return result;
    if (!mkdtemp(scratch))
        return error_system(import->err, errno, "cannot make a folder beside %s", destination);

    const char *aside = arena_printf(&import->arena, "%s/old", scratch);

    import->staging = arena_printf(&import->arena, "%s/new", scratch);
    result = aside && import->staging ? fill(import, tree, architectures, file_count)
                                      : error_no_memory(import->err);
    if (result == 0)
        result = put_in_place(import, destination, aside);
    nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return result;
}

int table_import(const char *tree, const char *destination, size_t *file_count, struct error *err)
{
    struct import import = {.err = err};
    struct table_paths architectures = {0};
    size_t length = strlen(destination);

    while (length > 1 && destination[length - 1] == '/')
        length--;
    *file_count = 0;

    const char *trimmed = arena_strndup(&import.arena, destination, length);
    int result =
        trimmed ? table_paths_add_architectures(&architectures, tree, err) : error_no_memory(err);

    if (result == 0)
        result = import_through(&import, tree, &architectures, trimmed, file_count);
    table_paths_free(&architectures);
    buffer_free(&import.contents);
    arena_free(&import.arena);
    return result;
}
