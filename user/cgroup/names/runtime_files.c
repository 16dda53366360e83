/* What all runtimes' readers share, and the order in which they are asked. */
#include "cgroup/names/internal.h"

#include <fnmatch.h>
#include <json.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    FILE_SIZE_LIMIT = 16 << 20,
    FIELD_SIZE_LIMIT = 1024,
};

/* The kubelet gives these labels to a container of any runtime. */
static field_keys kubelet_keys = {
    [FIELD_CONTAINER] = "io.kubernetes.container.name",
    [FIELD_POD] = "io.kubernetes.pod.name",
    [FIELD_NAMESPACE] = "io.kubernetes.pod.namespace",
};

const char *files_keep(struct runtime_files *files, const char *text)
{
    if (!text || !text[0])
        return NULL;

    const char *copy = arena_strndup(&files->arena, text, strnlen(text, FIELD_SIZE_LIMIT));

    files->out_of_memory |= !copy;
    return copy;
}

const char *files_path(struct runtime_files *files, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, format);

    const int length = vsnprintf(path, sizeof(path), format, arguments);

    va_end(arguments);
    return length < FIELD_SIZE_LIMIT ? files_keep(files, path) : NULL;
}

void files_add_folder(struct runtime_files *files, struct folder_list *list, const char *path)
{
    files->out_of_memory |= path && !array_push(&list->paths, path);
}

void files_note_place(struct runtime_files *files, struct host_folder within, const char *path,
                      const char *fault)
{
    /* Nothing is tried in a home that is not known. */
    if (!files->places || (within.untrusted && !files->home))
        return;
    if (strcmp(files->host_root, "/") != 0)
        buffer_add_escaped(files->places, files->host_root, ESCAPE_FOR_TERMINAL);
    if (within.untrusted) {
        buffer_add_escaped(files->places, files->home, ESCAPE_FOR_TERMINAL);
        buffer_add_char(files->places, '/');
    }
    buffer_add_escaped(files->places, path, ESCAPE_FOR_TERMINAL);
    buffer_printf(files->places, ": %s\n", fault);
}

static bool read_file(struct runtime_files *files, struct host_folder within, const char *path,
                      struct buffer *out)
{
    const int result = host_file_read(within, path, FILE_SIZE_LIMIT, out);

    files->out_of_memory |= result == -ENOMEM;
    if (result < 0)
        files_note_place(files, within, path, strerror(-result));
    return result == 0;
}

struct json_object *files_read_json(struct runtime_files *files, struct host_folder within,
                                    const char *path)
{
    struct json_object *json = NULL;
    struct buffer text = {0};

    if (path && read_file(files, within, path, &text) &&
        !(json = json_tokener_parse(buffer_text(&text))))
        files_note_place(files, within, path, "not JSON");
    buffer_free(&text);
    return json;
}

DIR *files_list(struct runtime_files *files, struct host_folder within, const char *path)
{
    DIR *folder = path ? host_folder_list(within, path) : NULL;

    if (path && !folder)
        files_note_place(files, within, path, strerror(errno));
    return folder;
}

const char *files_read_setting(struct runtime_files *files, struct host_folder within,
                               const char *path, const char *key)
{
    struct buffer text = {0};
    const char *found = NULL;
    char name[32], value[FIELD_SIZE_LIMIT];

    if (read_file(files, within, path, &text)) {
        for (char *rest = text.bytes; rest && !found;) {
            if (sscanf(strsep(&rest, "\n"), " %31[a-z_] = %*1[\"']%1023[^\"']", name, value) == 2 &&
                strcmp(name, key) == 0)
                found = files_keep(files, value);
        }
    }
    buffer_free(&text);
    return found;
}

/* By the host's own file: this process may have other users, and NSS may wait for a network. */
struct host_folder files_open_home(struct runtime_files *files, uint32_t user)
{
    struct host_folder home = {.fd = -1, .untrusted = true};
    struct buffer text = {0};
    FILE *stream = read_file(files, files->root, "/etc/passwd", &text) && text.length > 0
                       ? fmemopen(text.bytes, text.length, "r")
                       : NULL;
    struct passwd room, *entry;
    char strings[2 * PATH_MAX];

    files->home = NULL;
    while (stream && fgetpwent_r(stream, &room, strings, sizeof(strings), &entry) == 0) {
        if (entry->pw_uid == user && entry->pw_dir) {
            home = host_folder_open_users(files->root, entry->pw_dir);
            files->home = files_keep(files, entry->pw_dir);
            break;
        }
    }
    if (stream && !files->home)
        files_note_place(files, files->root, "/etc/passwd",
                         "its user is not listed, so that user's home is not known");
    if (stream)
        fclose(stream);
    buffer_free(&text);
    return home;
}

const char *files_text(struct json_object *object, const char *key)
{
    struct json_object *value = json_object_object_get(object, key);

    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

static bool is_chosen(const struct runtime_files *files, const char *key)
{
    ARRAY_FOR_EACH(pattern, &files->label_patterns) {
        if (fnmatch(*pattern, key, 0) == 0)
            return true;
    }
    return false;
}

void files_take_labels(struct runtime_files *files, struct json_object *object, field_keys keys,
                       struct cgroup_identity *names)
{
    if (!json_object_is_type(object, json_type_object))
        return;
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (keys && keys[i] && !names->fields[i])
            names->fields[i] = files_keep(files, files_text(object, keys[i]));
        if (kubelet_keys[i] && !names->fields[i])
            names->fields[i] = files_keep(files, files_text(object, kubelet_keys[i]));
    }
    json_object_object_foreach(object, key, value) {
        if (!json_object_is_type(value, json_type_string) || !is_chosen(files, key))
            continue;

        const struct label_entry label = {files_keep(files, key),
                                          files_keep(files, json_object_get_string(value))};

        files->out_of_memory |= label.key && label.value && !array_push(&files->labels, label);
    }
}

static int compare_labels(const void *a, const void *b)
{
    const struct label_entry *first = a, *second = b;
    const int order = strcmp(first->key, second->key);

    return order ? order : strcmp(first->value, second->value);
}

static const char *join_labels(struct runtime_files *files)
{
    const struct label_entry *labels = files->labels.items;
    struct buffer text = {0};

    if (files->labels.count == 0)
        return NULL;
    qsort(files->labels.items, files->labels.count, sizeof(*labels), compare_labels);
    for (size_t i = 0; i < files->labels.count; i++) {
        if (i == 0 || strcmp(labels[i].key, labels[i - 1].key) != 0)
            identity_add_label(&text, labels[i].key, labels[i].value);
    }

    const char *joined = text.failed ? NULL : arena_strdup(&files->arena, text.bytes);

    files->out_of_memory |= !joined;
    buffer_free(&text);
    return joined;
}

/* The empty id marks that the list has been read. */
static const struct listed_entry *listed(const struct runtime_files *files, const char *source,
                                         const char *id)
{
    char key[PATH_MAX];

    snprintf(key, sizeof(key), "%s:%s", source, id);
    return hash_map_get_text(&files->listed, key);
}

void files_add_listed(struct runtime_files *files, const char *source, const char *id,
                      const struct listed_entry *entry)
{
    const char *key = arena_printf(&files->arena, "%s:%s", source, id);
    struct listed_entry *copy = arena_copy(&files->arena, entry, 1, sizeof(*entry));

    files->out_of_memory |= !key || !copy || !hash_map_put_text(&files->listed, key, copy);
}

const struct listed_entry *files_take_listed(const struct runtime_files *files, const char *source,
                                             const char *id, struct cgroup_identity *names)
{
    const struct listed_entry *entry = listed(files, source, id);

    for (size_t i = 0; entry && i < FIELD_COUNT; i++) {
        if (!names->fields[i])
            names->fields[i] = entry->names.fields[i];
    }
    return entry;
}

bool files_begin_list(struct runtime_files *files, const char *source)
{
    if (listed(files, source, ""))
        return false;
    files_add_listed(files, source, "", &(struct listed_entry){0});
    return true;
}

static bool look_up_container(struct runtime_files *files, const struct cgroup_shape *shape,
                              struct cgroup_identity *names)
{
    /* CRI-O's containers are in podman's lists too, with less of a name. */
    static const struct {
        enum container_runtime runtime;
        runtime_reader *look_up;
    } readers[] = {
        {RUNTIME_CONTAINERD, containerd_look_up},
        {RUNTIME_CRIO, crio_look_up},
        {RUNTIME_DOCKER, docker_look_up},
        {RUNTIME_PODMAN, podman_look_up},
    };
    const bool any = shape->runtime == RUNTIME_NONE || shape->runtime == RUNTIME_KUBELET;
    bool found = false;

    for (size_t i = 0; i < LENGTH_OF(readers) && !found; i++) {
        found = (any || shape->runtime == readers[i].runtime) &&
                readers[i].look_up(files, shape, names);
        if (found)
            names->fields[FIELD_RUNTIME] = container_runtime_name(readers[i].runtime);
    }
    if (found && (names->fields[FIELD_POD] || !shape->pod_uid[0]))
        return true;
    if (!shape->pod_uid[0] &&
        (shape->runtime == RUNTIME_DOCKER || shape->runtime == RUNTIME_PODMAN))
        return false;
    if (kubelet_look_up_container(files, shape, names))
        return true;
    /* Its pod at least, until more is known. */
    kubelet_look_up_pod(files, shape, names);
    return found;
}

static void begin_look_up(struct runtime_files *files)
{
    if (!files->root_is_open)
        files->root = host_folder_open_root(files->host_root);
    files->root_is_open = true;
    files->out_of_memory = false;
    files->labels.count = 0;
}

static int end_look_up(struct runtime_files *files, bool found, struct cgroup_identity *names)
{
    names->fields[FIELD_LABELS] = join_labels(files);
    return files->out_of_memory ? -ENOMEM : found;
}

int runtime_files_look_up(struct runtime_files *files, const struct cgroup_shape *shape,
                          struct cgroup_identity *names)
{
    runtime_reader *look_up = shape->kind == IDENTITY_POD ? kubelet_look_up_pod : look_up_container;

    begin_look_up(files);
    return end_look_up(files, look_up(files, shape, names), names);
}

int runtime_files_look_up_task(struct runtime_files *files, const struct cgroup *cgroup,
                               struct cgroup_identity *names)
{
    begin_look_up(files);
    return end_look_up(files, containerd_look_up_task(files, cgroup, names), names);
}

void runtime_files_forget(struct runtime_files *files)
{
    if (files->root_is_open)
        host_folder_close(&files->root);
    array_free(&files->docker_roots.paths);
    array_free(&files->containerd_namespaces.paths);
    files->root_is_open = files->docker_roots.known = files->containerd_namespaces.known = false;
    array_free(&files->labels);
    hash_map_free(&files->listed);
    arena_free(&files->arena);
}
