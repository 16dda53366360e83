/* The cgroup tree as bytes: for a snapshot's frame, and for the state that `serve` saves. */
#pragma once

#include "cgroup/tree.h"
#include "record/frame.h"

/* All of it. */
void tree_encode(struct buffer *out, const struct cgroup_tree *tree);

/* A zeroed copy is empty. */
struct tree_copy {
    struct cgroup_tree tree;
    uint64_t path_bytes;
    ARRAY(struct cgroup *) retiring;
};

/* Settles the changes before, and makes the next ones. Nonsense fails the cursor. */
int tree_decode(struct tree_copy *copy, struct cursor *in, struct error *err);

void tree_copy_free(struct tree_copy *copy);

/* `identity` may be NULL. */
void identity_encode(struct buffer *out, const struct cgroup_identity *identity);

/* Into a zeroed one, whose kind stays 0 if there is none. Its texts are the cursor's. */
void identity_decode(struct cursor *in, struct cgroup_identity *identity);
