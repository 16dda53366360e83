/* The parts of the namer: paths, the host's files, and one reader for each runtime. */
#pragma once

#include <dirent.h>
#include <limits.h>

#include "base/arena.h"
#include "base/hash_map.h"
#include "cgroup/identity.h"

/* What a cgroup's path alone says about it. This touches no file. */

enum container_runtime {
    RUNTIME_NONE,
    RUNTIME_DOCKER,
    RUNTIME_PODMAN,
    RUNTIME_CONTAINERD,
    RUNTIME_CRIO,
    RUNTIME_KUBELET, /* a pod, or a container in one whose path does not name its runtime */
    RUNTIME_LXC,
    RUNTIME_NSPAWN,
    RUNTIME_ECS,
    RUNTIME_NOMAD,
    RUNTIME_LIBVIRT,
    RUNTIME_SLURM,
};

enum {
    CONTAINER_ID_LENGTH = 64,
    POD_UID_LENGTH = 36,
};

/* A text that the path does not hold is empty. */
struct cgroup_shape {
    enum identity_kind kind; /* 0 if the path proves none */
    enum container_runtime runtime;
    /* Where `kind` is not IDENTITY_CONTAINER, only a runtime's files can tell that it is one. */
    char container_id[CONTAINER_ID_LENGTH + 1];
    char pod_uid[POD_UID_LENGTH + 1]; /* of the pod that it is, or is directly in */
    /* For the runtimes that put them in the path. */
    char name[NAME_MAX + 1], id[NAME_MAX + 1], task[NAME_MAX + 1];
    char unit[NAME_MAX + 1];
    bool rootless; /* it is below the service manager of `user` */
    uint32_t user;
};

void cgroup_shape_read(struct cgroup_shape *out, const char *path);

/* NULL for RUNTIME_NONE. */
const char *container_runtime_name(enum container_runtime runtime);

/*
 * Other programs' files below the host's root. Links are followed as the host would follow them,
 * and only regular files are read, so that a FIFO cannot stop the reader.
 */

struct host_folder {
    int fd; /* negative if it is not there; then nothing in it is either */
    /* An ordinary user can write there, so links are refused: one could lead to a device. */
    bool untrusted;
};

struct host_folder host_folder_open_root(const char *host_root);

/* A folder that a user owns, such as a home, at a path that the administrator chose. */
struct host_folder host_folder_open_users(struct host_folder root, const char *path);

void host_folder_close(struct host_folder *folder);

/* Replaces the contents of `out`. Returns 0 or a negative errno; -EFBIG past `limit`. */
int host_file_read(struct host_folder folder, const char *path, size_t limit, struct buffer *out);

/* For readdir() and closedir(). NULL with errno set on failure. */
DIR *host_folder_list(struct host_folder folder, const char *path);

/*
 * Look-ups in the files that runtimes keep. They ask no daemon, and a file that is missing,
 * unreadable or half written is no failure.
 */

struct json_object;

struct label_entry {
    const char *key, *value;
};

struct folder_list {
    ARRAY(const char *) paths;
    bool known;
};

struct runtime_files {
    const char *host_root;
    ARRAY(const char *) label_patterns;
    struct buffer *places; /* if not NULL, it gets a line for each file that could not be read */

    /* Found once, and kept until runtime_files_forget(), like the texts that look-ups give. */
    struct folder_list docker_roots, containerd_namespaces;
    struct hash_map listed;
    struct arena arena;
    struct host_folder root;
    bool root_is_open;

    /* During a look-up. */
    const char *home; /* the path of the untrusted folder that is open */
    ARRAY(struct label_entry) labels;
    bool out_of_memory;
};

/*
 * Fills the fields of `names` that the files know of a pod or of a container's id. Returns 1 if it
 * was found, 0 if looking again later may give more, or -ENOMEM.
 */
int runtime_files_look_up(struct runtime_files *files, const struct cgroup_shape *shape,
                          struct cgroup_identity *names);

/* The same for a cgroup of any name, which may be that of a task of containerd. 0 is final. */
int runtime_files_look_up_task(struct runtime_files *files, const struct cgroup *cgroup,
                               struct cgroup_identity *names);

/* Frees what look-ups have left. It can be used again. */
void runtime_files_forget(struct runtime_files *files);

/* Each runtime's reader says whether it found the container. */
typedef bool runtime_reader(struct runtime_files *files, const struct cgroup_shape *shape,
                            struct cgroup_identity *names);

runtime_reader docker_look_up, podman_look_up, containerd_look_up, crio_look_up;
runtime_reader kubelet_look_up_container, kubelet_look_up_pod;

bool containerd_look_up_task(struct runtime_files *files, const struct cgroup *cgroup,
                             struct cgroup_identity *names);

/* Docker's data root by what it told containerd about this container, or NULL. */
const char *containerd_find_docker_root(struct runtime_files *files, const char *id);

/* What the readers share. Texts and paths are in the arena; NULL stands for none, in and out. */

/* The labels or annotations in which a runtime keeps each field. */
typedef const char *const field_keys[FIELD_COUNT];

const char *files_keep(struct runtime_files *files, const char *text);
const char *files_path(struct runtime_files *files, const char *format, ...) PRINTF_LIKE(2, 3);
void files_add_folder(struct runtime_files *files, struct folder_list *list, const char *path);
void files_note_place(struct runtime_files *files, struct host_folder within, const char *path,
                      const char *fault);
struct json_object *files_read_json(struct runtime_files *files, struct host_folder within,
                                    const char *path);
DIR *files_list(struct runtime_files *files, struct host_folder within, const char *path);

/* The first `KEY = "VALUE"` of a TOML file. */
const char *files_read_setting(struct runtime_files *files, struct host_folder within,
                               const char *path, const char *key);

struct host_folder files_open_home(struct runtime_files *files, uint32_t user);
const char *files_text(struct json_object *object, const char *key);

/* From an object of labels: the fields that `keys` and the kubelet name, and the chosen labels. */
void files_take_labels(struct runtime_files *files, struct json_object *object, field_keys keys,
                       struct cgroup_identity *names);

/* Where one file lists all containers, it is read once into entries under a `source`. */
struct listed_entry {
    struct cgroup_identity names;
    const char *folder;
};

/* True the first time that it is asked about a source. */
bool files_begin_list(struct runtime_files *files, const char *source);
void files_add_listed(struct runtime_files *files, const char *source, const char *id,
                      const struct listed_entry *entry);
/* Fills the fields that `names` lacks. NULL if the source has no such entry. */
const struct listed_entry *files_take_listed(const struct runtime_files *files, const char *source,
                                             const char *id, struct cgroup_identity *names);
