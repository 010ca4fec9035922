#include "metadata/record.h"

#include "metadata/credentials.h"
#include "metadata/levels.h"
#include "metadata/quotas.h"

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
        .incarnation_id = broker->incarnation_id,
        .is_fenced = broker->is_fenced,
        .min_level = broker->min_level,
        .max_level = broker->max_level,
        .rack = broker->rack,
        .endpoints = broker_record_endpoint_new(arena, broker->endpoint_count),
        .endpoint_count = broker->endpoint_count,
        .directories = broker->directories,
        .directory_count = broker->directory_count,
        .directory_paths = broker->directory_paths,
        .directory_path_count = broker->directory_count,
        .cordoned_log_dirs = broker->cordoned_log_dirs,
    };
    for (int32_t i = 0; i < broker->endpoint_count; i++) {
        const struct endpoint *endpoint = &broker->endpoints[i];
        record.endpoints[i] = (struct broker_record_endpoint){
            endpoint->listener, endpoint->host, endpoint->port, endpoint->security_protocol};
    }
    return record;
}

struct partition_record partition_record_of(struct uuid topic_id,
                                            const struct partition_state *partition,
                                            struct arena *arena) {
    struct partition_record record = {
        .topic_id = topic_id,
        .partition_index = partition->index,
        .leader = partition->leader,
        .leader_epoch = partition->leader_epoch,
        .partition_epoch = partition->partition_epoch,
        .replicas = (int32_t *)partition->replicas,
        .replica_count = partition->replica_count,
        .isr = partition->isr,
        .isr_count = partition->isr_count,
        .elr = partition->elr,
        .elr_count = partition->elr_count,
        .last_known_leader = partition->last_known_leader,
        .adding_replicas = partition->adding,
        .adding_replica_count = partition->adding_count,
        .removing_replicas = partition->removing,
        .removing_replica_count = partition->removing_count,
        .offline_replicas = partition->offline,
        .offline_replica_count = partition->offline_count,
        .awaits_log_ends = partition->awaits_log_ends,
        .log_ends = partition_record_log_end_new(arena, partition->log_end_count),
        .log_end_count = partition->log_end_count,
    };
    for (int32_t i = 0; i < partition->log_end_count; i++) {
        const struct log_end *end = &partition->log_ends[i];
        record.log_ends[i] =
            (struct partition_record_log_end){end->broker_id, end->last_epoch, end->end_offset};
    }
    partition_record_keep_folder_choices(&record, partition, arena);
    return record;
}

void partition_record_keep_folder_choices(struct partition_record *record,
                                          const struct partition_state *partition,
                                          struct arena *arena) {
    record->folder_choices =
        partition_record_folder_choice_new(arena, partition->folder_choice_count);
    for (int32_t i = 0; i < partition->folder_choice_count; i++) {
        const struct folder_choice *choice = &partition->folder_choices[i];
        if (brokers_include(record->replicas, record->replica_count, choice->broker_id))
            record->folder_choices[record->folder_choice_count++] =
                (struct partition_record_folder_choice){choice->broker_id, choice->directory_id};
    }
}

static void write_topic(const struct topic_state *topic, struct arena *arena, struct buffer *out) {
    WRITE_RECORD(out, topic_record, .topic_id = topic->id, .name = topic->name);
    for (size_t i = 0; i < topic->settings.entries.count; i++) {
        const struct property *setting = &topic->settings.entries.items[i];
        WRITE_RECORD(out, topic_setting_record, topic->id, setting->key, setting->value);
    }
    TREE_EACH(&topic->partitions, struct partition_state, partition) {
        struct partition_record record = partition_record_of(topic->id, partition, arena);
        metadata_record_write(out, &partition_record_type, &record);
    }
}

void image_write_snapshot(const struct image *image, int64_t wall_ms, struct buffer *out) {
    struct arena arena = {0};
    WRITE_RECORD(out, cluster_record, .cluster_id = image->cluster_id);
    if (image->restored_at_ms != 0)
        WRITE_RECORD(out, restore_record, image->restored_at_ms, image->backup_sequence);
    WRITE_RECORD(out, level_record, .level = image->level);
    if (image->transaction_version_lag != 0)
        WRITE_RECORD(out, transaction_version_record, image_transaction_version(image));
    if (image->trial_began_at_ms != 0)
        WRITE_RECORD(out, trial_record, .began_at_ms = image->trial_began_at_ms);
    WRITE_RECORD(out, producer_ids_record, .next_producer_id = image->next_producer_id);
    TREE_EACH(&image->controllers, struct controller_state, voter) {
        WRITE_RECORD(out, controller_record, voter->id, voter->endpoint.listener,
                     voter->endpoint.host, voter->endpoint.port, voter->min_level, voter->max_level,
                     voter->is_controller_only);
    }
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
    TREE_EACH(&image->group_overrides, struct group_overrides, entry) {
        for (size_t i = 0; i < entry->settings.entries.count; i++) {
            const struct property *setting = &entry->settings.entries.items[i];
            WRITE_RECORD(out, group_setting_record, entry->group_id, setting->key, setting->value);
        }
    }
    acls_write_snapshot(&image->acls, out);
    credentials_write_snapshot(image, out);
    quotas_write_snapshot(image, out);
    TREE_EACH(&image->removed_topics, struct removed_topic, removed) {
        if (removed->removed_at_ms > wall_ms - REMOVED_TOPIC_MEMORY_MS)
            WRITE_RECORD(out, remove_topic_record, removed->id, removed->removed_at_ms);
    }
    TREE_EACH(&image->topics, struct topic_state, topic) {
        write_topic(topic, &arena, out);
    }
    arena_free(&arena);
}
