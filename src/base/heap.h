/* base/heap.h: items ordered by a deadline, earliest first, with their nodes inside them. Equal
 * deadlines leave in the order they were set. A zeroed heap is empty; a zeroed node is in none. */
#pragma once

#include "base/array.h"

struct heap_node {
    int64_t deadline;
    uint64_t sequence;
    size_t position; /* One more than its index, so that 0 means "not in a heap". */
};

struct heap {
    ARRAY(struct heap_node *) nodes;
    uint64_t next_sequence;
};

void heap_free(struct heap *heap);
/* Adds the node, or moves it if it is there already. */
void heap_set(struct heap *heap, struct heap_node *node, int64_t deadline);
/* Does nothing for a node that is not in the heap. */
void heap_remove(struct heap *heap, struct heap_node *node);

static inline bool heap_node_is_set(const struct heap_node *node) { return node->position > 0; }

static inline struct heap_node *heap_first(const struct heap *heap) {
    return heap->nodes.count > 0 ? heap->nodes.items[0] : NULL;
}
