/* Starts a watch from the tree that an earlier process knew. */
#include <unistd.h>

#include "cgroup/identity.h"
#include "cgroup/namer.h"
#include "cgroup/watch.h"

/* A runtime's files go with its container, so one that is gone keeps the names that it had. */
static int identify(struct cgroup_watch *watch, struct cgroup *cgroup, const struct cgroup *known)
{
    const int folder = known->identity ? cgroup_watch_open_folder(watch, cgroup) : -1;

    cgroup->held_container = known->held_container;
    if (folder >= 0)
        close(folder);
    if (folder != -ENOENT)
        return cgroup_namer_visit(watch->namer, &watch->tree, cgroup, watch->batch_ns);

    struct cgroup_identity *identity = cgroup_identity_copy(known->identity);

    cgroup_tree_identify(&watch->tree, cgroup, identity);
    return identity ? 0 : -ENOMEM;
}

int cgroup_watch_adopt(struct cgroup_watch *watch, const struct cgroup_tree *tree,
                       struct error *err)
{
    const struct cgroup *root = tree->root;

    watch->batch_ns = clock_now_ns();
    for (const struct cgroup *at = cgroup_next(root, root); at; at = cgroup_next(root, at)) {
        struct cgroup *parent = cgroup_tree_find(&watch->tree, at->parent->id);
        struct cgroup *cgroup =
            cgroup_tree_add(&watch->tree, parent, at->id, at->name, at->born_ns);

        if (!cgroup || identify(watch, cgroup, at) < 0 ||
            (at->died_ns && cgroup_watch_remove(watch, cgroup, at->died_ns) < 0))
            return error_no_memory(err);
    }
    return 0;
}
