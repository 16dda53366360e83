/*
 * containerd writes a task's OCI configuration to STATE/TASKS/NAMESPACE/ID/config.json before it
 * starts the task. Its own labels are only in its database, but its clients add annotations.
 */
#include "cgroup/names/internal.h"

#include <json.h>
#include <string.h>

#define TASKS "io.containerd.runtime.v2.task"

static const char *const usual_states[] = {
    "/run/containerd",
    "/run/k3s/containerd", /* RKE2's too */
    "/run/k0s/containerd",
    "/var/snap/microk8s/common/run/containerd",
    "/run/docker/containerd/daemon", /* where Docker starts a containerd of its own */
};

static field_keys annotation_keys = {
    [FIELD_NAME] = "nerdctl/name",
    [FIELD_IMAGE] = "io.kubernetes.cri.image-name",
    [FIELD_CONTAINER] = "io.kubernetes.cri.container-name",
    [FIELD_POD] = "io.kubernetes.cri.sandbox-name",
    [FIELD_NAMESPACE] = "io.kubernetes.cri.sandbox-namespace",
};

static void add_state(struct runtime_files *files, const char *state)
{
    DIR *folder = files_list(files, files->root, files_path(files, "%s/" TASKS, state));

    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] != '.')
            files_add_folder(files, &files->containerd_namespaces,
                             files_path(files, "%s/" TASKS "/%s", state, entry->d_name));
    }
    closedir(folder);
}

static const struct folder_list *namespaces(struct runtime_files *files)
{
    if (files->containerd_namespaces.known)
        return &files->containerd_namespaces;

    const char *configured =
        files_read_setting(files, files->root, "/etc/containerd/config.toml", "state");

    for (size_t i = 0; i < LENGTH_OF(usual_states); i++) {
        add_state(files, usual_states[i]);
        if (configured && strcmp(configured, usual_states[i]) == 0)
            configured = NULL;
    }
    if (configured)
        add_state(files, configured);
    files->containerd_namespaces.known = true;
    return &files->containerd_namespaces;
}

static const char *last_part(const char *path)
{
    return strrchr(path, '/') + 1;
}

/* With userns-remap, Docker's namespace is moby-UID.GID. */
static bool is_dockers(const char *namespace)
{
    return strncmp(last_part(namespace), "moby", strlen("moby")) == 0;
}

static struct json_object *read_task(struct runtime_files *files, const char *namespace,
                                     const char *id)
{
    return files_read_json(files, files->root,
                           files_path(files, "%s/%s/config.json", namespace, id));
}

static void take_annotations(struct runtime_files *files, struct json_object *task,
                             struct cgroup_identity *names)
{
    struct json_object *annotations = json_object_object_get(task, "annotations");
    const char *type = files_text(annotations, "io.kubernetes.cri.container-type");

    if (type && strcmp(type, "sandbox") == 0)
        names->fields[FIELD_CONTAINER] = "POD";
    files_take_labels(files, annotations, annotation_keys, names);
}

bool containerd_look_up(struct runtime_files *files, const struct cgroup_shape *shape,
                        struct cgroup_identity *names)
{
    const struct folder_list *list = namespaces(files);

    ARRAY_FOR_EACH(namespace, &list->paths) {
        struct json_object *task =
            is_dockers(*namespace) ? NULL : read_task(files, *namespace, shape->container_id);

        if (task) {
            take_annotations(files, task, names);
            json_object_put(task);
            return true;
        }
    }
    return false;
}

/* Each container has its /etc/hosts and the like mounted from DATA_ROOT/containers/ID/. */
static const char *root_in_mounts(struct runtime_files *files, struct json_object *mounts,
                                  const char *id)
{
    const char *folder = files_path(files, "/containers/%s/", id);

    if (!folder || !json_object_is_type(mounts, json_type_array))
        return NULL;
    for (size_t i = 0; i < json_object_array_length(mounts); i++) {
        const char *source = files_text(json_object_array_get_idx(mounts, i), "source");
        const char *end = source ? strstr(source, folder) : NULL;

        if (end)
            return files_path(files, "%.*s", (int)(end - source), source);
    }
    return NULL;
}

const char *containerd_find_docker_root(struct runtime_files *files, const char *id)
{
    const struct folder_list *list = namespaces(files);
    const char *root = NULL;

    ARRAY_FOR_EACH(namespace, &list->paths) {
        struct json_object *task =
            !root && is_dockers(*namespace) ? read_task(files, *namespace, id) : NULL;

        if (task)
            root = root_in_mounts(files, json_object_object_get(task, "mounts"), id);
        json_object_put(task);
    }
    return root;
}

/*
 * A task's name is short and says little, so its configuration has to name this cgroup: as a path,
 * by default /NAMESPACE/NAME, or as SLICE:PREFIX:NAME for systemd's PREFIX-NAME.scope.
 */
static bool runs_in(struct runtime_files *files, struct json_object *task, const char *namespace,
                    const struct cgroup *cgroup)
{
    const char *path = files_text(json_object_object_get(task, "linux"), "cgroupsPath");
    const char *prefix = path ? strchr(path, ':') : NULL;
    const char *name = prefix ? strchr(prefix + 1, ':') : NULL;

    if (name)
        path = files_path(files, "/%.*s-%s.scope", (int)(name - prefix - 1), prefix + 1, name + 1);
    else if (!path)
        path = files_path(files, "/%s/%s", last_part(namespace), cgroup->name);

    /* Only the end has to match: the tree may be that of a host around containerd's own. */
    const size_t length = path ? strlen(path) : SIZE_MAX, whole = strlen(cgroup->path);

    return length > 0 && length <= whole && strcmp(cgroup->path + whole - length, path) == 0;
}

static bool try_task(struct runtime_files *files, const char *namespace, const char *id,
                     const struct cgroup *cgroup, struct cgroup_identity *names)
{
    struct json_object *task = id ? read_task(files, namespace, id) : NULL;
    const bool found = task && runs_in(files, task, namespace, cgroup);

    if (found) {
        take_annotations(files, task, names);
        names->fields[FIELD_RUNTIME] = container_runtime_name(RUNTIME_CONTAINERD);
        names->fields[FIELD_ID] = id;
        if (!names->fields[FIELD_NAME])
            names->fields[FIELD_NAME] = id;
    }
    json_object_put(task);
    return found;
}

bool containerd_look_up_task(struct runtime_files *files, const struct cgroup *cgroup,
                             struct cgroup_identity *names)
{
    const struct folder_list *list = namespaces(files);
    const char *type = strrchr(cgroup->name, '.');
    const bool scope = type && strcmp(type, ".scope") == 0;

    ARRAY_FOR_EACH(namespace, &list->paths) {
        if (!scope && try_task(files, *namespace, cgroup->name, cgroup, names))
            return true;
        for (const char *at = cgroup->name; scope && (at = strchr(at, '-')); at++) {
            if (try_task(files, *namespace, files_path(files, "%.*s", (int)(type - at - 1), at + 1),
                         cgroup, names))
                return true;
        }
    }
    return false;
}
