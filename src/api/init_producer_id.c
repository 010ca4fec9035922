#include "schema/init_producer_id.h"

#include "api/handlers.h"
#include "server/producer_ids.h"

static void reply(struct request *req, enum kafka_code code, int64_t id) {
    struct init_producer_id_response *out = init_producer_id_response_new(req->arena);
    out->error_code = (int16_t)code;
    out->producer_id = id;
    out->producer_epoch = (int16_t)(code == NO_ERROR ? 0 : NO_EPOCH);
    request_reply(req, out);
}

static void id_granted(struct request *req, int64_t id) {
    reply(req, id >= 0 ? NO_ERROR : COORDINATOR_LOAD_IN_PROGRESS, id);
}

static bool may_write_something(const struct request *req, struct err *err) {
    if (request_authorize(req, ACL_IDEMPOTENT_WRITE, CLUSTER_RESOURCE, err))
        return true;
    struct err ignored;
    TREE_EACH(&request_view(req)->image.topics, struct topic_state, topic) {
        if (request_authorize(req, ACL_WRITE, TOPIC_RESOURCE(topic->name), &ignored))
            return true;
    }
    return false;
}

static bool check(const struct request *req, const struct init_producer_id_request *in,
                  struct err *err) {
    const char *id = in->transactional_id;
    if (!(id ? request_authorize(req, ACL_WRITE, TRANSACTIONAL_ID_RESOURCE(id), err)
             : may_write_something(req, err)))
        return false;
    if ((in->producer_id == NO_PRODUCER_ID) != (in->producer_epoch == NO_EPOCH) || (id && !id[0]))
        return fail(err, INVALID_REQUEST, "an id and an epoch come together, and are not empty");
    return !id || fail(err, UNSUPPORTED_VERSION, "this broker does not serve transactions");
}

/* A producer that comes back with its old id and epoch gets a new id too. */
void handle_init_producer_id(struct request *req, const struct init_producer_id_request *in) {
    struct err err;
    if (check(req, in, &err))
        producer_ids_take(req, id_granted);
    else
        reply(req, err.code, NO_PRODUCER_ID);
}
