/* cli/cluster_health.h: one look at a cluster's brokers, quorum and partitions, and the two verbs
 * of `klamm cluster` that report on it. */
#pragma once

#include "cli/invocation.h"

struct topic_health {
    const klamm_topic *topic;
    int32_t min_in_sync_replicas;
};

/* A zeroed one is empty. */
struct cluster_health {
    klamm_cluster *cluster;
    klamm_topic_list *list;
    ARRAY(struct topic_health) topics;
};

/* Replaces what it held. Fills in `call->err` when it fails. */
MUST_USE bool cluster_health_read(struct cluster_health *health, struct invocation *call);
void cluster_health_free(struct cluster_health *health);
/* The place among the cluster's brokers, or -1. */
int cluster_health_find_broker(const struct cluster_health *health, int32_t id);

/* How many must be in sync for acks=all, which is never more than there are replicas. */
static inline uint32_t partition_minimum(const struct topic_health *topic,
                                         const klamm_partition *partition) {
    return MIN((uint32_t)topic->min_in_sync_replicas, klamm_partition_replica_count(partition));
}

int cluster_describe(int argc, char **argv);
int cluster_can_stop(int argc, char **argv);
