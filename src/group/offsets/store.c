#include "group/offsets/store.h"

#include "base/text.h"

struct topic_offsets *offset_store_find_topic(const struct offset_store *store, const char *topic) {
    return TABLE_FIND_TEXT(&store->topics, topic, struct topic_offsets, entry);
}

struct committed_offset *topic_offsets_find(const struct topic_offsets *offsets,
                                            int32_t partition) {
    if (!offsets)
        return NULL;
    return TABLE_FIND(&offsets->partitions, &partition, sizeof(partition), struct committed_offset,
                      entry);
}

static struct topic_offsets *add_topic(struct offset_store *store, struct offset_index *index,
                                       const char *name) {
    size_t length = strlen(name);
    struct indexed_topic *topic =
        TABLE_FIND(&index->topics, name, length, struct indexed_topic, entry);
    if (!topic) {
        topic = memory_zeroed(1, sizeof(*topic) + length + 1);
        memcpy(topic->name, name, length + 1);
        table_add(&index->topics, &topic->entry, topic->name, length);
    }
    struct topic_offsets *offsets = NEW(struct topic_offsets);
    offsets->store = store;
    offsets->topic = topic;
    list_append(&topic->holders, &offsets->holder);
    table_add(&store->topics, &offsets->entry, topic->name, length);
    return offsets;
}

static void remove_topic(struct topic_offsets *offsets, struct offset_index *index) {
    struct indexed_topic *topic = offsets->topic;
    table_remove(&offsets->store->topics, &offsets->entry);
    list_remove(&topic->holders, &offsets->holder);
    free(offsets);
    if (list_is_empty(&topic->holders)) {
        table_remove(&index->topics, &topic->entry);
        free(topic);
    }
}

static void remove_offset(struct topic_offsets *offsets, struct committed_offset *offset) {
    table_remove(&offsets->partitions, &offset->entry);
    free(offset->metadata);
    free(offset);
}

void offset_store_put(struct offset_store *store, struct offset_index *index, const char *topic,
                      int32_t partition, const struct offset_commit_value *value) {
    struct topic_offsets *offsets = offset_store_find_topic(store, topic);
    if (!offsets)
        offsets = add_topic(store, index, topic);
    struct committed_offset *offset = topic_offsets_find(offsets, partition);
    if (!offset) {
        offset = NEW(struct committed_offset);
        offset->partition = partition;
        table_add(&offsets->partitions, &offset->entry, &offset->partition, sizeof(partition));
    }
    offset->offset = value->offset;
    offset->leader_epoch = value->leader_epoch;
    offset->commit_timestamp_ms = value->commit_timestamp;
    offset->expire_timestamp_ms = value->expire_timestamp;
    offset->topic_id = value->topic_id;
    text_replace(&offset->metadata, value->metadata[0] ? value->metadata : NULL);
}

void offset_store_delete(struct offset_store *store, struct offset_index *index, const char *topic,
                         int32_t partition) {
    struct topic_offsets *offsets = offset_store_find_topic(store, topic);
    struct committed_offset *offset = topic_offsets_find(offsets, partition);
    if (!offset)
        return;
    remove_offset(offsets, offset);
    if (table_count(&offsets->partitions) == 0)
        remove_topic(offsets, index);
}

void offset_store_free(struct offset_store *store, struct offset_index *index) {
    TABLE_EACH(&store->topics, struct topic_offsets, offsets, entry) {
        TABLE_EACH(&offsets->partitions, struct committed_offset, offset, entry)
            remove_offset(offsets, offset);
        remove_topic(offsets, index);
    }
}
