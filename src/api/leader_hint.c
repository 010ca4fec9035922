#include "api/leader_hint.h"

bool request_find_leader_hint(const struct request *req, enum kafka_code code, struct uuid topic_id,
                              int32_t index, struct leader_hint *hint) {
    if (code != NOT_LEADER_OR_FOLLOWER && code != FENCED_LEADER_EPOCH)
        return false;
    const struct view *view = request_view(req);
    const struct hosted_topic *topic = view_find_topic_by_id(view, topic_id);
    const struct partition_state *state = topic ? topic_find_partition(topic->state, index) : NULL;
    if (!state)
        return false;
    *hint = (struct leader_hint){state->leader, state->leader_epoch};
    if (topic->partitions[index]) { /* It hears of a change before the shard does. */
        int32_t leader_epoch, leader_id = partition_leader(topic->partitions[index], &leader_epoch);
        if (leader_epoch > hint->leader_epoch)
            *hint = (struct leader_hint){leader_id, leader_epoch};
    }
    const struct broker_state *leader = image_find_broker(&view->image, hint->leader_id);
    const struct endpoint *endpoint =
        leader ? broker_find_endpoint(leader, req->listener->name) : NULL;
    if (!endpoint)
        return false;
    hint->host = endpoint->host;
    hint->port = endpoint->port;
    hint->rack = leader->rack;
    return true;
}
