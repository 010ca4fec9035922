/* server/broker.h: the parts of a running node that every loop may reach. node_open() fills it in
 * before any loop starts, and it does not change afterwards. Each part says how threads use it. */
#pragma once

#include "base/uuid.h"

struct broker {
    int32_t node_id;
    struct uuid incarnation_id;
    const struct broker_config *static_config; /* A view has the one in force. */
    const struct api_table *apis;

    /* The controller, heartbeats, the acceptors and the upkeep of logs run here, away from data
     * traffic. Its shard serves the controller's listeners, from a view that has no partitions. */
    struct loop *control_loop;
    struct shard *control_shard;
    struct shard **shards; /* The data loops; none on a node that is only a controller. */
    int shard_count;
    struct pool *read_pool;   /* For reading what may not be in memory. */
    struct pool *search_pool; /* For searches by time that may wait for the tier's store. */

    /* The limit on open files, and what the logs keep open of it between uses. */
    int64_t file_limit;
    const struct descriptor_budget *log_descriptors;

    struct gates *gates;
    struct meters *meters;
    struct memory_cap *memory_cap;
    struct data_folders *folders;
    struct hosting *hosting;
    struct quorum *quorum; /* NULL unless the node is a voter. */
    struct placing *placing;
    struct control *control;
    struct publisher *publisher;
    struct rack_traffic *rack_traffic;
    struct fetch_sessions *fetch_sessions;
    struct group_service *groups;
    struct share_service *shares;
    struct txn_service *txns;
    struct replication *replication;
};
