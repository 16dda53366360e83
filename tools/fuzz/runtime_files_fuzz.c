/* The input stands for one of the files that runtimes keep; its first byte says which. */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "cgroup/identity.h"
#include "cgroup/namer.h"

#define ID    "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define TASKS "run/containerd/io.containerd.runtime.v2.task/"

static const char *const files[] = {
    "var/lib/docker/containers/" ID "/config.v2.json",
    TASKS "default/" ID "/config.json",
    TASKS "default/web/config.json",
    TASKS "moby/" ID "/config.json",
    "var/lib/containers/storage/overlay-containers/containers.json",
    "run/containers/storage/overlay-containers/" ID "/userdata/config.json",
    "etc/containerd/config.toml",
    "etc/docker/daemon.json",
};

static char root[] = "/tmp/cgtally-fuzz.XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static int create_with_folders(char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    for (char *slash = path; fd < 0 && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
        if (!strchr(slash + 1, '/'))
            fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    }
    return fd;
}

static void name_cgroups(void)
{
    static const char *const labels[] = {"*"};
    static const char *const names[] = {ID, "web", "ctr-web.scope"};
    struct cgroup_namer *namer = cgroup_namer_new(
        &(struct naming_options){.host_root = root, .labels = labels, .label_count = 1});
    struct cgroup_tree tree = {0};
    struct identity_label label;

    cgroup_tree_add(&tree, NULL, 1, "", 0);
    for (size_t i = 0; i < LENGTH_OF(names); i++) {
        struct cgroup *cgroup = cgroup_tree_add(&tree, tree.root, i + 2, names[i], 0);

        cgroup_namer_visit(namer, &tree, cgroup, 0);
        identity_find_label(cgroup->identity, "team", &label);
    }
    cgroup_namer_free(namer);
    cgroup_tree_free(&tree);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool has_root;
    char path[512];

    if (size == 0)
        return 0;
    if (!has_root && (!mkdtemp(root) || atexit(remove_root) != 0))
        abort();
    has_root = true;
    snprintf(path, sizeof(path), "%s/%s", root, files[data[0] % LENGTH_OF(files)]);

    const int fd = create_with_folders(path);

    if (fd < 0 || file_write_all(fd, data + 1, size - 1) < 0)
        abort();
    close(fd);
    name_cgroups();
    unlink(path);
    return 0;
}
