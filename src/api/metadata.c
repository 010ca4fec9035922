#include "schema/metadata.h"

#include "api/auto_create.h"
#include "api/handlers.h"
#include "api/partition_reach.h"
#include "api/topic_lookup.h"
#include "base/repeats.h"
#include "metadata/topic_name.h"

enum { FIRST_VERSION_WITH_ID_LOOKUP = 12, FIRST_VERSION_WITH_LISTENER_ERROR = 6 };

static void describe_topic(struct request *req, const struct metadata_request *in,
                           const struct topic_state *topic, struct metadata_response_topic *out) {
    out->name = topic->name;
    out->topic_id = topic->id;
    out->is_internal = topic_name_is_internal(topic->name);
    if (in->include_topic_authorized_operations)
        out->topic_authorized_operations =
            request_authorized_operations(req, TOPIC_RESOURCE(topic->name));
    out->partitions = arena_alloc(req->arena, topic->partitions.count * sizeof(*out->partitions));
    TREE_EACH(&topic->partitions, struct partition_state, partition) {
        struct partition_reach reach = partition_reach_of(req, partition);
        if (reach.code != NO_ERROR && req->version < FIRST_VERSION_WITH_LISTENER_ERROR)
            reach.code = LEADER_NOT_AVAILABLE;
        out->partitions[out->partition_count++] = (struct metadata_response_partition){
            .error_code = (int16_t)reach.code,
            .partition_index = partition->index,
            .leader_id = reach.leader,
            .leader_epoch = partition->leader_epoch,
            .replica_nodes = (int32_t *)partition->replicas,
            .replica_node_count = partition->replica_count,
            .isr_nodes = partition->isr,
            .isr_node_count = partition->isr_count,
            .offline_replicas = reach.offline_replicas,
            .offline_replica_count = reach.offline_count,
        };
    }
}

static void describe_all(struct request *req, const struct metadata_request *in,
                         struct metadata_response *out) {
    const struct image *image = &request_view(req)->image;
    out->topics = metadata_response_topic_new(req->arena, (int32_t)image->topics.count);
    TREE_EACH(&image->topic_names, struct topic_name, entry) {
        if (request_is_allowed(req, ACL_DESCRIBE, TOPIC_RESOURCE(entry->name)))
            describe_topic(req, in, image_find_topic_by_id(image, entry->id),
                           &out->topics[out->topic_count++]);
    }
}

/* Whether a topic that was not found is to be created. It may replace `err` by a better reason. */
static bool should_create(const struct request *req, const struct metadata_request *in,
                          const char *name, struct err *err) {
    return err->code == UNKNOWN_TOPIC_OR_PARTITION && topic_name_check(name, err) &&
           in->allow_auto_topic_creation && request_view(req)->config->auto_create_topics_enable &&
           (request_is_allowed(req, ACL_CREATE, CLUSTER_RESOURCE) ||
            request_authorize(req, ACL_CREATE, TOPIC_RESOURCE(name), err));
}

/* An id, where there is one, is what counts. */
static const char *name_to_look_up(const struct metadata_request_topic *topic) {
    return uuid_is_zero(topic->topic_id) ? topic->name : NULL;
}

static int compare_requested(const void *left, const void *right) {
    const struct metadata_request_topic *a = left, *b = right;
    const char *a_name = name_to_look_up(a), *b_name = name_to_look_up(b);
    if (a_name && b_name)
        return strcmp(a_name, b_name);
    return a_name || b_name ? (a_name ? -1 : 1) : uuid_compare(a->topic_id, b->topic_id);
}

static void topics_created(struct request *req, void *context) {
    (void)context;
    request_finish_part(req);
}

/* As in Kafka, a topic that this request creates is reported as unknown. The reply waits for the
 * creation all the same, so the client's next request finds it. */
static void describe_requested(struct request *req, const struct metadata_request *in,
                               struct metadata_response *out) {
    const enum repeat *repeats =
        FIND_REPEATS(req->arena, in->topics, in->topic_count, compare_requested);
    const char **missing = ARENA_ARRAY(req->arena, const char *, in->topic_count);
    int32_t missing_count = 0;
    out->topics = metadata_response_topic_new(req->arena, in->topic_count);
    for (int32_t i = 0; i < in->topic_count; i++) {
        if (repeats[i] == LATER_OF_SEVERAL)
            continue;
        struct metadata_response_topic *result = &out->topics[out->topic_count++];
        result->name = name_to_look_up(&in->topics[i]);
        result->topic_id = in->topics[i].topic_id;
        struct err err;
        const struct hosted_topic *topic =
            request_find_topic(req, ACL_DESCRIBE, result->name, result->topic_id, &err);
        if (topic) {
            describe_topic(req, in, topic->state, result);
            continue;
        }
        if (should_create(req, in, result->name, &err))
            missing[missing_count++] = result->name;
        result->error_code = (int16_t)err.code;
        if (in->include_topic_authorized_operations && result->name &&
            err.code != TOPIC_AUTHORIZATION_FAILED)
            result->topic_authorized_operations =
                request_authorized_operations(req, TOPIC_RESOURCE(result->name));
        result->is_internal = result->name && topic_name_is_internal(result->name);
    }
    if (missing_count > 0) {
        request_hold_view(req);
        request_add_part(req);
        auto_create_topics(req, missing, missing_count, topics_created, NULL);
    }
}

/* Versions 10 and 11 have a field for an id, but no way to report an unknown one. */
static bool refuse_early_ids(struct request *req, const struct metadata_request *in,
                             struct metadata_response *out) {
    bool has_id = false;
    for (int32_t i = 0; req->version < FIRST_VERSION_WITH_ID_LOOKUP && i < in->topic_count; i++)
        has_id |= !name_to_look_up(&in->topics[i]);
    if (!has_id)
        return false;
    out->topics = metadata_response_topic_new(req->arena, in->topic_count);
    for (; out->topic_count < in->topic_count; out->topic_count++) {
        struct metadata_response_topic *result = &out->topics[out->topic_count];
        result->error_code = INVALID_REQUEST;
        result->name = in->topics[out->topic_count].name;
        result->topic_id = in->topics[out->topic_count].topic_id;
    }
    return true;
}

void handle_metadata(struct request *req, const struct metadata_request *in) {
    const struct image *image = &request_view(req)->image;
    struct metadata_response *out = metadata_response_new(req->arena);
    out->cluster_id = image->cluster_id;
    out->controller_id = req->shard->broker->node_id; /* Any broker takes admin requests. */
    out->brokers = metadata_response_broker_new(req->arena, (int32_t)image->brokers.count);
    TREE_EACH(&image->brokers, struct broker_state, broker) {
        const struct endpoint *endpoint = broker_find_endpoint(broker, req->listener->name);
        if (endpoint && !broker->is_fenced)
            out->brokers[out->broker_count++] = (struct metadata_response_broker){
                broker->id, endpoint->host, endpoint->port, broker->rack};
    }
    if (in->include_cluster_authorized_operations)
        out->cluster_authorized_operations = request_authorized_operations(req, CLUSTER_RESOURCE);

    if (in->topic_count < 0 || (in->topic_count == 0 && req->version == 0))
        describe_all(req, in, out);
    else if (!refuse_early_ids(req, in, out))
        describe_requested(req, in, out);
    request_reply_when_done(req, out);
}
