#include "record/internal.h"

#include <string.h>

#include "cgroup/identity.h"
#include "model/snapshot.h"

enum {
    /* Each path repeats its parent's, so a small file could otherwise fill the memory. */
    PATH_BYTES_LIMIT = 256 << 20,
};

enum entry_flag {
    ENTRY_RETIRED = 1,
    ENTRY_HELD_CONTAINER = 2,
};

struct entry {
    uint64_t id, parent_id, born_ns, died_ns;
    const char *name;
    bool retired, held_container;
    struct cgroup_identity identity; /* of kind 0 if there is none */
};

void identity_encode(struct buffer *out, const struct cgroup_identity *identity)
{
    put_number(out, identity ? identity->kind : 0);
    if (!identity)
        return;
    put_number(out, FIELD_COUNT);
    for (uint32_t i = 0; i < FIELD_COUNT; i++)
        put_text(out, identity->fields[i]);
}

void identity_decode(struct cursor *in, struct cgroup_identity *identity)
{
    identity->kind = take_at_most(in, IDENTITY_LAST);

    const uint64_t count = identity->kind ? take_number(in) : 0;

    for (uint64_t i = 0; i < count && !in->failed; i++) {
        const char *text = take_text(in);

        if (i < FIELD_COUNT)
            identity->fields[i] = text[0] ? text : NULL;
    }
}

static void put_cgroup(struct buffer *out, const struct cgroup *cgroup)
{
    put_number(out, cgroup->id);
    put_number(out, cgroup->parent ? cgroup->parent->id : 0);
    put_text(out, cgroup->name);
    put_number(out, cgroup->born_ns);
    put_number(out, cgroup->died_ns);
    put_number(out, (cgroup->retired ? ENTRY_RETIRED : 0) |
                        (cgroup->held_container ? ENTRY_HELD_CONTAINER : 0));
    identity_encode(out, cgroup->identity);
}

static struct entry take_entry(struct cursor *in)
{
    struct entry entry = {0};

    entry.id = take_number(in);
    entry.parent_id = take_number(in);
    entry.name = take_text(in);
    entry.born_ns = take_number(in);
    entry.died_ns = take_number(in);

    const uint64_t flags = take_number(in);

    entry.retired = flags & ENTRY_RETIRED;
    entry.held_container = flags & ENTRY_HELD_CONTAINER;
    identity_decode(in, &entry.identity);
    cursor_require(in, entry.id != OWNER_HOST && entry.id < OWNER_OUTSIDE);
    cursor_require(in, entry.parent_id ? entry.name[0] && !strchr(entry.name, '/')
                                       : !entry.name[0] && !entry.retired);
    return entry;
}

void tree_delta_add(struct tree_delta *delta, const struct cgroup_tree *tree, bool whole)
{
    delta->present = true;
    delta->partial = tree->partial;
    delta->count += whole ? tree->by_id.count : tree->changes.count;
    if (whole) {
        for (const struct cgroup *at = tree->root; at; at = cgroup_next(tree->root, at))
            put_cgroup(&delta->entries, at);
        return;
    }
    ARRAY_FOR_EACH(change, &tree->changes)
        put_cgroup(&delta->entries, *change);
}

void tree_delta_flush(struct tree_delta *delta, struct buffer *out)
{
    if (!delta->present)
        return;
    put_number(out, delta->partial);
    put_number(out, delta->count);
    buffer_add(out, buffer_text(&delta->entries), delta->entries.length);
    buffer_free_scratch(&delta->entries, out);
    *delta = (struct tree_delta){0};
}

void tree_encode(struct buffer *out, const struct cgroup_tree *tree)
{
    struct tree_delta whole = {0};

    tree_delta_add(&whole, tree, true);
    tree_delta_flush(&whole, out);
}

static int check_path_bytes(const struct tree_copy *copy, struct error *err)
{
    if (copy->path_bytes > PATH_BYTES_LIMIT)
        return error_input(err,
                           "the paths of its cgroups are longer than the limit of %d MiB in all",
                           PATH_BYTES_LIMIT >> 20);
    return 0;
}

static int add_cgroup(struct tree_copy *copy, struct cursor *in, const struct entry *entry,
                      struct cgroup **out, struct error *err)
{
    struct cgroup *parent = cgroup_tree_find(&copy->tree, entry->parent_id);

    if (!cursor_require(in, parent ? parent->depth < CGROUP_DEPTH_LIMIT
                                   : !entry->parent_id && !copy->tree.root))
        return 0;
    *out = cgroup_tree_add(&copy->tree, parent, entry->id, entry->name, entry->born_ns);
    if (!*out)
        return error_no_memory(err);
    copy->path_bytes += strlen((*out)->path);
    return check_path_bytes(copy, err);
}

/* `budget` is how many cgroups this frame may still touch: each that changed has an entry. */
static int rename_cgroup(struct tree_copy *copy, struct cursor *in, struct cgroup *cgroup,
                         const char *name, uint64_t *budget, struct error *err)
{
    uint64_t count = 0;

    for (const struct cgroup *at = cgroup; at; at = cgroup_next(cgroup, at))
        count++;
    if (!cursor_require(in, count <= *budget))
        return 0;
    *budget -= count;
    copy->path_bytes += count * strlen(name) - count * strlen(cgroup->name);

    const int result = check_path_bytes(copy, err);

    if (result == 0 && !cgroup_tree_rename(&copy->tree, cgroup, name))
        return error_no_memory(err);
    return result;
}

static int update_cgroup(struct tree_copy *copy, struct cgroup *cgroup, const struct entry *entry,
                         struct error *err)
{
    const struct cgroup_identity *identity = entry->identity.kind ? &entry->identity : NULL;
    struct cgroup_identity *own = identity ? cgroup_identity_copy(identity) : NULL;

    if (identity && !own)
        return error_no_memory(err);
    cgroup_tree_identify(&copy->tree, cgroup, own);
    /* Descendants have entries, and times, of their own. */
    cgroup->born_ns = entry->born_ns;
    cgroup->died_ns = entry->died_ns;
    cgroup->held_container |= entry->held_container;
    if (entry->retired && !array_push(&copy->retiring, cgroup))
        return error_no_memory(err);
    return 0;
}

static int apply_entry(struct tree_copy *copy, struct cursor *in, uint64_t *budget,
                       struct error *err)
{
    const struct entry entry = take_entry(in);
    struct cgroup *cgroup = cgroup_tree_find(&copy->tree, entry.id);
    int result = 0;

    if (in->failed)
        return 0;
    if (!cgroup)
        result = add_cgroup(copy, in, &entry, &cgroup, err);
    else if (cursor_require(in, entry.parent_id == (cgroup->parent ? cgroup->parent->id : 0)) &&
             strcmp(cgroup->name, entry.name) != 0)
        result = rename_cgroup(copy, in, cgroup, entry.name, budget, err);
    return result < 0 || !cgroup || in->failed ? result : update_cgroup(copy, cgroup, &entry, err);
}

int tree_decode(struct tree_copy *copy, struct cursor *in, struct error *err)
{
    struct cgroup_tree *tree = &copy->tree;
    int result = 0;

    ARRAY_FOR_EACH(change, &tree->changes)
        copy->path_bytes -= (*change)->retired ? strlen((*change)->path) : 0;
    cgroup_tree_settle(tree);
    copy->retiring.count = 0;
    tree->partial = take_at_most(in, 1);

    const uint32_t count = take_at_most(in, (uint32_t)in->left);
    /* A cgroup's path changes once for each ancestor that was renamed. */
    uint64_t budget = (uint64_t)count * CGROUP_DEPTH_LIMIT;

    for (uint32_t i = 0; i < count && result == 0 && !in->failed; i++)
        result = apply_entry(copy, in, &budget, err);
    /* Last, since a cgroup that came and went within one snapshot may have had children. */
    ARRAY_FOR_EACH(cgroup, &copy->retiring)
        cgroup_tree_retire(tree, *cgroup);
    if (result == 0)
        cursor_require(in, tree->root != NULL);
    return result;
}

void tree_copy_free(struct tree_copy *copy)
{
    cgroup_tree_free(&copy->tree);
    array_free(&copy->retiring);
    copy->path_bytes = 0;
}
