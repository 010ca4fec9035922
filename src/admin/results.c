#include "admin/results.h"

int32_t klamm_broker_id(const klamm_broker *broker) { return broker->id; }

uint64_t klamm_broker_flags(const klamm_broker *broker) { return broker->flags; }

const char *klamm_broker_host(const klamm_broker *broker) { return broker->host; }

const char *klamm_broker_rack(const klamm_broker *broker) { return broker->rack; }

int64_t klamm_broker_port(const klamm_broker *broker) { return broker->port; }

int32_t klamm_voter_id(const klamm_voter *voter) { return voter->id; }

uint64_t klamm_voter_flags(const klamm_voter *voter) { return voter->flags; }

int32_t klamm_cluster_controller_id(const klamm_cluster *cluster) { return cluster->controller_id; }

uint32_t klamm_cluster_broker_count(const klamm_cluster *cluster) { return cluster->broker_count; }

uint32_t klamm_cluster_voter_count(const klamm_cluster *cluster) { return cluster->voter_count; }

const char *klamm_cluster_id(const klamm_cluster *cluster) { return cluster->id; }

const klamm_broker *klamm_cluster_broker_at(const klamm_cluster *cluster, size_t index) {
    return index < cluster->broker_count ? cluster->brokers[index] : NULL;
}

const klamm_voter *klamm_cluster_voter_at(const klamm_cluster *cluster, size_t index) {
    return index < cluster->voter_count ? cluster->voters[index] : NULL;
}

const char *klamm_cluster_quorum_problem(const klamm_cluster *cluster) {
    return cluster->quorum_problem;
}

int32_t klamm_partition_index(const klamm_partition *partition) { return partition->index; }

int32_t klamm_partition_leader(const klamm_partition *partition) { return partition->leader; }

int32_t klamm_partition_leader_epoch(const klamm_partition *partition) {
    return partition->leader_epoch;
}

uint32_t klamm_partition_replica_count(const klamm_partition *partition) {
    return partition->replica_count;
}

uint32_t klamm_partition_in_sync_replica_count(const klamm_partition *partition) {
    return partition->in_sync_replica_count;
}

const int32_t *klamm_partition_replicas(const klamm_partition *partition) {
    return partition->replicas;
}

const int32_t *klamm_partition_in_sync_replicas(const klamm_partition *partition) {
    return partition->in_sync_replicas;
}

const int32_t *klamm_partition_offline_replicas(const klamm_partition *partition) {
    return partition->offline_replicas;
}

size_t klamm_partition_offline_replica_count(const klamm_partition *partition) {
    return partition->offline_replica_count;
}

uint32_t klamm_topic_partition_count(const klamm_topic *topic) { return topic->partition_count; }

uint64_t klamm_topic_flags(const klamm_topic *topic) { return topic->flags; }

const char *klamm_topic_name(const klamm_topic *topic) { return topic->name; }

const char *klamm_topic_id(const klamm_topic *topic) { return topic->id; }

const klamm_partition *klamm_topic_partition_at(const klamm_topic *topic, size_t index) {
    return index < topic->partition_count ? topic->partitions[index] : NULL;
}

const klamm_error *klamm_topic_error(const klamm_topic *topic) { return topic->error; }

int32_t klamm_stored_replica_partition(const klamm_stored_replica *replica) {
    return replica->partition;
}

uint64_t klamm_stored_replica_flags(const klamm_stored_replica *replica) { return replica->flags; }

const char *klamm_stored_replica_topic(const klamm_stored_replica *replica) {
    return replica->topic;
}

int64_t klamm_stored_replica_size_bytes(const klamm_stored_replica *replica) {
    return replica->size_bytes;
}

uint32_t klamm_folder_replica_count(const klamm_folder *folder) { return folder->replica_count; }

uint64_t klamm_folder_flags(const klamm_folder *folder) { return folder->flags; }

const char *klamm_folder_path(const klamm_folder *folder) { return folder->path; }

int64_t klamm_folder_total_bytes(const klamm_folder *folder) { return folder->total_bytes; }

int64_t klamm_folder_usable_bytes(const klamm_folder *folder) { return folder->usable_bytes; }

const klamm_stored_replica *klamm_folder_replica_at(const klamm_folder *folder, size_t index) {
    return index < folder->replica_count ? folder->replicas[index] : NULL;
}

int32_t klamm_reassignment_partition(const klamm_reassignment *reassignment) {
    return reassignment->partition;
}

uint32_t klamm_reassignment_from_count(const klamm_reassignment *reassignment) {
    return reassignment->from_count;
}

uint32_t klamm_reassignment_to_count(const klamm_reassignment *reassignment) {
    return reassignment->to_count;
}

const char *klamm_reassignment_topic(const klamm_reassignment *reassignment) {
    return reassignment->topic;
}

const int32_t *klamm_reassignment_from(const klamm_reassignment *reassignment) {
    return reassignment->from;
}

const int32_t *klamm_reassignment_to(const klamm_reassignment *reassignment) {
    return reassignment->to;
}

int32_t klamm_setting_source(const klamm_setting *setting) { return setting->source; }

uint64_t klamm_setting_flags(const klamm_setting *setting) { return setting->flags; }

const char *klamm_setting_key(const klamm_setting *setting) { return setting->key; }

const char *klamm_setting_value(const klamm_setting *setting) { return setting->value; }
