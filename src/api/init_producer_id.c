#include "schema/init_producer_id.h"

#include "api/handlers.h"
#include "api/txn_turn.h"
#include "metadata/levels.h"
#include "server/producer_ids.h"

enum { FIRST_VERSION_WITH_FENCED = 4 };

static void reply(struct request *req, enum kafka_code code, struct txn_producer producer) {
    struct init_producer_id_response *out = init_producer_id_response_new(req->arena);
    out->error_code = txn_code_for_version(code, req->version, FIRST_VERSION_WITH_FENCED);
    out->producer_id = producer.id;
    out->producer_epoch = producer.epoch;
    request_reply(req, out);
}

static void id_granted(void *req, int64_t id) {
    if (id >= 0)
        reply(req, NO_ERROR, (struct txn_producer){id, 0});
    else
        reply(req, COORDINATOR_LOAD_IN_PROGRESS, NO_TXN_PRODUCER);
}

static bool may_init(const struct request *req, const char *transactional_id, struct err *err) {
    if (transactional_id)
        return request_authorize(req, ACL_WRITE, TRANSACTIONAL_ID_RESOURCE(transactional_id), err);
    return access_allows_some(request_access(req), ACL_WRITE, RESOURCE_TOPIC) ||
           request_authorize(req, ACL_IDEMPOTENT_WRITE, CLUSTER_RESOURCE, err);
}

static bool check(const struct request *req, const struct init_producer_id_request *in,
                  struct err *err) {
    if (!may_init(req, in->transactional_id, err))
        return false;
    if ((in->producer_id == NO_PRODUCER_ID) != (in->producer_epoch == NO_EPOCH))
        return fail(err, INVALID_REQUEST, "a producer id and an epoch come together");
    return !in->transactional_id || image_check_transactions(&request_view(req)->image, err);
}

/* Without a transactional id, a producer that comes back with its id and epoch gets a new id too.
 */
void handle_init_producer_id(struct request *req, const struct init_producer_id_request *in) {
    struct err err;
    if (!check(req, in, &err))
        reply(req, err.code, NO_TXN_PRODUCER);
    else if (!in->transactional_id)
        producer_ids_take(req, id_granted, req);
    else
        request_take_turn(req,
                          (struct txn_turn){in->transactional_id,
                                            {in->producer_id, in->producer_epoch},
                                            .timeout_ms = in->transaction_timeout_ms},
                          txns_init_producer, reply);
}
