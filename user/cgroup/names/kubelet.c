/* The names of the kubelet's logs, which are the same whatever the runtime. No log is opened. */
#include "cgroup/names/internal.h"

#include <stdio.h>
#include <string.h>

enum {
    /* The kubelet cuts the name of a log at NAME_MAX, and the id is at its end. */
    SHORTEST_LOGGED_ID = 8,
};

static const char container_logs[] = "/var/log/containers";
static const char pod_logs[] = "/var/log/pods";

/* POD_NAMESPACE_CONTAINER-ID.log; Kubernetes allows no underscore in any of the three. */
static void list_container_log(struct runtime_files *files, char *rest)
{
    const char *pod = strsep(&rest, "_");
    const char *namespace = strsep(&rest, "_");
    char *dash = rest ? strrchr(rest, '-') : NULL;
    struct listed_entry entry = {0};

    if (!dash)
        return;
    *dash = '\0';
    *strchrnul(dash + 1, '.') = '\0';
    entry.names.fields[FIELD_POD] = files_keep(files, pod);
    entry.names.fields[FIELD_NAMESPACE] = files_keep(files, namespace);
    entry.names.fields[FIELD_CONTAINER] = files_keep(files, rest);
    files_add_listed(files, container_logs, dash + 1, &entry);
}

/* NAMESPACE_POD_UID */
static void list_pod_log(struct runtime_files *files, char *rest)
{
    const char *namespace = strsep(&rest, "_");
    const char *pod = strsep(&rest, "_");
    struct listed_entry entry = {0};

    if (!rest)
        return;
    entry.names.fields[FIELD_POD] = files_keep(files, pod);
    entry.names.fields[FIELD_NAMESPACE] = files_keep(files, namespace);
    files_add_listed(files, pod_logs, rest, &entry);
}

static void list_logs(struct runtime_files *files, const char *path,
                      void (*list_one)(struct runtime_files *files, char *name))
{
    DIR *folder = files_begin_list(files, path) ? files_list(files, files->root, path) : NULL;
    char name[NAME_MAX + 1];

    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        snprintf(name, sizeof(name), "%s", entry->d_name);
        list_one(files, name);
    }
    closedir(folder);
    files_note_place(files, files->root, path, "no log has its id");
}

bool kubelet_look_up_pod(struct runtime_files *files, const struct cgroup_shape *shape,
                         struct cgroup_identity *names)
{
    if (!shape->pod_uid[0])
        return false;
    list_logs(files, pod_logs, list_pod_log);
    return files_take_listed(files, pod_logs, shape->pod_uid, names);
}

bool kubelet_look_up_container(struct runtime_files *files, const struct cgroup_shape *shape,
                               struct cgroup_identity *names)
{
    char id[sizeof(shape->container_id)];

    list_logs(files, container_logs, list_container_log);
    memcpy(id, shape->container_id, sizeof(id));
    for (size_t length = CONTAINER_ID_LENGTH; length >= SHORTEST_LOGGED_ID; length--) {
        id[length] = '\0';
        if (files_take_listed(files, container_logs, id, names))
            return true;
    }
    return false;
}
