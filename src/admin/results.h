/* admin/results.h: what lies behind the handles that describe a cluster, its topics and its
 * settings. <klamm/admin.h> says what each field means. */
#pragma once

#include <klamm/admin.h>

struct klamm_broker {
    int32_t id;
    uint64_t flags;
    const char *host;
    const char *rack;
    int64_t port;
};

struct klamm_voter {
    int32_t id;
    uint64_t flags;
};

struct klamm_cluster {
    int32_t controller_id;
    uint32_t broker_count;
    uint32_t voter_count;
    const char *id;
    const klamm_broker *const *brokers;
    const klamm_voter *const *voters;
    const char *quorum_problem;
};

struct klamm_partition {
    int32_t index;
    int32_t leader;
    int32_t leader_epoch;
    uint32_t replica_count;
    uint32_t in_sync_replica_count;
    const int32_t *replicas;
    const int32_t *in_sync_replicas;
    const int32_t *offline_replicas;
    size_t offline_replica_count;
};

struct klamm_topic {
    uint32_t partition_count;
    uint64_t flags;
    const char *name;
    const char *id;
    const klamm_partition *const *partitions;
    const klamm_error *error;
};

struct klamm_stored_replica {
    int32_t partition;
    uint64_t flags;
    const char *topic;
    int64_t size_bytes;
};

struct klamm_folder {
    uint32_t replica_count;
    uint64_t flags;
    const char *path;
    int64_t total_bytes, usable_bytes;
    const klamm_stored_replica *const *replicas;
};

struct klamm_reassignment {
    int32_t partition;
    uint32_t from_count, to_count;
    const char *topic;
    const int32_t *from, *to;
};

struct klamm_setting {
    int32_t source;
    uint64_t flags;
    const char *key;
    const char *value;
};
