/* Podman and CRI-O keep their containers in one kind of store, that of containers/storage. */
#include "cgroup/names/internal.h"

#include <json.h>
#include <stdio.h>
#include <string.h>

#define SETTINGS       "/etc/containers/storage.conf"
#define USERS_SETTINGS ".config/containers/storage.conf"
#define STORE          "/var/lib/containers/storage"
#define RUN_STORE      "/run/containers/storage"

/* These keep JSON inside a string. */
static struct json_object *parse_member(struct json_object *object, const char *key)
{
    const char *text = files_text(object, key);

    return text ? json_tokener_parse(text) : NULL;
}

static void list_file(struct runtime_files *files, const char *source, const char *folder,
                      struct json_object *list)
{
    const size_t count =
        json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;

    for (size_t i = 0; i < count; i++) {
        struct json_object *container = json_object_array_get_idx(list, i);
        struct json_object *aliases = json_object_object_get(container, "names");
        const char *id = files_text(container, "id");
        struct listed_entry entry = {.folder = folder};

        if (!id || !json_object_is_type(aliases, json_type_array))
            continue;

        /* The container's own "image" is only a digest. */
        struct json_object *metadata = parse_member(container, "metadata");
        struct json_object *name = json_object_array_get_idx(aliases, 0);

        if (json_object_is_type(name, json_type_string))
            entry.names.fields[FIELD_NAME] = files_keep(files, json_object_get_string(name));
        entry.names.fields[FIELD_IMAGE] = files_keep(files, files_text(metadata, "image-name"));
        files_add_listed(files, source, id, &entry);
        json_object_put(metadata);
    }
    json_object_put(list);
}

/* A store has a folder DRIVER-containers for each storage driver that it has been used with. */
static void list_store(struct runtime_files *files, const char *source, struct host_folder within,
                       const char *store)
{
    static const char *const lists[] = {"containers.json", "volatile-containers.json"};
    DIR *drivers = files_list(files, within, store);

    if (!drivers)
        return;
    for (const struct dirent *entry; (entry = readdir(drivers));) {
        const char *dash = strrchr(entry->d_name, '-');
        const char *folder = dash && strcmp(dash, "-containers") == 0
                                 ? files_path(files, "%s/%s", store, entry->d_name)
                                 : NULL;

        for (size_t i = 0; folder && i < LENGTH_OF(lists); i++)
            list_file(files, source, folder,
                      files_read_json(files, within, files_path(files, "%s/%s", folder, lists[i])));
    }
    closedir(drivers);
    files_note_place(files, within, store, "not in its lists");
}

static struct json_object *read_configuration(struct runtime_files *files,
                                              struct host_folder within, const char *folder,
                                              const char *id)
{
    return files_read_json(files, within,
                           files_path(files, "%s/%s/userdata/config.json", folder, id));
}

/* Podman's labels are only in its database; annotations are in the OCI configuration. */
static bool take_container(struct runtime_files *files, const char *source,
                           struct host_folder within, const char *id, struct cgroup_identity *names)
{
    const struct listed_entry *entry = files_take_listed(files, source, id, names);

    if (entry && files->label_patterns.count > 0) {
        struct json_object *json = read_configuration(files, within, entry->folder, id);

        files_take_labels(files, json_object_object_get(json, "annotations"), NULL, names);
        json_object_put(json);
    }
    return entry;
}

/* A user's files are read only in that user's home. */
static void note_moved_store(struct runtime_files *files, struct host_folder home)
{
    if (files_read_setting(files, home, USERS_SETTINGS, "graphroot"))
        files_note_place(files, home, USERS_SETTINGS,
                         "graphroot moves the user's store, and cgtally does not follow it");
    else if (files_read_setting(files, files->root, SETTINGS, "rootless_storage_path"))
        files_note_place(
            files, files->root, SETTINGS,
            "rootless_storage_path moves users' stores, and cgtally does not follow it");
}

bool podman_look_up(struct runtime_files *files, const struct cgroup_shape *shape,
                    struct cgroup_identity *names)
{
    char users_source[32];

    if (files_begin_list(files, "podman")) {
        const char *configured = files_read_setting(files, files->root, SETTINGS, "graphroot");

        list_store(files, "podman", files->root, STORE);
        list_store(files, "podman", files->root, RUN_STORE);
        if (configured && strcmp(configured, STORE) != 0)
            list_store(files, "podman", files->root, configured);
    }
    if (take_container(files, "podman", files->root, shape->container_id, names))
        return true;
    if (!shape->rootless)
        return false;

    struct host_folder home = files_open_home(files, shape->user);

    /* A list of its own, so that a user names only that user's containers. */
    snprintf(users_source, sizeof(users_source), "podman@%u", shape->user);
    if (files_begin_list(files, users_source))
        list_store(files, users_source, home, ".local/share/containers/storage");

    const bool found = take_container(files, users_source, home, shape->container_id, names);

    if (!found && files->places)
        note_moved_store(files, home);
    host_folder_close(&home);
    return found;
}

bool crio_look_up(struct runtime_files *files, const struct cgroup_shape *shape,
                  struct cgroup_identity *names)
{
    static field_keys keys = {[FIELD_IMAGE] = "io.kubernetes.cri-o.ImageName"};
    static const char *const nested[] = {"io.kubernetes.cri-o.Labels",
                                         "io.kubernetes.cri-o.Annotations"};
    struct json_object *json = read_configuration(
        files, files->root, RUN_STORE "/overlay-containers", shape->container_id);
    struct json_object *annotations = json_object_object_get(json, "annotations");

    files_take_labels(files, annotations, keys, names);
    for (size_t i = 0; files->label_patterns.count > 0 && i < LENGTH_OF(nested); i++) {
        struct json_object *labels = parse_member(annotations, nested[i]);

        files_take_labels(files, labels, NULL, names);
        json_object_put(labels);
    }
    json_object_put(json);
    return names->fields[FIELD_POD];
}
