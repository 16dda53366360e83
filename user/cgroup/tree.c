#include "cgroup/tree.h"

#include <string.h>

#include "cgroup/identity.h"

/* Cannot fail: cgroup_tree_add() keeps room in `changes` for every cgroup. */
static void note_change(struct cgroup_tree *tree, struct cgroup *cgroup)
{
    if (!cgroup->changed)
        tree->changes.items[tree->changes.count++] = cgroup;
    cgroup->changed = true;
}

static bool set_path(struct cgroup *cgroup, const char *name)
{
    const char *above = cgroup->depth > 1 ? cgroup->parent->path : "";
    const size_t above_length = strlen(above);
    const size_t name_size = strlen(name) + 1;
    char *path = malloc(above_length + 1 + name_size);

    if (!path)
        return false;

    char *slash = mempcpy(path, above, above_length);

    *slash = '/';
    memcpy(slash + 1, name, name_size);
    free(cgroup->path);
    cgroup->path = path;
    cgroup->name = slash + 1;
    return true;
}

static void free_cgroup(struct cgroup *cgroup)
{
    free(cgroup->identity);
    free(cgroup->path);
    free(cgroup);
}

struct cgroup *cgroup_tree_find(const struct cgroup_tree *tree, uint64_t id)
{
    return hash_map_get(&tree->by_id, id);
}

struct cgroup *cgroup_tree_find_path(const struct cgroup_tree *tree, const char *path)
{
    struct cgroup *at = tree->root;

    for (path += strspn(path, "/"); at && *path; path += strspn(path, "/")) {
        const size_t length = strcspn(path, "/");

        at = at->first_child;
        while (at && (at->died_ns || strncmp(at->name, path, length) != 0 || at->name[length]))
            at = at->next_sibling;
        path += length;
    }
    return at;
}

struct cgroup *cgroup_tree_add(struct cgroup_tree *tree, struct cgroup *parent, uint64_t id,
                               const char *name, uint64_t born_ns)
{
    struct cgroup *cgroup = malloc(sizeof(*cgroup));

    if (!cgroup)
        return NULL;
    *cgroup = (struct cgroup){
        .id = id,
        .parent = parent,
        .depth = parent ? parent->depth + 1 : 0,
        .born_ns = born_ns,
    };
    if (!set_path(cgroup, parent ? name : "") ||
        !array_reserve(&tree->changes, tree->by_id.count + 1) ||
        !hash_map_put(&tree->by_id, id, cgroup)) {
        free_cgroup(cgroup);
        return NULL;
    }
    if (parent) {
        cgroup->next_sibling = parent->first_child;
        if (parent->first_child)
            parent->first_child->previous_sibling = cgroup;
        parent->first_child = cgroup;
    } else {
        tree->root = cgroup;
    }
    note_change(tree, cgroup);
    return cgroup;
}

bool cgroup_tree_rename(struct cgroup_tree *tree, struct cgroup *cgroup, const char *name)
{
    for (struct cgroup *at = cgroup; at; at = cgroup_next(cgroup, at)) {
        if (!set_path(at, at == cgroup ? name : at->name))
            return false;
        note_change(tree, at);
    }
    return true;
}

void cgroup_tree_identify(struct cgroup_tree *tree, struct cgroup *cgroup,
                          struct cgroup_identity *identity)
{
    free(cgroup->identity);
    cgroup->identity = identity;
    note_change(tree, cgroup);
    for (struct cgroup *at = cgroup->parent; at && cgroup_is_container(cgroup); at = at->parent)
        at->held_container = true;
}

void cgroup_tree_mark_dead(struct cgroup_tree *tree, struct cgroup *cgroup, uint64_t died_ns)
{
    for (struct cgroup *at = cgroup; at; at = cgroup_next(cgroup, at)) {
        if (!at->died_ns) {
            at->died_ns = died_ns;
            note_change(tree, at);
        }
    }
}

void cgroup_tree_retire(struct cgroup_tree *tree, struct cgroup *cgroup)
{
    if (cgroup->retired)
        return;
    for (struct cgroup *at = cgroup; at; at = cgroup_next(cgroup, at)) {
        at->retired = true;
        note_change(tree, at);
    }
}

static void unlink_cgroup(struct cgroup_tree *tree, const struct cgroup *cgroup)
{
    if (cgroup->next_sibling)
        cgroup->next_sibling->previous_sibling = cgroup->previous_sibling;
    if (cgroup->previous_sibling)
        cgroup->previous_sibling->next_sibling = cgroup->next_sibling;
    else if (cgroup->parent)
        cgroup->parent->first_child = cgroup->next_sibling;
    else
        tree->root = NULL;
    hash_map_remove(&tree->by_id, cgroup->id);
}

void cgroup_tree_settle(struct cgroup_tree *tree)
{
    /* Two passes, since a parent may come before its children. */
    ARRAY_FOR_EACH(change, &tree->changes) {
        (*change)->changed = false;
        if ((*change)->retired)
            unlink_cgroup(tree, *change);
    }
    ARRAY_FOR_EACH(change, &tree->changes) {
        if ((*change)->retired)
            free_cgroup(*change);
    }
    tree->changes.count = 0;
}

struct cgroup *cgroup_next(const struct cgroup *top, const struct cgroup *at)
{
    if (at->first_child)
        return at->first_child;
    for (; at != top; at = at->parent) {
        if (at->next_sibling)
            return at->next_sibling;
    }
    return NULL;
}

void cgroup_tree_free(struct cgroup_tree *tree)
{
    HASH_MAP_FOR_EACH(entry, &tree->by_id)
        free_cgroup(entry->value);
    hash_map_free(&tree->by_id);
    array_free(&tree->changes);
    *tree = (struct cgroup_tree){0};
}
