/* server/broker.h: the parts of a running node that every loop may reach. server/node.c fills it in
 * before any loop starts, and it does not change afterwards. Each part says how threads use it. */
#pragma once

#include "base/base.h"

struct broker {
    int32_t node_id;
    const struct broker_config *static_config; /* A view has the one in force. */
    const struct api_table *apis;

    /* The controller, the acceptors and the upkeep of logs run here, away from data traffic. */
    struct loop *control_loop;
    struct shard **shards; /* The data loops. */
    int shard_count;
    struct pool *read_pool; /* For reading what may not be in memory. */

    /* The limit on open files, and what the logs keep open of it between uses. */
    int64_t file_limit;
    const struct descriptor_budget *log_descriptors;

    struct data_folders *folders;
    struct controller_runtime *controller;
    struct publisher *publisher;
    struct fetch_sessions *fetch_sessions;
    /* server/group_service.h. The node calls:
     *   group_service_new(broker)                          before the loops start;
     *   group_service_view_changed(groups, shard, before)  on each shard, once shard->view is new;
     *                                                      `before` is the view that it had;
     *   group_service_stop(groups, shard)                  on each shard; from then on every
     * request that it holds or gets is answered; group_service_free(groups) after the loops have
     * stopped. */
    struct group_service *groups;
};
