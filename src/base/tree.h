/* base/tree.h: a sorted set of shared values whose copies cost nothing. A change copies only the
 * path that leads to it, and not even that where no other copy can see it. A zeroed tree is empty.
 *
 * Values start with a struct shared and hold their own keys.
 * Threads: each copy belongs to one thread at a time, or is read by many and changed by none. */
#pragma once

#include "base/shared.h"

struct tree {
    struct tree_node *root;
    size_t count;
};

/* Negative, zero or positive as `key` sorts before, with or after the value. */
typedef int tree_compare(const void *key, const void *value);

struct tree tree_copy(const struct tree *tree);
void tree_free(struct tree *tree);

/* True of a copy until either changes. */
static inline bool tree_is_same(const struct tree *a, const struct tree *b) {
    return a->root == b->root;
}

const void *tree_find(const struct tree *tree, tree_compare *compare, const void *key);
/* Adds the value, or replaces the one with its key. */
void tree_put_take(struct tree *tree, tree_compare *compare, const void *key, const void *value);
/* Does nothing if the key is absent. */
void tree_remove(struct tree *tree, tree_compare *compare, const void *key);
/* The value with that key, or NULL, in a form that may be changed in place until the tree is next
 * copied: if another owner could see it, `clone` first makes this tree one of its own. */
void *tree_edit(struct tree *tree, tree_compare *compare, const void *key,
                void *(*clone)(const void *value));

/* An AVL tree of this height would hold more values than there are bytes of memory. */
enum { TREE_MAX_HEIGHT = 64 };

struct tree_cursor {
    int depth;
    const struct tree_node *pending[TREE_MAX_HEIGHT];
};

/* Starts at the first value that does not sort before `key`; without `compare`, at the first. */
struct tree_cursor tree_seek(const struct tree *tree, tree_compare *compare, const void *key);
/* The next value in order, or NULL. */
const void *tree_next(struct tree_cursor *cursor);

/* Declares `item` and visits each value in order. The tree must not change meanwhile. */
#define TREE_EACH(tree, type, item)                                                                \
    for (struct tree_cursor item##_cursor = tree_seek(tree, NULL, NULL); item##_cursor.depth >= 0; \
         item##_cursor.depth = -1)                                                                 \
        for (const __typeof__(type) *item; ((item) = tree_next(&item##_cursor));)

/* Calls `visit`, in order, for each key whose value was added (`before` is NULL), removed (`after`
 * is NULL) or replaced. It skips what the trees share, so the cost follows the difference.
 * `order` compares two values. */
void tree_diff(const struct tree *before, const struct tree *after,
               int (*order)(const void *a, const void *b),
               void (*visit)(void *context, const void *before, const void *after), void *context);
