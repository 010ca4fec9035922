/* Open addressing, with linear probing. */
#include "tier/metadata/segment_index.h"

#include "base/table.h"

static size_t home_of(const struct segment_index *index, struct uuid id) {
    unsigned hash;
    HASH_VALUE(id.bytes, sizeof(id.bytes), hash);
    return hash & (index->capacity - 1);
}

/* Where the id is, or else where it would go. */
static size_t slot_of(const struct segment_index *index, struct uuid id) {
    size_t slot = home_of(index, id);
    while (index->slots[slot] && !uuid_equal(index->slots[slot]->id, id))
        slot = (slot + 1) & (index->capacity - 1);
    return slot;
}

const struct remote_segment *segment_index_find(const struct segment_index *index, struct uuid id) {
    return index->count > 0 ? index->slots[slot_of(index, id)] : NULL;
}

static void grow(struct segment_index *index) {
    struct segment_index old = *index;
    index->capacity = MAX(old.capacity * 2, 4);
    index->slots = NEW_ARRAY(const struct remote_segment *, index->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i])
            index->slots[slot_of(index, old.slots[i]->id)] = old.slots[i];
    }
    segment_index_free(&old);
}

void segment_index_put(struct segment_index *index, const struct remote_segment *segment) {
    if (index->count >= index->capacity / 4 * 3)
        grow(index);
    size_t slot = slot_of(index, segment->id);
    index->count += !index->slots[slot];
    index->slots[slot] = segment;
}

void segment_index_remove(struct segment_index *index, struct uuid id) {
    size_t mask = index->capacity - 1, hole = slot_of(index, id);
    ASSERT(index->slots[hole]);
    /* Those that were pushed past the hole move back, so that no search stops short of them. */
    for (size_t next = (hole + 1) & mask; index->slots[next]; next = (next + 1) & mask) {
        size_t home = home_of(index, index->slots[next]->id);
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            index->slots[hole] = index->slots[next];
            hole = next;
        }
    }
    index->slots[hole] = NULL;
    if (--index->count == 0)
        segment_index_free(index);
}

void segment_index_free(struct segment_index *index) {
    free((void *)index->slots);
    *index = (struct segment_index){0};
}
