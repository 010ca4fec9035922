#include "txn/partitions.h"

#include "base/array.h"
#include "base/text.h"

const struct partition_state *txn_partition_find(struct txn_partition partition,
                                                 const struct image *image) {
    const struct topic_state *topic = image_find_topic(image, partition.topic);
    return topic ? topic_find_partition(topic, partition.index) : NULL;
}

int txn_partition_compare(const void *a, const void *b) {
    const struct txn_partition *left = a, *right = b;
    int order = left->topic == right->topic ? 0 : strcmp(left->topic, right->topic);
    return order ? order : COMPARE(left->index, right->index);
}

int32_t txn_partitions_sort(struct txn_partition *partitions, int32_t count) {
    array_sort(partitions, (size_t)count, sizeof(*partitions), txn_partition_compare);
    int32_t kept = 0;
    for (int32_t i = 0; i < count; i++)
        if (kept == 0 || txn_partition_compare(&partitions[kept - 1], &partitions[i]) != 0)
            partitions[kept++] = partitions[i];
    return kept;
}

int32_t txn_partitions_of_topic(const struct txn_partition *partitions, int32_t count) {
    int32_t length = 1;
    while (length < count && text_equal(partitions[length].topic, partitions[0].topic))
        length++;
    return length;
}

int32_t *txn_partitions_indexes(const struct txn_partition *partitions, int32_t count,
                                struct arena *arena) {
    int32_t *indexes = ARENA_ARRAY(arena, int32_t, count);
    for (int32_t i = 0; i < count; i++)
        indexes[i] = partitions[i].index;
    return indexes;
}

size_t txn_partitions_size(const struct txn_partition *partitions, int32_t count) {
    size_t size = (size_t)count * sizeof(*partitions);
    for (int32_t i = 0; i < count; i += txn_partitions_of_topic(partitions + i, count - i))
        size += strlen(partitions[i].topic) + 1;
    return size;
}

struct txn_partition *txn_partitions_copy(const struct txn_partition *partitions, int32_t count,
                                          void *memory) {
    struct txn_partition *copy = memory;
    char *name = (char *)(copy + count);
    for (int32_t i = 0; i < count;) {
        size_t size = strlen(partitions[i].topic) + 1;
        memcpy(name, partitions[i].topic, size);
        for (int32_t end = i + txn_partitions_of_topic(partitions + i, count - i); i < end; i++)
            copy[i] = (struct txn_partition){name, partitions[i].index};
        name += size;
    }
    return copy;
}
