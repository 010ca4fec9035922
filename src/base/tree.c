#include "base/tree.h"

struct tree_node {
    struct shared shared;
    struct tree_node *child[2]; /* Lesser, greater. */
    const void *value;
    int height;
};

static void node_destroy(void *value) {
    struct tree_node *node = value;
    shared_unref(node->child[0]);
    shared_unref(node->child[1]);
    shared_unref(node->value);
    free(node);
}

static struct tree_node *node_new_take(const void *value) {
    struct tree_node *node = NEW(struct tree_node);
    shared_init(&node->shared, node_destroy);
    node->value = value;
    node->height = 1;
    return node;
}

/* Makes the node in `slot` safe to change. The slot itself must be so already. */
static struct tree_node *own(struct tree_node **slot) {
    struct tree_node *node = *slot;
    ASSERT(node);
    if (shared_is_unique(node))
        return node;
    struct tree_node *copy = node_new_take(shared_ref(node->value));
    copy->child[0] = shared_ref(node->child[0]);
    copy->child[1] = shared_ref(node->child[1]);
    copy->height = node->height;
    shared_unref(node);
    return *slot = copy;
}

static int height(const struct tree_node *node) { return node ? node->height : 0; }

static void update_height(struct tree_node *node) {
    node->height = 1 + MAX(height(node->child[0]), height(node->child[1]));
}

/* Lifts the child on `side` into its parent's place. */
static void rotate(struct tree_node **slot, int side) {
    struct tree_node *parent = own(slot), *child = own(&parent->child[side]);
    parent->child[side] = child->child[!side];
    child->child[!side] = parent;
    update_height(parent);
    update_height(child);
    *slot = child;
}

static void rebalance(struct tree_node **slot) {
    struct tree_node *node = *slot;
    int lean = height(node->child[1]) - height(node->child[0]), side = lean > 0;
    if (abs(lean) < 2) {
        update_height(node);
        return;
    }
    const struct tree_node *heavy = node->child[side];
    ASSERT(heavy);
    if (height(heavy->child[!side]) > height(heavy->child[side]))
        rotate(&node->child[side], !side);
    rotate(slot, side);
}

struct tree tree_copy(const struct tree *tree) {
    return (struct tree){shared_ref(tree->root), tree->count};
}

void tree_free(struct tree *tree) {
    shared_unref(tree->root);
    *tree = (struct tree){0};
}

const void *tree_find(const struct tree *tree, tree_compare *compare, const void *key) {
    for (const struct tree_node *node = tree->root; node;) {
        int order = compare(key, node->value);
        if (order == 0)
            return node->value;
        node = node->child[order > 0];
    }
    return NULL;
}

/* Returns whether the key is new. */
static bool put(struct tree_node **slot, tree_compare *compare, const void *key,
                const void *value) {
    if (!*slot) {
        *slot = node_new_take(value);
        return true;
    }
    struct tree_node *node = own(slot);
    int order = compare(key, node->value);
    if (order == 0) {
        shared_unref(node->value);
        node->value = value;
        return false;
    }
    bool is_new = put(&node->child[order > 0], compare, key, value);
    rebalance(slot);
    return is_new;
}

void tree_put_take(struct tree *tree, tree_compare *compare, const void *key, const void *value) {
    tree->count += put(&tree->root, compare, key, value);
}

/* Replaces a node that has at most one child by that child, and returns its value. */
static const void *unlink_node(struct tree_node **slot) {
    struct tree_node *node = *slot;
    const void *value = node->value;
    *slot = node->child[node->child[0] == NULL];
    free(node);
    return value;
}

static const void *take_least(struct tree_node **slot) {
    struct tree_node *node = own(slot);
    if (!node->child[0])
        return unlink_node(slot);
    const void *value = take_least(&node->child[0]);
    rebalance(slot);
    return value;
}

/* Returns the value, which must be there. */
static const void *take(struct tree_node **slot, tree_compare *compare, const void *key) {
    struct tree_node *node = own(slot);
    int order = compare(key, node->value);
    const void *value = node->value;
    if (order != 0)
        value = take(&node->child[order > 0], compare, key);
    else if (node->child[0] && node->child[1])
        node->value = take_least(&node->child[1]);
    else
        return unlink_node(slot);
    rebalance(slot);
    return value;
}

void tree_remove(struct tree *tree, tree_compare *compare, const void *key) {
    if (!tree_find(tree, compare, key))
        return;
    shared_unref(take(&tree->root, compare, key));
    tree->count--;
}

void *tree_edit(struct tree *tree, tree_compare *compare, const void *key,
                void *(*clone)(const void *value)) {
    for (struct tree_node **slot = &tree->root; *slot;) {
        struct tree_node *node = own(slot);
        int order = compare(key, node->value);
        if (order != 0) {
            slot = &node->child[order > 0];
            continue;
        }
        if (!shared_is_unique(node->value)) {
            const void *original = node->value;
            node->value = clone(original);
            shared_unref(original);
        }
        return (void *)node->value;
    }
    return NULL;
}

struct tree_cursor tree_seek(const struct tree *tree, tree_compare *compare, const void *key) {
    struct tree_cursor cursor = {0};
    for (const struct tree_node *node = tree->root; node;) {
        bool is_before_key = compare && compare(key, node->value) > 0;
        if (!is_before_key)
            cursor.pending[cursor.depth++] = node;
        node = node->child[is_before_key];
    }
    return cursor;
}

const void *tree_next(struct tree_cursor *cursor) {
    if (cursor->depth <= 0)
        return NULL;
    const struct tree_node *current = cursor->pending[--cursor->depth];
    for (const struct tree_node *node = current->child[1]; node; node = node->child[0])
        cursor->pending[cursor->depth++] = node;
    return current->value;
}

/* An in-order walk that has not yet entered `subtree`, which comes before all that is pending. */
struct lazy_walk {
    const struct tree_node *subtree;
    struct tree_cursor cursor;
};

static void walk_enter(struct lazy_walk *walk) {
    ASSERT(walk->subtree);
    walk->cursor.pending[walk->cursor.depth++] = walk->subtree;
    walk->subtree = walk->subtree->child[0];
}

static const void *walk_peek(const struct lazy_walk *walk) {
    return walk->cursor.depth > 0 ? walk->cursor.pending[walk->cursor.depth - 1]->value : NULL;
}

static void walk_pass(struct lazy_walk *walk) {
    walk->subtree = walk->cursor.pending[--walk->cursor.depth]->child[1];
}

void tree_diff(const struct tree *before, const struct tree *after,
               int (*order)(const void *a, const void *b),
               void (*visit)(void *context, const void *before, const void *after), void *context) {
    struct lazy_walk old = {.subtree = before->root}, new = {.subtree = after->root};
    for (;;) {
        while (old.subtree != new.subtree) /* Enter the taller until both are at a shared one. */
            walk_enter(height(old.subtree) >= height(new.subtree) ? &old : &new);
        old.subtree = new.subtree = NULL;

        const void *old_value = walk_peek(&old), *new_value = walk_peek(&new);
        if (!old_value && !new_value)
            return;
        int side = !old_value ? 1 : !new_value ? -1 : order(old_value, new_value);
        if (side <= 0)
            walk_pass(&old);
        if (side >= 0)
            walk_pass(&new);
        if (old_value != new_value)
            visit(context, side <= 0 ? old_value : NULL, side >= 0 ? new_value : NULL);
    }
}
