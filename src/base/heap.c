#include "base/heap.h"

void heap_free(struct heap *heap) { ARRAY_FREE(&heap->nodes); }

static bool comes_before(const struct heap_node *a, const struct heap_node *b) {
    return a->deadline != b->deadline ? a->deadline < b->deadline : a->sequence < b->sequence;
}

static void put(struct heap *heap, size_t index, struct heap_node *node) {
    heap->nodes.items[index] = node;
    node->position = index + 1;
}

/* Puts `node` in the hole at `index`, then moves it up or down to where it belongs. */
static void settle(struct heap *heap, size_t index, struct heap_node *node) {
    struct heap_node **nodes = heap->nodes.items;
    while (index > 0 && comes_before(node, nodes[(index - 1) / 2])) {
        put(heap, index, nodes[(index - 1) / 2]);
        index = (index - 1) / 2;
    }
    for (size_t child = 2 * index + 1; child < heap->nodes.count; child = 2 * index + 1) {
        if (child + 1 < heap->nodes.count && comes_before(nodes[child + 1], nodes[child]))
            child++;
        if (!comes_before(nodes[child], node))
            break;
        put(heap, index, nodes[child]);
        index = child;
    }
    put(heap, index, node);
}

void heap_set(struct heap *heap, struct heap_node *node, int64_t deadline) {
    if (!heap_node_is_set(node)) {
        ARRAY_PUSH(&heap->nodes, node);
        node->position = heap->nodes.count;
    }
    node->deadline = deadline;
    node->sequence = heap->next_sequence++;
    settle(heap, node->position - 1, node);
}

void heap_remove(struct heap *heap, struct heap_node *node) {
    if (!heap_node_is_set(node))
        return;
    struct heap_node *last = heap->nodes.items[--heap->nodes.count];
    if (last != node)
        settle(heap, node->position - 1, last);
    node->position = 0;
}
