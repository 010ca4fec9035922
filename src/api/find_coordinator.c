#include "schema/find_coordinator.h"
#include "api/auto_create.h"
#include "api/handlers.h"
#include "metadata/levels.h"
#include "metadata/topic_name.h"
#include "server/coordinator.h"

enum { GROUP_KEY = 0, TRANSACTION_KEY = 1, SHARE_KEY = 2 };
enum { FIRST_VERSION_WITH_MANY_KEYS = 4 };

struct keys {
    int8_t type;
    const char *const *items;
    int32_t count;
};

static bool check_key(const struct request *req, int8_t type, const char *key, struct err *err) {
    switch (type) {
    case GROUP_KEY: return request_authorize(req, ACL_DESCRIBE, GROUP_RESOURCE(key), err);
    case TRANSACTION_KEY:
        return request_authorize(req, ACL_DESCRIBE, TRANSACTIONAL_ID_RESOURCE(key), err) &&
               image_check_transactions(&request_view(req)->image, err);
    case SHARE_KEY:
        return request_authorize(req, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE, err) &&
               fail(err, INVALID_REQUEST, "brokers alone reach the coordinators of share state");
    default: return fail(err, INVALID_REQUEST, "key type %d is none of 0, 1 and 2", type);
    }
}

static const char *topic_of(const struct keys *keys) {
    return keys->type == TRANSACTION_KEY ? TRANSACTIONS_TOPIC : OFFSETS_TOPIC;
}

static bool locate(const struct request *req, const char *topic,
                   struct find_coordinator_response_coordinator *out, struct err *err) {
    const struct image *image = &request_view(req)->image;
    struct coordinator_place place;
    if (!coordinator_locate(image, topic, out->key, &place))
        return fail(err, COORDINATOR_NOT_AVAILABLE, "%s could not be created; see the broker's log",
                    topic);
    const struct broker_state *leader = image_find_broker(image, place.leader);
    const struct endpoint *endpoint =
        leader && !leader->is_fenced ? broker_find_endpoint(leader, req->listener->name) : NULL;
    if (!endpoint)
        return fail(err, COORDINATOR_NOT_AVAILABLE, "%s-%d has no leader on listener %s", topic,
                    place.partition_index, req->listener->name);
    out->node_id = leader->id;
    out->host = endpoint->host;
    out->port = endpoint->port;
    return true;
}

static void reply(struct request *req, void *context) {
    const struct keys *keys = context;
    struct find_coordinator_response *out = find_coordinator_response_new(req->arena);
    out->coordinator_count = keys->count;
    out->coordinators = find_coordinator_response_coordinator_new(req->arena, keys->count);
    const char *message = "";
    for (int32_t i = 0; i < keys->count; i++) {
        struct find_coordinator_response_coordinator *found = &out->coordinators[i];
        struct err err;
        found->key = keys->items[i];
        if (check_key(req, keys->type, found->key, &err) &&
            locate(req, topic_of(keys), found, &err))
            continue;
        if (strcmp(message, err.message) != 0) /* Many keys tend to fail for one reason. */
            message = arena_text(req->arena, err.message);
        found->node_id = found->port = -1;
        found->error_code = (int16_t)err.code;
        found->error_message = message;
    }
    if (req->version < FIRST_VERSION_WITH_MANY_KEYS) {
        out->error_code = out->coordinators[0].error_code;
        out->error_message = out->coordinators[0].error_message;
        out->node_id = out->coordinators[0].node_id;
        out->host = out->coordinators[0].host;
        out->port = out->coordinators[0].port;
    }
    request_reply(req, out);
}

static bool has_valid_key(const struct request *req, const struct keys *keys) {
    struct err err;
    for (int32_t i = 0; i < keys->count; i++)
        if (check_key(req, keys->type, keys->items[i], &err))
            return true;
    return false;
}

void handle_find_coordinator(struct request *req, const struct find_coordinator_request *in) {
    struct keys *keys = ARENA_NEW(req->arena, struct keys);
    if (req->version < FIRST_VERSION_WITH_MANY_KEYS)
        *keys = (struct keys){in->key_type, &in->key, 1};
    else
        *keys = (struct keys){in->key_type, in->coordinator_keys, in->coordinator_key_count};
    if (has_valid_key(req, keys))
        auto_create_if_missing(req, topic_of(keys), reply, keys);
    else
        reply(req, keys);
}
