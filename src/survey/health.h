/* survey/health.h: a cluster's brokers, quorum and partitions. */
#pragma once

#include "base/array.h"
#include "survey/survey.h"

struct topic_health {
    const klamm_topic *topic;
    int32_t min_in_sync_replicas; /* 1 where it is a gap. */
};

/* A zeroed one is empty. */
struct cluster_health {
    klamm_cluster *cluster;
    klamm_topic_list *list;
    ARRAY(struct topic_health) topics;
    bool lacks_minimums;
};

/* Replaces what it held. */
MUST_USE bool cluster_health_survey(struct cluster_health *health, struct survey *survey);
void cluster_health_free(struct cluster_health *health);

/* The place among the cluster's brokers, or -1. */
static inline int cluster_health_find_broker(const struct cluster_health *health, int32_t id) {
    return cluster_find_broker(health->cluster, id);
}

/* How many must be in sync for acks=all, which is never more than there are replicas. */
static inline uint32_t partition_minimum(const struct topic_health *topic,
                                         const klamm_partition *partition) {
    return MIN((uint32_t)topic->min_in_sync_replicas, klamm_partition_replica_count(partition));
}

static inline bool partition_is_under_replicated(const klamm_partition *partition) {
    return klamm_partition_in_sync_replica_count(partition) <
           klamm_partition_replica_count(partition);
}
