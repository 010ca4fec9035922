#include "api/partition_reach.h"

static enum kafka_code check_broker(const struct request *req, int32_t id) {
    const struct broker_state *broker = image_find_broker(&request_view(req)->image, id);
    if (!broker || broker->is_fenced)
        return LEADER_NOT_AVAILABLE;
    return broker_find_endpoint(broker, req->listener->name) ? NO_ERROR : LISTENER_NOT_FOUND;
}

struct partition_reach partition_reach_of(struct request *req,
                                          const struct partition_state *partition) {
    struct partition_reach reach = {.code = check_broker(req, partition->leader)};
    reach.leader = reach.code == NO_ERROR ? partition->leader : NO_BROKER;
    for (int32_t i = 0; i < partition->replica_count; i++) {
        int32_t id = partition->replicas[i];
        if (id == reach.leader ||
            (check_broker(req, id) == NO_ERROR &&
             !brokers_include(partition->offline, partition->offline_count, id)))
            continue;
        if (!reach.offline_replicas)
            reach.offline_replicas = ARENA_ARRAY(req->arena, int32_t, partition->replica_count);
        reach.offline_replicas[reach.offline_count++] = id;
    }
    return reach;
}
