#include "metadata/record.h"

/* A broker that was away for longer sets a removed topic's folders aside instead. */
#define REMOVED_TOPIC_MEMORY_MS (31 * DAY_MS)

void metadata_record_write(struct buffer *out, const struct message_type *type, const void *body) {
    write_uvarint(out, (uint64_t)type->key);
    write_uvarint(out, (uint64_t)type->versions.max);
    message_encode(type, body, type->versions.max, out, NULL);
}

struct broker_record broker_record_of(const struct broker_state *broker, struct arena *arena) {
    struct broker_record record = {
        .broker_id = broker->id,
        .broker_epoch = broker->epoch,
        .is_fenced = broker->is_fenced,
        .rack = broker->rack,
        .endpoints = broker_record_endpoint_new(arena, broker->endpoint_count),
        .endpoint_count = broker->endpoint_count,
        .directories = broker->directories,
        .directory_count = broker->directory_count,
    };
    for (int32_t i = 0; i < broker->endpoint_count; i++) {
        const struct endpoint *endpoint = &broker->endpoints[i];
        record.endpoints[i] = (struct broker_record_endpoint){
            endpoint->listener, endpoint->host, endpoint->port, endpoint->security_protocol};
    }
    return record;
}

struct partition_record partition_record_of(struct uuid topic_id,
                                            const struct partition_state *partition) {
    return (struct partition_record){
        .topic_id = topic_id,
        .partition_index = partition->index,
        .leader = partition->leader,
        .leader_epoch = partition->leader_epoch,
        .partition_epoch = partition->partition_epoch,
        .replicas = (int32_t *)partition->replicas,
        .replica_count = partition->replica_count,
        .isr = partition->isr,
        .isr_count = partition->isr_count,
    };
}

static void write_topic(const struct topic_state *topic, struct buffer *out) {
    WRITE_RECORD(out, topic_record, .topic_id = topic->id, .name = topic->name);
    for (size_t i = 0; i < topic->settings.entries.count; i++) {
        const struct property *setting = &topic->settings.entries.items[i];
        WRITE_RECORD(out, topic_setting_record, topic->id, setting->key, setting->value);
    }
    TREE_EACH(&topic->partitions, struct partition_state, partition) {
        struct partition_record record = partition_record_of(topic->id, partition);
        metadata_record_write(out, &partition_record_type, &record);
    }
}

void image_write_snapshot(const struct image *image, int64_t wall_ms, struct buffer *out) {
    struct arena arena = {0};
    WRITE_RECORD(out, cluster_record, .cluster_id = image->cluster_id);
    WRITE_RECORD(out, producer_ids_record, .next_producer_id = image->next_producer_id);
    TREE_EACH(&image->brokers, struct broker_state, broker) {
        struct broker_record record = broker_record_of(broker, &arena);
        metadata_record_write(out, &broker_record_type, &record);
    }
    TREE_EACH(&image->broker_settings, struct broker_settings, entry) {
        for (size_t i = 0; i < entry->settings.entries.count; i++) {
            const struct property *setting = &entry->settings.entries.items[i];
            WRITE_RECORD(out, broker_setting_record, entry->broker_id, setting->key,
                         setting->value);
        }
    }
    TREE_EACH(&image->removed_topics, struct removed_topic, removed) {
        if (removed->removed_at_ms > wall_ms - REMOVED_TOPIC_MEMORY_MS)
            WRITE_RECORD(out, remove_topic_record, removed->id, removed->removed_at_ms);
    }
    TREE_EACH(&image->topics, struct topic_state, topic) {
        write_topic(topic, out);
    }
    arena_free(&arena);
}
