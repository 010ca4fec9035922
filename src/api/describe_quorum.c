/* Kafka's offsets in its metadata log are entries of the journal here. */
#include "schema/describe_quorum.h"

#include "api/handlers.h"
#include "base/text.h"
#include "server/control/feed.h"
#include "server/control/voter_links.h"
#include "server/controller_call.h"

#define METADATA_TOPIC "__cluster_metadata"

static struct describe_quorum_response_replica describe_node(const struct controller_call *call,
                                                             int32_t id) {
    const struct control *control = call->control;
    struct describe_quorum_response_replica out = describe_quorum_response_replica_defaults;
    const struct follower *follower =
        TABLE_FIND(feed_followers(control->feed), &id, sizeof(id), struct follower, entry);
    out.replica_id = id;
    out.log_end_offset = -1;
    if (id == control->broker->node_id) {
        out.log_end_offset = feed_sequence(control->feed) + 1;
        out.last_fetch_timestamp = out.last_caught_up_timestamp = call->step.wall_ms;
    } else if (follower) {
        if (!follower->has_hung_up && !follower->lacks_journal)
            out.log_end_offset = follower->sequence + 1;
        out.last_fetch_timestamp = follower->polled_wall_ms;
        out.last_caught_up_timestamp = follower->caught_up_wall_ms;
    }
    return out;
}

static void add_address(struct controller_call *call, int32_t id,
                        struct describe_quorum_response *out) {
    const struct controller_state *state =
        tree_find(&call->controller->image.controllers, controller_compare_id, &id);
    if (!state || !*state->endpoint.host)
        return;
    struct describe_quorum_response_listener *listener =
        describe_quorum_response_listener_new(&call->arena, 1);
    listener->name = arena_text(&call->arena, state->endpoint.listener);
    listener->host = arena_text(&call->arena, state->endpoint.host);
    listener->port = (uint16_t)state->endpoint.port;
    out->nodes[out->node_count++] = (struct describe_quorum_response_node){id, listener, 1};
}

static void describe(struct controller_call *call, struct describe_quorum_response_partition *log,
                     struct describe_quorum_response *out) {
    const struct control *control = call->control;
    const struct table *followers = feed_followers(control->feed);
    struct voter_ids voters = voter_links_ids(control->links);
    log->leader_id = control->broker->node_id;
    log->leader_epoch = control->epoch;
    log->high_watermark = feed_sequence(control->feed) + 1;
    log->current_voters = describe_quorum_response_replica_new(&call->arena, voters.count);
    out->nodes = describe_quorum_response_node_new(&call->arena, voters.count);
    for (int32_t i = 0; i < voters.count; i++) {
        log->current_voters[log->current_voter_count++] = describe_node(call, voters.items[i]);
        add_address(call, voters.items[i], out);
    }
    log->observers =
        describe_quorum_response_replica_new(&call->arena, (int32_t)table_count(followers));
    TABLE_EACH(followers, struct follower, follower, entry) {
        if (!brokers_include(voters.items, voters.count, follower->node_id))
            log->observers[log->observer_count++] = describe_node(call, follower->node_id);
    }
}

struct describe_quorum_response *decide_describe_quorum(struct controller_call *call,
                                                        const struct describe_quorum_request *in) {
    struct arena *arena = &call->arena;
    struct describe_quorum_response *out = describe_quorum_response_new(arena);
    struct err err;
    if (!controller_call_authorize(call, ACL_DESCRIBE, CLUSTER_RESOURCE, &err)) {
        out->error_code = (int16_t)err.code;
        out->error_message = arena_text(arena, err.message);
        return out;
    }
    bool names_the_log = in->topic_count == 1 && in->topics[0].partition_count == 1 &&
                         text_equal(in->topics[0].topic_name, METADATA_TOPIC) &&
                         in->topics[0].partitions[0].partition_index == 0;
    out->topics = describe_quorum_response_topic_new(arena, in->topic_count);
    out->topic_count = in->topic_count;
    for (int32_t i = 0; i < in->topic_count; i++) {
        const struct describe_quorum_request_topic *asked = &in->topics[i];
        struct describe_quorum_response_partition *logs =
            describe_quorum_response_partition_new(arena, asked->partition_count);
        out->topics[i] = (struct describe_quorum_response_topic){asked->topic_name, logs,
                                                                 asked->partition_count};
        for (int32_t j = 0; j < asked->partition_count; j++) {
            logs[j].partition_index = asked->partitions[j].partition_index;
            if (names_the_log) {
                describe(call, &logs[j], out);
            } else {
                logs[j].error_code = UNKNOWN_TOPIC_OR_PARTITION;
                logs[j].error_message = "ask for " METADATA_TOPIC "-0, and nothing else";
            }
        }
    }
    return out;
}
