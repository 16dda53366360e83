#include "tables/tree.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "tables/match.h"
#include "tables/tables.h"

enum {
    MAPFILE_LIMIT = 256 * 1024, /* bytes */
};

static bool is_absent(int errnum)
{
    return errnum == ENOENT || errnum == ENOTDIR;
}

/* `rest` is what follows the name in the pattern: nothing, or a slash and more. */
static int add_name(struct table_paths *list, const char *folder, const char *name,
                    const char *rest, struct error *err)
{
    const char *path = arena_printf(&list->arena, "%s/%s", folder, name);
    struct stat status;

    if (!path)
        return error_no_memory(err);
    if (*rest)
        return table_paths_add(list, path, rest + 1, err);
    if (lstat(path, &status) < 0)
        return is_absent(errno) ? 0 : error_system(err, errno, "cannot read %s", path);
    return array_push(&list->paths, path) ? 0 : error_no_memory(err);
}

/* glob() would take a folder that cannot be read to its end for a shorter one. */
int table_paths_add(struct table_paths *list, const char *folder, const char *pattern,
                    struct error *err)
{
    const char *rest = strchrnul(pattern, '/');
    char part[NAME_MAX + 1];
    struct dirent **entries;
    int result = 0;

    snprintf(part, sizeof(part), "%.*s", (int)(rest - pattern), pattern);
    if (!strpbrk(part, "*?["))
        return add_name(list, folder, part, rest, err);

    const int count = scandir(folder, &entries, NULL, alphasort);

    if (count < 0)
        return is_absent(errno) ? 0 : error_system(err, errno, "cannot list %s", folder);
    for (int i = 0; i < count; i++) {
        const struct dirent *entry = entries[i];

        if (result == 0 && !(*rest && entry->d_type == DT_REG) &&
            fnmatch(part, entry->d_name, FNM_PERIOD) == 0)
            result = add_name(list, folder, entry->d_name, rest, err);
        free(entries[i]);
    }
    free(entries);
    return result;
}

int table_paths_add_architectures(struct table_paths *list, const char *tree, struct error *err)
{
    struct table_paths mapfiles = {0};
    int result = table_paths_add(&mapfiles, tree, "*/mapfile.csv", err);

    for (size_t i = 0; result == 0 && i < mapfiles.paths.count; i++) {
        const char *path = mapfiles.paths.items[i];
        const char *folder = arena_strndup(&list->arena, path, (size_t)(basename(path) - 1 - path));

        if (!folder || (strcmp(basename(folder), "test") != 0 && !array_push(&list->paths, folder)))
            result = error_no_memory(err);
    }
    table_paths_free(&mapfiles);
    if (result == 0 && list->paths.count == 0) {
        result =
            error_input(err, "%s holds no vendor tables: no folder in it has a mapfile.csv", tree);
        table_place_hint_at_tree(err);
    }
    return result;
}

int table_paths_add_systems(struct table_paths *list, const char *arch_folder, struct error *err)
{
    const int result = table_paths_add(list, arch_folder, "*/sys", err);

    return result < 0 ? result : table_paths_add(list, arch_folder, "*/*/sys", err);
}

void table_paths_free(struct table_paths *list)
{
    array_free(&list->paths);
    arena_free(&list->arena);
}

/* The columns are a pattern, a version, the model's folder and a type. */
static bool split_row(char *line, struct mapfile_row *row)
{
    row->pattern = strsep(&line, ",");
    strsep(&line, ",");
    row->model = strsep(&line, ",");
    return *row->pattern && row->model && *row->model && !strstr(row->model, "..");
}

int mapfile_parse(struct mapfile *mapfile, const char *path, const char *text,
                  const struct log *log, struct error *err)
{
    char *rest = arena_strdup(&mapfile->arena, text);

    if (!rest)
        return error_no_memory(err);
    for (uint32_t number = 1; rest; number++) {
        char *line = strsep(&rest, "\n");
        struct mapfile_row row = {.line = number};

        line[strcspn(line, "\r")] = '\0';
        line += strspn(line, " \t");
        if (number == 1 || !*line || *line == '#')
            continue;
        if (!split_row(line, &row))
            log_printf(log, LOG_LEVEL_WARNING, "%s:%u: expected PATTERN,VERSION,FOLDER,TYPE", path,
                       number);
        else if (!array_push(&mapfile->rows, row))
            return error_no_memory(err);
    }
    return 0;
}

int mapfile_read(struct mapfile *mapfile, const char *arch_folder, const struct log *log,
                 struct error *err)
{
    const char *path = arena_printf(&mapfile->arena, "%s/mapfile.csv", arch_folder);
    struct buffer text = {0};

    if (!path)
        return error_no_memory(err);

    int result = file_read(&text, MAPFILE_LIMIT, "%s", path);

    if (result == 0 || result == -ENOENT)
        result = mapfile_parse(mapfile, path, buffer_text(&text), log, err);
    else
        result = error_system(err, -result, "cannot read %s", path);
    buffer_free(&text);
    return result;
}

int mapfile_find(const struct mapfile *mapfile, const char *arch, const char *cpuid,
                 const char **model, struct error *err)
{
    *model = NULL;
    ARRAY_FOR_EACH(row, &mapfile->rows) {
        const int matches = table_cpuid_matches(arch, row->pattern, cpuid, err);

        /* One wrong pattern need not hide the other models; `tables check` lists it. */
        if (matches < 0 && matches != -EINVAL)
            return matches;
        if (matches == 1) {
            *model = row->model;
            break;
        }
    }
    return 0;
}

void mapfile_free(struct mapfile *mapfile)
{
    array_free(&mapfile->rows);
    arena_free(&mapfile->arena);
}

int table_read_folder(const struct table_reader *reader, const char *folder, struct error *err)
{
    struct table_paths files = {0};
    int result = table_paths_add(&files, folder, "*.json", err);

    for (size_t i = 0; result == 0 && i < files.paths.count; i++) {
        result = table_read_file(reader, files.paths.items[i], err);
        if (result == -EINVAL) {
            log_error(reader->log, LOG_LEVEL_WARNING, err);
            result = 0;
        }
    }
    table_paths_free(&files);
    return result;
}

int table_read_common(const struct table_reader *reader, const char *tree, struct error *err)
{
    struct table_contents *contents = reader->contents;
    const size_t event_count = contents->events.count, first_metric = contents->metrics.count;
    const char *folder = arena_printf(&contents->arena, "%s/" TABLE_COMMON_FOLDER, tree);
    const int result = folder ? table_read_folder(reader, folder, err) : error_no_memory(err);

    contents->events.count = event_count;
    for (size_t i = first_metric; i < contents->metrics.count; i++)
        contents->metrics.items[i].common = true;
    return result;
}
