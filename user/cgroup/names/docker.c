/* Docker keeps DATA_ROOT/containers/ID/config.v2.json from before a container starts. */
#include "cgroup/names/internal.h"

#include <json.h>
#include <string.h>

static bool is_user_and_group(const char *name)
{
    const char *dot = name + strspn(name, "0123456789");

    return dot > name && *dot == '.' && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")];
}

/* With userns-remap, the daemon moves everything to DATA_ROOT/UID.GID. */
static void add_root(struct runtime_files *files, const char *root)
{
    DIR *folder = files_list(files, files->root, root);

    if (!folder)
        return;
    files_add_folder(files, &files->docker_roots, root);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (is_user_and_group(entry->d_name))
            files_add_folder(files, &files->docker_roots,
                             files_path(files, "%s/%s", root, entry->d_name));
    }
    closedir(folder);
}

static void find_roots(struct runtime_files *files)
{
    static const char *const packages[][2] = {
        {"/etc/docker/daemon.json", "/var/lib/docker"},
        {"/var/snap/docker/current/config/daemon.json", "/var/snap/docker/common/var-lib-docker"},
    };

    for (size_t i = 0; i < LENGTH_OF(packages); i++) {
        struct json_object *daemon = files_read_json(files, files->root, packages[i][0]);
        const char *configured = files_keep(files, files_text(daemon, "data-root"));

        add_root(files, packages[i][1]);
        if (configured && strcmp(configured, packages[i][1]) != 0)
            add_root(files, configured);
        json_object_put(daemon);
    }
    files->docker_roots.known = true;
}

/* The file also holds the container's environment: nothing of it is kept but these fields. */
static bool read_config(struct runtime_files *files, struct host_folder within, const char *root,
                        const char *id, struct cgroup_identity *names)
{
    struct json_object *json = files_read_json(
        files, within, files_path(files, "%s/containers/%s/config.v2.json", root, id));
    struct json_object *config = json_object_object_get(json, "Config");
    const char *name = files_text(json, "Name");

    if (name) {
        names->fields[FIELD_NAME] = files_keep(files, name + (name[0] == '/'));
        names->fields[FIELD_IMAGE] = files_keep(files, files_text(config, "Image"));
        files_take_labels(files, json_object_object_get(config, "Labels"), NULL, names);
    }
    json_object_put(json);
    return names->fields[FIELD_NAME];
}

bool docker_look_up(struct runtime_files *files, const struct cgroup_shape *shape,
                    struct cgroup_identity *names)
{
    const char *id = shape->container_id;

    if (!files->docker_roots.known)
        find_roots(files);
    ARRAY_FOR_EACH(root, &files->docker_roots.paths) {
        if (read_config(files, files->root, *root, id, names))
            return true;
    }
    if (shape->rootless) {
        struct host_folder home = files_open_home(files, shape->user);
        const bool found = read_config(files, home, ".local/share/docker", id, names);

        host_folder_close(&home);
        return found;
    }

    /* A root that was given on the daemon's command line is in no file of settings. */
    const char *root = containerd_find_docker_root(files, id);

    return root && read_config(files, files->root, root, id, names);
}
