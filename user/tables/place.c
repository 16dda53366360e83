#include "tables/tables.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"

#define SYSTEM_TABLES   "/var/lib/cgtally/tables"
#define PACKAGED_TABLES CGTALLY_PREFIX "/share/cgtally/tables"

/* 1 for a folder, 0 for anything else or nothing, and a failure if the system cannot tell. */
static int find_folder(const char *path, struct error *err)
{
    struct stat status;

    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode);
    return errno == ENOMEM || errno == EIO ? error_system(err, errno, "cannot read %s", path) : 0;
}

static const char *setting(const char *name)
{
    const char *value = secure_getenv(name);

    return value && *value ? value : NULL;
}

static int keep_path(const char **tree, const char *path, struct arena *arena, struct error *err)
{
    *tree = arena_strdup(arena, path);
    return *tree ? 0 : error_no_memory(err);
}

int table_place_named(const char **tree, const char *folder, struct arena *arena, struct error *err)
{
    static const char *const inner[] = {"tools/perf/pmu-events/arch", "pmu-events/arch"};
    char path[PATH_MAX];
    int found = find_folder(folder, err);

    if (found < 0)
        return found;
    if (!found) {
        const int result = error_input(err, "the tables' folder %s %s", folder,
                                       access(folder, F_OK) == 0 ? "is a file" : "does not exist");

        table_place_hint_at_tree(err);
        return result;
    }
    for (size_t i = 0; i < LENGTH_OF(inner); i++) {
        snprintf(path, sizeof(path), "%s/%s", folder, inner[i]);
        found = find_folder(path, err);
        if (found)
            return found < 0 ? found : keep_path(tree, path, arena, err);
    }
    return keep_path(tree, folder, arena, err);
}

/* Each of these leaves an empty path if there is no such place. */
static void place_of_user(char path[PATH_MAX])
{
    const char *data = setting("XDG_DATA_HOME");
    const char *home = setting("HOME");

    *path = '\0';
    if (data && *data == '/')
        snprintf(path, PATH_MAX, "%s/cgtally/tables", data);
    else if (home)
        snprintf(path, PATH_MAX, "%s/.local/share/cgtally/tables", home);
}

static void place_beside_program(char path[PATH_MAX])
{
    static const char name[] = "/tables";
    const ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof(name));
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;

    if (slash)
        memcpy(slash, name, sizeof(name));
    else
        *path = '\0';
}

int table_place_find(const char **tree, struct arena *arena, struct error *err)
{
    const char *named = setting("CGTALLY_TABLES");
    char user[PATH_MAX], beside[PATH_MAX];
    const char *const places[] = {user, SYSTEM_TABLES, PACKAGED_TABLES, beside};

    *tree = NULL;
    if (named) {
        const int result = table_place_named(tree, named, arena, err);

        if (result == -EINVAL)
            error_prefix(err, "CGTALLY_TABLES");
        return result;
    }
    place_of_user(user);
    place_beside_program(beside);
    for (size_t i = 0; i < LENGTH_OF(places); i++) {
        const int found = find_folder(places[i], err);

        if (found)
            return found < 0 ? found : keep_path(tree, places[i], arena, err);
    }
    return 0;
}

int table_place_for_import(const char **tree, struct arena *arena, struct error *err)
{
    char user[PATH_MAX];

    if (geteuid() == 0)
        return keep_path(tree, SYSTEM_TABLES, arena, err);
    place_of_user(user);
    if (!*user)
        return error_input(err, "HOME is not set: name the folder to fill with --tables");
    return keep_path(tree, user, arena, err);
}

void table_place_hint(struct error *err)
{
    error_hint(err, "to get them, run 'make tables' in cgtally's source, install the package");
    error_hint(err, "cgtally-tables, or run 'cgtally tables import DIR' on a Linux source tree");
}

void table_place_hint_at_tree(struct error *err)
{
    error_hint(err, "name an unpacked Linux source tree, or its tools/perf/pmu-events/arch");
}
